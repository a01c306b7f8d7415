"""The engine that has a vision-language model read a page. Each `read` is one attempt."""

import logging
from contextlib import AbstractAsyncContextManager
from functools import partial
from weakref import WeakKeyDictionary

from pagemill.config.credentials import Credentials
from pagemill.document import Reading
from pagemill.engines.context import PageContext
from pagemill.engines.protocol import EngineSetup
from pagemill.engines.vlm import loops
from pagemill.engines.vlm.answers import read_answer
from pagemill.engines.vlm.attempts import Attempts
from pagemill.engines.vlm.jobs import CheckAnswer
from pagemill.engines.vlm.profiles import profile_of
from pagemill.engines.vlm.sanity import SanityCheck, render_test_page
from pagemill.errors import PageError, PageProcessError
from pagemill.serving.fleet import Fleet, OwnServer
from pagemill.serving.replies import Answer
from pagemill.serving.request import IMAGE_URL, Renderer, Request

log = logging.getLogger(__name__)

_SIDEWAYS = "the model finds the page sideways however it is turned"


class VlmEngine:
    """It owns the model's profile, its servers, and the attempts of the pages in progress."""

    def __init__(self, setup: EngineSetup) -> None:
        self.model = setup.recipe.model
        self.profile = profile_of(setup.recipe, setup.settings)
        self.servers = Fleet(
            self.model,
            setup.settings,
            setup.credentials.api_key,
            slots=setup.slots,
            probe=self._probe,
            launch=self._launch,
        )
        self._settings, self._longest_side = setup.settings, setup.recipe.longest_side
        self._attempts: WeakKeyDictionary[PageContext, Attempts] = WeakKeyDictionary()
        self._sanity = SanityCheck(self.model, self._read_test_page)

    async def read(self, page: PageContext) -> Reading:
        attempts = self._attempts.setdefault(
            page, Attempts(self._settings.max_page_retries, page.turn)
        )
        try:
            while True:
                answer = await page.send(self.servers, self._page_request(page, attempts))
                attempts.server_cut_it |= answer.finish == loops.LOOPED
                reading = await self._checked(page, answer, attempts.turn)
                if not attempts.turned(reading):
                    break
            if reading.rotation and not reading.text.strip():
                raise PageError(_SIDEWAYS, final=True)
        except PageError as error:
            if doubted := attempts.failed(error):
                return doubted
            await self._sanity.bad(attempts, error, last=error.final)
            raise
        verified = page.is_test_page or not (page.layer_problem or reading.reason)
        await self._sanity.answered(attempts, reading, verified=verified)
        if reading.rotation:
            reading.doubt = _SIDEWAYS
        reading.rotation = page.turn = attempts.turn
        return attempts.answered(reading)

    async def _checked(self, page: PageContext, answer: Answer, turn: int) -> Reading:
        size, repair = page.image_size, not self._settings.no_repair
        check = CheckAnswer(answer, size, turn, self.profile, page.amount, repair)
        try:
            return await page.run(check, urgent=True)  # it is paid for, and not yet saved
        except PageProcessError as error:  # that is no fault of the answer
            reading = read_answer(answer, self.profile, size).turned_back(turn)
            reading.doubt = f"the answer could not be checked: {error}"
            return reading

    def _page_request(self, page: PageContext, attempts: Attempts) -> Request:
        render = partial(page.render, self._longest_side, dpi=self.profile.dpi, turn=attempts.turn)
        request = self._request(render, attempts)
        if not attempts.server_cut_it:
            request.repetition_detection = loops.server_detection()
        return request

    def _request(self, render: Renderer, attempts: Attempts) -> Request:
        guided = self._settings.guided_decoding
        fields = self.profile.request(IMAGE_URL, attempt=attempts.number, guided=guided)
        # If the cuts were wrong, and the page does repeat, its last attempt gets through.
        lenient = attempts.is_last and attempts.number > 1
        cutoff = loops.Cutoff(self._settings.max_answer_kb * 1024, lenient=lenient)
        return Request(fields, render, cutoff=cutoff.check)

    async def _render_test_page(self) -> bytes:
        return render_test_page(self._longest_side)

    def _probe(self) -> Request:
        request = self._request(self._render_test_page, Attempts(1))
        request.fields["max_tokens"] = 1
        return request

    async def _read_test_page(self) -> Reading:
        request = self._request(self._render_test_page, Attempts(1))
        return read_answer(await self.servers.complete(request, urgent=True), self.profile)

    def _launch(self) -> AbstractAsyncContextManager[OwnServer]:
        from pagemill.serving.launcher import ManagedServer

        return ManagedServer(self.model, self.profile, self._settings, log.info)


class SecondVlmEngine(VlmEngine):
    """The same engine on the recipe's second model."""

    def __init__(self, setup: EngineSetup) -> None:
        assert setup.recipe.second
        key = Credentials(setup.credentials.second_key(setup.settings))
        settings = setup.settings.for_second_stage()
        super().__init__(EngineSetup(settings, setup.recipe.second, key, setup.slots))
