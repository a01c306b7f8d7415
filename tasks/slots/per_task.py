"""The literal form: each page's task carries the tag, and Prefect's engine takes its slot.

A task that Prefect turns away sleeps for up to 30 s and holds up all those behind it, and one
that meets a limit of 0 fails. So the gate lets a task go to Prefect only when this run's share
has room for it.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from functools import cached_property

import httpx
from prefect.concurrency.asyncio import ConcurrencySlotAcquisitionError
from prefect.context import TaskRunContext

from pagemill.tasks.slots.keeper import SlotRefused, Slots


class PerTaskSlots(Slots):
    per_task = True
    _running = 0

    @cached_property
    def _unreleased(self) -> set[str]:
        """Task runs that ended in a way that may have left their lease behind."""
        return set()

    def hold(self) -> AbstractAsyncContextManager[None]:
        return nullcontext()

    @asynccontextmanager
    async def page_task(self) -> AsyncIterator[Callable[[], None]]:
        holder: str | None = None

        def started() -> None:
            nonlocal holder
            context = TaskRunContext.get()
            if context and not holder:
                holder = str(context.task_run.id)
                self._running += 1
                self._journal.note("holder", self._limit.tag, holder)

        await self._gate.enter()
        try:
            yield started
        except ConcurrencySlotAcquisitionError as error:
            self._gate.resize(0)
            raise SlotRefused(str(error)) from error
        except BaseException as error:
            if holder and (isinstance(error, httpx.HTTPError) or not isinstance(error, Exception)):
                self._unreleased.add(holder)
            raise
        finally:
            if holder:
                self._running -= 1
                if holder not in self._unreleased:
                    self._journal.strike("holder", self._limit.tag, holder)
            self._gate.leave()

    @property
    def _held(self) -> int:
        return self._gate.inside

    @property
    def _counted_by_prefect(self) -> int:
        return self._running + len(self._unreleased)

    def _demand(self) -> int:
        return self._gate.inside + self._gate.waiting

    def _nudge(self) -> None:
        pass

    async def _adjust(self, demand: int) -> None:
        reading = self._reading
        room = min(self._ceiling, self._held + reading.free) if reading.enabled else reading.limit
        self._gate.resize(max(room, 0))
        self._journal.tally(self._limit.tag, reading.id, self._running)
        await self._release_strays()

    def _failed(self, error: httpx.HTTPError) -> float:
        if isinstance(error, httpx.TransportError):
            self._gate.resize(0)
        return super()._failed(error)

    def _forget(self) -> None:
        pass

    async def _release_strays(self) -> None:
        if not self._unreleased:
            return
        strays = self._unreleased.copy()
        holders = await self._limit.holders()
        for holder in strays:
            if holder in holders:
                await self._limit.release_holder(holder)
            self._unreleased.remove(holder)
            self._journal.strike("holder", self._limit.tag, holder)

    async def _release_all(self) -> None:
        await self._release_strays()
        self._journal.tally(self._limit.tag, self._reading.id, 0)
