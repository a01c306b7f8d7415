"""Moved."""

from pagemill.layout.reading import ragged_ends, typography

__all__ = ["ragged_ends", "typography"]
