"""Moved."""

from pagemill.layout.reading import ragged_ends

__all__ = ["ragged_ends"]
