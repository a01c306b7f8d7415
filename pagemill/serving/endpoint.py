"""One model server as this run sees it: whether it is up, how much room it has, what it lost."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from pagemill.common import clock
from pagemill.errors import SetupError
from pagemill.serving.client import Client
from pagemill.serving.metrics import Load
from pagemill.serving.replies import Answer, Busy, Fault, Refused
from pagemill.serving.request import Dialect, Request
from pagemill.serving.window import STALE_SECONDS, Flights, Window
from pagemill.settings import REQUESTS_PER_COPY, ServerSettings

if TYPE_CHECKING:
    from pagemill.serving.launcher.server import ManagedServer

log = logging.getLogger(__name__)

_OVERTAKEN_SECONDS = 30.0  # the wait for a first token once a later request has been answered
_STREAMING_SHARE = 0.3  # of an answer's time after its first token, if tokens come as they are made


FAULTS_FOR_OUTAGE = 3  # different pages in a row
_REPEATED_CRASH_SECONDS = 300
_RETRY_TIMEOUT_FACTOR = 1.5  # for a request that has timed out before
_POLL_GROWING, _POLL_STEADY, _POLL_NO_GAUGES = 0.1, 0.5, 30
_GROWING_SECONDS = 1.5  # after the window's last step
_SCRAPE_PAUSE_FACTOR = 10  # under data parallelism a scrape costs vLLM 100 CPU ms or more
_VLLM_FIELDS_SINCE = (0, 17)  # earlier ones log a warning for each request that has them


@dataclass(eq=False)
class Flight:
    sent_at: float
    timeout_factor: float
    abandon: Callable[[], None]
    first_token_at: float | None = None
    last_token_at: float | None = None


class FlightLog:
    """This run's open requests at one server, and which of them it seems to have lost."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self.open: set[Flight] = set()
        self.last_token_at = float("-inf")  # of any request
        self._started: set[Flight] = set()
        self._overtaken_before = float("-inf")
        self._first_token_delay = 0.0  # a decaying maximum
        self._streams = False

    def count(self, now: float | None = None) -> Flights:
        """Those that have aged take a pass over all, so they are counted only if `now` is given."""
        aged = 0 if now is None else sum(now - each.sent_at > STALE_SECONDS for each in self.open)
        return Flights(sent=len(self.open), started=len(self._started), aged=aged)

    def got_token(self, flight: Flight, now: float) -> None:
        if flight.first_token_at is None:
            flight.first_token_at = now
            self._started.add(flight)
            self._first_token_delay = max(now - flight.sent_at, 0.98 * self._first_token_delay)
        flight.last_token_at = self.last_token_at = now

    def answered(self, flight: Flight, now: float) -> None:
        decoding = now - (flight.first_token_at or now)
        self._streams |= decoding > _STREAMING_SHARE * (now - flight.sent_at)
        self._overtaken_before = max(self._overtaken_before, flight.sent_at)

    def close(self, flight: Flight) -> None:
        self.open.discard(flight)
        self._started.discard(flight)

    def lost(self, now: float) -> Iterator[Flight]:
        """A request that merely waits its turn at a live server is never among them."""
        for flight in self.open:
            if flight.last_token_at is not None:
                since, limit = flight.last_token_at, self._timeout
            elif flight.sent_at < self._overtaken_before:
                since = flight.sent_at
                least = min(self._timeout, _OVERTAKEN_SECONDS) if self._streams else self._timeout
                limit = max(least, 4 * self._first_token_delay)
            else:
                since, limit = max(flight.sent_at, self.last_token_at), self._timeout
            if now - since > limit * flight.timeout_factor:
                yield flight


class Failing(NamedTuple):
    since: float  # no token has come after this
    reason: str


class _Outage(NamedTuple):
    began: float
    in_flight: int


