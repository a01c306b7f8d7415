"""pdf/: each input as a PDF, with invisible text over the pages that had no sound text layer."""

import logging
import re
import shutil
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from pagemill.document import Block, Document, Page, Reading
from pagemill.document.blocks import code_text
from pagemill.document.inline import parse_html, parse_inline, to_text
from pagemill.document.page import PlacedWord
from pagemill.document.wording import REDACTED, UNSPACED
from pagemill.exporters.protocol import DocumentExporter
from pagemill.exporters.word_places import PageFrame, Passage, place_passages
from pagemill.pdf.handle import Handle

if TYPE_CHECKING:
    from pagemill.engines.source_page import SourcePage
    from pagemill.exporters.originals import Original
    from pagemill.pdf.opening import OpenFiles

log = logging.getLogger(__name__)

_PIECE = re.compile(rf"{UNSPACED.pattern}|\d+|(?:(?!{UNSPACED.pattern})[^\W\d_])+")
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
    version = "2"
    folder = "pdf"

    @property
    def stamp(self) -> str:
        return self.version + "+signed" * self.shard.settings.invalidate_digital_signatures

    def files(self, document: Document, original: "Original") -> Iterator[tuple[str, Path]]:
        path, target = original.spare_path(), self.shard.path_for(document, self.folder, ".pdf")
        original.run(WriteSearchable(original.handle, self._layers(document, original), path))
        yield target, path
        if barred := [str(page.number) for page in document.pages if _is_barred(page)]:
            log.warning(
                "%s is not a redacted copy: what the input draws under its bars is still in the "
                "file (page %s).",
                target,
                ", ".join(barred),
            )

    def _layers(self, document: Document, original: "Original") -> dict[int, NewLayer]:
        layers: dict[int, NewLayer] = {}
        keeps_signatures = not self.shard.settings.invalidate_digital_signatures
        for page in document.pages:
            if page.status != "failed" and (layer := self._layer(page, original)):
                if keeps_signatures and not layers and original.run(IsSigned(original.handle)):
                    log.warning(
                        "%s is signed, so it is copied as it is, without new text. To add the "
                        "text and lose the signature, give --invalidate-digital-signatures.",
                        document.name,
                    )
                    break
                layers[page.number] = layer
        return layers

    def _layer(self, page: Page, original: "Original") -> NewLayer | None:
        """None if the page stays as it is."""
        reading = page.reading
        body = [block for block in reading.blocks if block.kind != "margin"]
        texts = [(_printed(block), block.box) for block in body]
        texts += [(block.text, block.box) for block in reading.margin_blocks]
        passages = [Passage(own, box) for text, box in texts if (own := _without_bars(text))]
        layer: NewLayer | None
        if page.layer and (reading.words or not passages):
            layer = NewLayer(_words_in(reading), page.layer)
        else:
            languages = self.shard.settings.ocr_languages.split(",")
            job = LocateWords(passages, reading.rotation, languages, page.layer)
            layer = original.on_page(page.number, job)
        is_idle = layer and not layer.words and layer.problem in INCOMPLETE_LAYERS
        return None if is_idle and not _is_barred(page) else layer


def _is_barred(page: Page) -> bool:
    return any(REDACTED in text for text in (page.reading.text, *page.reading.margins))


def _without_bars(text: str) -> str:
    return text.replace(REDACTED, " ").strip()


def _printed(block: Block) -> str:
    """A model's description of a figure is not on the page, and nor is a formula's LaTeX."""
    match block.kind:
        case "figure":
            return " ".join(block.labels)
        case "formula":
            return ""
        case "table":
            return to_text(parse_html(block.text))
        case "code":
            return code_text(block.text)
    return to_text(parse_inline(block.text))


def _words_in(reading: Reading) -> list[PlacedWord]:
    """Those of OCR's words that the reading has, whole or joined to a neighbour."""
    texts = [*reading.margins, *(block.marker + _printed(block) for block in reading.blocks)]
    read = set(_pieces(_without_bars(" ".join(texts))))
    words = [word for word in reading.words if REDACTED not in word.text]
    own = [[""], *(_pieces(word.text) or [""] for word in words), [""]]

    def is_read(before: Sequence[str], pieces: Sequence[str], after: Sequence[str]) -> bool:
        ways = ({piece, before[-1] + piece, piece + after[0]} for piece in pieces if piece)
        return all(way & read for way in ways)

    return [word for at, word in enumerate(words) if is_read(*own[at : at + 3])]


def _pieces(text: str) -> list[str]:
    return _PIECE.findall(unicodedata.normalize("NFKC", text).casefold())


class LocateWords(Struct):
    """In a page process: OCR says where the words are, and the reading what they are."""

    passages: list[Passage]
    rotation: int
    languages: list[str]
    problem: str

    def run(self, page: "SourcePage") -> NewLayer | None:
        from PIL import Image

        from pagemill.ocr.scan import read_scan
        from pagemill.verify.audit.visible import COVERED_OCR

        problem = self.problem
        if not problem and (layer := page.sound_layer):
            if not (layer.is_scan and page.visible.glyphs.hidden.any()):
                return None
            problem = COVERED_OCR
        problem = problem or page.learnt()[1]
        if not self.passages:
            return NewLayer([], problem)
        image = Image.fromarray(page.render())
        found = read_scan(image, keep_margins=True, languages=self.languages).words
        frame = PageFrame(image.width / image.height, self.rotation)
        return NewLayer(place_passages(self.passages, found, frame), problem)


class IsSigned(Struct):
    """In a page process."""

    handle: Handle

    def run(self, files: "OpenFiles") -> bool:
        from pagemill.pdf.pdf_file import PdfFile
        from pagemill.pdf.searchable import is_signed

        return isinstance(files.get(self.handle), PdfFile) and is_signed(self.handle)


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
