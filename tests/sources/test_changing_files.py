"""A file's text is that of the bytes that were hashed, whenever the file is replaced."""

import os
from contextlib import closing
from types import SimpleNamespace

import pytest

from pagemill.credentials import Credentials
from pagemill.engines import worker
from pagemill.engines.jobs import Inspect
from pagemill.errors import DocumentError, PageError
from pagemill.pdf.opening import OpenFiles
from pagemill.pipeline.opening import inspect
from pagemill.settings import Settings
from pagemill.sources import Fetcher, Source, fetcher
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
    return await inspect(SimpleNamespace(run=run), fetched, spare, Settings(), Credentials())


def test_while_it_is_hashed(path, change, monkeypatch):
    monkeypatch.setattr(fetcher, "size_problem", lambda size, _: size and change())
    with pytest.raises(DocumentError, match="changed while") as caught:
        fetch(path)
    assert not caught.value.lasting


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
