"""The rules for what tall delimiters hold: matrices, binomials and cases."""

from collections.abc import Iterator
from itertools import pairwise

from pagemill.document.geometry import Box
from pagemill.layout.formulas.latex import grid, write
from pagemill.layout.formulas.nodes import SMALLER, Node, compound, main_of
from pagemill.layout.formulas.pool import UNPARSED, Pool
from pagemill.layout.formulas.rows import Row
from pagemill.layout.formulas.vocabulary import (
    CLOSING,
    DELIMITERS,
    OPENING,
    QUANTITIES,
    UPRIGHTS,
)

# In ems.
_COLUMN_GAP, _NARROW_COLUMN_GAP = 0.65, 0.27
_BINOMIAL_STEP, _LEADING = 1.363, 1.2  # between baselines, as TeX's own fonts set them

_MATRICES = {"()": "pmatrix", "[]": "bmatrix", "{}": "Bmatrix", "||": "vmatrix", "‖‖": "Vmatrix"}


def fences(pool: Pool) -> None:
    tall = [x for at, x in enumerate(pool.nodes) if x.text in DELIMITERS and _is_tall(pool, at)][
        :500
    ]
    ends = {a for a, b in pairwise(pool.nodes) if a.text in UPRIGHTS and _is_subscript(b, a)}
    pairs = sorted(_pairs(tall, ends), key=lambda pair: pair[0].x0 - pair[1].x1)
    for left, right in pairs:
        if left not in pool.claimed and right not in pool.claimed:
            _fence(pool, left, right)


def _is_tall(pool: Pool, at: int) -> bool:
    """A delimiter of the text's size is tall around what has the size of a script."""
    node = pool.nodes[at]
    inner = pool.nodes[
        max(at - (node.text not in OPENING), 0) : at + 1 + (node.text not in CLOSING)
    ]
    return node.floats or any(other.size < SMALLER * node.size for other in inner)


def lone_braces(pool: Pool) -> None:
    for brace in (node for node in pool.nodes if node.text in ("{", "}")):
        if brace not in pool.claimed and brace.height > 1.7 * pool.em:
            _cases(pool, brace)


def _is_subscript(node: Node, host: Node) -> bool:
    return node.size < SMALLER * host.size and node.axis > host.y + 0.3 * host.height


def _pairs(tall: list[Node], ends: set[Node]) -> Iterator[tuple[Node, Node]]:
    """The `ends` open nothing, as the bar after a derivative does not."""
    unclosed: list[Node] = []
    for node in sorted(tall, key=lambda node: node.x0):
        slack = 0.2 * node.size
        alike = [x for x in unclosed if abs(x.y0 - node.y0) + abs(x.y1 - node.y1) < 2 * slack]
        alike = [x for x in alike if x.floats == node.floats or abs(x.y0 - node.y0) < slack / 4]
        if node.text in CLOSING:
            alike = [x for x in alike if x.text in OPENING] or alike
        if alike and (node.text in CLOSING or alike[-1].text == node.text in UPRIGHTS):
            unclosed.remove(alike[-1])
            yield alike[-1], node
        elif node.text not in CLOSING and node not in ends:
            unclosed.append(node)


def _fence(pool: Pool, left: Node, right: Node) -> None:
    first, last = sorted((pool.place(left), pool.place(right)))
    between = [x for x in pool.nodes[first + 1 : last] if left.x < x.x < right.x]
    held = pool.within(Box(left.x, left.y0, right.x, left.y1))
    inside = {*held, *(x for x in between if x.y_overlap(left) > -left.size)} - {left, right}
    part = sorted(inside - pool.claimed, key=lambda node: node.order)
    if not part or last - first > len(part) + 8:  # the two are in different columns
        return
    if not left.floats:
        is_small = all(node.size < SMALLER * left.size or node.floats for node in part)
        is_math = any(x.is_math or x.alphabet == "mathit" or x.text in QUANTITIES for x in part)
        is_level = right.text in CLOSING or abs(part[0].axis - left.y) < 0.1 * left.size
        if not (is_small and is_math and is_level):
            return
    rows = pool.rows(part)
    nodes = [node for row in rows for node in row]
    cells, pair = _cells(rows), left.text + right.text
    opening, closing = f"\\left{DELIMITERS[left.text]}", f"\\right{DELIMITERS[right.text]}"
    is_stacked = pair == "()" and len(rows) == 2 and len(cells[0]) == 1
    is_binomial, doubt = _is_binomial(rows, is_tex=left.style.math) if is_stacked else (False, "")
    if len(rows) == 1 and (len(cells[0]) == 1 or not _is_row_vector(rows[0], pair)):
        if not left.floats:
            opening, closing = DELIMITERS[left.text], DELIMITERS[right.text]
        latex = f"{opening}{' ' * opening[-1].isalpha()}{write(nodes)}{closing}"
    elif is_binomial:
        latex = f"\\binom{{{cells[0][0]}}}{{{cells[1][0]}}}"
    elif pair in _MATRICES:
        latex = grid(_MATRICES[pair], cells)
    else:
        latex = f"{opening} {grid('matrix', cells)} {closing}"
    node = compound(latex, [left, *nodes, right], main_of(nodes))
    node.size = max(node.size, left.size) if node.floats or not left.floats else node.size
    node.floats |= node.size != main_of(nodes).size
    if len(rows) > 1:
        node.axis, node.floats = left.y, True
        node.doubt = node.doubt or _doubt_about(rows) or doubt
    pool.add(node, [left, right, *part])


