"""A page of a PDF or a frame of an image, as a job in a page process sees it."""

from contextlib import ExitStack, closing
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pypdfium2 as pdfium

from pagemill.engines.images import MOST_OCR_SIDE, model_scale, scan_scale
from pagemill.engines.jobs import ImageSize
from pagemill.engines.text.judge import distrust
from pagemill.errors import PageError
from pagemill.pdf.handle import Handle
from pagemill.pdf.opening import OpenFiles
from pagemill.pdf.pdf_file import PdfFile, render
from pagemill.pdf.png import Pixels
from pagemill.pdf.textlayer import TextLayer

if TYPE_CHECKING:
    from pagemill.pdf.image_file import ImageFile


class SourcePage:
    """Nothing is opened until a job asks for it, and all is closed when the job ends."""

    def __init__(self, files: OpenFiles, handle: Handle, number: int) -> None:
        self._opened = ExitStack()
        self.number = number
        self._files, self._handle = files, handle
        self._label = self._layer_problem = ""
        self._turn = 0

    def close(self) -> None:
        self._opened.close()

    @cached_property
    def sound_layer(self) -> TextLayer | None:
        """Its text layer, if it has one that can be trusted."""
        if not isinstance(self._file, PdfFile):
            self._layer_problem = "no text layer"
            return None
        layer = self._opened.enter_context(closing(TextLayer(self._pdf_page)))
        self._layer_problem = distrust(layer)
        return None if self._layer_problem else layer

    def render(self, size: ImageSize | None = None) -> Pixels:
        """At a model's size, or else at the one that suits OCR."""
        if not isinstance(self._file, PdfFile):
            from pagemill.pdf.image_file import resample

            frame = self._file.frame(self.number)
            side = size.longest_side if size else min(max(frame.size), MOST_OCR_SIDE)
            return resample(frame, side)
        width, height = self._pdf_page.get_size()
        if not min(width, height) > 0:
            raise PageError(f"the page measures {width:g} x {height:g} pt")
        scale = model_scale(width, height, size) if size else scan_scale(width, height)
        return render(self._pdf_page, scale)

    def render_upright(self, size: ImageSize) -> Pixels:
        pixels = self.render(size)
        self._turn = self._upright_turn(pixels)
        return np.ascontiguousarray(np.rot90(pixels, self._turn // 90))

    def _upright_turn(self, pixels: Pixels) -> int:
        if not (layer := self.sound_layer):
            from pagemill.engines.ocr.orientation import find_turn

            return find_turn(pixels)
        level = layer.page.get_rotation() // 90
        is_upright = 2 * sum(spot.direction == level for spot in layer.samples) > len(layer.samples)
        return 0 if is_upright else layer.sheet.rotation

    def learnt(self) -> tuple[str, str, int]:
        """Its label, its text layer's problem and its turn, as far as the job came across them."""
        return self._label, self._layer_problem, self._turn

    @cached_property
    def _file(self) -> "PdfFile | ImageFile":
        file = self._files.get(self._handle)
        self._label = file.label(self.number)
        return file

    @cached_property
    def _pdf_page(self) -> pdfium.PdfPage:
        assert isinstance(self._file, PdfFile)
        return self._opened.enter_context(self._file.page(self.number))
