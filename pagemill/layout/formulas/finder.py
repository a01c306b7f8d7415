"""A pass from sheet to sheet, which puts one word in place of each formula's glyphs and bars."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from pagemill.document.geometry import AXIS, Box, Formula, Word
from pagemill.document.mathml import to_mathml
from pagemill.layout.formulas.displays import TextLine, find_displays, mark_tables
from pagemill.layout.formulas.grammar import parse
from pagemill.layout.formulas.latex import plain, write
from pagemill.layout.formulas.nodes import Node, has_signs, main_of, nodes_of
from pagemill.layout.formulas.pieces import assemble
from pagemill.layout.formulas.rows import Row, count_words, with_insets
from pagemill.layout.formulas.spans import Passage
from pagemill.layout.formulas.typewriters import with_typewriters
from pagemill.layout.formulas.variables import Habits
from pagemill.layout.lines import Index, split_runs
from pagemill.pdf.glyphs import UNKNOWN
from pagemill.pdf.sheet import Sheet, Symbol

_MOST_BARS = 600
_LONGEST_PLAIN_BAR, _NEAR_BAR = 120, 24  # points
_SHORTEST_PROSE, _FARTHEST_STRAY, _LONGEST_STRAY = 10, 0.6, 30  # ems
_NAMELESS = re.compile(
    "[\x00-\x1f\x7f-\x9f\u0300-\u036f\u239b-\u23b7\u2500-\u257f\ud800-\uf8ff\ufffd⏐⊦˓˒]"
)
# Nobody puts a script on these, nor a compound in the script of nothing.
_UNLIKELY = re.compile(r"[(\[]_|\\end\{cases\}[_^]|\{\}[_^]\{\\(binom|frac|left|sqrt)")


class _Found(NamedTuple):
    word: Word
    nodes: Row


def find_formulas(sheet: Sheet) -> Sheet:
    walls: list[Box] = [rule for rule in sheet.rules if rule.height > rule.width and not rule.shade]
    bars = _free_bars(sheet.bars, walls)
    if not (has_signs(sheet.symbols) or _has_fraction(sheet.symbols, bars)):
        return _with_words(sheet, [])
    symbols = with_typewriters(sheet)
    nodes = assemble(nodes_of(symbols), bars)
    in_braces = {bar for node in nodes for bar in node.bars}
    rows = with_insets(parse(nodes, [bar for bar in bars if bar not in in_braces]))
    habits = Habits.of(rows)
    used = {bar for row in rows for node in row for bar in node.bars}
    rules: list[Box] = [rule for rule in (*sheet.bars, *walls) if rule not in used][:_MOST_BARS]
    lines = [TextLine.of(row) for row in sorted(rows, key=lambda row: min(x.order for x in row))]
    mark_tables(lines, rules)
    found: list[_Found] = []
    shown: set[Node] = set()
    for display in find_displays(lines, habits, rules, Box(0, 0, sheet.width, sheet.height)):
        parts = display.nodes + display.number
        formula = Formula(display.latex, Box.around(parts), is_displayed=True)
        found.append(_Found(_word(display.lines[0].nodes, display.nodes, formula), parts))
        shown.update(parts)
    for passage in _passages([line for line in lines if line.nodes[0] not in shown]):
        found += _inline(passage, habits)
    return _with_words(sheet, _checked(found, symbols, rules))


def _free_bars(bars: Sequence[Box], walls: Sequence[Box]) -> list[Box]:
    """Without the edges of cells and frames."""
    shortest = sorted(bars, key=lambda bar: bar.width)[:_MOST_BARS]
    return [bar for bar in shortest if not any(wall.gap(bar) < 0.6 for wall in walls[:_MOST_BARS])]


def _has_fraction(symbols: list[Symbol], bars: list[Box]) -> bool:
    """Parses only what is near the bars. An underlined word over another, alone, is none."""
    index = Index(symbols)
    reaches = (bar.grown(_NEAR_BAR, _NEAR_BAR) for bar in bars if bar.width < _LONGEST_PLAIN_BAR)
    near = {x for box in reaches for x in index.through(box.y0, box.y1) if box.x0 < x.x < box.x1}
    rows = parse(nodes_of([x for x in symbols if x in near]), bars) if near else []
    return any(node.parts and (node.is_math or row[1:]) for row in rows for node in row)


def _passages(lines: list[TextLine]) -> Iterator[list[Row]]:
    """The lines of prose that follow one another, and each of a table's cells by itself."""

    def is_another(run: list[TextLine], line: TextLine) -> bool:
        last = run[-1]
        if last.is_tabular or line.is_tabular or last.width < _SHORTEST_PROSE * last.em:
            return True
        is_below = 0 < line.y - last.y < 3.5 * line.em and line.x0 < last.x0 + 3 * line.em
        return not (is_below or (line.y < last.y and line.x0 > last.x1))

    for run in split_runs(lines, is_another):
        if run[0].is_tabular or (len(run) == 1 and not run[0].is_prose):
            yield from ([cell] for cell in run[0].cells)
        else:
            yield [line.nodes for line in run]


