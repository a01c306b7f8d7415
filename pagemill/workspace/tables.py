"""documents.parquet and pages.parquet."""

from collections.abc import Iterable, Iterator
from typing import IO

import pandas as pd
import pyarrow as pa

from pagemill.document import Document
from pagemill.workspace import dolma
from pagemill.workspace.ledger import Entry, Result

Row = tuple[object, ...]

_TEXT, _COUNT, _FLAG = pa.string(), pa.int64(), pa.bool_()
# Fixed types, so that every part has the same schema even where a column is all null.
DOCUMENTS = pa.schema(
    {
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
    }
)
PAGES = pa.schema(
    {
        "source": _TEXT,
        "page": _COUNT,
        "label": _TEXT,
        "status": _TEXT,
        "engine": _TEXT,
        "reason": _TEXT,
        "attempts": _COUNT,
        "input_tokens": _COUNT,
        "output_tokens": _COUNT,
        "seconds": pa.float64(),
        "model": _TEXT,
        "start": _COUNT,
        "end": _COUNT,
        "rotation": _COUNT,
        "language": _TEXT,
        "is_table": _FLAG,
        "is_diagram": _FLAG,
        "margins": _TEXT,
        "text_layer": _TEXT,
    }
)
_NOTHING = Result(content="", recipes=(), pages=0)


def document_row(entry: Entry, shard: str, max_page_error_rate: float | None) -> Row:
    result = entry.result or _NOTHING
    return (
        entry.name,
        entry.status,
        entry.reason,
        (entry.started or result).pages,
        entry.markdown if entry.result else None,
        shard if dolma.is_wanted(result, max_page_error_rate) else None,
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
    )


def page_rows(entry: Entry, document: Document) -> Iterator[Row]:
    for page, (start, end) in zip(document.pages, document.spans, strict=True):
        reading = page.reading
        yield (
            entry.name,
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
            reading.language,
            reading.is_table,
            reading.is_diagram,
            "\n".join(reading.margins),
            page.layer,
        )


def write_table(file: IO[bytes], schema: pa.Schema, rows: Iterable[Row]) -> None:
    frame = pd.DataFrame.from_records(list(rows), columns=schema.names)
    if frame.empty:
        frame = schema.empty_table().to_pandas()
    frame.to_parquet(file, schema=schema, index=False, compression="zstd")
