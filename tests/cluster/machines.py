"""`pagemill` commands that share only what machines of a cluster would."""

import os
import uuid
from contextlib import suppress

import psutil

from tests.support import command
from tests.support.prefect_server import Home, eventually


class Machine:
    """One `pagemill` command, with a PAGEMILL_HOME and a working folder that no other sees."""

    def __init__(self, folder, environment, arguments):
        self.process = command.start(Home(folder), *arguments, environment=environment, cwd=folder)
        os.set_blocking(self.process.stdout.fileno(), False)
        self._output = b""
        self._family = set()

    @property
    def output(self):
        with suppress(BlockingIOError):
            while data := os.read(self.process.stdout.fileno(), 1 << 16):
                self._output += data
        return self._output.decode(errors="replace")

    def wait(self, expect=0):
        eventually(lambda: (self.output, self.process.poll())[1] is not None, seconds=240)
        assert self.process.returncode == expect, self.output
        return self.output

    def signal_all(self, number):
        """As when the whole machine dies, freezes or wakes."""
        if self.process.poll() is None:
            root = psutil.Process(self.process.pid)
            self._family |= {root, *root.children(recursive=True)}
        for process in self._family:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)


class Cluster:
    def __init__(self, server, folder):
        self.server, self.folder, self.machines = server, folder, []
        self.pool = f"pool-{uuid.uuid4().hex[:8]}"
        self.options = ["--work-pool", self.pool, "--gpu-tag", self.pool]

    def start(self, *arguments, **environment):
        folder = self.folder / f"machine-{len(self.machines)}"
        folder.mkdir()
        environment = self.server.access | {"PREFECT_WORKER_QUERY_SECONDS": "1"} | environment
        self.machines.append(Machine(folder, environment, [*arguments, *self.options]))
        return self.machines[-1]

    def workers(self, count, **environment):
        def is_ready(worker):
            assert worker.process.poll() is None, worker.output
            return "Waiting for runs" in worker.output

        started = [self.start("worker", **environment) for _ in range(count)]
        eventually(lambda: all(map(is_ready, started)))
        path = f"/work_pools/{self.pool}/workers/filter"
        eventually(lambda: len(self.server.api("POST", path, {})) >= 2 * count)
        return started

    def batch_states(self):
        query = {"work_pools": {"name": {"any_": [self.pool]}}}
        return [run["state_type"] for run in self.server.api("POST", "/flow_runs/filter", query)]
