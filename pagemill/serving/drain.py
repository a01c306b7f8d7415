"""Stopping a run for a set-up error without throwing away the answers that are being paid for."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from copy import copy

from pagemill.errors import PageError, SetupError
from pagemill.serving.fleet import Fleet


class Drain:
    """An error that leaves one page's task cancels all the others, so it is held back here."""

    def __init__(self, fleets: Sequence[Fleet]) -> None:
        self._fleets = fleets
        self._error: SetupError | None = None
        self._pages = 0
        self._empty = asyncio.Event()

    @asynccontextmanager
    async def attempt(self) -> AsyncIterator[None]:
        """Goes around a page's requests and the check of its answer.

        After a SetupError nothing more is sent, and the error is raised once no page is inside.
        """
        self._pages += 1
        self._empty.clear()
        try:
            yield
            return
        except SetupError as error:
            self._error = self._error or error
        except PageError:
            if not self._error:  # after one, the page may have failed for the same cause
                raise
        finally:
            self._pages -= 1
            if not self._pages:
                self._empty.set()
        for fleet in self._fleets:
            fleet.stop(self._error)
        await self._empty.wait()
        raise copy(self._error)
