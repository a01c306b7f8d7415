"""Mends words that the way of drawing them has parted or misplaced."""

from collections import defaultdict
from itertools import pairwise
from statistics import median

from pagemill.document.geometry import Word
from pagemill.pdf.glyphs import TOUCHING

_USUAL_SPACE = 0.18  # ems, at the least
_LOWERED_QUOTE = 0.4, 0.9  # ems


def close_false_spaces(words: list[Word]) -> None:
    """A space that has no width, where its font's others have, only carries a kern or an accent."""
    gaps: dict[str, dict[Word, float]] = defaultdict(dict)
    seams = []
    for left, right in pairwise(words):
        if right.spaced and left.base == right.base and left.font == right.font:
            gap = gaps[right.font][right] = (right.x0 - left.x1) / right.size
            if abs(gap) < TOUCHING and _may_be_one_word(left, right):
                seams.append(right)
    usual = {font: median(gaps[font].values()) for font in {word.font for word in seams}}
    for word in seams:
        word.spaced = usual[word.font] < _USUAL_SPACE


def _may_be_one_word(left: Word, right: Word) -> bool:
    """Slanted letters, f and j overhang, and may fill a true space."""
    last, first = left.text[-1], right.text[0]
    overhangs = left.italic or left.math or last == "f" or first == "j"
    return last.isalpha() and first.islower() and not overhangs


def raise_low_quotes(words: list[Word]) -> None:
    """A font that has no „ is made to draw it by lowering its ”."""
    for quote, word in pairwise(words):
        if quote.text in ("”", '"') and abs(word.x0 - quote.x1) < 0.2 * word.size:
            drop = (quote.base - word.base) / word.size
            if _LOWERED_QUOTE[0] < drop < _LOWERED_QUOTE[1]:
                quote.text, word.spaced = "„", False
                quote.y0, quote.y1, quote.base = word.y0, word.y1, word.base
