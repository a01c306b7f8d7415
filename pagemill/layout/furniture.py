"""Weighs whether the lines at a page's top or foot are furniture: a header, footer or number."""

import re
from dataclasses import dataclass
from functools import cached_property

from pagemill.document.margin_text import NOTICE, PAGE_NUMBER, is_code
from pagemill.layout.lines import Line, rows_of
from pagemill.layout.spelling import CAPTION, MARKER

FOOTNOTE = re.compile(
    r"[*∗†‡§¹²³⁴-⁹⁽]|(notes?|sources?)\b[:.]|(\d{1,2}|[a-z])[ .)] ?[^\W\d].{30,}\.$"
    r"|\d{1,2}\.? (https?:|www\.)\S+$|\d{1,2}\. [^\W\d].{45}|\[\d{1,3}\] ",
    re.I,
)
# Common in headers and footers, but not rare in the body.
_IMPRINT = re.compile(
    r"https?://|www\.|\bpage \d+|\b(tel|fax|phone)\b[.:]|\b(journal|proceedings|confidential)\b",
    re.I,
)
_SECTION_NUMBER = re.compile(r"(\d+(\.\d+)+\.?|\d{1,2}\.|[IVX]+\.|[A-Z]\.) \w")
_NUMBER_AT_AN_END = re.compile(r"^\d{1,4}\s+\S|\S\s+\d{1,4}$")
_PUNCTUATED = re.compile(r"[.:;,?][\"”’⁰¹²³⁴-⁹]*$")
_YEAR = re.compile(r"(19|20)\d\d")

_MOST_ROWS = 6
_SMALL = 0.95  # of the body's size
_LARGE = 1.25
# How far in from the page's edge, as shares of its height.
_RIM = 0.062  # outside any text area
_MARGIN = 0.08
_WIDE_MARGIN = 0.125
_BOOK_MARGIN = 0.2  # a small page printed on large paper


@dataclass(frozen=True)
class EdgeBand:
    """Lines near the top or the foot, with white space between them and the rest."""

    lines: list[Line]
    reach: float  # how far it comes in from the edge, as a share of the page's height
    gap: float  # to the next text, in ems
    em: float
    foot: bool
    outermost: bool
    ruled: bool  # a long rule parts it from the rest

    @cached_property
    def rows(self) -> list[list[Line]]:
        return rows_of(self.lines)

    @cached_property
    def text(self) -> str:
        return " ".join(line.text for row in self.rows for line in row)

    @cached_property
    def size(self) -> float:
        """In ems. A page number or an ornament beside the words may be larger."""
        words = [line for line in self.lines if len(line.text) > 4]
        return max(line.size for line in words or self.lines) / self.em

    @property
    def spread(self) -> float:
        """The ems between the first and last pieces of its first row."""
        return (self.rows[0][-1].x0 - self.rows[0][0].x1) / self.em

    @cached_property
    def has_page_number(self) -> bool:
        ends = [row[end].text for row in (self.rows[0], self.rows[-1]) for end in (0, -1)]
        return any(PAGE_NUMBER.fullmatch(end) and not MARKER.fullmatch(end) for end in ends)

    @cached_property
    def has_imprint(self) -> bool:
        return bool(NOTICE.search(self.text) or _IMPRINT.search(self.text))

    @property
    def may_be_heading(self) -> bool:
        stands_out = self.size > 1.08 or self.lines[0].bold
        return not self.foot and (stands_out or bool(_SECTION_NUMBER.match(self.text)))

    @property
    def may_be_sentence(self) -> bool:
        reads_on = bool(_PUNCTUATED.search(self.text)) or self.text[0].islower()
        return self.size > _SMALL and reads_on and len(self.text) > 25


def is_furniture(band: EdgeBand) -> bool:
    if PAGE_NUMBER.fullmatch(band.text):
        return _is_page_number(band)
    has_caption = any(CAPTION.match(row[0].text) for row in band.rows)
    if has_caption or is_code(band.text) or len(band.rows) > _MOST_ROWS:
        return False
    if _has_footnote(band):
        return False
    if len(band.rows) > 2:
        return _is_address_block(band)
    return _is_header_or_footer(band) or _is_running_line(band)


