"""How much of an object shows. A cropped picture is stored whole, behind a clipping path."""

import ctypes
import math
from functools import cached_property
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from pagemill.document.geometry import Rect

_EVERYWHERE = -math.inf, -math.inf, math.inf, math.inf
_MOST_SEGMENTS = 2000  # a more intricate path is not followed


class Space(pdfium.PdfMatrix):  # type: ignore[misc]
    """The matrix from a form's coordinates to the page's, and where on the page it may draw."""

    clip: Rect = _EVERYWHERE

    def inside(self, form: Any, matrix: pdfium.PdfMatrix) -> "Space":
        """That of a form which is drawn here, with this matrix of its own."""
        inner = Space(*matrix.multiply(self).get())
        inner.clip = self.shown(form, _EVERYWHERE) or (0, 0, 0, 0)
        return inner

    def shown(self, handle: Any, bounds: Rect) -> Rect | None:
        """The part of an object's bounds that is not clipped away, if there is any."""
        path = raw.FPDFPageObj_GetClipPath(handle)
        own = (self._extent(path, index) for index in range(raw.FPDFClipPath_CountPaths(path)))
        clips = [bounds, self.clip, *own]
        x0, y0, x1, y1 = zip(*clips, strict=True)
        shown = max(x0), max(y0), min(x1), min(y1)
        return shown if shown[0] < shown[2] and shown[1] < shown[3] else None

    @cached_property
    def _extents(self) -> dict[int, Rect]:
        """By the address of a path's points: all the stripes of a gradient share one."""
        return {}

    def _extent(self, path: Any, index: int) -> Rect:
        segments = raw.FPDFClipPath_CountPathSegments(path, index)
        if not 0 < segments <= _MOST_SEGMENTS:
            return _EVERYWHERE
        first = raw.FPDFClipPath_GetPathSegment(path, index, 0)
        address = ctypes.cast(first, ctypes.c_void_p).value or 0
        if address not in self._extents:
            xs, ys = zip(*(self._point(path, index, at) for at in range(segments)), strict=True)
            self._extents[address] = min(xs), min(ys), max(xs), max(ys)
        return self._extents[address]

    def _point(self, path: Any, index: int, segment: int) -> tuple[float, float]:
        x, y = ctypes.c_float(), ctypes.c_float()
        raw.FPDFPathSegment_GetPoint(raw.FPDFClipPath_GetPathSegment(path, index, segment), x, y)
        across, down = self.on_point(x.value, y.value)
        return across, down
