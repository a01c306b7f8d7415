"""Turns placed words into a line's plain text: spaces, superscripts and logical order."""

import re
import unicodedata
from itertools import groupby, pairwise
from statistics import median_low
from typing import Literal, NamedTuple

from pagemill.document.geometry import Word
from pagemill.document.wording import BULLET, UNSPACED
from pagemill.pdf.scripts import RIGHT_TO_LEFT, SHAPED, compose_thai

Shift = Literal["", "sup", "sub"]

_FULL_WIDTH = re.compile("[\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef]")
_PRESENTATION = re.compile("[\ufb00-\ufdff\ufe70-\ufefc\u2f00-\u2fd5]+")
_SHAPED_SPACE = 0.115  # ems; among joined scripts, only the gap tells a space
_THAI = re.compile("[\u0e01-\u0e4e]")
_THAI_SPACE = 0.19, 0.35  # ems
_SAME_STRETCH = 0.03  # ems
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

_SHIFTED_SIZE = 0.88  # of the size of the text beside it
_RAISED_BY, _LOWERED_BY = 0.2, 0.08  # ems
_LONGEST_EXPONENT = 14  # characters; more is other text that stands beside the line
_FORMS = {
    "sup": str.maketrans("0123456789+-−–()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁽⁾"),
    "sub": str.maketrans("0123456789+-−–()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₍₎"),
}
_LEVEL = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹₀₁₂₃₄₅₆₇₈₉⁄", "01234567890123456789/")
_HAS_FORM = re.compile(r"[0-9+\-−–(), ]+")
_ORDINAL = re.compile(r"st|nd|rd|th|er|re|nde|[eè](me)?s?", re.I)
_TRADE_MARKS = {"TM": "™", "SM": "℠"}
_DRAWN_FRACTION = re.compile(r"([⁰¹²³⁴-⁹]+(?:⁄[0-9]+|[/⁄][₀-₉]+))")
_FRACTION = re.compile(r"[0-9]{1,3}[/⁄][0-9]{1,3}")

# These are matched on the bidi class of each character: R and L for letters of the two
# directions, D for a digit, and the character itself for the rest.
_NUMBER_RUN = re.compile(r"[$€£₪#]?D+(?:[-.,:/٫٬]D+)*[%٪°]?")
# Among Arabic letters, the numbers on either side of a hyphen run from right to left.
_ARABIC_NUMBER_RUN = re.compile(r"[$€£#]?D+(?:[.,:/٫٬]D+)*[%٪°]?")
_LEFT_TO_RIGHT_RUN = re.compile(r"(?:D[D.,:/-]* ?)?L(?:[^R]*[LD])?(?:\+\+|#)?")
_RIGHT_TO_LEFT_RUN = re.compile(r"R(?:[^L]*R)?")
_ARABIC = re.compile("[\u0621-\u064a\ufb50-\ufefc]")
_PAIRS = "()", "[]", "{}", "«»"
_PAIR_OF = {bracket: pair for pair in _PAIRS for bracket in pair}


class Piece(NamedTuple):
    text: str
    word: Word | None = None  # None for a space
    shift: Shift = ""  # raised or lowered, where its characters do not show that themselves


SPACE = Piece(" ")


def find_pieces(words: list[Word], size: float, base: float) -> list[Piece]:
    """The words of one line, which come from left to right, and its spaces, in reading order."""
    shaped = [word for word in words if word.text >= "\u0590" and SHAPED.match(word.text)]
    rtl = any(RIGHT_TO_LEFT.match(word.text) for word in shaped)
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
        pieces = _part_numbers(_set_shifts(pieces, size, base))
    return _to_logical(pieces) if rtl else pieces


def spell(pieces: list[Piece]) -> str:
    text = "".join([piece.text for piece in pieces])
    if text.isascii():
        return text
    text = _PRESENTATION.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return _level_fractions(
        unicodedata.normalize("NFC", _SURROGATE.sub("\ufffd", compose_thai(text)))
    )


