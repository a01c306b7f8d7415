"""What Python lacks: task groups with plain errors, daemon threads, a priority semaphore."""

import asyncio
import heapq
import itertools
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from pagemill.errors import DocumentError

T = TypeVar("T")
R = TypeVar("R")


def map_in_threads(
    function: Callable[[T], R], items: Sequence[T], threads: int, ahead: int
) -> Iterator[R]:
    """In order, with at most `ahead` results held. With one thread it is the caller's own."""
    if threads == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        for start in range(0, len(items), ahead):
            yield from pool.map(function, items[start : start + ahead])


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


async def wait_at_most(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


async def in_daemon_thread(work: Callable[[], T]) -> T:
    """Unlike with `asyncio.to_thread`, a store that hangs cannot hold up the program's exit."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)


class PrioritySemaphore:
    """Grants up to `size` permits, the lowest priority number first. Its size can change."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._held: set[Permit] = set()
        self._arrivals = itertools.count()
        self._queue: list[tuple[int, int, asyncio.Future[Permit]]] = []
        self._error: Exception | None = None

    @property
    def in_use(self) -> int:
        return len(self._held)

    @property
    def waiting(self) -> int:
        return sum(not granted.done() for _, _, granted in self._queue)

    async def acquire(self, priority: int = 0) -> "Permit":
        granted: asyncio.Future[Permit] = asyncio.get_running_loop().create_future()
        heapq.heappush(self._queue, (priority, next(self._arrivals), granted))
        self.resize(self.size)
        try:
            return await granted
        except asyncio.CancelledError:
            if not granted.cancelled() and not granted.exception():
                granted.result().release()
            raise

    def release(self, permit: "Permit") -> None:
        self._held.discard(permit)
        self.resize(self.size)

    def resize(self, size: int) -> None:
        """Holders keep their permits, and no more are granted until fewer than `size` are held."""
        self.size = size
        while self._queue and (self._error or self.in_use < size):
            granted = heapq.heappop(self._queue)[2]
            if granted.cancelled():
                continue
            if self._error:
                granted.set_exception(self._error)
            else:
                self._held.add(permit := Permit(self))
                granted.set_result(permit)

    def close(self, error: Exception) -> None:
        """Everyone who waits, now or later, gets `error`."""
        self._error = error
        self.resize(0)


class Permit:
    """It may be released early, and more than once."""

    def __init__(self, semaphore: PrioritySemaphore) -> None:
        self._semaphore = semaphore

    def release(self) -> None:
        self._semaphore.release(self)
