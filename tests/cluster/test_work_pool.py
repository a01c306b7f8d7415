"""Workers, a coordinator, S3 and Prefect on PostgreSQL, each a process of its own."""

import io
import json
import signal

import pandas as pd
import psutil
import pytest

import pagemill
from tests.support.corpus import answer_text, write_pdf
from tests.support.prefect_server import eventually
from tests.support.simulator import Simulator

pytestmark = pytest.mark.slow

OPEN = {"SCHEDULED", "PENDING", "RUNNING"}


def upload(s3, folder, documents, pages):
    bucket = s3.bucket()
    for number in range(documents):
        pdf = write_pdf(folder / f"{number}.pdf", number, pages, sparse=True)
        s3.put(f"{bucket}/in/{number}.pdf", pdf.read_bytes())
    return bucket


def conversion(bucket, server, *more):
    inputs = ["--pdfs", f"{bucket}/in/"]
    return [f"{bucket}/out", *inputs, "--server", server.url, "--processes", 1, *more]


def texts(s3, bucket):
    """The source and the text of each Dolma record."""
    lines = s3.get(f"{bucket}/out/results/output_000000.jsonl").splitlines()
    return [(r["metadata"]["Source-File"], r["text"]) for r in map(json.loads, lines)]


def test_two_workers_convert_a_corpus_while_one_is_killed(cluster, s3, tmp_path):
    documents, pages, limit = 4, 12, 9
    bucket = upload(s3, tmp_path, documents, pages)
    s3.put(f"{bucket}/in/copy.pdf", (tmp_path / "0.pdf").read_bytes())
    s3.put(f"{bucket}/in/broken.pdf", b"not a PDF")
    workers = cluster.workers(2)

    def pause_halfway(page, attempt, body):
        if server.requests.total() == documents * pages // 2:
            server.set_slots(0)

    def every_answer_is_saved():
        ok = pagemill.open_workspace(f"{bucket}/out").summary().pages["ok"]
        return not server.running and ok == server.answered.total()

    with Simulator(slots=64, seconds=1, script=pause_halfway) as server:
        coordinator = cluster.start(*conversion(bucket, server, "--gpu-limit", limit))
        eventually(lambda: server.slots == 0)
        eventually(every_answer_is_saved, every=1)
        saved = list(server.answered)
        victim = eventually(lambda: next(filter(is_sending(server), workers), None))
        victim.signal_all(signal.SIGKILL)
        server.set_slots(64)
        output = coordinator.wait(expect=3)

    assert "was lost" in output
    assert server.peak_in_flight <= limit
    rows = pd.read_parquet(io.BytesIO(s3.get(f"{bucket}/out/documents.parquet")))
    assert sorted(rows.status) == ["done"] * (documents + 1) + ["failed"]
    numbers = {f"{bucket}/in/{n}.pdf": n for n in range(documents)} | {f"{bucket}/in/copy.pdf": 0}
    records = texts(s3, bucket)
    assert sorted(source for source, _ in records) == sorted(numbers)
    for source, text in records:
        assert all(answer_text(numbers[source], n + 1, sparse=True) in text for n in range(pages))
    # Only what was in flight at the kill can be answered twice.
    assert server.answered.total() - documents * pages <= limit
    assert {server.answered[page] for page in saved} == {1}
    eventually(lambda: not OPEN.intersection(cluster.batch_states()))
    assert set(cluster.batch_states()) == {"COMPLETED", "CRASHED"}


def is_sending(server):
    def check(worker):
        for child in psutil.Process(worker.process.pid).children():
            ports = [c.raddr.port for c in child.net_connections() if c.raddr]
            if ports.count(server.port) > 1:  # one is for the gauges
                return True
        return False

    return check


def test_batches_never_outlive_or_overlap_their_coordinator(cluster, s3, tmp_path):
    bucket = upload(s3, tmp_path, 3, 1)
    with Simulator(seconds=600, api_key="right") as server:
        command = conversion(bucket, server, "--pages-per-group", 1)
        key = {"PAGEMILL_API_KEY": "right"}
        first = cluster.start(*command, **key)
        eventually(lambda: f"pagemill worker --work-pool {cluster.pool}" in first.output)
        cluster.workers(1, **key)
        eventually(lambda: server.in_flight == 2)

        first.signal_all(signal.SIGKILL)
        first.process.wait()
        second = cluster.start(*command, **key)
        eventually(lambda: sum(server.requests.values()) == 4 and server.in_flight == 2)
        assert server.peak_in_flight == 2
        eventually(lambda: cluster.batch_states().count("CANCELLED") == 3)

        second.process.send_signal(signal.SIGINT)
        second.wait(expect=130)
        eventually(lambda: cluster.batch_states() == ["CANCELLED"] * 6)
        assert server.in_flight == 0
        limit = cluster.server.api("GET", f"/v2/concurrency_limits/tag:{cluster.pool}")
        assert limit["active_slots"] == 0

        server.api_key = "changed"
        output = cluster.start(*command, PAGEMILL_API_KEY="changed").wait(expect=1)
        assert "failed:" in output
        assert "key" in output.partition("failed:")[2]
        rows = pd.read_parquet(io.BytesIO(s3.get(f"{bucket}/out/documents.parquet")))
        assert list(rows.status) == ["pending"] * 3
