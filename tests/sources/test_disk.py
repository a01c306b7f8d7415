import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagemill.errors import DocumentError, UsageError
from pagemill.settings import Settings
from pagemill.sources import check_inputs, restat
from pagemill.sources.source import escape, unescape
from pagemill.workspace.store import Store
from tests.sources.making import touch, write


def test_a_folder_gives_documents_in_order_and_reports_the_rest(inputs):
    touch("in/b.PDF", "in/a.pdf", "in/sub/c.Jpeg", "in/sub/d.tiff", "in/e.png")
    touch("in/notes.txt", "in/._a.pdf", "in/__MACOSX/x.pdf")
    assert inputs.names("in") == [
        "in/a.pdf",
        "in/b.PDF",
        "in/e.png",
        "in/sub/c.Jpeg",
        "in/sub/d.tiff",
    ]
    assert inputs.skipped == ["in/._a.pdf", "in/notes.txt", "in/__MACOSX/x.pdf"]


def test_a_named_file_is_a_source_whatever_its_name(inputs):
    touch("scan", "._odd.bin")
    assert inputs.names("scan", "._odd.bin") == ["scan", "._odd.bin"]


def test_every_spelling_has_one_location(inputs, monkeypatch):
    touch("in dir/a.pdf")
    os.symlink("in dir", "alias")
    here = Path.cwd()
    monkeypatch.setenv("HOME", str(here))
    spellings = ["in dir", "./in dir//a.pdf", "in dir/../in dir/", "alias", "alias/*.pdf"]
    spellings += [(here / "in dir/a.pdf").as_uri(), "~/in dir/a.pdf", f"{here}/in dir/."]
    locations = [source.location for source in inputs.find(*spellings)]
    assert locations == [f"{here}/in dir/a.pdf"] * len(spellings)


def test_link_loops_end_and_a_file_keeps_its_plain_name(inputs):
    touch("in/z/a.pdf")
    for link, target in [("in/z/up", ".."), ("in/z/up2", ".."), ("in/alias", "z")]:
        os.symlink(target, link)
    assert inputs.names("in") == inputs.names("in/**/*.pdf") == ["in/z/a.pdf"]


def test_bad_inputs_get_a_reason_each(inputs):
    touch("in/good.pdf")
    os.mkfifo("in/pipe.pdf")
    os.symlink("gone", "in/dangling.pdf")
    found = inputs.find("in", "absent.pdf", "*.nope", "", "a\0b", "x" * 5000, "nope://x/a.pdf")
    expected = ["missing", "", "pipe", "missing", "pattern", "empty", "null", "missing", "nope"]
    for source, word in zip(found, expected, strict=True):
        assert word in source.problem if word else not source.problem


def test_a_folder_that_cannot_be_listed_is_a_row(inputs, monkeypatch):
    touch("in/locked/a.pdf", "in/open/b.pdf")
    listdir = os.listdir

    def guarded(path):  # root, as in a container, is never refused for real
        if path.endswith("locked"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return listdir(path)

    monkeypatch.setattr(os, "listdir", guarded)
    for name in ("in", "in/*/*.pdf", "in/**/*.pdf"):
        assert [(source.name, source.problem) for source in inputs.find(name)] == [
            ("in/locked/", "cannot be read: permission denied"),
            ("in/open/b.pdf", ""),
        ]


def test_a_literal_name_wins_over_a_pattern(inputs):
    touch("a[1].pdf", "a1.pdf", "why?.pdf", "whyx.pdf", "#1.pdf", "scans [2020]/x.pdf")
    literals = ["a[1].pdf", "why?.pdf", "#1.pdf"]
    assert inputs.names(*literals) == literals
    assert inputs.names("a[0-9].pdf", "scans [2020]/*.pdf") == ["a1.pdf", "scans [2020]/x.pdf"]


def test_a_pattern_takes_other_kinds_only_by_their_extension(inputs):
    touch("httpd/a.pdf", "httpd/b.dat", "httpd/notes.txt", "httpd/sub/c.pdf")
    assert inputs.names("httpd/*") == inputs.names("httpd/**") == ["httpd/a.pdf", "httpd/sub/c.pdf"]
    assert inputs.names("httpd/*.dat") == ["httpd/b.dat"]


def test_the_workspace_is_left_alone(inputs):
    touch("a.pdf", "ws/state/copy.pdf", "ws/inbox/b.pdf")
    inputs.workspace = Store("ws", Settings())
    assert inputs.names(".") == ["./a.pdf"]
    assert inputs.names("**/*.pdf") == inputs.names("*") == ["a.pdf"]
    assert inputs.names("ws") == inputs.names("ws/**/*.pdf") == ["ws/inbox/b.pdf"]


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS has only UTF-8 names")
def test_names_that_are_not_utf8_stay_apart_and_can_be_fetched(inputs):
    write(os.fsdecode(b"in/caf\xe9.pdf"), b"latin")
    write(r"in/caf\xe9.pdf", b"literal")
    found = inputs.find("in")
    assert len({source.location for source in found}) == 2
    assert inputs.contents(found) == [b"literal", b"latin"]
    assert [restat(source, Settings()) for source in found] == found


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([b"\\", b"x", b"5c", b"e9", b"\xe9", b"\xc3\xa9", b"41", b"\xff"])))
def test_escaping_loses_nothing(pieces):
    name = os.fsdecode(b"".join(pieces))
    assert unescape(escape(name).encode().decode()) == name


