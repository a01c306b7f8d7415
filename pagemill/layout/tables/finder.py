"""Finds the tables that the page marks out, by the surest sign first: a grid, tags, then rules.

Tables that only white space marks out are found later, within each column of the page.
"""

from pagemill.document.geometry import Box
from pagemill.layout.lines import Line, partition
from pagemill.layout.tables.aligned import is_drawn_over, table_of
from pagemill.layout.tables.bands import find_bands, find_stacks, find_statements, grow
from pagemill.layout.tables.grids import find_meshes, grid_table, tagged_table
from pagemill.layout.tables.table import TableRegion
from pagemill.pdf.sheet import Rule, Sheet


def find_tables(
    lines: list[Line], rules: list[Rule], sheet: Sheet
) -> tuple[list[TableRegion], list[Line]]:
    """The tables, and the lines that are in none."""
    tables: list[TableRegion] = []

    def is_free(box: Box) -> bool:
        return not is_drawn_over(box, sheet.drawings) and not any(map(box.holds, tables))

    def claim(table: TableRegion) -> None:
        """Takes the table's lines, unless another table has some of them."""
        nonlocal lines
        words = {word for line in table.lines for word in line.words}
        left, taken = partition(lines, lambda line: not words.isdisjoint(line.words))
        if words == {word for line in taken for word in line.words}:
            tables.append(table)
            lines = left

    drawn = [rule for rule in rules if not rule.shade]
    statements = find_statements(lines, rules, sheet.drawings)
    tagged = [table for tags in sheet.tagged_tables if (table := tagged_table(tags, lines))]
    frames = [band for stack in find_stacks(drawn) for band in find_bands(stack, lines)]
    postponed = []
    for mesh in find_meshes(rules):
        table = grid_table(mesh, lines, rules) if is_free(Box.around(mesh)) else None
        if not table or _is_part_of(table, [*tagged, *statements]):
            continue
        if _is_highlight(mesh, frames):
            postponed.append(table)
        elif table.ruled or not any(map(table.holds, tagged)):
            claim(table)
    for table in tagged:
        claim(table)
    for stack in find_stacks(rules):
        for band in find_bands(stack, lines):
            box = grow(band, lines)
            inside = [line for line in lines if box.holds(line)]
            may_be_table = inside and is_free(box) and not _is_part_of(box, statements)
            if may_be_table and (table := table_of(inside, rules, frame=box)):
                claim(table)
    for table in [*statements, *postponed]:
        claim(table)
    return tables, lines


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
