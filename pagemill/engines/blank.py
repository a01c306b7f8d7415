"""The engine that settles blank pages, so that no model is paid to invent text for them."""

from pagemill.document import Reading
from pagemill.engines.context import PageContext
from pagemill.engines.jobs import ImageSize
from pagemill.engines.protocol import EngineSetup
from pagemill.engines.vlm.profiles import profile_of

_ENOUGH_TO_TELL = ImageSize(1024)


class BlankEngine:
    """It renders the page at the model's size, so the image is ready for the page's task."""

    def __init__(self, setup: EngineSetup) -> None:
        recipe, self._size = setup.recipe, _ENOUGH_TO_TELL
        if recipe.model:
            self._size = ImageSize(recipe.longest_side, profile_of(recipe, setup.settings).dpi)

    async def read(self, page: PageContext) -> Reading | None:
        return None if await page.prefetch(self._size) else Reading()
