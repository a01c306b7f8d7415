"""Sets a page's footnotes apart, so that they join no sentence and make no table."""

import re
from bisect import bisect_left

from pagemill.document.geometry import Rule, Sheet
from pagemill.layout.lines import Line, body_size

_MARK = re.compile(r"\(?(\d{1,3}|[a-z])\)?|[*∗†‡§¶]{1,3}")
_RAISED_MARK = re.compile("[⁰¹²³⁴-⁹⁽*∗†‡]")
_NUMBER_MARK = re.compile(r"\d{1,3}[ .)]")
_WIDEST_TAB = 6  # ems between a mark and its note
_SMALLEST, _SMALLER = 0.6, 0.94  # a note's size, as a share of the body's


def attach_marks(lines: list[Line]) -> list[Line]:
    """Joins each raised mark to its note, from which a tab may have parted it."""
    marks = [line for line in lines if _MARK.fullmatch(line.text)]
    by_height = sorted(lines, key=lambda line: line.y)
    heights = [line.y for line in by_height]
    joined: dict[Line, Line | None] = {}
    for mark in marks:
        start, end = (bisect_left(heights, mark.y + ems * mark.size) for ems in (-0.5, 1.5))
        row = [x for x in by_height[start:end] if x is not mark and x.y_overlap(mark) > 0]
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
        if _may_be_separator(rule, sheet) and not any(_touches(rule, other) for other in rules):
            notes.update(_notes_under(rule, lines, sheet))
    return [x for x in lines if x not in notes], [x for x in lines if x in notes]


def opens_note(line: Line, before: list[Line]) -> bool:
    """Whether the line begins a note, and does not go on with the lines `before`."""
    last = before[-1]
    if _RAISED_MARK.match(line.text):
        return True
    if _RAISED_MARK.match(before[0].text):
        return line.base - last.base > 2.6 * line.size
    is_numbered = _NUMBER_MARK.match(line.text) and abs(line.x0 - before[0].x0) < 0.6 * line.size
    is_short = last.x1 < max(x.x1 for x in (*before, line)) - 6 * line.size
    return bool(is_numbered or is_short or line.base - last.base > 1.6 * line.size)


def _may_be_separator(rule: Rule, sheet: Sheet) -> bool:
    return not rule.shade and rule.width > 25 and rule.y0 > 0.12 * sheet.height


def _touches(rule: Rule, wall: Rule) -> bool:
    return bool(wall.height) and rule.x_overlap(wall) > -2 and rule.y_overlap(wall) > -2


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