def _inline(rows: list[Row], habits: Habits) -> Iterator[_Found]:
    passage = Passage(rows, habits)
    row_of = {node: at for at, row in enumerate(rows) for node in row}
    spans = list(passage.spans(with_numbers=count_words(passage.nodes) >= 4))
    taken = {at for span in spans for at in span}
    for span in spans:
        nodes = passage.nodes[span.start : span.stop]
        if not habits.has_math and _is_plain_fraction(fractions := [x for x in nodes if x.parts]):
            yield _Found(_word(nodes, fractions, None), fractions)
            continue
        parts = [list(part) for _, part in groupby(nodes, key=row_of.__getitem__)]
        doubt = passage.doubt_about(span, taken)
        for part in parts:
            goes_on = part is not parts[-1]
            formula = Formula(write(part), Box.around(part), goes_on=goes_on, doubt=doubt)
            yield _Found(_word(part, part, formula), part)


def _is_plain_fraction(fractions: Row) -> bool:
    """Where there is no mathematics, a stacked 5/8 is only a number."""
    return len(fractions) == 1 and all(plain(part).isdecimal() for part in fractions[0].parts)


def _word(row: Row, nodes: Row, formula: Formula | None) -> Word:
    """For the nodes, on the baseline of `row`."""
    main, hull = main_of(row), Box.around(nodes)
    symbols = [symbol for node in nodes for symbol in node.symbols]
    text = _NAMELESS.sub("", plain(nodes)) or UNKNOWN
    order = min((symbol.index for symbol in symbols if symbol.index >= 0), default=0)
    word = Word.on_baseline(text, hull.x0, hull.x1, main.base, main.size, order, not formula)
    word.font, word.math, word.formula = symbols[0].style.font, bool(formula), formula
    _doubt(word, next((node.doubt for node in nodes if node.doubt), ""))
    return word


def _doubt(word: Word, reason: str) -> None:
    """The first reason stays."""
    if word.formula and not word.formula.doubt:
        word.formula = word.formula._replace(doubt=reason)


def _checked(found: list[_Found], symbols: list[Symbol], rules: list[Box]) -> list[_Found]:
    """Every glyph and bar within a formula is used, each has a name, and the whole parses."""
    used = {symbol for _, nodes in found for node in nodes for symbol in node.symbols}
    rest = Index([*(symbol for symbol in symbols if symbol not in used), *rules])
    for word, nodes in found:
        if not (formula := word.formula):
            continue
        reach = _FARTHEST_STRAY * word.size
        near = rest.through(formula.box.y0 - reach, formula.box.y1 + reach)
        if any(_is_stray(box, word, nodes) for box in near if box.x_overlap(word) > -word.size):
            _doubt(word, "a glyph or a bar in it was not used")
        if _NAMELESS.search(formula.latex):
            word.formula = formula._replace(latex=_NAMELESS.sub("?", formula.latex))
            _doubt(word, "a glyph in it has no name")
        elif _UNLIKELY.search(formula.latex):
            _doubt(word, "a script in it may belong elsewhere")
        elif to_mathml(formula.latex, is_displayed=True) is None:
            _doubt(word, "its LaTeX does not parse")
    return found


