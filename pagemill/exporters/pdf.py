"""pdf/: each input as a PDF, with invisible text over the pages that had no sound text layer."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from pagemill.document import Block, Document, Page
from pagemill.document.grid import TableGrid
from pagemill.document.markdown import code_text, plain_text
from pagemill.document.page import PlacedWord
from pagemill.exporters.protocol import DocumentExporter
from pagemill.exporters.word_places import PageFrame, Passage, place_passages
from pagemill.pdf.handle import Handle

if TYPE_CHECKING:
    from pagemill.engines.source_page import SourcePage
    from pagemill.exporters.originals import Original
    from pagemill.pdf.opening import OpenFiles

# These layers lack text, but what they have is right, such as a Bates number.
INCOMPLETE_LAYERS = (
    "no text layer",
    "only a stamp or watermark over an image",
    "text drawn as outlines",
)


class NewLayer(Struct):
    words: list[PlacedWord]
    problem: str  # of the page's own layer; empty if that is sound


class PdfExporter(DocumentExporter):
    folder = "pdf"

    def files(self, document: Document, original: "Original") -> Iterator[tuple[str, Path]]:
        layers = {}
        for page in document.pages:
            may_need_one = page.layer or document.verbatim  # olmOCR judged no layer
            if may_need_one and (layer := self._layer(page, original)).words:
                layers[page.number] = layer
        path = original.spare_path()
        original.run(WriteSearchable(original.handle, layers, path))
        yield self.shard.path_for(document, self.folder, ".pdf"), path

    def _layer(self, page: Page, original: "Original") -> NewLayer:
        reading = page.reading
        body = [block for block in reading.blocks if block.kind != "margin"]
        blocks = [*body, *reading.margin_blocks]
        passages = [Passage(text, block.box) for block in blocks if (text := _printed(block))]
        if reading.words or not passages:
            return NewLayer(reading.words, page.layer)
        languages = self.shard.settings.ocr_languages.split(",")
        job = LocateWords(passages, reading.rotation, languages, page.layer)
        return original.on_page(page.number, job)


def _printed(block: Block) -> str:
    """A model's description of a figure is not on the page, and nor is a formula's LaTeX."""
    match block.kind:
        case "figure":
            return " ".join(block.labels)
        case "formula":
            return ""
        case "table":
            return " ".join(cell.text for cell in TableGrid.parse(block.text).cells).strip()
        case "code":
            return code_text(block.text)
    return plain_text(block.text).strip()


class LocateWords(Struct):
    """In a page process: OCR says where the words are, and the reading what they are."""

    passages: list[Passage]
    rotation: int
    languages: list[str]
    problem: str

    def run(self, page: "SourcePage") -> NewLayer:
        from PIL import Image

        from pagemill.engines.ocr.reader import read_scan

        if not self.problem and page.sound_layer:
            return NewLayer([], "")
        image = Image.fromarray(page.render())
        found = read_scan(image, keep_margins=True, languages=self.languages).words
        frame = PageFrame(image.width / image.height, self.rotation)
        words = place_passages(self.passages, found, frame)
        return NewLayer(words, self.problem or page.learnt()[1])


class WriteSearchable(Struct):
    """In a page process. A PDF that needs no new layer is copied byte for byte."""

    handle: Handle
    layers: dict[int, NewLayer]
    target: Path

    def run(self, files: "OpenFiles") -> None:
        from pagemill.pdf.pdf_file import PdfFile
        from pagemill.pdf.searchable import write_searchable

        file = files.get(self.handle)
        if isinstance(file, PdfFile) and not self.layers:
            shutil.copyfile(self.handle.path, self.target)  # here, where a change would be noticed
            return
        words = {number: layer.words for number, layer in self.layers.items()}
        wrong = {n for n, layer in self.layers.items() if layer.problem not in INCOMPLETE_LAYERS}
        write_searchable(file, self.handle, words, wrong, self.target)
