"""Finds the rows and columns of tables that only white space divides, in whole or in part."""

from collections.abc import Iterator
from itertools import pairwise
from statistics import median

from pagemill.document.geometry import Box, Word
from pagemill.document.wording import CAPTION, MARKER
from pagemill.layout.lines import Line, rows_of
from pagemill.layout.tables.rows import header_depth, merge_wraps, stack_header, widen
from pagemill.layout.tables.table import (
    CURRENCY,
    SUFFIXES,
    CellRegion,
    TableRegion,
    is_number,
    is_plausible,
)
from pagemill.pdf.sheet import Rule

Row = list[Line]

_MOST_SPANNERS = 3  # rows


def is_drawn_over(box: Box, drawings: list[Box]) -> bool:
    """Charts and diagrams have labels in rows too, but tables have no curves larger than a tick."""
    curves = [d for d in drawings if box.holds(d) and d.width + d.height > 26]
    return len(curves) > 2 or any(
        min(curve.width, curve.height) > 40 and curve.width < 0.95 * box.width for curve in curves
    )


def split_tables(
    lines: list[Line], rules: list[Rule], drawings: list[Box]
) -> Iterator[TableRegion | Row]:
    """One column of a page, from the top down, as tables and other rows."""
    rows = rows_of(lines)
    at = 0
    while at < len(rows):
        end = _end_of_table(rows, at)
        cells = [line for row in rows[at:end] for line in row]
        may_be_table = end - at > 1 and not is_drawn_over(Box.around(cells), drawings)
        if may_be_table and (table := table_of(cells, rules)):
            yield table
            at = end
        else:
            yield rows[at]
            at += 1


def _end_of_table(rows: list[Row], at: int) -> int:
    """The end of a table that may begin at this row, with cells or with headings over them."""
    ahead = range(at, min(at + _MOST_SPANNERS + 1, len(rows)))
    start = next((row for row in ahead if _is_parted(rows[row])), None)
    if start is None:
        return at
    end = _extent(rows, start)
    left = min(row[0].x0 for row in rows[start:end])
    right = max(row[-1].x1 for row in rows[start:end])
    firsts = (row[0] for row in rows[start:end] if len(row) > 1)
    stubs = [line.x1 for line in firsts if line.x0 < (3 * left + right) / 4]
    columns = Box(median(stubs) if stubs else left, 0, right, 0)
    spanners = pairwise(rows[at : start + 1])
    return end if all(_is_spanner(row, below, columns) for row, below in spanners) else at


def _is_spanner(row: Row, below: Row, columns: Box) -> bool:
    """A lone heading over the columns to the right of the rows' labels."""
    line = row[0]
    is_over = line.x0 > columns.x0 - line.size and line.x1 < columns.x1 + 2 * line.size
    is_close = below[0].y0 - line.y1 < 1.2 * line.size
    is_alike = abs(line.size - below[-1].size) < 0.12 * line.size
    is_title = CAPTION.match(line.text) or (line.prose and line.width > 0.8 * columns.width)
    return len(row) == 1 and is_over and is_close and is_alike and not (is_title or line.listed)


def _is_parted(row: Row) -> bool:
    has_cells = len(row) > 1 + bool(MARKER.fullmatch(row[0].text))
    return has_cells and not (row[0].listed or CAPTION.match(row[0].text))


