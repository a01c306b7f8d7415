"""The queue of requests that wait for room in a server's window."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from copy import copy

from pagemill.serving.endpoint import Endpoint


class AdmissionQueue:
    """It owns the waiting requests, and each endpoint's count of those that it has admitted."""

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
