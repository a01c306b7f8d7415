"""Reads the signs that KaTeX draws as paths: roots, tall delimiters, arrows and wide accents."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from pagemill.document.geometry import Box
from pagemill.pdf.glyphs import UNKNOWN
from pagemill.pdf.objects import Objects, bounds_of, points_of
from pagemill.pdf.sheet import Rule, Symbol

_MOST_SEGMENTS = 200
_MOST_PATHS = 2000
_PLAIN_BAR = 6  # segments
# In ems.
_CLIPPED = 100  # what stretches is drawn far longer than it is shown
_THIN, _FLAT = 0.15, 0.7


class DrawnSigns(NamedTuple):
    symbols: list[tuple[int, Symbol]]  # each after the rank of the text object that follows it
    bars: list[Rule]  # of the roots
    rest: Objects  # without their paths


def find_drawn_signs(
    objects: Objects, glyphs: list[tuple[int, Symbol]], place: Callable[[Box], Box]
) -> DrawnSigns:
    """`glyphs` come with their text objects' ranks. `place` is from PDF coordinates to theirs."""
    found = DrawnSigns([], [], replace(objects, paths=list(objects.paths)))
    ranks, taken = [rank for rank, _ in glyphs], set()
    for at, (path, space) in enumerate(objects.paths[:_MOST_PATHS]):
        rank = objects.texts_before[at]
        after = bisect_left(ranks, rank)
        shown = space.shown(path, bounds_of(path, space))
        near = [x for _, x in glyphs[max(after - 2, 0) : after + 2] if "KaTeX" in x.style.font]
        if not (shown and near):
            continue
        box, like = place(shown), max(near, key=lambda symbol: symbol.size)
        points = [place(Box(*point, *point)) for point in points_of(path, space, _MOST_SEGMENTS)]
        is_bar = len(points) <= _PLAIN_BAR and box.width > max(box.height, _THIN * like.size)
        if not points or is_bar or min(map(box.gap, near)) > 3 * like.size:
            continue
        text, em = _sign(box, points, like.size), like.size
        if text == "√":
            joint = min(point.x for point in points if point.y < box.y0 + _THIN * em / 2)
            found.bars.append(Rule(joint, box.y0, box.x1, box.y0 + _THIN * em / 3))
            box.x1 = joint
        symbol = Symbol(*box.rect, text, like.style, em, box.y1, box.x0, box.x1, -1)
        found.symbols.append((rank, symbol))
        taken.add(at)
    found.rest.paths[:] = [path for at, path in enumerate(objects.paths) if at not in taken]
    return found


def _sign(box: Box, points: list[Box], em: float) -> str:
    is_stretched = Box.around(points).width > _CLIPPED * em
    end = max(points, key=lambda point: point.x)
    if is_stretched and end.x > box.x1 + em and end.y < box.y0 + box.height / 5:
        return "√"
    if box.height > 2 * box.width or box.width < _THIN * em:
        return _delimiter(box, points, em)
    if box.height > _FLAT * em:
        return UNKNOWN
    points = [point for point in points if box.x0 - 1 <= point.x <= box.x1 + 1]
    top, foot = min(points, key=lambda point: point.y), max(points, key=lambda point: point.y)
    if min(top.x, foot.x) > box.x:
        return "→" if is_stretched else "\u20d7"
    if is_stretched:
        return UNKNOWN
    return "\u0302" if abs(top.x - box.x) < 0.05 * box.width else "\u0303"


def _delimiter(box: Box, points: list[Box], em: float) -> str:
    if box.width < _THIN * em:
        return "|"
    ends = [[x for x in points if abs(x.y - y) < _THIN * em] or points for y in (box.y0, box.y1)]
    top, foot = (Box.around(end).width > 0.8 * box.width for end in ends)
    if not (top or foot):
        return "(" if Box.around(ends[0]).x > box.x else ")"
    if not any(0.02 * em < min(x.y - box.y0, box.y1 - x.y) < _THIN * em for x in points):
        return "‖"
    # A bracket has more corners at its stem than at its tips.
    opens = 2 * sum(point.x < box.x for point in points) > len(points)
    return ("][" if top and foot else "⌉⌈" if top else "⌋⌊")[opens]
