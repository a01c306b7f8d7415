"""Slots leased in blocks and reused from page to page.

The semaphore is never larger than the blocks that Prefect counts for this run, and a block goes
back only when the requests in flight fit in the others.
"""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import cached_property

import httpx
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.context import TaskRunContext

from pagemill.orchestration.slots.limit import LEASE_SECONDS
from pagemill.orchestration.slots.manager import SlotManager
from pagemill.orchestration.slots.shares import next_block, surplus_blocks


@dataclass(eq=False)
class _Block:
    lease: str
    size: int
    renewed: float  # by the wall clock, which goes on while a laptop sleeps, as the lease does


class LeasedSlots(SlotManager):
    per_task = False
    _holder: str | None = None
    _smallest_surplus = 0

    @cached_property
    def _blocks(self) -> list[_Block]:
        return []

    @cached_property
    def _emptied(self) -> list[_Block]:
        """Blocks that are out of use, and that Prefect has yet to take back."""
        return []

    def expect(self, requests: int, source: object = None) -> None:
        super().expect(requests, source)
        self._wake_if_needed()

    @asynccontextmanager
    async def hold(self) -> AsyncIterator[None]:
        self._wake_if_needed(1)
        permit = await self._semaphore.acquire()
        try:
            yield
        finally:
            permit.release()
            self._wake_if_needed()

    async def follow_limit(self) -> None:
        follow_limit = super().follow_limit

        # The UI lists a lease under its tag only if the holder is a task run.
        @task(name=f"lease {self._limit.tag} slots", cache_policy=NO_CACHE, persist_result=False)
        async def lease_slots() -> None:
            context = TaskRunContext.get()
            assert context
            self._holder = str(context.task_run.id)
            self._journal.note("holder", self._limit.tag, self._holder)
            await follow_limit()

        await lease_slots()

    @property
    def _held(self) -> int:
        return sum(block.size for block in self._blocks)

    @property
    def _counted_by_prefect(self) -> int:
        return self._held + sum(block.size for block in self._emptied)

    def _wake_if_needed(self, arriving: int = 0) -> None:
        """Wakes the loop if it has something to do at once."""
        demand = self._demands.add(time.monotonic(), self._demand(arriving))
        if self._outage:
            return
        if self._smallest_surplus:
            if self._held - self._semaphore.in_use >= self._smallest_surplus:
                self._wake.set()
        elif next_block(self._semaphore.size, demand, self._ceiling, self._state):
            self._wake.set()

    async def _adjust(self, demand: int) -> None:
        if not self._state.enabled:
            # Prefect counts neither grants nor releases while a limit is switched off.
            self._smallest_surplus, self._ceiling = 0, 0
            self._semaphore.resize(self._state.limit)
            await self._renew()
            return
        await self._shrink(demand)
        await self._renew()
        if not self._smallest_surplus:
            await self._grow(demand)
        self._journal.tally(self._limit.tag, self._state.id, self._held)

    async def _shrink(self, demand: int) -> None:
        sizes = [block.size for block in self._blocks]
        surplus = [self._blocks[place] for place in surplus_blocks(sizes, demand, self._ceiling)]
        self._semaphore.resize(self._held - sum(block.size for block in surplus))
        if self._counted_by_prefect and self._state.limit == 0:
            self._smallest_surplus = self._held
            if self._semaphore.in_use == 0:
                await self._release_blocks()
            return
        for block in surplus.copy():
            if self._held - self._semaphore.in_use >= block.size:
                self._blocks.remove(block)
                self._emptied.append(block)
                surplus.remove(block)
        self._smallest_surplus = min((block.size for block in surplus), default=0)
        await self._release_emptied()

    async def _release_emptied(self) -> None:
        while self._emptied:
            try:
                await self._limit.release(self._emptied[-1].lease)
            except httpx.ReadTimeout:
                # It may yet be carried out, and two releases at once both count. It will expire.
                self._emptied.pop()
                raise
            self._counted(-self._emptied.pop().size)

    async def _grow(self, demand: int) -> None:
        assert self._holder
        while not self._stopped.is_set() and (
            size := next_block(self._held, demand, self._ceiling, self._state)
        ):
            asked = time.time()
            lease = await self._limit.lease(size, self._holder, self._state.id)
            if not lease:
                return
            self._blocks.append(_Block(lease, size, asked))
            self._counted(size)
            self._semaphore.resize(self._held)

    def _counted(self, change: int) -> None:
        self._state = replace(self._state, active_slots=self._state.active_slots + change)
        self._journal.tally(self._limit.tag, self._state.id, self._held)

    async def _renew(self) -> None:
        for block in self._blocks.copy():
            now = time.time()
            if now - block.renewed < LEASE_SECONDS / 2:
                continue
            if await self._limit.renew(block.lease):
                block.renewed = now
                continue
            if await self._leases_lost(self._state):
                return
            self._blocks.remove(block)
            self._semaphore.resize(min(self._semaphore.size, self._held))
            if time.time() - block.renewed < LEASE_SECONDS:
                # Not expired but revoked, by a reset of the tag, which leaves the counter as it is.
                await self._limit.decrement(block.size)
                self._counted(-block.size)

    def _forget(self) -> None:
        self._blocks.clear()
        self._emptied.clear()
        self._smallest_surplus = 0
        self._semaphore.resize(0)

    async def _release_blocks(self) -> None:
        assert self._holder
        await self._limit.release_holder(self._holder)
        self._forget()

    async def _release_all(self) -> None:
        if self._holder:
            await self._release_blocks()
            self._journal.tally(self._limit.tag, self._state.id, 0)
            self._journal.remove("holder", self._limit.tag, self._holder)
