"""Reads members from archives that stay open, so that a tarball is unpacked about once in all."""

import io
import os
import tempfile
import threading
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from pagemill.errors import WorkspaceError
from pagemill.sources.archives import CHUNK, open_zip, unpacked
from pagemill.sources.source import Kind, Source, is_on_the_web, kind_of
from pagemill.storage import PositionedFile, RemoteError, cause

OPEN_READERS = 4
REWIND_BYTES = 256 << 20

Opener = Callable[[Source, bool], IO[bytes]]


@contextmanager
def spooling(spool: Path) -> Iterator[None]:
    """An error in the spool would fail every input, so it stops the run."""
    try:
        yield
    except OSError as error:
        raise WorkspaceError(
            f"Cannot keep a working copy of an input in {spool}: {cause(error)}. "
            "Make room there, and run the same command to continue."
        ) from error


class Readers:
    """A few open archives. One tarball may be open at several places, for batches far apart."""

    def __init__(self, opener: Opener, spool: Path) -> None:
        self._opener, self._spool = opener, spool
        self._readers: list[_Reader] = []  # the least recently used first
        self._mutex = threading.Lock()

    def copy(self, source: Source, write: Callable[[bytes], None]) -> None:
        reader = self._choose(source)
        try:
            with reader.lock:
                try:
                    for chunk in reader.read(source):
                        write(chunk)
                except BaseException:
                    reader.close()  # its position in the stream is unknown
                    raise
        finally:
            with self._mutex:
                reader.users -= 1
                self._trim(OPEN_READERS)

    def close(self) -> None:
        with self._mutex:
            self._trim(0)

    def _choose(self, source: Source) -> "_Reader":
        with self._mutex:
            key = (source.archive, source.stamp)
            usable = [r for r in self._readers if r.key == key and r.earliest <= source.offset]
            if usable:
                reader = max(usable, key=lambda reader: reader.position)
                self._readers.remove(reader)
            else:
                self._trim(OPEN_READERS - 1)
                reader = _READERS.get(kind_of(source.archive), _Tar)(key, self._opener, self._spool)
            self._readers.append(reader)
            reader.users += 1
            return reader

    def _trim(self, count: int) -> None:
        for reader in list(self._readers):
            if len(self._readers) > count and not reader.users:
                self._readers.remove(reader)
                reader.close()


class _Reader(ABC):
    """It opens its archive at the first read, and again after `close`."""

    def __init__(self, key: tuple[str, str], opener: Opener, spool: Path) -> None:
        self.key, self._opener, self._spool = key, opener, spool
        self.lock = threading.Lock()
        self.users = 0
        self.earliest = self.position = 0  # the offsets that it can reach without unpacking more
        self._files: ExitStack | None = None

    @abstractmethod
    def read(self, source: Source) -> Iterator[bytes]: ...

    def close(self) -> None:
        files, self._files = self._files, None
        self.earliest = self.position = 0
        if files:
            with suppress(OSError):
                files.close()


class _Zip(_Reader):
    def read(self, source: Source) -> Iterator[bytes]:
        if self._files is None:
            self._files = ExitStack()
            self._zip = open_zip(self._files.enter_context(self._opener(source, True)))
            self._infos = {info.header_offset: info for info in self._zip.infolist()}
        if source.offset not in self._infos:
            raise zipfile.BadZipFile("the member is not where it was")
        with self._zip.open(self._infos[source.offset]) as member:
            while chunk := member.read(CHUNK):
                yield chunk


class _Mail(_Reader):
    def read(self, source: Source) -> Iterator[bytes]:
        from pagemill.sources.mail import content_of, parse, parts_of

        if self._files is None:
            with self._opener(source, False) as file:
                self._parts = parts_of(parse(file.read()))
            self._files = ExitStack()
        if source.offset >= len(self._parts):
            raise EOFError("the attachment is not where it was")
        yield content_of(self._parts[source.offset])


class _Tar(_Reader):
    """A compressed stream cannot go back, so its latest bytes are kept in a ring on disk."""

    def read(self, source: Source) -> Iterator[bytes]:
        self._reach(source)
        offset, end = source.offset, source.offset + source.size
        while offset < end:
            chunk = self._at(offset, min(end - offset, CHUNK))
            if not chunk:
                raise EOFError("it ends before this member does")
            offset += len(chunk)
            yield chunk

    def _reach(self, source: Source) -> None:
        if source.offset < self.earliest:
            self.close()
        if self._files is not None:
            return
        self._files = ExitStack()
        self._stream, can_seek = self._open(source, self._files)
        self._ring: IO[bytes] | None = None
        if not can_seek:
            with spooling(self._spool):
                ring = tempfile.TemporaryFile(dir=self._spool, buffering=0)  # noqa: SIM115
                self._ring = self._files.enter_context(ring)

    def _open(self, source: Source, files: ExitStack) -> tuple[IO[bytes], bool]:
        """The stream in which offsets count, and whether it can seek."""
        seekable = not is_on_the_web(source.archive)  # a web server may not serve ranges
        file = files.enter_context(self._opener(source, seekable))
        stream = files.enter_context(unpacked(file))
        return stream, seekable and stream is file

    def _at(self, offset: int, size: int) -> bytes:
        """Some of the `size` bytes at an offset; none only at the end."""
        if self._ring is None:
            self._stream.seek(offset)
            return self._stream.read(size)
        if offset < self.position:
            size = min(size, self.position - offset, REWIND_BYTES - offset % REWIND_BYTES)
            with spooling(self._spool):
                return os.pread(self._ring.fileno(), size, offset % REWIND_BYTES)
        while self.position < offset:
            gap = offset - self.position
            if not self._advance(self._ring, gap, keep=gap <= REWIND_BYTES + CHUNK):
                return b""
        return self._advance(self._ring, size, keep=True)

    def _advance(self, ring: IO[bytes], size: int, *, keep: bool) -> bytes:
        place = self.position % REWIND_BYTES
        chunk = self._stream.read(min(size, CHUNK, REWIND_BYTES - place))
        written = 0
        with spooling(self._spool):
            while keep and written < len(chunk):
                written += os.pwrite(ring.fileno(), chunk[written:], place + written)
        self.position += len(chunk)
        self.earliest = max(self.earliest, self.position - (REWIND_BYTES if keep else 0))
        return chunk


class _Warc(_Tar):
    """A record is read at its offset. Only a web server without ranges is read from its start."""

    def read(self, source: Source) -> Iterator[bytes]:
        from pagemill.sources.warc import read_payload

        self._reach(source)
        yield from read_payload(io.BufferedReader(_Tail(self._at, source.offset)))

    def _open(self, source: Source, files: ExitStack) -> tuple[IO[bytes], bool]:
        file = files.enter_context(self._opener(source, True))
        if is_on_the_web(source.archive):
            try:
                file.seek(source.offset or 1)
                file.read(1)
            except RemoteError:
                return files.enter_context(self._opener(source, False)), False
        return file, True


_READERS: dict[Kind, type[_Reader]] = {Kind.ZIP: _Zip, Kind.WARC: _Warc, Kind.MAIL: _Mail}


class _Tail(PositionedFile):
    """An archive from an offset on."""

    def __init__(self, read_at: Callable[[int, int], bytes], offset: int) -> None:
        super().__init__()
        self._read_at, self._offset = read_at, offset

    def _read(self, size: int) -> bytes:
        return self._read_at(self._offset + self._position, size)
