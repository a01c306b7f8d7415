"""Boxes and words, as text layers, OCR and models share them. The origin is the top left."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

Rect = tuple[float, float, float, float]  # bare edges, as PDFium and numpy give and take them

ASCENT, DESCENT = 0.78, 0.2  # ems that a word's box reaches above and below its baseline
AXIS = 0.25  # ems above the baseline: the height of a minus sign, and of a fraction's bar


class Edges:
    """The geometry of all that has x0, y0, x1 and y1: a Box, or the BoundingBox that is stored."""

    __slots__ = ()

    if TYPE_CHECKING:

        @property
        def x0(self) -> float: ...
        @property
        def y0(self) -> float: ...
        @property
        def x1(self) -> float: ...
        @property
        def y1(self) -> float: ...

    @property
    def width(self) -> float:
        return self.x1 - self.x0

    @property
    def height(self) -> float:
        return self.y1 - self.y0

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def x(self) -> float:
        return (self.x0 + self.x1) / 2

    @property
    def y(self) -> float:
        return (self.y0 + self.y1) / 2

    @property
    def rect(self) -> Rect:
        return self.x0, self.y0, self.x1, self.y1

    def holds(self, other: "Edges", slack: float = 0) -> bool:
        """Whether the middle of `other` lies inside."""
        return (
            self.y0 - slack <= (other.y0 + other.y1) / 2 <= self.y1 + slack
            and self.x0 - slack <= (other.x0 + other.x1) / 2 <= self.x1 + slack
        )

    # The layout calls these two most of all, and `min` and `max` would double their cost.
    def x_overlap(self, other: "Edges") -> float:
        right = self.x1 if self.x1 < other.x1 else other.x1
        return right - (self.x0 if self.x0 > other.x0 else other.x0)

    def y_overlap(self, other: "Edges") -> float:
        bottom = self.y1 if self.y1 < other.y1 else other.y1
        return bottom - (self.y0 if self.y0 > other.y0 else other.y0)

    def gap(self, other: "Edges") -> float:
        """Across or down, whichever is wider. It is negative if the two overlap."""
        return -min(self.x_overlap(other), self.y_overlap(other))

    def contains(self, other: "Edges", slack: float = 0) -> bool:
        """Whether all of `other` lies inside."""
        across = self.x0 - slack <= other.x0 and other.x1 <= self.x1 + slack
        return across and self.y0 - slack <= other.y0 and other.y1 <= self.y1 + slack

    def shared_area(self, other: "Edges") -> float:
        return max(self.x_overlap(other), 0) * max(self.y_overlap(other), 0)

    def distance(self, other: "Edges") -> float:
        """Between the nearest points of the two."""
        return math.hypot(min(self.x_overlap(other), 0), min(self.y_overlap(other), 0))

    def grown(self, across: float, down: float) -> "Box":
        return Box(self.x0 - across, self.y0 - down, self.x1 + across, self.y1 + down)

    def scaled(self, factor: float) -> "Box":
        return Box(self.x0 * factor, self.y0 * factor, self.x1 * factor, self.y1 * factor)

    def turned(self, quarters: int, width: float, height: float) -> "Box":
        """Where it lies once its page of this size is turned clockwise."""
        return Box(*turn(self.rect, quarters, width, height))


@dataclass(slots=True, eq=False)
class Box(Edges):
    """In points or pixels. Words, lines, rules and tables are boxes, each equal only to itself."""

    x0: float
    y0: float
    x1: float
    y1: float

    @staticmethod
    def around(boxes: Iterable[Edges]) -> "Box":
        """It makes no tuple for each box, as thousands of those set the garbage collector going."""
        first, *rest = boxes
        x0, y0, x1, y1 = first.rect
        for box in rest:
            x0 = box.x0 if box.x0 < x0 else x0
            y0 = box.y0 if box.y0 < y0 else y0
            x1 = box.x1 if box.x1 > x1 else x1
            y1 = box.y1 if box.y1 > y1 else y1
        return Box(x0, y0, x1, y1)


class _Shares(NamedTuple):
    x0: float
    y0: float
    x1: float
    y1: float


class BoundingBox(_Shares, Edges):
    """A box as it is stored and exported: in shares of the page as it is displayed."""

    __slots__ = ()

    @classmethod
    def clipped(cls, *edges: float) -> "BoundingBox":
        """Within the page, and no more exact than is worth storing."""
        return cls(*(round(min(max(edge, 0.0), 1.0), 4) for edge in edges))

    @classmethod
    def around(cls, boxes: Sequence[Edges]) -> "BoundingBox":
        return cls(*Box.around(boxes).rect)

    def upright(self, degrees: int) -> Box:
        """On the page after the counter-clockwise turn that sets it upright, still in shares."""
        return self.turned(-degrees // 90, 1, 1)

    def turned_back(self, degrees: int) -> "BoundingBox":
        """From the page after a counter-clockwise turn, to the page as it is displayed."""
        x0, y0, x1, y1 = self
        for _ in range(degrees // 90 % 4):
            x0, y0, x1, y1 = 1 - y1, x0, 1 - y0, x1
        return self.clipped(x0, y0, x1, y1)


class Formula(NamedTuple):
    latex: str  # without delimiters
    box: Box  # around all of its ink, and its equation number
    is_displayed: bool = False
    goes_on: bool = False  # in the next line
    doubt: str = ""


@dataclass(slots=True, eq=False)
class Word(Box):
    """Glyphs of one style with no space between them. Right-to-left glyphs come one by one."""

    text: str
    size: float
    base: float  # the baseline
    order: int  # its place in the order of drawing
    spaced: bool = False  # the file puts a space before it
    font: str = ""
    bold: bool = False
    mono: bool = False
    italic: bool = False
    math: bool = False
    artifact: bool = False  # a tagged file says that it is not content
    faint: bool = False  # pale or translucent
    struck: bool = False
    link: str = ""  # the address that it leads to, as the file gives it
    starts: list[float] = field(default_factory=list)  # each character's left edge, if known
    formula: Formula | None = None  # if it is one; `text` then has its glyphs, in one row

    @staticmethod
    def on_baseline(
        text: str, x0: float, x1: float, base: float, size: float, order: int, spaced: bool = True
    ) -> "Word":
        top, foot = base - ASCENT * size, base + DESCENT * size
        return Word(x0, top, x1, foot, text, size, base, order, spaced)

    def neighbour(self, text: str, x0: float, x1: float, *, spaced: bool = False) -> "Word":
        """A plain word on the same line, of the same size and place in the order of drawing."""
        return Word(x0, self.y0, x1, self.y1, text, self.size, self.base, self.order, spaced)


def turn(rect: Rect, quarters: int, width: float, height: float) -> Rect:
    """Where `rect` lies once its page of this size is turned clockwise."""
    x0, y0, x1, y1 = rect
    match quarters % 4:
        case 1:
            return height - y1, x0, height - y0, x1
        case 2:
            return width - x1, height - y1, width - x0, height - y0
        case 3:
            return y0, width - x1, y1, width - x0
    return rect
