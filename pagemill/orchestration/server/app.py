"""Prefect's stock application, and the upkeep that an unattended server needs.

Upkeep goes through Prefect's client, and a step that fails is logged and never stops the server.
"""

import asyncio
import gc
import logging
import os
import socket
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NoReturn
from uuid import UUID

import httpx
import sqlalchemy
import uvicorn
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate, WorkPoolCreate
from prefect.client.schemas.filters import FlowFilter, FlowRunFilter
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound
from prefect.server.api.server import create_app
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pagemill.common import clock
from pagemill.orchestration.naming import IDLE, WATCHED
from pagemill.orchestration.server import state
from pagemill.orchestration.server.state import DEFAULT_POOL, Address, PrefectHome

log = logging.getLogger(__name__)


PRUNE_SECONDS = 60
MAX_LOG_BYTES = 5_000_000

PAUSES = (0.01, 0.03, 0.1, 0.3)  # between the tries of a request that finds SQLite busy
# In a fast run, task runs and events are being written most of the time. No request waits for
# pruning, so it can try until it finds a gap.
_UPKEEP_PAUSES = (0.05,) * 200

_FINISHED = {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}}
_TICKS = {"tags": {"all_": [WATCHED, "auto-scheduled"]}}
_IDLE = {"tags": {"all_": [WATCHED, IDLE]}}
_SKIPPED = {**_TICKS, "state": {"type": {"any_": ["CANCELLED"]}}}  # the last was still at work
_LATE = {**_TICKS, "state": {"name": {"any_": ["Late"]}}}  # no worker is running


class LocalServer:
    """Owns the web server. Requests wait until the start-up repairs are done."""

    def __init__(self, folder: PrefectHome, address: Address, idle_seconds: float) -> None:
        self._folder, self._idle_seconds = folder, idle_seconds
        self._database = state.DatabaseWatch(folder.database)
        self._prefect: ASGIApp = create_app()
        direct = {"transport": upkeep_transport(self._prefect)}
        self._client = PrefectClient(
            address.api_url, auth_string=address.secret, httpx_settings=direct
        )
        self._ready = asyncio.Event()
        self._usage = Usage()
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
        if scope["type"] == "lifespan":
            await self._prefect(scope, receive, send)
            return
        await self._ready.wait()
        app = partial(retry_when_busy, self._prefect) if scope["type"] == "http" else self._prefect
        await self._usage.serve(app, scope, receive, send)

    async def serve(self, listener: socket.socket) -> None:
        sqlalchemy.event.listen(sqlalchemy.Engine, "handle_error", self._on_database_error)
        upkeep = asyncio.create_task(self._keep_up())
        await self._server.serve([listener])
        upkeep.cancel()

    async def _keep_up(self) -> None:
        while not self._server.started:
            await asyncio.sleep(0.05)
        state.mark_database_complete(self._folder)
        gc.freeze()
        gc.enable()
        with _logging_failure("Recounting slots"):
            await recount_slots(self._client)
        # `prefect deploy` does not create a pool. The first worker gives it its job template.
        with _logging_failure("Creating the work pool"), suppress(ObjectAlreadyExists):
            await self._client.create_work_pool(WorkPoolCreate(name=DEFAULT_POOL, type="process"))
        self._ready.set()
        self._usage.note()
        await asyncio.gather(self._watch(), self._prune())

    async def _watch(self) -> None:
        """Exits when the database is gone, or when nobody has needed the server for long."""
        while True:
            await asyncio.sleep(1)
            if not self._database.is_intact():
                self._abandon_database()
            with _logging_failure("The idle check"):
                await self._stop_if_idle()

    async def _stop_if_idle(self) -> None:
        if self._folder.is_used():
            self._usage.note()
        if self._usage.idle_seconds <= self._idle_seconds:
            return
        try:
            is_needed = await _has_active_schedule(self._client)
            is_still_idle = self._usage.idle_seconds > self._idle_seconds
            if not is_needed and is_still_idle and self._folder.begin_idle_stop():
                print(f"Nothing has used it for {self._idle_seconds:g} s. Stopping.", flush=True)
                self._server.should_exit = True
        finally:
            self._usage.note()  # so that the database is not asked every second

    async def _prune(self) -> None:
        while True:
            with _logging_failure("Pruning"):
                await prune(self._client, Retention())
                if self._folder.log.stat().st_size > MAX_LOG_BYTES:
                    os.truncate(self._folder.log, 0)
            await asyncio.sleep(PRUNE_SECONDS)

    def _on_database_error(self, context: sqlalchemy.engine.ExceptionContext) -> None:
        if state.is_damage(context.original_exception):
            self._abandon_database()

    def _abandon_database(self) -> NoReturn:
        """Whoever is using the server starts it again, with a new database."""
        print("The database was deleted or damaged. Stopping.", flush=True)
        if self._folder.is_served_by(os.getpid()):  # else a newer server owns the folder
            state.discard_database(self._folder)
        os._exit(1)


