"""What every process that works on a run knows about it."""

import itertools

from pagemill.credentials import Credentials
from pagemill.progress import Budget, Progress
from pagemill.settings import Settings
from pagemill.workspace.ledger import Ledger
from pagemill.workspace.store import Store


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
