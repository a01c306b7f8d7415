"""What both slot modes share: one loop that follows the limit and sizes this run's semaphore.

Only that loop talks to Prefect about slots, one call at a time. Pages touch only the semaphore.
"""

import asyncio
import logging
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import ClassVar

import httpx

from pagemill.common.concurrency import PrioritySemaphore, wait_at_most
from pagemill.orchestration import cloud
from pagemill.orchestration.journal import Journal
from pagemill.orchestration.slots.limit import CANARY_SECONDS, CLAIM_SECONDS, Limit
from pagemill.orchestration.slots.shares import Claim, FairShare, LimitState, RecentPeak
from pagemill.orchestration.task_pace import TaskPace
from pagemill.serving.fleet import Slots

log = logging.getLogger(__name__)

# The pause between rounds: at the least, while short of slots, while sharing, and otherwise.
_MIN_PAUSE_SECONDS = 0.1
_SHORT_PAUSE_SECONDS = 0.5
_SHARING_PAUSE_SECONDS = 1.0
_LONG_PAUSE_SECONDS = 2.0
_PENDING_POLL_SECONDS = 4.0
_WARN_AFTER_SECONDS = 5.0
_RECOVERY_SECONDS = 5.0
_RENEW_CANARY_SECONDS = 3600


class SlotManager(Slots, ABC):
    """This run's part of the limit on a tag."""

    per_task: ClassVar[bool]

    def __init__(self, limit: Limit, state: LimitState, journal: Journal) -> None:
        self.tags: list[str] = [limit.tag] if self.per_task else []
        self.task_pace = TaskPace()
        self._limit, self._state, self._journal = limit, state, journal
        self._semaphore = PrioritySemaphore(0)
        self._fair_share = FairShare(f"{limit.variable_prefix}-{uuid.uuid4().hex[:12]}")
        self._wake = asyncio.Event()
        self._stopped = asyncio.Event()
        self._expected: dict[object, int] = {}  # by each of the run's models
        self._demands = RecentPeak()
        self._ceiling = state.limit
        self._recovery_cap = (0.0, 0)  # until when, and at most how many slots
        self._published: tuple[float, Claim] | None = None
        self._canary: tuple[float, str] | None = None  # when it was renewed, and its id
        self._outage: tuple[float, int] | None = None  # since when, and the slots counted then
        self._pending_polled = time.monotonic()
        self._warned: set[str] = set()
        self._starved_since: float | None = None

    @property
    def waiting(self) -> int:
        return self._semaphore.waiting

    def expect(self, requests: int, source: object = None) -> None:
        self._expected[source] = requests

    def admit(self) -> AbstractAsyncContextManager[Callable[[], None]]:
        """Goes around each page's task, which has `tags`. It may turn the task away unstarted.

        The task's body must first call what this gives.
        """
        return nullcontext(lambda: None)

    @property
    @abstractmethod
    def _held(self) -> int:
        """The slots that this run has taken."""

    @property
    def _counted_by_prefect(self) -> int:
        return self._held

    @abstractmethod
    async def _adjust(self, demand: int) -> None:
        """Takes or releases slots to meet the demand, within this run's ceiling."""

    @abstractmethod
    def _forget(self) -> None:
        """Prefect no longer counts this run's slots."""

    @abstractmethod
    async def _release_all(self) -> None: ...

    async def follow_limit(self) -> None:
        """Follows the limit and the other runs until `stop`."""
        while not self._stopped.is_set():
            self._wake.clear()
            try:
                pause = await self._step()
            except httpx.HTTPError as error:
                pause = self._failed(error)
            least = cloud.pause(_MIN_PAUSE_SECONDS)
            await wait_at_most(self._stopped, least)
            await wait_at_most(self._wake, pause - least)

    def stop(self, error: Exception) -> None:
        """Ends `follow_limit`. Whoever still asks for a slot gets `error`."""
        self._stopped.set()
        self._semaphore.close(error)
        self._wake.set()

    async def close(self) -> None:
        """Gives everything back. It may be called again after a failure."""
        await self._leases_lost(await self._limit.read())
        await self._release_all()
        if self._published:
            await self._withdraw()
        if self._canary:
            await self._limit.release(self._canary[1])
            self._journal.remove("canary", self._limit.tag, self._canary[1])
            self._canary = None

    async def _step(self) -> float:
        """One round. Returns the seconds until the next."""
        held = self._held
        state = await self._read()
        now, held = time.monotonic(), max(held, self._held)
        demand = min(self._demands.add(now, self._demand()), state.limit)
        scarce = self._fair_share.scarce(now, state, demand, held)
        claims = await self._limit.claims() if scarce else {}
        claims[self._fair_share.name] = Claim(demand, held, self.per_task)
        await self._poll_user_tasks(now, scarce, claims)
        self._ceiling = self._fair_share.ceiling(now, self._limit.server_time, state, claims)
        if now < self._recovery_cap[0]:
            self._ceiling = min(self._ceiling, self._recovery_cap[1])
        await self._renew_canary(now)
        await self._adjust(demand)
        if scarce:
            await self._publish(now, Claim(demand, self._held, self.per_task))
        elif self._published:
            await self._withdraw()
        self._warn_if_starved(now)
        if self._semaphore.size < min(demand, self._ceiling) or self._starved_since:
            return _SHORT_PAUSE_SECONDS if state.limit else _SHARING_PAUSE_SECONDS
        return _SHARING_PAUSE_SECONDS if len(claims) > 1 else _LONG_PAUSE_SECONDS

    async def _poll_user_tasks(self, now: float, scarce: bool, claims: dict[str, Claim]) -> None:
        # A per-task run's own tasks are Pending at times. It frees a slot after each page anyway.
        if not scarce or any(claim.per_task and claim.held for claim in claims.values()):
            self._fair_share.saw_pending(now, frozenset())
        elif now - self._pending_polled >= _PENDING_POLL_SECONDS:
            self._pending_polled = now
            self._fair_share.saw_pending(now, await self._limit.pending())

    def _demand(self, arriving: int = 0) -> int:
        return max(
            sum(self._expected.values()),
            self._semaphore.in_use + self._semaphore.waiting + arriving,
        )

    async def _read(self) -> LimitState:
        last, tag = self._state, self._limit.tag
        while (state := await self._limit.read()) is None:
            await self._limit.create(last.limit)
            log.info(f"The {tag} limit had vanished from Prefect; it is back, at {last.limit}.")
        if self._outage:
            await self._leases_lost(state)
            self._outage = None
            if "outage" in self._warned:
                self._warned.remove("outage")
                log.info("The Prefect server is back.")
            state = await self._limit.read() or state
        if state.id != last.id:
            self._start_over()
        if state.limit != last.limit:
            paused = ": no page is sent until it is raised" if state.limit == 0 else ""
            log.info(f"The {tag} limit is now {state.limit}{paused}.")
        self._state = state
        return state

    async def _leases_lost(self, state: LimitState | None) -> bool:
        """A server that keeps leases in memory loses them on a restart, but still counts them."""
        if not self._canary or await self._limit.renew(self._canary[1], CANARY_SECONDS):
            return False
        counted = self._outage[1] if self._outage else self._counted_by_prefect
        if counted and state and state.id == self._state.id:
            await self._limit.decrement(counted)
        self._journal.remove("canary", self._limit.tag, self._canary[1])
        self._canary = None
        self._start_over()
        return True

    def _start_over(self) -> None:
        # Prefect has lost count of other runs' requests too, so for a while no run takes more.
        if self._published and time.monotonic() >= self._recovery_cap[0]:
            self._recovery_cap = (time.monotonic() + _RECOVERY_SECONDS, self._held)
        self._forget()

    def _failed(self, error: httpx.HTTPError) -> float:
        now = time.monotonic()
        self._outage = self._outage or (now, self._counted_by_prefect)
        if now - self._outage[0] < _WARN_AFTER_SECONDS:
            return _SHORT_PAUSE_SECONDS
        if "outage" not in self._warned:
            self._warned.add("outage")
            meanwhile = (
                f"Going on with {self._semaphore.size} slots" if self._semaphore.size else "Waiting"
            )
            log.info(f"{cloud.describe_failure(error)} {meanwhile} until it is back.")
        return _SHARING_PAUSE_SECONDS

    async def _renew_canary(self, now: float) -> None:
        if not self._canary:
            self._canary = (now, await self._limit.lease_canary())
            self._journal.note("canary", self._limit.tag, self._canary[1])
        elif now - self._canary[0] > _RENEW_CANARY_SECONDS:
            await self._limit.renew(self._canary[1], CANARY_SECONDS)
            self._canary = (now, self._canary[1])

    async def _publish(self, now: float, claim: Claim) -> None:
        if not self._published:
            self._journal.note("claim", self._limit.tag, self._fair_share.name)
        elif self._published[1] == claim and now - self._published[0] < CLAIM_SECONDS / 3:
            return
        await self._limit.publish(self._fair_share.name, claim)
        self._published = (now, claim)

    async def _withdraw(self) -> None:
        await self._limit.withdraw(self._fair_share.name)
        self._journal.remove("claim", self._limit.tag, self._fair_share.name)
        self._published = None

    def _warn_if_starved(self, now: float) -> None:
        if self._semaphore.size or not self._semaphore.waiting:
            self._starved_since = None
            return
        self._starved_since = self._starved_since or now
        if now - self._starved_since > _WARN_AFTER_SECONDS and "starved" not in self._warned:
            self._warned.add("starved")
            state = self._state
            log.info(
                f"Waiting for a slot: the {self._limit.tag} limit is {state.limit}, and others "
                f"hold {state.active_slots}. `pagemill doctor` lists them."
            )
