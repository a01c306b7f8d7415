"""Puts a page in reading order, by cutting it at its gutters.

The hard part is to tell a gutter from the gap between a table's columns. Three things tell: prose
on both sides, rows that line up across it, and the order in which the file draws the text.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

from pagemill.document.geometry import Box
from pagemill.document.wording import CAPTION, MARKER
from pagemill.layout.lines import Line, lines_among, rows_of
from pagemill.layout.tables.table import Gap, TableRegion, is_number
from pagemill.pdf.sheet import Rule

Item = Line | TableRegion

_CANDIDATES = 24
_MAX_DEPTH = 40
_LEAST_VOTES, _SURE_ODDS = 4, 4


@dataclass(frozen=True, slots=True)
class PageGeometry:
    em: float
    rules: list[Rule]
    rtl: bool  # columns run from right to left
    scanned: bool
    gaps: list[Gap]


class _Cut(NamedTuple):
    x: float
    left: list[Item]
    right: list[Item]
    height: float  # over which the two sides stand beside each other

    @property
    def items(self) -> set[Item]:
        return {*self.left, *self.right}


def find_regions(items: list[Item], page: PageGeometry, depth: int = 0) -> list[list[Item]]:
    """Parts of one column each, in the order in which they are read."""
    if len(items) < 2 or depth > _MAX_DEPTH:
        return [items] if items else []
    cut = _first_cut(items, page)
    if not cut:
        return [items]
    inside = cut.items
    middle = Box.around(inside).y
    above = [item for item in items if item not in inside and item.y < middle]
    below = [item for item in items if item not in inside and item.y >= middle]
    sides = (cut.right, cut.left) if page.rtl else (cut.left, cut.right)
    parts = above, *_pair_side_heads(*sides), below
    return [region for part in parts for region in find_regions(part, page, depth + 1)]


def _first_cut(items: list[Item], page: PageGeometry) -> _Cut | None:
    """The tallest gutter, or a sidebar's, which passes both that one and a headline over it."""
    chosen = None
    for cut in sorted(_cuts(items, page), key=lambda cut: -cut.height):
        if (not chosen or cut.items > chosen.items) and _is_gutter(cut, page):
            chosen = cut
            if not _is_prose(lines_among(cut.items)):
                break
    return chosen


def _pair_side_heads(first: list[Item], second: list[Item]) -> list[list[Item]]:
    """Headings in a narrow side column are each read before the text that they stand beside."""
    filled = [sum(item.height for item in side) for side in (first, second)]
    if Box.around(first).width > 0.45 * Box.around(second).width or 2 * filled[0] > filled[1]:
        return [first, second]
    side, main = (sorted(items, key=lambda item: item.y) for items in (first, second))
    tops = [b.y0 for a, b in pairwise(main) if b.y0 - a.y1 > min(0.5 * a.height, 6)]
    heads = [
        b.y0 - 0.5 * b.height
        for a, b in pairwise([None, *side])
        if isinstance(b, Line) and b.bold and (not a or b.y0 - a.y1 > 1.5 * b.height)
    ]
    level = [y for y in heads if any(-2 < top - y < 14 for top in tops)]
    if 2 * len(level) <= len(heads):
        return [first, second]
    edges = pairwise([-math.inf, *level, math.inf])
    return [[x for x in items if a <= x.y < b] for a, b in edges for items in (side, main)]


def _cuts(items: list[Item], page: PageGeometry) -> Iterator[_Cut]:
    """Every tall strip of white that has text on both sides."""
    em, whole = page.em, Box.around(items)
    edges: Counter[int] = Counter()
    starts: dict[int, float] = {}
    for item in items:
        if item.x0 > whole.x0 + 2 * em:
            key = round(item.x0 / em)
            edges[key] += round(min(item.width, 20 * em) * item.height)
            starts[key] = min(starts.get(key, item.x0), item.x0)
    ordered = sorted(items, key=lambda item: item.y)
    bars = [r for r in page.rules if r.width > 0.6 * whole.width and whole.holds(r) and not r.shade]
    for key, _ in edges.most_common(_CANDIDATES):
        x = starts[key] - 0.1 * em
        x0 = x - 0.3 * em
        levels = sorted(bar.y for bar in bars if bar.x0 < x - 2 * em and bar.x1 > x + 2 * em)
        for crossing, group in groupby(ordered, key=lambda item: item.x0 < x and item.x1 > x0):
            if crossing:
                continue
            for part in _sections(list(group), x, levels, page):
                left = [item for item in part if item.x0 < x]
                right = [item for item in part if item.x0 >= x]
                height = Box.around(left).y_overlap(Box.around(right)) if left and right else -em
                if height > -em:
                    yield _Cut(x, left, right, height)


