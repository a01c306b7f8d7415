"""Reads PDFium's characters, with their places and styles."""

import ctypes
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pypdfium2.raw as raw
from numpy.typing import NDArray

from pagemill.document.geometry import Box, Rect
from pagemill.pdf.fonts import Cluster, Style, Styles, text_character
from pagemill.pdf.glyph_table import SPACES, GlyphTable, Mask, Rows, get_ink_box, get_unicode
from pagemill.pdf.math_fonts import MathFont
from pagemill.pdf.objects import Point
from pagemill.pdf.scripts import JOINERS

TOUCHING = 0.03  # ems between two letters

UNKNOWN = "\ufffd"

_FIRST_SHAPED = 0x590
_SMALL_DIGIT = 0.25, 0.52  # its height, in ems
_INVISIBLE = "\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\ufeff\uffff"
_NUMERATOR = re.compile("[⁰¹²³⁴-⁹][/⁄][₀-₉]*$")
_SYMBOL_CODES = 0xF000  # symbol fonts are given private code points, this far above their own
_TALLEST_CLUSTER = 2.5  # ems; an ActualText that is taller stands for several lines


@dataclass(slots=True, eq=False)
class Glyph(Box):
    """From the top left of the page, before any turn."""

    text: str
    style: Style
    index: int
    spaced: bool
    cluster: Cluster | None = None  # if it stands for several glyphs
    starts: list[float] | None = None  # each letter's left edge, if it is a run of plain ones


