"""What keeps a page cheap for the event loop and the server, and what says which limit binds."""

import asyncio
import json
import random
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from pagemill.serving.client import Pacing, read_events
from pagemill.serving.fleet import Bottlenecks, Slots
from tests.serving.fleets import fleet_of, request
from tests.support.answers import INVENTED
from tests.support.simulator import Simulator


@pytest.mark.parametrize(("version", "most_chunks"), [("0.35.0", 40), ("0.11.0", 640)])
async def test_a_chunk_a_token_is_neither_asked_for_nor_woken_for(version, most_chunks):
    reads = []
    with Simulator(version=version, stream_tokens=640, seconds=1) as server:
        async with fleet_of(server) as fleet:
            answer = await fleet.complete(request(cutoff=reads.append))
    assert answer.text.endswith(INVENTED)
    assert server.chunks == most_chunks
    assert len(reads) < 320


def test_chunks_and_pauses_grow_with_the_answers_but_never_look_like_silence():
    usual, impatient, slow = Pacing(300), Pacing(3), Pacing(300)
    assert usual.stream_interval == 16
    usual.answered(1500, 30)
    impatient.answered(1500, 30)
    slow.answered(100, 100)
    assert [each.stream_interval for each in (usual, impatient, slow)] == [250, 16, 16]
    assert usual.pause_after(events=50, seconds=1) == 1.5
    assert impatient.pause_after(events=50, seconds=1) == 0.1
    assert usual.pause_after(events=10, seconds=25) == usual.pause_after(2, 0) == 0


@pytest.mark.parametrize("seed", range(20))
async def test_events_are_the_same_however_the_stream_is_cut(seed):
    chance = random.Random(seed)
    sent = [{"text": chance.choice(["é", "\ndata: x", "[DONE]", "\u2028"])} for _ in range(30)]
    end = chance.choice(["\n\n", "\r\n\r\n", "\n\n: keep-alive\n\n"])
    lines = [f"data:{' ' * (seed % 2)}{json.dumps(each, ensure_ascii=False)}" for each in sent]
    data = end.join([*lines, "data: [DONE]", ""]).encode()
    cuts = [0, *sorted(chance.sample(range(1, len(data)), 40)), len(data)]
    pieces = map(data.__getitem__, map(slice, cuts, cuts[1:]))

    async def readany():
        return next(pieces, b"")

    content = SimpleNamespace(readany=readany)
    response = SimpleNamespace(content_type="text/event-stream", content=content, connection=None)
    events = [event async for read in read_events(response, Pacing(300)) for event in read]
    assert list(map(json.loads, events)) == sent


async def test_a_slow_scrape_is_not_repeated_soon():
    with Simulator(metrics_seconds=0.3, seconds=1, copies=8) as server:
        async with fleet_of(server) as fleet:
            began = asyncio.get_running_loop().time()
            await fleet.complete(request())
            assert server.gets["/metrics"] <= 1 + (asyncio.get_running_loop().time() - began) / 3
            (endpoint,) = fleet._endpoints
            assert endpoint.window.limit == min(8 * 1600, endpoint.max_sockets)


class OneSlot(Slots):
    waiting = 0

    def __init__(self):
        self._lock = asyncio.Lock()

    @asynccontextmanager
    async def hold(self):
        self.waiting += 1
        async with self._lock:
            self.waiting -= 1
            yield


@pytest.mark.parametrize("flag", ["--gpu-limit", "--max-concurrent-requests"])
async def test_the_limit_that_idles_the_server_is_named_once(flag, monkeypatch, caplog):
    monkeypatch.setattr("pagemill.serving.fleet._PERIOD_SECONDS", 0)
    options = {"slots": OneSlot()} if flag == "--gpu-limit" else {"max_concurrent_requests": 1}
    with Simulator(seconds=0.3) as server:
        async with fleet_of(server, **options) as fleet:
            await asyncio.gather(*(fleet.complete(request()) for _ in range(5)))
    (message,) = caplog.messages
    assert flag in message


def test_a_limit_that_binds_only_at_times_is_not_named():
    bottlenecks = Bottlenecks()
    assert not any(bottlenecks.sample(now, "limit" if now % 3 else None) for now in range(100))
    assert [now for now in range(100, 300) if bottlenecks.sample(now, "limit")] == [120]
