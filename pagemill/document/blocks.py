"""The unit of a page's content: a heading, a paragraph, a table and so on, with its place."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from pagemill.document.geometry import BoundingBox
from pagemill.document.inline import plain_text
from pagemill.document.table import Table, read_table

BlockKind = Literal[
    "heading",
    "paragraph",
    "list_item",
    "table",
    "formula",
    "code",
    "figure",
    "caption",
    "footnote",
    "margin",
]


class Typography(Struct, frozen=True, array_like=True, gc=False):
    """How a block of text is set, as far as the passes across pages need to know."""

    size: float  # in points
    font: str = ""  # empty on a scan, whose size is an estimate
    bold: bool = False
    italic: bool = False
    lines: int = 1
    is_indented: bool = False  # its first line begins further in than its second
    ends_short: bool = False  # its last line leaves room that the others fill


class Block(Struct, frozen=True, omit_defaults=True, gc=False):
    kind: BlockKind
    text: str  # Markdown without a heading's or an item's marker; tables are HTML, formulas LaTeX
    boxes: tuple[BoundingBox, ...] = ()  # one for each column that it runs through, if known
    level: int = 0  # of a heading or a list item, from 1
    marker: str = ""  # a list item's indent, and its bullet or number, such as "  - "
    gap: str = "\n\n"  # the white space between the block before and this one
    # Set on a short block near the top or the foot of the upright page, which is a running header
    # or footer if other pages repeat it: its middle, as a share of the page's height.
    edge_y: float | None = None
    # Set on a margin that only its place speaks for: what it is if other pages show it to be text.
    as_body: "Block | None" = None
    labels: tuple[str, ...] = ()  # the words inside a figure, which are no part of the text
    style: Typography | None = None
    cell_boxes: tuple[BoundingBox | None, ...] = ()  # of a table, one for each cell, if known
    # Indices into its page's doubts. Only assembly sets them, so a checkpoint has none.
    doubts: tuple[int, ...] = ()

    @classmethod
    def of_table(cls, table: Table, boxes: tuple[BoundingBox, ...] = ()) -> "Block":
        known = tuple(c.box for c in table.cells) if any(c.box for c in table.cells) else ()
        return cls("table", table.to_html(), boxes, cell_boxes=known)

    @property
    def table(self) -> Table | None:
        """A table's cells. They lose their boxes if an edit of the text changes their number."""
        if self.kind != "table":
            return None
        table = read_table(self.text)
        has_boxes = self.cell_boxes and len(self.cell_boxes) == len(table.cells)
        return table.with_boxes(self.cell_boxes) if has_boxes else table

    @property
    def box(self) -> BoundingBox | None:
        return BoundingBox.around(self.boxes) if self.boxes else None

    @property
    def markdown(self) -> str:
        return ("#" * self.level + " " if self.kind == "heading" else self.marker) + self.text

    def as_margin(self) -> "Block":
        """For a page's `margin_blocks`, which are plain text."""
        return Block("margin", plain_text(self.text), self.boxes, doubts=self.doubts)

    def turned_back(self, degrees: int) -> "Block":
        boxes = tuple(box.turned_back(degrees) for box in self.boxes)
        cell_boxes = tuple(box and box.turned_back(degrees) for box in self.cell_boxes)
        return replace(self, boxes=boxes, cell_boxes=cell_boxes)


def to_markdown(blocks: Sequence[Block]) -> str:
    """A block with no text, as a figure may be, adds nothing: not even its gap."""
    written = (block for block in blocks if block.markdown)
    return "".join(block.gap * bool(index) + block.markdown for index, block in enumerate(written))
