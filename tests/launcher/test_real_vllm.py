"""Opt-in: a real vLLM and a real model, on a GPU or, in some minutes, on the CPU.

PAGEMILL_TEST_VLLM=/path/to/vllm pytest -s tests/launcher/test_real_vllm.py
"""

import os
import threading
import time

import psutil
import pytest
from reportlab.pdfgen.canvas import Canvas

from pagemill.serving.launcher import keeper
from tests.support import command
from tests.support.prefect_server import eventually

VLLM = os.environ.get("PAGEMILL_TEST_VLLM")
OPTIONS = (
    "--model ibm-granite/granite-docling-258M --request-timeout 900 --max-concurrent-requests 1 "
    "--dtype float32 --enforce-eager --max-num-seqs 2 --skip-mm-profiling "
    "--gpu-memory-utilization 0.3"
)
TEXTS = {
    "Harbour Report": "The ferry leaves the harbour at nine every morning.",
    "Garden Notes": "Seven apple trees were planted beside the old wall.",
}


def write_page(path, title, sentence):
    canvas = Canvas(str(path), pagesize=(612, 150))  # the model pays for each square of it
    canvas.setFont("Helvetica-Bold", 18)
    canvas.drawString(72, 95, title)
    canvas.setFont("Helvetica", 12)
    canvas.drawString(72, 60, sentence)
    canvas.save()


@pytest.mark.skipif(not VLLM, reason="set PAGEMILL_TEST_VLLM to a real vllm")
@pytest.mark.timeout(2400)
def test_real_pages_are_read_across_a_kill_of_the_engine(own_home, tmp_path):
    workspace, pdfs = tmp_path / "workspace", tmp_path / "pdfs"
    pdfs.mkdir()
    for title, sentence in TEXTS.items():
        write_page(pdfs / f"{title}.pdf", title, sentence)
    seen, began = set(), time.monotonic()

    def server():
        records = own_home.path.glob("vllm/*/processes.json")
        now = {process for record in records for process in keeper.recorded(record)}
        seen.update(now)
        return now

    def tell(line):
        print(f"[{time.monotonic() - began:4.0f} s] {line.rstrip()}", flush=True)

    def until(condition):
        eventually(lambda: (server(), condition() or run.poll() is not None)[1], 1100, every=0.5)

    run = command.start(
        own_home,
        *(workspace, "--pdfs", pdfs, "--vllm-command", VLLM, *OPTIONS.split()),
        environment={"VLLM_CPU_KVCACHE_SPACE": "1"},
    )
    relay = threading.Thread(target=lambda: [tell(line) for line in run.stdout])
    relay.start()
    try:
        until(lambda: any(workspace.glob("markdown/**/*.md")))
        (engine,) = (process for process in server() if "EngineCor" in process.name())
        engine.kill()
        tell("The test has killed the engine.")
        until(lambda: False)
    finally:
        run.terminate()
        relay.join()

    assert run.wait() == 0
    pages = command.pages(workspace)
    print(pages[["status", "engine", "attempts", "input_tokens", "output_tokens", "seconds"]])
    assert list(zip(pages.status, pages.engine, strict=True)) == [("ok", "vlm")] * len(TEXTS)
    for title, sentence in TEXTS.items():
        (markdown,) = workspace.glob(f"markdown/**/{title}.md")
        tell(repr(text := markdown.read_text()))
        assert title in text
        assert sentence in text
    assert any(own_home.path.glob("vllm/*/vllm.previous.log")), "it was not restarted"
    left = [p for p in seen if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]
    tell(f"{len(left)} of the server's {len(seen)} processes are left.")
    assert not left
