"""The engines that read a sound text layer: on any page, or only where no model is needed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct

from pagemill.document import Reading
from pagemill.errors import PageError

if TYPE_CHECKING:
    from pagemill.engines.protocol import EngineSetup, PageContext
    from pagemill.engines.source_page import SourcePage


class TextEngine:
    only_plain_pages = False

    def __init__(self, setup: EngineSetup) -> None:
        self._languages = setup.settings.ocr_languages.split(",")

    async def read(self, page: PageContext) -> Reading | None:
        try:
            return await page.run(
                ReadLayer(self.only_plain_pages, page.keep_margins, self._languages)
            )
        except PageError:
            page.layer_problem = "unreadable text layer"
            raise


class PlainTextEngine(TextEngine):
    """The first stage of the hybrid route."""

    only_plain_pages = True


class ReadLayer(Struct):
    only_plain_pages: bool
    keep_margins: bool
    languages: list[str] = []  # of the writing in images

    def run(self, page: SourcePage) -> Reading | None:
        from pagemill.verify.audit.page import read_layer

        if page.sound_layer is None:
            return None
        return read_layer(
            page.visible,
            self.languages,
            keep_margins=self.keep_margins,
            only_plain=self.only_plain_pages,
        )


class IsScan(Struct):
    def run(self, page: SourcePage) -> bool:
        """Whether its text, if it has any, is an earlier OCR's."""
        return page.sound_layer is None or page.sound_layer.is_scan
