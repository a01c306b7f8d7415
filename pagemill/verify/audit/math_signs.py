"""Layer against font: which glyphs of TeX's mathematical fonts can be vouched for without OCR.

No standard font has their like, and OCR would make plain letters of them. Ghostscript keeps their
codes but may map them to any character, so a glyph's code is found again by its bounds.
"""

import re
import unicodedata
from collections import defaultdict
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pypdfium2 as pdfium
from numpy.typing import NDArray

from pagemill.pdf.glyph_table import MATH_FONT, GlyphTable, Mask, Rows, font_length, font_name
from pagemill.pdf.math_fonts import MathFont
from pagemill.pdf.separations import Specimen

# Publishers' own mathematical fonts, which are often mapped wrongly, are left to OCR.
_TEX_FAMILY = re.compile(
    r"(^|\+)(cm|lm|ms[ab]m|eu|r?[tp]x|newtx|kp|mathdesign|libertinus|stix|xits|latinmodern|pazo"
    r"|fourier|rsfs|bb|dsrom|stmary|newcm|katex|cambria|(dejavumath)?texgyre)",
    re.I,
)
_FIT = 0.012  # ems
_SAME = str.maketrans("∆⋅◦∥∣∙", "Δ·∘‖|•")

# The bounds of each code's glyph, by the font's name and length.
_bounds: WeakKeyDictionary[pdfium.PdfDocument, dict[tuple[str, int], NDArray[np.float64]]]
_bounds = WeakKeyDictionary()


class MathSigns(NamedTuple):
    stated: Mask
    corrections: dict[int, str]  # by row


def find_math_signs(glyphs: GlyphTable, pdf: pdfium.PdfDocument) -> MathSigns:
    found = MathSigns(np.zeros(len(glyphs), np.bool_), {})
    for address in np.unique(glyphs.fonts).tolist():
        name = font_name(address)
        if not (MATH_FONT.search(name) and _TEX_FAMILY.search(name)):
            continue
        font, rows = MathFont(address), np.flatnonzero(glyphs.fonts == address)
        is_raw = (glyphs.codes[rows] == 0) | np.array([*map(glyphs.is_unmapped, rows.tolist())])
        raw, mapped = rows[is_raw], rows[~is_raw]
        if font.names or font.has_large_signs:
            codes = glyphs.codes[raw].tolist()
            found.stated[raw] = [bool(font.character(code, is_mapped=False)) for code in codes]
        found.stated[mapped] = True
        if font.encoding and not font.names and len(mapped):
            _check_map(glyphs, font, _bounds_in(pdf, address, name), mapped, found)
    return found


def _bounds_in(pdf: pdfium.PdfDocument, address: int, name: str) -> NDArray[np.float64]:
    known, key = _bounds.setdefault(pdf, {}), (name, font_length(address))
    if key not in known:
        bounds = []
        for code in range(128):
            with Specimen(pdf, address, code, is_raw=True) as specimen:
                bounds.append(specimen.bounds)
        known[key] = np.array(bounds)
    return known[key]


def _check_map(
    glyphs: GlyphTable, font: MathFont, bounds: NDArray[np.float64], rows: Rows, found: MathSigns
) -> None:
    # A character of two halves, or with a variation selector, comes from a map that TeX wrote.
    if glyphs.continues[rows].any():
        return
    kinds: dict[tuple[str, frozenset[str]], list[int]] = defaultdict(list)
    for row, code in zip(rows.tolist(), glyphs.codes[rows].tolist(), strict=True):
        pose, (x0, y0, x1, y1) = glyphs.pose(row), glyphs.boxes[row].tolist()
        own = np.array([x0 - pose.x, pose.y - y1, x1 - pose.x, pose.y - y0]) / (pose.size or 1)
        misfit = np.abs(bounds - own).max(axis=1)
        codes = np.flatnonzero(misfit < min(misfit.min() + _FIT / 4, _FIT)).tolist()
        char = font.character(code, is_mapped=True) or chr(min(code, 0x10FFFF))
        meant = {font.encoding[code] for code in codes}
        # A code that the subset lacks draws its ASCII character, if the subset has that.
        lacking = {font.encoding[x] for x in codes if chr(x) in meant - {font.encoding[x]}}
        kinds[_folded(char), frozenset(meant - lacking or meant)].append(row)
    agrees = {kind: kind[0] in map(_folded, kind[1]) for kind in kinds}
    possible = set(map(_folded, font.encoding))
    # A subset may have numbered its glyphs anew. Then its map is right, and hardly any agrees.
    keeps_codes = 3 * sum(agrees.values()) >= len(agrees)
    has_unmapped = len(rows) < int(np.count_nonzero(glyphs.fonts == glyphs.fonts[rows[0]]))
    keeps_codes |= font.has_large_signs and has_unmapped
    keeps_codes |= 2 * sum(char not in possible for char, _ in kinds) >= len(kinds)
    for (char, signs), alike in kinds.items():
        if keeps_codes and len(signs) == 1 and not agrees[char, signs]:
            found.corrections.update(dict.fromkeys(alike, min(signs)))
        elif char not in possible:
            found.stated[alike] = False


def _folded(char: str) -> str:
    return unicodedata.normalize("NFKC", char).translate(_SAME)
