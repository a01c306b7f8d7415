"""The Parquet tables: documents, pages, blocks and chunks."""

import zlib
from collections.abc import Container, Iterable, Iterator
from contextlib import closing
from datetime import datetime
from typing import IO, Any, ClassVar

from pagemill.document import BoundingBox, Document
from pagemill.document.chunking import ChunkSize
from pagemill.document.frames import (
    CHUNKS,
    Columns,
    Record,
    arrow_schema,
    arrow_table,
    boxes_of,
    chunk_records,
)
from pagemill.exporters import dolma
from pagemill.exporters.figures import find_crops
from pagemill.exporters.protocol import Exporter, Shard
from pagemill.sources.columns import typed_columns
from pagemill.workspace.language import UNDETERMINED
from pagemill.workspace.ledger import Entry, Result

DOCUMENTS_FILE = "documents.parquet"
DOCUMENTS = {
    "source": "string",
    "status": "string",
    "reason": "string",
    "pages": "int64",
    "markdown": "string",
    "results": "string",
    "location": "string",
    "bytes": "int64",
    "sha256": "string",
    "title": "string",
    "characters": "int64",
    "blank_pages": "int64",
    "suspect_pages": "int64",
    "fallback_pages": "int64",
    "failed_pages": "int64",
    "input_tokens": "int64",
    "output_tokens": "int64",
    "run": "int64",
    "language": "string",
    "duplicate_of": "string",
    "author": "string",
    "created": "time",
}
PAGES = {
    "source": "string",
    "page": "int64",
    "label": "string",
    "status": "string",
    "engine": "string",
    "reason": "string",
    "attempts": "int64",
    "input_tokens": "int64",
    "output_tokens": "int64",
    "seconds": "float64",
    "model": "string",
    "start": "int64",
    "end": "int64",
    "rotation": "int64",
    "language": "string",
    "is_table": "bool",
    "is_diagram": "bool",
    "margins": "string",
    "text_layer": "string",
    "doubt_boxes": "boxes",
    "repairs": "int64",
    "doubts": "doubts",
}
BLOCKS = {
    "source": "string",
    "page": "int64",
    "kind": "string",
    "level": "int64",
    "text": "string",
    "start": "int64",
    "end": "int64",
    "section": "strings",
    **dict.fromkeys(BoundingBox._fields, "float64"),
    "pages": "integers",
    "boxes": "places",
    "caption": "string",
    "figure": "string",
    "doubt": "string",
}
_NOTHING = Result(content="", recipes=(), pages=0)
_GROUP_RECORDS = 2000  # all that is held in memory, beside one document


class _ParquetExporter(Exporter):
    """A table as a folder, with a part for each shard."""

    columns: ClassVar[Columns]

    def __init__(self, shard: Shard) -> None:
        super().__init__(shard)
        self._path = f"{self.folder}/part-{shard.number:06d}.parquet"
        self._records: list[Record] = []
        self._writer: Any = None

    def records(self, document: Document, entry: Entry) -> Iterable[Record]:
        raise NotImplementedError

    def is_missing(self, present: Container[str]) -> bool:
        return self._path not in present

    def add(self, document: Document) -> None:
        self._records += self.records(document, self.shard.entries[document.name])
        if len(self._records) >= _GROUP_RECORDS:
            self._flush()

    def finish(self) -> None:
        self._flush()

    def _flush(self) -> None:
        from pyarrow.parquet import ParquetWriter  # not needed by a run that changes nothing

        if self._writer is None:
            file = self.shard.open(self._path)
            self._writer = ParquetWriter(file, arrow_schema(self.columns), compression="zstd")
            self.shard.open_files.enter_context(closing(self._writer))
        if self._records:
            self._writer.write_table(arrow_table(self.columns, self._records))
        self._records = []


