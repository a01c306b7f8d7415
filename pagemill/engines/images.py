"""The scale at which a page is rendered, and the image that an engine gets."""

import math

import numpy as np

from pagemill.document import BoundingBox
from pagemill.engines.jobs import ImageSize
from pagemill.pdf.pixels import Pixels, encode_png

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
