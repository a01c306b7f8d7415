"""Finds a page's tables: from its tags if it has any, and else with the trained network."""

from itertools import pairwise
from typing import NamedTuple

from pagemill.document.geometry import Box
from pagemill.document.wording import LEADER, MARKER
from pagemill.layout.lines import Line, rows_of
from pagemill.layout.tables.table import Gap, TableRegion, is_number
from pagemill.layout.tables.tags import tagged_table
from pagemill.pdf.sheet import Rule, Sheet

_LONGEST_CELL = 12  # lines that are drawn between one cell's line and its neighbour's
_TALLEST_ROW = 0.75  # of the page: a running head and foot are farther apart


class Findings(NamedTuple):
    tables: list[TableRegion]
    lines: list[Line]  # those that are in none
    near_misses: list[Box]  # text that may be a table after all
    gaps: list[Gap]


def find_tables(lines: list[Line], rules: list[Rule], sheet: Sheet) -> Findings:
    tables = []
    for tags in sheet.tagged_tables:
        if table := tagged_table(tags, lines):
            tables.append(table)
            lines = _outside(lines, [table])
    if not _may_have_cells(lines, rules, sheet):
        return Findings(tables, lines, [], [])
    from pagemill.layout.tables.reader import TableReader  # a page of prose never loads it

    reader = TableReader(lines, rules, sheet)
    rest = _outside(lines, reader.tables)
    return Findings([*tables, *reader.tables], rest, reader.near_misses(), reader.gaps())


def _may_have_cells(lines: list[Line], rules: list[Rule], sheet: Sheet) -> bool:
    """Whether lines stand side by side across a rule, or in two rows of no list or prose.

    This only spares pages of plain text the network's time, so it errs towards yes.
    """
    ranks = {line: at for at, line in enumerate(sorted(lines, key=lambda line: line.order))}
    walls = [rule for rule in rules if rule.height]

    def is_walled(a: Line, b: Line) -> bool:
        return any(a.x < wall.x0 < b.x and wall.y0 < a.y < wall.y1 for wall in walls)

    def is_row_of_cells(row: list[Line]) -> bool:
        if len(row) > 2:
            return True
        a, b = row
        if MARKER.fullmatch(a.text) or LEADER.search(a.text[-12:]):
            return False
        is_drawn_across = abs(ranks[b] - ranks[a]) <= _LONGEST_CELL
        return is_drawn_across or is_number(b.text) or not (a.prose or b.prose)

    rows = [row for row in rows_of(lines) if len(row) > 1]
    if any(is_walled(row[0], row[-1]) for row in rows):
        return True
    levels = [row[0].y for row in rows if is_row_of_cells(row)]
    return any(b - a < _TALLEST_ROW * sheet.height for a, b in pairwise(levels))


def _outside(lines: list[Line], tables: list[TableRegion]) -> list[Line]:
    taken = {word for table in tables for line in table.lines for word in line.words}
    return [
        line if len(left) == len(line.words) else Line.of(left)
        for line in lines
        if (left := [word for word in line.words if word not in taken])
    ]
