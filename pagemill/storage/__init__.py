"""Disk, S3 and fsspec's other stores behind one small interface, for inputs and workspaces.

A location is an absolute path or a URL. Nothing remote is imported until a URL asks for it.
"""

import copy
import errno
import io
import ipaddress
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterator, Sequence
from functools import lru_cache
from typing import IO, Any, NamedTuple, Protocol, Self, TypeVar
from urllib.parse import unquote, urlsplit

from pagemill.errors import UsageError

T = TypeVar("T")

CHANGED_WHILE_READ = "it changed while it was being read; run again"
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]+)://", re.IGNORECASE)
_LOGIN = re.compile(r"(?<=://)[^/@:]*:(?!\d+/)[^@]*@(?:[^/]*@)?")
_WEB_LOGIN = re.compile(r"(?<=://)[^/]*@")
_SIGNED = re.compile(
    r"\?(?:.*&)?[\w-]*(?:sig|signature|token|key|keyid|secret|password|credential|auth)=.*",
    re.IGNORECASE,
)


class RemoteError(OSError):
    """Any failure of a remote store. `errno` gives its kind, and `strerror` its cause."""


class CredentialsExpired(RemoteError):
    """No request to the store can succeed until the user signs in again."""


class RetryPolicy(Protocol):
    def __call__(self, call: Callable[[], T], /) -> T: ...


class FileInfo(NamedTuple):
    """A file or folder: where it is, what the user would call it, and its state."""

    location: str
    name: str
    size: int = 0
    stamp: str = ""
    folder: bool = False
    error: OSError | None = None


class Storage(ABC):
    """Thread-safe. It fails only with OSError; `stat`, `walk` and `glob` put that in a FileInfo."""

    @abstractmethod
    def stat(self, name: str) -> FileInfo:
        """The file or folder of exactly this name."""

    @abstractmethod
    def walk(self, folder: FileInfo, avoid: Container[str]) -> Iterator[FileInfo]:
        """Every file below a folder, in a fixed order, except at or below a location to avoid."""

    @abstractmethod
    def glob(self, pattern: str) -> Iterator[FileInfo]:
        """The files and folders that match, in a fixed order."""

    @abstractmethod
    def open(self, location: str, *, seekable: bool = False) -> IO[bytes]:
        """A file to read from start to end or, if `seekable`, in scattered pieces."""

    @abstractmethod
    def stamp_of(self, file: IO[bytes]) -> str:
        """As `stat` gives it, for the version that has been read from one of its open files."""

    @abstractmethod
    def names(self, folder: str) -> list[str]:
        """The files directly in a folder, which may be absent."""

    @abstractmethod
    def delete(self, locations: Sequence[str]) -> None:
        """Remove those of the files that exist."""


