"""The parts that a line's text is made of."""

from typing import Literal, NamedTuple

from pagemill.document.geometry import Word

Shift = Literal["", "sup", "sub"]


class Piece(NamedTuple):
    text: str
    word: Word | None = None  # None for a space
    shift: Shift = ""  # raised or lowered, where its characters do not show that themselves


SPACE = Piece(" ")
