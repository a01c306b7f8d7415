"""Finds what is raised or lowered in a line, and fractions, so that no number changes."""

import re
from itertools import groupby

from pagemill.document.geometry import Word
from pagemill.layout.pieces import SPACE, Piece, Shift

_SMALLER = 0.88  # of the size of the text beside it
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


def set_shifts(pieces: list[Piece], size: float, base: float) -> list[Piece]:
    """A line's pieces from left to right, with raised and lowered runs told from the rest."""
    shifted: list[Piece] = []
    for shift, group in groupby(_find_shifts(pieces, size, base), key=lambda piece: piece.shift):
        run = list(group)
        shifted += _spell_run(run, shift, shifted[-1].text if shifted else " ") if shift else run
    return _set_small_fractions(shifted, size)


def level_fractions(text: str) -> str:
    """3¹⁄₂ as 3 1/2."""

    def level(found: re.Match[str]) -> str:
        after_figure = text[: found.start()][-1:].isdecimal()
        return " " * after_figure + found[0].translate(_LEVEL)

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
    if word.size < _SMALLER * size and abs(rise) < 0.8:
        return "sup" if rise > _RAISED_BY else "sub" if rise < -_LOWERED_BY else ""
    return ""


def _shift_from(host: Word, word: Word) -> Shift:
    return "sup" if _is_raised(word, host) else _shift(word, host.size, host.base)


def _is_raised(word: Word, touching: Word) -> bool:
    """Against a word, even figures of full size may be an exponent or a note's mark."""
    rise = (touching.base - word.base) / word.size
    is_figure = word.text[-1].isdecimal()
    return is_figure and word.size == touching.size and 0.28 < rise < 0.6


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
    """Small figures around a slash are a fraction, and no part of the number before them."""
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
    """How many of the first pieces make a fraction of small figures."""
    for length in range(len(pieces), 0, -1):
        text = "".join(piece.text for piece in pieces[:length]).translate(_LEVEL)
        ends = pieces[0].word, pieces[length - 1].word
        if _FRACTION.fullmatch(text) and all(end and end.size < 0.95 * size for end in ends):
            return length
    return 0
