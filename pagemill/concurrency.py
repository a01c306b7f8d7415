"""Two things that asyncio lacks: task groups with plain errors, and a queue by priority."""

import asyncio
import heapq
import itertools
from collections.abc import AsyncIterator, Callable, Coroutine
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
async def in_background(*chores: Coroutine[object, object, None]) -> AsyncIterator[None]:
    """Runs endless chores beside the block. If one fails, so does the block."""
    async with task_group() as group:
        tasks = [group.create_task(chore) for chore in chores]
        yield
        for task in tasks:
            task.cancel()


class Turn:
    """A place in a Turnstile. It may be given back early, and more than once."""

    def __init__(self, leave: Callable[[], None]) -> None:
        self._leave: Callable[[], None] | None = leave

    def end(self) -> None:
        leave, self._leave = self._leave, None
        if leave:
            leave()


class Turnstile:
    """Lets in as many as `size()` says at the time, the lowest priority number first."""

    def __init__(self, size: Callable[[], int]) -> None:
        self._size = size
        self._inside = 0
        self._arrivals = itertools.count()
        self._waiting: list[tuple[int, int, asyncio.Future[None]]] = []

    async def enter(self, priority: int = 0) -> Turn:
        admitted = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (priority, next(self._arrivals), admitted))
        self._admit()
        try:
            await admitted
        except asyncio.CancelledError:
            if not admitted.cancelled():
                self._leave()
            raise
        return Turn(self._leave)

    def _leave(self) -> None:
        self._inside -= 1
        self._admit()

    def _admit(self) -> None:
        while self._waiting and self._inside < self._size():
            admitted = heapq.heappop(self._waiting)[2]
            if not admitted.cancelled():
                self._inside += 1
                admitted.set_result(None)
