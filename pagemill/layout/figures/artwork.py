"""Gathers a page's images, curves and rules into the pieces of figures, and finds its charts."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, pairwise

from pagemill.document.geometry import Box
from pagemill.document.wording import CAPTION
from pagemill.layout.lines import Line, joined_text, partition, rows_of, split_runs
from pagemill.pdf.sheet import RoundedFrame, Rule, Sheet

ICON = 36  # points: what has a shorter side is no figure by itself
_BACKGROUND = 0.8  # of the page's area
_MARK = 26  # points of width and height together: a smaller curve is a mark, or an arrow's head
_TOUCHING = 2  # points
_MOST_PIECES = 150
_RULES_OF_A_BOX = 4
_DEEPEST_FRAME = 3

_TICK = re.compile(r"[$€£]? ?([-−–]?)[$€£]?(\d[\d,. ]*|\.\d+) ?[%kKM]?")
_LEAST_TICKS = 4
_LEAST_BARS = 4
_MOST_FILLS = 2000


@dataclass(slots=True, eq=False)
class Artwork(Box):
    """Shapes that touch or nearly do, counted by kind."""

    image_area: float = 0
    unsure_area: float = 0  # of the images that are a figure only if a caption says so
    curves: int = 0
    marks: int = 0
    boxes: float = 0  # rectangles, or as many rules as would make them
    is_chart: bool = False

    @property
    def is_picture(self) -> bool:
        return 2 * self.image_area > self.area

    def take(self, other: "Artwork") -> None:
        self.x0, self.y0 = min(self.x0, other.x0), min(self.y0, other.y0)
        self.x1, self.y1 = max(self.x1, other.x1), max(self.y1, other.y1)
        self.image_area += other.image_area
        self.unsure_area += other.unsure_area
        self.curves += other.curves
        self.marks += other.marks
        self.boxes += other.boxes
        self.is_chart |= other.is_chart


@dataclass(slots=True, eq=False)
class Figure(Box):
    labels: list[Line]
    caption: Line | None = None  # its first line
    by_rows: bool = False  # each value belongs to the label on its left, as with lying bars

    @property
    def label_texts(self) -> tuple[str, ...]:
        if self.by_rows:
            return tuple(joined_text(row) for row in rows_of(self.labels))
        return tuple(line.text for line in sorted(self.labels, key=lambda line: line.order))

    def labels_as_line(self) -> Line:
        line = replace(self.labels[0], text=" ".join(self.label_texts), apart=True)
        line.words = [word for label in self.labels for word in label.words]
        line.x0, line.y0, line.x1, line.y1 = Box.around(self.labels).rect
        return line


def find_artwork(sheet: Sheet, texts: list[Box], em: float) -> tuple[list[Artwork], ...]:
    """The pictures and curves; the rules and boxes; and the frames that have text in them.

    What lies behind or around one of `texts` is no artwork.
    """
    page = Box(0, 0, sheet.width, sheet.height)
    images = [Artwork(*image.rect, image_area=image.area) for image in _foreground(sheet)]
    unsure = _on(page, (Artwork(*x.rect, unsure_area=x.area) for x in sheet.unsure_images))
    curves, marks, boxes = list[Artwork](), list[Artwork](), list[Artwork]()
    for shape in sheet.drawings:
        if isinstance(shape, RoundedFrame):
            boxes.append(Artwork(*shape.rect, boxes=1))
        elif shape.width + shape.height > _MARK:
            curves.append(Artwork(*shape.rect, curves=1))
        else:
            marks.append(Artwork(*shape.rect, marks=1))
    drawn, _ = _split_by_text(_on(page, [*images, *curves]), texts)
    # A screenshot has the passages that OCR read in it.
    drawn += _split_by_text(unsure, texts)[0] if sheet.scanned else unsure
    boxes += [Artwork(*fill.rect, boxes=1) for fill in sheet.fills]
    boxes, grounds = _split_by_text(_on(page, boxes), texts)
    rules = [Artwork(*x.rect, boxes=1 / _RULES_OF_A_BOX) for x in sheet.rules if not x.shade]
    meshes, frames = _unframed(_on(page, rules), texts)
    drawn = cluster(drawn + _on(page, marks), em / 2)
    return drawn, cluster(boxes + meshes, _TOUCHING), grounds + frames


def _foreground(sheet: Sheet) -> list[Box]:
    """A page's background, like a scan, may be cut into strips."""
    strips = [
        image
        for image in sheet.images
        if sheet.scanned or image.width > 0.97 * sheet.width or image.height > 0.97 * sheet.height
    ]
    is_background = sum(strip.area for strip in strips) > _BACKGROUND * sheet.width * sheet.height
    return [image for image in sheet.images if not (is_background and image in strips)]


