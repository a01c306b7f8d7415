"""A real PostgreSQL on loopback, and the stock Prefect server on top of it."""

import glob
import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from tests.support.prefect_server import eventually


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running_postgres():
    """The URL of an empty database, in SQLAlchemy's form. Skips the test without PostgreSQL."""
    # Debian keeps the server's programs off PATH.
    path = os.pathsep.join([os.environ["PATH"], *glob.glob("/usr/lib/postgresql/*/bin")])
    initdb = shutil.which("initdb", path=path)
    if not initdb:
        pytest.skip("the cluster tests need PostgreSQL: put `initdb` on PATH (conda-forge has it)")
    programs = Path(initdb).resolve().parent
    with tempfile.TemporaryDirectory(prefix="postgres-", dir="/tmp") as folder:
        password, port = secrets.token_hex(16), free_port()
        Path(folder, "password").write_text(password)
        owner = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            owner = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)

        def run(program, *arguments):
            done = subprocess.run(
                [programs / program, "-D", "data", *arguments],
                cwd=folder,
                env={"PATH": path, "LC_ALL": "C"},
                capture_output=True,
                text=True,
                **owner,
            )
            assert done.returncode == 0, done.stdout + done.stderr

        run("initdb", "-U", "prefect", "-A", "scram-sha-256", "--pwfile=password", "-NE", "UTF8")
        options = f"-h 127.0.0.1 -p {port} -k {folder} -c fsync=off -c jit=off"
        run("pg_ctl", "start", "--wait", "--timeout=120", "--log=log", "-o", options)
        try:
            yield f"postgresql+asyncpg://prefect:{password}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


class StockServer:
    """`prefect server start`, as somebody else would run it: its leases are in memory."""

    def __init__(self, home, database):
        self.home, self.port, self.process = home, free_port(), None
        self.url = f"http://127.0.0.1:{self.port}/api"
        self.secret = f"test:{secrets.token_hex(16)}"
        self.access = {"PREFECT_API_URL": self.url, "PREFECT_API_AUTH_STRING": self.secret}
        self.settings = {
            "PREFECT_SERVER_DATABASE_CONNECTION_URL": database,
            "PREFECT_SERVER_API_AUTH_STRING": self.secret,
            "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
            "PREFECT_SERVER_TASKS_TAG_CONCURRENCY_SLOT_WAIT_SECONDS": "0.5",
            "PREFECT_SERVER_UI_ENABLED": "false",
        }
        auth = tuple(self.secret.split(":"))
        self._http = httpx.Client(base_url=self.url, auth=auth, trust_env=False, timeout=120)

    def start(self):
        address = ["--host", "127.0.0.1", "--port", str(self.port)]
        log = self.home.path / "stock-server.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "prefect", "server", "start", *address],
                env=self.home.environment | self.settings,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

        def answers():
            assert self.process.poll() is None, log.read_text()
            with suppress(httpx.TransportError):
                return self._http.get("/health").is_success

        eventually(answers, seconds=240)

    def api(self, method, path, json=None):
        response = self._http.request(method, path, json=json)
        assert response.is_success, f"{response.status_code}: {response.text}"
        return response.json() if response.content else None

    def kill(self):
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
