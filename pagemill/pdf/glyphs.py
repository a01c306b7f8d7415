"""Reads PDFium's characters, with their places and styles."""

import ctypes
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pypdfium2.raw as raw

from pagemill.pdf.fonts import Style, Styles
from pagemill.pdf.glyph_table import unchecked
from pagemill.pdf.marked_content import Cluster, MarkedContent
from pagemill.pdf.scripts import JOINERS
from pagemill.pdf.tex import math_character, text_character
from pagemill.pdf.textmarks import Point
from pagemill.pdf.textshapes import Rect

_INVISIBLE = "\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\ufeff\uffff"
_NUMERATOR = re.compile("[⁰¹²³⁴-⁹][/⁄][₀-₉]*$")
_SYMBOL_CODES = 0xF000  # symbol fonts are given private code points, this far above their own
_TALLEST_CLUSTER = 2.5  # ems; an ActualText that is taller stands for several lines

_unicode = unchecked(raw.FPDFText_GetUnicode, ctypes.c_uint)
_object = unchecked(raw.FPDFText_GetTextObject, ctypes.c_void_p)
_loose_box = unchecked(raw.FPDFText_GetLooseCharBox, ctypes.c_int)
_ink_box = unchecked(raw.FPDFText_GetCharBox, ctypes.c_int)
_origin = unchecked(raw.FPDFText_GetCharOrigin, ctypes.c_int)


@dataclass(slots=True)
class Glyph:
    text: str
    rect: Rect  # from the top left of the page, before any turn
    style: Style
    index: int
    spaced: bool
    cluster: Cluster | None = None  # if it stands for several glyphs


