"""documents.parquet and pages.parquet."""

import zlib
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import IO, Any

from pagemill.document import Document
from pagemill.exporters import dolma
from pagemill.exporters.protocol import Exporter, Shard
from pagemill.sources.columns import TypedColumn, typed_columns
from pagemill.workspace.language import UNDETERMINED
from pagemill.workspace.ledger import Entry, Result

Row = tuple[object, ...]

DOCUMENTS_FILE = "documents.parquet"
_TEXT, _COUNT, _FLAG = "string", "int64", "bool"
_BOXES = "boxes"  # a list of x0, y0, x1, y1
_TIME = "time"
# Fixed types, so that every part has the same schema even where a column is all null.
DOCUMENTS = {
    "source": _TEXT,
    "status": _TEXT,
    "reason": _TEXT,
    "pages": _COUNT,
    "markdown": _TEXT,
    "results": _TEXT,
    "location": _TEXT,
    "bytes": _COUNT,
    "sha256": _TEXT,
    "title": _TEXT,
    "characters": _COUNT,
    "blank_pages": _COUNT,
    "suspect_pages": _COUNT,
    "fallback_pages": _COUNT,
    "failed_pages": _COUNT,
    "input_tokens": _COUNT,
    "output_tokens": _COUNT,
    "run": _COUNT,
    "language": _TEXT,
    "duplicate_of": _TEXT,
    "author": _TEXT,
    "created": _TIME,
}
PAGES = {
    "source": _TEXT,
    "page": _COUNT,
    "label": _TEXT,
    "status": _TEXT,
    "engine": _TEXT,
    "reason": _TEXT,
    "attempts": _COUNT,
    "input_tokens": _COUNT,
    "output_tokens": _COUNT,
    "seconds": "float64",
    "model": _TEXT,
    "start": _COUNT,
    "end": _COUNT,
    "rotation": _COUNT,
    "language": _TEXT,
    "is_table": _FLAG,
    "is_diagram": _FLAG,
    "margins": _TEXT,
    "text_layer": _TEXT,
    "doubt_boxes": _BOXES,
    "repairs": _COUNT,
}
_NOTHING = Result(content="", recipes=(), pages=0)


class PagesExporter(Exporter):
    version = f"{zlib.crc32(repr((DOCUMENTS, PAGES)).encode()):x}"  # all parts need one schema
    folder = "pages.parquet"

    def __init__(self, shard: Shard) -> None:
        super().__init__(shard)
        self._path = f"{self.folder}/part-{shard.number:06d}.parquet"
        self._rows: list[Row] = []

    def is_missing(self, present: Container[str]) -> bool:
        return self._path not in present

    def add(self, document: Document) -> None:
        result = self.shard.entries[document.name].result
        assert result
        self._rows += _page_rows(document, result.page_languages)

    def finish(self) -> None:
        _write_table(self.shard.open(self._path), PAGES, self._rows)


def write_documents(
    file: IO[bytes], entries: Iterable[tuple[Entry, int]], max_page_error_rate: float | None
) -> None:
    """From the ledger alone: each entry comes with the number of its shard."""
    entries = list(entries)
    rows = (_document_row(entry, shard, max_page_error_rate) for entry, shard in entries)
    taken = [*DOCUMENTS, "text"]  # `Workspace.documents` can add that one
    listed = typed_columns([entry.source.columns for entry, _ in entries], taken)
    _write_table(file, DOCUMENTS, rows, listed)


def schema(columns: Mapping[str, str]) -> Any:
    import pyarrow as pa

    compound = {_BOXES: pa.list_(pa.list_(pa.float64())), _TIME: pa.timestamp("us", "UTC")}
    return pa.schema({name: compound.get(kind, kind) for name, kind in columns.items()})


def _document_row(entry: Entry, shard: int, max_page_error_rate: float | None) -> Row:
    result = entry.result or _NOTHING
    return (
        entry.name,
        entry.status,
        entry.reason,
        (entry.started or result).pages,
        entry.markdown if entry.result else None,
        dolma.shard_path(shard) if dolma.is_wanted(result, max_page_error_rate) else None,
        entry.source.location,
        entry.source.size,
        None if result.is_adopted else result.content or None,
        result.title,
        result.characters,
        result.blank,
        result.suspect,
        result.fallback,
        result.failed,
        result.input_tokens,
        result.output_tokens,
        entry.changed or entry.run,
        _known(result.language),
        entry.duplicate_of or None,
        result.author or None,
        datetime.fromisoformat(result.created) if result.created else None,
    )


def _known(language: str) -> str | None:
    return None if language in ("", UNDETERMINED) else language


def _page_rows(document: Document, languages: Sequence[str]) -> Iterator[Row]:
    for page, (start, end), language in zip(document.pages, document.spans, languages, strict=True):
        reading = page.reading
        yield (
            document.name,
            page.number,
            page.label or str(page.number),
            page.status,
            reading.engine,
            page.reason,
            page.attempts,
            page.input_tokens,
            page.output_tokens,
            page.seconds,
            page.model or None,
            start,
            end,
            reading.rotation,
            _known(language),
            reading.is_table,
            reading.is_diagram,
            "\n".join(reading.margins),
            page.layer,
            [list(box) for box in reading.doubt_boxes] or None,
            len(reading.repairs),
        )


def _write_table(
    file: IO[bytes], columns: dict[str, str], rows: Iterable[Row], more: Sequence[TypedColumn] = ()
) -> None:
    import pandas as pd  # slow to import, and not needed by a run that changes nothing

    frame = pd.DataFrame.from_records(list(rows), columns=list(columns))
    if frame.empty:
        frame = schema(columns).empty_table().to_pandas()
    if more:  # as objects, or whole numbers with gaps would lose digits as floats
        frame = frame.join(pd.DataFrame({c.name: c.values for c in more}, dtype=object))
    types = schema(columns | {column.name: column.kind for column in more})
    frame.to_parquet(file, schema=types, index=False, compression="zstd")
