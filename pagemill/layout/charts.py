"""Finds charts by their scales and bars. Their labels stand in rows too, but make no table."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

from pagemill.document.geometry import Box, Rule, Sheet, hull
from pagemill.layout.lines import Line, box_of
from pagemill.layout.spelling import CAPTION

B = TypeVar("B", bound=Box)

_TICK = re.compile(r"[$€£]? ?([-−–]?)[$€£]?(\d[\d,. ]*|\.\d+) ?[%kKM]?")
_LEAST_TICKS = 4
_LEAST_BARS = 4
_MOST_FILLS = 2000


@dataclass(slots=True, eq=False)
class ChartArea(Box):
    has_lying_bars: bool  # so each value belongs to the label on its left


def find_charts(lines: list[Line], rules: list[Rule], sheet: Sheet) -> list[ChartArea]:
    """Each chart's plot, with its scales and the labels under it."""
    ticks = [line for line in lines if _TICK.fullmatch(line.text)]
    if len(ticks) < _LEAST_TICKS:
        return []
    page = sheet.width * sheet.height
    bars = list(_bars(sheet.fills, lines))
    marks = [box for box in (*sheet.drawings, *bars) if box.width * box.height < 0.6 * page]
    pictures = [box for box in sheet.images if box.width * box.height < 0.6 * page]
    plots = [
        *(_plot_beside(scale, [*marks, *pictures, *rules], lines) for scale in _upright(ticks)),
        *(_plot_above(scale, marks) for scale in _level(ticks)),
        *(box for box in bars if _has_ragged_values(box, ticks)),
    ]
    charts: list[Box] = []
    for chart in (_with_labels(plot, lines) for plot in plots if plot):
        same = [other for other in charts if other.holds(chart) or chart.holds(other)]
        charts = [*(other for other in charts if other not in same), box_of([chart, *same])]
    return [_with_categories(chart, bars, lines) for chart in charts]


def _with_categories(chart: Box, bars: list[ChartArea], lines: list[Line]) -> ChartArea:
    """Takes in the names that stand to the left of lying bars."""
    lying = [box for box in bars if box.has_lying_bars and chart.holds(box)]
    names = [
        line
        for box in lying
        for line in lines
        if box.y0 < line.y < box.y1 and 0 < box.x0 - line.x1 < 4 * line.size
    ]
    if any(line.prose and line.text[0].islower() for line in names):  # a column of the page
        names = []
    return ChartArea(*hull([chart, *names]), has_lying_bars=bool(lying))


def _upright(ticks: list[Line]) -> Iterator[list[Line]]:
    """Scales that rise up the page, from the top down."""
    for column in _aligned(ticks, lambda tick: tick.x1, 2.5):
        column.sort(key=lambda tick: tick.y)
        runs = _even_runs(column, lambda tick: tick.y)
        yield from (run for run in runs if _value(run[0]) > _value(run[1]))


def _level(ticks: list[Line]) -> Iterator[list[Line]]:
    for row in _aligned(ticks, lambda tick: tick.base, 1):
        yield from _even_runs(sorted(row, key=lambda tick: tick.x), lambda tick: tick.x)


def _aligned(boxes: Iterable[B], edge: Callable[[B], float], slack: float) -> list[list[B]]:
    groups: list[list[B]] = []
    for box in sorted(boxes, key=edge):
        if not groups or edge(box) - edge(groups[-1][0]) > slack:
            groups.append([])
        groups[-1].append(box)
    return groups


def _even_runs(ticks: list[Line], place: Callable[[Line], float]) -> Iterator[list[Line]]:
    """Stretches whose values and places both go in equal steps."""
    steps = [(_value(b) - _value(a), place(b) - place(a)) for a, b in pairwise(ticks)]
    start = 0
    for at, (rise, pitch) in enumerate([*steps, (0, 0)]):
        first_rise, first_pitch = steps[start] if start < len(steps) else (0, 0)
        same_rise = rise and abs(rise - first_rise) < 0.01 * abs(rise)
        if not (same_rise and abs(pitch - first_pitch) < 0.15 * pitch):
            if at - start + 1 >= _LEAST_TICKS and first_rise and first_pitch:
                yield ticks[start : at + 1]
            start = at


