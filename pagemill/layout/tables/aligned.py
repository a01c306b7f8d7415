"""Finds the rows and columns of tables that only white space divides, in whole or in part."""

import re
from collections.abc import Iterator
from itertools import pairwise
from statistics import median

from pagemill.layout.lines import Line, box_of, rows_of
from pagemill.layout.spelling import CAPTION, MARKER
from pagemill.layout.tables.headers import header_depth, stack_header, widen
from pagemill.layout.tables.table import Cell, Span, Table, is_number
from pagemill.layout.tables.wraps import merge_wraps
from pagemill.pdf.textshapes import Box, Rule

Row = list[Line]

_CURRENCY = frozenset("$€£¥")
_FORMULA = re.compile(r"[=∑∫∂√∈]|^[+×]|[+×]$")


def is_drawn_over(box: Box, drawings: list[Box]) -> bool:
    """Charts and diagrams have labels in rows too, but tables have no curves larger than a tick."""
    return (
        sum(box.holds(drawing) and drawing.width + drawing.height > 26 for drawing in drawings) > 2
    )


def split_tables(
    lines: list[Line], rules: list[Rule], drawings: list[Box]
) -> Iterator[Table | Row]:
    """One column of a page, from the top down, as tables and other rows."""
    rows = rows_of(lines)
    at = 0
    while at < len(rows):
        start = at + (at + 1 < len(rows) and _is_spanner(rows[at], rows[at + 1]))
        end = _extent(rows, start) if _is_parted(rows[start]) else at
        table = table_of([x for row in rows[at:end] for x in row], rules) if end - at > 1 else None
        if table and not is_drawn_over(table, drawings):
            yield table
            at = end
        else:
            yield rows[at]
            at += 1


def _is_spanner(row: Row, below: Row) -> bool:
    """A lone heading over the columns of the next row."""
    line = row[0]
    return (
        len(row) == 1 < len(below)
        and line.x0 > below[0].x1 - line.size * (len(below) > 2)
        and below[0].y0 - line.y1 < 1.2 * line.size
        and abs(line.size - below[0].size) < 0.05 * line.size
        and not CAPTION.match(line.text)
        and line.width < 0.6 * (below[-1].x1 - below[0].x0)
    )


def _is_parted(row: Row) -> bool:
    return len(row) > 1 + bool(MARKER.fullmatch(row[0].text)) and not CAPTION.match(row[0].text)


def _extent(rows: list[Row], start: int) -> int:
    """Where the table that may begin at this row ends."""
    end = start + 1
    parted = [rows[start]]
    for at in range(start + 1, len(rows)):
        row, last = rows[at], rows[at - 1]
        em = last[0].size
        gap = row[0].y0 - max(line.y1 for line in last)
        if gap > 2.8 * em or CAPTION.match(row[0].text) or row[0].size > 1.35 * em:
            break
        if _is_parted(row):
            if len(parted) > 2 and gap > 1.2 * em and _crossings(row, parted[-3:]) > 0.4 * len(row):
                break
            parted.append(row)
            end = at + 1
            continue
        line = Line.joining(row)
        is_text = line.prose and (
            _crossings([line], parted[-2:]) or line.size > 1.08 * parted[-1][0].size
        )
        if (is_text and line.x0 < parted[-1][0].x1) or at - end > 6:
            break
        wraps = gap < 0.45 * em and (line.x0 > parted[-1][0].x1 or line.text[0].islower())
        if wraps and end == at:
            end = at + 1
    return end


def _crossings(row: Row, others: list[Row]) -> int:
    return sum(any(sum(x.x_overlap(line) > 0 for x in o) > 1 for o in others) for line in row)


