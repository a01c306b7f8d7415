"""What an engine is, what it is built from, and what it can ask of the page that it reads."""

from __future__ import annotations

import asyncio
import struct
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol, TypeVar

from pagemill.common.concurrency import Permit
from pagemill.config.recipe import Recipe
from pagemill.document import BoundingBox, OutlineEntry, Reading
from pagemill.engines.jobs import (
    ImageSize,
    OnPage,
    PageJob,
    PageResult,
    Prefetch,
    Render,
    TextLengthEstimate,
)
from pagemill.errors import PageError
from pagemill.pdf.handle import Inspection
from pagemill.pdf.pool import Pool
from pagemill.settings import Settings

if TYPE_CHECKING:
    from pagemill.engines.model import Model

T = TypeVar("T")
_PNG_SIZE_OFFSET = 16


class Engine(Protocol):
    """Built once for a process, and then given many pages at a time.

    One whose class sets `uses_model = True` finds its model in its setup, and is retried.
    """

    def __init__(self, setup: EngineSetup) -> None: ...

    async def read(self, page: PageContext) -> Reading | None:
        """None leaves the page to the next engine. So does a PageError, which also flags it."""


@dataclass(frozen=True)
class EngineSetup:
    settings: Settings
    recipe: Recipe
    model: Model | None = None


@dataclass
class Cost:
    attempts: int = 0  # requests that a model took up or refused, turns of the page included
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0
    requests: list[tuple[float, float]] = field(default_factory=list)  # when each was in flight


class PageContext:
    """One page of an open file. It notes what is learnt of the page, and what the page costs."""

    def __init__(
        self,
        pool: Pool,
        file: Inspection,
        number: int,
        permit: Permit,
        *,
        name: str = "",
        keep_margins: bool = False,
    ) -> None:
        self.file, self.number = file, number  # from 1
        self.title = f"{name} page {number}"
        self.keep_margins = keep_margins
        self.permit = permit  # to be rendered ahead: held until the page is sent or finished
        self.is_test_page = False  # its text is known, and the caller judges the answer

        self.label = ""
        self.size: tuple[float, float] | None = None  # as in a Page
        self.tagged_headings: tuple[OutlineEntry, ...] = ()
        self.turn = 0  # counter-clockwise, in degrees, that is known to set it upright
        self.image_size: tuple[int, int] | None = None  # of the last `render`
        self.layer_problem = ""  # why the text layer is not to be trusted
        self.text_length = TextLengthEstimate()  # once it has been prefetched

        self.attempt, self.is_last_attempt = 1, False  # at the model that is reading it
        self.server_cut_it = False  # as a loop: from then on only our own, finer test is used
        # A page's task may hold a single slot of the gpu limit, so its requests take turns.
        self.asking = asyncio.Lock()
        self.cost = Cost()

        self._pool = pool
        self._has_run = False
        self._prefetched: dict[Render, bytes] = {}

    async def run(self, job: PageJob[T], *, urgent: bool = False) -> T:
        """Does the job in a page process. An urgent one goes before those that wait."""
        on_page = OnPage(self.file.handle, self.number, job, is_first=not self._has_run)
        result: PageResult[T] = await self._pool.run(on_page, urgent=urgent)
        self._has_run = True
        self.tagged_headings = result.tagged_headings or self.tagged_headings
        self.label = result.label or self.label
        self.layer_problem = result.layer_problem or self.layer_problem
        self.size = result.size or self.size
        self.turn = result.turn or self.turn
        self.cost.seconds += result.seconds
        return result.value

    async def prefetch(self, size: ImageSize, *, upright: bool = False) -> bool:
        """Renders the page for the next `render` of this size. False if the page is blank."""
        png, self.text_length = await self.run(Prefetch(size, upright))
        self._prefetched[Render(size, self.turn)] = png
        return bool(png)

    async def render(
        self,
        longest_side: int,
        *,
        dpi: float | None = None,
        turn: int = 0,
        region: BoundingBox | None = None,
    ) -> bytes:
        """A PNG of the page, or of a region of that image, turned counter-clockwise in degrees."""
        job = Render(ImageSize(longest_side, dpi), turn, region)
        try:
            png = self._prefetched.pop(job, b"") or await self.run(job, urgent=True)
        except PageError as error:
            error.final = True  # the pool has tried again already
            raise
        self.image_size = struct.unpack_from(">II", png, _PNG_SIZE_OFFSET)
        return png
