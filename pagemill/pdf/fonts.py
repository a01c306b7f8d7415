"""How a text object is set and marked: its font, size, direction, colour and ActualText."""

import ctypes
import math
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import pypdfium2.raw as raw

from pagemill.document.geometry import Box, Rect
from pagemill.pdf.glyph_table import (
    MATH_FONT,
    direction_of,
    get_font,
    get_font_size,
    get_matrix,
    unchecked,
)
from pagemill.pdf.objects import Objects, Point, bounds_of, origin_of, read_string
from pagemill.pdf.scripts import JOINERS, SHAPED

FONT_NAME = "/PagemillInvisible"  # of the text in a searchable copy

# TeX's fonts keep signs and letters where Unicode has control characters, often with no map.
_LIGATURES = {11: "ff", 12: "fi", 14: "ffi", 15: "ffl"}  # in OT1
_LIGATURES |= {27: "ff", 28: "fi", 29: "fl", 30: "ffi", 31: "ffl"}  # in T1
_PUNCTUATION = {16: "“", 17: "”", 21: "–", 22: "—"}  # in T1
# LaTeX's pictures and Xy-pic are drawn with these, whose glyphs are bits of lines and circles.
DRAWING_FONT = re.compile(
    r"(?:^|\+)(?:linew?10|l?circlew?10|xy(?:dash|line|q?circ|qc|\w*[ab]t(?:ip)?)\d*\b)", re.I
)
_IN_TEXT = re.compile(r"[a-zA-Z]{2}|\d\|\d")

_count_marks = unchecked(raw.FPDFPageObj_CountMarks, ctypes.c_int)
_mark = unchecked(raw.FPDFPageObj_GetMark, ctypes.c_void_p)

_BOLD = re.compile(
    r"bold|black|heavy|(?<!aca)demi|-medi$|-mediital|cmbx|cmb\d|sfbx|[-.]b[di]?\b|kp-.*medium", re.I
)
_ITALIC = re.compile(r"ital|obli|slant|(cm|sf)(bx)?(ti|sl)|sfbi|[-.](b|bold)?it?\b", re.I)
_MONO = re.compile(
    r"mono(?!type)|courier|consol|menlo|cm(sl|i)?tt|sftt|sf[si]t\d|txtt|typewr|nimbusmon", re.I
)
_FORCE_BOLD = 1 << 18  # among a font descriptor's flags
_LEAST_SLANT = 0.15  # the shear that makes italics of an upright font
_PALE = 0.45  # of black's contrast with white paper

# Check boxes and ticks, by their codes in fonts that have no Unicode map.
_DINGBATS = {
    "wingdings": dict(zip("opqr¨xýþûün", "☐☐☐☐☐☒☒☑✗✓■", strict=True)),
    "wingdings2": dict(zip("£*0QSTROP", "☐☐☐☒☒☒☑✗✓", strict=True)),
}
_DINGBAT_FONT = re.compile(r"wingdings(?![- ]?3)[- ]?(2?)", re.I)

_render_mode = unchecked(raw.FPDFTextObj_GetTextRenderMode, ctypes.c_int)
_fill_colour = unchecked(raw.FPDFPageObj_GetFillColor, ctypes.c_int)


def text_character(code: int, before: str, after: str) -> str:
    """What a code under 32 stands for between these pairs of characters, or "".

    Bitmap fonts have no names, so only the text around it shows that the font is a text font.
    """
    if code in _LIGATURES:
        return _LIGATURES[code] if re.search("[a-z]", before[-1:] + after[:1]) else ""
    return _PUNCTUATION.get(code, "") if _IN_TEXT.search(f"{before}|{after}") else ""


class Cluster(NamedTuple):
    """In PDF coordinates."""

    text: str
    ink: Rect
    origin: Point
    start: float  # the least x at which one of its glyphs is set
    following: Point  # where the next text object is set, which may be a space