def table_of(lines: list[Line], rules: list[Rule], frame: Box | None = None) -> Table | None:
    """The table that these lines make, if they make one. Rules above and below are its `frame`."""
    rows = [_join_signs(row) for row in rows_of(lines)]
    box = frame or box_of(lines)
    columns = _columns(rows)
    if len(columns) < 2 or len(rows) < 2:
        return None
    em = median(line.size for line in lines)
    level = [
        r for r in rules if r.width > em and box.holds(r) and r.width < 1.3 * box.width + 4 * em
    ]
    placed = [_place(row, columns) for row in rows]
    rows, placed = _lower_openings(rows, placed)
    parts = [_parting(a, b, level, box) for a, b in pairwise(rows)]
    header = header_depth(placed, parts)
    for at, row in enumerate(placed[: max(header - 1, 0)]):
        widen(row, placed[at + 1], columns, level)
    cells = stack_header(placed[:header])
    depth = max((cell.row + cell.rows for cell in cells), default=0)
    body = merge_wraps(placed[header:], parts[header:], em)
    for at, row in enumerate(body, depth):
        for cell in row:
            cell.row = at
        if len(row) == 1 and row[0].columns > 1:  # the title of a section
            row[0].column, row[0].columns = 0, len(columns)
        cells += row
    table = Table.of(box, cells, depth, ruled=False)
    return table if _is_plausible(table, framed=frame is not None) else None


def _join_signs(row: Row) -> Row:
    """Accounts set the currency sign at a cell's left edge, far from its figure."""
    joined: Row = []
    for line in row:
        if len(line.words) > 1 and line.words[-1].text in _CURRENCY and not line.apart:
            pieces = [Line.of(line.words[:-1]), Line.of(line.words[-1:])]
        else:
            pieces = [line]
        for piece in pieces:
            if joined and (joined[-1].text in _CURRENCY or piece.text in ("%", ")", ")%")):
                joined[-1] = Line.joining([joined[-1], piece])
            else:
                joined.append(piece)
    return joined


def _columns(rows: list[Row]) -> list[Span]:
    """The columns' extents. The fullest rows speak first, so that spanning cells merge none."""
    columns: list[Span] = []
    for row in sorted(rows, key=lambda row: (-len(row), -row[0].y)):
        if len(row) < 2:
            break
        for line in row:
            hit = [c for c in columns if min(c[1], line.x1) > max(c[0], line.x0)]
            if not hit:
                columns.append((line.x0, line.x1))
            elif len(hit) == 1 and not any(
                other is not line and min(hit[0][1], other.x1) > max(hit[0][0], other.x0)
                for other in row
            ):
                columns[columns.index(hit[0])] = min(hit[0][0], line.x0), max(hit[0][1], line.x1)
    columns.sort()
    # Neighbours that no row uses both of are one column whose cells are aligned in two ways.
    used = [
        {at for at, row in enumerate(rows) for x in row if _best(x, columns) == c}
        for c in range(len(columns))
    ]
    for at in range(len(columns) - 1, 0, -1):
        if not used[at] & used[at - 1] and (
            at > 1 or columns[1][0] - columns[0][1] < 2 * rows[0][0].size
        ):
            columns[at - 1 : at + 1] = [(columns[at - 1][0], columns[at][1])]
            used[at - 1 : at + 1] = [used[at] | used[at - 1]]
    return columns


def _best(line: Line, columns: list[Span]) -> int:
    overlaps = [min(right, line.x1) - max(left, line.x0) for left, right in columns]
    return overlaps.index(max(overlaps))


def _place(row: Row, columns: list[Span]) -> list[Cell]:
    cells: list[Cell] = []
    for line in (piece for whole in row for piece in _split(whole, columns)):
        slack = 0.3 * line.size
        hit = [at for at, (a, b) in enumerate(columns) if min(b, line.x1) - max(a, line.x0) > slack]
        first, last = (hit[0], hit[-1]) if hit else (_best(line, columns),) * 2
        if cells and first < (free := cells[-1].column + cells[-1].columns):
            if last >= free:
                first = free
            elif cells[-1].column < first:
                cells[-1].columns = first - cells[-1].column
            else:
                cells[-1].lines.append(line)
                continue
        cells.append(Cell(0, first, 1, last - first + 1, [line]))
    return cells


