"""One coordinator per workspace: `flock` on disk, a lease with a heartbeat in a remote store."""

import errno
import fcntl
import os
import socket
import threading
import time
import uuid
import weakref
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

import msgspec

from pagemill.common.flock import try_flock
from pagemill.errors import WorkspaceError
from pagemill.storage import Remote, RemoteError
from pagemill.workspace.store import Store, make_folder

LOCK = "state/lock"
RECORD = "state/lock.json"
LEASE_SECONDS = 25.0
BEATS_PER_LEASE = 6


class Holder(msgspec.Struct, frozen=True):
    host: str
    pid: int
    since: datetime
    pid_space: str = ""  # a pid means something only in one container, until the next boot

    @property
    def elsewhere(self) -> bool:
        """Whether it runs on another machine."""
        return self.host != socket.gethostname()

    def describe(self) -> str:
        where = self.host if self.elsewhere else "this machine"
        since = self.since.astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")
        return f"Process {self.pid} on {where} has held the workspace since {since}."


class _LockRecord(msgspec.Struct, frozen=True):
    holder: Holder | None = None
    token: str = ""
    beat: int = 0  # makes each heartbeat a new version


class WorkspaceLock:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = _Lease(store, store.remote) if store.remote else _Flock(store)
        self._mutex = threading.Lock()

    def try_acquire(self) -> bool:
        """Take the lock if it is free. Only repeated calls detect a dead holder."""
        self._store.require_lockable()
        with self._mutex, self._store.explaining("lock", ""):
            return self._lock.try_acquire()

    def holder(self) -> Holder | None:
        """Who holds the lock. This writes nothing and blocks nobody."""
        with self._store.explaining("read", RECORD):
            return self._lock.holder()

    def check(self) -> None:
        """Raise if the lock is known to be lost. It does no I/O."""
        if reason := self._lock.lost:
            raise WorkspaceError(
                f"This run no longer holds the workspace {self._store.url}: {reason}. "
                "Run the same command to continue."
            )

    def fence(self, _failures: int = 0) -> None:
        """Raise unless it is safe to write now. After an outage that takes a new heartbeat."""
        self.check()
        if isinstance(self._lock, _Lease):
            self._lock.require_renewed()

    def release(self) -> None:
        with self._mutex:
            self._lock.release()


