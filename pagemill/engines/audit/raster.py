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


def depth_at_middles(cells: Cells, covers: Cells) -> NDArray[np.uint8]:
    """How many of `covers` lie over the middle of each cell."""
    xs, ys = (cells[:, 0] + cells[:, 2]) // 2, (cells[:, 1] + cells[:, 3]) // 2
    # Only the columns and rows of those middles are summed up, which are far fewer than pixels.
    columns, rows = np.unique(xs), np.unique(ys)
    x0, x1 = np.searchsorted(columns, covers[:, [0, 2]].T)
    y0, y1 = np.searchsorted(rows, covers[:, [1, 3]].T)
    steps = np.zeros((len(rows) + 1, len(columns) + 1), np.uint8)
    np.add.at(steps, (np.r_[y0, y1], np.r_[x0, x1]), np.uint8(1))
    np.subtract.at(steps, (np.r_[y0, y1], np.r_[x1, x0]), np.uint8(1))
    depths = steps.cumsum(axis=0, dtype=np.uint8).cumsum(axis=1, dtype=np.uint8)
    return np.asarray(depths[np.searchsorted(rows, ys), np.searchsorted(columns, xs)])
