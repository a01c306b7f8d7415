"""Workspaces of formats 1 and 2 keep their text, whatever stops their migration."""

import itertools
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pagemill import open_workspace
from pagemill.config.credentials import Credentials
from pagemill.document import ASSEMBLY_VERSION, Block, BoundingBox, Document, Doubt, Reading
from pagemill.document.kept import cut_into_pages
from pagemill.pipeline.coordinator import open_run, while_holding
from pagemill.settings import Settings
from pagemill.workspace import segments, version
from pagemill.workspace.checkpoints import Checkpoints, folder_of, stored_contents
from pagemill.workspace.ledger import Ledger
from pagemill.workspace.old_formats import has_old_records, read_pages
from pagemill.workspace.store import Store
from tests.support.command import records
from tests.support.s3 import s3  # noqa: F401
from tests.support.stored import pages_of

FIXTURES = Path(__file__).parents[1] / "fixtures"
FINISHED = ["workspace-1", "workspace-1-hybrid", "workspace-2"]
ALL = [*FINISHED, "workspace-1-killed", "workspace-2-killed"]
NOTES = "memory://library/notes.pdf"
quick = settings(derandomize=True, max_examples=150, deadline=None)


@pytest.fixture
def copy(tmp_path, monkeypatch):
    monkeypatch.setattr("pagemill.pipeline.coordinator.Coordinator._write_report", lambda *_: None)
    numbers = itertools.count()
    return lambda name: shutil.copytree(FIXTURES / name, tmp_path / str(next(numbers)))


def run(workspace, work=lambda run: run.finish(None)):
    return while_holding(open_run(str(workspace), Settings(), Credentials()), work)


def files(folder, pattern="**/*"):
    found = (path for path in folder.glob(pattern) if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in found}


def texts(workspace):
    """As the checkpoints give them, by the path of the Markdown file."""
    store = Store(str(workspace), Settings())
    (ledger := Ledger(store)).refresh()
    return {
        entry.markdown: pages.document(entry.name, entry.result).text.encode()
        for entry in ledger.in_order()
        if entry.result and (pages := Checkpoints.load(store, entry.result.content, finished=True))
    }


def state(workspace):
    store = Store(str(workspace), Settings())
    (ledger := Ledger(store)).refresh()
    pages = {name: store.read(name) for name in store.tree("state/pages")}
    return ledger.entries, pages, store.read("workspace.json")


def dolma(workspace):
    return [(r["id"], r["text"], r["attributes"]["pdf_page_numbers"]) for r in records(workspace)]


@pytest.mark.parametrize("name", ALL)
def test_a_reader_gets_the_text_as_it_was_and_writes_nothing(name, copy):
    workspace = copy(name)
    assert texts(workspace) == files(workspace, "markdown/**/*.md")
    assert not open_workspace(workspace).chunks().empty
    assert files(workspace) == files(FIXTURES / name)


@pytest.mark.parametrize("lost", ["results", "markdown", "pages.parquet"])
@pytest.mark.parametrize("name", FINISHED)
def test_any_one_output_gives_the_text_and_its_spans(name, lost, copy):
    workspace, fixture = copy(name), FIXTURES / name
    shutil.rmtree(workspace / lost)
    assert not any(run(workspace).changes.values())
    assert dolma(workspace) == dolma(fixture)
    old, new = (pd.read_parquet(each / "documents.parquet") for each in (fixture, workspace))
    assert list(new.run) == list(old.get("run", new.run))

    for output in "results", "markdown":  # from now on the checkpoints have it
        shutil.rmtree(workspace / output, ignore_errors=True)
    assert texts(workspace) == files(fixture, "markdown/**/*.md")


@pytest.mark.parametrize("has_results", [True, False])
@pytest.mark.parametrize("name", ["workspace-1-hybrid", "workspace-2"])
def test_an_edit_is_neither_lost_nor_taken_for_the_text(name, has_results, copy):
    workspace = copy(name)
    for path in workspace.glob("markdown/**/*.md"):
        path.write_text(path.read_text().replace("e", "@"))  # format 1 knows only the length
    edited = set(files(workspace, "markdown/**/*.md").values())
    if not has_results:
        shutil.rmtree(workspace / "results")
    assert run(workspace).changes["changed"] == (not has_results)
    assert edited <= set(files(workspace, "markdown*/**/*.md").values())
    assert not any("@" in text for _, text, _ in dolma(workspace))
    assert (dolma(workspace) == dolma(FIXTURES / name)) == has_results