def _sections(
    items: list[Item], x: float, bars: list[float], page: PageGeometry
) -> Iterator[list[Item]]:
    """Splits a strip where both of its sides end, and both begin anew."""
    if len({item.x0 < x for item in items}) == 1:
        return
    section: list[Item] = []
    was_rows = False
    for part in _parts(items, x, page):
        box = Box.around(part)
        is_rows = (
            page.scanned or box.height < 7 * page.em or 3 * len(_drawing_runs(part, x)) > len(part)
        )
        if section:
            bottom = max(item.y1 for item in section[-20:])
            ruled = bisect_left(bars, bottom) != bisect_left(bars, box.y0)
            if ruled or box.y0 - bottom > 3 * page.em or not (was_rows and is_rows):
                yield section
                section = []
        section += part
        was_rows = is_rows
    yield section


def _parts(items: list[Item], x: float, page: PageGeometry) -> Iterator[list[Item]]:
    """Splits at white bands, where all that is above is also drawn before all that is below."""
    soonest, tops = list(items), [item.y0 for item in items]
    for at in range(len(items) - 2, -1, -1):
        tops[at] = min(tops[at], tops[at + 1])
        if soonest[at + 1].order < soonest[at].order:
            soonest[at] = soonest[at + 1]
    start, latest, bottom = 0, items[0], items[0].y1
    for at, item in enumerate(items):
        if tops[at] - bottom > 0.7 * page.em and latest.order < soonest[at].order:
            one_sided = len({other.x0 < x for other in items[start:at]}) == 1
            runs_on = min(latest.x0, soonest[at].x0) >= x
            if page.scanned or at - start <= 3 or not (one_sided or runs_on):
                yield items[start:at]
                start = at
        bottom = max(bottom, item.y1)
        if item.order > latest.order:
            latest = item
    yield items[start:]


def _drawing_runs(items: list[Item], x: float) -> list[list[Item]]:
    """The items as drawn, in one list for each run that keeps to one side."""
    drawn = sorted(items, key=lambda item: item.order)
    return [list(group) for _, group in groupby(drawn, key=lambda item: item.x0 < x)]


