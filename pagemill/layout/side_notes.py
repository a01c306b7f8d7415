"""Takes the labels and notes in a side margin out of the rows that they stand beside."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from pagemill.document.geometry import Box, Word
from pagemill.layout.lines import Line, box_of, rows_of
from pagemill.layout.paragraphs import TextBlock
from pagemill.layout.spelling import MARKER
from pagemill.layout.tables.table import Table, is_number

_PAGE_NUMBER = re.compile(r"\d{1,3}")
_LEAST_FLUSH = 3  # lines of prose that mark the text's edge
_LEAST_GAP = 0.35  # ems between a note and the text
_WIDEST = 0.5  # of the text's width
_LARGER = 1.15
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


def split_side_notes(
    lines: list[Line], others: Sequence[Box], em: float
) -> tuple[list[Line], list[list[Line]]]:
    """The text, and each note's lines. `others` are the tables and figures."""
    notes: list[list[Line]] = []
    for is_right in (False, True):
        side = _edge(lines, is_right=is_right)
        if side and all(side.far(other) < em for other in others):
            lines, found = _split(lines, side, em)
            notes += found
    return lines, notes


def page_number_among(notes: list[list[Line]]) -> list[Line]:
    """The one note that is a bare number, as a journal may set it under its running title."""
    numbers = [note for note in notes if len(note) == 1 and _PAGE_NUMBER.fullmatch(note[0].text)]
    return numbers[0] if len(numbers) == 1 else []


def place_side_notes(
    blocks: list[TextBlock | Table], notes: list[list[TextBlock]]
) -> list[TextBlock | Table]:
    """Each note comes before the block that it stands beside, or else the next one."""
    places = [
        (at, box)
        for at, block in enumerate(blocks if notes else [])
        for box in ([block] if isinstance(block, Table) else block.lines)
    ]
    before: list[list[TextBlock | Table]] = [[] for _ in range(len(blocks) + 1)]
    for note in notes:
        first = note[0].lines[0]
        lower = [(max(box.y0, first.y), at) for at, box in places if box.y1 > first.y]
        before[min(lower)[1] if lower else -1] += note
    return [x for at, ahead in enumerate(before) for x in ahead + blocks[at : at + 1]]


def _edge(lines: list[Line], *, is_right: bool) -> _Side | None:
    """The outermost place at which several lines of prose begin, or end."""
    widest = max((line.width for line in lines if line.prose), default=0)
    wide = [line for line in lines if line.prose and line.width > _WIDEST * widest]
    ends = [line.x1 if is_right else line.x0 for line in wide]
    flush = [x for x in ends if sum(abs(x - other) < 1 for other in ends) >= _LEAST_FLUSH]
    return _Side((max if is_right else min)(flush), is_right) if flush else None


def _split(lines: list[Line], side: _Side, em: float) -> tuple[list[Line], list[list[Line]]]:
    text: list[Line] = []
    beside: list[Line] = []
    for line in lines:
        if side.far(line) < em or line.listed or line.apart:
            text.append(line)
            continue
        outer = [word for word in line.words if side.near(word) > _LEAST_GAP * em]
        inner = [word for word in line.words if side.far(word) < 1]
        if len(outer) + len(inner) == len(line.words) and not _is_one_phrase(outer, inner):
            beside.append(Line.of(outer) if inner else line)
            text += [Line.of(inner)] if inner else []
        elif line.mono and side.is_right:  # code overruns the margin
            text.append(line)
        else:
            return lines, []
    notes = _grouped(beside)
    return (text, notes) if notes and _are_notes(notes, text) else (lines, [])


def _is_one_phrase(outer: list[Word], inner: list[Word]) -> bool:
    """Whether a line that sticks out merely has a space at the edge."""
    return bool({(w.font, w.size) for w in outer} & {(w.font, w.size) for w in inner if not w.mono})


def _grouped(lines: list[Line]) -> list[list[Line]]:
    notes: list[list[Line]] = []
    for line in map(Line.joining, rows_of(lines)):
        last = notes[-1][-1] if notes else None
        if not last or line.y0 - last.y1 > line.size or line.size > _LARGER * last.size:
            notes.append([])
        notes[-1].append(line)
    return notes


def _are_notes(notes: list[list[Line]], text: list[Line]) -> bool:
    """A list's marks, a table's first column and a narrow column also stand beside prose."""
    lines, rows = [line for note in notes for line in note], rows_of(text)
    if box_of(lines).width > _WIDEST * box_of(text).width or max(map(len, notes)) > _MOST_ROWS:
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
