"""The rules for what a bar or a level sign spans: fractions, roots, overlines and braces."""

from itertools import accumulate

from pagemill.document.geometry import Box
from pagemill.layout.formulas.latex import write
from pagemill.layout.formulas.nodes import SMALLER, Node, compound, main_of
from pagemill.layout.formulas.pool import ABOVE, BELOW, Pool
from pagemill.layout.formulas.vocabulary import (
    DELIMITERS,
    RELATIONS,
    TYPED_ACCENTS,
    WIDE_ACCENTS,
)

# In ems.
_LONGEST_BAR = 60
_FARTHEST_PART = 1.0  # from a fraction's bar
_FARTHEST_OVERLINE, _LONGEST_OVERLINE = 0.28, 15
_CELL_GAP = 0.8, 0.45  # under a bar like no other, and under one of several alike
_OFF_CENTRE = 0.25
_OVERHANG = 0.7, 1.05  # by which a bar may be longer than the text, or the formula, that it divides

_ARROWS = {"→": "rightarrow", "←": "leftarrow", "↔": "leftrightarrow"}
_ARROWS |= dict(zip("⟶⟵⟷", _ARROWS.values(), strict=True))
_SPANNING = frozenset([*WIDE_ACCENTS, *TYPED_ACCENTS, *_ARROWS])


def fractions_and_roots(pool: Pool) -> None:
    signs = [node for node in pool.nodes if node.text == "√"]
    for bar in sorted(pool.bars, key=lambda bar: -bar.width):
        if bar in pool.claimed or bar.width > _LONGEST_BAR * pool.em:
            continue
        free = (sign for sign in signs if sign not in pool.claimed)
        if sign := next((sign for sign in free if _meets(sign, bar)), None):
            _root(pool, sign, bar)
        else:
            _fraction(pool, bar)


def _meets(sign: Node, bar: Box) -> bool:
    return abs(bar.x0 - sign.x1) < 0.35 * sign.size and abs(bar.y - sign.y0) < 0.25 * sign.size


def _root(pool: Pool, sign: Node, bar: Box) -> None:
    inside = [x for x in pool.within(Box(sign.x1, bar.y, bar.x1, sign.y1)) if x is not sign]
    if not inside:
        return

    def hangs(node: Node) -> bool:
        is_below = bar.y < node.y0 < sign.y1 + 0.3 * node.size
        return sign.x1 < node.x < bar.x1 and is_below

    inside = [inside[0], *pool.drawn_from(inside[0], 1, hangs), *inside]
    inside = sorted(set(inside), key=lambda node: node.order)
    row = pool.row(inside, bar)
    main = main_of(row)
    crook = Box(sign.x0, sign.y0 - 0.3 * main.size, sign.x1, sign.y1 - 0.35 * sign.height)
    small = SMALLER * max(main.size, sign.size)
    index = [x for x in pool.within(crook) if x.size < small and x is not sign]
    if index:
        first = index[0]
        earlier = pool.drawn_from(first, -1, lambda x: _is_same_run(x, first))
        index = earlier[::-1] + index
    degree = pool.row(index) if index else []
    latex = f"\\sqrt[{write(degree, is_script=True)}]" if degree else "\\sqrt"
    root = compound(f"{latex}{{{write(row)}}}", [sign, *degree, *row], main, [bar])
    root.size = max(root.size, sign.size) if root.floats else root.size
    pool.add(root, [sign, *index, *inside])


def _is_same_run(node: Node, other: Node) -> bool:
    is_level = abs(node.axis - other.axis) < 0.05 * node.size and node.size == other.size
    return is_level and 0 < other.x0 - node.x0 < 4 * node.size


def _fraction(pool: Pool, bar: Box) -> None:
    # MathType draws a formula font by font. An operator at the bar's end must then vouch for it.
    for in_order in (True, False):
        if not (in_order or _meets_operator(pool, bar)):
            return
        over = pool.beside(bar, ABOVE, _FARTHEST_PART, in_order=in_order)
        under = pool.beside(bar, BELOW, _FARTHEST_PART, in_order=in_order) if over else []
        is_whole = under and (not in_order or pool.are_adjacent(over, under))
        if is_whole and _divides(pool, bar, over, under):
            break
    else:
        return
    em, is_math = max(node.size for node in over + under), _has_math(over + under)
    top, bottom = pool.row(over, bar), pool.row(under, bar)
    node = compound(f"\\frac{{{write(top)}}}{{{write(bottom)}}}", top + bottom, top[0], [bar])
    node.size, node.axis, node.floats = em, bar.y, True
    node.is_math, node.parts = is_math, (top, bottom)
    pool.add(node, [*over, *under])


