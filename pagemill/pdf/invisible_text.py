"""Moved."""

from pagemill.pdf.fonts import FONT_NAME
from pagemill.pdf.searchable import InvisibleFont

__all__ = ["FONT_NAME", "InvisibleFont"]
