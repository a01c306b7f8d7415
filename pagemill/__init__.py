"""Pagemill turns PDFs into Markdown."""

__version__ = "0.1.0"
