"""Hands the layout a page's single glyphs and bars, if the page may have a formula."""

import ctypes
import re
from bisect import bisect_left
from collections.abc import Mapping

import numpy as np

from pagemill.document.geometry import Box, Word, turn
from pagemill.pdf.glyphs import GlyphReader
from pagemill.pdf.objects import Objects
from pagemill.pdf.sheet import Rule, Symbol

# Unicode's mathematical letters come as surrogates, and are what tells a font that has no name.
_MATHEMATICAL = re.compile("[\ud835\U0001d400-\U0001d7ff∑∏∫∂∇√∈∀∃]")
_MOST_GLYPHS = 30_000
_MOST_BARS = 600
_LONGEST_PLAIN_BAR = 120  # points
_REACH = 24  # points above and below a bar
_STRETCHED = frozenset("()[]{}|‖∥⟨⟩⌊⌋⌈⌉√")


def may_have_formulas(reader: GlyphReader, words: list[Word], rules: list[Rule]) -> bool:
    if len(reader.table) > _MOST_GLYPHS:
        return False
    if any(word.math for word in words) or _MATHEMATICAL.search(reader.characters):
        return True
    bars = [r for r in rules if r.height < r.width < _LONGEST_PLAIN_BAR and not r.shade]
    if not bars:
        return False
    words = sorted(words, key=lambda word: word.base)
    bases = [word.base for word in words]
    return any(
        _divides(
            bar, words[bisect_left(bases, bar.y - _REACH) : bisect_left(bases, bar.y + _REACH)]
        )
        for bar in bars[:_MOST_BARS]
    )


def _divides(bar: Rule, near: list[Word]) -> bool:
    """Whether words stand over and under it, and the wider of the two is as long as it is."""
    spanned = [word for word in near if word.x1 > bar.x0 + 1 and word.x0 < bar.x1 - 1]
    over = [word for word in spanned if 0 < (bar.y - word.base) / word.size < 0.8]
    under = [word for word in spanned if 0.4 < (word.base - bar.y) / word.size < 1.3]
    if not (over and under):
        return False
    parts, em = (Box.around(over), Box.around(under)), over[0].size
    is_centred = all(abs(part.x - bar.x) < 0.25 * em for part in parts)
    return is_centred and abs(bar.width - max(part.width for part in parts)) < 0.7 * em


def read_symbols(
    reader: GlyphReader, corrections: Mapping[int, str], quarters: int, objects: Objects
) -> list[Symbol]:
    """The glyphs that are upright on the page turned so many quarters, in the order of drawing."""
    table, size = reader.table, (reader.table.bounds.width, reader.table.bounds.height)
    glyphs = reader.read(corrections, in_runs=False, with_unknown=True)
    rows = np.searchsorted(table.indices, [glyph.index for glyph in glyphs])
    # PDFium sorts a line's text objects from left to right.
    drawn = {ctypes.addressof(x.contents): at for at, (x, _) in enumerate(objects.text_objects)}
    ranks = [drawn.get(owner, len(drawn)) for owner in table.owners[rows].tolist()]
    found = zip(ranks, glyphs, rows.tolist(), table.boxes[rows].tolist(), strict=True)
    origins = table.origins.tolist()
    symbols: list[Symbol] = []
    for _, glyph, row, ink in sorted(found, key=lambda each: each[0]):
        style, (x, base), loose = glyph.style, origins[row], glyph.rect
        if style.direction != quarters or style.size < 1:
            continue
        if quarters:
            ink, loose = turn(ink, quarters, *size), turn(loose, quarters, *size)
            x, base, _, _ = turn((x, base, x, base), quarters, *size)
        em = style.size
        if glyph.text in _STRETCHED:  # LibreOffice draws a small one taller
            pose = table.pose(row)
            em = min(em, abs(pose.a) + abs(pose.b))
        x0, y0, x1, y1 = ink
        symbols.append(
            Symbol(x0, y0, x1, y1, glyph.text, style, em, base, x, loose[2], glyph.index)
        )
    return symbols
