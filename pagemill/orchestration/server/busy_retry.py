"""ASGI middleware that tries a request again when SQLite was busy.

A transaction that reads and then writes fails at once if another has written in between. Prefect
answers 503, at which its client waits two seconds and its UI gives up. With
`--slots per-task`, about one request for a slot in five meets this.
"""

import asyncio
from collections.abc import Sequence
from functools import partial

import httpx
from starlette.types import ASGIApp, Message, Receive, Scope, Send

PAUSES = (0.01, 0.03, 0.1, 0.3)
# In a fast run, task runs and events are being written most of the time. No request waits for
# pruning, so it can try until it finds a gap.
_UPKEEP_PAUSES = (0.05,) * 200


def upkeep_transport(app: ASGIApp) -> httpx.ASGITransport:
    """For the server's own calls, which stay in its process and so do not count as use."""
    retrying = partial(retry_when_busy, app, pauses=_UPKEEP_PAUSES)
    return httpx.ASGITransport(retrying, raise_app_exceptions=False)


async def retry_when_busy(
    app: ASGIApp, scope: Scope, receive: Receive, send: Send, pauses: Sequence[float] = PAUSES
) -> None:
    received: list[Message] = []
    for pause in (*pauses, None):
        attempt = _Attempt(receive, send, received, last=pause is None)
        try:
            await app(dict(scope), attempt.receive, attempt.send)
        except Exception:  # Starlette raises the cause again, after it has answered
            if not attempt.refused:
                raise
        if pause is None or not attempt.refused:
            return
        await asyncio.sleep(pause)


class _Attempt:
    """Replays the request as far as it has been received, and holds back a 503."""

    def __init__(
        self, receive: Receive, send: Send, received: list[Message], *, last: bool
    ) -> None:
        self._receive, self._send = receive, send
        self._received, self._last = received, last
        self._position = 0
        self.refused = False

    async def receive(self) -> Message:
        if self._position == len(self._received):
            self._received.append(await self._receive())
        self._position += 1
        return self._received[self._position - 1]

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.refused = message["status"] == 503 and not self._last
        if not self.refused:
            await self._send(message)
