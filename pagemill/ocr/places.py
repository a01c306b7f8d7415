"""Moved."""

from pagemill.ocr.words import in_reading_order, placed_words

__all__ = ["in_reading_order", "placed_words"]
