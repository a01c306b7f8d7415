"""Tells what is surely mathematics from italics, units, marks and numbers in running text."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from pagemill.layout.formulas.latex import gap_before
from pagemill.layout.formulas.nodes import EMPTY, ITALIC, Node
from pagemill.layout.formulas.rows import Row
from pagemill.layout.formulas.vocabulary import (
    CLOSING,
    FUNCTIONS,
    LARGE,
    OPENING,
    QUANTITIES,
    SMALL_WORDS,
)
from pagemill.pdf.math_fonts import encoding_of

_LONGEST_PRODUCT = 3  # letters, such as the dx and the xyz of a text's italics
_THIN = 0.08, 0.2  # ems: the space after a comma in a formula
_UNIT = re.compile(r"[(\d.,]*μ[a-zA-Z]{1,3}(/[a-zA-Z]{1,3})?[).,;]*")
_AMOUNT = re.compile(r"[∼≈<>≤≥−+]?[\d.,]+[kKMB]")
_PANELS = "abcdefghABCDEFGH"  # of a figure
_NEVER_PROSE = frozenset("∈∉⊂⊃⊆⊇∪∩∀∃∠")
_BOLD = "mathbf", "boldtext"


class Habits(NamedTuple):
    """What a page's sure formulas show of how its others are set."""

    italics: frozenset[str]  # the text fonts that its variables are set in
    bold: frozenset[str]  # the bold letters that are variables
    has_math: bool  # it has glyphs that only formulas have
    has_commas: bool  # of a mathematical font
    has_variables: bool  # Latin ones. Then its lone Greek letters are variables too

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Habits":
        italics: Counter[str] = Counter()
        bold, own, has_math = set[str](), 0, False
        for row in rows:
            for at, node in enumerate(row):
                has_math |= node.is_math
                is_latin = node.text.isascii() and node.text.isalpha()
                own += node.is_math and is_latin and node.alphabet == ITALIC
                if node.is_text and len(node.text) == 1 and _touches_math(row, at):
                    italics[node.style.font] += node.alphabet == "mathit"
                    bold.update(node.text * (node.alphabet in _BOLD))
        fonts = frozenset(font for font, count in italics.items() if count > own)
        has_commas = any(node.is_math and node.text == "," for row in rows for node in row)
        return cls(fonts, frozenset(bold), has_math, has_commas, has_math and bool(own or fonts))

    def is_variable(self, node: Node, neighbours: Sequence[Node] = ()) -> bool:
        """Or anything else that is a formula by itself. A script has no `neighbours`."""
        if node.latex:
            is_alone = list(neighbours) == [node] and not node.parts
            return node.is_math or (self.has_math and node.latex != EMPTY and not is_alone)
        if node.text in QUANTITIES:
            return self._is_quantity(node, neighbours)
        if node.is_math:
            is_letter = node.text.isalpha() and not (node.is_text and node.text[1:])
            return node.text in LARGE or (is_letter and node.alphabet != "mathrm")
        if not node.is_text or len(node.text) > _LONGEST_PRODUCT or is_small_word(node):
            return False
        has_script = bool(node.sub) or any(x.is_math or x.is_text for x in node.sup)
        own = [x for x in neighbours if x is not node and x.symbols and _share_font(x, node)]
        if node.alphabet in _BOLD:
            return self._is_vector(node) and (has_script or not own)
        if node.style.font not in self.italics:
            return False
        if has_script or not neighbours:
            return True
        return len(node.text) == 1 and not _is_italic_word(node, own)

    def _is_vector(self, bold: Node) -> bool:
        """A figure's panels have bold letters too."""
        if bold.text in self.bold:
            return True
        if len(bold.text) > 1:
            return self.has_variables and [node.text for node in bold.sup] == ["T"]
        return self.has_variables and len(self.bold) > 2 * (bold.text in _PANELS)

    def _is_quantity(self, node: Node, neighbours: Sequence[Node]) -> bool:
        """β-oxidation, 5 Ω and the lowered ε of LaTeX's logo are none."""
        if node.text == "ε" and list(neighbours) == [node] and not self.has_variables:
            return False
        if node.is_math:
            is_in_name = any(x.text == "-" for x in neighbours)
            return self.has_variables or not is_in_name or bool(encoding_of(node.style.font))
        before = neighbours[0].text if neighbours else ""
        is_ohm = node.text == "Ω" and (before.isdecimal() or before in ("k", "M"))
        return self.has_variables and not (node.is_text or is_ohm)

    def is_formula(self, nodes: Row, around: Row, *, with_numbers: bool) -> bool:
        """`around` is the nodes with their neighbours. `with_numbers`, arithmetic counts too."""
        if _UNIT.fullmatch("".join(map(_as_in_unit, nodes))):
            return False
        if not with_numbers and _AMOUNT.fullmatch("".join(x.text or "?" for x in nodes)):
            return False
        for at, node in enumerate(nodes, around.index(nodes[0])):
            may_be_noted = node.text in (".", ",") or (
                node.is_text and node.text[_LONGEST_PRODUCT:]
            )
            scripts = node.sub if may_be_noted else node.sub + node.sup
            if self.is_variable(node, around[max(at - 1, 0) : at + 2]) or self._has_any(scripts):
                return True
        if not self.has_math:
            return len(around) > 1 and any(node.parts for node in nodes)
        if len(nodes) > 1 and any(x.is_math and x.text in _NEVER_PROSE for x in nodes):
            return True
        is_related = any(x.is_operator and (x.is_math or x.text == "=") for x in nodes[1:-1])
        if is_related and any(map(_is_operand, nodes)):
            return True
        has_digits = any(node.text.isdecimal() for node in nodes)
        words = (a for a, b in pairwise([*nodes, nodes[-1]]) if a.is_text and b.text not in OPENING)
        has_words = any(word.text[1:].islower() and word.text not in FUNCTIONS for word in words)
        return (
            with_numbers
            and has_digits
            and (_is_arithmetic(nodes) or (is_related and not has_words))
        )

    def _has_any(self, script: Row) -> bool:
        return any(self.is_variable(x) or self._has_any(x.sub + x.sup) for x in script)


