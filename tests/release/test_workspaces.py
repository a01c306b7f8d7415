"""Workspaces that the release wrote, continued by today's command."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as parquet
import pytest

from pagemill import open_workspace
from tests.release.released import DOCUMENT_COLUMNS, PAGE_COLUMNS
from tests.support.command import documents, pages, records
from tests.support.corpus import answer_text
from tests.support.simulator import Simulator

pytestmark = pytest.mark.slow

FIXTURES = Path(__file__).parents[1] / "fixtures"


def convert(home, *arguments):
    script = Path(__file__).with_name("with_library.py")
    command = [sys.executable, script, *arguments, "--processes", "1"]
    done = subprocess.run(command, env=home.environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def markdown(workspace):
    return {path.stem: path.read_text() for path in workspace.glob("markdown/library/*.md")}


def dolma(workspace):
    return {Path(r["metadata"]["Source-File"]).stem: r for r in records(workspace)}


def dolma_text(workspace):
    return {name: record["text"] for name, record in dolma(workspace).items()}


@pytest.mark.parametrize(("release", "old_gap"), [(1, "\n"), (2, "\n\n")])
def test_a_killed_run_sends_only_its_missing_pages(pagemill_home, tmp_path, release, old_gap):
    fixture = FIXTURES / f"workspace-{release}-killed"
    workspace = shutil.copytree(fixture, tmp_path / "workspace")
    with Simulator() as server:
        convert(pagemill_home, workspace, "--server", server.url)
    assert sorted(server.requests.elements()) == [(2, 4), (2, 5), (2, 6), (3, 1), (3, 2)]
    assert markdown(workspace) == {
        name: gap.join(answer_text(number, page + 1, sparse=True) for page in range(count))
        for name, number, count, gap in [
            ("first", 1, 2, old_gap),  # the release finished it
            ("second", 2, 6, "\n\n"),
            ("third", 3, 2, "\n\n"),
        ]
    }
    assert dolma_text(workspace) == markdown(workspace)
    assert list(pages(workspace).status) == ["ok"] * 10


def test_a_finished_document_is_the_same_in_rewritten_shards(pagemill_home, tmp_path):
    """The new input joins the old one's shard, which must therefore be written again."""
    fixture = FIXTURES / "workspace-1-hybrid"
    workspace = shutil.copytree(fixture, tmp_path / "workspace")
    inputs = ["memory://library/survey.pdf", "memory://library/first.pdf"]
    with Simulator() as server:
        flags = ["--server", server.url, "--route", "hybrid", "--pdfs", *inputs]
        convert(pagemill_home, workspace, *flags)
    assert set(server.requests) <= {(1, 1), (1, 2)}, "a page of survey.pdf was sent"
    assert list(documents(workspace).status) == ["done", "done"]
    assert markdown(workspace)["survey"] == markdown(fixture)["survey"]
    assert dolma_text(workspace) == markdown(workspace)

    old, new = dolma(fixture)["survey"], dolma(workspace)["survey"]
    old["metadata"]["pagemill-version"] = new["metadata"]["pagemill-version"]
    # The release left the language of a page that the CPU read unknown.
    assert None in old["attributes"]["primary_language"]
    old["attributes"]["primary_language"] = ["en"] * len(old["attributes"]["primary_language"])
    for field, value in old.items():
        kept = {key: new[field][key] for key in value} if isinstance(value, dict) else new[field]
        assert kept == value, field

    for name, columns in ("documents.parquet", DOCUMENT_COLUMNS), ("pages.parquet", PAGE_COLUMNS):
        table = parquet.read_table(workspace / name, columns=list(columns))
        assert {field.name: str(field.type) for field in table.schema} == columns
        rows = parquet.read_table(fixture / name).to_pylist()
        rows = [row | {"language": "en"} if "language" in row else row for row in rows]
        assert table.to_pylist()[: len(rows)] == rows
    assert json.loads((workspace / "workspace.json").read_text())["format"] == 3, (
        "older releases must keep out"
    )
    assert (workspace / "report.html").stat().st_size


def test_format_2_keeps_its_text_until_it_is_asked_for_the_latest(pagemill_home, tmp_path):
    fixture = FIXTURES / "workspace-2"
    workspace = shutil.copytree(fixture, tmp_path / "workspace")
    with Simulator() as server:
        convert(pagemill_home, "retry", workspace, "--server", server.url)
        assert list(server.requests.elements()) == [(3, 2)]
        assert markdown(workspace)["notes"] == markdown(fixture)["notes"]
        convert(pagemill_home, "retry", workspace, "--outdated")
        assert server.requests.total() == 1
    assert "Fuel dock" in markdown(workspace)["notes"]
    assert dolma_text(workspace) == markdown(workspace)
    assert open_workspace(workspace).summary().outdated_documents == 0
