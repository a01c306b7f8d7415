"""Makes rows of the lines of a table that has no grid: its header, and the cells that wrap."""

import re
from collections import defaultdict
from itertools import pairwise
from statistics import median

from pagemill.document.geometry import Box
from pagemill.document.wording import BULLET
from pagemill.layout.lines import Line
from pagemill.layout.tables.table import CellRegion, is_number
from pagemill.pdf.sheet import Rule

_MOST_LINES = 6
_HEADING_NUMBER = re.compile(r"(19|20)\d\d([-–/]\d\d(\d\d)?)?|\(\d\d?\)")  # years, or columns
_UNFINISHED = ",", "-", "/", "&", " and", " or", " of", " the", " for", " in", " to", " with"
_WIDEST_LEADING = 1.7  # ems
_LEAST_PARTINGS = 2
_WIDEST_LABEL_LEADING = 1.5  # ems
_LEAST_WRAPS = 0.7  # of the line breaks in a row's cells

Row = list[CellRegion]
_Cells = dict[int, CellRegion]  # of one row, by column


def header_depth(rows: list[Row], parts: list[bool], rules: list[Rule]) -> int:
    """How many lines of text the header has. `parts` says which have a rule right across."""
    first_data = next((at for at, row in enumerate(rows) if _is_data(row)), len(rows))
    # Numbers under a heading that spans them, such as ages or doses, are headings too.
    has_spanner = rows[0][0].column > 0 and len(rows) > 1 and len(rows[0]) < len(rows[1]) - 1
    deepest = min(max(first_data + has_spanner, 1), _MOST_LINES)
    if ruled := [at for at, parted in enumerate(parts[:deepest], 1) if parted]:
        above, below = rows[ruled[0] - 1], rows[ruled[0]]
        spans = len(above) < len(below) and above[-1].columns > 1
        return ruled[1] if spans and len(ruled) > 1 else ruled[0]
    if first_data < len(rows):
        candidates = range(1, min(first_data, _MOST_LINES) + 1)
        if underlined := [at for at in candidates if _is_underlined(rows[at - 1], rows[at], rules)]:
            return underlined[-1]
    return _unruled_depth(rows, first_data)


def _is_data(row: Row) -> bool:
    texts = [cell.lines[0].text for cell in row if cell.column]
    numbers = [text for text in texts if is_number(text) and not _HEADING_NUMBER.fullmatch(text)]
    return row[0].column == 0 and 2 * len(numbers) > len(texts)


def _unruled_depth(rows: list[Row], first_data: int) -> int:
    depth = 1
    while depth < min(first_data, _MOST_LINES - 1, len(rows) - 1):
        row, last = rows[depth], rows[depth - 1]
        if (len(row) == 1 and row[0].column == 0) or (_is_entry(last) and _is_entry(row)):
            break
        unfinished = last[0].column > 0 and (len(last) < len(row) or row[0].column > 0)
        bold = all(cell.lines[0].bold for cell in row) and not rows[-1][-1].lines[0].bold
        if not (unfinished or bold or (row[0].column > 0 and first_data < _MOST_LINES)):
            break
        depth += 1
    return depth


def _is_entry(row: Row) -> bool:
    """As in a table of contents. Two numbers under one another are no heading of two lines."""
    page = row[-1].lines[0].text
    return row[0].column == 0 and page.isdecimal() and not _HEADING_NUMBER.fullmatch(page)


def _is_underlined(row: Row, below: Row, rules: list[Rule]) -> bool:
    """Accounts rule off the headings of their numbers, but not that of the labels."""
    headings = [cell.lines[0] for cell in row if cell.column]
    between = [rule for rule in rules if row[0].lines[0].y < rule.y0 < below[0].lines[0].y]
    underlined = sum(any(rule.x0 < line.x < rule.x1 for rule in between) for line in headings)
    return 2 * underlined > len(headings)


def widen(row: Row, below: Row, columns: list[Box], rules: list[Rule]) -> None:
    """Stretches each heading over the columns that it is underlined or centred over."""
    for at, cell in enumerate(row):
        line = cell.lines[0]
        low = row[at - 1].column + row[at - 1].columns if at else min(cell.column, 1)
        high = row[at + 1].column if at + 1 < len(row) else len(columns)
        under = (
            rule
            for rule in rules
            if line.y < rule.y0 < below[0].lines[0].y and rule.x0 < line.x < rule.x1
            if sum(rule.x0 < other.lines[0].x < rule.x1 for other in row) == 1
        )
        rule = next(under, None)
        covered = [c for c in range(low, high) if rule and rule.x0 < columns[c].x < rule.x1]
        wraps = any(
            other.column == cell.column
            and (other.lines[0].text[0].islower() or abs(other.lines[0].x0 - line.x0) < 0.5)
            and line.width < 1.5 * columns[cell.column].width
            for other in below
        )
        if not (covered or wraps) and cell.column and len(row) < len(below):
            start, end = cell.column, cell.column + cell.columns
            spans = [
                (first, last)
                for first in range(low, start + 1)
                for last in range(end - 1, high)
                if _is_centred(line, columns, first, last)
                and last - first < 1.4 * (len(columns) - 1) / sum(c.column > 0 for c in row)
            ]
            first, last = max(spans, key=lambda span: span[1] - span[0], default=(start, end - 1))
            covered = [first, last]
        if covered:
            cell.column, cell.columns = covered[0], covered[-1] - covered[0] + 1


