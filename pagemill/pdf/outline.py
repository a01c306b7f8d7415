"""Moved."""

from pagemill.pdf.structure import read_bookmarks, read_tagged_headings

__all__ = ["read_bookmarks", "read_tagged_headings"]
