"""Gathers a page's glyphs into words, and mends those that the drawing parted or misplaced."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from statistics import median

from pagemill.document.geometry import ASCENT, AXIS, DESCENT, Box, Word, turn
from pagemill.pdf.fonts import Style
from pagemill.pdf.glyph_table import SLANTED
from pagemill.pdf.glyphs import TOUCHING, Glyph, GlyphReader
from pagemill.pdf.letter_spacing import close_letter_spacing
from pagemill.pdf.scripts import RIGHT_TO_LEFT, SHAPED
from pagemill.pdf.shaping import read_unshaped
from pagemill.pdf.sheet import Sheet

_SEAM = re.compile(r"([^\W\d_]|[,;])[^\W_]|[a-z.][A-Z(]")
_NARROWEST_SPACE = 0.11  # ems
_NARROW, _WIDE = "il.tI", "aenoAEN"

_SQUARE_ASCENT = 0.88  # ems of an ideograph that stand above the baseline
_USUAL_SPACE = 0.18  # ems, at the least
_LOWERED_QUOTE = 0.4, 0.9  # ems


def read_words(
    reader: GlyphReader, corrections: Mapping[int, str]
) -> tuple[dict[int, list[Word]], bool]:
    """The words by direction, each upright in its own frame; and whether they are set in columns,
    as Chinese and Japanese may be."""
    glyphs = read_unshaped(reader, corrections)
    vertical = _set_vertical(glyphs, reader)
    width, height = reader.table.bounds.width, reader.table.bounds.height
    for glyph in (glyph for glyph in glyphs if glyph.style.direction):
        turned = turn(glyph.rect, glyph.style.direction, width, height)
        glyph.x0, glyph.y0, glyph.x1, glyph.y1 = turned
    close_letter_spacing([glyph for glyph in glyphs if glyph.style.direction != SLANTED])
    found: dict[int, list[Word]] = defaultdict(list)
    by_style: dict[Style, list[Word]] = defaultdict(list)
    word, last, touching, was_shaped, was_alone = None, None, False, False, False
    for glyph in glyphs:
        text, style = glyph.text, glyph.style
        direction = style.direction
        x0, y0, x1, y1 = glyph.rect
        shaped = bool(glyph.cluster or (text >= "\u0590" and SHAPED.match(text)))
        alone = shaped and bool(RIGHT_TO_LEFT.match(text))
        goes_on = False
        if word and last and direction == SLANTED:
            glyph.spaced |= math.dist(glyph.rect[:2], last.rect[:2]) > 1.5 * style.size
            goes_on = style is last.style and not glyph.spaced
        elif word and last:
            reach = max(word.size, y1 - y0)
            gap = (x0 - word.x1) / style.size if style.size > (0 if shaped else reach / 2) else 0
            if shaped or was_shaped:  # PDFium takes the room of marks and clusters for spaces
                glyph.spaced = gap > _NARROWEST_SPACE
            elif touching and gap > _NARROWEST_SPACE and style is last.style:
                # A tight line's spaces are too narrow for PDFium, but stand out among its letters.
                glyph.spaced |= bool(_SEAM.match(word.text[-1] + text))
            elif corrections and x0 < word.x0 and abs(y1 - word.y1) < 0.3 * reach:
                glyph.spaced = False  # it goes back along the line, as a patch over a glyph does
            touching = gap < TOUCHING and text < "\u0590"
            is_next = word.x0 - 0.1 * reach <= x0 < word.x1 + 0.2 * reach
            is_level = abs(y1 - word.y1) < 0.3 * reach
            is_apart = glyph.spaced or alone or was_alone or style is not last.style
            goes_on = is_next and is_level and not is_apart
        last, was_shaped, was_alone = glyph, shaped, alone
        starts = glyph.starts or [x0] * len(text)
        is_run = bool(glyph.starts) and len(starts) > 1
        if word and goes_on:
            word.text += text
            word.x1 = max(word.x1, x1)
            word.starts += starts
            touching |= is_run
            continue
        x, base = reader.origin(glyph)
        if direction:
            base = turn((x, base) * 2, direction, width, height)[1]
        if text == "√":  # TeX's hangs below its origin, and is also used as a tick
            _, top, _, foot = turn(reader.ink(glyph), direction, width, height)
            base = max(base, (top + foot) / 2 + AXIS * style.size)
        if vertical and direction == 3:
            base = (y0 + y1) / 2 + 0.3 * style.size
        word = Word(x0, y0, x1, y1, text, style.size, base, glyph.index, glyph.spaced)
        word.font, word.bold, word.italic = style.font, style.bold, style.italic
        word.math, word.artifact, word.faint = style.math, style.artifact, style.faint
        word.starts, touching = starts, is_run
        found[direction].append(word)
        by_style[style].append(word)
    fixed = _fixed_pitch(reader.advances(_NARROW + _WIDE))
    for style, words in by_style.items():
        _measure(words, mono=style.mono or style.font in fixed)
    return {direction: _distinct(words) for direction, words in found.items()}, vertical


def _set_vertical(glyphs: list[Glyph], reader: GlyphReader) -> bool:
    """Upright ideographs that run down the page read like a page turned clockwise."""
    down = across = 0
    for first, second in pairwise(glyphs):
        if "\u3000" <= second.text < "\ua000" and not second.style.direction:
            dx, dy = second.x0 - first.x0, second.y0 - first.y0
            down += abs(dx) < 0.3 * dy < 0.5 * second.style.size
            across += abs(dy) < 0.3 * dx
    if down <= max(across, 8):
        return False
    upright = {glyph.style for glyph in glyphs if not glyph.style.direction}
    turned = {style: replace(style, direction=3) for style in upright}
    squares = {glyph for glyph in glyphs if glyph.style in upright and glyph.text >= "\u3000"}
    for glyph in squares:  # a comma's own box lies in a corner of its square
        (x, base), size = reader.origin(glyph), glyph.style.size
        if len(glyph.text) == 1 and glyph.holds(Box(x, base - size, x + size, base), size / 2):
            glyph.x0, glyph.y0 = x, base - _SQUARE_ASCENT * size
            glyph.x1, glyph.y1 = x + size, glyph.y0 + size
    for at, glyph in enumerate(glyphs):
        others = glyphs[max(at - 1, 0) : at] + glyphs[at + 1 : at + 2]
        steps = [(abs(o.x0 - glyph.x0), abs(o.y0 - glyph.y0), o.style.size) for o in others]
        in_row = any(dy < 0.3 * dx and size == glyph.style.size for dx, dy, size in steps)
        if any(dx < 0.6 * dy for dx, dy, _ in steps) or (glyph in squares and not in_row):
            glyph.style = turned.get(glyph.style, glyph.style)
    return True


def _fixed_pitch(widths: dict[str, dict[str, float]]) -> set[str]:
    """The fonts whose narrow letters are as wide as the others, whatever their names say."""
    return {
        font
        for font, found in widths.items()
        if font and found.keys() & set(_NARROW) and found.keys() & set(_WIDE)
        if max(found.values()) < 1.08 * min(found.values())
    }


def _measure(words: list[Word], *, mono: bool) -> None:
    """Gives words of one style boxes of one em, since fonts misstate their heights and sizes."""
    letters = sum(len(word.text) for word in words)
    advance = sum(word.width for word in words) / letters
    size = words[0].size
    if advance and not 0.1 * size < advance < 2.5 * size:
        size = 2 * advance
    size = max(size, 0.1)
    for word in words:
        word.mono = mono
        word.size, word.y0, word.y1 = size, word.base - ASCENT * size, word.base + DESCENT * size


def _distinct(words: list[Word]) -> list[Word]:
    """Drops words that are drawn again in place, for a shadow or for boldness."""
    seen: dict[tuple[str, int], list[Word]] = defaultdict(list)
    kept = []
    for word in words:
        twins = seen[word.text, round(word.base / word.size)]
        is_twin = bool(twins) and any(
            abs(twin.x0 - word.x0) < min(0.2 * word.size, 0.5 * word.width)
            and abs(twin.base - word.base) < 0.2 * word.size
            for twin in twins[-60:]
        )
        if word.size > 0.5 and not is_twin:
            twins.append(word)
            kept.append(word)
    return kept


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


def levelled(sheet: Sheet) -> Sheet:
    """A scan's text layer follows the skew of the paper, and guesses at sizes."""
    slopes = [
        (right.base - left.base) / (right.x0 - left.x0)
        for left, right in pairwise(sheet.words)
        if right.x0 > left.x0 + left.size and abs(right.base - left.base) < 0.4 * left.size
    ]
    if len(slopes) < 10:
        return sheet
    slope, usual = median(slopes), median(word.size for word in sheet.words)
    words = []
    for word in sheet.words:
        across = slope * (word.y - sheet.height / 2)
        base = word.base - slope * (word.x0 - sheet.width / 2)
        size = usual if 0.88 < word.size / usual < 1.17 else word.size
        level = replace(word, size=size, base=base, y0=base - ASCENT * size)
        level.x0, level.x1, level.y1 = word.x0 + across, word.x1 + across, base + DESCENT * size
        words.append(level)
    return replace(sheet, words=words, skew=slope)
