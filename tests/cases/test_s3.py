"""The real command, with its inputs and its workspace on a real S3 server."""

import io
import itertools
import json
import signal

import pandas as pd
import pytest

from pagemill import open_workspace
from tests.support.command import finish, pagemill, start
from tests.support.corpus import answer_text
from tests.support.prefect_server import eventually
from tests.support.s3 import s3  # noqa: F401
from tests.support.simulator import Reply

pytestmark = pytest.mark.slow


def test_a_long_document_is_resumed_from_another_machine(pagemill_home, s3, pdf, server):  # noqa: F811
    bucket, requests = s3.bucket(), itertools.count(1)
    s3.put(f"{bucket}/in/long.pdf", pdf(pages=100, sparse=True).read_bytes())
    server.script = lambda *_: Reply(hang=next(requests) > 80)
    arguments = f"{bucket}/out", "--pdfs", f"{bucket}/in/", "--server", server.url
    arguments += "--target-longest-image-dim", 400, "--export", "pdf", "chunks"
    first = start(pagemill_home, *arguments)
    eventually(lambda: len(server.answered) == 80)
    eventually(lambda: open_workspace(arguments[0]).summary().pages["ok"] == 80)
    assert '"ok": 80' in pagemill(pagemill_home, "status", arguments[0], "--json")
    first.send_signal(signal.SIGKILL)
    finish(first, expect=-9)
    lock = json.loads(s3.get(f"{bucket}/out/state/lock.json"))
    lock["holder"]["host"] = "another-machine"
    s3.put(f"{bucket}/out/state/lock.json", json.dumps(lock).encode())

    server.script = None
    output = pagemill(pagemill_home, *arguments)
    assert "on another-machine" in output
    assert "pagemill worker" in output
    assert list(server.answered.values()) == [1] * 100
    text = "\n\n".join(answer_text(1, page, sparse=True) for page in range(1, 101))
    assert s3.get(f"{bucket}/out/markdown/in/long.md").decode() == text
    assert json.loads(s3.get(f"{bucket}/out/results/output_000000.jsonl"))["text"] == text
    table = pd.read_parquet(io.BytesIO(s3.get(f"{bucket}/out/documents.parquet")))
    assert list(table.status) == ["done"]
    assert s3.get(f"{bucket}/out/pdf/in/long.pdf") == s3.get(f"{bucket}/in/long.pdf")
    chunks = pd.read_parquet(io.BytesIO(s3.get(f"{bucket}/out/chunks.parquet/part-000000.parquet")))
    assert " ".join(chunks.text).split() == text.split()
