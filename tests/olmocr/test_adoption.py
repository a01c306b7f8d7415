"""Adoption, on workspaces laid out here as olmOCR does. test_real_olmocr.py has the real thing."""

import csv
import hashlib
import io
import json
import os
import random
import shutil
import tarfile

import pyarrow as pa
import pytest

import pagemill
from pagemill.cli.main import run
from pagemill.config.credentials import Credentials
from pagemill.errors import WorkspaceError
from pagemill.pipeline.coordinator import Coordinator
from pagemill.pipeline.run import Progress
from pagemill.settings import Settings
from pagemill.workspace import olmocr
from pagemill.workspace.store import Store
from tests.support import command, runs
from tests.support.corpus import answer_text, write_pdf
from tests.support.s3 import s3  # noqa: F401
from tests.support.simulator import Simulator

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("in_process")]


def record(name, texts, fallback=(), languages=None):
    """A page's text is None where the model found it blank."""
    text, spans = "", []
    for number, page in enumerate(texts, 1):
        piece = "" if page is None else page + "\n" * (number < len(texts))
        spans.append([len(text), len(text + piece), number])
        text += piece
    languages = languages or [
        None if page is None or n in fallback else "en" for n, page in enumerate(texts, 1)
    ]
    metadata = {
        "Source-File": str(name),
        "total-input-tokens": 1001,
        "total-output-tokens": 101,
        "total-fallback-pages": len(fallback),
    }
    attributes = {"pdf_page_numbers": spans, "primary_language": languages}
    return {"text": text, "added": "2025-11-03", "metadata": metadata, "attributes": attributes}


def files_of(*items):
    """Each item is its paths, and its records or None if olmOCR never reached it."""
    index, files = io.StringIO(), {}
    for paths, records in items:
        key = hashlib.sha1(repr(paths).encode()).hexdigest()
        csv.writer(index).writerow([key, *paths])
        if records is not None:
            lines = "".join(json.dumps(each) + "\n" for each in records)
            files[f"results/output_{key}.jsonl"] = lines.encode()
            files[f"done_flags/done_{key}.flag"] = b""
    return files | {olmocr.INDEX: pa.compress(index.getvalue().encode(), "zstd", asbytes=True)}


def lay_out(workspace, files):
    for name, data in files.items():
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_bytes(data)
    return files


def texts(workspace):
    found = [(r["metadata"]["Source-File"], r["text"]) for r in command.records(workspace)]
    assert len(found) == len(dict(found)), "a document has two records"
    return dict(found)


def statuses(workspace):
    return dict(command.documents(workspace)[["source", "status"]].to_numpy())


@pytest.fixture
def server():
    with Simulator() as server:
        yield server


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """1 and 2 are finished, 2 with a fallback page; 3 was dropped; 4 was never reached."""
    monkeypatch.chdir(tmp_path)
    for number in (1, 2, 3, 4):
        write_pdf(f"in/{number}, é.pdf", number, 3)
    one = record("in/1, é.pdf", ["Één 😀", None, "third\n"])
    two = record("in/2, é.pdf", ["first", "from pdftotext", "last"], fallback=[2])
    files = files_of(
        (["in/1, é.pdf"], [one]), (["in/2, é.pdf", "in/3, é.pdf"], [two]), (["in/4, é.pdf"], None)
    )
    lay_out(tmp_path / "work", files)
    return tmp_path / "work"


ONE, TWO = "Één 😀\nthird\n", "first\nfrom pdftotext\nlast"
MISSING_PAGES = {(document, page): 1 for document in (3, 4) for page in (1, 2, 3)}


def check_complete(workspace, server):
    assert server.requests == MISSING_PAGES
    found = texts(workspace)
    assert (found["in/1, é.pdf"], found["in/2, é.pdf"], len(found)) == (ONE, TWO, 4)
    assert sorted(statuses(workspace).values()) == ["done", "done", "done", "partial"]
    assert len(command.pages(workspace)) == 12
    assert (workspace / "markdown/in/1, é.md").read_text() == ONE
    assert len(runs.markdown(workspace)) == 4


@pytest.mark.parametrize("named", ["nothing", "folder", "absolute"])
async def test_only_what_is_missing_is_sent(workspace, server, named):
    before = {p.relative_to(workspace): p.read_bytes() for p in workspace.rglob("*.*")}
    inputs = {"nothing": [], "folder": ["in"], "absolute": [workspace.parent / "in"]}[named]
    for _ in range(2):
        await runs.convert(workspace, *inputs, server=server.url)
        check_complete(workspace, server)
    for name, data in before.items():
        place = workspace / "olmocr" if name.parts[0] == "results" else workspace
        assert (place / name).read_bytes() == data
    first = next(r for r in command.records(workspace) if r["text"] == ONE)
    assert first["attributes"]["pdf_page_numbers"] == [[0, 6, 1], [6, 6, 2], [6, 12, 3]]
    assert (first["added"], first["metadata"]["total-input-tokens"]) == ("2025-11-03", 1001)


