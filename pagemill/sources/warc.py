"""The PDFs in a WARC file. A member's offset is that of its record, as in a CDX index."""

import gzip
import io
import logging
import re
import zlib
from collections.abc import Iterator
from typing import IO, Any, cast

from msgspec.structs import replace
from warcio.archiveiterator import WARCIterator
from warcio.bufferedreaders import BufferedReader, ChunkedDataReader
from warcio.exceptions import ArchiveLoadFailed

from pagemill.settings import Limits
from pagemill.sources.archives import CHUNK, ForwardStream, LimitError, Member, check_limits
from pagemill.sources.columns import encode_columns
from pagemill.sources.source import escape
from pagemill.storage import PositionedFile, without_credentials

logging.getLogger("warcio").setLevel(logging.ERROR)  # it warns of each URL that has a space

_HEAD = 1024  # bytes, within which a PDF's header lies
_PDF = re.compile(rb"(?s)(?!\s*<|PK).*?%PDF-\d")  # but not a web page or a zip file that has one
_PDF_TYPES = ("application/pdf", "application/x-pdf")
_WHOLE, _PART = "200", "206"
_MOST_CODINGS = 5
_CUT = "it is cut short"


def warc_members(file: IO[bytes], limits: Limits, skipped: dict[str, int]) -> Iterator[Member]:
    """In one pass. The captures that are no PDFs are counted in `skipped`, by their kind."""
    originals: dict[str, Member] = {}  # by the digest of the payload, for revisits
    count = size = 0
    for offset, record in _records(file):
        headers, found = record.rec_headers, None
        digest = headers.get_header("WARC-Payload-Digest", "")
        if record.rec_type == "revisit":
            found = originals.get(digest)
        elif record.rec_type in ("response", "resource"):
            found = _member(record, offset, limits)
        else:
            continue
        if not found:
            kind = _kind(record)
            skipped[kind] = skipped.get(kind, 0) + 1
            continue
        _read_to_end(record)
        if digest:
            originals.setdefault(digest, found)
        count, size = count + 1, size + found.size
        check_limits(count, size, limits)
        url = without_credentials(headers.get_header("WARC-Target-URI") or "unnamed")
        columns = encode_columns({"warc_url": url, "warc_date": headers.get_header("WARC-Date")})
        yield replace(found, name=escape(url), columns=columns)


def read_payload(file: IO[bytes]) -> Iterator[bytes]:
    """The body in the record that `file` is at, without its transfer and content encodings."""
    for _, record in _records(file):
        body = _body(record)
        while chunk := body.read(CHUNK):
            yield chunk
        return _read_to_end(record)
    raise EOFError(_CUT)


def _member(record: Any, offset: int, limits: Limits) -> Member | None:
    """Servers give wrong content types, so a PDF is one by its bytes or by its type."""
    if _status(record) not in (_WHOLE, _PART):
        return None
    body = _body(record)
    head = body.read(_HEAD)
    if not _PDF.match(head):
        if _media_type(record) not in _PDF_TYPES:
            return None
        if problem := _unreadable(record):
            return Member("", offset, problem=problem)
    size = len(head)
    while size <= limits.max_file_mb << 20 and (chunk := body.read(CHUNK)):
        size += len(chunk)
    damage = "the crawl has only its start, so pages may be missing" if _is_cut(record) else ""
    return Member("", offset, size, damage=damage)


def _unreadable(record: Any) -> str:
    if _status(record) == _PART:
        return "the crawl has only a range of its bytes, without its start"
    known = ("chunked", *BufferedReader.get_supported_decompressors())
    if not (encoding := next((each for each in _codings(record) if each not in known), "")):
        return ""
    cure = "; install brotlicffi, and delete state/archives/" if encoding == "br" else ""
    return escape(f"its server compressed it as {encoding[:20]}, which is not read{cure}")


def _is_cut(record: Any) -> bool:
    """Not every crawler marks a record that it has truncated."""
    if "WARC-Truncated" in record.rec_headers or "WARC-Segment-Number" in record.rec_headers:
        return True
    if extent := re.search(r"-(\d{1,18})/(\d{1,18})$", _http(record, "Content-Range")):
        return int(extent[1]) + 1 < int(extent[2])
    length = _http(record, "Content-Length")
    return bool(re.fullmatch(r"\d{1,18}", length)) and int(length) > record.payload_length


