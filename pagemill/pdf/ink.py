"""Moved."""

from pagemill.pdf.pixels import Ink, is_blank

__all__ = ["Ink", "is_blank"]
