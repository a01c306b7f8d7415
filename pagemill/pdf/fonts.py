"""How a text object is set: its font, size, direction and colour."""

import ctypes
import math
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import pypdfium2.raw as raw

from pagemill.pdf.glyph_table import unchecked
from pagemill.pdf.marked_content import MarkedContent
from pagemill.pdf.tex import DRAWING_FONT

SLANTED = 4  # a direction besides the four quarter turns

_BOLD = re.compile(
    r"bold|black|heavy|(?<!aca)demi|-medi$|-mediital|cmbx|cmb\d|sfbx|[-.]b[di]?\b", re.I
)
_ITALIC = re.compile(r"ital|obli|slant|(cm|sf)(bx)?(ti|sl)|sfbi|[-.](b|bold)?it?\b", re.I)
_MONO = re.compile(r"mono(?!type)|courier|consol|menlo|cmtt|sftt|txtt|typewr|nimbusmon", re.I)
_MATH = re.compile(r"math|cmmi|cmsy|cmex|ms[ab]m|mtmi|mtsy|mtex|[tp]x(mi|sy|ex)|mt-?extra", re.I)
_FORCE_BOLD = 1 << 18  # among a font descriptor's flags
_LEAST_SLANT = 0.15  # the shear that makes italics of an upright font
_PALE = 0.45  # of black's contrast with white paper

# Check boxes and ticks, by their codes in fonts that have no Unicode map.
_DINGBATS = {
    "wingdings": dict(zip("opqr¨xýþûün", "☐☐☐☐☐☒☒☑✗✓■", strict=True)),
    "wingdings2": dict(zip("£*0QSTROP", "☐☐☐☒☒☒☑✗✓", strict=True)),
}
_DINGBAT_FONT = re.compile(r"wingdings(?![- ]?3)[- ]?(2?)", re.I)

_matrix = unchecked(raw.FPDFText_GetMatrix, ctypes.c_int)
_font_size = unchecked(raw.FPDFText_GetFontSize, ctypes.c_double)
_font = unchecked(raw.FPDFTextObj_GetFont, ctypes.c_void_p)
_render_mode = unchecked(raw.FPDFTextObj_GetTextRenderMode, ctypes.c_int)
_fill_colour = unchecked(raw.FPDFPageObj_GetFillColor, ctypes.c_int)


@dataclass(frozen=True, slots=True, eq=False)
class Style:
    font: str
    size: float
    direction: int
    bold: bool
    italic: bool
    mono: bool
    math: bool
    drawing: bool  # its glyphs are pieces of lines and circles
    artifact: bool
    faint: bool
    dingbats: dict[str, str]


@lru_cache(maxsize=256)
def _rounded(*numbers: float) -> tuple[float, ...]:
    return tuple(round(number, 4) for number in numbers)


class Styles:
    """Text that is set alike gets the very same Style."""

    def __init__(self, textpage: Any, marked: MarkedContent) -> None:
        self._textpage, self._marked = textpage, marked
        self._known: dict[tuple[Any, ...], Style] = {}
        self._fonts: dict[int, tuple[str, int]] = {}
        self._matrix = (ctypes.c_float * 6)()
        self._colour = (ctypes.c_uint * 4)()
        self._channels = [ctypes.byref(self._colour, 4 * at) for at in range(4)]

    def of(self, index: int, owner: int) -> Style:
        """The style of the glyph at `index`, whose text object has the address `owner`."""
        handle = ctypes.c_void_p(owner)
        _matrix(self._textpage, index, self._matrix)
        a, b, c, d = _rounded(*self._matrix[:4])
        size = _font_size(self._textpage, index)
        font, flags = self._font(index, _font(handle))
        outlined = _render_mode(handle) == raw.FPDF_TEXTRENDERMODE_FILL_STROKE
        artifact, faint = self._marked.of(owner).artifact, self._is_faint(handle)
        key = font, size, a, b, c, d, outlined, artifact, faint
        if key not in self._known:
            angle = math.degrees(math.atan2(b * size, a * size))
            quarters = round(angle / 90)
            area = abs(a * d - b * c)
            dingbats = _DINGBAT_FONT.search(font)
            self._known[key] = Style(
                font=font,
                size=abs(size) * area / (math.hypot(a, b) or 1),
                direction=quarters % 4 if abs(angle - 90 * quarters) < 10 else SLANTED,
                bold=outlined or bool(_BOLD.search(font) or flags & _FORCE_BOLD),
                italic=bool(_ITALIC.search(font)) or a * c + b * d > _LEAST_SLANT * area,
                mono=bool(_MONO.search(font)),
                math=bool(_MATH.search(font)),
                drawing=bool(DRAWING_FONT.search(font)),
                artifact=artifact,
                faint=faint,
                dingbats=_DINGBATS[f"wingdings{dingbats[1]}"] if dingbats else {},
            )
        return self._known[key]

    def _font(self, index: int, address: int) -> tuple[str, int]:
        if address not in self._fonts:
            name, flags = ctypes.create_string_buffer(256), ctypes.c_int()
            raw.FPDFText_GetFontInfo(self._textpage, index, name, len(name), flags)
            self._fonts[address] = name.value.decode("latin-1").rpartition("+")[2], flags.value
        return self._fonts[address]

    def _is_faint(self, handle: ctypes.c_void_p) -> bool:
        if not _fill_colour(handle, *self._channels):
            return False
        red, green, blue, alpha = self._colour[:]
        return bool((255 - min(red, green, blue)) * alpha < _PALE * 255 * 255)
