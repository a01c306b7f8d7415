"""Says whether a table's cells were read off the page, or guessed at."""

from pagemill.layout.tables.table import Cell, Table, is_number

_MOST_STACKED_CELLS = 2
_LEAST_FILLED = 0.75  # of the body's cells
_MOST_WRAPPED = 0.25  # of the filled ones


def doubt_about(table: Table) -> str:
    """Why the table's cells may be wrong, or "" if they are sure."""
    height, width = table.shape
    body = [cell for cell in table.cells if cell.row >= table.header_rows and cell.lines]
    if any(line.apart for cell in table.cells for line in cell.lines):
        return "sideways headings"
    if sum(map(_holds_several_numbers, body)) > _MOST_STACKED_CELLS:
        return "several numbers in one cell"
    if table.ruled:
        return ""
    if any(cell.columns > 1 and is_number(cell.text()) for cell in body):
        return "numbers that stand in no one column"
    if width > 2 and _opens_with_data(table):
        return "no headings over its numbers"
    if table.header_rows > 1:
        return "an unruled header of several rows"
    if width > 2 and len(body) < _LEAST_FILLED * (height - table.header_rows) * width:
        return "many empty cells and no grid"
    if width > 2 and sum(len(cell.lines) > 1 for cell in body) > _MOST_WRAPPED * len(body):
        return "wrapped cells and no grid"
    return ""


def _opens_with_data(table: Table) -> bool:
    texts = [cell.text() for cell in table.cells if cell.row == 0 and cell.column]
    return bool(texts) and all(is_number(text) and not text.isdecimal() for text in texts)


def _holds_several_numbers(cell: Cell) -> bool:
    return sum(is_number(line.text) for line in cell.lines) > 1
