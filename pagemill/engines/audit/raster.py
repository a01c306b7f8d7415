"""Measures many boxes on an image at once."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.pdf.glyph_table import Boxes

Cells = NDArray[np.intp]  # x0, y0, x1, y1 in whole pixels, in each row


def to_cells(boxes: Boxes, shape: tuple[int, ...], grow: float = 0, least: int = 1) -> Cells:
    """The boxes grown by `grow` pixels all round and to sides of `least`, within the image."""
    middles, halves = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]) / 2
    halves = np.maximum(halves + grow, least / 2)
    edges = np.floor(np.hstack([middles - halves, middles + halves]) + 0.5)
    return np.asarray(edges.clip(0, (shape[1], shape[0]) * 2), np.intp)


def count_inside(mask: NDArray[Any], cells: Cells) -> NDArray[np.int32]:
    """How many of the mask's pixels are set in each cell."""
    sums = cv2.integral(mask.view(np.uint8))
    x0, y0, x1, y1 = cells.T
    return np.asarray(sums[y1, x1] - sums[y0, x1] - sums[y1, x0] + sums[y0, x0], np.int32)


def area_of(cells: Cells) -> NDArray[np.intp]:
    return np.asarray((cells[:, 2] - cells[:, 0]) * (cells[:, 3] - cells[:, 1]))


def coverage(cells: Cells, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """How many of the cells lie over each pixel."""
    counts = np.zeros(shape[:2], np.uint8)
    for x0, y0, x1, y1 in cells.tolist():
        counts[y0:y1, x0:x1] += 1
    return counts
