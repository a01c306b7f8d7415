"""One model server as this run sees it: whether it is up, and how much room it has."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable
from functools import partial
from time import monotonic
from typing import Protocol

from pagemill.errors import SetupError
from pagemill.serving.client import Client
from pagemill.serving.flights import Flight, FlightLog
from pagemill.serving.replies import Answer, Busy, Fault, Refused
from pagemill.serving.request import Dialect, Request
from pagemill.serving.window import Load, Window
from pagemill.settings import ServerSettings

log = logging.getLogger(__name__)

_FAULTS_FOR_OUTAGE = 3  # different pages in a row
_REPEATED_CRASH_SECONDS = 300
_MORE_PATIENCE = 1.5  # for a request that has timed out before
_POLL_GROWING, _POLL_STEADY, _POLL_NO_GAUGES = 0.1, 0.5, 30


class Supervisor(Protocol):
    async def revive(self, *, hung: bool, progressed: bool) -> bool: ...


class Endpoint:
    def __init__(
        self,
        client: Client,
        model: str,
        settings: ServerSettings,
        *,
        most: int,
        probe: Callable[[], Request],
        changed: Callable[[], None],
        supervisor: Supervisor | None = None,
    ) -> None:
        self.client = client
        self.window = Window(most)
        self.flights = FlightLog(settings.request_timeout)
        self.seats = 0  # requests admitted to the window; some may still wait for a slot
        self.load: Load | None = None
        self.up = False
        self.reviving = False
        self.trouble: tuple[float, str] | None = None  # since when no token has come, and why
        self.faulted: set[Request] = set()  # since the last page that was answered
        self._dialect = Dialect(model)
        self._timeout = settings.request_timeout
        self._probe, self._changed, self._supervisor = probe, changed, supervisor
        self._paused_until = self._ask_gauges_at = 0.0
        self._setbacks = 0  # refusals and outages since the last token
        self._checking = 0
        self._outage: tuple[float, int] | None = None  # the latest: when, and requests in flight
        self._hung = self._progressed = self._announced = False

    def room(self) -> int:
        is_open = self.up and not self._checking and monotonic() >= self._paused_until
        return self.window.size - self.seats if is_open else 0

    async def watch(self) -> None:
        while True:
            if not self.up:
                await self._recover()
            await self._read_gauges()
            self._changed()
            growing = monotonic() - self.window.grew_at < 1.5
            await asyncio.sleep(_POLL_GROWING if growing else _POLL_STEADY)

    def absolve(self) -> None:
        """A page was to blame for the recent crashes, not the load or the server."""
        self.window.forgive()
        self.faulted.clear()
        self._progressed = True

    async def send(self, request: Request) -> Answer:
        """One exchange with the server. It raises Busy or Fault for the server's failures."""
        while True:
            request.image = request.image or await request.render()
            body, fields = self._dialect.encode(request)
            try:
                async with asyncio.timeout(None) as deadline:
                    flight = Flight(monotonic(), request.patience, partial(_expire, deadline))
                    self.flights.open.add(flight)
                    if request.permit:
                        request.permit.release()
                    async with await self.client.post(body) as response:
                        del body
                        answer = await self.client.read(
                            response, partial(self._heard, flight, request)
                        )
            except TimeoutError:
                request.patience = _MORE_PATIENCE
                self._hung = monotonic() - self.flights.alive_at > self._timeout
                fault = Fault("it accepted a request and fell silent")
                fault.costly = True
                raise fault from None
            except Refused as refusal:
                if self._dialect.adapt(str(refusal), fields):
                    continue
                raise
            finally:
                self.flights.open.discard(flight)
            self.flights.answered(flight, monotonic())
            answer.seconds = monotonic() - flight.sent_at
            return answer

    @contextlib.asynccontextmanager
    async def observing(self, request: Request) -> AsyncIterator[None]:
        """Goes around `send`, and learns from its outcome whether to slow down or to pause."""
        if not self.up:  # it went down while this request waited for a slot
            raise Fault("it is down", accepted=False)
        try:
            yield
        except Busy as busy:
            now = self._troubled(str(busy))
            self.window.rejected(now, len(self.flights.open))
            pause = self._backoff() if busy.retry_after is None else busy.retry_after
            if now >= self._paused_until:
                self._setbacks += 1
            self._paused_until = max(self._paused_until, now + pause)
            raise
        except Fault as fault:
            self._troubled(str(fault))
            self.faulted.add(request)
            await self._diagnose(fault)
            raise
        if request.fields.get("max_tokens") != 1:  # a probe is no progress
            self.faulted.clear()
            self._progressed = True

    def _heard(self, flight: Flight, request: Request, answer: Answer) -> str | None:
        now, first = monotonic(), flight.heard_at is None
        self.flights.heard(flight, now)
        if first:
            request.image = b""
            self.trouble, self._setbacks, self._hung = None, 0, False
            delay, flights = now - flight.sent_at, self.flights.count(now)
            self.window.first_token(now, delay, flights, streamed=answer.finish is None)
            self._changed()
        return request.cutoff(answer)

    async def _diagnose(self, fault: Fault) -> None:
        """Tell one request's mishap from an outage, and admit nothing meanwhile."""
        in_flight = len(self.flights.open) + self._checking + 1
        self._checking += 1
        try:
            if self.up:
                await self.client.check_health()
            hung = self._hung and self._supervisor
            if hung or not fault.accepted or len(self.faulted) >= _FAULTS_FOR_OUTAGE:
                self._went_down(str(fault), in_flight)
        except Fault as failed:
            self._went_down(str(failed), in_flight)
        finally:
            self._checking -= 1
        fault.costly |= not self.up

    def _went_down(self, why: str, in_flight: int) -> None:
        if not self.up:
            return
        now = self._troubled(why)
        self.up, self.load = False, None
        self._setbacks += 1
        if self._outage and now - self._outage[0] < _REPEATED_CRASH_SECONDS and in_flight > 4:
            self.window.rejected(now, int(0.75 * in_flight))  # the load may be what kills it
        self._outage = now, in_flight
        self._announce(why)

    async def _recover(self) -> None:
        while True:
            try:
                if self._supervisor and self._outage:
                    await self._revive(self._supervisor, self._outage[1])
                await self._greet()
                if len(self.faulted) >= _FAULTS_FOR_OUTAGE:
                    await asyncio.sleep(self._backoff())
                    with contextlib.suppress(Refused):
                        await self.send(self._probe())
                break
            except (Busy, Fault) as error:
                self._troubled(str(error))
                self._announce(str(error))
                self._changed()
                self._setbacks += len(self.faulted) >= _FAULTS_FOR_OUTAGE
                await asyncio.sleep(0.5)
        if self._announced:
            log.info("The server at %s answers again.", self.client.url)
        self.window.restart()
        self._ask_gauges_at, self._announced = 0, False
        await self._read_gauges()
        self.up = True

    async def _revive(self, supervisor: Supervisor, in_flight: int) -> None:
        began, self.reviving = monotonic(), True
        try:
            overloaded = await supervisor.revive(hung=self._hung, progressed=self._progressed)
        finally:
            self.reviving = self._hung = self._progressed = False
        if self.trouble:  # loading a model is no time without an answer
            self.trouble = self.trouble[0] + monotonic() - began, self.trouble[1]
        if overloaded:
            self.window.stay_below(in_flight)
            log.warning("vLLM crashed under %d requests; it will get fewer now.", in_flight)

    async def _greet(self) -> None:
        served = await self.client.models()
        await self.client.check_health()
        model = self._dialect.model
        if served and not any(each.name == model for each in served):
            names = ", ".join(each.name for each in served[:20])
            raise SetupError(
                f"{self.client.url} does not serve {model}. It serves: {names}. "
                "Name one of those with --model."
            )
        self._dialect.context = next((m.context for m in served if m.name == model), None)
        self._dialect.detects_repetition = (await self.client.vllm_version() or (0, 0)) >= (0, 17)

    async def _read_gauges(self) -> None:
        if monotonic() >= self._ask_gauges_at:
            try:
                self.load = await self.client.load()
            except Fault:
                return  # requests, not gauges, say whether it is down
            if self.load is None:
                self._ask_gauges_at = monotonic() + _POLL_NO_GAUGES
        now = monotonic()
        self.window.observe(now, self.load, self.flights.count(now))

    def _troubled(self, why: str) -> float:
        now = monotonic()
        self.trouble = (self.trouble[0] if self.trouble else now), why
        return now

    def _announce(self, why: str) -> None:
        if not self._announced:
            log.warning("Waiting for the server at %s: %s.", self.client.url, why)
        self._announced = True

    def _backoff(self) -> float:
        return min(5, 0.1 * 2.0 ** min(self._setbacks, 6))


def _expire(deadline: asyncio.Timeout) -> None:
    if not deadline.expired():
        deadline.reschedule(0)
