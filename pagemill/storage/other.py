"""Any other store that fsspec knows, set up through fsspec's own configuration."""

import errno
import hashlib
import io
import shutil
from collections.abc import Callable, Container, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from typing import IO, Any, TypeVar

import fsspec

from pagemill.storage.base import FileInfo, Remote, RemoteError, Versioned, lies_in
from pagemill.storage.retries import Retrier

T = TypeVar("T")

_VERSION_FIELDS = ("ETag", "etag", "generation", "mtime", "Last-Modified", "modify", "created")


class OtherStore(Remote):
    def __init__(self, root: str) -> None:
        super().__init__(Retrier())
        self._root = root
        self._web = root.startswith(("http://", "https://"))

    @cached_property
    def _fs(self) -> Any:
        try:
            return fsspec.url_to_fs(self._root, use_listings_cache=False)[0]
        except (ImportError, ValueError) as error:  # fsspec names the package to install
            raise RemoteError(errno.ENOTSUP, str(error)) from None

    def _translate(self, error: Exception) -> RemoteError:
        return _translate(error)

    def _path(self, location: str) -> str:
        return str(fsspec.core.strip_protocol(location))

    def _entry(self, info: dict[str, Any]) -> FileInfo:
        # A store's own paths may lack the scheme and the host, which a location needs.
        below = info["name"].removeprefix(self._path(self._root + "/").rstrip("/"))
        return _described(f"{self._root}/{below.strip('/')}".rstrip("/"), info)

    def stat(self, name: str) -> FileInfo:
        try:
            info = self._retried(lambda: self._fs.info(self._path(name)))
        except RemoteError as error:
            return FileInfo(name, name, error=error)
        return _described(name, info) if self._web else self._entry(info)

    def walk(self, folder: FileInfo, avoid: Container[str]) -> Iterator[FileInfo]:
        pending = [folder]
        while pending:
            here = pending.pop()
            try:
                children = [e for e in self._list(here.location) if not lies_in(e.name, avoid)]
            except RemoteError as error:
                yield FileInfo(here.location, here.name + "/", error=error)
                continue
            yield from (entry for entry in children if not entry.folder)
            pending += (entry for entry in reversed(children) if entry.folder)

    def _list(self, folder: str) -> list[FileInfo]:
        infos = self._retried(lambda: self._fs.ls(self._path(folder), detail=True))
        return sorted(entry for entry in map(self._entry, infos) if entry.location != folder)

    def glob(self, pattern: str) -> Iterator[FileInfo]:
        if self._web:  # fsspec would follow a page's links, to hosts that the user never named
            return
        try:
            found = self._retried(lambda: self._fs.glob(self._path(pattern), detail=True))
            yield from sorted(map(self._entry, found.values()))
        except RemoteError as error:
            yield FileInfo(pattern, pattern, error=error)

    def open(self, location: str, *, seekable: bool = False) -> IO[bytes]:
        # Not every web server serves ranges.
        options = {"block_size": 0} if self._web and not seekable else {}
        file = self._retried(lambda: self._fs.open(self._path(location), "rb", **options))
        return io.BufferedReader(_File(file, seekable), 1 << 16)

    def names(self, folder: str) -> list[str]:
        infos = self._unless_absent(lambda: self._fs.ls(self._path(folder), detail=True)) or []
        files = (e for e in map(self._entry, infos) if not e.folder and e.location != folder)
        return sorted(entry.name.rpartition("/")[2] for entry in files)

    def delete(self, locations: Sequence[str]) -> None:
        for location in locations:
            self._delete(location)

    def _delete(self, location: str) -> None:
        self._unless_absent(lambda: self._fs.rm_file(self._path(location)))

    def get(self, location: str) -> Versioned | None:
        data = self._unless_absent(lambda: self._fs.cat_file(self._path(location)))
        return None if data is None else Versioned(data, hashlib.sha256(data).hexdigest())

    def put(self, location: str, file: IO[bytes], staging: str) -> None:
        def upload() -> None:
            file.seek(0)
            with self._fs.open(self._prepared(staging), "wb") as staged:
                shutil.copyfileobj(file, staged)
            target = self._prepared(location)
            if type(self._fs).mv is fsspec.AbstractFileSystem.mv:
                # That one takes a [ or ? in a name for a pattern.
                self._fs.cp_file(self._path(staging), target)
                self._fs.rm_file(self._path(staging))
            else:
                self._fs.mv(self._path(staging), target)

        self._retried(upload)

    def swap(self, location: str, data: bytes, version: str | None) -> None:
        self._retried(lambda: self._fs.pipe_file(self._prepared(location), data))

    def _unless_absent(self, call: Callable[[], T]) -> T | None:
        try:
            return self._retried(call)
        except RemoteError as error:
            if error.errno == errno.ENOENT:
                return None
            raise

    def _prepared(self, location: str) -> str:
        path = self._path(location)
        self._fs.makedirs(path.rpartition("/")[0], exist_ok=True)
        return path


class _File(io.RawIOBase):
    """A store's file, whose failures are RemoteErrors whatever library is behind it."""

    def __init__(self, file: Any, seekable: bool) -> None:
        self._file, self._seekable = file, seekable

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._seekable

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._guarded(lambda: self._file.seek(offset, whence))
        return int(self._file.tell())

    def readinto(self, buffer: Any) -> int:
        data = self._guarded(lambda: self._file.read(len(buffer)))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        super().close()
        self._guarded(self._file.close)

    @staticmethod
    def _guarded(call: Callable[[], T]) -> T:
        try:
            return call()
        except Exception as error:
            raise _translate(error) from None


def _described(location: str, info: dict[str, Any]) -> FileInfo:
    if info["type"] == "directory":
        return FileInfo(location, location, folder=True)
    size = info.get("size") or 0
    version = next((info[field] for field in _VERSION_FIELDS if info.get(field)), "")
    if isinstance(version, datetime):  # some stores give it so in one call, and not in another
        version = version.timestamp()
    return FileInfo(location, location, size, f"{size}-{version}")


def _translate(raised: Exception) -> RemoteError:
    # Over HTTP, fsspec reports every failure as a missing file, with the truth as its cause.
    error = (isinstance(raised, FileNotFoundError) and raised.__cause__) or raised
    status, text = getattr(error, "status", None), str(error) or type(error).__name__
    if isinstance(error, FileNotFoundError | KeyError) or status in (404, 410):
        return RemoteError(errno.ENOENT, "no such file")
    if isinstance(error, PermissionError) or status in (401, 403):
        return RemoteError(errno.EACCES, "the store denied access; check the credentials")
    if isinstance(error, NotImplementedError):
        return RemoteError(errno.ENOTSUP, "the store does not support this")
    if isinstance(error, ConnectionError | TimeoutError) or status in (429, 500, 502, 503, 504):
        return RemoteError(errno.EAGAIN, text)
    return RemoteError(errno.EIO, text)
