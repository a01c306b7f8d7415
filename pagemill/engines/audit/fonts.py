"""Layer against OCR: finds the glyphs that a font maps to the wrong character, and reads them.

Every kind of glyph is first held against the standard fonts' pictures of its character. OCR sees
only those that look wrong: by themselves, and then among their neighbours on the page.
"""

import re
import unicodedata
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pypdfium2 as pdfium

from pagemill.engines.audit.glyph_kinds import GlyphKind, find_kinds
from pagemill.engines.audit.likeness import KNOWN, has_reference, look_alikes
from pagemill.engines.audit.rereading import Rereader
from pagemill.engines.ocr.recognizer import Letter
from pagemill.pdf.glyph_table import GlyphTable, Mask
from pagemill.pdf.separations import Separations
from pagemill.pdf.specimen import EM

# Control codes and private characters. The layout knows those of the Symbol font, from U+F000.
_NO_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\ue000-\uefff\uf100-\uf8e4\ufffd]")
_TEX_LIGATURES = "\x0b\x0c\x0e\x0f\x1b\x1c\x1d\x1e\x1f"  # which the layout knows too
_LEAST_LIKENESS = 0.6
_CLOSE = 0.06  # a shortfall in likeness that 97% of rightly mapped glyphs stay under
_PASSABLE = 0.18  # one that an unusual typeface explains
_PASSABLE_AMONG_SOUND = 0.4  # for a letter, in a font whose other glyphs look right
_SOUND_SHARE, _SOUND_COUNT = 0.75, 6
_LIKELY, _UNMISTAKABLE = 0.8, 0.85  # likenesses to a sign
_LOWEST_LETTER, _THICKEST_DASH = 0.3, 0.17  # ems
_EMBLEM = 24  # points
_MARGIN = 0.15  # of the page's height
_SURE = 0.9  # OCR's confidence
_LEGIBLE = 0.5


class FontFindings(NamedTuple):
    corrections: dict[int, str]  # by row
    doubtful: list[int]  # rows


def check_fonts(
    glyphs: GlyphTable, page: Separations, pdf: pdfium.PdfDocument, visible: Mask, *, ocr: bool
) -> FontFindings:
    single = visible & glyphs.is_drawn & ~glyphs.continues & ~np.roll(glyphs.continues, -1)
    codes = [code for code in set(glyphs.codes.tolist()) if _can_be_checked(code)]
    checked = np.isin(glyphs.codes, codes)
    fonts: dict[int, list[GlyphKind]] = defaultdict(list)
    for kind in find_kinds(glyphs, page, pdf, single & checked):
        fonts[kind.font].append(kind)
    findings = FontFindings({}, [])
    rereader = Rereader(glyphs, page, visible)
    for font, kinds in fonts.items():
        odd = _odd_kinds(kinds, glyphs)
        if ocr:
            odd = [kind for kind in odd if not _agree(_alone(kind), kind.char)]
        if scrambled := _is_scrambled(odd, kinds):
            rest = np.flatnonzero(single & ~checked & (glyphs.fonts == font))
            unmapped = np.zeros_like(single)
            unmapped[[row for row in rest.tolist() if glyphs.is_unmapped(row)]] = True
            odd = kinds + find_kinds(glyphs, page, pdf, unmapped)
        for kind in odd:
            text = _reread(kind, rereader, scrambled) if ocr else None
            if ocr and text is None and _is_logo(kind, glyphs, page):
                text = ""
            if text is None:
                findings.doubtful.extend(kind.rows.tolist())
            elif text != kind.char:
                findings.corrections.update(dict.fromkeys(kind.rows.tolist(), text))
    return findings


def _can_be_checked(code: int) -> bool:
    return code <= 0xFFFF and (chr(code) in KNOWN or bool(_NO_CHARACTER.match(chr(code))))


def _looks_like(kind: GlyphKind, char: str, shortfall: float) -> bool:
    shape = kind.picture.shape
    return shape.shortfall(char) < shortfall and shape.likeness(char) > _LEAST_LIKENESS


def _odd_kinds(kinds: list[GlyphKind], glyphs: GlyphTable) -> list[GlyphKind]:
    """Those of one font's glyphs that do not look like their characters."""
    odd = [kind for kind in kinds if not _looks_like(kind, kind.char, _CLOSE)]
    if len(kinds) - len(odd) < max(_SOUND_COUNT, _SOUND_SHARE * len(kinds)):
        return odd
    return [kind for kind in odd if not _passes_among_sound(kind, glyphs)]


