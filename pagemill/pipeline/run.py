"""What every process that works on a run knows about it: its state, progress and budget."""

import itertools
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from pagemill.common.concurrency import map_in_threads
from pagemill.config.credentials import Credentials
from pagemill.serving.metrics import Traffic
from pagemill.settings import RunSettings, Settings
from pagemill.storage import is_url
from pagemill.workspace.ledger import Entry, Ledger
from pagemill.workspace.store import Store

log = logging.getLogger(__name__)
T = TypeVar("T")

_GUESSED_PAGES = 80  # in a document, until one is opened; high, to keep the first batch small
_GUESSED_TOKENS = 2500  # for a page, until one has been read
_RATE_SECONDS = 60
_PROGRESS_SECONDS = 10


@dataclass
class Progress:
    """This run's work only. The event loop writes it, and any thread may read it."""

    documents: int = 0
    documents_done: int = 0
    documents_opened: int = 0
    pages_found: int = 0  # still to do when their document was opened
    pages_done: int = 0
    tokens: int = 0
    budget_reached: str = ""  # the flag that stopped the run
    is_wrapping_up: bool = False  # it was interrupted, and is writing the tables
    traffic: Callable[[], Traffic | None] = lambda: None
    _history: deque[tuple[float, int]] = field(default_factory=lambda: deque(maxlen=_RATE_SECONDS))

    def expect(self, documents: int) -> None:
        """A new flow run counts on from one that Prefect lost, whose open documents open again."""
        self.documents = self.documents_done + documents
        self.documents_opened, self.pages_found = self.documents_done, self.pages_done

    def opened(self, pages: int, documents: int = 1) -> None:
        self.documents_opened += documents
        self.pages_found += pages

    @property
    def pages_per_document(self) -> float:
        return self.pages_found / self.documents_opened if self.pages_found else _GUESSED_PAGES

    @property
    def pages_are_estimated(self) -> bool:
        return self.documents_opened < self.documents

    @property
    def pages(self) -> int:
        unopened = max(0, self.documents - self.documents_opened)
        return self.pages_found + round(unopened * self.pages_per_document)

    def tick(self) -> None:
        """To be called about once a second."""
        if self.pages_done:
            self._history.append((time.monotonic(), self.pages_done))

    @property
    def rate(self) -> float:
        """Pages a second, over the last minute."""
        if len(self._history) < 2:
            return 0
        (began, before), (now, done) = self._history[0], self._history[-1]
        return (done - before) / (now - began)

    @property
    def seconds_left(self) -> float | None:
        return max(0, self.pages - self.pages_done) / rate if (rate := self.rate) else None


class Budget:
    """--max-pages and --max-tokens. Pages that have been let in always finish."""

    def __init__(self, settings: RunSettings, progress: Progress) -> None:
        self._pages = settings.max_pages
        self._tokens = settings.max_tokens
        self._progress = progress
        self._under_way = 0
        self._admitted = progress.pages_done  # by a flow run that Prefect lost

    @property
    def is_undecided(self) -> bool:
        """Whether the pages under way may use up the tokens, so that the next must wait and see."""
        progress = self._progress
        if not self._tokens or progress.tokens >= self._tokens:
            return False
        each = progress.tokens / progress.pages_done if progress.tokens else _GUESSED_TOKENS
        return progress.tokens + self._under_way * each >= self._tokens

    def admit(self) -> bool:
        """Whether one more page may start. Each True needs its `settle`."""
        progress = self._progress
        if self._tokens and progress.tokens >= self._tokens:
            progress.budget_reached = "--max-tokens"
        elif self._pages and self._admitted >= self._pages:
            progress.budget_reached = "--max-pages"
        else:
            self._under_way += 1
            self._admitted += 1
        return not progress.budget_reached

    def settle(self) -> None:
        self._under_way -= 1


# This and the other classes that tasks take are no dataclasses, which Prefect would copy.
class Run:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        credentials: Credentials,
        progress: Progress,
        number: int = 0,
    ) -> None:
        self.store, self.settings, self.credentials = store, settings, credentials
        self.progress = progress
        self.number = number  # counts the workspace's runs
        self.batch_numbers = itertools.count(1)
        self.ledger = Ledger(store)
        self.budget = Budget(settings, progress)
        self.ended = threading.Event()  # the workspace is no longer held

    def record(self, entries: Iterable[Entry], per_write: int = 5000) -> None:
        entries = iter(entries)
        while some := list(itertools.islice(entries, per_write)):
            self.ledger.commit(*some)

    @staticmethod
    def look_at_inputs(look: Callable[[Entry], T], entries: Sequence[Entry]) -> Iterator[T]:
        """Many at a time if any is remote, as each then costs a round trip."""
        is_remote = any(is_url(entry.source.location) for entry in entries)
        return map_in_threads(look, entries, 16 if is_remote else 1, ahead=256)

    def stop_if_ended(self) -> None:
        """For work in a thread, which outlives an interrupted run."""
        if self.ended.is_set():
            raise InterruptedError

    def until_ended(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            self.stop_if_ended()
            yield item


def logging_progress(items: Iterable[T], message: str) -> Iterator[T]:
    """Logs the message now and then, with the count of finished items for its %s."""
    logged = time.monotonic()
    for done, item in enumerate(items):
        if done and time.monotonic() - logged > _PROGRESS_SECONDS:
            logged = time.monotonic()
            log.info(message, f"{done:,}")
        yield item
