"""Recognises a file that holds PDFs and is not one.

PDF readers skip junk around a document, so they would open such a file and show only part of it.
"""

import re
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path
from typing import IO

from pagemill.errors import DocumentError

_CHUNK, _OVERLAP = 1 << 20, 64
_NEARBY = 4096

# Matched against the bytes before the first PDF header.
_CONTAINERS = {
    rb"\AWARC/\d": "a web archive; rename it to end in .warc",
    rb"\Afiledesc://": "a web archive in the ARC format; convert it with `warcio recompress`",
    rb"(?s)\A.{257}ustar": "a tar archive; rename it to end in .tar",
    rb"\APK(?:\x03\x04|\x07\x08)": "a zip archive; rename it to end in .zip",
    rb"\A(?:!<arch>\n|07070[127]|\xc7\x71|Rar!\x1a\x07|7z\xbc\xaf|MSCF)": "an archive; unpack it",
    rb"\A(?:\x1f\x8b\x08|\xfd7zXZ|\x28\xb5\x2f\xfd)": "compressed; unpack it",
    rb"\A\xd0\xcf\x11\xe0": "an Office or Outlook file; save its PDFs first",
    rb"(?im)^content-type:\s*multipart/(?!form-data)": "a MIME message; rename it to end in .eml",
}

_HEADER = re.compile(rb"%PDF-\d\.\d[ \t]*[\r\n%]")
_HEADER_OR_STREAM = re.compile(_HEADER.pattern + rb"|>>\s{0,40}stream[ \r\n]|endstream")
_OBJECT = re.compile(rb"\d+\s+\d+\s+obj\b")
_XREF = re.compile(rb"\s*(?:xref|\d+\s+\d+\s+obj\b)")


def refuse_container(path: Path, head: bytes) -> None:
    """Raises DocumentError unless the file is a single PDF. `head` is its start, with a header."""
    prefix = head.partition(b"%PDF-")[0]
    for pattern, what in _CONTAINERS.items():
        if re.search(pattern, prefix):
            raise DocumentError(f"the file is not a PDF but {what}")
    with path.open("rb") as file:
        if (count := _count_documents(file)) > 1:
            cure = "split it, or merge them into one"
            raise DocumentError(f"the file is {count} PDFs one after another; {cure}")


def _count_documents(file: IO[bytes]) -> int:
    if len(list(islice(_find(file, _HEADER), 2))) < 2:  # nearly every file, and a fast scan
        return 1
    headers = _headers_outside_streams(file)
    sections = [
        (start, end)
        for start, end in pairwise([*headers, file.seek(0, 2)])
        if _OBJECT.search(_read(file, start, min(end, start + _NEARBY)))
    ]
    documents = sections[:1] + [s for s in sections[1:] if not _is_update(file, headers[0], *s)]
    # A download that was begun again leaves a copy of the start, which adds nothing.
    return 1 + sum(not _repeats(file, *each, documents[-1][0]) for each in documents[:-1])


def _headers_outside_streams(file: IO[bytes]) -> list[int]:
    """An embedded PDF lies in a stream, with streams of its own inside it."""
    headers: list[int] = []
    open_streams: list[int] = []  # for each, the number of headers before it
    for offset, token in _find(file, _HEADER_OR_STREAM):
        if token.startswith(b"%"):
            headers.append(offset)
        elif token != b"endstream":
            open_streams.append(len(headers))
        elif open_streams:
            del headers[open_streams.pop() :]
    return headers


def _is_update(file: IO[bytes], origin: int, start: int, end: int) -> bool:
    """Some writers repeat the header in an incremental update. Its offsets count from the first."""
    offsets = re.findall(rb"startxref\s+(\d{1,15})", _read(file, max(start, end - _NEARBY), end))
    xref = origin + int(offsets[-1]) if offsets else -1
    return start <= xref < end and _XREF.match(_read(file, xref, xref + _OVERLAP)) is not None


def _repeats(file: IO[bytes], start: int, end: int, other: int) -> bool:
    for offset in range(0, end - start, _CHUNK):
        piece = _read(file, start + offset, min(end, start + offset + _CHUNK))
        if piece != _read(file, other + offset, other + offset + len(piece)):
            return False
    return True


def _find(file: IO[bytes], pattern: re.Pattern[bytes]) -> Iterator[tuple[int, bytes]]:
    """Each match with its offset, without holding the file in memory."""
    start = 0
    while chunk := _read(file, start, start + _CHUNK + _OVERLAP):
        for match in pattern.finditer(chunk):
            if match.start() < _CHUNK:
                yield start + match.start(), match[0]
        start += _CHUNK


def _read(file: IO[bytes], start: int, end: int) -> bytes:
    file.seek(start)
    return file.read(end - start)
