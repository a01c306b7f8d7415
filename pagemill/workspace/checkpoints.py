"""The finished pages of one file's content, whatever names that content goes by.

Those that no input needs any more are orphans. They stay a while, so a file that returns is free.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import reduce

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from pagemill.config.recipe import CPU_VERSION
from pagemill.document import Document, OutlineEntry, Page, PageStatus
from pagemill.errors import WorkspaceError
from pagemill.workspace import segments, version
from pagemill.workspace.ledger import Ledger, Result
from pagemill.workspace.old_formats import OldTexts, has_old_records, old_texts, read_pages
from pagemill.workspace.store import Store

COMPACTED = f"pages{segments.SUFFIX}"
_FOLDER = "state/pages"
_STATUS_RANK = {"failed": 0, "fallback": 1, "suspect": 2, "blank": 3, "ok": 3}
KEPT_DAYS = 7
_ORPHANS = "state/orphans.json"  # by content hash: the Unix time at which it was last in use


def folder_of(content: str) -> str:
    return f"{_FOLDER}/{content[:2]}/{content}"


def stored_contents(store: Store) -> set[str]:
    return {path.split("/")[-2] for path in store.tree(_FOLDER) if path.endswith(segments.SUFFIX)}


def read_segments(store: Store, content: str, *, finished: bool) -> dict[str, bytes]:
    """`finished` reads only what the last `compact` wrote, in a single request."""
    if finished:
        compacted = f"{folder_of(content)}/{COMPACTED}"
        found = {compacted: store.read(compacted) or b""}
    else:
        found = segments.read_folder(store, folder_of(content))
    texts = None if version.is_current(store) else old_texts(store)
    return {name: convert(name, data, texts) for name, data in found.items()}


def convert(name: str, segment: bytes, texts: OldTexts | None) -> bytes:
    """A segment in today's format. `texts` is None once the workspace has been migrated."""
    *_, content, file = name.split("/")
    if file == COMPACTED:
        return texts.converted(content, segment) if texts else segment
    # An older release's outbox, or its worker that was cut off, may add these at any time.
    return segments.encode(read_pages(segment)) if has_old_records(segment) else segment


def best_of(old: Page, new: Page) -> Page:
    """Of two checkpoints for one page and recipe."""
    winner, loser = (new, old) if _rank(new, old) >= _rank(old, new) else (old, new)
    if loser.kept_text and winner.reading.blocks == loser.reading.blocks:
        winner = replace(winner, kept_text=loser.kept_text)
    return winner.with_readings_of(loser)


class Checkpoints:
    def __init__(self, store: Store, content: str) -> None:
        self._store = store
        self._folder = folder_of(content)
        self._best: dict[tuple[str, int], Page] = {}
        self._loose: list[str] = []
        self._is_amended = False
        self.log = segments.Log(store, self._folder)

    @classmethod
    def load(cls, store: Store, content: str, *, finished: bool = False) -> "Checkpoints":
        self = cls(store, content)
        found = read_segments(store, content, finished=finished)
        self._loose = [name for name in found if name != f"{self._folder}/{COMPACTED}"]
        for data in found.values():
            for page in segments.decode(data, Page):
                self._keep(page)
        return self

    def add(self, checkpoint: Page) -> None:
        checkpoint = replace(checkpoint, kept_text={})
        self.log.append(checkpoint)
        self._keep(checkpoint)

    def set_bookmarks(self, bookmarks: Mapping[int, tuple[OutlineEntry, ...]]) -> None:
        """On every page, however old. The next `compact` stores them."""
        for key, page in self._best.items():
            if page.bookmarks != (own := page.reading.as_printed(bookmarks.get(page.number, ()))):
                self._best[key] = replace(page, bookmarks=own)
                self._is_amended = True

    def pages(self, recipes: Iterable[str]) -> dict[int, Page]:
        """Each finished page under the first of the recipe keys that has it."""
        pages: dict[int, Page] = {}
        for wanted in recipes:
            for (recipe, page), checkpoint in self._best.items():
                if recipe == wanted:
                    pages.setdefault(page, checkpoint)
        return pages

    def pages_of(self, result: Result) -> dict[int, Page]:
        """Those of a conversion's pages that are finished."""
        found = self.pages(result.recipes)
        return {number: found[number] for number in result.numbers if number in found}

    def document(self, name: str, result: Result) -> Document:
        found = self.pages(result.recipes)
        try:
            pages = [found[number] for number in result.numbers]
        except KeyError as missing:
            raise WorkspaceError(f"the checkpoint of page {missing} is lost or damaged") from None
        return result.assemble(name, pages)

    def compact(self) -> None:
        """Fold all segments into one. Other recipes' pages stay, so going back to one is free."""
        if not (self._loose or self.log.names or self.log.dirty or self._is_amended):
            return
        records = (self._best[key] for key in sorted(self._best))
        self._store.write(f"{self._folder}/{COMPACTED}", segments.encode(records))
        self._store.delete(*self._loose, *self.log.retire())
        self._loose, self._is_amended = [], False

    def delete(self) -> None:
        names = [f"{self._folder}/{name}" for name in self._store.list(self._folder)]
        self._store.delete(*names)
        self._store.remove_empty_folders(names)

    def _keep(self, new: Page) -> None:
        key = (new.recipe, new.number)
        old = self._best.get(key)
        self._best[key] = best_of(old, new) if old else new


