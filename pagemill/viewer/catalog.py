"""The workspace's documents as they were at one moment, the search among them, and their pages."""

import asyncio
import hashlib
import logging
import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from msgspec.structs import replace

from pagemill.common import clock
from pagemill.common.concurrency import in_daemon_thread
from pagemill.document import Page
from pagemill.errors import WorkspaceError
from pagemill.report.findings import FLAGS
from pagemill.verify.doubts import with_blocks
from pagemill.workspace.checkpoints import PageIndex
from pagemill.workspace.language import UNDETERMINED
from pagemill.workspace.ledger import Entry, Ledger, Result
from pagemill.workspace.store import Store

log = logging.getLogger(__name__)

PageKind = Literal["flagged", "repaired"]
_PATIENCE = 0.25  # seconds that a request waits for a newer catalog
_REST = 10  # times as long as the last reading took, so that a run keeps its cores
_STRETCH = 200  # pages that are assembled at once
_CONTEXT = 8  # more on either side, which tell a running header from text


def id_of(entry: Entry) -> str:
    """For addresses. Unlike its number, it can never come to mean another document."""
    return hashlib.sha256(entry.source.location.encode()).hexdigest()[:12]


def language_of(entry: Entry) -> str:
    """Nothing if it is unknown."""
    language = entry.result.language if entry.result else ""
    return "" if language == UNDETERMINED else language


def count_pages(entry: Entry, kind: PageKind) -> int:
    result = entry.result
    return (result.flagged if kind == "flagged" else result.repaired) if result else 0


@dataclass(frozen=True)
class Place:
    """Of a page among the workspace's flagged, or its repaired, pages."""

    position: int  # from 1; 0 if it is not one of them
    total: int

    @property
    def is_last(self) -> bool:
        return 0 < self.position == self.total


@dataclass(frozen=True)
class Query:
    words: str = ""
    status: str = ""  # a document's, or a PageKind
    language: str = ""


@dataclass(frozen=True)
class Matches:
    entries: list[Entry]
    statuses: Counter[str]  # how many each status would give, with the rest of the query
    total: int  # with any status


class Catalog:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self.entries = sorted(entries, key=lambda entry: entry.number)
        self.by_id = {id_of(entry): entry for entry in self.entries}
        self.languages = Counter(filter(None, map(language_of, self.entries)))
        self._with_pages: dict[PageKind, list[Entry]] = {
            kind: [entry for entry in self.entries if count_pages(entry, kind)]
            for kind in get_args(PageKind)
        }
        self.kinds = [kind for kind, entries in self._with_pages.items() if entries]
        self._words = [
            _folded(f"{entry.name} {entry.result.title if entry.result else ''}")
            for entry in self.entries
        ]

    def search(self, query: Query) -> Matches:
        places: Iterable[int] = range(len(self.entries))
        for word in set(_folded(query.words).split()):
            places = [at for at in places if word in self._words[at]]
        found = [self.entries[at] for at in places]
        if query.language:
            found = [entry for entry in found if language_of(entry) == query.language]
        by_status: dict[str, list[Entry]] = {
            kind: [entry for entry in found if count_pages(entry, kind)]
            for kind in self._with_pages
        }
        for entry in found:
            by_status.setdefault(entry.status, []).append(entry)
        counts = Counter({status: len(entries) for status, entries in by_status.items()})
        chosen = by_status.get(query.status, []) if query.status else found
        return Matches(chosen, counts, len(found))

    def place(self, kind: PageKind, entry: Entry, own: list[int], page: int) -> Place:
        """`own` lists the entry's pages of that kind, which during a run its totals lack."""
        others = [each for each in self._with_pages[kind] if each.number != entry.number]
        before = sum(count_pages(each, kind) for each in others if each.number < entry.number)
        total = sum(count_pages(each, kind) for each in others) + len(own)
        return Place(before + own.index(page) + 1 if page in own else 0, total)

    def next_with(self, kind: PageKind, after: Entry) -> Entry | None:
        """After the last such document comes the first."""
        entries = self._with_pages[kind]
        later = (entry for entry in entries if entry.number > after.number)
        return next(later, entries[0] if entries else None)


class LiveCatalog:
    """It follows a run's ledger, but only while someone is asking."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._ledger = Ledger(store)
        self._segments: dict[str, int] = {}
        self._catalog = Catalog(())
        self._due = 0.0
        self._reading: asyncio.Task[None] | None = None
        self._read()

    async def current(self) -> Catalog:
        """A large ledger is read in the background, and the catalog before it serves meanwhile."""
        is_idle = self._reading is None or self._reading.done()
        if is_idle and clock.now() >= self._due:
            self._reading = asyncio.create_task(self._refresh())
            await asyncio.wait([self._reading], timeout=_PATIENCE)
        return self._catalog

    async def _refresh(self) -> None:
        try:
            await in_daemon_thread(self._read)
        except WorkspaceError as error:
            log.warning("The list of documents may be out of date. %s", error)

    def _read(self) -> None:
        began = clock.now()
        segments = self._ledger.segment_sizes()
        if segments == self._segments:
            return
        if self._segments.keys() - segments.keys():  # compaction drops the records of removals
            self._ledger = Ledger(self._store)
        self._ledger.refresh()
        self._catalog, self._segments = Catalog(self._ledger.entries.values()), segments
        if (seconds := clock.now() - began) > _PATIENCE:
            self._due = clock.now() + _REST * seconds


def _folded(text: str) -> str:
    """Without case and accents."""
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def result_of(entry: Entry) -> Result | None:
    """A document that is being redone shows its earlier text, as its Markdown does."""
    return entry.result or entry.started


class ViewedDocument:
    """A document's pages, put together as for its Markdown, but only around the one shown.

    It owns the index of the document's checkpoints, and the last stretch that it assembled.
    """

    def __init__(self, store: Store, name: str, result: Result, *, finished: bool) -> None:
        self.name, self.result, self.numbers = name, result, result.numbers
        self.index = PageIndex(store, result, finished=finished)
        self._assembled: dict[int, Page] = {}

    def pages_that_are(self, kind: PageKind) -> list[int]:
        if kind == "repaired":
            return self.index.repaired
        return [number for number, status in self.index.statuses.items() if status in FLAGS]

    def page(self, number: int) -> Page | None:
        """None if it has no checkpoint."""
        if number not in self.index.statuses:
            return None
        assembled = self._assembled  # another thread may replace it
        if number not in assembled:
            self._assembled = assembled = self._assemble_around(number)
        page = assembled[number]
        # Its doubts number the blocks of its checkpoint, some of which assembly has moved.
        doubts = with_blocks(self.index.page(number).reading, page.reading.blocks).doubts
        return replace(page, reading=replace(page.reading, doubts=doubts))

    def _assemble_around(self, number: int) -> dict[int, Page]:
        finished = list(self.index.statuses)
        start = bisect_left(finished, number) // _STRETCH * _STRETCH
        stretch = set(finished[start : start + _STRETCH])
        around = finished[max(start - _CONTEXT, 0) : start + _STRETCH + _CONTEXT]
        document = self.result.assemble(self.name, [self.index.page(each) for each in around])
        return {page.number: page for page in document.pages if page.number in stretch}
