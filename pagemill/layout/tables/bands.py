"""Finds the extent of tables that have level rules or stripes, but no grid."""

from collections.abc import Iterator
from itertools import pairwise, takewhile

from pagemill.document.geometry import Box
from pagemill.document.wording import CAPTION, MARKER
from pagemill.layout.lines import Index, Line, rows_of
from pagemill.layout.tables.aligned import split_tables
from pagemill.layout.tables.table import CURRENCY, TableRegion, is_label, is_number
from pagemill.pdf.sheet import Rule

_DEEPEST_INDENT = 4  # ems by which a group's heading may stand left of its rows' labels
_LEAST_LABELLED = 0.6  # of the rows of numbers; a total often has no label


def find_stacks(rules: list[Rule]) -> list[list[Rule]]:
    """Level rules of one extent, from the top down."""
    stacks: list[list[Rule]] = []
    for rule in sorted((rule for rule in rules if rule.width > 60), key=lambda rule: rule.y0):
        for stack in stacks:
            if abs(stack[0].x0 - rule.x0) < 5 and abs(stack[0].x1 - rule.x1) < 5:
                stack.append(rule)
                break
        else:
            stacks.append([rule])
    return sorted((stack for stack in stacks if len(stack) > 1), key=lambda stack: -stack[0].width)


def find_bands(stack: list[Rule], lines: list[Line]) -> list[Box]:
    """The stretches between a stack's rules that have only rows of cells in them."""
    boxes: list[Box] = []
    is_open = False
    index = Index(lines)
    for top, bottom in pairwise(stack):
        band = Box(top.x0 - 2, top.y0, top.x1 + 2, bottom.y0)
        near = index.between(band.y0, band.y1)
        inside = [x for x in near if x.y > band.y0 and band.x_overlap(x) > 0]
        if not inside:
            is_open = is_open and band.height < 14
            continue
        rows = rows_of(inside)
        kind = _band_kind(band, rows)
        if is_open and kind:
            if kind == "cells" or bottom is not stack[-1]:
                boxes[-1].y1 = band.y1
        elif kind == "cells":
            boxes.append(band)
        is_open = kind == "cells" or (is_open and bool(kind))
    return boxes


def grow(box: Box, lines: list[Line]) -> Box:
    """Takes in a header above the first rule, and rows below the last."""
    inside = rows_of(line for line in lines if box.holds(line))
    if not inside:
        return box
    fullest = max(inside, key=len)
    em = fullest[0].size
    pitch = max((b[0].y - a[0].y for a, b in pairwise(inside[:4])), default=2 * em)
    beyond = [line for line in lines if box.x_overlap(line) > 0 and not box.holds(line)]
    near = [line for line in beyond if box.y_overlap(line) > -30 * em]
    grown = Box(*box.rect)
    for upwards in (True, False):
        rows = _clumps([line for line in near if (line.y < box.y) == upwards])
        last = inside[0 if upwards else -1]
        for taken, row in enumerate(rows[:-5:-1] if upwards else rows):
            span = Box.around(row)
            gap = -span.y_overlap(grown) / em
            is_close = gap < 1.1 or (taken and abs(span.y - last[0].y) < 1.1 * pitch)
            is_within = span.x0 > box.x0 - em and span.x1 < box.x1 + em
            is_alike = abs(row[0].size - em) < 0.15 * em and not CAPTION.match(row[0].text)
            if not (is_close and is_within and is_alike):
                break
            is_spanner = upwards and span.x0 > fullest[0].x1 and span.width < 0.7 * box.width
            is_rest = gap < 0.4 and all(_columns_under(line, last) == 1 for line in row)
            if not (_has_columns(row, fullest) or (taken and (is_spanner or is_rest))):
                break
            grown.y0, grown.y1, last = min(grown.y0, span.y0), max(grown.y1, span.y1), row
    return grown


def _has_columns(row: list[Line], fullest: list[Line]) -> bool:
    in_columns = sum(_columns_under(line, fullest) == 1 for line in row)
    is_full = len(row) > max(1, len(fullest) / 2 - 1)
    is_flush = all(any(abs(line.x0 - cell.x0) < 0.5 for cell in fullest) for line in row)
    is_text = all(line.prose for line in row) and not is_flush
    return is_full and in_columns > 0.6 * len(row) and not is_text


def _columns_under(line: Line, row: list[Line]) -> int:
    return sum(cell.x_overlap(line) > 0 for cell in row)


def _clumps(lines: list[Line]) -> list[list[Line]]:
    """Rows, with the lines of cells that are centred against one another kept together."""
    clumps: list[list[Line]] = []
    for row in rows_of(lines):
        if clumps and Box.around(clumps[-1]).y_overlap(Box.around(row)) > 0.15 * row[0].size:
            clumps[-1] += row
        else:
            clumps.append(row)
    return clumps