class MarkedContent:
    """What a file says of its text objects: which are artifacts, and what their glyphs stand for.

    Scripts that join and reorder their letters are drawn in clusters, each with its `ActualText`.
    PDFium repeats that text, and gives it the box of only one glyph, so clusters are measured here.
    """

    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._markings: dict[int, tuple[bool, int]] = {}
        self._is_artifact: dict[int, bool] = {}
        self._texts: dict[int, str] = {}

    def of(self, owner: int) -> tuple[bool, int]:
        """Whether the text object at this address is an artifact; and, if it is shaped, the address
        of the mark that has its ActualText."""
        if owner not in self._markings:
            handle = ctypes.c_void_p(owner)
            artifact, cluster = False, 0
            for index in range(_count_marks(handle)):
                mark = _mark(handle, ctypes.c_ulong(index))
                if mark not in self._is_artifact:
                    self._read(mark)
                artifact |= self._is_artifact[mark]
                cluster = mark if mark in self._texts else cluster
            self._markings[owner] = artifact, cluster
        return self._markings[owner]

    @cached_property
    def clusters(self) -> dict[int, Cluster]:
        """By the addresses of their marks."""
        texts = self._objects.text_objects
        members: dict[int, list[int]] = defaultdict(list)
        for at, (handle, _) in enumerate(texts):
            _, mark = self.of(ctypes.addressof(handle.contents))
            if mark:
                members[mark].append(at)
        clusters = {}
        for mark, places in members.items():
            boxes = [bounds_of(*texts[at]) for at in places]
            origins = [origin_of(*texts[at]) for at in places]
            widest = max(range(len(boxes)), key=lambda at: boxes[at].width)
            clusters[mark] = Cluster(
                text=self._texts[mark],
                ink=Box.around(boxes).rect,
                origin=origins[widest],
                start=min(x for x, _ in origins),
                following=origin_of(*texts[min(places[-1] + 1, len(texts) - 1)]),
            )
        return clusters

    def _read(self, mark: int) -> None:
        handle, length = ctypes.cast(mark, raw.FPDF_PAGEOBJECTMARK), ctypes.c_ulong()

        def name(buffer: object, size: int) -> int:
            raw.FPDFPageObjMark_GetName(handle, buffer, size, length)
            return length.value

        self._is_artifact[mark] = read_string(name) == "Artifact"
        if raw.FPDFPageObjMark_GetParamBlobValue(handle, b"ActualText", None, 0, length):
            blob = (ctypes.c_ubyte * length.value)()
            raw.FPDFPageObjMark_GetParamBlobValue(handle, b"ActualText", blob, len(blob), length)
            data = bytes(blob)
            text = data.decode("utf-16" if data[:2] == b"\xfe\xff" else "utf-8-sig", "ignore")
            is_ligature = len(text) in (2, 3) and text.isalpha()
            if is_ligature or text in JOINERS or SHAPED.search(text):
                self._texts[mark] = text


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

    def __init__(self, textpage: Any, objects: Objects) -> None:
        self._textpage, self.marked = textpage, MarkedContent(objects)
        self._known: dict[tuple[Any, ...], Style] = {}
        self._fonts: dict[int, tuple[str, int]] = {}
        self._matrix = (ctypes.c_float * 6)()
        self._colour = (ctypes.c_uint * 4)()
        self._channels = [ctypes.byref(self._colour, 4 * at) for at in range(4)]

    def of(self, index: int, owner: int) -> Style:
        """The style of the glyph at `index`, whose text object has the address `owner`."""
        handle = ctypes.c_void_p(owner)
        get_matrix(self._textpage, index, self._matrix)
        a, b, c, d = _rounded(*self._matrix[:4])
        size = get_font_size(self._textpage, index)
        font, flags = self._font(index, get_font(handle))
        outlined = _render_mode(handle) == raw.FPDF_TEXTRENDERMODE_FILL_STROKE
        (artifact, _), faint = self.marked.of(owner), self._is_faint(handle)
        key = font, size, a, b, c, d, outlined, artifact, faint
        if key not in self._known:
            area = abs(a * d - b * c)
            dingbats = _DINGBAT_FONT.search(font)
            self._known[key] = Style(
                font=font,
                size=abs(size) * area / (math.hypot(a, b) or 1),
                direction=direction_of(a * size, b * size),
                bold=outlined or bool(_BOLD.search(font) or flags & _FORCE_BOLD),
                italic=bool(_ITALIC.search(font)) or a * c + b * d > _LEAST_SLANT * area,
                mono=bool(_MONO.search(font)),
                math=bool(MATH_FONT.search(font)),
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
