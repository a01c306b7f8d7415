"""The core: it takes a file's pages down the cascade of engines, and returns them finished.

It knows neither Prefect nor a workspace. A run saves each page that `read_page` returns, and
`pagemill.read` puts them together in memory.
"""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from copy import copy
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pagemill.common.concurrency import PrioritySemaphore, in_background
from pagemill.config import registry
from pagemill.config.credentials import Credentials
from pagemill.config.recipe import CPU_VERSION, REPAIR_VERSION, Recipe
from pagemill.document import Doubt, Page, Reading
from pagemill.document.page import OtherReading
from pagemill.engines.attempts import AttemptRunner, Attempts
from pagemill.engines.cascade import Cascade, Outcome, Result, Stage, stages_of
from pagemill.engines.jobs import SMALL_IMAGE, Inspect
from pagemill.engines.protocol import Engine, EngineSetup, PageContext
from pagemill.errors import DocumentError, PageError, SetupError
from pagemill.pdf.handle import Handle, Inspection, Stamp
from pagemill.pdf.pool import Pool
from pagemill.settings import Limits, Settings

if TYPE_CHECKING:
    from pagemill.engines.model import Model
    from pagemill.serving.fleet import Slots
    from pagemill.serving.metrics import Traffic

log = logging.getLogger(__name__)

_LEAST_AHEAD = 12
_EMPTY_THROUGH_DAMAGE = "it is empty, probably through damage to the file"


async def open_file(
    pool: Pool, path: Path, stamp: Stamp, spare: Path, limits: Limits, credentials: Credentials
) -> Inspection:
    """Raises DocumentError. A damaged file may be repaired into `spare`."""
    passwords = Credentials(passwords=credentials.passwords)  # a page process needs no API key
    handle = Handle(path, stamp, passwords, limits.max_image_megapixels)
    try:
        file: Inspection = await pool.run(Inspect(handle, spare))
    except PageError as error:
        raise DocumentError(f"the file cannot be opened: {error}", lasting=False) from None
    if file.pages > limits.max_file_pages:
        raise DocumentError(
            f"it has {file.pages:,} pages, over the limit of "
            f"{limits.max_file_pages:,} (--max-file-pages)",
            lasting=False,
        )
    return file


