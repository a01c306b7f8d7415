"""Reads a portfolio's documents, keeping the latest portfolio open so that it is fetched once."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from pagemill.sources.source import Source

if TYPE_CHECKING:
    from pagemill.pdf.attachments import Portfolio


class Attachments:
    """Thread-safe. `fetch` gives a portfolio's local file, which its stack then releases."""

    def __init__(self, fetch: Callable[[Source, ExitStack], Path]) -> None:
        self._fetch = fetch
        self._lock = threading.RLock()  # to fetch a portfolio may be to read it from another
        self._held = ExitStack()
        self._open: tuple[tuple[str, str], Portfolio] | None = None

    def read(self, portfolio: Source, index: int) -> bytes:
        from pagemill.pdf.attachments import Portfolio

        version = portfolio.location, portfolio.stamp
        with self._lock:
            if not self._open or self._open[0] != version:
                with ExitStack() as stack:
                    opened = Portfolio(self._fetch(portfolio, stack))
                    stack.callback(opened.close)
                    self.close()
                    self._held, self._open = stack.pop_all(), (version, opened)
            return self._open[1].read(index)

    def close(self) -> None:
        with self._lock:
            self._open = None
            self._held.close()
