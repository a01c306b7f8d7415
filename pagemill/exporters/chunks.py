"""chunks.parquet: passages for a search index, each with its section and its boxes."""

from collections.abc import Iterator

from pagemill.document import Document
from pagemill.document.chunking import DEFAULT_CHUNK_SIZE
from pagemill.document.frames import Record, chunk_records, chunk_schema
from pagemill.exporters.parquet_parts import PartsExporter


class ChunksExporter(PartsExporter):
    version = "2"
    folder = "chunks.parquet"

    @property
    def stamp(self) -> str:
        return f"{self.version}+{self._size}"

    schema = staticmethod(chunk_schema)

    def records(self, document: Document) -> Iterator[Record]:
        return chunk_records(document, self._size)

    @property
    def _size(self) -> int:
        return self.shard.settings.chunk_size or DEFAULT_CHUNK_SIZE
