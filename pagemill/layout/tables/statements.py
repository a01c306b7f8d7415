"""Finds tables that are set as accounts are: only the figures are ruled, far from their labels."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from pagemill.document.geometry import Box, Rule
from pagemill.layout.lines import Line, box_of, rows_of
from pagemill.layout.tables.aligned import split_tables
from pagemill.layout.tables.table import CURRENCY, Table, is_label, is_number

_DEEPEST_INDENT = 4  # ems by which a group's heading may stand left of its rows' labels
_LEAST_LABELLED = 0.6  # of the rows of figures; a total often has no label


def find_statements(lines: list[Line], rules: list[Rule], drawings: list[Box]) -> list[Table]:
    upright = [line for line in lines if not line.apart]
    seeds = list(_ruled_figures(upright, [rule for rule in rules if rule.width and not rule.shade]))
    found: list[Table] = []
    while seeds:
        strip = box_of(seed for seed in seeds if seed.x_overlap(seeds[0]) > 0)
        inside = [x for x in upright if strip.x_overlap(x) > 0.5 * min(x.width, strip.width)]
        found += [
            part
            for part in split_tables(inside, rules, drawings)
            if isinstance(part, Table) and any(map(part.holds, seeds)) and _is_labelled(part)
        ]
        seeds = [seed for seed in seeds if seed.x_overlap(strip) <= 0]
    return found


def _ruled_figures(lines: list[Line], rules: list[Rule]) -> Iterator[Box]:
    """The extent of each label and its figures, where a rule beside them stops short of it."""
    rules = sorted(rules, key=lambda rule: rule.y0)
    levels = [rule.y0 for rule in rules]
    for row in rows_of(lines) if rules else ():
        for at, label in enumerate(row):
            figures = _figures_at_start(row[at + 1 :])
            if not figures or not is_label(label.text) or any(word.math for word in label.words):
                continue
            span, em = box_of(figures), label.size
            top, foot = span.y - 1.2 * em, span.y + 1.2 * em
            near = rules[bisect_right(levels, top) : bisect_left(levels, foot)]
            is_ruled = any(rule.x_overlap(span) > 0 for rule in near)
            if is_ruled and not any(rule.x0 < label.x < rule.x1 for rule in near):
                yield Box(label.x0 - _DEEPEST_INDENT * em, span.y0, span.x1 + 2 * em, span.y1)


def _figures_at_start(row: list[Line]) -> list[Line]:
    end = next((at for at, line in enumerate(row) if not _is_figure(line)), len(row))
    return row[:end]


def _is_figure(line: Line) -> bool:
    return is_number(line.text) or line.text in CURRENCY or line.text == "%"


def _is_labelled(table: Table) -> bool:
    """Whether it is labels and figures, and not a column of prose beside a table."""
    body = [cell for cell in table.cells if cell.row >= table.header_rows]
    values = [cell for cell in body if cell.column]
    figures = [cell for cell in values if is_number(cell.text())]
    rows = {cell.row for cell in figures}
    labels = [cell for cell in body if not cell.column and cell.row in rows]
    labelled = sum(not cell.text()[:1].islower() for cell in labels)
    return len(figures) > 0.7 * len(values) and labelled >= _LEAST_LABELLED * len(rows)
