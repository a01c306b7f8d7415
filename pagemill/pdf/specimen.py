"""Draws one glyph of a font by itself, so that the picture owes nothing to any page."""

import ctypes
from typing import Any, Self

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw

from pagemill.document.geometry import Rect
from pagemill.pdf.glyph_table import unchecked
from pagemill.pdf.pixels import Pixels

EM = 36  # pixels
_LARGEST = 8  # ems

_glyph_path = unchecked(raw.FPDFFont_GetGlyphPath, ctypes.c_void_p)
_count_segments = unchecked(raw.FPDFGlyphPath_CountGlyphSegments, ctypes.c_int)
_segment = unchecked(raw.FPDFGlyphPath_GetGlyphPathSegment, ctypes.c_void_p)
_point = unchecked(raw.FPDFPathSegment_GetPoint, ctypes.c_int)


def outline_mark(font: int, code: int) -> tuple[int, bytes] | None:
    """A little of a character's outline, which tells it from the font's other glyphs."""
    path = ctypes.c_void_p(_glyph_path(ctypes.c_void_p(font), code, ctypes.c_float(1)))
    if not path or (count := _count_segments(path)) < 1:
        return None
    point = (ctypes.c_float * 2)()
    _point(ctypes.c_void_p(_segment(path, count // 2)), point, ctypes.byref(point, 4))
    return count, bytes(point)


class Specimen:
    """One glyph of a font by itself, so that its picture owes nothing to any page.

    `code` is a character, or else the font's own code if `is_raw`.
    """

    def __init__(self, pdf: pdfium.PdfDocument, font: Any, code: int, is_raw: bool = False) -> None:
        self._pdf = pdf.raw
        self._text = raw.FPDFPageObj_CreateTextObj(self._pdf, ctypes.cast(font, raw.FPDF_FONT), EM)
        if is_raw:
            raw.FPDFText_SetCharcodes(self._text, (ctypes.c_uint32 * 1)(code), 1)
        else:
            raw.FPDFText_SetText(self._text, (ctypes.c_ushort * 2)(code, 0))
        x0, y0, x1, y1 = (ctypes.c_float() for _ in range(4))
        raw.FPDFPageObj_GetBounds(self._text, x0, y0, x1, y1)
        # In ems from the glyph's origin, with y upwards.
        self.bounds: Rect = x0.value / EM, y0.value / EM, x1.value / EM, y1.value / EM

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        raw.FPDFPageObj_Destroy(self._text)

    def ink(self, *, padded: bool = False) -> Pixels | None:
        """255 where the glyph is solid, and 0 around it. None if it cannot be drawn.

        A font that stands in for a missing one needs to be `padded`, as it overruns `bounds`.
        """
        if max(map(abs, self.bounds)) > _LARGEST:
            return None
        if padded:  # by a wide outline that has no colour
            raw.FPDFTextObj_SetTextRenderMode(self._text, raw.FPDF_TEXTRENDERMODE_FILL_STROKE)
            raw.FPDFPageObj_SetStrokeWidth(self._text, EM / 3)
            raw.FPDFPageObj_SetStrokeColor(self._text, 0, 0, 0, 0)
            raw.FPDFPageObj_Transform(self._text, 1, 0, 0, 1, 0, 0)
        bitmap = raw.FPDFTextObj_GetRenderedBitmap(self._pdf, None, self._text, 1)
        if not bitmap:
            return None
        height, stride = raw.FPDFBitmap_GetHeight(bitmap), raw.FPDFBitmap_GetStride(bitmap)
        data = ctypes.string_at(raw.FPDFBitmap_GetBuffer(bitmap), height * stride)
        raw.FPDFBitmap_Destroy(bitmap)
        alpha = np.frombuffer(data, np.uint8).reshape(height, -1, 4)[..., 3].copy()
        return alpha if alpha.any() else None
