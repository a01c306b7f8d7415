"""The files that are attached to a PDF, and those of a portfolio, whose pages are a cover sheet.

It uses qpdf: PDFium does not tell a portfolio from a PDF with attachments, would have to parse
every page to find its paper clips, and is never loaded in the process that fetches inputs.
qpdf reports damage as many kinds of error, so every kind is caught.
"""

import threading
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from pikepdf import Array, Dictionary, NamePath, Object, PasswordError, Pdf, StreamDecodeLevel
from pikepdf.settings import set_qpdf_limits

from pagemill.errors import DocumentError
from pagemill.pdf.handle import Attachment, Handle
from pagemill.pdf.repair import open_with_qpdf

_MOST_BYTES = 75_000_000  # of one document in a portfolio, which is held in memory
_LIMITS = threading.Lock()  # qpdf's hold for the whole process


def attachment_names(handle: Handle) -> tuple[str, ...]:
    try:
        with open_with_qpdf(handle.path, handle.credentials.passwords) as pdf:
            return tuple((_name(each) or "unnamed")[:500] for each in _embedded(pdf))
    except Exception:  # the pages are readable
        return ()


def is_portfolio(handle: Handle) -> bool:
    try:
        with open_with_qpdf(handle.path, handle.credentials.passwords) as pdf:
            return "/Collection" in pdf.Root
    except Exception:  # PDFium could open it, so it is read as an ordinary PDF
        return False


class Portfolio:
    """Not thread-safe. A workspace keeps its documents' indices, so their order must not change."""

    def __init__(self, path: Path) -> None:
        try:
            self._pdf = open_with_qpdf(path, ())
            self._files = list(_entries(self._pdf.Root.get(NamePath.Names.EmbeddedFiles), set()))
            self.attachments = [Attachment(_name(x) or key, _size(x)) for key, x in self._files]
        except PasswordError:
            raise DocumentError("the portfolio has a password; save its documents first") from None
        except Exception as error:
            raise DocumentError(f"the portfolio is damaged: {error}") from None

    def read(self, index: int) -> bytes:
        try:
            return _unpacked(_stream(self._files[index][1]))
        except Exception as error:
            raise DocumentError(f"it cannot be taken from its portfolio: {error}") from None

    def close(self) -> None:
        self._pdf.close()


def _entries(node: Object | None, seen: set[object]) -> Iterator[tuple[str, Object]]:
    """In the file's order. qpdf's own list is sorted, and has only one file of each name."""
    if not isinstance(node, Dictionary) or (node.is_indirect and node.objgen in seen):
        return
    seen.add(node.objgen)
    for key, file in pairwise(node.get("/Names", ())):
        if isinstance(file, Dictionary):
            yield str(key), file
    for kid in node.get("/Kids", ()):
        yield from _entries(kid, seen)


def _stream(file: Object) -> Object:
    return file.EF.UF if "/UF" in file.EF else file.EF.F


def _size(file: Object) -> int:
    return int(_stream(file).get(NamePath.Params.Size, 0))


def _unpacked(stream: Object) -> bytes:
    """A small file may unpack to any size, so qpdf is told where to stop."""
    if "/LZW" in repr(stream.get("/Filter")):  # for which qpdf has no limit
        raise ValueError("it is packed with LZW")
    with _LIMITS:
        before = set_qpdf_limits(flate_max_memory=_MOST_BYTES, run_length_max_memory=_MOST_BYTES)
        try:
            data = stream.read_bytes(StreamDecodeLevel.specialized)
        finally:
            set_qpdf_limits(**before)  # type: ignore[arg-type]
    if len(data) > _MOST_BYTES:
        raise ValueError(f"it unpacks to over {_MOST_BYTES // 10**6} MB")
    return data


def _embedded(pdf: Pdf) -> list[Object]:
    """Each file specification that has its file inside the PDF, once."""
    files: list[Object] = [attached.obj for attached in pdf.attachments.values()]
    for page in pdf.pages:
        if isinstance(annotations := page.obj.get("/Annots"), Array):
            files += (
                each.FS for each in annotations if isinstance(each, Dictionary) and "/FS" in each
            )
    by_streams = {
        frozenset(stream.objgen for stream in each.EF.as_dict().values()): each
        for each in files
        if isinstance(each, Dictionary) and "/EF" in each
    }
    return list(by_streams.values())


def _name(file: Object) -> str:
    return str(file.get("/UF") or file.get("/F") or "").encode(errors="replace").decode()
