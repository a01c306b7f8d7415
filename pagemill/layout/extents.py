"""Where text lies across the page, for joining a table to its rows on the page before or after."""

import html
from collections.abc import Sequence
from itertools import pairwise

from pagemill.document.blocks import CellExtent, Fragment
from pagemill.document.geometry import BoundingBox, Box, Word
from pagemill.layout.lines import Line, split_runs
from pagemill.layout.tables.table import TableRegion
from pagemill.pdf.sheet import Sheet

_MOST_LINES = 16
_MIDDLE = 0.35, 0.65  # of the page's height: text that keeps within these is at no page break
_SPACE, _WIDE_GAP = 0.6, 1  # ems


def cell_extents(table: TableRegion, sheet: Sheet, *, rtl: bool) -> tuple[CellExtent, ...]:
    """For each cell that has text, in the order of the HTML."""
    width = sheet.height if table.quarters % 2 else sheet.width
    cells = sorted(table.cells, key=lambda cell: (cell.row, -cell.column if rtl else cell.column))
    return tuple(_extent(cell.in_reading_order(), width, rtl) for cell in cells if cell.lines)


def fragments(lines: Sequence[Line], sheet: Sheet, *, rtl: bool) -> tuple[Fragment, ...]:
    """The lines cut at their gaps, if they may be a table's rows at the page's top or foot."""
    if len(lines) > _MOST_LINES or all(_MIDDLE[0] < x.y / sheet.height < _MIDDLE[1] for x in lines):
        return ()
    is_one_column = all(line.x_overlap(lines[0]) > 0 for line in lines)
    if is_one_column and not any(map(_has_wide_gap, lines)):
        return ()
    found = []
    for line in lines:
        runs = split_runs(sorted(line.words, key=lambda word: word.x0), _is_apart)
        for run in map(Line.of, runs[::-1] if rtl else runs):
            extent = _extent([run], sheet.width, rtl)
            box = BoundingBox.clipped(
                extent.x0, run.y0 / sheet.height, extent.x1, run.y1 / sheet.height
            )
            found.append(Fragment(html.escape(run.text, quote=False), box, extent))
    return tuple(found)


def _has_wide_gap(line: Line) -> bool:
    return any(b.x0 - a.x1 > _WIDE_GAP * line.size for a, b in pairwise(line.words))


def _is_apart(run: list[Word], word: Word) -> bool:
    return word.x0 - run[-1].x1 > _SPACE * word.size


def _extent(lines: Sequence[Line], width: float, rtl: bool) -> CellExtent:
    box = Box.around(lines)
    x0, x1 = (width - box.x1, width - box.x0) if rtl else (box.x0, box.x1)
    last = round(lines[-1].width / width, 3) if lines[1:] else 0
    bold = all(line.bold for line in lines)
    return CellExtent(round(x0 / width, 3), round(x1 / width, 3), bold, len(lines), last)
