"""results/*.jsonl: a Dolma record per document, with the fields that olmOCR's readers expect."""

import hashlib
from collections.abc import Container
from typing import IO

import msgspec

from pagemill import __version__
from pagemill.document import Document
from pagemill.exporters.protocol import Exporter
from pagemill.workspace.ledger import Entry, Result

# The olmOCR release whose records these match.
_OLMOCR_VERSION = "0.4.27"
_DOUBTFUL = ("suspect", "fallback", "failed")


def is_wanted(result: Result, max_page_error_rate: float | None) -> bool:
    errors = result.fallback + result.failed
    too_many = max_page_error_rate is not None and errors > max_page_error_rate * result.pages
    return result.characters > 0 and not too_many


def shard_path(number: int) -> str:
    return f"results/output_{number:06d}.jsonl"


class DolmaExporter(Exporter):
    version = "2"
    folder = "results"
    _file: IO[bytes] | None = None

    def is_missing(self, present: Container[str]) -> bool:
        has_records = any(map(self._wanted, self.shard.entries))
        return (shard_path(self.shard.number) in present) != has_records

    def add(self, document: Document) -> None:
        if result := self._wanted(document.name):
            self._file = self._file or self.shard.open(shard_path(self.shard.number))
            self._file.write(_record(document, self.shard.entries[document.name], result))

    def finish(self) -> None:
        if self._file is None:
            self.shard.store.delete(shard_path(self.shard.number))

    def _wanted(self, name: str) -> Result | None:
        result = self.shard.entries[name].result
        rate = self.shard.settings.max_page_error_rate
        return result if result and is_wanted(result, rate) else None


def _record(document: Document, entry: Entry, result: Result) -> bytes:
    """Readers infer a schema from the first shard, so no field's type may depend on its value.

    Hence there is no null, no empty list, and no key that only some records have.
    """
    readings = [page.reading for page in document.pages]
    placed = list(zip(document.spans, document.pages, strict=True))
    line = msgspec.json.encode(
        {
            "id": hashlib.sha1(document.text.encode()).hexdigest(),
            "text": document.text,
            "source": "olmocr" if result.is_adopted else "pagemill",
            "added": result.date,
            "created": result.date,
            "metadata": {
                "Source-File": document.name,
                "olmocr-version": _OLMOCR_VERSION,
                "pagemill-version": __version__,
                "pdf-total-pages": result.file_pages or result.pages,
                "total-input-tokens": result.input_tokens,
                "total-output-tokens": result.output_tokens,
                "total-fallback-pages": result.fallback + result.failed,
                "total-suspect-pages": result.suspect,
                "status": entry.status,
                "language": result.language,
                "duplicate-of": entry.duplicate_of,
                "sha256": "" if result.is_adopted else result.content,
                "title": result.title,
                "author": result.author,
                # Arrow would take whole seconds for a timestamp, which "" cannot be cast to.
                "pdf-created": result.created.replace("Z", ".000Z"),
                "columns": entry.source.columns or "{}",
            },
            "attributes": {
                "pdf_page_numbers": [[*span, page.number] for span, page in placed],
                "primary_language": result.page_languages,
                "is_rotation_valid": [reading.rotation == 0 for reading in readings],
                "rotation_correction": [reading.rotation for reading in readings],
                "is_table": [reading.is_table for reading in readings],
                "is_diagram": [reading.is_diagram for reading in readings],
                "page_status": [page.status for page in document.pages],
                "page_engine": [reading.engine or "" for reading in readings],
                "doubtful": [[*span, int(page.status in _DOUBTFUL)] for span, page in placed],
            },
        }
    )
    # Readers that use str.splitlines would break a record at these.
    for separator in "\x85\u2028\u2029":
        line = line.replace(separator.encode(), b"\\u%04x" % ord(separator))
    return line + b"\n"
