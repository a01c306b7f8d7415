"""figures/: a PNG of each figure whose box is known."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from pagemill.document import BoundingBox, Document
from pagemill.exporters.protocol import DocumentExporter, path_beside
from pagemill.workspace.ledger import Entry

if TYPE_CHECKING:
    from pagemill.engines.source_page import SourcePage
    from pagemill.exporters.originals import Original

_DPI = 200
_LONGEST_SIDE = 5000  # of the whole page
_PADDING = 0.003  # of the page, so that the outermost line is whole


class Crop(NamedTuple):
    path: str
    page: int
    box: BoundingBox


def find_crops(document: Document, entry: Entry) -> dict[int, Crop]:
    """By the index of the figure's part."""
    crops, count = {}, Counter[int]()
    for index, part in enumerate(document.parts):
        if part.kind == "figure" and part.places:
            page = part.places[0].page
            count[page] += 1
            path = path_beside(entry, FiguresExporter.folder, f"-p{page}-{count[page]}.png")
            box = BoundingBox.around([place.box for place in part.places if place.page == page])
            crops[index] = Crop(path, page, box)
    return crops


class FiguresExporter(DocumentExporter):
    folder = "figures"

    def files(self, document: Document, original: "Original") -> Iterator[tuple[str, bytes]]:
        crops = find_crops(document, self.shard.entries[document.name]).values()
        for page in document.pages:
            if own := [crop for crop in crops if crop.page == page.number]:
                job = CropPage([crop.box for crop in own], page.reading.rotation)
                pictures = original.on_page(page.number, job)
                yield from zip((crop.path for crop in own), pictures, strict=True)


class CropPage(Struct):
    """It runs in a page process."""

    boxes: list[BoundingBox]
    rotation: int  # the counter-clockwise turn, in degrees, that sets the page upright

    def run(self, page: "SourcePage") -> list[bytes]:
        import numpy as np

        from pagemill.engines.jobs import ImageSize
        from pagemill.pdf.pixels import encode_png

        # An image file keeps its own pixels.
        pixels = page.render(ImageSize(_LONGEST_SIDE, _DPI) if page.is_pdf else None)
        height, width = pixels.shape[:2]
        pictures = []
        for x0, y0, x1, y1 in self.boxes:
            crop = pixels[_padded(y0, y1, height), _padded(x0, x1, width)]
            pictures.append(encode_png(np.ascontiguousarray(np.rot90(crop, self.rotation // 90))))
        return pictures


def _padded(start: float, end: float, size: int) -> slice:
    first = min(max(int((start - _PADDING) * size), 0), size - 1)
    return slice(first, max(int((end + _PADDING) * size), first) + 1)