class GlyphReader:
    """Owns the buffers that PDFium answers into."""

    def __init__(self, textpage: Any, bounds: Rect, marked: MarkedContent) -> None:
        self._textpage, self._bounds, self._marked = textpage, bounds, marked
        self._styles = Styles(textpage, marked)
        self._numbers = (ctypes.c_double * 4)()
        self._pointers = [ctypes.byref(self._numbers, 8 * at) for at in range(4)]

    def read(self, corrections: Mapping[int, str]) -> list[Glyph]:
        """`corrections` gives other text for the glyphs at some indices; "" leaves one out."""
        textpage, (left, bottom, right, top) = self._textpage, self._bounds
        box = (ctypes.c_float * 4)()
        glyphs: list[Glyph] = []
        spaced, owner, style, cluster = False, None, None, None
        done: set[Cluster] = set()
        for index in range(raw.FPDFText_CountChars(textpage)):
            code = _unicode(textpage, index)
            if code in (9, 32, 160):
                spaced = True
                if glyphs and "\u0900" <= glyphs[-1].text < "\u1800":
                    self._end_at_space(glyphs[-1], index)
                continue
            current = _object(textpage, index)
            if not current or code in (10, 13):
                continue
            if current != owner or style is None:
                owner, style = current, self._styles.of(index, current)
                cluster = self._cluster(current, style)
            if index in corrections:
                text = corrections[index]
            elif 57 < code < 127 and not (style.dingbats or style.math):
                text = chr(code)
            else:
                text = self._character(index, code, style, glyphs)
            if text.isspace():
                spaced = True
            elif text and not (cluster and cluster in done):
                if cluster:
                    done.add(cluster)
                    text = "".join(char for char in cluster.text if char not in _INVISIBLE)
                    text, (x0, y0, x1, y1) = " ".join(text.split()), _extent(cluster, style)
                else:
                    _loose_box(textpage, index, box)
                    x0, y1, x1, y0 = box[:]
                if x1 >= left and x0 <= right and y1 >= bottom and y0 <= top:
                    rect = x0 - left, top - y1, x1 - left, top - y0
                    glyphs.append(Glyph(text, rect, style, index, spaced, cluster))
                    spaced = False
        return glyphs

    def blank_joiners(self) -> list[tuple[str, Point]]:
        """The joiners that are the ActualText of a blank glyph, which PDFium passes over."""
        left, _, _, top = self._bounds
        found = (cluster for cluster in self._marked.clusters.values() if cluster.text in JOINERS)
        return [(x.text, (x.origin[0] - left, top - x.origin[1])) for x in found]

    def origin(self, glyph: Glyph) -> Point:
        """From the top left of the page."""
        _origin(self._textpage, glyph.index, *self._pointers[:2])
        x, y = glyph.cluster.origin if glyph.cluster else self._numbers[:2]
        return x - self._bounds[0], self._bounds[3] - y

    def _end_at_space(self, glyph: Glyph, index: int) -> None:
        """A vowel sign's ink may reach across the space that follows it."""
        if not glyph.style.direction and not raw.FPDFText_IsGenerated(self._textpage, index):
            _origin(self._textpage, index, *self._pointers[:2])
            x0, y0, x1, y1 = glyph.rect
            glyph.rect = x0, y0, min(x1, max(self._numbers[0] - self._bounds[0], x0)), y1

    def _cluster(self, owner: int, style: Style) -> Cluster | None:
        mark = self._marked.of(owner).cluster
        cluster = self._marked.clusters.get(mark) if mark else None
        if not cluster:
            return None
        x0, y0, x1, y1 = cluster.ink
        height = x1 - x0 if style.direction % 2 else y1 - y0
        return cluster if height < _TALLEST_CLUSTER * style.size else None

    def _character(self, index: int, code: int, style: Style, before: list[Glyph]) -> str:
        if style.dingbats and (code < 256 or code >> 8 << 8 == _SYMBOL_CODES):
            return style.dingbats.get(chr(code % 256)) or _unusual(code, before)
        is_raw = style.math and code and raw.FPDFText_HasUnicodeMapError(self._textpage, index) == 1
        if is_raw and (sign := math_character(code, style.font)):
            return sign
        if 48 <= code <= 57 and not style.direction:
            return self._figure(index, code - 48, style.size, before)
        if 32 < code < 127:
            return chr(code)
        if code == 2 and raw.FPDFText_IsHyphen(self._textpage, index):  # at the end of a line
            return "-"
        if code < 32 and not style.math:
            return text_character(code, self._pair(index, -2), self._pair(index, 1))
        return _unusual(code, before)

    def _pair(self, index: int, offset: int) -> str:
        """Two characters near the one at `index`."""
        places = index + offset, index + offset + 1
        return "".join(chr(min(_unicode(self._textpage, at), 0xFF)) for at in places)

    def _figure(self, index: int, value: int, size: float, before: list[Glyph]) -> str:
        """A font's own superior and inferior figures are mapped to the plain ones."""
        _ink_box(self._textpage, index, *self._pointers)
        bottom, top = self._numbers[2:]
        if 0.25 * size < top - bottom < 0.52 * size:
            _origin(self._textpage, index, *self._pointers[:2])
            base = self._numbers[1]
            if 0.2 * size < bottom - base < 0.6 * size:
                return "⁰¹²³⁴⁵⁶⁷⁸⁹"[value]
            is_inferior = bottom < base - 0.05 * size and base < top < base + 0.35 * size
            if is_inferior or _NUMERATOR.search("".join(glyph.text for glyph in before[-5:])):
                return "₀₁₂₃₄₅₆₇₈₉"[value]
        return str(value)


def _extent(cluster: Cluster, style: Style) -> Rect:
    """From where the cluster is set to where the next one is, if that follows at once."""
    if style.direction:
        return cluster.ink
    size, base, end = style.size, cluster.origin[1], cluster.ink[2]
    x, y = cluster.following
    if abs(y - base) < 0.6 * size and max(end - 0.5 * size, cluster.start) < x < end + 0.2 * size:
        end = x
    return cluster.start, base - 0.3 * size, max(end, cluster.start), base + size


def _unusual(code: int, glyphs: list[Glyph]) -> str:
    if code in (0xAD, 0xFFFE):
        return "-"
    if code > 0x10FFFF:
        return ""
    char = chr(code)
    if 0xDC00 <= code <= 0xDFFF and glyphs and "\ud800" <= glyphs[-1].text[-1] <= "\udbff":
        return (glyphs.pop().text[-1] + char).encode("utf-16", "surrogatepass").decode("utf-16")
    return "" if code < 160 or char in _INVISIBLE else char
