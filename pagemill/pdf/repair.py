"""A second try, by pypdf, at a file that PDFium cannot open."""

import io
import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import pypdf
from pypdf.generic import DictionaryObject, IndirectObject

# With an end that points nowhere, pypdf searches the file for its objects.
_NEW_END = b"\ntrailer\n<< /Size 1 >>\nstartxref\n0\n%%EOF\n"


def repair(path: Path, passwords: Sequence[str], copy: Path, *, truncated: bool) -> bool | None:
    """Writes what can be found to `copy`. Gives whether that is all pages, or None for none."""
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    try:
        reader = pypdf.PdfReader(io.BytesIO(path.read_bytes() + _NEW_END) if truncated else path)
        if reader.is_encrypted and not any(map(reader.decrypt, ("", *passwords))):
            return None
        listed: list[pypdf.PageObject] = []
        with suppress(Exception):  # damage surfaces as any kind of error
            listed = list(reader.pages)
        writer, copied = pypdf.PdfWriter(), 0
        for page in listed or _stray_pages(reader):
            try:
                writer.add_page(page)
                copied += 1
            except Exception:
                writer.add_blank_page(612, 792)  # so that later pages keep their numbers
        writer.write(copy)
    except Exception:
        return None
    return copied == len(listed) if copied else None


def _stray_pages(reader: pypdf.PdfReader) -> Iterator[pypdf.PageObject]:
    """Every page object, in the order of their numbers, which is mostly that of the pages."""
    numbers = [(n, generation) for generation, table in reader.xref.items() for n in table]
    for number, generation in sorted({*numbers, *((n, 0) for n in reader.xref_objStm)}):
        with suppress(Exception):
            reference = IndirectObject(number, generation, reader)
            found = reference.get_object()
            if isinstance(found, DictionaryObject) and found.get("/Type") == "/Page":
                yield pypdf.PageObject(reader, reference)
