"""One document with no workspace: from any source, as a run reads it, and safely."""

import asyncio
import io
import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pypdf
import pytest

import pagemill
from pagemill.api import background
from pagemill.errors import DocumentError, ServerUnavailable, SetupError
from tests.cpu.drawing import HARBOUR, Page
from tests.sources.making import zipped
from tests.support.corpus import answer_text, page_text, write_pdf
from tests.support.prefect_server import eventually
from tests.support.runs import convert, markdown
from tests.support.simulator import MODEL, Reply, Simulator


@pytest.fixture
def pdf(tmp_path):
    return write_pdf(tmp_path / "in" / "1.pdf", 1, 3)


@pytest.fixture
def own_processes():
    """The page processes that this test's calls have started."""
    background.stop()
    others = set(psutil.Process().children())
    yield lambda: set(psutil.Process().children()) - others
    background.stop()


@pytest.fixture
def command(tmp_path):
    def run(*arguments, expect=0, **options):
        (temporary := tmp_path / "temporary").mkdir(exist_ok=True)
        folders = {"PAGEMILL_HOME": str(temporary / "home"), "TMPDIR": str(temporary)}
        done = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "pagemill", "read", *map(str, arguments)],
            env=os.environ | folders,
            capture_output=True,
            timeout=240,
            **options,
        )
        lines = done.stderr.decode().splitlines()
        imported = {x.rpartition("|")[2].strip() for x in lines if x.startswith("import time:")}
        said = [line for line in lines if not line.startswith("import time:")]
        assert done.returncode == expect, said
        assert "pagemill.engines.reader" in imported
        assert not imported & {"prefect", "pandas", "numpy", "pypdfium2"}
        assert not list(temporary.iterdir())
        return done.stdout.decode(), said

    return run


def words(*numbers):
    return [word for number in numbers for word in page_text(1, number).split()]


