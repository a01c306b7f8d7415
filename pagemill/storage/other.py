"""Any other store that fsspec knows, set up through fsspec's own configuration."""

import errno
import hashlib
import io
import ssl
import threading
from collections.abc import Container, Iterator, Sequence
from datetime import datetime
from functools import cached_property, partial
from typing import IO, Any, cast

import fsspec

from pagemill.storage import (
    CHANGED_WHILE_READ,
    FileInfo,
    PositionedFile,
    Remote,
    RemoteError,
    RetryPolicy,
    Versioned,
    lies_in,
)
from pagemill.storage.retries import Retrier

_VERSION_FIELDS = ("ETag", "etag", "generation", "mtime", "Last-Modified", "modify", "created")
_BUSY = (408, 429, 500, 502, 503, 504)
# By name, since the libraries of these stores are optional.
_NETWORK_ERRORS = {
    *("ConnectionError", "TimeoutError", "Timeout"),  # Python's and requests'
    *("ClientConnectionError", "ClientPayloadError"),  # aiohttp's
    *("ServiceRequestError", "ServiceResponseError", "IncompleteReadError"),  # Azure's
}


class OtherStore(Remote):
    can_lock = False

    def __init__(self, root: str) -> None:
        super().__init__(Retrier())
        self._root = root

    @cached_property
    def _fs(self) -> Any:
        try:
            return fsspec.url_to_fs(self._root, use_listings_cache=False)[0]
        except (ImportError, ValueError) as error:  # fsspec names the package to install
            raise RemoteError(errno.ENOTSUP, str(error)) from None

    def _translate(self, error: Exception) -> RemoteError:
        return translate(error)

    def _path(self, location: str) -> str:
        return str(fsspec.core.strip_protocol(location))

    def _call(self, method: str, location: str, *more: Any, **named: Any) -> Any:
        return self._retried(
            lambda: getattr(self._fs, method)(self._path(location), *more, **named)
        )

    def _entry(self, info: dict[str, Any]) -> FileInfo:
        # A store's own paths may lack the scheme and the host, which a location needs.
        below = info["name"].removeprefix(self._path(self._root + "/").rstrip("/"))
        return described(f"{self._root}/{below.strip('/')}".rstrip("/"), info)

    def stat(self, name: str) -> FileInfo:
        try:
            info = self._call("info", name)
        except RemoteError as error:
            return FileInfo(name, name, error=error)
        return self._entry(info)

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
        infos = self._call("ls", folder, detail=True)
        return sorted(entry for entry in map(self._entry, infos) if entry.location != folder)

    def glob(self, pattern: str) -> Iterator[FileInfo]:
        try:
            found = self._call("glob", pattern, detail=True)
            yield from sorted(map(self._entry, found.values()))
        except RemoteError as error:
            yield FileInfo(pattern, pattern, error=error)

    def open(self, location: str, *, seekable: bool = False) -> IO[bytes]:
        if (listed := self.stat(location)).error:
            raise listed.error
        file = self._call("open", location, "rb")
        return io.BufferedReader(_File(file, listed, seekable, self._retried), 1 << 16)

    def stamp_of(self, file: IO[bytes]) -> str:
        listed = cast("io.BufferedReader[_File]", file).raw.listed
        if (now := self.stat(listed.location)).stamp != listed.stamp:
            raise now.error or RemoteError(errno.ESTALE, CHANGED_WHILE_READ)
        return listed.stamp

    def names(self, folder: str) -> list[str]:
        entries = self._unless_absent(lambda: self._list(folder)) or []
        return sorted(entry.name.rpartition("/")[2] for entry in entries if not entry.folder)

    def delete(self, locations: Sequence[str]) -> None:
        for location in locations:
            self._unless_absent(partial(self._call, "rm_file", location))

    def get(self, location: str) -> Versioned | None:
        data = self._unless_absent(lambda: self._call("cat_file", location))
        return None if data is None else Versioned(data, hashlib.sha256(data).hexdigest())

    def put(self, location: str, file: IO[bytes]) -> None:
        file.seek(0)
        data = file.read()
        self._call("pipe_file", location, data)

    def swap(self, location: str, data: bytes, version: str | None) -> None:
        raise RemoteError(errno.ENOTSUP, "fsspec has no conditional write")


class Memory(OtherStore):
    """Only this process sees it, so a mutex makes a write conditional."""

    can_lock = True
    _mutex = threading.Lock()

    def swap(self, location: str, data: bytes, version: str | None) -> None:
        with self._mutex:
            found = self.get(location)
            if (found and found.version) == version:
                self.put(location, io.BytesIO(data))


class _File(PositionedFile):
    """A store's file, whose reads are retried, and fail with RemoteError whatever is behind it."""

    def __init__(self, file: Any, listed: FileInfo, seekable: bool, retried: RetryPolicy) -> None:
        super().__init__(listed.size, seekable=seekable)
        self._file, self.listed, self._retried = file, listed, retried

    def _read(self, size: int) -> bytes:
        def read() -> bytes:
            if self._file.tell() != self._position:
                self._file.seek(self._position)
            return bytes(self._file.read(size))

        return self._retried(read)

    def close(self) -> None:
        super().close()
        self._retried(self._file.close)


def described(location: str, info: dict[str, Any]) -> FileInfo:
    if info["type"] == "directory":
        return FileInfo(location, location, folder=True)
    size = info.get("size") or 0
    version = next((info[field] for field in _VERSION_FIELDS if info.get(field)), "")
    if isinstance(version, datetime):  # some stores give it so in one call, and not in another
        version = version.timestamp()
    return FileInfo(location, location, size, f"{size}-{version}")


def translate(raised: Exception) -> RemoteError:
    # A library may report any failure as a missing file or a bad value, with the truth behind it.
    is_wrapper = isinstance(raised, FileNotFoundError | ValueError | RuntimeError)
    error = (is_wrapper and raised.__cause__) or raised
    status, text = _status(error), str(error) or type(error).__name__
    kinds = {kind.__name__ for kind in type(error).__mro__}
    if kinds & {"FileNotFoundError", "KeyError", "ResourceNotFoundError"} or status in (404, 410):
        return RemoteError(errno.ENOENT, "no such file")
    if isinstance(error, PermissionError) or status in (401, 403) or text.startswith("Forbidden"):
        return RemoteError(errno.EACCES, "the store denied access; check the credentials")
    if isinstance(error, NotImplementedError):
        return RemoteError(errno.ENOTSUP, "the store does not support this")
    if status in _BUSY or (kinds & _NETWORK_ERRORS and not isinstance(error, ssl.SSLError)):
        return RemoteError(errno.EAGAIN, text)
    return RemoteError(errno.EIO, text)


def _status(error: BaseException) -> int:
    """As aiohttp, Azure's SDK and gcsfs name it. gcsfs may give it as text."""
    for name in ("status", "status_code", "code"):
        if str(value := getattr(error, name, None)).isdecimal():
            return int(str(value))
    return 0
