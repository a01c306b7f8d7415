"""Tells a table's next row from the next line of the same row."""

from itertools import pairwise

from pagemill.layout.tables.table import Cell, is_number

_UNFINISHED = ",", "-", "/", "&", " and", " or", " of", " the", " for", " in", " to", " with"


def merge_wraps(rows: list[list[Cell]], parts: list[bool], em: float) -> list[list[Cell]]:
    """Joins the lines of cells that wrap. `parts` says which lines have a rule between them."""
    steps = [b[0].lines[0].base - a[0].lines[0].base for a, b in pairwise(rows)]
    loose = max(sorted(steps)[: len(steps) * 9 // 10 + 1], default=0)
    ruled = sum(parts) >= max(2, len(rows) / 6)
    merged = rows[:1]
    for row, step, parted in zip(rows[1:], steps, parts, strict=False):
        above = {cell.column: cell for cell in merged[-1]}
        fits = all(
            cell.columns <= (above[cell.column].columns if cell.column in above else 1)
            and not any(c.column < cell.column < c.column + c.columns for c in merged[-1])
            for cell in row
        )
        spacing = {"tight": step < 0.85 * loose, "interlaced": step < 0.85 * em, "ruled": ruled}
        if parted or not fits or step > 1.7 * em or not _wraps(above, row, **spacing):
            merged.append(row)
            continue
        for cell in row:
            if cell.column in above:
                above[cell.column].lines += cell.lines
            else:
                merged[-1].append(cell)
    return merged


def _wraps(
    above: dict[int, Cell], row: list[Cell], *, tight: bool, interlaced: bool, ruled: bool
) -> bool:
    """`tight`: nearer than rows are. `interlaced`: nearer than lines are, as when cells of one
    line and of two are centred in their row. `ruled`: most rows have a rule between them."""
    pairs = [(above[cell.column], cell) for cell in row if cell.column in above]
    if interlaced and not pairs:
        return True
    texts = [(top.lines[-1].text, cell.lines[0].text) for top, cell in pairs]
    if any(is_number(a) and is_number(b) and (b[0] not in "([±" or a[0] in "([") for a, b in texts):
        return False
    goes_on = [b[0].islower() or b[0] in "([±" or a.endswith(_UNFINISHED) for a, b in texts]
    if row[0].column > 0:
        return len(pairs) == len(row) and (tight or ruled or any(goes_on) or len(row) == 1)
    if len(above) == 1 and len(row) > 1:  # a label that wraps, with its figures on its last line
        return bool(pairs) and texts[0][0][-1] != ":" and goes_on[0] and texts[0][0][0].isupper()
    if len(pairs) < len(row):
        return False
    label, rest = pairs[0][0].lines[0], pairs[0][1].lines[0]
    if label.text[0].isupper() and goes_on[0] and 0 < rest.x0 - label.x0 + 1 < 2 * rest.size:
        return True
    if len(row) < len(above):
        return all(goes_on) or (tight and (ruled or len(row) == 1 or any(goes_on))) or interlaced
    return tight and (ruled or any(goes_on))
