"""Pagemill from Python. Use these names as `pagemill.convert` and so on."""

from pagemill.api.converting import aconvert, convert, retry
from pagemill.api.results import Workspace, open_workspace

__all__ = ["Workspace", "aconvert", "convert", "open_workspace", "retry"]
