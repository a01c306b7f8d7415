"""Moved."""

from pagemill.pdf.words import levelled

__all__ = ["levelled"]