def _is_row_vector(row: Row, pair: str) -> bool:
    has_words = any(
        node.text in (",", ";", ":") or (node.is_text and node.text[1:]) for node in row
    )
    return pair in _MATRICES and not has_words


def _is_binomial(rows: list[Row], *, is_tex: bool) -> tuple[bool, str]:
    """And the doubt. Many producers set it as they do a vector, and its entries may not tell."""
    top, bottom = map(main_of, rows)
    step = (bottom.axis - top.axis) / top.size
    if step < _LEADING - 0.05 or abs(step - _BINOMIAL_STEP) < 0.02:
        return True, ""
    first, second = (row[0].text for row in rows)
    are_components = first == second or (first + second).isdecimal() or first + second in "xy uv ab"
    is_array = is_tex and abs(step - _LEADING) < 0.012
    if is_array or are_components or "−" in (first, second):
        return False, ""
    is_count = any(node.text in ("n", "N", "m") for node in rows[0])
    return True, "" if is_count else "its binomial may be a vector"


def _doubt_about(rows: list[Row]) -> str:
    mains = [main_of(row) for row in rows]
    is_crowded = any(b.axis - a.axis < 0.7 * max(a.size, b.size) for a, b in pairwise(mains))
    sizes = [main.size for main in mains if not main.floats] or [1]
    return UNPARSED if is_crowded or min(sizes) < SMALLER * max(sizes) else ""


def _cases(pool: Pool, brace: Node) -> None:
    way = 1 if brace.text == "{" else -1

    def is_beside(node: Node) -> bool:
        return (node.x - brace.x) * way > 0 and node.y_overlap(brace) > -0.5 * node.size

    part = pool.drawn_from(brace, way, is_beside)
    while part and abs(part[-1].axis - brace.axis) < 0.45 * pool.em:  # it goes on after them
        part.pop()
    if not part or Box.around(part).height < 0.6 * brace.height:
        return
    part = part[::way]
    rows = pool.rows(part)
    nodes, cells = [node for row in rows for node in row], _cells(rows, most=2)
    latex = grid("cases", cells) if way > 0 else f"\\left.{grid('matrix', cells)}\\right\\}}"
    if len(rows) == 1:
        latex = (
            f"\\left\\{{{write(nodes)}\\right." if way > 0 else f"\\left.{write(nodes)}\\right\\}}"
        )
    node = compound(latex, [brace, *nodes], main_of(nodes))
    node.axis, node.floats, node.doubt = brace.y, True, node.doubt or _doubt_about(rows)
    pool.add(node, [brace, *part])


def _cells(rows: list[Row], most: int = 100) -> list[list[str]]:
    """The LaTeX of each row's cells. Columns are parted by white that runs through all the rows."""
    nodes = sorted((node for row in rows for node in row), key=lambda node: node.x0)
    em, last, gaps = main_of(nodes).size, nodes[0], []
    for node in nodes[1:]:
        gap = (node.x0 - last.x1) / em
        is_spaced = any(
            x.is_operator or x.is_text or (x.text in ",;:|" and x.text) for x in (last, node)
        )
        if gap > (_COLUMN_GAP if is_spaced or len(rows) == 1 or most == 2 else _NARROW_COLUMN_GAP):
            gaps.append((node.x0 + last.x1) / 2)
        last = max(last, node, key=lambda node: node.x1)
    columns = list(pairwise([-1e9, *gaps[: most - 1], 1e9]))
    return [[write([x for x in row if a < x.x <= b]) for a, b in columns] for row in rows]