class Endpoint:
    """It owns the server's window, its open requests, and the record of its failures."""

    def __init__(
        self,
        client: Client,
        model: str,
        settings: ServerSettings,
        *,
        max_sockets: int,
        probe: Callable[[], Request],
        changed: Callable[[], None],
        supervisor: "ManagedServer | None",
    ) -> None:
        self.client = client
        self.max_sockets, self._settings = max_sockets, settings
        self.window = Window(self._limit(copies=1))
        self.flights = FlightLog(settings.request_timeout)
        self.admitted = 0  # requests in the window; some may still wait for a slot
        self.reserved = False  # for one request, which must be alone
        self.load: Load | None = None
        self.up = False
        self.restarting = False
        self.failing: Failing | None = None
        self.faulted: set[Request] = set()  # since the last page that was answered
        self._dialect = Dialect(model)
        self._probe, self._changed, self._supervisor = probe, changed, supervisor
        self._paused_until = self._next_scrape_at = 0.0
        self._failures = 0  # refusals and outages since the last token
        self._checking = 0  # health checks under way, after faults
        self._outage: _Outage | None = None  # the latest
        self._hung = self._progressed = self._announced = self._announced_busy = False

    def room(self) -> int:
        is_open = self.up and not self._checking and clock.now() >= self._paused_until
        return self.window.size - self.admitted if is_open and not self.reserved else 0

    async def watch(self) -> None:
        while True:
            if not self.up:
                await self._recover()
            await self._read_gauges()
            self._changed()
            growing = clock.now() - self.window.grew_at < _GROWING_SECONDS
            await asyncio.sleep(_POLL_GROWING if growing else _POLL_STEADY)

    def forget_crashes(self) -> None:
        """A page was to blame for the recent crashes, not the load or the server."""
        self.window.lift_crash_limit()
        self.faulted.clear()
        self._progressed = True

    async def send(self, request: Request) -> Answer:
        """One exchange with the server. It raises Busy or Fault for the server's failures."""
        while True:
            request.image = request.image or await request.render()
            body, fields = self._dialect.encode(request, self.client.pacing.stream_interval)
            try:
                async with asyncio.timeout(None) as deadline:
                    flight = Flight(clock.now(), request.timeout_factor, partial(_expire, deadline))
                    self.flights.open.add(flight)
                    if request.permit:
                        request.permit.release()
                    async with await self.client.post(body) as response:
                        del body
                        answer = await self.client.read(
                            response, partial(self._on_text, flight, request)
                        )
            except TimeoutError:
                request.timeout_factor = _RETRY_TIMEOUT_FACTOR
                self._hung = (
                    clock.now() - self.flights.last_token_at > self._settings.request_timeout
                )
                raise Fault("it accepted a request and fell silent", hung=True) from None
            except Refused as refusal:
                if self._dialect.adapt(str(refusal), fields):
                    continue
                raise
            finally:
                self.flights.close(flight)
            now = clock.now()
            self.flights.answered(flight, now)
            self.window.answered()
            self.client.pacing.answered(answer.output_tokens, now - (flight.first_token_at or now))
            answer.seconds = now - flight.sent_at
            return answer

    @contextlib.asynccontextmanager
    async def observing(self, request: Request) -> AsyncIterator[None]:
        """Goes around `send`, and learns from its outcome whether to slow down or to pause."""
        if not self.up:  # it went down while this request waited for a slot
            raise Fault("it is down", accepted=False)
        try:
            yield
        except Busy as busy:
            now = self._note_failure(str(busy))
            if not self._announced_busy:
                self._announced_busy = True
                log.warning(
                    "The server at %s is busy, so it is sent less (%s).", self.client.url, busy
                )
            self.window.rejected(now, len(self.flights.open))
            pause = self._backoff() if busy.retry_after is None else busy.retry_after
            if now >= self._paused_until:
                self._failures += 1
            self._paused_until = max(self._paused_until, now + pause)
            raise
        except Fault as fault:
            self._note_failure(str(fault))
            self.faulted.add(request)
            await self._diagnose(fault)
            raise
        if not request.is_probe:
            self.faulted.clear()
            self._progressed = True

    def _on_text(self, flight: Flight, request: Request, answer: Answer) -> str | None:
        now, first = clock.now(), flight.first_token_at is None
        self.flights.got_token(flight, now)
        if first:
            request.image = b""
            self.failing, self._failures, self._hung = None, 0, False
            delay, flights = now - flight.sent_at, self.flights.count()
            self.window.first_token(now, delay, flights, streamed=answer.finish is None)
            self._changed()
        return request.cutoff(answer)

    async def _diagnose(self, fault: Fault) -> None:
        """Tell one request's failure from an outage, and admit nothing meanwhile."""
        in_flight = len(self.flights.open) + self._checking + 1
        self._checking += 1
        try:
            if self.up:
                await self.client.check_health()
            hung = self._hung and self._supervisor
            if hung or not fault.accepted or len(self.faulted) >= FAULTS_FOR_OUTAGE:
                self._went_down(str(fault), in_flight)
        except Fault as failed:
            self._went_down(str(failed), in_flight)
        finally:
            self._checking -= 1
        fault.went_down = not self.up

    def _went_down(self, why: str, in_flight: int) -> None:
        if not self.up:
            return
        now = self._note_failure(why)
        self.up, self.load = False, None
        self._failures += 1
        if self._outage and now - self._outage.began < _REPEATED_CRASH_SECONDS and in_flight > 4:
            self.window.rejected(now, int(0.75 * in_flight))  # the load may be what kills it
        self._outage = _Outage(now, in_flight)
        self._announce(why)

    async def _recover(self) -> None:
        while True:
            try:
                if self._supervisor and self._outage:
                    await self._restart(self._supervisor, self._outage.in_flight)
                await self._handshake()
                if len(self.faulted) >= FAULTS_FOR_OUTAGE:
                    await asyncio.sleep(self._backoff())
                    with contextlib.suppress(Refused):
                        await self.send(self._probe())
                break
            except (Busy, Fault) as error:
                self._note_failure(str(error))
                self._announce(str(error))
                self._changed()
                self._failures += len(self.faulted) >= FAULTS_FOR_OUTAGE
                await asyncio.sleep(0.5)
        if self._announced:
            log.info("The server at %s answers again.", self.client.url)
        self.window.restart()
        self._next_scrape_at, self._announced = 0, False
        await self._read_gauges()
        self.up = True

    async def _restart(self, supervisor: "ManagedServer", in_flight: int) -> None:
        began, self.restarting = clock.now(), True
        try:
            overloaded = await supervisor.recover(hung=self._hung, progressed=self._progressed)
        finally:
            self.restarting = self._hung = self._progressed = False
        if self.failing:  # the time to load the model does not count against the server
            self.failing = self.failing._replace(since=self.failing.since + clock.now() - began)
        if overloaded:
            self.window.stay_below(in_flight)
            log.warning("vLLM crashed under %d requests; it will get fewer now.", in_flight)

    async def _handshake(self) -> None:
        server, model = await self.client.identify(), self._dialect.model
        await self.client.check_health()
        if server.rules_out(model):
            raise SetupError(
                f"{self.client.url} does not serve {model}. It serves: {server.names()}. "
                "Name one of those with --model."
            )
        self._dialect.context = served.context if (served := server.find(model)) else None
        self._dialect.has_vllm_fields = (server.vllm_version or (0, 0)) >= _VLLM_FIELDS_SINCE

    async def _read_gauges(self) -> None:
        began = clock.now()
        if began < self._next_scrape_at:
            if self.load is None:
                self.window.observe(began, None, self.flights.count())
            return
        try:
            self.load = await self.client.load()
        except Fault:
            return  # requests, not gauges, say whether it is down
        finally:
            now = clock.now()
            self._next_scrape_at = now + min(_SCRAPE_PAUSE_FACTOR * (now - began), _POLL_NO_GAUGES)
        if self.load:
            self.window.limit = self._limit(self.load.copies)
        else:
            self._next_scrape_at = now + _POLL_NO_GAUGES
        self.window.observe(now, self.load, self.flights.count(now))

    def _limit(self, copies: int) -> int:
        most = self._settings.max_concurrent_requests or copies * REQUESTS_PER_COPY
        return min(most, self.max_sockets)

    def _note_failure(self, why: str) -> float:
        now = clock.now()
        self.failing = Failing(self.failing.since if self.failing else now, why)
        return now

    def _announce(self, why: str) -> None:
        if not self._announced:
            log.warning("Waiting for the server at %s: %s.", self.client.url, why)
        self._announced = True

    def _backoff(self) -> float:
        return min(5, 0.1 * 2.0 ** min(self._failures, 6))


def _expire(deadline: asyncio.Timeout) -> None:
    if not deadline.expired():
        deadline.reschedule(0)
