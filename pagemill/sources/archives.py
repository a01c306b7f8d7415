"""An archive's members as sources. Nothing is ever unpacked under a member's own name.

The listing is remembered in the workspace while the archive is unchanged.
"""

import bz2
import errno
import hashlib
import io
import lzma
import posixpath
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, cast

import msgspec
from isal import igzip, isal_zlib

from pagemill.settings import Limits
from pagemill.sources.skipped import CRAWL_RECORD, OnSkip, Skipped
from pagemill.sources.source import (
    Kind,
    Source,
    escape,
    kind_of,
    numbered,
    read_problem,
    size_problem,
    unescape,
)
from pagemill.storage import RemoteError, Storage, cause, is_url
from pagemill.workspace.store import Store

CHUNK = 1 << 20

READ_ERRORS: tuple[type[Exception], ...] = (
    OSError,
    tarfile.TarError,
    zipfile.BadZipFile,
    lzma.LZMAError,
    zlib.error,
    cast(type[Exception], isal_zlib.error),
    EOFError,
    ValueError,
    OverflowError,
    RuntimeError,
)

_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_WARC_READER = 2  # change it to have every WARC file listed again


class Member(msgspec.Struct, frozen=True, gc=False, array_like=True):
    name: str
    offset: int = 0
    size: int = 0
    problem: str = ""
    damage: str = ""
    columns: str = ""


class LimitError(Exception):
    """The archive is past one of the limits."""


class _Listing(msgspec.Struct):
    basis: str  # the archive's stamp, and the limits under which it was read
    members: list[Member] = []
    problem: str = ""
    skipped: dict[str, int] = {}  # a crawl's other records, by their kind


def archive_sources(
    archive: Source,
    storage: Storage,
    limits: Limits,
    workspace: Store | None,
    skipped: OnSkip | None = None,
) -> Iterator[Source]:
    """Every file in an archive; then the archive itself, with its problem, if it has one."""
    listing = _Listing(f"{archive.stamp} {limits.max_archive_members} {limits.max_archive_gb:g}")
    if kind_of(archive.location) is Kind.WARC:  # its members are measured only up to this limit
        listing.basis += f" {limits.max_file_mb} {_WARC_READER}"
    elif kind_of(archive.location) is Kind.MAIL:  # it is read only up to this limit
        listing.basis += f" {limits.max_file_mb}"
    seen = Counter[str]()
    for member in _members(archive, listing, storage, limits, workspace):
        name = numbered(member.name, seen)
        yield Source(
            f"{archive.location}::{name}",
            f"{archive.name}::{name}",
            archive.stamp,
            member.size,
            member.problem or size_problem(member.size, limits),
            archive.location,
            member.offset,
            columns=member.columns,
            damage=member.damage,
        )
    if skipped:
        for kind, times in listing.skipped.items():
            skipped(Skipped(archive.name, archive.location, kind, CRAWL_RECORD, times))
    if listing.problem:
        yield msgspec.structs.replace(archive, problem=listing.problem)


def _members(
    archive: Source, listing: _Listing, storage: Storage, limits: Limits, workspace: Store | None
) -> Iterator[Member]:
    """Fills in `listing` as it goes."""
    cache = f"state/archives/{hashlib.sha256(archive.location.encode()).hexdigest()[:32]}.json"
    known = None
    with suppress(ValueError):
        known = workspace.read_json(cache, _Listing) if workspace else None
    if known and known.basis == listing.basis:
        listing.problem, listing.skipped = known.problem, known.skipped
        yield from known.members
        return
    kind = kind_of(archive.location)
    location = unescape(archive.location)
    try:
        with storage.open(location, seekable=kind is Kind.ZIP or not is_url(location)) as file:
            for member in _read(file, kind, limits, listing.skipped):
                listing.members.append(member)
                yield member
    except LimitError as error:
        listing.problem = str(error)
    except READ_ERRORS as error:
        if isinstance(error, OSError) and not is_damage(error):
            listing.problem = read_problem(error)
            return  # not cached, so the next run tries again
        read = f" after {len(listing.members):,} files" if listing.members else ""
        listing.problem = escape(f"the archive is damaged{read}: {cause(error)}")
    if workspace:
        workspace.write_json(cache, listing)


def _read(file: IO[bytes], kind: Kind, limits: Limits, skipped: dict[str, int]) -> Iterator[Member]:
    if kind is Kind.WARC:
        from pagemill.sources.warc import warc_members

        return warc_members(file, limits, skipped)
    if kind is Kind.MAIL:
        from pagemill.sources.mail import mail_members

        return mail_members(file, limits)
    return (zip_members if kind is Kind.ZIP else tar_members)(file, limits)


def is_damage(error: Exception) -> bool:
    """Whether an archive's bytes are at fault, and not the reading of them."""
    # gzip and bz2 report bad data as an OSError without a number.
    return not isinstance(error, RemoteError) and getattr(error, "errno", None) is None


