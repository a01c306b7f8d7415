import json
import os
import signal
import subprocess
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from pagemill.errors import WorkspaceError
from pagemill.settings import OutputSettings
from pagemill.storage import RemoteError, retries
from pagemill.workspace import lock as locking
from pagemill.workspace.lock import LEASE_SECONDS, RECORD, WorkspaceLock
from pagemill.workspace.store import Store
from tests.support.s3 import s3  # noqa: F401

HOLD = """
import os, sys
from pagemill.settings import OutputSettings
from pagemill.workspace.lock import WorkspaceLock
from pagemill.workspace.store import Store
lock = WorkspaceLock(Store(sys.argv[1], OutputSettings()))
assert lock.try_acquire()
if "://" in sys.argv[1] or os.fork() == 0:
    print("held", flush=True)
sys.stdin.read()
"""


@pytest.fixture
def server(s3):  # noqa: F811
    return s3


@pytest.fixture
def disk(tmp_path):
    return Store(str(tmp_path / "ws"), OutputSettings())


@pytest.fixture
def bucket(server, monkeypatch):
    monkeypatch.setattr(retries, "PAUSES", (0.001,) * 4)
    return Store(f"{server.bucket()}/ws", OutputSettings())


@pytest.fixture
def memory():
    return Store(f"memory://{uuid.uuid4().hex}/ws", OutputSettings())


