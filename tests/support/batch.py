"""The simulated engine's batch: a number of slots, a queue in order of arrival, and its figures."""

import asyncio
import time
from collections import deque
from contextlib import asynccontextmanager


class Batch:
    def __init__(self, slots):
        self.slots = slots
        self.running = 0
        self.queue = deque()
        self.reset()

    def reset(self):
        self.peak_waiting = self.peak_in_flight = 0
        self.useful_seconds = 0.0
        self.seconds = self.slot_seconds = self.busy_seconds = self.waiting_seconds = 0.0
        self._last = None

    @property
    def waiting(self):
        return len(self.queue)

    @property
    def in_flight(self):
        return self.running + self.waiting

    def resize(self, slots):
        self._account()
        self.slots = slots
        self._admit()

    @asynccontextmanager
    async def slot(self):
        self._account()
        turn = asyncio.Event()
        self.queue.append(turn)
        self._admit()
        self.peak_waiting = max(self.peak_waiting, self.waiting)
        self.peak_in_flight = max(self.peak_in_flight, self.in_flight)
        try:
            await turn.wait()
            yield
        finally:
            self._account()
            if turn.is_set():
                self.running -= 1
            else:
                self.queue.remove(turn)
            self._admit()

    def _admit(self):
        while self.queue and self.running < self.slots:
            self.running += 1
            self.queue.popleft().set()

    def _account(self):
        """Sum up time from the first request's arrival to the latest event."""
        now = time.monotonic()
        elapsed = 0 if self._last is None else now - self._last
        self._last = now
        self.seconds += elapsed
        self.slot_seconds += elapsed * self.slots
        self.busy_seconds += elapsed * self.running
        self.waiting_seconds += elapsed * self.waiting
