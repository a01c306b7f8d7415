"""The way of one page: route, read, fall back if need be, and make its checkpoint."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from msgspec.structs import replace

from pagemill.concurrency import Turn
from pagemill.document import Page, PageStatus, Reading
from pagemill.engines.jobs import Draw, Prepare, Prepared
from pagemill.engines.vlm.answers import Empty
from pagemill.engines.vlm.engine import Cost, Inference, Vlm
from pagemill.errors import PageError
from pagemill.pdf.handle import Inspection
from pagemill.pdf.pool import Pool
from pagemill.recipe import Recipe


@dataclass(frozen=True)
class OpenDocument:
    name: str
    inspection: Inspection
    recipes: tuple[str, ...]
    run: int
    save: Callable[[Page], None]


class InferencePage:
    """A page that needs the model. Whoever runs `attempt` repeats it until a final PageError."""

    def __init__(self, title: str, attempt: Callable[[], Awaitable[None]]) -> None:
        self.title = title
        self.attempt = attempt


Infer = Callable[[InferencePage], Awaitable[None]]


async def infer_directly(page: InferencePage) -> None:
    """The retries of the `infer_page` task, for use without Prefect."""
    while True:
        try:
            return await page.attempt()
        except PageError as error:
            if error.final:
                raise


class PageReader:
    def __init__(self, recipe: Recipe, pool: Pool, vlm: Vlm | None, infer: Infer) -> None:
        self._recipe, self._pool, self._vlm, self._infer = recipe, pool, vlm, infer

    async def read(self, document: OpenDocument, number: int, turn: Turn) -> None:
        """Ends with the page saved. `turn` ends as soon as the page is with the model."""
        page = _Page(document, number)
        job = Prepare(
            document.inspection.handle,
            number,
            size=self._vlm.size if self._vlm else None,
            hybrid=self._recipe.hybrid,
            keep_margins=self._recipe.keep_margins,
        )
        try:
            page.prepared = await self._pool.run(job)
            if self._vlm and page.prepared.image:
                await self._infer(self._for_model(self._vlm, page, turn))
            elif page.prepared.reading:
                page.save_reading(page.prepared.reading, document.recipes[-1])
            elif document.inspection.damage:
                page.save("failed", Reading(), "it is empty, probably through damage to the file")
            else:
                page.save("blank", Reading())
        except PageError as error:
            turn.end()
            await self._fall_back(page, job, error)

    def _for_model(self, vlm: Vlm, page: "_Page", turn: Turn) -> InferencePage:
        handle = page.document.inspection.handle
        inference = Inference(
            vlm,
            image=page.prepared.image,
            witness=page.prepared.witness,
            draw=lambda degrees: self._pool.run(Draw(handle, page.number, vlm.size, degrees)),
            sent=turn.end,
        )
        page.prepared.image, page.cost, page.model = b"", inference.cost, vlm.model

        async def attempt() -> None:
            page.save_reading(await inference.attempt(), page.document.recipes[0])

        return InferencePage(f"{page.document.name} page {page.number}", attempt)

    async def _fall_back(self, page: "_Page", job: Prepare, error: PageError) -> None:
        """After the model comes the CPU engine, and after the text layer comes OCR."""
        try:
            second = replace(job, size=None, ignore_layer=job.size is None)
            prepared: Prepared = await self._pool.run(second)
        except PageError as also:
            reasons = dict.fromkeys(map(str, (error, also)))
            page.save("failed", Reading(), "; on the CPU, ".join(reasons))
            return
        page.prepared = prepared
        if prepared.reading and prepared.reading.text.strip():
            page.save("fallback", prepared.reading, str(error))
        else:  # two readers that find no text on a page, such as a photograph, may be right
            status: PageStatus = "suspect" if isinstance(error, Empty) else "failed"
            page.save(status, prepared.reading or Reading(), str(error))


class _Page:
    def __init__(self, document: OpenDocument, number: int) -> None:
        self.document, self.number = document, number
        self.prepared = Prepared()
        self.cost = Cost()
        self.model = ""

    def save_reading(self, reading: Reading, recipe: str) -> None:
        doubt, reading = reading.doubt, replace(reading, doubt="")
        self.save("suspect" if doubt else "ok", reading, doubt, recipe)

    def save(
        self, status: PageStatus, reading: Reading, reason: str = "", recipe: str = ""
    ) -> None:
        self.document.save(
            Page(
                number=self.number,
                recipe=recipe or self.document.recipes[0],
                status=status,
                reading=reading,
                reason=reason,
                label=self.prepared.label,
                layer=self.prepared.layer,
                model=self.model,
                attempts=self.cost.attempts,
                input_tokens=self.cost.input_tokens,
                output_tokens=self.cost.output_tokens,
                seconds=round(self.prepared.seconds + self.cost.seconds, 3),
                run=self.document.run,
            )
        )
