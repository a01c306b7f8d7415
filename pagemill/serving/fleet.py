"""All of a run's model servers. A request goes where there is room, and outlasts their failures.

A server's failure costs a page nothing: its request is just sent again. But one page may be what
makes a server fail. So a request that has met two faults is quarantined: such requests go one at a
time, each after the server has answered some other. Two more faults, and the page is to blame.
A crash fails every request at the server, so it blames one only if it was the sole one in flight.
"""

import asyncio
import logging
import resource
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    asynccontextmanager,
    nullcontext,
    suppress,
)
from copy import copy
from typing import TYPE_CHECKING

from pagemill.common import clock
from pagemill.common.concurrency import task_group
from pagemill.common.messages import plural
from pagemill.errors import PageError, ServerUnavailable, SetupError
from pagemill.serving.client import Client
from pagemill.serving.endpoint import FAULTS_FOR_OUTAGE, Endpoint
from pagemill.serving.metrics import Traffic
from pagemill.serving.replies import Answer, Busy, Fault, Refused
from pagemill.serving.request import Request
from pagemill.settings import ServerSettings

if TYPE_CHECKING:
    from pagemill.serving.launcher.server import ManagedServer

log = logging.getLogger(__name__)


_FAULTS_FOR_QUARANTINE, _FAULTS_FOR_BLAME = 2, 4
_OTHER_FILES = 64
_MAX_FILES, _MAX_FILES_IF_UNLIMITED = 65_536, 10_240  # macOS claims no limit, but has that one

_PERIOD_SECONDS = 30
_STEADY_SHARE = 0.8  # of a period's samples; a server with room still shows a queue now and then

_GPU_LIMIT = (
    "The server has no queue, but pages wait for a slot of the gpu limit. If it has room for more "
    "than {0} from this run, raise --gpu-limit."
)
_REQUEST_LIMIT = (
    "The server has no queue, but pages wait for --max-concurrent-requests. If it has room for "
    "more than {0} from this run, raise that."
)
_FILE_LIMIT = (
    "The server has no queue, but the limit on open files allows only {0}. Raise it with "
    "`ulimit -n`."
)


class Slots:
    """The gpu limit, which bounds the requests in flight over all runs. This base has no limit."""

    @property
    def waiting(self) -> int:
        """The requests, or page tasks, that wait for a slot."""
        return 0

    def expect(self, requests: int, source: object = None) -> None:
        """How many requests the run would have in flight now, with unlimited slots."""

    def hold(self) -> AbstractAsyncContextManager[None]:
        """Goes around each request to the model server."""
        return nullcontext()


