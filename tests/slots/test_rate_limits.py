"""How often a run asks Prefect about its limit. A stand-in plays the client of Prefect Cloud."""

import asyncio

import httpx
import pytest

from pagemill.common import clock
from pagemill.orchestration.slots.limit import Limit
from pagemill.orchestration.slots.per_task import PerTaskSlots
from pagemill.orchestration.slots.shares import LimitState


class Refusing:
    """In place of Prefect's client. It makes no connection."""

    def __init__(self, status, **headers):
        self.calls, self._status, self._headers = 0, status, headers

    async def request(self, method, path, **options):
        self.calls += 1
        request = httpx.Request(method, f"http://127.0.0.1{path}")
        httpx.Response(self._status, headers=self._headers, request=request).raise_for_status()


async def calls_in(seconds, client):
    slots = PerTaskSlots(Limit(client, "gpu"), LimitState("id", 8, 0), None)
    following = asyncio.create_task(slots.follow_limit())
    await asyncio.sleep(seconds)
    slots.stop(RuntimeError())
    await following
    return client.calls


async def test_a_run_is_silent_until_retry_after_has_passed(monkeypatch):
    assert await calls_in(1.2, Refusing(429, **{"Retry-After": "30"})) == 1

    limit = Limit(client := Refusing(429, **{"Retry-After": "30"}), "gpu")
    for now, calls in (0, 1), (29, 1), (31, 2):
        monkeypatch.setattr(clock, "now", lambda now=now: now)
        with pytest.raises(httpx.HTTPStatusError):
            await limit.read()
        assert client.calls == calls


async def test_a_run_polls_less_on_cloud(monkeypatch):
    monkeypatch.setattr("pagemill.orchestration.cloud.is_cloud", lambda: True)
    assert await calls_in(1.2, Refusing(503)) == 1
