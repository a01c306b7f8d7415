"""From placed words to a page of Markdown. The text layer and OCR both come this way."""

from dataclasses import dataclass
from itertools import groupby

from pagemill.engines.cpu import markdown
from pagemill.engines.cpu.blocks import Block, find_blocks, join_broken
from pagemill.engines.cpu.columns import Item, Page, find_regions
from pagemill.engines.cpu.figures import gather_labels
from pagemill.engines.cpu.lines import Line, body_size, box_of, find_lines, rows_of
from pagemill.engines.cpu.margins import is_imprint, split_margins
from pagemill.engines.cpu.spelling import is_backwards, vocabulary
from pagemill.engines.cpu.tables.aligned import split_tables
from pagemill.engines.cpu.tables.grids import find_tables, join_rules
from pagemill.engines.cpu.tables.table import Table
from pagemill.pages import Edge, Engine, Reading
from pagemill.pdf.textshapes import Sheet, turn

_EDGE = 0.16  # of the page's height: where a running header or footer may stand


@dataclass(slots=True)
class Layout:
    blocks: list[Block | Table]
    above: list[str]
    below: list[str]  # and beside
    known: set[str]
    backwards: bool


def lay_out(sheet: Sheet) -> Layout:
    rules = join_rules(sheet.rules)
    lines = find_lines(sheet.words, rules)
    em = body_size(lines)
    known = vocabulary(line.text for line in lines)
    backwards = is_backwards("".join(line.text for line in lines))
    turned, stamps, appended = _turned_text(sheet, lines, em)
    tables, lines = find_tables(lines + turned, rules, sheet.drawings)
    above, lines, below = split_margins(lines, [*tables], sheet, em)
    lines = gather_labels(lines, sheet, em)
    page = Page(em, rules, sheet.drawings, backwards, sheet.scanned)
    typed = sum(len(x.text) * (1 if x.mono and x.prose else -1) for x in lines) > 0
    blocks: list[Block | Table] = []
    for region in find_regions([*lines, *tables], page):
        for is_table, group in groupby(_flow(region, page), key=lambda x: isinstance(x, Table)):
            items = list(group)
            if is_table:
                blocks += [item for item in items if isinstance(item, Table)]
            else:
                run = [item for item in items if isinstance(item, Line)]
                blocks += find_blocks(run, em, scanned=sheet.scanned, typed=typed or sheet.scanned)
    for block in blocks[1:]:
        if isinstance(block, Block) and is_imprint(block.lines, sheet, em):
            blocks.remove(block)
            below += block.lines
    blocks = join_broken(blocks) + appended
    if not blocks and stamps:
        blocks, stamps = [Block([stamp]) for stamp in stamps], []
    margins = _texts(below) + [stamp.text for stamp in stamps]
    return Layout(blocks, _texts(above), margins, known, backwards)


def to_reading(sheet: Sheet, engine: Engine, *, keep_margins: bool) -> Reading:
    layout = lay_out(sheet)
    for is_item, group in groupby(layout.blocks, key=lambda b: getattr(b, "kind", "") == "item"):
        if is_item:
            markdown.nest([block for block in group if isinstance(block, Block)])
    parts, edges, tabular = [], [], 0
    for block in layout.blocks:
        if isinstance(block, Table):
            parts.append(block.html(layout.known, backwards=layout.backwards))
            tabular += sum(len(line.text) for cell in block.cells for line in cell.lines)
            continue
        parts.append(markdown.write(block, layout.known))
        y = box_of(block.lines).y / sheet.height
        if (
            len(block.lines) <= 3
            and block.level != 1
            and block.kind != "item"
            and not _EDGE < y < 1 - _EDGE
        ):
            edges.append(Edge(parts[-1], round(y, 3)))
    if keep_margins:
        parts = [*map(markdown.escape, layout.above), *parts, *map(markdown.escape, layout.below)]
    return Reading(
        text="\n\n".join(parts),
        engine=engine,
        rotation=sheet.rotation,
        is_table=2 * tabular > sum(len(word.text) for word in sheet.words),
        margins=layout.above + layout.below,
        edges=edges,
    )


def _texts(lines: list[Line]) -> list[str]:
    return [" ".join(line.text for line in row) for row in rows_of(lines)]


def _flow(region: list[Item], page: Page) -> list[Item]:
    """One column from the top down, a line to a row, with its unruled tables found."""
    flow: list[Item] = []
    ordered = sorted(region, key=lambda item: item.y)
    for _, group in groupby(ordered, key=lambda item: isinstance(item, Table) or item.apart):
        items = list(group)
        lines = [item for item in items if isinstance(item, Line) and not item.apart]
        if not lines:
            flow += items
        for part in split_tables(lines, page.rules, page.drawings):
            flow.append(part if isinstance(part, Table) else Line.joining(part))
    return flow


def _turned_text(
    sheet: Sheet, upright: list[Line], em: float
) -> tuple[list[Line], list[Line], list[Block | Table]]:
    """Sorts the text that is not upright into labels, stamps, and passages of its own."""
    labels: list[Line] = []
    stamps: list[Line] = []
    passages: list[Block | Table] = []
    text = box_of(upright) if upright else None
    for quarters, words in sheet.turned.items():
        size = (sheet.height, sheet.width) if quarters % 2 else (sheet.width, sheet.height)
        inside: list[Line] = []
        for line in find_lines(words, []):
            line.x0, line.y0, line.x1, line.y1 = turn(line.rect, -quarters, *size)
            line.apart, line.prose, line.base = True, False, line.y1
            outer = not 0.1 < line.x / sheet.width < 0.9 or not 0.07 < line.y / sheet.height < 0.93
            (stamps if text and outer and not text.holds(line) else inside).append(line)
        if sum(len(line.text) for line in inside) > 600:
            rest = [word for line in inside for word in line.words]
            passages += lay_out(Sheet(*size, rest, scanned=sheet.scanned)).blocks
        else:
            labels += inside
    for is_mark, group in groupby(sheet.slanted, key=lambda word: word.size > 1.6 * em):
        words = list(group)
        line = Line.of(words)
        line.text = "".join(" " * word.spaced + word.text for word in words).strip()
        line.text = line.text.encode(errors="replace").decode()
        if is_mark:
            stamps.append(line)
        else:
            passages.append(Block([line]))
    return labels, stamps, passages
