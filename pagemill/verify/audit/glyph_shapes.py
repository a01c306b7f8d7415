"""Sorts a page's glyphs into kinds, one for each shape in each font, and pictures each.

Comparing a picture with the standard PDF fonts' characters costs a hundredth of what OCR does, and
clears nearly every glyph of an ordinary font.
"""

import re
import string
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw
from numpy.typing import NDArray

from pagemill.document.geometry import Rect
from pagemill.ocr.recognizer import Letter, recognize
from pagemill.pdf.fonts import DRAWING_FONT
from pagemill.pdf.glyph_table import (
    GlyphTable,
    Mask,
    Pose,
    Rows,
    font_length,
    font_name,
    is_embedded,
)
from pagemill.pdf.opencv import cv2
from pagemill.pdf.pixels import Pixels
from pagemill.pdf.separations import EM, Separations, Specimen, outline_mark
from pagemill.verify.audit.spot import joined

_PICTORIAL = re.compile("wingding|webding|dingbat", re.I)  # the layout knows these by their codes
_HYPHEN = 2  # PDFium's code for one at the end of a line
_MOST_KINDS = 1500
_MOST_RENDERED = 200
_FIT = 0.03  # ems by which a specimen's size may differ from that of the glyph on the page

_FACES = [
    "Helvetica",
    "Helvetica-Bold",
    "Helvetica-Oblique",
    "Times-Roman",
    "Times-Italic",
    "Courier",
]
_RIVALS = string.ascii_letters + string.digits + string.punctuation + "€£¥"
KNOWN = frozenset(bytes(range(33, 256)).decode("cp1252", "ignore")) - set("\x7f\xa0\xad")
_SYMBOLS = "αβγδεζηθλπρστφχψωΓΘΛΠΣΦΨ∆∑∏∫√∞∂∇∈∩∪⊂⊃≤≥≠≈≡−′←↑→↓↔⇒⇔♣♦♥♠⟨⟩"
_IN_SYMBOL_FONT = {"⟨": 0x2329, "⟩": 0x232A}
_DINGBATS = "✓✔✗✘★●■▲▼◆➔➢➤☎✉"
_SIGNS = "•-+=<>()[]{}×÷±©®™§†‡" + _SYMBOLS[_SYMBOLS.index("∑") :] + _DINGBATS
# Characters that only their size, their height on the line or their neighbours tell apart.
_LOOK_ALIKES = (
    "oO0°º",
    "lI1|!iíì",
    ",'’‘`´′",
    '"“”„″',
    "-–—−‐‑_¯一",
    ".·•∙●",
    "xX×",
    "*∗",
    "+十",
    "Σ∑",
    "Δ∆",
    "μµ",
    "~˜∼",
    "^ˆ",
)
_SIDE = 16  # pixels
_BLUR = 0.9
_ASPECT_KEPT = 0.6  # as a power: narrow and wide faces then differ less than "-" and "." do


