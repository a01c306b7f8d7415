"""Private folders for copies of inputs. Making one removes those that killed processes have left.

A process holds its folder's lock file by `flock`. The file gets its name only once it is locked,
and is removed last, so a folder whose lock is free is one of ours, and has no owner.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pagemill.common.flock import try_flock
from pagemill.common.home import home, home_path

_PREFIX = "pagemill-scratch-"
_LOCK = "pagemill.lock"
_FILES = "files"
_IN_HOME = "scratch"


@contextmanager
def scratch_folder(*, in_home: bool = False) -> Iterator[Path]:
    """In the temporary folder, or under PAGEMILL_HOME, since the former may be in memory."""
    for parent in (Path(tempfile.gettempdir()), home_path() / _IN_HOME):
        _sweep(parent)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=home(_IN_HOME) if in_home else None))
    draft = folder / f"{_LOCK}.new"
    with draft.open("xb") as lock:
        try:
            with suppress(OSError):  # a file system without locks: this one is never swept
                try_flock(lock)
                draft.rename(folder / _LOCK)
            (folder / _FILES).mkdir()
            yield folder / _FILES
        finally:
            _remove(folder)


def _sweep(parent: Path) -> None:
    with suppress(OSError):
        for folder in list(parent.glob(f"{_PREFIX}*")):
            with suppress(OSError):
                if not folder.is_symlink() and folder.lstat().st_uid == os.geteuid():
                    with (folder / _LOCK).open("r+b") as lock:
                        if try_flock(lock):
                            _remove(folder)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder / _FILES, ignore_errors=True)
    if not (folder / _FILES).exists():  # or else the next sweep tries again
        shutil.rmtree(folder, ignore_errors=True)
