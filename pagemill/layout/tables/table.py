"""A table as the layout works on it, whose cells hold lines."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product

from pagemill.document.blocks import TablePart
from pagemill.document.geometry import Box
from pagemill.layout.line_breaks import unwrap
from pagemill.layout.lines import Line, rows_of

_MOST_RISK = 0.04
_MOST_LABELS = 12
_NUMBER = re.compile(r"[^\w]*\d[\d\W]*[a-zA-Z]{0,2}\W*|[-–—−]+|n/?a", re.I)


def is_number(text: str) -> bool:
    return len(text) < 40 and bool(_NUMBER.fullmatch(text))


@dataclass(slots=True, eq=False)
class CellRegion:
    row: int
    column: int
    rows: int = 1
    columns: int = 1
    lines: list[Line] = field(default_factory=list)

    @property
    def places(self) -> Iterator[tuple[int, int]]:
        """Each row and column that it covers."""
        rows = range(self.row, self.row + self.rows)
        return product(rows, range(self.column, self.column + self.columns))

    def text(self) -> str:
        return unwrap((line.text for line in self.in_reading_order()), set())

    def in_reading_order(self) -> list[Line]:
        if any(line.apart for line in self.lines):
            return sorted(self.lines, key=lambda line: line.order)
        return [Line.joining(row) for row in rows_of(self.lines)]


@dataclass(slots=True, eq=False)
class TableRegion(Box):
    cells: list[CellRegion]
    order: int
    header_rows: int = 0
    risk: float = 0  # the share of its neighbouring phrases that may be wrongly related
    quarters: int = 0  # it is in the frame of `Sheet.turned[quarters]`
    part: TablePart | None = None

    @classmethod
    def of(cls, box: Box, cells: list[CellRegion]) -> "TableRegion":
        """Drops the rows and columns in which no text begins."""
        filled = [cell for cell in cells if cell.lines]
        rows, columns = sorted({c.row for c in filled}), sorted({c.column for c in filled})
        kept = []
        for cell in cells:
            down = _within(rows, cell.row, cell.rows)
            across = _within(columns, cell.column, cell.columns)
            if down and across:
                kept.append(CellRegion(down[0], across[0], len(down), len(across), cell.lines))
        order = min(line.order for cell in filled for line in cell.lines)
        return cls(*box.rect, kept, order)

    @property
    def is_sure(self) -> bool:
        return self.risk < _MOST_RISK

    @property
    def may_be_labels(self) -> bool:
        """A few words that happen to line up, as in a diagram."""
        return not self.is_sure and len(self.cells) <= _MOST_LABELS

    @property
    def lines(self) -> list[Line]:
        return [line for cell in self.cells for line in cell.lines]

    @property
    def shape(self) -> tuple[int, int]:
        height = max(cell.row + cell.rows for cell in self.cells)
        return height, max(cell.column + cell.columns for cell in self.cells)


@dataclass(slots=True, eq=False)
class Gap(Box):
    """The white between two pieces of text that stand side by side, outside any table."""

    odds: float  # the log-odds that it parts two columns, each of which is read alone


def _within(places: list[int], first: int, count: int) -> range:
    """The indices of the sorted places that a cell spans."""
    return range(bisect_left(places, first), bisect_left(places, first + count))
