"""Opens a sample of the files, and reads a sample of their pages."""

import asyncio
import logging
import random
import time
import uuid
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, suppress
from copy import copy
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TypeVar

from pagemill import sources
from pagemill.common.concurrency import Permit, PrioritySemaphore, in_background, task_group
from pagemill.common.messages import plural
from pagemill.config.credentials import Credentials
from pagemill.config.recipe import Recipe
from pagemill.document import Page
from pagemill.engines.attempts import AttemptRunner, Attempts
from pagemill.engines.jobs import SMALL_IMAGE, WORKER
from pagemill.engines.protocol import PageContext
from pagemill.engines.reader import Reader, open_file
from pagemill.engines.text import IsScan, ReadLayer
from pagemill.engines.vlm.jobs import TallyAnswer
from pagemill.errors import DocumentError, PageError
from pagemill.pdf.handle import Inspection
from pagemill.pdf.pool import Pool, usable_cores
from pagemill.pipeline.documents import Filtered, PortfolioFound, refuse_portfolio, screen
from pagemill.pipeline.estimating import sampling
from pagemill.serving.fleet import Slots
from pagemill.serving.metrics import Traffic
from pagemill.settings import Settings
from pagemill.sources.portfolios import documents_of
from pagemill.sources.skipped import SkipCounter
from pagemill.verify.tally import Tally
from pagemill.workspace.store import Store

log = logging.getLogger(__name__)
T = TypeVar("T")
Span = tuple[float, float]  # when a request began and ended

_AT_ONCE = 16
_LISTED_AT_ONCE = 200  # an interrupt waits for the thread that lists them


@dataclass(eq=False)
class File:
    source: sources.Source
    content: str = ""  # its SHA-256
    inspection: Inspection | None = None
    problem: str = ""
    filtered: bool = False
    documents: "list[File]" = field(default_factory=list)  # if it is a portfolio

    @property
    def name(self) -> str:
        return self.source.name.rpartition("/")[2]

    @property
    def leaves(self) -> "list[File]":
        """The documents that a conversion would make of it."""
        return [leaf for each in self.documents for leaf in each.leaves] or [self]

    @property
    def pages(self) -> int:
        return sum(leaf.inspection.pages for leaf in self.leaves if leaf.inspection)

    def page(self, number: int) -> "tuple[File, int]":
        """The document that has this page, and its number there."""
        for leaf in self.leaves:
            if number <= leaf.pages:
                break
            number -= leaf.pages
        return leaf, number


