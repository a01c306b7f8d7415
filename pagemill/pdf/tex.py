"""Moved."""

from pagemill.pdf.fonts import DRAWING_FONT, FONT_NAME, math_character, text_character

__all__ = ["DRAWING_FONT", "FONT_NAME", "math_character", "text_character"]
