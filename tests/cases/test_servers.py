"""What a server does wrong costs no page anything, and a wrong set-up stops the run."""

import asyncio
import logging
import socket
import time

import pytest

from pagemill.errors import ServerUnavailable, SetupError
from tests.support.command import documents, pages
from tests.support.corpus import answer_text
from tests.support.reading import rows
from tests.support.runs import convert, markdown
from tests.support.simulator import MODEL, Reply, Simulator


def assert_first_try(table, count):
    assert table[["status", "engine", "attempts"]].values.tolist() == [["ok", "vlm", 1]] * count


def assert_all_pending(workspace):
    assert set(documents(workspace).status) == {"pending"}
    assert pages(workspace).empty
    assert not markdown(workspace)
    assert not list(workspace.glob("state/pages/*/*/*"))


@pytest.mark.parametrize("overflow", ["429", "503", "stream"])
async def test_refusals_slow_the_run_and_spend_no_attempt(read, pdf, overflow):
    options = {"max_queue": 0, "overflow": overflow, "retry_after": 0.1, "metrics": False}
    with Simulator(slots=2, seconds=0.2, **options) as server:
        document = await read(pdf(pages=16), server=server.url, max_page_retries=1)
    assert_first_try(rows(document), 16)
    assert 0 < server.rejected < 16


async def test_retry_after_is_honoured(read, pdf, server):
    times = []

    def script(page, attempt, body):
        times.append(time.monotonic())
        return Reply(status=429, retry_after=1) if attempt == 1 else None

    server.script = script
    await read(pdf(pages=1), server=server.url)
    assert times[1] - times[0] >= 1


async def test_an_outage_is_a_pause(read, pdf, server):
    server.script = lambda page, n, _: server.go_down(1) if (page, n) == ((1, 6), 1) else None
    document = await read(pdf(pages=16), server=server.url, max_page_retries=1)
    assert_first_try(rows(document), 16)
    assert server.requests[1, 6] == 2


async def test_a_spell_of_500s_is_a_pause(read, pdf, server):
    calls = iter(range(1000))
    server.script = lambda *_: Reply(status=500) if 4 <= next(calls) < 14 else None
    document = await read(pdf(pages=20), server=server.url, max_page_retries=1)
    assert_first_try(rows(document), 20)


@pytest.mark.parametrize("count", [1, 12])
async def test_nothing_but_500s_ends_with_the_inputs_pending(workspace, pdf, server, count):
    server.script = lambda *_: Reply(status=500, message="CUDA error")
    with pytest.raises(ServerUnavailable, match="CUDA error"):
        await convert(workspace, pdf(pages=count), server=server.url, max_server_ready_timeout=2)
    assert_all_pending(workspace)


@pytest.mark.parametrize("model", [MODEL, None])
async def test_a_server_that_never_comes_leaves_the_inputs_pending(workspace, pdf, model):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(ServerUnavailable, match="no connection"):
            await convert(workspace, pdf(), server=url, model=model, max_server_ready_timeout=0.5)
    assert_all_pending(workspace)


@pytest.mark.parametrize("count", [1, 12])
@pytest.mark.parametrize(
    "poison", [Reply(status=500), Reply(die=True), Reply(hang=True)], ids=["500", "kills", "hangs"]
)
async def test_a_page_that_breaks_the_server_is_singled_out(read, pdf, server, poison, count):
    server.restart_seconds = 0.1
    server.script = lambda page, *_: poison if page == (1, 1) else None
    settings = {"max_page_retries": 2} | ({"request_timeout": 0.15} if poison.hang else {})
    document = await read(pdf(pages=count), server=server.url, **settings)
    table = rows(document)
    assert list(table.status) == ["fallback"] + ["ok"] * (count - 1)
    assert "fails on this page" in table.reason[0]
    assert set(table.attempts[1:]) <= {1}
    assert server.crashes <= 4


async def test_several_pages_that_kill_the_engine_are_each_singled_out(read, pdf, server):
    server.restart_seconds = 0.1
    server.script = lambda page, *_: Reply(die=page is not None and page.page > 1)
    document = await read(pdf(pages=4), server=server.url)
    assert list(rows(document).status) == ["ok"] + ["fallback"] * 3


async def test_a_slow_page_is_not_blamed_for_the_crashes_that_it_meets(read, pdf, server):
    def script(page, attempt, body):
        if page == (1, 1):
            exposed.append(server.crashes)
            return Reply(seconds=1)
        return Reply(seconds=0.1, die=bool(page) and attempt == 1 and server.crashes in exposed)

    exposed, server.script, server.restart_seconds = [], script, 0.3
    document = await read(pdf(pages=30), server=server.url, max_concurrent_requests=3)
    assert_first_try(rows(document), 30)
    assert server.crashes >= 3


async def test_a_gateways_passing_404_is_a_pause(read, pdf, server):
    calls = iter(range(1000))
    server.script = lambda *_: Reply(status=404) if 2 <= next(calls) < 4 else None
    document = await read(pdf(pages=5), server=server.url, max_concurrent_requests=1)
    assert_first_try(rows(document), 5)


async def test_a_provider_that_starts_to_refuse_everything_stops_the_run(workspace, pdf, server):
    calls = iter(range(1000))
    server.script = lambda *_: Reply(status=400, message="no credit") if next(calls) > 1 else None
    with pytest.raises(SetupError, match="no credit"):
        await convert(workspace, pdf(pages=30), server=server.url, max_concurrent_requests=1)
    assert list(documents(workspace).status) == ["pending"]


