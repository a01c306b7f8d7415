"""The local server's folder, which is all that the server and its clients know of each other.

A process is alive while it holds its `flock`, so unlike a process id, nothing here can go stale.
The SQLite file holds history and deployments, never a converted page, so a damaged one is replaced.
"""

import fcntl
import json
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO, Literal, cast

from pagemill.common.flock import try_flock
from pagemill.common.home import home
from pagemill.common.loopback import HOST

DEFAULT_POOL = "pagemill"

Lifetime = Literal["kept", "stopping"]

_HEADER = b"SQLite format 3\0"
# Exists until the first start is over. A migration that was killed half-way cannot always resume.
INCOMPLETE = "prefect.incomplete"


@dataclass(frozen=True)
class Address:
    port: int
    secret: str = field(repr=False)  # user:password, as Prefect's basic authentication wants it

    @property
    def ui_url(self) -> str:
        return f"http://{HOST}:{self.port}"

    @property
    def api_url(self) -> str:
        return f"{self.ui_url}/api"


@dataclass(frozen=True)
class PrefectHome:
    path: Path = field(default_factory=lambda: home("server"))

    @property
    def database(self) -> Path:
        return self.path / "prefect.db"

    @property
    def leases(self) -> Path:
        return self.path / "concurrency_leases"

    @property
    def memo(self) -> Path:
        """Prefect's note that the database has its block types already."""
        return self.path / "memo_store.toml"

    @property
    def log(self) -> Path:
        return self.path / "server.log"

    def read_address(self) -> Address | None:
        try:
            return Address(**json.loads((self.path / "address.json").read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return None

    def write_address(self, address: Address) -> None:
        with self.open("address.new") as file:
            file.truncate(0)
            file.write(json.dumps(asdict(address)))
        (self.path / "address.new").replace(self.path / "address.json")

    def open(self, name: str) -> IO[str]:
        """A file to append to and read, that only this account can open."""
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.mkdir(mode=0o700, exist_ok=True)
        return open(self.path / name, "a+", opener=lambda path, flags: os.open(path, flags, 0o600))

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Lets one process at a time look for the server, start it or stop it."""
        with self.open("change.lock") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    @contextmanager
    def used(self) -> Iterator[None]:
        """The server does not begin an idle stop while any process is inside this block."""
        with self.open("users.lock") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            yield

    def is_used(self) -> bool:
        with self.open("users.lock") as file:
            return not try_flock(file)

    @property
    def lifetime(self) -> Lifetime | None:
        """None while the server may stop for lack of use. Change it only under users.lock."""
        with self.open("lifetime") as file:
            file.seek(0)
            pid, _, lifetime = file.read().partition(" ")
        return cast(Lifetime, lifetime) if pid == self._last_pid() and lifetime else None

    def set_lifetime(self, lifetime: Lifetime | None) -> None:
        """It holds for the present process alone."""
        with self.open("lifetime") as file:
            file.truncate(0)
            file.write(f"{self._last_pid()} {lifetime or ''}")

    def begin_idle_stop(self) -> bool:
        """False if the server is kept or in use. Whoever comes after a True waits for a new one."""
        with self.open("users.lock") as file:
            if not try_flock(file) or self.lifetime == "kept":
                return False
            self.set_lifetime("stopping")
            return True

    def server_pid(self) -> int | None:
        """The living server's process id. Call it inside `changing`."""
        with self.open("server.lock") as file:
            if try_flock(file):
                return None
        return int(self._last_pid() or 0)  # 0: its launcher died before it could say

    def is_served_by(self, pid: int) -> bool:
        return self._last_pid() == str(pid)

    def _last_pid(self) -> str:
        with self.open("server.lock") as file:
            file.seek(0)
            return file.read()

    def log_tail(self) -> str:
        try:
            return "\n".join(self.log.read_text(errors="replace").splitlines()[-15:])
        except FileNotFoundError:
            return ""


def prepare_database(folder: PrefectHome) -> None:
    """Keeps a sound database. Otherwise it leaves an empty one, for Prefect to fill."""
    if (folder.path / INCOMPLETE).exists():
        folder.database.unlink(missing_ok=True)
    if folder.database.exists() and _is_sound(folder.database):
        return
    discard_database(folder)
    (folder.path / INCOMPLETE).touch()
    with closing(sqlite3.connect(folder.database)) as database:
        database.execute("PRAGMA journal_mode = WAL")  # writes the file's header


def mark_database_complete(folder: PrefectHome) -> None:
    (folder.path / INCOMPLETE).unlink(missing_ok=True)


def discard_database(folder: PrefectHome) -> None:
    if folder.database.exists():
        aside = folder.database.with_suffix(".damaged")
        print(f"The database is damaged. It is kept as {aside}.", flush=True)
        folder.database.replace(aside)
    for suffix in ("-wal", "-shm"):
        Path(f"{folder.database}{suffix}").unlink(missing_ok=True)
    folder.memo.unlink(missing_ok=True)
    # Leases would go on being renewed, for limits that no longer exist.
    shutil.rmtree(folder.leases, ignore_errors=True)


def is_damage(error: BaseException) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class DatabaseWatch:
    """Notices a deleted or overwritten file, which open connections would go on using."""

    def __init__(self, path: Path) -> None:
        self._path = path
        # Never closed: closing any descriptor of the file drops this process's SQLite locks.
        self._descriptor = os.open(path, os.O_RDONLY)

    def is_intact(self) -> bool:
        try:
            same = os.path.samestat(os.fstat(self._descriptor), self._path.stat())
        except FileNotFoundError:
            return False
        return same and os.pread(self._descriptor, len(_HEADER), 0) == _HEADER


def _is_sound(path: Path) -> bool:
    if path.stat().st_size == 0:  # SQLite accepts an empty file
        return False
    try:
        with closing(sqlite3.connect(path, timeout=30)) as database:
            return bool(database.execute("PRAGMA quick_check(1)").fetchone() == ("ok",))
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            return False
        raise
