"""A page of a PDF or a frame of an image, as a job in a page process sees it."""

import math
from contextlib import ExitStack, closing
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pypdfium2 as pdfium

from pagemill.document import BoundingBox, OutlineEntry
from pagemill.engines.jobs import ImageSize
from pagemill.errors import PageError
from pagemill.pdf.handle import Handle
from pagemill.pdf.opening import OpenFiles
from pagemill.pdf.pdf_file import PdfFile, render
from pagemill.pdf.pixels import Pixels, encode_png
from pagemill.pdf.structure import read_tagged_headings
from pagemill.pdf.textlayer import TextLayer
from pagemill.verify.audit.visible import VisibleLayer

if TYPE_CHECKING:
    from pagemill.ocr.orientation import ScanContrast
    from pagemill.pdf.image_file import ImageFile

MOST_OCR_SIDE = 5000
_LEAST_SIDE_SHARE = 1 / 32  # models refuse an image that is a mere sliver


def model_scale(width_pt: float, height_pt: float, size: ImageSize) -> float:
    """In pixels per point."""
    fit = size.longest_side / max(width_pt, height_pt)
    return min(fit, size.dpi / 72) if size.dpi else fit


def scan_scale(width_pt: float, height_pt: float) -> float:
    """The pixels per point that suit OCR."""
    width, height = max(width_pt, 1), max(height_pt, 1)
    # Scanners often state a page's size wrongly, so a small page gets no fewer pixels for it.
    wanted = max(200 / 72, math.sqrt(2e6 / (width * height)))
    return min(wanted, 8, math.sqrt(16e6 / (width * height)), MOST_OCR_SIDE / max(width, height))


def to_png(pixels: Pixels, turn: int = 0, region: BoundingBox | None = None) -> bytes:
    if region:
        height, width = pixels.shape[:2]
        x0, y0, x1, y1 = BoundingBox.clipped(*region)
        top, left = int(y0 * (height - 1)), int(x0 * (width - 1))
        pixels = pixels[top : int(y1 * height) + 1, left : int(x1 * width) + 1]
    pixels = np.rot90(pixels, turn // 90)
    least = int(max(pixels.shape[:2]) * _LEAST_SIDE_SHARE)
    if min(pixels.shape[:2]) < least:
        padding = [(0, max(0, least - side)) for side in pixels.shape[:2]]
        pixels = np.pad(pixels, padding + [(0, 0)] * (pixels.ndim - 2), constant_values=255)
    return encode_png(pixels)


class SourcePage:
    """Nothing is opened until a job asks for it, and all is closed when the job ends."""

    def __init__(self, files: OpenFiles, handle: Handle, number: int) -> None:
        self._opened = ExitStack()
        self.number = number
        self._files, self._handle = files, handle
        self._label = self._layer_problem = ""
        self._turn = 0
        self._size: tuple[float, float] | None = None

    def close(self) -> None:
        self._opened.close()

    @property
    def is_pdf(self) -> bool:
        return isinstance(self._file, PdfFile)

    @cached_property
    def sound_layer(self) -> TextLayer | None:
        """Its text layer, if it has one that can be trusted."""
        if not isinstance(self._file, PdfFile):
            self._layer_problem = "no text layer"
            return None
        self._layer_problem = self.visible.problem
        return None if self._layer_problem else self._layer

    @cached_property
    def visible(self) -> VisibleLayer:
        """What the page shows of its text layer."""
        return VisibleLayer(self._layer)

    def render(self, size: ImageSize | None = None) -> Pixels:
        """At a model's size, or else at the one that suits OCR."""
        if not isinstance(self._file, PdfFile):
            from pagemill.pdf.image_file import resample

            frame = self._file.frame(self.number)
            self._size = frame.size
            side = size.longest_side if size else MOST_OCR_SIDE
            if not size or size.dpi:  # the side is then only a cap
                side = min(side, max(frame.size))
            return resample(frame, side)
        width, height = self._pdf_page.get_size()
        if not min(width, height) > 0:
            raise PageError(f"the page measures {width:g} x {height:g} pt")
        scale = model_scale(width, height, size) if size else scan_scale(width, height)
        return render(self._pdf_page, scale)

    def upright(self, pixels: Pixels, scan: "ScanContrast | None") -> Pixels:
        """Its rendering, set upright. `scan` is that of a page without a sound layer."""
        if scan:
            from pagemill.ocr.orientation import find_turn

            self._turn = find_turn(scan)
        elif self.sound_layer:
            self._turn = self.sound_layer.upright_turn
        return np.ascontiguousarray(np.rot90(pixels, self._turn // 90))

    def tagged_headings(self) -> tuple[OutlineEntry, ...]:
        """Empty unless the job has loaded the page, which may be the very thing that fails."""
        return read_tagged_headings(self._pdf_page) if "_pdf_page" in vars(self) else ()

    def learnt(self) -> tuple[str, str, int, tuple[float, float] | None]:
        """Its label, its text layer's problem, its turn and its size, if the job came by them."""
        return self._label, self._layer_problem, self._turn, self._size

    @cached_property
    def _file(self) -> "PdfFile | ImageFile":
        file = self._files.get(self._handle)
        self._label = file.label(self.number)
        return file

    @cached_property
    def _layer(self) -> TextLayer:
        return self._opened.enter_context(closing(TextLayer(self._pdf_page)))

    @cached_property
    def _pdf_page(self) -> pdfium.PdfPage:
        assert isinstance(self._file, PdfFile)
        page = self._opened.enter_context(self._file.page(self.number))
        self._size = round(page.get_width(), 2), round(page.get_height(), 2)
        return page
