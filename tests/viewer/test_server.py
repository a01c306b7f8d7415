"""Who gets an answer, and that it is of the right file, for any workspace."""

import io
import os
import re
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from msgspec.structs import replace
from PIL import Image
from pypdf import PdfWriter

from pagemill.cli.main import run
from pagemill.config.recipe import ADOPTED
from pagemill.settings import Settings
from pagemill.viewer.rendering import address_of
from pagemill.workspace.ledger import Ledger
from pagemill.workspace.lock import WorkspaceLock
from pagemill.workspace.store import Store
from tests.report.making import Workspace, page
from tests.support.corpus import read_stamp, write_pdf
from tests.support.prefect_server import eventually
from tests.viewer.running import Visitor, viewer

FIXTURES = Path(__file__).parents[1] / "fixtures"


def pictured(visitor, entry, number=1):
    """The document and page that the picture shows, or why there is none."""
    answer = visitor.get(address_of(entry, number, "picture"))
    return tuple(read_stamp(answer.body).id) if answer.status == 200 else answer.text


def test_nothing_is_given_without_the_secret_or_to_another_host(visitor, path_of, caplog):
    paths = ["/documents", path_of(0, 1), path_of(0, 1, "picture"), path_of(0, "markdown")]
    for path in paths:
        for cookie in ("", visitor.cookie[:-1], visitor.cookie + "é"):
            answer = visitor.get(path, Cookie=cookie)
            assert answer.status == 403 and "tudes" not in answer.text
        assert visitor.get(path, Host=f"localhost.example:{visitor.port}").status == 421
    for wrong in ("", "guess"):
        assert visitor.ask("POST", "/", wrong).status == 403
    for path in ("/", "/static/none", "/guess/documents"):
        shown = visitor.get(path, Cookie="").text
        assert visitor.secret not in shown and visitor.root not in shown
    tunnelled = visitor.get("/documents", Host="localhost:9000")
    assert tunnelled.status == 200
    assert "default-src 'none'" in tunnelled.headers["Content-Security-Policy"]
    assert visitor.get("/documents", Cookie=f"{visitor.cookie}; a={'x' * 9000}").status == 400
    assert visitor.secret not in caplog.text


def test_addresses_that_lead_nowhere(visitor, path_of):
    absent = [path_of(0, 5), path_of(0, 0, "picture"), path_of(2, "markdown"), "/documents/abc/1"]
    outside = ["/static/../access.py", "/static/..%2Faccess.py", "/documents/../workspace.json"]
    assert {visitor.get(path).status for path in absent + outside} == {404}
    assert visitor.ask("DELETE", path_of(0, 1)).status == 405
    assert "the file is empty" in visitor.get(path_of(2)).text
    for typed, number in (("99", 4), ("-3", 1), ("two", 1)):
        location = visitor.get(f"{path_of(0)}?page={typed}").headers["Location"]
        assert location == visitor.root + path_of(0, number)
    assert "tudes" in visitor.get("/documents?start=99999&status=").text
    after_the_last = visitor.get(path_of(-1, 1, "next", "flagged"))
    assert after_the_last.headers["Location"] == visitor.root + path_of(-1, 1)


def test_each_kind_of_input_and_never_another_files_picture(tmp_path):
    workspace = Workspace(tmp_path / "out")
    plain = workspace.add(write_pdf(tmp_path / "plain.pdf", 1, 2), page(), page())
    packed = write_pdf(tmp_path / "packed.pdf", 2, 1)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(packed, "inner.pdf")
    member = workspace.add(workspace.source(tmp_path / "a.zip"), page(), data=packed.read_bytes())
    locked = PdfWriter(write_pdf(tmp_path / "locked.pdf", 3, 1))
    locked.encrypt("sesame")
    locked.write(tmp_path / "locked.pdf")
    locked = workspace.add(tmp_path / "locked.pdf", page())
    adopted = write_pdf(tmp_path / "adopted.pdf", 4, 1)
    adopted = workspace.add(adopted, page(), data=b"no hash", recipes=(ADOPTED,))
    photos = {"small": (300, 150), "huge": (1500, 1000)}
    for name, size in photos.items():
        Image.new("RGB", size, "teal").save(tmp_path / f"{name}.png")
    small, huge = (workspace.add(tmp_path / f"{name}.png", page()) for name in photos)
    workspace.store.write(plain.markdown, b"<b>Mine</b>")
    (workspace.store.local / member.markdown).symlink_to(packed)

    with viewer(workspace.store, "sesame", max_image_megapixels=1) as visitor:
        assert pictured(visitor, plain, 2) == (1, 2)
        assert [pictured(visitor, e) for e in (member, locked, adopted)] == [(2, 1), (3, 1), (4, 1)]
        photo = visitor.get(address_of(small, 1, "picture", side=10**9)).body
        assert Image.open(io.BytesIO(photo)).size == (4200, 2100)
        assert "--max-image-megapixels" in pictured(visitor, huge)

        before = (tmp_path / "plain.pdf").stat()
        data = (tmp_path / "plain.pdf").read_bytes()
        (tmp_path / "plain.pdf").write_bytes(data.replace(b"Document 1", b"Document 7")[:-1] + b" ")
        os.utime(tmp_path / "plain.pdf", ns=(before.st_atime_ns, before.st_mtime_ns))
        write_pdf(tmp_path / "adopted.pdf", 777, 2)
        assert all("has changed" in pictured(visitor, entry) for entry in (plain, adopted))
        (tmp_path / "plain.pdf").unlink()
        assert "no such file" in pictured(visitor, plain)
        (tmp_path / "plain.pdf").write_bytes(data)
        assert pictured(visitor, plain) == (1, 1)

        markdown = visitor.get(address_of(plain, "markdown"))
        assert (markdown.text, markdown.headers.get_content_type()) == ("<b>Mine</b>", "text/plain")
        assert visitor.get(address_of(member, "markdown")).status == 404


