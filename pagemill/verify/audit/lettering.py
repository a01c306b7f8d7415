"""Finds the parts of an image that have rows of letter-like marks, and tells writing from pictures.

It costs a fiftieth of what OCR's own detector does.
"""

from dataclasses import dataclass
from statistics import median
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pagemill.document.geometry import Box
from pagemill.pdf.opencv import cv2
from pagemill.pdf.pixels import Pixels

# Lengths are in pixels, of which there are about two to a point.
_WIDEST_STROKE = 15
_CONTRAST, _UNEVEN = 50, 35  # differences in shade, of 255
_LEAST_HEIGHT, _MOST_HEIGHT = 5, 110
_LEVEL_RULE, _PLUMB_RULE = 61, 91
_WORD_GAP, _LETTER_GAP = 1.3, 0.3  # in the heights of letters
_MOST_MARKS = 12_000
_LEAST_LETTERS = 3
_LEAST_INK = 40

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


class LetterRow(NamedTuple):
    box: Box
    height: float  # of its usual mark
    letters: float  # about how many
    ink: int  # pixels
    sideways: bool


class Lettering(NamedTuple):
    rows: list[LetterRow]
    strokes: NDArray[np.uint8]  # 1 where there is any thin mark, letter or not, but for rules


def find_lettering(image: Pixels) -> Lettering:
    kernel = np.ones((_WIDEST_STROKE, _WIDEST_STROKE), np.uint8)
    level: list[LetterRow] = []
    sideways: list[LetterRow] = []
    thin = [cv2.morphologyEx(image, cv2.MORPH_BLACKHAT, kernel) > _CONTRAST]
    # The gaps between dark letters are light marks too, so light ones need a dark ground.
    ground = cv2.blur(image, (31, 31)) < 150
    if ground.any():
        light = cv2.morphologyEx(image, cv2.MORPH_TOPHAT, kernel) > _CONTRAST
        thin.append(light & ground)
    strokes = [_without_rules(mask) for mask in thin]
    for with_rules, mask in zip(thin, strokes, strict=True):
        if cv2.countNonZero(mask) >= _LEAST_INK:
            count, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
            rules = cv2.dilate(with_rules.view(np.uint8) - mask, np.ones((3, 3), np.uint8))
            on_rule = np.isin(np.arange(count), labels[rules > 0])
            marks = np.column_stack([stats, on_rule])[1:]
            level += _rows(marks, sideways=False)
            sideways += _rows(marks[:, [1, 0, 3, 2, 4, 5]], sideways=True)
    # Letters of neighbouring lines also make rows the other way.
    rows = max(level, sideways, key=lambda rows: sum(row.letters for row in rows))
    inked = cv2.dilate(np.maximum.reduce(thin).view(np.uint8), np.ones((3, 3), np.uint8))
    rows = [row for row in _best(rows) if _has_plain_ground(row.box, image, inked)]
    return Lettering(rows, np.maximum.reduce(strokes))


def _has_plain_ground(box: Box, image: Pixels, inked: NDArray[Any]) -> bool:
    """Print has paper between its letters, which the shapes in a photograph have not."""
    place = slice(int(box.y0), int(box.y1)), slice(int(box.x0), int(box.x1))
    ground = np.sort(image[place][inked[place] == 0])
    if len(ground) < 0.15 * box.width * box.height:  # small print, which leaves little to see
        return True
    return bool(ground[3 * len(ground) // 4] - ground[len(ground) // 4] < _UNEVEN)


def _without_rules(marks: NDArray[Any]) -> NDArray[np.uint8]:
    mask: NDArray[Any] = marks.view(np.uint8)
    level, plumb = (
        cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones(shape, np.uint8), borderValue=0)
        for shape in ((1, _LEVEL_RULE), (_PLUMB_RULE, 1))
    )
    return np.asarray(mask > np.maximum(level, plumb)).view(np.uint8)


def _rows(marks: NDArray[Any], *, sideways: bool) -> list[LetterRow]:
    """A mark is a letter or, at a low resolution, a word.

    Each has its left, top, width, height and ink, and whether it touches a rule.
    """
    _, _, width, height, ink, _ = marks.T
    letter_like = (
        (height >= _LEAST_HEIGHT)
        & (height <= _MOST_HEIGHT)
        & (width < 8 * height)
        & (ink > 0.12 * width * height)
    )
    marks = marks[letter_like][:_MOST_MARKS]
    if len(marks) < 2:
        return []
    marks = marks[np.argsort(marks[:, 0], kind="stable")]
    lefts, tops, widths, heights = (marks[:, at].astype(np.int32) for at in range(4))
    rights, bottoms = lefts + widths, tops + heights
    gap = _LETTER_GAP if sideways else _WORD_GAP
    reach = np.searchsorted(lefts, rights + gap * heights).tolist()
    chains = list(range(len(marks)))
    for at, end in enumerate(reach):
        after = slice(at + 1, end)
        shared = np.minimum(bottoms[after], bottoms[at]) - np.maximum(tops[after], tops[at])
        abreast = shared > 0.45 * np.maximum(heights[after], heights[at])
        if abreast.any():
            chains[at + 1 + int(abreast.argmax())] = chains[at]
    members: dict[int, list[int]] = {}
    for at, chain in enumerate(chains):
        members.setdefault(chain, []).append(at)
    rows = (_row(marks[chain], sideways) for chain in members.values() if len(chain) > 1)
    return [row for row in rows if row]


def _row(marks: NDArray[Any], sideways: bool) -> LetterRow | None:
    lefts, tops, widths, heights, ink, on_rule = marks.T
    height = float(np.median(heights))
    letters = float(np.maximum(widths / height / 0.9, 1).sum())
    x0, y0 = int(lefts.min()), int(tops.min())
    x1, y1 = int((lefts + widths).max()), int((tops + heights).max())
    solid = ink.sum() > 0.8 * (widths * heights).sum()  # bars, dashes and dots
    # A pattern, or a diagram's row of pins, repeats one mark.
    slack = 1, 1, 0.12 * ink.max()  # in width, height and ink
    like_usual = np.abs(marks[:, 2:5] - np.median(marks[:, 2:5], axis=0)) <= slack
    uniform = like_usual.all(axis=1).mean() > (0.99 if len(marks) < 6 else 0.75)
    wired = on_rule.mean() > 0.6 and (sideways or len(marks) < 7)  # but for underlined words
    if letters < _LEAST_LETTERS or solid or uniform or wired or x1 - x0 < 1.6 * height:
        return None
    box = Box(y0, x0, y1, x1) if sideways else Box(x0, y0, x1, y1)
    return LetterRow(box, height, letters, int(ink.sum()), sideways)


def _best(rows: list[LetterRow]) -> list[LetterRow]:
    """Of rows in one place, such as letters and the gaps between them, the longest stays."""
    rows = sorted(rows, key=lambda row: -row.letters)
    if not rows:
        return []
    edges = np.array([row.box.rect for row in rows], np.intp)
    taken = np.zeros(edges[:, [3, 2]].max(axis=0), np.bool_)
    kept = []
    for row, (x0, y0, x1, y1) in zip(rows, edges.tolist(), strict=True):
        if taken[y0:y1, x0:x1].mean() < 0.25:
            taken[y0:y1, x0:x1] = True
            kept.append(row)
    return kept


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
        if image.area < _BACKGROUND * backdrop.size:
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
