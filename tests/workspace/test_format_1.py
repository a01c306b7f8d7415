"""A workspace that the first release wrote. Nothing here may be loosened to suit a later one."""

import json
import shutil
from pathlib import Path

import fsspec
import pytest

from pagemill.cli import main
from tests.support.command import documents, pages, records
from tests.support.corpus import answer_text, write_pdf
from tests.support.runs import convert, markdown, retry
from tests.support.simulator import Simulator

pytestmark = pytest.mark.usefixtures("in_process")

FIXTURE = Path(__file__).parent.parent / "fixtures" / "workspace-1"
LIBRARY = "memory://library"
DOCUMENTS = {"done": (1, 2), "partial": (2, 2), "stopped": (3, 4), "unopened": (4, 1)}


def stock_library(scratch):
    library = fsspec.filesystem("memory")
    for name, (number, count) in DOCUMENTS.items():
        pdf = write_pdf(scratch / f"{name}.pdf", number, count, sparse=True)
        library.pipe(f"{LIBRARY}/{name}.pdf", pdf.read_bytes())
    library.pipe(f"{LIBRARY}/failed.pdf", b"<html>Not found</html>")


@pytest.fixture
def workspace(tmp_path):
    return shutil.copytree(FIXTURE, tmp_path / "workspace")


def test_status_reads_it(workspace, capsys):
    assert main.run(["status", str(workspace), "--json"]) == 0
    status = json.loads(capsys.readouterr().out)
    counts = {kind: {k: n for k, n in status[kind].items() if n} for kind in ("documents", "pages")}
    assert counts == {
        "documents": {"done": 1, "partial": 1, "failed": 1, "pending": 2},
        "pages": {"ok": 5, "fallback": 1, "pending": 2},
    }


async def test_it_is_finished_with_only_the_missing_pages(workspace, tmp_path):
    stock_library(tmp_path)
    shutil.rmtree(workspace / "results")
    with Simulator() as server:
        await convert(workspace, server=server.url)
        assert sorted(server.requests.elements()) == [(3, 3), (3, 4), (4, 1)]
        assert [r["text"] for r in records(workspace)[:2]] == [r["text"] for r in records(FIXTURE)]
        await retry(workspace)
    assert (server.requests[2, 2], server.requests.total()) == (1, 4)
    gaps = dict.fromkeys(DOCUMENTS, "\n\n") | {"done": "\n"}  # no page of it was read again
    assert markdown(workspace) == {
        f"{name}.md": gaps[name].join(answer_text(number, n + 1, sparse=True) for n in range(count))
        for name, (number, count) in DOCUMENTS.items()
    }
    assert list(documents(workspace).status) == ["done", "failed", "done", "done", "done"]
    assert list(pages(workspace).status) == ["ok"] * 9
