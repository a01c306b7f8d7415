"""Moved."""

from pagemill.layout.figures.finder import may_have_figure

__all__ = ["may_have_figure"]
