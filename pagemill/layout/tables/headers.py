"""Works out the header of a table that has no grid."""

import re

from pagemill.document.geometry import Rule
from pagemill.layout.lines import Line
from pagemill.layout.tables.table import Cell, Span, is_number

_MOST_LINES = 6
_HEADING_NUMBER = re.compile(r"(19|20)\d\d([-–/]\d\d(\d\d)?)?|\(\d\d?\)")  # years, or columns


def header_depth(rows: list[list[Cell]], parts: list[bool], rules: list[Rule]) -> int:
    """How many lines of text the header has. `parts` says which have a rule right across."""
    first_data = next((at for at, row in enumerate(rows) if _is_data(row)), len(rows))
    # Numbers under a heading that spans them, such as ages or doses, are headings too.
    has_spanner = rows[0][0].column > 0 and len(rows) > 1 and len(rows[0]) < len(rows[1]) - 1
    deepest = min(max(first_data + has_spanner, 1), _MOST_LINES)
    if ruled := [at for at, parted in enumerate(parts[:deepest], 1) if parted]:
        above, below = rows[ruled[0] - 1], rows[ruled[0]]
        spans = len(above) < len(below) and above[-1].columns > 1
        return ruled[1] if spans and len(ruled) > 1 else ruled[0]
    if first_data < len(rows):
        candidates = range(1, min(first_data, _MOST_LINES) + 1)
        if underlined := [at for at in candidates if _is_underlined(rows[at - 1], rows[at], rules)]:
            return underlined[-1]
    return _unruled_depth(rows, first_data)


def _is_data(row: list[Cell]) -> bool:
    texts = [cell.lines[0].text for cell in row if cell.column]
    figures = [text for text in texts if is_number(text) and not _HEADING_NUMBER.fullmatch(text)]
    return row[0].column == 0 and 2 * len(figures) > len(texts)


def _unruled_depth(rows: list[list[Cell]], first_data: int) -> int:
    depth = 1
    while depth < min(first_data, _MOST_LINES - 1, len(rows) - 1):
        row, last = rows[depth], rows[depth - 1]
        if (len(row) == 1 and row[0].column == 0) or (_is_entry(last) and _is_entry(row)):
            break
        unfinished = last[0].column > 0 and (len(last) < len(row) or row[0].column > 0)
        bold = all(cell.lines[0].bold for cell in row) and not rows[-1][-1].lines[0].bold
        if not (unfinished or bold or (row[0].column > 0 and first_data < _MOST_LINES)):
            break
        depth += 1
    return depth


def _is_entry(row: list[Cell]) -> bool:
    """As in a table of contents. Two numbers under one another are no heading of two lines."""
    page = row[-1].lines[0].text
    return row[0].column == 0 and page.isdecimal() and not _HEADING_NUMBER.fullmatch(page)


def _is_underlined(row: list[Cell], below: list[Cell], rules: list[Rule]) -> bool:
    """Accounts rule off the headings of their figures, but not that of the labels."""
    headings = [cell.lines[0] for cell in row if cell.column]
    between = [rule for rule in rules if row[0].lines[0].y < rule.y0 < below[0].lines[0].y]
    underlined = sum(any(rule.x0 < line.x < rule.x1 for rule in between) for line in headings)
    return 2 * underlined > len(headings)


def widen(row: list[Cell], below: list[Cell], columns: list[Span], rules: list[Rule]) -> None:
    """Stretches each heading over the columns that it is underlined or centred over."""
    for at, cell in enumerate(row):
        line = cell.lines[0]
        low = row[at - 1].column + row[at - 1].columns if at else min(cell.column, 1)
        high = row[at + 1].column if at + 1 < len(row) else len(columns)
        under = [
            rule
            for rule in rules
            if line.y < rule.y0 < below[0].lines[0].y and rule.x0 < line.x < rule.x1
            if sum(rule.x0 < other.lines[0].x < rule.x1 for other in row) == 1
        ]
        covered = [
            c for c in range(low, high) if under and under[0].x0 < sum(columns[c]) / 2 < under[0].x1
        ]
        wraps = any(
            other.column == cell.column
            and (other.lines[0].text[0].islower() or abs(other.lines[0].x0 - line.x0) < 0.5)
            and line.width < 1.5 * (columns[cell.column][1] - columns[cell.column][0])
            for other in below
        )
        if not (covered or wraps) and cell.column and len(row) < len(below):
            start, end = cell.column, cell.column + cell.columns
            spans = [
                (first, last)
                for first in range(low, start + 1)
                for last in range(end - 1, high)
                if _is_centred(line, columns, first, last)
                and last - first < 1.4 * (len(columns) - 1) / sum(c.column > 0 for c in row)
            ]
            first, last = max(spans, key=lambda span: span[1] - span[0], default=(start, end - 1))
            covered = [first, last]
        if covered:
            cell.column, cell.columns = covered[0], covered[-1] - covered[0] + 1


def _is_centred(line: Line, columns: list[Span], first: int, last: int) -> bool:
    """Cells are wider than their text, on whichever side their alignment leaves room."""
    middle = (columns[first][0] + columns[last][1]) / 2
    before = columns[first][0] - columns[first - 1][1] if first else 0
    after = columns[last + 1][0] - columns[last][1] if last + 1 < len(columns) else before
    slack = 1.2 * line.size
    if first == 1 and last + 1 == len(columns) and last > 1:
        slack += max(columns[2][0] - columns[1][1], 0) / 2
    return -slack - min(before, after) / 4 < line.x - middle < slack + min(before, after) / 4


def stack_header(rows: list[list[Cell]]) -> list[Cell]:
    """Joins the lines of each heading, and stands each under those that span it."""
    cells: list[Cell] = []
    for cell in (cell for row in rows for cell in row):
        end = cell.column + cell.columns
        over = [c for c in cells if c.column < end and cell.column < c.column + c.columns]
        if over and (over[-1].column, over[-1].columns) == (cell.column, cell.columns):
            over[-1].lines += cell.lines
        else:
            cell.row = max((c.row + 1 for c in over), default=0)
            cells.append(cell)
    depth = max((cell.row + 1 for cell in cells), default=0)
    for cell in cells:
        end = cell.column + cell.columns
        under = [
            c.row
            for c in cells
            if c.row > cell.row and c.column < end and cell.column < c.column + c.columns
        ]
        cell.rows = min(under, default=depth) - cell.row
    return cells
