"""The engine that reads a page's pixels on the CPU. It is the last of every cascade."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct

from pagemill.document import Reading

if TYPE_CHECKING:
    from pagemill.engines.protocol import EngineSetup, PageContext
    from pagemill.engines.source_page import SourcePage


class OcrEngine:
    def __init__(self, setup: EngineSetup) -> None:
        self._languages = setup.settings.ocr_languages.split(",")

    async def read(self, page: PageContext) -> Reading:
        return await page.run(ReadScan(page.keep_margins, self._languages))


class ReadScan(Struct):
    keep_margins: bool
    languages: list[str] = []

    def run(self, page: SourcePage) -> Reading:
        from pagemill.pdf.pixels import is_blank

        pixels = page.render()
        if is_blank(pixels):
            return Reading()
        from PIL import Image

        from pagemill.ocr.scan import read_scan

        return read_scan(
            Image.fromarray(pixels), keep_margins=self.keep_margins, languages=self.languages
        )
