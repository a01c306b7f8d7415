"""From placed words to a page's layout. The text layer and OCR both come this way."""

from dataclasses import dataclass, replace
from itertools import groupby

from pagemill.document.geometry import Box
from pagemill.document.wording import is_notice
from pagemill.layout.blanks import set_blanks
from pagemill.layout.columns import Item, PageGeometry, find_regions
from pagemill.layout.figures.artwork import Figure
from pagemill.layout.figures.finder import split_charts, split_figures
from pagemill.layout.line_breaks import vocabulary
from pagemill.layout.lines import (
    Line,
    body_size,
    find_lines,
    lines_among,
    partition,
    rows_of,
    split_runs,
)
from pagemill.layout.listings import is_typewritten, join_listings
from pagemill.layout.margins import is_column_notice, split_margins
from pagemill.layout.notes import (
    attach_marks,
    opens_note,
    page_number_among,
    place_side_notes,
    running_size,
    split_footnotes,
    split_side_notes,
)
from pagemill.layout.paragraphs import PageBlock, TextBlock, find_blocks, join_broken
from pagemill.layout.ruby import split_ruby
from pagemill.layout.rules import join_rules
from pagemill.layout.tables.finder import find_tables
from pagemill.layout.tables.table import TableRegion
from pagemill.layout.watermarks import split_slanted, split_watermarks
from pagemill.pdf.scripts import is_rtl
from pagemill.pdf.sheet import Rule, Sheet

_LONGEST_LABELS = 600  # characters that run one other way
_LEAST_CELLS = 9  # fewer may be the labels of a chart's axes


@dataclass(slots=True)
class Layout:
    blocks: list[PageBlock]
    above: list[list[Line]]  # the rows of the top margin
    below: list[list[Line]]  # and those of the foot and the sides
    presumed: set[Line]  # margins by position alone, which the assembly must confirm
    em: float
    known: set[str]
    rtl: bool
    figures: list[Figure]
    near_misses: list[Box]  # text that may be a table


def with_formulas(sheet: Sheet) -> Sheet:
    """With one word for each formula. It may be called twice, and plain pages never load it."""
    if not sheet.symbols:
        return sheet
    from pagemill.layout.formulas.finder import find_formulas

    return find_formulas(sheet)


def page_lines(sheet: Sheet) -> tuple[Sheet, list[Line], list[Rule], list[Line]]:
    """The sheet as it is laid out, its upright lines, its rules, and its watermarks and ruby."""
    sheet = with_formulas(sheet)
    sheet = set_blanks(sheet)
    rules = join_rules(sheet.rules)
    words, watermarks = split_watermarks(sheet)
    words, ruby = split_ruby(words, rules, scanned=sheet.scanned)
    lines = join_listings(find_lines(words, rules), rules, scanned=sheet.scanned)
    return sheet, lines, rules, watermarks + ruby


def lay_out(sheet: Sheet) -> Layout:
    sheet, lines, rules, set_aside = page_lines(sheet)
    em = body_size(lines)
    known = vocabulary(lines)
    rtl = is_rtl("".join(line.text for line in lines))
    turned, stamps, appended = _turned_text(sheet, lines, em)
    sideways = [x for x in stamps if x.apart and not (_is_pale(x, em) or is_notice(x.text))]
    stamps += set_aside
    lines, charts = split_charts(lines + turned, rules, sheet, em)
    tables, lines, near_misses, gaps = find_tables(lines, rules, sheet)
    lines = attach_marks(lines)
    lines, displays = partition(lines, lambda line: line.is_display)
    content = [*tables, *charts, *(Box(*line.rect) for line in displays)]
    lines, above, below, presumed = split_margins(lines, content, sheet, em)
    lines += displays
    lines, notes = split_footnotes(lines, rules, sheet)
    if tables or notes:  # their smaller type may outweigh the body's
        em = max(em, running_size(lines))
    lines, tables, figures = split_figures(lines, tables, charts, sheet, em)
    page = PageGeometry(em, rules, rtl, sheet.scanned, gaps)
    typed = sheet.scanned or is_typewritten(lines)
    lines, beside = (lines, []) if sheet.scanned else split_side_notes(lines, tables, em)
    blocks: list[PageBlock] = []
    for region in find_regions([*lines, *tables], page):
        for run in split_runs(_flow(region), lambda run, item: type(item) is not type(run[0])):
            blocks += [item for item in run if isinstance(item, TableRegion)]
            blocks += find_blocks(lines_among(run), em, scanned=sheet.scanned, typed=typed)
    # A picture without labels may be a cover's, which has the document's title on it.
    for block in (x for x in blocks if isinstance(x, TextBlock) and x.kind == "heading"):
        if any(figure.labels and figure.holds(block.lines[0]) for figure in figures):
            block.kind, block.level = "text", 0
    footnotes = _footnotes(notes, page)
    notices = [
        block
        for block in [*blocks[1:], *footnotes]
        if isinstance(block, TextBlock) and is_column_notice(block.lines, sheet, em)
    ]
    blocks = join_broken([block for block in blocks if block not in notices])
    number = page_number_among(beside)
    below += [line for block in notices for line in block.lines] + number
    presumed.update(number, sideways)
    asides = [find_blocks(x, em, scanned=False, typed=typed) for x in beside if x is not number]
    blocks = place_side_notes(blocks, asides)
    at = _place_of_turned(appended, blocks, sheet)
    blocks += [note for note in footnotes if note not in notices]
    blocks = blocks + appended if at is None else blocks[:at] + appended + blocks[at:]
    if not blocks:  # what is all of a page's text is its content
        blocks = [TextBlock([figure.labels_as_line()]) for figure in figures if figure.labels]
        figures = [replace(figure, labels=[]) for figure in figures]
    if not blocks and stamps:
        blocks, stamps = [TextBlock([stamp]) for stamp in stamps], []
    foot = [*rows_of(below), *([stamp] for stamp in stamps)]
    return Layout(blocks, rows_of(above), foot, presumed, em, known, rtl, figures, near_misses)


