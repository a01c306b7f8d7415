"""A file's text is that of the bytes that were hashed, whenever the file is replaced."""

import os
import uuid
from contextlib import closing
from types import SimpleNamespace

import fsspec
import pytest

from pagemill.config.credentials import Credentials
from pagemill.engines import worker
from pagemill.engines.jobs import Inspect
from pagemill.engines.reader import open_file
from pagemill.errors import DocumentError, PageError
from pagemill.pdf.opening import OpenFiles
from pagemill.settings import Settings
from pagemill.sources import Fetcher, Source, fetcher
from tests.sources.making import tarball, write
from tests.support import runs
from tests.support.corpus import write_pdf


def rename_over(path, data):
    path.with_suffix(".new").write_bytes(data)
    path.with_suffix(".new").replace(path)


def overwrite(path, data):
    path.write_bytes(data)


@pytest.fixture
def path(tmp_path):
    return write_pdf(tmp_path / "a.pdf", 1, 2, sparse=True)


@pytest.fixture(params=[rename_over, overwrite])
def change(request, path):
    """Gives the file other bytes, with the same size and modification time."""

    def change():
        before = path.stat()
        while path.stat().st_ctime_ns == before.st_ctime_ns:  # the system's clock is coarse
            request.param(path, path.read_bytes().replace(b"Helvetica", b"Helvetikx"))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    return change


def fetch(path):
    with closing(Fetcher(Settings(), path.parent)) as files:
        return files.fetch(Source(str(path), path.name))


async def inspected(fetched, files):
    async def run(job):
        assert isinstance(job, Inspect)
        return worker.run(files, job)

    spare = fetched.path.with_name("spare")
    return await open_file(
        SimpleNamespace(run=run), fetched.path, fetched.stamp, spare, Settings(), Credentials()
    )


def test_while_it_is_hashed(path, change, monkeypatch):
    monkeypatch.setattr(fetcher, "size_problem", lambda size, _: size and change())
    with pytest.raises(DocumentError, match="changed while") as caught:
        fetch(path)
    assert not caught.value.lasting


async def test_between_discovery_and_reading_and_back_again(
    path, tmp_path, in_process, monkeypatch
):
    other, away = write_pdf(tmp_path / "b.pdf", 2, 1, sparse=True), tmp_path / "away"
    plain_fetch = Fetcher.fetch

    def swapped(self, source):
        path.rename(away)
        other.rename(path)
        return plain_fetch(self, source)

    with monkeypatch.context() as patch:
        patch.setattr(Fetcher, "fetch", swapped)
        await runs.convert(tmp_path / "out", path)
    assert "Document 2" in runs.markdown(tmp_path / "out")["a.md"]
    away.rename(path)
    await runs.convert(tmp_path / "out", path)
    assert "Document 1" in runs.markdown(tmp_path / "out")["a.md"]


def test_in_a_remote_store_the_stamp_is_that_of_the_bytes(inputs, s3):
    memory = fsspec.filesystem("memory").pipe_file
    for url, put in (f"{s3.bucket()}/a.pdf", s3.put), (f"memory://{uuid.uuid4()}/a.pdf", memory):
        put(url, b"first")
        (listed,) = inputs.find(url)
        put(url, b"the other")
        with inputs.fetcher() as files:
            assert [files.fetch(listed).source] == inputs.find(url) != [listed]


def test_an_archive_is_overwritten_while_it_is_open(inputs):
    def pack(letter):
        write("a.tar", tarball([(name, letter * 300_000) for name in ("x.pdf", "y.pdf")], ""))
        os.utime("a.tar", (0, ord(letter)))

    pack(b"a")
    first, second = inputs.find("a.tar")
    with inputs.fetcher() as files:
        files.fetch(first)
        pack(b"b")
        with pytest.raises(DocumentError, match="changed after it was listed"):
            files.fetch(second)


async def test_between_hashing_and_opening(path, change):
    fetched = fetch(path)
    change()
    with pytest.raises(DocumentError, match="changed while"):
        await inspected(fetched, OpenFiles())


@pytest.mark.parametrize("page_fails", [False, True])
async def test_while_a_page_is_read(path, change, page_fails):
    files = OpenFiles()
    handle = (await inspected(fetch(path), files)).handle

    def read(files):
        files.get(handle)
        change()
        if page_fails:
            raise PageError("the page is damaged")

    with pytest.raises(DocumentError, match="changed while"):
        worker.run(files, SimpleNamespace(run=read))
