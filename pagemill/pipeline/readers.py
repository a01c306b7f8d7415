"""A process's engines, and the bound on how far rendering runs ahead of them."""

import asyncio
from collections.abc import Coroutine

from pagemill.common.concurrency import PrioritySemaphore
from pagemill.config import registry
from pagemill.engines.cascade import stages_of
from pagemill.engines.protocol import Engine, EngineSetup
from pagemill.engines.vlm.engine import VlmEngine
from pagemill.pdf.pool import Pool
from pagemill.serving.drain import Drain
from pagemill.serving.metrics import Traffic

_LEAST_AHEAD = 12


class PageReaders:
    """It owns an engine for each stage of the recipe, and the permits to render a page."""

    def __init__(self, setup: EngineSetup, pool: Pool) -> None:
        self.pool = pool
        self.stages = stages_of(setup.recipe)
        self.engines: dict[str, Engine] = {
            stage.engine: registry.load("engine", stage.engine)(setup) for stage in self.stages
        }
        self.models = {n: e for n, e in self.engines.items() if isinstance(e, VlmEngine)}
        self.drain = Drain([model.servers for model in self.models.values()])
        self.pages_ahead = PrioritySemaphore(self._most_ahead())

    def loops(self) -> list[Coroutine[object, object, None]]:
        """What must run in the background while pages are read."""
        return [*(model.servers.run() for model in self.models.values()), self._follow_window()]

    def traffic(self) -> Traffic | None:
        return self.models["vlm"].servers.traffic if self.models else None

    async def _follow_window(self) -> None:
        while True:
            await asyncio.sleep(0.25)
            self.pages_ahead.resize(self._most_ahead())

    def _most_ahead(self) -> int:
        """Enough to keep every process busy, and to fill the window's next step at once."""
        window = sum(model.servers.window for model in self.models.values())
        return max(_LEAST_AHEAD, 2 * self.pool.size, window // 4)
