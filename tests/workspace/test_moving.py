"""A workspace that is moved or copied along with its inputs has each document once."""

import os
import shutil
from pathlib import Path

import pytest

import pagemill
from tests.sources.making import write, zipped
from tests.support.stored import pages_of, store


def convert(folder, workspace="out", inputs="in"):
    """Gives the names that were read, and the locations of all documents."""
    read = []
    os.chdir(folder)
    store(workspace, [inputs], lambda name: read.append(name) or pages_of(f"Text of {name}."))
    return read, list(pagemill.open_workspace(workspace).documents().location)


def located(folder):
    return [f"{folder}/in/{name}" for name in ("a.pdf", "b.pdf", "set.zip::c.pdf")]


@pytest.fixture
def old(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("old/in/a.pdf", b"%PDF a")
    write("old/in/b.pdf", b"%PDF b")
    write("old/in/set.zip", zipped([("c.pdf", b"%PDF c")]))
    convert(tmp_path / "old")
    return tmp_path / "old"


@pytest.mark.parametrize("how", ["moved", "copied", "moved, from a release that noted no place"])
def test_the_same_command_in_the_new_place(old, how):
    new = old.with_name("new")
    if "release" in how:
        (old / "out/state/place").unlink(missing_ok=True)
    (shutil.copytree if how == "copied" else shutil.move)(old, new)
    write(new / "in/b.pdf", b"%PDF b, edited")
    assert convert(new) == (["b.pdf"], located(new))
    assert convert(new) == ([], located(new))
    assert sorted(path.name for path in new.glob("out/markdown/**/*.md")) == [
        "a.md",
        "b.md",
        "c.md",
    ]


def test_absolute_names_in_the_new_place(old):
    new = old.rename(old.with_name("new"))
    assert convert("/", new / "out", new / "in") == ([], located(new))


def test_a_copy_of_the_workspace_that_goes_on_with_the_old_inputs(old):
    new = shutil.copytree(old, old.with_name("new"))
    assert convert(old, new / "out") == ([], located(old))


def test_other_files_of_the_same_names_are_other_documents(old):
    other = Path(shutil.copytree(old / "in", old.with_name("other") / "in")).parent
    shutil.rmtree(old / "in")  # as with its disk away
    assert convert(other, old / "out")[1] == located(old) + located(other)
