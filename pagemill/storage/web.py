"""Files on a web server, through fsspec's session and with its configuration.

fsspec's own files neither resume a download nor notice that its file has been replaced.
"""

import errno
import io
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import IO, Any, cast

import aiohttp
from fsspec.asyn import sync
from fsspec.implementations.http import HTTPFileSystem

from pagemill.storage import CHANGED_WHILE_READ, FileInfo, PositionedFile, RemoteError, is_loopback
from pagemill.storage.other import OtherStore, described, translate

SILENCE_SECONDS = 60.0
_READ_BYTES = 1 << 20


class Web(OtherStore):
    _has_answered = False

    @cached_property
    def _fs(self) -> Any:
        defaults: dict[str, Any] = {
            "timeout": aiohttp.ClientTimeout(
                total=None, sock_connect=SILENCE_SECONDS, sock_read=SILENCE_SECONDS
            ),
            "trust_env": not is_loopback(self._root),
        }

        async def open_session(**configured: Any) -> aiohttp.ClientSession:
            return aiohttp.ClientSession(**defaults | configured)

        return HTTPFileSystem(get_client=open_session, skip_instance_cache=True)

    def _translate(self, error: Exception) -> RemoteError:
        # A list may name thousands of hosts that are long dead, and none is worth a wait.
        is_unreachable = isinstance(error.__cause__ or error, aiohttp.ClientConnectorError)
        failure = translate(error)
        if is_unreachable and not self._has_answered:
            return RemoteError(errno.EIO, failure.strerror)
        return failure

    def stat(self, name: str) -> FileInfo:
        try:
            info = self._retried(lambda: self._fs.info(name))
        except RemoteError as error:
            return FileInfo(name, name, error=error)
        self._has_answered = True
        return described(name, info)

    def glob(self, pattern: str) -> Iterator[FileInfo]:
        """fsspec would follow a page's links, to hosts that the user never named."""
        return iter(())

    def open(self, location: str, *, seekable: bool = False) -> IO[bytes]:
        listed = self.stat(location) if seekable else FileInfo(location, location)
        if listed.error:
            raise listed.error
        return io.BufferedReader(_Download(self, location, listed.size, seekable), 1 << 16)

    def stamp_of(self, file: IO[bytes]) -> str:
        """A server may give fewer headers with the file than about it, or another length."""
        read = cast("io.BufferedReader[_Download]", file).raw
        now = self.stat(read.url)
        is_same = now.stamp.endswith(f"-{read.version}") if read.version else True
        if now.stamp and is_same and (read.version or now.size in (0, read.tell())):
            return now.stamp
        return f"{read.tell()}-{read.version}"

    def download(self, step: Any, *arguments: Any) -> bytes:
        """Runs a step of a download on the session's loop, again if it fails in passing."""
        return bytes(self._retried(lambda: sync(self._fs.loop, step, *arguments)))

    async def get_response(self, url: str, headers: dict[str, str]) -> aiohttp.ClientResponse:
        options = dict(self._fs.kwargs)
        options["headers"] = options.get("headers", {}) | {"Accept-Encoding": "identity"} | headers
        session = await self._fs.set_session()
        response: aiohttp.ClientResponse = await session.get(self._fs.encode_url(url), **options)
        self._has_answered = True
        response.raise_for_status()
        return response

    def drop(self, response: aiohttp.ClientResponse) -> None:
        with suppress(RuntimeError):  # the process is ending, and the loop is closed
            self._fs.loop.call_soon_threadsafe(response.close)


class _Download(PositionedFile):
    """One version of a file. After a break or a seek, it asks for the rest by a range."""

    def __init__(self, web: Web, url: str, size: int, seekable: bool) -> None:
        super().__init__(size, seekable=seekable)
        self._web, self.url = web, url
        self.version = ""  # its ETag or its date
        self._response: aiohttp.ClientResponse | None = None
        self._reached = 0  # where the response is
        self._checksum = 0  # of all that has been read
        self._is_encoded = False  # so that a range would count other bytes than ours

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END and not self._size:
            raise RemoteError(errno.ENOTSUP, "the server does not give its size; download it first")
        return super().seek(offset, whence)

    def _read(self, size: int) -> bytes:
        if self._seekable and 0 < self._size <= self._position:
            return b""
        data = self._web.download(self._receive, size)
        self._checksum = zlib.crc32(data, self._checksum)
        return data

    def close(self) -> None:
        super().close()
        if response := self._response:
            self._response = None
            self._web.drop(response)

    async def _receive(self, size: int) -> bytes:
        response, self._response = self._response, None
        try:
            if response and not 0 <= self._position - self._reached <= _READ_BYTES:
                response.close()
                response = None
            response = response or await self._request()
            await self._catch_up(response)
            data = await response.content.read(size)
        except BaseException:
            if response:
                response.close()
            raise
        self._response, self._reached = response, self._reached + len(data)
        return data

    async def _request(self) -> aiohttp.ClientResponse:
        # With nothing to name its version, only reading its start again shows it unchanged.
        is_safe = self._seekable or (self.version and not self._is_encoded)
        wanted = f"bytes={self._position}-{self._size - 1 if self._size else ''}"
        ranged = {"Range": wanted} if self._position and is_safe else {}
        response = await self._web.get_response(self.url, ranged)
        headers, is_part = response.headers, response.status == 206
        version = headers.get("ETag") or headers.get("Last-Modified") or self.version
        problem = None
        if self.version and version != self.version:
            problem = RemoteError(errno.ESTALE, CHANGED_WHILE_READ)
        elif ranged and self._seekable and not is_part:
            problem = RemoteError(errno.ENOTSUP, "the server serves no ranges; download it first")
        elif is_part and not headers.get("Content-Range", f"bytes {self._position}-").startswith(
            f"bytes {self._position}-"
        ):
            problem = RemoteError(errno.EIO, "the server sent another range than it was asked for")
        if problem:
            response.close()
            raise problem
        self.version, self._reached = version, self._position if is_part else 0
        self._is_encoded = headers.get("Content-Encoding", "identity") != "identity"
        return response

    async def _catch_up(self, response: aiohttp.ClientResponse) -> None:
        """Reads past a short seek, or past what it has already if the server began anew."""
        checksum, is_repeat = 0, self._reached < self._position and not self._seekable
        while (gap := self._position - self._reached) > 0:
            if not (data := await response.content.read(min(gap, _READ_BYTES))):
                break
            self._reached += len(data)
            checksum = zlib.crc32(data, checksum)
        if is_repeat and checksum != self._checksum:
            raise RemoteError(errno.ESTALE, CHANGED_WHILE_READ)