def _is_centred(line: Line, columns: list[Box], first: int, last: int) -> bool:
    """Cells are wider than their text, on whichever side their alignment leaves room."""
    middle = (columns[first].x0 + columns[last].x1) / 2
    before = columns[first].x0 - columns[first - 1].x1 if first else 0
    after = columns[last + 1].x0 - columns[last].x1 if last + 1 < len(columns) else before
    slack = 1.2 * line.size
    if first == 1 and last + 1 == len(columns) and last > 1:
        slack += max(columns[2].x0 - columns[1].x1, 0) / 2
    return -slack - min(before, after) / 4 < line.x - middle < slack + min(before, after) / 4


def stack_header(rows: list[Row]) -> list[CellRegion]:
    """Joins the lines of each heading, and stands each under those that span it."""
    cells: list[CellRegion] = []
    for cell in (cell for row in rows for cell in row):
        over = [other for other in cells if _share_a_column(other, cell)]
        if over and (over[-1].column, over[-1].columns) == (cell.column, cell.columns):
            over[-1].lines += cell.lines
        else:
            cell.row = max((c.row + 1 for c in over), default=0)
            cells.append(cell)
    depth = max((cell.row + 1 for cell in cells), default=0)
    for cell in cells:
        under = [c.row for c in cells if c.row > cell.row and _share_a_column(c, cell)]
        cell.rows = min(under, default=depth) - cell.row
    return cells


def _share_a_column(a: CellRegion, b: CellRegion) -> bool:
    return a.column < b.column + b.columns and b.column < a.column + a.columns


def merge_wraps(rows: list[Row], parts: list[bool], columns: list[Box], em: float) -> list[Row]:
    """Joins the lines of cells that wrap. `parts` says which lines have a rule between them."""
    steps = [b[0].lines[0].base - a[0].lines[0].base for a, b in pairwise(rows)]
    pitch = _row_pitch(rows, steps)
    ruled = sum(parts) >= max(2, len(rows) / 6)
    sure = _within_rows(rows, parts, columns)
    merged = rows[:1]
    for at, (row, step, parted) in enumerate(zip(rows[1:], steps, parts, strict=False), 1):
        above = {cell.column: cell for cell in merged[-1]}
        tight, interlaced = step < 0.85 * pitch, step < 0.85 * em
        is_apart = parted or step > _WIDEST_LEADING * em or not _fits(row, above)
        opens_next = at < len(steps) and not parts[at] and _opens(row, rows[at + 1], step)
        wraps = not (is_apart or opens_next) and _wraps(above, row, tight, interlaced, ruled)
        if at not in sure and not wraps:
            merged.append(row)
            continue
        for cell in row:
            if cell.column in above:
                above[cell.column].lines += cell.lines
            else:
                merged[-1] = sorted([*merged[-1], cell], key=lambda cell: cell.column)
    return merged


