"""A page on its way down the cascade of engines, to its checkpoint."""

from contextlib import nullcontext
from typing import Protocol

from pagemill.config.recipe import CPU_VERSION
from pagemill.document import Page
from pagemill.document.page import OtherReading
from pagemill.engines.cascade import SECOND_MODEL, Cascade, Outcome, Stage
from pagemill.engines.context import PageContext
from pagemill.errors import PageError
from pagemill.pipeline.readers import PageReaders


class PageOwner(Protocol):
    """The document that a page belongs to."""

    recipes: tuple[str, ...]

    @property
    def name(self) -> str: ...

    def save(self, page: Page) -> None: ...


class OpenPage:
    """It owns the page's cascade, and the context that its engines read it through."""

    def __init__(self, owner: PageOwner, readers: PageReaders, context: PageContext) -> None:
        self.title = f"{owner.name} page {context.number}"
        self._owner, self._readers, self.context = owner, readers, context
        self._cascade = Cascade(readers.stages)
        self._model = ""  # the last one that was asked
        self._tokens_before_second: tuple[int, int] | None = None

    async def wait_for_room(self) -> None:
        """A page queues for a second model as for the first, so a slow one holds new pages back."""
        if self.stage and self.stage.engine == SECOND_MODEL and not self._tokens_before_second:
            context = self.context
            self._tokens_before_second = context.cost.input_tokens, context.cost.output_tokens
            context.permit.release()
            context.permit = await self._readers.pages_ahead.acquire()

    @property
    def stage(self) -> Stage | None:
        """The stage that is to read the page now. None once the page is saved."""
        return self._cascade.stage

    async def attempt(self) -> None:
        """One try by that stage's engine. A PageError is noted before it is raised."""
        assert self.stage
        name = self.stage.engine
        if name in self._readers.models:
            self._model = self._readers.models[name].model
        try:
            async with self._readers.drain.attempt() if self.stage.uses_model else nullcontext():
                reading = await self._readers.engines[name].read(self.context)
        except PageError as error:
            self._cascade.failed(error)
            raise
        else:
            if reading and reading.blocks:
                reading.engine = reading.engine or name
            self._cascade.returned(reading)
        finally:
            if outcome := self._cascade.outcome:
                self.context.permit.release()
                self._owner.save(self._finished(outcome))

    def _finished(self, outcome: Outcome) -> Page:
        context, cost = self.context, self.context.cost
        outcome.reading.doubt = ""  # it is the page's reason now
        stage, models = outcome.stage or Stage(""), self._readers.models
        page = Page(
            number=context.number,
            recipe=self._owner.recipes[-1 if stage.spares_model else 0],
            status=outcome.status,
            reading=outcome.reading,
            reason=outcome.reason,
            label=context.label,
            size=context.size,
            tagged_headings=outcome.reading.as_printed(context.tagged_headings),
            layer=context.layer_problem,
            model=models[stage.engine].model if stage.uses_model else self._model,
            attempts=cost.attempts,
            input_tokens=cost.input_tokens,
            output_tokens=cost.output_tokens,
            seconds=round(cost.seconds, 3),
        )
        if first := self._tokens_before_second:
            page.second_tokens = cost.input_tokens - first[0], cost.output_tokens - first[1]
        if (rival := outcome.rival) and rival.stage:
            model = models[rival.stage.engine].model
            page.others = (OtherReading(model, rival.reading.text, rival.reason),)
        if page.was_read_on_cpu:
            page.cpu_version = CPU_VERSION
        return page
