"""From placed words to a page's layout. The text layer and OCR both come this way."""

from dataclasses import dataclass, replace
from itertools import groupby

from pagemill.document.geometry import Box, turn
from pagemill.document.wording import is_notice
from pagemill.layout.blanks import set_blanks
from pagemill.layout.columns import Item, PageGeometry, find_regions
from pagemill.layout.figures.artwork import Figure
from pagemill.layout.figures.finder import split_charts, split_figures
from pagemill.layout.figures.labels import pictures_of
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
from pagemill.layout.tables.aligned import split_tables
from pagemill.layout.tables.finder import find_tables
from pagemill.layout.tables.grids import join_rules
from pagemill.layout.tables.table import TableRegion, is_picture_labels
from pagemill.layout.watermarks import split_slanted, split_watermarks
from pagemill.pdf.scripts import is_rtl
from pagemill.pdf.sheet import Sheet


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


def with_formulas(sheet: Sheet) -> Sheet:
    """With one word for each formula. It may be called twice, and plain pages never load it."""
    if not sheet.symbols:
        return sheet
    from pagemill.layout.formulas.finder import find_formulas

    return find_formulas(sheet)


def lay_out(sheet: Sheet) -> Layout:
    sheet = with_formulas(sheet)
    sheet = set_blanks(sheet)
    rules = join_rules(sheet.rules)
    words, watermarks = split_watermarks(sheet)
    words, ruby = split_ruby(words, rules, scanned=sheet.scanned)
    lines = join_listings(find_lines(words, rules), rules, scanned=sheet.scanned)
    em = body_size(lines)
    known = vocabulary(lines)
    rtl = is_rtl("".join(line.text for line in lines))
    turned, stamps, appended = _turned_text(sheet, lines, em)
    sideways = [x for x in stamps if x.apart and not (_is_pale(x, em) or is_notice(x.text))]
    stamps += watermarks + ruby
    lines, charts = split_charts(lines + turned, rules, sheet, em)
    tables, lines = find_tables(lines, rules, sheet)
    lines = attach_marks(lines)
    lines, displays = partition(lines, lambda line: line.is_display)
    content = [*tables, *charts, *(Box(*line.rect) for line in displays)]
    lines, above, below, presumed = split_margins(lines, content, sheet, em)
    lines += displays
    lines, notes = split_footnotes(lines, rules, sheet)
    if tables or notes:  # their smaller type may outweigh the body's
        em = max(em, running_size(lines))
    lines, tables, figures = split_figures(lines, tables, charts, sheet, em)
    page = PageGeometry(em, rules, sheet.drawings, rtl, sheet.scanned)
    typed = sheet.scanned or is_typewritten(lines)
    lines, beside = (lines, []) if sheet.scanned else split_side_notes(lines, tables, em)
    blocks: list[PageBlock] = []
    pictures = pictures_of(sheet)
    for region in find_regions([*lines, *tables], page):
        flow = _flow(region, page, pictures)
        for run in split_runs(flow, lambda run, item: type(item) is not type(run[0])):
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
    blocks += [*(note for note in footnotes if note not in notices), *appended]
    if not blocks:  # what is all of a page's text is its content
        blocks = [TextBlock([figure.labels_as_line()]) for figure in figures if figure.labels]
        figures = [replace(figure, labels=[]) for figure in figures]
    if not blocks and stamps:
        blocks, stamps = [TextBlock([stamp]) for stamp in stamps], []
    foot = [*rows_of(below), *([stamp] for stamp in stamps)]
    return Layout(blocks, rows_of(above), foot, presumed, em, known, rtl, figures)


def _is_pale(line: Line, em: float) -> bool:
    return line.size > 2 * em and all(word.faint for word in line.words)


def _footnotes(lines: list[Line], page: PageGeometry) -> list[TextBlock]:
    """One block for each note, however many paragraphs it has."""
    rows = (row for region in find_regions([*lines], page) for row in rows_of(lines_among(region)))
    return [TextBlock(note, "footnote") for note in split_runs(map(Line.joining, rows), opens_note)]


def _flow(region: list[Item], page: PageGeometry, images: list[Box]) -> list[Item]:
    """One column from the top down, a line to a row, with its unruled tables found."""
    flow: list[Item] = []
    ordered = sorted(region, key=lambda item: item.y)
    for _, group in groupby(ordered, key=lambda item: isinstance(item, TableRegion) or item.apart):
        items = list(group)
        lines = [item for item in items if isinstance(item, Line) and not item.apart]
        if not lines:
            flow += items
        for part in split_tables(lines, page.rules, page.drawings):
            if not isinstance(part, TableRegion):
                flow.append(Line.joining(part))
            elif is_picture_labels(part, images):
                flow += map(Line.joining, rows_of(part.lines))
            else:
                flow.append(part)
    return flow


def _turned_text(
    sheet: Sheet, upright: list[Line], em: float
) -> tuple[list[Line], list[Line], list[PageBlock]]:
    """Sorts the text that is not upright into labels, stamps, and passages of its own."""
    labels: list[Line] = []
    stamps: list[Line] = []
    passages: list[PageBlock] = []
    text = Box.around(upright) if upright else None
    for quarters, words in sheet.turned.items():
        size = (sheet.height, sheet.width) if quarters % 2 else (sheet.width, sheet.height)
        inside: list[Line] = []
        for line in find_lines(words, []):
            line.x0, line.y0, line.x1, line.y1 = turn(line.rect, -quarters, *size)
            line.apart, line.prose, line.base = True, False, line.y1
            outer = not 0.1 < line.x / sheet.width < 0.9 or not 0.07 < line.y / sheet.height < 0.93
            is_stamp = text and (_is_pale(line, em) or (outer and not text.holds(line)))
            (stamps if is_stamp else inside).append(line)
        if sum(len(line.text) for line in inside) > 600:
            rest = [word for line in inside for word in line.words]
            for block in lay_out(Sheet(*size, rest, scanned=sheet.scanned)).blocks:
                block.quarters = quarters
                passages.append(block)
        else:
            labels += inside
    slanted, watermarks = split_slanted(sheet, em)
    return labels, stamps + watermarks, passages + [TextBlock([line]) for line in slanted]