class Fleet:
    """It owns the endpoints, and the queue of requests that wait for room in a window."""

    def __init__(
        self,
        model: str,
        settings: ServerSettings,
        api_key: str | None,
        *,
        slots: Slots | None,
        probe: Callable[[], Request],
        launch: Callable[[], "ManagedServer"],
    ) -> None:
        """`probe` makes a one-token request that any working server answers."""
        self._model, self._settings, self._api_key = model, settings, api_key
        self._slots, self._probe, self._launch = slots or Slots(), probe, launch
        self._endpoints: list[Endpoint] = []
        self._queue = AdmissionQueue(self._endpoints, self._expect)
        self._needed = asyncio.Event()
        self._quarantine = asyncio.Lock()
        self._requests = 0
        self._answered_at: float | None = None
        self._bottlenecks = Bottlenecks()
        self.traffic = Traffic()
        self._error: SetupError | None = None  # once there is one, nothing more is sent

    async def run(self) -> None:
        """Look after the servers, from the first request on. It ends only with an error."""
        await self._needed.wait()
        async with AsyncExitStack() as stack:
            own = None if self._settings.server else await stack.enter_async_context(self._launch())
            urls = [own.url] if own else self._settings.server
            api_key = own.api_key if own else self._api_key
            for url in urls:
                client = Client(url, api_key, request_timeout=self._settings.request_timeout)
                stack.push_async_callback(client.close)
                endpoint = Endpoint(
                    client,
                    self._model,
                    self._settings,
                    max_sockets=_max_sockets() // len(urls),
                    probe=self._probe,
                    changed=self._queue.admit,
                    supervisor=own,
                )
                self._endpoints.append(endpoint)
            async with task_group() as group:
                for endpoint in self._endpoints:
                    group.create_task(self._watch(endpoint))
                while True:
                    await asyncio.sleep(0.25)
                    for endpoint in self._endpoints:  # also those that are down
                        for flight in list(endpoint.flights.lost(clock.now())):
                            flight.abandon()
                    self._report()
                    self._check_availability()

    def stop(self, error: SetupError) -> None:
        """Requests in flight go on. All others raise `error`."""
        if self._error:
            return
        self._error = error
        if in_flight := self._in_flight():
            log.warning("Stopping. Waiting for %s in progress.", plural(in_flight, "answer"))
        self._queue.fail_all(error)

    @property
    def window(self) -> int:
        return sum(endpoint.window.size for endpoint in self._endpoints if endpoint.up)

    async def complete(self, request: Request, *, urgent: bool = False) -> Answer:
        """Raises PageError only for what is the page's own fault."""
        self._requests += 1
        try:
            return await self._complete(request, urgent)
        finally:
            self._requests -= 1

    async def _complete(self, request: Request, urgent: bool) -> Answer:
        faults, faulted_at, alone = 0, 0.0, False
        async with AsyncExitStack() as quarantine:
            while True:
                try:
                    if faults >= _FAULTS_FOR_QUARANTINE and not alone:
                        await self._wait_for_an_answer(since=faulted_at)
                    async with self._admitted(request, urgent, alone=alone) as endpoint:
                        if alone:
                            await self._check_answers_probe(endpoint)
                        answer = await endpoint.send(request)
                    self._answered_at = clock.now()
                    return answer
                except Busy:
                    pass
                except Fault as fault:
                    faulted_at = clock.now()
                    if fault.accepted:
                        faults += 1
                        if faults == _FAULTS_FOR_QUARANTINE:
                            await quarantine.enter_async_context(self._quarantine)
                        elif faults >= _FAULTS_FOR_BLAME and (alone or not fault.went_down):
                            raise await self._blame(fault, faulted_at) from None
                        alone = fault.went_down and faults >= _FAULTS_FOR_BLAME - 1
                urgent = True

    async def _watch(self, endpoint: Endpoint) -> None:
        try:
            await endpoint.watch()
        except SetupError as error:  # other servers may have answers in progress
            self.stop(error)

    async def _check_answers_probe(self, endpoint: Endpoint) -> None:
        try:
            with suppress(Refused):
                await endpoint.send(self._probe())
        except Fault as fault:
            fault.accepted = False  # it has not had the page
            raise

    async def _blame(self, fault: Fault, since: float) -> PageError:
        await self._wait_for_an_answer(since)
        if is_costly := fault.hung or fault.went_down:
            for endpoint in self._endpoints:
                endpoint.forget_crashes()
        reason = f"the server fails on this page and on no other ({fault})"
        return PageError(reason, final=is_costly)

    async def _wait_for_an_answer(self, since: float) -> None:
        """Wait until a server has answered some request later than `since`."""
        pause = 0.05
        while (self._answered_at or 0) <= since:
            if not self._in_flight():
                try:
                    probe = self._probe()
                    async with self._admitted(probe, urgent=True) as endpoint:
                        await endpoint.send(probe)
                    return
                except Refused:  # it is alive, which is enough if it fails on hardly any page
                    faulted = max(len(endpoint.faulted) for endpoint in self._endpoints)
                    if self._answered_at and faulted < FAULTS_FOR_OUTAGE:
                        return
                except (Busy, Fault):
                    pass
                pause = min(2 * pause, 5)
            await asyncio.sleep(pause)

    @asynccontextmanager
    async def _admitted(
        self, request: Request, urgent: bool, *, alone: bool = False
    ) -> AsyncIterator[Endpoint]:
        """Room in a server's window first, and then a slot of the gpu limit."""
        request.image = request.image or await request.render()
        self._raise_if_stopped()
        self._needed.set()
        room = self._queue.room(urgent=urgent, alone=alone)
        async with room as endpoint, self._slots.hold(), endpoint.observing(request):
            self._raise_if_stopped()  # while this request waited for a slot
            yield endpoint

    def _expect(self, wanted: int) -> None:
        self._slots.expect(min(wanted, self.window), self)

    def _raise_if_stopped(self) -> None:
        if self._error:
            raise copy(self._error)  # one object would collect every page's traceback

    def _in_flight(self) -> int:
        return sum(len(endpoint.flights.open) for endpoint in self._endpoints)

    def _report(self) -> None:
        loads = [endpoint.load for endpoint in self._endpoints if endpoint.load]
        self.traffic = Traffic(
            window=self.window,
            in_flight=self._in_flight(),
            running=sum(load.running for load in loads) if loads else None,
            waiting=sum(load.waiting for load in loads) if loads else None,
            down=sum(not endpoint.up and bool(endpoint.failing) for endpoint in self._endpoints),
        )
        limit = find_bottleneck(self._endpoints, self._queue.waiting, self._slots.waiting)
        if message := self._bottlenecks.sample(clock.now(), limit):
            log.warning(message.format(plural(self.traffic.in_flight, "request")))

    def _check_availability(self) -> None:
        timeout, now = self._settings.max_server_ready_timeout, clock.now()
        if not self._requests:
            for endpoint in self._endpoints:
                endpoint.failing = None
        failures = [
            f"{endpoint.client.url}: {endpoint.failing.reason}"
            for endpoint in self._endpoints
            if endpoint.failing
            and not endpoint.restarting
            and now - endpoint.failing.since > timeout
        ]
        if len(failures) == len(self._endpoints):
            raise self._error or unavailable(timeout, failures)


