"""What every process that works on a run knows about it."""

import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from pagemill.common.concurrency import map_in_threads
from pagemill.config.credentials import Credentials
from pagemill.pipeline.progress import Budget, Progress
from pagemill.settings import Settings
from pagemill.storage import is_url
from pagemill.workspace.ledger import Entry, Ledger
from pagemill.workspace.store import Store

T = TypeVar("T")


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

    @staticmethod
    def look_at_inputs(look: Callable[[Entry], T], entries: Sequence[Entry]) -> Iterator[T]:
        """Many at a time if any is remote, as each then costs a round trip."""
        is_remote = any(is_url(entry.source.location) for entry in entries)
        return map_in_threads(look, entries, 16 if is_remote else 1, ahead=256)

    def stop_if_ended(self) -> None:
        """For work in a thread, which outlives an interrupted run."""
        if self.ended.is_set():
            raise InterruptedError
