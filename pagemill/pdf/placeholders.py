"""Recognises a PDF whose pages only stand in for its content: an XFA form, or a portfolio."""

import re
from contextlib import closing

from pagemill.errors import DocumentError, PageError
from pagemill.pdf.handle import Contents, Handle
from pagemill.pdf.pdf_file import PdfFile

_NAMES_A_VIEWER = re.compile(r"acrobat|adobe reader|please wait|\bviewer\b", re.I)
_LONGEST_NOTICE = 1200  # characters
_XFA_CURE = "print it to a new PDF from Adobe Reader"


def xfa_problem(file: PdfFile) -> str:
    """Why the pages may not be the form's, or "". Raises DocumentError if they surely are not."""
    if not file.has_xfa:
        return ""
    text = _only_page_text(file)
    if text is not None and _is_notice(text):
        raise DocumentError(f"the PDF is an XFA form with only a placeholder page; {_XFA_CURE}")
    if file.is_dynamic_form:
        return f"the PDF is a dynamic XFA form, whose pages may lack its content ({_XFA_CURE})"
    return ""


def portfolio_contents(file: PdfFile, handle: Handle) -> Contents | None:
    """None for an ordinary PDF. Only one with attachments is parsed a second time."""
    if not file.has_attachments:
        return None
    from pagemill.pdf.portfolio import Portfolio, is_portfolio

    if not is_portfolio(handle.path, tuple(handle.credentials.passwords)):
        return None
    text = _only_page_text(file)
    with closing(Portfolio(handle.path)) as portfolio:
        return Contents(portfolio.attachments, has_own_pages=text is None or not _is_notice(text))


def _only_page_text(file: PdfFile) -> str | None:
    if file.pages > 1:
        return None
    try:
        with file.page(1) as page:
            return str(page.get_textpage().get_text_range())
    except PageError:
        return ""


def _is_notice(text: str) -> bool:
    """Whether it only asks the reader to open the file in another program."""
    return len(text) < _LONGEST_NOTICE and bool(_NAMES_A_VIEWER.search(text))
