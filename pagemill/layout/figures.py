"""Gathers the labels of a drawn figure, so that they pass neither for columns nor for a table."""

from dataclasses import replace

from pagemill.layout.lines import Line, box_of
from pagemill.layout.spelling import CAPTION
from pagemill.layout.tables.table import is_number
from pagemill.pdf.textshapes import Box, Sheet, hull

_MAX_CLUSTERS = 100
_MAX_DRAWINGS = 1000


def gather_labels(lines: list[Line], sheet: Sheet, em: float) -> list[Line]:
    """The same text, with each figure's labels as one line that stands apart."""
    for figure in _figures(sheet, em):
        inside = [line for line in lines if figure.holds(line)]
        if sum(line.prose and line.size > 0.9 * em for line in inside) > 1:
            continue  # a decoration behind the text
        labels = [
            line
            for line in lines
            if not CAPTION.match(line.text)
            and line.size < 1.3 * em
            and (
                figure.holds(line)
                or (figure.holds(line, 2.5 * em) and (line.apart or is_number(line.text)))
            )
        ]
        if len(labels) > 2:
            labels.sort(key=lambda line: line.order)
            merged = replace(labels[0], text=" ".join(line.text for line in labels))
            merged.x0, merged.y0, merged.x1, merged.y1 = hull(labels)
            merged.apart, merged.prose, merged.bold, merged.mono = True, False, False, False
            taken = set(labels)
            lines = [*(line for line in lines if line not in taken), merged]
    return lines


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
