"""A PDF, opened by PDFium."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw

from pagemill.document import OutlineEntry
from pagemill.errors import DocumentError, PageError
from pagemill.pdf.outline import read_bookmarks
from pagemill.pdf.png import Pixels
from pagemill.pdf.redaction_marks import black_out_marks


class PdfFile:
    def __init__(self, path: Path, passwords: Sequence[str]) -> None:
        self._pdf = _open(path, passwords)
        self._pdf.init_forms()  # without it, filled fields are not drawn
        self.pages = len(self._pdf)
        if not self.pages:
            raise Unreadable("the PDF has no pages")

    @property
    def title(self) -> str:
        return self.metadata("Title")

    def metadata(self, key: str) -> str:
        """An entry of the document information dictionary."""
        try:
            return str(self._pdf.get_metadata_value(key)).strip()[:500]
        except UnicodeError:
            return ""

    @property
    def was_rebuilt(self) -> bool:
        """Whether PDFium had to search the file for its objects."""
        return not raw.FPDF_DocumentHasValidCrossReferenceTable(self._pdf)

    @property
    def has_xfa(self) -> bool:
        return self._pdf.get_formtype() in (raw.FORMTYPE_XFA_FULL, raw.FORMTYPE_XFA_FOREGROUND)

    @property
    def is_dynamic_form(self) -> bool:
        """Whether a viewer is meant to draw the pages anew, from the form's XML."""
        return bool(self._pdf.get_formtype() == raw.FORMTYPE_XFA_FULL)

    @property
    def has_attachments(self) -> bool:
        return bool(self._pdf.count_attachments())

    @property
    def bookmarks(self) -> dict[int, tuple[OutlineEntry, ...]]:
        return read_bookmarks(self._pdf)

    def label(self, number: int) -> str:
        try:
            return str(self._pdf.get_page_label(number - 1))[:100]
        except UnicodeError:
            return ""

    @contextlib.contextmanager
    def page(self, number: int) -> Iterator[pdfium.PdfPage]:
        try:
            page = self._pdf[number - 1]
        except pdfium.PdfiumError:
            raise PageError("the page is damaged, and PDFium cannot load it") from None
        try:
            black_out_marks(page)
            yield page
        finally:
            page.close()

    def characters(self, number: int) -> int:
        with self.page(number) as page:
            return int(page.get_textpage().count_chars())

    def close(self) -> None:
        self._pdf.close()


def render(page: pdfium.PdfPage, scale: float) -> Pixels:
    # pypdfium2 rounds sizes up, so rounding error must not add a pixel.
    scale = math.nextafter(scale, 0) * (1 - 1e-9)
    bitmap = page.render(scale=scale, rev_byteorder=True, prefer_bgrx=True)
    rgbx = bitmap.to_numpy()
    words = rgbx.view("<u4")
    coloured = any(((part ^ (part >> 8)) & 0xFFFF).any() for part in np.array_split(words, 8))
    return np.ascontiguousarray(rgbx[..., :3] if coloured else rgbx[..., 0])


class Unreadable(DocumentError):
    """PDFium makes no sense of the file."""


def _open(path: Path, passwords: Sequence[str]) -> pdfium.PdfDocument:
    for password in (None, *passwords):
        handle = raw.FPDF_LoadDocument(bytes(path) + b"\0", password and password.encode() + b"\0")
        if handle:
            return pdfium.PdfDocument(handle)
        if (code := raw.FPDF_GetLastError()) == raw.FPDF_ERR_SECURITY:
            raise DocumentError("the PDF is encrypted with a scheme that PDFium does not support")
        if code != raw.FPDF_ERR_PASSWORD:
            raise Unreadable("the PDF is damaged beyond repair")
    cure = "the password given does not open it" if passwords else "give --password"
    raise DocumentError(f"the PDF is password-protected: {cure}", lasting=False)
