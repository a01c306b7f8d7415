"""A page's attempts at an engine that uses a model. It alone decides on another attempt.

Only a bad answer uses up an attempt. A server's failures are waited out in `serving.fleet`.
"""

from collections.abc import Awaitable, Callable

from pagemill.document import Reading
from pagemill.engines.cascade import Result
from pagemill.engines.protocol import PageContext
from pagemill.engines.vlm.sanity import SanityCheck
from pagemill.errors import EmptyAnswer, PageError
from pagemill.serving.replies import Refused

_MOST_SAME = 3  # empty answers and refusals, against which a higher temperature does not help


class Attempts:
    """Call `make` until `is_over`, and then take `result`."""

    def __init__(
        self,
        read: Callable[[], Awaitable[Reading | None]],
        page: PageContext,
        most: int,
        sanity: SanityCheck,
    ) -> None:
        self.page = page
        self.is_over = False
        self.result: Result = None
        self._read, self._most, self._sanity = read, most, sanity
        self._made = self._same = 0
        self._doubted: Reading | None = None

    async def make(self) -> str:
        """One attempt. Returns what was wrong with it, unless it settled on a reading."""
        page = self.page
        self._made += 1
        page.attempt, page.is_last_attempt = self._made, self._made >= self._most
        try:
            reading = await self._read()
        except PageError as error:
            return await self._failed(error)
        if reading is None:
            return self._settle(self._doubted)
        verified = page.is_test_page or (reading.agreement is not None and not page.layer_problem)
        await self._sanity.answered(page, reading, verified=verified and not reading.reason)
        if self._doubted:
            return self._settle(max(reading, self._doubted, key=lambda each: each.merit))
        # An answer that disagrees with its page is asked for once more, and the better is kept.
        if reading.reason and reading.agreement is not None and not page.is_last_attempt:
            self._doubted = reading
            return reading.reason
        return self._settle(reading)

    async def _failed(self, error: PageError) -> str:
        if self._doubted:
            return self._settle(self._doubted)
        self._same += isinstance(error, EmptyAnswer | Refused)
        is_last = error.final or self.page.is_last_attempt or self._same >= _MOST_SAME
        await self._sanity.bad(self.page, error, last=is_last)
        if is_last:
            self._settle(error)
        return str(error)

    def _settle(self, result: Result) -> str:
        self.result, self.is_over = result, True
        return ""


# Makes one or more of a page's attempts. A run passes one that does so in a Prefect task.
AttemptRunner = Callable[[Attempts], Awaitable[object]]
