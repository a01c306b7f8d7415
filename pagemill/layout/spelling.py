"""Turns placed words into a line's plain text: spaces, superscripts and logical order."""

import re
import unicodedata
from itertools import groupby, pairwise
from statistics import median_low

from pagemill.document.geometry import Word
from pagemill.document.wording import UNSPACED as UNSPACED
from pagemill.layout.bidi import to_logical
from pagemill.layout.pieces import SPACE, Piece
from pagemill.layout.superscripts import level_fractions, set_shifts
from pagemill.pdf.scripts import RIGHT_TO_LEFT, SHAPED, compose_thai

_BULLETS = "•◦▪▫■□●○◆◇❖►▶▸‣⁃∙·➢➤➔✓✔✗✘❏❑❒☑\ue000-\uf8ff"
BULLET = re.compile(f"[{_BULLETS}]")
MARKER = re.compile(
    rf"[{_BULLETS}☐☒*o−–—-]|\(?([A-Z]?\d{{1,3}}(\.\d\d?)*|[a-zA-Z]|[ivx]{{1,5}}|[IVX]{{1,5}})[.)]|\[\d{{1,3}}\]"
)
CAPTION = re.compile(
    r"(tab(le|la|elle|ela|leau)?|fig(ure|ura)?|abb(ildung)?|exhibit|chart|scheme|таблица|рис|[表图図])"
    r"\.? ?((?-i:[A-Z]{2,3}|[A-Z][-.]|[A-Za-z])?\d+[A-Z]?|[A-Z]?[IVX]+)\b",
    re.I,
)

_FULL_WIDTH = re.compile("[\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef]")
_PRESENTATION = re.compile("[\ufb00-\ufdff\ufe70-\ufefc\u2f00-\u2fd5]+")
_SHAPED_SPACE = 0.115  # ems; among joined scripts, only the gap tells a space
_THAI = re.compile("[\u0e01-\u0e4e]")
_THAI_SPACE = 0.19, 0.35  # ems
_ALIKE = 0.03  # ems
_LEAST_STRETCHES = 4
_OTHER_BASELINE = 0.15  # ems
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
    unspaced = _in_addresses(words) | (_stretched_thai(words) if shaped else set())
    for left, right in pairwise(words):
        least = _SHAPED_SPACE if shaped else _least_space(left, right, tracking)
        if right.x0 - edge > size * least and right not in unspaced:
            pieces.append(SPACE)
        pieces.append(_piece(right))
        edge = max(edge, right.x1)
    if any(word.size != size or abs(word.base - base) > 0.2 * size for word in words):
        pieces = _part_numbers(set_shifts(pieces, size, base))
    return to_logical(pieces) if backwards else pieces


def spell(pieces: list[Piece]) -> str:
    text = "".join([piece.text for piece in pieces])
    if text.isascii():
        return text
    text = _PRESENTATION.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return level_fractions(
        unicodedata.normalize("NFC", _SURROGATE.sub("\ufffd", compose_thai(text)))
    )


def _part_numbers(pieces: list[Piece]) -> list[Piece]:
    """Figures that touch, but stand on two baselines, are two numbers."""
    parted = pieces[:1]
    for left, right in pairwise(pieces):
        is_seam = left.shift == right.shift and (left.text[-1] + right.text[0]).isdecimal()
        if is_seam and left.word and right.word:
            step = abs(left.word.base - right.word.base) / left.word.size
            parted += [SPACE] * (step > _OTHER_BASELINE)
        parted.append(right)
    return parted


def _piece(word: Word) -> Piece:
    return Piece(word.text.translate(_SYMBOLS) if word.text >= "\uf000" else word.text, word)


def _least_space(left: Word, right: Word, tracking: float) -> float:
    """The gap, in ems, above which there is a space between two words."""
    if tracking and len(left.text) == len(right.text) == 1:
        return tracking + 0.12
    if right.text >= "\u3000" and _FULL_WIDTH.match(left.text[-1]) and UNSPACED.match(right.text):
        # Justification parts all ideographs alike, so a gap between two that touch others is meant.
        are_words = min(len(left.text), len(right.text)) > 1
        is_seam = are_words and (left.text[-1] + right.text[0]).isalpha()
        return 0.2 if is_seam and right.spaced else 0.45
    if (left.math or left.italic) and right.text[0] in ",.;:)]":
        return 0.24  # TeX leaves room after a slanted letter
    # PDFium sees spaces in drawn underscores, and in the slight stretch between letters.
    is_stretched = (left.mono and right.mono) or (_is_letter(left) and _is_letter(right))
    if not right.spaced or left.text == "_" or is_stretched:
        return 0.15
    return -0.15 if left.size == right.size else 0.04


def _is_letter(word: Word) -> bool:
    return len(word.text) == 1 and word.text.isascii() and word.text.isalpha() and not word.math


def _in_addresses(words: list[Word]) -> set[Word]:
    """The words that go on with an address, as its link shows, however far it is stretched."""
    found: set[Word] = set()
    for link, group in groupby((word for word in words if word.link), key=lambda word: word.link):
        run = list(group)
        text = "".join(word.text for word in run).strip(".,;()<>")
        if "/" in text and text in link:
            found.update(run[1:])
    return found


def _stretched_thai(words: list[Word]) -> set[Word]:
    """The words that only justification parts from those before. Thai has spaces between phrases.

    Such gaps are many and alike, and narrower than any font's space or than one in the same line.
    """
    gaps = {right: (right.x0 - left.x1) / left.size for left, right in pairwise(words)}
    inner = [b for a, b in pairwise(words) if _THAI.match(a.text[-1]) and _THAI.match(b.text)]
    widths = [gaps[word] for word in inner if gaps[word] > _SHAPED_SPACE]
    stretch = median_low(widths or [0])
    if sum(abs(width - stretch) < _ALIKE for width in widths) < _LEAST_STRETCHES:
        return set()
    has_space = any(_THAI_SPACE[0] < gaps[word] - stretch < _THAI_SPACE[1] for word in words[2:])
    is_stretched = has_space or stretch < _THAI_SPACE[0]
    return {word for word in inner if is_stretched and gaps[word] < stretch + _ALIKE}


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
