"""A clock for time-outs, which stands still while this process is stopped or the machine sleeps.

`time.monotonic` goes on during Ctrl-Z, so after `fg` every time-out would expire at once, and
blame a page or a server that had no chance to answer. Leases, which others time, must not use this.
"""

import asyncio
import os
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_TICK_SECONDS = 0.2
_LONGEST_GAP = 0.5  # between ticks; the process is taken not to have run for the rest of it


class _Clock:
    def __init__(self) -> None:
        started = time.monotonic()
        self._last_tick = (started, started)  # by the monotonic clock, and by this one
        threading.Thread(target=self._tick, name="pagemill-clock", daemon=True).start()

    def read(self) -> float:
        ticked_at, reading = self._last_tick
        return reading + min(time.monotonic() - ticked_at, _LONGEST_GAP)

    def _tick(self) -> None:
        while True:
            time.sleep(_TICK_SECONDS)
            (ticked_at, reading), current = self._last_tick, time.monotonic()
            self._last_tick = current, reading + min(current - ticked_at, _LONGEST_GAP)


_clock: _Clock | None = None


def now() -> float:
    """Seconds from an arbitrary start, counting only those in which this process could run."""
    global _clock
    _clock = _clock or _Clock()
    return _clock.read()


@asynccontextmanager
async def timeout(seconds: float) -> AsyncIterator[None]:
    """`asyncio.timeout`, by this clock."""
    loop, deadline = asyncio.get_running_loop(), now() + seconds
    timer: asyncio.TimerHandle

    def check() -> None:
        nonlocal timer
        if (left := deadline - now()) > 0:
            timer = loop.call_later(left, check)
        else:
            scope.reschedule(loop.time())

    async with asyncio.timeout(None) as scope:
        timer = loop.call_later(seconds, check)
        try:
            yield
        finally:
            timer.cancel()


def _forget() -> None:
    global _clock
    _clock = None


os.register_at_fork(after_in_child=_forget)  # the ticking thread does not survive a fork
