"""Finds a page's figures, ties each to its caption, and takes its labels out of the text.

Text that leaves the body by mistake costs more than a label that stays in it. So only a chart or
what has a caption is surely a figure, and passages stay in the body wherever they stand.
"""

from dataclasses import dataclass, replace

from pagemill.document.geometry import Box, Rule, Sheet, hull
from pagemill.layout.artwork import ICON, Artwork, cluster, contains, find_artwork
from pagemill.layout.captions import tie_captions
from pagemill.layout.charts import find_charts
from pagemill.layout.figure_text import Role, Stack, opens_figure_caption, stack_lines
from pagemill.layout.labels import (
    Setting,
    find_labels,
    is_box_diagram,
    is_legend,
    is_scale,
    pictures_of,
)
from pagemill.layout.lines import Line, box_of, rows_of
from pagemill.layout.tables.plausibility import is_picture_labels
from pagemill.layout.tables.table import Table

_LEAST_SHARE = 0.01  # of the page: what is smaller is an icon
_HEAD, _FOOT = 0.14, 0.9  # of the page's height: a picture that stays beyond these is a logo
_BANNER = 4  # length over breadth
_LEAST_CURVES, _LEAST_MARKS = 4, 40
_INTRICATE = 200  # curves: a map, which may have notes on it
_MOST_TEXT = 0.25  # of a drawing's area


@dataclass(slots=True, eq=False)
class Figure(Box):
    labels: list[Line]
    caption: Line | None = None  # its first line
    by_rows: bool = False  # each value belongs to the label on its left

    @property
    def label_texts(self) -> tuple[str, ...]:
        if self.by_rows:
            return tuple(" ".join(line.text for line in row) for row in rows_of(self.labels))
        return tuple(line.text for line in sorted(self.labels, key=lambda line: line.order))

    def labels_as_line(self) -> Line:
        line = replace(self.labels[0], text=" ".join(self.label_texts), apart=True)
        line.words = [word for label in self.labels for word in label.words]
        line.x0, line.y0, line.x1, line.y1 = hull(self.labels)
        return line


def split_charts(
    lines: list[Line], rules: list[Rule], sheet: Sheet, em: float
) -> tuple[list[Line], list[Figure]]:
    """The text outside charts, and the charts. This comes first: their labels look like tables."""
    charts = []
    for area in find_charts(lines, rules, sheet):
        labels = [
            line
            for stack in stack_lines(lines, em)
            for line in stack.lines
            if stack.may_be_label and area.holds(line, 3 * line.size * line.apart)
        ]
        if labels:
            charts.append(Figure(*hull([area, *labels]), labels, by_rows=area.has_lying_bars))
            lines = _without(lines, labels)
    return lines, charts


