"""The rule for what is centred over or under an operator."""

from itertools import groupby, pairwise

from pagemill.document.geometry import Box
from pagemill.layout.formulas.latex import write
from pagemill.layout.formulas.nodes import SMALLER, Node, compound
from pagemill.layout.formulas.pool import ABOVE, BELOW, UNPARSED, Pool
from pagemill.layout.formulas.rows import Row
from pagemill.layout.formulas.vocabulary import (
    FUNCTIONS,
    INTEGRALS,
    LARGE,
)

_LONGEST = 80  # nodes
_ARROWS = {"→": "\\xrightarrow", "⟶": "\\xrightarrow", "←": "\\xleftarrow", "⟵": "\\xleftarrow"}


def limits(pool: Pool) -> None:
    for host in pool.nodes:
        is_brace = host.latex.startswith(("\\underbrace", "\\overbrace"))
        is_brace |= host.latex.endswith("{\\lim}")
        is_operator = host.text in LARGE or host.text in FUNCTIONS or is_brace
        is_name = host.text.startswith(("arg", "lim", "min", "max"))
        is_sign = (host.is_math and not host.latex) or host.text == "="
        if host in pool.claimed or not (is_operator or is_name or is_sign):
            continue
        found = _limits_of(pool, host, host)
        if not found and (is_operator or is_name) and host.is_text:  # arg max, lim sup
            for first in pool.drawn_from(host, -1, lambda x: x.text in ("arg", "lim"))[:1]:
                if found := _limits_of(pool, host, Box.around([first, host])):
                    host.text = first.text + host.text
                    pool.claimed.add(first)
                    host.absorb([first])
        if found:
            _set_limits(pool, host, found, as_scripts=is_operator or is_name)


def _limits_of(pool: Pool, host: Node, box: Box) -> dict[int, list[Node]]:
    em, found = host.size, dict[int, list[Node]]()
    slack = (0.5 if host.text in INTEGRALS else 0.17) * em
    largest = SMALLER * (max(em, pool.em) if host.floats or host.latex else em)

    def side_of(node: Node) -> int:
        if (node.size > largest and not node.floats) or abs(node.x - box.x) > 20 * em:
            return 0
        if -0.1 * em < box.y0 - node.y1 < 3 * em:
            return ABOVE
        return BELOW if -0.1 * em < node.y0 - box.y1 < 3 * em else 0

    for way in (1, -1):
        run = pool.drawn_from(host, way, lambda node: bool(side_of(node)), 2 * _LONGEST)
        while run and (side := side_of(run[0])) not in found:
            alike = list(next(groupby(run[:_LONGEST], side_of))[1])
            hulls = (Box.around(alike[:count]) for count in range(len(alike), 0, -1))
            fits = (abs(x.x - box.x) < slack and -x.y_overlap(box) < 0.65 * em for x in hulls)
            count = len(alike) - next((at for at, fit in enumerate(fits) if fit), len(alike))
            if not count or min(node.size for node in run[:count]) > largest:
                break
            found[side], run = run[:count][::way], run[count:]
    # MathType draws its limits long before their signs. TeX, whose signs hang, never does.
    may_be_apart = host.text in LARGE and host.symbols[0].base > host.y
    for side in {ABOVE, BELOW} - found.keys() if may_be_apart else ():
        edge = host.y0 if side == ABOVE else host.y1
        band = Box(host.x0, edge, host.x1, edge).grown(0.3 * em, 0.8 * pool.em)
        part = [node for node in pool.within(band) if side_of(node) == side and not node.floats]
        if part and abs(Box.around(part).x - host.x) < 0.17 * em:
            found[side] = part
    return found


def _set_limits(pool: Pool, host: Node, found: dict[int, list[Node]], *, as_scripts: bool) -> None:
    over, under = (_stacked(pool.rows(found[x])) if x in found else [] for x in (ABOVE, BELOW))
    above, below = write(over, is_script=True), write(under, is_script=True)
    if as_scripts:
        if host.is_text and host.text not in FUNCTIONS:
            host.latex = f"\\operatorname*{{{host.text}}}"
        host.sup, host.sub = over, under
    elif host.text in _ARROWS and host.width > 1.05 * host.size and over:
        host.latex = _ARROWS[host.text] + f"[{below}]" * bool(under) + f"{{{above}}}"
    else:
        host.latex = write([host])
        host.latex = f"\\overset{{{above}}}{{{host.latex}}}" if over else host.latex
        host.latex = f"\\underset{{{below}}}{{{host.latex}}}" if under else host.latex
    host.is_math = True
    host.absorb(over + under)
    pool.claimed.update(node for part in found.values() for node in part)


def _stacked(rows: list[Row]) -> Row:
    if len(rows) == 1:
        return rows[0]
    boxes, nodes = [Box.around(row) for row in rows], [node for row in rows for node in row]
    lines = " \\\\ ".join(write(row, is_script=True) for row in rows)
    stack = compound(f"\\substack{{{lines}}}", nodes, nodes[0])
    if any(a.y_overlap(b) > 0.1 * stack.size for a, b in pairwise(boxes)):
        stack.doubt = UNPARSED
    return [stack]
