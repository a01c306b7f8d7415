"""What every engine is: built once for a process, and then given one page at a time."""

from dataclasses import dataclass, field
from typing import Protocol

from pagemill.config.credentials import Credentials
from pagemill.config.recipe import Recipe
from pagemill.document import Reading
from pagemill.engines.context import PageContext
from pagemill.serving.fleet import NoSlots, Slots
from pagemill.settings import Settings


@dataclass(frozen=True)
class EngineSetup:
    """What an engine is built from."""

    settings: Settings
    recipe: Recipe
    credentials: Credentials = field(default_factory=Credentials)
    slots: Slots = field(default_factory=NoSlots)  # one is held for each request to a model


class Engine(Protocol):
    def __init__(self, setup: EngineSetup) -> None: ...

    async def read(self, page: PageContext) -> Reading | None:
        """None leaves the page to the next engine. So does a PageError, which also flags it."""
