"""Whether a page image shows anything.

A model invents text for an empty image, so blank pages must not reach it; yet calling a page
blank loses it, so every doubt counts as ink. Dust is scattered, while even one small word puts
much ink in one place: the test is the most ink that any small square holds.
"""

import numpy as np

from pagemill.pdf.png import Pixels

_SIDE = 1288  # the longest side, in pixels, that the figures below are meant for
_CELL = 6  # a square is three cells wide: about the height of a line of text
_GRAIN = 20  # differences from the paper's shade up to this are noise
_LEAST_INK = 3000  # as much as twelve black pixels


def is_blank(pixels: Pixels) -> bool:
    grey = pixels if pixels.ndim == 2 else pixels.min(axis=2)
    paper = int(np.median(grey[::8, ::8]))
    ink = np.abs(grey.astype(np.int16) - paper)
    ink[ink <= _GRAIN] = 0
    cell = max(2, round(_CELL * max(grey.shape) / _SIDE))
    ink = np.pad(ink, [(cell, cell + -side % cell) for side in ink.shape])
    cells = ink.reshape(ink.shape[0] // cell, cell, -1, cell).sum(axis=(1, 3))
    strips = cells[:-2] + cells[1:-1] + cells[2:]
    squares = strips[:, :-2] + strips[:, 1:-1] + strips[:, 2:]
    return bool(squares.max() < _LEAST_INK * (cell / _CELL) ** 2)
