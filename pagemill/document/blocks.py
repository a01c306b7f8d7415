"""A page's headings, paragraphs, tables and so on, and their Markdown.

Markdown is parsed into blocks that give the very same Markdown back.
"""

import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, Literal

from msgspec import Struct
from msgspec.structs import replace

from pagemill.document.geometry import BoundingBox
from pagemill.document.inline import plain_text
from pagemill.document.table import Table, read_table

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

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

_NEWLINE = re.compile(r"\r\n?|\n")
_HEADING = re.compile(r"(#{1,6}) ")
_MARKER = re.compile(r"[ \t]*(?:[-+*]|\d{1,9}[.)])[ \t]+")
# Markdown knows neither of these, and would cut them at a blank line or at a leading minus.
_UNBROKEN = {"<table": "</table>", "\\[": "\\]"}
_KINDS: tuple[tuple[BlockKind, re.Pattern[str]], ...] = (
    ("table", re.compile(r"\s*<table\b")),
    ("formula", re.compile(r"\s*\\\[(?:(?!\\\]).)*+\\\]\s*\Z", re.DOTALL)),
    ("figure", re.compile(r"\s*\[Figure(?:: [^\n]*)?\]\s*\Z")),
    ("caption", re.compile(r"[*_]*(?:Figure|Fig\.|Table) [A-Z]?\d+(?:[.-]\d+)*[*_]*[.:][\s*_]")),
    ("footnote", re.compile(r"\[\^\w+\]: |<sup>[\d*†‡]+</sup>|[¹²³⁴-⁹†‡]")),
)


class Typography(Struct, frozen=True, array_like=True, gc=False):
    """How a block of text is set, as far as the passes across pages need to know."""

    size: float  # in points
    font: str = ""  # empty on a scan, whose size is an estimate
    bold: bool = False
    italic: bool = False
    lines: int = 1
    is_indented: bool = False  # its first line begins further in than its second
    ends_short: bool = False  # its last line leaves room that the others fill


class CellExtent(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """Where a cell's text lies, in shares of the upright page's width from where lines begin."""

    x0: float
    x1: float
    bold: bool = False
    lines: int = 1
    last_width: float = 0  # of the last of several lines


class Fragment(Struct, frozen=True, array_like=True, gc=False):
    """A stretch of a line between wide gaps, which may turn out to be a table's cell."""

    html: str
    box: BoundingBox
    extent: CellExtent


class TablePart(Struct, frozen=True, array_like=True, gc=False):
    """Which of a tagged table's rows and columns a page has, if it does not have all the rows."""

    first: int
    last: int
    of: int  # rows in all
    columns: tuple[int, ...] = ()

    def follows(self, other: "TablePart | None") -> bool:
        return other is not None and other.of == self.of and other.last <= self.first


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
    # Set if it is a margin by position alone: what it is if other pages show it to be body text.
    as_body: "Block | None" = None
    labels: tuple[str, ...] = ()  # the words inside a figure, which are no part of the text
    style: Typography | None = None
    extents: tuple[CellExtent, ...] = ()  # of a table's cells that have text, if the layout made it
    table_part: TablePart | None = None
    fragments: tuple[Fragment, ...] = ()  # of text with wide gaps, near the page's top or foot
    # Indices into its page's doubts. Only assembly sets them, so a checkpoint has none.
    doubts: tuple[int, ...] = ()

    @classmethod
    def of_table(cls, table: Table, boxes: tuple[BoundingBox, ...] = ()) -> "Block":
        return cls("table", table.to_html(), boxes)

    @property
    def table(self) -> Table | None:
        return read_table(self.text) if self.kind == "table" else None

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
        return replace(self, boxes=tuple(box.turned_back(degrees) for box in self.boxes))


def to_markdown(blocks: Sequence[Block]) -> str:
    """A block with no text, as a figure may be, adds nothing: not even its gap."""
    written = (block for block in blocks if block.markdown)
    return "".join(block.gap * bool(index) + block.markdown for index, block in enumerate(written))


def parse_blocks(markdown: str) -> list[Block]:
    """For an answer that is only Markdown, and for text that was stored without its blocks."""
    starts = _block_starts(markdown)
    blocks, gap = [], "\n\n"
    for start, end in pairwise([*starts, len(markdown)]):
        source = markdown[start:end]
        cut = len((source.rstrip() or source) if end < len(markdown) else source)
        blocks.append(replace(_block(source[:cut], *starts[start]), gap=gap))
        gap = source[cut:]
    return blocks


def code_text(markdown: str) -> str:
    """A code block's text without its fences."""
    fences = [token for token in _parser().parse(markdown) if token.type == "fence"]
    return fences[0].content.removesuffix("\n") if fences else markdown


def _block_starts(markdown: str) -> dict[int, tuple[str, int]]:
    """By offset, in order: the token that opens each block, and the depth of lists there."""
    if not markdown:
        return {}
    lines = [0, *(end.end() for end in _NEWLINE.finditer(markdown))]
    starts: dict[int, tuple[str, int]] = {}
    unbroken_until = 0
    for token in _parser().parse(markdown):
        if token.map and (token.level == 0 or token.type == "list_item_open"):
            start = lines[token.map[0]] if starts else 0
            if start >= unbroken_until:
                starts[start] = token.type, (token.level + 1) // 2
                unbroken_until = _unbroken_end(markdown, start)
    return starts or {0: ("", 0)}


def _unbroken_end(markdown: str, start: int) -> int:
    for opening, closing in _UNBROKEN.items():
        if markdown.startswith(opening, start):
            return markdown.find(closing, start) + 1
    return 0


def _block(source: str, token: str, depth: int) -> Block:
    if token == "heading_open" and (heading := _HEADING.match(source)):
        return Block("heading", source[heading.end() :], level=len(heading[1]))
    if token == "list_item_open" and (marker := _MARKER.match(source)):
        return Block("list_item", source[marker.end() :], level=depth, marker=marker[0])
    if token == "fence":
        return Block("code", source)
    return Block(next((kind for kind, form in _KINDS if form.match(source)), "paragraph"), source)


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").disable(["inline", "text_join", "reference"])
