"""Finds the numbers beside the text that are no part of it: line numbers and a page number."""

from itertools import pairwise

from pagemill.document.geometry import Box, Sheet
from pagemill.layout.lines import Line, box_of, rows_of

_LEAST_NUMBERS = 4
_PLEADING_LINES = 24  # court papers number at least as many, whatever the text does
_YEARS = range(1000, 2100)


def line_numbers(lines: list[Line], em: float) -> set[Line]:
    """Numbers that count the lines of a manuscript or a pleading.

    Years, and the numbers of paragraphs or items, also count up beside the text, and they stay.
    """
    prose = [line for line in lines if line.prose]
    numbers = sorted(filter(_is_small_number, lines), key=lambda line: line.y)
    if min(len(prose), len(numbers)) <= _LEAST_NUMBERS:
        return set()
    text = box_of(prose)
    wording = [line for line in lines if not line.text.isdecimal()]
    found: set[Line] = set()
    for side in ([n for n in numbers if n.x1 < text.x0], [n for n in numbers if n.x0 > text.x1]):
        if len(side) < _LEAST_NUMBERS:
            continue
        small = side[0].size < 0.85 * em and box_of(side).x_overlap(box_of(wording)) < 0
        tall = box_of(side).height > 0.7 * text.height
        tabular = 2 * sum(len(row) > 2 for row in rows_of(lines)) > len(side)
        if (small or (tall and not tabular)) and _counts_lines(side, wording, small=small):
            found.update(side)
    return found


def _counts_lines(numbers: list[Line], wording: list[Line], *, small: bool) -> bool:
    values = [int(number.text) for number in numbers]
    steps = [b - a for a, b in pairwise(values)]
    if not small and (values[0] in _YEARS or (len(numbers) < 15 and steps[0] != 5)):
        return False
    rows = rows_of(line for line in wording if numbers[0].y0 < line.y < numbers[-1].y1)
    if steps.count(5) >= 0.8 * len(steps):
        return len(rows) > 3 * len(steps)
    if steps.count(1) < 0.8 * len(steps):
        return False
    beside = [row[0] for row in rows if any(row[0].y_overlap(n) > 0 for n in numbers)]
    mid_sentence = sum(not line.text[0].isupper() for line in beside)
    if mid_sentence > 0.25 * len(numbers):
        return True
    pitches = [b.y - a.y for a, b in pairwise(numbers)]
    is_even = max(pitches) < 1.2 * min(pitches)
    is_pleading = values[0] == 1 and len(numbers) >= _PLEADING_LINES and is_even
    one_each = len(beside) == len(rows) == len(numbers)
    return (is_pleading and not one_each) or (small and len(rows) <= 1.2 * len(numbers))


def side_page_number(lines: list[Line], tables: list[Box], sheet: Sheet, em: float) -> set[Line]:
    """A page number that stands alone in a side margin."""
    numbers = set(filter(_is_small_number, lines))
    if len(lines) - len(numbers) < 8:
        return set()
    text = box_of([*tables, *(line for line in lines if line not in numbers)])
    left, right = min(text.x0 - em, 0.09 * sheet.width), max(text.x1 + em, 0.91 * sheet.width)
    outside = {line for line in numbers if line.x1 < left or line.x0 > right}
    return outside if len(outside) == 1 else set()


def _is_small_number(line: Line) -> bool:
    return line.text.isdecimal() and len(line.text) < 5
