"""What one process needs in order to convert documents. All of its batches share it.

Two semaphores bound the work. One lets a few documents be open with pages still to start, and the
other lets a few pages be rendered and not yet sent. As batches share both, the first pages of one
batch follow the last of the one before without a gap.
"""

import asyncio
import dataclasses
import errno
import itertools
import time
import uuid
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path
from weakref import WeakValueDictionary

from pagemill.common.concurrency import PrioritySemaphore, in_background
from pagemill.config.recipe import Recipe
from pagemill.engines.jobs import WORKER
from pagemill.engines.reader import Reader
from pagemill.errors import DocumentError, SetupError, WorkspaceError
from pagemill.pdf.pool import Pool, usable_cores
from pagemill.pipeline.run import Run
from pagemill.serving.fleet import Slots
from pagemill.serving.metrics import Traffic
from pagemill.sources import Fetched, Fetcher, Source
from pagemill.storage import RemoteError
from pagemill.workspace.language import preload_detector
from pagemill.workspace.runs import Sample, timeline_log
from pagemill.workspace.segments import Log, Outbox

_OPEN_DOCUMENTS = 8
_RENDERERS_FOR_MODEL = 8  # enough for some 150 pages a second; the other cores are vLLM's
_FAILURES_FOR_OUTAGE = 20  # in a row
_STORES_FAULT = (errno.EAGAIN, errno.EPERM)  # it does not answer, or refuses the credentials
_DISK_SECONDS, _REMOTE_SECONDS = 0.5, 2.0
OVERDUE_SECONDS = 3.0  # for an upload
_SAMPLE_SECONDS = 2
_SAMPLES_PER_SYNC = 10


class RunContext:
    """It owns the engines, the fetcher, the recorder and the permits to open a document."""

    def __init__(self, run: Run, reader: Reader, spool: Path) -> None:
        self.run, self.reader, self.spool = run, reader, spool
        most_open = max(_OPEN_DOCUMENTS, 2 * reader.pool.size)
        fetcher = Fetcher(run.settings, spool, run.settings.max_server_ready_timeout)
        self.fetcher = AsyncFetcher(fetcher, most_open)
        self.recorder = Recorder(run)
        self.open_documents = PrioritySemaphore(most_open)
        self.document_order = itertools.count(1)
        self.content_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self.ready_for_next_batch = asyncio.Event()  # no batch has a document left to open


@asynccontextmanager
async def run_context(
    run: Run, recipe: Recipe, spool: Path, slots: Slots | None
) -> AsyncIterator[RunContext]:
    settings, cores = run.settings, usable_cores()
    if recipe.model and not recipe.hybrid:
        cores = min(cores, _RENDERERS_FOR_MODEL)
    pool = Pool(WORKER, settings.processes or cores, settings)
    reader = Reader(settings, recipe, run.credentials, pool, slots)
    context = RunContext(run, reader, spool)
    recorder, run.progress.traffic = context.recorder, reader.traffic
    preload_detector()  # while the first pages are read
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(recorder)
        await stack.enter_async_context(pool)
        stack.enter_context(closing(context.fetcher))
        await stack.enter_async_context(reader.running())
        async with in_background(recorder.keep_syncing(), recorder.keep_sampling()):
            yield context


class AsyncFetcher:
    """Tells an unreadable input from a store that has stopped working."""

    def __init__(self, fetcher: Fetcher, threads: int) -> None:
        self._fetcher = fetcher
        # In asyncio's own few threads, slow downloads would hold up the checkpoints.
        self._threads = ThreadPoolExecutor(threads, "fetch")
        self._failures = 0

    async def fetch(self, source: Source) -> Fetched:
        try:
            fetched = await asyncio.wrap_future(self._threads.submit(self._fetcher.fetch, source))
        except DocumentError as error:
            cause = error.__cause__
            if isinstance(cause, RemoteError) and cause.errno in _STORES_FAULT:
                self._failures += 1
            if self._failures >= _FAILURES_FOR_OUTAGE:
                raise SetupError(
                    f"{source.name} {error}, like the {self._failures - 1} inputs before it. "
                    "Once that is mended, the same command continues."
                ) from error
            raise
        self._failures = 0
        return fetched

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._fetcher.close()


class Recorder:
    """Makes a process's records durable, a moment after they are made, and keeps its timeline.

    No page should start while `keeping_up` is clear: its answer might not reach the store.
    """

    def __init__(self, run: Run) -> None:
        self._store, self._progress = run.store, run.progress
        self._timeline = timeline_log(run.store, run.number)
        self._process = uuid.uuid4().hex[:8]
        self._logs: set[Log] = {run.ledger.log}
        self._left: set[Log] = set()  # of documents that ended unfinished
        self._outbox = Outbox(run.store) if run.store.remote else None
        self.keeping_up = asyncio.Event()
        self.keeping_up.set()

    async def __aenter__(self) -> None:
        if self._outbox:
            await self._store.in_thread(self._outbox.upload_leftovers)

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._sample()
        self._left.add(self._timeline)
        if error is None:
            await self._sync()
            return
        self._store.stop_waiting()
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
            await asyncio.sleep(_DISK_SECONDS if self._store.local else _REMOTE_SECONDS)
            async with in_background(self._pause_when_overdue()):
                await self._sync()
            self.keeping_up.set()

    async def _pause_when_overdue(self) -> None:
        if self._store.remote:
            await asyncio.sleep(OVERDUE_SECONDS)
            self.keeping_up.clear()

    async def keep_sampling(self) -> None:
        while True:
            for _ in range(_SAMPLES_PER_SYNC):
                self._sample()
                await asyncio.sleep(_SAMPLE_SECONDS)
            await self._store.in_thread(self._timeline.sync)

    async def _sync(self) -> None:
        self._left = {log for log in self._left if log.dirty}
        dirty = [log for log in self._logs | self._left if log.dirty]
        await asyncio.gather(*(self._store.in_thread(log.sync) for log in dirty))

    def _sample(self) -> None:
        progress = self._progress
        traffic = dataclasses.asdict(progress.traffic() or Traffic())
        now = round(time.time(), 2)
        self._timeline.append(
            Sample(now, self._process, progress.pages_done, progress.tokens, **traffic)
        )
