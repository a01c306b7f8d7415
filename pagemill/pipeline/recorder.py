"""Makes a process's records durable, a moment after they are made, and keeps its timeline."""

import asyncio
import dataclasses
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pagemill.common.concurrency import in_background
from pagemill.errors import WorkspaceError
from pagemill.pipeline.progress import Progress
from pagemill.serving.metrics import Traffic
from pagemill.workspace.ledger import Ledger
from pagemill.workspace.outbox import Outbox
from pagemill.workspace.runs import Sample, timeline_log
from pagemill.workspace.segments import Log
from pagemill.workspace.store import Store

_DISK_SECONDS, _REMOTE_SECONDS = 0.5, 2.0
OVERDUE_SECONDS = 3.0  # for an upload
_SAMPLE_SECONDS = 2
_SAMPLES_PER_SYNC = 10


class Recorder:
    """No page should start while `keeping_up` is clear: its answer might not reach the store."""

    def __init__(self, store: Store, ledger: Ledger, run: int, progress: Progress) -> None:
        self.store, self.ledger = store, ledger
        self._progress = progress
        self._timeline = timeline_log(store, run)
        self._process = uuid.uuid4().hex[:8]
        self._logs: set[Log] = {ledger.log}
        self._left: set[Log] = set()  # of documents that ended unfinished
        self._outbox = Outbox(store) if store.remote else None
        self.keeping_up = asyncio.Event()
        self.keeping_up.set()

    async def __aenter__(self) -> None:
        if self._outbox:
            await self.store.in_thread(self._outbox.upload_leftovers)

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._sample()
        self._left.add(self._timeline)
        if error is None:
            await self._sync()
            return
        self.store.stop_waiting()
        with suppress(WorkspaceError):  # the first cause is the one to report
            await self._sync()

    @contextmanager
    def keeping(self, log: Log) -> Iterator[None]:
        log.outbox = self._outbox
        self._logs.add(log)
        try:
            yield
        finally:
            self._logs.remove(log)
            if log.dirty:
                self._left.add(log)

    async def keep_syncing(self) -> None:
        while True:
            await asyncio.sleep(_DISK_SECONDS if self.store.local else _REMOTE_SECONDS)
            async with in_background(self._pause_when_overdue()):
                await self._sync()
            self.keeping_up.set()

    async def _pause_when_overdue(self) -> None:
        if self.store.remote:
            await asyncio.sleep(OVERDUE_SECONDS)
            self.keeping_up.clear()

    async def keep_sampling(self) -> None:
        while True:
            for _ in range(_SAMPLES_PER_SYNC):
                self._sample()
                await asyncio.sleep(_SAMPLE_SECONDS)
            await self.store.in_thread(self._timeline.sync)

    async def _sync(self) -> None:
        self._left = {log for log in self._left if log.dirty}
        dirty = [log for log in self._logs | self._left if log.dirty]
        await asyncio.gather(*(self.store.in_thread(log.sync) for log in dirty))

    def _sample(self) -> None:
        progress = self._progress
        traffic = dataclasses.asdict(progress.traffic() or Traffic())
        now = round(time.time(), 2)
        self._timeline.append(
            Sample(now, self._process, progress.pages_done, progress.tokens, **traffic)
        )
