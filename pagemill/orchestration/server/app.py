"""Prefect's stock application, and the upkeep that an unattended server needs.

Upkeep goes through Prefect's client, and a step that fails is logged and never stops the server.
"""

import asyncio
import gc
import logging
import os
import socket
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn
from uuid import UUID

import sqlalchemy
import uvicorn
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate, WorkPoolCreate
from prefect.exceptions import ObjectAlreadyExists
from prefect.server.api.server import create_app
from starlette.types import ASGIApp, Receive, Scope, Send

from pagemill.orchestration.server import database as server_database
from pagemill.orchestration.server.busy_retry import retry_when_busy, upkeep_transport
from pagemill.orchestration.server.pruning import Retention, prune
from pagemill.orchestration.server.state import DEFAULT_POOL, Address, PrefectHome

logger = logging.getLogger(__name__)

IDLE_SECONDS = 2 * 3600
PRUNE_SECONDS = 60
MAX_LOG_BYTES = 5_000_000


class LocalServer:
    """Owns the web server. Requests wait until the start-up repairs are done."""

    def __init__(self, folder: PrefectHome, address: Address) -> None:
        self._folder = folder
        self._database = server_database.Sentinel(folder.database)
        self._prefect: ASGIApp = create_app()
        direct = {"transport": upkeep_transport(self._prefect)}
        self._client = PrefectClient(
            address.api_url, auth_string=address.secret, httpx_settings=direct
        )
        self._ready = asyncio.Event()
        self._last_used = time.monotonic()
        self._server = uvicorn.Server(
            uvicorn.Config(
                self,
                lifespan="on",
                log_level="warning",
                proxy_headers=False,
                ws_per_message_deflate=False,
                timeout_keep_alive=60,
                timeout_graceful_shutdown=2,
            )
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            await self._ready.wait()
        self._last_used = time.monotonic()
        if scope["type"] == "http":
            await retry_when_busy(self._prefect, scope, receive, send)
        else:
            await self._prefect(scope, receive, send)

    async def serve(self, listener: socket.socket) -> None:
        sqlalchemy.event.listen(sqlalchemy.Engine, "handle_error", self._on_database_error)
        upkeep = asyncio.create_task(self._keep_up())
        await self._server.serve([listener])
        upkeep.cancel()

    async def _keep_up(self) -> None:
        while not self._server.started:
            await asyncio.sleep(0.05)
        server_database.mark_complete(self._folder)
        gc.freeze()
        gc.enable()
        with _logging_failure("Recounting slots"):
            await recount_slots(self._client)
        # `prefect deploy` does not create a pool. The first worker gives it its job template.
        with _logging_failure("Creating the work pool"), suppress(ObjectAlreadyExists):
            await self._client.create_work_pool(WorkPoolCreate(name=DEFAULT_POOL, type="process"))
        self._ready.set()
        await asyncio.gather(self._watch(), self._prune())

    async def _watch(self) -> None:
        """Exits when the database is gone, or when nobody has needed the server for long."""
        idle_seconds = float(os.environ.get("PAGEMILL_SERVER_IDLE_SECONDS") or IDLE_SECONDS)
        while True:
            await asyncio.sleep(1)
            if not self._database.is_intact():
                self._abandon_database()
            with _logging_failure("The idle check"):
                if self._folder.is_used():
                    self._last_used = time.monotonic()
                elif time.monotonic() - self._last_used > idle_seconds:
                    self._last_used = time.monotonic()
                    if not await _has_active_schedule(self._client):
                        self._server.should_exit = True

    async def _prune(self) -> None:
        while True:
            with _logging_failure("Pruning"):
                await prune(self._client, Retention())
                if self._folder.log.stat().st_size > MAX_LOG_BYTES:
                    os.truncate(self._folder.log, 0)
            await asyncio.sleep(PRUNE_SECONDS)

    def _on_database_error(self, context: sqlalchemy.engine.ExceptionContext) -> None:
        if server_database.is_damage(context.original_exception):
            self._abandon_database()

    def _abandon_database(self) -> NoReturn:
        """Whoever is using the server starts it again, with a new database."""
        print("The database was deleted or damaged. Stopping.", flush=True)
        if self._folder.is_served_by(os.getpid()):  # else a newer server owns the folder
            server_database.discard(self._folder)
        os._exit(1)


async def recount_slots(client: PrefectClient) -> None:
    """Prefect writes a limit's count and its lease separately, so a kill between leaks slots."""
    # The REST API does not list leases. Imported here, so that a move costs only the recount.
    from prefect.server.concurrency.lease_storage import get_concurrency_lease_storage

    storage, everything = get_concurrency_lease_storage(), 1_000_000
    leases = set(await storage.read_active_lease_ids(limit=everything))
    leases.update(await storage.read_expired_lease_ids(limit=everything))
    held: Counter[UUID] = Counter()
    for id in leases:
        if (lease := await storage.read_lease(id)) and lease.metadata:
            held.update(dict.fromkeys(lease.resource_ids, lease.metadata.slots))
    for limit in await client.read_global_concurrency_limits(limit=200):
        is_rate_limit = bool(limit.slot_decay_per_second)  # these have no leases
        if not is_rate_limit and limit.active_slots != held[limit.id]:
            count = GlobalConcurrencyLimitUpdate(active_slots=held[limit.id])
            await client.update_global_concurrency_limit(str(limit.id), count)


async def _has_active_schedule(client: PrefectClient) -> bool:
    return any(
        schedule.active and not deployment.paused
        for deployment in await client.read_deployments()
        for schedule in deployment.schedules
    )


@contextmanager
def _logging_failure(step: str) -> Iterator[None]:
    try:
        yield
    except Exception:
        logger.exception("%s failed", step)
