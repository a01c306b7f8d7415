"""A workspace's files by relative path, on disk or in a remote store."""

import asyncio
import contextvars
import errno
import io
import os
import re
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeVar

import msgspec

from pagemill import storage
from pagemill.errors import UsageError, WorkspaceError
from pagemill.settings import OutputSettings
from pagemill.storage.disk import Disk, native
from pagemill.storage.retries import OutageRetrier

T = TypeVar("T")
TEMPORARY = "state/tmp"

_ADVICE = {
    errno.ENOSPC: "Free some space, and run the same command to continue.",
    errno.EDQUOT: "Free some space, and run the same command to continue.",
    errno.EACCES: "Check its owner and permissions, or choose another workspace.",
    errno.EPERM: "Check its owner and permissions, or choose another workspace.",
    errno.EROFS: "Choose a workspace on a disk that can be written.",
    errno.ENOTDIR: "A file stands where a folder is needed: move it, or choose another workspace.",
    errno.EEXIST: "A file stands where a folder is needed: move it, or choose another workspace.",
    errno.EISDIR: "A folder stands where a file is needed: move it away.",
    errno.EXDEV: "Keep the whole workspace on one file system.",
    errno.EMFILE: "Raise `ulimit -n`, and run the same command to continue.",
}


class Store:
    """Thread-safe. Writes are atomic and durable, and every failure is a WorkspaceError."""

    def __init__(self, location: str, settings: OutputSettings) -> None:
        if not location:  # an unset shell variable must not mean the current folder
            raise UsageError("The workspace's name is empty. Give a folder, or . for this one.")
        storage.refuse_credentials(location)
        storage.refuse_credentials(settings.workspace_endpoint_url or "")
        location = storage.normalise(location)
        self.local: Path | None = None
        self.remote: storage.Remote | None = None
        if storage.is_url(location):
            self.url = location.rstrip("/")
            self.remote = storage.remote(
                location, settings.workspace_profile, settings.workspace_endpoint_url
            )
        else:
            self.url = os.path.realpath(location)
            self.local = Path(self.url)
        self._storage = self._direct = self.remote or Disk()
        endpoint = settings.workspace_endpoint_url or os.environ.get("AWS_ENDPOINT_URL", "")
        self.identity = f"{endpoint} {self.url}"  # two servers may have buckets of one name
        self.is_migrated = False  # True once that is known: see version.is_current
        self._retrier: OutageRetrier | None = None
        # Calls that wait out an outage would fill asyncio's own threads, which also resolve names.
        self._threads = ThreadPoolExecutor(thread_name_prefix="store") if self.remote else None

    @contextmanager
    def outlasting_outages(self, seconds: float, fence: Callable[[int], None]) -> Iterator[None]:
        """In this block, each call waits that long for a remote store. See OutageRetrier."""
        if direct := self.remote:
            self._retrier = OutageRetrier("the workspace", seconds, fence)
            self._storage = self.remote = direct.with_policy(self._retrier)
        try:
            yield
        finally:
            self.stop_waiting()
            self._storage, self.remote = self._direct, direct

    def require_lockable(self) -> None:
        if self.remote and not self.remote.can_lock:
            raise UsageError(
                f"A run cannot write to {self.url}: that store gives Pagemill no safe lock. Use a "
                "folder or S3. A workspace that is there already can be read as it is; to go on "
                "with it, copy it whole, for example with `rclone copy`, and name the copy."
            )

    def stop_waiting(self) -> None:
        """The run is ending, and an outage must not hold up its exit."""
        if self._retrier:
            self._retrier.stop_waiting()

    def shared(self, other: storage.Storage) -> storage.Storage:
        """If inputs are in the workspace's own store, their calls wait out its outages too."""
        return self._storage if other is self._direct else other

    async def in_thread(self, call: Callable[..., T], *arguments: Any) -> T:
        """As `asyncio.to_thread`, for a call that uses this store."""
        loop, context = asyncio.get_running_loop(), contextvars.copy_context()
        return await loop.run_in_executor(self._threads, context.run, call, *arguments)

    def locate(self, name: str) -> str:
        """The absolute path or URL of a file or folder of the workspace."""
        if name.startswith("/") or ".." in name.split("/") or "\0" in name:
            raise WorkspaceError(f"{name!r} is not a path inside the workspace {self.url}.")
        return f"{self.url}/{name if self.remote else native(name)}".rstrip("/")

    def read(self, name: str) -> bytes | None:
        """A file's bytes, or None if it is absent."""
        with self.explaining("read", name):
            if self.remote:
                found = self.remote.get(self.locate(name))
                return found.data if found else None
            try:
                return Path(self.locate(name)).read_bytes()
            except FileNotFoundError:
                return None

    def write(self, name: str, data: bytes) -> None:
        if self.remote:
            with self.explaining("write", name):
                self.remote.put(self.locate(name), io.BytesIO(data))
        else:
            with self.writing(name) as file:
                file.write(data)

    def read_json(self, name: str, kind: type[T]) -> T | None:
        data = self.read(name)
        return msgspec.json.decode(data, type=kind) if data else None

    def write_json(self, name: str, value: object) -> None:
        self.write(name, msgspec.json.encode(value))

    @contextmanager
    def writing(self, name: str) -> Iterator[IO[bytes]]:
        """A file that replaces `name` if the block succeeds, and is removed if it fails."""
        target, temporary = self.locate(name), self.temporary()
        with self.explaining("write", name):
            if self.remote:
                with tempfile.TemporaryFile() as spooled, _borrowed(spooled) as file:
                    yield file
                    file.close()
                    self.remote.put(target, spooled)
                return
            make_folder(os.path.dirname(temporary))
            try:
                with open(temporary, "xb") as staged:
                    with _borrowed(staged) as file:
                        yield file
                    os.fsync(staged.fileno())
                make_folder(os.path.dirname(target))
                os.replace(temporary, target)
            except BaseException:
                with suppress(OSError):
                    os.unlink(temporary)
                raise
            sync_path(os.path.dirname(target))

    def list(self, folder: str) -> list[str]:
        """The sorted names of the files directly in a folder, which may be absent."""
        with self.explaining("list", folder):
            return sorted(self._storage.names(self.locate(folder)))

    def tree(self, folder: str) -> Iterator[str]:
        """The paths of all files below a folder, which may be absent."""
        root = self.locate(folder)
        with self.explaining("list", folder):
            for file in self._storage.walk(storage.FileInfo(root, root, folder=True), ()):
                if not file.error:
                    yield folder + file.name.removeprefix(root)
                elif file.error.errno != errno.ENOENT:
                    raise file.error

    def remove_empty_folders(self, deleted: Iterable[str]) -> None:
        """Those that held the deleted files, and their parents. A remote store has none."""
        for folder in {os.path.dirname(name) for name in deleted} if self.local else ():
            with suppress(OSError):
                while folder:
                    os.rmdir(self.locate(folder))
                    folder = os.path.dirname(folder)

    def delete(self, *names: str) -> None:
        """Remove those of the files that exist."""
        if names:
            with self.explaining("delete", names[0]):
                self._storage.delete([self.locate(name) for name in names])

    def sweep(self) -> None:
        """Remove what a killed run left half written. Only for the holder of the lock."""
        ours = (name for name in self.list(TEMPORARY) if re.fullmatch("[0-9a-f]{32}", name))
        self.delete(*(f"{TEMPORARY}/{name}" for name in ours))

    def temporary(self) -> str:
        """A new location for a file that is being written."""
        return self.locate(f"{TEMPORARY}/{uuid.uuid4().hex}")

    @contextmanager
    def explaining(self, verb: str, name: str) -> Iterator[None]:
        """Turn an OSError into a WorkspaceError that gives the cause and what to do."""
        try:
            yield
        except OSError as error:
            advice = "Once that is fixed, the same command continues."
            if not isinstance(error, storage.RemoteError):
                advice = _ADVICE.get(error.errno or 0, advice)
            elif error.errno == errno.EAGAIN:  # the run has waited as long as it may
                self.stop_waiting()
            raise WorkspaceError(
                f"Cannot {verb} {self.locate(name)}: {storage.cause(error)}. {advice}"
            ) from error


def make_folder(folder: str) -> None:
    """Make a folder and its parents so that they survive a power cut, as their files must."""
    missing = []
    while not os.path.isdir(folder):
        missing.append(folder)
        folder = os.path.dirname(folder)
    for folder in reversed(missing):
        Path(folder).mkdir(exist_ok=True)
        sync_path(os.path.dirname(folder))


def sync_path(path: str | Path) -> None:
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.EACCES):  # as on network disks
            raise


def _borrowed(file: IO[bytes]) -> IO[bytes]:
    """The same file for a writer that may close it, as pyarrow and TextIOWrapper do."""
    return open(file.fileno(), "wb", closefd=False)
