"""What a generated page is made of, whichever program typesets it. Lengths are in ems.

Every text is printed in a colour of its own, by which its words are known again in the PDF.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

INLINE = re.compile(r"([_^*`])\{(.*?)\}")
_SHADES = 64  # of each primary, so that all text is nearly black


@dataclass
class Text:
    """A paragraph, with line breaks, ^{raised}, _{lowered}, *{bold}, `{code} and TeX's $math$."""

    text: str
    align: str = "left"  # or center, right, justify
    size: float = 1
    bold: bool = False
    italic: bool = False
    mono: bool = False
    underline: bool = False
    indent: float = 0
    first_indent: float = 0
    space: float = 0  # above it
    color: str = ""


@dataclass
class Cell:
    row: int
    column: int
    texts: list[Text]
    rows: int = 1
    columns: int = 1
    valign: str = "top"  # or middle, bottom
    fill: str = ""
    borders: set[str] = field(default_factory=set)  # of top, bottom, left and right
    sign: str = ""  # a currency sign at its left edge
    leader: str = ""  # is repeated after its text
    turned: bool = False
    is_outside: bool = False  # a caption or a note, which only shares the table's frame


@dataclass
class Grid:
    """A table, or if not `is_table`, text that is only laid out in rows and columns."""

    cells: list[Cell]
    widths: list[float]
    wraps: set[int]  # the columns whose text may be too long for them
    is_table: bool = True
    header_rows: int = 0
    size: float = 1
    leading: float = 1.2
    pad_x: float = 0.4
    pad_y: float = 0.1
    gap: float = 0  # between cells, where their rules and fills break off
    rule_color: str = "000000"
    is_fixed: bool = False  # its columns keep `widths`, and do not shrink to their text
    is_centred: bool = False
    is_booktabs: bool = False
    shades_lines: bool = False  # as Word does, a cell's fill is painted again behind its text
    space: float = 1

    @property
    def rows(self) -> list[list[Cell]]:
        height = max(cell.row + cell.rows for cell in self.cells)
        ordered = sorted(self.cells, key=lambda cell: cell.column)
        return [[cell for cell in ordered if cell.row == at] for at in range(height)]


@dataclass
class Beside:
    """Columns that are read one after the other."""

    columns: list[list["Block"]]
    widths: list[float]
    gap: float = 1.5
    frames: str = ""  # "box", "fill" or "rule"
    framed: set[int] = field(default_factory=set)
    space: float = 0.8


class Shape(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    is_filled: bool = True


@dataclass
class Drawing:
    """A chart, a diagram or a rule. A label's `align` says which of its ends is at its place."""

    height: float
    shapes: list[Shape]
    labels: list[tuple[float, float, Text]] = field(default_factory=list)
    space: float = 0.6


Block = Text | Grid | Beside | Drawing


@dataclass
class Page:
    blocks: list[Block]
    size: float  # of an em, in points
    leading: float
    width: float
    font: int  # picks one of the typesetter's fonts
    is_rtl: bool = False


class Truth(NamedTuple):
    """Where a text belongs. All but `flow` are -1 outside tables."""

    flow: int  # the column of the page, or the card, that it is read in
    table: int = -1
    top: int = -1
    bottom: int = -1  # the row after its last
    left: int = -1
    right: int = -1
    is_header: int = -1


def color_texts(pages: list[Page]) -> dict[str, Truth]:
    """Gives each text its colour, and returns what each colour means."""
    numbers = count()

    def walk(blocks: list[Block], flow: int) -> Iterator[tuple[Text, Truth]]:
        for block in blocks:
            if isinstance(block, Text):
                yield block, Truth(flow)
            elif isinstance(block, Drawing):
                yield from ((text, Truth(flow)) for *_, text in block.labels)
            elif isinstance(block, Beside):
                for column in block.columns:
                    yield from walk(column, next(numbers))
            else:
                table = next(numbers)
                for cell in block.cells:
                    place = cell.row, cell.row + cell.rows, cell.column, cell.column + cell.columns
                    truth = Truth(flow, table, *place, cell.row < block.header_rows)
                    is_cell = block.is_table and not cell.is_outside
                    yield from ((text, truth if is_cell else Truth(flow)) for text in cell.texts)

    truths = {}
    texts = (pair for page in pages for pair in walk(page.blocks, next(numbers)))
    for at, (text, truth) in enumerate(texts, 1):
        text.color = bytes([at // _SHADES**2, at // _SHADES % _SHADES, at % _SHADES]).hex()
        truths[text.color] = truth
    return truths
