"""Sorts a page's glyphs into kinds, one for each shape in each font, and gets a picture of each."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import cv2
import numpy as np
import pypdfium2 as pdfium

from pagemill.engines.audit.likeness import Shape, trimmed
from pagemill.engines.ocr.recognizer import Letter, recognize
from pagemill.pdf.glyph_table import (
    GlyphTable,
    Mask,
    Pose,
    Rows,
    font_length,
    font_name,
    is_embedded,
)
from pagemill.pdf.png import Pixels
from pagemill.pdf.separations import Separations
from pagemill.pdf.specimen import EM, Specimen
from pagemill.pdf.textshapes import Rect

_PICTORIAL = re.compile("wingding|webding|dingbat", re.I)  # the layout knows these by their codes
_MOST_KINDS = 1500
_MOST_RENDERED = 200
_FIT = 0.03  # ems by which a specimen's size may differ from that of the glyph on the page


class GlyphPicture:
    """One glyph by itself, at EM pixels to the em. `top` is its height above the baseline."""

    def __init__(self, ink: Pixels, top: float) -> None:
        self.ink, self.top = trimmed(ink), top
        self.shape = Shape(self.ink)

    @cached_property
    def letters(self) -> list[Letter]:
        """What OCR reads in it, with nothing around it."""
        height, width = self.ink.shape
        above = max(round((0.95 - self.top) * EM), 3)
        below = max(round(1.3 * EM) - above - height, 3)
        beside = max((EM - width) // 2, EM // 5)
        line = 255 - np.pad(self.ink, ((above, below), (beside, beside)))
        return [letter for letter in recognize(line) if letter.text != " "]


@dataclass(eq=False)
class GlyphKind:
    font: int
    char: str  # what the text layer takes it for
    rows: Rows
    picture: GlyphPicture


# A specimen is drawn from the font alone, so it is the same whichever page first asks for it.
_SpecimenKey = tuple[str, int, int, bool, Rect]
_specimens: WeakKeyDictionary[pdfium.PdfDocument, dict[_SpecimenKey, GlyphPicture | None]]
_specimens = WeakKeyDictionary()


def find_kinds(
    glyphs: GlyphTable, page: Separations, pdf: pdfium.PdfDocument, chosen: Mask
) -> list[GlyphKind]:
    """The commonest first. Those of which no picture can be had are left out."""
    fonts = {font: (font_name(font), font_length(font)) for font in set(glyphs.fonts.tolist())}
    known = _specimens.setdefault(pdf, {})
    kinds: dict[tuple[int, int, GlyphPicture], list[Rows]] = defaultdict(list)
    rendered = 0
    for rows in _alike(glyphs, chosen)[:_MOST_KINDS]:
        row = int(rows[0])
        font, code, pose = int(glyphs.fonts[row]), int(glyphs.codes[row]), glyphs.pose(row)
        if _PICTORIAL.search(fonts[font][0]) or glyphs.is_line_end_hyphen(row):
            continue
        picture, unmapped = None, glyphs.is_unmapped(row)
        with Specimen(pdf, font, code, is_raw=unmapped) as specimen:
            if _fits(specimen.bounds, pose, glyphs.hull(rows[:1])):
                key = *fonts[font], code, unmapped, specimen.bounds
                if key not in known:
                    ink = specimen.ink(padded=not is_embedded(font))
                    known[key] = None if ink is None else GlyphPicture(ink, specimen.bounds[3])
                picture = known[key]
        if picture is None and rendered < _MOST_RENDERED and not glyphs.is_actual_text(row):
            rendered += 1
            picture = _from_page(glyphs, page, row, pose)
        if picture:
            kinds[font, code, picture].append(rows)
    return [
        GlyphKind(font, chr(code), np.sort(np.concatenate(parts)), picture)
        for (font, code, picture), parts in kinds.items()
    ]


def _alike(glyphs: GlyphTable, chosen: Mask) -> list[Rows]:
    """The rows that agree in font, character and size."""
    groups: dict[tuple[int, ...], list[int]] = defaultdict(list)
    sizes = np.rint(20 * (glyphs.boxes[:, 2:] - glyphs.boxes[:, :2]) + 0.013).astype(np.int64)
    keys = np.column_stack([glyphs.fonts, glyphs.codes, sizes])[chosen].tolist()
    for row, key in zip(np.flatnonzero(chosen).tolist(), keys, strict=True):
        groups[tuple(key)].append(row)
    return [np.array(rows) for rows in sorted(groups.values(), key=len, reverse=True)]


def _fits(bounds: Rect, pose: Pose, rect: Rect) -> bool:
    """A font may map several glyphs to one character, and the specimen is then only the first."""
    width, height = pose.extent(bounds[2] - bounds[0], bounds[3] - bounds[1])
    return max(abs(rect[2] - rect[0] - width), abs(rect[3] - rect[1] - height)) < _FIT * pose.size


def _from_page(glyphs: GlyphTable, page: Separations, row: int, pose: Pose) -> GlyphPicture | None:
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
    return GlyphPicture((ink * (255 / ink.max())).astype(np.uint8), min(max(rise / size, 0), 1))