def _on(page: Box, shapes: Iterable[Artwork]) -> list[Artwork]:
    """Each is cut to the page. One that fills it is left out."""
    kept = []
    for shape in shapes:
        shape.x0, shape.y0 = max(shape.x0, 0), max(shape.y0, 0)
        shape.x1, shape.y1 = min(shape.x1, page.x1), min(shape.y1, page.y1)
        if min(shape.width, shape.height) >= 0 and shape.area < _BACKGROUND * page.area:
            kept.append(shape)
    return kept


def _split_by_text(shapes: list[Artwork], texts: list[Box]) -> tuple[list[Artwork], list[Artwork]]:
    """Those that are clear of the texts, and the others."""
    return partition(shapes, lambda shape: any(_backs(shape, text) for text in texts))


def _unframed(rules: list[Artwork], texts: list[Box]) -> tuple[list[Artwork], list[Artwork]]:
    """The meshes of rules, and the frames that were taken off them since they have text inside."""
    rules, _ = _split_by_text(rules, texts)
    meshes, frames = list[Artwork](), list[Artwork]()
    for _ in range(_DEEPEST_FRAME):
        clear, around = _split_by_text(cluster(rules, _TOUCHING), texts)
        meshes += clear
        frames += around
        rules = [rule for rule in rules if any(x.contains(rule, -_TOUCHING) for x in around)]
    return meshes, frames


def cluster(shapes: Iterable[Artwork], reach: float) -> list[Artwork]:
    """Of too many pieces, as a pattern has, only the largest are kept."""
    pieces: list[Artwork] = []
    for shape in sorted(shapes, key=lambda shape: -shape.width - shape.height):
        if home := next((piece for piece in pieces if piece.contains(shape)), None):
            home.take(shape)
            continue
        merged = replace(shape)
        while near := [piece for piece in pieces if piece.gap(merged) <= reach]:
            pieces = [piece for piece in pieces if piece not in near]
            for piece in near:
                merged.take(piece)
        if len(pieces) < _MOST_PIECES:
            pieces.append(merged)
    return sorted(pieces, key=lambda piece: -piece.area)


def _backs(shape: Artwork, text: Box) -> bool:
    """Whether the shape is the ground or the frame of the text, or lies among its lines.

    A picture in a table's cell, or one that a paragraph flows around, does neither.
    """
    across, down = shape.x_overlap(text), shape.y_overlap(text)
    if min(across, down) < 0:
        return False
    is_inset = bool(shape.image_area) and min(shape.width, shape.height) >= ICON
    return (text.contains(shape, _TOUCHING) and not is_inset) or across * down > 0.8 * text.area


