"""How the parent names a file to the children, and what it learns about one."""

from pathlib import Path

from msgspec import Struct

from pagemill.credentials import Credentials


class Handle(Struct, frozen=True):
    path: Path
    stamp: tuple[int, int]
    credentials: Credentials
    max_megapixels: int


class Inspection(Struct, frozen=True):
    handle: Handle  # of the repaired copy, if one was needed
    pages: int
    title: str = ""
    damage: str = ""  # why pages may be missing


def stamp_of(path: Path) -> tuple[int, int]:
    """Changes when the file does."""
    try:
        status = path.stat()
    except OSError:
        return -1, -1
    return status.st_size, status.st_mtime_ns