def _part_numbers(pieces: list[Piece]) -> list[Piece]:
    """Digits that touch, but stand on two baselines, are two numbers."""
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
    if left.formula:
        return 0.3 if right.text[0] in ",.;:)]’”-?!" else 0.15
    if right.formula:
        return 0.08 if left.text[-1].isalpha() else 0.15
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
    if sum(abs(width - stretch) < _SAME_STRETCH for width in widths) < _LEAST_STRETCHES:
        return set()
    has_space = any(_THAI_SPACE[0] < gaps[word] - stretch < _THAI_SPACE[1] for word in words[2:])
    is_stretched = has_space or stretch < _THAI_SPACE[0]
    return {word for word in inner if is_stretched and gaps[word] < stretch + _SAME_STRETCH}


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


def _set_shifts(pieces: list[Piece], size: float, base: float) -> list[Piece]:
    """A line's pieces from left to right, with raised and lowered runs told from the rest."""
    shifted: list[Piece] = []
    for shift, group in groupby(_find_shifts(pieces, size, base), key=lambda piece: piece.shift):
        run = list(group)
        shifted += _spell_run(run, shift, shifted[-1].text if shifted else " ") if shift else run
    return _set_small_fractions(shifted, size)


def _level_fractions(text: str) -> str:
    """3¹⁄₂ as 3 1/2."""

    def level(found: re.Match[str]) -> str:
        after_digit = text[: found.start()][-1:].isdecimal()
        return " " * after_digit + found[0].translate(_LEVEL)

    return _DRAWN_FRACTION.sub(level, text)


def _find_shifts(pieces: list[Piece], size: float, base: float) -> list[Piece]:
    found: list[Piece] = []
    host = None  # the last word on the baseline, if no space has come since
    for at, piece in enumerate(pieces):
        word = piece.word
        if not word:
            host = None
            found.append(piece)
            continue
        after = pieces[at + 1].word if at + 1 < len(pieces) else None
        is_mark = after and after.text[0].isalpha() and _is_raised(word, after)
        if host:
            shift = _shift_from(host, word)
        else:
            shift = _shift(word, size, base) or ("sup" if is_mark else "")
        goes_on = at > 1 and found[-1] is SPACE and found[-2].shift == shift
        touches = after or (at > 0 and found[-1] is not SPACE)
        is_note = shift == "sup" and _HAS_FORM.fullmatch(piece.text)
        if shift and (touches or goes_on or is_note) and not _is_logo(word, host):
            if goes_on:
                found[-1] = Piece(" ", None, shift)
            found.append(piece._replace(shift=shift))
        else:
            found.append(piece)
            # Large brackets and operators have baselines of their own.
            host = word if any(map(str.isalnum, word.text)) and not shift else None
    return found


def _shift(word: Word, size: float, base: float) -> Shift:
    rise = (base - word.base) / size
    if word.size < _SHIFTED_SIZE * size and abs(rise) < 0.8:
        return "sup" if rise > _RAISED_BY else "sub" if rise < -_LOWERED_BY else ""
    return ""


def _shift_from(host: Word, word: Word) -> Shift:
    return "sup" if _is_raised(word, host) else _shift(word, host.size, host.base)


def _is_raised(word: Word, touching: Word) -> bool:
    """Against a word, even digits of full size may be an exponent or a note's mark."""
    rise = (touching.base - word.base) / word.size
    is_number = word.text[-1].isdecimal()
    return is_number and word.size == touching.size and 0.28 < rise < 0.6


def _is_logo(word: Word, host: Word | None) -> bool:
    """The A of LaTeX."""
    return bool(host and word.text == "A" and host.text.endswith("L") and word.x0 < host.x1)


def _spell_run(run: list[Piece], shift: Shift, before: str) -> list[Piece]:
    text = "".join(piece.text for piece in run)
    if _HAS_FORM.fullmatch(text):
        return [Piece(piece.text.translate(_FORMS[shift]), piece.word) for piece in run]
    if shift == "sup" and text in _TRADE_MARKS:
        return [Piece(_TRADE_MARKS[text], run[0].word)]
    is_ordinal = shift == "sup" and before[-1].isdecimal() and text != "e"
    is_phrase = " " in text and len(text) > _LONGEST_EXPONENT
    if (is_ordinal and _ORDINAL.fullmatch(text)) or is_phrase or not any(map(str.isalnum, text)):
        return [piece._replace(shift="") for piece in run]
    return run


