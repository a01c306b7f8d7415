"""Where the columns of a table's piece lie, and its cells dealt out to another page's columns.

A page alone cannot show a column that is empty on it, nor tell apart two that no row fills both.
"""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from statistics import mode
from typing import NamedTuple

from msgspec.structs import replace

from pagemill.document.blocks import Block, CellExtent
from pagemill.document.geometry import BoundingBox
from pagemill.document.table import Cell, Row, Table, read_table

_SAME_EDGE = 0.008  # of the page's width
_MOST_SHIFT = 0.1  # between the margins of left and right pages
_MOST_ASTRAY = 0.25  # of a piece's columns, or of a column's cells


class Column(NamedTuple):
    """How far its text reaches, in shares of the page's width."""

    x0: float
    x1: float
    is_vacant: bool = False  # it has only a heading

    @classmethod
    def around(cls, spans: Sequence["Span"], *, is_vacant: bool = False) -> "Column":
        return cls(min(x.x0 for x in spans), max(x.x1 for x in spans), is_vacant)

    def overlaps(self, other: "Span") -> bool:
        return self.x0 < other.x1 and other.x0 < self.x1

    def offset(self, other: "Span") -> float:
        """Between their left edges, their right edges or their middles, whichever is least."""
        left, right = self.x0 - other.x0, self.x1 - other.x1
        return min(abs(left), abs(right), abs(left + right) / 2)

    def lines_up(self, other: "Span") -> bool:
        return self.overlaps(other) and self.offset(other) < _SAME_EDGE


Span = Column | CellExtent
PlacedCell = tuple[Cell, CellExtent]  # the cell has its row and column set


