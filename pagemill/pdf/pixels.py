"""A page's image: writes it as a PNG, and tells whether it shows anything."""

import struct
from itertools import combinations
from typing import Any

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from pagemill.pdf.opencv import cv2

Pixels = NDArray[np.uint8]  # height x width for grey, height x width x 3 for RGB

_GREY, _RGB = 0, 2
_NO_FILTER, _UP_FILTER = 0, 2

Ink = NDArray[np.int16]  # each pixel's difference from the paper's shade

_SIDE = 1288  # the longest side, in pixels, that the numbers below are meant for
_CELL = 6  # a square is three cells wide: about the height of a line of text
_GRAIN = 20  # differences from the paper's shade up to this are noise
_LEAST_INK = 3000  # as much as twelve black pixels
# Shares of the page's longest side.
_BORDER = 0.11  # in which edges and holes lie
_EDGE_INSET = 0.012
_SMALLEST_HOLE, _LARGEST_HOLE = 0.012, 0.04
_THICKEST_RULE = 0.004  # of the page's height
_LEAST_EDGE = 0.3  # of the side that it runs along


def encode_png(pixels: Pixels) -> bytes:
    """Pillow and OpenCV spend more time on a PNG than PDFium does on the page.

    Writing the few chunks here lets ISA-L compress, and sends a page without colour as one channel.
    """
    height, width = pixels.shape[:2]
    rows = pixels.reshape(height, -1)
    lines = np.empty((height, 1 + rows.shape[1]), np.uint8)
    if _is_mostly_white(rows):  # type on white compresses best as it is
        lines[:, 0] = _NO_FILTER
        lines[:, 1:] = rows
    else:
        lines[:, 0] = _UP_FILTER
        lines[0, 1:] = rows[0]
        np.subtract(rows[1:], rows[:-1], out=lines[1:, 1:])
    header = struct.pack(">IIBBBBB", width, height, 8, _RGB if pixels.ndim == 3 else _GREY, 0, 0, 0)
    data = isal_zlib.compress(lines.data, 1)
    chunks = (_chunk(b"IHDR", header), _chunk(b"IDAT", data), _chunk(b"IEND", b""))
    return b"".join((b"\x89PNG\r\n\x1a\n", *chunks))


def _is_mostly_white(rows: Pixels) -> bool:
    return bool((rows[::16, ::16] == 255).mean() > 0.6)


def _chunk(kind: bytes, data: bytes) -> bytes:
    checksum = isal_zlib.crc32(data, isal_zlib.crc32(kind))
    return b"".join((struct.pack(">I", len(data)), kind, data, struct.pack(">I", checksum)))


def is_blank(pixels: Pixels) -> bool:
    """A model invents text for an empty image; yet a page called blank is lost, so doubt is ink.

    Dust is scattered, while even one small word puts much ink in one place: the test is the most
    ink that any small square holds. A scanner's dark edge and punch holes are taken out first.
    """
    grey = pixels if pixels.ndim == 2 else pixels.min(axis=2)
    paper = int(np.median(grey[::8, ::8]))
    ink = np.abs(grey.astype(np.int16) - paper)
    ink[ink <= _GRAIN] = 0
    side = max(grey.shape)
    cell, border = max(2, round(_CELL * side / _SIDE)), round(_BORDER * side)
    if _is_one_rule(ink):
        return True
    if border and min(grey.shape) > 3 * border:
        if _has_mark(ink[border:-border, border:-border], cell):
            return False
        if not _has_mark(ink, cell):
            return True
        shadows = [_edge_shadow(np.rot90(ink, turns)[:border], side) for turns in range(4)]
        for turns, shadow in enumerate(shadows):
            strip = np.rot90(ink, turns)[:border]
            strip[(shadow > 0) & (strip < shadow + 3 * _GRAIN)] = 0
        _erase_holes(ink, side)
    return not _has_mark(ink, cell)


def _is_one_rule(ink: Ink) -> bool:
    """As a page that is left empty has under its missing header."""
    rows = np.flatnonzero(ink.any(axis=1))
    if not len(rows) or rows[-1] - rows[0] + 1 > _THICKEST_RULE * len(ink):
        return False
    columns = np.flatnonzero(ink[rows].any(axis=0))
    return bool(_LEAST_EDGE * ink.shape[1] < len(columns) == columns[-1] - columns[0] + 1)


def _has_mark(ink: Ink, cell: int) -> bool:
    ink = np.pad(ink, [(cell, cell + -side % cell) for side in ink.shape])
    cells = ink.reshape(ink.shape[0] // cell, cell, -1, cell).sum(axis=(1, 3))
    strips = cells[:-2] + cells[1:-1] + cells[2:]
    squares = strips[:, :-2] + strips[:, 1:-1] + strips[:, 2:]
    return bool(squares.max() >= _LEAST_INK * (cell / _CELL) ** 2)


def _edge_shadow(strip: Ink, side: int) -> Ink:
    """The ink that only fades from the strip's top edge inwards. Print on a band interrupts it."""
    inset = max(round(_EDGE_INSET * side), 1)
    filled = strip.copy()
    filled[:inset] = np.maximum.accumulate(strip[inset - 1 :: -1])[::-1]
    # Print that is cut by the edge has gaps, and a shadow has none.
    dark = np.flatnonzero(np.diff(filled[0] > 0, prepend=False, append=False))
    longest = (dark[1::2] - dark[::2]).max(initial=0)
    return np.minimum.accumulate(filled) * bool(longest > _LEAST_EDGE * strip.shape[1])


def _erase_holes(ink: Ink, side: int) -> None:
    """A hole shows as a disc or, against a white lid, as one of a row of rings."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats((ink > 0).view(np.uint8))
    sizes = stats[:, 2:4] / side
    is_round = (sizes.min(axis=1) > _SMALLEST_HOLE) & (sizes.min(axis=1) > 0.7 * sizes.max(axis=1))
    found = np.flatnonzero(is_round & (sizes.max(axis=1) < _LARGEST_HOLE))[:100].tolist()
    filled = {label: _middle_filled(labels, label, stats[label]) for label in found}
    holes = {label for label in found if filled[label] == 1 and _is_disc(stats[label])}
    rings = [label for label in found if filled[label] == 0]
    for pair in combinations(rings, 2):
        across, along = sorted(np.abs(stats[pair[0], :2] - stats[pair[1], :2]) / side)
        if across < _SMALLEST_HOLE and along > 2 * _LARGEST_HOLE:
            holes.update(pair)
    ink[np.isin(labels, list(holes))] = 0


def _is_disc(stats: NDArray[Any]) -> bool:
    _, _, width, height, area = stats.tolist()
    return bool(abs(area / (width * height) - np.pi / 4) < 0.05)


def _middle_filled(labels: NDArray[Any], label: int, stats: NDArray[Any]) -> float:
    x, y, width, height, _ = stats.tolist()
    middle = labels[
        y + height // 4 : y + 3 * height // 4 + 1, x + width // 4 : x + 3 * width // 4 + 1
    ]
    return float((middle == label).mean())
