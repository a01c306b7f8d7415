"""Fetches a run's inputs, and tells an unreadable input from a store that has stopped working."""

import asyncio
import errno
from concurrent.futures import ThreadPoolExecutor

from pagemill.errors import DocumentError, SetupError
from pagemill.sources import Fetched, Fetcher, Source
from pagemill.storage import RemoteError

_FAILURES_FOR_OUTAGE = 20  # in a row
_STORES_FAULT = (errno.EAGAIN, errno.EPERM)  # it does not answer, or refuses the credentials


class AsyncFetcher:
    def __init__(self, fetcher: Fetcher, threads: int) -> None:
        self._fetcher = fetcher
        # In asyncio's own few threads, slow downloads would hold up the checkpoints.
        self._threads = ThreadPoolExecutor(threads, "fetch")
        self._failures = 0

    async def fetch(self, source: Source) -> Fetched:
        try:
            fetched = await asyncio.wrap_future(self._threads.submit(self._fetcher.fetch, source))
        except DocumentError as error:
            cause = error.__cause__
            if isinstance(cause, RemoteError) and cause.errno in _STORES_FAULT:
                self._failures += 1
            if self._failures >= _FAILURES_FOR_OUTAGE:
                raise SetupError(
                    f"{source.name} {error}, like the {self._failures - 1} inputs before it. "
                    "Once that is mended, the same command continues."
                ) from error
            raise
        self._failures = 0
        return fetched

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._fetcher.close()
