"""A proxy that records a model's answers, and plays them back when it is asked the same again.

A real model on a CPU takes a minute a page. Behind this, a benchmark pays for each request once.
"""

import hashlib
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
from aiohttp import web

_EVENT_STREAM = {"Content-Type": "text/event-stream"}
# Stands for the rest of an answer that the client cut short as a loop.
_LEAST_LOOP = 1000  # tokens
_CUT = b'\n\ndata: {"choices": [{"delta": {}, "finish_reason": "repetition"}]}\n\n'


class _Recorder:
    def __init__(self, server: str, folder: Path, session: aiohttp.ClientSession) -> None:
        self._root, self._folder, self._session = server.removesuffix("/v1"), folder, session

    async def complete(self, request: web.Request) -> web.StreamResponse:
        body = await request.json()
        question = json.dumps([body["messages"], body.get("temperature")])
        path = self._folder / f"{hashlib.sha256(question.encode()).hexdigest()[:32]}.sse"
        is_probe = body.get("max_tokens") == 1
        if path.exists() and not is_probe:
            return web.Response(body=path.read_bytes(), headers=_EVENT_STREAM)
        async with self._session.post(self._root + request.path, json=body) as answer:
            if answer.status != 200:
                return web.Response(status=answer.status, body=await answer.read())
            response, events = web.StreamResponse(headers=_EVENT_STREAM), b""
            try:
                await response.prepare(request)
                async for line in answer.content:
                    await response.write(line)
                    events += line
            except ConnectionResetError:
                if events.count(b"data:") < _LEAST_LOOP:  # the run was stopped
                    return response
                events += _CUT
            if not is_probe:
                path.write_bytes(events)
            return response


@asynccontextmanager
async def recording(server: str, folder: Path) -> AsyncIterator[str]:
    """Gives the proxy's URL. The server is needed only for a request that is not in the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()) as session:
        app = web.Application(client_max_size=1 << 28)
        app.router.add_post("/v1/chat/completions", _Recorder(server, folder, session).complete)
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            yield f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
        finally:
            await runner.cleanup()
