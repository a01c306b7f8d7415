"""Real local Prefect servers for tests: one that all share, and one of a test's own."""

import fcntl
import os
import shutil
import signal
import sqlite3
import tempfile
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import httpx
import pytest
from prefect.logging.handlers import APILogWorker

from pagemill.common.home import NO_TELEMETRY
from pagemill.orchestration.server import launch as server_launch
from pagemill.orchestration.server.connection import LocalConnection
from pagemill.orchestration.server.state import PrefectHome


@dataclass
class Home:
    """A PAGEMILL_HOME. Its server starts with `start`, or with the first command that needs it."""

    path: Path

    def seeded(self):
        """The same home with an empty database in place, which spares Prefect's migrations."""
        self.folder.path.mkdir(mode=0o700, parents=True)
        shutil.copy(_empty_database(), self.folder.database)
        return self

    @property
    def environment(self):
        """The whole environment for a `pagemill` subprocess."""
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("PREFECT_", "PAGEMILL_"))
        }
        return {
            **inherited,
            **NO_TELEMETRY,
            "AWS_EC2_METADATA_DISABLED": "true",
            "PAGEMILL_HOME": str(self.path),
            "PREFECT_HOME": str(self.path / "prefect"),
        }

    @property
    def folder(self):
        return PrefectHome(self.path / "server")

    @property
    def pid(self):
        with self.folder.changing():
            return self.folder.server_pid()

    def start(self):
        """The answering server. Add its `environment` to ours for a plain Prefect client."""
        address = server_launch.ensure_running(self.folder)
        connection = LocalConnection(address.api_url, self.folder, address)
        connection.wait()
        return connection

    def api(self, method, path, json=None):
        """One call to the server's REST API, such as api("POST", "/flow_runs/filter")."""
        address = self.folder.read_address()
        auth = tuple(address.secret.split(":"))
        # It is plain HTTP: verify=False only spares loading the certificates for each call.
        with httpx.Client(auth=auth, trust_env=False, verify=False, timeout=120) as client:
            for _ in range(20):
                response = client.request(method, address.api_url + path, json=json)
                if response.status_code != 503:  # SQLite was busy
                    break
                time.sleep(0.2)
        assert response.is_success, f"{response.status_code}: {response.text}"
        return response.json() if response.content else None

    def kill(self):
        if pid := self.pid:
            os.kill(pid, signal.SIGKILL)
            eventually(lambda: self.pid != pid)

    def stop(self):
        server_launch.stop(self.folder)


def eventually(condition, seconds=240, every=0.2):
    """The first true value of `condition()`. One that is costly to test is tested less often."""
    deadline = time.monotonic() + seconds
    while True:
        began = time.monotonic()
        if value := condition():
            return value
        now = time.monotonic()
        assert now < deadline, f"still false after {seconds} s"
        time.sleep(max(every, min(1, 10 * (now - began))))


def _empty_database():
    """What a first start leaves, kept between test runs."""
    cached = Path(__file__).parents[2] / ".cache" / f"prefect-{version('prefect')}.db"
    cached.parent.mkdir(exist_ok=True)
    with cached.with_suffix(".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not cached.exists():
            with tempfile.TemporaryDirectory(dir=cached.parent) as folder:
                home, copy = Home(Path(folder)), Path(folder, "copy.db")
                try:
                    home.start()
                finally:
                    home.stop()
                with closing(sqlite3.connect(home.folder.database)) as database:
                    database.execute("VACUUM INTO ?", (str(copy),))
                copy.rename(cached)
    return cached


@contextmanager
def _home(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("home")).seeded()
    try:
        yield home
    finally:
        home.kill()


@pytest.fixture(scope="session")
def pagemill_home(tmp_path_factory):
    """The running server that all end-to-end tests share. Never kill it."""
    with _home(tmp_path_factory) as home:
        home.start()
        yield home
        APILogWorker.drain_all()  # or the process would try for a minute to send its last logs


@pytest.fixture
def own_home(tmp_path_factory):
    """A home with no history, for a test that kills its server or changes what others depend on."""
    with _home(tmp_path_factory) as home:
        yield home
