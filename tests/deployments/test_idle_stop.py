"""A local server that a one-off command started stops by itself, and never under anybody."""

import asyncio
import os
import re
import signal
import socket
import subprocess
import sys
import time

import httpx
import psutil
import pytest
from websockets.sync.client import connect as open_socket

from pagemill.cli.main import run as pagemill
from pagemill.common import clock
from pagemill.errors import SetupError
from pagemill.orchestration.server import launch
from pagemill.orchestration.server.app import Usage
from pagemill.orchestration.server.connection import LocalConnection, connect
from tests.support.corpus import write_pdf
from tests.support.prefect_server import eventually

NOTEBOOK = """
import sys, pagemill
for line in sys.stdin:
    print(pagemill.convert(line.strip(), [sys.argv[1]], engine="cpu", processes=1), flush=True)
"""


class Call:
    """A request or a socket, which lasts until it is sent None."""

    def __init__(self, usage, path, **headers):
        self.messages = asyncio.Queue()
        pairs = [(k.replace("_", "-").encode(), v.encode()) for k, v in headers.items()]
        scope = {"path": path, "headers": pairs}
        self.task = asyncio.create_task(usage.serve(self.app, scope, self.messages.get, None))

    async def app(self, scope, receive, send):
        while await receive():
            pass

    async def send(self, message):
        self.messages.put_nowait(message)
        await asyncio.sleep(0)


@pytest.fixture
def now(monkeypatch):
    now = [0]
    monkeypatch.setattr(clock, "now", lambda: now[0])
    return now


@pytest.mark.parametrize(
    ("path", "headers", "while_open", "afterwards"),
    [
        ("/api/flow_runs/filter", {}, 0, 5),
        ("/api/events/out", {}, 0, 5),
        ("/api/events/in", {}, 100, 5),
        ("/api/flow_runs/filter", {"sec_fetch_site": "same-origin"}, 0, 0),
        ("/api/health", {"sec_fetch_site": "cross-site"}, 0, 5),
    ],
)
async def test_what_counts_as_use(now, path, headers, while_open, afterwards):
    usage = Usage()
    now[0] += 50
    assert usage.idle_seconds == 50
    call = Call(usage, path, **headers)
    await call.send("a message")
    now[0] += 100
    assert usage.idle_seconds == while_open
    await call.send(None)
    await call.task
    now[0] += 5
    assert usage.idle_seconds == afterwards


@pytest.fixture
def home(own_home, monkeypatch):
    for name in [name for name in os.environ if name.startswith("PREFECT_")]:
        monkeypatch.delenv(name)
    for name in ("PAGEMILL_HOME", "PREFECT_HOME"):
        monkeypatch.setenv(name, own_home.environment[name])
    monkeypatch.setenv("PAGEMILL_SERVER_IDLE_SECONDS", "0.5")
    return own_home


@pytest.fixture
def folder(home, monkeypatch):
    """Its server is a process that only holds the lock and the port."""

    def sleeper(command, real=subprocess.Popen, **options):
        return real(["sleep", "600"] if "pass_fds" in options else command, **options)

    monkeypatch.setattr(launch.subprocess, "Popen", sleeper)
    monkeypatch.setattr(LocalConnection, "wait", lambda self: None)
    return home.folder


def test_no_stop_begins_under_a_user(folder):
    with connect().in_use():
        assert not folder.begin_idle_stop()
    assert folder.begin_idle_stop()


def test_who_comes_as_it_stops_gets_a_new_server_at_the_same_address(folder, home, caplog):
    connection, first = connect(), home.pid
    assert folder.begin_idle_stop()
    with connection.in_use():
        second = home.pid
    assert folder.begin_idle_stop()
    assert connect().address == connection.address
    assert len({None, first, second, home.pid}) == 4
    assert (folder.lifetime, caplog.messages) == (None, [])