def unpacked(file: IO[bytes]) -> IO[bytes]:
    """A tarball's plain bytes, whatever its name says of its compression."""
    start = cast(io.BufferedReader, file).peek(10)
    if start.startswith(b"\x1f\x8b"):
        return cast(IO[bytes], igzip.IGzipFile(fileobj=file, mode="rb"))  # type: ignore[no-untyped-call]
    if start.startswith(b"BZh") and start[4:10] == b"1AY&SY":
        return bz2.BZ2File(file)
    if start.startswith(b"\xfd7zXZ\0"):
        return lzma.LZMAFile(file)
    return file


def open_zip(file: IO[bytes]) -> zipfile.ZipFile:
    """zipfile reports a failed seek or read as a bad file, which would never be tried again."""
    file.seek(0, io.SEEK_END)
    try:
        return zipfile.ZipFile(file)
    except zipfile.BadZipFile as error:
        if isinstance(error.__context__, OSError) and error.__context__.errno != errno.EINVAL:
            raise error.__context__ from None
        raise


def zip_members(file: IO[bytes], limits: Limits) -> Iterator[Member]:
    with open_zip(file) as archive:
        infos = archive.infolist()
    check_limits(len(infos), sum(info.file_size for info in infos), limits)
    for info in infos:
        name, problem = info.filename, ""
        if not info.flag_bits & 0x800:  # macOS and Info-ZIP write UTF-8 without saying so
            with suppress(UnicodeError):
                name = name.encode("cp437").decode()
        if info.create_system == 0:  # Windows
            name = name.replace("\\", "/")
        if info.flag_bits & 1:
            problem = "encrypted by its zip file; unpack that first"
        elif info.compress_type not in _ZIP_METHODS:
            problem = f"packed by zip method {info.compress_type}, which is not read; unpack it"
        if not name.endswith("/"):
            yield Member(escape(name), info.header_offset, info.file_size, problem)


def tar_members(file: IO[bytes], limits: Limits) -> Iterator[Member]:
    """In one pass, in the archive's order, but with links after the files that they point to."""
    plain = unpacked(file)
    stream = ForwardStream(plain, can_seek=plain is file and file.seekable())
    files: dict[str, Member] = {}
    links: dict[str, tuple[str, str]] = {}
    count = 0
    with tarfile.TarFile(fileobj=cast(IO[bytes], stream), encoding="utf-8") as archive:
        while info := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]
            count += 1
            check_limits(count, info.offset_data + info.size, limits)
            if info.size < 0:
                raise tarfile.ReadError("a member has a negative size")
            name = escape(info.name)
            if info.isreg():
                problem = "stored as a sparse file; unpack it first" if info.issparse() else ""
                member = Member(name, info.offset_data, info.size, problem)
                files[posixpath.normpath(name)] = member
                yield member
            elif info.islnk() or info.issym():
                base = posixpath.dirname(name) if info.issym() else ""
                target = posixpath.normpath(posixpath.join(base, escape(info.linkname)))
                links[posixpath.normpath(name)] = (name, target)
    for name, target in links.values():
        for _ in range(8):
            target = links[target][1] if target in links else target
        dangling = Member(name, problem="a link to a file that its archive does not hold")
        yield msgspec.structs.replace(files.get(target, dangling), name=name)
    # tarfile takes a bad or absent header for the end, and would lose the rest in silence.
    if stream.last != bytes(tarfile.BLOCKSIZE):
        raise tarfile.ReadError("a header is bad or cut off")
    while rest := stream.read(CHUNK):  # this also checks the compression's checksum
        check_limits(count, stream.tell(), limits)
        if rest.count(0) != len(rest):
            raise tarfile.ReadError("more data follows its end")


def check_limits(members: int, size: int, limits: Limits) -> None:
    if members > limits.max_archive_members:
        limit = f"{limits.max_archive_members:,}"
        raise LimitError(f"holds more than {limit} members; raise --max-archive-members")
    if size > limits.max_archive_gb * (1 << 30):
        limit = f"{limits.max_archive_gb:g}"
        raise LimitError(f"unpacks to more than {limit} GB; raise --max-archive-gb")


class ForwardStream:
    """A stream as tarfile and warcio want a file, for as long as it only moves forward."""

    def __init__(self, stream: IO[bytes], *, can_seek: bool) -> None:
        self._stream, self._can_seek = stream, can_seek
        self._position = 0
        self.last = b""

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        if position < self._position:
            raise tarfile.ReadError("its members overlap")
        if self._can_seek:
            self._position = self._stream.seek(position)
        while self._position < position and self.read(min(position - self._position, CHUNK)):
            pass

    def read(self, size: int) -> bytes:
        if not 0 <= size <= 16 * CHUNK:  # tarfile would hold a header of any size in memory
            raise tarfile.ReadError("a header is too large")
        self.last = self._stream.read(size)
        self._position += len(self.last)
        return self.last