def find_charts(lines: list[Line], rules: list[Rule], sheet: Sheet) -> list[Figure]:
    """Each chart's plot, told by its scales or bars, with those and the labels under it."""
    ticks = [line for line in lines if _TICK.fullmatch(line.text)]
    if len(ticks) < _LEAST_TICKS:
        return []
    page = sheet.width * sheet.height
    bars = list(_bars(sheet.fills, lines))
    marks = [box for box in (*sheet.drawings, *bars) if box.area < 0.6 * page]
    pictures = [box for box in sheet.images if box.area < 0.6 * page]
    columns = (_scales(x, lambda tick: tick.y) for x in _aligned(ticks, lambda tick: tick.x1, 2.5))
    rows = (_scales(x, lambda tick: tick.x) for x in _aligned(ticks, lambda tick: tick.base, 1))
    rising = (scale for scale in chain(*columns) if _value(scale[0]) > _value(scale[1]))
    plots = [
        *(_plot_beside(scale, [*marks, *pictures, *rules], lines) for scale in rising),
        *(_plot_above(scale, marks) for scale in chain(*rows)),
        *(box for box in bars if _has_ragged_values(box, ticks)),
    ]
    charts: list[Box] = []
    for chart in (_with_labels(plot, lines) for plot in plots if plot):
        same = [other for other in charts if other.holds(chart) or chart.holds(other)]
        charts = [*(other for other in charts if other not in same), Box.around([chart, *same])]
    return [_with_categories(chart, bars, lines) for chart in charts]


def _with_categories(chart: Box, bars: list[Figure], lines: list[Line]) -> Figure:
    """Takes in the names that stand to the left of lying bars."""
    lying = [box for box in bars if box.by_rows and chart.holds(box)]
    names = [
        line
        for box in lying
        for line in lines
        if box.y0 < line.y < box.y1 and 0 < box.x0 - line.x1 < 4 * line.size
    ]
    if any(line.prose and line.text[0].islower() for line in names):  # a column of the page
        names = []
    return Figure(*Box.around([chart, *names]).rect, [], by_rows=bool(lying))


def _aligned(ticks: list[Line], edge: Callable[[Line], float], slack: float) -> list[list[Line]]:
    return split_runs(sorted(ticks, key=edge), lambda run, tick: edge(tick) - edge(run[0]) > slack)


def _scales(ticks: list[Line], place: Callable[[Line], float]) -> Iterator[list[Line]]:
    """Stretches whose values and places both go in equal steps."""
    ticks = sorted(ticks, key=place)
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
    axis, em = Box.around(scale), scale[0].size
    level = [box for box in graphics if box.y0 > axis.y0 - 3 * em and box.y1 < axis.y1 + 3 * em]
    right = [box for box in level if -em < box.x0 - axis.x1 < 3 * em]
    left = [box for box in level if -em < axis.x0 - box.x1 < 3 * em]
    for drawn in (right, left):
        if not drawn or (area := Box.around(drawn)).width < 6 * em:
            continue
        inside = [x for x in lines if area.x0 < x.x < area.x1 and x not in scale]
        filled = sum(any(abs(x.base - tick.base) < 0.15 * em for x in inside) for tick in scale)
        if 2 * filled <= len(scale):
            return Box.around([axis, area])
    return None


def _plot_above(scale: list[Line], marks: list[Box]) -> Box | None:
    """The curves or bars that stand over a scale."""
    axis, em = Box.around(scale), scale[0].size
    over = [
        box
        for box in marks
        if 0 < axis.y - box.y1 < 8 * em
        and box.height > 2 * em
        and box.x_overlap(axis) > 0.3 * axis.width
        and box.width < 1.5 * axis.width
    ]
    return Box.around([axis, *over]) if over else None


def _bars(fills: list[Box], lines: list[Line]) -> Iterator[Figure]:
    """The extent of each set of bars that are not the ground of some text."""
    for lying, bars in bar_sets(fills):
        worded = [line for line in lines if not _TICK.fullmatch(line.text)]
        if 3 * sum(any(bar.holds(line) for line in worded) for bar in bars) < len(bars):
            yield Figure(*Box.around(bars).rect, [], by_rows=lying)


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
            chart = Box.around([chart, line])
        elif line.y > plot.y1 and line.x_overlap(plot) > 0:
            is_far = line.y0 - chart.y1 > reach or line.y0 - plot.y1 > 4 * reach
            if is_far or line.width > 0.6 * plot.width or CAPTION.match(line.text):
                break
            chart.y1 = max(chart.y1, line.y1)
    return chart
