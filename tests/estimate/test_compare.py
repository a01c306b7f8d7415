"""`pagemill compare`, with models that make known mistakes."""

import json
import re
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from pagemill.cli.main import run
from pagemill.errors import ExitCode
from pagemill.settings import Settings
from pagemill.workspace.checkpoints import PageIndex
from pagemill.workspace.ledger import Ledger
from pagemill.workspace.store import Store
from tests.repair.checking import RIGHT, ROWS, coast, table
from tests.support import runs
from tests.support.command import pages
from tests.support.corpus import write_pdf
from tests.support.simulator import Simulator

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("in_process")]

ANSWERS = {
    "digits": RIGHT.replace("1,284.50", "1,234.50").replace("9,118", "9,113"),
    "faithful": RIGHT,
    "columns": RIGHT.replace(table(ROWS), table([(a, c, b, d) for a, b, c, d in ROWS])),
}


@dataclass(kw_only=True, eq=False)
class Model(Simulator):
    """It has one answer for every page but the test page."""

    answer: str

    def _text(self, stamp, reply):
        return reply.text or self.answer


@pytest.fixture
def pdfs(tmp_path, monkeypatch):
    """Two pages that ANSWERS are for, and a scan of them."""
    monkeypatch.setattr("pagemill.serving.launcher.gpus.has_gpu", lambda **_: False)
    monkeypatch.setenv("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    (folder := tmp_path / "in").mkdir()
    picture = coast().layer().page.render(1).to_pil()
    picture.save(folder / "scan.png")
    for name in "ab":
        page = coast()
        page.canvas.setTitle(name)
        page.canvas.save()
        (folder / f"{name}.pdf").write_bytes(page.file.getvalue())
    return folder


@pytest.fixture
def workspace(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def servers():
    with ExitStack() as stack:
        yield {
            name: stack.enter_context(Model(model=name, answer=text))
            for name, text in ANSWERS.items()
        }


def compare(capsys, *line):
    assert run(["compare", *map(str, line), "--json"]) == ExitCode.OK
    return json.loads(capsys.readouterr().out)


def test_models_are_ranked_by_their_mistakes_and_their_readings_are_reused(
    pdfs, servers, workspace, capsys
):
    given = [f"--with={server.url}" for server in servers.values()]
    given[1] += " --price-input 2"
    found = compare(capsys, workspace, "--pdfs", pdfs, *given)
    figures = "name", "right_share", "wrong_numbers", "tables", "wrong_tables", "unjudged_pages"
    assert [tuple(each[key] for key in figures) for each in found] == [
        ("faithful", 1, 0, 2, 0, 1),
        ("columns", 0, 0, 2, 2, 1),
        ("digits", 0, 4, 2, 0, 1),
    ]
    assert [bool(each["estimate"]["cost"]) for each in found] == [True, False, False]

    store = Store(str(workspace), Settings())
    (ledger := Ledger(store)).refresh()
    result = next(entry.result for entry in ledger.in_order() if entry.name.endswith("a.pdf"))
    index = PageIndex(store, result, finished=True)
    assert index.page(1).model == "faithful"
    assert {page.model for page in index.under_other_recipes(1)} == {"columns", "digits"}

    sent = [len(server.bodies) for server in servers.values()]
    assert run(["compare", str(workspace), "--pdfs", str(pdfs), *given]) == ExitCode.OK
    printed = capsys.readouterr().out
    assert re.search(r"Tables that agree +2 of 2 +0 of 2 +2 of 2\n", printed)
    assert not re.search(r"Time +-", printed) and "1 page without a sound text layer" in printed
    assert run([str(workspace), "--pdfs", str(pdfs), "--server", servers["digits"].url]) == 0
    assert "needed 4 repairs, on 2 pages" in capsys.readouterr().out
    assert [len(server.bodies) for server in servers.values()] == sent


def test_two_servers_with_one_model_name_are_both_read_and_each_gets_only_its_own_key(
    pdfs, capsys, monkeypatch
):
    monkeypatch.setenv("PAGEMILL_API_KEY", "first")
    with (
        Model(model="ocr", api_key="first", answer=ANSWERS["digits"]) as one,
        Model(model="ocr", api_key="first", answer=RIGHT) as other,
    ):
        line = ["--pdfs", pdfs / "a.pdf", "--with", one.url, "--with", other.url, "--with", "cpu"]
        assert run(["compare", *map(str, line)]) == ExitCode.UNFINISHED
        assert not one.bodies
        other.api_key = "second"
        monkeypatch.setenv("PAGEMILL_API_KEY_2", "second")
        found = compare(capsys, *line)
    ranked = [(each["with"], each["right_share"]) for each in found]
    assert ranked == [(other.url, 1), (one.url, 0), ("cpu", None)]


def test_a_sample_is_an_excerpt_and_a_converted_document_stays_whole(
    tmp_path, workspace, capsys, request
):
    server = Simulator().__enter__()
    request.addfinalizer(server.__exit__)
    long, whole = write_pdf(tmp_path / "long.pdf", 1, 12), write_pdf(tmp_path / "done.pdf", 2, 12)
    assert run([str(workspace), "--engine", "cpu", "--pdfs", str(whole)]) == ExitCode.OK
    before = runs.markdown(workspace)["done.md"]
    capsys.readouterr()
    compare(capsys, workspace, "--pdfs", long, whole, "--sample", 6, "--with", server.url)
    assert runs.markdown(workspace)["done.md"] == before
    assert len(pages(workspace)) == 12 + 3
    assert run([str(workspace), "--server", server.url, "--pdfs", str(long), str(whole)]) == 0
    assert (len(pages(workspace)), set(server.requests.values())) == (24, {1})


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ([], "Name what to compare"),
        (["--with", ""], "names nothing"),
        (["--with", "gpu:8000 --api-key hunter2"], "PAGEMILL_API_KEY_1"),
        (["--with", "cpu --pages 3"], "takes no --pages"),
    ],
)
def test_wrong_usage_is_refused(pdfs, capsys, given, problem):
    assert run(["compare", "--pdfs", str(pdfs), *given]) == ExitCode.USAGE
    printed = capsys.readouterr().err
    assert problem in printed and "hunter2" not in printed