def test_a_kept_text_has_its_blocks_boxes_and_margins(copy):
    run(workspace := copy("workspace-2"))
    blocks = open_workspace(workspace).blocks(NOTES)
    assert list(blocks.kind) == ["heading", "paragraph", "paragraph", "paragraph", "margin"]
    assert [[box["page"] for box in each] for each in blocks.boxes] == [[1], [1], [1, 2], [2], [1]]
    assert blocks.text.iloc[-1] == "Fuel dock", "today's assembly would put it in the text"


class Killed(BaseException):
    pass


def kill_at_each_write(monkeypatch, make):
    """Gives a new workspace for each write of the migration, as a kill before it leaves it."""

    def counted(write):
        def call(*arguments):
            if next(writes) >= fatal:
                raise Killed
            return write(*arguments)

        return call

    for fatal in itertools.count():
        workspace, writes = make(), itertools.count()
        with monkeypatch.context() as patch:
            patch.setattr("pagemill.pipeline.migration._ENTRIES_PER_WRITE", 1)
            patch.setattr(Store, "write", counted(Store.write))
            patch.setattr(segments.Log, "append", counted(segments.Log.append))
            try:
                run(workspace, lambda _: None)
            except Killed:
                pass
            else:
                assert fatal >= 3, "the two marks, and a file between them"
                return
        yield workspace


def assert_survives_kills(monkeypatch, name, make):
    before, written = state(make()), files(FIXTURES / name, "markdown/**/*.md")
    run(whole := make(), lambda _: None)
    assert not any(map(has_old_records, state(whole)[1].values()))
    for workspace in kill_at_each_write(monkeypatch, make):
        now = state(workspace)
        assert now == before or json.loads(now[2])["format"] == 3, "older releases must keep out"
        assert texts(workspace) == written
        run(workspace, lambda _: None)
        assert state(workspace) == state(whole)


@pytest.mark.parametrize("name", ALL)
def test_a_kill_at_any_write_changes_nothing(name, copy, monkeypatch):
    assert_survives_kills(monkeypatch, name, lambda: copy(name))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["workspace-1", "workspace-2-killed"])
def test_a_kill_at_any_write_changes_nothing_on_s3(name, s3, monkeypatch):  # noqa: F811
    bucket, numbers = s3.bucket(), itertools.count()

    def upload():
        url = f"{bucket}/{next(numbers)}"
        for path, data in files(FIXTURES / name).items():
            if not path.startswith("state/lock"):
                s3.put(f"{url}/{path}", data)
        return url

    assert_survives_kills(monkeypatch, name, upload)


def test_a_migrated_workspace_is_read_as_it_is(copy, monkeypatch):
    run(workspace := copy("workspace-1-hybrid"))
    monkeypatch.setattr("pagemill.workspace.old_formats.OldTexts.__init__", None)
    monkeypatch.setattr("pagemill.workspace.old_formats._OldFields", None)
    run(workspace)
    assert texts(workspace) == files(workspace, "markdown/**/*.md")


def test_the_batches_of_an_older_run_are_taken_back_first(copy, monkeypatch):
    workspace, seen = copy("workspace-2-killed"), []
    (permit := workspace / "state/batches/000001-000001.json.permit").write_text("{}")

    def migrate(run):
        seen.extend([permit.exists(), json.loads(run.store.read("workspace.json"))])

    monkeypatch.setattr("pagemill.pipeline.coordinator.migrate", migrate)
    run(workspace, lambda _: None)
    assert seen == [False, {"format": 3}]


def test_a_page_that_an_older_worker_adds_late_has_its_text_and_its_doubt(tmp_path):
    version.mark_workspace(store := Store(str(tmp_path), Settings()))
    late = {"page": 1, "recipe": "r", "status": "fallback", "reason": "why"}
    late["reading"] = {"text": "Late."}
    store.write(segments.new_name(folder_of("abc")), segments.encode([late]))
    page = Checkpoints.load(store, *stored_contents(store)).pages(["r"])[1]
    assert (page.reading.text, page.doubts) == ("Late.", [Doubt("fallback", "why")])


