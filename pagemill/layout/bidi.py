"""Moved."""

from pagemill.layout.line_text import to_logical
from pagemill.pdf.scripts import is_rtl as is_backwards

__all__ = ["is_backwards", "to_logical"]
