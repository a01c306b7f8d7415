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
trailer << /Root {0} 0 R {3} >>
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


def repair(path: Path, passwords: Sequence[str], copy: Path) -> bool:
    """Writes what can be found to `copy`, encrypted as it was. Gives whether any page was found."""
    for opening in open_with_qpdf, _with_stray_pages:
        # Damage surfaces as any kind of error.
        with suppress(Exception), opening(path, passwords) as pdf:
            if pdf.pages:
                pdf.save(copy, encryption=pdf.is_encrypted, fix_metadata_version=False)
                return True
    return False


def _with_stray_pages(path: Path, passwords: Sequence[str]) -> Pdf:
    """Every page object, in the order of their numbers, which is mostly that of the pages.

    qpdf opens no file without a page, so it is given an end that has one.
    """
    data = path.read_bytes()
    free = len(data) // 4  # above any object's number, and below those that qpdf takes for damage
    keys = b" ".join(found for key in _KEYS for found in key.findall(data)[-1:]).decode()
    data += b"\nendstream endobj\n"
    end = _NEW_END.format(free, free + 1, free + 2, keys).encode()
    with open_with_qpdf(io.BytesIO(data + end), passwords) as loose:
        data += b"".join(_packed_objects(loose))
    pdf = open_with_qpdf(io.BytesIO(data + end), passwords)
    for page in _of_type(pdf, Name.Page):
        if page.objgen[0] < free:
            pdf.pages.append(pikepdf.Page(page))
    del pdf.pages[0]
    return pdf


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
