"""Marks the glyphs of code, which is full of equations that are no formulas."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, pairwise
from statistics import median_low

from pagemill.pdf.sheet import Sheet, Symbol

_LEAST_LETTERS = 5  # different ones
_SLACK = 0.04  # of a step


def with_typewriters(sheet: Sheet) -> list[Symbol]:
    """The sheet's symbols. Those of a fixed pitch say so, whatever their fonts are called."""
    fonts = {word.font for word in sheet.words if word.mono and not word.math}
    typed = {x for x in sheet.symbols if x.style.font in fonts and not x.style.mono}
    typed.update(_evenly_set([x for x in sheet.symbols if not x.style.font]))
    styles = {style: replace(style, mono=True) for style in {x.style for x in typed}}
    return [replace(x, style=styles[x.style]) if x in typed else x for x in sheet.symbols]


def _evenly_set(nameless: list[Symbol]) -> Iterator[Symbol]:
    """Fonts without names cannot be told apart, so each line is judged by itself."""
    for _, line in groupby(nameless, key=lambda symbol: round(symbol.base)):
        symbols = list(line)
        if len({x.text for x in symbols if x.text.isascii() and x.text.isalpha()}) < _LEAST_LETTERS:
            continue
        steps = [b.start - a.start for a, b in pairwise(symbols)]
        pitch = median_low(steps)
        if not 0 < pitch < 2 * median_low(symbol.width for symbol in symbols):  # a matrix's row
            continue
        if all(abs(step / pitch - round(step / pitch)) < _SLACK for step in steps):
            yield from symbols
