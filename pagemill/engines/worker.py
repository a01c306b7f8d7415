"""A page process: decides each page's route, and does the part of it that needs the CPU."""

import base64
import math
import time
from contextlib import closing

import numpy as np
import pypdfium2 as pdfium

from pagemill.engines.jobs import Draw, ImageSize, Inspect, Prepare, Prepared, Screen, Weigh
from pagemill.engines.text import judge, routing
from pagemill.engines.text.reader import read_text
from pagemill.engines.vlm import crosscheck
from pagemill.errors import PageError
from pagemill.pdf.child import serve
from pagemill.pdf.ink import is_blank
from pagemill.pdf.opening import OpenFiles
from pagemill.pdf.pdf_file import PdfFile, render
from pagemill.pdf.png import Pixels, encode_png
from pagemill.pdf.textlayer import TextLayer

_MOST_OCR_SIDE = 5000
_LEAST_SIDE_SHARE = 1 / 32  # models refuse an image that is a mere sliver


class Worker:
    def __init__(self) -> None:
        self._files = OpenFiles()

    def __call__(self, job: Inspect | Screen | Weigh | Prepare | Draw) -> object:
        match job:
            case Inspect():
                return self._files.inspect(job.handle, job.spare)
            case Screen():
                from pagemill.engines.filter import screen

                file = self._files.get(job.handle)
                return screen(file) if isinstance(file, PdfFile) else ""
            case Weigh():
                file = self._files.get(job.handle)
                return [file.characters(n) if isinstance(file, PdfFile) else 0 for n in job.pages]
            case Prepare():
                return self._prepare(job)
            case Draw():
                return _for_model(np.rot90(self._draw(job), job.turn // 90))

    def _prepare(self, job: Prepare) -> Prepared:
        began = time.perf_counter()
        file = self._files.get(job.handle)
        if isinstance(file, PdfFile):
            with file.page(job.page) as page, closing(TextLayer(page)) as layer:
                prepared = _route(job, page, layer)
        else:
            from pagemill.pdf.image_file import resample

            frame = file.frame(job.page)
            side = job.size.longest_side if job.size else min(max(frame.size), _MOST_OCR_SIDE)
            prepared = _from_pixels(job, resample(frame, side), "no text layer")
        prepared.label = file.label(job.page)
        prepared.seconds = time.perf_counter() - began
        return prepared

    def _draw(self, job: Draw) -> Pixels:
        file = self._files.get(job.handle)
        if isinstance(file, PdfFile):
            with file.page(job.page) as page:
                return render(page, _scale(page, job.size))
        from pagemill.pdf.image_file import resample

        return resample(file.frame(job.page), job.size.longest_side)


def _route(job: Prepare, page: pdfium.PdfPage, layer: TextLayer) -> Prepared:
    if doubt := "unreadable text layer" if job.ignore_layer else judge.distrust(layer):
        return _from_pixels(job, render(page, _scale(page, job.size)), doubt)
    if job.size is None or (job.hybrid and not routing.needs_model(layer)):
        return Prepared(reading=read_text(layer, keep_margins=job.keep_margins))
    image = _for_model(render(page, _scale(page, job.size)))
    return Prepared(image=image, witness=crosscheck.witness(layer))


def _from_pixels(job: Prepare, pixels: Pixels, doubt: str) -> Prepared:
    if is_blank(pixels):
        return Prepared(layer=doubt)
    if job.size:
        return Prepared(layer=doubt, image=_for_model(pixels))
    from PIL import Image

    from pagemill.engines.ocr.reader import read_scan

    reading = read_scan(Image.fromarray(pixels), keep_margins=job.keep_margins)
    return Prepared(layer=doubt, reading=reading)


def _scale(page: pdfium.PdfPage, size: ImageSize | None) -> float:
    """Pixels per point, for the model's image or else for OCR."""
    width, height = page.get_size()
    if not min(width, height) > 0:
        raise PageError(f"the page measures {width:g} x {height:g} pt")
    if size is None:
        return float(min(scan_scale(width, height), _MOST_OCR_SIDE / max(width, height)))
    fit = float(size.longest_side / max(width, height))
    return min(fit, size.dpi / 72) if size.dpi else fit


def scan_scale(width_pt: float, height_pt: float) -> float:
    """Pixels per point at which to render a page for `read_scan`."""
    width, height = max(width_pt, 1), max(height_pt, 1)
    # Scanners often state a page's size wrongly, so a small page gets no fewer pixels for it.
    wanted = max(200 / 72, math.sqrt(2e6 / (width * height)))
    return min(wanted, 8, math.sqrt(16e6 / (width * height)), 16_000 / max(width, height))


def _for_model(pixels: Pixels) -> bytes:
    least = int(max(pixels.shape[:2]) * _LEAST_SIDE_SHARE)
    if min(pixels.shape[:2]) < least:
        padding = [(0, max(0, least - side)) for side in pixels.shape[:2]]
        pixels = np.pad(pixels, padding + [(0, 0)] * (pixels.ndim - 2), constant_values=255)
    return base64.b64encode(encode_png(pixels))


if __name__ == "__main__":
    serve(Worker())
