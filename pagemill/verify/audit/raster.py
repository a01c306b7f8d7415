"""Measures many boxes on an image at once."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.pdf.glyph_table import Boxes, Mask
from pagemill.pdf.png import Pixels

Cells = NDArray[np.intp]  # x0, y0, x1, y1 in whole pixels, in each row

_PROBES = np.linspace(0, 1, 8)  # along a cell's diagonal
_MOST_SLICED = 500  # cells; more are counted faster all at once


def to_cells(boxes: Boxes, shape: tuple[int, ...], grow: float = 0, least: int = 1) -> Cells:
    """The boxes grown by `grow` pixels all round and to sides of `least`, within the image."""
    starts, ends = np.ascontiguousarray(boxes.T).reshape(2, 2, -1)
    middles, halves = (starts + ends) / 2, np.maximum((ends - starts) / 2 + grow, least / 2)
    edges = np.floor(np.vstack([middles - halves, middles + halves]) + 0.5)
    return np.asarray(edges.clip(0, np.array([[shape[1]], [shape[0]]] * 2)), np.intp).T


def count_inside(mask: NDArray[Any], cells: Cells) -> NDArray[np.int32]:
    """How many of the mask's pixels are set in each cell."""
    sums = cv2.integral(mask.view(np.uint8))
    x0, y0, x1, y1 = cells.T
    return np.asarray(sums[y1, x1] - sums[y0, x1] - sums[y1, x0] + sums[y0, x0], np.int32)


def differ_inside(first: Pixels, second: Pixels, cells: Cells, shade: int) -> Mask:
    """Whether the images differ by more than `shade` in each cell. A few pixels settle most."""
    rows = np.flatnonzero(area_of(cells) > 0)
    x0, y0, x1, y1 = cells[rows].T[..., None]
    xs, ys = (a + ((b - 1 - a) * _PROBES).astype(np.intp) for a, b in ((x0, x1), (y0, y1)))
    places = ys * first.shape[1] + xs
    differ = np.zeros(len(cells), np.bool_)
    differ[rows] = (np.abs(first.take(places).astype(np.int16) - second.take(places)) > shade).any(
        1
    )
    rest = rows[~differ[rows]]
    if len(rest) > _MOST_SLICED:
        return count_inside(cv2.absdiff(first, second) > shade, cells) > 0
    for row, (left, top, right, bottom) in zip(rest.tolist(), cells[rest].tolist(), strict=True):
        parts = first[top:bottom, left:right], second[top:bottom, left:right]
        differ[row] = cv2.norm(*parts, cv2.NORM_INF) > shade
    return differ


def area_of(cells: Cells) -> NDArray[np.intp]:
    return np.asarray((cells[:, 2] - cells[:, 0]) * (cells[:, 3] - cells[:, 1]))


def depth_at_middles(cells: Cells, covers: Cells) -> NDArray[np.uint8]:
    """How many of `covers` lie over the middle of each cell."""
    xs, ys = (cells[:, 0] + cells[:, 2]) // 2, (cells[:, 1] + cells[:, 3]) // 2
    # Only the columns and rows of those middles are summed up, which are far fewer than pixels.
    size = max(cells.max(initial=0), covers.max(initial=0)) + 2
    columns, rows = (np.cumsum(np.bincount(x + 1, minlength=size) > 0) for x in (xs, ys))
    x0, x1 = columns[covers[:, [0, 2]].T]
    y0, y1 = rows[covers[:, [1, 3]].T]
    steps = np.zeros((rows[-1] + 1, columns[-1] + 1), np.uint8)
    np.add.at(steps, (np.r_[y0, y1], np.r_[x0, x1]), np.uint8(1))
    np.subtract.at(steps, (np.r_[y0, y1], np.r_[x1, x0]), np.uint8(1))
    return np.asarray(cv2.integral(steps)[rows[ys] + 1, columns[xs] + 1].astype(np.uint8))
