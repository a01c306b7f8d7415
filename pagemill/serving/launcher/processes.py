"""The server's processes, known by id and start time, so that a reused id is never signalled."""

import json
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from pagemill.serving.launcher.folder import replace_file

CLOCK_SLACK_SECONDS = 2  # a start time is derived from the boot time, which NTP nudges
RELEASE_SECONDS = 30  # a killed process can take this long to give back its GPU memory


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
    for signal, seconds in (
        (psutil.Process.terminate, grace),
        (psutil.Process.kill, RELEASE_SECONDS),
    ):
        for process in left:
            with suppress(psutil.Error):
                signal(process)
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