class GlyphReader:
    """Owns the style of each of the table's rows, and the buffers that PDFium answers into."""

    def __init__(self, table: GlyphTable, styles: Styles) -> None:
        self.table, self._textpage, self._marked = table, table.textpage, styles.marked
        self._numbers = (ctypes.c_double * 4)()
        self._pointers = [ctypes.byref(self._numbers, 8 * at) for at in range(4)]
        self._math_fonts: dict[int, MathFont] = {}
        is_first = np.diff(table.owners, prepend=0) != 0
        firsts = zip(table.indices[is_first].tolist(), table.owners[is_first].tolist(), strict=True)
        settings: dict[tuple[Style, Cluster | None], int] = {}
        numbers = []
        for index, owner in firsts:
            style = styles.of(index, owner)
            numbers.append(settings.setdefault((style, self._cluster(owner, style)), len(settings)))
        self._settings = list(settings)
        self._setting_of: Rows = np.array(numbers, np.intp)[is_first.cumsum() - 1]

    @property
    def characters(self) -> str:
        """Each that the page has, once."""
        return "".join(chr(min(code, 0x10FFFF)) for code in set(self.table.codes.tolist()))

    def read(
        self, corrections: Mapping[int, str], *, in_runs: bool, with_unknown: bool = False
    ) -> list[Glyph]:
        """`corrections` gives other text for the glyphs at some indices; "" leaves one out.

        `in_runs`, plain letters that touch come as one, which saves most of the work on a page.
        `with_unknown`, a mathematical glyph that has no character is kept, as UNKNOWN.
        """
        table, page = self.table, self.table.bounds
        left, top, right, foot = table.loose_boxes.T
        is_plain = self._is_plain & ~np.isin(table.indices, list(corrections))
        is_plain &= table.on_page(table.loose_boxes)
        rows = np.flatnonzero(~self._goes_on(is_plain & in_runs))
        ends = np.append(rows[1:], len(table))[: len(rows)]
        rects = np.column_stack([left[rows], top[rows], right[ends - 1], foot[rows]])
        columns = table.indices, is_plain, table.follows_space, self._setting_of
        letters = np.where(is_plain, table.codes, 0).astype("<u4").tobytes().decode("utf-32-le")
        starts = left.tolist()
        glyphs: list[Glyph] = []
        spaced = False
        done: set[Cluster] = set()
        for row, end, (x0, y0, x1, y1), index, plain, follows_space, setting in zip(
            *(x.tolist() for x in (rows, ends, rects, *(x[rows] for x in columns))), strict=True
        ):
            style, cluster = self._settings[setting]
            if follows_space:
                spaced = True
                if glyphs and "\u0900" <= glyphs[-1].text < "\u1800":
                    self._end_at_space(glyphs[-1], row)
            if style.drawing:
                continue
            if plain:
                text, edges = letters[row:end], starts[row:end]
                glyphs.append(Glyph(x0, y0, x1, y1, text, style, index, spaced, None, edges))
                spaced = False
                continue
            if index in corrections:
                text = corrections[index]
            else:
                text = self._character(index, row, style, glyphs)
                if with_unknown and style.math and not text:
                    text = UNKNOWN
            if text.isspace():
                spaced = True
            elif text and not (cluster and cluster in done):
                if cluster:
                    done.add(cluster)
                    text = "".join(char for char in cluster.text if char not in _INVISIBLE)
                    text, box = " ".join(text.split()), _extent(cluster, style)
                    (x0, y0), (x1, y1) = table.place(box.x0, box.y1), table.place(box.x1, box.y0)
                if x1 >= 0 and x0 <= page.width and y1 >= 0 and y0 <= page.height:
                    glyphs.append(Glyph(x0, y0, x1, y1, text, style, index, spaced, cluster))
                    spaced = False
        return glyphs

    def advances(self, letters: str) -> dict[str, dict[str, float]]:
        """The width of each of these letters in each font that has it, in ems."""
        table = self.table
        rows = np.flatnonzero(self._is_plain & np.isin(table.codes, list(map(ord, letters))))
        kinds = self._setting_of[rows] * _FIRST_SHAPED + table.codes[rows]
        rows = rows[np.unique(kinds, return_index=True)[1]]
        widths = (table.loose_boxes[rows, 2] - table.loose_boxes[rows, 0]) / self._sizes[rows]
        found: dict[str, dict[str, float]] = defaultdict(dict)
        for row, letter, width in zip(rows, table.text(rows), widths.tolist(), strict=True):
            found[self._settings[self._setting_of[row]][0].font][letter] = width
        return found

    def blank_joiners(self) -> list[tuple[str, Point]]:
        """The joiners that are the ActualText of a blank glyph, which PDFium passes over."""
        found = (cluster for cluster in self._marked.clusters.values() if cluster.text in JOINERS)
        return [(x.text, self.table.place(*x.origin)) for x in found]

    def ink(self, glyph: Glyph) -> Rect:
        return self.table.hull(np.searchsorted(self.table.indices, [glyph.index]))

    def origin(self, glyph: Glyph) -> Point:
        """From the top left of the page."""
        x, y = glyph.cluster.origin if glyph.cluster else self.table.origin(glyph.index)
        return self.table.place(x, y)

    @cached_property
    def _sizes(self) -> NDArray[np.float64]:
        return np.array([style.size for style, _ in self._settings])[self._setting_of]

    @cached_property
    def _is_plain(self) -> Mask:
        """Whether the glyph is upright, and its code is its text."""
        codes, boxes = self.table.codes, self.table.boxes
        is_ordinary = [
            style.size > 0 and not (cluster or style.direction or style.dingbats or style.math)
            for style, cluster in self._settings
        ]
        is_letter = ((codes > 32) & (codes < 127)) | ((codes >= 0xC0) & (codes < _FIRST_SHAPED))
        is_digit = (codes >= ord("0")) & (codes <= ord("9"))
        is_small = is_digit & (boxes[:, 3] - boxes[:, 1] < _SMALL_DIGIT[1] * self._sizes)
        return np.asarray(np.array(is_ordinary, np.bool_)[self._setting_of] & is_letter & ~is_small)

    def _goes_on(self, chosen: Mask) -> Mask:
        """Whether a chosen glyph touches a chosen one before it, in one style and on one line."""
        boxes, sizes = self.table.loose_boxes, self._sizes[1:]
        x0_step, _, x1_step, y_step = np.diff(boxes, axis=0).T
        touches = (
            (boxes[1:, 0] - boxes[:-1, 2] < TOUCHING * sizes) & (x0_step >= 0) & (x1_step >= 0)
        )
        is_alike = (np.diff(self._setting_of) == 0) & (np.abs(y_step) < TOUCHING * sizes)
        goes_on = chosen & ~self.table.follows_space
        goes_on[1:] &= chosen[:-1] & touches & is_alike
        goes_on[:1] = False
        return goes_on

    def _end_at_space(self, glyph: Glyph, row: int) -> None:
        """A vowel sign's ink may reach across the space that follows it, and comes before `row`."""
        for index in range(int(self.table.indices[row - 1]) + 1, int(self.table.indices[row])):
            is_space = get_unicode(self._textpage, index) in SPACES and not glyph.style.direction
            if is_space and not raw.FPDFText_IsGenerated(self._textpage, index):
                x, _ = self.table.place(*self.table.origin(index))
                glyph.x1 = min(glyph.x1, max(x, glyph.x0))

    def _cluster(self, owner: int, style: Style) -> Cluster | None:
        _, mark = self._marked.of(owner)
        cluster = self._marked.clusters.get(mark) if mark else None
        if not cluster:
            return None
        x0, y0, x1, y1 = cluster.ink
        height = x1 - x0 if style.direction % 2 else y1 - y0
        return cluster if height < _TALLEST_CLUSTER * style.size else None

    def _character(self, index: int, row: int, style: Style, before: list[Glyph]) -> str:
        code = int(self.table.codes[row])
        if style.dingbats and (code < 256 or code >> 8 << 8 == _SYMBOL_CODES):
            return style.dingbats.get(chr(code % 256)) or _unusual(code, before)
        if style.math and (sign := self._sign(row, code)):
            return sign
        if 48 <= code <= 57 and not style.direction:
            return self._digit(index, code - 48, style.size, before)
        if 32 < code < 127:
            return chr(code)
        if code == 2 and raw.FPDFText_IsHyphen(self._textpage, index):  # at the end of a line
            return "-"
        if code < 32 and not style.math:
            return text_character(code, self._pair(index, -2), self._pair(index, 1))
        return _unusual(code, before)

    def _sign(self, row: int, code: int) -> str:
        address = int(self.table.fonts[row])
        if address not in self._math_fonts:
            self._math_fonts[address] = MathFont(address)
        is_mapped = bool(code) and not self.table.is_unmapped(row)
        font = self._math_fonts[address]
        sign = font.character(code, is_mapped=is_mapped)
        if sign and is_mapped and self.table.is_actual_text(row):
            return ""
        return sign or ("" if is_mapped or code not in font.names else UNKNOWN)

    def _pair(self, index: int, offset: int) -> str:
        """Two characters near the one at `index`."""
        places = index + offset, index + offset + 1
        return "".join(chr(min(get_unicode(self._textpage, at), 0xFF)) for at in places)

    def _digit(self, index: int, value: int, size: float, before: list[Glyph]) -> str:
        """A font's own superscript and subscript digits are mapped to the plain ones."""
        get_ink_box(self._textpage, index, *self._pointers)
        bottom, top = self._numbers[2:]
        if _SMALL_DIGIT[0] * size < top - bottom < _SMALL_DIGIT[1] * size:
            _, base = self.table.origin(index)
            if 0.2 * size < bottom - base < 0.6 * size:
                return "⁰¹²³⁴⁵⁶⁷⁸⁹"[value]
            is_inferior = bottom < base - 0.05 * size and base < top < base + 0.35 * size
            if is_inferior or _NUMERATOR.search("".join(glyph.text for glyph in before[-5:])):
                return "₀₁₂₃₄₅₆₇₈₉"[value]
        return str(value)


def _extent(cluster: Cluster, style: Style) -> Box:
    """From where the cluster is set to where the next one is, if that follows at once."""
    if style.direction:
        return Box(*cluster.ink)
    size, base, end = style.size, cluster.origin[1], cluster.ink[2]
    x, y = cluster.following
    if abs(y - base) < 0.6 * size and max(end - 0.5 * size, cluster.start) < x < end + 0.2 * size:
        end = x
    return Box(cluster.start, base - 0.3 * size, max(end, cluster.start), base + size)


def _unusual(code: int, glyphs: list[Glyph]) -> str:
    if code in (0xAD, 0xFFFE):
        return "-"
    if code > 0x10FFFF:
        return ""
    char = chr(code)
    if 0xDC00 <= code <= 0xDFFF and glyphs and "\ud800" <= glyphs[-1].text[-1] <= "\udbff":
        return (glyphs.pop().text[-1] + char).encode("utf-16", "surrogatepass").decode("utf-16")
    return "" if code < 160 or char in _INVISIBLE else char