@pytest.fixture
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def clock(monkeypatch):
    """Time stands still unless a test moves it, and heartbeats are frequent."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(locking, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(locking, "BEATS_PER_LEASE", LEASE_SECONDS / 0.02)
    return clock


def stores(*names):
    return pytest.mark.parametrize("store", names, indirect=True)


@contextmanager
def held(store):
    lock = WorkspaceLock(store)
    assert lock.try_acquire()
    try:
        yield lock
    finally:
        lock.release()


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def complaint(lock):
    try:
        lock.fence()
    except (WorkspaceError, RemoteError) as error:
        return str(error)
    return ""


def stranger(store, since="2001-01-01T00:00:00Z"):
    holder = {"host": "far-away", "pid": os.getpid(), "since": since}
    store.write(RECORD, json.dumps({"holder": holder, "token": "theirs"}).encode())


@stores("disk", "bucket", "memory")
def test_one_holder_at_a_time(store):
    second = WorkspaceLock(store)
    assert second.holder() is None
    with held(store) as first:
        assert first.try_acquire()
        assert not second.try_acquire()
        assert (complaint(first), bool(complaint(second))) == ("", True)
        assert not second.holder().elsewhere
        assert f"Process {os.getpid()} on this machine" in second.holder().describe()
        second.release()
        assert not second.try_acquire()
    assert complaint(first)
    assert second.holder() is None
    assert second.try_acquire()
    second.release()


@stores("disk", "bucket")
def test_a_race_has_one_winner(store):
    for _ in range(20 if store.local else 1):  # SeaweedFS makes each loser wait for seconds
        locks = [WorkspaceLock(store) for _ in range(3)]
        with ThreadPoolExecutor(3) as pool:
            assert sum(pool.map(WorkspaceLock.try_acquire, locks)) == 1
        for lock in locks:
            lock.release()


@stores("disk", "bucket")
def test_a_killed_holder_frees_it_at_once_even_if_its_child_lives(store):
    command, pipe = [sys.executable, "-c", HOLD, store.url], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe) as holder:
        assert holder.stdout.readline() == b"held\n"
        lock = WorkspaceLock(store)
        assert (lock.try_acquire(), lock.holder().pid) == (False, holder.pid)
        holder.send_signal(signal.SIGKILL)
        holder.wait()
        assert lock.holder() is None
        assert lock.try_acquire()
        lock.release()


def test_a_reader_disturbs_nobody(disk):
    assert WorkspaceLock(disk).holder() is None
    assert not disk.local.exists()
    done = threading.Event()

    def watch():
        while not done.is_set():
            WorkspaceLock(disk).holder()

    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(watch)
        try:
            for _ in range(50):
                with held(disk):
                    pass
        finally:
            done.set()
        watching.result()


@pytest.mark.parametrize("since", ["2001-01-01T00:00:00Z", "2201-01-01T00:00:00Z"])
def test_a_silent_machine_loses_it_after_one_lease_whatever_its_clock(bucket, clock, since):
    stranger(bucket, since)
    lock = WorkspaceLock(bucket)
    assert not lock.try_acquire()
    assert lock.holder().elsewhere
    assert "far-away" in lock.holder().describe()
    clock.now += LEASE_SECONDS - 1
    assert not lock.try_acquire()
    clock.now += 1
    assert lock.try_acquire()
    lock.release()


def test_a_reader_does_not_report_a_holder_long_silent(bucket, monkeypatch):
    stranger(bucket)
    assert WorkspaceLock(bucket).holder()
    monkeypatch.setattr(locking, "LEASE_SECONDS", -10)
    assert WorkspaceLock(bucket).holder() is None


def test_a_heartbeat_keeps_it(bucket, clock):
    rival = WorkspaceLock(bucket)
    with held(bucket) as lock:
        for _ in range(3):
            assert not rival.try_acquire()
            clock.now += 2 * LEASE_SECONDS
            eventually(lambda: not complaint(lock))


def test_a_holder_cut_off_stops_writing_before_a_rival_may_take_over(bucket, server, clock):
    with held(bucket) as lock:
        server.proxy.inject(503, 10**6)
        clock.now += LEASE_SECONDS - 1
        assert "could not be renewed" in complaint(lock)
        lock.check()  # it may yet revive
        server.proxy.reset()
        eventually(lambda: not complaint(lock))


def test_a_holder_learns_of_a_takeover_and_leaves_the_new_one_alone(bucket, clock):
    with held(bucket) as lock:
        stranger(bucket)
        eventually(lambda: "took it over" in complaint(lock))
    assert lock.holder().host == "far-away"


@pytest.mark.parametrize("fault", ["lost", 501])
def test_a_lost_answer_or_a_store_without_conditions(bucket, server, fault):
    server.proxy.inject(fault, method="PUT")
    with held(bucket):
        assert not WorkspaceLock(bucket).try_acquire()


def test_a_store_that_refuses_quoted_etags(bucket, server, clock):
    server.proxy.refuses_quoted_etags = True
    with held(bucket) as lock:
        clock.now += 2 * LEASE_SECONDS
        eventually(lambda: not complaint(lock))
        stale = bucket.remote.get(bucket.locate(RECORD)).version
    eventually(lambda: WorkspaceLock(bucket).holder() is None)
    bucket.remote.swap(bucket.locate(RECORD), b"too late", stale)
    assert bucket.read(RECORD) != b"too late"
    with held(bucket):
        assert not WorkspaceLock(bucket).try_acquire()


def test_a_store_that_refuses_every_etag_is_an_error(bucket, server):
    bucket.write(RECORD, b"{}")
    server.proxy.inject(412, 10**6, method="PUT")
    with pytest.raises(WorkspaceError, match="412 to an If-Match"):
        WorkspaceLock(bucket).try_acquire()


def test_a_write_that_waited_out_an_outage_does_not_land_after_a_takeover(bucket, server, clock):
    with held(bucket) as lock, bucket.outlasting_outages(600, lock.fence):
        server.proxy.inject(503, 10**6)
        with ThreadPoolExecutor(1) as pool:
            writing = pool.submit(bucket.write, "late.md", b"stale")
            eventually(lambda: any("late.md" in path for _, path in server.proxy.requests))
            clock.now += LEASE_SECONDS
            record = {"holder": None, "token": "theirs"}
            server.put(bucket.locate(RECORD), json.dumps(record).encode())
            server.proxy.inject(503, 1, path="late.md")  # a try that began before the lease ended
            server.proxy.faults.pop(0)
            with pytest.raises(WorkspaceError, match="took it over"):
                writing.result()
    assert "late.md" not in Store(bucket.url, OutputSettings()).list("")
