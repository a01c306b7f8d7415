"""A page process's side of a conversion. The process's limits on time and memory bound it."""

import fcntl
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from pagemill.errors import DocumentError
from pagemill.pdf.child import counting_memory_of

_KEEPER = "pagemill.pdf.office.keeper"
_ON_MACOS = "/Applications/LibreOffice.app/Contents/MacOS"
_INSTALL = (
    "install LibreOffice (on Debian, `apt install libreoffice-writer libreoffice-calc "
    "libreoffice-impress`), and run again"
)


def convert(source: Path, target: Path) -> None:
    """Raises DocumentError. Processes that are given the same `target` share one conversion."""
    with target.open("ab") as lock:
        with suppress(OSError):  # a file system without locks
            fcntl.flock(lock, fcntl.LOCK_EX)
        if not target.stat().st_size:
            _require_success(_run_keeper(source, target))


def _run_keeper(source: Path, target: Path) -> str:
    program = shutil.which("soffice") or shutil.which("libreoffice")
    if not (program := program or shutil.which("soffice", path=_ON_MACOS)):
        raise DocumentError(f"it is an Office file; {_INSTALL}", lasting=False)
    paths = os.path.abspath(program), source.absolute(), target.absolute()
    with (
        subprocess.Popen(
            [sys.executable, "-P", "-m", _KEEPER, *paths],
            stdin=subprocess.PIPE,  # it closes when this process ends, however that happens
            stdout=subprocess.PIPE,
            start_new_session=True,
        ) as keeper,
        counting_memory_of(keeper.pid),
    ):
        assert keeper.stdout
        return keeper.stdout.read().decode(errors="replace").strip()


def _require_success(outcome: str) -> None:
    match outcome:
        case "done":
            return
        case "password":
            raise DocumentError("the Office file is password-protected; save it without a password")
        case "damaged":
            raise DocumentError("the Office file is damaged, so LibreOffice cannot open it")
        case "unknown":
            reason = "the Office file is damaged, or needs a part of LibreOffice that is missing"
            raise DocumentError(f"{reason}; if so, {_INSTALL}", lasting=False)
    raise DocumentError(f"LibreOffice failed on it: {outcome or 'no answer'}", lasting=False)
