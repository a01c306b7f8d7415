"""The engines that read a sound text layer: on any page, or only where no model is needed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct

from pagemill.document import Reading
from pagemill.errors import PageError

if TYPE_CHECKING:
    from pagemill.engines.context import PageContext
    from pagemill.engines.protocol import EngineSetup
    from pagemill.engines.source_page import SourcePage


class TextEngine:
    only_plain_pages = False

    def __init__(self, setup: EngineSetup) -> None:
        pass

    async def read(self, page: PageContext) -> Reading | None:
        try:
            return await page.run(ReadLayer(self.only_plain_pages, page.keep_margins))
        except PageError:
            page.layer_problem = "unreadable text layer"
            raise


class PlainTextEngine(TextEngine):
    """The first stage of the hybrid route."""

    only_plain_pages = True


class ReadLayer(Struct):
    only_plain_pages: bool
    keep_margins: bool

    def run(self, page: SourcePage) -> Reading | None:
        from pagemill.engines.text.reader import read_text
        from pagemill.engines.text.routing import needs_model

        layer = page.sound_layer
        if layer is None or (self.only_plain_pages and needs_model(layer)):
            return None
        return read_text(layer, keep_margins=self.keep_margins)