def test_it_follows_a_run_on_s3(s3, tmp_path):
    bucket, pdf = s3.bucket(), write_pdf(tmp_path / "a.pdf", 9, 2).read_bytes()
    s3.put(f"{bucket}/a.pdf", pdf)
    workspace = Workspace(f"{bucket}/out")
    with viewer(workspace.store) as visitor:
        assert "no documents yet" in visitor.get("/documents").text
        source = workspace.source(f"{bucket}/a.pdf")
        entry = workspace.add(source, page(), page("On the second page."), data=pdf)
        workspace.ledger.log.sync()
        eventually(lambda: "a.pdf" in visitor.get("/documents").text)
        assert "On the second page." in visitor.get(address_of(entry, 2)).text
        assert pictured(visitor, entry, 2) == (9, 2)

        workspace.ledger.record(replace(entry, forgotten=True))
        workspace.fail("b.pdf", "the file is empty")
        workspace.ledger.compact()
        eventually(lambda: visitor.get(address_of(entry, 2)).status == 404)


@pytest.mark.parametrize("name", ["workspace-1", "workspace-1-hybrid"])
def test_a_released_workspace_opens_whole(name):
    store = Store(str(FIXTURES / name), Settings())
    ledger = Ledger(store)
    ledger.refresh()
    with viewer(store) as visitor:
        for entry in ledger.entries.values():
            assert entry.name.rpartition("/")[2] in visitor.get("/documents").text
            result = entry.result or entry.started
            shown = [visitor.get(address_of(entry, n)) for n in (result.numbers if result else [])]
            assert all(answer.status == 200 for answer in shown)
            if entry.result:
                source = "".join(
                    re.findall(r'<pre class="panel".*?</pre>', a.text, re.S)[0] for a in shown
                )
                words = re.findall(r"\b[a-z]{5,}\b", re.sub(r"<[^>]*>", " ", source))
                assert words == re.findall(r"\b[a-z]{5,}\b", store.read(entry.markdown).decode())
            elif entry.started:
                assert ["not been read yet" in a.text for a in shown] == [False, False, True, True]


def test_the_command_during_a_run(tmp_path):
    shutil.copytree(FIXTURES / "workspace-1-killed", tmp_path / "out")
    lock = WorkspaceLock(Store(str(tmp_path / "out"), Settings()))
    assert lock.try_acquire()

    def files():
        return {path: path.stat().st_mtime_ns for path in (tmp_path / "out").rglob("*")}

    before = files()
    command = [sys.executable, "-X", "importtime", "-m", "pagemill", "view", tmp_path / "out"]
    with (tmp_path / "errors").open("w") as errors:
        environment = os.environ | {"PAGEMILL_HOME": str(tmp_path / "home")}
        options = {"stdout": subprocess.PIPE, "stderr": errors, "text": True, "env": environment}
        process = subprocess.Popen([*command, "--port", "0"], **options)
    try:
        printed = process.stdout.readline() + process.stdout.readline()
        [file] = (tmp_path / "home/viewer").iterdir()
        assert file.stat().st_mode & 0o077 == 0
        visitor = Visitor.from_output(printed)
        assert "second.pdf" in visitor.get("/documents?status=pending").text
    finally:
        process.send_signal(signal.SIGTERM)
        printed += process.communicate()[0] + (tmp_path / "errors").read_text()
    assert process.returncode == 130 and not file.exists() and files() == before
    assert not any(text in printed for text in (visitor.root, visitor.secret, "Traceback"))
    assert not {"prefect", "pandas", "pypdfium2"} & set(re.findall(r"\| +(\w+)$", printed, re.M))
    lock.release()


def test_wrong_usage(library, visitor, tmp_path, capsys):
    assert run(["view", str(tmp_path / "none")]) == 2
    assert run(["view", library.store.url, "--port", "70000"]) == 2
    assert run(["view", library.store.url, "--port", str(visitor.port)]) == 2
    errors = capsys.readouterr().err
    assert "There is no workspace" in errors and "not a port" in errors
    assert "address already in use. Change --port." in errors
