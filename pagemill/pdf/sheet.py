"""What a page holds, as its text layer or OCR hands it to the layout."""

from dataclasses import dataclass, field, replace
from typing import Literal

from pagemill.document.blocks import TablePart
from pagemill.document.geometry import BoundingBox, Box, Edges, Word
from pagemill.pdf.fonts import Style

AnnotationKind = Literal["field", "typed", "stamp", "note", "link", "strike"]


@dataclass(slots=True, eq=False)
class Rule(Box):
    """A level or plumb line; `shade` if it is only the edge of a filled area."""

    shade: bool = False


@dataclass(slots=True, eq=False)
class RoundedFrame(Box):
    """A drawing that is only a frame, such as a form's field or a side bar has."""


@dataclass(slots=True, eq=False)
class Annotation(Box):
    """What was put on the page afterwards: a form field's value, typed-on text and the like."""

    kind: AnnotationKind
    text: str  # a link's is its address, and a strike has none
    is_drawn: bool = False  # its text has an appearance of its own

    @property
    def is_printed(self) -> bool:
        """Whether its text stands on the page, as a comment's and a link's does not."""
        return self.kind in ("field", "typed", "stamp")


@dataclass(slots=True, eq=False)
class Symbol(Box):
    """One glyph of a page that may have formulas. Its box hugs its ink."""

    text: str
    style: Style
    size: float
    base: float
    start: float  # the x at which it is set
    end: float  # and that at which the next would be, or at which its ink ends
    index: int  # as `Word.order` counts; negative if it is drawn as a path


@dataclass(slots=True)
class TaggedCell:
    """A cell as a tagged file declares it."""

    boxes: list[Box]  # of its text
    rows: int = 1
    columns: int = 1
    is_header: bool = False
    is_one_paragraph: bool = False


@dataclass(slots=True)
class TaggedTable:
    rows: list[list[TaggedCell]]  # those on the page
    part: TablePart | None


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
    # Only until the formulas are found, and only if there may be some: the single glyphs in the
    # order of drawing, and the level rules before any was taken for a strike or an underscore.
    symbols: list[Symbol] = field(default_factory=list)
    bars: list[Rule] = field(default_factory=list)
    tagged_tables: list[TaggedTable] = field(default_factory=list)
    # Text that runs another way, by its counter-clockwise quarter turns, each in its own frame.
    turned: dict[int, list[Word]] = field(default_factory=dict)
    slanted: list[Word] = field(default_factory=list)
    notes: list[Annotation] = field(default_factory=list)  # they belong to no sentence
    rotation: int = 0
    quarters: int = 0  # its clockwise quarter turns from the page before `/Rotate`
    skew: float = 0  # the sine of the further counter-clockwise turn that made its lines level
    # For a photograph that was straightened: the 3 x 3 matrix back to shares of the upright photo.
    perspective: list[list[float]] | None = None
    scanned: bool = False  # sizes are estimates, and the order of drawing means nothing

    def upright(self, box: Edges, quarters: int) -> Box:
        """From the frame of text that runs another way, to the sheet's."""
        size = (self.height, self.width) if quarters % 2 else (self.width, self.height)
        return box.turned(-quarters, *size)

    def displayed(self, box: Edges, quarters: int = 0) -> BoundingBox:
        """Undoes the turn of text that runs another way, then the sheet's own skew and rotation."""
        width, height = self.width, self.height
        x0, y0, x1, y1 = self.upright(box, quarters).rect
        corners = [(x, y) for x in (x0, x1) for y in (y0, y1)]
        xs = [(x - self.skew * (y - height / 2)) / width for x, y in corners]
        ys = [(y + self.skew * (x - width / 2)) / height for x, y in corners]
        if self.perspective:
            mapped = [[a * x + b * y + c for a, b, c in self.perspective] for x, y in corners]
            xs, ys = ([point[axis] / max(point[2], 1e-6) for point in mapped] for axis in (0, 1))
        return BoundingBox(min(xs), min(ys), max(xs), max(ys)).turned_back(self.rotation)

    def without_shapes(self, signs: list[Box]) -> "Sheet":
        """Without the rules and drawings that these small signs are made of."""

        def is_part(shape: Box) -> bool:
            reach = max(shape.width, shape.height) / 2
            return any(sign.holds(shape, 1) and reach < sign.width for sign in signs)

        rules = [rule for rule in self.rules if not is_part(rule)]
        return replace(self, rules=rules, drawings=[x for x in self.drawings if not is_part(x)])