class Piece:
    """One page's piece of a table. A model's has no extents, and so no columns."""

    def __init__(self, block: Block) -> None:
        self.block, self.table = block, read_table(block.text)
        filled = [cell for cell in self.table.cells if cell.html]
        is_known = len(filled) == len(block.extents)
        self.placed = list(zip(filled, block.extents, strict=True)) if is_known else []

    @classmethod
    def of(cls, placed: Iterable[PlacedCell], width: int, like: Block) -> "Piece | None":
        """With an empty cell at each free place. None if two cells want the same place."""
        placed = sorted(placed, key=lambda pair: (pair[0].row, pair[0].column))
        starts = {(cell.row, cell.column): cell for cell, _ in placed}
        covered = [
            (cell.row + down, cell.column + across)
            for cell, _ in placed
            for down in range(cell.rows)
            for across in range(cell.columns)
        ]
        taken, headers = set(covered), {cell.row for cell, _ in placed if cell.is_header}
        if not taken or len(taken) < len(covered):
            return None
        rows = [Row([]) for _ in range(max(taken)[0] + 1)]
        for at, row in enumerate(rows):
            for place in ((at, column) for column in range(width)):
                if place in starts or place not in taken:
                    row.cells.append(replace(starts.get(place, Cell(is_th=at in headers))))
        extents = tuple(extent for _, extent in placed)
        return cls(replace(like, kind="table", text=Table(rows).to_html(), extents=extents))

    @cached_property
    def extents(self) -> dict[tuple[int, int], CellExtent]:
        """By row and column."""
        return {(cell.row, cell.column): extent for cell, extent in self.placed}

    @cached_property
    def columns(self) -> dict[int, Column]:
        """By index, those that have text of their own. A heading may be aligned in another way."""
        body: dict[int, list[CellExtent]] = defaultdict(list)
        heads: dict[int, list[CellExtent]] = defaultdict(list)
        for cell, extent in self.placed:
            if cell.columns == 1:
                # A first row of numbers may be marked as the header.
                is_heading = cell.is_header and any(map(str.isalpha, cell.html))
                (heads if is_heading else body)[cell.column].append(extent)
        return {
            at: Column.around(body.get(at) or heads[at], is_vacant=at not in body)
            for at in sorted({*body, *heads})
        }

    def shifted(self, by: float) -> "Piece":
        extents = tuple(replace(x, x0=x.x0 + by, x1=x.x1 + by) for x in self.block.extents)
        return Piece(replace(self.block, extents=extents)) if by else self

    def lined_up(self, known: Sequence[Column]) -> "Piece | None":
        """Moved to where the known columns lie, or None if it has other columns than those."""
        own = list(self.columns.values())
        if not (own and known):
            return None
        for by in (0, known[0].x0 - own[0].x0, known[-1].x1 - own[-1].x1):
            moved = [Column(column.x0 + by, column.x1 + by) for column in own]
            over = [x for x in moved if any(k.overlaps(x) and not k.is_vacant for k in known)]
            astray = sum(not any(k.lines_up(x) for k in known) for x in over)
            aligned = sum(any(k.lines_up(x) for k in known) for x in moved)
            is_most = 2 * aligned >= len(own) and aligned >= min(len(own) + bool(by), 2)
            if is_most and astray <= _MOST_ASTRAY * len(own) and abs(by) < _MOST_SHIFT:
                return self.shifted(by)
        return None

    def dealt_to(self, columns: Sequence[Column]) -> "Piece | None":
        """With exactly these columns, or None if its cells do not keep to them."""
        is_same = self.table.width == len(columns)
        if is_same and all(columns[at].overlaps(own) for at, own in self.columns.items()):
            return self
        under: dict[int, list[list[int]]] = defaultdict(list)
        for cell, extent in self.placed:
            if cell.columns == 1:
                under[cell.column].append(overlapped(columns, extent))
        if any(sum(len(x) > 1 for x in each) > _MOST_ASTRAY * len(each) for each in under.values()):
            return None
        home = {
            at: mode([x[0] for x in each if x] or [nearest(columns, self.columns[at])])
            for at, each in under.items()
        }
        dealt = []
        for cell, extent in self.placed:
            places = [nearest(columns, extent)]
            if cell.columns > 1:
                places += (home[at] for at in home if 0 <= at - cell.column < cell.columns)
            elif not overlapped(columns, extent):
                places = [home[cell.column]]
            span = max(places) - min(places) + 1
            dealt.append((replace(cell, column=min(places), columns=span), extent))
        return Piece.of(dealt, len(columns), replace(self.block, table_part=None))

    def spread_over(self, columns: tuple[int, ...]) -> "Piece | None":
        """With these columns of its tagged table, among which are its own."""
        part = self.block.table_part
        if not part or part.columns == columns:
            return self
        at = [columns.index(column) for column in part.columns]
        spread = [
            (
                replace(
                    c, column=at[c.column], columns=at[c.column + c.columns - 1] - at[c.column] + 1
                ),
                x,
            )
            for c, x in self.placed
        ]
        like = replace(self.block, table_part=replace(part, columns=columns))
        return Piece.of(spread, len(columns), like)

    def followed_by(self, lower: "Piece", skipped: int) -> "Piece | None":
        """With the rows of another piece on its page, but for the first few."""
        down = self.table.height - skipped
        added = [(replace(c, row=c.row + down), x) for c, x in lower.placed if c.row >= skipped]
        boxes = self.block.boxes + lower.block.boxes
        doubts = self.block.doubts + lower.block.doubts
        like = replace(
            self.block, boxes=(BoundingBox.around(boxes),), doubts=doubts, table_part=None
        )
        return Piece.of(self.placed + added, self.table.width, like)


def overlapped(columns: Sequence[Column], span: Span) -> list[int]:
    return [at for at, column in enumerate(columns) if column.overlaps(span)]


def nearest(columns: Sequence[Column], span: Span) -> int:
    candidates = overlapped(columns, span) or range(len(columns))
    return min(candidates, key=lambda at: columns[at].offset(span))


def with_missing(known: Sequence[Column], others: Sequence[Column]) -> list[Column]:
    """The known columns, and those of the others that lie over none of them."""
    columns = list(known)
    for other in others:
        if overlapped(columns, other):
            continue
        at = bisect(columns, other)
        # Numbers that are flush right may not reach their heading, if that is flush left.
        for beside in range(max(at - 1, 0), min(at + 1, len(columns))):
            if columns[beside].is_vacant and not overlapped(others, columns[beside]):
                columns[beside] = Column.around([columns[beside], other])
                break
        else:
            columns.insert(at, other)
    return columns


def widened(known: Sequence[Column], piece: Piece) -> list[Column]:
    """By the text of a piece that has these columns."""
    columns = list(known)
    for at, own in piece.columns.items():
        if not own.is_vacant:
            columns[at] = own if known[at].is_vacant else Column.around([known[at], own])
    return columns
