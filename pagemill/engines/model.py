"""A vision-language model as an engine sees it: ask it about a page, and get its answer."""

import time
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pagemill.config.recipe import Recipe
from pagemill.document import BoundingBox, Reading
from pagemill.engines.jobs import ImageSize
from pagemill.engines.protocol import PageContext
from pagemill.engines.vlm import loops
from pagemill.engines.vlm.answers import read_answer, require_whole
from pagemill.engines.vlm.profiles import Profile, profile_of
from pagemill.engines.vlm.sanity import SanityCheck, render_test_page
from pagemill.serving.fleet import Fleet, Slots
from pagemill.serving.request import IMAGE_URL, Renderer, Request
from pagemill.settings import Settings

if TYPE_CHECKING:
    from pagemill.serving.launcher.server import ManagedServer


class Model:
    """It owns the model's profile, its servers, and the check that it can read at all."""

    def __init__(
        self, recipe: Recipe, settings: Settings, api_key: str | None, slots: Slots | None
    ) -> None:
        self.name = recipe.model
        self.profile = profile_of(recipe, settings)
        self.image = ImageSize(recipe.longest_side, self.profile.dpi)
        self.servers = Fleet(
            self.name,
            settings,
            api_key,
            slots=slots,
            probe=self._probe,
            launch=self._launch,
        )
        self.sanity = SanityCheck(self.name, self._read_test_page)
        self._settings = settings

    async def ask(
        self,
        page: PageContext,
        prompt: str | None = None,
        *,
        region: BoundingBox | None = None,
        turn: int = 0,
    ) -> str:
        """The answer to a prompt, by default the profile's, about the page or a region of it.

        It waits for room at a server and for a slot of the gpu limit, and outlasts outages.
        Raises PageError if the answer is empty, junk, a loop or cut short.
        """
        profile = self.profile if prompt is None else replace(self.profile, prompt=prompt)
        longest_side, dpi = self.image.longest_side, self.image.dpi
        render = partial(page.render, longest_side, dpi=dpi, turn=turn, region=region)
        # If the cuts were wrong, and the page does repeat, its last attempt gets through.
        lenient = page.is_last_attempt and page.attempt > 1
        request = self._request(profile, render, page.attempt, lenient=lenient)
        request.permit = page.permit
        if not page.server_cut_it:
            request.repetition_detection = loops.server_detection()
        cost = page.cost
        async with page.asking:
            cost.attempts += 1
            answer = await self.servers.complete(request, urgent=cost.attempts > 1)
        cost.input_tokens += answer.input_tokens
        # A stream that is cut never gets to its count.
        cost.output_tokens += answer.output_tokens or len(answer.text) // 4
        cost.seconds += answer.seconds
        cost.requests.append((time.monotonic() - answer.seconds, time.monotonic()))
        page.server_cut_it |= answer.finish == loops.LOOPED
        return require_whole(answer)

    def _request(
        self, profile: Profile, render: Renderer, attempt: int = 1, *, lenient: bool = False
    ) -> Request:
        settings = self._settings
        fields = profile.request(IMAGE_URL, attempt=attempt, guided=settings.guided_decoding)
        cutoff = loops.Cutoff(settings.max_answer_kb * 1024, lenient=lenient)
        return Request(fields, render, cutoff=cutoff.check)

    async def _render_test_page(self) -> bytes:
        return render_test_page(self.image.longest_side)

    def _probe(self) -> Request:
        request = self._request(self.profile, self._render_test_page)
        request.fields["max_tokens"] = 1
        return request

    async def _read_test_page(self) -> Reading:
        request = self._request(self.profile, self._render_test_page)
        answer = await self.servers.complete(request, urgent=True)
        return read_answer(require_whole(answer), self.profile)

    def _launch(self) -> "ManagedServer":
        from pagemill.serving.launcher.server import ManagedServer

        return ManagedServer(self.name, self.profile, self._settings)