def _band_kind(band: Box, rows: list[list[Line]]) -> str:
    """Either "cells", a "label" that may stand between rows of cells, or "" for other text."""
    lines = [line for row in rows for line in row]
    em = lines[0].size
    overhangs = any(line.x0 < band.x0 - em or line.x1 > band.x1 + em for line in lines)
    is_adrift = len(rows[0]) == 1 and rows[0][0].y0 - band.y0 > 2 * em
    if overhangs or is_adrift or _has_text_between_tables(band, rows, em):
        return ""
    parted = sum(len(row) > 1 + bool(MARKER.fullmatch(row[0].text)) for row in rows)
    if not parted:
        return "label" if len(rows) <= 2 and band.height < 4 * em else ""
    edges = [band.y0, *(row[0].y for row in rows), band.y1]
    has_hole = max(b - a for a, b in pairwise(edges)) > 7 * em
    if has_hole or _is_page_text(band, rows, em):
        return ""
    return "cells" if parted > 0.25 * len(rows) or len(rows) < 12 else ""


def _has_text_between_tables(band: Box, rows: list[list[Line]], em: float) -> bool:
    """A caption, a sentence or a heading."""
    smallest = min((row[0].size for row in rows if len(row) > 1), default=em)
    for line in (row[0] for row in rows if len(row) == 1 and row[0].x0 < band.x0 + 3 * em):
        is_sentence = line.prose and line.text[-1] in ".:" and line.width > 0.55 * band.width
        if is_sentence or line.size > 1.15 * smallest:
            return True
    return any(CAPTION.match(row[0].text) for row in rows)


def _is_page_text(band: Box, rows: list[list[Line]], em: float) -> bool:
    """Paragraphs, in one column or several, that merely lie between two rules."""
    if sum(len(row) == 1 and row[0].prose and row[0].width > 0.85 * band.width for row in rows) > 1:
        return True
    lines = sorted((line for row in rows for line in row), key=lambda line: line.order)
    returns = sum(b.y1 < a.y0 for a, b in pairwise(lines))  # a table's cells make many
    if len(rows) > 15 and 0 < returns < 5 and 2 * sum(line.prose for line in lines) > len(lines):
        return True
    halves = sum(line.prose and 0.28 < line.width / band.width < 0.5 for line in lines)
    firsts = (row[0] for row in rows if row[0].prose and row[0].x0 < band.x0 + 2 * em)
    mid_sentence = sum(line.text[0].islower() for line in firsts)
    return len(rows) > 5 and mid_sentence > 0.3 * len(rows) and 2 * halves > len(lines)


def find_statements(lines: list[Line], rules: list[Rule], drawings: list[Box]) -> list[TableRegion]:
    """Tables that are set as accounts are: only the numbers are ruled, far from their labels."""
    upright = [line for line in lines if not line.apart]
    seeds = list(_ruled_numbers(upright, [rule for rule in rules if rule.width and not rule.shade]))
    found: list[TableRegion] = []
    while seeds:
        strip = Box.around(seed for seed in seeds if seed.x_overlap(seeds[0]) > 0)
        inside = [x for x in upright if strip.x_overlap(x) > 0.5 * min(x.width, strip.width)]
        found += [
            part
            for part in split_tables(inside, rules, drawings)
            if isinstance(part, TableRegion) and any(map(part.holds, seeds)) and _is_labelled(part)
        ]
        seeds = [seed for seed in seeds if seed.x_overlap(strip) <= 0]
    return found


def _ruled_numbers(lines: list[Line], rules: list[Rule]) -> Iterator[Box]:
    """The extent of each label and its numbers, where a rule beside them stops short of it."""
    index = Index(rules, lambda rule: rule.y0)
    for row in rows_of(lines) if rules else ():
        for at, label in enumerate(row):
            numbers = [*takewhile(_is_amount, row[at + 1 :])]
            if not numbers or not is_label(label.text) or any(word.math for word in label.words):
                continue
            span, em = Box.around(numbers), label.size
            top, foot = span.y - 1.2 * em, span.y + 1.2 * em
            near = [rule for rule in index.between(top, foot) if rule.y0 > top]
            is_ruled = any(rule.x_overlap(span) > 0 for rule in near)
            if is_ruled and not any(rule.x0 < label.x < rule.x1 for rule in near):
                yield Box(label.x0 - _DEEPEST_INDENT * em, span.y0, span.x1 + 2 * em, span.y1)


def _is_amount(line: Line) -> bool:
    return is_number(line.text) or line.text in CURRENCY or line.text == "%"


def _is_labelled(table: TableRegion) -> bool:
    """Whether it is labels and numbers, and not a column of prose beside a table."""
    body = [cell for cell in table.cells if cell.row >= table.header_rows]
    values = [cell for cell in body if cell.column]
    numbers = [cell for cell in values if is_number(cell.text())]
    rows = {cell.row for cell in numbers}
    labels = [cell for cell in body if not cell.column and cell.row in rows]
    labelled = sum(not cell.text()[:1].islower() for cell in labels)
    return len(numbers) > 0.7 * len(values) and labelled >= _LEAST_LABELLED * len(rows)
