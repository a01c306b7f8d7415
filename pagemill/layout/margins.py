"""Tells headers, footers, page numbers and line numbers from the text, on one page alone.

That only keeps them out of the page's layout: the assembly decides whether they leave the text.
"""

import re
from dataclasses import dataclass
from itertools import pairwise

from pagemill.document.geometry import Box
from pagemill.document.wording import (
    BULLET,
    CAPTION,
    MARKER,
    PAGE_NUMBER,
    TOTAL,
    is_content,
    is_notice,
)
from pagemill.layout.lines import Line, joined_text, lines_among, rows_of
from pagemill.pdf.sheet import Sheet

_DOI = re.compile(r"doi\b|https?://(dx\.)?doi", re.I)
_CONTENTS_ENTRY = re.compile(r"\w.*(\. ?){4,}\w{1,4}$")
_MOST_BANDS = 4
_ARTIFACT_REACH = 0.12  # of the page's height

_FOOTNOTE = re.compile(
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

_LEAST_LINE_NUMBERS = 4
_PLEADING_LINES = 24  # court papers number at least as many, whatever the text does
_YEARS = range(1000, 2100)


@dataclass(frozen=True, slots=True)
class _Edge:
    """The top or the foot of a page, and distances from it."""

    sheet: Sheet
    em: float
    foot: bool

    def near(self, box: Box) -> float:
        return self.sheet.height - box.y1 if self.foot else box.y0

    def far(self, box: Box) -> float:
        return self.near(box) + box.height

    def reach(self, box: Box) -> float:
        return self.far(box) / self.sheet.height


class _Band:
    """Lines near the top or the foot, with white space between them and the `inner` ones."""

    def __init__(self, lines: list[Line], inner: list[Box], edge: _Edge) -> None:
        self.lines, self.edge, self.rows = lines, edge, rows_of(lines)
        self.text = " ".join(map(joined_text, self.rows))
        self.depth = max(map(edge.far, lines))
        self.reach = self.depth / edge.sheet.height  # how far it comes in from the edge
        # A page number or an ornament beside the words may be larger.
        worded = [line for line in lines if len(line.text) > 4]
        self.size = max(line.size for line in worded or lines) / edge.em  # these three are in ems
        self.gap = (min(map(edge.near, inner)) - self.depth) / edge.em
        self.spread = (self.rows[0][-1].x0 - self.rows[0][0].x1) / edge.em  # within its first row

    @property
    def is_ruled(self) -> bool:
        """Whether a long rule parts it from the rest."""
        edge, sheet = self.edge, self.edge.sheet
        long = (rule for rule in sheet.rules if rule.width > 0.5 * sheet.width and not rule.shade)
        return any(-0.2 < (edge.near(x) - self.depth) / edge.em < min(self.gap, 1.3) for x in long)

    @property
    def has_page_number(self) -> bool:
        ends = [row[end].text for row in (self.rows[0], self.rows[-1]) for end in (0, -1)]
        return any(PAGE_NUMBER.fullmatch(end) and not MARKER.fullmatch(end) for end in ends)

    @property
    def has_footnote(self) -> bool:
        is_number_and_title = self.has_page_number and len(self.rows) == 1 and self.spread > 2
        rows = map(joined_text, self.rows)
        return self.edge.foot and not is_number_and_title and any(map(_FOOTNOTE.match, rows))

    @property
    def may_be_heading(self) -> bool:
        stands_out = self.size > 1.08 or self.lines[0].bold
        return not self.edge.foot and (stands_out or bool(_SECTION_NUMBER.match(self.text)))

    @property
    def may_be_sentence(self) -> bool:
        reads_on = bool(_PUNCTUATED.search(self.text)) or self.text[0].islower()
        return self.text[-1] == ":" or (self.size > _SMALL and reads_on and len(self.text) > 25)


def split_margins(
    lines: list[Line], others: list[Box], sheet: Sheet, em: float
) -> tuple[list[Line], list[Line], list[Line], set[Line]]:
    """The lines of the text, those above it, those below or beside it, and those of the margins
    that are classified by position alone. `others` are the tables."""
    beside = _line_numbers(lines, em)
    presumed = set() if beside else _side_page_number(lines, others, sheet, em)
    beside |= presumed
    body = [line for line in lines if line not in beside]
    found: list[list[Line]] = []
    for edge in (_Edge(sheet, em, foot=False), _Edge(sheet, em, foot=True)):
        marked = _artifacts(body, edge)
        unmarked = [line for line in body if line not in marked]
        groups = _peel([*unmarked, *others], edge, outermost=not marked)
        presumed.update(*(group for group in groups if not _is_small_notice(group, em)))
        outer = _without_content([*marked, *(line for group in groups for line in group)])
        found.append(outer)
        body = [line for line in body if line not in outer]
    if not body and not others:
        return lines, [], [], set()
    return body, found[0], [*found[1], *(x for x in lines if x in beside)], presumed


def _is_small_notice(lines: list[Line], em: float) -> bool:
    """A publisher's or an archive's words, in smaller type than the body's."""
    words = [line for line in lines if not PAGE_NUMBER.fullmatch(line.text)]
    return any(is_notice(x.text) for x in words) and all(x.size < _SMALL * em for x in words)


def is_column_notice(lines: list[Line], sheet: Sheet, em: float) -> bool:
    """A publisher's notice in small type, at the foot of one column."""
    text = joined_text(lines)
    low_and_small = all(x.y > 0.84 * sheet.height and x.size < 0.93 * em for x in lines)
    is_note = _FOOTNOTE.match(text[:9]) or CAPTION.match(text)
    has_rights = is_notice(text, "sure") or _DOI.match(text)
    return len(lines) <= 4 and low_and_small and not is_note and bool(has_rights)


def _artifacts(lines: list[Line], edge: _Edge) -> list[Line]:
    """What a tagged file marks as no content, unless it marks most of the page so."""
    marked = [line for line in lines if line.words[0].artifact]
    if 2 * len(marked) > len(lines):
        return []
    return [line for line in marked if edge.reach(line) < _ARTIFACT_REACH]


def _without_content(lines: list[Line]) -> list[Line]:
    """Amounts and the like stay in the body with their labels, though a page number goes."""
    margin = []
    for row in rows_of(lines):
        if not (is_content(joined_text(row)) or any(is_content(line.text) for line in row)):
            margin += row
        elif any(is_notice(line.text) for line in row):
            margin += [line for line in row if not is_content(line.text)]
        else:
            margin += [x for x in row if x.text[0].isalpha() and PAGE_NUMBER.fullmatch(x.text)]
    return margin


def _peel(boxes: list[Box], edge: _Edge, *, outermost: bool) -> list[list[Line]]:
    """Takes bands of lines off the edge, for as long as they look like a margin's."""
    bands = _bands(boxes, edge)
    found: list[list[Line]] = []
    for depth, (band, inner) in enumerate(pairwise([*bands, []][: _MOST_BANDS + 1])):
        lines = lines_among(band)
        if len(lines) == len(band) and inner:
            if _goes_on(lines, bands[depth + 1 : depth + 3], edge):
                break
            if _may_be_margin(_Band(lines, inner, edge), outermost=outermost and not depth):
                found.append(lines)
                continue
        if len(band) > 1 and (close := _margin_without_gap(band, edge)):
            found.append(close)
        break
    return found


def _bands(boxes: list[Box], edge: _Edge) -> list[list[Box]]:
    """From the edge inwards, parted wherever there is more white than between lines."""
    bands: list[list[Box]] = []
    reached = 0.0
    for box in sorted(boxes, key=edge.near):
        if not bands or edge.near(box) - reached > 0.62 * min(box.height, edge.em) + 0.12 * edge.em:
            bands.append([])
        bands[-1].append(box)
        reached = max(reached, edge.far(box))
    return bands


def _goes_on(band: list[Line], inner: list[list[Box]], edge: _Edge) -> bool:
    """Whether the band only goes on with what is inside it: a table, a list or spaced lines."""
    em = edge.em
    lines = lines_among(inner[0])
    gap = -Box.around(band).y_overlap(Box.around(inner[0]))
    if gap < em and any(line.goes_on for line in (band if edge.foot else lines[:1])):
        return True  # a listing's rows
    if len(band) == 1 and PAGE_NUMBER.fullmatch(band[0].text):
        return edge.foot and gap < 2.5 * em and bool(lines) and _is_label(rows_of(lines)[-1])
    if not edge.foot and _is_title(band, lines, gap, em):
        return True
    if not any(abs(line.size - band[0].size) < 0.04 * em for line in lines):
        return False
    cells = [line for line in lines if not line.prose]
    if gap < 3 * em and sum(any(_is_aligned(a, b) for b in cells) for a in band) > 2:
        return True
    if gap < 2.5 * em and any(_CONTENTS_ENTRY.match(Line.joining(r).text) for r in rows_of(band)):
        return True
    usual = -Box.around(inner[0]).y_overlap(Box.around(inner[-1]))
    is_body = band[0].size > 0.96 * em and len(rows_of(inner[0])) == 1
    return is_body and gap < 1.2 * usual and usual < 2.5 * em


def _is_title(band: list[Line], under: list[Line], gap: float, em: float) -> bool:
    """Whether it is the first and largest line of a title in bold."""
    title = band[0]
    if len(band) > 1 or not under or not (title.bold and under[0].bold):
        return False
    is_largest = title.size > 1.05 * max(em, *(line.size for line in under))
    return is_largest and gap < 1.5 * title.size and not is_notice(title.text)


def _is_label(row: list[Line]) -> bool:
    """Whether a number under these words is their value."""
    return any(not x.prose and TOTAL.search(x.text) and not x.text[-1].isdigit() for x in row)


def _is_aligned(a: Box, b: Box) -> bool:
    return min(abs(a.x0 - b.x0), abs(a.x1 - b.x1), abs(a.x - b.x)) < 1


def _margin_without_gap(band: list[Box], edge: _Edge) -> list[Line]:
    """A margin that stands as close to the text as its lines do: a lone page number with what is
    outside it, or a notice in small type."""
    rows = rows_of(band)[:: -1 if edge.foot else 1]
    outside: list[Line] = []
    notice: list[Line] = []
    for row, inner in pairwise([*rows[:6], []]):
        lines = lines_among(row)
        if len(lines) < len(row) or edge.reach(row[0]) > 0.13:
            break
        if any(line.goes_on or _FOOTNOTE.match(line.text) for line in lines):
            break
        outside += lines
        text = joined_text(lines)
        small = all(line.size < _SMALL * edge.em for line in outside)
        if _is_lone_page_number(lines, inner, edge.em):
            most = 7 if small or text[0].isalpha() else 3
            return outside if len(outside) <= most else notice
        if small and edge.reach(row[0]) < 0.07 and is_notice(text, "sure"):
            notice = list(outside)
    return notice


def _is_lone_page_number(row: list[Line], inner: list[Box], em: float) -> bool:
    number = row[0]
    if len(row) > 1 or not PAGE_NUMBER.fullmatch(number.text) or number.text[-1] in ".,)]":
        return False
    beside = lines_among(inner)
    ends_a_column = any(x.text[-1].isdigit() and abs(x.x1 - number.x1) < 1 for x in beside)
    is_value = number.text.isdigit() and (ends_a_column or _is_label(beside))
    return not is_value and (not inner or number.y_overlap(Box.around(inner)) < -0.15 * em)


def _may_be_margin(band: _Band, *, outermost: bool) -> bool:
    if PAGE_NUMBER.fullmatch(band.text):
        deepest = 0.14 if not outermost else 0.3 if band.edge.foot else _BOOK_MARGIN
        is_chapter_number = band.size >= 1.7 and band.reach >= 0.1
        return band.reach < deepest and not is_chapter_number
    is_text = (CAPTION.match(row[0].text) or _ITEM.match(joined_text(row)) for row in band.rows)
    if any(is_text) or band.has_footnote or len(band.rows) > _MOST_ROWS:
        return False
    if len(band.rows) > 2:
        return _is_address_block(band)
    if band.has_page_number and band.spread > 2.5:
        return band.size < _HUGE and band.reach < _BOOK_MARGIN
    if is_notice(band.text, "possible") and not band.may_be_sentence:
        return band.size < _HUGE and band.reach < _WIDE_MARGIN
    if band.may_be_heading or band.may_be_sentence:
        return band.size < _LARGE and band.reach < _RIM
    is_set_off = band.size < _SMALL or band.is_ruled or band.gap > 1.4
    is_alone = outermost and len(band.rows) == 1
    return band.reach < (_WIDE_MARGIN if is_alone and is_set_off else _MARGIN)


def _is_address_block(band: _Band) -> bool:
    """Three rows or more: a letterhead, or a publisher's terms."""
    if band.size >= 1.03 or band.gap <= 0.9:
        return False
    narrow, small = len(band.text) < 45 * len(band.rows), band.size < 0.93
    if is_notice(band.text, "possible") and band.reach < 0.15 and (narrow or small or band.gap > 2):
        return True
    return band.reach < 0.1 and band.gap > 1.5 and (band.has_page_number or (narrow and small))


def _line_numbers(lines: list[Line], em: float) -> set[Line]:
    """Numbers that count the lines of a manuscript or a pleading.

    Years, and the numbers of paragraphs or items, also count up beside the text, and they stay.
    """
    prose = [line for line in lines if line.prose]
    numbers = sorted(filter(_is_short_number, lines), key=lambda line: line.y)
    if min(len(prose), len(numbers)) <= _LEAST_LINE_NUMBERS:
        return set()
    text = Box.around(prose)
    wording = [line for line in lines if not line.text.isdecimal()]
    found: set[Line] = set()
    for side in ([n for n in numbers if n.x1 < text.x0], [n for n in numbers if n.x0 > text.x1]):
        if len(side) < _LEAST_LINE_NUMBERS:
            continue
        small = side[0].size < 0.85 * em and Box.around(side).x_overlap(Box.around(wording)) < 0
        tall = Box.around(side).height > 0.7 * text.height
        tabular = 2 * sum(len(row) > 2 for row in rows_of(lines)) > len(side)
        if (small or (tall and not tabular)) and _counts_lines(side, wording, small=small):
            found.update(side)
    return found


def _counts_lines(numbers: list[Line], wording: list[Line], *, small: bool) -> bool:
    values = [int(number.text) for number in numbers]
    steps = [b - a for a, b in pairwise(values)]
    if not small and (values[0] in _YEARS or (len(numbers) < 15 and steps[0] != 5)):
        return False
    rows = rows_of(line for line in wording if numbers[0].y0 < line.y < numbers[-1].y1)
    if steps.count(5) >= 0.8 * len(steps):
        return len(rows) > 3 * len(steps)
    if steps.count(1) < 0.8 * len(steps):
        return False
    beside = [row[0] for row in rows if any(row[0].y_overlap(n) > 0 for n in numbers)]
    mid_sentence = sum(not line.text[0].isupper() for line in beside)
    if mid_sentence > 0.25 * len(numbers):
        return True
    pitches = [b.y - a.y for a, b in pairwise(numbers)]
    is_even = max(pitches) < 1.2 * min(pitches)
    is_pleading = values[0] == 1 and len(numbers) >= _PLEADING_LINES and is_even
    one_each = len(beside) == len(rows) == len(numbers)
    return (is_pleading and not one_each) or (small and len(rows) <= 1.2 * len(numbers))


def _side_page_number(lines: list[Line], tables: list[Box], sheet: Sheet, em: float) -> set[Line]:
    """A page number that stands alone in a side margin."""
    numbers = set(filter(_is_short_number, lines))
    if len(lines) - len(numbers) < 8:
        return set()
    text = Box.around([*tables, *(line for line in lines if line not in numbers)])
    left, right = min(text.x0 - em, 0.09 * sheet.width), max(text.x1 + em, 0.91 * sheet.width)
    outside = {line for line in numbers if line.x1 < left or line.x0 > right}
    return outside if len(outside) == 1 else set()


def _is_short_number(line: Line) -> bool:
    return line.text.isdecimal() and len(line.text) < 5
