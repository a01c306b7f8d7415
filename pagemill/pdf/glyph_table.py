"""Every glyph of a page, as arrays: its character, the text object that draws it, and its box.

Boxes hug the ink. They are in points, from the top left of the page before `/Rotate`.
"""

import ctypes
import math
import re
from collections import deque
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pypdfium2.raw as raw
from numpy.typing import NDArray

from pagemill.document.geometry import Box, Rect

Rows = NDArray[np.intp]  # row numbers in a GlyphTable
Mask = NDArray[np.bool_]
Boxes = NDArray[np.float64]  # x0, y0, x1, y1 in each row

SLANTED = 4  # a direction besides the four quarter turns
SPACES = [9, 32, 160]
_LINE_ENDS = [10, 13]
_BATCH = 512  # glyphs
MATH_FONT = re.compile(
    r"math|cmmi|cmb?sy|cmex|ms[ab]m|mt2?(mi|sy|ex)|[tp]xb?(mi|sy|ex)|mt[- ]?extra|Kp--M|katex"
    r"|(mn|fd)symbol|\b(eu(r[mb]|f[mb]|s[mb]|ex)|rsfs|bbm|bbold|dsrom|stmary|lasy|esint)\d|\br[tp]x(r|b)$",
    re.I,
)


def unchecked(function: Any, returns: Any) -> Any:
    """The same C function without argument checks or a release of the GIL, which cost more."""
    return ctypes.PYFUNCTYPE(returns)(ctypes.cast(function, ctypes.c_void_p).value or 0)


get_unicode = unchecked(raw.FPDFText_GetUnicode, ctypes.c_uint)
_text_object = unchecked(raw.FPDFText_GetTextObject, ctypes.c_void_p)
get_ink_box = unchecked(raw.FPDFText_GetCharBox, ctypes.c_int)
_loose_box = unchecked(raw.FPDFText_GetLooseCharBox, ctypes.c_int)
_origin = unchecked(raw.FPDFText_GetCharOrigin, ctypes.c_int)
get_matrix = unchecked(raw.FPDFText_GetMatrix, ctypes.c_int)
get_font_size = unchecked(raw.FPDFText_GetFontSize, ctypes.c_double)
_is_unmapped = unchecked(raw.FPDFText_HasUnicodeMapError, ctypes.c_int)
get_font = unchecked(raw.FPDFTextObj_GetFont, ctypes.c_void_p)


def direction_of(across: float, up: float) -> int:
    """The counter-clockwise quarter turns of a baseline, or SLANTED."""
    angle = math.degrees(math.atan2(up, across))
    quarters = round(angle / 90)
    return quarters % 4 if abs(angle - 90 * quarters) < 10 else SLANTED


class Pose(NamedTuple):
    """A glyph's origin, and the matrix from its font's ems to points, in which y runs upwards."""

    x: float
    y: float
    a: float
    b: float
    c: float
    d: float

    @property
    def size(self) -> float:
        return math.hypot(self.c, self.d)

    @property
    def quarters(self) -> int | None:
        """Its counter-clockwise quarter turns, or None if it is slanted."""
        direction = direction_of(self.a, self.b)
        return None if direction == SLANTED else direction

    def extent(self, width: float, height: float) -> tuple[float, float]:
        """The width and height on the page of a box that is given in ems."""
        across = abs(self.a) * width + abs(self.c) * height
        return across, abs(self.b) * width + abs(self.d) * height


