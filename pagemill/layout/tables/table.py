"""A table as the layout works on it, whose cells hold lines; and whether it is a sure table.

Code, formulas, lists and prose stand in rows and columns too.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise, product

from pagemill.document.geometry import Box
from pagemill.layout.line_breaks import unwrap
from pagemill.layout.lines import Line, rows_of

CURRENCY = frozenset("$€£¥₹")
SUFFIXES = frozenset(["%", ")", ")%"])

_WORD = re.compile(r"[^\W\d_]{3}|[\u3040-\ud7af]")
_NUMBER = re.compile(r"[^\w]*\d[\d\W]*[a-zA-Z]{0,2}\W*|[-–—−]+|n/?a", re.I)

_FORMULA = re.compile(r"[=∑∫∂√∈]|^[+×]|[+×]$")
_ITEM_MARK = re.compile(r"[(\[]?(\d{1,3}|[a-z])[.)\]]?|[*∗†‡§¶.·]+")
_LEAST_FILLED = 0.45  # of an unframed table's places

_MOST_STACKED_CELLS = 2
_SURELY_FILLED = 0.75  # of the body's cells
_MOST_WRAPPED = 0.25  # of the filled ones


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
        height = max(cell.row + cell.rows for cell in self.cells)
        return height, max(cell.column + cell.columns for cell in self.cells)

    @property
    def row_lengths(self) -> list[int]:
        """How many cells begin in each row that has any."""
        return list(Counter(cell.row for cell in self.cells).values())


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


def is_plausible(table: TableRegion, *, framed: bool) -> bool:
    height, width = table.shape
    texts = [cell.text() for cell in table.cells]
    full_rows = sum(length > 1 for length in table.row_lengths)
    if width < 2 or full_rows < 2:
        return False
    if _is_code(table.lines, texts):
        return framed and len(texts) > 0.9 * height * width and not is_number(texts[0])
    if framed:
        return True
    is_contents = width < 4 and sum("..." in text for text in texts) > 0.4 * height
    if is_contents or _is_formula(table.lines, texts) or _is_list(table):
        return False
    if _is_running_text(table.lines) or _is_text_with_side_notes(table):
        return False
    spanning = sum(cell.columns > 1 for cell in table.cells if cell.row >= table.header_rows)
    is_regular = len(texts) > _LEAST_FILLED * height * width and spanning < 0.25 * len(texts)
    return is_regular and (full_rows > 2 or width > 3 or _is_statement(table))


def is_picture_labels(table: TableRegion, images: list[Box]) -> bool:
    """Words in a picture, such as a chart's legend, make a table only if their rows are regular."""
    if not any(image.holds(table) and image.width < 3 * table.width for image in images):
        return False
    height, width = table.shape
    regular = table.row_lengths.count(width)
    return regular < 3 or (regular < 0.7 * height and height < 12)


def _is_code(lines: list[Line], texts: list[str]) -> bool:
    fixed_pitch = sum(len(line.text) for line in lines if line.mono)
    is_mostly_fixed = fixed_pitch > 0.75 * sum(len(line.text) for line in lines)
    return is_mostly_fixed and 2 * sum(map(is_number, texts)) < len(texts)


def _is_formula(lines: list[Line], texts: list[str]) -> bool:
    operators = sum(bool(_FORMULA.search(text)) for text in texts)
    mathematical = sum(any(word.math for word in line.words) for line in lines)
    is_wordless = not any(map(is_label, texts))
    return operators > 0.2 * len(texts) or (is_wordless and mathematical > 0.25 * len(lines))


def _is_text_with_side_notes(table: TableRegion) -> bool:
    """A column of prose, whose sentences run on past the few words that stand beside it."""
    passages = [cell for cell in table.cells if any(line.prose for line in cell.lines)]
    if table.shape[1] > 2 or len({cell.column for cell in passages}) != 1 or len(passages) < 3:
        return False
    right = max(line.x1 for cell in passages for line in cell.lines)
    return all(
        cell.lines[-1].x1 > right - cell.lines[-1].size and after.text()[0].islower()
        for cell, after in pairwise(passages)
    )


def _is_list(table: TableRegion) -> bool:
    """Numbered paragraphs or notes: a mark before each passage, and no heading over the marks."""
    marks = [cell for cell in table.cells if cell.column == 0]
    passages = sum(any(line.prose for line in cell.lines) for cell in table.cells)
    is_marked = all(_ITEM_MARK.fullmatch(cell.text()) for cell in marks)
    return table.shape[1] == 2 and is_marked and 2 * passages >= len(marks)


def _is_statement(table: TableRegion) -> bool:
    """A single row of labelled numbers under their headings."""
    last = [cell.text() for cell in table.cells if cell.row == table.shape[0] - 1]
    return len(last) > 2 and is_label(last[0]) and all(map(is_number, last[1:]))


def _is_running_text(lines: list[Line]) -> bool:
    """Loosely justified lines, whose wide spaces happen to stand under one another."""
    pairs = [(a, b) for row in rows_of(lines) for a, b in pairwise(row)]
    small = sum(b.text[0].islower() for _, b in pairs)
    return all(b.x0 - a.x1 < 1.6 * a.size for a, b in pairs) and 2 * small >= len(pairs)


def doubt_about(table: TableRegion) -> str:
    """Why the table's cells may be wrong, or "" if they are sure."""
    height, width = table.shape
    body = [cell for cell in table.cells if cell.row >= table.header_rows and cell.lines]
    if any(line.apart for line in table.lines):
        return "sideways headings"
    if sum(sum(is_number(x.text) for x in cell.lines) > 1 for cell in body) > _MOST_STACKED_CELLS:
        return "several numbers in one cell"
    if table.ruled:
        return ""
    if any(cell.columns > 1 and is_number(cell.text()) for cell in body):
        return "numbers that stand in no one column"
    if width > 2 and _opens_with_data(table):
        return "no headings over its numbers"
    if table.header_rows > 1:
        return "an unruled header of several rows"
    if width > 2 and len(body) < _SURELY_FILLED * (height - table.header_rows) * width:
        return "many empty cells and no grid"
    if width > 2 and sum(len(cell.lines) > 1 for cell in body) > _MOST_WRAPPED * len(body):
        return "wrapped cells and no grid"
    return ""


def _opens_with_data(table: TableRegion) -> bool:
    texts = [cell.text() for cell in table.cells if cell.row == 0 and cell.column]
    return bool(texts) and all(is_number(text) and not text.isdecimal() for text in texts)
