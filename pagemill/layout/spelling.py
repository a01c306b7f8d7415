"""Turns placed words into a line's plain text: spaces, superscripts and logical order."""

import re
import unicodedata
from itertools import pairwise

from pagemill.layout.bidi import to_logical
from pagemill.layout.pieces import SPACE, Piece
from pagemill.layout.superscripts import level_fractions, set_shifts
from pagemill.pdf.scripts import RIGHT_TO_LEFT, SHAPED, compose_thai
from pagemill.pdf.textshapes import Word

_BULLETS = "•◦▪▫■□●○◆◇❖►▶▸‣⁃∙·➢➤➔✓✔✗✘❏❑❒☑\ue000-\uf8ff"
BULLET = re.compile(f"[{_BULLETS}]")
MARKER = re.compile(
    rf"[{_BULLETS}☐☒*o−–—-]|\(?([A-Z]?\d{{1,3}}(\.\d\d?)*|[a-zA-Z]|[ivx]{{1,5}}|[IVX]{{1,5}})[.)]|\[\d{{1,3}}\]"
)
CAPTION = re.compile(
    r"(tab(le|la|elle|ela|leau)?|fig(ure|ura)?|abb(ildung)?|exhibit|chart|scheme|таблица|рис|[表图図])"
    r"\.? ?[A-Z]?(\d+[A-Z]?|[IVX]+)\b",
    re.I,
)
# Scripts that put no spaces between words.
UNSPACED = re.compile("[\u0e00-\u0eff\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef]")

_FULL_WIDTH = re.compile("[\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef]")
_PRESENTATION = re.compile("[\ufb00-\ufdff\ufe70-\ufefc\u2f00-\u2fd5]+")
_SHAPED_SPACE = 0.115  # ems; among joined scripts, only the gap tells a space
_SURROGATE = re.compile("[\ud800-\udfff]")
# Symbol fonts are given private code points, at 0xF000 above their own.
_SYMBOLS = str.maketrans(
    "".join(
        chr(0xF000 + code)
        for code in (*range(0x61, 0x7B), 0x44, 0x57, 0xA3, 0xB0, 0xB1, 0xB3, 0xB4)
    ),
    "αβχδεφγηιϕκλμνοπθρστυϖωξψζΔΩ≤°±≥×",
) | {0xF000 + code: chr(code) for code in range(0x20, 0x3F)}


def find_pieces(words: list[Word], size: float, base: float) -> list[Piece]:
    """The words of one line, which come from left to right, and its spaces, in reading order."""
    shaped = [word for word in words if word.text >= "\u0590" and SHAPED.match(word.text)]
    backwards = any(RIGHT_TO_LEFT.match(word.text) for word in shaped)
    tracking = 0.0 if shaped else _tracking(words)
    is_bullet = len(words) > 1 and words[0].text >= "\uf000" and BULLET.fullmatch(words[0].text)
    pieces = [Piece("•", words[0]) if is_bullet else _piece(words[0])]
    edge = words[0].x1
    for left, right in pairwise(words):
        if right.x0 - edge > size * (
            _SHAPED_SPACE if shaped else _least_space(left, right, tracking)
        ):
            pieces.append(SPACE)
        pieces.append(_piece(right))
        edge = max(edge, right.x1)
    if any(word.size != size or abs(word.base - base) > 0.2 * size for word in words):
        pieces = set_shifts(pieces, size, base)
    return to_logical(pieces) if backwards else pieces


def spell(pieces: list[Piece]) -> str:
    text = "".join([piece.text for piece in pieces])
    if text.isascii():
        return text
    text = _PRESENTATION.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return level_fractions(
        unicodedata.normalize("NFC", _SURROGATE.sub("\ufffd", compose_thai(text)))
    )


def _piece(word: Word) -> Piece:
    return Piece(word.text.translate(_SYMBOLS) if word.text >= "\uf000" else word.text, word)


def _least_space(left: Word, right: Word, tracking: float) -> float:
    """The gap, in ems, above which there is a space between two words."""
    if tracking and len(left.text) == len(right.text) == 1:
        return tracking + 0.12
    if right.text >= "\u3000" and _FULL_WIDTH.match(left.text[-1]) and UNSPACED.match(right.text):
        return 0.45
    if (left.math or left.italic) and right.text[0] in ",.;:)]":
        return 0.24  # TeX leaves room after a slanted letter
    if not right.spaced or left.text == "_":  # PDFium takes a drawn underscore for a space
        return 0.15
    return -0.15 if left.size == right.size else 0.04


def _tracking(words: list[Word]) -> float:
    """The gap between letters, in ems, if the line is letter-spaced."""
    gaps = sorted(
        (right.x0 - left.x1) / left.size
        for left, right in pairwise(words)
        if len(left.text) == len(right.text) == 1 and (left.text + right.text).isalpha()
    )
    if len(gaps) < max(3, 0.6 * len(words)) or UNSPACED.match(words[1].text):
        return 0
    return max(gaps[len(gaps) // 2], 0.01)
