"""Tells whether the lines at a page's top or foot stand as a header, a footer or a number would.

That only keeps them out of the page's layout: the assembly decides whether they leave the text.
"""

import re
from dataclasses import dataclass
from functools import cached_property

from pagemill.document.wording import PAGE_NUMBER, is_notice
from pagemill.layout.lines import Line, rows_of
from pagemill.layout.spelling import BULLET, CAPTION, MARKER

FOOTNOTE = re.compile(
    r"[*∗†‡§¹²³⁴-⁹⁽]|(notes?|sources?)\b[:.]|(\d{1,2}|[a-z])[ .)] ?[^\W\d].{30,}\.$"
    r"|\d{1,2}\.? (https?:|www\.)\S+$|\d{1,2}\. [^\W\d].{45}|\[\d{1,3}\] ",
    re.I,
)
_SECTION_NUMBER = re.compile(r"(\d+(\.\d+)+\.?|\d{1,2}\.|[IVX]+\.|[A-Z]\.) \w")
_ITEM = re.compile(rf"({BULLET.pattern} ?|[-–*] )[^\W\d]")
_PUNCTUATED = re.compile(r"[.:;,?][\"”’⁰¹²³⁴-⁹]*$")

_MOST_ROWS = 6
_SMALL = 0.95  # of the body's size
_LARGE = 1.25
_HUGE = 1.6
# How far in from the page's edge, as shares of its height.
_RIM = 0.062  # outside any text area
_MARGIN = 0.08
_WIDE_MARGIN = 0.16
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
        return is_notice(self.text, "possible")

    @property
    def may_be_heading(self) -> bool:
        stands_out = self.size > 1.08 or self.lines[0].bold
        return not self.foot and (stands_out or bool(_SECTION_NUMBER.match(self.text)))

    @property
    def may_be_sentence(self) -> bool:
        reads_on = bool(_PUNCTUATED.search(self.text)) or self.text[0].islower()
        return self.text[-1] == ":" or (self.size > _SMALL and reads_on and len(self.text) > 25)


def may_be_furniture(band: EdgeBand) -> bool:
    if PAGE_NUMBER.fullmatch(band.text):
        return _is_page_number(band)
    is_text = (CAPTION.match(row[0].text) or _ITEM.match(_text(row)) for row in band.rows)
    if any(is_text) or _has_footnote(band) or len(band.rows) > _MOST_ROWS:
        return False
    if len(band.rows) > 2:
        return _is_address_block(band)
    if band.has_page_number and band.spread > 2.5:
        return band.size < _HUGE and band.reach < _BOOK_MARGIN
    if band.has_imprint and not band.may_be_sentence:
        return band.size < _HUGE and band.reach < _WIDE_MARGIN
    if band.may_be_heading or band.may_be_sentence:
        return band.size < _LARGE and band.reach < _RIM
    is_set_off = band.size < _SMALL or band.ruled or band.gap > 1.4
    is_alone = band.outermost and len(band.rows) == 1
    return band.reach < (_WIDE_MARGIN if is_alone and is_set_off else _MARGIN)


def _text(row: list[Line]) -> str:
    return " ".join(line.text for line in row)


def _is_page_number(band: EdgeBand) -> bool:
    deepest = 0.14 if not band.outermost else 0.3 if band.foot else _BOOK_MARGIN
    is_chapter_number = band.size >= 1.7 and band.reach >= 0.1
    return band.reach < deepest and not is_chapter_number


def _has_footnote(band: EdgeBand) -> bool:
    is_number_and_title = band.has_page_number and len(band.rows) == 1 and band.spread > 2
    rows = map(_text, band.rows)
    return band.foot and not is_number_and_title and any(map(FOOTNOTE.match, rows))


def _is_address_block(band: EdgeBand) -> bool:
    """Three rows or more: a letterhead, or a publisher's terms."""
    if band.size >= 1.03 or band.gap <= 0.9:
        return False
    narrow, small = len(band.text) < 45 * len(band.rows), band.size < 0.93
    if band.has_imprint and band.reach < 0.15 and (narrow or small or band.gap > 2):
        return True
    return band.reach < 0.1 and band.gap > 1.5 and (band.has_page_number or (narrow and small))
