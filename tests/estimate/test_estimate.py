"""`pagemill estimate`, and the budgets."""

import json

import pytest
from pypdf import PdfWriter

from pagemill.cli.main import run
from pagemill.errors import ExitCode
from pagemill.pipeline.run import Budget, Progress
from pagemill.settings import Settings
from tests.cases.test_portfolios import portfolio
from tests.support import command, runs
from tests.support.corpus import write_pdf
from tests.support.simulator import PROMPT_TOKENS, Simulator

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("in_process")]


@pytest.fixture
def pdfs(tmp_path, monkeypatch):
    """40 pages."""
    monkeypatch.setattr("pagemill.serving.launcher.gpus.has_gpu", lambda **_: False)
    monkeypatch.setenv("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    for number, pages in enumerate((3, 20, 7, 10)):
        write_pdf(tmp_path / f"in/{number}.pdf", number, pages)
    return tmp_path / "in"


def test_without_a_server_it_says_what_it_could_not_measure(pdfs, capsys):
    blank = PdfWriter()
    for _ in range(10):
        blank.add_blank_page(612, 792)
    blank.write(pdfs / "blank.pdf")
    (pdfs / "broken.pdf").write_text("<html>")
    line = ["estimate", "--pdfs", str(pdfs), "missing.pdf", "--price-per-hour", "$2.50"]
    assert run([*line, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["documents"], found["failed_documents"]["estimate"]) == (7, 2)
    assert found["pages"] == pytest.approx({"estimate": 50, "low": 50, "high": 50})
    assert (found["blank_share"]["estimate"], found["hybrid_share"]["estimate"]) == (0.2, 1)
    assert (found["tokens"], found["hours"], found["cost"]) == ("guessed", None, None)
    assert 40 * 1000 < found["input_tokens"]["estimate"] < 40 * 2500
    assert "Time and its cost are not measured" in found["notes"][-1]
    assert run([*line, "--json", "--engine", "vlm", "--price-input", "2"]) == 0
    cost = json.loads(capsys.readouterr().out)["cost"]["estimate"]
    assert cost == pytest.approx(2e-6 * found["input_tokens"]["estimate"])

    assert run([*line, "--engine", "cpu"]) == 0
    rows = [row.split()[0] for row in capsys.readouterr().out.splitlines() if row]
    assert {"Pages", "Time", "Cost"} <= set(rows)
    assert sorted(path.name for path in pdfs.parent.iterdir()) == ["in"]


def test_a_portfolio_counts_as_its_documents(pdfs, capsys):
    inner = portfolio(("c.pdf", (pdfs / "2.pdf").read_bytes()))
    files = ("a.pdf", (pdfs / "0.pdf").read_bytes()), ("bad.pdf", b""), ("inner.pdf", inner)
    (pdfs / "case.pdf").write_bytes(portfolio(*files))
    assert run(["estimate", "--pdfs", str(pdfs / "case.pdf"), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["documents"], found["failed_documents"]["estimate"]) == (3, 1)
    assert (found["pages"]["estimate"], found["hybrid_share"]["estimate"]) == (10, 1)


def test_nothing_to_estimate_from_is_wrong_usage(pdfs, capsys):
    assert run(["estimate"]) == run(["estimate", "--pdfs", str(pdfs / "no.pdf")]) == 2
    assert "no.pdf: missing" in capsys.readouterr().err


def test_only_the_sample_is_sent_and_within_the_limit(pdfs, pagemill_home):
    with Simulator(seconds=0.3) as server:
        output = command.pagemill(
            pagemill_home,
            *("estimate", "--pdfs", pdfs, "--server", server.url, "--sample", "50%", "--json"),
            *("--gpu-tag", "estimate", "--gpu-limit", 3, "--price-input", 1, "--price-output", 4),
        )
    found = json.loads(output[output.index("{") :])
    assert list(server.requests.values()) == [1] * 20
    assert server.peak_in_flight <= 3
    assert found["input_tokens"]["estimate"] == pytest.approx(40 * PROMPT_TOKENS)
    tokens = found["input_tokens"]["estimate"] + 4 * found["output_tokens"]["estimate"]
    assert found["cost"]["estimate"] == pytest.approx(tokens / 1e6)
    assert found["hours"]["estimate"] * 3600 >= 0.9 * 40 * 0.3 / 3


def test_a_page_budget_stops_the_command_and_the_same_one_goes_on(pdfs, pagemill_home):
    workspace = pdfs.parent / "out"
    with Simulator() as server:
        line = workspace, "--pdfs", pdfs, "--server", server.url, "--max-pages", 25
        said = command.pagemill(pagemill_home, *line, expect=1)
        assert "Stopped at the budget of --max-pages" in said
        assert server.requests.total() == 25
        assert "pending" in set(command.documents(workspace).status)
        command.pagemill(pagemill_home, *line)
    assert list(server.requests.values()) == [1] * 40
    assert len(command.records(workspace)) == 4


@pytest.mark.parametrize("budget", [{"max_pages": 20}, {"max_tokens": 25_000}])
async def test_budgets_are_kept_and_no_page_is_paid_for_twice(pdfs, budget):
    workspace, spent, ends = pdfs.parent / "out", 0, []
    with Simulator() as server:
        while ExitCode.OK not in ends:
            summary = await runs.convert(workspace, pdfs, server=server.url, **budget)
            ends.append(summary.exit_code)
            before, spent = spent, summary.input_tokens + summary.output_tokens
            if "max_tokens" in budget and summary.exit_code:
                assert 25_000 <= spent - before < 25_000 + 2 * 1600
            assert len(ends) < 5
    assert len(ends) == (2 if "max_pages" in budget else 3)
    assert list(server.requests.values()) == [1] * 40


def test_a_page_that_is_saved_but_not_yet_settled_counts_once():
    progress = Progress()
    budget = Budget(Settings(max_pages=2), progress)
    assert budget.admit()
    progress.pages_done += 1
    assert [budget.admit(), budget.admit()] == [True, False]


async def test_a_budget_smaller_than_a_page_still_moves_on(pdfs):
    with Simulator() as server:
        await runs.convert(pdfs.parent / "out", pdfs, server=server.url, max_tokens=1)
    assert server.requests.total() == 1
