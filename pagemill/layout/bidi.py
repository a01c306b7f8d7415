"""Puts a line that has right-to-left text, given as it is seen, in the order that it is read."""

import re
from itertools import groupby

from pagemill.layout.pieces import Piece
from pagemill.pdf.scripts import RIGHT_TO_LEFT

# The patterns are matched on a letter for each character: R and L for letters of the two
# directions, D for a digit, and the character itself for the rest.
_NUMBER = re.compile(r"[$€£₪#]?D+(?:[-.,:/٫٬]D+)*[%٪°]?")
# Among Arabic letters, the numbers on either side of a hyphen run from right to left.
_ARABIC_NUMBER = re.compile(r"[$€£#]?D+(?:[.,:/٫٬]D+)*[%٪°]?")
_LEFT_TO_RIGHT_RUN = re.compile(r"(?:D[D.,:/-]* ?)?L(?:[^R]*[LD])?(?:\+\+|#)?")
_RIGHT_TO_LEFT_RUN = re.compile(r"R(?:[^L]*R)?")
_ARABIC = re.compile("[\u0621-\u064a\ufb50-\ufefc]")
_PAIRS = "()", "[]", "{}", "«»"
_PAIR_OF = {bracket: pair for pair in _PAIRS for bracket in pair}


def is_backwards(text: str) -> bool:
    """Whether most of its letters read from right to left."""
    return not text.isascii() and 2 * len(RIGHT_TO_LEFT.findall(text)) > sum(map(str.isalpha, text))


def to_logical(pieces: list[Piece]) -> list[Piece]:
    """Undoes Unicode's bidirectional reordering. A right-to-left piece is one glyph's text."""
    units = [
        piece._replace(text=text)
        for piece in pieces
        for text in ([piece.text] if RIGHT_TO_LEFT.search(piece.text) else piece.text)
    ]
    kinds = "".join(_kind(unit.text) for unit in units)
    is_arabic = any(_ARABIC.match(unit.text) for unit in units)
    levels = _levels(kinds, _ARABIC_NUMBER if is_arabic else _NUMBER)
    placed = list(zip(units, levels, strict=True))
    for level in (2, 1):
        runs = groupby(placed, key=lambda pair: pair[1] >= level)
        placed = [pair for turn, run in runs for pair in list(run)[:: -1 if turn else 1]]
    return _face_brackets([unit for unit, _ in placed])


def _kind(text: str) -> str:
    if RIGHT_TO_LEFT.search(text):
        return "R"
    return "L" if text.isalpha() else "D" if text.isdigit() else text


def _levels(kinds: str, number: re.Pattern[str]) -> list[int]:
    """Odd levels run from right to left."""
    letters = re.sub("[^RL]", "", kinds)
    # Latin words are common in right-to-left lines, but seldom stand at both of their ends.
    weight = 1 if letters[:1] == letters[-1:] == "L" else 2
    mostly_backwards = weight * letters.count("R") >= letters.count("L")
    levels = [int(mostly_backwards)] * len(kinds)
    if mostly_backwards:
        for run in _LEFT_TO_RIGHT_RUN.finditer(kinds):
            start, end = _with_brackets(kinds, *run.span())
            levels[start:end] = [2] * (end - start)
    else:
        for run in _RIGHT_TO_LEFT_RUN.finditer(kinds):
            levels[run.start() : run.end()] = [1] * len(run[0])
    for run in number.finditer(kinds):
        if all(levels[run.start() : run.end()]):
            levels[run.start() : run.end()] = [2] * len(run[0])
    return levels


def _with_brackets(kinds: str, start: int, end: int) -> tuple[int, int]:
    """A run that has one bracket of a pair takes in the other, if that stands next to it."""
    for pair in _PAIRS:
        if sum(map(kinds[start:end].count, pair)) % 2:
            if end < len(kinds) and kinds[end] in pair:
                end += 1
            elif start and kinds[start - 1] in pair:
                start -= 1
    return start, end


def _face_brackets(units: list[Piece]) -> list[Piece]:
    """Files disagree on which character a mirrored bracket is, so its place decides."""
    texts = [" ", *(unit.text for unit in units), " "]
    unclosed = dict.fromkeys(_PAIRS, 0)
    for at, unit in enumerate(units):
        if pair := _PAIR_OF.get(unit.text):
            starts_word, ends_word = texts[at] == " ", texts[at + 2] in " .,:;!?،؛؟"
            opens = starts_word if starts_word != ends_word else not unclosed[pair]
            unclosed[pair] = max(unclosed[pair] + (1 if opens else -1), 0)
            units[at] = unit._replace(text=pair[not opens])
    return units
