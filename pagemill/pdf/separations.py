"""Renders text apart from the rest, to see its ink: some of a page's text, or a single glyph."""

import ctypes
import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Self

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw

from pagemill.document.geometry import Rect
from pagemill.pdf.annotations import box_of, each_annotation
from pagemill.pdf.glyph_table import unchecked
from pagemill.pdf.pixels import Pixels

_SCALE = 2  # pixels to a point, at which the strokes of small print stay apart
_FEWEST_PIXELS, _MOST_PIXELS = 1e6, 6e6
_MOST_SIDE = 8000
_DEEPEST_FORM = 32
_MARKERS = (
    raw.FPDF_ANNOT_TEXT,
    raw.FPDF_ANNOT_HIGHLIGHT,
    raw.FPDF_ANNOT_FILEATTACHMENT,
    raw.FPDF_ANNOT_SOUND,
    raw.FPDF_ANNOT_CARET,
)

_page_object = unchecked(raw.FPDFPage_GetObject, ctypes.c_void_p)
_form_object = unchecked(raw.FPDFFormObj_GetObject, ctypes.c_void_p)
_kind = unchecked(raw.FPDFPageObj_GetType, ctypes.c_int)
_set_active = unchecked(raw.FPDFPageObj_SetIsActive, ctypes.c_int)

EM = 36  # pixels
_LARGEST = 8  # ems

_glyph_path = unchecked(raw.FPDFFont_GetGlyphPath, ctypes.c_void_p)
_count_segments = unchecked(raw.FPDFGlyphPath_CountGlyphSegments, ctypes.c_int)
_segment = unchecked(raw.FPDFGlyphPath_GetGlyphPathSegment, ctypes.c_void_p)
_point = unchecked(raw.FPDFPathSegment_GetPoint, ctypes.c_int)


class Separations:
    """Images of the page before `/Rotate`. Text objects are named by their addresses."""

    def __init__(self, page: pdfium.PdfPage) -> None:
        self._page = page
        width, height = page.get_size()
        if page.get_rotation() % 180:
            width, height = height, width
        self.width, self.height = max(float(width), 1), max(float(height), 1)
        area = self.width * self.height
        self.scale = min(
            max(_SCALE, math.sqrt(_FEWEST_PIXELS / area)),
            math.sqrt(_MOST_PIXELS / area),
            _MOST_SIDE / max(self.width, self.height),
        )
        self.texts: set[int] = set()
        self.has_graphics = raw.FPDFPage_GetAnnotCount(page) > 0
        self._collect(page.raw, raw.FPDFPage_CountObjects(page), _page_object, 0)

    @cached_property
    def shown(self) -> Pixels:
        """The whole page, in grey."""
        return self.render()

    @cached_property
    def backdrop(self) -> Pixels:
        """The whole page without any of its text, in grey."""
        if not self.has_graphics:
            return np.full_like(self.shown, 255)
        with self.only(()):
            return self.render()

    @cached_property
    def markers(self) -> list[Rect]:
        """Where a note's icon or a highlight lies, which is not meant to hide what is under it."""
        left, _, _, top = self._page.get_bbox()
        found = (x for x in each_annotation(self._page) if raw.FPDFAnnot_GetSubtype(x) in _MARKERS)
        return [(x.x0 - left, top - x.y1, x.x1 - left, top - x.y0) for x in map(box_of, found)]

    @contextmanager
    def only(self, texts: Collection[int]) -> Iterator[None]:
        """Meanwhile, no other text is drawn."""
        others = [ctypes.c_void_p(text) for text in self.texts.difference(texts)]
        for text in others:
            _set_active(text, 0)
        try:
            yield
        finally:
            for text in others:
                _set_active(text, 1)

    def render(self, rect: Rect | None = None, scale: float = 0, *, colour: bool = False) -> Pixels:
        """The pixel at (0, 0) is the one that holds the top left corner of `rect`."""
        scale = scale or self.scale
        x0, y0, x1, y1 = (edge * scale for edge in rect or (0, 0, self.width, self.height))
        left, top = math.floor(x0), math.floor(y0)
        width, height = max(math.ceil(x1) - left, 1), max(math.ceil(y1) - top, 1)
        pixels = np.full((height, width, 4) if colour else (height, width), 255, np.uint8)
        kind = raw.FPDFBitmap_BGRx if colour else raw.FPDFBitmap_Gray
        bitmap = raw.FPDFBitmap_CreateEx(width, height, kind, pixels.ctypes.data, pixels.strides[0])
        # The page's own turn is undone first, and then its corner is moved to that of `rect`.
        across, down = self.width * scale, self.height * scale
        turn = {
            0: (1, 0, 0, 1, 0, 0),
            90: (0, -1, 1, 0, 0, down),
            180: (-1, 0, 0, -1, across, down),
            270: (0, 1, -1, 0, across, 0),
        }[self._page.get_rotation()]
        matrix = raw.FS_MATRIX(*(scale * part for part in turn[:4]), turn[4] - left, turn[5] - top)
        clip = raw.FS_RECTF(0, 0, width, height)
        raw.FPDF_RenderPageBitmapWithMatrix(bitmap, self._page, matrix, clip, raw.FPDF_ANNOT)
        raw.FPDFBitmap_Destroy(bitmap)
        return pixels

    def without_text(self, *, annotated: bool) -> Pixels:
        """The whole page in grey, with or without its annotations and filled form fields."""
        with self.only(()):
            bitmap = self._page.render(
                self.scale,
                rotation=-self._page.get_rotation() % 360,
                draw_annots=annotated,
                may_draw_forms=annotated,
                grayscale=True,
            )
        return np.array(bitmap.to_numpy())

    def _collect(self, parent: Any, count: int, get: Any, depth: int) -> None:
        for index in range(count):
            address = get(parent, index)
            child = ctypes.c_void_p(address)
            kind = _kind(child)
            if kind == raw.FPDF_PAGEOBJ_TEXT:
                self.texts.add(address)
            elif kind == raw.FPDF_PAGEOBJ_FORM and depth < _DEEPEST_FORM:
                size = raw.FPDFFormObj_CountObjects(ctypes.cast(child, raw.FPDF_PAGEOBJECT))
                self._collect(child, size, _form_object, depth + 1)
            else:
                self.has_graphics = True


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
