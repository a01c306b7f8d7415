"""Finds the lines that are displayed formulas, with their numbers, and joins those that align."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from pagemill.document.geometry import Box
from pagemill.document.wording import opens_caption
from pagemill.layout.formulas.latex import gap_before, grid, write
from pagemill.layout.formulas.nodes import Node, main_of
from pagemill.layout.formulas.rows import Row, count_words
from pagemill.layout.formulas.spans import Passage, bracket_depths
from pagemill.layout.formulas.variables import Habits
from pagemill.layout.formulas.vocabulary import COMMANDS, FUNCTIONS, RELATIONS
from pagemill.layout.lines import split_runs

_NUMBER = re.compile(r"\(((?:[A-Z]{1,3}[.-]?)?\d{1,4}(?:[.-]\d{1,3}){0,3}[a-z]?[′’]*|[∗†⋆]{1,3})\)")
_BULLETS = "•", "–", "∗"
_CELL_GAP = 0.85  # ems
_INDENT = 1.8
_LINE_GAP = 1.3  # of white between the lines of one display
_NEAR_LINES = 12


@dataclass(slots=True, eq=False)
class TextLine(Box):
    """A row of the page, without its equation number."""

    nodes: Row
    cells: list[Row]  # its parts between wide gaps
    number: Row
    em: float
    axis: float
    is_prose: bool
    is_tabular: bool = False

    @classmethod
    def of(cls, row: Row) -> "TextLine":
        gaps = [gap_before(row, at) for at in range(len(row) + 1)]
        cuts = [at for at in range(1, len(row)) if _parts_cells(row, gaps, at)]
        cuts += [at for at in _crowded_number(row, gaps) if at not in cuts]
        cells = [row[start:stop] for start, stop in pairwise([0, *cuts, len(row)])]
        number: Row = []
        if len(cells) > 1 and _number_of(cells[-1]):
            number = cells.pop()
        elif len(cells) > 1 and _number_of(cells[0]) and gaps[cuts[0]] > _INDENT:
            number = cells.pop(0)
        nodes = [node for cell in cells for node in cell]
        is_prose = max(map(count_words, cells)) >= 4
        main = main_of(nodes)
        return cls(*Box.around(nodes).rect, nodes, cells, number, main.size, main.axis, is_prose)

    @property
    def gaps(self) -> list[Box]:
        return [Box(a[-1].x1, self.y0, b[0].x0, self.y1) for a, b in pairwise(self.cells)]


@dataclass(slots=True)
class Display:
    lines: list[TextLine]
    number: Row = field(default_factory=list)

    @property
    def nodes(self) -> Row:
        return [node for line in self.lines for node in line.nodes]

    @property
    def latex(self) -> str:
        """Its number comes first, since pandoc cannot read a tag that follows a letter."""
        tag = f"\\tag{{{_number_of(self.number)}}} " if self.number else ""
        if len(self.lines) == 1:
            return tag + write(self.nodes)
        column = _shared_column(self.lines)
        if column is None:
            return tag + grid("gathered", [[write(line.nodes)] for line in self.lines])
        rows = []
        for line in self.lines:
            cut = sum(node.x < column for node in line.nodes)
            is_note = gap_before(line.nodes, cut) > _CELL_GAP and not line.nodes[cut].is_operator
            mark = "&" + "\\quad " * (is_note and not line.nodes[cut - 1].is_operator)
            rows.append([f"{write(line.nodes[:cut])} {mark}{write(line.nodes[cut:])}".strip()])
        return tag + grid("aligned", rows)


def _parts_cells(row: Row, gaps: list[float], at: int) -> bool:
    """A stretched line may have as wide a gap on both sides of an operator."""
    sides = ((row[x], gaps[x], gaps[x + 1]) for x in (at - 1, at))
    is_stretched = any(x.is_operator and abs(a - b) < 0.1 and a < 1.1 for x, a, b in sides)
    return gaps[at] > _CELL_GAP and not is_stretched


def _crowded_number(row: Row, gaps: list[float]) -> list[int]:
    """Where the number begins, if an equation that fills its line leaves it little room."""
    starts = (at for at in range(max(len(row) - 8, 1), len(row)) if gaps[at] > _CELL_GAP / 2)
    numbers = [at for at in starts if _number_of(row[at:])]
    return numbers if numbers and _has_relation(row) and count_words(row) < 2 else []


def _number_of(cell: Row) -> str:
    if len(cell) > 12:
        return ""
    found = _NUMBER.fullmatch("".join(x.text + "".join(y.text for y in x.sup) for x in cell))
    return found[1].replace("∗", "*").replace("′", "'").replace("’", "'") if found else ""


def mark_tables(lines: Sequence[TextLine], rules: Sequence[Box]) -> None:
    """Lines whose gaps stand under one another are a table's, unless all are equations."""

    def is_another(run: list[TextLine], line: TextLine) -> bool:
        is_near = -line.em < line.y0 - run[-1].y1 < 3 * line.em
        return not (is_near and any(a.x_overlap(b) > 0 for a in run[-1].gaps for b in line.gaps))

    for run in split_runs((line for line in lines if line.cells[1:]), is_another):
        hull, em = Box.around(run), run[0].em
        near = [rule for rule in rules if rule.gap(hull) < 0.8 * em]
        is_ruled = any(r.width > 0.8 * hull.width or em < r.height > r.width for r in near)
        are_equations = 2 * sum(map(_is_equation, run)) > len(run) or _is_program(run)
        for line in run:
            line.is_tabular = is_ruled or (len(run) > 1 and not are_equations)