def speaks_for_itself(text: str) -> bool:
    """Whether a margin's wording is evidence enough, whatever the other pages show."""
    is_page_number = PAGE_NUMBER.fullmatch(text) and not _YEAR.fullmatch(text)
    return bool(is_page_number or NOTICE.search(text))


def _is_page_number(band: EdgeBand) -> bool:
    deepest = 0.14 if not band.outermost else 0.3 if band.foot else _BOOK_MARGIN
    is_chapter_number = band.size >= 1.7 and band.reach >= 0.1
    return band.reach < deepest and not is_chapter_number


def _has_footnote(band: EdgeBand) -> bool:
    is_number_and_title = band.has_page_number and len(band.rows) == 1 and band.spread > 2
    rows = (" ".join(line.text for line in row) for row in band.rows)
    return band.foot and not is_number_and_title and any(map(FOOTNOTE.match, rows))


def _is_address_block(band: EdgeBand) -> bool:
    """Three rows or more: a letterhead, or a publisher's terms."""
    if band.size >= 1.03 or band.gap <= 0.9:
        return False
    narrow, small = len(band.text) < 45 * len(band.rows), band.size < 0.93
    if band.has_imprint and band.reach < 0.15 and (narrow or small or band.gap > 2):
        return True
    return band.reach < 0.1 and band.gap > 1.5 and (band.has_page_number or (narrow and small))


def _is_header_or_footer(band: EdgeBand) -> bool:
    """One row or two. The more its wording says, the further into the page it may stand."""
    text, reach, gap = band.text, band.reach, band.gap
    numbered = band.has_page_number and len(band.lines) > 1
    if band.size > _LARGE:
        return (numbered and reach < 0.09 and band.size < 1.6) or (
            band.has_imprint and reach < 0.11
        )
    is_body_size = band.size > 0.97
    ends_a_sentence = text[0].islower() and not text.startswith(("http", "www", "doi"))
    if band.has_imprint and not (is_body_size and ends_a_sentence):
        return reach < (0.1 if is_body_size and gap <= 2 else 0.16)
    if numbered and len(band.rows[0]) < 5 and (band.spread > 2.5 or not band.may_be_heading):
        return reach < (_BOOK_MARGIN if band.outermost and gap > 1 else 0.11)
    alone = band.outermost and len(band.rows) == 1
    if alone and _NUMBER_AT_AN_END.search(text) and not band.may_be_heading:
        return reach < 0.17 and gap > 1 and text[-1] not in ".:,"
    if band.may_be_heading or band.may_be_sentence:
        return reach < _RIM and gap > 1.2 and not _SECTION_NUMBER.match(text)
    small = band.size < _SMALL
    if reach < _MARGIN:
        return gap > 0.9 or small
    is_note = band.foot and text[-1] == "." and len(text) > 50
    return alone and reach < _WIDE_MARGIN and gap > (1.2 if small else 2) and not is_note


def _is_running_line(band: EdgeBand) -> bool:
    """One row that is set off from the text as only a running head is, though wide margins may
    bring it far into the page."""
    text, row = band.text, band.rows[0]
    set_off = band.outermost and band.gap >= 1 and band.reach <= (0.12 if band.foot else 0.16)
    if not set_off or band.size > 1.08 or len(band.rows) > 1:
        return False
    if FOOTNOTE.match(text) or text[-1] == ":" or row[0].mono:
        return False
    reads_on = any(line.prose and line.text[0].islower() for line in row)
    if len(row) in (2, 3) and band.spread > 6 and not reads_on:
        heads_columns = all(line.bold and _SECTION_NUMBER.match(line.text) for line in row)
        return (band.ruled or band.gap > 1.4) and not heads_columns
    if row[0].bold:
        return False
    small_capitals = text.isupper() and band.size < 0.93 and not _SECTION_NUMBER.match(text)
    return band.ruled or (small_capitals and band.gap > 1.4 and not band.foot)
