"""Opens a PDF with qpdf, and gives a file that PDFium cannot open a second try."""

import io
import logging
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import pikepdf
from pikepdf import Dictionary, Name, Object, Pdf, Stream

# What a trailer must keep for an encrypted file to be readable.
_KEYS = re.compile(rb"/Encrypt\s+\d+\s+\d+\s+R"), re.compile(rb"/ID\s*\[(?:\s*<\w*>)+\s*\]")
_NEW_END = """
{0} 0 obj << /Type /Catalog /Pages {1} 0 R >> endobj
{1} 0 obj << /Type /Pages /Kids [{2} 0 R] /Count 1 >> endobj
{2} 0 obj << /Type /Page /Parent {1} 0 R /MediaBox [0 0 612 792] >> endobj
trailer << /Root {3} 0 R {4} >>
startxref
0
%%EOF
"""


def open_with_qpdf(source: Path | io.BytesIO, passwords: Sequence[str]) -> Pdf:
    logging.getLogger("pikepdf").setLevel(logging.CRITICAL)
    warnings.simplefilter("ignore", pikepdf.PageCopyWarning)  # about the input's own form fields
    # Before AES-256, a password was not in UTF-8. PDFium tries both, and qpdf neither.
    encoded = [each.encode(code, "replace") for each in passwords for code in ("utf-8", "latin-1")]
    *others, last = b"", *encoded
    for password in others:
        with suppress(pikepdf.PasswordError):
            return pikepdf.open(source, password=password)
    return pikepdf.open(source, password=last)


def repair(path: Path, passwords: Sequence[str], copy: Path) -> bool | None:
    """Writes what can be found to `copy`, encrypted as it was.

    Gives whether that is all pages, in their order, or None if it is none.
    """
    damaged = _DamagedPdf(path, passwords)
    for opening in damaged.as_it_is, damaged.by_its_catalog, damaged.with_stray_pages:
        with suppress(Exception), opening() as pdf:  # damage surfaces as any kind of error
            if pdf.pages:
                pdf.save(copy, encryption=pdf.is_encrypted, fix_metadata_version=False)
                # qpdf drops a broken page from the count as well.
                is_in_order = opening != damaged.with_stray_pages
                return is_in_order and len(pdf.pages) == damaged.stated_pages()
    return None


class _DamagedPdf:
    """qpdf opens no file without a page, so to show its objects it is given an end that has one."""

    def __init__(self, path: Path, passwords: Sequence[str]) -> None:
        self._path, self._passwords = path, passwords
        self._data = path.read_bytes() + b"\nendstream endobj\n"
        # Above any object's number, and below those that qpdf takes for damage.
        self._free = len(self._data) // 4
        keys = (found for key in _KEYS for found in key.findall(self._data)[-1:])
        self._keys = b" ".join(keys).decode()
        with suppress(Exception), self._open() as loose:
            self._data += b"".join(_packed_objects(loose))

    def as_it_is(self) -> Pdf:
        return open_with_qpdf(self._path, self._passwords)

    def by_its_catalog(self) -> Pdf:
        with self._open() as loose:
            root = self._own(loose, Name.Catalog)[-1].objgen[0]
        return self._open(root)

    def with_stray_pages(self) -> Pdf:
        """Every page object, in the order of their numbers, which is mostly that of the pages."""
        pdf = self._open()
        pdf.pages.extend(map(pikepdf.Page, self._own(pdf, Name.Page)))
        del pdf.pages[0]
        return pdf

    def stated_pages(self) -> int:
        with suppress(Exception), self._open() as loose:
            return int(self._own(loose, Name.Catalog)[-1].Pages.Count)
        return 0

    def _open(self, root: int = 0) -> Pdf:
        free = self._free
        end = _NEW_END.format(free, free + 1, free + 2, root or free, self._keys)
        return open_with_qpdf(io.BytesIO(self._data + end.encode()), self._passwords)

    def _own(self, pdf: Pdf, kind: Name) -> list[Object]:
        return [each for each in _of_type(pdf, kind) if each.objgen[0] < self._free]


def _packed_objects(pdf: Pdf) -> Iterator[bytes]:
    """Those in object streams, where qpdf does not look once the file's index is lost."""
    known = {each.objgen[0] for each in pdf.objects if isinstance(each, Object)}
    for stream in _of_type(pdf, Name.ObjStm):
        with suppress(Exception):
            data, first = stream.read_bytes(), int(stream.First)
            index = [*map(int, data[:first].split())]
            extents = pairwise([*(first + offset for offset in index[1::2]), len(data)])
            for number, (start, end) in zip(index[::2], extents, strict=True):
                if number not in known:
                    yield b"%d 0 obj %s\nendobj\n" % (number, data[start:end])


def _of_type(pdf: Pdf, kind: Name) -> list[Object]:
    return [o for o in pdf.objects if isinstance(o, Dictionary | Stream) and o.get("/Type") == kind]