def _is_gutter(cut: _Cut, page: PageGeometry) -> bool:
    left, right = lines_among(cut.left), lines_among(cut.right)
    if len(left) < len(cut.left) or len(right) < len(cut.right):
        return cut.height > 0
    # Only text that has the other side beside it, or nearly, can tell.
    spans = Box.around(left), Box.around(right)
    left, right = (
        [line for line in side if line.y_overlap(other) > -page.em]
        for side, other in zip((left, right), spans[::-1], strict=True)
    )
    if not left or not right:
        return False
    left_rows, right_rows = rows_of(left), rows_of(right)
    inner = [row[-1] for row in left_rows], [row[0] for row in right_rows]
    if sum(bool(MARKER.fullmatch(line.text)) for line in inner[0]) > 0.6 * len(inner[0]):
        return False
    if (verdict := _learned_verdict(cut, page)) is not None:
        return verdict
    fewest, most = sorted((len(left_rows), len(right_rows)))
    if all(CAPTION.match(side[0].text) for side in inner):
        return True
    if most < 2 or cut.height <= 0:
        return False
    prose = [_is_prose(side) for side in inner]
    if min(Box.around(left).width, Box.around(right).width) < 3 * page.em:
        return False  # labels, or the numbers of equations
    if not all(prose) and any(_is_formula(side) for side in (left, right)):
        return sum(prose) == 1 and fewest > 8
    few, many = sorted(inner, key=len)
    level = _share_level(few, many, page.em * (2 if page.scanned else 1))
    if level > 0.8 and any(sum(is_number(x.text) for x in s) > 0.8 * len(s) for s in (left, right)):
        return False  # numbers with no labels of their own belong to the rows beside them
    if page.scanned:
        if all(prose) or (any(prose) and fewest > 8 and _is_ruled(cut, page)):
            return True
        return fewest >= 3 and (level < 0.6 or (any(prose) and 3 * fewest > 2 * most))
    runs = _drawing_runs([*cut.left, *cut.right], cut.x)
    rows = sum(
        (a[0].x0 < cut.x) != page.rtl and Box.around(a).y_overlap(Box.around(b)) > 0
        for a, b in pairwise(runs)
    )
    if all(prose) and 3 * len(runs) > 2 * (fewest + most):
        return fewest >= 3 and _flows(inner[0]) and _flows(inner[1])
    if rows >= 2 and (rows > 2 or not all(prose)) and 3 * rows >= len(runs):
        return False
    if len(runs) > 2 and _is_drawn_downwards(runs, page.em):
        return False  # terms that hang out, with their definitions under them
    if any(prose):
        return True
    if level < 0.7:
        return fewest >= 2 and len(runs) <= 3 + fewest / 3
    # Drawn column by column, with level rows: lists side by side, unless one side is numbers.
    return all(2 * sum(_is_worded(line) for line in side) > len(side) for side in inner) and all(
        sum(map(len, rows)) < 1.5 * len(rows) or fewest > 12 for rows in (left_rows, right_rows)
    )


def _learned_verdict(cut: _Cut, page: PageGeometry) -> bool | None:
    """Whether it is a gutter, if the table network read the page and is sure.

    It takes some lists of references for columns, so the order of drawing must agree with a yes.
    """
    box = Box.around(cut.items)
    votes = [gap.odds for gap in page.gaps if gap.x0 < cut.x < gap.x1 and box.contains(gap)]
    if page.scanned or len(votes) < _LEAST_VOTES or abs(sum(votes)) < _SURE_ODDS * len(votes):
        return None
    if sum(votes) < 0:
        return False
    return True if len(_drawing_runs([*cut.left, *cut.right], cut.x)) == 2 else None


def _is_drawn_downwards(runs: list[list[Item]], em: float) -> bool:
    """Whether the file, in going from side to side, never goes back up the page."""
    return all(after[0].y > before[-1].y - em / 2 for before, after in pairwise(runs))


def _is_ruled(cut: _Cut, page: PageGeometry) -> bool:
    """Newspapers draw a line down the gutter."""
    box = Box.around(cut.right)
    near = (rule for rule in page.rules if rule.height and -2 * page.em < rule.x0 - cut.x < page.em)
    return sum(max(rule.y_overlap(box), 0) for rule in near) > 0.6 * cut.height


def _is_formula(lines: list[Line]) -> bool:
    words = [word for line in lines for word in line.words]
    return 4 * sum(word.math for word in words) > len(words)


def _is_worded(line: Line) -> bool:
    return 2 * sum(map(str.isalpha, line.text)) > len(line.text)


def _is_prose(lines: list[Line]) -> bool:
    count = sum(line.prose for line in lines)
    return count >= 2 and (2 * count >= len(lines) or (count >= 8 and 4 * count >= len(lines)))


def _flows(lines: list[Line]) -> bool:
    """Whether sentences go on from line to line, as they do not from row to row of a table."""
    widest = sorted(line.width for line in lines)[len(lines) * 4 // 5]
    full = sum(line.width > 0.85 * widest for line in lines)
    capitals = sum(line.text[0].isupper() for line in lines)
    return 2 * full > len(lines) and capitals < 0.7 * len(lines)


def _share_level(few: list[Line], many: list[Line], em: float) -> float:
    """The share of the one side's lines that have a line of the other on their baseline."""
    bases = sorted(line.base for line in many)
    level = 0
    for line in few:
        at = bisect_left(bases, line.base - 0.2 * em)
        level += at < len(bases) and bases[at] < line.base + 0.2 * em
    return level / len(few)
