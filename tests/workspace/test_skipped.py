"""Whatever is found and is no input has a row in skipped.parquet."""

import os
from pathlib import Path

import pandas as pd
import pytest

from pagemill.settings import Settings
from pagemill.sources.skipped import read_skipped
from pagemill.workspace.store import Store
from tests.sources.making import touch, write, zipped
from tests.support.stored import holding
from tests.support.warc import crawl, response

TABLE = Path("out/skipped.parquet")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pagemill.pipeline.coordinator.Coordinator._write_report", lambda *_: None)


def run(*inputs, **settings):
    holding("out", lambda run: run.finish(run.discover(inputs)), **settings)


def rows(*inputs, **settings):
    run(*inputs, **settings)
    return sorted(pd.read_parquet(TABLE).source) if TABLE.exists() else []


def test_files_members_records_and_rows_are_named_and_counted():
    touch("in/a.epub", "in/b.epub", os.fsdecode(b"in/\xe9"))
    write("in/set.zip", zipped([("c.epub", b"")]))
    write("in/c.warc", crawl([response(f"http://x/{n}", b"", "text/html") for n in (1, 2)], ""))
    write("list.txt", b"# March\nin\n")
    run("list.txt", "in")
    assert (
        pd.read_parquet(TABLE)
        .drop(columns="location")
        .to_numpy()
        .tolist()
        .count(["in/c.warc", "text/html", "crawl record", 2])
        == 1
    )
    groups = read_skipped(Store("out", Settings()))
    assert [(group.noun, group.kind, group.count) for group in groups[:2]] == [
        ("file", ".epub", 3),
        ("crawl record", "text/html", 2),
    ]
    assert sorted(name for group in groups for name in group.names) == [
        *(r"in/\xe9", "in/a.epub", "in/b.epub", "in/c.warc", "in/set.zip::c.epub"),
        "list.txt: the line '# March'",
    ]


def test_the_rows_follow_the_folders_over_several_runs():
    touch("one/a.epub", "one/scan", "two/b.epub")
    assert rows("one") == ["one/a.epub", "one/scan"]
    assert rows("two", "one/scan") == ["one/a.epub", "two/b.epub"]
    written = TABLE.stat().st_ino
    assert rows("two") == rows() == ["one/a.epub", "two/b.epub"]
    assert TABLE.stat().st_ino == written
    TABLE.unlink()
    os.unlink("two/b.epub")
    assert rows("two/") == ["one/a.epub"]
    os.unlink("one/a.epub")
    assert rows("two", prune=True) == []


def test_a_table_of_that_name_that_is_the_user_s_stays():
    touch("in/a.epub")
    write(TABLE, b"mine")
    run("in")
    os.unlink("in/a.epub")
    run("in")
    assert TABLE.read_bytes() == b"mine"
