"""A real S3 server that goes away in mid-run, with the inputs and the workspace on it."""

import asyncio
import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from pagemill.errors import WorkspaceError
from pagemill.pipeline import context
from pagemill.settings import Settings
from pagemill.sources import Fetcher, discover
from pagemill.storage import retries
from pagemill.workspace import batches, lock
from pagemill.workspace.store import Store
from tests.support.corpus import answer_text
from tests.support.prefect_server import eventually
from tests.support.runs import convert
from tests.support.s3 import s3  # noqa: F401
from tests.support.simulator import Reply

pytestmark = pytest.mark.slow

FOREVER = 10**9


@pytest.fixture
def bucket(s3, monkeypatch):  # noqa: F811
    monkeypatch.setattr(retries, "PAUSES", (0.05,))
    monkeypatch.setattr(retries, "BLIP_SECONDS", 0.5)
    monkeypatch.setattr(lock, "LEASE_SECONDS", 2)
    monkeypatch.setattr(context, "OVERDUE_SECONDS", 0.2)
    return s3.bucket()


async def until(condition):
    await asyncio.to_thread(eventually, condition)


def run(bucket, server):
    options = {"server": server.url, "target_longest_image_dim": 400}
    return asyncio.create_task(convert(f"{bucket}/out", f"{bucket}/in/", **options))


def kept(home):
    return len(list(home.path.glob("outbox/*")))


async def test_sending_pauses_and_the_run_goes_on(in_process, s3, bucket, pdf, server, monkeypatch):  # noqa: F811
    pages, recorders, requests = 60, [], itertools.count(1)
    for number, count in enumerate([pages, 2, 2], 1):
        s3.put(f"{bucket}/in/{number}.pdf", pdf(number, count, sparse=True).read_bytes())
    enter = context.Recorder.__aenter__
    monkeypatch.setattr(context.Recorder, "__aenter__", lambda s: recorders.append(s) or enter(s))
    released = False

    def script(*_):
        if (number := next(requests)) == 1:
            s3.proxy.inject(503, FOREVER)
        # Until the pause, the server is too busy for more, so the test does not race the run.
        return None if released or number <= 4 else Reply(status=503)

    def failed_heartbeats():
        return sum(path.endswith("lock.json") for _, path in list(s3.proxy.requests))

    server.script = script
    running = run(bucket, server)
    await until(lambda: server.answered and not recorders[0].keeping_up.is_set())
    released, before = True, failed_heartbeats()
    await until(lambda: len(server.answered) > 4 and failed_heartbeats() > before + 20)
    assert len(server.answered) < pages / 2
    s3.proxy.reset()

    assert (await running).exit_code == 0
    assert list(server.answered.values()) == [1] * (pages + 4)
    text = "\n\n".join(answer_text(1, page, sparse=True) for page in range(1, pages + 1))
    assert s3.get(f"{bucket}/out/markdown/in/1.md").decode() == text


async def test_answers_outlive_the_run(in_process, pagemill_home, s3, bucket, pdf, server):  # noqa: F811
    s3.put(f"{bucket}/in/1.pdf", pdf(1, 8, sparse=True).read_bytes())
    requests, before = itertools.count(1), kept(pagemill_home)

    def script(*_):
        if (number := next(requests)) == 1:
            s3.proxy.inject(503, FOREVER)
        return Reply(hang=number > 5)

    server.script = script
    running = run(bucket, server)
    await until(lambda: kept(pagemill_home) == before + 5)
    running.cancel()
    await asyncio.wait([running])

    s3.proxy.reset()
    server.script = None
    assert (await run(bucket, server)).exit_code == 0
    assert list(server.answered.values()) == [1] * 8
    assert kept(pagemill_home) == before


@pytest.mark.parametrize("fault", [503, "lost"])
def test_an_outage_past_the_timeout_is_an_error(s3, bucket, fault):  # noqa: F811
    store = Store(f"{bucket}/out", Settings())
    with store.outlasting_outages(0.3, lambda _: None):
        s3.proxy.inject(fault, FOREVER)
        with pytest.raises(WorkspaceError, match="the same command continues"):
            store.write("a.md", b"text")


def test_inputs_are_listed_and_fetched_after_an_outage(s3, bucket, tmp_path):  # noqa: F811
    s3.put(f"{bucket}/in/a.pdf", b"bytes")
    store, settings = Store(f"{bucket}/out", Settings()), Settings()
    with store.outlasting_outages(600, lambda _: None):
        s3.proxy.inject(503, 6)  # an ordinary call gives up after 2
        [source] = discover([f"{bucket}/in/"], settings, workspace=store, skipped=print)
    with closing(Fetcher(settings, tmp_path, 600)) as fetcher:
        s3.proxy.inject(503, 6)
        assert fetcher.fetch(source).path.read_bytes() == b"bytes"


def test_a_worker_whose_batch_was_taken_back_meanwhile_writes_nothing(s3, bucket, monkeypatch):  # noqa: F811
    store = batches.PermittedStore(f"{bucket}/out", Settings(), "state/batches/1")
    batches.grant(store, store.batch)
    s3.proxy.inject(503, FOREVER, path="late.md")
    with store.outlasting_outages(600, store.fence), ThreadPoolExecutor(1) as pool:
        writing = pool.submit(store.write, "late.md", b"stale")
        eventually(lambda: any("late.md" in path for _, path in s3.proxy.requests))
        batches.revoke(store, store.batch)
        monkeypatch.setattr(batches, "_PERMIT_CACHE_SECONDS", -1)
        with pytest.raises(batches.Recalled):
            writing.result()
