"""All of a run's model servers. A request goes where there is room, and outlasts their failures.

A server's failure costs a page nothing: its request is just sent again. But one page may be what
makes a server fail. So a request that has met two faults goes on alone among such requests, each
time after the server has proved itself on another; two more faults put the blame on its page.
"""

import asyncio
import resource
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext
from time import monotonic
from typing import Protocol

from pagemill.concurrency import task_group
from pagemill.errors import PageError, ServerUnavailable
from pagemill.progress import Traffic
from pagemill.serving.client import Client
from pagemill.serving.endpoint import Endpoint, Supervisor
from pagemill.serving.replies import Answer, Busy, Fault, Refused
from pagemill.serving.request import Request
from pagemill.settings import ServerSettings

_FAULTS_FOR_QUARANTINE, _FAULTS_FOR_BLAME = 2, 4
_OTHER_FILES = 64


class Slots(Protocol):
    """The brake above the windows."""

    def expect(self, requests: int) -> None: ...

    def hold(self) -> AbstractAsyncContextManager[None]: ...


class NoSlots:
    def expect(self, requests: int) -> None:
        pass

    def hold(self) -> AbstractAsyncContextManager[None]:
        return nullcontext()


class OwnServer(Supervisor, Protocol):
    @property
    def url(self) -> str: ...

    @property
    def api_key(self) -> str: ...


