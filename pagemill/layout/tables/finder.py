"""Finds the tables that the page marks out, by the surest sign first: a grid, tags, then rules.

Tables that only white space marks out are found later, within each column of the page.
"""

from pagemill.document.geometry import Box
from pagemill.layout.lines import Line
from pagemill.layout.tables.aligned import is_drawn_over, table_of
from pagemill.layout.tables.bands import find_bands, find_stacks, find_statements, grow
from pagemill.layout.tables.grids import find_meshes, grid_table
from pagemill.layout.tables.table import TableRegion
from pagemill.layout.tables.tagged import tagged_table
from pagemill.pdf.sheet import Rule, Sheet


def find_tables(
    lines: list[Line], rules: list[Rule], sheet: Sheet
) -> tuple[list[TableRegion], list[Line]]:
    """The tables, and the lines that are in none."""
    page = _Claims(lines, sheet.drawings)
    drawn = [rule for rule in rules if not rule.shade]
    statements = find_statements(lines, rules, sheet.drawings)
    tagged = [table for tags in sheet.tagged_tables if (table := tagged_table(tags, lines))]
    frames = [band for stack in find_stacks(drawn) for band in find_bands(stack, lines)]
    postponed = []
    for mesh in find_meshes(rules):
        table = grid_table(mesh, page.lines, rules) if page.is_free(Box.around(mesh)) else None
        if not table or _is_part_of(table, [*tagged, *statements]):
            continue
        if _is_highlight(mesh, frames):
            postponed.append(table)
        elif table.ruled or not any(map(table.holds, tagged)):
            page.claim(table)
    for table in tagged:
        page.claim(table)
    for stack in find_stacks(rules):
        for band in find_bands(stack, page.lines):
            box = grow(band, page.lines)
            inside = [line for line in page.lines if box.holds(line)]
            if inside and page.is_free(box) and not _is_part_of(box, statements):
                page.claim(table_of(inside, rules, frame=box))
    for table in [*statements, *postponed]:
        page.claim(table)
    return page.tables, page.lines


class _Claims:
    """The tables found so far, and the lines that they leave."""

    def __init__(self, lines: list[Line], drawings: list[Box]) -> None:
        self.tables: list[TableRegion] = []
        self.lines = lines
        self._drawings = drawings

    def is_free(self, box: Box) -> bool:
        return not is_drawn_over(box, self._drawings) and not any(map(box.holds, self.tables))

    def claim(self, table: TableRegion | None) -> None:
        """Takes the table's lines, unless another table has some of them."""
        if not table:
            return
        words = {word for line in table.lines for word in line.words}
        taken = [line for line in self.lines if not words.isdisjoint(line.words)]
        if words == {word for line in taken for word in line.words}:
            self.tables.append(table)
            self.lines = [line for line in self.lines if words.isdisjoint(line.words)]


def _is_highlight(mesh: list[Rule], frames: list[Box]) -> bool:
    """Whether it is only some shaded cells of a table that level rules mark out."""
    box = Box.around(mesh)
    is_shading = all(rule.shade for rule in mesh if rule.height)
    return is_shading and any(f.holds(box) and box.height < 0.6 * f.height for f in frames)


def _is_part_of(box: Box, tables: list[TableRegion]) -> bool:
    """Whether the box lies in one of the tables, and leaves out that table's labels."""
    labels = (
        [line for cell in table.cells if not cell.column for line in cell.lines]
        for table in tables
        if table.holds(box)
    )
    return any(2 * sum(line.x1 < box.x0 for line in lines) > len(lines) for lines in labels)