def _passes_among_sound(kind: GlyphKind, glyphs: GlyphTable) -> bool:
    if kind.char in _TEX_LIGATURES:
        row = int(kind.rows[0])
        return any(map(str.islower, glyphs.text(np.arange(len(glyphs))[max(row - 1, 0) : row + 2])))
    if kind.char.isdigit() or kind.char not in KNOWN:
        return False
    allowed = _PASSABLE_AMONG_SOUND if kind.char.isalpha() else _PASSABLE
    return kind.picture.shape.shortfall(kind.char) < allowed


def _is_scrambled(odd: list[GlyphKind], kinds: list[GlyphKind]) -> bool:
    """In such a font, a glyph that looks like its character may do so by chance."""
    return len(odd) > max(len(kinds) / 2, 2)


def _alone(kind: GlyphKind) -> Letter:
    letters = kind.picture.letters
    confidence = min((letter.confidence for letter in letters), default=0)
    return Letter("".join(letter.text for letter in letters), 0.5, confidence)


def _agree(reading: Letter, char: str) -> bool:
    """Accents are small, and OCR's word against the font's is not taken on them."""
    bare = unicodedata.normalize("NFKD", char)[:1]
    seen = unicodedata.normalize("NFKD", reading.text)
    alike = look_alikes(char) | look_alikes(bare)
    return reading.confidence > _LEGIBLE and len(reading.text) == 1 and seen[:1] in alike


def _reread(kind: GlyphKind, rereader: Rereader, scrambled: bool) -> str | None:
    """The text that the glyph stands for, or None if that cannot be told.

    Two of three must agree on another text: OCR in place, OCR of the glyph alone, and its shape.
    """
    alone, shape = _alone(kind), kind.picture.shape
    if len(alone.text) > 2 and alone.confidence > _SURE:  # a key cap, or a word as one glyph
        return alone.text
    sign = shape.nearest_sign()
    if shape.likeness(sign) > _UNMISTAKABLE and _is_plain_sign(sign, kind):
        return kind.char if kind.char in look_alikes(sign) else _spelled(sign, kind)
    for reading in rereader.readings(kind.rows):
        if reading.text == kind.char:
            return kind.char
        if reading.confidence > _SURE and _is_borne_out(reading.text, kind):
            stands = _agree(reading, kind.char) and not scrambled
            return kind.char if stands else _spelled(reading.text, kind)
    if _looks_like(kind, kind.char, _PASSABLE) and not (scrambled and kind.char.isalnum()):
        return kind.char
    likely = shape.likeness(sign) > _LIKELY and shape.shortfall(sign) < _CLOSE
    if sign in look_alikes(alone.text) or (likely and sign not in "-−"):
        return _spelled(sign, kind)
    return None


def _is_plain_sign(sign: str, kind: GlyphKind) -> bool:
    """A dash or a bullet, which OCR tends to pass over. Their height on the line tells them."""
    height = len(kind.picture.ink) / EM
    fits = sign in "•●" or (sign in "-−" and height < _THICKEST_DASH)
    return fits and 0.15 < kind.picture.top - height / 2 < 0.55


def _is_borne_out(text: str, kind: GlyphKind) -> bool:
    alone = _alone(kind)
    if len(text) != 1 or not has_reference(text):
        return text == alone.text and alone.confidence > _LEGIBLE
    shape = kind.picture.shape
    sign = shape.nearest_sign()
    more_like_sign = shape.likeness(sign) > shape.likeness(text) + _CLOSE
    if text.isalnum() and (more_like_sign or len(kind.picture.ink) < _LOWEST_LETTER * EM):
        return False
    if text == sign:
        return True
    better = shape.likeness(text) >= shape.likeness(kind.char)
    return better and (shape.shortfall(text) < _PASSABLE or _agree(alone, text))


def _spelled(text: str, kind: GlyphKind) -> str:
    """Dashes differ only in their lengths."""
    if text not in look_alikes("-") - {"_", "¯"}:
        return "•" if text == "●" else text
    length = kind.picture.ink.shape[1] / EM
    return "-" if length < 0.42 else "−" if length < 0.9 else "—"


def _is_logo(kind: GlyphKind, glyphs: GlyphTable, page: Separations) -> bool:
    """A font's only glyph on the page, which is large or stands in its head or foot."""
    left, top, right, bottom = glyphs.hull(kind.rows)
    in_margin = bottom < _MARGIN * page.height or top > (1 - _MARGIN) * page.height
    is_large = min(right - left, bottom - top) > _EMBLEM
    return (in_margin or is_large) and np.count_nonzero(glyphs.fonts == kind.font) == 1
