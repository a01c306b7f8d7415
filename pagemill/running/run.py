"""What every process that works on a run knows about it."""

from pagemill.credentials import Credentials
from pagemill.progress import Budget, Progress
from pagemill.recipe import Recipe
from pagemill.settings import Settings
from pagemill.workspace.ledger import Ledger
from pagemill.workspace.store import Store


class Run:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.store, self.settings = store, settings
        self.ledger = Ledger(store)
        self.progress = Progress()
        self.budget = Budget(settings, self.progress)
        self.number = 0
        self.recipe = Recipe()
        self.credentials = Credentials()
