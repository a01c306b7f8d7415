"""The engine that has a vision-language model read a page. Each `read` is one attempt."""

from msgspec.structs import replace

from pagemill.document import Reading
from pagemill.engines.protocol import EngineSetup, PageContext
from pagemill.engines.vlm.answers import SIDEWAYS, read_answer
from pagemill.engines.vlm.jobs import UNCHECKED, CheckAnswer
from pagemill.errors import PageError, PageProcessError

_MOST_TURNS = 3


class VlmEngine:
    uses_model = True

    def __init__(self, setup: EngineSetup) -> None:
        assert setup.model
        self._model, self._repair = setup.model, not setup.settings.no_repair

    async def read(self, page: PageContext) -> Reading:
        """A page is sent again, turned, if the model asks for that. That uses no attempt."""
        first_turn = page.turn
        reading = await self._read_as_turned(page)
        for _ in range(_MOST_TURNS):
            if not reading.rotation:
                break
            page.turn = (page.turn + reading.rotation) % 360
            reading = await self._read_as_turned(page)
        if reading.rotation and not reading.text.strip():
            page.turn = first_turn
            raise PageError(SIDEWAYS, final=True)
        return replace(reading, rotation=page.turn)

    async def _read_as_turned(self, page: PageContext) -> Reading:
        answer = await self._model.ask(page, turn=page.turn)
        profile, image = self._model.profile, page.image_size
        check = CheckAnswer(answer, image, page.turn, profile, page.text_length, self._repair)
        try:
            return await page.run(check, urgent=True)  # it is paid for, and not yet saved
        except PageProcessError as error:  # that is no fault of the answer
            reading = read_answer(answer, profile, image).turned_back(page.turn)
            return reading.doubted("unchecked", f"{UNCHECKED}: {error}")
