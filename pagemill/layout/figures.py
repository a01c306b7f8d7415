"""Gathers the labels of a drawn figure, so that they pass neither for columns nor for a table."""

from dataclasses import replace

from pagemill.layout.charts import find_charts
from pagemill.layout.lines import Line, box_of, rows_of
from pagemill.layout.spelling import CAPTION
from pagemill.layout.tables.table import is_number
from pagemill.pdf.textshapes import Box, Rule, Sheet, hull

_MAX_CLUSTERS = 100
_MAX_DRAWINGS = 1000


def split_charts(
    lines: list[Line], rules: list[Rule], sheet: Sheet
) -> tuple[list[Line], list[Line]]:
    """The text outside charts, and each chart's labels as one line that stands apart."""
    gathered = []
    for chart in find_charts(lines, rules, sheet):
        labels = [
            line
            for line in lines
            if chart.holds(line, 3 * line.size * line.apart) and not CAPTION.match(line.text)
        ]
        if labels:
            by_rows = [line for row in rows_of(labels) for line in row]
            gathered.append(_as_one(by_rows if chart.has_lying_bars else _as_drawn(labels)))
            lines = _without(lines, labels)
    return lines, gathered


def gather_labels(lines: list[Line], sheet: Sheet, em: float) -> list[Line]:
    """The same text, with each figure's labels as one line that stands apart."""
    for figure in _figures(sheet, em):
        inside = [line for line in lines if figure.holds(line)]
        if sum(line.prose and line.size > 0.9 * em for line in inside) > 1:
            continue  # a decoration behind the text
        labels = [line for line in lines if _is_label(line, figure, em)]
        if len(labels) > 2:
            lines = [*_without(lines, labels), _as_one(_as_drawn(labels))]
    return lines


def _is_label(line: Line, figure: Box, em: float) -> bool:
    reach = 2.5 * em if line.apart or is_number(line.text) else 0
    return figure.holds(line, reach) and line.size < 1.3 * em and not CAPTION.match(line.text)


def _without(lines: list[Line], labels: list[Line]) -> list[Line]:
    taken = set(labels)
    return [line for line in lines if line not in taken]


def _as_drawn(labels: list[Line]) -> list[Line]:
    return sorted(labels, key=lambda line: line.order)


def _as_one(labels: list[Line]) -> Line:
    merged = replace(labels[0], text=" ".join(line.text for line in labels))
    merged.words = [word for line in labels for word in line.words]
    merged.x0, merged.y0, merged.x1, merged.y1 = hull(labels)
    merged.apart, merged.prose, merged.bold, merged.mono = True, False, False, False
    return merged


def _figures(sheet: Sheet, em: float) -> list[Box]:
    """Where several curves touch."""
    clusters: list[tuple[Box, int]] = []
    for box in sheet.drawings[:: len(sheet.drawings) // _MAX_DRAWINGS + 1]:
        if box.width * box.height > 0.4 * sheet.width * sheet.height:
            continue
        near = [c for c in clusters if box.x_overlap(c[0]) > -em and box.y_overlap(c[0]) > -em]
        if near or len(clusters) < _MAX_CLUSTERS:
            clusters = [cluster for cluster in clusters if cluster not in near]
            clusters.append((box_of([box, *(c[0] for c in near)]), 1 + sum(c[1] for c in near)))
    return [box for box, count in clusters if count >= 4 and min(box.width, box.height) > 4 * em]
