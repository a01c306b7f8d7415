"""The simulated scheduler beside a real vLLM, and the window against both.

    vllm serve MODEL --block-size 32 --num-gpu-blocks-override 256 --no-enable-prefix-caching \\
        --max-model-len 6144
    python -m benchmarks.burst http://127.0.0.1:8000/v1 MODEL

The requests are text with answers of set lengths, so a CPU will do. They go all at once, and then
through Pagemill's window.
"""

import asyncio
import re
import sys
import time
from collections.abc import Awaitable, Callable

import aiohttp

from benchmarks.harness import print_table
from benchmarks.load import Row
from pagemill.common.concurrency import in_background
from pagemill.serving.client import Client
from pagemill.serving.fleet import Fleet
from pagemill.serving.replies import Answer
from pagemill.serving.request import IMAGE_URL, Dialect, Request
from pagemill.settings import Settings
from tests.support.gpu import Card, Engine, Sequence, answer_tokens

REQUESTS, PROMPT_WORDS, MEAN_ANSWER = 120, 290, 160
Send = Callable[[Request], Awaitable[Answer]]


def request(number: int) -> Request:
    async def nothing() -> bytes:
        return b"-"

    message = {"role": "user", "content": f"{number:03}" + " tide" * PROMPT_WORDS}
    # The client must put an image somewhere, and vLLM ignores this field.
    fields = {"messages": [message], "user": IMAGE_URL, "ignore_eos": True}
    return Request(fields | {"max_tokens": answer_tokens(number, MEAN_ANSWER)}, nothing, image=b"-")


async def metric(url: str, pattern: str) -> float:
    async with aiohttp.request("GET", url.removesuffix("/v1") + "/metrics") as response:
        return float(re.findall(pattern, await response.text())[0])


async def play(url: str, send: Send) -> tuple[Row, list[Answer]]:
    async def watch() -> None:
        while True:
            running.append(await metric(url, r"\nvllm:num_requests_running\S* (\S+)"))
            await asyncio.sleep(0.5)

    counter, running = r"\nvllm:num_preemptions_total\S* (\S+)", list[float]()
    before, began = await metric(url, counter), time.monotonic()
    async with in_background(watch()):
        answers = await asyncio.gather(*(send(request(number)) for number in range(REQUESTS)))
    seconds, preemptions = time.monotonic() - began, await metric(url, counter) - before
    row = {"Most running": int(max(running)), "Preemptions": int(preemptions)}
    return row | {"Seconds": round(seconds)}, answers


def simulated(cache: int, answers: list[Answer]) -> Row:
    engine, most = Engine(Card(cache, 0, 0, 0)), 0
    engine.waiting += (Sequence(each.input_tokens, each.output_tokens) for each in answers)
    while engine.in_flight:
        engine.step()
        most = max(most, len(engine.running))
    return {"Most running": most, "Preemptions": engine.preemptions, "Seconds": ""}


async def measure(url: str, model: str) -> list[Row]:
    client, dialect = Client(url, None), Dialect(model)

    async def at_once(each: Request) -> Answer:
        async with await client.post(dialect.encode(each)[0]) as response:
            return await client.read(response, lambda _: None)

    blocks, size = [await metric(url, rf'\b{x}="(\d+)"') for x in ("num_gpu_blocks", "block_size")]
    burst, answers = await play(url, at_once)
    await client.close()
    fleet = Fleet(
        model, Settings(server=[url]), None, slots=None, probe=lambda: request(0), launch=None
    )
    async with in_background(fleet.run()):
        windowed, _ = await play(url, lambda each: fleet.complete(each, urgent=False))
    return [
        {"Server": "Simulated", "Client": "All at once"} | simulated(int(blocks * size), answers),
        {"Server": "vLLM", "Client": "All at once"} | burst,
        {"Server": "vLLM", "Client": "The window"} | windowed,
    ]


if __name__ == "__main__":
    print_table(asyncio.run(measure(*sys.argv[1:])))