async def test_requests_at_a_server_that_stays_down_go_to_another(read, pdf, server):
    def freeze(page, attempt, body):  # it keeps its connections, and fails its health check
        frozen.dead = len(frozen.bodies) == 3
        return Reply(status=500) if frozen.dead else Reply(hang=True)

    with Simulator(script=freeze) as frozen:
        urls = [frozen.url, server.url]
        document = await read(pdf(pages=24), server=urls, request_timeout=1)
    assert_first_try(rows(document), 24)
    assert frozen.dead


async def test_a_request_that_is_never_answered_is_sent_again(read, pdf, server):
    server.script = lambda page, n, _: Reply(hang=True) if (page, n) == ((1, 2), 1) else None
    document = await read(pdf(), server=server.url, request_timeout=1)
    assert_first_try(rows(document), 3)
    assert server.requests[1, 2] == 2


async def test_a_slow_but_live_server_is_left_to_work(read, pdf):
    # Each page, and each wait in the queue, takes longer than the time-out.
    with Simulator(slots=1, seconds=2, chunk_seconds=0.05) as server:
        await read(pdf(pages=2), server=server.url, request_timeout=1.5)
    assert list(server.requests.values()) == [1, 1]


async def test_a_stream_that_breaks_off_is_not_taken_for_an_answer(read, pdf, server):
    server.script = lambda _, attempt, body: Reply(drop=attempt == 1)
    document = await read(pdf(pages=1), server=server.url)
    assert document.text == answer_text(1, 1)


@pytest.mark.parametrize("lists_models", [True, False])
async def test_a_bad_key_stops_the_run(workspace, pdf, lists_models):
    with Simulator(api_key="right", models=lists_models) as server:
        with pytest.raises(SetupError, match="API key"):
            await convert(workspace, pdf(), server=server.url, api_key="wrong")
        assert_all_pending(workspace)
        await convert(workspace, server=server.url, api_key="right")
    assert_first_try(pages(workspace), 3)


async def test_a_key_that_the_server_repeats_is_hidden(read, pdf, server):
    server.script = lambda *_: Reply(status=403, message="the key sk-hush has expired")
    with pytest.raises(SetupError, match=r"the key \*\*\* has expired"):
        await read(pdf(), server=server.url, api_key="sk-hush")


async def test_a_wrong_model_name_lists_the_right_ones(workspace, pdf, server):
    with pytest.raises(SetupError, match=f"It serves: {MODEL}"):
        await convert(workspace, pdf(), server=server.url, model="olmocr-typo")
    assert not server.bodies
    assert_all_pending(workspace)


@pytest.mark.parametrize("count", [1, 60])
@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(raw="!" * 400, finish="length"), "junk"),
        (Reply(status=400, message="not a multimodal model"), "multimodal"),
    ],
)
async def test_no_page_can_succeed(workspace, pdf, server, reply, cause, count):
    server.script = lambda *_: reply
    with pytest.raises(SetupError, match=cause):
        await convert(workspace, pdf(pages=count), server=server.url)
    assert len(server.requests) < 30
    assert_all_pending(workspace)


async def test_many_hard_pages_are_not_a_broken_set_up(read, pdf, server):
    server.script = lambda page, *_: Reply(finish="length") if page else None
    document = await read(pdf(pages=8), server=server.url, max_page_retries=2)
    assert list(rows(document).status) == ["fallback"] * 8


async def test_loopback_is_reached_past_a_proxy(workspace, pdf, server, monkeypatch):
    with Simulator() as proxy:
        monkeypatch.delenv("no_proxy", raising=False)
        monkeypatch.delenv("NO_PROXY", raising=False)
        monkeypatch.setenv("HTTP_PROXY", proxy.url.removesuffix("/v1"))
        await convert(workspace, pdf(), server=server.url)
    assert (len(server.bodies), len(proxy.bodies)) == (3, 0)


@pytest.mark.parametrize("version", [None, "0.35.0"])
async def test_a_provider_that_refuses_vllms_own_fields(read, pdf, version):
    with Simulator(strict_fields=True, version=version, metrics=False, health=False) as server:
        document = await read(pdf(), server=server.url, max_page_retries=1)
    assert_first_try(rows(document), 3)


async def test_pages_go_where_there_is_room_and_a_dead_server_rejoins(read, pdf, caplog):
    caplog.set_level(logging.INFO)
    with Simulator(slots=1, seconds=0.3) as small, Simulator(slots=6, seconds=0.3) as large:
        large.go_down(1.5)
        document = await read(pdf(pages=60, sparse=True), server=[large.url, small.url])
    assert_first_try(rows(document), 60)
    assert len(large.answered) > len(small.answered) > 0
    assert len(large.answered) + len(small.answered) == 60


async def test_one_stalled_page_holds_up_no_other_document(workspace, pdf, server):
    server.script = lambda page, *_: Reply(hang=page == (1, 1))
    files = [pdf(number, pages=1, sparse=True) for number in range(1, 51)]
    run = asyncio.create_task(convert(workspace, *files, server=server.url, pages_per_group=5))
    while len(markdown(workspace)) < 49:
        assert not run.done()
        await asyncio.sleep(0.05)
    assert "1.md" not in markdown(workspace)
    run.cancel()
    await asyncio.wait([run])
