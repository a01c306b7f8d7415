"""Tells what is surely mathematics from italics, units, marks and numbers in running text."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from pagemill.layout.formulas.latex import gap_before
from pagemill.layout.formulas.nodes import ITALIC, Node
from pagemill.layout.formulas.rows import Row
from pagemill.layout.formulas.vocabulary import (
    CLOSING,
    FUNCTIONS,
    LARGE,
    OPENING,
    QUANTITIES,
    SMALL_WORDS,
)

_LONGEST_PRODUCT = 3  # letters, such as the dx and the xyz of a text's italics
_THIN = 0.08, 0.2  # ems: the space after a comma in a formula
_UNIT = re.compile(r"[(\d.,]*μ[a-zA-Z]{1,3}(/[a-zA-Z]{1,3})?[).,;]*")
_AMOUNT = re.compile(r"[∼≈<>≤≥−+]?[\d.,]+[kKMB]")
_BOLD = "mathbf", "boldtext"


class Habits(NamedTuple):
    """What a page's sure formulas show of how its others are set."""

    italics: frozenset[str]  # the text fonts that its variables are set in
    bold: frozenset[str]  # the bold letters that are variables
    has_math: bool  # it has glyphs that only formulas have

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Habits":
        italics: Counter[str] = Counter()
        bold, own, has_math = set(), 0, False
        for row in rows:
            for at, node in enumerate(row):
                has_math |= node.is_math
                is_latin = node.text.isascii() and node.text.isalpha()
                own += node.is_math and is_latin and node.alphabet == ITALIC
                if node.is_text and len(node.text) == 1 and _touches_math(row, at):
                    italics[node.style.font] += node.alphabet == "mathit"
                    bold.update(node.text * (node.alphabet in _BOLD))
        fonts = frozenset(font for font, count in italics.items() if count > own)
        return cls(fonts, frozenset(bold), has_math)

    def is_variable(self, node: Node, neighbours: Sequence[Node] = ()) -> bool:
        """Or anything else that is a formula by itself."""
        if node.latex:
            return bool(node.symbols) and node.latex != "{}" and (node.is_math or self.has_math)
        if node.is_math:
            is_letter = node.text.isalpha() and node.alphabet != "mathrm"
            return is_letter or node.text in QUANTITIES or node.text in LARGE
        if not node.is_text or len(node.text) > _LONGEST_PRODUCT or is_small_word(node):
            return False
        has_script = bool(node.sub) or any(x.is_math or x.is_text for x in node.sup)
        own = [x for x in neighbours if x.symbols and x.style.font == node.style.font]
        if node.alphabet in _BOLD:
            return node.text in self.bold and (has_script or not own)
        if node.style.font not in self.italics:
            return False
        if has_script or not neighbours:
            return True
        # An italic passage has words of one letter, and its e.g. has italic full stops.
        is_word = node.text in "aAI" and any(x.is_text and x.text[1:] for x in own)
        return len(node.text) == 1 and not (is_word or any(x.text in ".’-" for x in own))

    def is_formula(self, nodes: Row, around: Row, *, with_numbers: bool) -> bool:
        """`around` is the nodes with their neighbours. `with_numbers`, arithmetic counts too."""
        if _UNIT.fullmatch("".join(_as_in_unit(node) for node in nodes)):
            return False
        if not with_numbers and _AMOUNT.fullmatch("".join(x.text or "?" for x in nodes)):
            return False
        start = around.index(nodes[0])
        for at, node in enumerate(nodes, start):
            neighbours = around[max(at - 1, 0) : at] + around[at + 1 : at + 2]
            is_noted = node.is_text and len(node.text) > _LONGEST_PRODUCT  # by a footnote's mark
            scripts = (
                node.sub if is_noted or (node.text in ".," and node.text) else node.sub + node.sup
            )
            if self.is_variable(node, neighbours or [node]) or self._has_variable(scripts):
                return True
        if not self.has_math:
            return len(around) > 1 and any(node.parts for node in nodes)
        is_related = any(x.is_operator and (x.is_math or x.text == "=") for x in nodes[1:-1])
        if is_related and any(map(_is_operand, nodes)):
            return True
        has_digits = any(node.text.isdecimal() for node in nodes)
        return with_numbers and has_digits and (is_related or _is_arithmetic(nodes))

    def _has_variable(self, script: Row) -> bool:
        return any(self.is_variable(x) or self._has_variable(x.sub + x.sup) for x in script)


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
    commas = (at + 1 for at, node in enumerate(nodes[:-1]) if node.text == ",")
    is_listed = any(_THIN[0] < gap_before(nodes, at) < _THIN[1] for at in commas)
    is_enclosed = nodes[-1].text in CLOSING and any(node.text in OPENING for node in nodes)
    return is_listed and is_enclosed and any(node.is_math for node in nodes)
