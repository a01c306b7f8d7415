"""The account of every input: one entry per source, of which the latest version counts."""

from typing import Literal

from msgspec import Struct

from pagemill.document import ASSEMBLY_VERSION
from pagemill.pdf.handle import Contents
from pagemill.recipe import ADOPTED, CPU_VERSION, used_model
from pagemill.selection import select
from pagemill.sources import Source
from pagemill.workspace import segments
from pagemill.workspace.store import Store

DocumentStatus = Literal["done", "partial", "failed", "empty", "filtered", "pending"]

_FOLDER = "state/ledger"
_MOST_SEGMENTS = 8


class Result(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """A conversion of a document: where its pages are, and their totals."""

    content: str  # SHA-256 of the file; for an adopted document, a stand-in
    recipes: tuple[str, ...]
    pages: int
    date: str = ""
    title: str = ""
    keep_margins: bool = False
    characters: int = 0
    blank: int = 0
    suspect: int = 0
    fallback: int = 0
    failed: int = 0
    spared: int = 0  # pages that hybrid routing kept from the model
    repaired: int = 0  # pages on which the model's answer was mended
    input_tokens: int = 0
    output_tokens: int = 0
    second_stage: tuple[int, int, int] = (0, 0, 0)  # a second model's pages, and tokens in and out
    assembly: int = 1  # the version that put its pages together
    cpu_version: int = 1  # the oldest among its pages that were read on the CPU
    selection: str = ""  # the pages that --pages named, if the file has others
    file_pages: int = 0  # all of them, if there is a selection
    digest: str = ""  # of its text; format 1 has none

    @property
    def numbers(self) -> list[int]:
        return select(self.selection, self.file_pages or self.pages)

    @property
    def is_adopted(self) -> bool:
        return self.recipes == (ADOPTED,)

    @property
    def is_outdated(self) -> bool:
        """Whether today's CPU engine or assembly would do it differently."""
        on_cpu = self.spared + self.fallback
        if not used_model(self.recipes):
            on_cpu = self.pages - self.blank - self.failed
        old_pages = on_cpu > 0 and self.cpu_version < CPU_VERSION
        return not self.is_adopted and (old_pages or self.assembly < ASSEMBLY_VERSION)


class Entry(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    source: Source
    name: str  # the source's name, made unique in this workspace
    number: int  # its place in the order of discovery, which fixes its shard for good
    markdown: str  # the path reserved for it
    run: int
    status: DocumentStatus
    recipes: tuple[str, ...] = ()  # the keys that it is to be converted under
    selection: str = ""  # and the pages that are wanted of it; all, if empty
    reason: str = ""
    lasting: bool = False  # a failure that only other bytes can cure
    forgotten: bool = False  # it stood for a folder, pattern, archive or portfolio of inputs
    contents: Contents | None = None  # it is a portfolio, whose documents are to take its place
    started: Result | None = None  # the conversion in progress
    result: Result | None = None  # the last finished one: its text stays until the next is in

    @property
    def is_outdated(self) -> bool:
        finished = self.status in ("done", "partial", "empty")
        return finished and self.result is not None and self.result.is_outdated

    @property
    def version(self) -> tuple[int, bool, bool, bool]:
        """Orders the versions of an entry without trusting any machine's clock."""
        return self.run, self.status != "pending", self.started is not None, self.forgotten


class Ledger:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.entries: dict[str, Entry] = {}  # by location
        self.log = segments.Log(store, _FOLDER)
        self._segments: set[str] = set()
        self._forgotten: dict[str, Entry] = {}

    def refresh(self) -> None:
        """Take in what other processes have written."""
        known = () if self._store.local else self._segments  # only files on disk can grow
        found = segments.read_folder(self._store, _FOLDER, known)
        self._segments.update(found)
        while found:
            for entry in segments.decode(found.popitem()[1], Entry):
                self._keep(entry)

    def record(self, *entries: Entry) -> None:
        if entries:
            self.log.append(*entries)
        for entry in entries:
            self._keep(entry)

    def in_order(self) -> list[Entry]:
        return sorted(self.entries.values(), key=lambda entry: entry.number)

    def compact(self) -> None:
        """Replace the segments with one, once there are many or this run rewrote most entries."""
        latest = max((entry.run for entry in self.entries.values()), default=0)
        rewritten = sum(entry.run == latest for entry in self.entries.values())
        many = len(self._segments | set(self.log.names)) > _MOST_SEGMENTS
        if not many and not (self.log.names and 2 * rewritten > len(self.entries)):
            return
        name = segments.new_name(_FOLDER)
        with self._store.writing(name) as file:
            for entry in self.in_order():
                file.write(segments.encode([entry]))
        self._store.delete(*self._segments.union(self.log.retire()))
        self._segments = {name}

    def _keep(self, entry: Entry) -> None:
        location = entry.source.location
        old = self.entries.get(location) or self._forgotten.get(location)
        if old and entry.version < old.version:
            return
        if entry.forgotten:
            self._forgotten[location] = entry
            self.entries.pop(location, None)
        else:
            self.entries[location] = entry
