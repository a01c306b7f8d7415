"""Most other tests stand on the simulated server, so its own behaviour is pinned here."""

import asyncio
import base64
import io
import json

import aiohttp
import pypdfium2
import pytest

from tests.support.corpus import answer_text, page_text, read_stamp, write_pdf
from tests.support.simulator import MODEL, Reply, Simulator


def picture(path, page=1, *, side=600, turn=0, kind="PNG"):
    with pypdfium2.PdfDocument(path) as pdf:
        image = pdf[page - 1].render(scale=side / 792).to_pil().rotate(turn, expand=True)
    image.save(encoded := io.BytesIO(), kind)
    return encoded.getvalue()


@pytest.fixture
async def ask(tmp_path):
    url = "data:image/png;base64," + base64.b64encode(
        picture(write_pdf(tmp_path / "a.pdf", 7, 1))
    ).decode("ascii")
    messages = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}]

    async def ask(server, **fields):
        body = {"model": MODEL, "messages": messages} | fields
        async with session.post(f"{server.url}/chat/completions", json=body) as response:
            return response.status, await response.text()

    async with aiohttp.ClientSession() as session:
        yield ask


def events(text):
    return [json.loads(line[6:]) for line in text.splitlines() if line.startswith("data: {")]


@pytest.mark.parametrize(("side", "kind"), [(200, "PNG"), (1288, "PNG"), (1288, "JPEG")])
def test_a_stamp_names_its_page_and_the_turn_that_sets_it_upright(tmp_path, side, kind):
    path = write_pdf(tmp_path / "a.pdf", 54321, 2, sideways=[2])
    for turn in (0, 90, 180, 270):
        upright = read_stamp(picture(path, 1, side=side, turn=turn, kind=kind))
        sideways = read_stamp(picture(path, 2, side=side, turn=turn, kind=kind))
        assert upright == ((54321, 1), False, -turn % 360)
        assert sideways == ((54321, 2), False, (90 - turn) % 360)


def test_the_text_layer_is_the_page_text(tmp_path):
    with pypdfium2.PdfDocument(write_pdf(tmp_path / "a.pdf", 3, 2)) as pdf:
        assert pdf[1].get_textpage().get_text_range().split() == page_text(3, 2).split()


async def test_a_stream_and_a_whole_reply_hold_the_same_answer(ask):
    with Simulator(chunk_seconds=0.005) as server:
        whole = json.loads((await ask(server))[1])
        _, text = await ask(server, stream=True, stream_options={"include_usage": True})
    *chunks, last = events(text)
    content = "".join(chunk["choices"][0]["delta"]["content"] for chunk in chunks)
    assert content == whole["choices"][0]["message"]["content"]
    assert content.endswith(answer_text(7, 1))
    assert last["usage"] == whole["usage"]
    assert server.answered == {(7, 1): 2}


async def test_a_loop_ends_at_the_limit_or_at_the_detector(ask):
    detection = {"max_pattern_size": 20, "min_pattern_size": 1, "min_count": 10}
    with Simulator(seconds=0, script=lambda *_: Reply(loop="again\n")) as server:
        assert '"length"' in (await ask(server, max_tokens=900))[1]
        _, text = await ask(server, repetition_detection=detection)
    assert '"repetition"' in text
    assert text.count("again") == 10


@pytest.mark.parametrize(("overflow", "status"), [("429", 429), ("503", 503), ("stream", 200)])
async def test_a_full_queue_refuses(ask, overflow, status):
    with Simulator(slots=0, max_queue=2, overflow=overflow) as server:
        replies = asyncio.as_completed([ask(server, stream=True) for _ in range(3)])
        refused = await next(replies)
        server.set_slots(1)
        assert [(await reply)[0] for reply in replies] == [200, 200]
    assert (refused[0], '"error"' in refused[1]) == (status, True)
    assert (server.rejected, server.peak_waiting) == (1, 2)


async def test_a_crash_fails_all_in_flight(ask):
    with Simulator(slots=1, seconds=60, crash_at=2, on_crash=lambda _: None) as server:
        replies = await asyncio.gather(*(ask(server, stream=True) for _ in range(3)))
        assert [events(text)[-1]["error"]["code"] for _, text in replies] == [500] * 3
        assert (await ask(server))[0] == 500
    assert (server.crashes, server.in_flight) == (1, 0)


async def test_the_server_returns_after_an_outage(ask):
    with Simulator() as server:
        server.go_down(3600)
        with pytest.raises(aiohttp.ClientConnectionError):
            await ask(server)
    with Simulator() as server:
        server.go_down(0.1)
        while not server.answered:
            await asyncio.gather(ask(server), asyncio.sleep(0.1), return_exceptions=True)


async def test_a_disconnect_frees_the_slot(ask):
    script = lambda page, attempt, body: Reply(hang=attempt == 1)  # noqa: E731
    with Simulator(slots=1, script=script) as server:
        stuck = asyncio.create_task(ask(server, stream=True))
        while not server.running:
            await asyncio.sleep(0.01)
        stuck.cancel()
        assert (await ask(server))[0] == 200
    assert server.aborted == 1