class _Flock:
    """Runs compete for one file. The winner also locks its record, which readers test."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._files: list[IO[bytes]] = []

    def try_acquire(self) -> bool:
        if self._files:
            return True
        staged = self._store.temporary()
        make_folder(os.path.dirname(staged))
        with ExitStack() as files:
            lock = files.enter_context(open(self._store.locate(LOCK), "ab", buffering=0))
            if not try_flock(lock):
                return False
            record = files.enter_context(open(staged, "xb", buffering=0))
            try_flock(record)
            record.write(msgspec.json.encode(_LockRecord(_this_process())))
            os.replace(staged, self._store.locate(RECORD))
            files.pop_all()
        self._files = [record, lock]
        _FLOCKS.add(self)
        return True

    def holder(self) -> Holder | None:
        try:
            with open(self._store.locate(RECORD), "rb") as record:
                return None if try_flock(record, shared=True) else _parse(record.read()).holder
        except FileNotFoundError:
            return None

    @property
    def lost(self) -> str:
        return "" if self._files else "its lock is not taken"

    def release(self) -> None:
        for file in self._files:
            with suppress(OSError):  # a child between its fork and exec may still have a copy
                fcntl.flock(file, fcntl.LOCK_UN)
        self.close()

    def close(self) -> None:
        while self._files:
            self._files.pop().close()


class _Lease:
    """A record that its holder keeps rewriting, each time on condition that it is unchanged.

    Another run takes over once it has seen the same version for a whole lease. The holder stops
    writing before that. Each measures on its own clock, so the clocks need not agree.
    """

    def __init__(self, store: Store, remote: Remote) -> None:
        self._remote, self._location = remote, store.locate(RECORD)
        self._token = uuid.uuid4().hex
        self._watched: tuple[str, float] | None = None  # another run's version, and when first seen
        self._renewed = 0.0
        self._failure: RemoteError | None = None  # of the last heartbeat
        self.lost = "its lock is not taken"
        self._stop = threading.Event()
        self._heartbeat: threading.Thread | None = None

    def try_acquire(self) -> bool:
        if not self.lost:
            return True
        found = self._remote.get(self._location)
        record = _parse(found.data) if found else _LockRecord()
        if found and record.holder and record.token != self._token and not _is_dead(record.holder):
            if not self._watched or self._watched[0] != found.version:
                self._watched = (found.version, time.monotonic())
            if time.monotonic() - self._watched[1] < LEASE_SECONDS:
                return False
        ours = _LockRecord(_this_process(), self._token)
        if not self._write(ours, found.version if found else None):
            return False
        self.lost, self._watched, self._stop = "", None, threading.Event()
        self._heartbeat = threading.Thread(
            target=self._beat, args=(self._stop,), name="workspace-lock", daemon=True
        )
        self._heartbeat.start()
        return True

    def _write(self, record: _LockRecord, version: str | None) -> bool:
        started, data = time.monotonic(), msgspec.json.encode(record)
        self._remote.swap(self._location, data, version)
        # Reading back also settles a write whose answer was lost, or whose condition was ignored.
        found = self._remote.get(self._location)
        if won := found is not None and found.data == data:
            self._renewed = started
        return won

    def _beat(self, stop: threading.Event) -> None:
        """It goes on through an outage: if nobody has taken over by its end, the lease revives."""
        while not stop.wait(LEASE_SECONDS / BEATS_PER_LEASE):
            try:
                found = self._remote.get(self._location)
                record = _parse(found.data) if found else _LockRecord()
                if not found or record.token != self._token:
                    self.lost = "another run took it over" if found else "its lock was deleted"
                    return
                if not stop.is_set():
                    renewed = _LockRecord(record.holder, self._token, record.beat + 1)
                    self._write(renewed, found.version)
                self._failure = None
            except RemoteError as error:
                self._failure = error

    def holder(self) -> Holder | None:
        found = self._remote.get(self._location)
        holder = _parse(found.data).holder if found else None
        if not found or not holder or _is_dead(holder):
            return None
        # A waiting run is always told the holder. For other readers, the store's clock decides.
        expired = not self._watched and (found.age or 0) > LEASE_SECONDS + 2
        return None if expired else holder

    def require_renewed(self) -> None:
        silence, failure = time.monotonic() - self._renewed, self._failure
        if silence > LEASE_SECONDS * 0.9:
            cause = f": {failure.strerror}" if failure else ""
            code = failure.errno if failure else errno.EAGAIN
            if code == errno.ENOENT:  # to a reader, that would say that its own file is absent
                code = errno.EAGAIN
            raise RemoteError(code, f"the lock could not be renewed for {silence:.0f} s{cause}")

    def release(self) -> None:
        heartbeat, self._heartbeat, self.lost = self._heartbeat, None, "its lock is not taken"
        if heartbeat is None:
            return
        self._stop.set()
        # A store that is away must not hold up the exit: the lease runs out by itself.
        releasing = threading.Thread(
            target=self._give_up, args=(heartbeat, self._token), daemon=True
        )
        self._token = uuid.uuid4().hex
        releasing.start()
        releasing.join(5)

    def _give_up(self, heartbeat: threading.Thread, token: str) -> None:
        heartbeat.join()
        with suppress(OSError):
            found = self._remote.get(self._location)
            if found and _parse(found.data).token == token:
                self._remote.swap(self._location, msgspec.json.encode(_LockRecord()), found.version)


def _parse(data: bytes) -> _LockRecord:
    try:
        return msgspec.json.decode(data, type=_LockRecord)
    except ValueError:
        return _LockRecord()


def _this_process() -> Holder:
    return Holder(socket.gethostname(), os.getpid(), datetime.now(UTC), _pid_space())


def _pid_space() -> str:
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {os.readlink('/proc/self/ns/pid')}"
    except OSError:
        import psutil

        return f"{psutil.boot_time():.0f}"


def _is_dead(holder: Holder) -> bool:
    """True only when that is certain."""
    import psutil

    if holder.elsewhere or holder.pid_space != _pid_space():
        return False
    try:
        os.kill(holder.pid, 0)
        return psutil.Process(holder.pid).status() == psutil.STATUS_ZOMBIE
    except ProcessLookupError:
        return True
    except (OSError, psutil.Error):
        return False


def _close_in_child() -> None:
    """A forked child shares its parent's locks, and would keep them after the parent's death."""
    for lock in _FLOCKS:
        lock.close()


_FLOCKS: weakref.WeakSet[_Flock] = weakref.WeakSet()
os.register_at_fork(after_in_child=_close_in_child)