def _is_italic_word(letter: Node, alike: Sequence[Node]) -> bool:
    """As the a of a theorem is, and the letters of e.g. and J. Phys. `alike` are in its font."""
    before = next((node.text for node in alike if node.order < letter.order), "")
    after = next((node.text for node in alike if node.order > letter.order), "")
    follows_word = len(before) > 1 and before.islower()
    if letter.text == "a" or (letter.text in "AI" and not follows_word):
        return len(after) > 1 or (letter.text == "a" and follows_word and not after)
    return before in (".", "’") or (after == "." and not follows_word)


def _share_font(first: Node, second: Node) -> bool:
    return first.style.font == second.style.font


def is_small_word(node: Node) -> bool:
    is_letter = len(node.text) == 1 and node.alphabet != "mathrm"
    is_plain = node.is_text and not (is_letter or node.sub or node.sup or node.is_math)
    return is_plain and node.text.lower() in SMALL_WORDS


def _touches_math(row: Row, at: int) -> bool:
    near = [*row[max(at - 1, 0) : at + 2], *row[at].sub, *row[at].sup]
    return any(node.is_math or node.text == "=" for node in near)


def _as_in_unit(node: Node) -> str:
    """As in 5 μm, which borrows its μ."""
    is_upright = (
        not node.text.isalpha() or node.text == "μ" or node.alphabet in ("mathrm", "mathsf")
    )
    return node.text if is_upright and node.text and not node.sub else "?"


def _is_operand(node: Node) -> bool:
    """Whether it is letters that would be a variable in an equation."""
    if not node.is_text:
        return False
    if node.alphabet == "mathit":
        return len(node.text) <= _LONGEST_PRODUCT
    return (
        bool(node.sub) or node.text in FUNCTIONS or (node.alphabet in _BOLD and not node.text[1:])
    )


def _has_signs(exponent: Row) -> bool:
    """A degree and a footnote's star are none."""
    is_signed = any(node.is_math and (node.is_operator or node.text == "/") for node in exponent)
    return is_signed and any(node.text.isdecimal() for node in exponent)


def _is_arithmetic(nodes: Row) -> bool:
    """Whether it has a signed exponent, a function's value or a tuple, as no plain number has."""
    if any(_has_signs(node.sup) for node in nodes if node.text.isdecimal()):
        return True
    if any(name.text in FUNCTIONS and not value.is_text for name, value in pairwise(nodes)):
        return True
    if any(name.is_math and name.is_text and x.text in OPENING for name, x in pairwise(nodes)):
        return True
    commas = (at + 1 for at, node in enumerate(nodes[:-1]) if node.text == ",")
    is_listed = any(_THIN[0] < gap_before(nodes, at) < _THIN[1] for at in commas)
    is_enclosed = nodes[-1].text in CLOSING and any(node.text in OPENING for node in nodes)
    return is_listed and is_enclosed and any(node.is_math for node in nodes)
