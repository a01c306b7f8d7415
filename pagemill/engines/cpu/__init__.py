"""Page to Markdown without a GPU: from the text layer, or by OCR.

The coordinator imports this package for `running`, so the heavy modules load on first use.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from pagemill.pages import Reading

if TYPE_CHECKING:
    from PIL.Image import Image

    from pagemill.pdf.textlayer import TextLayer

_LEGIBLE = 0.85


def read_text(layer: TextLayer, *, keep_margins: bool) -> Reading:
    """The page as its text layer has it."""
    from pagemill.engines.cpu.layout import to_reading
    from pagemill.engines.cpu.levelling import levelled

    sheet = levelled(layer.sheet) if layer.is_scan else layer.sheet
    return to_reading(sheet, "text", keep_margins=keep_margins)


def read_scan(image: Image, *, keep_margins: bool) -> Reading:
    """The page as OCR reads it."""
    from pagemill.engines.cpu.layout import to_reading
    from pagemill.engines.cpu.ocr.scan import read_sheet

    sheet, legible = read_sheet(image)
    reading = to_reading(sheet, "ocr", keep_margins=keep_margins)
    if legible < _LEGIBLE:
        reading.doubt = f"OCR was sure of only {legible:.0%} of the text"
    elif not reading.text:
        reading.doubt = "OCR found no text"
    return reading


def scan_scale(width_pt: float, height_pt: float) -> float:
    """Pixels per point at which to render a page for `read_scan`."""
    width, height = max(width_pt, 1), max(height_pt, 1)
    # Scanners often state a page's size wrongly, so a small page gets no fewer pixels for it.
    wanted = max(200 / 72, math.sqrt(2e6 / (width * height)))
    return min(wanted, 8, math.sqrt(16e6 / (width * height)), 16_000 / max(width, height))
