"""The local file system, without fsspec, which takes several times as long over a large tree."""

import errno
import os
import stat
import sys
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import IO

from pagemill.storage import FileInfo, Storage, is_pattern, lies_in

_ASCII_LOCALE = sys.getfilesystemencoding() == "ascii"


def native(path: str) -> str:
    """A path that the system accepts. Under an ASCII locale, names on disk are taken as UTF-8."""
    return os.fsdecode(path.encode(errors="surrogateescape")) if _ASCII_LOCALE else path


class Disk(Storage):
    """Links to folders are resolved in a location. A link to a file is a name of its own.

    An instance remembers the links that it has resolved, so make a new one for each job.
    """

    def __init__(self) -> None:
        self._resolve = lru_cache(maxsize=4096)(os.path.realpath)

    def stat(self, name: str) -> FileInfo:
        name = native(name)
        try:
            parent, base = os.path.split(name)
            if base in ("", ".", ".."):
                return _entry(self._resolve(name), name)
            return _entry(os.path.join(self._resolve(parent), base), name)
        except (OSError, ValueError) as error:  # a NUL in the name, or no current folder
            return FileInfo(name, name, error=OSError(errno.EINVAL, str(error)))

    def walk(self, folder: FileInfo, avoid: Container[str]) -> Iterator[FileInfo]:
        return (entry for entry in _tree(folder, avoid) if not entry.folder)

    def glob(self, pattern: str) -> Iterator[FileInfo]:
        parts = [part for part in native(pattern).split("/") if part]
        names = self._expand("/" if pattern.startswith("/") else "", parts)
        return (e for e in map(self.stat, names) if e.folder or not pattern.endswith("/"))

    def _expand(self, base: str, parts: list[str]) -> Iterator[str]:
        if parts in ([], ["**"]):
            yield base or "."
            return
        part, rest = parts[0], parts[1:]
        if part == "**":
            for entry in _tree(self.stat(base or ".")._replace(name=base), ()):
                if entry.folder:
                    yield from self._expand(entry.name, rest)
                elif entry.name.endswith("/") and entry.error and entry.error.errno == errno.EACCES:
                    yield entry.name  # to be walked, which reports it
        elif os.path.lexists(literal := os.path.join(base, part)):
            yield from self._expand(literal, rest)
        elif is_pattern(part):
            try:
                names = sorted(os.listdir(base or "."))
            except PermissionError:
                yield base or "."  # to be walked, which reports it
                return
            except OSError:
                return
            for name in names:
                if fnmatchcase(name, part) and (name[0] != "." or part[0] == "."):
                    yield from self._expand(os.path.join(base, name), rest)

    def open(self, location: str, *, seekable: bool = False) -> IO[bytes]:
        # Without O_NONBLOCK, a file that has been replaced by a pipe would hang its reader.
        return open(
            native(location), "rb", opener=lambda path, flags: os.open(path, flags | os.O_NONBLOCK)
        )

    def stamp_of(self, file: IO[bytes]) -> str:
        return _stamp(os.fstat(file.fileno()))

    def names(self, folder: str) -> list[str]:
        try:
            with os.scandir(folder) as entries:
                return [entry.name for entry in entries if entry.is_file()]
        except FileNotFoundError:
            return []

    def delete(self, locations: Sequence[str]) -> None:
        for location in locations:
            with suppress(FileNotFoundError):
                os.unlink(location)


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size}-{status.st_mtime_ns}"


def _entry(location: str, name: str) -> FileInfo:
    try:
        status = os.stat(location)
    except OSError as error:
        return FileInfo(location, name, error=error)
    if stat.S_ISREG(status.st_mode):
        return FileInfo(location, name, status.st_size, _stamp(status))
    if stat.S_ISDIR(status.st_mode):
        return FileInfo(os.path.realpath(location), name, folder=True)
    return FileInfo(location, name, error=OSError(errno.EINVAL, "it is a pipe, socket or device"))


def _tree(root: FileInfo, avoid: Container[str]) -> Iterator[FileInfo]:
    """Each folder once, then its files, then its subfolders. No recursion, no file left open."""
    seen: set[str] = set()
    pending, linked = [root], list[FileInfo]()
    while pending or linked:
        # Links are visited last, so that a file gets its path without links if it has one.
        folder = (pending or linked).pop()
        if folder.location in seen or lies_in(folder.location, avoid):
            continue
        seen.add(folder.location)
        try:
            children = sorted(os.listdir(folder.location))
        except OSError as error:
            yield FileInfo(folder.location, os.path.join(folder.name, ""), error=error)
            continue
        yield folder
        inside, called = os.path.join(folder.location, ""), os.path.join(folder.name, "")
        plain, links = list[FileInfo](), list[FileInfo]()
        for child in children:
            entry = _entry(inside + child, called + child)
            if entry.folder:
                (plain if entry.location == inside + child else links).append(entry)
            elif entry.location not in avoid:
                yield entry
        pending += reversed(plain)
        linked += reversed(links)