class GlyphTable:
    """A row for each glyph, in the text layer's order. White space has none."""

    def __init__(self, textpage: Any, bounds: Box) -> None:
        self.textpage, self.bounds = textpage, bounds  # the page's, in PDF coordinates
        self._handle = ctypes.byref(textpage.contents)
        count = raw.FPDFText_CountChars(textpage)
        handles = repeat(self._handle)
        codes = np.fromiter(map(get_unicode, handles, range(count)), np.int64, count)
        is_white = np.isin(codes, SPACES + _LINE_ENDS)
        is_white[self._signs_among(np.flatnonzero(is_white).tolist())] = False
        is_space, indices = is_white & np.isin(codes, SPACES), np.flatnonzero(~is_white)
        owners = np.array([x or 0 for x in map(_text_object, handles, indices.tolist())], np.int64)
        self.indices: Rows = indices[owners != 0]  # as PDFium counts characters
        self.codes: NDArray[np.int64] = codes[self.indices]
        self.owners: NDArray[np.int64] = owners[owners != 0]  # addresses
        self.follows_space: Mask = np.diff(is_space.cumsum()[self.indices], prepend=0) > 0
        edges = self._ask(get_ink_box, ctypes.c_double, 4)  # left, right, bottom and top
        self.boxes = self._from_corner(np.nan_to_num(edges[:, [0, 3, 1, 2]]))

    def __len__(self) -> int:
        return len(self.indices)

    @cached_property
    def loose_boxes(self) -> Boxes:
        """As wide as each glyph's advance, and as tall as its font."""
        return self._from_corner(self._ask(_loose_box, ctypes.c_float, 1))

    @cached_property
    def origins(self) -> NDArray[np.float64]:
        """The x and y at which each glyph is set."""
        points = self._ask(_origin, ctypes.c_double, 2)
        return self._from_corner(points)[:, :2]

    @cached_property
    def fonts(self) -> NDArray[np.int64]:
        """The address of each glyph's font."""
        owners, inverse = np.unique(self.owners, return_inverse=True)
        fonts = [get_font(ctypes.c_void_p(owner)) or 0 for owner in owners.tolist()]
        return np.array(fonts, np.int64)[inverse]

    def centred_in(self, rect: Rect) -> Mask:
        """The glyphs whose middles lie inside it."""
        x, y = self._middles
        return np.asarray((rect[0] < x) & (x < rect[2]) & (rect[1] < y) & (y < rect[3]))

    @cached_property
    def _middles(self) -> NDArray[np.float64]:
        return (self.boxes[:, :2] + self.boxes[:, 2:]).T / 2

    @cached_property
    def is_on_page(self) -> Mask:
        return self.on_page(self.boxes)

    def on_page(self, boxes: Boxes) -> Mask:
        (x0, y0, x1, y1), page = boxes.T, self.bounds
        return np.asarray((x1 >= 0) & (y1 >= 0) & (x0 <= page.width) & (y0 <= page.height))

    def place(self, x: float, y: float) -> tuple[float, float]:
        """From PDF coordinates to the table's."""
        return x - self.bounds.x0, self.bounds.y1 - y

    def origin(self, index: int) -> tuple[float, float]:
        """Of the character at PDFium's `index`, in PDF coordinates."""
        x, y = ctypes.c_double(), ctypes.c_double()
        _origin(self.textpage, index, ctypes.byref(x), ctypes.byref(y))
        return x.value, y.value

    @cached_property
    def is_drawn(self) -> Mask:
        """Whether the glyph has a shape, and lies on the page."""
        x0, y0, x1, y1 = self.boxes.T
        return np.asarray(self.is_on_page & (x1 - x0 > 0.02) & (y1 - y0 > 0.02))

    @cached_property
    def continues(self) -> Mask:
        """Whether the row is a further letter of the ligature in the row before."""
        same = (self.boxes[1:] == self.boxes[:-1]).all(axis=1) & (np.diff(self.owners) == 0)
        return np.concatenate([[False], same])[: len(self)]

    @cached_property
    def word_numbers(self) -> Rows:
        """They rise at each space and line's end."""
        return np.cumsum(np.diff(self.indices, prepend=0) > 1)

    def text(self, rows: Rows) -> str:
        return "".join(chr(min(code, 0x10FFFF)) for code in self.codes[rows].tolist())

    def hull(self, rows: Rows | Mask) -> Rect:
        boxes = self.boxes[rows]
        x0, y0 = boxes[:, :2].min(axis=0).tolist()
        x1, y1 = boxes[:, 2:].max(axis=0).tolist()
        return x0, y0, x1, y1

    def runs(self, chosen: Mask) -> Iterator[Rows]:
        """The chosen glyphs, cut wherever another text object or an unchosen glyph comes."""
        rows = np.flatnonzero(chosen)
        cuts = (np.diff(rows) > 1) | (np.diff(self.owners[rows]) != 0)
        yield from np.split(rows, np.flatnonzero(cuts) + 1) if len(rows) else ()

    def pose(self, row: int) -> Pose:
        index, matrix = int(self.indices[row]), (ctypes.c_float * 6)()
        get_matrix(self.textpage, index, matrix)
        size = get_font_size(self.textpage, index)
        axes = matrix[0] * size, matrix[1] * size, matrix[2] * size, matrix[3] * size
        return Pose(*self.place(*self.origin(index)), *axes)

    def shade(self, row: int) -> float | None:
        """Its grey, from 0 to 255, or None if it is not painted."""
        owner = ctypes.cast(int(self.owners[row]), raw.FPDF_PAGEOBJECT)
        red, green, blue, alpha = (ctypes.c_uint(start) for start in (0, 0, 0, 255))
        raw.FPDFPageObj_GetFillColor(owner, red, green, blue, alpha)
        is_invisible = raw.FPDFTextObj_GetTextRenderMode(owner) == raw.FPDF_TEXTRENDERMODE_INVISIBLE
        grey = 0.3 * red.value + 0.59 * green.value + 0.11 * blue.value
        return None if is_invisible or not alpha.value else grey

    def is_unmapped(self, row: int) -> bool:
        """Whether the font does not say which character it is, so that `codes` has a raw code."""
        return bool(_is_unmapped(self.textpage, int(self.indices[row])) == 1)

    def is_actual_text(self, row: int) -> bool:
        """Whether the file gave the character for a whole span, so that its box is a guess."""
        owner = ctypes.cast(int(self.owners[row]), raw.FPDF_PAGEOBJECT)
        count = raw.FPDFPageObj_CountMarks(owner)
        marks = (raw.FPDFPageObj_GetMark(owner, index) for index in range(count))
        return any(raw.FPDFPageObjMark_GetParamValueType(mark, b"ActualText") for mark in marks)

    def is_line_end_hyphen(self, row: int) -> bool:
        return bool(raw.FPDFText_IsHyphen(self.textpage, int(self.indices[row])) == 1)

    def _signs_among(self, white: list[int]) -> list[int]:
        """TeX keeps some tall brackets at the codes of white space."""
        verdicts = map(_is_unmapped, repeat(self._handle), white)
        raw_codes = [index for index, verdict in zip(white, verdicts, strict=True) if verdict == 1]
        fonts = [get_font(ctypes.c_void_p(_text_object(self._handle, x))) for x in raw_codes]
        wanted = {font for font in set(fonts) if font and MATH_FONT.search(font_name(font))}
        return [index for index, font in zip(raw_codes, fonts, strict=True) if font in wanted]

    def _from_corner(self, edges: Boxes) -> Boxes:
        """From left, top, right and bottom in PDF coordinates."""
        return np.asarray((edges - (self.bounds.x0, self.bounds.y1) * 2) * (1, -1, 1, -1))

    def _ask(self, function: Any, number: Any, pointers: int) -> Boxes:
        """The four numbers that `function` gives for each glyph, through so many pointers."""
        buffer, places = _buffer(number, pointers)
        edges = np.empty((len(self), 4))
        for start in range(0, len(self), _BATCH):
            indices = self.indices[start : start + _BATCH].tolist()
            buffer.fill(0)
            deque(map(function, repeat(self._handle), indices, *places), maxlen=0)
            edges[start : start + _BATCH] = buffer[: len(indices)]
        return edges


@cache
def _buffer(number: Any, pointers: int) -> tuple[NDArray[Any], list[list[Any]]]:
    """Rows of four numbers, and pointers into each, which cost more to make than a call does."""
    memory, size = (number * (4 * _BATCH))(), ctypes.sizeof(number)
    places = [
        [ctypes.byref(memory, size * (4 * row + column)) for row in range(_BATCH)]
        for column in range(pointers)
    ]
    return np.ctypeslib.as_array(memory).reshape(-1, 4), places


def font_name(font: int) -> str:
    """With the prefix that tells one subset of a font from another."""
    name = ctypes.create_string_buffer(256)
    raw.FPDFFont_GetBaseFontName(ctypes.cast(font, raw.FPDF_FONT), name, len(name))
    return name.value.decode("latin-1")


def font_length(font: int) -> int:
    """Of its program, in bytes."""
    length = ctypes.c_size_t()
    raw.FPDFFont_GetFontData(ctypes.cast(font, raw.FPDF_FONT), None, 0, length)
    return length.value


def is_embedded(font: int) -> bool:
    return bool(raw.FPDFFont_GetIsEmbedded(ctypes.cast(font, raw.FPDF_FONT)) == 1)
