"""`pagemill report`, and the report at the end of a run."""

import asyncio
import base64
import re
import subprocess
import sys

from pypdf import PdfWriter

from pagemill.cli.main import run
from pagemill.config.credentials import Credentials
from pagemill.pipeline.coordinator import Coordinator
from pagemill.pipeline.run import Progress
from pagemill.report import build
from pagemill.settings import Settings
from pagemill.workspace.lock import WorkspaceLock
from tests.report.making import Workspace, page
from tests.support.command import pagemill
from tests.support.corpus import read_stamp, write_pdf
from tests.support.simulator import Reply, Simulator


def pictured(html):
    found = re.findall(r"data:image/webp;base64,([^\"]+)", html)
    return [tuple(read_stamp(base64.b64decode(data)).id) for data in found]


def test_a_run_leaves_its_report(pagemill_home, tmp_path):
    def script(page, attempt, body):
        return Reply(finish="length") if page == (1, 2) else None

    pdf, out = write_pdf(tmp_path / "a.pdf", 1, 3), tmp_path / "out"
    with Simulator(script=script) as server:
        flags = ("--pdfs", pdf, "--server", server.url, "--max-page-retries", 1)
        printed = pagemill(pagemill_home, out, *flags, expect=3)
    assert f"{out}/report.html" in printed
    html = (out / "report.html").read_text()
    assert "the answer reached the token limit" in html and f"pagemill retry {out}" in html
    assert "<strong>Document 1 page 3</strong>" in html and "Pages a second over time" in html


async def test_it_is_written_when_missing_or_behind_and_never_fails_a_run(
    workspace, monkeypatch, caplog
):
    async def finish():
        run = Coordinator(workspace.store, Settings(), Credentials(), Progress())
        async with run.holding():
            return await asyncio.to_thread(run.finish, None)

    report = workspace.store.local / "report.html"
    workspace.add("first.pdf", page())
    await finish()
    assert "first.pdf" in report.read_text() and "No picture (missing" in report.read_text()
    report.write_text("as it was")
    await finish()
    assert report.read_text() == "as it was"
    report.unlink()
    await finish()
    workspace.add("second.pdf", page())
    await finish()
    assert "second.pdf" in report.read_text()

    monkeypatch.setattr(build, "find_pages", lambda *_: 1 / 0)
    workspace.add("third.pdf", page())
    assert (await finish()).documents["done"] == 3
    assert "report.html was not written" in caplog.text


def test_during_a_run_without_prefect_and_without_protected_pictures(
    workspace, tmp_path, monkeypatch
):
    locked = PdfWriter(write_pdf(tmp_path / "a.pdf", 1, 5))
    locked.encrypt("open-sesame")
    locked.write(tmp_path / "a.pdf")
    workspace.add(tmp_path / "a.pdf", page(), page(status="suspect"), unfinished=3)
    workspace.add(write_pdf(tmp_path / "open.pdf", 2, 1), page())
    monkeypatch.setenv("PAGEMILL_PASSWORD", "open-sesame")
    lock = WorkspaceLock(workspace.store)
    assert lock.try_acquire()
    try:
        command = [sys.executable, "-X", "importtime", "-m", "pagemill", "report"]
        done = subprocess.run([*command, workspace.store.url], capture_output=True, text=True)
    finally:
        lock.release()
    assert done.stdout == f"{workspace.store.url}/report.html\n", done.stderr[-2000:]
    imported = set(re.findall(r"\| +(\w+)$", done.stderr, re.MULTILINE))
    assert "jinja2" in imported and not imported & {"prefect", "pandas", "pyarrow", "pypdfium2"}
    html = workspace.store.read("report.html").decode()
    assert "In progress" in html and "<b>3</b> pending" in html and "open-sesame" not in html
    assert pictured(html) == [(2, 1)] and html.count("No picture (its source is password-") == 2


def test_on_s3_to_a_local_file(s3, tmp_path):
    bucket, pdf = s3.bucket(), write_pdf(tmp_path / "a.pdf", 9, 1).read_bytes()
    s3.put(f"{bucket}/a.pdf", pdf)
    workspace = Workspace(f"{bucket}/out")
    source = workspace.source(f"{bucket}/a.pdf")
    workspace.add(source, page(status="suspect"), data=pdf)
    workspace.ledger.log.sync()
    flags = ["--output", str(tmp_path / "r.html"), "--workspace-endpoint-url", s3.endpoint]
    assert run(["report", f"{bucket}/out", *flags]) == 0
    html = (tmp_path / "r.html").read_text()
    assert pictured(html) == [(9, 1)] and workspace.store.read("report.html") is None
    assert f"retry {bucket}/out --suspect --workspace-endpoint-url={s3.endpoint}" in html


def test_an_empty_workspace_and_wrong_usage(workspace, tmp_path, capsys):
    assert run(["report", workspace.store.url]) == 0
    assert "0 of 0 documents" in workspace.store.read("report.html").decode()
    assert run(["report", str(tmp_path / "none")]) == 2
    assert run(["report", workspace.store.url, "--output", str(tmp_path / "none/r.html")]) == 2
    errors = capsys.readouterr().err
    assert "There is no workspace" in errors and "Change --output" in errors
