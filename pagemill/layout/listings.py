"""Keeps the rows of a numbered listing whole, so that its numbers make no table and no column."""

from bisect import bisect_left
from collections import defaultdict
from itertools import takewhile

from pagemill.document.geometry import Word
from pagemill.layout.lines import Line
from pagemill.layout.paragraphs import is_typewritten

_MOST_DIGITS = 5
_SMALLER = 0.93  # a number's size, as a share of its code's
_DEEPEST_INDENT = 20  # ems
_FIXED_PITCH = 0.7  # of a listing's characters
_LEAST_ROWS = 3  # where the numbers are as large as the code


def join_listings(lines: list[Line]) -> list[Line]:
    """The same text, with each numbered row of code as one line that is `listed`."""
    if not any(word.mono for line in lines for word in line.words):
        return lines
    by_base = sorted(lines, key=lambda line: line.base)
    bases = [line.base for line in by_base]

    def row_from(first: Line) -> list[Line]:
        start, end = (bisect_left(bases, first.base + ems * first.size) for ems in (-0.4, 0.4))
        after = (line for line in by_base[start:end] if line.x0 > first.x0)
        return [first, *sorted(after, key=lambda line: line.x0)]

    joined: dict[Line, Line | None] = {}
    for numbers in _counts([line for line in by_base if _opens_with_number(line)]):
        rows = [row_from(number) for number in numbers]
        if not _is_listing(rows, lines):
            continue
        for row in map(_code_of, rows):
            if joined.keys().isdisjoint(row):
                line = Line.joining(row)
                line.listed, line.mono, line.prose = True, True, False
                joined |= {**dict.fromkeys(row), row[0]: line}
    return [kept for line in lines if (kept := joined.get(line, line))]


def _opens_with_number(line: Line) -> bool:
    number, *rest = line.words
    is_apart = not rest or rest[0].x0 - number.x1 > 0.15 * number.size
    return number.text.isdecimal() and len(number.text) <= _MOST_DIGITS and is_apart


def _counts(lines: list[Line]) -> list[list[Line]]:
    """Runs of lines whose numbers go up by one, under one another. Prose may come between."""
    runs: list[list[Line]] = []
    awaited: dict[tuple[str, int], list[list[Line]]] = defaultdict(list)
    for line in lines:
        number = line.words[0]
        waiting = awaited[number.font, int(number.text)]
        run = next((run for run in waiting if _are_aligned(run[-1].words[0], number)), None)
        if run:
            waiting.remove(run)
        else:
            runs.append(run := [])
        run.append(line)
        awaited[number.font, int(number.text) + 1].append(run)
    return runs


def _are_aligned(first: Word, second: Word) -> bool:
    return first.x_overlap(second) > 0 and first.size == second.size


def _code_of(row: list[Line]) -> list[Line]:
    """The number and its code, without the text of another column."""
    number = row[0]
    is_bare = len(number.words) == 1 and len(row) > 1
    if is_bare and row[1].x0 - number.x1 > _DEEPEST_INDENT * row[1].size:
        return [number]
    taken = 1 + is_bare
    return [*row[:taken], *takewhile(lambda line: line.mono, row[taken:])]


def _is_listing(rows: list[list[Line]], page: list[Line]) -> bool:
    number = rows[0][0].words[0]
    code = [word for row in rows for word in [w for x in _code_of(row) for w in x.words][1:]]
    fixed = [word for word in code if word.mono]
    if sum(len(w.text) for w in fixed) <= _FIXED_PITCH * sum(len(w.text) for w in code):
        return False
    if not any(abs(row[0].words[0].base - fixed[0].base) < 0.1 * number.size for row in rows):
        return False  # the marks of footnotes
    if number.size < _SMALLER * max(word.size for word in fixed):
        return True
    # A table may also count its rows, and a pleading its typewritten lines.
    has_cells = 2 * sum(len(_code_of(row)) < len(row) for row in rows) > len(rows)
    return len(rows) >= _LEAST_ROWS and not (number.mono or has_cells or is_typewritten(page))
