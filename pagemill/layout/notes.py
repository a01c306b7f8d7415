"""Sets footnotes and side notes apart, so that they join no sentence and make no table."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from pagemill.document.geometry import Box, Word
from pagemill.document.wording import MARKER
from pagemill.layout.lines import Index, Line, body_size, partition, rows_of, split_runs
from pagemill.layout.paragraphs import PageBlock, TextBlock
from pagemill.layout.tables.table import TableRegion, is_number
from pagemill.pdf.sheet import Rule, Sheet

# Footnotes.
_MARK = re.compile(r"\(?(\d{1,3}|[a-z])\)?|[*∗†‡§¶]{1,3}")
_RAISED_MARK = re.compile("[⁰¹²³⁴-⁹⁽*∗†‡]")
_NUMBER_MARK = re.compile(r"\d{1,3}[ .)]")
_WIDEST_TAB = 6  # ems between a mark and its note
_SMALLEST, _SMALLER = 0.6, 0.94  # a note's size, as a share of the body's

# Side notes.
_BARE_NUMBER = re.compile(r"\d{1,3}")
_LEAST_FLUSH = 3  # lines of prose that mark the text's edge
_LEAST_SIDE_GAP = 0.35  # ems between a note and the text
_WIDEST_SIDE_NOTE = 0.5  # of the text's width
_NEXT_NOTE_SIZE = 1.15
_MOST_ROWS = 10  # in one note; more are a column
_MOST_FILLED = 0.6  # notes' rows for each of the text's


class _Side(NamedTuple):
    """An edge of the text, and distances outwards from it."""

    x: float
    is_right: bool

    def near(self, box: Box) -> float:
        return box.x0 - self.x if self.is_right else self.x - box.x1

    def far(self, box: Box) -> float:
        return self.near(box) + box.width


def attach_marks(lines: list[Line]) -> list[Line]:
    """Joins each raised mark to its note, from which a tab may have parted it."""
    index = Index(lines)
    joined: dict[Line, Line | None] = {}
    for mark in (line for line in lines if _MARK.fullmatch(line.text)):
        near = index.between(mark.y - 0.5 * mark.size, mark.y + 1.5 * mark.size)
        row = [line for line in near if line is not mark and line.y_overlap(mark) > 0]
        note = min(row, key=lambda line: -line.x_overlap(mark), default=None)
        if note and note not in joined and _is_mark_of(mark, note):
            joined[mark], joined[note] = None, Line.joining([mark, note])
    return [kept for line in lines if (kept := joined.get(line, line))]


def _is_mark_of(mark: Line, note: Line) -> bool:
    size = max(word.size for word in note.words)  # most of it may be in small capitals
    raised = mark.size < 0.85 * size and mark.base < note.base - 0.2 * note.size
    worded = any(map(str.isalpha, note.text)) and not note.words[0].math
    is_near = 0 < note.x0 - mark.x1 < _WIDEST_TAB * note.size
    return raised and worded and is_near and not (mark.apart or note.apart)


def split_footnotes(
    lines: list[Line], rules: list[Rule], sheet: Sheet
) -> tuple[list[Line], list[Line]]:
    """The text, and the notes: smaller type that runs from a short rule to a column's foot."""
    notes: set[Line] = set()
    for rule in rules:
        may_separate = not rule.shade and rule.width > 25 and rule.y0 > 0.12 * sheet.height
        if may_separate and not any(wall.height and rule.gap(wall) < 2 for wall in rules):
            notes.update(_notes_under(rule, lines, sheet))
    return partition(lines, lambda line: line in notes)


def opens_note(before: list[Line], line: Line) -> bool:
    """Whether the line begins a note, and does not go on with the lines `before`."""
    last = before[-1]
    if _RAISED_MARK.match(line.text):
        return True
    if _RAISED_MARK.match(before[0].text):
        return line.base - last.base > 2.6 * line.size
    is_numbered = _NUMBER_MARK.match(line.text) and abs(line.x0 - before[0].x0) < 0.6 * line.size
    is_short = last.x1 < max(x.x1 for x in (*before, line)) - 6 * line.size
    return bool(is_numbered or is_short or line.base - last.base > 1.6 * line.size)


def _notes_under(rule: Rule, lines: list[Line], sheet: Sheet) -> list[Line]:
    column = [line for line in lines if line.x_overlap(rule) > 0 and not line.apart]
    above = [line for line in column if line.y < rule.y0]
    below = sorted((line for line in column if line.y > rule.y0), key=lambda line: line.y)
    em = running_size(above)
    if not below or not em:
        return []
    first = below[0]
    is_underline = any(-0.3 * em < rule.y0 - line.y1 < 0.15 * em for line in above)
    flush = abs(rule.x0 - min(line.x0 for line in below)) < 2 * em
    if is_underline or not flush or first.y0 - rule.y0 > 3 * em:
        return []
    # The first lines may be the rest of a note from the page before.
    is_short = rule.width < 0.5 * max(line.width for line in column)
    is_rest = first.prose and (is_short or any(_RAISED_MARK.match(x.text) for x in below))
    is_marked = is_rest or _RAISED_MARK.match(first.text)
    right = max(line.x1 for line in below)
    notes = [x for x in lines if x.y > rule.y0 and rule.x0 - 2 * em < x.x < right and not x.apart]
    # A footer that was not told from the text may stand under them.
    sizes = [line.size for line in notes if line.prose or line.y < 0.9 * sheet.height]
    largest = max(sizes, default=em)
    is_one_size = largest < 1.1 * max(word.size for word in first.words)
    return notes if is_marked and is_one_size and _SMALLEST < largest / em < _SMALLER else []


