"""In a workspace that is its own inbox, only what Pagemill wrote is replaced or deleted."""

from pathlib import Path

import pytest

from pagemill.errors import UsageError
from pagemill.pipeline.usage import check_conversion
from pagemill.settings import Settings
from pagemill.workspace.olmocr import INDEX
from tests.sources.making import write
from tests.support.stored import holding, pages_of, store


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pagemill.pipeline.coordinator.Coordinator._write_report", lambda *_: None)


def convert():
    store(".", ["."], lambda name: pages_of(f"Text of {name}."))


def prune():
    holding(".", lambda run: run.finish(run.discover(["."])), prune=True)


def texts(folder):
    return sorted(path.read_text() for path in Path(folder).rglob("*.md"))


def test_files_among_the_outputs_stay_where_they_are():
    convert()
    mine = ["markdown/b.md", "markdown/sub", "results/notes.jsonl", "state/batches/notes.json"]
    for name in mine:
        write(name, b"mine")
    for name in "b.pdf", "sub/c.pdf", "report/d.pdf":
        write(name, name.encode())
    convert()
    assert texts("markdown") == ["Text of b.pdf.", "Text of c.pdf.", "Text of d.pdf.", "mine"]
    Path("b.pdf").unlink()
    prune()
    assert [Path(name).read_text() for name in mine] == ["mine"] * 4


def test_markdown_that_was_edited_outlasts_its_document():
    for name in "a.pdf", "b.pdf":
        write(name, name.encode())
    convert()
    write("markdown/a.md", b"corrected")
    for name in "a.pdf", "b.pdf":
        Path(name).unlink()
    prune()
    assert texts(".") == texts("markdown-edited") == ["corrected"]


@pytest.mark.parametrize("names", [["state/changes.json"], [INDEX, "report.html"]])
def test_a_folder_whose_files_a_first_run_would_replace_is_refused(names):
    for name in names:
        write(name, b"")
    with pytest.raises(UsageError, match="would write over"):
        check_conversion(".", ["."], Settings())


def test_an_unset_variable_does_not_name_the_current_folder():
    with pytest.raises(UsageError, match="empty"):
        check_conversion("", ["."], Settings())