def _kind(record: Any) -> str:
    if record.rec_type == "revisit":
        return (
            "revisit of a PDF in another file" if _media_type(record) in _PDF_TYPES else "revisit"
        )
    if _status(record) not in (_WHOLE, _PART):
        return "redirect or error"
    return escape(_media_type(record)[:80]) or "without a type"


def _body(record: Any) -> IO[bytes]:
    """warcio's `content_stream` knows one coding for each header, and one gzip member."""
    body = record.raw_stream
    for coding in reversed(_codings(record)):
        if coding == "chunked":
            body = ChunkedDataReader(body)
        elif coding == "gzip":  # a crawler may have decoded it, and left the header
            start = body.read(2)
            body = BufferedReader(body, starting_data=start)
            body = io.BufferedReader(_Gunzipped(body)) if start == b"\x1f\x8b" else body
        elif coding in BufferedReader.get_supported_decompressors():
            body = BufferedReader(body, decomp_type=coding)
    return cast(IO[bytes], body)


def _codings(record: Any) -> list[str]:
    """In the order in which they were applied. A header may be given several times."""
    headers = record.http_headers.headers if record.http_headers else ()
    codings = (
        coding.strip().removeprefix("x-")
        for wanted in ("content-encoding", "transfer-encoding")
        for name, value in headers
        if name.lower() == wanted
        for coding in value.lower().split(",")
    )
    return [coding for coding in codings if coding not in ("", "identity")][:_MOST_CODINGS]


def _http(record: Any, header: str) -> str:
    return str(record.http_headers.get_header(header, "")).lower() if record.http_headers else ""


def _status(record: Any) -> str:
    return str(record.http_headers.get_statuscode()) if record.http_headers else _WHOLE


def _media_type(record: Any) -> str:
    stated = _http(record, "Content-Type") if record.http_headers else record.content_type or ""
    return stated.partition(";")[0].strip().lower()


def _records(file: IO[bytes]) -> Iterator[tuple[int, Any]]:
    """Each with its offset from where `file` is. Damage is a ValueError or an EOFError."""
    buffered = cast(io.BufferedReader, file)
    if not buffered.peek(1).startswith(b"\x1f"):
        yield from _parsed(file)
        return
    offset = 0
    while buffered.peek(1):
        member = _GzipMember(buffered)
        for inner, record in _parsed(cast(IO[bytes], member)):
            if inner:
                raise LimitError("compressed as a whole, not record by record; gunzip it")
            yield offset, record
        offset += member.packed


def _parsed(file: IO[bytes]) -> Iterator[tuple[int, Any]]:
    stream = ForwardStream(file, can_seek=False)
    records = WARCIterator(stream)
    try:
        for record in records:
            if not record.rec_headers.get_header("Content-Length", "").isdigit():
                raise EOFError("a record has no length")
            yield records.offset, record
            _read_to_end(record)
    except (ArchiveLoadFailed, AttributeError):  # the latter for a response without a URL
        raise ValueError("a record's header is bad or cut off") from None
    if records.offset < stream.tell():  # warcio takes a record that is cut off for the end
        raise EOFError(_CUT)


def _read_to_end(record: Any) -> None:
    while record.raw_stream.read(CHUNK):
        pass
    if record.raw_stream.tell() < record.length:
        raise EOFError(_CUT)


class _Gunzipped(PositionedFile):
    """All members of a body, as far as they are sound: a crawler may have cut it."""

    def __init__(self, body: IO[bytes]) -> None:
        super().__init__()
        self._members = gzip.GzipFile(fileobj=body)
        self._has_ended = False

    def _read(self, size: int) -> bytes:
        try:
            return b"" if self._has_ended else self._members.read1(size)
        except (EOFError, gzip.BadGzipFile, zlib.error):
            self._has_ended = True
            return b""


class _GzipMember:
    """One member of a gzip file. warcio's own reader only prints the errors that it meets."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file = file
        self._inflater = zlib.decompressobj(wbits=31)
        self.packed = 0  # the bytes that it has taken from the file

    def read(self, size: int) -> bytes:
        inflater, data = self._inflater, b""
        while not data and not inflater.eof:
            if not (packed := self._file.peek(1)):
                raise ValueError(_CUT)  # warcio would take an EOFError for a proper end
            data = inflater.decompress(packed, size)
            left = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            self.packed += len(self._file.read(len(packed) - len(left)))
        return data
