import errno
import os
import random
import threading
import uuid
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import fsspec
import pytest

from pagemill.errors import DocumentError, SetupError
from pagemill.settings import Settings
from pagemill.sources import Source, discover, restat
from pagemill.storage import RemoteError, retries
from pagemill.storage import s3 as s3_storage
from pagemill.workspace.store import Store
from tests.sources.making import tarball, write, zipped


def fill(s3, *keys):
    bucket = s3.bucket()
    for key in keys:
        s3.put(f"{bucket}/{key}", key.encode())
    return bucket


def test_prefixes_patterns_and_odd_keys(inputs, s3):
    odd = ["a[1].pdf", "b #+%20é.pdf", "c?versionId=1.pdf", "s [2020]/x.pdf"]
    bucket = fill(s3, "a1.pdf", "in/a.pdf", "in/deep/b.pdf", "in/c.md", "inbox/d.pdf", *odd)

    def keys(*names):
        found = inputs.find(*(f"{bucket}/{name}" for name in names))
        assert [f"{bucket}/{data.decode()}" for data in inputs.contents(found)] == [
            source.name for source in found
        ]
        return [source.name.removeprefix(f"{bucket}/") for source in found]

    for name in ("in", "in/", "in/*", "in/*.pdf", "in/**/*.pdf"):
        assert keys(name) == ["in/a.pdf", "in/deep/b.pdf"]
    assert keys(*odd) == odd
    assert keys("a[0-9].pdf", "s [2020]/*.pdf") == ["a1.pdf", odd[3]]
    assert len(keys("")) == 8


def test_a_listing_is_paged_streamed_and_retried(inputs, s3, monkeypatch):
    monkeypatch.setattr(s3_storage, "PAGE_KEYS", 3)
    bucket = fill(s3, *(f"{n}.pdf" for n in range(8)))
    found = discover([bucket], Settings(), workspace=inputs.workspace, skipped=print)
    first = next(found)
    assert len(s3.proxy.requests) == 2
    s3.proxy.inject(503, 2)
    assert [s.name for s in (first, *found)] == [f"{bucket}/{n}.pdf" for n in range(8)]


def test_a_listing_that_breaks_off_is_a_row(inputs, s3, monkeypatch):
    monkeypatch.setattr(s3_storage, "PAGE_KEYS", 2)
    bucket = fill(s3, "a.pdf", "b.pdf", "c.pdf")
    s3.proxy.inject(500, 99, path="continuation-token")
    assert ["500" in source.problem for source in inputs.find(bucket)] == [False, False, True]


def test_a_fetch_is_one_request_and_outlasts_faults(inputs, s3):
    found = inputs.find(fill(s3, "a.pdf"))
    s3.proxy.reset()
    assert (inputs.contents(found), len(s3.proxy.requests)) == ([b"a.pdf"], 1)
    for fault in (503, 500, "cut", "lost"):
        s3.proxy.inject(fault)
    assert inputs.contents(found) == [b"a.pdf"]


def test_bad_objects_get_a_reason_each(inputs, s3):
    bucket = fill(s3, "denied.pdf")
    s3.put(f"{bucket}/empty.pdf", b"")
    names = [
        f"{bucket}/gone.pdf",
        f"{bucket}/*.png",
        "s3://no-such-bucket/a.pdf",
        "s3://*/a",
        "s3://",
    ]
    words = ["missing", "pattern", "no such bucket", "valid", "valid"]
    for source, word in zip(inputs.find(*names), words, strict=True):
        assert word in source.problem
    denied, empty = inputs.find(bucket)
    s3.proxy.inject(403, 99, path="denied")
    with pytest.raises(DocumentError, match="denied access") as caught:
        inputs.contents([denied])
    assert not caught.value.lasting
    assert inputs.contents([empty]) == [b""]


def test_the_stamp_is_the_same_from_a_listing_and_follows_the_object(inputs, s3):
    bucket = fill(s3, "a.pdf")
    (source,) = inputs.find(bucket)
    assert restat(source, Settings()) == source
    s3.put(source.location, b"other")
    assert restat(source, Settings()).stamp != source.stamp


def test_an_object_replaced_in_mid_read_is_not_spliced(s3, monkeypatch):
    monkeypatch.setattr(s3_storage, "LARGEST_READ", 10_000)
    url = f"{s3.bucket()}/a.pdf"
    s3.put(url, b"a" * 30_000)
    with s3_storage.S3(None, None).open(url) as file, pytest.raises(RemoteError, match="changed"):
        file.read(1)
        s3.put(url, b"b" * 30_000)
        file.read()


@pytest.mark.parametrize(
    ("name", "pack"),
    [("a.tgz", tarball), ("a.tar", partial(tarball, compression="")), ("a.zip", zipped)],
)
def test_archives_are_streamed_once(inputs, s3, monkeypatch, name, pack):
    monkeypatch.setattr(s3_storage, "LARGEST_READ", 200_000)
    monkeypatch.setattr(s3_storage, "SMALLEST_READ", 20_000)
    members = [(f"{n}.pdf", random.Random(n).randbytes(10_000)) for n in range(100)]
    url = f"{s3.bucket()}/{name}"
    s3.put(url, pack(members))
    s3.proxy.inject(403, method="GET")
    assert "denied" in inputs.find(url)[0].problem
    found = inputs.find(url)
    s3.proxy.reset()
    assert inputs.find(url) == found
    assert [method for method, _ in s3.proxy.requests] == ["HEAD"]
    assert inputs.contents(found) == [data for _, data in members]
    assert len(s3.proxy.requests) < 15


