"""The VLM engine: a page's attempts, and the verdict on each answer."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

from pagemill.document import Reading
from pagemill.engines.jobs import ImageSize
from pagemill.engines.vlm import crosscheck, loops
from pagemill.engines.vlm.answers import LOOPED, OVERSIZED, Empty, read_answer
from pagemill.engines.vlm.profiles import find_profile
from pagemill.engines.vlm.sanity import Vetting, draw_test_page
from pagemill.errors import PageError
from pagemill.recipe import Recipe
from pagemill.serving.fleet import Fleet, OwnServer, Slots
from pagemill.serving.replies import Answer, Refused
from pagemill.serving.request import IMAGE_URL, Request
from pagemill.settings import Settings

log = logging.getLogger(__name__)

_MOST_TURNS = 3
_MOST_SAME = 3  # attempts that end in an empty answer or a refusal, which warmth does not cure
_LOOP_CHECK_CHARACTERS = 500


class Vlm:
    def __init__(
        self, recipe: Recipe, settings: Settings, api_key: str | None, slots: Slots
    ) -> None:
        self.model = recipe.model
        self.settings = settings
        self.profile = find_profile(recipe.model, settings.profile or recipe.profile)
        self.size = ImageSize(recipe.longest_side, self.profile.dpi)
        self.vetting = Vetting(recipe.model, self._read_test_page)
        self.fleet = Fleet(
            recipe.model, settings, api_key, slots=slots, probe=self._probe, launch=self._launch
        )

    def request(self, draw: Callable[[], Awaitable[bytes]], attempt: int) -> Request:
        guided = self.settings.guided_decoding
        # If the cuts were wrong, and the page does repeat, its last attempt gets through.
        patience = 2 if 1 < attempt == self.settings.max_page_retries else 1
        checked = 0

        def heard(answer: Answer) -> str | None:
            nonlocal checked
            length = len(answer.text)
            if length > self.settings.max_answer_kb * 1024:
                return OVERSIZED
            if not 0 <= length - checked < _LOOP_CHECK_CHARACTERS:
                checked = length
                if loops.is_looping(answer.text, patience):
                    return LOOPED
            return None

        fields = self.profile.request(IMAGE_URL, attempt=attempt, guided=guided)
        return Request(fields, draw, heard=heard)

    async def _draw_test_page(self) -> bytes:
        return draw_test_page(self.size.longest_side)

    def _probe(self) -> Request:
        request = self.request(self._draw_test_page, attempt=1)
        request.fields["max_tokens"] = 1
        return request

    async def _read_test_page(self) -> Reading:
        request = self.request(self._draw_test_page, attempt=1)
        return read_answer(await self.fleet.complete(request, urgent=True), self.profile)

    def _launch(self) -> AbstractAsyncContextManager[OwnServer]:
        from pagemill.serving.launcher import ManagedServer

        return ManagedServer(self.model, self.profile, self.settings, log.info)


@dataclass
class Cost:
    attempts: int = 0  # requests that the model took up or refused, turns of the page included
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0


class Inference:
    """One page on its way through the model. Each call of `attempt` is one try."""

    def __init__(
        self,
        vlm: Vlm,
        *,
        image: bytes,
        witness: str,
        draw: Callable[[int], Awaitable[bytes]],
        sent: Callable[[], None],
    ) -> None:
        self._vlm, self._image, self._witness = vlm, image, witness
        self._draw, self._sent = draw, sent
        self.cost = Cost()
        self._tries = self._same = self._turn = self._turns = 0
        self._server_cut_it = False
        self._doubted: Reading | None = None

    async def attempt(self) -> Reading:
        """Raises PageError, which is `final` when the page should now fall back."""
        self._tries += 1
        last = self._tries >= self._vlm.settings.max_page_retries
        try:
            reading = await self._read_upright()
        except PageError as error:
            if self._doubted:
                return self._doubted
            self._same += isinstance(error, Empty | Refused)
            error.final |= last or self._same >= _MOST_SAME
            await self._vlm.vetting.bad(self, error, last=error.final)
            raise
        self._vlm.vetting.good()
        if self._witness and not reading.doubt:
            reading.doubt = crosscheck.discrepancy(self._witness, reading.text)
            if reading.doubt and not self._doubted and not last:
                self._doubted = reading
                raise PageError(reading.doubt)
        return reading

    async def _read_upright(self) -> Reading:
        while True:
            reading = read_answer(await self._ask(), self._vlm.profile)
            if reading.rotation and self._turns < _MOST_TURNS:
                self._turn = (self._turn + reading.rotation) % 360
                self._turns += 1
                continue
            if reading.rotation:
                reading.doubt = "the model finds the page sideways however it is turned"
                if not reading.text.strip():
                    raise PageError(reading.doubt, final=True)
            reading.rotation = self._turn
            return reading

    async def _ask(self) -> Answer:
        request = self._vlm.request(lambda: self._draw(self._turn), self._tries)
        request.image, self._image = self._image, b""
        request.sent = self._sent
        if not self._server_cut_it:  # its test is blunt, and a real table can trip it
            request.repetition_detection = loops.server_detection()
        self.cost.attempts += 1
        answer = await self._vlm.fleet.complete(request, urgent=self.cost.attempts > 1)
        self._server_cut_it |= answer.finish == LOOPED
        self.cost.input_tokens += answer.input_tokens
        # A stream that is cut never gets to its count.
        self.cost.output_tokens += answer.output_tokens or len(answer.text) // 4
        self.cost.seconds += answer.seconds
        return answer
