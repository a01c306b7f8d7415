"""The local server's SQLite file, which is replaced when it is damaged. Its tables are Prefect's.

It holds only history and deployments, never a converted page, so a new one is always a way out.
"""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from pagemill.orchestration.server.state import PrefectHome

CACHE_BYTES = 16_000_000
HEADER = b"SQLite format 3\0"
# Exists until the first start is over. A migration that was killed half-way cannot always resume.
INCOMPLETE = "prefect.incomplete"


def prepare(folder: PrefectHome) -> None:
    """Keeps a sound database. Otherwise it leaves an empty one, for Prefect to fill."""
    if (folder.path / INCOMPLETE).exists():
        folder.database.unlink(missing_ok=True)
    if folder.database.exists() and _is_sound(folder.database):
        return
    discard(folder)
    (folder.path / INCOMPLETE).touch()
    with closing(sqlite3.connect(folder.database)) as database:
        database.execute("PRAGMA journal_mode = WAL")  # writes the file's header


def mark_complete(folder: PrefectHome) -> None:
    (folder.path / INCOMPLETE).unlink(missing_ok=True)


def limit_memory() -> None:
    """For the whole process. Prefect lets each connection cache 80 MB."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"PRAGMA soft_heap_limit = {CACHE_BYTES}")


def discard(folder: PrefectHome) -> None:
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


class Sentinel:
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
        return same and os.pread(self._descriptor, len(HEADER), 0) == HEADER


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
