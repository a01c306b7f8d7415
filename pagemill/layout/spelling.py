"""Moved."""

from pagemill.document.wording import BULLET, CAPTION, MARKER, UNSPACED
from pagemill.layout.line_text import find_pieces, spell

__all__ = ["BULLET", "CAPTION", "MARKER", "UNSPACED", "find_pieces", "spell"]
