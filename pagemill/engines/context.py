"""What an engine can ask for while it reads a page: images, work on the CPU, and requests."""

import struct
import time
from dataclasses import dataclass, field
from typing import TypeVar

from pagemill.common.concurrency import Permit
from pagemill.document import BoundingBox, OutlineEntry
from pagemill.engines.jobs import Amount, ImageSize, OnPage, PageJob, PageResult, Prefetch, Render
from pagemill.errors import PageError
from pagemill.pdf.handle import Handle
from pagemill.pdf.pool import Pool
from pagemill.serving.fleet import Fleet
from pagemill.serving.replies import Answer
from pagemill.serving.request import Request

T = TypeVar("T")
_PNG_SIZE_OFFSET = 16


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
        self, pool: Pool, handle: Handle, number: int, permit: Permit, *, keep_margins: bool = False
    ) -> None:
        self.number = number  # from 1
        self.keep_margins = keep_margins
        self.label = ""
        self.size: tuple[float, float] | None = None  # as in a Page
        self.tagged_headings: tuple[OutlineEntry, ...] = ()
        self.turn = 0  # counter-clockwise, in degrees, that is known to set it upright
        self.image_size: tuple[int, int] | None = None  # of the last `render`
        self.layer_problem = ""  # why the text layer is not to be trusted
        self.amount = Amount()  # of text on it, once it has been prefetched
        self.is_test_page = False  # its text is known, and the caller judges the answer
        self.cost = Cost()
        self.permit = permit  # to be rendered ahead: held until the page is sent or finished
        self._pool, self._handle = pool, handle
        self._has_run = False
        self._prefetched: dict[Render, bytes] = {}

    async def run(self, job: PageJob[T], *, urgent: bool = False) -> T:
        """Does the job in a page process. An urgent one goes before those that wait."""
        on_page = OnPage(self._handle, self.number, job, is_first=not self._has_run)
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
        self._prefetched[Render(size, self.turn)], self.amount = await self.run(
            Prefetch(size, upright)
        )
        return bool(self._prefetched[Render(size, self.turn)])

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

    async def send(self, servers: Fleet, request: Request) -> Answer:
        """Waits for room at a server and for a slot of the gpu limit, and outlasts outages."""
        cost, request.permit = self.cost, self.permit
        cost.attempts += 1
        answer = await servers.complete(request, urgent=cost.attempts > 1)
        cost.input_tokens += answer.input_tokens
        # A stream that is cut never gets to its count.
        cost.output_tokens += answer.output_tokens or len(answer.text) // 4
        cost.seconds += answer.seconds
        cost.requests.append((time.monotonic() - answer.seconds, time.monotonic()))
        return answer
