"""Lazy, cached access to what a PDF page holds."""

from functools import cached_property

import pypdfium2 as pdfium


class TextLayer:
    def __init__(self, page: pdfium.PdfPage) -> None:
        self.page = page

    @cached_property
    def _textpage(self) -> pdfium.PdfTextPage:
        return self.page.get_textpage()

    @cached_property
    def text(self) -> str:
        return str(self._textpage.get_text_range()).replace("\r\n", "\n").replace("\ufffe", "")

    def close(self) -> None:
        if textpage := self.__dict__.pop("_textpage", None):
            textpage.close()
