"""Tells a table's next row from the next line of the same row."""

from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from pagemill.layout.tables.row_bands import within_rows
from pagemill.layout.tables.table import Cell, Span, is_number

Row = list[Cell]

_UNFINISHED = ",", "-", "/", "&", " and", " or", " of", " the", " for", " in", " to", " with"
_WIDEST_LEADING = 1.7  # ems


@dataclass(frozen=True, slots=True)
class _Spacing:
    """How a line stands to the one before."""

    tight: bool  # nearer than rows are
    interlaced: bool  # nearer than lines are, as when cells of one line and of two are centred
    ruled: bool  # most rows have a rule between them


def merge_wraps(rows: list[Row], parts: list[bool], columns: list[Span], em: float) -> list[Row]:
    """Joins the lines of cells that wrap. `parts` says which lines have a rule between them."""
    steps = [b[0].lines[0].base - a[0].lines[0].base for a, b in pairwise(rows)]
    pitch = _row_pitch(rows, steps)
    ruled = sum(parts) >= max(2, len(rows) / 6)
    sure = within_rows(rows, parts, columns)
    merged = rows[:1]
    for at, (row, step, parted) in enumerate(zip(rows[1:], steps, parts, strict=False), 1):
        above = {cell.column: cell for cell in merged[-1]}
        spacing = _Spacing(step < 0.85 * pitch, step < 0.85 * em, ruled)
        is_apart = parted or step > _WIDEST_LEADING * em or not _fits(row, above)
        opens_next = at < len(steps) and not parts[at] and _opens(row, rows[at + 1], step)
        if at not in sure and (is_apart or opens_next or not _wraps(above, row, spacing)):
            merged.append(row)
            continue
        for cell in row:
            if cell.column in above:
                above[cell.column].lines += cell.lines
            else:
                merged[-1] = sorted([*merged[-1], cell], key=lambda cell: cell.column)
    return merged


def _row_pitch(rows: list[Row], steps: list[float]) -> float:
    """The usual step between rows. Two lines of figures are surely two rows."""
    has_figures = [any(is_number(c.lines[0].text) for c in row if c.column) for row in rows]
    sure = [step for step, pair in zip(steps, pairwise(has_figures), strict=True) if all(pair)]
    if len(sure) > 2:
        return median(sure)
    return max(sorted(steps)[: len(steps) * 9 // 10 + 1], default=0)


def _fits(row: Row, above: dict[int, Cell]) -> bool:
    """Whether each cell has a place in the row above that no wider cell takes."""
    return all(
        cell.columns <= (above[cell.column].columns if cell.column in above else 1)
        and not any(c.column < cell.column < c.column + c.columns for c in above.values())
        for cell in row
    )


def _opens(row: Row, below: Row, step_above: float) -> bool:
    """Whether the line is the start of a label whose figures stand lower."""
    start, following = row[0].lines[0], below[0].lines[0]
    if len(row) > 1 or row[0].column or not start.text[0].isupper():
        return False
    if below[0].column:  # they are centred against its lines
        return following.base - start.base < 0.85 * min(start.size, step_above)
    return len(below) > 1 and _goes_on(row[0], following.text)


def _goes_on(cell: Cell, text: str) -> bool:
    """A small letter says nothing where the cells themselves begin with one."""
    is_mid_sentence = text[0].islower() and not cell.lines[0].text[0].islower()
    return is_mid_sentence or text[0] in "([±" or cell.lines[-1].text.endswith(_UNFINISHED)


def _is_next_figure(before: str, text: str) -> bool:
    """Not the error or the share that is printed in brackets under a figure."""
    return is_number(before) and is_number(text) and (text[0] not in "([±" or before[0] in "([")


def _wraps(above: dict[int, Cell], row: Row, spacing: _Spacing) -> bool:
    pairs = [(above[cell.column], cell) for cell in row if cell.column in above]
    if not pairs:
        return spacing.interlaced
    texts = [(top.lines[-1].text, cell.lines[0].text) for top, cell in pairs]
    if any(_is_next_figure(*pair) for pair in texts):
        return False
    goes_on = [_goes_on(top, cell.lines[0].text) for top, cell in pairs]
    if row[0].column > 0:
        is_rest = spacing.tight or spacing.ruled or any(goes_on) or len(row) == 1
        return len(pairs) == len(row) and is_rest
    label, rest = pairs[0][0].lines[0], pairs[0][1].lines[0]
    if len(above) == 1 and len(row) > 1:  # a label that wraps, with its figures on its last line
        return goes_on[0] and label.text[0].isupper() and texts[0][0][-1] != ":"
    has_own_figures = not goes_on[0] and any(is_number(text) for _, text in texts[1:])
    if len(pairs) < len(row) or has_own_figures:
        return False
    if label.text[0].isupper() and goes_on[0] and 0 < rest.x0 - label.x0 + 1 < 2 * rest.size:
        return True
    if len(row) == len(above):
        return spacing.tight and (spacing.ruled or any(goes_on))
    is_rest = spacing.tight and (spacing.ruled or len(row) == 1 or any(goes_on))
    return all(goes_on) or is_rest or spacing.interlaced