class GlyphPicture:
    """One glyph by itself, at EM pixels to the em. `top` is ems above the baseline."""

    def __init__(self, ink: Pixels, top: float) -> None:
        self.ink, self.top = _trimmed(ink), top
        self.height, self.width = (side / EM for side in self.ink.shape)
        self._features = _features(self.ink)
        self._best = float((_rivals() @ self._features).max())
        self._likenesses: dict[str, float] = {}

    def likeness(self, char: str) -> float:
        """From 0 to 1. It is 0 for a character that no standard font has."""
        if char not in self._likenesses:
            self._likenesses[char] = float((_references_like(char) @ self._features).max())
        return self._likenesses[char]

    def shortfall(self, char: str) -> float:
        """How much more it looks like some other character."""
        return self._best - self.likeness(char)

    def nearest_sign(self) -> str:
        """The sign that it is most like."""
        return max(_SIGNS, key=lambda char: (_references(char) @ self._features).max(initial=0))

    @cached_property
    def letter(self) -> Letter:
        """What OCR reads in it, with nothing around it."""
        height, width = self.ink.shape
        above = max(round((0.95 - self.top) * EM), 3)
        below = max(round(1.3 * EM) - above - height, 3)
        beside = max((EM - width) // 2, EM // 5)
        line = 255 - np.pad(self.ink, ((above, below), (beside, beside)))
        return joined([letter for letter in recognize(line) if letter.text != " "], 0.5)


@dataclass(eq=False)
class GlyphKind:
    font: int
    char: str  # what the text layer takes it for
    rows: Rows
    picture: GlyphPicture


_Drawn = tuple[Rect, GlyphPicture | None]  # a specimen's bounds and picture
# A specimen is drawn from the font alone, so it is the same whichever page first asks for it.
# The key is the font's name and length, the character and its outline.
_specimens: WeakKeyDictionary[pdfium.PdfDocument, dict[Hashable, _Drawn]]
_specimens = WeakKeyDictionary()


def find_kinds(
    glyphs: GlyphTable, page: Separations, pdf: pdfium.PdfDocument, chosen: Mask
) -> list[GlyphKind]:
    """The commonest first. Those of which no picture can be had are left out."""
    fonts = {
        font: (font_name(font), font_length(font)) for font in np.unique(glyphs.fonts).tolist()
    }
    pictorial = [
        font
        for font, (name, _) in fonts.items()
        if _PICTORIAL.search(name) or DRAWING_FONT.search(name)
    ]
    known = _specimens.setdefault(pdf, {})
    kinds: dict[tuple[int, int, GlyphPicture], list[Rows]] = defaultdict(list)
    rendered = 0
    for (font, code), rows in _alike(glyphs, chosen & ~np.isin(glyphs.fonts, pictorial)):
        row = int(rows[0])
        if code == _HYPHEN and glyphs.is_line_end_hyphen(row):
            continue
        outline, is_raw = outline_mark(font, code), glyphs.is_unmapped(row)
        key = fonts[font], code, is_raw, outline
        if not outline or key not in known:
            known[key] = _from_font(pdf, font, code, is_raw)
        bounds, picture = known[key]
        if not _fits(bounds, glyphs.pose(row), glyphs.boxes[row].tolist()):
            picture = None
        if picture is None and rendered < _MOST_RENDERED and not glyphs.is_actual_text(row):
            rendered += 1
            picture = _from_page(glyphs, page, row)
        if picture:
            kinds[font, code, picture].append(rows)
    return [
        GlyphKind(font, chr(code), np.concatenate(parts), picture)
        for (font, code, picture), parts in kinds.items()
    ]


def _alike(glyphs: GlyphTable, chosen: Mask) -> list[tuple[list[int], Rows]]:
    """The rows that agree in font, character and size, each after its font and character."""
    rows = np.flatnonzero(chosen)
    sizes = np.rint(50 * (glyphs.boxes[:, 2:] - glyphs.boxes[:, :2]) + 0.013).astype(np.int64)
    keys = np.column_stack([glyphs.fonts, glyphs.codes, sizes])
    rows = rows[np.lexsort(keys[rows].T)]
    starts = np.flatnonzero(np.diff(keys[rows], axis=0, prepend=-1).any(axis=1))
    ends = np.append(starts[1:], len(rows))
    order = np.lexsort((rows[starts], starts - ends))[:_MOST_KINDS]
    starts, ends = starts[order], ends[order]
    spans = zip(keys[rows[starts], :2].tolist(), starts.tolist(), ends.tolist(), strict=True)
    return [(key, rows[start:end]) for key, start, end in spans]


def _from_font(pdf: pdfium.PdfDocument, font: int, code: int, is_raw: bool) -> _Drawn:
    with Specimen(pdf, font, code, is_raw) as specimen:
        bounds, ink = specimen.bounds, specimen.ink(padded=not is_embedded(font))
    return bounds, None if ink is None else _picture(ink.tobytes(), ink.shape[1], bounds[3])


@lru_cache(maxsize=4096)
def _picture(ink: bytes, width: int, top: float) -> GlyphPicture:
    """Equal pictures share their verdicts."""
    return GlyphPicture(np.frombuffer(ink, np.uint8).reshape(-1, width), top)


def _fits(bounds: Rect, pose: Pose, rect: Rect) -> bool:
    """A font may map several glyphs to one character, and the specimen is then only the first."""
    width, height = pose.extent(bounds[2] - bounds[0], bounds[3] - bounds[1])
    return max(abs(rect[2] - rect[0] - width), abs(rect[3] - rect[1] - height)) < _FIT * pose.size


def _from_page(glyphs: GlyphTable, page: Separations, row: int) -> GlyphPicture | None:
    pose = glyphs.pose(row)
    if pose.quarters is None:
        return None
    rect = x0, y0, x1, y1 = glyphs.hull(np.array([row]))
    longest = max(x1 - x0, y1 - y0)
    size = pose.size if 0.08 < longest / (pose.size or 1) < 3 else 1.5 * longest  # Type 3 has none
    image = np.rot90(page.render(rect, EM / size), -pose.quarters)
    left, top, right, bottom = (round(edge * page.scale) for edge in rect)
    paper = page.backdrop[max(top, 0) : bottom + 1, max(left, 0) : right + 1]
    if not paper.size or np.ptp(paper) > 24:
        return None
    ink = cv2.absdiff(np.ascontiguousarray(image), np.full_like(image, paper[0, 0], order="C"))
    if ink.max() < 24:
        return None
    rise = (pose.y - y0, pose.x - x0, y1 - pose.y, x1 - pose.x)[pose.quarters]
    full = (ink * (255 / ink.max())).astype(np.uint8)
    return _picture(full.tobytes(), full.shape[1], round(min(max(rise / size, 0), 1), 2))


def look_alikes(char: str) -> set[str]:
    """Small capitals make the two cases of a letter alike too."""
    cases = {case for case in (char, char.lower(), char.upper()) if len(case) == 1}
    return cases.union(*(group for group in _LOOK_ALIKES if char in group))


def _trimmed(ink: Pixels) -> Pixels:
    x, y, width, height = cv2.boundingRect((ink > ink.max() // 3).view(np.uint8))
    return ink[y : y + height, x : x + width]


def _features(ink: Pixels) -> NDArray[np.float32]:
    longest = max(ink.shape)
    rows, columns = (
        2 * max(round((_SIDE / 2 - 1) * (side / longest) ** _ASPECT_KEPT), 1) for side in ink.shape
    )
    top, left = (_SIDE - rows) // 2, (_SIDE - columns) // 2
    square = np.zeros((_SIDE, _SIDE), np.float32)
    small = cv2.resize(ink, (columns, rows), interpolation=cv2.INTER_AREA)
    square[top : top + rows, left : left + columns] = small
    features = cv2.GaussianBlur(square, (0, 0), _BLUR).ravel()
    features -= features.mean()
    return np.asarray(features / (np.linalg.norm(features) or 1), np.float32)


@cache
def _standard_font(face: str) -> tuple[pdfium.PdfDocument, Any]:
    pdf = pdfium.PdfDocument.new()
    return pdf, raw.FPDFText_LoadStandardFont(pdf, face.encode())


def has_reference(char: str) -> bool:
    return len(_references_like(char)) > 1


@cache
def _references(char: str) -> NDArray[np.float32]:
    faces = [*_FACES] * (char in KNOWN) + ["Symbol"] * (char in _SYMBOLS)
    found = []
    for face in faces + ["ZapfDingbats"] * (char in _DINGBATS):
        with Specimen(*_standard_font(face), _IN_SYMBOL_FONT.get(char, ord(char))) as specimen:
            if (ink := specimen.ink()) is not None:
                found.append(_features(_trimmed(ink)))
    return np.array(found, np.float32).reshape(-1, _SIDE * _SIDE)


@cache
def _references_like(char: str) -> NDArray[np.float32]:
    nothing = np.zeros(_SIDE * _SIDE, np.float32)
    return np.vstack([nothing, *map(_references, sorted(look_alikes(char)))])


@cache
def _rivals() -> NDArray[np.float32]:
    return np.vstack([_references(char) for char in _RIVALS])
