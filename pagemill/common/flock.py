"""File locks between processes. The kernel releases one when its holder ends, however it ends."""

import fcntl
from typing import IO, Any


def try_flock(file: IO[Any] | int, *, shared: bool = False) -> bool:
    """Locks an open file or descriptor until it is closed. False if another holds the lock."""
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
