"""Open a file by what its bytes are, whatever its name says, and keep a few open."""

import re
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pagemill.errors import DocumentError
from pagemill.pdf.containers import refuse_container
from pagemill.pdf.handle import CHANGED, Handle, Inspection, stamp_of
from pagemill.pdf.office.conversion import convert
from pagemill.pdf.office.formats import is_office_file
from pagemill.pdf.pdf_file import PdfFile, Unreadable

if TYPE_CHECKING:
    from pagemill.pdf.image_file import ImageFile

_IMAGE = re.compile(rb"\x89PNG|\xff\xd8\xff|II[*+]\0|MM\0[*+]|RIFF....WEBP", re.S)
# Every decoder for these is under the LGPL or the GPL.
_HEIC = re.compile(rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1)", re.S)
_TRUNCATED = "the PDF is truncated"
_SCATTERED = "the PDF is damaged, so pages may be missing or out of order"
_MOST_OPEN = 3
_MOST_USES = 100  # PDFium keeps every font and image that it has met until the file is closed


class OpenFiles:
    def __init__(self) -> None:
        self._open: OrderedDict[Handle, tuple[PdfFile | ImageFile, int]] = OrderedDict()
        self._used: set[Handle] = set()  # by the job in progress

    @contextmanager
    def job(self) -> Iterator[None]:
        """Discards the block's result or error if a file changed meanwhile.

        Files are opened by name and read lazily, so a check before the work is not enough.
        """
        self._used.clear()
        try:
            yield
        finally:
            for handle in self._used:
                self._require_unchanged(handle)

    def get(self, handle: Handle) -> "PdfFile | ImageFile":
        self._require_unchanged(handle)
        self._used.add(handle)
        file, uses = self._open.pop(handle) if handle in self._open else (_open(handle), 0)
        if uses == _MOST_USES:
            file.close()
            file, uses = _open(handle), 0
        self._open[handle] = file, uses + 1
        if len(self._open) > _MOST_OPEN:
            self._open.popitem(last=False)[1][0].close()
        return file

    def inspect(self, handle: Handle, spare: Path) -> Inspection:
        """A damaged PDF gets a second try, as a repaired copy at `spare`.

        An Office file becomes a PDF there.
        """
        self._used.add(handle)
        if is_office_file(handle.path, head := _head(handle.path)):
            convert(handle.path, spare)
            converted = self.inspect(replace(handle, path=spare, stamp=stamp_of(spare)), spare)
            return replace(converted, created="")  # the PDF's date is today's
        if b"%PDF-" in head and not _IMAGE.match(head):
            refuse_container(handle.path, head)
        cut = f"{_TRUNCATED}, so pages may be missing"
        try:
            file = self.get(handle)
            rebuilt = isinstance(file, PdfFile) and file.was_rebuilt
            damage = cut if rebuilt and _has_no_end(handle.path) else ""
        except Unreadable:
            from pagemill.pdf.repair import repair

            truncated = _has_no_end(handle.path)
            whole = repair(handle.path, handle.credentials.passwords, spare)
            if whole is None and truncated:
                raise DocumentError(f"{_TRUNCATED}, and no page can be recovered") from None
            if whole is None:
                raise
            damage = cut if truncated else "" if whole else _SCATTERED
            handle = replace(handle, path=spare, stamp=stamp_of(spare))
            file = self.get(handle)
        if isinstance(file, PdfFile):
            return file.inspect(handle, damage)
        return Inspection(handle, file.pages)

    def _require_unchanged(self, handle: Handle) -> None:
        """Otherwise another file's pages would be stored under this one's hash."""
        if stamp_of(handle.path) != handle.stamp:
            if handle in self._open:
                self._open.pop(handle)[0].close()
            raise DocumentError(CHANGED, lasting=False)


def _head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(4096)
    except OSError as error:
        raise DocumentError(f"the file cannot be read: {error.strerror}", lasting=False) from None


def _open(handle: Handle) -> "PdfFile | ImageFile":
    head = _head(handle.path)
    if _IMAGE.match(head):
        from pagemill.pdf.image_file import ImageFile

        return ImageFile(handle.path, handle.max_megapixels)
    if _HEIC.match(head):
        raise DocumentError("the file is a HEIC image, which is not read; save it as JPEG or PNG")
    if b"%PDF-" in head:
        return PdfFile(handle.path, handle.credentials.passwords)
    if not head:
        raise DocumentError("the file is empty")
    if b"<html" in head.lower() or b"<!doctype html" in head.lower():
        raise DocumentError("the file is an HTML page, not a PDF")
    raise DocumentError("the file is not a PDF, PNG, JPEG, TIFF, WebP or Office file")


def _has_no_end(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 65536))
        _, mark, after = file.read().rpartition(b"%%EOF")
    return not mark or b" obj" in after