def _extent(rows: list[Row], start: int) -> int:
    """Where the table that may begin at this row ends."""
    end = start + 1
    parted = [rows[start]]
    for at in range(start + 1, len(rows)):
        row, last = rows[at], rows[at - 1]
        em = max(line.size for line in last)
        gap = row[0].y0 - max(line.y1 for line in last)
        is_other_kind = row[0].listed or CAPTION.match(row[0].text)
        if gap > 2.8 * em or is_other_kind or row[0].size > 1.35 * em:
            break
        if _is_parted(row):
            if len(parted) > 2 and gap > 1.2 * em and _crossings(row, parted[-3:]) > 0.4 * len(row):
                break
            parted.append(row)
            end = at + 1
            continue
        line = Line.joining(row)
        is_larger = line.size > 1.08 * max(cell.size for cells in parted[-2:] for cell in cells)
        is_text = line.prose and bool(_crossings([line], parted[-2:]) or is_larger)
        # Prose may be too short to cross the columns of a listing, but its type differs.
        is_text |= line.prose and not line.mono and all(cell.mono for cell in parted[-1])
        if (is_text and line.x0 < parted[-1][0].x1) or at - end > 6:
            break
        wraps = gap < 0.45 * em and (line.x0 > parted[-1][0].x1 or line.text[0].islower())
        if wraps and end == at:
            end = at + 1
    return end


def _crossings(row: Row, others: list[Row]) -> int:
    return sum(any(sum(x.x_overlap(line) > 0 for x in o) > 1 for o in others) for line in row)


def table_of(lines: list[Line], rules: list[Rule], frame: Box | None = None) -> TableRegion | None:
    """The table that these lines make, if they make one. Rules above and below are its `frame`."""
    rows = [_join_signs(row) for row in rows_of(lines)]
    box = frame or Box.around(lines)
    columns = _columns(rows)
    if len(columns) < 2 or len(rows) < 2:
        return None
    em = median(line.size for line in lines)
    level = [r for r in rules if em < r.width < 1.3 * box.width + 4 * em and box.holds(r)]
    placed = [_place(row, columns) for row in rows]
    rows, placed = _lower_openings(rows, placed)
    parts = [_parting(a, b, level, box, columns[0]) for a, b in pairwise(rows)]
    header = header_depth(placed, parts, level)
    for at, row in enumerate(placed[: max(header - 1, 0)]):
        # A line of the first column's heading may come between a heading and those under it.
        under = (below for below in placed[at + 1 : header] if below[-1].column)
        widen(row, next(under, placed[at + 1]), columns, level)
    cells = stack_header(placed[:header])
    depth = max((cell.row + cell.rows for cell in cells), default=0)
    body = merge_wraps(placed[header:], parts[header:], columns, em)
    for at, row in enumerate(body, depth):
        for cell in row:
            cell.row = at
        if len(row) == 1 and row[0].columns > 1:  # the title of a section
            row[0].column = min(row[0].column, 1)
            row[0].columns = len(columns) - row[0].column
        cells += row
    table = TableRegion.of(box, cells, depth, ruled=False)
    return table if is_plausible(table, framed=frame is not None) else None


def _join_signs(row: Row) -> Row:
    """Accounts set the currency sign at a cell's left edge, far from its number."""
    joined: Row = []
    for piece in (piece for line in row for piece in _parted_at_signs(line)):
        follows_sign = joined and joined[-1].text in CURRENCY and is_number(piece.text)
        if follows_sign or (joined and piece.text in SUFFIXES and is_number(joined[-1].text)):
            joined[-1] = Line.joining([joined[-1], piece])
        else:
            joined.append(piece)
    return joined


def _parted_at_signs(line: Line) -> list[Line]:
    """A sign may stand nearer to the cell before than to its own number."""
    if line.apart or not any(word.text in CURRENCY for word in line.words[1:]):
        return [line]
    pieces = [[line.words[0]]]
    for last, word in pairwise(line.words):
        is_last = word is line.words[-1]
        # A sign that follows its number by a mere space is written as in "12 €".
        is_suffix = is_last and word.x0 - last.x1 < 0.4 * line.size and word.text != "$"
        if word.text in CURRENCY and (is_number(last.text) or is_last) and not is_suffix:
            pieces.append([])
        pieces[-1].append(word)
    return [Line.of(piece) for piece in pieces]


