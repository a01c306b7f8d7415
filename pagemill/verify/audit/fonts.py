"""Layer against OCR: finds the glyphs that a font maps to the wrong character, and reads them.

Every kind of glyph is first held against the standard fonts' pictures of its character. OCR sees
only those that look wrong: by themselves, and then among their neighbours on the page.
"""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pypdfium2 as pdfium

from pagemill.pdf.glyph_table import GlyphTable, Mask, font_name
from pagemill.pdf.separations import Separations
from pagemill.pdf.tex import math_character
from pagemill.verify.audit.glyph_kinds import GlyphKind, find_kinds
from pagemill.verify.audit.identifying import (
    CLOSE,
    PASSABLE,
    identify,
    looks_like,
    reads_as_mapped,
)
from pagemill.verify.audit.likeness import KNOWN, has_reference
from pagemill.verify.audit.rereading import Rereader

# Control codes and private characters. The layout knows those of the Symbol font, from U+F000.
_NO_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\ue000-\uefff\uf100-\uf8e4\ufffd]")
_TEX_LIGATURES = "\x0b\x0c\x0e\x0f\x1b\x1c\x1d\x1e\x1f"  # which the layout knows too
# A font is sound if this share and number of its glyphs look right. Its letters get more leeway.
_SOUND_SHARE, _SOUND_COUNT = 0.75, 6
_PASSABLE_LETTER = 0.4
_ORNAMENT_HEIGHT, _ORNAMENT_ASPECT = 20, 1.6  # points; an initial capital is not so wide
_MARGIN = 0.15  # of the page's height


class FontFindings(NamedTuple):
    corrections: dict[int, str]  # by row
    doubtful: list[int]  # rows


def check_fonts(
    glyphs: GlyphTable, page: Separations, pdf: pdfium.PdfDocument, visible: Mask, *, ocr: bool
) -> FontFindings:
    single = visible & glyphs.is_drawn & ~glyphs.continues & ~np.roll(glyphs.continues, -1)
    checked = np.isin(glyphs.codes, [*filter(_can_be_checked, set(glyphs.codes.tolist()))])
    fonts: dict[int, list[GlyphKind]] = defaultdict(list)
    for kind in find_kinds(glyphs, page, pdf, single & checked):
        fonts[kind.font].append(kind)
    numbered = _unmapped(glyphs, single & ~checked)  # their codes are no characters
    findings = FontFindings({}, [])
    rereader = Rereader(glyphs, page, visible)
    for font, found in fonts.items():
        kinds = _without_tex_signs(found, glyphs)
        odd = [kind for kind in kinds if not looks_like(kind, kind.char, CLOSE)]
        if is_sound := len(kinds) - len(odd) >= max(_SOUND_COUNT, _SOUND_SHARE * len(kinds)):
            odd = [kind for kind in odd if not _passes_in_sound_font(kind, glyphs)]
        odd = [kind for kind in odd if not (ocr and reads_as_mapped(kind))]
        # In a scrambled font, a glyph that looks like its character may do so by chance.
        if scrambled := len(odd) > max(len(kinds) / 2, 2):
            odd = kinds + find_kinds(glyphs, page, pdf, numbered & (glyphs.fonts == font))
            numbered &= glyphs.fonts != font
        for kind in odd:
            text = identify(kind, rereader, scrambled=scrambled) if ocr else None
            if text is None and ocr:
                text = _without_reading(kind, glyphs, page, is_sound=is_sound)
            if text is None:
                findings.doubtful.extend(kind.rows.tolist())
            elif text != kind.char:
                for row in kind.rows.tolist():
                    findings.corrections[row] = _in_place(text, glyphs, row)
    findings.doubtful.extend(np.flatnonzero(numbered).tolist())
    return findings


def _can_be_checked(code: int) -> bool:
    return code <= 0xFFFF and (chr(code) in KNOWN or bool(_NO_CHARACTER.match(chr(code))))


def _without_tex_signs(kinds: list[GlyphKind], glyphs: GlyphTable) -> list[GlyphKind]:
    """The layout knows a font's signs by their codes, unless a subset has numbered them anew."""
    name = font_name(kinds[0].font)
    raw = (kind for kind in kinds if glyphs.is_unmapped(int(kind.rows[0])))
    signs = {kind: sign for kind in raw if (sign := math_character(ord(kind.char), name))}
    verdicts = [
        looks_like(kind, sign, PASSABLE)
        for kind, sign in signs.items()
        if not sign.isalpha() and has_reference(sign)
    ]
    is_renumbered = 2 * sum(verdicts) < len(verdicts)
    return kinds if is_renumbered else [kind for kind in kinds if kind not in signs]


def _unmapped(glyphs: GlyphTable, chosen: Mask) -> Mask:
    unmapped, rows = np.zeros_like(chosen), np.flatnonzero(chosen)
    kinds = glyphs.fonts[rows] ^ glyphs.codes[rows].astype(np.int64) << 40
    _, firsts, kind_of = np.unique(kinds, return_index=True, return_inverse=True)
    unmapped[rows] = np.array([*map(glyphs.is_unmapped, rows[firsts].tolist())], np.bool_)[kind_of]
    return unmapped


def _passes_in_sound_font(kind: GlyphKind, glyphs: GlyphTable) -> bool:
    if kind.char in _TEX_LIGATURES:
        row = int(kind.rows[0])
        return any(map(str.islower, glyphs.text(np.arange(len(glyphs))[max(row - 1, 0) : row + 2])))
    if kind.char.isdigit() or kind.char not in KNOWN:
        return False
    allowed = _PASSABLE_LETTER if kind.char.isalpha() else PASSABLE
    return kind.picture.shape.shortfall(kind.char) < allowed


def _without_reading(
    kind: GlyphKind, glyphs: GlyphTable, page: Separations, *, is_sound: bool
) -> str | None:
    """A sound font keeps its word, but for a digit. A logo or an ornament is no text."""
    if is_sound and kind.char in KNOWN and not kind.char.isdigit():
        return kind.char
    left, top, right, bottom = glyphs.hull(kind.rows[:1])
    in_margin = bottom < _MARGIN * page.height or top > (1 - _MARGIN) * page.height
    is_logo = in_margin and np.count_nonzero(glyphs.fonts == kind.font) == 1
    is_ornament = _ORNAMENT_HEIGHT < bottom - top < (right - left) / _ORNAMENT_ASPECT
    return "" if is_logo or is_ornament else None


def _in_place(text: str, glyphs: GlyphTable, row: int) -> str:
    """A minus sign and an en dash are of a length, and the dash follows its word at once."""
    follows = row > 0 and glyphs.indices[row] - glyphs.indices[row - 1] == 1
    if text == "−" and follows and glyphs.text(np.array([row - 1])).isalnum():
        is_level = abs(glyphs.pose(row).y - glyphs.pose(row - 1).y) < 0.1 * glyphs.pose(row).size
        return "–" if is_level and glyphs.fonts[row] == glyphs.fonts[row - 1] else text
    return text
