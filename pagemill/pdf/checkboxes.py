"""Reads the check boxes and radio buttons that are drawn, and not set as characters.

Geometry finds small squares and circles beside text. Whether one is ticked is read from its
pixels, since a tick may be a path, a glyph, an image or an annotation.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pagemill.document.geometry import Box, Sheet, Word
from pagemill.pdf.png import Pixels
from pagemill.pdf.textmarks import SMALL

State = Literal["☐", "☒", "■", ""]  # empty, ticked, filled, or no box at all

_SIDES = 5, SMALL  # points
_EMS = 0.55, 2.0  # a box's side, by its label's size; bullets are smaller
_FARTHEST_LABEL = 2.5  # ems
_MOST_CANDIDATES = 300
_TICKS = frozenset("xX×✓✔✕✖✗✘√•●")
_EMPTY_BOXES = frozenset("☐□❏❑❒")
_INK = 30  # a difference in shade, of 255
_BLACK = 60
_LEAST_BULGE = 0.06  # of the image, for the side of a circle


class _Candidate(NamedTuple):
    box: Box
    label: Word
    state: State
    square: bool  # or else round


def set_check_boxes(sheet: Sheet, paths: list[Box], render: Callable[[Box], Pixels]) -> Sheet:
    """The sheet with a word for each box, in place of the rules and drawings that it is made of."""
    words = _tick_glyphs(sheet.words, sheet.drawings)
    squares = _squares(sheet, paths)
    found = []
    for box in squares if len(squares) <= _MOST_CANDIDATES else ():
        if (label := _label(box, words)) and _stands_free(box, sheet):
            found.append(_Candidate(box, label, *_look(render(_padded(box)))))
    found = [candidate for candidate in found if _is_check_box(candidate, found, sheet)]
    boxes = [candidate.box for candidate in found]
    for box in boxes:
        words = [word for word in words if not box.holds(word)]
    for box, label, state, _ in found:
        word = Word(box.x0, label.y0, box.x1, label.y1, state, label.size, label.base, label.order)
        word.spaced = True
        at = words.index(label) if label in words else len(words)
        words.insert(at + (label.x < box.x), word)
    return replace(sheet, words=words).without_shapes(boxes)


def _is_check_box(found: _Candidate, others: list[_Candidate], sheet: Sheet) -> bool:
    """Icons, bullets and a chart's keys look like ticked boxes, but have no empty one like them."""
    box, label, state, square = found
    alike = [x.state for x in others if x.square == square and abs(x.box.width - box.width) < 1.5]
    if square:
        is_drawn_tick = state == "☒" and box not in sheet.images
        return is_drawn_tick or (bool(state) and "☐" in alike)
    return bool(state) and _is_near(label, box) and "☐" in alike and len(alike) > 1


def _tick_glyphs(words: list[Word], drawings: list[Box]) -> list[Word]:
    """An empty box's glyph may have a tick typed or drawn over it."""
    boxes = [word for word in words if word.text in _EMPTY_BOXES]
    if not boxes:
        return words
    ticks = [mark for mark in drawings if mark.width < _SIDES[1]]
    ticks += [word for word in words if word.text in _TICKS]
    ticked = {box: tick for box in boxes for tick in ticks if box.holds(tick)}
    used = set(ticked.values())
    return [replace(w, text="☒") if w in ticked else w for w in words if w not in used]


def _squares(sheet: Sheet, paths: list[Box]) -> list[Box]:
    """The outermost of the small shapes that are as wide as they are high."""
    shortest, longest = _SIDES
    level = [r for r in sheet.rules if r.height < r.width and shortest <= r.width <= longest]
    framed = [
        Box(top.x0, top.y, top.x1, foot.y)
        for top in (level if len(level) <= 4 * _MOST_CANDIDATES else ())
        for foot in level
        if abs(top.x0 - foot.x0) < 1.5 and foot.y > top.y and abs(top.x1 - foot.x1) < 1.5
    ]
    shapes = [
        box
        for box in (*framed, *paths, *sheet.images)
        if shortest <= box.width <= longest and abs(box.width - box.height) < 0.25 * box.width
    ]
    squares: list[Box] = []
    for box in sorted(shapes, key=lambda box: -box.width)[: 4 * _MOST_CANDIDATES]:
        if not any(square.holds(box) for square in squares):
            squares.append(box)
    return squares


def _label(box: Box, words: list[Word]) -> Word | None:
    """The nearest word beside it. A box with writing in it is a key or a cell, and has none."""
    row = [word for word in words if word.y0 < box.y1 and box.y0 < word.y1]
    inside = [word for word in row if word.x_overlap(box) > 0.3 * min(word.width, box.width)]
    if any(word.text not in _TICKS for word in inside):
        return None
    beside = [
        word
        for word in row
        if word not in inside
        and abs(word.y - box.y) < 0.5 * word.size
        and _EMS[0] < box.width / word.size < _EMS[1]
    ]
    # A form's boxes often stand in a column, far to the right of their questions.
    labels = [word for word in beside if word.x < box.x or _is_near(word, box)]
    return max(labels, key=box.x_overlap, default=None)


def _is_near(label: Word, box: Box) -> bool:
    return -box.x_overlap(label) < _FARTHEST_LABEL * label.size


def _stands_free(box: Box, sheet: Sheet) -> bool:
    """Whether no longer line touches it, as one would a table's cell or a diagram's node."""
    reach = 1.8 * box.width
    curves = (drawing for drawing in sheet.drawings if not _surrounds(drawing, box))
    return not any(
        max(other.width, other.height) > reach
        and other.x_overlap(box) > -0.5
        and other.y_overlap(box) > -0.5
        for other in (*sheet.rules, *curves)
    )


def _surrounds(outer: Box, box: Box) -> bool:
    return outer.x0 < box.x0 and outer.y0 < box.y0 and outer.x1 > box.x1 and outer.y1 > box.y1


def _padded(box: Box) -> Box:
    margin = box.width / 8
    return Box(box.x0 - margin, box.y0 - margin, box.x1 + margin, box.y1 + margin)


def _look(pixels: Pixels) -> tuple[State, bool]:
    """The state of a shape that has a tenth of the image to spare on each side, and whether it is
    square."""
    shades = pixels.astype(np.int16)
    paper = float(np.median(shades[[0, 0, -1, -1], [0, -1, 0, -1]]))
    ink = abs(shades - paper) > _INK
    sides = [np.rot90(ink, turns) for turns in range(4)]
    if not all(_part(side, 0, 0.25, 0.35, 0.65).any(axis=0).all() for side in sides):
        return "", False  # a frame, square or round, passes through the middle of every side
    edges = [side.argmax(axis=0) / len(side) for side in sides]
    square = all(np.ptp(edge[len(edge) // 4 : -len(edge) // 4]) < _LEAST_BULGE for edge in edges)
    return _state(shades, paper, sides), square


def _state(shades: NDArray[Any], paper: float, sides: list[NDArray[Any]]) -> State:
    inside = _part(shades, 0.3, 0.7, 0.3, 0.7)
    if np.ptp(inside) > _INK:
        return "☒"
    if abs(inside.mean() - paper) < _INK:
        return "☐"
    if all(_part(side, 0.18, 0.3, 0.45, 0.55).all() for side in sides):
        return "■" if inside.mean() < _BLACK else ""
    return "☒"  # a dot, with a ring of paper around it


def _part(
    image: NDArray[Any], top: float, bottom: float, left: float, right: float
) -> NDArray[Any]:
    height, width = image.shape
    rows = slice(round(top * height), round(bottom * height))
    return image[rows, round(left * width) : round(right * width)]
