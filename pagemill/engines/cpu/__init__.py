"""Page to Markdown without a GPU: from the text layer, or by OCR.

The coordinator imports this package for `running`, so the heavy modules load on first use.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from pagemill.pages import Reading

if TYPE_CHECKING:
    from PIL.Image import Image

    from pagemill.pdf.textlayer import TextLayer


def read_text(layer: TextLayer, *, keep_margins: bool) -> Reading:
    """The page as its text layer has it."""
    return Reading(text=layer.text.strip(), engine="text")


def read_scan(image: Image, *, keep_margins: bool) -> Reading:
    """The page as OCR reads it."""
    from rapidocr import RapidOCR

    params = {"EngineConfig.onnxruntime.intra_op_num_threads": 1, "Global.log_level": "error"}
    return Reading(text="\n".join(RapidOCR(params=params)(image).txts or ()), engine="ocr")


def scan_scale(width_pt: float, height_pt: float) -> float:
    """Pixels per point at which to render a page for `read_scan`."""
    return min(200 / 72, 4000 / max(width_pt, height_pt, 1))
