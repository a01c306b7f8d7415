"""The account of every input: one entry per source, of which the latest version counts."""

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Literal

from msgspec import Struct, json
from msgspec.structs import replace

from pagemill.config.recipe import ADOPTED, CPU_VERSION, REPAIR_VERSION, used_model
from pagemill.config.selection import select
from pagemill.document import ASSEMBLY_VERSION, Document, Page
from pagemill.pdf.handle import Contents
from pagemill.sources import Source
from pagemill.workspace import segments
from pagemill.workspace.language import languages_of
from pagemill.workspace.store import Store

DocumentStatus = Literal["done", "partial", "failed", "empty", "filtered", "pending"]

SHARD_DOCUMENTS = 200
_FOLDER = "state/ledger"
_MOST_SEGMENTS = 8


class Result(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """A conversion of a document: where its pages are, and their totals."""

    content: str  # SHA-256 of the file; for an adopted document, a stand-in
    recipes: tuple[str, ...]
    pages: int
    date: str = ""
    title: str = ""
    author: str = ""
    created: str = ""  # as the file says, in UTC and ISO 8601
    keep_margins: bool = False
    characters: int = 0
    blank: int = 0
    suspect: int = 0
    fallback: int = 0
    failed: int = 0
    spared: int = 0  # pages that hybrid routing kept from the model
    repaired: int = 0  # pages on which the model's answer was mended
    repairs: int = 0  # on those. Formats 1 and 2 did not count them
    input_tokens: int = 0
    output_tokens: int = 0
    second_stage: tuple[int, int, int] = (0, 0, 0)  # a second model's pages, and tokens in and out
    assembly: int = 1  # the version that put its pages together
    cpu_version: int = 1  # the oldest among its pages that were read on the CPU
    repair_version: int = 0  # the oldest among its pages that a model read
    selection: str = ""  # the pages that --pages named, if the file has others
    file_pages: int = 0  # all of them, if there is a selection
    digest: str = ""  # of its text
    language: str = ""  # "und" if its text does not tell
    other_languages: str = ""  # of the pages that differ from it, such as "1:und 7:de"

    @property
    def page_languages(self) -> list[str]:
        others = dict(pair.split(":") for pair in self.other_languages.split())
        return [others.get(str(number), self.language) for number in self.numbers]

    @property
    def numbers(self) -> list[int]:
        return select(self.selection, self.file_pages or self.pages)

    @property
    def flagged(self) -> int:
        return self.suspect + self.fallback + self.failed

    @property
    def is_adopted(self) -> bool:
        return self.recipes == (ADOPTED,)

    @property
    def assembly_key(self) -> str:
        """Stands for all that decides, beside its pages, what its text is."""
        facts = json.encode([self.assembly, self.recipes, self.selection, self.keep_margins])
        return hashlib.sha1(facts).hexdigest()[:8]

    def has_kept_text(self, pages: Sequence[Page]) -> bool:
        """Whether another assembly wrote its text, and none of these pages has changed since."""
        key = self.assembly_key
        return self.assembly != ASSEMBLY_VERSION and all(key in page.kept_text for page in pages)

    def assemble(self, name: str, pages: Sequence[Page]) -> Document:
        """All of its pages or some, put together as they were for its Markdown."""
        document = Document.assemble(
            name, pages, keep_margins=self.keep_margins, verbatim=self.is_adopted
        )
        if self.is_adopted or not self.has_kept_text(pages):
            return document
        key = self.assembly_key
        return document.with_text([page.kept_text[key] for page in pages], pages)

    @property
    def is_outdated(self) -> bool:
        """Whether today's CPU engine, repair or assembly would do it differently."""
        read = self.pages - self.blank - self.failed
        on_cpu = self.spared + self.fallback if used_model(self.recipes) else read
        by_model = 0 if any(key.startswith("engine-") for key in self.recipes) else read - on_cpu
        return not self.is_adopted and (
            self.assembly < ASSEMBLY_VERSION
            or (on_cpu > 0 and self.cpu_version < CPU_VERSION)
            or (by_model > 0 and self.repair_version < REPAIR_VERSION)
        )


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
    forgotten: bool = False  # it was pruned, or stood for a pattern, archive or portfolio of inputs
    gone: bool = False  # it is failed or partial, and its file has been deleted since
    contents: Contents | None = None  # it is a portfolio, whose documents are to take its place
    started: Result | None = None  # the conversion in progress
    result: Result | None = None  # the last finished one: its text stays until the next is in
    duplicate_of: str = ""  # the name of the first document with the same bytes or the same text
    # `run` also moves for a file that was only touched, and for a failure that repeats itself.
    changed: int = 0  # the last run that changed its `outcome`
    outcome: str = ""  # a digest of what the outputs said of it when it was last not pending
    revision: int = 0  # orders the amendments to one version

    @property
    def is_finished(self) -> bool:
        return self.status in ("done", "partial", "empty")

    @property
    def is_adopted(self) -> bool:
        return self.is_finished and self.result is not None and self.result.is_adopted

    @property
    def is_outdated(self) -> bool:
        return self.is_finished and self.result is not None and self.result.is_outdated

    @property
    def needs_attention(self) -> bool:
        return self.status in ("failed", "partial") and not self.gone

    @property
    def contents_used(self) -> set[str]:
        """The hashes under which its checkpoints are."""
        return {each.content for each in (self.started, self.result) if each}

    @property
    def version(self) -> tuple[int, bool, bool, bool, int]:
        """Orders the versions of an entry without trusting any machine's clock."""
        settled, started = self.status != "pending", self.started is not None
        return self.run, settled, started, self.forgotten, self.revision

    def amended(self, run: int) -> "Entry":
        """For a change that is no step in its conversion. It counts as made by `run`."""
        return replace(self.stamped(run), revision=self.revision + 1)

    def stamped(self, run: int) -> "Entry":
        """With `changed` set to `run`, if its outcome is no longer the one that it last had."""
        if self.status == "pending":
            return self
        columns = self.source.columns or "{}"
        facts: list[object] = [self.status, self.reason, columns, self.duplicate_of]
        if r := self.result:
            facts += r.content, r.digest, r.recipes, r.assembly, r.cpu_version, r.blank, r.suspect
            facts += r.fallback, r.failed
        outcome = hashlib.sha1(json.encode(facts)).hexdigest()[:12]
        return self if outcome == self.outcome else replace(self, changed=run, outcome=outcome)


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

    def segment_sizes(self) -> dict[str, int]:
        """Differs after any process has written. Remote segments never grow, and count as 0."""
        sizes = dict.fromkeys(self._store.list(_FOLDER), 0)
        for name in sizes if self._store.local else ():
            with suppress(OSError):  # it has just been compacted
                sizes[name] = os.path.getsize(self._store.locate(f"{_FOLDER}/{name}"))
        return sizes

    def record(self, *entries: Entry) -> None:
        entries = tuple(entry.stamped(entry.run) for entry in entries)
        if entries:
            self.log.append(*entries)
        for entry in entries:
            self._keep(entry)

    def commit(self, *entries: Entry) -> None:
        """Records them, and makes all that has been recorded durable."""
        self.record(*entries)
        self.log.sync()

    def in_order(self) -> list[Entry]:
        return sorted(self.entries.values(), key=lambda entry: entry.number)

    @property
    def forgotten(self) -> list[Entry]:
        """Those that have left it since it was last compacted."""
        return [entry for at, entry in self._forgotten.items() if at not in self.entries]

    @property
    def latest_run(self) -> int:
        known = chain(self.entries.values(), self._forgotten.values())
        return max((max(entry.run, entry.changed) for entry in known), default=0)

    def compact(self) -> None:
        """Replace the segments with one, once there are many or much in them is void."""
        latest = self.latest_run
        rewritten = sum(entry.run == latest for entry in self.entries.values())
        many = len(self._segments | set(self.log.names)) > _MOST_SEGMENTS
        mostly_rewritten = self.log.names and 2 * rewritten > len(self.entries)
        if not (many or mostly_rewritten or self._forgotten):
            return
        name = segments.new_name(_FOLDER)
        with self._store.writing(name) as file:
            for entry in self.in_order():
                file.write(segments.encode([entry]))
        own = self.log.retire()  # last, or a kill could bring back what they say is forgotten
        self._store.delete(*self._segments.difference(own))
        self._store.delete(*own)
        self._segments = {name}
        self._forgotten.clear()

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


def totals(document: Document, started: Result) -> Result:
    assembly = started.assembly if document.verbatim else ASSEMBLY_VERSION
    result = page_totals(document.pages, document.text, replace(started, assembly=assembly))
    return with_languages(document, result)


def with_languages(document: Document, result: Result) -> Result:
    main, pages = languages_of(document)
    numbered = zip(document.pages, pages, strict=True)
    others = " ".join(f"{page.number}:{code}" for page, code in numbered if code != main)
    return replace(result, language=main, other_languages=others)


def page_totals(pages: Sequence[Page], text: str, started: Result) -> Result:
    count = Counter(page.status for page in pages)
    second = [page.second_tokens for page in pages if page.second_tokens]
    checked = (page.repair_version for page in pages if page.was_read_by_model)
    return replace(
        started,
        characters=len(text),
        blank=count["blank"],
        suspect=count["suspect"],
        fallback=count["fallback"],
        failed=count["failed"],
        spared=sum(page.recipe in started.recipes[1:] for page in pages),
        repaired=sum(bool(page.reading.repairs) for page in pages),
        repairs=sum(len(page.reading.repairs) for page in pages),
        input_tokens=sum(page.input_tokens for page in pages),
        output_tokens=sum(page.output_tokens for page in pages),
        second_stage=(len(second), sum(x[0] for x in second), sum(x[1] for x in second)),
        cpu_version=min((page.cpu_version for page in pages if page.was_read_on_cpu), default=1),
        repair_version=min(checked, default=REPAIR_VERSION),
        digest=text_digest(text),
    )


def text_digest(text: str) -> str:
    return hashlib.sha1(text.encode()).hexdigest()[:16]


def has_drifted(pages: Sequence[Page], text: str, result: Result) -> bool:
    """Whether the checkpoints have changed since the result was recorded."""
    now = page_totals(pages, text, result)
    return result != replace(now, repair_version=result.repair_version, repairs=result.repairs)


def verdict(
    document: Document, damage: str = "", selection: str = ""
) -> tuple[DocumentStatus, str]:
    """`damage` says why the file may lack whole pages."""
    if not document.pages:
        return "empty", f"it has none of the pages {selection} (--pages)"
    bad = [page for page in document.pages if page.status in ("fallback", "failed")]
    reasons = [damage] if damage else []
    if bad:
        more = f" (and {len(bad) - 1} more)" if len(bad) > 1 else ""
        reasons.append(f"page {bad[0].number}{more}: {bad[0].reason}")
    if reasons:
        nothing = all(page.status == "failed" for page in document.pages)
        return "failed" if nothing else "partial", "; ".join(reasons)
    if document.text.strip():
        return "done", selection and f"only pages {selection} were read (--pages)"
    blank = all(page.status == "blank" for page in document.pages)
    return "empty", "every page is blank" if blank else "no text was found"
