"""Moved."""

from pagemill.ocr.orientation import PRINT, ScanContrast

__all__ = ["PRINT", "ScanContrast"]
