"""Two things that asyncio lacks: task groups with plain errors, and a semaphore with priorities."""

import asyncio
import heapq
import itertools
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager

from pagemill.errors import DocumentError


@asynccontextmanager
async def task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """A TaskGroup that raises one error, not a group: the run's own before a document's."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
    except BaseExceptionGroup as errors:
        first = min(errors.exceptions, key=lambda error: isinstance(error, DocumentError))
        raise first from first.__cause__


@asynccontextmanager
async def in_background(*loops: Coroutine[object, object, None]) -> AsyncIterator[None]:
    """Runs endless loops beside the block. If one fails, so does the block."""
    async with task_group() as group:
        tasks = [group.create_task(loop) for loop in loops]
        yield
        for task in tasks:
            task.cancel()


class PrioritySemaphore:
    """Grants up to `size` permits, the lowest priority number first. Its size can change."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._held: set[Permit] = set()
        self._arrivals = itertools.count()
        self._waiting: list[tuple[int, int, asyncio.Future[Permit]]] = []

    async def acquire(self, priority: int = 0) -> "Permit":
        granted: asyncio.Future[Permit] = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (priority, next(self._arrivals), granted))
        self.resize(self._size)
        try:
            return await granted
        except asyncio.CancelledError:
            if not granted.cancelled():
                granted.result().release()
            raise

    def release(self, permit: "Permit") -> None:
        self._held.discard(permit)
        self.resize(self._size)

    def resize(self, size: int) -> None:
        self._size = size
        while self._waiting and len(self._held) < size:
            granted = heapq.heappop(self._waiting)[2]
            if not granted.cancelled():
                self._held.add(permit := Permit(self))
                granted.set_result(permit)


class Permit:
    """It may be released early, and more than once."""

    def __init__(self, semaphore: PrioritySemaphore) -> None:
        self._semaphore = semaphore

    def release(self) -> None:
        self._semaphore.release(self)
