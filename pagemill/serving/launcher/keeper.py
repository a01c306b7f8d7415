"""The small process that outlives the runs, to stop vLLM once none of them is left.

    python -m pagemill.serving.launcher.keeper FOLDER LINGER_SECONDS COMMAND...

It leads a session of its own, inherits the folder's keeper lock, and ends with the engine.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from pagemill.serving.launcher import processes
from pagemill.serving.launcher.folder import ServerFolder

STOP_SECONDS = 10
POLL_SECONDS = 0.5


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
            if (now := processes.with_descendants(family)) != family:
                family = now
                with suppress(OSError):
                    processes.record(folder.processes, family)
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
        processes.end(processes.with_descendants(family) - {me}, grace)
        with suppress(OSError):
            print(_ending(engine.wait()), flush=True)
        os.killpg(me.pid, signal.SIGKILL)


def _ending(status: int) -> str:
    if status < 0:
        return f"vLLM was ended by signal {-status}."
    return f"vLLM exited with status {status}."


if __name__ == "__main__":
    keep(ServerFolder(Path(sys.argv[1])), float(sys.argv[2]), sys.argv[3:])
