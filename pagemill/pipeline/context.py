"""What one process needs in order to convert documents. All of its batches share it.

Two semaphores bound the work. One lets a few documents be open with pages still to start, and the
other lets a few pages be rendered and not yet sent. As batches share both, the first pages of one
batch follow the last of the one before without a gap.
"""

import asyncio
import itertools
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from pathlib import Path
from weakref import WeakValueDictionary

from pagemill.common.concurrency import PrioritySemaphore, in_background
from pagemill.config.recipe import Recipe
from pagemill.engines.jobs import WORKER
from pagemill.engines.reader import Reader
from pagemill.pdf.pool import Pool, usable_cores
from pagemill.pipeline.fetching import AsyncFetcher
from pagemill.pipeline.recorder import Recorder
from pagemill.pipeline.run import Run
from pagemill.serving.fleet import Slots
from pagemill.sources import Fetcher
from pagemill.workspace.language import preload_detector

_OPEN_DOCUMENTS = 8
_RENDERERS_FOR_MODEL = 8  # enough for some 150 pages a second; the other cores are vLLM's


class RunContext:
    """It owns the engines, the fetcher, the recorder and the permits to open a document."""

    def __init__(self, run: Run, reader: Reader, spool: Path) -> None:
        self.run, self.reader, self.spool = run, reader, spool
        most_open = max(_OPEN_DOCUMENTS, 2 * reader.pool.size)
        fetcher = Fetcher(run.settings, spool, run.settings.max_server_ready_timeout)
        self.fetcher = AsyncFetcher(fetcher, most_open)
        self.recorder = Recorder(run.store, run.ledger, run.number, run.progress)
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
