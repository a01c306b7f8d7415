"""Moved."""

from pagemill.pdf.scripts import is_rtl as is_backwards

__all__ = ["is_backwards"]