def _meets_operator(pool: Pool, bar: Box) -> bool:
    near = pool.within(bar.grown(pool.em, 0.15 * pool.em))
    return any(node.is_operator and node.x_overlap(bar) < 0 for node in near)


def _has_math(part: list[Node]) -> bool:
    return any(node.is_math or node.alphabet == "mathit" for node in part)


def _divides(pool: Pool, bar: Box, over: list[Node], under: list[Node]) -> bool:
    """Both parts are centred on a fraction's bar, and one fills it. A table has cells instead."""
    em, is_math = max(node.size for node in over + under), _has_math(over + under)
    boxes = [Box.around(over), Box.around(under)]
    if any(abs(box.x - bar.x) > _OFF_CENTRE * em + _bare(pool, box, bar) for box in boxes):
        return False
    if bar.width - max(box.width for box in boxes) > _OVERHANG[is_math] * em:
        return False
    others = (other for other in pool.bars if other is not bar)
    alike = [x for x in others if x.x_overlap(bar) > 0.97 * max(x.width, bar.width)]
    if any(boxes[0].y1 < other.y < bar.y for other in alike):  # it is the denominator's overline
        return False
    are_labels = any(node.style.mono or (alike and node.is_text) for node in over + under)
    if are_labels and not (is_math or _meets_operator(pool, bar)):
        return False
    widest = _CELL_GAP[bool(alike) and bar.width > 6 * em] * em
    return all(_widest_gap(part) < widest or _has_fence(part) for part in (over, under))


def _widest_gap(part: list[Node]) -> float:
    ordered = sorted(part, key=lambda node: node.x0)
    edges = accumulate((node.x1 for node in ordered), max)
    return max((node.x0 - edge for edge, node in zip(edges, ordered[1:], strict=False)), default=0)


def _has_fence(part: list[Node]) -> bool:
    """A matrix has columns, as a table does."""
    return any(node.text in DELIMITERS and node.height > 2 * node.size for node in part)


def _bare(pool: Pool, part: Box, bar: Box) -> float:
    """The room that a bar inside the part may take at its sides."""
    inner = (x for x in pool.bars if x is not bar and part.y0 - 2 < x.y < part.y1)
    return 0.25 * pool.em * any(bar.x0 - 1 < x.x0 and x.x1 < bar.x1 + 1 for x in inner)


def lines_and_braces(pool: Pool) -> None:
    """Bars, braces, arrows and wide accents over or under a part."""
    marks = [x for x in pool.nodes if x.text in _SPANNING]
    for span in sorted([*pool.bars, *marks], key=lambda span: -span.width):
        if span in pool.claimed or span.width > _LONGEST_BAR * pool.em:
            continue
        for command, side, reach in _readings(span):
            part = pool.beside(span, side, reach)
            if part and _is_spanned(pool, part, span, command):
                row = pool.row(part, span)
                own, bars = ([span], []) if isinstance(span, Node) else ([], [span])
                node = compound(f"{command}{{{write(row)}}}", row + own, main_of(row), bars)
                node.is_math = _has_math(part + own)
                pool.add(node, [*part, span])
                break


def _readings(span: Box) -> list[tuple[str, int, float]]:
    """Each command that it may be, with the side of what it spans, and how far that may lie."""
    if not isinstance(span, Node):
        return [("\\overline", BELOW, _FARTHEST_OVERLINE), ("\\underline", ABOVE, 0.25)]
    if arrow := _ARROWS.get(span.text):
        return [(f"\\over{arrow}", BELOW, 0.3), (f"\\under{arrow}", ABOVE, 0.3)]
    command = WIDE_ACCENTS[TYPED_ACCENTS.get(span.text, span.text)]
    return [(command, ABOVE if span.text == "⏟" else BELOW, 0.6 if "brace" in command else 0.3)]


def _is_spanned(pool: Pool, part: list[Node], span: Box, command: str) -> bool:
    hull, em = Box.around(part), max(node.size for node in part)
    if isinstance(span, Node):
        is_next = pool.are_adjacent([span], part)
        return is_next and (span.text not in RELATIONS or em > SMALLER * span.size)
    is_filled = max(abs(hull.x0 - span.x0), abs(hull.x1 - span.x1)) < 0.3 * em
    is_filled &= span.width < _LONGEST_OVERLINE * em and _widest_gap(part) < _CELL_GAP[0] * em
    has_math = any(node.is_math and node.text.isalpha() and not node.is_text for node in part)
    if command == "\\underline":
        is_limit = "".join(node.text for node in part) == "lim"
        return is_filled and (is_limit or (has_math and not any(node.is_text for node in part)))
    is_word = sum(node.alphabet == "mathrm" and node.text.islower() for node in part) > 1
    return is_filled and (any(node.is_math for node in part) or (len(part) < 8 and not is_word))
