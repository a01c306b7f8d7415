"""The events of a streamed reply, read in few and large pieces.

Waking for a chunk costs ten times more than parsing it, and most servers send one for each token.
So vLLM is asked for longer chunks, and a socket that still delivers often is left unread for a
while, during which the kernel collects its chunks.
"""

import asyncio
import re
from collections.abc import AsyncGenerator

import aiohttp

from pagemill.common import clock
from pagemill.serving.replies import Fault

_MAX_BYTES = 16 << 20  # of a reply that is not streamed, or of one event
_DATA = re.compile(rb"\ndata: *(?!\[DONE\])(\S.*)")

_EVENTS_WORTH_A_PAUSE = 3  # pausing costs about as much as waking twice
_MIN_EVENTS = 6  # fewer show no rate: a stream opens with several at once
_PAUSE_SHARE = 0.05  # of a typical answer's time; its end is noticed half as late on average
_MIN_PAUSE, _MAX_PAUSE = 0.02, 2.0
_MIN_INTERVAL, _MAX_INTERVAL = 16, 256  # tokens; a loop is noticed up to so much later
_MAX_CHUNK_SECONDS = 5.0
_TIMEOUT_SHARE = 1 / 30  # of --request-timeout: no gap that we cause may pass for silence
_SMOOTHING = 0.1


class Pacing:
    """How coarsely one server's streams can be read, learnt from its answers. No I/O."""

    def __init__(self, request_timeout: float) -> None:
        self._longest_gap = _TIMEOUT_SHARE * request_timeout
        self._seconds = 0.0  # from a typical answer's first token to its last
        self._tokens = 0.0

    def answered(self, tokens: int, seconds: float) -> None:
        weight = _SMOOTHING if self._seconds else 1
        self._seconds += weight * (seconds - self._seconds)
        self._tokens += weight * (tokens - self._tokens)

    @property
    def stream_interval(self) -> int:
        """The tokens to ask for in each chunk."""
        tokens_per_second = self._tokens / self._seconds if self._seconds else 0
        tokens = int(tokens_per_second * min(_MAX_CHUNK_SECONDS, self._longest_gap))
        return min(max(tokens, _MIN_INTERVAL), _MAX_INTERVAL)

    def pause_after(self, events: int, seconds: float) -> float:
        """How long to leave unread a stream that has brought so many events in so many seconds."""
        pause = max(_PAUSE_SHARE * max(seconds, self._seconds), _MIN_PAUSE)
        pause = min(pause, _MAX_PAUSE, self._longest_gap)
        is_worthwhile = events >= _MIN_EVENTS and events * pause >= _EVENTS_WORTH_A_PAUSE * seconds
        return pause if is_worthwhile else 0


async def read_events(
    response: aiohttp.ClientResponse, pacing: Pacing
) -> AsyncGenerator[list[bytes], None]:
    """The events that each read completes. A reply that is not a stream is one event."""
    is_stream = response.content_type == "text/event-stream"
    rest, count, began = b"", 0, None
    while data := await response.content.readany():
        rest += data
        if len(rest) > _MAX_BYTES:
            raise Fault(f"the reply is larger than {_MAX_BYTES >> 20} MB")
        if not is_stream:
            continue
        lines, _, rest = rest.rpartition(b"\n")
        if not (events := _DATA.findall(b"\n" + lines)):
            continue
        yield events
        count += len(events)
        now = clock.now()
        began = began or now
        if pause := pacing.pause_after(count, now - began):
            await _leave_unread(response, pause)
    if not is_stream:
        yield [rest]


async def _leave_unread(response: aiohttp.ClientResponse, seconds: float) -> None:
    transport = response.connection and response.connection.transport
    if not transport:  # the reply is complete, and its connection is back in the pool
        return
    transport.pause_reading()
    try:
        await asyncio.sleep(seconds)
    finally:
        if not transport.is_closing():
            transport.resume_reading()
