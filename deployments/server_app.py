"""Prefect's own application and services, with the upkeep that an unattended server needs."""

import asyncio
import gc
import logging
import os
import socket
import sqlite3
import time
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, NoReturn
from uuid import UUID

import docket
import sqlalchemy
import uvicorn
from prefect.server.api import background_workers
from prefect.server.api.server import create_app
from prefect.server.concurrency.lease_storage.filesystem import ConcurrencyLeaseStorage
from prefect.server.database import provide_database_interface
from prefect.server.models import workers
from prefect.server.models.block_registration import run_block_auto_registration
from prefect.server.schemas.actions import WorkPoolCreate
from starlette.types import Receive, Scope, Send

from pagemill.deployments import server_database
from pagemill.deployments.pruning import Retention, prune
from pagemill.deployments.server_patience import patiently
from pagemill.deployments.server_state import DEFAULT_POOL, PrefectHome

logger = logging.getLogger(__name__)

IDLE_SECONDS = 2 * 3600
PRUNE_SECONDS = 60
MAX_LOG_BYTES = 5_000_000


async def run(folder: PrefectHome, listener: socket.socket) -> None:
    sentinel = server_database.Sentinel(folder.database)

    @sqlalchemy.event.listens_for(sqlalchemy.Engine, "handle_error")
    def on_error(context: sqlalchemy.engine.ExceptionContext) -> None:
        if server_database.is_damage(context.original_exception):
            _give_up(folder)

    _poll_less()
    await _recount_slots(folder)
    await _create_pool()
    app = App()
    server = uvicorn.Server(
        uvicorn.Config(
            app,
            log_level="warning",
            proxy_headers=False,
            ws_per_message_deflate=False,
            timeout_keep_alive=60,
            timeout_graceful_shutdown=2,
        )
    )
    gc.freeze()
    gc.enable()
    upkeep = asyncio.create_task(_keep_up(folder, sentinel, app, server))
    await server.serve([listener])
    upkeep.cancel()


class App:
    """Prefect's application, with its catalogue of blocks put off until somebody asks for it."""

    def __init__(self) -> None:
        self._prefect = create_app()
        self._catalogue: asyncio.Task[None] | None = None
        self.last_used = time.monotonic()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.last_used = time.monotonic()
        if scope.get("path", "").startswith(("/api/block_types", "/api/block_schemas")):
            self._catalogue = self._catalogue or asyncio.create_task(_register_blocks())
            await asyncio.wait([self._catalogue])
        if scope["type"] == "http":
            await patiently(self._prefect, scope, receive, send)
        else:
            await self._prefect(scope, receive, send)


async def _register_blocks() -> None:
    async with provide_database_interface().session_context() as session:
        await run_block_auto_registration(session=session)


async def _create_pool() -> None:
    """`prefect deploy` refuses to create one. The first worker gives it its job template."""
    pools: Any = workers  # Prefect's decorator hides their signatures from mypy
    async with provide_database_interface().session_context(begin_transaction=True) as session:
        if not await pools.read_work_pool_by_name(session, DEFAULT_POOL):
            pool = WorkPoolCreate(name=DEFAULT_POOL, type="process")
            await pools.create_work_pool(session, pool)


def _poll_less() -> None:
    """Prefect's service queue polls eight times a second, and has no setting for it."""
    background_workers.Worker = partial(  # type: ignore[attr-defined, assignment]
        docket.Worker,
        minimum_check_interval=timedelta(seconds=1),
        scheduling_resolution=timedelta(seconds=2),
    )


async def _recount_slots(folder: PrefectHome) -> None:
    """A count, a lease and the index of leases are three writes, and a kill can fall between."""
    storage = ConcurrencyLeaseStorage()
    held: Counter[UUID] = Counter()
    for path in folder.leases.glob("*-*.json"):
        lease = await storage.read_lease(UUID(path.stem))
        if lease and lease.metadata:
            await storage.renew_lease(lease.id, lease.expiration - datetime.now(UTC))  # indexes it
            held.update(dict.fromkeys(lease.resource_ids, lease.metadata.slots))
    with closing(server_database.connect(folder.database)) as database, database:
        # Slots that decay are rate limits, which have no leases.
        query = "SELECT id FROM concurrency_limit_v2 WHERE NOT slot_decay_per_second"
        database.executemany(
            "UPDATE concurrency_limit_v2 SET active_slots = ? WHERE id = ?",
            [(held[UUID(limit)], limit) for (limit,) in database.execute(query).fetchall()],
        )


async def _keep_up(
    folder: PrefectHome, sentinel: server_database.Sentinel, app: App, server: uvicorn.Server
) -> None:
    idle_seconds = float(os.environ.get("PAGEMILL_SERVER_IDLE_SECONDS") or IDLE_SECONDS)
    next_pruning = 0.0
    while not server.should_exit:
        await asyncio.sleep(1)
        now = time.monotonic()
        if not sentinel.is_intact():
            _give_up(folder)
        if not server.started:
            continue
        try:
            if folder.is_used():
                app.last_used = now
            elif now - app.last_used > idle_seconds:
                app.last_used = now
                if not server_database.has_schedule(folder.database):
                    server.should_exit = True
            if now >= next_pruning:
                next_pruning = now + PRUNE_SECONDS
                await asyncio.to_thread(_tidy, folder)
        except (sqlite3.Error, OSError) as error:
            if server_database.is_damage(error):
                _give_up(folder)
            logger.exception("Upkeep failed, and will be tried again")


def _tidy(folder: PrefectHome) -> None:
    with closing(server_database.connect(folder.database)) as database:
        prune(database, Retention())
    if folder.log.stat().st_size > MAX_LOG_BYTES:
        os.truncate(folder.log, 0)


def _give_up(folder: PrefectHome) -> NoReturn:
    """Whoever is using the server starts it again, with a new database."""
    print("The database was deleted or damaged. Stopping.", flush=True)
    if folder.is_served_by(os.getpid()):  # the whole folder may be a successor's by now
        server_database.discard(folder)
    os._exit(1)