@dataclass
class SampledPage:
    file: File
    number: int
    draws: int
    blank: bool = False
    plain: bool = False  # hybrid routing would spare it
    characters: int | None = None  # in its text layer, if that is sound
    has_own_layer: bool = False  # a sound one, which no OCR made
    read: Page | None = None
    requests: list[Span] = field(default_factory=list)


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
        self.on_read: Callable[[SampledPage], None] = lambda _: None
        self._reader: Reader | None = None

    def under(self, settings: Settings, credentials: Credentials) -> "Trial":
        """The same sample, to be read another way while this trial is open."""
        other = copy(self)
        other.settings, other.credentials, other.queued_at = settings, credentials, []
        other.pages = [copy(page) for page in self.pages]
        return other

    def traffic(self) -> Traffic | None:
        return self._reader.traffic() if self._reader else None

    async def __aenter__(self) -> "Trial":
        self._stack.callback(self._fetcher.close)
        await self._stack.enter_async_context(self._pool)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    @property
    def page_counts(self) -> dict[int, int]:
        return {index: file.pages for index, file in self.files.items()}

    async def survey(self, inputs: Sequence[str], sample: float | int | None, files: int) -> None:
        """All that can be learnt without the model."""
        store = Store(str(self._scratch / "workspace"), self.settings)
        skips = SkipCounter()
        found = sources.discover(inputs, self.settings, workspace=store, skipped=skips.add)
        listed: dict[str, sources.Source] = {}
        while some := await asyncio.to_thread(list, islice(found, _LISTED_AT_ONCE)):
            listed.update((source.location, source) for source in some)
        for sentence in skips.sentences():
            log.info("%s", sentence)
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
            SampledPage(*self.files[index].page(n), draws) for (index, n), draws in drawn.items()
        ]
        log.info("Looking at %s.", plural(len(self.pages), "page"))
        await _each(sorted(self.pages, key=lambda page: page.file.name), self._inspect_page)

    async def read(
        self, recipe: Recipe, slots: Slots | None = None, runner: AttemptRunner = Attempts.make
    ) -> None:
        """Takes the unread pages the way that a conversion would, and as fast."""
        log.info("Reading them with %s.", recipe.describe())
        reader = self._reader = Reader(self.settings, recipe, self.credentials, self._pool, slots)

        async def read(page: SampledPage, context: PageContext) -> None:
            page.requests = context.cost.requests
            with suppress(DocumentError):  # its file has changed since it was opened
                page.read = await reader.read_page(context, runner)
                self.on_read(page)

        watching = in_background(self._watch_queue())
        async with reader.running(), watching, task_group() as group:
            for page in [page for page in self.pages if not page.read]:
                context = self._context(page, await reader.pages_ahead.acquire())
                group.create_task(read(page, context))
        self.recipe = recipe

    async def tally(self, pages: Sequence[SampledPage]) -> list[Tally]:
        """How wrong each was read, before mending. One that cannot be checked is left out."""
        tallies = []

        async def count(page: SampledPage) -> None:
            assert page.read
            with suppress(DocumentError, PageError):
                tallies.append(await self._context(page).run(TallyAnswer(page.read.reading)))

        await _each(pages, count)
        return tallies

    def _context(self, page: SampledPage, permit: Permit | None = None) -> PageContext:
        file, permit = page.file, permit or Permit(PrioritySemaphore(1))
        assert file.inspection
        return PageContext(
            self._pool,
            file.inspection,
            page.number,
            permit,
            name=file.name,
            keep_margins=self.settings.keep_margins,
        )

    async def _watch_queue(self) -> None:
        while True:
            await asyncio.sleep(0.25)
            if (traffic := self.traffic()) and traffic.waiting:
                self.queued_at.append(time.monotonic())

    async def _open(self, index: int) -> None:
        self.files[index] = await self._opened(self.sources[index])

    async def _opened(self, source: sources.Source) -> File:
        file = File(source)
        spare = self._scratch / f"repaired-{uuid.uuid4().hex}.pdf"
        try:
            fetched = await asyncio.to_thread(self._fetcher.fetch, source)
            inspection = await open_file(
                self._pool, fetched.path, fetched.stamp, spare, self.settings, self.credentials
            )
            refuse_portfolio(source, inspection)
            if self.settings.apply_filter:
                await screen(self._pool, inspection)
            file.source, file.content, file.inspection = fetched.source, fetched.sha256, inspection
        except PortfolioFound as found:
            file.documents = [await self._opened(s) for s in documents_of(source, found.contents)]
        except Filtered:
            file.filtered = True
        except DocumentError as error:
            file.problem = f"{source.name}: {error}"
        return file

    async def _inspect_page(self, page: SampledPage) -> None:
        context = self._context(page)
        with suppress(DocumentError, PageError):
            reading = await context.run(ReadLayer(only_plain_pages=True, keep_margins=False))
            page.plain = reading is not None and not reading.reason
            page.blank = not page.plain and not await context.prefetch(SMALL_IMAGE)
            if not context.layer_problem:
                page.characters = len(reading.text) if reading else context.text_length.in_layer
                page.has_own_layer = not await context.run(IsScan())


async def _each(items: Iterable[T], do: Callable[[T], Awaitable[None]]) -> None:
    queue = iter(items)

    async def work() -> None:
        for item in queue:
            await do(item)

    async with task_group() as group:
        for _ in range(max(_AT_ONCE, usable_cores())):
            group.create_task(work())
