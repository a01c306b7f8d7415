"""`--slots per-task`: each page's task carries the tag, and Prefect's engine takes its slot.

A task that Prefect turns away sleeps for up to 30 s and holds up all those behind it, and one
that meets a limit of 0 fails. So the semaphore lets a task go to Prefect only when this run's
share has room for it.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cached_property

import httpx
from prefect.client.schemas.objects import TaskRun
from prefect.concurrency.asyncio import ConcurrencySlotAcquisitionError
from prefect.context import TaskRunContext

from pagemill.orchestration.slots.manager import SlotManager


class PerTaskSlots(SlotManager):
    per_task = True
    _running = 0

    @cached_property
    def _unreleased(self) -> set[str]:
        """Task runs that ended in a way that may have left their lease behind."""
        return set()

    @asynccontextmanager
    async def admit(self) -> AsyncIterator[Callable[[], None]]:
        permit = await self._semaphore.acquire()
        run: TaskRun | None = None
        stray = False

        def task_started() -> None:
            nonlocal run
            if not run and (context := TaskRunContext.get()):
                run = context.task_run
                self._running += 1
                self._journal.note("holder", self._limit.tag, str(run.id))

        try:
            yield task_started
        except ConcurrencySlotAcquisitionError:  # the limit is 0, or the server is down
            self._semaphore.resize(0)
        except httpx.HTTPError:
            # If the task is over, Prefect only failed to release its slot. The page has its result.
            if not (stray := bool(run and run.state and run.state.is_final())):
                raise
        except asyncio.CancelledError:
            stray = True
            raise
        finally:
            if run:
                self._running -= 1
                if stray:
                    self._unreleased.add(str(run.id))
                else:
                    self._journal.remove("holder", self._limit.tag, str(run.id))
            permit.release()

    @property
    def _held(self) -> int:
        return self._semaphore.in_use

    @property
    def _counted_by_prefect(self) -> int:
        return self._running + len(self._unreleased)

    def expect(self, requests: int, source: object = None) -> None:
        """Ignored. A task holds its slot even before it is sent, so the tasks are the demand."""

    async def _adjust(self, demand: int) -> None:
        state = self._state
        room = min(self._ceiling, self._held + state.free) if state.enabled else state.limit
        self._semaphore.resize(max(room, 0))
        self._journal.tally(self._limit.tag, state.id, self._running)
        await self._release_strays()

    def _failed(self, error: httpx.HTTPError) -> float:
        if isinstance(error, httpx.TransportError):
            self._semaphore.resize(0)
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
            self._journal.remove("holder", self._limit.tag, holder)

    async def _release_all(self) -> None:
        await self._release_strays()
        self._journal.tally(self._limit.tag, self._state.id, 0)