def test_each_box_of_a_suspect_page_becomes_a_doubt():
    boxes = [BoundingBox(0, 0, 0.5, 0.5), BoundingBox(0.5, 0.5, 1, 1)]
    old = {"page": 1, "recipe": "r", "status": "suspect", "reason": "why"}
    (page,) = read_pages(segments.encode([old | {"content": {"doubt_boxes": boxes}}]))
    assert page.doubts == [Doubt("unknown", "why", box) for box in boxes]
    assert read_pages(segments.encode([page])) == [page]


@quick
@given(st.lists(st.sampled_from(["# Top", "Body", "  a) item", "- item", "1. One"]), min_size=1))
def test_a_format_1_page_keeps_its_text_and_its_edges(passages):
    reading = {"text": "\n\n".join(passages), "edges": [[passages[-1], 0.9]], "margins": ["7"]}
    stored = {"page": 3, "recipe": "cpu", "status": "ok", "reading": reading}
    (page,) = read_pages(segments.encode([stored]))
    assert (page.number, page.reading.margins) == (3, ["7"])
    assert page.reading.text == reading["text"]
    edges = [block for block in page.reading.blocks if block.edge_y]
    assert [block.markdown for block in edges] == [passages[-1]]
    assert edges[0] is page.reading.blocks[-1]


PIECES = [
    "# Top",
    "Body",
    "- item",
    "<table>",
    "<tr><td>1</td></tr>",
    "```",
    " ",
    "\n",
    "\n\n",
    "\r",
]
page_texts = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)


@quick
@given(st.lists(st.tuples(page_texts, page_texts), min_size=1, max_size=4))
@example([("", "# Top<tr><td>1</td></tr>")])
@example([("", "<tr><td>1</td></tr>")])
def test_any_text_is_kept_exactly_whatever_its_pages_hold(pairs):
    stored, kept = zip(*pairs, strict=True)
    today = Document.assemble("a.pdf", pages := pages_of(*stored))
    document = today.with_text(kept, pages)
    assert document.span_texts == list(kept)
    placed = [part for part in document.parts if part.start is not None]
    assert all(document.text[part.start : part.end] == part.text for part in placed)
    spans = cut_into_pages(document.text, pages, today.span_texts)
    assert ("".join(spans), len(spans)) == (document.text, len(pages))


def test_a_table_that_only_the_older_assembly_joined_stays_one_table():
    rows = "<table>\n<tr><td>1</td></tr>", "<tr><td>2</td></tr>\n</table>"
    box = BoundingBox(0.1, 0.1, 0.9, 0.2)
    pages = pages_of(
        [Block("table", f"{rows[0]}\n</table>", (box,))],
        [Block("paragraph", "Draft"), Block("table", f"<table>\n{rows[1]}", (box,))],
    )
    document = Document.assemble("a.pdf", pages).with_text([f"{rows[0]}\n", rows[1]], pages)
    table, margin = document.parts
    assert (table.kind, table.places, margin.text) == ("table", ((1, box), (2, box)), "Draft")
    assert document.tables()[0].to_numpy().tolist() == [["1"], ["2"]]


def test_markdown_alone_is_cut_where_its_pages_met():
    head = Block("paragraph", "Harbour notes", edge_y=0.05)
    texts = "It goes on to the very next", "page, where it comes to its end.", "Harbour notes stay."
    pages = pages_of(*(Reading(blocks=[head, Block("paragraph", text)]) for text in texts), "")
    spans = [f"{texts[0]} ", f"{texts[1]}\n\n", f"## Harbour notes\n\n{texts[2]}", ""]
    assert cut_into_pages("".join(spans), pages, ["", "", "", ""]) == spans


def test_the_mark_names_the_assembly_once_the_migration_is_over(copy):
    run(workspace := copy("workspace-2"))
    mark = json.loads((workspace / "workspace.json").read_text())
    assert mark == {"format": 3, "assembly": ASSEMBLY_VERSION}
