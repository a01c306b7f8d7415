"""What the tables and the Dolma records say of documents, as a workspace changes."""

import io
import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as parquet
import pytest
from msgspec.structs import replace

from pagemill.config.credentials import Credentials
from pagemill.pipeline.aggregate import aggregate
from pagemill.pipeline.intake import Intake
from pagemill.pipeline.migration import migrate
from pagemill.pipeline.run import Progress, Run
from pagemill.settings import Settings
from pagemill.sources import Source
from pagemill.workspace.store import Store
from tests.corpus.texts import ENGLISH, GERMAN, NUMBERS
from tests.report.making import Workspace, page
from tests.support.command import records

FIXTURES = Path(__file__).parents[1] / "fixtures"


def run_on(folder, number, change=lambda run: ()):
    """A run that records what `change` gives, and exports. Gives the rows of documents.parquet."""
    run = Run(Store(str(folder), Settings()), Settings(), Credentials(), Progress(), number)
    run.ledger.refresh()
    migrate(run)
    run.ledger.record(*change(run))
    aggregate(run)
    return parquet.read_table(folder / "documents.parquet").to_pydict()


@pytest.fixture
def made(tmp_path):
    return Workspace(tmp_path)


def test_duplicates_follow_their_first(made, tmp_path):
    first = made.add("a", page(ENGLISH), data=b"1")
    made.add("same bytes", page(ENGLISH), data=b"1")
    made.add("same text", page(ENGLISH), data=b"2")
    other = made.add("other", page(GERMAN))
    made.add("blank", page("", "blank"))
    made.add("blank too", page("", "blank"))
    assert run_on(tmp_path, 1)["duplicate_of"] == [None, "a", "a", None, None, None]

    rows = run_on(tmp_path, 2, lambda _: [replace(first, run=2, result=other.result)])
    assert rows["duplicate_of"] == [None, None, "same bytes", "a", None, None]
    assert rows["run"] == [2, 2, 2, 2, 1, 1]
    said = [record["metadata"]["duplicate-of"] for record in records(tmp_path)]
    assert said == ["", "", "same bytes", "a"]

    rows = run_on(tmp_path, 3, lambda _: [replace(first, run=3, forgotten=True)])
    assert rows["duplicate_of"] == [None, "same bytes", None, None, None]
    assert rows["run"] == [2, 2, 3, 1, 1]


def test_doing_a_document_again_to_the_same_end_is_no_change(made, tmp_path):
    made.add("touched", page(ENGLISH))
    made.fail("locked", "it needs a password")
    made.fail("worse", "it needs a password")

    def again(run):
        for entry in run.ledger.in_order():
            yield replace(entry, run=2, status="pending", reason="")
            yield replace(entry, run=2, reason="gone" if entry.name == "worse" else entry.reason)

    assert run_on(tmp_path, 2, again)["run"] == [1, 1, 2]


def test_a_list_s_new_value_reaches_the_outputs_without_a_conversion(made, tmp_path):
    one, two = (made.add(name, page(name)).source for name in ("one", "two"))

    def listing(*sources):
        def change(run):
            intake = Intake(run.ledger, run.number, filtering=False)
            assert list(intake.changes(sources)) == []
            return intake.with_new_columns()

        return change

    def row(source, **values):
        return replace(source, columns=json.dumps(values))

    rows = run_on(tmp_path, 2, listing(one, row(one, title="A", n=2**62 + 1), row(two, title="B")))
    assert (rows["list_title"], rows["n"]) == (["A", "B"], [2**62 + 1, None])
    rows = run_on(tmp_path, 3, listing(one, row(two, title="C"), row(two, title="D")))
    assert (rows["list_title"], rows["run"], rows["status"]) == (["A", "C"], [2, 3], ["done"] * 2)
    assert json.loads(records(tmp_path)[1]["metadata"]["columns"]) == {"title": "C"}


def test_a_crawl_that_an_older_release_refused_loses_its_row(made):
    crawl = Source("/c.warc", "c.warc", "stamp")
    made.record(crawl, status="failed", reason="a web archive", lasting=True)
    intake = Intake(made.ledger, 2, filtering=False)
    assert [entry.forgotten for entry in intake.replaced_placeholders(["c.warc"])] == [True]


def test_format_1_gets_languages_and_is_not_changed_by_them(tmp_path):
    folder = shutil.copytree(FIXTURES / "workspace-1-hybrid", tmp_path / "old")
    (markdown := folder / "markdown/library/survey.md").write_text("edited")
    rows = run_on(folder, 2)
    assert (rows["language"], rows["run"]) == (["en"], [1])
    assert markdown.read_text() == "edited", "it was taken for drifted"
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*.*")}
    assert run_on(folder, 3) == rows
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*.*")} == before


def test_doubtful_pages_are_spans_of_the_text(made, tmp_path):
    made.add("a", page(ENGLISH), page(GERMAN, "suspect", "why"), page("", "failed", "why"))
    run_on(tmp_path, 1)
    (record,) = records(tmp_path)
    attributes = record["attributes"]
    assert attributes["page_status"] == ["ok", "suspect", "failed"]
    assert attributes["primary_language"] == ["en", "de", "und"]
    doubted = [record["text"][start:end] for start, end, score in attributes["doubtful"] if score]
    assert [text.strip() for text in doubted] == [GERMAN, ""]


def test_any_record_alone_has_the_schema_of_all(made, tmp_path):
    """A shard may hold one record, and a reader infers its schema from the first shard."""
    made.add("numbers", page(NUMBERS))
    made.add("model", page(ENGLISH, language="en"), page("", "blank"))
    made.add("adopted", page(ENGLISH), page("", "blank"), recipes=("adopted",))
    full = made.add(Source("/a", "a", "1", columns='{"n": 1}'), page(GERMAN, "suspect"))
    known = replace(full.result, title="T", author="A", created="2024-05-01T10:00:00Z")
    run_on(tmp_path, 2, lambda _: [replace(full, run=2, result=known)])
    old = shutil.copytree(FIXTURES / "workspace-1", tmp_path / "old")
    run_on(old, 3)
    lines = [json.dumps(r | {"added": "", "created": ""}) for r in records(tmp_path) + records(old)]
    schemas = {pyarrow.json.read_json(io.BytesIO(line.encode())).schema for line in lines}
    assert (len(lines), len(schemas)) == (6, 1)
    assert str(pa.null()) not in str(schemas.pop())
