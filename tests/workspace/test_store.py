import errno
import os
import random
import resource
import stat
import uuid

import pytest

from pagemill.errors import UsageError, WorkspaceError
from pagemill.settings import OutputSettings
from pagemill.storage import retries
from pagemill.storage import s3 as s3_storage
from pagemill.workspace.store import Store
from tests.support.s3 import s3  # noqa: F401


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(retries, "PAUSES", (0.001,) * 4)


@pytest.fixture
def disk(tmp_path):
    return Store(str(tmp_path / "ws"), OutputSettings())


@pytest.fixture
def server(s3):  # noqa: F811
    return s3


@pytest.fixture
def bucket(server):
    return Store(f"{server.bucket()}/ws/", OutputSettings())


@pytest.fixture(params=["disk", "bucket", "memory"])
def store(request):
    if request.param == "memory":
        return Store(f"memory://{uuid.uuid4().hex}/ws", OutputSettings())
    return request.getfixturevalue(request.param)


def test_files_come_and_go(store):
    assert (store.read("d/a"), store.list("d")) == (None, [])
    names = sorted(["a", "b [1]?#*.md", "é %20+.md"])
    for name in [*names, "sub/deep"]:
        store.write(f"d/{name}", b"old")
        store.write(f"d/{name}", name.encode())
    store.write("empty", b"")
    assert (store.list("d"), store.list(""), store.read("empty")) == (names, ["empty"], b"")
    assert [store.read(f"d/{name}").decode() for name in names] == names
    store.delete("d/a", "d/absent", f"d/{names[1]}")
    store.delete("d/absent")
    store.delete()
    assert (store.list("d"), store.list("state/tmp")) == (names[2:], [])


def test_a_file_is_whole_or_as_it_was(store):
    store.write("out/a", b"old")
    with pytest.raises(KeyboardInterrupt), store.writing("out/a") as file:
        file.write(b"half")
        file.flush()
        assert (store.list("out"), store.read("out/a")) == (["a"], b"old")
        raise KeyboardInterrupt
    assert (store.read("out/a"), store.list("state/tmp")) == (b"old", [])
    with store.writing("out/a") as file:
        file.write(b"new")
        file.close()
    assert store.read("out/a") == b"new"


def test_sweep_clears_only_what_a_kill_left(store):
    store.write(store.temporary().removeprefix(f"{store.url}/"), b"half")
    store.write("state/tmp/notes.txt", b"somebody's own")
    store.write("state/kept", b"whole")
    store.sweep()
    assert (store.list("state/tmp"), store.list("state")) == (["notes.txt"], ["kept"])


def test_looking_creates_nothing(disk):
    disk.read("a"), disk.list("d"), disk.delete("a"), disk.sweep()
    assert not disk.local.exists()


@pytest.mark.parametrize("name", ["../out", "/abs", "a/../../out"])
def test_no_name_leaves_the_workspace(disk, name):
    with pytest.raises(WorkspaceError, match="not a path inside"):
        disk.write(name, b"")


def test_data_is_synced_before_it_gets_its_name(disk, monkeypatch):
    disk.write("a", b"old")
    synced = []

    def fsync(descriptor):
        status = os.fstat(descriptor)
        synced.append(
            ("folder" if stat.S_ISDIR(status.st_mode) else status.st_size, disk.read("a"))
        )

    monkeypatch.setattr(os, "fsync", fsync)
    disk.write("a", b"newer")
    assert synced == [(5, b"old"), ("folder", b"newer")]


def test_outputs_have_the_permissions_of_any_new_file(disk, tmp_path):
    disk.write("a", b"")
    (tmp_path / "plain").touch()
    assert (disk.local / "a").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_write_that_the_disk_cuts_short_leaves_nothing(disk):
    disk.write("a", b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        with pytest.raises(WorkspaceError, match=r"Cannot write .*/a: file too large"):
            disk.write("a", bytes(2 << 20))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (disk.read("a"), disk.list("state/tmp")) == (b"old", [])


def test_a_full_disk_says_what_to_do(disk):
    with pytest.raises(WorkspaceError, match="Free some space"), disk.writing("a"):
        raise OSError(errno.ENOSPC, "No space left on device")


def test_a_file_given_as_the_workspace(disk):
    disk.local.touch()
    for call in (lambda: disk.read("a"), lambda: disk.write("a", b""), lambda: disk.list("d")):
        with pytest.raises(WorkspaceError, match="choose another workspace"):
            call()


def test_credentials_in_the_url_are_refused():
    with pytest.raises(UsageError, match=r"s3://\*\*\*@bucket/ws"):
        Store("s3://key:secret@bucket/ws", OutputSettings())


def test_each_call_on_s3_is_one_request(bucket, server):
    bucket.write("a", b"1"), bucket.read("a"), bucket.read("b"), bucket.list("")
    bucket.delete("a", "b", "c")
    assert [method for method, _ in server.proxy.requests] == ["PUT", "GET", "GET", "GET", "POST"]


def test_what_others_write_on_s3_is_seen_at_once(bucket, server, monkeypatch):
    monkeypatch.setattr(s3_storage, "PAGE_KEYS", 2)
    assert (bucket.list("d"), bucket.read("d/a")) == ([], None)
    for name in "abcde":
        server.put(bucket.locate(f"d/{name}"), b"1")
    assert (bucket.list("d"), bucket.read("d/a")) == (list("abcde"), b"1")
    server.proxy.inject(501, method="POST")
    bucket.delete(*(f"d/{name}" for name in "abcde"))
    assert bucket.list("d") == []


def test_throttling_is_outlasted_and_an_outage_is_never_an_absent_file(bucket, server):
    server.proxy.inject(503, 3)
    bucket.write("a", b"1")
    assert server.get(bucket.locate("a")) == b"1"
    server.proxy.inject(503, 99)
    with pytest.raises(WorkspaceError, match="503 SlowDown"):
        bucket.read("a")


def test_a_large_file_goes_up_in_parts(bucket, server, monkeypatch):
    monkeypatch.setattr(s3_storage, "PART_BYTES", 5 << 20)
    data = random.Random(0).randbytes(6 << 20)
    server.proxy.inject(503, path="partNumber=2")
    with bucket.writing("big") as file:
        file.write(data)
    assert server.get(bucket.locate("big")) == data
    assert sum("partNumber" in path for _, path in server.proxy.requests) == 3


def test_set_up_mistakes_on_s3_name_their_cause(server, monkeypatch):
    url = server.bucket()
    with pytest.raises(WorkspaceError, match="no such bucket"):
        Store("s3://no-such-bucket/ws", OutputSettings()).read("a")
    with pytest.raises(WorkspaceError, match="nobody"):
        Store(url, OutputSettings(workspace_profile="nobody")).read("a")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(WorkspaceError, match="refused the credentials"):
        Store(url, OutputSettings()).read("a")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL"):
        monkeypatch.delenv(name)
    with pytest.raises(WorkspaceError, match="no S3 credentials"):
        Store(url, OutputSettings(workspace_endpoint_url=server.endpoint)).write("a", b"")
