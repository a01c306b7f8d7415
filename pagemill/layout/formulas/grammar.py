"""The two-dimensional grammar: bars, limits and fences claim their parts, and the rest are rows.

The same `parse` reads a whole page, a numerator and the inside of a matrix. Each rule takes the
outermost construction first, and parses its parts anew. Geometry says what may belong together,
and the order of drawing where a part ends: every producer draws a part in one go.
"""

from functools import partial

from pagemill.document.geometry import Box
from pagemill.layout.formulas.bars import fractions_and_roots, lines_and_braces
from pagemill.layout.formulas.fences import fences, lone_braces
from pagemill.layout.formulas.limits import limits
from pagemill.layout.formulas.nodes import Node
from pagemill.layout.formulas.pool import Pool
from pagemill.layout.formulas.rows import Row, find_rows

_DEEPEST = 16


def parse(nodes: list[Node], bars: list[Box], depth: int = 0) -> list[Row]:
    """`nodes` come in the order of drawing. The rows come from the top down."""
    if len(nodes) == 1 and not bars:
        return [nodes]
    rules = fractions_and_roots, lines_and_braces, _words, limits, fences, lone_braces
    for rule in rules if depth < _DEEPEST else ():
        pool = Pool(nodes, bars, partial(parse, depth=depth + 1))
        rule(pool)
        nodes, bars = pool.rest()
    return find_rows(nodes, depth=min(depth, 1))


def _words(pool: Pool) -> None:
    """Joins the letters of a text font that touch, and the digits of a number."""
    last = pool.nodes[0]
    for node in pool.nodes[1:]:
        if not _goes_on(last, node):
            last = node
            continue
        last.text += node.text
        last.x1, last.is_math = max(last.x1, node.x1), last.is_math and node.is_math
        last.y0, last.y1 = min(last.y0, node.y0), max(last.y1, node.y1)
        last.symbols += node.symbols
        pool.claimed.add(node)
    for node in pool.nodes:
        if node.alphabet == "mathit" and node.text in ("f", "j", "p", "y"):
            node.x0 = min(node.x0, node.symbols[0].x0)  # a formula leaves room for its tail


def _goes_on(word: Node, node: Node) -> bool:
    if word.alphabet != node.alphabet or not word.x0 <= node.x0 < word.x1 + 0.09 * node.size:
        return False
    are_digits = node.text.isdecimal() and word.text.isdecimal()
    is_level = abs(word.axis - node.axis) < 0.02 * node.size
    return is_level and (are_digits or (node.is_text and word.is_text))