def running_size(lines: list[Line]) -> float:
    """The size of the running text, or 0 if there is too little to tell it from a title."""
    prose = [line for line in lines if line.prose and not line.bold]
    size = body_size(prose)
    return size if sum(abs(line.size - size) < 0.04 * size for line in prose) >= 3 else 0


def split_side_notes(
    lines: list[Line], others: Sequence[Box], em: float
) -> tuple[list[Line], list[list[Line]]]:
    """The text, and each note's lines. `others` are the tables and figures."""
    notes: list[list[Line]] = []
    for is_right in (False, True):
        side = _edge(lines, is_right=is_right)
        if side and all(side.far(other) < em for other in others):
            lines, found = _split_side(lines, side, em)
            notes += found
    return lines, notes


def page_number_among(notes: list[list[Line]]) -> list[Line]:
    """The one note that is a bare number, as a journal may set it under its running title."""
    numbers = [note for note in notes if len(note) == 1 and _BARE_NUMBER.fullmatch(note[0].text)]
    return numbers[0] if len(numbers) == 1 else []


def place_side_notes(blocks: list[PageBlock], notes: list[list[TextBlock]]) -> list[PageBlock]:
    """Each note comes before the block that it stands beside, or else the next one."""
    places = [
        (at, box)
        for at, block in enumerate(blocks if notes else [])
        for box in ([block] if isinstance(block, TableRegion) else block.lines)
    ]
    before: list[list[PageBlock]] = [[] for _ in range(len(blocks) + 1)]
    for note in notes:
        first = note[0].lines[0]
        lower = [(max(box.y0, first.y), at) for at, box in places if box.y1 > first.y]
        before[min(lower)[1] if lower else -1] += note
    return [x for at, ahead in enumerate(before) for x in ahead + blocks[at : at + 1]]


def _edge(lines: list[Line], *, is_right: bool) -> _Side | None:
    """The outermost place at which several lines of prose begin, or end."""
    widest = max((line.width for line in lines if line.prose), default=0)
    wide = [line for line in lines if line.prose and line.width > _WIDEST_SIDE_NOTE * widest]
    ends = [line.x1 if is_right else line.x0 for line in wide]
    flush = [x for x in ends if sum(abs(x - other) < 1 for other in ends) >= _LEAST_FLUSH]
    return _Side((max if is_right else min)(flush), is_right) if flush else None


def _split_side(lines: list[Line], side: _Side, em: float) -> tuple[list[Line], list[list[Line]]]:
    text: list[Line] = []
    beside: list[Line] = []
    for line in lines:
        if side.far(line) < em or line.listed or line.apart:
            text.append(line)
            continue
        outer = [word for word in line.words if side.near(word) > _LEAST_SIDE_GAP * em]
        inner = [word for word in line.words if side.far(word) < 1]
        if len(outer) + len(inner) == len(line.words) and not _is_one_phrase(outer, inner):
            beside.append(Line.of(outer) if inner else line)
            text += [Line.of(inner)] if inner else []
        elif line.mono and side.is_right:  # code overruns the margin
            text.append(line)
        else:
            return lines, []
    notes = split_runs(map(Line.joining, rows_of(beside)), _opens_side_note)
    return (text, notes) if notes and _are_notes(notes, text) else (lines, [])


def _is_one_phrase(outer: list[Word], inner: list[Word]) -> bool:
    """Whether a line that sticks out merely has a space at the edge."""
    return bool({(w.font, w.size) for w in outer} & {(w.font, w.size) for w in inner if not w.mono})


def _opens_side_note(before: list[Line], line: Line) -> bool:
    return line.y0 - before[-1].y1 > line.size or line.size > _NEXT_NOTE_SIZE * before[-1].size


def _are_notes(notes: list[list[Line]], text: list[Line]) -> bool:
    """A list's marks, a table's first column and a narrow column also stand beside prose."""
    lines, rows = [line for note in notes for line in note], rows_of(text)
    is_wide = Box.around(lines).width > _WIDEST_SIDE_NOTE * Box.around(text).width
    if is_wide or max(map(len, notes)) > _MOST_ROWS:
        return False
    if len(lines) > _MOST_FILLED * len(rows) or 2 * sum(len(row) > 1 for row in rows) > len(rows):
        return False
    marks = sum(bool(MARKER.fullmatch(line.text)) or is_number(line.text) for line in lines)
    usual = _usual_type([line for line in text if line.prose])
    plain = sum(_usual_type([line]) == usual for line in lines)
    return 2 * max(marks, plain) < len(lines)


def _usual_type(lines: list[Line]) -> tuple[str, int] | None:
    types = Counter((word.font, round(word.size)) for line in lines for word in line.words)
    return max(types, key=types.__getitem__, default=None)
