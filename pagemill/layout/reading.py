"""Turns a page's layout into typed blocks, with their boxes on the page as it is displayed."""

import math
from collections import defaultdict
from itertools import groupby, pairwise

from msgspec.structs import replace

from pagemill.document import Block, BoundingBox, Doubt, Reading
from pagemill.document.geometry import Rect, Sheet, hull, turn
from pagemill.layout import markdown
from pagemill.layout.addresses import unsure_breaks
from pagemill.layout.analysis import Layout, lay_out
from pagemill.layout.escaping import escape
from pagemill.layout.figure_order import FigureBlock
from pagemill.layout.lines import Line, box_of
from pagemill.layout.paragraphs import TextBlock, find_blocks
from pagemill.layout.tables.table import Table
from pagemill.layout.typography import typography

_EDGE = 0.16  # of the page's height: where a running header or footer may stand
_UNSURE_ADDRESS = "a web address at the end of a line may go on in the next"


def to_reading(sheet: Sheet, engine: str, *, keep_margins: bool) -> Reading:
    layout = lay_out(sheet)
    for is_item, group in groupby(layout.blocks, key=lambda b: getattr(b, "kind", "") == "item"):
        if is_item:
            markdown.nest([block for block in group if isinstance(block, TextBlock)])
    texts = [block for block in layout.blocks if isinstance(block, TextBlock)]
    markdown.find_states([block for block in texts if block.kind == "item"])
    blocks = _with_notes([_block(block, layout, sheet) for block in layout.blocks], sheet)
    for figure in figure_blocks(layout, sheet):
        blocks.insert(figure.place_among(blocks), figure.block)
    above = [_margin(row, layout, sheet) for row in layout.above]
    below = [_margin(row, layout, sheet) for row in layout.below]
    if keep_margins:
        blocks = [*map(_escaped, above), *blocks, *map(_escaped, below)]
    cells = (cell for block in layout.blocks if isinstance(block, Table) for cell in block.cells)
    in_tables = sum(len(line.text) for cell in cells for line in cell.lines)
    return Reading(
        blocks=blocks,
        margin_blocks=above + below,
        engine=engine,
        rotation=sheet.rotation,
        is_table=2 * in_tables > sum(len(word.text) for word in sheet.words),
        doubts=[Doubt("address", _UNSURE_ADDRESS, box) for box in _unsure_addresses(layout, sheet)],
    )


def _unsure_addresses(layout: Layout, sheet: Sheet) -> list[BoundingBox]:
    passages = [
        (lines, block.quarters)
        for block in layout.blocks
        for lines in _passages(block)
        if any(line.text.endswith("/") for line in lines[:-1])
    ]
    return [
        displayed_box(line.rect, sheet, quarters)
        for lines, quarters in passages
        for line in unsure_breaks(lines)
    ]


def _passages(block: TextBlock | Table) -> list[list[Line]]:
    """The runs of lines that are written as one text."""
    if isinstance(block, Table):
        return [cell.in_reading_order() for cell in block.cells if len(cell.lines) > 1]
    return [] if block.kind == "code" else [block.lines]


def figure_blocks(layout: Layout, sheet: Sheet) -> list[FigureBlock]:
    return [
        FigureBlock(
            Block("figure", "", (displayed_box(figure.rect, sheet),), labels=figure.label_texts),
            displayed_box(figure.caption.rect, sheet) if figure.caption else None,
            sheet.rotation,
        )
        for figure in layout.figures
    ]


def displayed_box(rect: Rect, sheet: Sheet, quarters: int = 0) -> BoundingBox:
    """Undoes the turn of text that runs another way, then the sheet's own skew and rotation."""
    width, height = sheet.width, sheet.height
    x0, y0, x1, y1 = turn(rect, -quarters, *((height, width) if quarters % 2 else (width, height)))
    corners = [(x, y) for x in (x0, x1) for y in (y0, y1)]
    xs = [(x - sheet.skew * (y - height / 2)) / width for x, y in corners]
    ys = [(y + sheet.skew * (x - width / 2)) / height for x, y in corners]
    return BoundingBox(min(xs), min(ys), max(xs), max(ys)).turned_back(sheet.rotation)


def _block(block: TextBlock | Table, layout: Layout, sheet: Sheet) -> Block:
    if isinstance(block, Table):
        table = block.written(layout.known, rtl=layout.backwards, emphasis=not sheet.scanned)
        return Block.of_table(table, (displayed_box(block.rect, sheet, block.quarters),))
    boxes = tuple(displayed_box(hull(part), sheet, block.quarters) for part in _by_column(block))
    written = markdown.write(block, layout.known, emphasis=not sheet.scanned)
    y = box_of(block.lines).y / sheet.height
    short = len(block.lines) <= 3 and "\n\n" not in written.text
    may_run = short and block.level != 1 and block.kind != "item" and not _EDGE < y < 1 - _EDGE
    style = typography(block.lines, scanned=sheet.scanned, backwards=layout.backwards)
    return replace(written, boxes=boxes, edge_y=round(y, 3) if may_run else None, style=style)


def _with_notes(blocks: list[Block], sheet: Sheet) -> list[Block]:
    """Each stamp and note follows the block that it is nearest to."""
    following: dict[int, list[Block]] = defaultdict(list)
    for note in sheet.notes:
        box = displayed_box(note.rect, sheet)
        distances = [min(_distance(box, other) for other in block.boxes) for block in blocks]
        nearest = distances.index(min(distances)) if blocks else 0
        text = escape(f"[{note.kind}: {' '.join(note.text.split())}]")
        following[nearest].append(Block("paragraph", text, (box,)))
    return [x for at in range(len(blocks) or 1) for x in blocks[at : at + 1] + following[at]]


def _distance(a: BoundingBox, b: BoundingBox) -> float:
    return math.hypot(max(a.x0 - b.x1, b.x0 - a.x1, 0), max(a.y0 - b.y1, b.y0 - a.y1, 0))


def _by_column(block: TextBlock) -> list[list[Line]]:
    parts = [[block.lines[0]]]
    for last, line in pairwise(block.lines):
        if line.y1 < last.y0 or line.y0 > last.y1 + 3 * line.size:
            parts.append([])
        parts[-1].append(line)
    return parts


def _margin(row: list[Line], layout: Layout, sheet: Sheet) -> Block:
    margin = Block(
        "margin",
        " ".join(line.text for line in row),
        (displayed_box(hull(row), sheet),),
        edge_y=round(box_of(row).y / sheet.height, 3),
    )
    if not layout.presumed.issuperset(row):
        return margin
    [block] = find_blocks([Line.joining(row)], layout.em, scanned=sheet.scanned, typed=True)
    return replace(margin, as_body=_block(block, layout, sheet))


def _escaped(margin: Block) -> Block:
    return Block("margin", escape(margin.text), margin.boxes)