def _value(tick: Line) -> float:
    """Ticks have equally many decimals or a decimal point, so a comma can be ignored."""
    digits = re.sub(r"[^\d.]", "", tick.text)
    value = float(digits if digits.count(".") < 2 else digits.replace(".", ""))
    return -value if re.search("[-−–]", tick.text) else value


def _plot_beside(scale: list[Line], graphics: list[Box], lines: list[Line]) -> Box | None:
    """What is drawn beside a scale, unless text fills its rows as it does a table's."""
    axis, em = box_of(scale), scale[0].size
    level = [box for box in graphics if box.y0 > axis.y0 - 3 * em and box.y1 < axis.y1 + 3 * em]
    right = [box for box in level if -em < box.x0 - axis.x1 < 3 * em]
    left = [box for box in level if -em < axis.x0 - box.x1 < 3 * em]
    for drawn in (right, left):
        if not drawn or (area := box_of(drawn)).width < 6 * em:
            continue
        inside = [x for x in lines if area.x0 < x.x < area.x1 and x not in scale]
        filled = sum(any(abs(x.base - tick.base) < 0.15 * em for x in inside) for tick in scale)
        if 2 * filled <= len(scale):
            return box_of([axis, area])
    return None


def _plot_above(scale: list[Line], marks: list[Box]) -> Box | None:
    """The curves or bars that stand over a scale."""
    axis, em = box_of(scale), scale[0].size
    over = [
        box
        for box in marks
        if 0 < axis.y - box.y1 < 8 * em
        and box.height > 2 * em
        and box.x_overlap(axis) > 0.3 * axis.width
        and box.width < 1.5 * axis.width
    ]
    return box_of([axis, *over]) if over else None


def _bars(fills: list[Box], lines: list[Line]) -> Iterator[ChartArea]:
    """The extent of each set of bars that are not the ground of some text."""
    for lying, bars in bar_sets(fills):
        worded = [line for line in lines if not _TICK.fullmatch(line.text)]
        if 3 * sum(any(bar.holds(line) for line in worded) for bar in bars) < len(bars):
            yield ChartArea(*hull(bars), has_lying_bars=lying)


def bar_sets(fills: list[Box]) -> Iterator[tuple[bool, list[Box]]]:
    """Fills of one thickness, one base and many lengths, and whether they lie on their side."""
    sets: dict[tuple[bool, int, int], list[Box]] = defaultdict(list)
    for fill in fills[:_MOST_FILLS]:
        sets[True, round(fill.x0), round(fill.height)].append(fill)
        sets[False, round(fill.y1), round(fill.width)].append(fill)
    for (lying, _, _), bars in sets.items():
        lengths = {round((bar.width if lying else bar.height) / 2) for bar in bars}
        if len(lengths) >= max(_LEAST_BARS, 0.5 * len(bars)):
            yield lying, bars


def _has_ragged_values(bars: Box, ticks: list[Line]) -> bool:
    """A chart's values follow the ends of its bars. A table that has bars keeps them in line."""
    values = [tick for tick in ticks if bars.holds(tick, tick.size)]
    columns = min(len(_aligned(values, edge, 2)) for edge in (lambda v: v.x0, lambda v: v.x1))
    rows = len(_aligned(values, lambda value: value.base, 2))
    return len(values) >= 3 and 2 * min(columns, rows) > len(values)


def _with_labels(plot: Box, lines: list[Line]) -> Box:
    """Grows the plot over a second scale at its right, and the ticks and legend under it."""
    chart = Box(*plot.rect)
    for line in sorted(lines, key=lambda line: line.y):
        reach = 1.5 * line.size
        is_tick = _TICK.fullmatch(line.text) and plot.y_overlap(line) > 0
        if is_tick and plot.x_overlap(line) > -reach:
            chart = box_of([chart, line])
        elif line.y > plot.y1 and line.x_overlap(plot) > 0:
            is_far = line.y0 - chart.y1 > reach or line.y0 - plot.y1 > 4 * reach
            if is_far or line.width > 0.6 * plot.width or CAPTION.match(line.text):
                break
            chart.y1 = max(chart.y1, line.y1)
    return chart
