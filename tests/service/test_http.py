"""`pagemill api`, as its clients see it."""

import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import httpx
import pytest
from pypdf import PdfWriter

import pagemill
from pagemill.cli.main import run
from pagemill.errors import ExitCode
from tests.office.making import needs_libreoffice, open_document, paragraph
from tests.support import command
from tests.support.corpus import answer_text, write_pdf
from tests.support.manual import examples
from tests.support.prefect_server import eventually
from tests.support.service import serving
from tests.support.simulator import Reply, Simulator

pytestmark = pytest.mark.slow

KEY = "a-long-secret"


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    return write_pdf(tmp_path_factory.mktemp("service") / "paper.pdf", 1, 2)


@pytest.fixture(scope="module")
def api(pagemill_home, tmp_path_factory):
    flags = "--jobs", tmp_path_factory.mktemp("jobs"), "--max-upload-mb", 1
    with serving(pagemill_home, *flags) as client:
        yield client


def post(client, path, where="/read", **options):
    return client.post(where, files={"file": (path.name, path.read_bytes())}, **options)


def open_upload(client, length, body=b""):
    """A request whose client has sent so much of it."""
    connection = socket.create_connection((client.base_url.host, client.base_url.port))
    head = f"POST /read HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n"
    connection.sendall(head.encode() + body)
    return connection


def test_an_upload_becomes_markdown_blocks_or_chunks(api, paper):
    expected = pagemill.read(paper)
    found = post(api, paper).json()
    assert (found["source"], found["text"], found["doubts"]) == ("paper.pdf", expected.text, [])
    assert api.post("/read", content=paper.read_bytes()).json()["text"] == expected.text
    blocks = post(api, paper, params={"format": "blocks", "pages": "2"}).json()
    assert "text" not in blocks and {tuple(x["pages"]) for x in blocks["blocks"]} == {(2,)}
    chunks = post(api, paper, params={"format": "chunks", "chunk_size": 200}).json()["chunks"]
    assert [chunk["text"] for chunk in chunks] == list(expected.chunks(200).text)
    assert 'pagemill_requests_total{route="/read",status="200"}' in api.get("/metrics").text


def test_open_webuis_request_gets_a_passage_for_each_page(api, paper):
    """As its ExternalDocumentLoader sends it, and reads the answer."""
    headers = {"Content-Type": "application/pdf", "X-Filename": quote("año 1.pdf")}
    headers |= {"Authorization": "Bearer unused", "X-OpenWebUI-User-Name": "someone"}
    passages = api.put("/process", content=paper.read_bytes(), headers=headers).json()
    assert [(x["metadata"]["source"], x["metadata"]["page"]) for x in passages] == [
        ("año 1.pdf", 0),
        ("año 1.pdf", 1),
    ]
    assert all(len(passage["page_content"]) > 100 for passage in passages)


@pytest.mark.parametrize("where", ["/read", "/jobs"])
def test_a_bad_file_gets_its_cause_and_a_path_is_never_followed(api, paper, where):
    for body, cause in [
        (b"", "empty"),
        (str(paper).encode(), "not a PDF"),
        (b"%PDF-1.7", "truncated"),
    ]:
        answer = api.post(where, files={"file": ("list.txt", body)})
        assert (answer.status_code, answer.json()["detail"][:10]) == (422, "list.txt: ")
        assert cause in answer.json()["detail"]


@needs_libreoffice
def test_an_office_file_is_read_at_once_or_as_a_job(api, tmp_path):
    (path := tmp_path / "a.odt").write_bytes(open_document("text", paragraph("It opens at seven.")))
    assert post(api, path).json()["text"].strip() == "It opens at seven."
    job = post(api, path, "/jobs").headers["Location"]
    eventually(lambda: api.get(job).json()["expires"], 120)
    assert api.get(f"{job}/result").json()["text"].strip() == "It opens at seven."


def test_a_password_opens_an_upload(api, paper, tmp_path):
    writer = PdfWriter(clone_from=paper)
    writer.encrypt(password := "sésame%20", algorithm="AES-256")
    writer.write(locked := tmp_path / "locked.pdf")
    assert "give X-Password" in post(api, locked).json()["detail"]
    for spelling in (quote(password), password.encode()):
        assert post(api, locked, headers={"X-Password": spelling}).status_code == 200


def test_a_parameter_that_would_have_no_effect_is_refused(api, paper):
    assert "takes pages, format" in post(api, paper, params={"page": 2}).json()["detail"]
    assert post(api, paper, "/jobs", params={"pages": 2}).status_code == 422
    assert post(api, paper, data={"pages": "2"}).status_code == 422


def test_a_large_upload_is_refused_before_it_is_sent_or_as_it_passes_the_limit(api):
    with open_upload(api, 2 << 20) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    assert api.post("/read", content=iter([b"x" * (1 << 19)] * 3)).status_code == 413


@pytest.mark.parametrize("headers", [{"Origin": "https://example.org"}, {"Host": "example.org"}])
def test_without_a_key_a_web_page_is_refused(api, paper, headers):
    assert post(api, paper, headers=headers).status_code == 403


