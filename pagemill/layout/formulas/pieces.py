"""Puts together the signs that are drawn as several glyphs, and sets accents on their letters."""

import unicodedata
from collections.abc import Callable

from pagemill.document.geometry import Box
from pagemill.layout.formulas.latex import write
from pagemill.layout.formulas.nodes import Node
from pagemill.layout.formulas.vocabulary import ACCENTS, DELIMITERS, RELATIONS, TYPED_ACCENTS
from pagemill.pdf.math_fonts import HOOK, STROKE, STUB, in_symbol_font

WIDE = 0.75  # ems; an accent that is wider spans several glyphs

_STACKED = frozenset("⎛⎜⎝⎞⎟⎠⎡⎢⎣⎤⎥⎦⎧⎨⎩⎪⎫⎬⎭⎷⏐⌜√⌠⎮⌡").union(DELIMITERS)
# A tall sign is the first of these whose pieces it has.
_PIECES = "⎛( ⎝( ⎞) ⎠) ⎡⎣[ ⎤⎦] ⎡⌈ ⎤⌉ ⎣⌊ ⎦⌋ ⎨{ ⎬} ⎧{ ⎫} ⎷√ √√ ⌠∫ ‖‖ ∥‖ {{ }} (( )) [[ ]]"
_WHOLES = [(each[:-1], each[-1]) for each in _PIECES.split()]
# Signs that are drawn over one another, in the order of drawing, and then what they make.
_OVERLAYS = f"""{STUB}→↦ ↦→↦ {STUB}−⊦ {HOOK}→↪ ←˒↩ −→⟶ ←−⟵ ⟵−⟵ ←→⟷ ⟵→⟷ =⇒⟹ ⇐=⟸ ⇐⇒⟺ ⟸⇒⟺ ∼=≅ =∼≅ ℏhℏ
|=⊨ ▹◃⋈ ⇀↽⇌ ↽⇀⇌ ↼⇁⇋ .=≐ −−− −⇀⇀ ↽−↽ /∈∉ ∈/∉ /=≠ =/≠ ⏟⏟⏟ ⏞⏞⏞ === \u0304\u0304\u0304"""
_OVERLAID = {each[:2]: each[2] for each in _OVERLAYS.split()}
_BRACE_TIPS = {"╰╮╭╯": "⏟", "╭╯╰╮": "⏞"}
# Glyphs that are drawn between a mark and what it marks: by TeX, and by KaTeX or MathType.
_NEAREST, _FARTHEST = 3, 60


def assemble(nodes: list[Node], bars: list[Box]) -> list[Node]:
    """`nodes` are single glyphs in the order of drawing."""
    nodes = _merged(_braces(_merged(nodes, _stack), bars), _overlay)
    return _accented(_negated(_dots(nodes)))


def _merged(nodes: list[Node], merge: Callable[[Node, Node], bool]) -> list[Node]:
    kept: list[Node] = []
    for node in nodes:
        if not (kept and merge(kept[-1], node)):
            kept.append(node)
    return kept


def _stack(upper: Node, piece: Node) -> bool:
    if piece.text not in _STACKED or upper.text not in _STACKED:
        return False
    is_plumb = abs(upper.x0 - piece.x0) < 0.15 * piece.size
    is_plumb |= (
        upper.x0 < piece.x0 < piece.x1 < upper.x1 or piece.x0 < upper.x0 < upper.x1 < piece.x1
    )
    if not (is_plumb and upper.y_overlap(piece) > -0.1 * piece.size and piece.size > 0):
        return False
    if not (piece.is_math or not piece.style.font):
        return False
    upper.absorb([piece])
    pieces = {in_symbol_font(symbol.text, symbol.style.font)[0] for symbol in upper.symbols}
    upper.text = next((whole for parts, whole in _WHOLES if pieces.issuperset(parts)), "|")
    upper.floats, upper.is_math, upper.axis = True, True, upper.y
    return True


def _overlay(first: Node, second: Node) -> bool:
    whole = _OVERLAID.get(first.text + second.text)
    if first.text in ("⏟", "⏞") and second.is_math and second.height < 0.2 * second.size:
        whole = first.text  # its extenders may have no name
    if not whole or not (first.is_math or second.is_math or whole == "≅"):
        return False
    least = -0.05 if first.text in (STUB, "↦") or whole in "⏟⏞\u0304" else 0.08
    if first.x_overlap(second) < least * first.size or abs(first.y - second.y) > 0.6 * first.size:
        return False
    if first.text == STUB and first.width > 0.8 * first.size and whole == "↦":
        whole = "⟼"
    first.axis = second.axis if second.text in "=∈" else first.axis
    first.size = max(first.size, second.size)
    first.absorb([second])
    first.text, first.is_math, first.floats = whole, True, whole in "⇌⇋≅"
    first.axis = first.y if first.floats else first.axis
    return True