class Fleet:
    def __init__(
        self,
        model: str,
        settings: ServerSettings,
        api_key: str | None,
        *,
        slots: Slots,
        probe: Callable[[], Request],
        launch: Callable[[], AbstractAsyncContextManager[OwnServer]],
    ) -> None:
        """`probe` makes a one-token request that any sound server answers."""
        self._model, self._settings, self._api_key = model, settings, api_key
        self._slots, self._probe, self._launch = slots, probe, launch
        self._endpoints: list[Endpoint] = []
        self._queue: deque[asyncio.Future[Endpoint]] = deque()
        self._needed = asyncio.Event()
        self._quarantine = asyncio.Lock()
        self._requests = 0
        self._answered_at: float | None = None
        self.traffic = Traffic()

    async def run(self) -> None:
        """Look after the servers, from the first request on. It ends only with an error."""
        await self._needed.wait()
        async with AsyncExitStack() as stack:
            own = None if self._settings.server else await stack.enter_async_context(self._launch())
            urls = [own.url] if own else self._settings.server
            for url in urls:
                client = Client(url, own.api_key if own else self._api_key)
                stack.push_async_callback(client.close)
                endpoint = Endpoint(
                    client,
                    self._model,
                    self._settings,
                    most=min(self._settings.max_concurrent_requests, _sockets() // len(urls)),
                    probe=self._probe,
                    changed=self._admit,
                    supervisor=own,
                )
                self._endpoints.append(endpoint)
            async with task_group() as group:
                for endpoint in self._endpoints:
                    group.create_task(endpoint.watch())
                while True:
                    await asyncio.sleep(0.25)
                    for endpoint in self._endpoints:  # also those that are down
                        for flight in list(endpoint.flights.lost(monotonic())):
                            flight.abandon()
                    self._take_stock()

    @property
    def window(self) -> int:
        return sum(endpoint.window.size for endpoint in self._endpoints if endpoint.up)

    async def complete(self, request: Request, *, urgent: bool = False) -> Answer:
        """Raises PageError only for what is the page's own fault."""
        faults, faulted_at = 0, 0.0
        async with self._counted(), AsyncExitStack() as quarantine:
            while True:
                try:
                    if faults >= _FAULTS_FOR_QUARANTINE:
                        await self._await_proof(since=faulted_at)
                    async with self._admitted(request, urgent) as endpoint:
                        answer = await endpoint.send(request)
                    self._answered_at = monotonic()
                    return answer
                except Busy:
                    pass
                except Fault as fault:
                    faulted_at = monotonic()
                    faults += fault.accepted
                    if fault.accepted and faults == _FAULTS_FOR_QUARANTINE:
                        await quarantine.enter_async_context(self._quarantine)
                    elif faults == _FAULTS_FOR_BLAME:
                        raise await self._blame(fault, faulted_at) from None
                urgent = True

    async def _blame(self, fault: Fault, since: float) -> PageError:
        await self._await_proof(since)
        if fault.costly:
            for endpoint in self._endpoints:
                endpoint.absolve()
        reason = f"the server fails on this page and on no other ({fault})"
        return PageError(reason, final=fault.costly)

    async def _await_proof(self, since: float) -> None:
        """Wait until a server has answered some request later than `since`."""
        pause = 0.05
        while (self._answered_at or 0) <= since:
            if not any(endpoint.flights.open for endpoint in self._endpoints):
                try:
                    probe = self._probe()
                    async with self._admitted(probe, urgent=True) as endpoint:
                        await endpoint.send(probe)
                    return
                except Refused:  # alive, at least; enough if it fails on hardly any page
                    if self._answered_at and all(len(e.faulted) < 3 for e in self._endpoints):
                        return
                except (Busy, Fault):
                    pass
                pause = min(2 * pause, 5)
            await asyncio.sleep(pause)

    @asynccontextmanager
    async def _counted(self) -> AsyncIterator[None]:
        self._requests += 1
        try:
            yield
        finally:
            self._requests -= 1

    @asynccontextmanager
    async def _admitted(self, request: Request, urgent: bool) -> AsyncIterator[Endpoint]:
        """Room in a server's window first, and then a slot of the gpu limit."""
        request.image = request.image or await request.render()
        async with self._seat(urgent) as endpoint, self._slots.hold(), endpoint.observing(request):
            yield endpoint

    @asynccontextmanager
    async def _seat(self, urgent: bool) -> AsyncIterator[Endpoint]:
        self._needed.set()
        seat: asyncio.Future[Endpoint] = asyncio.get_running_loop().create_future()
        (self._queue.appendleft if urgent else self._queue.append)(seat)
        self._admit()
        try:
            yield await seat
        finally:
            if seat.done() and not seat.cancelled():
                seat.result().seats -= 1
            self._admit()

    def _admit(self) -> None:
        while self._queue and self._endpoints:
            endpoint = max(self._endpoints, key=lambda each: each.room() / each.window.size)
            if endpoint.room() <= 0:
                break
            if not (seat := self._queue.popleft()).cancelled():
                endpoint.seats += 1
                seat.set_result(endpoint)
        wanted = len(self._queue) + sum(endpoint.seats for endpoint in self._endpoints)
        self._slots.expect(min(wanted, self.window))

    def _take_stock(self) -> None:
        loads = [endpoint.load for endpoint in self._endpoints if endpoint.load]
        self.traffic = Traffic(
            window=self.window,
            in_flight=sum(len(endpoint.flights.open) for endpoint in self._endpoints),
            running=sum(load.running for load in loads) if loads else None,
            waiting=sum(load.waiting for load in loads) if loads else None,
            down=sum(not endpoint.up and bool(endpoint.trouble) for endpoint in self._endpoints),
        )
        patience, now = self._settings.max_server_ready_timeout, monotonic()
        if not self._requests:
            for endpoint in self._endpoints:
                endpoint.trouble = None
        complaints = [
            f"{endpoint.client.url}: {endpoint.trouble[1]}"
            for endpoint in self._endpoints
            if endpoint.trouble and not endpoint.reviving and now - endpoint.trouble[0] > patience
        ]
        if len(complaints) == len(self._endpoints):
            raise unavailable(patience, complaints)


def unavailable(seconds: float, complaints: list[str]) -> ServerUnavailable:
    return ServerUnavailable(
        f"The model server has answered no page for {seconds:g} s ({'; '.join(complaints)}). "
        "Mend it, or allow more with --max-server-ready-timeout; the same command continues."
    )


def _sockets() -> int:
    """How many requests the limit on open files allows, once it is raised as far as it goes."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 10_240 if hard == resource.RLIM_INFINITY else min(hard, 10_240)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return max(2, (wanted - _OTHER_FILES) // 2)
