"""What a page shows besides its text layer: images, rules and drawings."""

import ctypes
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from pagemill.document.geometry import Box, Rect

Point = tuple[float, float]

_MAX_OBJECTS = 20_000  # other than text. A map has more, and nothing is learnt from the rest
_MAX_SEGMENTS = 30_000
_MAX_SHADES = 300
_MAX_CLIP_SEGMENTS = 2000  # a more intricate path is not followed
_EVERYWHERE = Box(-math.inf, -math.inf, math.inf, math.inf)
_ROUNDED_FRAME_SEGMENTS = range(15, 23)  # a corner takes three
_THIN = 3.0  # points
SMALL = 24.0


class Space(pdfium.PdfMatrix):  # type: ignore[misc]
    """The matrix from a form's coordinates to the page's, and where on the page it may draw.

    A cropped picture is stored whole, behind a clipping path.
    """

    clip: Box = _EVERYWHERE

    def inside(self, form: Any, matrix: pdfium.PdfMatrix) -> "Space":
        """That of a form which is drawn here, with this matrix of its own."""
        inner = Space(*matrix.multiply(self).get())
        inner.clip = self.shown(form, _EVERYWHERE) or Box(0, 0, 0, 0)
        return inner

    def shown(self, handle: Any, bounds: Box) -> Box | None:
        """The part of an object's bounds that is not clipped away, if there is any."""
        path = raw.FPDFPageObj_GetClipPath(handle)
        own = (self._extent(path, index) for index in range(raw.FPDFClipPath_CountPaths(path)))
        x0, y0, x1, y1 = zip(*(clip.rect for clip in (bounds, self.clip, *own)), strict=True)
        shown = Box(max(x0), max(y0), min(x1), min(y1))
        return shown if shown.width > 0 and shown.height > 0 else None

    @cached_property
    def _extents(self) -> dict[int, Box]:
        """By the address of a path's points: all the stripes of a gradient share one."""
        return {}

    def _extent(self, path: Any, index: int) -> Box:
        segments = raw.FPDFClipPath_CountPathSegments(path, index)
        if not 0 < segments <= _MAX_CLIP_SEGMENTS:
            return _EVERYWHERE
        first = raw.FPDFClipPath_GetPathSegment(path, index, 0)
        address = ctypes.cast(first, ctypes.c_void_p).value or 0
        if address not in self._extents:
            points = _points(partial(raw.FPDFClipPath_GetPathSegment, path, index), segments)
            self._extents[address] = around([self.on_point(*point) for _, point in points])
        return self._extents[address]


@dataclass(slots=True)
class Objects:
    """In PDF coordinates."""

    images: list[Box] = field(default_factory=list)
    paths: list[tuple[Any, Space]] = field(default_factory=list)
    text_objects: list[tuple[Any, pdfium.PdfMatrix]] = field(default_factory=list)
    texts_under: list[int] = field(default_factory=list)  # how many are drawn before each image
    texts_before: list[int] = field(default_factory=list)  # and before each path


@dataclass(slots=True)
class Strokes:
    """In PDF coordinates."""

    rules: list[Box] = field(default_factory=list)
    shades: list[Box] = field(default_factory=list)
    fills: list[Box] = field(default_factory=list)  # the shades, and those with an outline too
    white_rules: list[Box] = field(default_factory=list)  # edges within the shading
    drawings: list[Box] = field(default_factory=list)
    frames: set[Rect] = field(default_factory=set)  # the drawings that are boxes with round corners
    small: list[Box] = field(default_factory=list)  # whole paths, which may be check boxes


