"""Append-only files of checksummed records, the form of everything that must survive a kill.

A record is one line: the CRC-32 of its JSON in hex, a space, the JSON. Each writer makes files
of its own, so nothing is ever appended to a torn tail.
"""

import hashlib
import logging
import threading
import time
import uuid
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote, unquote

import msgspec

from pagemill.common.concurrency import map_in_threads
from pagemill.common.home import home
from pagemill.common.messages import plural
from pagemill.errors import WorkspaceError
from pagemill.workspace.store import Store, sync_path

log = logging.getLogger(__name__)
T = TypeVar("T")
R = TypeVar("R")

SUFFIX = ".seg"
PARALLEL_READS = 16
_PIECES_PER_MERGE = 50
_KEEP_SECONDS = 30 * 24 * 3600


def encode(records: Iterable[object]) -> bytes:
    lines = map(msgspec.json.encode, records)
    return b"".join(b"%08x %b\n" % (zlib.crc32(line), line) for line in lines)


def decode(data: bytes, kind: type[T]) -> Iterator[T]:
    return map(msgspec.json.Decoder(kind).decode, records(data))


def records(data: bytes) -> Iterator[memoryview]:
    """The JSON of a segment's whole records. A torn or damaged line is skipped."""
    view, start = memoryview(data), 0  # copies would triple the memory for a long document
    while start < len(data):
        if (end := data.find(b"\n", start)) < 0:
            end = len(data)
        body = view[start + 9 : end]
        if body and data.startswith(b"%08x " % zlib.crc32(body), start):
            yield body
        start = end + 1


def new_name(folder: str) -> str:
    return f"{folder}/{uuid.uuid4().hex[:16]}{SUFFIX}"


def map_reads(
    store: Store, read: Callable[[T], R], items: Sequence[T], ahead: int = PARALLEL_READS
) -> Iterator[R]:
    """Many at a time from a remote store, with at most `ahead` results held."""
    threads = 1 if store.local or len(items) < 2 else PARALLEL_READS
    return map_in_threads(read, items, threads, ahead)


def read_folder(store: Store, folder: str, known: Iterable[str] = ()) -> dict[str, bytes]:
    """Every segment in a folder but the `known` ones, by name, even while it is being merged."""
    skip = set(known)
    found: dict[str, bytes] = {}
    while True:
        listed = (f"{folder}/{name}" for name in store.list(folder) if name.endswith(SUFFIX))
        names = [name for name in listed if name not in skip]
        contents = list(map_reads(store, store.read, names, ahead=len(names)))
        skip.update(names)
        found.update((n, data) for n, data in zip(names, contents, strict=True) if data is not None)
        if None not in contents:  # else one was merged into a file that the listing lacked
            return found


class Log:
    """One writer's records in one folder.

    On disk a record reaches the kernel at once, so it survives a kill, and `sync` makes it
    survive a power cut. An object store cannot append, so there `sync` uploads what is new,
    and until then a record survives a kill only if the log has been given an `outbox`.
    No file stays open between calls: thousands of logs may be in use.
    """

    def __init__(self, store: Store, folder: str) -> None:
        self._store = store
        self._folder = folder
        self.names: list[str] = []  # the files that it has made
        self._path: Path | None = None
        self.outbox: Outbox | None = None
        self._unsynced: list[tuple[bytes, Path | None]] = []  # each with its file in the outbox
        self._pieces: dict[str, bytes] = {}
        self._syncing = threading.Lock()

    @property
    def dirty(self) -> bool:
        return bool(self._unsynced)

    def append(self, *records: object) -> None:
        data = encode(records)
        if self._store.local:
            self._append_to_disk(self._store.local, data)
            data = b""
        kept = self.outbox.keep(self._folder, data) if self.outbox else None
        self._unsynced.append((data, kept))

    def sync(self) -> None:
        with self._syncing:
            count = len(self._unsynced)  # another thread may append meanwhile
            if not count:
                return
            if self._store.local:
                self._sync_disk()
            else:
                self._upload(b"".join(data for data, _ in self._unsynced[:count]))
            self._forget(count)

    def retire(self) -> list[str]:
        """Start afresh because the records are safe elsewhere; gives the files to delete."""
        with self._syncing:
            names, self.names = self.names, []
            self._path, self._pieces = None, {}
            self._forget(len(self._unsynced))
            return names

    def _forget(self, count: int) -> None:
        if self.outbox:
            self.outbox.discard(path for _, path in self._unsynced[:count] if path)
        del self._unsynced[:count]

    def _append_to_disk(self, root: Path, data: bytes) -> None:
        try:
            if self._path is None:
                self.names.append(new_name(self._folder))
                self._path = root / self.names[-1]
                self._path.parent.mkdir(parents=True, exist_ok=True)
            with open(self._path, "ab") as file:
                file.write(data)
        except OSError as error:
            self._path = None
            raise self._cannot_write(error) from error

    def _sync_disk(self) -> None:
        for path in (self._path, self._path.parent) if self._path else ():
            try:
                sync_path(path)
            except FileNotFoundError:
                return  # another process has compacted it
            except OSError as error:
                raise self._cannot_write(error) from error

    def _upload(self, data: bytes) -> None:
        name = new_name(self._folder)
        if len(self._pieces) < _PIECES_PER_MERGE:
            self._store.write(name, data)
            self._pieces[name] = data
        else:  # a day of small uploads would take minutes to read back
            self._store.write(name, b"".join([*self._pieces.values(), data]))
            self._store.delete(*self._pieces)
            self.names = [kept for kept in self.names if kept not in self._pieces]
            self._pieces = {}
        self.names.append(name)

    def _cannot_write(self, error: OSError) -> WorkspaceError:
        return WorkspaceError(
            f"Cannot write to {self._store.url}/{self._folder}: {error.strerror or error}. "
            "Make room or repair the disk, then run the same command again."
        )


class Outbox:
    """Checkpoints that a remote workspace does not have yet, kept on this machine's disk.

    Each is a file, deleted once it is uploaded. What a run leaves behind, through a kill or an
    outage of the store, is uploaded by this machine's next run on the same workspace.
    """

    def __init__(self, store: Store) -> None:
        self._store, self._folder = store, home("outbox")
        self._prefix = hashlib.sha256(store.identity.encode()).hexdigest()[:16]

    def keep(self, folder: str, data: bytes) -> Path:
        """Saves records that belong in this folder of the workspace."""
        path = self._folder / f"{self._prefix}.{uuid.uuid4().hex}.{quote(folder, safe='')}"
        with suppress(OSError):  # with a full disk, they can still be uploaded from memory
            path.write_bytes(data)
        return path

    def discard(self, paths: Iterable[Path]) -> None:
        for path in paths:
            with suppress(OSError):
                path.unlink()

    def upload_leftovers(self) -> None:
        """A running process's files go too, as a second copy of a record is harmless."""
        by_folder: defaultdict[str, dict[Path, bytes]] = defaultdict(dict)
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):
                if path.name.startswith(self._prefix):
                    by_folder[unquote(path.name.split(".", 2)[2])][path] = path.read_bytes()
                elif time.time() - path.stat().st_mtime > _KEEP_SECONDS:
                    path.unlink()
        for folder, files in by_folder.items():
            self._store.write(new_name(folder), b"\n".join(files.values()))
            self.discard(files)
        if count := sum(map(len, by_folder.values())):
            log.info("Uploaded %s that had been kept on this machine.", plural(count, "page"))
