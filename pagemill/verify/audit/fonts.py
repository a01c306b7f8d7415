"""Layer against OCR: finds the glyphs that a font maps to the wrong character, and reads them.

Every kind of glyph is first held against the standard fonts' pictures of its character. For one
that looks wrong there are three opinions: OCR of it alone, OCR of it among its neighbours, and its
likeness to other characters. It takes two of them to change any text but the plainest signs.
"""

import re
import unicodedata
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pypdfium2 as pdfium

from pagemill.ocr.recognizer import Letter
from pagemill.pdf.glyph_table import GlyphTable, Mask
from pagemill.pdf.math_fonts import MathFont
from pagemill.pdf.separations import Separations
from pagemill.verify.audit.glyph_shapes import (
    KNOWN,
    GlyphKind,
    find_kinds,
    has_reference,
    look_alikes,
)
from pagemill.verify.audit.math_signs import find_math_signs
from pagemill.verify.audit.spot import Rereader

# Control codes and private characters. The layout knows those of the Symbol font, from U+F000.
_NO_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\ue000-\uefff\uf100-\uf8e4\ufffd]")
_TEX_LIGATURES = "\x0b\x0c\x0e\x0f\x1b\x1c\x1d\x1e\x1f"  # which the layout knows too
# A font is sound if this share and number of its glyphs look right. Its letters get more leeway.
_SOUND_SHARE, _SOUND_COUNT = 0.75, 6
_PASSABLE_LETTER = 0.4
_ORNAMENT_HEIGHT, _ORNAMENT_ASPECT = 20, 1.6  # points; an initial capital is not so wide
_MARGIN = 0.15  # of the page's height

# Shortfalls in likeness: one that few rightly mapped glyphs exceed, and one that an unusual
# typeface explains.
_CLOSE, _PASSABLE = 0.06, 0.18
_LEAST_LIKENESS, _LIKELY, _UNMISTAKABLE = 0.6, 0.8, 0.85
_LEGIBLE, _SURE, _CERTAIN = 0.5, 0.9, 0.99  # OCR's confidence
# Sizes in ems.
_THICKEST_DASH, _LOWEST_LETTER, _TALLEST_PRIME, _LOWEST_BRACKET = 0.17, 0.3, 0.6, 0.7
_LONGEST_HYPHEN, _LONGEST_MINUS = 0.42, 0.9
_DASHES = look_alikes("-") - {"_", "¯"}


class FontFindings(NamedTuple):
    corrections: dict[int, str]  # by row
    doubtful: list[int]  # rows


