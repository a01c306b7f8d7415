"""Moved."""

from pagemill.document.wording import AFTER_PAGE_WORD, PAGE_NUMBER, TOTAL, is_content

__all__ = ["AFTER_PAGE_WORD", "PAGE_NUMBER", "TOTAL", "is_content"]