async def test_a_fallback_page_is_retried_alone(workspace, server):
    await runs.convert(workspace, server=server.url)
    await runs.retry(workspace)
    await runs.convert(workspace, "in", server=server.url)
    assert server.requests == MISSING_PAGES | {(2, 2): 1}
    assert texts(workspace)["in/2, é.pdf"] == f"first\n{answer_text(2, 2)}\nlast"
    assert set(statuses(workspace).values()) == {"done"}


async def test_a_file_that_is_away_is_not_redone_but_a_changed_one_is(workspace, server):
    os.rename("in/1, é.pdf", "elsewhere.pdf")
    await runs.convert(workspace, server=server.url)
    check_complete(workspace, server)
    os.rename("elsewhere.pdf", "in/1, é.pdf")
    await runs.convert(workspace, "in", server=server.url)
    check_complete(workspace, server)
    write_pdf("in/1, é.pdf", 9, 1)
    os.utime("in/2, é.pdf", (1, 1))  # as an edit that keeps the size leaves it
    await runs.convert(workspace, "in", server=server.url)
    assert texts(workspace)["in/1, é.pdf"] == answer_text(9, 1)
    assert texts(workspace)["in/2, é.pdf"].startswith(answer_text(2, 1))


async def test_relative_paths_are_found_from_another_folder(workspace, server, monkeypatch):
    monkeypatch.chdir(workspace)
    await runs.convert(".", server=server.url)
    check_complete(workspace, server)


async def test_adoption_from_the_wrong_folder_is_mended_from_the_right_one(
    workspace, server, monkeypatch, tmp_path_factory
):
    moved = shutil.move(workspace, tmp_path_factory.mktemp("moved") / "work")
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir(moved)
        summary = await runs.convert(moved, server=server.url)
    assert summary.documents["failed"] == 2
    await runs.convert(moved, *(f"in/{n}, é.pdf" for n in (1, 2, 3, 4)), server=server.url)
    check_complete(moved, server)


async def test_a_kill_at_any_write_is_safe(workspace, server, monkeypatch):
    class Killed(BaseException):
        pass

    originals = {path.name: path.read_bytes() for path in workspace.glob("results/*")}
    pristine = shutil.copytree(workspace, workspace.parent / "pristine")
    left = 0

    def fatal(method):
        def call(store, *arguments):
            nonlocal left
            if (left := left - 1) < 0:  # and so does all that comes after it
                raise Killed
            return method(store, *arguments)

        return call

    async def adopt():
        store = Store(str(workspace), Settings())
        async with Coordinator(store, Settings(), Credentials(), Progress()).holding():
            pass

    for writes in range(100):
        shutil.rmtree(workspace)
        shutil.copytree(pristine, workspace)
        left = writes
        with monkeypatch.context() as patch:
            patch.setattr(Store, "writing", fatal(Store.writing))
            patch.setattr(Store, "delete", fatal(Store.delete))
            try:
                await adopt()
                break
            except Killed:
                assert {ONE, TWO} <= {r["text"] for r in command.records(workspace)}
        await adopt()
        assert texts(workspace) == {"in/1, é.pdf": ONE, "in/2, é.pdf": TWO}
        assert sorted(statuses(workspace).values()) == ["done", "partial", "pending", "pending"]
        assert (workspace / "markdown/in/2, é.md").read_text() == TWO
        assert {p.name: p.read_bytes() for p in workspace.glob("olmocr/results/*")} == originals
    assert 10 < writes < 99


async def test_a_tarball_is_completed_member_by_member(tmp_path, server):
    for name in ("here", "gone"):
        with tarfile.open(tmp_path / f"{name}.tar.gz", "w:gz") as archive:
            for number in (1, 2):
                archive.add(write_pdf(tmp_path / "x.pdf", number, 1), f"a/{number}.pdf")
    paths = [str(tmp_path / f"{name}.tar.gz") for name in ("here", "gone")]
    os.unlink(paths[1])
    items = (([path], [record(f"{path}::a/1.pdf", ["kept"])]) for path in paths)
    workspace = tmp_path / "work"
    lay_out(workspace, files_of(*items))
    await runs.convert(workspace, server=server.url)
    assert server.requests == {(2, 1): 1}
    assert statuses(workspace) == {
        f"{paths[0]}::a/1.pdf": "done",
        f"{paths[0]}::a/2.pdf": "done",
        f"{paths[1]}::a/1.pdf": "done",
        paths[1]: "failed",
    }
    for name in ("here", "gone"):
        assert (workspace / f"markdown/{name}/a/1.md").read_text() == "kept"


