"""Moved."""

from pagemill.layout.reading import FigureBlock, Neighbours

__all__ = ["FigureBlock", "Neighbours"]
