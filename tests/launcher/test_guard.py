"""The key guards every address of vLLM but /health, and Pagemill's own requests still pass."""

import asyncio
import importlib
import socket
from pathlib import Path

import aiohttp
import pytest
import uvicorn
import yaml
from fastapi import FastAPI, WebSocket
from fastapi.responses import PlainTextResponse

from pagemill.common import loopback
from pagemill.serving.client import Client
from pagemill.serving.launcher import program

DEPLOYMENTS = Path(__file__).parents[2] / "deployments"
GAUGES = "vllm:num_requests_running 3\nvllm:num_requests_waiting 1\n"


@pytest.fixture
async def port(monkeypatch):
    """Of an application that answers everything, with the middleware added as vLLM adds it."""
    monkeypatch.setenv("VLLM_API_KEY", "the key")
    monkeypatch.syspath_prepend(program.GUARD_FOLDER)
    module, name = program.GUARD_ARGUMENTS[1].rsplit(".", 1)
    app = FastAPI()
    app.add_middleware(getattr(importlib.import_module(module), name))
    app.add_route("/{path:path}", lambda _: PlainTextResponse(GAUGES), ["GET", "POST", "OPTIONS"])

    @app.websocket("/socket")
    async def accept(connection: WebSocket):
        await connection.accept()

    server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="on"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        yield listener.getsockname()[1]
        server.should_exit = True
        await serving


async def test_only_health_answers_without_the_key(port):
    paths = ["/invocations", "/metrics", "/tokenize", "/docs", "/health/x", "/x/health", "/"]
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as session:
        for given in ("", "Bearer", "Bearer the ke", "Basic the key", "Bearer é", "bearer the key"):
            for method, path in ((m, p) for m in ("GET", "POST", "OPTIONS") for p in paths):
                async with session.request(method, path, headers={"Authorization": given}) as reply:
                    assert (reply.status == 401) == (given != "bearer the key")
        with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
            await session.ws_connect("/socket")
    assert await asyncio.to_thread(loopback.answers, port, "/health", 60)

    client = Client(f"http://127.0.0.1:{port}/v1", "the key")
    load = await client.load()
    await client.close()
    assert (load.running, load.waiting) == (3, 1)


def test_compose_loads_the_same_middleware():
    service = yaml.safe_load((DEPLOYMENTS / "compose.yaml").read_text())["services"]["vllm"]
    assert "=".join(program.GUARD_ARGUMENTS) in service["command"]
    mounts = {volume.split(":")[1]: volume.split(":")[0] for volume in service["volumes"]}
    mounted = DEPLOYMENTS / mounts[service["environment"]["PYTHONPATH"]]
    assert mounted.resolve() == program.GUARD_FOLDER.resolve()
