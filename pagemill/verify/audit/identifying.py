"""Says which character an odd-looking glyph is.

There are three opinions: OCR of it in place, OCR of it alone, and its likeness to the standard
fonts' characters. No text is changed on the word of only one, but for the plainest signs.
"""

import unicodedata

from pagemill.ocr.recognizer import Letter
from pagemill.verify.audit.glyph_kinds import GlyphKind
from pagemill.verify.audit.likeness import has_reference, look_alikes
from pagemill.verify.audit.rereading import Rereader

# Shortfalls in likeness: one that few rightly mapped glyphs exceed, and one that an unusual
# typeface explains.
CLOSE, PASSABLE = 0.06, 0.18
_LEAST_LIKENESS, _LIKELY, _UNMISTAKABLE = 0.6, 0.8, 0.85
_LEGIBLE, _SURE, _CERTAIN = 0.5, 0.9, 0.99  # OCR's confidence
# Sizes in ems.
_THICKEST_DASH, _LOWEST_LETTER, _TALLEST_PRIME, _LOWEST_BRACKET = 0.17, 0.3, 0.6, 0.7
_LONGEST_HYPHEN, _LONGEST_MINUS = 0.42, 0.9
_DASHES = look_alikes("-") - {"_", "¯"}


def looks_like(kind: GlyphKind, char: str, shortfall: float) -> bool:
    shape = kind.picture.shape
    return shape.shortfall(char) < shortfall and shape.likeness(char) > _LEAST_LIKENESS


def reads_as_mapped(kind: GlyphKind) -> bool:
    """By OCR of it alone, which is done once for a document."""
    return _agree(_alone(kind), kind.char)


def identify(kind: GlyphKind, rereader: Rereader, *, scrambled: bool) -> str | None:
    """None if it cannot be told. In a `scrambled` font, its mapped character counts for nothing."""
    alone = _alone(kind)
    if len(alone.text) > 2 and alone.confidence > _SURE:  # a key cap, or a word as one glyph
        return alone.text
    if sign := _plain_sign(kind):
        return kind.char if kind.char in look_alikes(sign) else _spelled(sign, kind)
    for reading in rereader.readings(kind.rows):
        if reading.text == kind.char:
            return kind.char
        if _is_borne_out(reading, kind):
            stands = _agree(reading, kind.char) and not scrambled
            return kind.char if stands else _spelled(reading.text, kind)
    if looks_like(kind, kind.char, PASSABLE) and not (scrambled and kind.char.isalnum()):
        return kind.char
    return _likely_sign(kind)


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


def _plain_sign(kind: GlyphKind) -> str | None:
    """A dash or a bullet, which OCR tends to pass over, or an angle bracket, which it misnames.

    Their height on the line tells them.
    """
    picture = kind.picture
    sign = picture.shape.nearest_sign()
    fits = sign in "•●" or (sign in _DASHES and picture.height < _THICKEST_DASH)
    fits |= sign in "⟨⟩" and picture.height > _LOWEST_BRACKET
    is_centred = 0.15 < picture.top - picture.height / 2 < 0.55
    return sign if fits and is_centred and picture.shape.likeness(sign) > _UNMISTAKABLE else None


def _likely_sign(kind: GlyphKind) -> str | None:
    shape, height = kind.picture.shape, kind.picture.height
    sign = shape.nearest_sign()
    if _is_prime(kind):
        return "′"
    if sign in _DASHES or (sign in "()[]{}" and height < _LOWEST_BRACKET):
        return None
    is_operator = (
        sign in "∑∏∫" and height > _LOWEST_BRACKET and shape.likeness(sign) > _LEAST_LIKENESS
    )
    is_likely = shape.likeness(sign) > _LIKELY and shape.shortfall(sign) < CLOSE
    is_read = sign in look_alikes(_alone(kind).text)
    return _spelled(sign, kind) if is_operator or is_likely or is_read else None


def _is_prime(kind: GlyphKind) -> bool:
    return kind.picture.height < _TALLEST_PRIME and looks_like(kind, "/", PASSABLE)


def _is_borne_out(reading: Letter, kind: GlyphKind) -> bool:
    text, alone, shape = reading.text, _alone(kind), kind.picture.shape
    if len(text) != 1 or not has_reference(text):
        return text == alone.text and reading.confidence > _SURE and alone.confidence > _LEGIBLE
    if reading.confidence <= _SURE:
        is_mark = not text.isalnum() and text not in _DASHES
        return is_mark and reading.confidence > _LEGIBLE and looks_like(kind, text, PASSABLE)
    sign = shape.nearest_sign()
    more_like_sign = _is_prime(kind) or shape.likeness(sign) > shape.likeness(text) + CLOSE
    if text.isalnum() and (more_like_sign or kind.picture.height < _LOWEST_LETTER):
        return False
    # The one standard font that has Greek is upright, and that of formulas is italic.
    is_greek = "α" <= text <= "ω" and reading.confidence > _CERTAIN
    is_like = shape.shortfall(text) < PASSABLE or _agree(alone, text) or is_greek
    return text == sign or (is_like and shape.likeness(text) >= shape.likeness(kind.char))


def _spelled(text: str, kind: GlyphKind) -> str:
    """Dashes differ only in their lengths."""
    if text not in _DASHES:
        return "•" if text == "●" else text
    length = kind.picture.width
    return "-" if length < _LONGEST_HYPHEN else "−" if length < _LONGEST_MINUS else "—"
