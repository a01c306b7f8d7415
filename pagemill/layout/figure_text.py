"""Moved."""

from pagemill.document.wording import opens_caption, opens_figure_caption
from pagemill.layout.figures.labels import Role, Stack, stack_lines

__all__ = ["Role", "Stack", "opens_caption", "opens_figure_caption", "stack_lines"]