class Usage:
    """For how long nobody has called the server, by a clock that stands still during sleep."""

    def __init__(self) -> None:
        self._last_used = clock.now()
        self._open_calls = 0
        self._has_browser = False

    @property
    def idle_seconds(self) -> float:
        return 0 if self._open_calls or self._has_browser else clock.now() - self._last_used

    def note(self) -> None:
        self._last_used = clock.now()

    async def serve(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        async def receive_noting() -> Message:
            message = await receive()
            self.note()
            return message

        # A tab in the background makes no requests, so the UI is never known to be closed.
        self._has_browser |= (b"sec-fetch-site", b"same-origin") in scope["headers"]
        # A process that has run a flow, such as a notebook, leaves this socket open until it ends.
        if scope["path"].endswith("/events/in"):
            await app(scope, receive_noting, send)
            return
        self._open_calls += 1
        try:
            await app(scope, receive, send)
        finally:
            self._open_calls -= 1
            self.note()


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
        log.exception("%s failed", step)


def upkeep_transport(app: ASGIApp) -> httpx.ASGITransport:
    """For the server's own calls, which stay in its process and so do not count as use."""
    retrying = partial(retry_when_busy, app, pauses=_UPKEEP_PAUSES)
    return httpx.ASGITransport(retrying, raise_app_exceptions=False)


async def retry_when_busy(
    app: ASGIApp, scope: Scope, receive: Receive, send: Send, pauses: Sequence[float] = PAUSES
) -> None:
    """Tries a request again when SQLite was busy.

    A transaction that reads and then writes fails at once if another has written in between.
    Prefect answers 503, at which its client waits two seconds and its UI gives up. With
    `--slots per-task`, about one request for a slot in five meets this.
    """
    received: list[Message] = []
    for pause in (*pauses, None):
        attempt = _Attempt(receive, send, received, last=pause is None)
        try:
            await app(dict(scope), attempt.receive, attempt.send)
        except Exception:  # Starlette raises the cause again, after it has answered
            if not attempt.refused:
                raise
        if pause is None or not attempt.refused:
            return
        await asyncio.sleep(pause)


class _Attempt:
    """Replays the request as far as it has been received, and holds back a 503."""

    def __init__(
        self, receive: Receive, send: Send, received: list[Message], *, last: bool
    ) -> None:
        self._receive, self._send = receive, send
        self._received, self._last = received, last
        self._position = 0
        self.refused = False

    async def receive(self) -> Message:
        if self._position == len(self._received):
            self._received.append(await self._receive())
        self._position += 1
        return self._received[self._position - 1]

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.refused = message["status"] == 503 and not self._last
        if not self.refused:
            await self._send(message)


@dataclass(frozen=True)
class Retention:
    batches: int = 5
    runs: int = 200  # of each deployment, so that a busy schedule pushes out no other run
    idle_ticks: int = 12  # and as many skipped ones, so that they push out no tick that did work
    late_ticks: int = 1  # one does the work of all
    grace: timedelta = timedelta(minutes=1)  # time for a coordinator to read how its batch ended


async def prune(client: PrefectClient, keep: Retention) -> None:
    """Keeps the history bounded, also in the middle of a run that lasts for days.

    Prefect's own vacuum deletes only finished top-level runs, and only by age. A flow run takes its
    task runs and logs with it, and SQLite reuses their space, so the file stops growing.
    """
    cutoff = datetime.now(UTC) - keep.grace

    async def keep_newest(
        count: int,
        runs: Mapping[str, object],
        flow: str | None = None,
        sort: FlowRunSort = FlowRunSort.END_TIME_DESC,
    ) -> None:
        while older := await client.read_flow_runs(
            flow_filter=FlowFilter.model_validate({"name": {"any_": [flow]}}) if flow else None,
            flow_run_filter=FlowRunFilter.model_validate({**_FINISHED, **runs}),
            sort=sort,
            offset=count,
        ):
            expired = [run for run in older if run.state and run.state.timestamp < cutoff]
            if not expired:
                return
            for run in expired:
                with suppress(ObjectNotFound):
                    await client.delete_flow_run(run.id)

    await keep_newest(keep.batches, {}, flow="batch")
    top_level = {"parent_task_run_id": {"is_null_": True}}
    await keep_newest(keep.runs, {**top_level, "deployment_id": {"is_null_": True}})
    for deployment in await client.read_deployments():
        its_runs = {**top_level, "deployment_id": {"any_": [deployment.id]}}
        ticks = (keep.idle_ticks, _IDLE), (keep.idle_ticks, _SKIPPED), (keep.late_ticks, _LATE)
        for count, kind in ticks if deployment.schedules else ():
            await keep_newest(count, its_runs | kind, sort=FlowRunSort.EXPECTED_START_TIME_DESC)
        await keep_newest(keep.runs, its_runs)
