"""chunks.parquet: passages for a search index, each with its section and its boxes."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from typing import Any

from pagemill.document import Document
from pagemill.document.chunking import split_into_chunks
from pagemill.exporters.parquet_parts import PartsExporter, Record, boxes_of, boxes_type
from pagemill.settings import DEFAULT_CHUNK_SIZE


class ChunksExporter(PartsExporter):
    version = "2"
    folder = "chunks.parquet"

    @property
    def stamp(self) -> str:
        return f"{self.version}+{self._size}"

    @staticmethod
    def schema() -> Any:
        import pyarrow as pa

        text, count = pa.string(), pa.int64()
        return pa.schema(
            {
                "id": text,
                "source": text,
                "text": text,
                "section": pa.list_(text),
                "pages": pa.list_(count),
                "boxes": boxes_type(),
                "start": count,
                "end": count,
            }
        )

    def records(self, document: Document) -> Iterator[Record]:
        return chunk_records(document, self._size)

    @property
    def _size(self) -> int:
        return self.shard.settings.chunk_size or DEFAULT_CHUNK_SIZE


def chunk_records(document: Document, size: int) -> Iterator[Record]:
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
