"""Moved."""

from pagemill.ocr.scan import doubt_about, read_scan

__all__ = ["doubt_about", "read_scan"]
