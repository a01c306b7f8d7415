"""Drives `runner.py` processes, and reads what they log."""

import itertools
import json
import subprocess
import sys
import uuid
from pathlib import Path

from tests.support.prefect_server import eventually


class Run:
    def __init__(self, process, folder):
        self.process, self.folder = process, folder

    def read(self, name):
        path = self.folder / name
        return path.read_text().rpartition("\n")[0] if path.exists() else ""

    @property
    def changes(self):
        lines = map(str.split, self.read("requests").splitlines())
        return [(float(when), int(change)) for when, change in lines]

    @property
    def in_flight(self):
        assert not self.read("ended"), self.read("ended")
        return sum(change for _, change in self.changes)

    @property
    def finished(self):
        return sum(change < 0 for _, change in self.changes)

    def hold(self):
        """No request ends until `resume`, so that the number in flight can only grow."""
        (self.folder / "hold").touch()

    def resume(self):
        (self.folder / "hold").unlink()

    def kill(self):
        self.process.kill()
        self.process.wait()


def peak(*runs, since=0.0):
    changes = sorted(change for run in runs for change in run.changes)
    totals = itertools.accumulate(change for _, change in changes)
    pairs = zip(changes, totals, strict=True)
    return max((total for (when, _), total in pairs if when >= since), default=0)


class Runners:
    """Processes are reused from test to test, since importing Prefect takes seconds."""

    def __init__(self, environment, folder):
        self.environment, self.folder = environment, folder
        self.all, self.idle = [], []

    def warm(self, count):
        self.idle = [process for process in self.idle if process.poll() is None]
        while len(self.idle) < count:
            process = subprocess.Popen(
                [sys.executable, str(Path(__file__).with_name("runner.py"))],
                env=self.environment,
                stdin=subprocess.PIPE,
                text=True,
            )
            self.all.append(process)
            self.idle.append(process)

    def start(self, mode, tag, *, window, seconds=0.3, limit=None, held=False):
        self.warm(1)
        run = Run(self.idle.pop(0), self.folder / uuid.uuid4().hex)
        run.folder.mkdir()
        if held:
            run.hold()
        job = {"mode": mode, "tag": tag, "window": window, "seconds": seconds, "limit": limit}
        print(json.dumps({"folder": str(run.folder), **job}), file=run.process.stdin, flush=True)
        return run

    def stop(self, *runs):
        for run in runs:
            (run.folder / "stop").touch()
        for run in runs:
            assert eventually(lambda run=run: run.read("ended")) == "ok"
            self.idle.insert(0, run.process)

    def close(self, keep_idle=False):
        for process in self.all:
            if not (keep_idle and process in self.idle):
                process.kill()
                process.wait()
                process.stdin.close()