def _split(line: Line, columns: list[Span]) -> list[Line]:
    """Parts cells that stand so close that they were taken for one line."""
    if line.apart or sum(min(b, line.x1) > max(a, line.x0) for a, b in columns) < 2:
        return [line]
    groups = [[line.words[0]]]
    for left, right in pairwise(line.words):
        gap = (right.x0 - left.x1) / line.size
        figures = is_number(left.text) and is_number(right.text)
        if gap > (0.2 if figures else 0.5) and any(
            left.x < a[1] + 0.3 * line.size
            and right.x > b[0] - 0.3 * line.size
            and left.x1 < b[0] + 1
            and right.x0 > a[1] - 1
            for a, b in pairwise(columns)
        ):
            groups.append([])
        groups[-1].append(right)
    return [Line.of(group) for group in groups] if len(groups) > 1 else [line]


def _lower_openings(
    rows: list[Row], placed: list[list[Cell]]
) -> tuple[list[Row], list[list[Cell]]]:
    """A tall cell may begin above its row's label. That it is drawn after the label betrays it."""
    kept: list[int] = []
    for at in reversed(range(len(rows))):
        label = placed[kept[-1]] if kept else []
        order = min(line.order for line in rows[at])
        is_opening = (
            at
            and label
            and label[0].column == 0 < placed[at][0].column
            and len(rows[at]) <= 2
            and label[0].lines[0].order < order
            and all(order < placed[below][0].lines[0].order for below in kept[-2:-1])
            and all(cell.columns == 1 for cell in (*label, *placed[at]))
        )
        if not is_opening:
            kept.append(at)
            continue
        for cell in placed[at]:
            if same := [other for other in label if other.column == cell.column]:
                same[0].lines[:0] = cell.lines
            else:
                label.append(cell)
    return [rows[at] for at in kept[::-1]], [placed[at] for at in kept[::-1]]


def _parting(above: Row, below: Row, rules: list[Rule], box: Box) -> bool:
    """Whether a rule runs right across the table between two rows."""
    top, bottom = above[0].y, below[0].y
    return sum(rule.width for rule in rules if top < rule.y0 < bottom) > 0.72 * box.width and any(
        top < rule.y0 < bottom and rule.x0 < box.x0 + 0.25 * box.width for rule in rules
    )


def _is_plausible(table: Table, *, framed: bool) -> bool:
    height, width = table.shape
    texts = [cell.text() for cell in table.cells]
    full = sum(sum(cell.row == row for cell in table.cells) > 1 for row in range(height))
    if height < 2 or width < 2 or full < 2:
        return False
    lines = [line for cell in table.cells for line in cell.lines]
    if sum(len(x.text) * (1 if x.mono else -3) for x in lines) > 0 and 2 * sum(
        map(is_number, texts)
    ) < len(texts):
        return framed and len(texts) > 0.9 * height * width and not is_number(texts[0])
    if framed:
        return True
    if sum(bool(_FORMULA.search(text)) for text in texts) > 0.2 * len(texts):
        return False
    if _is_running_text(lines):
        return False
    if sum(". . ." in text or "..." in text for text in texts) > 0.4 * height and width < 4:
        return False
    spanning = sum(cell.columns > 1 for cell in table.cells if cell.row >= table.header_rows)
    return (
        len(texts) > 0.45 * height * width
        and spanning < 0.25 * len(texts)
        and (full > 2 or width > 3)
    )


def _is_running_text(lines: list[Line]) -> bool:
    """Loosely justified lines, whose wide spaces happen to stand under one another."""
    pairs = [(a, b) for row in rows_of(lines) for a, b in pairwise(row)]
    small = sum(b.text[0].islower() for _, b in pairs)
    return all(b.x0 - a.x1 < 1.6 * a.size for a, b in pairs) and 2 * small >= len(pairs)