def test_another_address_needs_a_key(capsys, monkeypatch):
    monkeypatch.delenv("PAGEMILL_SERVICE_KEY", raising=False)
    assert run(["api", "--listen", "0.0.0.0:0"]) == ExitCode.USAGE
    assert "PAGEMILL_SERVICE_KEY" in capsys.readouterr().err


def test_the_manuals_requests_work(api, paper):
    _, *requests = examples("service.md", "sh")
    script = "".join(requests).replace("http://127.0.0.1:4290", str(api.base_url))
    printed = subprocess.check_output(["sh", "-ec", script], cwd=paper.parent, text=True)
    chunks, end = json.JSONDecoder().raw_decode(printed)
    progress, result = map(json.loads, printed[end:].splitlines())
    assert chunks["chunks"] and (progress["state"], progress["pages_done"]) == ("done", 2)
    assert result == post(api, paper).json()
    assert api.get(f"/jobs/{progress['id']}").status_code == 404


def test_the_openapi_file_is_true_and_the_key_guards_all_but_its_page(pagemill_home, tmp_path):
    with serving(pagemill_home, "--jobs", tmp_path / "jobs", key=KEY) as api:
        page = httpx.get(f"{api.base_url}/docs").text
        assert "swagger" in page and "//" not in page.partition("<body>")[0]
        assert httpx.get(f"{api.base_url}/metrics").status_code == 401
        line = [sys.executable, "-m", "schemathesis.cli", "run", f"{api.base_url}/openapi.json"]
        line += ["--header", f"Authorization: Bearer {KEY}", "--max-examples", "15", "--seed", "1"]
        # No schema can say which bytes are a PDF, or which text names pages.
        line += ["--exclude-checks", "positive_data_acceptance"]
        done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:]


def test_overload_is_refused_and_a_client_that_leaves_stops_its_work(
    pagemill_home, paper, tmp_path, capfd
):
    with (
        Simulator(script=lambda *_: Reply(hang=True)) as server,
        serving(
            pagemill_home, "--server", server.url, "--max-uploads", 1, "--jobs", tmp_path
        ) as api,
    ):
        with open_upload(api, paper.stat().st_size, paper.read_bytes()):
            eventually(lambda: server.running == 2)
            busy = post(api, paper)
            assert (busy.status_code, busy.headers["Retry-After"]) == (429, "5")
        eventually(lambda: server.aborted == 2)
        server.script = None
        assert answer_text(1, 2) in post(api, paper).json()["text"]
    assert "Traceback" not in capfd.readouterr().err
    named = {"flows": {"name": {"any_": ["api"]}}}
    runs = pagemill_home.api("POST", "/flow_runs/filter", named)
    assert "COMPLETED" in {run["state_type"] for run in runs}


def test_uploads_and_a_run_keep_to_one_limit(pagemill_home, paper, tmp_path):
    shared = "--gpu-tag", "uploads", "--gpu-limit", 4
    with (
        Simulator(seconds=0.4) as server,
        serving(pagemill_home, "--server", server.url, "--jobs", tmp_path / "jobs", *shared) as api,
    ):
        long = write_pdf(tmp_path / "long.pdf", 2, 2000, sparse=True)
        batch = command.start(
            pagemill_home, tmp_path / "out", "--pdfs", long, "--server", server.url, *shared
        )
        try:
            eventually(lambda: server.running == 4)
            with ThreadPoolExecutor(3) as threads:
                answers = list(threads.map(lambda _: post(api, paper).json(), range(3)))
            assert batch.poll() is None
        finally:
            batch.terminate()
            batch.communicate()
    assert all(answer_text(1, 2) in answer["text"] for answer in answers)
    assert server.peak_in_flight == 4


def test_a_job_outlives_a_kill_can_be_cancelled_and_expires(pagemill_home, tmp_path):
    def state(api, job):
        return api.get(f"/jobs/{job}").json()

    long, other = (write_pdf(tmp_path / f"{n}.pdf", n, 6) for n in (1, 2))
    jobs = tmp_path / "jobs"
    with Simulator(script=lambda page, *_: Reply(hang=page[1] > 4)) as server:
        flags = "--server", server.url, "--jobs", jobs, "--job-hours", 0.002
        with serving(pagemill_home, *flags) as api:
            kept, cancelled = (post(api, pdf, "/jobs").json()["id"] for pdf in (long, other))
            eventually(lambda: [state(api, x)["pages_done"] for x in (kept, cancelled)] == [4, 4])
            assert api.get(f"/jobs/{kept}/result").status_code == 409
            assert api.delete(f"/jobs/{cancelled}").status_code == 204
            assert (server.aborted, [x.name for x in jobs.glob("job-*")]) == (2, [kept])
            eventually(
                lambda: sum(x.read_bytes().count(b'"page"') for x in jobs.rglob("*.seg")) >= 4
            )
            api.process.kill()
        server.script = None
        with serving(pagemill_home, *flags) as api:
            eventually(lambda: state(api, kept)["state"] == "done")
            assert answer_text(1, 6) in api.get(f"/jobs/{kept}/result").json()["text"]
            eventually(lambda: not list(jobs.glob("job-*")))
            assert api.get(f"/jobs/{kept}").status_code == 404
    assert [server.answered[1, page] for page in range(1, 7)] == [1] * 6
