"""Whole words from a sheet, which cuts a word wherever its style changes."""

from collections.abc import Iterator

from pagemill.document.geometry import Word
from pagemill.layout.lines import Line

_TOUCHING = 0.13  # ems


def join_pieces(words: list[Word]) -> Iterator[list[Word]]:
    """A raised or lowered figure stays a word of its own."""
    pieces: list[Word] = []
    for word in words:
        if pieces and not _touch(pieces[-1], word):
            yield pieces
            pieces = []
        pieces.append(word)
    if pieces:
        yield pieces


def text_of(pieces: list[Word]) -> str:
    text = "".join([piece.text for piece in pieces])
    return text if text.isascii() else Line.of(pieces).text


def _touch(first: Word, second: Word) -> bool:
    reach = _TOUCHING * first.size
    level = abs(first.base - second.base) < reach
    return level and not second.spaced and abs(first.x_overlap(second)) < reach
