"""A table as the layout works on it: a region of the page, whose cells hold lines."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Set
from dataclasses import dataclass, field
from itertools import groupby

from pagemill.document import table
from pagemill.document.geometry import Box
from pagemill.layout.inline import join_lines, to_html
from pagemill.layout.line_breaks import unwrap
from pagemill.layout.lines import Line, rows_of

Span = tuple[float, float]  # a column's left and right

CURRENCY = frozenset("$€£¥₹")
SUFFIXES = frozenset(["%", ")", ")%"])

_WORD = re.compile(r"[^\W\d_]{3}|[\u3040-\ud7af]")
_NUMBER = re.compile(r"[^\w]*\d[\d\W]*[a-zA-Z]{0,2}\W*|[-–—−]+|n/?a", re.I)


def is_number(text: str) -> bool:
    return len(text) < 40 and bool(_NUMBER.fullmatch(text))


def is_label(text: str) -> bool:
    """Whether it has a word in it, as a formula's letters do not."""
    return bool(_WORD.search(text)) and "=" not in text


@dataclass(slots=True, eq=False)
class CellRegion:
    row: int
    column: int
    rows: int = 1
    columns: int = 1
    lines: list[Line] = field(default_factory=list)

    def text(self, known: Set[str] = frozenset()) -> str:
        return unwrap((line.text for line in self.in_reading_order()), known)

    def in_reading_order(self) -> list[Line]:
        if any(line.apart for line in self.lines):
            return sorted(self.lines, key=lambda line: line.order)
        return [Line.joining(row) for row in rows_of(self.lines)]


@dataclass(slots=True, eq=False)
class TableRegion(Box):
    cells: list[CellRegion]
    header_rows: int
    order: int
    ruled: bool  # a grid or the file's tags gave its cells, not white space alone
    quarters: int = 0  # it is in the frame of `Sheet.turned[quarters]`

    @classmethod
    def of(
        cls, box: Box, cells: list[CellRegion], header_rows: int = 0, *, ruled: bool
    ) -> "TableRegion":
        """Drops the rows and columns in which no text begins, and finds the header if not told."""
        filled = [cell for cell in cells if cell.lines]
        rows, columns = sorted({c.row for c in filled}), sorted({c.column for c in filled})
        kept = []
        for cell in cells:
            down = _within(rows, cell.row, cell.rows)
            across = _within(columns, cell.column, cell.columns)
            if down and across:
                kept.append(CellRegion(down[0], across[0], len(down), len(across), cell.lines))
        order = min(line.order for cell in filled for line in cell.lines)
        return cls(*box.rect, kept, header_rows or _header_rows(kept), order, ruled)

    @property
    def lines(self) -> list[Line]:
        return [line for cell in self.cells for line in cell.lines]

    @property
    def shape(self) -> tuple[int, int]:
        return (
            max(cell.row + cell.rows for cell in self.cells),
            max(cell.column + cell.columns for cell in self.cells),
        )

    @property
    def row_lengths(self) -> list[int]:
        """How many cells begin in each row that has any."""
        return list(Counter(cell.row for cell in self.cells).values())

    def written(self, known: Set[str], *, rtl: bool, emphasis: bool) -> table.Table:
        """With its cells' lines joined and marked up, and an empty cell at each free place."""
        height, width = self.shape
        starts = {(cell.row, cell.column): cell for cell in self.cells}
        covered = {
            (cell.row + down, cell.column + across)
            for cell in self.cells
            for down in range(cell.rows)
            for across in range(cell.columns)
        }
        rows = []
        for row in range(height):
            cells, is_header = [], row < self.header_rows
            for column in range(width):
                if cell := starts.get((row, column)):
                    lines = cell.in_reading_order()
                    text = join_lines(lines, known, emphasis=emphasis and not is_header)
                    cells.append(table.Cell(to_html(text), is_header, cell.rows, cell.columns))
                elif (row, column) not in covered:
                    cells.append(table.Cell(is_th=is_header))
            rows.append(table.Row(cells[::-1] if rtl else cells))
        return table.Table(rows)


def deal_out(line: Line, cells: list[CellRegion]) -> None:
    """Gives each of the line's words to its cell. A line that lies in one cell stays whole."""
    if len(set(cells)) == 1:
        cells[0].lines.append(line)
        return
    for cell, group in groupby(zip(cells, line.words, strict=True), key=lambda pair: pair[0]):
        cell.lines.append(Line.of(word for _, word in group))


def _within(places: list[int], first: int, count: int) -> range:
    """The indices of the sorted places that a cell spans."""
    return range(bisect_left(places, first), bisect_left(places, first + count))


def _header_rows(cells: list[CellRegion]) -> int:
    """The first row, and those that its spanning cells reach or stand over."""
    height = max(cell.row + cell.rows for cell in cells)
    count = 1
    while count < min(height - 1, 4):
        above = [cell for cell in cells if cell.row < count and cell.lines]
        row = [cell for cell in cells if cell.row == count and cell.lines]
        reached = any(cell.row + cell.rows > count for cell in above)
        divided = any(
            top.row + top.rows == count
            and sum(0 <= cell.column - top.column < top.columns for cell in row) > 1
            for top in above
        )
        if not (reached or divided):
            break
        count += 1
    return count