async def test_a_torn_record_is_converted_and_edited_markdown_is_kept(workspace, server):
    lay_out(workspace, {f"markdown/in/{n}, é.md": b"my corrections" for n in (1, 2)})
    (torn,) = (p for p in workspace.glob("results/*") if b"third" in p.read_bytes())
    torn.write_bytes(torn.read_bytes()[:70])
    await runs.convert(workspace, server=server.url)
    assert {document for document, _ in server.requests} == {1, 3, 4}
    assert (workspace / "olmocr/markdown/in/2, é.md").read_text() == "my corrections"
    assert (workspace / "markdown-edited/in/1, é.md").read_text() == "my corrections"


async def test_a_damaged_index_is_an_error_that_says_what_to_do(workspace, server):
    (workspace / olmocr.INDEX).write_bytes(b"not zstd")
    with pytest.raises(WorkspaceError, match="move it away"):
        await runs.convert(workspace, server=server.url)
    (workspace / olmocr.INDEX).unlink()
    await runs.convert(workspace, "in", server=server.url)
    check_complete(workspace, server)


def test_stats_write_nothing(workspace, capsys):
    before = sorted(workspace.rglob("*"))
    assert run([str(workspace), "--stats"]) == 0
    assert "dropped 1 input, and never reached 1" in capsys.readouterr().out
    assert run(["status", str(workspace), "--json"]) == 0
    status = json.loads(capsys.readouterr().out)
    assert [status["documents"][key] for key in ("done", "partial", "pending")] == [1, 1, 2]
    assert (status["pages"]["fallback"], status["input_tokens"]) == (1, 2002)
    assert sorted(workspace.rglob("*")) == before


def test_any_record_keeps_its_text():
    chance = random.Random(0)
    for _ in range(500):
        pages = chance.choices([None, "", "\n", "a", "b\n", "\f", "😀"], k=chance.randint(1, 5))
        made = record("a.pdf", pages)
        (adopted,) = olmocr.finished(json.dumps(made).encode())
        *others, last = (page.reading.text for page in adopted.pages)
        assert "".join(f"{text}\n" for text in others if text) + last == made["text"]


@pytest.mark.parametrize(
    ("pages", "fallback", "languages", "expected"),
    [
        (["a", "", None, "d"], [2], None, "ok fallback blank ok"),
        (["a", None, ""], [3], None, "ok blank fallback"),
        (["a", "b", "1 2 3"], [2], ["en", None, None], "ok suspect suspect"),
        (["a", "1 2 3"], [], [False, None], "ok ok"),
    ],
)
def test_fallback_pages_are_told_or_else_suspected(pages, fallback, languages, expected):
    (adopted,) = olmocr.finished(json.dumps(record("a", pages, fallback, languages)).encode())
    assert [page.status for page in adopted.pages] == expected.split()


async def test_on_s3(s3, tmp_path, server):  # noqa: F811
    bucket = s3.bucket()
    paths = [f"{bucket}/in/{number}.pdf" for number in (1, 2)]
    for number, path in enumerate(paths, 1):
        s3.put(path, write_pdf(tmp_path / "x.pdf", number, 2).read_bytes())
    files = files_of((paths, [record(paths[0], ["one", "two"])]))
    for name, data in files.items():
        s3.put(f"{bucket}/work/{name}", data)
    for inputs in ([], [f"{bucket}/in/*.pdf"]):
        await runs.convert(f"{bucket}/work", *inputs, server=server.url)
        assert server.requests == {(2, 1): 1, (2, 2): 1}
    opened = pagemill.open_workspace(f"{bucket}/work")
    assert list(opened.pages(text=True).text) == [
        "one",
        "two",
        *(answer_text(2, n) for n in (1, 2)),
    ]
    assert s3.get(f"{bucket}/work/markdown/in/1.md") == b"one\ntwo"
    (name,) = (name for name in files if name.startswith("results/"))
    assert s3.get(f"{bucket}/work/olmocr/{name}") == files[name]
    assert olmocr.result_files(Store(f"{bucket}/work", Settings())) == []
