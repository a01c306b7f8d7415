"""Brings an older release's checkpoints up to date, in memory. pipeline/migration.py stores them.

- Format 1 has a page's text in place of its blocks.
- Formats 1 and 2 have a reason, and perhaps some boxes, in place of a page's doubts.
- A document that another version of the assembly wrote keeps its text, which is taken from the
  outputs and put beside its pages.
"""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby

from msgspec import Struct, field
from msgspec.structs import replace

from pagemill.document import (
    ASSEMBLY_VERSION,
    Block,
    BoundingBox,
    Document,
    Doubt,
    Page,
    Reading,
    parse_blocks,
)
from pagemill.document.kept import cut_into_pages
from pagemill.workspace import segments
from pagemill.workspace.ledger import (
    SHARD_DOCUMENTS,
    Entry,
    Ledger,
    Result,
    has_drifted,
    text_digest,
)
from pagemill.workspace.olmocr import DolmaRecord, dolma_lines
from pagemill.workspace.store import Store

_SHARDS_HELD = 2


class _Format1Reading(Struct):
    text: str = ""
    engine: str | None = None
    rotation: int = 0
    language: str | None = None
    is_table: bool = False
    is_diagram: bool = False
    margins: list[str] = []
    edges: list[tuple[str, float]] = []  # the Markdown and the `edge_y` of some of its blocks


class _Format2Reading(Struct):
    doubt_boxes: list[BoundingBox] = []


class _OldFields(Struct):
    reading: _Format1Reading | None = None
    content: _Format2Reading = field(default_factory=_Format2Reading)


def has_old_records(segment: bytes) -> bool:
    """Inside a string a quotation mark is escaped, so these can only be names of fields."""
    return b'"reading":{' in segment or (b'"reason":' in segment and b'"doubts":' not in segment)


def read_pages(segment: bytes) -> list[Page]:
    """Those of a segment in any format."""
    pages = list(segments.decode(segment, Page))
    for page, old in zip(pages, segments.decode(segment, _OldFields), strict=True):
        if old.reading:
            page.reading = _with_blocks(old.reading)
        page.reading.doubts = page.doubts or doubts_from_reason(page, old.content.doubt_boxes)
    return pages


def doubts_from_reason(page: Page, boxes: Iterable[BoundingBox] = ()) -> list[Doubt]:
    if page.status in ("ok", "blank"):
        return []
    kind = "unknown" if page.status == "suspect" else page.status
    return [Doubt(kind, page.reason, box) for box in boxes] or [Doubt(kind, page.reason)]


def _with_blocks(old: _Format1Reading) -> Reading:
    """An edge at the top stands for the first passage that equals it, one at the foot the last."""
    passages = old.text.split("\n\n")
    edges: dict[int, float] = {}
    for text, y in old.edges:
        places = [at for at, passage in enumerate(passages) if passage == text and at not in edges]
        if places:
            edges[places[0 if y < 0.5 else -1]] = y
    blocks = []
    for edge, places_of_run in groupby(
        range(len(passages)), lambda at: at if at in edges else None
    ):
        parsed = parse_blocks("\n\n".join(passages[at] for at in places_of_run))
        blocks += parsed if edge is None else [replace(b, edge_y=edges[edge]) for b in parsed]
    return Reading(
        blocks=blocks,
        margin_blocks=[Block("margin", text) for text in old.margins],
        engine=old.engine,
        rotation=old.rotation,
        language=old.language,
        is_table=old.is_table,
        is_diagram=old.is_diagram,
    )


class OldTexts:
    """Finds the text of the documents that another assembly wrote. Thread-safe."""

    def __init__(self, store: Store, ledger: Ledger) -> None:
        self._store = store
        self._entries: defaultdict[str, list[Entry]] = defaultdict(list)  # by content
        for entry in ledger.in_order():
            if (r := entry.result) and r.assembly != ASSEMBLY_VERSION and not r.is_adopted:
                self._entries[r.content].append(entry)
        self._records = lru_cache(_SHARDS_HELD)(self._read_shard)
        self._reading = threading.Lock()

    def converted(self, content: str, segment: bytes) -> bytes:
        """The finished pages of a file, each with its share of those texts.

        A document whose text is lost gets none, and is put together by today's assembly.
        """
        if content not in self._entries and not has_old_records(segment):
            return segment
        stored = read_pages(segment)
        by_key = {(page.recipe, page.number): page for page in stored}
        for entry in self._entries.get(content, ()):
            result = entry.result
            assert result
            found = ([by_key.get((key, n)) for key in result.recipes] for n in result.numbers)
            pages = [page for each in found if (page := next(filter(None, each), None))]
            if len(pages) == result.pages and not result.has_kept_text(pages):
                texts = (x for x in self._texts(entry, result, pages) if _fits(x, pages, result))
                for page, text in zip(pages, next(texts, ()), strict=False):
                    page.kept_text = page.kept_text | {result.assembly_key: text}
        return segments.encode(stored)

    def _texts(self, entry: Entry, result: Result, pages: list[Page]) -> Iterator[list[str]]:
        """What may be its text, by page. Any output may be stale, edited or missing."""
        with self._reading:
            record = self._records(entry.number // SHARD_DOCUMENTS).get(entry.name)
        if record:
            yield [record.text[start:end] for start, end, _ in record.attributes.pdf_page_numbers]
        today = Document.assemble(entry.name, pages, keep_margins=result.keep_margins)
        guesses = today, Document.assemble(entry.name, pages, verbatim=True)
        markdown = (self._store.read(entry.markdown) or b"").decode(errors="replace")
        if all(guess.text != markdown for guess in guesses):
            yield cut_into_pages(markdown, pages, today.span_texts)
        for guess in sorted(guesses, key=lambda guess: guess.text != markdown):
            yield guess.span_texts

    def _read_shard(self, number: int) -> dict[str, DolmaRecord]:
        shard = self._store.read(f"results/output_{number:06d}.jsonl") or b""
        return {record.metadata.source: record for _, record in dolma_lines(shard) if record}


def _fits(texts: list[str], pages: list[Page], result: Result) -> bool:
    """Whether it is the result's text, and the pages are still those that it was made of."""
    text = "".join(texts)
    if not result.digest:  # format 1 has none, but its text has only whole lines of its pages
        lines = {line for page in pages for line in page.reading.text.split("\n")}
        if not lines.issuperset(filter(None, text.split("\n"))):
            return False
        result = replace(result, digest=text_digest(text))
    return len(texts) == len(pages) and not has_drifted(pages, text, result)


@lru_cache(maxsize=1)
def old_texts(store: Store) -> OldTexts:
    """For a command that only reads, and so finds the workspace as it was."""
    ledger = Ledger(store)
    ledger.refresh()
    return OldTexts(store, ledger)