async def test_every_kind_of_source_gives_the_same_text(read, pdf):
    text = (await read(pdf)).text
    assert text.split() == words(1, 2, 3)
    handler = partial(SimpleHTTPRequestHandler, directory=pdf.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as web, pdf.open("rb") as file:
        threading.Thread(target=web.serve_forever, daemon=True).start()
        site, data = f"http://127.0.0.1:{web.server_port}", pdf.read_bytes()
        for source in str(pdf), data, bytearray(data), io.BytesIO(data), file, f"{site}/1.pdf?a=b":
            assert (await read(source)).text == text
        with pytest.raises(pagemill.PagemillError, match=r"absent\.pdf: missing") as raised:
            await read(f"{site}/absent.pdf?token=hush")
        web.shutdown()
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize("pages", ["2-", [3, 2], range(2, 9), {2, 3}])
async def test_only_the_pages_that_are_asked_for(read, pdf, pages):
    document = await read(pdf, pages)
    assert ([page.number for page in document.pages], document.text.split()) == (
        [2, 3],
        words(2, 3),
    )


@pytest.mark.parametrize("with_model", [False, True])
async def test_it_gives_what_a_run_gives(read, in_process, tmp_path, with_model):
    writer = pypdf.PdfWriter(clone_from=write_pdf(path := tmp_path / "1.pdf", 1, 3))
    writer.add_outline_item(title="Document 1 page 2", page_number=1)
    writer.insert_blank_page(index=2)
    writer.write(path)
    with Simulator(script=lambda page, *_: answer_text(*page).rpartition("\n\n")[0]) as server:
        settings = {"server": server.url} if with_model else {}
        document = await read(path, **settings)
        await convert(tmp_path / "out", path, **settings)
    assert "# " in document.text
    assert document.text == markdown(tmp_path / "out")["1.md"]
    chunks = pagemill.open_workspace(tmp_path / "out").chunks(size=500)
    assert list(document.chunks(500).text) == list(chunks.text)


@pytest.mark.parametrize(
    ("source", "settings", "cause"),
    [
        (b"", {}, "document: the file is empty"),
        (b"<html>Sign in</html>", {}, "an HTML page"),
        ("absent.pdf", {}, "absent.pdf: missing"),
        (".", {}, "is a directory"),
        ("", {}, "no path"),
        ("%PDF-1.4\0", {}, "as bytes"),
        (io.StringIO("%PDF"), {}, "binary mode"),
        (7, {}, "binary mode"),
        (bytes(3 << 20), {"max_file_mb": 1}, "--max-file-mb"),
        (None, {"max_file_pages": 2}, "--max-file-pages"),
        (None, {"pages": 4}, "ends at page 3, before those asked for"),
        (None, {"pages": 0}, "counting from 1"),
        (None, {"export": "chunks"}, "a setting of a run"),
        (None, {"chunk_size": 100}, "the document's `chunks"),
        (None, {"sever": "a:1"}, "Did you mean server"),
        (None, {"model": "some/model"}, "needs --server"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isprintable() else "",
)
async def test_bad_input_raises_with_its_cause(read, pdf, source, settings, cause):
    with pytest.raises(pagemill.PagemillError, match=cause):
        await read(pdf if source is None else source, **settings)


async def test_a_password_opens_a_file_for_that_call_alone(read, pdf):
    writer = pypdf.PdfWriter(clone_from=pdf)
    writer.encrypt("sesame", "boss", algorithm="RC4-128")
    writer.write(pdf)
    assert (await read(pdf, password=["wrong", "sesame"])).text.split() == words(1, 2, 3)
    with pytest.raises(pagemill.PagemillError, match="password"):
        await read(pdf)


async def test_a_broken_page_and_missing_pages_are_doubts(read, tmp_path):
    data = write_pdf(tmp_path / "1.pdf", 1, 8).read_bytes()
    broken = await read(data.replace(b"5 0 R 7 0 R", b"5 0 R 0 0 R"))
    assert [(number, doubt.kind) for number, doubt in broken.doubts] == [(2, "failed")]
    cut = await read(data[: len(data) // 2])
    assert cut.doubts[-1][1].kind == "damage" and "truncated" in cut.pages[-1].reason


def test_calls_from_many_threads_share_the_processes_and_the_window(tmp_path, own_processes):
    files = [write_pdf(tmp_path / f"{number}.pdf", number, 2) for number in range(1, 17)]
    with Simulator(slots=8, seconds=0.1) as server, ThreadPoolExecutor(16) as threads:
        settings = {"server": server.url, "processes": 2, "max_concurrent_requests": 3}
        texts = [each.text for each in threads.map(partial(pagemill.read, **settings), files)]
        pagemill.read(files[0], processes=2)
        assert (len(own_processes()), server.peak_in_flight) == (2, 3)
    assert texts == [f"{answer_text(n, 1)}\n\n{answer_text(n, 2)}" for n in range(1, 17)]


def test_a_crashed_page_process_is_replaced_and_an_idle_one_ends(pdf, own_processes, monkeypatch):
    text = pagemill.read(pdf, processes=1).text
    (first,) = own_processes()
    first.send_signal(signal.SIGKILL)
    monkeypatch.setattr(background, "IDLE_SECONDS", 0.1)
    assert pagemill.read(pdf, processes=1).text == text
    eventually(lambda: not own_processes())


def test_a_file_that_keeps_crashing_its_process_is_an_error(pdf, own_processes, monkeypatch):
    class Aborts:
        def __init__(self, *_):
            pass

        def __reduce__(self):
            return os._exit, (134,)

    with monkeypatch.context() as patch, pytest.raises(pagemill.PagemillError, match="crashed"):
        patch.setattr("pagemill.engines.reader.Inspect", Aborts)
        pagemill.read(pdf)
    assert pagemill.read(pdf).text


def test_a_call_after_a_failed_one_starts_afresh(pdf, own_processes):
    with Simulator(script=lambda *_: Reply(status=500)) as server:
        settings = {"server": server.url, "max_server_ready_timeout": 1}
        with pytest.raises(ServerUnavailable):
            pagemill.read(pdf, **settings)
        server.script = lambda *_: Reply(status=401)
        with pytest.raises(SetupError, match="key"):
            pagemill.read(pdf, **settings)
        server.script = None
        assert [page.model for page in pagemill.read(pdf, **settings).pages] == [MODEL] * 3


async def test_cancelling_frees_what_the_call_held(tmp_path, pdf, own_processes):
    with Simulator(slots=2, script=lambda page, *_: Reply(hang=page.document == 2)) as server:
        long = write_pdf(tmp_path / "2.pdf", 2, 60, sparse=True).read_bytes()
        for _ in range(2):
            call = asyncio.create_task(pagemill.aread(long, server=server.url))
            await asyncio.to_thread(eventually, lambda: server.waiting)
            call.cancel()
            await asyncio.to_thread(eventually, lambda: not server.in_flight)
        assert not (await pagemill.aread(pdf, server=server.url)).doubts


def test_a_forked_child_reads_with_processes_of_its_own(pdf):
    program = (
        "import multiprocessing, pagemill, sys\n"
        "def length(path): return len(pagemill.read(path).text)\n"
        "first = length(sys.argv[1])\n"
        "with multiprocessing.get_context('fork').Pool(1) as pool:\n"
        "    print(pool.map(length, sys.argv[1:]) == [first] == [length(sys.argv[1])])"
    )
    done = subprocess.run([sys.executable, "-c", program, pdf], capture_output=True, timeout=240)
    assert (done.stdout, done.stderr) == (b"True\n", b"")


def test_the_command_prints_the_text_and_leaves_no_file(command, pdf):
    text, said = command("-", "--pages", "2-3", input=pdf.read_bytes())
    assert (text.split(), said) == (words(2, 3), [])
    lines, _ = command(pdf, "--format", "chunks", "--chunk-size", "400")
    chunks = [json.loads(line) for line in lines.splitlines()]
    assert [word for chunk in chunks for word in chunk["text"].split()] == words(1, 2, 3)
    assert max(len(chunk["text"]) for chunk in chunks) <= 400


def test_the_command_keeps_doubts_and_errors_off_standard_output(command, tmp_path):
    page = Page().text(72, 396, "1,250.00").paragraph(72, 200, HARBOUR).text(73, 396, "975.00")
    page.canvas.save()
    output, said = command("-", "--format", "json", input=page.file.getvalue())
    found = json.loads(output)
    (doubt,) = found["doubts"]
    assert said == [f"page 1: {doubt['reason']}"]
    assert doubt["box"] == pytest.approx([0.118, 0.49, 0.175, 0.502], abs=0.005)
    first = found["blocks"][0]
    assert found["text"][first["start"] : first["end"]] == first["text"] == HARBOUR
    output, said = command("-", input=b"plain words", expect=3)
    assert (output, len(said), "not a PDF" in said[0]) == ("", 1, True)


@pytest.mark.parametrize("name", ["post.eml", "papers.zip"])
def test_an_archive_or_an_e_mail_is_referred_to_a_run(tmp_path, name):
    with pytest.raises(DocumentError, match="no such file"):
        pagemill.read(tmp_path / name)
    (tmp_path / name).write_bytes(zipped([("a.pdf", b"%PDF-1.4")]) if "zip" in name else b"To: a")
    with pytest.raises(DocumentError, match="whose documents `pagemill convert` reads"):
        pagemill.read(tmp_path / name)


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_output_that_is_cut_short_is_an_error(tmp_path, pdf, unbuffered):
    limited = ["sh", "-c", 'ulimit -f 1; exec "$@" > text.md', "sh"]
    done = subprocess.run(
        [*limited, sys.executable, "-B", "-m", "pagemill", "read", pdf],
        env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
        cwd=tmp_path,
        capture_output=True,
    )
    assert done.stderr == b"pagemill: The output cannot be written: File too large.\n"
    assert done.returncode == 1


def test_an_interrupt_ends_the_command_while_it_waits_for_input(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-m", "pagemill", "read", "-"],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        eventually(lambda: list(tmp_path.glob("*/files/input")))
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (130, b"Interrupted.\n")
    assert not list(tmp_path.iterdir())
