"""Gathers a page's images, curves and rules into the pieces that figures are made of."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from pagemill.document.geometry import Box, RoundedBox, Sheet

ICON = 36  # points: what has a shorter side is no figure by itself
_BACKGROUND = 0.8  # of the page's area
_TICK = 26  # points of width and height together: a smaller curve is a mark, or an arrow's head
_TOUCHING = 2  # points
_MOST_PIECES = 150
_RULES_OF_A_BOX = 4
_DEEPEST_FRAME = 3


@dataclass(slots=True, eq=False)
class Artwork(Box):
    """Shapes that touch or nearly do, counted by kind."""

    image_area: float = 0
    unsure_area: float = 0  # of the images that are a figure only if a caption says so
    curves: int = 0
    marks: int = 0
    boxes: float = 0  # rectangles, or as many rules as would make them
    is_chart: bool = False

    @property
    def is_picture(self) -> bool:
        return 2 * self.image_area > self.area

    def take(self, other: "Artwork") -> None:
        self.x0, self.y0 = min(self.x0, other.x0), min(self.y0, other.y0)
        self.x1, self.y1 = max(self.x1, other.x1), max(self.y1, other.y1)
        self.image_area += other.image_area
        self.unsure_area += other.unsure_area
        self.curves += other.curves
        self.marks += other.marks
        self.boxes += other.boxes
        self.is_chart |= other.is_chart


class PageArtwork(NamedTuple):
    drawn: list[Artwork]  # pictures and curves
    straight: list[Artwork]  # rules and boxes
    frames: list[Box]  # the boxes that have text in them


def find_artwork(sheet: Sheet, texts: list[Box], em: float) -> PageArtwork:
    """What lies behind or around one of `texts` is no artwork."""
    page = Box(0, 0, sheet.width, sheet.height)
    images = [Artwork(*image.rect, image_area=image.area) for image in _foreground(sheet)]
    unsure = _on(page, (Artwork(*x.rect, unsure_area=x.area) for x in sheet.unsure_images))
    curves, marks, boxes = list[Artwork](), list[Artwork](), list[Artwork]()
    for shape in sheet.drawings:
        if isinstance(shape, RoundedBox):
            boxes.append(Artwork(*shape.rect, boxes=1))
        elif shape.width + shape.height > _TICK:
            curves.append(Artwork(*shape.rect, curves=1))
        else:
            marks.append(Artwork(*shape.rect, marks=1))
    drawn, _ = _split_by_text(_on(page, [*images, *curves]), texts)
    # A screenshot has the passages that OCR read in it.
    drawn += _split_by_text(unsure, texts)[0] if sheet.scanned else unsure
    boxes += [Artwork(*fill.rect, boxes=1) for fill in sheet.fills]
    boxes, grounds = _split_by_text(_on(page, boxes), texts)
    rules = [Artwork(*x.rect, boxes=1 / _RULES_OF_A_BOX) for x in sheet.rules if not x.shade]
    meshes, frames = _unframed(_on(page, rules), texts)
    return PageArtwork(
        cluster(drawn + _on(page, marks), em / 2),
        cluster(boxes + meshes, _TOUCHING),
        [*grounds, *frames],
    )


def _foreground(sheet: Sheet) -> list[Box]:
    """A page's background, like a scan, may be cut into strips."""
    strips = [
        image
        for image in sheet.images
        if sheet.scanned or image.width > 0.97 * sheet.width or image.height > 0.97 * sheet.height
    ]
    is_background = sum(strip.area for strip in strips) > _BACKGROUND * sheet.width * sheet.height
    return [image for image in sheet.images if not (is_background and image in strips)]


def _on(page: Box, shapes: Iterable[Artwork]) -> list[Artwork]:
    """Each is cut to the page. One that fills it is left out."""
    kept = []
    for shape in shapes:
        shape.x0, shape.y0 = max(shape.x0, 0), max(shape.y0, 0)
        shape.x1, shape.y1 = min(shape.x1, page.x1), min(shape.y1, page.y1)
        if min(shape.width, shape.height) >= 0 and shape.area < _BACKGROUND * page.area:
            kept.append(shape)
    return kept


def _split_by_text(shapes: list[Artwork], texts: list[Box]) -> tuple[list[Artwork], list[Artwork]]:
    """Those that are clear of the texts, and the others."""
    backing = {shape for shape in shapes if any(_backs(shape, text) for text in texts)}
    return [x for x in shapes if x not in backing], [x for x in shapes if x in backing]


def _unframed(rules: list[Artwork], texts: list[Box]) -> tuple[list[Artwork], list[Artwork]]:
    """The meshes of rules, and the frames that were taken off them since they have text inside."""
    rules, _ = _split_by_text(rules, texts)
    meshes, frames = list[Artwork](), list[Artwork]()
    for _ in range(_DEEPEST_FRAME):
        clear, around = _split_by_text(cluster(rules, _TOUCHING), texts)
        meshes += clear
        frames += around
        rules = [rule for rule in rules if any(contains(x, rule, -_TOUCHING) for x in around)]
    return meshes, frames


def cluster(shapes: Iterable[Artwork], reach: float) -> list[Artwork]:
    """Of too many pieces, as a pattern has, only the largest are kept."""
    pieces: list[Artwork] = []
    for shape in sorted(shapes, key=lambda shape: -shape.width - shape.height):
        if home := next((piece for piece in pieces if contains(piece, shape)), None):
            home.take(shape)
            continue
        merged = replace(shape)
        while near := [piece for piece in pieces if piece.gap(merged) <= reach]:
            pieces = [piece for piece in pieces if piece not in near]
            for piece in near:
                merged.take(piece)
        if len(pieces) < _MOST_PIECES:
            pieces.append(merged)
    return sorted(pieces, key=lambda piece: -piece.area)


def contains(outer: Box, inner: Box, slack: float = 0) -> bool:
    across = outer.x0 - slack <= inner.x0 and inner.x1 <= outer.x1 + slack
    return across and outer.y0 - slack <= inner.y0 and inner.y1 <= outer.y1 + slack


def _backs(shape: Artwork, text: Box) -> bool:
    """Whether the shape is the ground or the frame of the text, or lies among its lines.

    A picture in a table's cell, or one that a paragraph flows around, does neither.
    """
    across, down = shape.x_overlap(text), shape.y_overlap(text)
    if min(across, down) < 0:
        return False
    is_inset = bool(shape.image_area) and min(shape.width, shape.height) >= ICON
    return (contains(text, shape, _TOUCHING) and not is_inset) or across * down > 0.8 * text.area
