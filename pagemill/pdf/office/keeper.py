"""A process that runs LibreOffice on one file, prints the outcome, and leaves nothing behind.

A page process is killed without warning at a limit, so it could not clean up itself. This one
sees its standard input close then.
"""

import os
import select
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from html import escape
from pathlib import Path

import psutil

from pagemill.common.scratch import scratch_folder

_HERE = Path(__file__).parent
_MACRO = "macro:///Standard.Export.Main"
_LIBRARY = 'xmlns:library="http://openoffice.org/2000/library"'
_BASIC = {
    "script.xlc": f"<library:libraries {_LIBRARY}>"
    '<library:library library:name="Standard" library:link="false"/></library:libraries>',
    "Standard/script.xlb": f'<library:library {_LIBRARY} library:name="Standard">'
    '<library:element library:name="Export"/></library:library>',
    "Standard/Export.xba": '<script:module xmlns:script="http://openoffice.org/2000/script" '
    'script:name="Export" script:language="StarBasic">{code}</script:module>',
}


def convert(program: str, source: Path, target: Path) -> str:
    """One of the outcomes in export.bas, or what else went wrong."""
    with scratch_folder() as folder:
        shutil.copyfile(source, folder / "document")  # away from the files that it may link to
        _write_profile(folder / "profile" / "user")
        status = _run(program, folder)
        if not (folder / "outcome").exists():
            return f"it ended with status {status}"
        outcome = (folder / "outcome").read_text(errors="replace").strip()
        if outcome == "done":
            _deliver(folder / "document.pdf", target)
        return outcome


def _write_profile(user: Path) -> None:
    (user / "basic" / "Standard").mkdir(parents=True)
    shutil.copyfile(_HERE / "settings.xcu", user / "registrymodifications.xcu")
    code = escape((_HERE / "export.bas").read_text())
    for name, template in _BASIC.items():
        (user / "basic" / name).write_text(template.format(code=code))


def _run(program: str, folder: Path) -> int:
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    own = {"TMPDIR": str(folder), "PAGEMILL_FOLDER": folder.as_uri(), "LC_ALL": "C.UTF-8"}
    office = subprocess.Popen(
        [program, profile, "--headless", "--norestore", "--nolockcheck", _MACRO],
        cwd=folder,
        env=os.environ | own,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    sockets: set[str] = set()
    try:
        while office.poll() is None and not select.select([sys.stdin], [], [], 0.05)[0]:
            sockets = sockets or _sockets_of(office.pid)
    finally:
        sockets |= _sockets_of(office.pid)
        with suppress(OSError):
            os.killpg(office.pid, signal.SIGKILL)
        for path in sockets:
            Path(path).unlink(missing_ok=True)
    return office.wait()


def _sockets_of(pid: int) -> set[str]:
    """LibreOffice listens in /tmp, whatever TMPDIR says. A kill or a crash leaves that file."""
    paths: set[str] = set()
    with suppress(psutil.Error):
        first = psutil.Process(pid)
        for process in (first, *first.children(recursive=True)):
            paths.update(str(each.laddr) for each in process.net_connections("unix"))
    return {path for path in paths if "/OSL_PIPE_" in path}


def _deliver(pdf: Path, target: Path) -> None:
    """Whole or not at all, since other processes read it."""
    draft = target.with_name(f"{target.name}.{os.getpid()}")
    try:
        shutil.move(pdf, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    try:
        print(convert(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])))
    except OSError as error:
        print(error)
