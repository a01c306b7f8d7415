"""Opens a sample of the files, and reads a sample of their pages. Nothing is kept."""

import asyncio
import logging
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TypeVar

from pagemill import sources
from pagemill.concurrency import Turnstile, in_background, task_group
from pagemill.credentials import Credentials
from pagemill.document import Page
from pagemill.engines.jobs import WORKER, ImageSize, Inspect, Prepare, Prepared, Screen
from pagemill.engines.vlm.engine import Vlm
from pagemill.errors import DocumentError, PageError
from pagemill.estimating import sampling
from pagemill.estimating.pace import Span
from pagemill.pdf.handle import Handle, Inspection, stamp_of
from pagemill.pdf.pool import Pool, usable_cores
from pagemill.recipe import Recipe
from pagemill.running.pages import Infer, OpenDocument, PageReader, infer_directly
from pagemill.serving.fleet import NoSlots, Slots
from pagemill.settings import Settings
from pagemill.wording import plural
from pagemill.workspace.store import Store

log = logging.getLogger(__name__)
T = TypeVar("T")

_GLANCE = ImageSize(1024)  # enough to tell a blank page
_AT_ONCE = 16
_LISTED_AT_ONCE = 200  # an interrupt waits for the thread that lists them


@dataclass
class File:
    inspection: Inspection | None = None
    name: str = ""
    problem: str = ""
    filtered: bool = False


@dataclass
class SampledPage:
    file: File
    number: int
    draws: int
    blank: bool = False
    plain: bool = False  # hybrid routing would spare it
    characters: int | None = None  # in its text layer, if that is sound
    read: Page | None = None
    requests: list[Span] = field(default_factory=list)


_page: ContextVar[SampledPage] = ContextVar("page")


