"""Reads the tables whose cells a tagged file states."""

import re
from collections import Counter
from itertools import count, groupby, pairwise, takewhile

from msgspec.structs import replace

from pagemill.document.geometry import Box, Word
from pagemill.document.wording import CAPTION
from pagemill.layout.lines import Line
from pagemill.layout.tables.table import CellRegion, TableRegion, is_number
from pagemill.pdf.sheet import TaggedCell, TaggedTable

_NOTE = re.compile(r"(notes?|sources?|quelle|fuente)\b ?[:.]|[*†‡¹⁽]", re.I)
_SIGNS = frozenset([*"$€£¥₹%)", ")%"])
_MOST_PLACES = 20_000
_MOST_PROSE_LINES = 12  # in a cell of paragraphs; more, and the table only lays out the page


def tagged_table(tags: TaggedTable, lines: list[Line]) -> TableRegion | None:
    """The table as a tagged PDF declares it, if the page bears that out."""
    placed = _placed(declared := tags.rows)
    boxes = {cell: own.boxes for cell, own in placed.items()}
    everything = [box for own in boxes.values() for box in own]
    if not everything:
        return None
    extent = Box.around(everything)
    if not _fill(boxes, [line for line in lines if extent.holds(line)]):
        return None
    filled = [cell for cell in boxes if cell.lines]
    # A page may have very little of a longer table.
    part = tags.part if any(cell.column for cell in placed) else None
    if (len(filled) < 4 and not part) or not _is_sound(filled):
        return None
    if not (part and part.first) and _has_loose_signs(filled):
        return None
    if any(_is_a_page(cell) for cell in filled if not placed[cell].is_one_paragraph):
        return None
    cells = _without_title_and_notes(list(boxes), is_whole=not part)
    if not any(cell.lines for cell in cells):
        return None
    headings = takewhile(lambda row: all(c.is_header for c in row if c.boxes), declared)
    header_rows = sum(any(cell.boxes for cell in row) for row in headings)
    is_usable = header_rows < len(declared) and len(cells) == len(boxes)
    extent = Box.around(line for cell in cells for line in cell.lines)
    table = TableRegion.of(extent, cells)
    table.header_rows = header_rows if header_rows and is_usable else _header_rows(table.cells)
    table.part = part and replace(part, columns=(*sorted({c.column for c in cells if c.lines}),))
    return table if part or min(table.shape) > 1 else None


def _placed(declared: list[list[TaggedCell]]) -> dict[CellRegion, TaggedCell]:
    """Each cell at its place in the grid, as in HTML. Empty if the rows differ in width."""
    if sum(cell.rows * cell.columns for row in declared for cell in row) > _MOST_PLACES:
        return {}
    cells: dict[CellRegion, TaggedCell] = {}
    taken: set[tuple[int, int]] = set()
    for row, members in enumerate(declared):
        for cell in members:
            column = next(at for at in count() if (row, at) not in taken)
            rows = min(cell.rows, len(declared) - row)
            cells[placed := CellRegion(row, column, rows, cell.columns)] = cell
            taken.update(placed.places)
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
        _deal_out(line, places)
    return True


def _deal_out(line: Line, cells: list[CellRegion]) -> None:
    """Gives each of the line's words to its cell. A line that lies in one cell stays whole."""
    if len(set(cells)) == 1:
        cells[0].lines.append(line)
        return
    for cell, group in groupby(zip(cells, line.words, strict=True), key=lambda pair: pair[0]):
        cell.lines.append(Line.of(word for _, word in group))


def _owner(word: Word | Line, owners: list[tuple[Box, CellRegion]]) -> CellRegion | None:
    def overlap(box: Box) -> float:
        return max(box.x_overlap(word), 0) * max(box.y_overlap(word) + 0.1 * word.size, 0)

    box, cell = max(owners, key=lambda owner: overlap(owner[0]), default=(word, None))
    return cell if overlap(box) else None


def _is_sound(cells: list[CellRegion]) -> bool:
    """Whether rows and columns run as they are printed."""
    stacked = Counter(cell.row for cell in cells if _is_stack_of_numbers(cell))
    if any(count > 1 for count in stacked.values()):  # several rows were typed into one
        return False
    extents = {cell: Box.around(cell.lines) for cell in cells}
    across = [(a, b) for a, b in pairwise(cells) if a.row == b.row]
    by_column = sorted(cells, key=lambda cell: (cell.column, cell.row))
    down = [(a, b) for a, b in pairwise(by_column) if a.column == b.column]
    in_rows = all(extents[a].x1 < extents[b].x0 + 1 for a, b in across)
    return in_rows and all(extents[a].y < extents[b].y0 for a, b in down)


def _has_loose_signs(cells: list[CellRegion]) -> bool:
    """Cut from their numbers only to line them up. A column of units has a heading of its own."""
    named = {x.column for x in cells if x.columns == 1 and any(map(str.isalpha, x.text()))}
    return any(x.text() in _SIGNS and x.row > 0 and x.column not in named for x in cells)


def _is_a_page(cell: CellRegion) -> bool:
    return sum(line.prose for line in cell.lines) > _MOST_PROSE_LINES


def _is_stack_of_numbers(cell: CellRegion) -> bool:
    """An error in brackets goes with the number above it."""
    texts = [line.text for line in cell.in_reading_order()]
    return cell.row > 0 and sum(is_number(text) and text[0] not in "([±" for text in texts) > 1


def _without_title_and_notes(cells: list[CellRegion], *, is_whole: bool) -> list[CellRegion]:
    """Its author may have put into it the caption above the table and the notes below."""
    filled = sorted((cell for cell in cells if cell.lines), key=lambda cell: cell.row)
    wide = filled if is_whole else cells
    width = max(cell.column + cell.columns for cell in wide) - min(cell.column for cell in wide)
    outside: set[int] = set()
    for ordered, opening in ((filled, CAPTION), (filled[::-1], _NOTE)):
        for cell in ordered:
            is_passage = sum(line.prose for line in cell.lines) > 1 + (opening is CAPTION)
            if cell.columns < width or not (opening.match(cell.text()) or is_passage):
                break
            outside.add(cell.row)
    return [cell for cell in cells if cell.row not in outside]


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
