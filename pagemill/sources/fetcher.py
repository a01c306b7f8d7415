"""A source's bytes as a local file, with their hash."""

import errno
import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from pagemill.errors import DocumentError
from pagemill.settings import Settings
from pagemill.sources.archives import CHUNK, READ_ERRORS, is_damage
from pagemill.sources.readers import Readers, spooling
from pagemill.sources.source import (
    Source,
    escape,
    read_problem,
    size_problem,
    storage_of,
    unescape,
)
from pagemill.storage import Disk, cause, is_url, native


@dataclass(frozen=True)
class Fetched:
    path: Path
    sha256: str
    _on_release: Callable[[Path], None] | None = None

    def release(self) -> None:
        """Delete the copy, if it is one. The user's own file is never touched."""
        if self._on_release:
            self._on_release(self.path)


class Fetcher:
    """Thread-safe. Copies of remote files and of archives' members go to `spool`."""

    def __init__(self, settings: Settings, spool: Path) -> None:
        self._settings, self._spool = settings, spool.absolute()
        self._readers = Readers(self._open_archive, self._spool)
        self._copies: set[Path] = set()

    def fetch(self, source: Source) -> Fetched:
        """Raises DocumentError if the input is at fault, and WorkspaceError if the spool is."""
        if problem := source.problem or size_problem(source.size, self._settings):
            raise DocumentError(problem, lasting=False)
        try:
            if source.archive or is_url(source.location):
                return self._copy(source)
            return Fetched(Path(native(unescape(source.location))), self._transfer(source, None))
        except READ_ERRORS as error:
            if isinstance(error, OSError) and not (source.archive and is_damage(error)):
                raise DocumentError(read_problem(error), lasting=False) from error
            raise DocumentError(escape(f"its archive is damaged: {cause(error)}")) from error

    def close(self) -> None:
        """Close the archives, and delete the copies that were not released."""
        self._readers.close()
        for path in list(self._copies):
            self._discard(path)

    def _copy(self, source: Source) -> Fetched:
        with spooling(self._spool):
            self._spool.mkdir(parents=True, exist_ok=True)
            descriptor, name = tempfile.mkstemp(dir=self._spool, prefix="input-")
        path = Path(name)
        self._copies.add(path)
        try:
            return Fetched(path, self._transfer(source, descriptor), self._discard)
        except BaseException:
            self._discard(path)
            raise
        finally:
            with spooling(self._spool):
                os.close(descriptor)

    def _discard(self, path: Path) -> None:
        self._copies.discard(path)
        with suppress(OSError):
            path.unlink()

    def _transfer(self, source: Source, copy: int | None) -> str:
        """Hash the bytes, and write them to a descriptor if one is given."""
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

        if source.archive:
            self._readers.copy(source, write)
        else:
            location = unescape(source.location)
            with storage_of(location, self._settings, Disk()).open(location) as file:
                while chunk := file.read(CHUNK):
                    write(chunk)
        return digest.hexdigest()

    def _open_archive(self, member: Source, seekable: bool) -> IO[bytes]:
        location = unescape(member.archive)
        storage = storage_of(location, self._settings, Disk())
        entry = storage.stat(location)
        if entry.error:
            raise entry.error
        if entry.stamp != member.stamp:  # the member's offset would give some other bytes
            raise OSError(errno.ESTALE, "its archive changed after it was listed; run again")
        return storage.open(location, seekable=seekable)
