"""results/*.jsonl: a Dolma record per document, with the fields that olmOCR's readers expect."""

import hashlib

import msgspec

from pagemill import __version__
from pagemill.document import Document
from pagemill.workspace.ledger import Entry, Result

# The olmOCR release whose records these match.
_OLMOCR_VERSION = "0.4.27"


def is_wanted(result: Result, max_page_error_rate: float | None) -> bool:
    errors = result.fallback + result.failed
    too_many = max_page_error_rate is not None and errors > max_page_error_rate * result.pages
    return result.characters > 0 and not too_many


def record(entry: Entry, result: Result, document: Document) -> bytes:
    readings = [page.reading for page in document.pages]
    line = msgspec.json.encode(
        {
            "id": hashlib.sha1(document.text.encode()).hexdigest(),
            "text": document.text,
            "source": "olmocr" if result.is_adopted else "pagemill",
            "added": result.date,
            "created": result.date,
            "metadata": {
                "Source-File": entry.name,
                "olmocr-version": _OLMOCR_VERSION,
                "pagemill-version": __version__,
                "pdf-total-pages": result.pages,
                "total-input-tokens": result.input_tokens,
                "total-output-tokens": result.output_tokens,
                "total-fallback-pages": result.fallback + result.failed,
            },
            "attributes": {
                "pdf_page_numbers": [[*span, n] for n, span in enumerate(document.spans, 1)],
                "primary_language": [reading.language for reading in readings],
                "is_rotation_valid": [reading.rotation == 0 for reading in readings],
                "rotation_correction": [reading.rotation for reading in readings],
                "is_table": [reading.is_table for reading in readings],
                "is_diagram": [reading.is_diagram for reading in readings],
            },
        }
    )
    # Readers that use str.splitlines would break a record at these.
    for separator in "\x85\u2028\u2029":
        line = line.replace(separator.encode(), b"\\u%04x" % ord(separator))
    return line + b"\n"
