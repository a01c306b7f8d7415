"""A document's chunks and tables as DataFrames, and all of it as JSON.

pandas and pyarrow are slow to import, so that is left until they are needed.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from pagemill.document.chunking import ChunkSize, split_into_chunks
from pagemill.document.geometry import BoundingBox
from pagemill.document.parts import Part, Place
from pagemill.document.table import Table

if TYPE_CHECKING:
    import pandas as pd

    from pagemill.document.document import Document

Record = dict[str, object]
Columns = Mapping[str, str]  # each one's type, by Arrow's name for it or by one of `arrow_schema`'s

CHUNKS: Columns = {
    "id": "string",
    "source": "string",
    "text": "string",
    "section": "strings",
    "pages": "integers",
    "boxes": "places",
    "start": "int64",
    "end": "int64",
}


def arrow_schema(columns: Columns) -> Any:
    import pyarrow as pa

    box, edges = pa.list_(pa.float64()), dict.fromkeys(BoundingBox._fields, pa.float64())
    compound = {
        "time": pa.timestamp("us", "UTC"),
        "strings": pa.list_(pa.string()),
        "integers": pa.list_(pa.int64()),
        "boxes": pa.list_(box),
        "places": pa.list_(pa.struct({"page": pa.int64(), **edges})),
        "doubts": pa.list_(pa.struct({"kind": pa.string(), "reason": pa.string(), "box": box})),
    }
    return pa.schema({name: compound.get(kind, kind) for name, kind in columns.items()})


def arrow_table(columns: Columns, records: Iterable[Record] = ()) -> Any:
    """The types are fixed, so that they are the same even where a column is all null."""
    import pyarrow as pa

    return pa.Table.from_pylist(list(records), arrow_schema(columns))


def chunk_records(document: "Document", size: ChunkSize) -> Iterator[Record]:
    seen = Counter[str]()
    for chunk in split_into_chunks(document, size):
        seen[chunk.text] += 1
        identity = f"{document.name}\0{seen[chunk.text]}\0{chunk.text}"
        yield {
            "id": hashlib.sha256(identity.encode()).hexdigest()[:32],
            "source": document.name,
            "text": chunk.text,
            "section": chunk.section,
            "pages": chunk.pages,
            "boxes": boxes_of(chunk.places),
            "start": chunk.start,
            "end": chunk.end,
        }


def boxes_of(places: Iterable[Place]) -> list[Record]:
    return [{"page": page, **box._asdict()} for page, box in places]


def table_frame(table: Table, part: Part, *, numeric: bool) -> "pd.DataFrame":
    """A cell that spans several is repeated. Each header row is a level."""
    import pandas as pd

    from pagemill.document.numbers import with_numbers

    width = table.width
    rows = [[""] * width for _ in range(table.height)]
    for texts, cells in zip(rows, table.grid, strict=True):
        for cell in cells:
            texts[cell.column : cell.column + cell.columns] = [cell.text] * cell.columns
    header, body = rows[: table.header_rows], rows[table.header_rows :]
    data = dict(enumerate(with_numbers(body))) if numeric and body and width else body
    frame = pd.DataFrame(data, columns=range(width))
    if header:
        frame.columns = pd.MultiIndex.from_arrays(header) if header[1:] else pd.Index(header[0])
    frame.attrs = {
        "pages": [*part.pages],
        "section": [*part.section],
        "caption": part.caption,
        "doubt": part.doubt,
    }
    return frame


def as_json(document: "Document") -> dict[str, object]:
    pages = [
        {
            "page": page.number,
            "label": page.label,
            "status": page.status,
            "engine": page.reading.engine,
            "reason": page.reason,
            "start": start,
            "end": end,
        }
        for page, (start, end) in zip(document.pages, document.spans, strict=True)
    ]
    doubts = [
        {"page": number, "kind": doubt.kind, "reason": doubt.reason, "box": doubt.box}
        for number, doubt in document.doubts
    ]
    blocks = [
        {
            "kind": part.kind,
            "level": part.level,
            "text": part.text,
            "section": part.section,
            "pages": part.pages,
            "boxes": boxes_of(part.places),
            "start": part.start,
            "end": part.end,
            "doubt": part.doubt,
        }
        for part in document.parts
    ]
    return {
        "source": document.name,
        "text": document.text,
        "pages": pages,
        "doubts": doubts,
        "blocks": blocks,
    }