def _row_pitch(rows: list[Row], steps: list[float]) -> float:
    """The usual step between rows. Two lines of numbers are surely two rows."""
    has_numbers = [any(is_number(c.lines[0].text) for c in row if c.column) for row in rows]
    sure = [step for step, pair in zip(steps, pairwise(has_numbers), strict=True) if all(pair)]
    if len(sure) > 2:
        return median(sure)
    return max(sorted(steps)[: len(steps) * 9 // 10 + 1], default=0)


def _fits(row: Row, above: _Cells) -> bool:
    """Whether each cell has a place in the row above that no wider cell takes."""
    return all(
        cell.columns <= (above[cell.column].columns if cell.column in above else 1)
        and not any(c.column < cell.column < c.column + c.columns for c in above.values())
        for cell in row
    )


def _opens(row: Row, below: Row, step_above: float) -> bool:
    """Whether the line is the start of a label whose numbers stand lower."""
    start, following = row[0].lines[0], below[0].lines[0]
    if len(row) > 1 or row[0].column or not start.text[0].isupper():
        return False
    if below[0].column:  # they are centred against its lines
        return following.base - start.base < 0.85 * min(start.size, step_above)
    return len(below) > 1 and _goes_on(row[0], following.text)


def _goes_on(cell: CellRegion, text: str) -> bool:
    """A small letter says nothing where the cells themselves begin with one."""
    is_mid_sentence = text[0].islower() and not cell.lines[0].text[0].islower()
    return is_mid_sentence or text[0] in "([±" or cell.lines[-1].text.endswith(_UNFINISHED)


def _is_next_number(before: str, text: str) -> bool:
    """Not the error or the share that is printed in brackets under a number."""
    return is_number(before) and is_number(text) and (text[0] not in "([±" or before[0] in "([")


def _wraps(above: _Cells, row: Row, tight: bool, interlaced: bool, ruled: bool) -> bool:
    """A `tight` line is nearer than rows are. An `interlaced` one is nearer than lines are, as when
    cells of one line and of two are centred. If `ruled`, most rows have a rule between them."""
    pairs = [(above[cell.column], cell) for cell in row if cell.column in above]
    if not pairs:
        return interlaced
    texts = [(top.lines[-1].text, cell.lines[0].text) for top, cell in pairs]
    if any(_is_next_number(*pair) for pair in texts):
        return False
    goes_on = [_goes_on(top, cell.lines[0].text) for top, cell in pairs]
    if row[0].column > 0:
        is_rest = tight or ruled or any(goes_on) or len(row) == 1
        return len(pairs) == len(row) and is_rest
    label, rest = pairs[0][0].lines[0], pairs[0][1].lines[0]
    if len(above) == 1 and len(row) > 1:  # a label that wraps, with its numbers on its last line
        return goes_on[0] and label.text[0].isupper() and texts[0][0][-1] != ":"
    has_own_numbers = not goes_on[0] and any(is_number(text) for _, text in texts[1:])
    if len(pairs) < len(row) or has_own_numbers:
        return False
    if label.text[0].isupper() and goes_on[0] and 0 < rest.x0 - label.x0 + 1 < 2 * rest.size:
        return True
    if len(row) == len(above):
        return tight and (ruled or any(goes_on))
    is_rest = tight and (ruled or len(row) == 1 or any(goes_on))
    return all(goes_on) or is_rest or interlaced


def _within_rows(lines: list[Row], ruled: list[bool], columns: list[Box]) -> set[int]:
    """The indices of the lines that surely go on with the row of the line before.

    Rules, stripes or white space set such rows off. Line by line they are hard to follow, since
    their cells differ in depth and may be centred.
    """
    spaced = [rule or gap for rule, gap in zip(ruled, _gaps(lines), strict=True)]
    found: set[int] = set()
    for parted in (ruled, spaced):
        if sum(parted) >= _LEAST_PARTINGS:
            starts = [0, *(at for at, is_parted in enumerate(parted, 1) if is_parted), len(lines)]
            for start, end in pairwise(starts):
                if _is_one_row(lines[start:end], columns):
                    found.update(range(start + 1, end))
    return found


def _gaps(lines: list[Row]) -> list[bool]:
    """Where there is more white above a line than between the lines of a cell."""
    steps = [b.base - a.base for stack in _stacks(lines).values() for a, b in pairwise(stack)]
    leading = sorted(steps)[len(steps) // 10] if steps else 0
    return [b[0].lines[0].base - a[0].lines[0].base > 1.15 * leading for a, b in pairwise(lines)]


def _stacks(lines: list[Row]) -> dict[int, list[Line]]:
    stacks: dict[int, list[Line]] = defaultdict(list)
    for cell in (cell for line in lines for cell in line):
        stacks[cell.column].append(cell.lines[0])
    return stacks


def _is_one_row(lines: list[Row], columns: list[Box]) -> bool:
    """Whether each column reads as one passage, under one label at most."""
    stacks = _stacks(lines)
    if len(stacks) < 2 or any(cell.columns > 1 for line in lines for cell in line):
        return False
    labels = pairwise(stacks.get(0, []))
    if any(b.base - a.base > _WIDEST_LABEL_LEADING * b.size for a, b in labels):
        return False
    breaks = []
    for column, stack in stacks.items():
        if sum(is_number(line.text) for line in stack) > 1:
            return False
        breaks += [_is_wrap(a, b, stack[0], columns[column].width) for a, b in pairwise(stack)]
    return sum(breaks) >= _LEAST_WRAPS * len(breaks)


def _is_wrap(line: Line, following: Line, first: Line, width: float) -> bool:
    """Whether `following` goes on with a sentence or a list, or had no room on `line`."""
    if BULLET.match(following.text) or (following.text[0].islower() and first.text[0].isupper()):
        return True
    word = following.text.partition(" ")[0]
    needed = following.width * (len(word) + 1) / len(following.text)
    is_passage = line.text.count(" ") > 1 or line.width > 6 * line.size
    return is_passage and line.width + needed > 0.95 * width
