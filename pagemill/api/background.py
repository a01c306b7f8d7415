"""The event loop on which `read` works, and the page processes and readers that calls share.

Sharing a reader also shares its window, so many calls at once keep a server's queue short.
"""

import asyncio
import atexit
import os
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Hashable
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from copy import copy
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pagemill.config.credentials import Credentials
from pagemill.engines.choice import choose_recipe
from pagemill.engines.jobs import WORKER
from pagemill.engines.reader import Reader
from pagemill.errors import SetupError
from pagemill.pdf.pool import Pool, usable_cores
from pagemill.settings import Settings

if TYPE_CHECKING:
    from pagemill.serving.fleet import Slots

T = TypeVar("T")
SlotsOpener = Callable[[Settings], AbstractAsyncContextManager["Slots"]]
IDLE_SECONDS = 60.0
_CLOSE_SECONDS = 10
_PATIENCE_SECONDS = 0.5  # a few pages are read sooner than a second page process starts


class _Shared(Generic[T]):
    """A resource that a task of its own keeps open, until it has been unused for a while."""

    def __init__(self, opening: AbstractAsyncContextManager[T]) -> None:
        self.takes_users = True
        self._users = 0
        self._timer: asyncio.TimerHandle | None = None
        self._closing = asyncio.Event()
        self._value: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self.keeper = asyncio.create_task(self._keep(opening))

    async def _keep(self, opening: AbstractAsyncContextManager[T]) -> Exception:
        """Returns why the resource is gone."""
        try:
            async with opening as value:
                self._value.set_result(value)
                await self._closing.wait()
        except Exception as error:
            return error
        finally:
            self.takes_users = False
        return SetupError("The program is ending.")

    @asynccontextmanager
    async def used(self) -> AsyncIterator[T]:
        self._users += 1
        if self._timer:
            self._timer.cancel()
        try:
            yield await self.while_open(asyncio.shield(self._value))
        finally:
            self._users -= 1
            if not self._users:
                delay = IDLE_SECONDS if self.takes_users and self._value.done() else 0
                self._timer = asyncio.get_running_loop().call_later(delay, self.close)

    async def while_open(self, work: Awaitable[Any]) -> Any:
        """If the resource fails, as when a server stays down, so does the work."""
        task = asyncio.ensure_future(work)
        try:
            await asyncio.wait([task, self.keeper], return_when=asyncio.FIRST_COMPLETED)
            if task.done():
                return task.result()
            raise copy(self.keeper.result())
        finally:
            task.cancel()
            await asyncio.wait([task])

    def close(self) -> None:
        self.takes_users = False
        self._closing.set()
        if not self._value.done():
            self.keeper.cancel()


class _Background:
    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self._shared: dict[Hashable, _Shared[Any]] = {}
        threading.Thread(target=self.loop.run_forever, name="pagemill-read", daemon=True).start()

    def shared(
        self, key: Hashable, opening: Callable[[], AbstractAsyncContextManager[T]]
    ) -> _Shared[T]:
        self._shared = {k: each for k, each in self._shared.items() if each.takes_users}
        if key not in self._shared:
            self._shared[key] = _Shared(opening())
        return self._shared[key]

    async def close_shared(self) -> None:
        for each in list(self._shared.values()):
            each.close()
            await asyncio.wait([each.keeper])

    async def stop(self) -> None:
        if tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)


# By process id. A forked child has no thread for its parent's, and must not clean that one up.
_backgrounds: dict[int, _Background] = {}
_starting = threading.Lock()


def _background() -> _Background:
    if os.getpid() not in _backgrounds:
        with _starting:
            if os.getpid() not in _backgrounds:
                _backgrounds[os.getpid()] = _Background()
    return _backgrounds[os.getpid()]


def start(work: Coroutine[object, object, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(work, _background().loop)


def wait(work: Coroutine[object, object, T]) -> T:
    """An interrupt cancels the work."""
    future = start(work)
    try:
        return future.result()
    finally:
        future.cancel()


def close() -> None:
    """Closes the readers in good order, as one that holds slots of the gpu limit must be."""
    with suppress(TimeoutError):
        start(_background().close_shared()).result(_CLOSE_SECONDS)


@atexit.register
def stop() -> None:
    """Ends the page processes, and whatever is in progress."""
    if background := _backgrounds.get(os.getpid()):
        with suppress(TimeoutError):
            start(background.stop()).result(_CLOSE_SECONDS)


async def with_reader(
    settings: Settings,
    secrets: Credentials,
    work: Callable[[Reader], Awaitable[T]],
    open_slots: SlotsOpener | None = None,
) -> T:
    keys = Credentials(secrets.api_key, second_api_key=secrets.second_key(settings))
    shared = _background().shared(
        (settings.model_dump_json(), keys, open_slots),
        lambda: _open_reader(settings, keys, open_slots),
    )
    async with shared.used() as reader:
        try:
            result: T = await shared.while_open(work(reader))
        except SetupError:
            shared.takes_users = False  # the next call starts afresh, as the cause may be mended
            raise
    return result


@asynccontextmanager
async def _open_reader(
    settings: Settings, keys: Credentials, open_slots: SlotsOpener | None
) -> AsyncIterator[Reader]:
    recipe = await choose_recipe(settings, keys.api_key, keys.second_api_key)
    size = settings.processes or usable_cores()
    key = size, settings.max_page_seconds, settings.max_page_memory_mb
    shared = _background().shared(key, lambda: Pool(WORKER, size, settings, _PATIENCE_SECONDS))
    async with (
        shared.used() as pool,
        open_slots(settings) if open_slots else nullcontext() as slots,
    ):
        reader = Reader(settings, recipe, keys, pool, slots)
        async with reader.running():
            yield reader
