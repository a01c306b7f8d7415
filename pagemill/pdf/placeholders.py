"""Moved."""

from pagemill.pdf.pdf_file import portfolio_contents, xfa_problem

__all__ = ["portfolio_contents", "xfa_problem"]