def unavailable(seconds: float, failures: list[str]) -> ServerUnavailable:
    return ServerUnavailable(
        f"The model server has answered no page for {seconds:g} s ({'; '.join(failures)}). "
        "Mend it, or allow more with --max-server-ready-timeout; the same command continues."
    )


def _max_sockets() -> int:
    """How many requests the limit on open files allows, once it is raised as far as it goes."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MAX_FILES_IF_UNLIMITED if hard == resource.RLIM_INFINITY else min(hard, _MAX_FILES)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return max(2, (wanted - _OTHER_FILES) // 2)


class AdmissionQueue:
    """The requests that wait for room in a window. It keeps each endpoint's `admitted`."""

    def __init__(self, endpoints: Sequence[Endpoint], expect: Callable[[int], None]) -> None:
        """`expect` is told, at every change, how many requests are waiting or admitted."""
        self._endpoints, self._expect = endpoints, expect
        self._ordinary: deque[asyncio.Future[Endpoint]] = deque()
        self._alone: deque[asyncio.Future[Endpoint]] = deque()  # all others wait behind these

    @property
    def waiting(self) -> int:
        return len(self._ordinary) + len(self._alone)

    @asynccontextmanager
    async def room(self, *, urgent: bool, alone: bool) -> AsyncIterator[Endpoint]:
        """An `urgent` request goes to the front. One that is `alone` has the server to itself."""
        queue = self._alone if alone else self._ordinary
        admission: asyncio.Future[Endpoint] = asyncio.get_running_loop().create_future()
        (queue.appendleft if urgent else queue.append)(admission)
        self.admit()
        try:
            yield await admission
        finally:
            if admission.done() and not admission.cancelled() and not admission.exception():
                admission.result().admitted -= 1
                admission.result().reserved = False
            self.admit()

    def admit(self) -> None:
        while (queue := self._alone or self._ordinary) and self._endpoints:
            endpoint = max(self._endpoints, key=lambda each: each.room() / each.window.size)
            alone = queue is self._alone
            if endpoint.room() <= 0 or (alone and endpoint.admitted):
                break
            if not (admission := queue.popleft()).cancelled():
                endpoint.admitted += 1
                endpoint.reserved = alone
                admission.set_result(endpoint)
        self._expect(self.waiting + sum(endpoint.admitted for endpoint in self._endpoints))

    def fail_all(self, error: Exception) -> None:
        while queue := self._alone or self._ordinary:
            if not (admission := queue.popleft()).done():
                admission.set_exception(copy(error))


def find_bottleneck(
    endpoints: Sequence[Endpoint], awaiting_room: int, awaiting_slot: int
) -> str | None:
    """The limit that holds pages back now from a server whose gauges show no queue."""
    idle = [each for each in endpoints if each.load and not each.load.is_crowded]
    if idle and awaiting_slot:
        return _GPU_LIMIT
    for endpoint in idle:
        if awaiting_room and endpoint.admitted >= endpoint.window.limit:
            return _FILE_LIMIT if endpoint.window.limit == endpoint.max_sockets else _REQUEST_LIMIT
    return None


class Bottlenecks:
    """Reports once each limit of ours that has set the pace for most of a period."""

    def __init__(self) -> None:
        self._samples: Counter[str | None] = Counter()
        self._period_start: float | None = None
        self._reported: set[str] = set()

    def sample(self, now: float, limit: str | None) -> str | None:
        """`limit` is the one that holds pages back now. Returns it if it is time to report it."""
        if self._period_start is None:
            self._period_start = now
        self._samples[limit] += 1
        if now - self._period_start < _PERIOD_SECONDS:
            return None
        ((commonest, count),) = self._samples.most_common(1)
        is_steady = count >= _STEADY_SHARE * self._samples.total()
        self._samples, self._period_start = Counter(), now
        if not commonest or not is_steady or commonest in self._reported:
            return None
        self._reported.add(commonest)
        return commonest