def test_restat_follows_a_file(inputs):
    (absent,) = inputs.find("a.pdf")
    touch("a.pdf")
    first = restat(absent, Settings())
    assert [first] == inputs.find("a.pdf")
    os.utime("a.pdf", ns=(1, 1))
    assert restat(first, Settings()).stamp != first.stamp
    os.unlink("a.pdf")
    assert "missing" in restat(first, Settings()).problem


def test_restat_never_takes_a_container_for_a_document(inputs):
    write("bad.zip", b"junk")
    rows = inputs.find("bad.zip", "*.nope", "later")
    assert [restat(row, Settings()) for row in rows] == rows
    touch("bad.zip", "later/a.pdf")
    assert all(restat(row, Settings()).problem for row in rows)


def test_a_local_file_is_used_in_place(inputs):
    touch("a.pdf")
    with inputs.fetcher() as fetcher:
        fetched = fetcher.fetch(*inputs.find("a.pdf"))
        fetched.release()
    assert fetched.path.samefile("a.pdf")
    assert not inputs.spool.exists()


def test_the_size_limit_holds_even_for_a_file_that_grew(inputs):
    touch("a.pdf")
    small = inputs.find("a.pdf")
    os.truncate("a.pdf", 2 << 20)
    with pytest.raises(DocumentError, match="--max-file-mb") as caught:
        inputs.contents(small, max_file_mb=1)
    assert not caught.value.lasting
    (large,) = inputs.find("a.pdf", max_file_mb=1)
    assert "--max-file-mb" in large.problem
    assert not restat(large, Settings()).problem


@pytest.mark.parametrize(
    "url",
    [
        "s3://key:hunter2@bucket/a.pdf",
        "s3://key:hunter2/with+slash@bucket/a.pdf",
        "https://hunter2@127.0.0.1/a.pdf",
        "https://127.0.0.1/a.pdf?X-Amz-Date=1&X-Amz-Signature=hunter2",
    ],
)
def test_credentials_in_a_url_are_refused_and_never_repeated(inputs, url):
    with pytest.raises(UsageError) as caught:
        check_inputs(["a.pdf", url])
    write("list.csv", f"# {url}\npath,id\n{url},1\n".encode())
    (row,) = inputs.find("list.csv")
    assert "credentials" in row.problem
    assert "hunter2" not in f"{caught.value} {row} {inputs.skipped}"


def test_an_at_sign_alone_is_no_credential():
    names = ["s3://b/me@x.org/10:30@home.pdf", "abfs://box@account/a.pdf", "a:b@c.pdf"]
    assert check_inputs([*names, "http://127.0.0.1:8000/me@x.pdf?page=2"]) is None


def test_a_local_run_imports_nothing_remote(tmp_path):
    script = """
import sys
from pathlib import Path
from pagemill.workspace.lock import WorkspaceLock
from tests.sources.making import Inputs, touch
touch(sys.argv[1] + "/in/a.pdf")
inputs = Inputs(Path(sys.argv[1]))
assert WorkspaceLock(inputs.workspace).try_acquire()
assert inputs.contents(inputs.find(sys.argv[1] + "/in/*.pdf"))
assert not {"s3fs", "fsspec", "botocore"} & set(sys.modules)
"""
    subprocess.run(
        [sys.executable, "-c", script, tmp_path], check=True, cwd=Path(__file__).parents[2]
    )


def test_an_ascii_locale_changes_nothing(inputs):
    touch("in/café.pdf")
    write("list.txt", "in/café.pdf".encode())
    script = """
from pathlib import Path
from tests.sources.making import Inputs
inputs = Inputs(Path.cwd())
found = inputs.find("in", "list.txt")
inputs.workspace.write(found[0].name, b"")
print(ascii([source.location for source in found]), inputs.contents(found))
"""
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONPATH": str(Path(__file__).parents[2])}
    output = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    assert output == f"{[os.path.abspath('in/café.pdf')] * 2!a} {[b'%PDF'] * 2}\n"
    assert Path("workspace/in/café.pdf").exists()
