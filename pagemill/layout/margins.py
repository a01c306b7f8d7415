"""Tells headers, footers, page numbers and line numbers from the text, on one page alone."""

import re
from dataclasses import dataclass
from itertools import pairwise

from pagemill.document.geometry import Box, Sheet
from pagemill.document.wording import PAGE_NUMBER, TOTAL, is_content, is_notice
from pagemill.layout.furniture import FOOTNOTE, EdgeBand, may_be_furniture
from pagemill.layout.lines import Line, box_of, rows_of
from pagemill.layout.side_numbers import line_numbers, side_page_number
from pagemill.layout.spelling import CAPTION

_DOI = re.compile(r"doi\b|https?://(dx\.)?doi", re.I)
_CONTENTS_ENTRY = re.compile(r"\w.*(\. ?){4,}\w{1,4}$")
_MOST_BANDS = 4
_ARTIFACT_REACH = 0.12  # of the page's height


@dataclass(slots=True)
class Margins:
    above: list[Line]
    below: list[Line]  # at the foot and the sides
    presumed: set[Line]  # margins by position alone, which the assembly must confirm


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


def split_margins(
    lines: list[Line], others: list[Box], sheet: Sheet, em: float
) -> tuple[list[Line], Margins]:
    """The lines of the text, and those around it. `others` are the tables."""
    beside = line_numbers(lines, em)
    presumed = set() if beside else side_page_number(lines, others, sheet, em)
    beside |= presumed
    body = [line for line in lines if line not in beside]
    found: list[list[Line]] = []
    for edge in (_Edge(sheet, em, foot=False), _Edge(sheet, em, foot=True)):
        marked = _artifacts(body, edge)
        unmarked = [line for line in body if line not in marked]
        groups = _peel([*unmarked, *others], edge, outermost=not marked)
        for group in groups:
            if not _is_small_notice(group, em):
                presumed.update(group)
        outer = _without_content([*marked, *(line for group in groups for line in group)])
        found.append(outer)
        body = [line for line in body if line not in outer]
    if not body and not others:
        return lines, Margins([], [], set())
    return body, Margins(found[0], [*found[1], *(x for x in lines if x in beside)], presumed)


def _is_small_notice(lines: list[Line], em: float) -> bool:
    """A publisher's or an archive's words, in smaller type than the body's."""
    words = [line for line in lines if not PAGE_NUMBER.fullmatch(line.text)]
    return any(is_notice(x.text) for x in words) and all(x.size < 0.95 * em for x in words)


def is_imprint(lines: list[Line], sheet: Sheet, em: float) -> bool:
    """A publisher's notice in small type, at the foot of one column."""
    text = " ".join(line.text for line in lines)
    low_and_small = all(x.y > 0.84 * sheet.height and x.size < 0.93 * em for x in lines)
    is_note = FOOTNOTE.match(text[:9]) or CAPTION.match(text)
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
    furniture = []
    for row in rows_of(lines):
        text = " ".join(line.text for line in row)
        has_content = is_content(text) or any(is_content(line.text) for line in row)
        if not has_content:
            furniture += row
        elif any(is_notice(line.text) for line in row):
            furniture += [line for line in row if not is_content(line.text)]
        else:
            furniture += [x for x in row if x.text[0].isalpha() and PAGE_NUMBER.fullmatch(x.text)]
    return furniture


def _peel(boxes: list[Box], edge: _Edge, *, outermost: bool) -> list[list[Line]]:
    """Takes bands of lines off the edge, for as long as they look like furniture."""
    bands = _bands(boxes, edge)
    found: list[list[Line]] = []
    for depth, (band, inner) in enumerate(pairwise([*bands, []][: _MOST_BANDS + 1])):
        lines = [box for box in band if isinstance(box, Line)]
        if len(lines) == len(band) and inner:
            if _goes_on(lines, bands[depth + 1 : depth + 3], edge):
                break
            if may_be_furniture(_measured(lines, inner, edge, outermost=outermost and not depth)):
                found.append(lines)
                continue
        if len(band) > 1 and (crowded := _crowded(rows_of(band)[:: -1 if edge.foot else 1], edge)):
            found.append(crowded)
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


def _measured(lines: list[Line], inner: list[Box], edge: _Edge, *, outermost: bool) -> EdgeBand:
    sheet, em = edge.sheet, edge.em
    far = max(map(edge.far, lines))
    gap = (min(map(edge.near, inner)) - far) / em
    long_rules = (r for r in sheet.rules if r.width > 0.5 * sheet.width and not r.shade)
    ruled = any(-0.2 < (edge.near(rule) - far) / em < min(gap, 1.3) for rule in long_rules)
    return EdgeBand(lines, far / sheet.height, gap, em, edge.foot, outermost, ruled)


def _goes_on(band: list[Line], inner: list[list[Box]], edge: _Edge) -> bool:
    """Whether the band only goes on with what is inside it: a table, a list or spaced lines."""
    em = edge.em
    lines = [box for box in inner[0] if isinstance(box, Line)]
    gap = -box_of(band).y_overlap(box_of(inner[0]))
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
    usual = -box_of(inner[0]).y_overlap(box_of(inner[-1]))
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


def _crowded(rows: list[list[Box]], edge: _Edge) -> list[Line]:
    """Furniture that stands as close to the text as its lines do: a lone page number with what is
    outside it, or an imprint in small type. The rows come from the page's edge inwards."""
    outside: list[Line] = []
    imprint: list[Line] = []
    for row, inner in pairwise([*rows[:6], []]):
        lines = [box for box in row if isinstance(box, Line)]
        if len(lines) < len(row) or edge.reach(row[0]) > 0.13:
            break
        if any(FOOTNOTE.match(line.text) for line in lines):
            break
        outside += lines
        text = " ".join(line.text for line in lines)
        small = all(line.size < 0.95 * edge.em for line in outside)
        if _is_lone_page_number(lines, inner, edge.em):
            most = 7 if small or text[0].isalpha() else 3
            return outside if len(outside) <= most else imprint
        if small and edge.reach(row[0]) < 0.07 and is_notice(text, "sure"):
            imprint = list(outside)
    return imprint


def _is_lone_page_number(row: list[Line], inner: list[Box], em: float) -> bool:
    number = row[0]
    if len(row) > 1 or not PAGE_NUMBER.fullmatch(number.text) or number.text[-1] in ".,)]":
        return False
    beside = [box for box in inner if isinstance(box, Line)]
    ends_a_column = any(x.text[-1].isdigit() and abs(x.x1 - number.x1) < 1 for x in beside)
    is_value = number.text.isdigit() and (ends_a_column or _is_label(beside))
    return not is_value and (not inner or number.y_overlap(box_of(inner)) < -0.15 * em)
