"""Keeps a sample's readings in a workspace, where the viewer shows them and a run finds them."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager

from msgspec.structs import replace

from pagemill.common.concurrency import in_background, map_in_threads
from pagemill.config.recipe import Recipe
from pagemill.config.selection import normalise
from pagemill.document import Page
from pagemill.pipeline.context import Recorder
from pagemill.pipeline.coordinator import Coordinator
from pagemill.pipeline.documents import begun, write_document
from pagemill.pipeline.estimating.forecast import Throughput
from pagemill.pipeline.estimating.trial import File, SampledPage
from pagemill.settings import Settings
from pagemill.workspace import runs
from pagemill.workspace.checkpoints import Checkpoints

_THROUGHPUTS = "state/throughputs.json"  # by recipe key: pages that are reused cannot be timed


class KeptSample:
    """It owns the checkpoints of the sampled files."""

    def __init__(self, run: Coordinator, pages: Sequence[SampledPage]) -> None:
        self._run, store = run, run.store
        self._numbers: dict[File, list[int]] = defaultdict(list)
        for page in pages:
            self._numbers[page.file].append(page.number)
        contents = list({file.content for file in self._numbers})
        loaded = map_in_threads(lambda x: Checkpoints.load(store, x), contents, 16, ahead=64)
        self._checkpoints = dict(zip(contents, loaded, strict=True))
        self.throughputs = store.read_json(_THROUGHPUTS, dict[str, Throughput]) or {}

    @asynccontextmanager
    async def recording(self) -> AsyncIterator[None]:
        """A page that is added inside this block is durable a moment later."""
        recorder = Recorder(self._run)
        async with recorder, in_background(recorder.keep_syncing()):
            with ExitStack() as stack:
                for checkpoints in self._checkpoints.values():
                    stack.enter_context(recorder.keeping(checkpoints.log))
                yield

    def get(self, page: SampledPage, key: str) -> Page | None:
        return self._checkpoints[page.file.content].pages([key]).get(page.number)

    def add(self, page: SampledPage, read: Page) -> None:
        self._checkpoints[page.file.content].add(replace(read, run=self._run.number))

    async def finish(self, keys: tuple[str, ...], recipe: Recipe, settings: Settings) -> None:
        """Writes each file's sampled pages as `--pages` would, as they are under these keys."""
        await asyncio.to_thread(self._write, keys, recipe, settings)

    def _write(self, keys: tuple[str, ...], recipe: Recipe, settings: Settings) -> None:
        run, entries = self._run, self._run.ledger.entries
        run.store.write_json(_THROUGHPUTS, self.throughputs)
        if not run.last:
            runs.begin_run(run.store, run.number, recipe, settings.saved())
        unlisted = (file.source for file in self._numbers if file.source.location not in entries)
        new = {entry.source.location: entry for entry in run.intake().changes(unlisted)}
        for file, numbers in self._numbers.items():
            assert file.inspection
            checkpoints, location = self._checkpoints[file.content], file.source.location
            entry = new.get(location) or entries[location]
            result = entry.result if entry.is_finished else None
            # What a run has converted, or has yet to convert, stays as it is.
            if location in new or (result and result.selection and result.content == file.content):
                selection = normalise(",".join(map(str, numbers)))
                entry = replace(entry, run=run.number, recipes=keys, selection=selection)
                started = begun(entry, file.content, file.inspection, settings.keep_margins)
                if len(checkpoints.pages_of(started)) == started.pages:
                    written = write_document(
                        run.store, entry, started, file.inspection, checkpoints
                    )
                    run.ledger.record(written)
            checkpoints.compact()
        run.finish(named=())
