"""Moved."""

from pagemill.pdf.attachments import Portfolio

__all__ = ["Portfolio"]