def _braces(nodes: list[Node], bars: list[Box]) -> list[Node]:
    """TeX draws a level brace as four tips, with two bars between them."""
    for at, node in enumerate(nodes):
        if node.text in ("╰", "╭"):
            tips = nodes[at : at + 4]
            if whole := _BRACE_TIPS.get("".join(tip.text for tip in tips)):
                node.absorb(tips[1:])
                node.text, node.bars = whole, [bar for bar in bars if node.contains(bar, 1.5)]
                for tip in tips[1:]:
                    tip.text = ""
    return [node for node in nodes if node.text]


def _dots(nodes: list[Node]) -> list[Node]:
    for at, first in enumerate(nodes[:-2]):
        if (
            first.text not in (".", "·")
            or not first.text == nodes[at + 1].text == nodes[at + 2].text
        ):
            continue
        second, third, em = nodes[at + 1], nodes[at + 2], first.size
        across, down = (third.x - first.x) / em, (third.y - first.y) / em
        if abs(first.x + third.x - 2 * second.x) > 0.1 * em or max(abs(across), abs(down)) > 1.6:
            continue
        if abs(down) < 0.1:
            first.text = "…" if first.text == "." else "⋯"
        else:
            first.text, first.is_math = "⋮" if abs(across) < 0.1 else "⋱", True
            first.axis = max(first.axis, third.axis) + 0.1 * em * (first.text == "⋱")
        first.absorb([second, third])
        second.text = third.text = ""
    return [node for node in nodes if node.text]


def _negated(nodes: list[Node]) -> list[Node]:
    for at, stroke in enumerate(nodes):
        if stroke.text != STROKE:
            continue
        near = nodes[max(at - _FARTHEST, 0) : at + _FARTHEST]
        crossed = [x for x in near if x.text not in ("", STROKE) and x.gap(stroke) < 0.1 * x.size]
        crossed.sort(key=lambda node: (node.text not in RELATIONS, abs(node.x - stroke.x)))
        for sign in crossed[:1]:
            whole = unicodedata.normalize("NFC", sign.text.replace("|", "∣") + STROKE)
            if whole in RELATIONS:
                sign.text = whole
            else:
                sign.latex = (
                    f"\\not{write([sign]) if sign.text in RELATIONS else ' ' + write([sign])}"
                )
            stroke.x0, stroke.x1, stroke.text, sign.is_math = sign.x0, sign.x1, "", True
            sign.absorb([stroke])
    return [node for node in nodes if node.text]


def _accented(nodes: list[Node]) -> list[Node]:
    """An accent of the letter's own text font spells a word. Any other is mathematics."""
    accents = [at for at, x in enumerate(nodes) if _is_narrow_accent(x)]
    used: set[Node] = set()
    for at in sorted(accents, key=lambda at: -nodes[at].y):
        accent = nodes[at]
        reach = _FARTHEST if accent.is_math else _NEAREST
        near = nodes[max(at - reach, 0) : at + reach + 1]
        under = [x for x in near if x is not accent and x not in used and _bears(x, accent)]
        if not under:
            continue
        letter = min(under, key=lambda node: (node.text in DELIMITERS, abs(node.x - accent.x)))
        mark = TYPED_ACCENTS.get(accent.text, accent.text)
        accent.x0, accent.x1 = letter.x0, letter.x1
        used.add(accent)
        if letter.text == "h" and mark == "\u0304" and accent.y > letter.y0:
            letter.text, letter.alphabet, letter.is_math = "ℏ", "", True
        elif letter.is_text and not letter.is_math and letter.style.font == accent.style.font:
            letter.text = unicodedata.normalize("NFC", letter.text.replace("ı", "i") + mark)
        else:
            letter.latex = f"{ACCENTS[mark]}{{{write([letter])}}}"
            letter.text, letter.is_math = "", True
        letter.absorb([accent])
    return [node for node in nodes if node not in used]


def _is_narrow_accent(node: Node) -> bool:
    return (node.text in ACCENTS or node.text in TYPED_ACCENTS) and node.width < WIDE * node.size


def _bears(letter: Node, accent: Node) -> bool:
    em = letter.size
    is_over = accent.y < letter.y and -0.35 * em < letter.y0 - accent.y1 < 0.45 * em
    is_within = letter.x0 - 0.1 * em < accent.x < letter.x1 + 0.1 * em
    return is_over and is_within and letter.text not in ACCENTS
