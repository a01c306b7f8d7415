"""The files in a PDF portfolio, whose own pages are only a cover sheet.

It uses pypdf, since PDFium does not tell a portfolio from a PDF with attachments, and is never
loaded in the process that fetches inputs.
"""

import logging
from pathlib import Path

import pypdf
from pypdf.generic import EmbeddedFile

from pagemill.errors import DocumentError
from pagemill.pdf.handle import Attachment


class Portfolio:
    """Not thread-safe. pypdf reports damage as any kind of error, so every kind is caught."""

    def __init__(self, path: Path) -> None:
        logging.getLogger("pypdf").setLevel(logging.CRITICAL)
        self._file = path.open("rb")
        try:
            reader = pypdf.PdfReader(self._file)
            if reader.is_encrypted and not reader.decrypt(""):
                raise DocumentError("the portfolio has a password; save its documents first")
            self._files = list(reader.attachment_list)
            self.attachments = list(map(_described, self._files))
        except Exception as error:
            self.close()
            if isinstance(error, DocumentError):
                raise
            raise DocumentError(f"the portfolio is damaged: {error}") from None

    def read(self, index: int) -> bytes:
        try:
            return self._files[index].content
        except Exception as error:
            raise DocumentError(f"it cannot be taken from its portfolio: {error}") from None

    def close(self) -> None:
        self._file.close()


def _described(file: EmbeddedFile) -> Attachment:
    name = file.alternative_name or file.name
    return Attachment(name.encode(errors="replace").decode(), int(file.size or 0))


def is_portfolio(path: Path, passwords: tuple[str, ...]) -> bool:
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    with path.open("rb") as file:
        try:
            reader = pypdf.PdfReader(file)
            is_open = not reader.is_encrypted or any(map(reader.decrypt, ("", *passwords)))
            return is_open and "/Collection" in reader.root_object
        except Exception:  # PDFium could open it, so it is read as an ordinary PDF
            return False
