"""The local server's SQLite file: made quickly, checked, and replaced when it is damaged.

It holds only history and deployments, never a converted page, so a new one is always a way out.
"""

import os
import shutil
import sqlite3
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from pagemill.deployments.server_state import PrefectHome

# Prefect's migrations take twice as long as the rest of a cold start. This is what they leave
# behind; a later Prefect migrates on from there. scripts/dump-prefect-schema writes it.
SCHEMA = Path(__file__).with_name("prefect_schema.sql")
CACHE_BYTES = 16_000_000
HEADER = b"SQLite format 3\0"


def connect(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=30)
    database.execute("PRAGMA foreign_keys = ON")
    return database


def prepare(folder: PrefectHome) -> None:
    """Leaves a sound database in place: the old one if possible."""
    if folder.database.exists() and _is_sound(folder.database):
        return
    discard(folder)
    new = folder.database.with_suffix(".new")
    new.unlink(missing_ok=True)
    with closing(sqlite3.connect(new)) as database:
        database.executescript(f"BEGIN; {SCHEMA.read_text(encoding='utf-8')} COMMIT;")
        database.execute("PRAGMA journal_mode = WAL")
    new.replace(folder.database)


def limit_memory() -> None:
    """For the whole process. Prefect lets each connection cache 80 MB, as the system does too."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"PRAGMA soft_heap_limit = {CACHE_BYTES}")


def needs_migration(path: Path) -> bool:
    """Spares loading all of Prefect's migrations to find that there is nothing to do."""
    with closing(connect(path)) as database:
        (revision,) = database.execute("SELECT version_num FROM alembic_version").fetchone()
    schema = SCHEMA.read_text(encoding="utf-8")
    return not (f"Prefect {version('prefect')} " in schema and f"'{revision}'" in schema)


def discard(folder: PrefectHome) -> None:
    if folder.database.exists():
        aside = folder.database.with_suffix(".damaged")
        print(f"The database is damaged. It is kept as {aside}.", flush=True)
        folder.database.replace(aside)
    for suffix in ("-wal", "-shm"):
        Path(f"{folder.database}{suffix}").unlink(missing_ok=True)
    # They would go on being renewed, for limits that no longer exist.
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


def has_schedule(path: Path) -> bool:
    with closing(connect(path)) as database:
        query = """
            SELECT 1 FROM deployment_schedule JOIN deployment ON deployment.id = deployment_id
            WHERE active AND NOT paused
        """
        return database.execute(query).fetchone() is not None


def _is_sound(path: Path) -> bool:
    try:
        with closing(connect(path)) as database:
            if database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                return False
            query = "SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'"
            return database.execute(query).fetchone() is not None
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            return False
        raise
