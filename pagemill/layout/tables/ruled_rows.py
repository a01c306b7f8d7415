"""Mends a grid whose rules do not match its rows: one rule for several, or a title inside."""

import re
from bisect import bisect_right
from itertools import accumulate, pairwise

from pagemill.layout.lines import Line, rows_of
from pagemill.layout.spelling import CAPTION, MARKER
from pagemill.layout.tables.table import Cell, is_number

NOTE = re.compile(r"(notes?|sources?|quelle|fuente)\b ?[:.]|[*†‡¹⁽]", re.I)
_BLANK_LINE = 1.7  # ems from baseline to baseline, beyond which lines are not of one entry


def without_title_and_notes(cells: list[Cell]) -> list[Cell]:
    """A frame often takes in the caption above the table and the notes below."""
    filled = sorted((cell for cell in cells if cell.lines), key=lambda cell: cell.row)
    width = max(cell.column + cell.columns for cell in filled) - min(c.column for c in filled)
    outside: set[int] = set()
    for ordered, opening in ((filled, CAPTION), (filled[::-1], NOTE)):
        for cell in ordered:
            is_passage = sum(line.prose for line in cell.lines) > 1 + (opening is CAPTION)
            if cell.columns < width or not (opening.match(cell.text()) or is_passage):
                break
            outside.add(cell.row)
    return [cell for cell in cells if cell.row not in outside]


def part_unruled_labels(cells: list[Cell], floors: list[float]) -> list[Cell]:
    """Where rules part only the figures' rows, gives each row the label that stands beside it."""
    parted = []
    for cell in cells:
        rows: dict[int, list[Line]] = {}
        for line in cell.lines:
            rows.setdefault(bisect_right(floors, line.y) - 1, []).append(line)
        if cell.rows > 2 and len(rows) > max(2, 0.7 * cell.rows) and _are_entries(rows, cells):
            places = range(cell.row, cell.row + cell.rows)
            parted += [Cell(at, cell.column, 1, cell.columns, rows.get(at, [])) for at in places]
        else:
            parted.append(cell)
    return parted


def _are_entries(rows: dict[int, list[Line]], cells: list[Cell]) -> bool:
    """Each begins anew, level with its row, as the lines of one tall cell do not."""
    bases = {(c.row, round(x.base)) for c in cells if c.rows == 1 for x in c.lines}
    entries = sum(
        not lines[0].text[0].islower()
        and any((at, round(x.base) + off) in bases for x in lines for off in (-1, 0, 1))
        for at, lines in rows.items()
    )
    return entries > 0.8 * len(rows)


def part_shared_rows(cells: list[Cell], header_rows: int) -> list[Cell]:
    """Parts each ruled row that holds several rows: lines of figures, or entries that wrap."""
    by_row: list[list[Cell]] = [[] for _ in range(max(cell.row + cell.rows for cell in cells))]
    for cell in sorted(cells, key=lambda cell: cell.column):
        by_row[cell.row].append(cell)
    cuts: list[list[float]] = []
    for row, own in enumerate(by_row):
        stacks = [rows_of(cell.lines) for cell in own if cell.lines and cell.rows == 1]
        is_shared = row >= header_rows and len(stacks) > 1
        cuts.append(_figure_cuts(stacks) or _entry_cuts(stacks) if is_shared else [])
    starts = [0, *accumulate(len(row) + 1 for row in cuts)]
    parted = []
    for cell in cells:
        top, bottom = starts[cell.row], starts[cell.row + cell.rows]
        pieces = _pieces(cell, cuts[cell.row])
        if len(pieces) > 1:
            parted += [
                Cell(top + at, cell.column, 1, cell.columns, x) for at, x in enumerate(pieces)
            ]
        else:
            parted.append(Cell(top, cell.column, bottom - top, cell.columns, cell.lines))
    return parted


def _pieces(cell: Cell, cuts: list[float]) -> list[list[Line]]:
    """The cell's lines between the cuts, or all as one if they are one passage."""
    pieces: list[list[Line]] = [[] for _ in range(len(cuts) + 1)]
    for line in cell.lines:
        pieces[bisect_right(cuts, line.y)].append(line)
    later = [piece[0] for piece in pieces if piece][1:]
    reads_on = all(line.text[0].islower() for line in later) and not cell.text()[:1].islower()
    return [cell.lines] if cell.rows > 1 or not later or reads_on else pieces


def _figure_cuts(stacks: list[list[list[Line]]]) -> list[float]:
    """The tops of the further rows, if most cells are stacks of as many figures."""
    figures = [rows for rows in stacks if len(rows) > 1 and all(_is_value(r[0].text) for r in rows)]
    deepest = max(figures, key=len, default=[])
    alike = sum(len(rows) == len(deepest) for rows in figures)
    if alike < 2 or 2 * alike < len(stacks):
        return []
    return [row[0].y0 for row in deepest[1:]]


def _is_value(text: str) -> bool:
    """Not the error that goes with the figure above, nor the start of a range."""
    return is_number(text) and text[0] not in "([±" and text[-1] not in ",-"


def _entry_cuts(stacks: list[list[list[Line]]]) -> list[float]:
    """Where the first cell begins a new entry after a blank line, and so do those beside it."""
    cuts = []
    for above, (label, *_) in pairwise(stacks[0]):
        if label.base - above[0].base < _BLANK_LINE * label.size or not _opens(label):
            continue
        going_on = [rows for rows in stacks[1:] if rows[-1][0].y > label.y0]
        firsts = [next(r[0] for r in rows if r[0].y > label.y0) for rows in going_on]
        level = (abs(x.base - label.base) < 0.3 * label.size and _opens(x) for x in firsts)
        had_entries = any(rows[0][0].y < label.y0 for rows in going_on)
        if had_entries and all(level):
            cuts.append(label.y0)
    return cuts


def _opens(line: Line) -> bool:
    is_item = MARKER.fullmatch(line.text.split()[0]) and not line.text[0].isalnum()
    return not (line.text[0].islower() or line.text[0] in "([" or is_item)
