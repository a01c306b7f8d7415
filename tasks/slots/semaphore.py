"""A first-come, first-served semaphore whose size can change while it is in use."""

import asyncio
from collections import deque


class ResizableSemaphore:
    def __init__(self) -> None:
        self.size = 0
        self.in_use = 0
        self._queue: deque[asyncio.Future[None]] = deque()
        self._error: Exception | None = None

    @property
    def waiting(self) -> int:
        return len(self._queue)

    def resize(self, size: int) -> None:
        """Holders keep their permits, and no more are given until fewer than `size` are in use."""
        self.size = size
        while self._queue and self.in_use < size:
            waiter = self._queue.popleft()
            if not waiter.done():
                self.in_use += 1
                waiter.set_result(None)

    def close(self, error: Exception) -> None:
        """Everyone who waits, now or later, gets `error`."""
        self._error = error
        while self._queue:
            waiter = self._queue.popleft()
            if not waiter.done():
                waiter.set_exception(error)

    async def acquire(self) -> None:
        if self._error:
            raise self._error
        if self.in_use < self.size:
            self.in_use += 1
            return
        waiter = asyncio.get_running_loop().create_future()
        self._queue.append(waiter)
        try:
            await waiter
        except asyncio.CancelledError:
            if waiter in self._queue:
                self._queue.remove(waiter)
            elif not waiter.cancelled() and not waiter.exception():
                self.release()
            raise

    def release(self) -> None:
        self.in_use -= 1
        self.resize(self.size)
