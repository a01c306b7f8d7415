"""What a process has open in Prefect, written down so that another can close it after a crash.

A journal is a folder that its process holds by `flock`. Each entry is an empty file, so none can be
half written. Whoever locks a dead run's journal closes what it lists, and removes each entry as it
goes, so nothing is closed twice even if that process dies too.
"""

import asyncio
import hashlib
import os
import shutil
import time
import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal
from uuid import UUID

import httpx
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.filters import TaskRunFilter
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.settings import get_current_settings
from prefect.states import Crashed

from pagemill.common.concurrency import wait_at_most
from pagemill.common.flock import try_flock
from pagemill.common.home import home
from pagemill.orchestration import cloud
from pagemill.orchestration.slots.limit import CANARY_SECONDS, Limit, client_without_retries

Kind = Literal["flow", "holder", "claim", "canary", "tally"]
# A run of another release may have died, or may recover this one, so the files' names are fixed.
_STORED_AS = {"claim": "notice", "canary": "witness"}

_SCAN_SECONDS = 3
_FINISH_SECONDS = 10
_KEEP_SECONDS = 7 * 24 * 3600
_DIED = "Its process died. The same command continues from the checkpoints."


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._tallies: dict[str, str] = {}

    @contextmanager
    def in_flow_run(self) -> Iterator[None]:
        """If this process dies inside the block, the next one marks its flow run as crashed."""
        id = str(flow_run.id)
        self.note("flow", "", id)
        try:
            yield
        finally:
            self.remove("flow", "", id)

    def note(self, kind: Kind, tag: str, value: str) -> None:
        # A full disk must not stop a run here: without the entry, a lease still expires.
        with suppress(OSError):
            self._path(kind, tag, value).touch()

    def remove(self, kind: Kind, tag: str, value: str) -> None:
        self._path(kind, tag, value).unlink(missing_ok=True)

    def tally(self, tag: str, limit_id: str, slots: int) -> None:
        """How many slots are held, for the case that the server loses their leases."""
        old, new = self._tallies.get(tag), f"{slots}@{limit_id}" if slots else ""
        if old != new:
            if old:
                self.remove("tally", tag, old)
            if new:
                self.note("tally", tag, new)
            self._tallies[tag] = new

    def entries(self, kind: Kind) -> list[tuple[str, str]]:
        """The tag and the value of each."""
        paths = self.folder.glob(self._path(kind, "*", "*").name)
        names = (path.name.split("=") for path in paths)
        return [(name[1], name[2]) for name in names]

    def noted_at(self, kind: Kind, tag: str, value: str) -> datetime:
        return datetime.fromtimestamp(self._path(kind, tag, value).stat().st_mtime, UTC)

    def _path(self, kind: Kind, tag: str, value: str) -> Path:
        return self.folder / f"{_STORED_AS.get(kind, kind)}={tag}={value}"


@asynccontextmanager
async def journal() -> AsyncIterator[Journal]:
    """This run's journal. While it is open, the journals of dead runs are recovered."""
    url = (get_current_settings().api.url or "").rstrip("/")
    server = hashlib.sha256(url.encode()).hexdigest()[:12]
    with ExitStack() as locks:
        own = _open(server, locks)
        closing = asyncio.Event()
        watcher = asyncio.create_task(_watch(server, closing))
        try:
            yield own
            closing.set()
            await asyncio.wait([watcher], timeout=_FINISH_SECONDS)
        finally:
            watcher.cancel()
            with suppress(OSError):  # it has entries left to close
                own.folder.rmdir()


def _open(server: str, locks: ExitStack) -> Journal:
    while True:
        folder = home("journals") / f"{server}-{uuid.uuid4().hex}"
        folder.mkdir(mode=0o700)
        # Until it is locked it looks dead, and another run may remove it.
        if _lock(folder, locks):
            return Journal(folder)


def _lock(folder: Path, locks: ExitStack) -> bool:
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except (FileNotFoundError, NotADirectoryError):
        return False
    if not try_flock(descriptor):
        os.close(descriptor)
        return False
    locks.callback(os.close, descriptor)
    return folder.exists()