def _rank(page: Page, rival: Page) -> tuple[float, ...]:
    """The better result wins, then the later run's, so a retry can never make a page worse.

    The `suspect` of a newer CPU engine or repair does outrank an older `ok`, as it checks more.
    """
    status = _STATUS_RANK[page.status]
    cpu = page.cpu_version if page.was_read_on_cpu else CPU_VERSION
    repair = page.repair_version if page.was_read_by_model and rival.was_read_by_model else 0
    return (
        min(status, _STATUS_RANK["suspect"]),
        cpu,
        repair,
        status,
        page.reading.agreement or 0,
        page.run,
    )


class _Repairs(Struct, frozen=True, gc=False):
    repairs: tuple[msgspec.Raw, ...] = ()


class _Head(Struct, frozen=True, gc=False):
    page: int
    recipe: str
    status: PageStatus
    content: _Repairs = _Repairs()


class PageIndex:
    """A document's checkpoints for a reader that wants a few pages, and decodes only those."""

    def __init__(self, store: Store, result: Result, *, finished: bool) -> None:
        self._records: dict[str, dict[int, list[memoryview]]] = defaultdict(dict)  # by recipe
        heads: dict[tuple[str, int], _Head] = {}
        decode = msgspec.json.Decoder(_Head).decode
        found = read_segments(store, result.content, finished=finished)
        while found:
            for record in segments.records(found.popitem()[1]):
                head = decode(record)
                heads[head.recipe, head.page] = head
                self._records[head.recipe].setdefault(head.page, []).append(record)

        self.statuses: dict[int, PageStatus] = {}  # of the finished pages, in their order
        self.repaired: list[int] = []
        self._recipes: dict[int, str] = {}
        for number in result.numbers:
            recipe = next((key for key in result.recipes if (key, number) in heads), None)
            if recipe is None:
                continue
            self._recipes[number] = recipe
            head = heads[recipe, number]
            status, is_repaired = head.status, bool(head.content.repairs)
            if len(self._records[recipe][number]) > 1:
                page = self.page(number)
                status, is_repaired = page.status, bool(page.reading.repairs)
            self.statuses[number] = status
            if is_repaired:
                self.repaired.append(number)

    def page(self, number: int) -> Page:
        return self._decoded(self._recipes[number], number)

    def under_other_recipes(self, number: int) -> list[Page]:
        return [
            self._decoded(recipe, number)
            for recipe, pages in self._records.items()
            if number in pages and recipe != self._recipes[number]
        ]

    def _decoded(self, recipe: str, number: int) -> Page:
        records = self._records[recipe][number]
        return reduce(best_of, (msgspec.json.decode(record, type=Page) for record in records))


def note_orphans(store: Store, contents: Iterable[str]) -> None:
    if new := dict.fromkeys(contents, time.time()):
        store.write_json(_ORPHANS, _orphans(store) | new)


def note_unused(store: Store, ledger: Ledger) -> None:
    """Looks at all checkpoints: an entry forgets a conversion that fails or is begun anew."""
    note_orphans(store, stored_contents(store) - _in_use(ledger) - _orphans(store).keys())


def delete_orphans(store: Store, ledger: Ledger, *, older_than_days: float = KEPT_DAYS) -> None:
    orphans, latest = _orphans(store), time.time() - older_than_days * 86400
    if due := {content for content, since in orphans.items() if since <= latest}:
        for content in due - _in_use(ledger):
            Checkpoints(store, content).delete()
        kept = {content: since for content, since in orphans.items() if content not in due}
        store.write_json(_ORPHANS, kept)


def _in_use(ledger: Ledger) -> set[str]:
    return {content for entry in ledger.entries.values() for content in entry.contents_used}


def _orphans(store: Store) -> dict[str, float]:
    return store.read_json(_ORPHANS, dict[str, float]) or {}