class PagesExporter(_ParquetExporter):
    version = f"{zlib.crc32(repr((DOCUMENTS, PAGES)).encode()):x}"  # all parts need one schema
    folder, columns = "pages.parquet", PAGES

    def records(self, document: Document, entry: Entry) -> Iterator[Record]:
        assert entry.result
        languages = entry.result.page_languages
        for page, span, language in zip(document.pages, document.spans, languages, strict=True):
            reading = page.reading
            yield {
                "source": document.name,
                "page": page.number,
                "label": page.label or str(page.number),
                "status": page.status,
                "engine": reading.engine,
                "reason": page.reason,
                "attempts": page.attempts,
                "input_tokens": page.input_tokens,
                "output_tokens": page.output_tokens,
                "seconds": page.seconds,
                "model": page.model or None,
                "start": span[0],
                "end": span[1],
                "rotation": reading.rotation,
                "language": _known(language),
                "is_table": reading.is_table,
                "is_diagram": reading.is_diagram,
                "margins": "\n".join(reading.margins),
                "text_layer": page.layer,
                "doubt_boxes": reading.doubt_boxes or None,
                "repairs": len(reading.repairs),
                "doubts": [{"kind": x.kind, "reason": x.reason, "box": x.box} for x in page.doubts],
            }


class BlocksExporter(_ParquetExporter):
    """A row for each heading, paragraph, table and so on, with its place."""

    version = "3"
    folder, columns = "blocks.parquet", BLOCKS

    @property
    def stamp(self) -> str:
        return self.version + "+figures" * self._has_figures

    def records(self, document: Document, entry: Entry) -> Iterator[Record]:
        return block_records(document, entry, has_figures=self._has_figures)

    @property
    def _has_figures(self) -> bool:
        return "figures" in self.shard.settings.export


class ChunksExporter(_ParquetExporter):
    """Passages for a search index, each with its section and its boxes."""

    version = "3"
    folder, columns = "chunks.parquet", CHUNKS

    @property
    def stamp(self) -> str:
        settings = self.shard.settings
        return f"{self.version}+{settings.chunk_size}+{settings.chunk_tokenizer}"

    def records(self, document: Document, entry: Entry) -> Iterator[Record]:
        settings = self.shard.settings
        return chunk_records(document, ChunkSize.of(settings.chunk_size, settings.chunk_tokenizer))


def block_records(document: Document, entry: Entry, *, has_figures: bool) -> Iterator[Record]:
    crops = find_crops(document, entry) if has_figures else {}
    for index, part in enumerate(document.parts):
        on_first_page = [box for page, box in part.places if page == part.pages[0]]
        yield {
            "source": document.name,
            "page": part.pages[0],
            "kind": part.kind,
            "level": part.level or None,
            "text": part.text,
            "start": part.start,
            "end": part.end,
            "section": part.section,
            **(BoundingBox.around(on_first_page)._asdict() if on_first_page else {}),
            "pages": part.pages,
            "boxes": boxes_of(part.places),
            "caption": part.caption or None,
            "figure": crops[index].path if index in crops else None,
            "doubt": part.doubt,
        }


def write_documents(
    file: IO[bytes], entries: Iterable[tuple[Entry, int]], max_page_error_rate: float | None
) -> None:
    """From the ledger alone: each entry comes with the number of its shard."""
    import pyarrow as pa
    from pyarrow.parquet import write_table

    entries = list(entries)
    table = arrow_table(DOCUMENTS, (_document(*each, max_page_error_rate) for each in entries))
    taken = [*DOCUMENTS, "text"]  # `Workspace.documents` can add that one
    for name, kind, values in typed_columns([entry.source.columns for entry, _ in entries], taken):
        table = table.append_column(name, pa.array(values, kind))
    write_table(table, file, compression="zstd")


def _document(entry: Entry, shard: int, error_rate: float | None) -> Record:
    result = entry.result or _NOTHING
    return {
        "source": entry.name,
        "status": entry.status,
        "reason": entry.reason,
        "pages": (entry.started or result).pages,
        "markdown": entry.markdown if entry.result else None,
        "results": dolma.shard_path(shard) if dolma.is_wanted(result, error_rate) else None,
        "location": entry.source.location,
        "bytes": entry.source.size,
        "sha256": None if result.is_adopted else result.content or None,
        "title": result.title,
        "characters": result.characters,
        "blank_pages": result.blank,
        "suspect_pages": result.suspect,
        "fallback_pages": result.fallback,
        "failed_pages": result.failed,
        "input_tokens": result.input_tokens,
        "output_tokens": result.output_tokens,
        "run": entry.changed or entry.run,
        "language": _known(result.language),
        "duplicate_of": entry.duplicate_of or None,
        "author": result.author or None,
        "created": datetime.fromisoformat(result.created) if result.created else None,
    }


def _known(language: str) -> str | None:
    return None if language in ("", UNDETERMINED) else language
