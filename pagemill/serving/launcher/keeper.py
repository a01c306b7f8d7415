"""The small process that outlives the runs, to stop vLLM once none of them is left.

    python -m pagemill.serving.launcher.keeper FOLDER LINGER_SECONDS COMMAND...

It leads a session of its own, inherits the folder's keeper lock, and ends with the engine.
Processes are recorded by id and start time, so that a reused id is never signalled.
"""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from pagemill.serving.launcher.folder import ServerFolder, replace_file

STOP_SECONDS = 10
POLL_SECONDS = 0.5

CLOCK_SLACK_SECONDS = 2  # a start time is derived from the boot time, which NTP nudges
RELEASE_SECONDS = 30  # a killed process can take this long to give back its GPU memory


def keep(folder: ServerFolder, linger: float, command: list[str]) -> None:
    me = psutil.Process()
    family = {me}
    signals: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
    engine = subprocess.Popen(command)
    used = time.monotonic()
    with ExitStack() as held:
        while engine.poll() is None and not signals:
            # Workers that their parent leaves behind can be found only if they were noted.
            if (now := with_descendants(family)) != family:
                family = now
                with suppress(OSError):
                    record(folder.processes, family)
            if not folder.path.exists():
                break
            if not (control := folder.lock("control")):
                used = time.monotonic()
            elif folder.is_held("shares"):
                used = time.monotonic()
                control.close()
            elif time.monotonic() - used < linger:
                control.close()
            else:
                held.enter_context(control)  # so that no run joins a server that is stopping
                break
            with suppress(subprocess.TimeoutExpired):
                engine.wait(POLL_SECONDS)
        grace = STOP_SECONDS if engine.returncode is None else 0
        end(with_descendants(family) - {me}, grace)
        with suppress(OSError):
            print(_ending(engine.wait()), flush=True)
        os.killpg(me.pid, signal.SIGKILL)


def _ending(status: int) -> str:
    if status < 0:
        return f"vLLM was ended by signal {-status}."
    return f"vLLM exited with status {status}."


def record(path: Path, processes: Iterable[psutil.Process]) -> None:
    entries = []
    for process in processes:
        with suppress(psutil.Error):
            entries.append((process.pid, process.create_time()))
    replace_file(path, json.dumps(entries).encode())


def recorded(path: Path) -> set[psutil.Process]:
    """Those in the record that still run, with their descendants."""
    try:
        entries = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return set()
    found = []
    for pid, started in entries:
        with suppress(psutil.Error):
            if abs((process := psutil.Process(pid)).create_time() - started) < CLOCK_SLACK_SECONDS:
                found.append(process)
    return with_descendants(found)


def with_descendants(processes: Iterable[psutil.Process]) -> set[psutil.Process]:
    family: set[psutil.Process] = set()
    for process in sorted(processes, key=lambda process: process.pid):
        with suppress(psutil.Error):
            if process not in family:
                family.update([process, *process.children(recursive=True)])
    return set(filter(_runs, family))


def end(processes: Iterable[psutil.Process], grace: float) -> None:
    """Asks them to stop, and kills those that have not after `grace` seconds."""
    left = list(processes)
    for send, seconds in (
        (psutil.Process.terminate, grace),
        (psutil.Process.kill, RELEASE_SECONDS),
    ):
        for process in left:
            with suppress(psutil.Error):
                send(process)
        deadline = time.monotonic() + seconds
        while (left := list(filter(_runs, left))) and time.monotonic() < deadline:
            time.sleep(0.02)


def bytes_moved(processes: Iterable[psutil.Process]) -> int:
    """What they have read and written, where the system tells."""
    total = 0
    for process in processes:
        with suppress(psutil.Error, AttributeError):
            counters = process.io_counters()
            total += counters.read_bytes + counters.write_chars
    return total


def _runs(process: psutil.Process) -> bool:
    try:
        # A zombie's other threads may still be ending, and hold its port and GPU memory.
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    except psutil.Error:
        return False


if __name__ == "__main__":
    keep(ServerFolder(Path(sys.argv[1])), float(sys.argv[2]), sys.argv[3:])
