"""The rule for what is centred over or under an operator."""

from itertools import takewhile

from pagemill.document.geometry import Box
from pagemill.layout.formulas.latex import write
from pagemill.layout.formulas.nodes import SMALLER, Node
from pagemill.layout.formulas.pool import ABOVE, BELOW, Pool
from pagemill.layout.formulas.vocabulary import (
    FUNCTIONS,
    INTEGRALS,
    LARGE,
)

_ARROWS = {"→": "\\xrightarrow", "⟶": "\\xrightarrow", "←": "\\xleftarrow", "⟵": "\\xleftarrow"}


def limits(pool: Pool) -> None:
    for host in pool.nodes:
        is_brace = host.latex.startswith(("\\underbrace", "\\overbrace"))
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
        run = pool.drawn_from(host, way, lambda node: bool(side_of(node)))
        while run and (side := side_of(run[0])) not in found:
            alike = list(takewhile(lambda node, side=side: side_of(node) == side, run[:80]))
            hulls = (Box.around(alike[:count]) for count in range(len(alike), 0, -1))
            fits = (abs(x.x - box.x) < slack and -x.y_overlap(box) < 0.65 * em for x in hulls)
            count = len(alike) - next((at for at, fit in enumerate(fits) if fit), len(alike))
            if not count or min(node.size for node in run[:count]) > largest:
                break
            found[side], run = run[:count][::way], run[count:]
    return found


def _set_limits(pool: Pool, host: Node, found: dict[int, list[Node]], *, as_scripts: bool) -> None:
    over, under = (pool.row(found[x]) if x in found else [] for x in (ABOVE, BELOW))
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