def split_figures(
    lines: list[Line], tables: list[Table], charts: list[Figure], sheet: Sheet, em: float
) -> tuple[list[Line], list[Table], list[Figure]]:
    """The lines and tables that are no part of a figure, and the figures, with the charts."""
    if not (charts or _may_have_figure(lines, sheet)):
        return lines, tables, []
    pictures = pictures_of(sheet)
    scattered = [
        table
        for table in tables
        if is_box_diagram(table, lines) or (not table.ruled and is_picture_labels(table, pictures))
    ]
    lines = lines + [line for table in scattered for line in table.lines]
    tables = [table for table in tables if table not in scattered]
    legends = [table for table in tables if is_legend(table, sheet) or is_scale(table, charts)]
    stacks = stack_lines(lines, em)
    stacks += [Stack(*table.rect, table.lines, Role.WORD) for table in legends]
    texts = stacks + [Stack(*x.rect, x.lines, Role.BODY) for x in tables if x not in legends]
    fixed: list[Box] = [stack for stack in texts if not stack.may_be_label]
    drawn, straight, frames = find_artwork(sheet, fixed, em)
    drawn = cluster([*drawn, *(Artwork(*chart.rect, is_chart=True) for chart in charts)], 0)
    pieces = _with_frames(drawn, straight, fixed)
    captions = [stack for stack in stacks if stack.role is Role.CAPTION]
    captioned, others = tie_captions(captions, pieces, fixed, em)
    found: list[tuple[Artwork, Stack | None]] = [*captioned]
    found += [(piece, None) for piece in others if _is_figure(piece, texts, sheet)]
    free = [stack for stack in stacks if stack.may_be_label]
    figures = []
    for piece, caption in found:
        rivals = [*fixed, *(other for other, _ in found if other is not piece)]
        taken = find_labels(Setting(piece, caption, rivals, frames, em, sheet.scanned), free)
        free = [stack for stack in free if stack not in taken]
        own = [chart for chart in charts if contains(piece, chart, 1)]
        charts = [chart for chart in charts if chart not in own]
        labels = [line for stack in taken for line in stack.lines]
        labels += [line for chart in own for line in chart.labels]
        first = caption.lines[0] if caption else None
        by_rows = any(chart.by_rows for chart in own)
        figures.append(Figure(*hull([piece, *taken]), labels, first, by_rows))
    labels = [line for figure in figures for line in figure.labels]
    tables = [table for table in tables if table not in legends or table.lines[0] not in labels]
    return _without(lines, labels), tables, [f for row in rows_of(figures + charts) for f in row]


def _may_have_figure(lines: list[Line], sheet: Sheet) -> bool:
    if sheet.images or sheet.drawings or sheet.unsure_images:
        return True
    return bool(sheet.rules) and any(opens_figure_caption(line.text) for line in lines)


def _with_frames(drawn: list[Artwork], straight: list[Artwork], fixed: list[Box]) -> list[Artwork]:
    """Joins each drawing to the axes and boxes that it touches, unless they take in text."""
    pieces = list(drawn)
    for shape in straight:
        touched = [piece for piece in pieces if piece.gap(shape) <= 2]
        whole = box_of([shape, *touched])
        if not touched:
            pieces.append(shape)
        elif not any(whole.holds(x) and not any(t.holds(x) for t in touched) for x in fixed):
            for piece in touched:
                shape.take(piece)
            pieces = [*(piece for piece in pieces if piece not in touched), shape]
    return pieces


def _is_figure(piece: Artwork, texts: list[Stack], sheet: Sheet) -> bool:
    """Whether artwork without a caption is more than an ornament, a form or a formula."""
    if piece.is_chart:
        return True
    short, long = sorted((piece.width, piece.height))
    is_icon = short < ICON or piece.area < _LEAST_SHARE * sheet.width * sheet.height
    is_logo = piece.y1 < _HEAD * sheet.height or piece.y0 > _FOOT * sheet.height
    at_edge = min(piece.x0, piece.y0, sheet.width - piece.x1, sheet.height - piece.y1) < 1
    held = [(line, stack) for stack in texts for line in stack.lines if piece.holds(line)]
    is_banner = long > _BANNER * short and (at_edge or bool(held))
    if is_icon or is_logo or is_banner:
        return False
    if piece.curves < _INTRICATE and not all(stack.may_be_label for _, stack in held):
        return False
    lines = [line for line, _ in held]
    if sum(line.area for line in lines) > _MOST_TEXT * piece.area:
        return False
    if piece.is_picture:
        return True
    is_formula = 2 * sum(any(word.math for word in line.words) for line in lines) > len(lines)
    is_marked = piece.curves > 0 and piece.marks >= _LEAST_MARKS  # rings alone are a form's
    is_drawn = is_marked or piece.curves >= max(_LEAST_CURVES, piece.boxes / 8)
    return is_drawn and not is_formula and not piece.unsure_area


def _without(lines: list[Line], labels: list[Line]) -> list[Line]:
    taken = set(labels)
    return [line for line in lines if line not in taken]