def _columns(rows: list[Row]) -> list[Box]:
    """The columns' extents. The fullest rows speak first, so that spanning cells merge none."""
    columns: list[Box] = []
    for row in sorted(rows, key=lambda row: (-len(row), -row[0].y)):
        if len(row) < 2:
            break
        for line in row:
            hit = [c for c in columns if c.x_overlap(line) > 0]
            if not hit:
                columns.append(Box(*line.rect))
            elif len(hit) == 1 and not any(x is not line and x.x_overlap(hit[0]) > 0 for x in row):
                columns[columns.index(hit[0])] = Box.around([hit[0], line])
    columns.sort(key=lambda column: (column.x0, column.x1))
    # Neighbours that no row uses both of are one column whose cells are aligned in two ways.
    used: list[set[int]] = [set() for _ in columns]
    for at, row in enumerate(rows if columns else ()):
        for line in row:
            used[_best(line, columns)].add(at)
    for at in range(len(columns) - 1, 0, -1):
        is_near = at > 1 or columns[1].x0 - columns[0].x1 < 2 * rows[0][0].size
        if is_near and not used[at] & used[at - 1]:
            columns[at - 1].x1 = columns.pop(at).x1
            used[at - 1] |= used.pop(at)
    return columns


def _best(line: Line, columns: list[Box]) -> int:
    return columns.index(max(columns, key=line.x_overlap))


def _place(row: Row, columns: list[Box]) -> list[CellRegion]:
    cells: list[CellRegion] = []
    for line in (piece for whole in row for piece in _split(whole, columns)):
        hit = [at for at, column in enumerate(columns) if column.x_overlap(line) > 0.3 * line.size]
        first, last = (hit[0], hit[-1]) if hit else (_best(line, columns),) * 2
        if cells and first < (free := cells[-1].column + cells[-1].columns):
            if last >= free:
                first = free
            elif cells[-1].column < first:
                cells[-1].columns = first - cells[-1].column
            else:
                cells[-1].lines.append(line)
                continue
        cells.append(CellRegion(0, first, 1, last - first + 1, [line]))
    return cells


def _split(line: Line, columns: list[Box]) -> list[Line]:
    """Parts cells that stand so close that they were taken for one line."""
    if line.apart or sum(column.x_overlap(line) > 0 for column in columns) < 2:
        return [line]
    gaps = [(right.x0 - left.x1) / line.size for left, right in pairwise(line.words)]
    space = min((gap for gap in gaps if gap > 0.15), default=0.5)
    groups = [[line.words[0]]]
    for gap, (left, right) in zip(gaps, pairwise(line.words), strict=True):
        numbers = is_number(left.text) and is_number(right.text)
        is_wide = gap > (0.2 if numbers else min(0.5, 1.5 * space))
        if is_wide and any(_parts(left, right, a, b, line.size) for a, b in pairwise(columns)):
            groups.append([])
        groups[-1].append(right)
    return [Line.of(group) for group in groups] if len(groups) > 1 else [line]


def _parts(left: Word, right: Word, before: Box, after: Box, em: float) -> bool:
    """Whether the gap between two words is that between two columns."""
    if right.x0 - left.x1 > 0.9 * em and abs(right.x0 - after.x0) < 1:
        return True
    slack = 0.3 * em
    is_before = left.x < before.x1 + slack and left.x1 < after.x0 + 1
    return is_before and right.x > after.x0 - slack and right.x0 > before.x1 - 1


def _lower_openings(
    rows: list[Row], placed: list[list[CellRegion]]
) -> tuple[list[Row], list[list[CellRegion]]]:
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


def _parting(above: Row, below: Row, rules: list[Rule], box: Box, first: Box) -> bool:
    """Whether a rule runs right across the table between two rows, from its `first` column on."""
    top, bottom = above[0].y, below[0].y
    between = [rule for rule in rules if top < rule.y0 < bottom]
    is_long = sum(rule.width for rule in between) > 0.72 * box.width
    return is_long and any(rule.x0 < first.x for rule in between)
