"""A source's bytes as a local file, with their hash."""

import dataclasses
import errno
import hashlib
import os
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

from msgspec.structs import replace

from pagemill.errors import DocumentError
from pagemill.pdf.handle import CHANGED, Stamp, stamp_of
from pagemill.settings import Settings
from pagemill.sources.archives import CHUNK, READ_ERRORS, is_damage
from pagemill.sources.readers import Readers, spooling
from pagemill.sources.source import (
    COVER_SHEET,
    Source,
    escape,
    is_on_the_web,
    read_problem,
    size_problem,
    storage_of,
    unescape,
)
from pagemill.storage import Remote, Storage, cause, is_url
from pagemill.storage.disk import Disk, native
from pagemill.storage.retries import OutageRetrier

if TYPE_CHECKING:
    from pagemill.pdf.attachments import Portfolio

_RELIST = "its {} changed after it was listed; run again"


@dataclasses.dataclass(frozen=True)
class Fetched:
    path: Path
    sha256: str
    stamp: Stamp  # of the file that was hashed: whoever opens `path` must check it
    source: Source  # with the stamp and the size of the bytes that were read
    _on_release: Callable[[Path], None] | None = None

    def release(self) -> None:
        """Delete the copy, if it is one. The user's own file is never touched."""
        if self._on_release:
            self._on_release(self.path)


class Fetcher:
    """Thread-safe. Copies of remote files and of archives' members go to `spool`."""

    def __init__(self, settings: Settings, spool: Path, outage_seconds: float = 0) -> None:
        """With `outage_seconds`, a fetch waits that long for a store, but not for a web server."""
        self._settings, self._spool = settings, spool.absolute()
        self._readers = Readers(self._open_archive, self._spool)
        self._attachments = _Attachments(self._fetch_unchanged)
        self._copies: set[Path] = set()
        self._retrier = OutageRetrier("the inputs", outage_seconds) if outage_seconds else None

    def fetch(self, source: Source) -> Fetched:
        """Raises DocumentError if the input is at fault, and WorkspaceError if the spool is."""
        if problem := source.problem or size_problem(source.size, self._settings):
            raise DocumentError(problem, lasting=False)
        if source.portfolio and source.offset == COVER_SHEET:
            return dataclasses.replace(self._fetch_unchanged(source.portfolio), source=source)
        try:
            if source.portfolio or source.archive or is_url(source.location):
                return self._copy(source)
            return self._hash_in_place(source)
        except READ_ERRORS as error:
            if isinstance(error, OSError) and not (source.archive and is_damage(error)):
                raise DocumentError(read_problem(error), lasting=False) from error
            raise DocumentError(escape(f"its archive is damaged: {cause(error)}")) from error

    def close(self) -> None:
        """Close the archives, and delete the copies that were not released."""
        if self._retrier:
            self._retrier.stop_waiting()
        self._attachments.close()
        self._readers.close()
        for path in list(self._copies):
            self._discard(path)

    def _fetch_unchanged(self, portfolio: Source) -> Fetched:
        fetched = self.fetch(portfolio)
        if fetched.source.stamp != portfolio.stamp:  # its files may have other places
            fetched.release()
            raise DocumentError(_RELIST.format("portfolio"), lasting=False)
        return fetched

    def _hash_in_place(self, source: Source) -> Fetched:
        path = Path(native(unescape(source.location)))
        before = stamp_of(path)
        source, sha256 = self._transfer(source, None)
        if stamp_of(path) != before:
            raise DocumentError(CHANGED, lasting=False)
        return Fetched(path, sha256, before, source)

    def _copy(self, source: Source) -> Fetched:
        with spooling(self._spool):
            self._spool.mkdir(parents=True, exist_ok=True)
            descriptor, name = tempfile.mkstemp(dir=self._spool, prefix="input-")
        path = Path(name)
        self._copies.add(path)
        try:
            try:
                source, sha256 = self._transfer(source, descriptor)
            finally:
                with spooling(self._spool):
                    os.close(descriptor)
        except BaseException:
            self._discard(path)
            raise
        return Fetched(path, sha256, stamp_of(path), source, self._discard)

    def _discard(self, path: Path) -> None:
        self._copies.discard(path)
        with suppress(OSError):
            path.unlink()

    def _transfer(self, source: Source, copy: int | None) -> tuple[Source, str]:
        """The source as it was read, and its hash. The bytes go to `copy`, a descriptor."""
        digest, size = hashlib.sha256(), 0

        def write(chunk: bytes) -> None:
            nonlocal size
            size += len(chunk)
            if problem := size_problem(size, self._settings):  # it grew, or its size was unknown
                raise DocumentError(problem, lasting=False)
            digest.update(chunk)
            with spooling(self._spool):
                while chunk and copy is not None:
                    chunk = chunk[os.write(copy, chunk) :]

        if source.portfolio:
            write(self._attachments.read(source.portfolio, source.offset))
        elif source.archive:
            self._readers.copy(source, write)
        else:
            location = unescape(source.location)
            storage = self._storage(location)
            with storage.open(location) as file:
                while chunk := file.read(CHUNK):
                    write(chunk)
                return replace(source, stamp=storage.stamp_of(file), size=size), digest.hexdigest()
        _require_unwritten(source.outermost)
        return source, digest.hexdigest()

    def _storage(self, location: str) -> Storage:
        storage = storage_of(location, self._settings, Disk())
        if self._retrier and isinstance(storage, Remote) and not is_on_the_web(location):
            return storage.with_policy(self._retrier)
        return storage

    def _open_archive(self, member: Source, seekable: bool) -> IO[bytes]:
        location = unescape(member.archive)
        storage = self._storage(location)
        entry = storage.stat(location)
        if entry.error:
            raise entry.error
        if entry.stamp != member.stamp:  # the member's offset would give some other bytes
            raise OSError(errno.ESTALE, _RELIST.format("archive"))
        return storage.open(location, seekable=seekable)


def _require_unwritten(holder: Source) -> None:
    """An archive or a portfolio on disk stays open, and can be written over meanwhile."""
    location = unescape(holder.file_location)
    if not is_url(location) and Disk().stat(location).stamp not in ("", holder.stamp):
        raise OSError(errno.ESTALE, _RELIST.format("archive" if holder.archive else "portfolio"))


class _Attachments:
    """Reads a portfolio's documents. The latest stays open, so it is fetched once. Thread-safe."""

    def __init__(self, fetch: Callable[[Source], Fetched]) -> None:
        self._fetch = fetch
        self._lock = threading.RLock()  # to fetch a portfolio may be to read it from another
        self._held = ExitStack()
        self._open: tuple[tuple[str, str], Portfolio] | None = None

    def read(self, portfolio: Source, index: int) -> bytes:
        from pagemill.pdf.attachments import Portfolio

        version = portfolio.location, portfolio.stamp
        with self._lock:
            if not self._open or self._open[0] != version:
                with ExitStack() as stack:
                    fetched = self._fetch(portfolio)
                    stack.callback(fetched.release)
                    opened = Portfolio(fetched.path)
                    stack.callback(opened.close)
                    self.close()
                    self._held, self._open = stack.pop_all(), (version, opened)
            return self._open[1].read(index)

    def close(self) -> None:
        with self._lock:
            self._open = None
            self._held.close()