class Reader:
    """It owns a recipe's engines and models, and the permits to render a page ahead of them."""

    def __init__(
        self,
        settings: Settings,
        recipe: Recipe,
        credentials: Credentials,
        pool: Pool,
        slots: Slots | None = None,
    ) -> None:
        self.recipe, self.pool = recipe, pool
        self.models: dict[Stage, Model] = {}
        self._most_attempts, self._repair = settings.max_page_retries, not settings.no_repair
        self._stages = stages_of(recipe)
        self._engines: dict[Stage, Engine] = {}
        for stage in self._stages:
            setup = EngineSetup(settings, recipe)
            if stage.model:
                self.models[stage] = _model_of(stage, settings, credentials, slots)
                setup = EngineSetup(settings, stage.model, self.models[stage])
            self._engines[stage] = registry.load("engine", stage.engine)(setup)
        self.pages_ahead = PrioritySemaphore(self._most_ahead())
        self.error: SetupError | None = None  # once there is one, no page is read
        self._pages_in_progress = 0
        self._drained = asyncio.Event()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Looks after the model servers. Pages can be read inside this block."""
        loops = [model.servers.run() for model in self.models.values()]
        async with in_background(*loops, *[self._follow_window() for _ in loops[:1]]):
            yield

    def traffic(self) -> Traffic | None:
        return next((model.servers.traffic for model in self.models.values()), None)

    async def read_page(self, page: PageContext, runner: AttemptRunner = Attempts.make) -> Page:
        """A page that cannot be read is returned as `failed`. Only the file or the set-up raises.

        An error that leaves one page's task cancels all the others, and with them answers that
        are being paid for. So a SetupError is held back until no page is in progress.
        """
        if not self.error:
            self._pages_in_progress += 1
            self._drained.clear()
            try:
                return await self._down_the_cascade(page, runner)
            except SetupError as error:
                self.error = self.error or error
                for model in self.models.values():
                    model.servers.stop(self.error)
            finally:
                page.permit.release()
                self._pages_in_progress -= 1
                if not self._pages_in_progress:
                    self._drained.set()
        await self._drained.wait()
        raise copy(self.error)

    async def mend_again(self, page: PageContext, old: Page) -> Page:
        """A page that a model has read, after today's checks of its answer. No request is sent."""
        from pagemill.engines.vlm.jobs import MendAgain

        try:
            reading = await page.run(MendAgain(old.reading, self._repair))
        except PageError as error:
            log.warning("%s stays as it is: %s", page.title, error)
            return old
        finally:
            page.permit.release()
        return replace(
            old,
            status="suspect" if reading.reason else "ok",
            reading=reading,
            reason=reading.reason,
            size=page.size or old.size,
            layer=page.layer_problem,
            tagged_headings=reading.as_printed(page.tagged_headings),
            repair_version=REPAIR_VERSION,
        )

    async def _down_the_cascade(self, page: PageContext, runner: AttemptRunner) -> Page:
        cascade, outcome = Cascade(self._stages), None
        model, tokens_before_second = "", None
        while not outcome:
            stage = cascade.stage
            if stage.is_main and await self._is_blank(page, stage):
                outcome = cascade.decide(Reading())
            elif stage.model:
                if model:  # it queues as for the first, so a slow second holds new pages back
                    tokens_before_second = page.cost.input_tokens, page.cost.output_tokens
                    page.permit.release()
                    page.permit = await self.pages_ahead.acquire()
                model = stage.model.model
                outcome = cascade.decide(await self._ask_model(page, stage, runner))
            else:
                try:
                    outcome = cascade.decide(await self._read(page, stage))
                except PageError as error:
                    outcome = cascade.decide(error)
        return self._finished(page, outcome, model, tokens_before_second)

    async def _is_blank(self, page: PageContext, stage: Stage) -> bool:
        """The image that tells is the one that the stage's model will get, so it is kept."""
        model = self.models.get(stage)
        upright = bool(model and not model.profile.reports_rotation)
        with suppress(PageError):  # the engine may still be able to read it
            return not await page.prefetch(model.image if model else SMALL_IMAGE, upright=upright)
        return False

    async def _ask_model(self, page: PageContext, stage: Stage, runner: AttemptRunner) -> Result:
        page.server_cut_it = False
        read = partial(self._read, page, stage)
        attempts = Attempts(read, page, self._most_attempts, self.models[stage].sanity)
        while not attempts.is_over and not self.error:
            with suppress(PageError):  # how a Prefect task ends whose last attempt was bad
                await runner(attempts)
        if self.error and not isinstance(attempts.result, Reading):
            raise self.error  # the page may have failed for the same cause
        return attempts.result

    async def _read(self, page: PageContext, stage: Stage) -> Reading | None:
        reading = await self._engines[stage].read(page)
        if reading is None:
            return None
        if reading.doubt:
            reading = replace(reading.doubted("engine", reading.doubt), doubt="")
        return (
            replace(reading, engine=reading.engine or stage.engine) if reading.blocks else reading
        )

    def _finished(
        self,
        context: PageContext,
        outcome: Outcome,
        last_model: str,
        tokens_before_second: tuple[int, int] | None,
    ) -> Page:
        status, reading, reason, stage, rival = outcome
        if status == "blank" and context.file.damage:
            status, reason = "failed", _EMPTY_THROUGH_DAMAGE
        if reason and not stage:
            kind = "answer" if status == "suspect" else status
            reading = replace(reading, doubts=[Doubt(kind, reason), *reading.doubts])
        cost = context.cost
        page = Page(
            number=context.number,
            recipe=self.recipe.keys[-1 if stage and stage.spares_model else 0],
            status=status,
            reading=reading,
            reason=reason,
            label=context.label,
            size=context.size,
            bookmarks=reading.as_printed(context.file.bookmarks.get(context.number, ())),
            tagged_headings=reading.as_printed(context.tagged_headings),
            layer=context.layer_problem,
            model=stage.model.model if stage and stage.model else last_model,
            attempts=cost.attempts,
            input_tokens=cost.input_tokens,
            output_tokens=cost.output_tokens,
            seconds=round(cost.seconds, 3),
        )
        if first := tokens_before_second:
            page.second_tokens = cost.input_tokens - first[0], cost.output_tokens - first[1]
        if rival and rival.stage and rival.stage.model:
            model = rival.stage.model.model
            page.others = (OtherReading(model, rival.reading.text, rival.reason),)
        if page.was_read_on_cpu:
            page.cpu_version = CPU_VERSION
        elif page.was_read_by_model:
            page.repair_version = REPAIR_VERSION
        return page

    async def _follow_window(self) -> None:
        while True:
            await asyncio.sleep(0.25)
            self.pages_ahead.resize(self._most_ahead())

    def _most_ahead(self) -> int:
        """Enough to keep every process busy, and to fill the window's next step at once."""
        window = sum(model.servers.window for model in self.models.values())
        return max(_LEAST_AHEAD, 2 * self.pool.size, window // 4)


def _model_of(
    stage: Stage, settings: Settings, credentials: Credentials, slots: Slots | None
) -> Model:
    from pagemill.engines.model import Model  # its HTTP client is slow to import

    assert stage.model
    if stage.is_main:
        return Model(stage.model, settings, credentials.api_key, slots)
    return Model(stage.model, settings.for_second_stage(), credentials.second_key(settings), slots)