def test_a_list_on_s3_of_objects_on_s3(inputs, s3):
    keys = [f"{n}, {n}.pdf" for n in range(20)]
    bucket = fill(s3, *keys)
    urls = [f"{bucket}/{key}" for key in keys]
    s3.put(f"{bucket}/list.txt", "\r\n".join(["url", *urls]).encode("utf-16"))
    assert inputs.names(f"{bucket}/list.txt") == urls


def test_a_workspace_in_the_same_bucket_is_left_alone(inputs, s3):
    bucket = fill(s3, "ws/state/x.pdf", "ws2/a.pdf")
    inputs.workspace = Store(f"{bucket}/ws/", Settings())
    assert inputs.names(bucket) == inputs.names(f"{bucket}/*.pdf") == [f"{bucket}/ws2/a.pdf"]


def test_inputs_have_a_profile_and_an_endpoint_of_their_own(inputs, s3, monkeypatch):
    bucket = fill(s3, "a.pdf")
    keys = "".join(f"{k.lower()}={v}\n" for k, v in s3.env.items() if "ACCESS_KEY" in k)
    write("credentials", f"[reader]\n{keys}".encode())
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", "credentials")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    own = {"pdf_endpoint_url": s3.endpoint}
    assert "credentials" in inputs.find(bucket, **own)[0].problem
    assert "nobody" in inputs.find(bucket, pdf_profile="nobody", **own)[0].problem
    own["pdf_profile"] = "reader"
    assert inputs.contents(inputs.find(bucket, **own), **own) == [b"a.pdf"]


SSO = "sso_account_id = 1\nsso_role_name = reader\n"
START = "sso_start_url = https://pagemill.invalid/start\nsso_region = us-east-1\n"


@pytest.mark.parametrize(
    "profile",
    [
        SSO + START,
        f"{SSO}sso_session = pagemill-test\n[sso-session pagemill-test]\n{START}",
        "credential_process = false\n",
        None,
    ],
    ids=["sso", "sso session", "process", "session token"],
)
def test_expired_credentials_stop_the_run_and_fail_no_input(inputs, s3, monkeypatch, profile):
    url, settings = fill(s3, "a.pdf") + "/a.pdf", {}
    if profile:  # with no cached token, so that botocore asks no server for a new one
        write("config", f"[profile old]\n{profile}".encode())
        monkeypatch.setenv("AWS_CONFIG_FILE", os.path.abspath("config"))
        settings["pdf_profile"] = "old"
    else:
        s3.proxy.inject(400, 10**6)
    for step in (
        lambda: inputs.find(url, **settings),
        lambda: restat(Source(url, url), Settings(**settings)),
        lambda: inputs.contents([Source(url, url)], **settings),
    ):
        with pytest.raises(SetupError, match="aws sso login"):
            step()


def test_ranges_are_read_from_a_store_that_refuses_quoted_etags(inputs, s3, monkeypatch):
    monkeypatch.setattr(s3_storage, "LARGEST_READ", 2)
    s3.proxy.refuses_quoted_etags = True
    assert inputs.contents(inputs.find(fill(s3, "a.pdf"))) == [b"a.pdf"]


def test_a_store_that_is_down_fails_fast_until_it_is_back(monkeypatch):
    monkeypatch.setattr(retries, "PAUSES", (0, 0))
    retried, calls = retries.Retrier(), []

    def refused():
        calls.append(1)
        raise RemoteError(errno.EAGAIN, "away")

    def tries():
        calls.clear()
        with pytest.raises(RemoteError):
            retried(refused)
        return len(calls)

    assert [tries() for _ in range(5)] == [3, 3, 3, 1, 1]
    retried(lambda: None)
    assert tries() == 3


def test_another_fsspec_store(inputs):
    root = f"memory://{uuid.uuid4().hex}"
    files = {
        "a[1].pdf": b"A",
        "d/b.zip": zipped([("z.pdf", b"Z")]),
        "d/c.tgz": tarball([("t.pdf", b"T")]),
    }
    for name, data in files.items():
        fsspec.filesystem("memory").pipe_file(f"{root}/{name}", data)
    found = inputs.find(root)
    assert inputs.contents(found) == [b"A", b"Z", b"T"]
    assert inputs.find(f"{root}/a[1].pdf", f"{root}/d/*") == found
    assert found[1].location == f"{root}/d/b.zip::z.pdf"
    assert [restat(source, Settings()) for source in found] == found


def test_a_web_server_without_ranges(inputs):
    data = random.Random(0).randbytes(6 << 20)
    write("a.pdf", data)
    write("a.tgz", tarball([("x.pdf", b"X"), ("y.pdf", b"Y")]))
    with ThreadingHTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        root = f"http://127.0.0.1:{server.server_port}"
        try:
            *found, gone = inputs.find(f"{root}/a.pdf?v=1", f"{root}/a.tgz", f"{root}/b.pdf?v=1")
            assert inputs.contents(found[::-1]) == [b"Y", b"X", data]
        finally:
            server.shutdown()
    assert "missing" in gone.problem
