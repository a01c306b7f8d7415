"""Moved."""

from pagemill.pdf.pixels import Pixels, encode_png

__all__ = ["Pixels", "encode_png"]
