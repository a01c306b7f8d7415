"""A first-come, first-served semaphore whose size can change while it is in use."""

import asyncio
from collections import deque


class Gate:
    def __init__(self) -> None:
        self.size = 0
        self.inside = 0
        self._queue: deque[asyncio.Future[None]] = deque()
        self._error: Exception | None = None

    @property
    def waiting(self) -> int:
        return len(self._queue)

    def resize(self, size: int) -> None:
        """Those already inside stay; nobody enters until they are fewer than `size`."""
        self.size = size
        while self._queue and self.inside < size:
            turn = self._queue.popleft()
            if not turn.done():
                self.inside += 1
                turn.set_result(None)

    def close(self, error: Exception) -> None:
        """Everyone who waits, now or later, gets `error`."""
        self._error = error
        while self._queue:
            turn = self._queue.popleft()
            if not turn.done():
                turn.set_exception(error)

    async def enter(self) -> None:
        if self._error:
            raise self._error
        if self.inside < self.size:
            self.inside += 1
            return
        turn = asyncio.get_running_loop().create_future()
        self._queue.append(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if turn in self._queue:
                self._queue.remove(turn)
            elif not turn.cancelled() and not turn.exception():
                self.leave()
            raise

    def leave(self) -> None:
        self.inside -= 1
        self.resize(self.size)
