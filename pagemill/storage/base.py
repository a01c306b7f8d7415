"""What every kind of storage offers. A location is an absolute path or a URL."""

import copy
import errno
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterator, Sequence
from typing import IO, NamedTuple, Protocol, Self, TypeVar

T = TypeVar("T")
CHANGED_WHILE_READ = "it changed while it was being read; run again"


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


def seek_position(offset: int, whence: int, position: int, size: int) -> int:
    """Where a seek leads, in a remote file that keeps its own position."""
    if (target := offset + (0, position, size)[whence]) < 0:
        raise OSError(errno.EINVAL, "cannot seek to before the start")
    return target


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
