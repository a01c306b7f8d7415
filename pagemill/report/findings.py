"""Finds the flagged pages and a sample of the rest, reading as few documents as that takes."""

import heapq
import random
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import TypeVar

from pagemill.common import clock
from pagemill.document import Page
from pagemill.report.limits import ReportLimits
from pagemill.report.listing import Group, Groups
from pagemill.workspace.checkpoints import Checkpoints
from pagemill.workspace.ledger import Entry, Result
from pagemill.workspace.segments import PARALLEL_READS, map_reads
from pagemill.workspace.store import Store

T = TypeVar("T")
FLAGS = ("failed", "fallback", "suspect")
_NEIGHBOURS = 4  # pages on either side that tell a running header from text
_SHOWN_PER_DOCUMENT = 2  # for one reason, before other documents have had their turn

Pages = dict[int, Page]
Converted = tuple[Entry, Result]  # a document, and its conversion in progress or else its last


@dataclass(eq=False)
class ShownPage:
    """A page to be shown beside its text."""

    entry: Entry
    result: Result
    page: Page
    text: str


@dataclass(frozen=True)
class Findings:
    groups: list[Group]  # of the flagged pages in the documents that were read
    flagged: list[ShownPage]
    repaired: list[ShownPage]
    sample: list[ShownPage]


def find_pages(store: Store, entries: Collection[Entry], limits: ReportLimits) -> Findings:
    deadline = clock.now() + limits.reading_seconds
    converted = [(entry, result) for entry in entries if (result := entry.started or entry.result)]
    # A quarter of the time is kept for the sample, which is read last.
    groups, flagged = _flagged(store, converted, limits, deadline - limits.reading_seconds / 4)
    mended = [(entry, result) for entry, result in converted if result.repaired]
    repaired = _sample(store, mended, limits, deadline, repaired=True)
    return Findings(groups, flagged, repaired, _sample(store, converted, limits, deadline))


def _flagged(
    store: Store, converted: list[Converted], limits: ReportLimits, deadline: float
) -> tuple[list[Group], list[ShownPage]]:
    by_flag: dict[str, list[Converted]] = {flag: [] for flag in (*FLAGS, "open")}
    for entry, result in converted:
        if entry.started:  # it has no totals yet
            by_flag["open"].append((entry, result))
        elif result.flagged:
            by_flag[next(flag for flag in FLAGS if getattr(result, flag))].append((entry, result))
    for documents in by_flag.values():
        documents.sort(key=lambda document: document[1].content)  # a hash, so this shuffles
    chosen = _within(
        islice(_round_robin(by_flag.values()), limits.documents_read), limits.pages_read
    )

    groups = Groups()
    first: dict[int, list[ShownPage]] = defaultdict(list)
    further: list[ShownPage] = []
    for entry, result, pages in _read(store, chosen, deadline):
        taken: dict[int, int] = defaultdict(int)
        for number in sorted(n for n, page in pages.items() if page.status in FLAGS):
            page = pages[number]
            key = id(groups.add(page.status, entry.name, page.reason, number))
            taken[key] += 1
            bucket = first[key] if taken[key] <= _SHOWN_PER_DOCUMENT else further
            if len(bucket) < limits.flagged:
                bucket.append(_shown_page(entry, result, pages, number))
    ranked = groups.ranked()
    shown = [*_round_robin(first[id(group)] for group in ranked), *further][: limits.flagged]
    shown.sort(key=lambda e: (FLAGS.index(e.page.status), e.entry.number, e.page.number))
    return ranked, shown


def _sample(
    store: Store,
    converted: list[Converted],
    limits: ReportLimits,
    deadline: float,
    *,
    repaired: bool = False,
) -> list[ShownPage]:
    """Spread over as many documents as possible, and the same pages each time."""
    sound = (
        (entry, result)
        for entry, result in converted
        if result.blank + result.flagged < result.pages and result.pages <= limits.pages_read
    )
    few = heapq.nsmallest(limits.sample, sound, key=lambda document: document[1].content)
    buckets = []
    for entry, result, pages in _read(store, _within(few, limits.pages_read), deadline):
        numbers = sorted(
            number
            for number, page in pages.items()
            if page.status == "ok" and bool(page.reading.repairs) == repaired
        )
        picked = random.Random(entry.name).sample(numbers, min(len(numbers), limits.sample))
        buckets.append([_shown_page(entry, result, pages, number) for number in picked])
    shown = islice(_round_robin(buckets), limits.sample)
    return sorted(shown, key=lambda shown_page: (shown_page.entry.number, shown_page.page.number))


def _round_robin(buckets: Iterable[Iterable[T]]) -> Iterator[T]:
    """The first of each, then the second of each, and so on."""
    return (item for row in zip_longest(*buckets) for item in row if item is not None)


def _within(documents: Iterable[Converted], pages: int) -> list[Converted]:
    kept = []
    for entry, result in documents:
        if result.pages <= pages:
            pages -= result.pages
            kept.append((entry, result))
    return kept


def _read(
    store: Store, documents: list[Converted], deadline: float
) -> Iterator[tuple[Entry, Result, Pages]]:
    """The first few are read even if the deadline has passed."""

    def load(document: Converted) -> tuple[Entry, Result, Pages]:
        entry, result = document
        checkpoints = Checkpoints.load(store, result.content, finished=not entry.started)
        return entry, result, checkpoints.pages_of(result)

    for count, loaded in enumerate(map_reads(store, load, documents), 1):
        yield loaded
        if count % PARALLEL_READS == 0 and clock.now() > deadline:
            return


def _shown_page(entry: Entry, result: Result, pages: Pages, number: int) -> ShownPage:
    """The text is as it stands in the Markdown file, without running headers."""
    near = [n for n in range(number - _NEIGHBOURS, number + _NEIGHBOURS + 1) if n in pages]
    assembled = result.assemble(entry.name, [pages[n] for n in near]).pages[near.index(number)]
    return ShownPage(entry, result, pages[number], assembled.reading.text)
