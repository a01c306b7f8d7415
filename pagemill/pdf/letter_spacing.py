"""Closes the gaps in letter-spaced words, which PDFium takes for spaces, some or all of them."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from statistics import median_high, pstdev
from typing import NamedTuple

from pagemill.pdf.fonts import Style
from pagemill.pdf.glyphs import TOUCHING, Glyph

# In ems.
_LEAST_SPACING = 0.09  # less is the noise of rounded positions
_NARROWEST_SPACE = 0.18
_WIDE_SPACING, _WIDEST_SPACING = 0.55, 1.2  # from the first on, letters may be a table's cells
_WORD_GAP = 0.12  # more than the gap between letters
_KERN = 0.06
_SPACE = 0.3

_LEAST_GAPS = 3
_MOST_KERNED = 3  # letters that touch in spite of the spacing


class _Stretch(NamedTuple):
    """Glyphs of one line that stand alone, or in kerned pairs."""

    glyphs: list[Glyph]
    spacing: float  # the usual gap between two
    is_line: bool  # no other text stands beside it


def close_letter_spacing(glyphs: list[Glyph]) -> None:
    """Widens each letter-spaced glyph up to the next. The glyphs are upright in their frames."""
    stretches = list(_stretches(glyphs))
    are_sure = [_is_letter_spaced(stretch) for stretch in stretches]
    spacings: dict[Style, set[float]] = defaultdict(set)
    for stretch, is_sure in zip(stretches, are_sure, strict=True):
        if is_sure and stretch.is_line:
            spacings[stretch.glyphs[0].style].add(round(stretch.spacing, 2))
    for stretch, is_sure in zip(stretches, are_sure, strict=True):
        # A heading that is too short to tell may be set like a longer one.
        known = spacings[stretch.glyphs[0].style] if stretch.is_line else ()
        if is_sure or any(abs(stretch.spacing - spacing) < _KERN for spacing in known):
            _close(stretch)


def _gap(left: Glyph, right: Glyph) -> float:
    return (right.x0 - left.x1) / max(left.style.size, right.style.size, 0.1)


def _are_neighbours(left: Glyph, right: Glyph) -> bool:
    is_level = abs(left.y1 - right.y1) < 0.3 * left.style.size
    # The letters of a ligature have one box.
    return is_level and -1 < _gap(left, right) < 2 * _WIDEST_SPACING + _SPACE


def _may_be_spaced(glyph: Glyph) -> bool:
    is_alphabetic = glyph.text < "\u0590" or "\u1e00" <= glyph.text < "\u2030"
    return 0 < len(glyph.text) <= _MOST_KERNED and is_alphabetic and not glyph.style.math


def _stretches(glyphs: list[Glyph]) -> Iterator[_Stretch]:
    runs: list[list[int]] = []
    for at in (at for at, glyph in enumerate(glyphs) if _may_be_spaced(glyph)):
        if runs and runs[-1][-1] == at - 1 and _goes_on(glyphs[at - 1], glyphs[at]):
            runs[-1].append(at)
        else:
            runs.append([at])
    for run in (run for run in runs if len(run) > 2):
        start, end = run[0], run[-1] + 1
        own = glyphs[start:end]
        spacing = median_high(_gap(*pair) for pair in pairwise(own))
        if _LEAST_SPACING < spacing < _WIDEST_SPACING:
            ends = glyphs[max(start - 1, 0) : start + 1], glyphs[end - 1 : end + 1]
            yield _Stretch(own, spacing, not any(x[1:] and _are_neighbours(*x) for x in ends))


def _goes_on(left: Glyph, right: Glyph) -> bool:
    """No kern closes a gap as wide as a space, so letters that touch there are a word."""
    may_be_word = len(left.text + right.text) > 2 and _gap(left, right) > _NARROWEST_SPACE
    return left.style.font == right.style.font and _are_neighbours(left, right) and not may_be_word


def _is_letter_spaced(stretch: _Stretch) -> bool:
    """Variables, the letters of answers and a table's marks also stand alone, but spell nothing."""
    glyphs, spacing, is_line = stretch
    letters = "".join(glyph.text for glyph in glyphs if glyph.text.isalpha()).lower()
    texts = ((a, b, a.text + b.text) for a, b in pairwise(glyphs))
    pairs = [(a, b) for a, b, text in texts if len(text) == 2 and text.isalpha()]
    even = sum(abs(_gap(*pair) - spacing) < _KERN for pair in pairs)
    if len(pairs) < max(_LEAST_GAPS, len(glyphs) / 3) or 2 * even < len(pairs):
        return False
    if spacing < _NARROWEST_SPACE:
        return True
    if 5 * sum(_gap(*pair) < TOUCHING for pair in pairs) > len(pairs):
        return False
    unevenness = pstdev(b.x0 - a.x1 for a, b in pairs)
    starts, middles = pstdev(b.x0 - a.x0 for a, b in pairs), pstdev(b.x - a.x for a, b in pairs)
    if spacing > _WIDE_SPACING and min(starts, middles) < unevenness / 2:
        return False  # they stand in columns of one width
    in_sequence = sum(ord(b) - ord(a) == 1 for a, b in pairwise(letters))
    least_kinds = 3 if is_line and spacing < _WIDE_SPACING else 5
    return len(set(letters)) >= least_kinds and 2 * in_sequence < len(letters) - 1


def _close(stretch: _Stretch) -> None:
    for left, right in pairwise(stretch.glyphs):
        gap = _gap(left, right)
        right.spaced = gap > stretch.spacing + _WORD_GAP
        if gap < 2 * (stretch.spacing + _SPACE):  # a wider one is a tab
            left.x1 = max(left.x1, right.x0 - right.spaced * _SPACE * right.style.size)
