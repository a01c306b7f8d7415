"""Turns a page's layout into typed blocks, with their boxes on the page as it is displayed."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from pagemill.document import Block, BoundingBox, Doubt, Reading, Typography
from pagemill.document.geometry import Box
from pagemill.layout import markdown
from pagemill.layout.analysis import Layout, lay_out
from pagemill.layout.escaping import escape
from pagemill.layout.extents import cell_extents, fragments
from pagemill.layout.formulas.unread import UNREAD, as_display, has_unread_formula
from pagemill.layout.korean import korean_joints
from pagemill.layout.line_breaks import unsure_breaks
from pagemill.layout.lines import Line, joined_text, split_runs
from pagemill.layout.paragraphs import PageBlock, TextBlock, find_blocks
from pagemill.layout.tables.table import TableRegion
from pagemill.pdf.sheet import Sheet

_SLIDE_TITLE = 24  # points: no running header is as large
_EDGE = 0.16  # of the page's height: where a running header or footer may stand
_UNSURE_TABLE = "a table's rows, columns or extent may be wrong"
_MISSED_TABLE = "rows of numbers that were read as text may be a table"
_UNSURE_ADDRESS = "a web address at the end of a line may go on in the next"
_UNSURE_SPACE = "the file does not say whether a line of Korean begins inside a word"

_INDENT = 0.6  # ems
_ROOM = 4  # ems; ragged lines differ by about a word


class FigureBlock(NamedTuple):
    """Finds a figure's place among a page's blocks, whichever engine read them."""

    block: Block
    caption: BoundingBox | None  # of its first line
    rotation: int  # the counter-clockwise turn that sets the page upright

    def place_among(self, blocks: Sequence[Block]) -> int:
        """The index at which it belongs: against its caption, or else in its column."""
        caption, above, below = self.neighbours(blocks)
        if self.caption and caption is not None:
            return caption + (self.caption.upright(self.rotation).y < self._place.y)
        if above is not None:
            while above + 1 < len(blocks) and self._follows(blocks[above + 1]):
                above += 1
            return above + 1
        return len(blocks) if below is None else below

    def neighbours(self, blocks: Sequence[Block]) -> tuple[int | None, ...]:
        """The indices of its caption and of the blocks above and below, in its column if any."""
        place = self._place
        boxes = [(at, x.upright(self.rotation)) for at, b in enumerate(blocks) for x in b.boxes]
        line = self.caption and self.caption.upright(self.rotation)
        captions = (at for at, box in boxes if line and box.holds(line) and blocks[at].text)
        column = [(at, box) for at, box in boxes if box.x_overlap(place) > 0] or boxes
        above = [(box.y1, at) for at, box in column if box.y < place.y]
        below = [(box.y0, at) for at, box in column if box.y >= place.y]
        caption = next(captions, None)
        return caption, max(above)[1] if above else None, min(below)[1] if below else None

    def _follows(self, block: Block) -> bool:
        """Whether the block is a figure to its left."""
        if block.kind != "figure" or not block.box:
            return False
        other = block.box.upright(self.rotation)
        return other.y_overlap(self._place) > 0 and other.x < self._place.x

    @property
    def _place(self) -> Box:
        return self.block.boxes[0].upright(self.rotation)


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
        kept = [Block("margin", escape(margin.text), margin.boxes) for margin in above + below]
        blocks = kept[: len(above)] + blocks + kept[len(above) :]
    tables = [block for block in layout.blocks if isinstance(block, TableRegion)]
    in_tables = sum(len(line.text) for table in tables for line in table.lines)
    passages = [(block, lines) for block in layout.blocks for lines in _passages(block)]
    doubts = [
        Doubt("address", _UNSURE_ADDRESS, sheet.displayed(line, block.quarters))
        for block, lines in passages
        for line in unsure_breaks(lines)
    ]
    doubts += [
        Doubt("spacing", _UNSURE_SPACE, sheet.displayed(line, block.quarters))
        for block, lines in passages
        for line, joint in korean_joints(lines, layout.known).items()
        if not joint.is_sure
    ]
    doubts += _formula_doubts(layout, sheet)
    doubts += [
        Doubt("table", _UNSURE_TABLE, sheet.displayed(table, table.quarters))
        for table in tables
        if not table.is_sure
    ]
    doubts += [Doubt("table", _MISSED_TABLE, sheet.displayed(box)) for box in layout.near_misses]
    return Reading(
        blocks=blocks,
        margin_blocks=above + below,
        engine=engine,
        rotation=sheet.rotation,
        is_table=2 * in_tables > sum(len(word.text) for word in sheet.words),
        doubts=doubts,
    )


def _formula_doubts(layout: Layout, sheet: Sheet) -> list[Doubt]:
    doubts = []
    for block in (block for block in layout.blocks if getattr(block, "kind", "") != "code"):
        for line in block.lines:
            formulas = (word.formula for word in line.words if word.formula and word.formula.doubt)
            found = [(f"a formula may be wrong: {each.doubt}", each.box) for each in formulas]
            if has_unread_formula(line, scanned=sheet.scanned):
                found.append((UNREAD, line))
            doubts += [
                Doubt("formula", why, sheet.displayed(x, block.quarters)) for why, x in found
            ]
    return doubts


def _passages(block: PageBlock) -> list[list[Line]]:
    """The runs of lines that are written as one text."""
    if isinstance(block, TableRegion):
        return [cell.in_reading_order() for cell in block.cells if len(cell.lines) > 1]
    return [] if block.kind == "code" else [block.lines]


def figure_blocks(layout: Layout, sheet: Sheet) -> list[FigureBlock]:
    return [
        FigureBlock(
            Block("figure", "", (sheet.displayed(figure),), labels=figure.label_texts),
            sheet.displayed(figure.caption) if figure.caption else None,
            sheet.rotation,
        )
        for figure in layout.figures
    ]


def _block(block: PageBlock, layout: Layout, sheet: Sheet) -> Block:
    if isinstance(block, TableRegion):
        table = markdown.write_table(
            block, layout.known, rtl=layout.rtl, emphasis=not sheet.scanned
        )
        written = Block.of_table(table, (sheet.displayed(block, block.quarters),))
        extents = cell_extents(block, sheet, rtl=layout.rtl)
        return replace(written, extents=extents, table_part=None if layout.rtl else block.part)
    columns = split_runs(block.lines, _opens_column)
    boxes = tuple(sheet.displayed(Box.around(part), block.quarters) for part in columns)
    if block.kind == "formula" and (formula := block.lines[0].words[0].formula):
        return Block("formula", f"\\[{formula.latex}\\]", (sheet.displayed(formula.box),))
    written = markdown.write(block, layout.known, emphasis=not sheet.scanned)
    if block.kind == "text" and (latex := as_display(block.lines, scanned=sheet.scanned)):
        return Block("formula", latex, boxes)
    y = Box.around(block.lines).y / sheet.height
    short = len(block.lines) <= 3 and "\n\n" not in written.text
    is_title = block.level == 1 or (block.lines[0].size >= _SLIDE_TITLE and not sheet.scanned)
    may_run = short and not is_title and block.kind != "item" and not _EDGE < y < 1 - _EDGE
    style = _typography(block, scanned=sheet.scanned, rtl=layout.rtl)
    written = replace(written, fragments=fragments(block.lines, sheet, rtl=layout.rtl))
    return replace(written, boxes=boxes, edge_y=round(y, 3) if may_run else None, style=style)


def _with_notes(blocks: list[Block], sheet: Sheet) -> list[Block]:
    """Each stamp and note follows the block that it is nearest to."""
    following: dict[int, list[Block]] = defaultdict(list)
    for note in sheet.notes:
        box = sheet.displayed(note)
        distances = [min(map(box.distance, block.boxes)) for block in blocks]
        nearest = distances.index(min(distances)) if blocks else 0
        kind = "Stamp" if note.kind == "stamp" else "Note"
        text = escape(f"[{kind}: {' '.join(note.text.split())}]")
        following[nearest].append(Block("paragraph", text, (box,)))
    return [x for at in range(len(blocks) or 1) for x in blocks[at : at + 1] + following[at]]


def _opens_column(before: list[Line], line: Line) -> bool:
    return line.y1 < before[-1].y0 or line.y0 > before[-1].y1 + 3 * line.size


def _margin(row: list[Line], layout: Layout, sheet: Sheet) -> Block:
    box = Box.around(row)
    edge_y = round(box.y / sheet.height, 3)
    margin = Block("margin", joined_text(row), (sheet.displayed(box),), edge_y=edge_y)
    if not layout.presumed.issuperset(row):
        return margin
    [block] = find_blocks([Line.joining(row)], layout.em, scanned=sheet.scanned, typed=True)
    return replace(margin, as_body=_block(block, layout, sheet))


def _typography(block: TextBlock, *, scanned: bool, rtl: bool) -> Typography:
    """How a block is set, for the passes that compare it with blocks on other pages."""
    lines, size = block.lines, block.size
    letters: Counter[tuple[str, bool]] = Counter()
    for line in lines[:2]:
        for word in line.words:
            letters[word.font, word.italic] += len(word.text)
    font, italic = max(letters, key=letters.__getitem__)
    first, last = lines[0], lines[-1]
    if first.text.isupper() and not scanned:  # small capitals are as large as their initials
        size = max(word.size for word in first.words)
    is_indented, leaves_room = ragged_ends(lines, size, rtl)
    return Typography(
        size=round(size, 1),
        font="" if scanned else font,
        bold=all(line.bold for line in lines),
        italic=italic,
        lines=len(lines),
        is_indented=is_indented,
        ends_short=leaves_room or (len(lines) == 1 and not last.prose),
    )


def ragged_ends(lines: Sequence[Box], size: float, rtl: bool) -> tuple[bool, bool]:
    """Whether the first line is indented, and whether the last leaves room that the others fill."""
    first, second, last = lines[0], lines[min(1, len(lines) - 1)], lines[-1]
    indent = second.x1 - first.x1 if rtl else first.x0 - second.x0
    same_column = [line for line in lines[-4:] if line.x_overlap(last) > 0 or line is last]
    if rtl:
        room = last.x0 - min(line.x0 for line in same_column)
    else:
        room = max(line.x1 for line in same_column) - last.x1
    return indent > _INDENT * size, room > _ROOM * size
