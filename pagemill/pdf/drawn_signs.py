"""Reads the shapes that belong to the text: check boxes, bullets, strikes and underscores."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pagemill.document.geometry import Box, Word
from pagemill.pdf.objects import SMALL
from pagemill.pdf.pixels import Pixels
from pagemill.pdf.sheet import Annotation, Rule, Sheet

State = Literal["☐", "☒", "■", ""]  # empty, ticked, filled, or no box at all

_BOX_SIDES = 5, SMALL  # points
_BOX_EMS = 0.55, 2.0  # a box's side, by its label's size; bullets are smaller
_FARTHEST_LABEL = 2.5  # ems
_MOST_BOXES = 300
_TICKS = frozenset("xX×✓✔✕✖✗✘√•●")
_EMPTY_BOXES = frozenset("☐□❏❑❒")
_INK = 30  # a difference in shade, of 255
_BLACK = 60
_LEAST_BULGE = 0.06  # of the image, for the side of a circle

_BULLET_EMS = 0.2, 0.6  # a bullet's width, by its item's size
_FARTHEST_ITEM = 2  # ems
_MOST_BULLETS = 150  # more are a chart's points

_STRIKE_HEIGHTS = 0.15, 0.5  # ems above the baseline
_THICKEST_STRIKE = 0.3  # ems, as PDFium bounds a stroke
_OVERHANG = 0.75  # ems that a strike may run on beyond its text, as over a space
_WIDEST_GAP = 1.5  # ems between struck words; a rule that crosses more is a table's or a chart's
_UNDERSCORE_WIDTHS = 0.25, 0.65  # ems
_MOST_PIECES = 400  # of the lines at one height

Character = tuple[Word, int]


class _Candidate(NamedTuple):
    box: Box
    label: Word
    state: State
    square: bool  # or else round


def set_check_boxes(sheet: Sheet, paths: list[Box], render: Callable[[Box], Pixels]) -> Sheet:
    """The sheet with a word for each box, in place of the rules and drawings that it is made of.

    Geometry finds small squares and circles beside text. Whether one is ticked is read from its
    pixels, since a tick may be a path, a glyph, an image or an annotation.
    """
    words = _tick_glyphs(sheet.words, sheet.drawings)
    squares = _squares(sheet, paths)
    found = []
    for box in squares if len(squares) <= _MOST_BOXES else ():
        if (label := _label(box, words)) and _stands_free(box, sheet):
            pixels = render(box.grown(box.width / 8, box.width / 8))
            found.append(_Candidate(box, label, *_read_box(pixels)))
    found = [candidate for candidate in found if _is_check_box(candidate, found, sheet)]
    boxes = [candidate.box for candidate in found]
    words = [word for word in words if not any(box.holds(word) for box in boxes)]
    for box, label, state, _ in found:
        at = words.index(label) if label in words else len(words)
        words.insert(at + (label.x < box.x), label.neighbour(state, box.x0, box.x1, spaced=True))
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
    ticks = [mark for mark in drawings if mark.width < _BOX_SIDES[1]]
    ticks += [word for word in words if word.text in _TICKS]
    ticked = {box: tick for box in boxes for tick in ticks if box.holds(tick)}
    used = set(ticked.values())
    return [replace(w, text="☒") if w in ticked else w for w in words if w not in used]


def _squares(sheet: Sheet, paths: list[Box]) -> list[Box]:
    """The outermost of the small shapes that are as wide as they are high."""
    shortest, longest = _BOX_SIDES
    level = [r for r in sheet.rules if r.height < r.width and shortest <= r.width <= longest]
    framed = [
        Box(top.x0, top.y, top.x1, foot.y)
        for top in (level if len(level) <= 4 * _MOST_BOXES else ())
        for foot in level
        if abs(top.x0 - foot.x0) < 1.5 and foot.y > top.y and abs(top.x1 - foot.x1) < 1.5
    ]
    shapes = [
        box
        for box in (*framed, *paths, *sheet.images)
        if shortest <= box.width <= longest and abs(box.width - box.height) < 0.25 * box.width
    ]
    squares: list[Box] = []
    for box in sorted(shapes, key=lambda box: -box.width)[: 4 * _MOST_BOXES]:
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
        and _BOX_EMS[0] < box.width / word.size < _BOX_EMS[1]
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
    lines = (line for line in (*sheet.rules, *curves) if max(line.width, line.height) > reach)
    return not any(line.gap(box) < 0.5 for line in lines)


def _surrounds(outer: Box, box: Box) -> bool:
    return outer.x0 < box.x0 and outer.y0 < box.y0 and outer.x1 > box.x1 and outer.y1 > box.y1


def _read_box(pixels: Pixels) -> tuple[State, bool]:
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


def set_drawn_bullets(sheet: Sheet, shapes: list[Box]) -> Sheet:
    """The sheet with a word for each bullet that is drawn as a shape, as browsers print them."""
    dots = [shape for shape in shapes if abs(shape.width - shape.height) < 0.2 * shape.width]
    if not 1 < len(dots) <= _MOST_BULLETS:
        return sheet
    found = {item: dot for dot in dots if (item := _item_after(dot, sheet.words))}
    # A list has several bullets, one under another.
    if len({round(dot.x) for dot in found.values()}) == len(found):
        return sheet
    words = []
    for word in sheet.words:
        if dot := found.get(word):
            words.append(word.neighbour("•", dot.x0, dot.x1))
        words.append(word)
    return replace(sheet, words=words).without_shapes(list(found.values()))


def _item_after(dot: Box, words: list[Word]) -> Word | None:
    """The word that follows the dot, if the dot opens its line."""
    row = [word for word in words if 0.1 < (word.base - dot.y) / word.size < 0.55]
    near = [word for word in row if word.x_overlap(dot) > -_FARTHEST_ITEM * word.size]
    first = min(near, key=lambda word: word.x0, default=None)
    is_bullet = (
        first and first.x0 > dot.x1 and _BULLET_EMS[0] < dot.width / first.size < _BULLET_EMS[1]
    )
    return first if is_bullet else None


def decorate(sheet: Sheet, annotations: list[Annotation]) -> Sheet:
    """With its words cut where a link or a strike begins or ends, and no rule that strikes one."""
    index = _WordIndex(sheet.words)
    struck = {char for x in annotations if x.kind == "strike" for char in index.inside(x)}
    kept = []
    underscores: dict[Word, list[Word]] = defaultdict(list)  # by the word that they touch
    rows: dict[int, list[Rule]] = defaultdict(list)
    for rule in sheet.rules:
        rows[round(rule.y)].append(rule)
    for rule in sheet.rules:
        if rule.shade or rule.height > rule.width:
            kept.append(rule)
        elif characters := index.struck_by(rule):
            struck.update(characters)
        elif (word := index.joined_by(rule)) and not _ends_line(rule, rows[round(rule.y)]):
            underscore = replace(word, text="_", x0=rule.x0, x1=rule.x1, starts=[], spaced=False)
            underscores[word].append(underscore)
        else:
            kept.append(rule)
    targets = {char: x.text for x in annotations if x.kind == "link" for char in index.inside(x)}
    changed: dict[Word, list[Word]] = defaultdict(list)
    for word in {word for word, _ in (*struck, *targets)}:
        states = [
            ((word, at) in struck, targets.get((word, at), "")) for at in range(len(word.text))
        ]
        changed[word] += _cut_word(word, states)
    for word, drawn in underscores.items():
        changed[word] = sorted([*(changed[word] or [word]), *drawn], key=lambda part: part.x0)
    words = [part for word in sheet.words for part in changed.get(word, [word])]
    return replace(sheet, words=words, rules=kept)


def _ends_line(rule: Rule, row: list[Rule]) -> bool:
    """Whether it is the last piece of a longer line."""
    return any(
        x is not rule and max(abs(x.y - rule.y), x.gap(rule)) < 0.2 for x in row[:_MOST_PIECES]
    )


class _WordIndex:
    def __init__(self, words: list[Word]) -> None:
        self._words = sorted(words, key=lambda word: word.base)
        self._bases = [word.base for word in self._words]
        self._largest = max((word.size for word in words), default=0)

    def inside(self, box: Box) -> list[Character]:
        """The characters whose middles lie in the box."""
        near = self._near(box, box.y0, box.y1 + 0.3 * self._largest)
        return [char for w in near if box.y0 <= w.y <= box.y1 for char in _between(w, box)]

    def struck_by(self, rule: Rule) -> list[Character]:
        """A strike runs through the lower-case letters of some text, and ends where that does."""
        low, high = _STRIKE_HEIGHTS
        crossed = [
            word
            for word in self._near(rule, rule.y, rule.y + high * self._largest)
            if low < (word.base - rule.y) / word.size < high
            and rule.height < _THICKEST_STRIKE * word.size
        ]
        if not any(char.isalnum() for word in crossed for char in word.text):
            return []
        crossed.sort(key=lambda word: word.x0)
        size = crossed[0].size
        overhang = max(crossed[0].x0 - rule.x0, rule.x1 - crossed[-1].x1)
        gap = max((right.x0 - left.x1 for left, right in pairwise(crossed)), default=0)
        if overhang > _OVERHANG * size or gap > _WIDEST_GAP * size:
            return []
        return [char for word in crossed for char in _between(word, rule)]

    def joined_by(self, rule: Rule) -> Word | None:
        """The word that the rule is an underscore of. TeX draws those, between letters."""
        if rule.width > self._largest:
            return None
        around = rule.grown(rule.width, 0)
        near = self._near(around, rule.y - 0.25 * rule.width, rule.y + 0.25 * rule.width)
        word = max(near, key=rule.x_overlap, default=None)
        if not word or not _UNDERSCORE_WIDTHS[0] < rule.width / word.size < _UNDERSCORE_WIDTHS[1]:
            return None
        return word if -0.15 * word.size < rule.x_overlap(word) < 0.5 * rule.width else None

    def _near(self, box: Box, top: float, bottom: float) -> list[Word]:
        words = self._words[bisect_left(self._bases, top) : bisect_right(self._bases, bottom)]
        return [word for word in words if word.x0 < box.x1 and box.x0 < word.x1]


def _between(word: Word, box: Box) -> Iterator[Character]:
    edges = [*word.starts, word.x1]
    for at, start in enumerate(word.starts):
        end = next((edge for edge in edges[at:] if edge > start), start)  # a ligature has one edge
        if box.x0 <= (start + end) / 2 <= box.x1:
            yield word, at


def _cut_word(word: Word, states: list[tuple[bool, str]]) -> Iterator[Word]:
    edges, start = [*word.starts, word.x1], 0
    for (struck, link), run in groupby(states):
        end = start + len(list(run))
        part = replace(word, text=word.text[start:end], starts=word.starts[start:end])
        part.x0, part.x1, part.struck, part.link = edges[start], edges[end], struck, link
        part.order, part.spaced = word.order + start, word.spaced and not start
        yield part
        start = end
