"""Finds the rows of wrapped text that rules, stripes or white space set off from one another.

Line by line such a row is hard to follow, since its cells differ in depth and may be centred.
"""

from collections import defaultdict
from itertools import pairwise

from pagemill.layout.lines import Line
from pagemill.layout.spelling import BULLET
from pagemill.layout.tables.table import Cell, Span, is_number

_LEAST_PARTINGS = 2
_WIDEST_LEADING = 1.5  # ems
_LEAST_WRAPS = 0.7  # of the line breaks in a row's cells


def within_rows(lines: list[list[Cell]], ruled: list[bool], columns: list[Span]) -> set[int]:
    """The indices of the lines that surely go on with the row of the line before."""
    spaced = [rule or gap for rule, gap in zip(ruled, _gaps(lines), strict=True)]
    found: set[int] = set()
    for parted in (ruled, spaced):
        if sum(parted) >= _LEAST_PARTINGS:
            starts = [0, *(at for at, is_parted in enumerate(parted, 1) if is_parted), len(lines)]
            for start, end in pairwise(starts):
                if _is_one_row(lines[start:end], columns):
                    found.update(range(start + 1, end))
    return found


def _gaps(lines: list[list[Cell]]) -> list[bool]:
    """Where there is more white above a line than between the lines of a cell."""
    steps = [b.base - a.base for stack in _stacks(lines).values() for a, b in pairwise(stack)]
    leading = sorted(steps)[len(steps) // 10] if steps else 0
    return [b[0].lines[0].base - a[0].lines[0].base > 1.15 * leading for a, b in pairwise(lines)]


def _stacks(lines: list[list[Cell]]) -> dict[int, list[Line]]:
    stacks: dict[int, list[Line]] = defaultdict(list)
    for cell in (cell for line in lines for cell in line):
        stacks[cell.column].append(cell.lines[0])
    return stacks


def _is_one_row(lines: list[list[Cell]], columns: list[Span]) -> bool:
    """Whether each column reads as one passage, under one label at most."""
    stacks = _stacks(lines)
    if len(stacks) < 2 or any(cell.columns > 1 for line in lines for cell in line):
        return False
    if any(b.base - a.base > _WIDEST_LEADING * b.size for a, b in pairwise(stacks.get(0, []))):
        return False
    breaks = []
    for column, stack in stacks.items():
        if sum(is_number(line.text) for line in stack) > 1:
            return False
        width = columns[column][1] - columns[column][0]
        breaks += [_is_wrap(a, b, stack[0], width) for a, b in pairwise(stack)]
    return sum(breaks) >= _LEAST_WRAPS * len(breaks)


def _is_wrap(line: Line, following: Line, first: Line, width: float) -> bool:
    """Whether `following` goes on with a sentence or a list, or had no room on `line`."""
    if BULLET.match(following.text) or (following.text[0].islower() and first.text[0].isupper()):
        return True
    word = following.text.partition(" ")[0]
    needed = following.width * (len(word) + 1) / len(following.text)
    is_passage = line.text.count(" ") > 1 or line.width > 6 * line.size
    return is_passage and line.width + needed > 0.95 * width
