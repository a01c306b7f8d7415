"""Puts a word in the place of each line that is drawn in a sentence, for the reader to fill in."""

import re
from collections import defaultdict
from dataclasses import replace

from pagemill.document.geometry import Box, Word
from pagemill.layout.lines import Index
from pagemill.pdf.sheet import Rule, Sheet

BLANK = "____"

_NUMBERS = re.compile(r"[$€£(]*\d[\d$€£().,%–-]*|[ivxl]+")
_DOT = 3.0  # points: the most that a dot, or the gap between two dashes, measures
_SHORTEST = 12.0  # points
# In ems of the word beside it.
_LEAST_WIDTH = 1.4
_DROPS = -0.12, 0.7  # below the baseline
_FARTHEST = 1.0
_SPACE = 0.25


def set_blanks(sheet: Sheet) -> Sheet:
    """The sheet with `BLANK` for each such line, lest its gap be taken for a column's."""
    strokes = _level_strokes(sheet.rules)
    if not strokes or not sheet.words:
        return sheet
    index = Index(sheet.words, lambda word: word.base)
    largest = max(word.size for word in sheet.words)
    walls = [x for x in sheet.rules if x.height > max(x.width, _DOT) and not x.shade]
    blanks: list[tuple[Word, Word]] = []  # each with the word beside it
    used: list[Box] = []
    for line in strokes:
        near = index.through(line.y - 1.5 * largest, line.y + largest)
        beside = _word_beside(line, near)
        if beside and not any(line.gap(wall) < 2 for wall in walls):
            blanks.append((_blank(line, beside, near), beside))
            used.append(line)
    if not blanks:
        return sheet
    places = Index(used)
    rules = [
        rule
        for rule in sheet.rules
        if not any(x.contains(rule, _DOT) for x in places.through(rule.y - _DOT, rule.y + _DOT))
    ]
    return replace(sheet, words=with_words(sheet.words, blanks), rules=rules)


def with_words(words: list[Word], added: list[tuple[Word, Word]]) -> list[Word]:
    """Each new word is drawn next to the one that it is paired with."""
    groups: dict[Word, list[Word]] = defaultdict(list)
    for new, beside in added:
        groups[beside].append(new)
    placed: list[Word] = []
    for word in words:
        placed += sorted([word, *groups[word]], key=lambda x: x.x0) if word in groups else [word]
    return placed


def _level_strokes(rules: list[Rule]) -> list[Box]:
    """Whole lines, of which a rule may be a dash, a dot, or the part along one cell."""
    rows: dict[int, list[Rule]] = defaultdict(list)
    for rule in rules:
        if rule.width > rule.height and (rule.width < _DOT or not rule.shade):
            rows[round(rule.y)].append(rule)
    lines: list[Box] = []
    for row in rows.values():
        start = len(lines)
        for rule in sorted(row, key=lambda rule: rule.x0):
            if lines[start:] and rule.x0 - lines[-1].x1 < _DOT:
                lines[-1].x1 = max(lines[-1].x1, rule.x1)
            else:
                lines.append(Box(*rule.rect))
    distinct: list[Box] = []  # a row of dots has an upper and a lower edge
    for line in sorted((x for x in lines if x.width > _SHORTEST), key=lambda line: line.y):
        if not any(line.y - x.y < _DOT and line.x_overlap(x) > 0 for x in distinct[-20:]):
            distinct.append(line)
    return distinct


def _word_beside(line: Box, near: list[Word]) -> Word | None:
    """The word in whose sentence the line is a blank, if it is one."""
    row = [word for word in near if _DROPS[0] < (line.y - word.base) / word.size < _DROPS[1]]
    ends = [word for word in row if line.x_overlap(word) > -_FARTHEST * word.size]
    if not ends or any(word.math or line.x_overlap(word) > 0.3 * word.size for word in ends):
        return None
    size = ends[0].size
    over = (x for x in near if line.x_overlap(x) > 0.3 * size and x.base < line.y + 0.3 * size)
    if line.width < _LEAST_WIDTH * size or any(line.y - x.base < 0.9 * size for x in over):
        return None  # it underlines something, or has been filled in
    before = max((x for x in ends if x.x < line.x), key=lambda word: word.x1, default=None)
    after = min((x for x in ends if x.x > line.x), key=lambda word: word.x0, default=None)
    if before and after:
        rest = "".join(word.text for word in row if word.x > line.x)
        return None if _NUMBERS.fullmatch(rest) else before  # a leader, as on a contents page
    # Alone, the word may be a heading with an ornament, or a label in a legend or on a scale.
    if before:
        is_phrase = sum(x.x < line.x and x.text[0].isalpha() for x in row) > 1 and not before.bold
        return before if is_phrase or before.text[-1] in ":：=?$€£#" else None
    return after if after and after.text[0].isalpha() and not after.text[0].isupper() else None


def _blank(line: Box, beside: Word, near: list[Word]) -> Word:
    row = [word for word in near if word.y_overlap(beside) > 0.5 * beside.size]
    space = _SPACE * beside.size
    ends = [x.x1 + space for x in row if x.x < line.x and x.x1 > line.x0 - _FARTHEST * x.size]
    starts = [x for x in row if x.x > line.x and x.x0 < line.x1 + _FARTHEST * x.size]
    after = min(starts, key=lambda word: word.x0, default=None)
    right = after.x0 - space if after else line.x1
    if after and after.text[0] in ".,;:!?)":
        right, after.spaced = after.x0, False
    blank = beside.neighbour(BLANK, max(ends, default=line.x0), right, spaced=True)
    blank.font, blank.mono = beside.font, beside.mono
    return blank