class Trial:
    def __init__(self, settings: Settings, credentials: Credentials, scratch: Path) -> None:
        self.settings, self.credentials, self._scratch = settings, credentials, scratch
        self.processes = settings.processes or usable_cores()
        self._pool = Pool(WORKER, self.processes, settings)
        self._fetcher = sources.Fetcher(settings, scratch / "spool")
        self._chance = random.Random(0)
        self._stack = AsyncExitStack()
        self.sources: list[sources.Source] = []
        self.refused: list[str] = []  # known without opening them, so they are not sampled
        self.strata: list[sampling.Stratum] = []
        self.files: dict[int, File] = {}
        self.pages: list[SampledPage] = []
        self.recipe: Recipe | None = None  # once the pages have been read
        self.queued_at: list[float] = []

    async def __aenter__(self) -> "Trial":
        self._stack.callback(self._fetcher.close)
        await self._stack.enter_async_context(self._pool)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    @property
    def page_counts(self) -> dict[int, int]:
        return {i: f.inspection.pages if f.inspection else 0 for i, f in self.files.items()}

    async def survey(self, inputs: Sequence[str], sample: float | int | None, files: int) -> None:
        """All that can be learnt without the model."""
        store = Store(str(self._scratch / "workspace"), self.settings)
        found = sources.discover(inputs, self.settings, workspace=store, skipped=lambda _: None)
        listed: dict[str, sources.Source] = {}
        while some := await asyncio.to_thread(list, islice(found, _LISTED_AT_ONCE)):
            listed.update((source.location, source) for source in some)
        self.sources = [source for source in listed.values() if not source.problem]
        self.refused = [f"{s.name}: {s.problem}" for s in listed.values() if s.problem]
        self.strata = sampling.choose_files([s.size for s in self.sources], files, self._chance)
        # In their own order, so that a tarball is unpacked only once.
        chosen = sorted(index for stratum in self.strata for index in stratum.chosen)
        log.info("Opening %s of %s.", f"{len(chosen):,}", plural(len(self.sources), "input"))
        await _each(chosen, self._open)
        counts = self.page_counts
        wanted = sampling.pages_wanted(sample, sampling.total(self.strata, counts).value)
        drawn = sampling.choose_pages(self.strata, counts, wanted, self._chance)
        self.pages = [
            SampledPage(self.files[index], n, draws) for (index, n), draws in drawn.items()
        ]
        log.info("Looking at %s.", plural(len(self.pages), "page"))
        await _each(sorted(self.pages, key=lambda page: page.file.name), self._glance)

    async def read(
        self, recipe: Recipe, slots: Slots | None = None, infer: Infer = infer_directly
    ) -> None:
        """Take the pages the way that a conversion would, as fast as it would."""
        log.info("Reading them with %s.", recipe.describe())
        timed = _Timed(slots or NoSlots())
        vlm = Vlm(recipe, self.settings, self.credentials.api_key, timed) if recipe.model else None
        reader = PageReader(recipe, self._pool, vlm, infer)
        ahead = Turnstile(lambda: max(12, 2 * self.processes, vlm.fleet.window // 4 if vlm else 0))

        async def read(page: SampledPage) -> None:
            assert page.file.inspection
            _page.set(page)
            document = OpenDocument(
                page.file.name,
                page.file.inspection,
                recipe.keys,
                0,
                lambda checkpoint: setattr(page, "read", checkpoint),
            )
            turn = await ahead.enter()
            try:
                with suppress(DocumentError):  # it changed since it was opened
                    await reader.read(document, page.number, turn)
            finally:
                turn.end()

        chores = [vlm.fleet.run(), self._watch_queue(vlm)] if vlm else []
        async with in_background(*chores), task_group() as group:
            for page in self.pages:
                group.create_task(read(page))
        self.recipe = recipe

    async def _watch_queue(self, vlm: Vlm) -> None:
        while True:
            await asyncio.sleep(0.25)
            if vlm.fleet.traffic.waiting:
                self.queued_at.append(time.monotonic())

    async def _open(self, index: int) -> None:
        source, limits = self.sources[index], self.settings
        file = self.files[index] = File(name=source.name.rpartition("/")[2])
        passwords = Credentials(passwords=self.credentials.passwords)
        try:
            path = (await asyncio.to_thread(self._fetcher.fetch, source)).path
            handle = Handle(path, stamp_of(path), passwords, limits.max_image_megapixels)
            spare = self._scratch / f"repaired-{index}.pdf"
            inspection: Inspection = await self._pool.run(Inspect(handle, spare))
        except (DocumentError, PageError) as error:
            file.problem = f"{source.name}: {error}"
            return
        if inspection.pages > limits.max_file_pages:
            file.problem = f"{source.name}: it has more pages than --max-file-pages allows"
            return
        if limits.apply_filter:
            with suppress(DocumentError, PageError):
                file.filtered = bool(await self._pool.run(Screen(inspection.handle)))
        file.inspection = None if file.filtered else inspection

    async def _glance(self, page: SampledPage) -> None:
        assert page.file.inspection
        job = Prepare(page.file.inspection.handle, page.number, _GLANCE, hybrid=True)
        with suppress(DocumentError, PageError):
            prepared: Prepared = await self._pool.run(job)
            page.plain = prepared.reading is not None
            page.blank = not page.plain and not prepared.image
            if not prepared.layer:
                page.characters = len(
                    prepared.reading.text if prepared.reading else prepared.witness
                )


class _Timed:
    """Slots that note, for the page in hand, when each of its requests was in flight."""

    def __init__(self, slots: Slots) -> None:
        self._slots = slots

    def expect(self, requests: int) -> None:
        self._slots.expect(requests)

    @asynccontextmanager
    async def hold(self) -> AsyncIterator[None]:
        async with self._slots.hold():
            began = time.monotonic()
            try:
                yield
            finally:
                if page := _page.get(None):
                    page.requests.append((began, time.monotonic()))


async def _each(items: Iterable[T], do: Callable[[T], Awaitable[None]]) -> None:
    queue = iter(items)

    async def work() -> None:
        for item in queue:
            await do(item)

    async with task_group() as group:
        for _ in range(max(_AT_ONCE, usable_cores())):
            group.create_task(work())
