"""The CPU time that a request costs the coordinator, from its body to its last token.

    python -m benchmarks.request_cost [--requests 400] [--tokens 1500] [--image-kb 40]

Only `pagemill.serving` runs in this process. The simulated server has a process of its own.
"""

import argparse
import asyncio
import multiprocessing
import os
import time

from pagemill.common.concurrency import in_background
from pagemill.engines.vlm.loops import Cutoff
from pagemill.serving.fleet import Fleet
from pagemill.serving.request import IMAGE_URL, Request
from pagemill.settings import Settings
from tests.support.simulator import MODEL, Simulator

SLOTS, SECONDS = 100, 5  # 20 pages a second


def serve(pipe, tokens, honours_interval):
    text = " ".join(str(number % 997) for number in range(tokens))
    options = {"stream_tokens": tokens, "stream_interval": honours_interval}
    with Simulator(slots=SLOTS, seconds=SECONDS, script=lambda *_: text, **options) as server:
        pipe.send(server.url)
        pipe.recv()


async def measure(url, requests, image):
    fleet = Fleet(MODEL, Settings(server=url), None, slots=None, probe=None, launch=None)

    async def render():
        return image

    async def send(count):
        fields = {"messages": [], "user": IMAGE_URL}
        each = (Request(fields, render, Cutoff(1 << 19, lenient=False).check) for _ in range(count))
        await asyncio.gather(*map(fleet.complete, each))

    async with in_background(fleet.run()):
        await send(SLOTS)  # the window opens, and the server's speed is learnt
        began = time.process_time()
        await send(requests)
        return 1000 * (time.process_time() - began) / requests


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=400)
    parser.add_argument("--tokens", type=int, default=1500)
    parser.add_argument("--image-kb", type=int, default=40, help="a sparse page's PNG")
    parser.add_argument("--ignore-interval", action="store_true", help="send a chunk a token")
    options = parser.parse_args()
    ours, theirs = multiprocessing.Pipe()
    arguments = (theirs, options.tokens, not options.ignore_interval)
    multiprocessing.Process(target=serve, args=arguments, daemon=True).start()
    image = os.urandom(1024 * options.image_kb)
    print(f"{asyncio.run(measure(ours.recv(), options.requests, image)):.2f} CPU ms a request")


if __name__ == "__main__":
    main()
