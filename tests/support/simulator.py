"""A simulated vLLM on loopback, which reads the stamped pages of `corpus`.

    with Simulator(slots=8, seconds=0.05, script=script) as server:
        convert(..., server=server.url)
    assert server.answered[document, page] == 1

`script(page, attempt, body)` sees each admitted request: `page` is `(document, page)`, or None for
an image without a stamp, and `attempt` counts that page's admitted requests from 1. It returns a
`Reply`, a string of Markdown, or None for the right answer. Any option may be changed while the
server runs; use `set_slots` for the slots.
"""

import asyncio
import base64
import json
import math
import socket
import struct
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from aiohttp import web

from pagemill.engines.vlm.sanity import TEST_TEXT, render_test_page
from tests.support import wire
from tests.support.answers import INVENTED, Reply, generate, in_format, tokens
from tests.support.batch import Batch
from tests.support.corpus import answer_text, read_stamp

__all__ = ["MODEL", "Reply", "Simulator"]

MODEL = "allenai/olmOCR-2-7B-1025-FP8"
PROMPT_TOKENS = 1200
PAGE_TOKENS = 400  # a loop takes as long as so many pages as it has this many tokens
PREFILL_SHARE = 0.2


@dataclass(kw_only=True, eq=False)
class Simulator:
    slots: int = 16
    seconds: float | Callable = 0.02  # a request's time in a slot, or a function of its page
    model: str = MODEL
    script: Callable | None = None
    api_key: str | None = None
    port: int = 0
    version: str | None = "0.35.0"  # None: no /version
    metrics: bool = True
    health: bool = True
    models: bool = True
    strict_fields: bool = False  # refuse vLLM's own request fields, as a hosted provider may
    gauge_lag: float = 0.05  # seconds between the engine's steps, at which the gauges move
    max_model_len: int = 16384
    max_queue: int | None = None  # most requests waiting; more are refused
    overflow: str = "503"  # how: "429" (with Retry-After), "503", or "stream" (a 503 in a 200)
    retry_after: float = 1
    crash_at: int | None = None  # the engine dies when this many requests wait
    restart_seconds: float = 0.5  # how long a dead engine's server stays down
    on_crash: Callable | None = None  # called with "overload" or "script", instead of a restart
    chunk_seconds: float = 0.25  # time between a stream's chunks
    stream_tokens: int | None = None  # instead: each answer comes in so many tokens, a chunk each
    stream_interval: bool = True  # whether a request's field of that name joins those chunks
    listed: tuple[str, ...] | None = None  # a server that is not vLLM, and the names that it lists
    metrics_seconds: float = 0  # how long /metrics takes
    copies: int = 1  # data-parallel ranks, over which the gauges are spread

    def __post_init__(self):
        self.batch = Batch(self.slots)
        self.requests = Counter()  # page -> admitted requests
        self.answered = Counter()  # page -> whole answers, delivered with finish reason "stop"
        self.bodies = []  # every request, with its image's URL cut to the media type
        self.gets = Counter()  # path -> GET requests
        self.chunks = 0  # of text, over all streams
        self.rejected = self.crashes = self.aborted = 0
        self.dead = False
        self._gauges = (0, 0)
        self._work = set()

    url = property(lambda self: f"http://127.0.0.1:{self.port}/v1")
    running = property(lambda self: self.batch.running)
    waiting = property(lambda self: self.batch.waiting)
    in_flight = property(lambda self: self.batch.in_flight)
    peak_waiting = property(lambda self: self.batch.peak_waiting)
    peak_in_flight = property(lambda self: self.batch.peak_in_flight)
    # The next three cover the time from the first request's arrival to the last one's end.
    mean_waiting = property(lambda self: self.batch.waiting_seconds / (self.batch.seconds or 1))
    busy_share = property(lambda self: self.batch.busy_seconds / (self.batch.slot_seconds or 1))
    useful_share = property(lambda self: self.batch.useful_seconds / (self.batch.slot_seconds or 1))

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._call(self._start())
        return self

    def __exit__(self, *_):
        self._call(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def set_slots(self, slots):
        self.slots = slots
        self._loop.call_soon_threadsafe(self.batch.resize, slots)

    def go_down(self, seconds):
        """Cut every connection and refuse new ones for so long. Returns at once."""
        outage = self._outage(seconds)
        if threading.current_thread() is self._thread:
            self._spawn(outage)
        else:
            self._call(self._unplug())
            self._loop.call_soon_threadsafe(self._spawn, outage)

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def _spawn(self, coroutine):
        task = self._loop.create_task(coroutine)
        self._chores.add(task)
        task.add_done_callback(self._chores.discard)

    async def _start(self):
        app = web.Application(client_max_size=1 << 28)
        app.router.add_post("/v1/chat/completions", self._complete)
        app.router.add_post("/openai/deployments/{name}/chat/completions", self._azure)
        app.router.add_get("/{name:.*}", self._describe)
        self._runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, keepalive_timeout=5
        )
        await self._runner.setup()
        self._chores, self._outages = set(), 0
        await self._listen()
        self._spawn(self._step())

    async def _stop(self):
        await self._unplug()
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()
        await self._runner.cleanup()

    async def _listen(self):
        listener = socket.create_server(("127.0.0.1", self.port), backlog=4096)
        self.port = listener.getsockname()[1]
        self._listener = await self._loop.create_server(
            self._runner.server, sock=listener, backlog=4096
        )

    async def _unplug(self):
        self._listener.close()
        for connection in self._runner.server.connections:
            if connection.transport:
                connection.transport.abort()

    async def _outage(self, seconds, after=0):
        self._outages += 1
        await asyncio.sleep(after)
        await self._unplug()
        await asyncio.sleep(seconds)
        self._outages -= 1
        if not self._outages:
            self.dead = False
            await self._listen()

    async def _step(self):
        while True:
            self._gauges = (self.running, self.waiting)
            await asyncio.sleep(self.gauge_lag or 1)

    def _crash(self, cause):
        """As in vLLM: requests in flight and new ones get a 500, then the server goes away."""
        if self.dead:
            return
        self.dead = True
        self.crashes += 1
        for work in self._work:
            work.cancel()
        if self.on_crash:
            self.on_crash(cause)
        else:
            self._spawn(self._outage(self.restart_seconds, after=0.05))

    def _authorized(self, request):
        return not self.api_key or request.headers.get("Authorization") == f"Bearer {self.api_key}"

    async def _describe(self, request):
        self.gets[request.path] += 1
        match request.path:
            case "/v1/models" if not self._authorized(request):
                return wire.unauthorized()
            case "/v1/models" if self.listed is not None:
                return web.json_response({"data": [{"id": name} for name in self.listed]})
            case "/v1/models" if self.models:
                return wire.models(self.model, self.max_model_len)
            case "/health" if self.health:
                return web.Response(status=503 if self.dead else 200)
            case "/version" if self.version and self.listed is None:
                return web.json_response({"version": self.version})
            case "/metrics" if self.metrics:
                await asyncio.sleep(self.metrics_seconds)
                return self._metrics()
        return web.json_response({"detail": "Not Found"}, status=404)

    def _metrics(self):
        gauges = self._gauges if self.gauge_lag else (self.running, self.waiting)
        return wire.metrics(self.model, *gauges, self.slots, self.copies)

    async def _azure(self, request):
        if "api-version" not in request.query or request.headers.get("api-key") != self.api_key:
            return web.json_response({"error": {"message": "Resource not found"}}, status=404)
        return await self._complete(request)

    async def _complete(self, request):
        if not self._authorized(request):
            return wire.unauthorized()
        body = json.loads(await request.read())
        images = wire.take_images(body)
        self.bodies.append(body)
        answer = wire.Answer(request, body, PROMPT_TOKENS, self.stream_tokens)
        if refusal := wire.refusal(body, images, self):
            return await answer.fail(*refusal)
        if self.dead:
            return await answer.fail(500, wire.ENGINE_DEAD)
        if self.max_queue is not None and len(self._work) >= self.slots + self.max_queue:
            self.rejected += 1
            if self.overflow == "429":
                return await answer.fail(429, "Too many requests", retry_after=self.retry_after)
            return await answer.fail(503, wire.BUSY, in_stream=self.overflow == "stream")
        try:
            image = base64.b64decode(images[0]) if images else b""
            stamp = read_stamp(image) if images else None
        except (OSError, ValueError):
            return await answer.fail(400, "Failed to load image: cannot identify image file")

        page = stamp.id if stamp else None
        self.requests[page] += 1
        reply = self.script(page, self.requests[page], body) if self.script else None
        reply = reply if isinstance(reply, Reply) else Reply(text=reply)
        if reply.status:
            return await answer.fail(
                reply.status, reply.message, reply.retry_after, reply.in_stream
            )
        work = asyncio.create_task(self._run(answer, stamp, _or_test_page(reply, image)))
        self._work.add(work)
        work.add_done_callback(self._work.discard)
        try:
            return await work
        except (asyncio.CancelledError, ConnectionError):
            if self.dead and request.transport and not asyncio.current_task().cancelling():
                return await answer.fail(500, wire.ENGINE_DEAD)
            self.aborted += 1
            raise asyncio.CancelledError from None

    async def _run(self, answer, stamp, reply):
        page = stamp.id if stamp else None
        await answer.open()
        if self.crash_at is not None and self.in_flight + 1 - self.slots >= self.crash_at:
            self._crash("overload")
        async with self.batch.slot():
            started = time.monotonic()
            if reply.die:
                self._crash("script")
            if reply.hang or self.dead:
                await asyncio.Event().wait()
            while reply.until and not reply.until():
                await asyncio.sleep(0.05)
            room = self.max_model_len - PROMPT_TOKENS
            text, finish = generate(self._text(stamp, reply), reply, answer.body, room)
            seconds = self.seconds if reply.seconds is None else reply.seconds
            seconds = seconds(page) if callable(seconds) else seconds
            first = started + reply.delay + seconds * PREFILL_SHARE
            decoding = seconds * (1 - PREFILL_SHARE)
            count = max(1, round(decoding / self.chunk_seconds))
            if self.stream_tokens:
                interval = answer.body.get("stream_interval", 1) if self.stream_interval else 1
                count = math.ceil(self.stream_tokens / interval)
            if reply.loop:
                pages = max(1, tokens(text) // PAGE_TOKENS)
                decoding, count = decoding * pages, count * pages
            if answer.streams:
                await asyncio.sleep(first - time.monotonic())
                await answer.write(text[:1], first=True)
                rest = text[1:]
                for index in range(count):
                    await asyncio.sleep(first + decoding * (index + 1) / count - time.monotonic())
                    if reply.drop and index >= count // 2:
                        break
                    cuts = (len(rest) * index // count, len(rest) * (index + 1) // count)
                    await answer.write(rest[slice(*cuts)])
                    self.chunks += 1
            else:
                await asyncio.sleep(first + decoding - time.monotonic())
            if reply.drop:
                answer.request.transport.abort()
                raise ConnectionResetError
            if finish == "stop":
                self.answered[page] += 1
                if page is None or self.answered[page] == 1:
                    self.batch.useful_seconds += time.monotonic() - started
        return await answer.finish(text, finish)

    def _text(self, stamp, reply):
        if reply.raw is not None:
            return reply.raw
        rotation = reply.rotation
        if rotation is None:
            rotation = stamp.turn if stamp else 0
        text = reply.text
        if text is None:
            text = answer_text(*stamp.id, stamp.sparse) if stamp else INVENTED
        return in_format(self.model, text, rotation=rotation)


def _or_test_page(reply, image):
    """Like a sound model, it reads Pagemill's own test page, unless the script says otherwise."""
    width, height = struct.unpack(">II", image[16:24]) if image.startswith(b"\x89PNG") else (0, 0)
    is_test_page = 0 < width == height * 3 // 4 and image == render_test_page(height)
    return replace(reply, text=TEST_TEXT) if is_test_page and reply.text is None else reply
