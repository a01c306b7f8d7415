"""What is written again, what is left alone and what is removed, as a workspace changes."""

import itertools
import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest

from pagemill.cli import main
from pagemill.config import registry
from pagemill.errors import DocumentError, WorkspaceError
from pagemill.pipeline import aggregate
from pagemill.plugins import DocumentExporter, Exporter
from pagemill.settings import Settings
from pagemill.workspace.exports import ExportedFiles, exported_paths
from pagemill.workspace.store import Store
from tests.support.stored import forget, holding, pages_of, store


class Lines(Exporter):
    def add(self, document):
        self.shard.write(self.shard.path_for(document, "lines", ".txt"), document.text.encode())


class Words(DocumentExporter):
    folder = "words"
    refused = ()
    suffix = ".txt"

    def files(self, document, original):
        for word in document.text.split():
            if word in self.refused:
                raise DocumentError("it is out of reach")
            yield self.shard.path_for(document, self.folder, f"-{word}{self.suffix}"), word.encode()


@pytest.fixture(autouse=True)
def plugins(monkeypatch):
    own, load, installed = {"lines": Lines, "words": Words}, registry.load, registry.installed
    monkeypatch.setattr(registry, "load", lambda kind, name: own.get(name) or load(kind, name))
    for module in "pagemill.config.registry", "pagemill.config.types":
        monkeypatch.setattr(f"{module}.installed", lambda kind: [*installed(kind), *own])
    monkeypatch.setattr(aggregate, "SHARD_DOCUMENTS", 2)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Writes the inputs, whose bytes are their text, and converts them."""
    monkeypatch.chdir(tmp_path)

    def run(export=(), chunk_size=None, **texts):
        Path("in").mkdir(exist_ok=True)
        for name, text in texts.items():
            Path(f"in/{name}.pdf").write_text(text)
        settings = {"export": [*export], "chunk_size": chunk_size}
        store("out", ["in"], lambda name: pages_of(Path("in", name).read_text()), **settings)

    return run


def files(*folders):
    found = (path for folder in folders for path in Path("out", folder).rglob("*.*"))
    return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in found}


def test_a_later_run_redoes_only_the_documents_that_changed(run):
    run(["words", "docling", "blocks"], a="one two", b="three", c="four")
    before = files("words", "docling", "blocks.parquet")
    run()
    assert files("words", "docling", "blocks.parquet") == before
    run(a="one five")
    after = files("words", "docling", "blocks.parquet")
    changed = {name for name in {*before, *after} if before.get(name) != after.get(name)}
    assert changed == {"a-one.txt", "a-two.txt", "a-five.txt", "a.json", "part-000000.parquet"}
    assert "a-two.txt" not in after
    assert list(pd.read_parquet("out/blocks.parquet").text) == ["one five", "three", "four"]


def test_an_export_outlasts_the_run_that_named_it_and_was_stopped(run):
    run(a="one")
    holding("out", lambda stopped: stopped.discover(["in"]), export=["chunks"])
    run()
    assert list(pd.read_parquet("out/chunks.parquet").text) == ["one"]


def test_a_document_that_leaves_is_gone_from_every_export(run):
    run(["words", "lines", "chunks"], a="one", b="two", c="three")
    folders = "words", "lines", "chunks.parquet", "pages.parquet", "results"
    forget("out", "a.pdf", "c.pdf")
    assert set(files(*folders)) == {
        "b-two.txt",
        "b.txt",
        "part-000000.parquet",
        "output_000000.jsonl",
    }
    assert list(pd.read_parquet("out/chunks.parquet").text) == ["two"]
    forget("out", "b.pdf")
    assert set(files(*folders)) == {"part-000000.parquet"}
    assert pd.read_parquet("out/chunks.parquet").empty
    assert not Path("out/words").exists()


def test_a_kill_at_any_write_leaves_nothing_stale_and_nothing_unowned(run, monkeypatch):
    run(["words"], a="one two")
    writing = Store.writing
    for fatal in itertools.count():
        writes = itertools.count()

        def dying(store, name, writes=writes, fatal=fatal):
            if name.startswith(("words", "state/exports", "state/sh")) and next(writes) >= fatal:
                raise WorkspaceError("killed")
            return writing(store, name)

        with monkeypatch.context() as patch:
            patch.setattr(Store, "writing", dying)
            try:
                run(a="one three four")
                break
            except WorkspaceError:
                pass
        run(a="one two")
        assert set(files("words")) == {"a-one.txt", "a-two.txt"}, fatal
    assert fatal > 6
    assert set(files("words")) == {"a-one.txt", "a-three.txt", "a-four.txt"}


def test_a_failure_spares_the_rest_and_is_tried_again(run, monkeypatch, capsys):
    run(a="one", b="two")
    monkeypatch.setattr(Words, "refused", ["one"])
    assert main.run(["export", "out", "words"]) == 3
    assert "in/a.pdf is not exported as words: it is out of reach" in capsys.readouterr().err
    before = files("words")
    assert set(before) == {"b-two.txt"}
    monkeypatch.setattr(Words, "refused", [])
    run()
    assert files("words").items() > before.items()


def test_an_interrupted_export_says_so(run, monkeypatch, capsys):
    def interrupt(*_):
        raise KeyboardInterrupt

    run(a="one")
    monkeypatch.setattr(Words, "files", interrupt)
    assert main.run(["export", "out", "words"]) == 130
    assert "Interrupted." in capsys.readouterr().err


def test_files_outlast_their_input_unless_the_document_is_another(run, monkeypatch):
    run(["words"], a="one", b="two")
    monkeypatch.setattr(Words, "refused", ["one", "three"])
    monkeypatch.setattr(Words, "version", "2")
    run(b="three")
    assert set(files("words")) == {"a-one.txt"}


def test_the_chunk_size_is_kept_and_a_new_one_exports_again(run):
    def count():
        return len(pd.read_parquet("out/chunks.parquet"))

    text = "This sentence has forty characters in it. " * 4
    run(["chunks"], 50, a=text)
    run(b=text)
    assert count() == 8
    assert main.run(["export", "out", "chunks", "--chunk-size", "100"]) == 0
    assert count() == 4


def test_deleted_files_come_back_until_the_export_is_removed(run):
    run(["words", "blocks"], a="one", b="two")
    kept = files("words")["b-two.txt"]
    Path("out/words/in/a-one.txt").unlink()
    shutil.rmtree("out/blocks.parquet")
    assert main.run(["export", "out", "words"]) == 0
    assert set(files("words", "blocks.parquet")) == {
        "a-one.txt",
        "b-two.txt",
        "part-000000.parquet",
    }
    assert files("words")["b-two.txt"] == kept
    assert main.run(["export", "out", "words", "blocks", "--remove"]) == 0
    run(c="three")
    assert not files("words", "blocks.parquet", "state/exports/words")


@pytest.mark.parametrize("path", ["words/in/b-two.txt", "words/in/a-one.txt", "lines/in/a.txt"])
def test_a_file_of_the_users_is_never_replaced_or_deleted(run, capsys, path):
    """It stands where an export will write, or in the place of what one has written."""
    run(["words", "lines"], a="one")
    Path("out", path).write_text("the user's own")
    with suppress(WorkspaceError):
        run(a="one three", b="two")
    assert main.run(["export", "out", "words"]) != 0
    assert f"{path} is a file that Pagemill did not write" in capsys.readouterr().err
    assert main.run(["export", "out", "words", "lines", "--remove"]) == 0
    assert list(files("words", "lines")) == [Path(path).name]
    assert Path("out", path).read_text() == "the user's own"


def test_a_copied_workspace_still_owns_its_files(run):
    run(["words"], a="one")
    shutil.copytree("out", "copy", copy_function=shutil.copyfile)
    assert main.run(["export", "copy", "words", "--remove"]) == 0
    assert not Path("copy/words").exists()


def test_a_removal_that_is_killed_at_any_write_finishes_when_it_is_run_again(run, monkeypatch):
    command, writing = ["export", "out", "words", "lines", "--remove"], Store.writing
    for fatal in itertools.count():
        run(["words", "lines"], a="one")
        writes = itertools.count()

        def dying(store, name, writes=writes, fatal=fatal):
            if name.startswith(("state/exports", "state/sh")) and next(writes) >= fatal:
                raise WorkspaceError("killed")
            return writing(store, name)

        with monkeypatch.context() as patch:
            patch.setattr(Store, "writing", dying)
            was_killed = main.run(command) != 0
        assert main.run(command) == 0, fatal
        run()
        assert not files("words", "lines"), fatal
        if not was_killed:
            break
    assert fatal > 4


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["out", "chunk"], "Did you mean chunks?"),
        (["out", "pdf"], "has files that Pagemill did not write"),
        (["out", "pfd", "--remove"], "has no export 'pfd' to remove"),
        (["out", "chunks", "--chunk-size", "3"], "--chunk-size"),
        (["elsewhere", "blocks"], "There is no workspace"),
    ],
)
def test_wrong_usage(run, capsys, arguments, said):
    run(a="one")
    Path("out/pdf/in").mkdir(parents=True)
    Path("out/pdf/in/a.pdf").write_text("the user's own")
    assert main.run(["export", *arguments]) == 2
    assert said in capsys.readouterr().err
    assert not Path("out/state/exports.json").exists()


def test_an_export_is_no_input_but_a_file_of_the_users_beside_it_is(run, monkeypatch):
    monkeypatch.setattr(Words, "suffix", ".pdf")
    run(["words"], a="one")
    Path("out/words/in/own.pdf").touch()
    assert files("words").keys() == {"a-one.pdf", "own.pdf"}
    found = holding("out", lambda run: run.discover(["out"]))
    assert [Path(name).name for name in found] == ["own.pdf"]


def test_names_that_would_clash_or_be_too_long(run):
    Path("in/a.json").mkdir(parents=True)
    Path("in/a.json/b.pdf").write_text("inner")
    long = "x" * 251
    for name in "a", long:
        Path(f"in/{name}.pdf").write_text(name)
    store("out", ["in"], lambda name: pages_of(name), export=["docling"])
    written = [path for path in Path("out/docling").rglob("*.json") if path.is_file()]
    assert sorted(json.loads(path.read_text())["name"] for path in written) == ["a", "b", long]


def test_threads_claim_files_at_once(tmp_path, monkeypatch):
    mkdir, workspace = Path.mkdir, Store(str(tmp_path), Settings())
    monkeypatch.setattr(Path, "mkdir", lambda *a, **k: time.sleep(0.02) or mkdir(*a, **k))
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(ExportedFiles(workspace, "words", 0).claim, "abcd", "ABCD"))
    assert exported_paths(workspace) == set("ABCD")
    after_a_kill = ExportedFiles(workspace, "words", 0)
    assert [after_a_kill[owner].files for owner in "abcd"] == [("A",), ("B",), ("C",), ("D",)]
    assert exported_paths(workspace) == set("ABCD")