def find_objects(page: pdfium.PdfPage) -> Objects:
    found, seen = Objects(), 0

    def walk(parent: Any, count: int, get: Any, matrix: Space, depth: int) -> None:
        nonlocal seen
        for index in range(count):
            if seen >= _MAX_OBJECTS:
                return
            child = get(parent, index)
            kind = raw.FPDFPageObj_GetType(child)
            seen += kind != raw.FPDF_PAGEOBJ_TEXT
            if kind == raw.FPDF_PAGEOBJ_TEXT:
                found.text_objects.append((child, matrix))
            elif kind == raw.FPDF_PAGEOBJ_PATH:
                found.paths.append((child, matrix))
                found.texts_before.append(len(found.text_objects))
            elif kind == raw.FPDF_PAGEOBJ_IMAGE:
                if shown := matrix.shown(child, bounds_of(child, matrix)):
                    found.images.append(shown)
                    found.texts_under.append(len(found.text_objects))
            elif kind == raw.FPDF_PAGEOBJ_FORM and depth < 16:
                inner = matrix.inside(child, _matrix(child))
                size = raw.FPDFFormObj_CountObjects(child)
                walk(child, size, raw.FPDFFormObj_GetObject, inner, depth + 1)

    walk(page.raw, raw.FPDFPage_CountObjects(page), raw.FPDFPage_GetObject, Space(), 0)
    return found


def find_strokes(objects: Objects) -> Strokes:
    found = Strokes(rules=[box for box in objects.images if _is_thin(box)])
    fill, stroke = ctypes.c_int(), ctypes.c_int()
    budget = _MAX_SEGMENTS
    for path, matrix in objects.paths:
        raw.FPDFPath_GetDrawMode(path, fill, stroke)
        stroked = bool(stroke.value) and _inked(raw.FPDFPageObj_GetStrokeColor, path)
        filled = bool(fill.value) and _inked(raw.FPDFPageObj_GetFillColor, path)
        if not (stroked or filled):
            if (stroke.value or fill.value) and found.fills:
                found.white_rules += _white_rules(path, matrix, found.fills, bool(stroke.value))
            continue
        bounds = bounds_of(path, matrix)
        segments = raw.FPDFPath_CountSegments(path)
        if segments <= 6 and _is_thin(bounds):
            found.rules.append(bounds)
            continue
        if bounds.width <= SMALL:
            found.small.append(bounds)
        budget -= segments
        outlines = _outlines(path, segments, matrix) if budget > 0 else None
        if outlines is None:
            budget += segments
            _add_drawing(found, path, matrix, bounds)
            continue
        if filled:
            found.fills += [box for box in map(around, outlines) if not _is_thin(box)]
        for points in outlines:
            if stroked and segments == 2 and _stroke_width(path, matrix) > 2 * _THIN:
                found.shades.append(_band(points, _stroke_width(path, matrix)))
            elif stroked:
                found.rules += filter(_is_thin, (around(pair) for pair in pairwise(points)))
            elif len(points) > 2:
                box = around(points)
                (found.rules if _is_thin(box) else found.shades).append(box)
    return found


def _add_drawing(found: Strokes, path: Any, space: Space, bounds: Box) -> None:
    if max(bounds.width, bounds.height) <= SMALL:  # not worth a closer look
        found.drawings.append(bounds)
    elif shown := space.shown(path, bounds):
        found.drawings.append(shown)
        if _is_rounded_frame(path):
            found.frames.add(shown.rect)


def _is_rounded_frame(path: Any) -> bool:
    """Whether it has curves, and between them two to four sides, all level or plumb."""
    count = raw.FPDFPath_CountSegments(path)
    if count not in _ROUNDED_FRAME_SEGMENTS:
        return False
    last, sides = (0.0, 0.0), []
    for segment, point in _points(partial(raw.FPDFPath_GetPathSegment, path), count):
        if raw.FPDFPathSegment_GetType(segment) == raw.FPDF_SEGMENT_LINETO and point != last:
            sides.append(sorted((abs(point[0] - last[0]), abs(point[1] - last[1]))))
        last = point
    return 2 <= len(sides) <= 4 and all(short < 0.02 * long for short, long in sides)


def _white_rules(path: Any, matrix: Space, shades: list[Box], stroked: bool) -> list[Box]:
    """White lines show, and part cells, where they run over shading or along its edge."""
    segments = raw.FPDFPath_CountSegments(path)
    outlines = _outlines(path, segments, matrix) or [] if segments <= 6 else []
    parts = [pair for points in outlines for pair in pairwise(points)] if stroked else outlines
    thin, near = filter(_is_thin, map(around, parts)), shades[-_MAX_SHADES:]
    return [box for box in thin if any(shade.holds(box, _THIN) for shade in near)]


