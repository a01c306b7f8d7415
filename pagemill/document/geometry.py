"""The geometry that text layers and OCR share. The origin is the upright page's top left."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

Rect = tuple[float, float, float, float]


@dataclass(slots=True, eq=False)
class Box:
    x0: float
    y0: float
    x1: float
    y1: float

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

    def holds(self, other: "Box", slack: float = 0) -> bool:
        """Whether the middle of `other` lies inside."""
        return (
            self.y0 - slack <= (other.y0 + other.y1) / 2 <= self.y1 + slack
            and self.x0 - slack <= (other.x0 + other.x1) / 2 <= self.x1 + slack
        )

    # The layout calls these two most of all, and `min` and `max` would double their cost.
    def x_overlap(self, other: "Box") -> float:
        right = self.x1 if self.x1 < other.x1 else other.x1
        return right - (self.x0 if self.x0 > other.x0 else other.x0)

    def y_overlap(self, other: "Box") -> float:
        bottom = self.y1 if self.y1 < other.y1 else other.y1
        return bottom - (self.y0 if self.y0 > other.y0 else other.y0)

    def gap(self, other: "Box") -> float:
        """Across or down, whichever is wider. It is negative if the two overlap."""
        return -min(self.x_overlap(other), self.y_overlap(other))


def hull(boxes: Iterable[Box]) -> Rect:
    """It makes no tuple for each box, since thousands of those set the garbage collector going."""
    first, *rest = boxes
    x0, y0, x1, y1 = first.rect
    for box in rest:
        x0 = box.x0 if box.x0 < x0 else x0
        y0 = box.y0 if box.y0 < y0 else y0
        x1 = box.x1 if box.x1 > x1 else x1
        y1 = box.y1 if box.y1 > y1 else y1
    return x0, y0, x1, y1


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


@dataclass(slots=True, eq=False)
class Rule(Box):
    """A level or plumb line; `shade` if it is only the edge of a filled area."""

    shade: bool = False


@dataclass(slots=True, eq=False)
class RoundedBox(Box):
    """A drawing that is only a frame, such as a form's field or a side bar has."""


@dataclass(slots=True, eq=False)
class Note(Box):
    """Text that was put on the page afterwards, and belongs to none of its sentences."""

    kind: str  # "Stamp" or "Note"
    text: str


@dataclass(slots=True)
class TaggedCell:
    """A cell as a tagged file declares it."""

    boxes: list[Box]  # of its text
    rows: int = 1
    columns: int = 1
    is_header: bool = False


TaggedTable = list[list[TaggedCell]]  # row by row


@dataclass(slots=True)
class Sheet:
    """All that the layout of a page is worked out from."""

    width: float
    height: float
    words: list[Word]
    rules: list[Rule] = field(default_factory=list)
    drawings: list[Box] = field(default_factory=list)  # curves and slanted lines
    images: list[Box] = field(default_factory=list)
    # What is a figure only if a caption says so: an image that OCR read, or drawn lines on a scan.
    unsure_images: list[Box] = field(default_factory=list)
    fills: list[Box] = field(default_factory=list)  # filled rectangles: shading, or a chart's bars
    tagged_tables: list[TaggedTable] = field(default_factory=list)
    # Text that runs another way, by its counter-clockwise quarter turns, each in its own frame.
    turned: dict[int, list[Word]] = field(default_factory=dict)
    slanted: list[Word] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    rotation: int = 0
    quarters: int = 0  # its clockwise quarter turns from the page before `/Rotate`
    skew: float = 0  # the sine of the further counter-clockwise turn that made its lines level
    scanned: bool = False  # sizes are estimates, and the order of drawing means nothing

    def without_shapes(self, signs: list[Box]) -> "Sheet":
        """Without the rules and drawings that these small signs are made of."""

        def is_part(shape: Box) -> bool:
            reach = max(shape.width, shape.height) / 2
            return any(sign.holds(shape, 1) and reach < sign.width for sign in signs)

        rules = [rule for rule in self.rules if not is_part(rule)]
        return replace(self, rules=rules, drawings=[x for x in self.drawings if not is_part(x)])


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
