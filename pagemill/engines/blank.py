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
        self._size, self._upright = _ENOUGH_TO_TELL, False
        if setup.recipe.model:
            profile = profile_of(setup.recipe, setup.settings)
            self._size = ImageSize(setup.recipe.longest_side, profile.dpi)
            self._upright = not profile.reports_rotation

    async def read(self, page: PageContext) -> Reading | None:
        return None if await page.prefetch(self._size, upright=self._upright) else Reading()
