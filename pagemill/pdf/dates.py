"""Moved."""

from pagemill.pdf.pdf_file import parse_date

__all__ = ["parse_date"]