def _is_equation(line: TextLine) -> bool:
    first, second = line.cells[:2]
    is_parted = len(second) == 1 and _has_relation(second)  # as eqnarray does
    return is_parted or _has_relation(first) or first[0].is_operator or bool(line.number)


def _is_program(lines: list[TextLine]) -> bool:
    """Whether they say what to minimise, and then subject to what."""
    return lines[0].nodes[0].text.startswith(("min", "max")) and _has_relation(lines[-1].nodes)


def _has_relation(nodes: Row) -> bool:
    return any(node.text in RELATIONS for node in nodes)


def find_displays(
    lines: list[TextLine], habits: Habits, rules: Sequence[Box], page: Box
) -> list[Display]:
    """`lines` come in the order of drawing."""
    shares = {line: _share_of_math(line, habits) for line in lines}
    shown = {x for at, x in enumerate(lines) if shares[x] and _is_shown(lines, at, shares[x], page)}
    for a, b in [*pairwise(lines), *pairwise(reversed(lines))]:
        least = 0.5 if b.cells[1:] and not b.is_prose else 0.9
        if a in shown and shares[b] > least and _are_stacked(a, b, rules):
            shown.add(b)
    displays: list[Display] = []
    for before, line in zip([None, *lines], lines, strict=False):
        last = displays[-1] if displays and displays[-1].lines[-1] is before else None
        if line not in shown:
            if last and not last.number and _number_of(line.nodes) and _is_beside(line, last):
                last.number = line.nodes
        elif last and before and _are_stacked(before, line, rules) and _goes_on(last, line):
            last.lines.append(line)
            last.number = last.number or line.number
        else:
            displays.append(Display([line], line.number))
    return displays


def _is_beside(number: TextLine, display: Display) -> bool:
    hull = Box.around(display.lines)
    return number.y_overlap(hull) > -1.5 * number.em and number.x > hull.x


def _share_of_math(line: TextLine, habits: Habits) -> float:
    """Of its glyphs. Words after a formula and a wide gap, as a condition has, count half."""
    first = line.nodes[0]
    if line.is_tabular or first.text in _BULLETS or first.alphabet == "mathtt":
        return 0
    if not any(x.is_math or x.sub or x.sup or x.latex for x in line.nodes):
        has_italics = any(node.alphabet in ("mathit", "mathbf") for node in line.nodes)
        if not (has_italics and any(node.text == "=" for node in line.nodes)):
            return 0
    if opens_caption(" ".join(node.text for node in line.nodes[:2]) + ": "):
        return 0
    found, has_formula = 0.0, False
    for cell in line.cells:
        spans = Passage([cell], habits).spans(with_numbers=True)
        inside = {cell[at] for span in spans for at in span}
        words = sum(len(x.symbols) for x in cell if x not in inside and _is_lettering(x))
        whole = sum(len(node.symbols) for node in cell)
        found += max(whole - words, whole / 2 * has_formula)
        has_formula |= bool(inside)
    return has_formula * found / sum(len(node.symbols) for node in line.nodes)


