"""The commands, their flags and their JSON. tests/cli has olmOCR's spellings."""

import json
import os
import re
import shutil
from importlib.metadata import entry_points
from pathlib import Path
from unittest import mock

import pytest

from tests.release.released import COMMANDS, DOCUMENT_STATUSES, PAGE_STATUSES
from tests.support.corpus import write_pdf

FIXTURE = Path(__file__).parents[1] / "fixtures" / "workspace-1"


@pytest.fixture
def pagemill(pagemill_home, tmp_path, monkeypatch, capsys):
    """Calls the installed command's function, and gives what it printed."""
    [script] = entry_points(group="console_scripts", name="pagemill")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def call(*arguments, expect=0, **variables):
        monkeypatch.setattr("sys.argv", ["pagemill", *map(str, arguments)])
        environment = mock.patch.dict(os.environ, pagemill_home.environment | variables, clear=True)
        with environment, pytest.raises(SystemExit) as end:
            script.load()()
        printed = capsys.readouterr()
        assert end.value.code == expect, printed
        return printed.out

    return call


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_its_flags(pagemill, name):
    offered = re.findall(r"(?:^  |, )(--?[\w-]+)", pagemill(name, "--help"), re.MULTILINE)
    assert {"--help", *COMMANDS[name]} <= set(offered)


def test_status_and_report(pagemill):
    shutil.copytree(FIXTURE, "out")
    status = json.loads(pagemill("status", "out", "--json"))
    assert set(status["documents"]) >= DOCUMENT_STATUSES
    assert set(status["pages"]) >= PAGE_STATUSES
    assert (status["model"], status["running"]) == ("allenai/olmOCR-2-7B-1025-FP8", None)
    assert min(status["input_tokens"], status["output_tokens"]) > status["spared_pages"] == 0
    assert [(problem["source"], problem["status"]) for problem in status["problems"]] == [
        ("memory://library/failed.pdf", "failed"),
        ("memory://library/partial.pdf", "partial"),
    ]
    assert all(problem["reason"] for problem in status["problems"])
    assert pagemill("out", "--stats") == pagemill("status", "out")
    pagemill("status", "nowhere", expect=2)

    pagemill("report", "out", "--output", "elsewhere.html", "--password", "unused")
    assert "partial.pdf" in Path("elsewhere.html").read_text()


def test_estimate(pagemill):
    write_pdf("a.pdf", 1, 3)
    flags = "--engine cpu --processes 1 --sample 2 --sample-files 5 --json"
    prices = "--price-per-hour 2.50 --price-input 1 --price-output 2"
    found = json.loads(pagemill("estimate", "--pdfs", "a.pdf", *flags.split(), *prices.split()))
    assert (found["documents"], found["opened_documents"], found["sampled_pages"]) == (1, 1, 2)
    assert found["pages"].items() >= {"estimate": 3, "low": 3, "high": 3}.items()
    rest = (
        "failed_documents filtered_documents blank_share hybrid_share flagged_share tokens "
        "input_tokens output_tokens hours cost notes"
    )
    assert set(found) >= set(rest.split())


def test_the_small_commands(pagemill, tmp_path):
    assert re.fullmatch(r"pagemill \d+\.\d+\S*\n", pagemill("--version"))
    for shell in "bash", "zsh", "fish":
        assert "pagemill" in pagemill("completion", shell)
    exported = re.findall(r"^export (\w+)=", pagemill("env"), re.MULTILINE)
    assert {"PREFECT_API_URL", "PREFECT_API_AUTH_STRING"} <= set(exported)
    assert "http://127.0.0.1:" in pagemill("ui")
    assert "not running" in pagemill("stop", PAGEMILL_HOME=str(tmp_path / "unused"))