def _is_pale(line: Line, em: float) -> bool:
    return line.size > 2 * em and all(word.faint for word in line.words)


def _footnotes(lines: list[Line], page: PageGeometry) -> list[TextBlock]:
    """One block for each note, however many paragraphs it has."""
    rows = (row for region in find_regions([*lines], page) for row in rows_of(lines_among(region)))
    return [TextBlock(note, "footnote") for note in split_runs(map(Line.joining, rows), opens_note)]


def _flow(region: list[Item]) -> list[Item]:
    """One column from the top down, a line to a row."""
    flow: list[Item] = []
    ordered = sorted(region, key=lambda item: item.y)
    for is_alone, group in groupby(ordered, key=lambda x: isinstance(x, TableRegion) or x.apart):
        items = list(group)
        flow += items if is_alone else map(Line.joining, rows_of(lines_among(items)))
    return flow


def turned_lines(sheet: Sheet, quarters: int) -> list[Line]:
    """Those that run one other way, with their boxes on the upright page."""
    lines = find_lines(sheet.turned[quarters], [])
    for line in lines:
        line.x0, line.y0, line.x1, line.y1 = sheet.upright(line, quarters).rect
        line.apart, line.prose, line.base = True, False, line.y1
    return lines


def _turned_text(
    sheet: Sheet, upright: list[Line], em: float
) -> tuple[list[Line], list[Line], list[PageBlock]]:
    """Sorts the text that is not upright into labels, stamps, and passages of its own."""
    labels: list[Line] = []
    stamps: list[Line] = []
    passages: list[PageBlock] = []
    text = Box.around(upright) if upright else None
    for quarters in sheet.turned:
        inside: list[Line] = []
        for line in turned_lines(sheet, quarters):
            outer = not 0.1 < line.x / sheet.width < 0.9 or not 0.07 < line.y / sheet.height < 0.93
            is_stamp = text and (_is_pale(line, em) or (outer and not text.holds(line)))
            (stamps if is_stamp else inside).append(line)
        own = _turned_blocks(sheet, quarters, inside, upright)
        passages += own
        labels += [] if own else inside
    slanted, watermarks = split_slanted(sheet, em)
    return labels, stamps + watermarks, passages + [TextBlock([line]) for line in slanted]


def _turned_blocks(
    sheet: Sheet, quarters: int, lines: list[Line], upright: list[Line]
) -> list[PageBlock]:
    """The lines, read in their own direction, if they are a long passage or have a table."""
    is_long = sum(len(line.text) for line in lines) > _LONGEST_LABELS
    if not is_long and len(lines) < _LEAST_CELLS:
        return []
    size = sheet.width, sheet.height
    width, height = size[::-1] if quarters % 2 else size
    words = [word for line in lines for word in line.words]
    rules = [Rule(*x.turned(quarters, *size).rect, x.shade) for x in sheet.rules]
    blocks = lay_out(Sheet(width, height, words, rules, scanned=sheet.scanned)).blocks
    for block in blocks:
        block.quarters = quarters
    tables = (x for x in blocks if isinstance(x, TableRegion) and len(x.cells) >= _LEAST_CELLS)
    boxes = (sheet.upright(table, quarters) for table in tables if not table.may_be_labels)
    return blocks if is_long or any(not any(map(x.holds, upright)) for x in boxes) else []


def _place_of_turned(turned: list[PageBlock], blocks: list[PageBlock], sheet: Sheet) -> int | None:
    """A sideways table comes before the first block that stands under it."""
    tables = [sheet.upright(x, x.quarters) for x in turned if isinstance(x, TableRegion)]
    tops = enumerate(block.lines[0] for block in blocks) if tables else ()
    return next((at for at, x in tops if x.y > tables[0].y1 and x.x_overlap(tables[0]) > 0), None)