def _is_lettering(node: Node) -> bool:
    if node.text[:1] > "\u00ff" and not node.is_text:
        return not (node.is_math or node.text in COMMANDS)
    is_letter = len(node.text) == 1 and node.alphabet == "mathit"
    return node.is_text and not (node.is_math or is_letter or node.text in FUNCTIONS)


def _is_shown(lines: list[TextLine], at: int, share: float, page: Box) -> bool:
    """Whether the line is set apart from the prose around it, by its place or by its number."""
    line, em = lines[at], lines[at].em
    near = [x for x in lines[max(at - _NEAR_LINES, 0) : at + _NEAR_LINES] if x.x_overlap(line) > 0]
    prose = [x for x in near if x.is_prose and x is not line and not x.is_tabular]
    column = Box.around(sorted(prose, key=lambda x: abs(x.y - line.y))[:6] or [page])
    indent, opens_with_word = (line.x0 - column.x0) / em, _opens_with_word(line.nodes)
    if line.number:
        return share > (0.3 if indent > 0.5 else 0.6)
    steps = [b.axis - a.axis for a, b in pairwise(near) if a.is_prose and b.is_prose]
    leading = min((step for step in steps if step > em), default=1.2 * em)
    pairs = pairwise(lines[max(at - 1, 0) : at + 2])
    if any(_runs_on(*pair, column, leading) for pair in pairs):
        return False
    is_centred = abs(line.x - column.x) < 0.6 * em or abs(line.x - page.x) < 0.3 * em
    if is_centred and indent > _INDENT:
        return share > (0.55 if opens_with_word else 0.25)
    if indent > (0.7 if is_centred else _INDENT):
        return share > (0.9 if opens_with_word else 0.7) and len(line.nodes) > 2
    return share > 0.95 and _has_relation(line.nodes) and not opens_with_word


def _opens_with_word(nodes: Row) -> bool:
    is_word = nodes[0].is_text and len(nodes[0].text) > 1
    return is_word and gap_before(nodes, 1) > 0.2 and not nodes[1].is_operator


def _runs_on(line: TextLine, following: TextLine, column: Box, leading: float) -> bool:
    """Whether the two are lines of one paragraph: the first is full, and the next begins below."""
    em = line.em
    is_full = line.x1 > column.x1 - 1.5 * em and line.x0 < column.x0 + 3 * em
    is_flush = -3 * em < following.x0 - line.x0 < 0.5 * em
    white = following.y0 - line.y1
    return is_full and is_flush and -em < white < leading - 0.45 * em and not line.number


def _are_stacked(first: TextLine, second: TextLine, rules: Sequence[Box]) -> bool:
    upper, lower = sorted((first, second), key=lambda line: line.y)
    if not -0.5 * upper.em < lower.y0 - upper.y1 < _LINE_GAP * upper.em:
        return False
    is_parted = any(upper.y < x.y < lower.y and x.x_overlap(upper) > 0 for x in rules)
    return upper.x_overlap(lower) > -4 * upper.em and not is_parted


def _goes_on(display: Display, line: TextLine) -> bool:
    """Each equation that has a number of its own is a formula of its own."""
    last = display.lines[-1]
    is_rest = line.nodes[0].is_operator or last.nodes[-1].is_operator
    if display.number and line.number:
        return False
    return is_rest or _shared_column([last, line]) is not None


def _shared_column(lines: list[TextLine]) -> float | None:
    """The x at which the lines' relations stand under one another, or at which they all begin."""
    slack = 0.15 * lines[0].em

    def places(line: TextLine) -> list[float]:
        depths = bracket_depths(line.nodes)
        outer = (node for node, depth in zip(line.nodes, depths, strict=True) if depth <= 0)
        starts = [cell[0].x0 for cell in line.cells[1:]]
        return [x.x0 for x in outer if x.text in RELATIONS or x.text == ":"] + starts

    def passes(line: TextLine, x: float) -> bool:
        is_rest = line.nodes[0].is_operator and line.x0 > x - slack
        return is_rest or any(abs(place - x) < slack for place in places(line))

    for x in [*places(lines[0]), *places(lines[1])]:
        is_head = passes(lines[0], x) or lines[0].x1 < x + slack
        if is_head and all(passes(line, x) for line in lines[1:]):
            return x - slack
    is_flush = all(abs(line.x0 - lines[0].x0) < slack for line in lines)
    is_stepped = all(line.nodes[0].is_operator for line in lines[1:])
    return min(line.x0 for line in lines) - slack if is_flush or is_stepped else None