def check_fonts(
    glyphs: GlyphTable, page: Separations, pdf: pdfium.PdfDocument, visible: Mask
) -> FontFindings:
    single = visible & glyphs.is_drawn & ~glyphs.continues & ~np.roll(glyphs.continues, -1)
    signs = find_math_signs(glyphs, pdf)
    single &= ~signs.stated
    checked = np.isin(glyphs.codes, [*filter(_can_be_checked, set(glyphs.codes.tolist()))])
    fonts: dict[int, list[GlyphKind]] = defaultdict(list)
    for kind in find_kinds(glyphs, page, pdf, single & checked):
        fonts[kind.font].append(kind)
    numbered = _unmapped(glyphs, single & ~checked)  # their codes are no characters
    findings = FontFindings({row: x for row, x in signs.corrections.items() if visible[row]}, [])
    rereader = Rereader(glyphs, page, visible)
    for font, found in fonts.items():
        kinds = _without_tex_signs(found, glyphs)
        odd = [kind for kind in kinds if not _looks_like(kind, kind.char, _CLOSE)]
        if is_sound := len(kinds) - len(odd) >= max(_SOUND_COUNT, _SOUND_SHARE * len(kinds)):
            odd = [kind for kind in odd if not _passes_in_sound_font(kind, glyphs)]
        # OCR of a glyph alone is done once for a document.
        odd = [kind for kind in odd if not _agree(kind.picture.letter, kind.char)]
        # In a scrambled font, a glyph that looks like its character may do so by chance.
        if scrambled := len(odd) > max(len(kinds) / 2, 2):
            odd = kinds + find_kinds(glyphs, page, pdf, numbered & (glyphs.fonts == font))
            numbered &= glyphs.fonts != font
        for kind in odd:
            text = _identify(kind, rereader, scrambled=scrambled)
            if text is None:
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
    font = MathFont(kinds[0].font)
    raw = (kind for kind in kinds if glyphs.is_unmapped(int(kind.rows[0])))
    named = ((kind, font.character(ord(kind.char), is_mapped=False)) for kind in raw)
    signs = {kind: sign for kind, sign in named if sign and font.encoding}
    verdicts = [
        _looks_like(kind, sign, _PASSABLE)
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
    allowed = _PASSABLE_LETTER if kind.char.isalpha() else _PASSABLE
    return kind.picture.shortfall(kind.char) < allowed


def _without_reading(
    kind: GlyphKind, glyphs: GlyphTable, page: Separations, *, is_sound: bool
) -> str | None:
    """A sound font is trusted, but for a digit. A logo or an ornament is no text."""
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


def _looks_like(kind: GlyphKind, char: str, shortfall: float) -> bool:
    picture = kind.picture
    return picture.shortfall(char) < shortfall and picture.likeness(char) > _LEAST_LIKENESS


def _identify(kind: GlyphKind, rereader: Rereader, *, scrambled: bool) -> str | None:
    """None if it cannot be told. In a `scrambled` font, its mapped character counts for nothing."""
    alone = kind.picture.letter
    if len(alone.text) > 2 and alone.confidence > _SURE:  # a key cap, or a word as one glyph
        return alone.text
    if sign := _plain_sign(kind):
        return kind.char if kind.char in look_alikes(sign) else _spelled(sign, kind)
    for reading in rereader.readings(kind.rows):
        if reading.text == kind.char:
            return kind.char
        if _is_confirmed(reading, kind):
            stands = _agree(reading, kind.char) and not scrambled
            return kind.char if stands else _spelled(reading.text, kind)
    if _looks_like(kind, kind.char, _PASSABLE) and not (scrambled and kind.char.isalnum()):
        return kind.char
    return _likely_sign(kind)


def _agree(reading: Letter, char: str) -> bool:
    """Accents are small, so OCR never overrules a font on one."""
    bare = unicodedata.normalize("NFKD", char)[:1]
    seen = unicodedata.normalize("NFKD", reading.text)
    alike = look_alikes(char) | look_alikes(bare)
    return reading.confidence > _LEGIBLE and len(reading.text) == 1 and seen[:1] in alike


def _plain_sign(kind: GlyphKind) -> str | None:
    """A dash or a bullet, which OCR tends to pass over, or an angle bracket, which it misnames.

    Their height on the line identifies them.
    """
    picture = kind.picture
    sign = picture.nearest_sign()
    fits = sign in "•●" or (sign in _DASHES and picture.height < _THICKEST_DASH)
    fits |= sign in "⟨⟩" and picture.height > _LOWEST_BRACKET
    is_centred = 0.15 < picture.top - picture.height / 2 < 0.55
    return sign if fits and is_centred and picture.likeness(sign) > _UNMISTAKABLE else None


def _likely_sign(kind: GlyphKind) -> str | None:
    picture, height = kind.picture, kind.picture.height
    sign = picture.nearest_sign()
    if _is_prime(kind):
        return "′"
    if sign in _DASHES or (sign in "()[]{}" and height < _LOWEST_BRACKET):
        return None
    is_operator = (
        sign in "∑∏∫" and height > _LOWEST_BRACKET and picture.likeness(sign) > _LEAST_LIKENESS
    )
    is_likely = picture.likeness(sign) > _LIKELY and picture.shortfall(sign) < _CLOSE
    is_read = sign in look_alikes(picture.letter.text)
    return _spelled(sign, kind) if is_operator or is_likely or is_read else None


def _is_prime(kind: GlyphKind) -> bool:
    return kind.picture.height < _TALLEST_PRIME and _looks_like(kind, "/", _PASSABLE)


def _is_confirmed(reading: Letter, kind: GlyphKind) -> bool:
    text, alone, picture = reading.text, kind.picture.letter, kind.picture
    if len(text) != 1 or not has_reference(text):
        return text == alone.text and reading.confidence > _SURE and alone.confidence > _LEGIBLE
    if reading.confidence <= _SURE:
        is_mark = not text.isalnum() and text not in _DASHES
        return is_mark and reading.confidence > _LEGIBLE and _looks_like(kind, text, _PASSABLE)
    sign = picture.nearest_sign()
    more_like_sign = _is_prime(kind) or picture.likeness(sign) > picture.likeness(text) + _CLOSE
    if text.isalnum() and (more_like_sign or picture.height < _LOWEST_LETTER):
        return False
    # The one standard font that has Greek is upright, and that of formulas is italic.
    is_greek = "α" <= text <= "ω" and reading.confidence > _CERTAIN
    is_like = picture.shortfall(text) < _PASSABLE or _agree(alone, text) or is_greek
    return text == sign or (is_like and picture.likeness(text) >= picture.likeness(kind.char))


def _spelled(text: str, kind: GlyphKind) -> str:
    """Dashes differ only in their lengths."""
    if text not in _DASHES:
        return "•" if text == "●" else text
    length = kind.picture.width
    return "-" if length < _LONGEST_HYPHEN else "−" if length < _LONGEST_MINUS else "—"