@pytest.mark.parametrize("is_running", [False, True])
@pytest.mark.parametrize("command", ["ui", "env", "serve"])
def test_a_server_that_was_asked_for_stays_until_it_is_stopped(
    folder, monkeypatch, command, is_running
):
    monkeypatch.setattr("pagemill.cli.server._work", lambda *_: 0)
    if is_running:
        connect()
    assert pagemill([command]) == 0
    with connect().in_use():
        pass
    assert not folder.begin_idle_stop()
    assert pagemill(["stop"]) == 0
    connect()
    assert folder.begin_idle_stop()


def test_a_kept_server_that_is_restarted_under_serve_is_kept_again(folder, home):
    with connect(keep=True).in_use():
        home.kill()
        eventually(lambda: home.pid)
    assert not folder.begin_idle_stop()


def test_a_server_is_known_by_its_lock_and_not_by_its_program_or_an_old_note(folder, home):
    """As another release starts one: it neither writes nor clears the lifetime."""
    address = connect().address
    assert folder.begin_idle_stop()
    home.kill()
    with socket.create_server(("127.0.0.1", address.port)) as listener:
        launch._spawn(folder, listener)
    theirs = home.pid
    with connect().in_use():
        assert home.pid == theirs
    assert pagemill(["stop"]) == 0
    assert home.pid is None


def test_an_idle_time_that_is_no_number_is_named(home, monkeypatch):
    monkeypatch.setenv("PAGEMILL_SERVER_IDLE_SECONDS", "soon")
    with pytest.raises(SetupError, match="PAGEMILL_SERVER_IDLE_SECONDS must be a number"):
        home.start()


def stays(home, seconds):
    with pytest.raises(psutil.TimeoutExpired):
        psutil.Process(home.pid).wait(seconds)
    assert home.folder.lifetime is None


@pytest.mark.slow
def test_it_outlasts_a_subscriber_requests_and_sleep_and_then_stops(home, monkeypatch):
    monkeypatch.setenv("PAGEMILL_SERVER_IDLE_SECONDS", "3")
    with home.folder.used():
        address = home.start().address
    url = f"{address.api_url.replace('http', 'ws', 1)}/events/out"
    with open_socket(url, subprotocols=["prefect"], proxy=None) as events:
        events.send(f'{{"type": "auth", "token": "{address.secret}"}}')
        assert "auth_success" in events.recv()
        events.send('{"type": "filter", "filter": {}}')
        stays(home, 4.5)
    with httpx.Client(trust_env=False, verify=False) as client:
        for _ in range(5):
            stays(home, 1)
            client.get(f"{address.api_url}/health").raise_for_status()
    process = psutil.Process(home.pid)
    process.send_signal(signal.SIGSTOP)
    time.sleep(4)
    process.send_signal(signal.SIGCONT)
    stays(home, 1)
    eventually(lambda: home.pid is None)
    assert "Nothing has used it for 3 s" in home.folder.log.read_text()


@pytest.mark.slow
def test_it_stops_beside_an_open_notebook_whose_next_call_works(home, tmp_path):
    def convert(name):
        print(tmp_path / name, file=notebook.stdin, flush=True)
        assert notebook.stdout.readline()
        assert list((tmp_path / name).glob("markdown/**/*.md"))

    def completed_tasks():
        query = {"task_runs": {"name": {"any_": ["a.pdf"]}, "state": {"name": {"any_": done}}}}
        return home.api("POST", "/task_runs/count", query)

    done, pdf = ["Completed"], write_pdf(tmp_path / "a.pdf", 1, 1)
    environment = home.environment | {"PAGEMILL_SERVER_IDLE_SECONDS": "3"}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "-c", NOTEBOOK, pdf]
    with subprocess.Popen(command, env=environment, cwd=tmp_path, text=True, **pipes) as notebook:
        convert("first")
        first = home.pid
        eventually(lambda: home.folder.lifetime == "stopping", every=0.01)
        with home.folder.used():
            convert("second")
            assert home.pid != first
            eventually(lambda: completed_tasks() == 2, seconds=60)
        _, logged = notebook.communicate()
    assert notebook.returncode == 0
    assert not re.search("WARNING|ERROR|Traceback|has stopped", logged), logged
