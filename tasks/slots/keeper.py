"""What both slot modes share: one loop that follows the limit and sizes this run's gate.

Only that loop talks to Prefect about slots, one call at a time. Pages touch only the gate.
"""

import asyncio
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, suppress
from typing import TYPE_CHECKING, ClassVar, TypeVar

import httpx

from pagemill.tasks.slots.gate import Gate
from pagemill.tasks.slots.limit import NOTICE_SECONDS, WITNESS_SECONDS, Limit
from pagemill.tasks.slots.shares import Arbiter, Notice, Reading, RecentPeak

if TYPE_CHECKING:
    from pagemill.tasks.journal import Journal

T = TypeVar("T")
PageTask = Callable[[Callable[[], None]], Awaitable[T]]

_REST_SECONDS = 0.1
_SHORT_SECONDS = 0.5
_SHARED_SECONDS = 1.0
_CALM_SECONDS = 2.0
_LOOK_SECONDS = 4.0
_PATIENCE_SECONDS = 5.0
_REGROUP_SECONDS = 5.0


class Slots(ABC):
    """This run's part of the limit on a tag."""

    per_task: ClassVar[bool]

    def __init__(
        self, limit: Limit, reading: Reading, journal: "Journal", say: Callable[[str], None]
    ) -> None:
        self.tags: list[str] = [limit.tag] if self.per_task else []
        self._limit, self._reading, self._journal, self._say = limit, reading, journal, say
        self._gate = Gate()
        self._arbiter = Arbiter(f"{limit.board}-{uuid.uuid4().hex[:12]}")
        self._wake = asyncio.Event()
        self._stopping = False
        self._expected = 0
        self._demands = RecentPeak()
        self._ceiling = reading.limit
        self._regroup = (0.0, 0)  # until when the ceiling is at most what
        self._posted: tuple[float, Notice] | None = None
        self._witness: tuple[float, str] | None = None
        self._outage: tuple[float, int] | None = None  # since when, and the slots counted then
        self._looked = time.monotonic()
        self._said: set[str] = set()
        self._starved_since: float | None = None

    def expect(self, requests: int) -> None:
        """How many requests the run would have in flight now, if slots were no object."""
        self._expected = requests

    @abstractmethod
    def hold(self) -> AbstractAsyncContextManager[None]:
        """Goes around each request to the model server."""

    @abstractmethod
    async def call(self, page_task: PageTask[T]) -> T:
        """Runs a page's task, which has `tags`, and whose body first calls what it is given."""

    @property
    @abstractmethod
    def _held(self) -> int:
        """The slots that this run has taken."""

    @property
    def _counted_by_prefect(self) -> int:
        return self._held

    @abstractmethod
    async def _adjust(self, demand: int) -> None:
        """Moves this run's holding toward its demand, within its ceiling."""

    @abstractmethod
    def _forget(self) -> None:
        """Prefect no longer counts this run's slots."""

    @abstractmethod
    async def _release_all(self) -> None: ...

    async def keep(self) -> None:
        """Runs until `stop`."""
        while not self._stopping:
            self._wake.clear()
            try:
                pause = await self._step()
            except httpx.HTTPError as error:
                pause = self._failed(error)
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    if not self._stopping:
                        await asyncio.sleep(_REST_SECONDS)
                        await self._wake.wait()

    def stop(self, error: Exception) -> None:
        """Ends `keep`. Whoever still asks for a slot gets `error`."""
        self._stopping = True
        self._gate.close(error)
        self._wake.set()

    async def leave(self) -> None:
        """Gives everything back. It may be called again after a failure."""
        await self._leases_lost(await self._limit.read())
        await self._release_all()
        if self._posted:
            await self._withdraw()
        if self._witness:
            await self._limit.release(self._witness[1])
            self._journal.strike("witness", self._limit.tag, self._witness[1])
            self._witness = None

    async def _step(self) -> float:
        """One round. Returns the seconds until the next."""
        held = self._held
        reading = await self._read()
        now, held = time.monotonic(), max(held, self._held)
        demand = min(self._demands.add(now, self._demand()), reading.limit)
        scarce = self._arbiter.scarce(now, reading, demand, held)
        notices = await self._limit.notices() if scarce else {}
        notices[self._arbiter.name] = Notice(demand, held, self.per_task)
        await self._look_for_outsiders(now, scarce, notices)
        self._ceiling = self._arbiter.ceiling(now, self._limit.server_time, reading, notices)
        if now < self._regroup[0]:
            self._ceiling = min(self._ceiling, self._regroup[1])
        await self._keep_witness(now)
        await self._adjust(demand)
        if scarce:
            await self._post(now, Notice(demand, self._held, self.per_task))
        elif self._posted:
            await self._withdraw()
        self._tell_if_starved(now)
        if self._gate.size < min(demand, self._ceiling) or self._starved_since:
            return _SHORT_SECONDS if reading.limit else _SHARED_SECONDS
        return _SHARED_SECONDS if len(notices) > 1 else _CALM_SECONDS

    async def _look_for_outsiders(
        self, now: float, scarce: bool, notices: dict[str, Notice]
    ) -> None:
        # A per-task run's own tasks are Pending at times. It frees a slot after each page anyway.
        if not scarce or any(notice.per_task and notice.held for notice in notices.values()):
            self._arbiter.saw_pending(now, frozenset())
        elif now - self._looked >= _LOOK_SECONDS:
            self._looked = now
            self._arbiter.saw_pending(now, await self._limit.pending())

    def _demand(self, arriving: int = 0) -> int:
        return max(self._expected, self._gate.inside + self._gate.waiting + arriving)

    async def _read(self) -> Reading:
        last, tag = self._reading, self._limit.tag
        while (reading := await self._limit.read()) is None:
            await self._limit.create(last.limit)
            self._say(f"The {tag} limit had vanished from Prefect; it is back, at {last.limit}.")
        if self._outage:
            await self._recover(reading)
            reading = await self._limit.read() or reading
        if reading.id != last.id:
            self._start_over()
        if reading.limit != last.limit:
            paused = ": no page is sent until it is raised" if reading.limit == 0 else ""
            self._say(f"The {tag} limit is now {reading.limit}{paused}.")
        self._reading = reading
        return reading

    async def _recover(self, reading: Reading) -> None:
        await self._leases_lost(reading)
        self._outage = None
        if "outage" in self._said:
            self._said.remove("outage")
            self._say("The Prefect server is back.")

    async def _leases_lost(self, reading: Reading | None) -> bool:
        """A server that keeps leases in memory loses them on a restart, but still counts them."""
        if not self._witness or await self._limit.renew(self._witness[1], WITNESS_SECONDS):
            return False
        counted = self._outage[1] if self._outage else self._counted_by_prefect
        if counted and reading and reading.id == self._reading.id:
            await self._limit.uncount(counted)
        self._journal.strike("witness", self._limit.tag, self._witness[1])
        self._witness = None
        self._start_over()
        return True

    def _start_over(self) -> None:
        # Other runs' requests are in flight uncounted too, so for a while none takes more.
        if self._posted and time.monotonic() >= self._regroup[0]:
            self._regroup = (time.monotonic() + _REGROUP_SECONDS, self._held)
        self._forget()

    def _failed(self, error: httpx.HTTPError) -> float:
        now = time.monotonic()
        self._outage = self._outage or (now, self._counted_by_prefect)
        if now - self._outage[0] < _PATIENCE_SECONDS:
            return _SHORT_SECONDS
        if "outage" not in self._said:
            self._said.add("outage")
            cause = str(error).partition("\n")[0] or type(error).__name__
            meanwhile = f"Going on with {self._gate.size} slots" if self._gate.size else "Waiting"
            self._say(f"The Prefect server fails ({cause}). {meanwhile} until it is back.")
        return _SHARED_SECONDS

    async def _keep_witness(self, now: float) -> None:
        if not self._witness:
            self._witness = (now, await self._limit.witness())
            self._journal.note("witness", self._limit.tag, self._witness[1])
        elif now - self._witness[0] > WITNESS_SECONDS / 24:
            await self._limit.renew(self._witness[1], WITNESS_SECONDS)
            self._witness = (now, self._witness[1])

    async def _post(self, now: float, notice: Notice) -> None:
        if not self._posted:
            self._journal.note("notice", self._limit.tag, self._arbiter.name)
        elif self._posted[1] == notice and now - self._posted[0] < NOTICE_SECONDS / 3:
            return
        await self._limit.post(self._arbiter.name, notice)
        self._posted = (now, notice)

    async def _withdraw(self) -> None:
        await self._limit.withdraw(self._arbiter.name)
        self._journal.strike("notice", self._limit.tag, self._arbiter.name)
        self._posted = None

    def _tell_if_starved(self, now: float) -> None:
        if self._gate.size or not self._gate.waiting:
            self._starved_since = None
            return
        self._starved_since = self._starved_since or now
        if now - self._starved_since > _PATIENCE_SECONDS and "starved" not in self._said:
            self._said.add("starved")
            reading = self._reading
            self._say(
                f"Waiting for a slot: the {self._limit.tag} limit is {reading.limit}, and others "
                f"hold {reading.active_slots}. `pagemill doctor` lists them."
            )