async def _watch(server: str, closing: asyncio.Event) -> None:
    while not closing.is_set():
        seconds: float = _SCAN_SECONDS
        try:
            with ExitStack() as locks:
                dead = [Journal(path) for path in home("journals").iterdir() if _lock(path, locks)]
                await _recover(dead, server, closing)
        except (httpx.HTTPError, OSError) as error:
            seconds = max(seconds, cloud.retry_after(error))
        await wait_at_most(closing, seconds)


async def _recover(dead: list[Journal], server: str, closing: asyncio.Event) -> None:
    ours = [each for each in dead if each.folder.name.startswith(server)]
    if ours:
        async with client_without_retries() as client:
            for each in ours:
                await _release_slots(client, each)
            # Dozens of writes would hold up this run's first batch.
            await wait_at_most(closing, _SCAN_SECONDS)
            for each in ours:
                for _, id in each.entries("flow"):
                    await _mark_crashed(client, UUID(id), each.noted_at("flow", "", id))
                    each.remove("flow", "", id)
    for each in dead:
        if each in ours or time.time() - each.folder.stat().st_mtime > _KEEP_SECONDS:
            await asyncio.to_thread(shutil.rmtree, each.folder, ignore_errors=True)
        else:
            with suppress(OSError):  # it has entries for another server
                each.folder.rmdir()


async def _release_slots(client: PrefectClient, dead: Journal) -> None:
    holders = dead.entries("holder")
    live = {tag: await Limit(client, tag).holders() for tag in {tag for tag, _ in holders}}
    for tag, holder in holders:
        if holder in live[tag]:
            await Limit(client, tag).release_holder(holder)
        dead.remove("holder", tag, holder)
    for tag, name in dead.entries("claim"):
        await Limit(client, tag).withdraw(name)
        dead.remove("claim", tag, name)
    for tag, canary in dead.entries("canary"):
        limit = Limit(client, tag)
        if await limit.renew(canary, CANARY_SECONDS):
            dead.remove("canary", tag, canary)
            await limit.release(canary)
        else:
            await _free_lost_leases(limit, dead)
            dead.remove("canary", tag, canary)


async def _free_lost_leases(limit: Limit, dead: Journal) -> None:
    """The server has lost its leases. The dead run's slots still count, unless they expired first.

    That can be told only while the limit has no holder. In doubt the count stays: one that is too
    high is visible and can be reset, and one that is too low is not.
    """
    for tag, tally in dead.entries("tally"):
        if tag != limit.tag:
            continue
        slots, limit_id = tally.split("@")
        reading = await limit.read()
        stuck = reading and reading.id == limit_id and reading.active_slots >= int(slots)
        if stuck and not await limit.holders():
            dead.remove("tally", tag, tally)
            await limit.decrement(int(slots))


async def _mark_crashed(client: PrefectClient, id: UUID, noted: datetime) -> None:
    try:
        run = await client.read_flow_run(id)
    except ObjectNotFound:
        return
    state = run.state
    # Retry in the UI runs the same flow run again, and the tasks of that attempt are alive.
    revived = state.timestamp if state and state.is_running() and state.timestamp > noted else None
    # A deployment's run is for its worker to report: a second report would reschedule it twice.
    if state and not state.is_final() and not revived and not run.deployment_id:
        with suppress(ObjectNotFound):
            await client.set_flow_run_state(id, Crashed(message=_DIED), force=True)
    unfinished = TaskRunFilter.model_validate(
        {
            "flow_run_id": {"any_": [id]},
            "state": {"type": {"any_": ["SCHEDULED", "PENDING", "RUNNING"]}},
            "subflow_runs": {"exists_": False},
        }
    )
    cutoff, skipped = revived or datetime.now(UTC), 0
    seen: set[UUID] = set()
    while found := await client.read_task_runs(task_run_filter=unfinished, offset=skipped):
        for task_run in found:
            begun = task_run.expected_start_time or task_run.start_time or noted
            if begun >= cutoff or task_run.id in seen:
                skipped += 1
            else:
                seen.add(task_run.id)
                await client.set_task_run_state(task_run.id, Crashed(message=_DIED), force=True)
