"""Builds a table as a tagged PDF declares it, if the page bears that out."""

from collections import Counter
from itertools import count, pairwise, product, takewhile

from pagemill.document.geometry import Box, Word
from pagemill.layout.lines import Line
from pagemill.layout.tables.grids import part_shared_rows, without_title_and_notes
from pagemill.layout.tables.table import CURRENCY, SUFFIXES, CellRegion, TableRegion, deal_out
from pagemill.pdf.sheet import TaggedTable

_MOST_PLACES = 20_000
_MOST_PROSE_LINES = 12  # in one cell; more, and the table only lays out the page


def tagged_table(declared: TaggedTable, lines: list[Line]) -> TableRegion | None:
    boxes = _placed(declared)
    everything = [box for own in boxes.values() for box in own]
    if not everything:
        return None
    extent = Box.around(everything)
    if not _fill(boxes, [line for line in lines if extent.holds(line)]):
        return None
    filled = [cell for cell in boxes if cell.lines]
    if len(filled) < 4 or not _is_sound(filled):
        return None
    cells = without_title_and_notes(list(boxes))
    if not any(cell.lines for cell in cells):
        return None
    headings = takewhile(lambda row: all(c.is_header for c in row if c.boxes), declared)
    header_rows = sum(any(cell.boxes for cell in row) for row in headings)
    is_usable = header_rows < len(declared) and len(cells) == len(boxes)
    extent = Box.around(line for cell in cells for line in cell.lines)
    table = TableRegion.of(extent, cells, header_rows if is_usable else 0, ruled=True)
    table.cells = part_shared_rows(table.cells, table.header_rows)
    return table if min(table.shape) > 1 else None


def _placed(declared: TaggedTable) -> dict[CellRegion, list[Box]]:
    """Each cell at its place in the grid, as in HTML. Empty if the rows differ in width."""
    if sum(cell.rows * cell.columns for row in declared for cell in row) > _MOST_PLACES:
        return {}
    cells: dict[CellRegion, list[Box]] = {}
    taken: set[tuple[int, int]] = set()
    for row, members in enumerate(declared):
        for cell in members:
            column = next(at for at in count() if (row, at) not in taken)
            rows = min(cell.rows, len(declared) - row)
            taken.update(product(range(row, row + rows), range(column, column + cell.columns)))
            cells[CellRegion(row, column, rows, cell.columns)] = cell.boxes
    widths = Counter(row for row, _ in taken)
    return cells if len(set(widths.values())) == 1 else {}


def _fill(boxes: dict[CellRegion, list[Box]], lines: list[Line]) -> bool:
    """Gives each cell its words. False if some word inside the table belongs to no cell."""
    owners = [(box, cell) for cell, own in boxes.items() for box in own]
    for line in lines:
        near = [(box, cell) for box, cell in owners if box.y_overlap(line) > -0.3 * line.size]
        words = [line] if line.apart else line.words
        places = [cell for word in words if (cell := _owner(word, near))]
        if len(places) < len(words):
            return False
        deal_out(line, places)
    return True


def _owner(word: Word | Line, owners: list[tuple[Box, CellRegion]]) -> CellRegion | None:
    def overlap(box: Box) -> float:
        return max(box.x_overlap(word), 0) * max(box.y_overlap(word) + 0.1 * word.size, 0)

    box, cell = max(owners, key=lambda owner: overlap(owner[0]), default=(word, None))
    return cell if overlap(box) else None


def _is_sound(cells: list[CellRegion]) -> bool:
    """Whether rows and columns run as they are printed, and no cell is a mere sign or a page."""
    for cell in cells:
        is_sign = cell.text() in CURRENCY | SUFFIXES and cell.row > 0
        if is_sign or sum(line.prose for line in cell.lines) > _MOST_PROSE_LINES:
            return False
    extents = {cell: Box.around(cell.lines) for cell in cells}
    across = [(a, b) for a, b in pairwise(cells) if a.row == b.row]
    by_column = sorted(cells, key=lambda cell: (cell.column, cell.row))
    down = [(a, b) for a, b in pairwise(by_column) if a.column == b.column]
    in_rows = all(extents[a].x1 < extents[b].x0 + 1 for a, b in across)
    return in_rows and all(extents[a].y < extents[b].y0 for a, b in down)
