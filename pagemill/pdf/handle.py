"""How the parent names a file to the children, and what it learns about one."""

from pathlib import Path

from msgspec import Struct

from pagemill.config.credentials import Credentials
from pagemill.document import OutlineEntry

Stamp = tuple[int, ...]
CHANGED = "the file changed while it was being read"


class Handle(Struct, frozen=True):
    path: Path
    stamp: Stamp
    credentials: Credentials
    max_megapixels: int


class Attachment(Struct, frozen=True, array_like=True):
    name: str
    size: int  # as the portfolio states it, or 0


class Contents(Struct, frozen=True):
    """What a portfolio holds."""

    attachments: list[Attachment]
    has_own_pages: bool  # more than a notice to open it in another viewer


class Inspection(Struct, frozen=True):
    handle: Handle  # of the repaired or converted copy, if one was needed
    pages: int
    title: str = ""
    damage: str = ""  # why pages may be missing
    contents: Contents | None = None  # if it is a portfolio
    author: str = ""
    created: str = ""  # in UTC and ISO 8601
    bookmarks: dict[int, tuple[OutlineEntry, ...]] = {}  # by the page that they lead to


def stamp_of(path: Path) -> Stamp:
    """Changes when the file is written or replaced, even by one of the same size and date."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
