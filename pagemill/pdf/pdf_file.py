"""A PDF, opened by PDFium: its pages, its metadata, and whether the pages are only stand-ins."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw

from pagemill.errors import DocumentError, PageError
from pagemill.pdf.annotations import black_out_marks
from pagemill.pdf.handle import Contents, Handle, Inspection
from pagemill.pdf.pixels import Pixels
from pagemill.pdf.structure import read_bookmarks
from pagemill.pdf.substitutes import reset_substitute_fonts

_NAMES_A_VIEWER = re.compile(r"acrobat|adobe reader|please wait|\bviewer\b", re.I)
_LONGEST_PLACEHOLDER = 1200  # characters
_XFA_CURE = "print it to a new PDF from Adobe Reader"

_PLAUSIBLE_YEARS = range(1981, 2100)  # an unset clock gives 1601, 1904, 1970 or 1980
_PDF_DATE = re.compile(
    r"(?=\d{8}|\d+$)(\d{4})(\d\d)?(\d\d)?(\d\d)?(\d\d)?(\d\d)?(?:\s*([+-])(\d\d?)[':]?(\d\d)?)?"
)
_YEAR_19100 = re.compile(r"^191(?=\d{12}(?!\d))")  # "19" before the years since 1900
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class PdfFile:
    def __init__(self, path: Path, passwords: Sequence[str]) -> None:
        self._pdf = _open(path, passwords)
        self._pdf.init_forms()  # without it, filled fields are not drawn
        self.pages = len(self._pdf)
        if not self.pages:
            raise Unreadable("the PDF has no pages")

    def inspect(self, handle: Handle, damage: str) -> Inspection:
        return Inspection(
            handle,
            self.pages,
            title=self._metadata("Title"),
            damage=self._xfa_problem() or damage,
            contents=self._portfolio(handle),
            author=self._metadata("Author").strip("\0"),
            created=parse_date(self._metadata("CreationDate")),
            bookmarks=read_bookmarks(self._pdf),
        )

    @property
    def was_rebuilt(self) -> bool:
        """Whether PDFium had to search the file for its objects."""
        return not raw.FPDF_DocumentHasValidCrossReferenceTable(self._pdf)

    def label(self, number: int) -> str:
        try:
            return str(self._pdf.get_page_label(number - 1))[:100]
        except UnicodeError:
            return ""

    @contextmanager
    def page(self, number: int) -> Iterator[pdfium.PdfPage]:
        reset_substitute_fonts()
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

    def _metadata(self, key: str) -> str:
        try:
            return str(self._pdf.get_metadata_value(key)).strip()[:500]
        except UnicodeError:
            return ""

    def _xfa_problem(self) -> str:
        """Why the pages may not be the form's, or "". Raises if they surely are not."""
        form = self._pdf.get_formtype()
        if form in (raw.FORMTYPE_XFA_FULL, raw.FORMTYPE_XFA_FOREGROUND) and self._is_placeholder():
            raise DocumentError(f"the PDF is an XFA form with only a placeholder page; {_XFA_CURE}")
        if form == raw.FORMTYPE_XFA_FULL:  # a viewer is meant to draw the pages anew, from its XML
            return f"the PDF is a dynamic XFA form, whose pages may lack its content ({_XFA_CURE})"
        return ""

    def _portfolio(self, handle: Handle) -> Contents | None:
        """None for an ordinary PDF. Only one with attachments is parsed a second time."""
        if not self._pdf.count_attachments():
            return None
        from pagemill.pdf.attachments import Portfolio, is_portfolio

        if not is_portfolio(handle):
            return None
        with closing(Portfolio(handle.path)) as portfolio:
            return Contents(portfolio.attachments, has_own_pages=not self._is_placeholder())

    def _is_placeholder(self) -> bool:
        """Whether it is one page that only asks the reader to open it in another program."""
        if self.pages > 1:
            return False
        try:
            with self.page(1) as page:
                text = page.get_textpage().get_text_range()
        except PageError:
            return False
        return len(text) < _LONGEST_PLACEHOLDER and bool(_NAMES_A_VIEWER.search(text))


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


def parse_date(text: str) -> str:
    """In UTC and ISO 8601, or "" if it is no plausible date. One without a zone is taken as UTC."""
    try:
        moment = _parse_date(text.strip("\0 \r\n").removeprefix("D:").strip())
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        return ""
    return f"{moment:%Y-%m-%dT%H:%M:%S}Z" if moment.year in _PLAUSIBLE_YEARS else ""


def _parse_date(text: str) -> datetime:
    if _ISO_DATE.match(text):
        return datetime.fromisoformat(text)
    if not (match := _PDF_DATE.match(_YEAR_19100.sub("20", text))):
        from email.utils import parsedate_to_datetime  # slow to import

        return parsedate_to_datetime(text)  # as in a mail, or as C's `ctime` gives it
    year, month, day, hour, minute, second = (int(part or 0) for part in match.groups()[:6])
    sign, hours, minutes = match.groups()[6:]
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
    zone = timezone(-offset if sign == "-" else offset) if offset < timedelta(days=1) else UTC
    return datetime(year, month or 1, day or 1, hour, minute, min(second, 59), tzinfo=zone)