def _is_stray(box: Box, word: Word, nodes: Row) -> bool:
    """Whether a glyph or a bar that no formula has lies in this one, or belongs right beside it."""
    is_bar = not isinstance(box, Symbol) and box.height < box.width < _LONGEST_STRAY * word.size
    if is_bar and abs(word.base - AXIS * word.size - box.y) < 0.15 * word.size:
        return True  # a fraction's
    if box.width > word.width + word.size or box.x_overlap(word) <= 0:
        return False
    is_level = abs(box.y - word.y) < word.size / 2 and word.x0 < box.x < word.x1
    if is_level or any(node.holds(box) for node in nodes):
        return True
    if isinstance(box, Symbol):
        indices = [symbol.index for node in nodes for symbol in node.symbols]
        return box.style.math and min(indices) - 4 < box.index < max(indices) + 4
    is_displayed = word.formula is not None and word.formula.is_displayed
    is_spanned = box.width > word.width - word.size and abs(box.x - word.x) < word.size / 2
    return is_displayed and is_bar and is_spanned  # it is one of a fraction's two parts


def _with_words(sheet: Sheet, found: list[_Found]) -> Sheet:
    """Each formula's word stands where the first of its glyphs stood."""
    spelled = sorted((word for word in sheet.words if word.starts), key=lambda word: word.order)
    orders = [word.order for word in spelled]
    taken: dict[Word, list[Symbol]] = defaultdict(list)
    opened: dict[Word, list[Word]] = defaultdict(list)
    bars = {bar for _, nodes in found for node in nodes for bar in node.bars}
    for formula, nodes in found if spelled else ():
        for symbol in (x for node in nodes for x in node.symbols if x.index >= 0):
            taken[spelled[max(bisect_right(orders, symbol.index) - 1, 0)]].append(symbol)
        opened[spelled[max(bisect_right(orders, formula.order) - 1, 0)]].append(formula)
    words: list[Word] = []
    for word in sheet.words:
        if word in taken:
            words += sorted([*_rest_of(word, taken[word]), *opened[word]], key=lambda x: x.order)
        elif word.starts or not any(
            abs(bar.x0 - word.x0) + abs(bar.y - word.base) < word.size / 2 for bar in bars
        ):
            words.append(word)
    rules = [rule for rule in sheet.rules if rule not in bars]
    return replace(sheet, words=words, rules=rules, symbols=[], bars=[])


def _rest_of(word: Word, taken: list[Symbol]) -> Iterator[Word]:
    """Its runs of characters that are not among these glyphs."""
    edges = [*word.starts, word.x1]
    lefts = sorted(x for symbol in taken for x in (symbol.start, min(symbol.x0, symbol.start)))
    # PDFium only guesses where a sign of several pieces begins.
    is_whole = len(word.text) == 1 and any(symbol.index == word.order for symbol in taken)

    def is_taken(at: int) -> bool:
        return is_whole or bisect_right(lefts, edges[at] - 0.05) < bisect_right(
            lefts, edges[at] + 0.05
        )

    for is_gone, run in groupby(range(min(len(word.text), len(word.starts))), is_taken):
        if not is_gone:
            start, stop = (places := list(run))[0], places[-1] + 1
            part = replace(word, text=word.text[start:stop], starts=word.starts[start:stop])
            part.x0, part.x1 = edges[start], max(edges[stop], edges[start])
            part.order, part.spaced = word.order + start, word.spaced and not start
            yield part
