"""Copies of inputs do not outlive a killed process for long, and nothing else is ever removed."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from pagemill.common.scratch import scratch_folder
from pagemill.config.credentials import Credentials
from pagemill.exporters.originals import Originals
from pagemill.settings import Settings
from tests.report.making import Workspace

HOLDER = """
import sys
from pagemill.common.scratch import scratch_folder
with scratch_folder(in_home=sys.argv[1] == "True") as folder:
    (folder / "input").write_text("private")
    print(folder / "input", flush=True)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setenv("PAGEMILL_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return folder


def holder(*, in_home=False):
    command = [sys.executable, "-c", HOLDER, str(in_home)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def left_by_a_kill(**where):
    with holder(**where) as process:
        copy = Path(process.stdout.readline().strip())
        process.kill()
    assert copy.read_text() == "private"
    return copy


def test_the_copies_of_a_killed_export_go_at_the_next_report(temporary, tmp_path):
    export = (
        "import os\nfrom pagemill.exporters.originals import *\n"
        "originals = Originals(Settings(), Credentials())\n"
        "(originals.spool / 'input').touch()\nos.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", export]).returncode == -signal.SIGKILL
    assert list(temporary.rglob("input"))
    Workspace(tmp_path / "out").html()
    assert list(temporary.iterdir()) == []


@pytest.mark.parametrize("in_home", [False, True])
def test_a_dead_processs_folder_goes_and_a_live_ones_stays(in_home):
    with holder(in_home=in_home) as live:
        copy, dead = Path(live.stdout.readline().strip()), left_by_a_kill(in_home=in_home)
        assert copy.parents[1].stat().st_mode & 0o077 == 0
        with scratch_folder() as own:
            Originals(Settings(), Credentials()).close()
            assert own.is_dir() and copy.exists() and not dead.parents[1].exists()
    assert not copy.parents[1].exists() and not own.parent.exists()


def test_what_is_not_ours_stays(temporary, tmp_path, monkeypatch):
    elsewhere = left_by_a_kill().parents[1].rename(tmp_path / "kept")
    (temporary / "pagemill-scratch-link").symlink_to(elsewhere)
    for name in ("pagemill-checkout", "pagemill-scratch-notes"):
        (temporary / name / "files").mkdir(parents=True)
    left_by_a_kill()
    before = set(tmp_path.rglob("*"))
    with monkeypatch.context() as as_another_account:
        as_another_account.setattr(os, "geteuid", lambda: 54321)
        with scratch_folder():
            assert before <= set(tmp_path.rglob("*"))
    with scratch_folder():
        assert (elsewhere / "files/input").exists()
    assert len(list(temporary.glob("*/files"))) == 3
