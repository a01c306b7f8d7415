"""Finds the parts of a page's backdrop that have lettering, and tells writing from pictures."""

from dataclasses import dataclass
from statistics import median
from typing import Literal

import cv2
import numpy as np

from pagemill.document.geometry import Box
from pagemill.pdf.png import Pixels
from pagemill.verify.audit.lettering import LetterRow, find_lettering

_TILE = 16  # pixels
_CORNER = 14  # the mixed derivative of the shade, which is 0 along a rule or a box's edge
_CORNERS_IN_TILE = 12
_BACKGROUND = 0.7  # of the page: a larger image holds nothing together
# The share of a region's strokes that are letters, and that of its area which their rows cover.
_WRITING_INK, _WRITING_DENSITY = 0.85, 0.05
_MIXED_INK, _MIXED_DENSITY = 0.6, 0.1
_MIXED_LETTERS = 60
_TABLE_ROWS = 20
_PHRASE = 30  # letters in one row
_HAIRLINE = 2  # pixels
_SHADE = 25  # a difference from the ground, of 255
_SIDEWAYS_LETTERS = 8  # in one row; shorter ones come about by chance in drawings

# "mixed" is mostly writing, as a screenshot or a flow chart is. A "picture" is a photograph, a
# chart or a drawing, and may have labels.
RegionKind = Literal["writing", "mixed", "picture"]


@dataclass(slots=True)
class Region:
    """In the backdrop's pixels."""

    box: Box
    rows: list[LetterRow]
    kind: RegionKind

    @property
    def letters(self) -> float:
        return sum(row.letters for row in self.rows)


def find_regions(backdrop: Pixels, images: list[Box]) -> list[Region]:
    regions = []
    for left, top, right, bottom in _detailed_areas(backdrop, images):
        image = np.ascontiguousarray(backdrop[top:bottom, left:right])
        rows, strokes = find_lettering(image)
        if rows:
            kind = _kind(rows, strokes, image)
            for box in (row.box for row in rows):
                box.x0, box.y0, box.x1, box.y1 = np.add(box.rect, (left, top) * 2).tolist()
            regions.append(Region(Box(left, top, right, bottom), rows, kind))
    return regions


def _kind(rows: list[LetterRow], strokes: Pixels, image: Pixels) -> RegionKind:
    longest = max(row.letters for row in rows)
    if rows[0].sideways and longest < _SIDEWAYS_LETTERS:
        return "picture"
    lettered = _lettered(rows, strokes)
    _, _, width, height = cv2.boundingRect(strokes)
    area = cv2.countNonZero(lettered)
    density = area / (width * height)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(strokes)
    _, _, widths, heights, ink = stats.T
    # What is left of rules counts for nothing, nor does a border or a skewed grid around letters.
    ignored = np.minimum(widths, heights) <= _HAIRLINE + np.maximum(widths, heights) // 30
    if density > _MIXED_DENSITY:
        ignored |= (
            (widths > 0.8 * width) & (heights > 0.6 * height) & (ink < 0.15 * widths * heights)
        )
    counted = (strokes > 0) & ~ignored[labels]
    share = float(lettered[counted].mean()) if counted.any() else 0
    is_table = len(rows) > _TABLE_ROWS and share > _WRITING_INK and density > _MIXED_DENSITY
    has_bars = not is_table and _bare_fills(image, rows) > area
    if not has_bars and share > _WRITING_INK and density > _WRITING_DENSITY:
        return "writing"
    is_long = sum(row.letters for row in rows) > _MIXED_LETTERS
    is_mixed = is_long and share > _MIXED_INK and density > _MIXED_DENSITY
    return "mixed" if is_mixed and (longest > _PHRASE or not has_bars) else "picture"


def _lettered(rows: list[LetterRow], strokes: Pixels) -> Pixels:
    """1 over the rows, and over a table's short numbers, which are of a size but make no rows."""
    usual = median(row.height for row in rows)
    boxes = [row.box.rect for row in rows]
    if len(rows) > 3 and not rows[0].sideways:
        for x, y, width, height, _ in cv2.connectedComponentsWithStats(strokes)[2][1:].tolist():
            if 0.7 * usual < height < 1.6 * usual and width < 5 * usual:
                boxes.append((x, y, x + width, y + height))
    lettered = np.zeros_like(strokes)
    for x0, y0, x1, y1 in np.array(boxes, np.intp).reshape(-1, 4).tolist():
        lettered[y0:y1, x0:x1] = 1
    return lettered


def _bare_fills(image: Pixels, rows: list[LetterRow]) -> int:
    """The area of the shaded shapes that have no writing on them, such as a chart's bars."""
    small = image[::2, ::2]
    shaded = (np.abs(small - np.median(small)) > _SHADE).view(np.uint8)
    solid = cv2.morphologyEx(shaded, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    area = 0
    for x, y, width, height, size in cv2.connectedComponentsWithStats(solid)[2][1:].tolist():
        shape = Box(2 * x, 2 * y, 2 * (x + width), 2 * (y + height))
        area += 0 if any(shape.holds(row.box) or row.box.holds(shape) for row in rows) else 4 * size
    return area


def _detailed_tiles(backdrop: Pixels) -> Pixels:
    """1 for each tile that has corners. Only a row that differs from the next can have any."""
    rows = np.flatnonzero((backdrop[1:] != backdrop[:-1]).any(axis=1))
    if not len(rows):
        return np.zeros((1, 1), np.uint8)
    upper, lower = (cv2.absdiff(x[:, 1:], x[:, :-1]) for x in (backdrop[rows], backdrop[rows + 1]))
    corners = cv2.threshold(cv2.absdiff(upper, lower), _CORNER, 1, cv2.THRESH_BINARY)[1]
    sums = cv2.integral(corners)[np.searchsorted(rows, np.arange(0, len(backdrop), _TILE)), ::_TILE]
    return np.asarray(np.diff(np.diff(sums, axis=0), axis=1) >= _CORNERS_IN_TILE).view(np.uint8)


def _detailed_areas(backdrop: Pixels, images: list[Box]) -> list[list[int]]:
    """Boxes that do not overlap, around all that is more than rules and flat fills."""
    if min(backdrop.shape) < 2 * _TILE:
        return []
    tiles = _detailed_tiles(backdrop)
    if not tiles.any():
        return []
    for image in images:
        x0, y0, x1, y1 = (max(round(edge / _TILE), 0) for edge in image.rect)
        if image.width * image.height < _BACKGROUND * backdrop.size:
            x, y, width, height = cv2.boundingRect(np.ascontiguousarray(tiles[y0:y1, x0:x1]))
            tiles[y0 + y : y0 + y + height, x0 + x : x0 + x + width] = 1
    mask = cv2.dilate(tiles, np.ones((3, 5), np.uint8))
    while True:
        boxes = cv2.connectedComponentsWithStats(mask, connectivity=4)[2][1:].tolist()
        if all(area == width * height for _, _, width, height, area in boxes):
            break
        for x, y, width, height, _ in boxes:
            mask[y : y + height, x : x + width] = 1
    return [
        [x * _TILE, y * _TILE, (x + width) * _TILE, (y + height) * _TILE]
        for x, y, width, height, _ in boxes
    ]