class PositionedFile(io.RawIOBase):
    """A file that keeps its own position, as one in a remote store must."""

    def __init__(self, size: int = 0, *, seekable: bool = False) -> None:
        self._size, self._seekable = size, seekable
        self._position = 0

    @abstractmethod
    def _read(self, size: int) -> bytes | memoryview:
        """Up to `size` bytes from the position; none only at the end."""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._seekable

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (target := offset + (0, self._position, self._size)[whence]) < 0:
            raise OSError(errno.EINVAL, "cannot seek to before the start")
        self._position = target
        return target

    def readinto(self, buffer: Any) -> int:
        data = self._read(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


class Versioned(NamedTuple):
    data: bytes
    version: str
    age: float | None = None  # seconds since it was written, by the store's own clock


class Remote(Storage):
    can_lock = True  # `swap` is conditional, so a workspace there can have one holder

    def __init__(self, policy: RetryPolicy) -> None:
        self._policy = policy

    def with_policy(self, policy: RetryPolicy) -> Self:
        """The same store and connections, for a caller that retries differently."""
        other = copy.copy(self)
        other._policy = policy
        return other

    def _retried(self, request: Callable[[], T]) -> T:
        def attempt() -> T:
            try:
                return request()
            except RemoteError:
                raise
            except Exception as error:
                raise self._translate(error) from None

        return self._policy(attempt)

    @staticmethod
    def _unless_absent(call: Callable[[], T]) -> T | None:
        try:
            return call()
        except RemoteError as error:
            if error.errno == errno.ENOENT:
                return None
            raise

    @abstractmethod
    def _translate(self, error: Exception) -> RemoteError:
        """What an error of the store's library means."""

    @abstractmethod
    def get(self, location: str) -> Versioned | None:
        """A whole file, or None if it is absent."""

    @abstractmethod
    def put(self, location: str, file: IO[bytes]) -> None:
        """Write a file whole or not at all."""

    @abstractmethod
    def swap(self, location: str, data: bytes, version: str | None) -> None:
        """Write a small file, unless the store can tell that it is no longer at `version`.

        None stands for an absent file. Reading it back tells who won.
        """


def lies_in(location: str, places: Container[str]) -> bool:
    """Whether a location is one of the places, or below one."""
    while location:
        if location in places:
            return True
        location = location.rpartition("/")[0]
    return False


def is_pattern(name: str) -> bool:
    return "*" in name or "?" in name or "[" in name


def is_url(name: str) -> bool:
    return "://" in name and _SCHEME.match(name) is not None


def is_loopback(url: str) -> bool:
    """Whether it names this machine, which no proxy can reach for us."""
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def normalise(name: str) -> str:
    """One spelling for each scheme, and a plain path for a file:// URL or a ~."""
    if not (match := _SCHEME.match(name)):
        return os.path.expanduser(name) if name[:1] == "~" and not os.path.lexists(name) else name
    scheme, rest = match[1].lower(), name[match.end() :]
    if scheme in ("file", "local"):
        path = rest.removeprefix("localhost") if rest.startswith("localhost/") else rest
        return path if os.path.lexists(path) else unquote(path, errors="surrogateescape")
    return f"{'s3' if scheme in ('s3a', 's3n') else scheme}://{rest}"


def without_credentials(name: str) -> str:
    """The name with any password, token or signature of a URL replaced by ***."""
    if "://" not in name:
        return name
    # Outside the web, a bare user@ is no secret: sftp://me@host, abfs://container@account.
    login = _WEB_LOGIN if name.lower().startswith(("http://", "https://")) else _LOGIN
    return _SIGNED.sub("?***", login.sub("***@", _LOGIN.sub("***@", name, 1), 1))


def refuse_credentials(name: str) -> None:
    if (safe := without_credentials(name)) != name:
        raise UsageError(
            f"{safe} carries credentials, which would be saved in the workspace and in Prefect. "
            "Give them through a profile or the environment instead."
        )


def remote(url: str, profile: str | None, endpoint: str | None) -> Remote:
    """The store behind a URL, shared by all its users. It connects at its first call."""
    account = tuple((key, os.environ[key]) for key in os.environ if key.startswith("AWS_"))
    scheme, _, rest = url.partition("://")
    host = "" if scheme == "s3" else rest.partition("/")[0]
    return _remote(f"{scheme}://{host}", profile, endpoint, (os.getpid(), account))


@lru_cache(maxsize=32)
def _remote(root: str, profile: str | None, endpoint: str | None, _context: object) -> Remote:
    if root == "s3://":
        from pagemill.storage.s3 import S3

        return S3(profile, endpoint)
    if root.startswith(("http://", "https://")):
        from pagemill.storage.web import Web

        return Web(root)
    from pagemill.storage.other import Memory, OtherStore

    return Memory(root) if root.startswith("memory://") else OtherStore(root)


def cause(error: BaseException) -> str:
    """An error's cause in words, without its number and file name."""
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return text[0].lower() + text[1:] if text[1:2].islower() else text
