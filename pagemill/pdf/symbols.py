"""Hands the layout a page's single glyphs and bars, if the page may have a formula."""

import ctypes
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pagemill.document.geometry import Box, Word, turn
from pagemill.pdf.drawn_math import find_drawn_signs
from pagemill.pdf.glyph_table import GlyphTable
from pagemill.pdf.glyphs import GlyphReader
from pagemill.pdf.math_fonts import encoding_of, in_symbol_font
from pagemill.pdf.objects import Objects, bounds_of
from pagemill.pdf.sheet import Rule, Symbol

# Unicode's mathematical letters come as surrogates, and are what tells a font that has no name.
_MATHEMATICAL = re.compile("[\ud835\U0001d400-\U0001d7ff∑∏∫∂∇√∈∀∃]")
_MOST_GLYPHS = 30_000
_MOST_BARS = 600
_MOST_PIECES = 200
_TALLEST = 2.7  # ems: only the largest of TeX's brackets are taller
_LONGEST_PLAIN_BAR = 120  # points
_REACH = 24  # points above and below a bar
_ASSEMBLED = frozenset("()[]{}|‖∥⌊⌋⌈⌉√∫→←⏞⏟‾¯_\u0305\u0332")
_STRETCHED = frozenset("()[]{}|‖∥⟨⟩⌊⌋⌈⌉√")


def may_have_formulas(reader: GlyphReader, words: list[Word], rules: Iterable[Box]) -> bool:
    if len(reader.table) > _MOST_GLYPHS:
        return False
    # Texinfo takes the dots of its leaders from a mathematical font.
    has_signs = any(word.math and word.text.strip(".") for word in words)
    if has_signs or _MATHEMATICAL.search(reader.characters):
        return True
    signs = {(word.text[0], word.font) for word in words if "ym" in word.font}
    if any(in_symbol_font(*sign)[1] for sign in signs):
        return True
    bars = [r for r in rules if r.height < r.width < _LONGEST_PLAIN_BAR]
    if not bars:
        return False
    places = {word: at for at, word in enumerate(words)}
    words = sorted(words, key=lambda word: word.base)
    bases = [word.base for word in words]
    for bar in bars[:_MOST_BARS]:
        near = words[bisect_left(bases, bar.y - _REACH) : bisect_left(bases, bar.y + _REACH)]
        if _divides(bar, near, places):
            return True
    return False


def _divides(bar: Box, near: list[Word], places: dict[Word, int]) -> bool:
    """Whether words stand over and under it, and the wider of the two is as long as it is."""
    spanned = [word for word in near if word.x1 > bar.x0 + 1 and word.x0 < bar.x1 - 1]
    over = [word for word in spanned if 0 < (bar.y - word.base) / word.size < 0.8]
    under = [word for word in spanned if 0.4 < (word.base - bar.y) / word.size < 1.3]
    if not (over and under):
        return False
    drawn = [places[word] for word in over + under]
    if max(drawn) - min(drawn) > len(drawn) + 1:  # a table is drawn row by row
        return False
    parts, em = (Box.around(over), Box.around(under)), over[0].size
    is_centred = all(abs(part.x - bar.x) < 0.25 * em for part in parts)
    return is_centred and abs(bar.width - max(part.width for part in parts)) < 0.7 * em


class Typeset(NamedTuple):
    symbols: list[Symbol]  # in the order of drawing
    bars: list[Rule]  # that are parts of drawn signs
    objects: Objects  # the page's, without those signs


def read_typeset(
    reader: GlyphReader,
    corrections: Mapping[int, str],
    quarters: int,
    objects: Objects,
    place: Callable[[Box], Box],
) -> Typeset:
    """What is upright on the page turned so many quarters. `place` is from PDF coordinates."""
    ranked, bars = _glyphs(reader, corrections, quarters, objects), list[Rule]()
    if any("KaTeX" in font for font in {symbol.style.font for _, symbol in ranked}):
        drawn, bars, objects = find_drawn_signs(objects, ranked, place)
        ranked = sorted(drawn + ranked, key=lambda each: each[0])
    return Typeset([symbol for _, symbol in ranked], bars, objects)


def _glyphs(
    reader: GlyphReader, corrections: Mapping[int, str], quarters: int, objects: Objects
) -> list[tuple[int, Symbol]]:
    """In the order of drawing, each with its text object's place in that."""
    table, size = reader.table, (reader.table.bounds.width, reader.table.bounds.height)
    glyphs = reader.read(corrections, in_runs=False, with_unknown=True)
    rows = np.searchsorted(table.indices, [glyph.index for glyph in glyphs])
    # PDFium sorts a line's text objects from left to right.
    drawn = {ctypes.addressof(x.contents): at for at, (x, _) in enumerate(objects.text_objects)}
    ranks = [drawn.get(owner, len(drawn)) for owner in table.owners[rows].tolist()]
    found = zip(ranks, glyphs, rows.tolist(), table.boxes[rows].tolist(), strict=True)
    origins = table.origins.tolist()
    symbols, owners = [], set(table.owners.tolist())
    for rank, glyph, row, ink in sorted(found, key=lambda each: each[0]):
        style, (x, base), loose = glyph.style, origins[row], glyph.rect
        if style.direction != quarters or style.size < 1:
            continue
        if glyph.text in _ASSEMBLED and rank < len(drawn) and table.is_actual_text(row):
            ink = _whole(objects, rank, owners, table).rect
            loose = min(loose[0], ink[0]), ink[1], max(loose[2], ink[2]), ink[3]
        if quarters:
            ink, loose = turn(ink, quarters, *size), turn(loose, quarters, *size)
            x, base, _, _ = turn((x, base, x, base), quarters, *size)
        em = style.size
        if glyph.text in _STRETCHED:  # LibreOffice draws a small one taller
            pose = table.pose(row)
            em = min(em, abs(pose.a) + abs(pose.b))
        x0, y0, x1, y1 = ink
        symbol = Symbol(x0, y0, x1, y1, glyph.text, style, em, base, x, loose[2], glyph.index)
        symbols.append((rank, symbol))
        is_last = row + 1 == len(table) or table.owners[row + 1] != table.owners[row]
        if style.math and symbol.height > _TALLEST * em and is_last and not quarters:
            for handle, matrix in objects.text_objects[rank : rank + 1]:
                edge, _ = table.place(bounds_of(handle, matrix).x1, 0)
                symbols += [(rank, lost) for lost in _lost_bracket(symbol, edge)]
    return symbols


def _lost_bracket(before: Symbol, edge: float) -> Iterator[Symbol]:
    """TeX's tallest ( has the code of a space, and PDFium drops it after a gap in a text object.

    The object then reaches as far as `edge`, past the glyph that seems to be its last.
    """
    em = before.size
    if encoding_of(before.style.font)[32:33] == "(" and edge > before.x1 + 0.7 * em:
        x0, start = edge - 0.5 * em, edge - 0.75 * em
        yield replace(before, text="(", x0=x0, x1=edge, start=start, end=edge, index=-1)


def _whole(objects: Objects, rank: int, owners: set[int], table: GlyphTable) -> Box:
    """Chromium gives one character for all the pieces of a sign, and PDFium the first's box."""
    pieces: list[Box] = []
    for handle, matrix in objects.text_objects[rank : rank + _MOST_PIECES]:
        box = bounds_of(handle, matrix)
        if pieces and (ctypes.addressof(handle.contents) in owners or box.gap(pieces[-1]) > 0.5):
            break
        pieces.append(box)
    whole = Box.around(pieces)
    return Box(*table.place(whole.x0, whole.y1), *table.place(whole.x1, whole.y0))