def _set_small_fractions(pieces: list[Piece], size: float) -> list[Piece]:
    """Small digits around a slash are a fraction, and no part of the number before them."""
    if not any("/" in piece.text or "⁄" in piece.text for piece in pieces):
        return pieces
    spelled: list[Piece] = []
    at = 0
    while at < len(pieces):
        length = _fraction_length(pieces[at : at + 3], size)
        if length and spelled and spelled[-1].text[-1].isdecimal():
            spelled.append(SPACE)
        parts = pieces[at : at + (length or 1)]
        spelled += [Piece(x.text.translate(_LEVEL), x.word) for x in parts] if length else parts
        at += len(parts)
    return spelled


def _fraction_length(pieces: list[Piece], size: float) -> int:
    """How many of the first pieces make a fraction of small digits."""
    for length in range(len(pieces), 0, -1):
        text = "".join(piece.text for piece in pieces[:length]).translate(_LEVEL)
        ends = pieces[0].word, pieces[length - 1].word
        if _FRACTION.fullmatch(text) and all(end and end.size < 0.95 * size for end in ends):
            return length
    return 0


def _to_logical(pieces: list[Piece]) -> list[Piece]:
    """Undoes Unicode's bidirectional reordering. A right-to-left piece is one glyph's text."""
    units = [
        piece._replace(text=text)
        for piece in pieces
        for text in ([piece.text] if _is_one_unit(piece) else piece.text)
    ]
    kinds = "".join("L" if x.word and x.word.formula else _bidi_class(x.text) for x in units)
    is_arabic = any(_ARABIC.match(unit.text) for unit in units)
    levels = _bidi_levels(kinds, _ARABIC_NUMBER_RUN if is_arabic else _NUMBER_RUN)
    placed = list(zip(units, levels, strict=True))
    for level in (2, 1):
        runs = groupby(placed, key=lambda pair: pair[1] >= level)
        placed = [pair for turn, run in runs for pair in list(run)[:: -1 if turn else 1]]
    return _face_brackets([unit for unit, _ in placed])


def _is_one_unit(piece: Piece) -> bool:
    return bool(RIGHT_TO_LEFT.search(piece.text) or (piece.word and piece.word.formula))


def _bidi_class(text: str) -> str:
    if RIGHT_TO_LEFT.search(text):
        return "R"
    return "L" if text.isalpha() else "D" if text.isdigit() else text


def _bidi_levels(kinds: str, number: re.Pattern[str]) -> list[int]:
    """Odd levels run from right to left."""
    letters = re.sub("[^RL]", "", kinds)
    # Latin words are common in right-to-left lines, but seldom stand at both of their ends.
    weight = 1 if letters[:1] == letters[-1:] == "L" else 2
    is_mostly_rtl = weight * letters.count("R") >= letters.count("L")
    levels = [int(is_mostly_rtl)] * len(kinds)
    if is_mostly_rtl:
        for run in _LEFT_TO_RIGHT_RUN.finditer(kinds):
            start, end = _with_brackets(kinds, *run.span())
            levels[start:end] = [2] * (end - start)
    else:
        for run in _RIGHT_TO_LEFT_RUN.finditer(kinds):
            levels[run.start() : run.end()] = [1] * len(run[0])
    for run in number.finditer(kinds):
        if all(levels[run.start() : run.end()]):
            levels[run.start() : run.end()] = [2] * len(run[0])
    return levels


def _with_brackets(kinds: str, start: int, end: int) -> tuple[int, int]:
    """A run that has one bracket of a pair takes in the other, if that stands next to it."""
    for pair in _PAIRS:
        if sum(map(kinds[start:end].count, pair)) % 2:
            if end < len(kinds) and kinds[end] in pair:
                end += 1
            elif start and kinds[start - 1] in pair:
                start -= 1
    return start, end


def _face_brackets(units: list[Piece]) -> list[Piece]:
    """Files disagree on which character a mirrored bracket is, so its place decides."""
    texts = [" ", *(unit.text for unit in units), " "]
    unclosed = dict.fromkeys(_PAIRS, 0)
    for at, unit in enumerate(units):
        if pair := _PAIR_OF.get(unit.text):
            starts_word, ends_word = texts[at] == " ", texts[at + 2] in " .,:;!?،؛؟"
            opens = starts_word if starts_word != ends_word else not unclosed[pair]
            unclosed[pair] = max(unclosed[pair] + (1 if opens else -1), 0)
            units[at] = unit._replace(text=pair[not opens])
    return units