def read_string(get: Callable[..., int], *handles: Any) -> str:
    length = get(*handles, None, 0)
    buffer = (ctypes.c_ushort * (length // 2 + 1))()
    get(*handles, buffer, length)
    return bytes(buffer).decode("utf-16-le", "ignore").rstrip("\0")


def _points(get: Callable[[int], Any], count: int) -> Iterator[tuple[Any, Point]]:
    """Each of a path's segments, with its end."""
    x, y = ctypes.c_float(), ctypes.c_float()
    for segment in map(get, range(count)):
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        yield segment, (x.value, y.value)


def points_of(path: Any, outer: pdfium.PdfMatrix, most: int) -> list[Point]:
    """Its corners and control points on the page, or none if it has more than `most`."""
    count, matrix = raw.FPDFPath_CountSegments(path), _matrix(path).multiply(outer)
    points = _points(partial(raw.FPDFPath_GetPathSegment, path), count if count <= most else 0)
    return [matrix.on_point(*point) for _, point in points]


def _outlines(path: Any, segments: int, outer: pdfium.PdfMatrix) -> list[list[Point]] | None:
    """The path's parts, if it is made of level and plumb lines alone."""
    matrix = _matrix(path).multiply(outer)
    parts: list[list[Point]] = []
    for segment, own in _points(partial(raw.FPDFPath_GetPathSegment, path), segments):
        kind, point = raw.FPDFPathSegment_GetType(segment), matrix.on_point(*own)
        if kind == raw.FPDF_SEGMENT_MOVETO or not parts:
            parts.append([point])
            continue
        last = parts[-1][-1]
        dx, dy = abs(point[0] - last[0]), abs(point[1] - last[1])
        # Rounded corners and mitred borders are still part of a frame.
        if min(dx, dy) > (1.5 if kind == raw.FPDF_SEGMENT_LINETO else 4):
            return None
        parts[-1].append(point)
        if raw.FPDFPathSegment_GetClose(segment):
            parts[-1].append(parts[-1][0])
    return parts


def _stroke_width(path: Any, outer: pdfium.PdfMatrix) -> float:
    width, m = ctypes.c_float(), _matrix(path).multiply(outer)
    raw.FPDFPageObj_GetStrokeWidth(path, width)
    return width.value * math.sqrt(abs(m.a * m.d - m.b * m.c))


def _band(line: list[Point], width: float) -> Box:
    """What a broad stroke covers, such as a highlight behind text."""
    box = around(line)
    return box.grown(0, width / 2) if box.width > box.height else box.grown(width / 2, 0)


def _inked(get_colour: Any, path: Any) -> bool:
    red, green, blue, alpha = (ctypes.c_uint() for _ in range(4))
    if not get_colour(path, red, green, blue, alpha):
        return True
    return alpha.value > 0 and min(red.value, green.value, blue.value) < 252


def _matrix(handle: Any) -> pdfium.PdfMatrix:
    matrix = raw.FS_MATRIX()
    raw.FPDFPageObj_GetMatrix(handle, matrix)
    return pdfium.PdfMatrix.from_raw(matrix)


def origin_of(handle: Any, matrix: pdfium.PdfMatrix) -> Point:
    own = _matrix(handle)
    x, y = matrix.on_point(own.e, own.f)
    return x, y


def bounds_of(handle: Any, matrix: pdfium.PdfMatrix) -> Box:
    x0, y0, x1, y1 = ctypes.c_float(), ctypes.c_float(), ctypes.c_float(), ctypes.c_float()
    raw.FPDFPageObj_GetBounds(handle, x0, y0, x1, y1)
    return around([matrix.on_point(x0.value, y0.value), matrix.on_point(x1.value, y1.value)])


def around(points: Sequence[Point]) -> Box:
    xs, ys = zip(*points, strict=True)
    return Box(min(xs), min(ys), max(xs), max(ys))


def _is_thin(box: Box) -> bool:
    short, long = sorted((box.width, box.height))
    return long > 1.5 and short <= max(_THIN, min(long / 12, 2 * _THIN)) and long > 1.5 * short
