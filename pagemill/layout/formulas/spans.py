"""Finds where a formula begins and ends in running text.

Many families set a formula's letters, digits and brackets in the text's own fonts. So a passage is
cut into runs that spacing and syntax bind together, and a run is a formula if any of it surely is.
"""

import re
import unicodedata
from collections.abc import Container, Iterator, Sequence
from itertools import accumulate, pairwise
from statistics import median

from pagemill.layout.formulas.latex import gap_before
from pagemill.layout.formulas.nodes import EMPTY, Node
from pagemill.layout.formulas.rows import Row
from pagemill.layout.formulas.variables import Habits, is_small_word
from pagemill.layout.formulas.vocabulary import (
    CLOSING,
    COMMANDS,
    DOTS,
    FUNCTIONS,
    LARGE,
    OPENING,
    RELATIONS,
    UPRIGHTS,
)

# Gaps, in ems.
_EXACT, _TOUCHING, _THIN = 0.025, 0.08, 0.2
_USUAL_SPACE, _WIDEST_SPACE = 0.26, 0.55
_TIGHT, _WIDEST_TIGHT = 0.8, 0.25  # as a share of the line's spaces, and at most
_PADDING = 0.12  # on each side of a fraction
_WIDEST_OPERATOR_GAP = 1.3
_NARROWEST_QUAD, _WIDEST_QUAD = 0.9, 2.6
_LINE_BREAK = 1e3

_PUNCTUATION = frozenset(",;:.")
_SIGNS = frozenset(["/", "!", "′′", "′′′"])
_MARKS = frozenset("†‡§¶□■✓-$")
_SUFFIX = re.compile(r"th|st|nd|rd|s")
_LONGEST_NAME, _LONGEST_UNIT = 4, 3  # letters, as in rank and in TeV
_LONGEST_BRACKET = 60  # nodes


class Passage:
    """Nodes that are read one after another: a line, a table's cell, or several lines of prose."""

    def __init__(self, rows: Sequence[Row], habits: Habits) -> None:
        self.nodes, self._habits = [node for row in rows for node in row], habits
        self._gaps: list[float] = []  # before each node
        self._spaces: list[float] = []  # between the words of each node's line
        space = _USUAL_SPACE
        for row in rows:
            gaps = [gap_before(row, at) for at in range(1, len(row))]
            spaces = [g for g, pair in zip(gaps, pairwise(row), strict=True) if _is_space(*pair)]
            self._gaps += [_LINE_BREAK, *gaps]
            space = max(median(spaces), _THIN * _TIGHT) if spaces else max(space, _USUAL_SPACE)
            self._spaces += [space] * len(row)
        self._gaps += [_LINE_BREAK] * 2

    def spans(self, *, with_numbers: bool) -> Iterator[range]:
        """`with_numbers`, arithmetic is a formula even if it has no variable."""
        start = 0
        while start < len(self.nodes):
            stop = self._end_of_run(start)
            if self._is_formula(range(start, stop), with_numbers):
                while (further := self._further(range(start, stop))) is not None:
                    stop = self._end_of_run(further)
                if self._is_formula(span := self._trimmed(start, stop), with_numbers):
                    yield span
            start = stop

    def doubt_about(self, span: range, taken: Container[int]) -> str:
        """A formula's ends are sure if it is complete and running text stands beside it.

        `taken` are the places of all the passage's formulas.
        """
        nodes = self.nodes[span.start : span.stop]
        is_paired = not _depth(nodes) and min(bracket_depths(nodes)) >= 0
        if not (is_paired or any(node.text in ("|", "]", "[") for node in nodes)):
            return "its brackets do not pair"
        if len(nodes) == 1:
            return ""
        last, gap = nodes[-1], self._gaps[span[-1]]
        is_operand = nodes[-2].is_operator and gap < _LINE_BREAK
        is_word = _is_bare_word(last) and not (last.is_math or last.text in FUNCTIONS)
        if is_word and last.alphabet == "mathrm" and last.text[_LONGEST_UNIT:] and not is_operand:
            return "its last word may be the sentence's"
        is_headless = nodes[0].text == "=" and self._is_word(span.start - 1)
        if self._gaps[span.start] < _WIDEST_QUAD and (is_headless or span.start - 1 in taken):
            return "it may begin in the text before it"
        is_cut = (last.is_operator or last.text in LARGE) and gap > _TOUCHING
        after = span.stop + self._is_prefix(span.stop)  # past a hyphen
        is_followed = after in taken and self._gaps[after] < _WIDEST_QUAD
        is_annotated = self._is_quad(span.stop) and any(x.text in RELATIONS for x in nodes)
        return "it may go on in the text after it" if is_cut or is_followed or is_annotated else ""

    def _is_quad(self, at: int) -> bool:
        """Whether the gap before the node is one that only a formula has."""
        if at == len(self.nodes):
            return False
        return max(_NARROWEST_QUAD, self._spaces[at] + 0.3) < self._gaps[at] < _WIDEST_QUAD

    def _is_formula(self, span: range, with_numbers: bool) -> bool:
        nodes = self.nodes[span.start : span.stop]
        if not nodes or (len(nodes) == 1 and _is_bare_word(nodes[0])):
            return False
        around = self.nodes[max(span.start - 1, 0) : span.stop + 1]
        return self._habits.is_formula(nodes, around, with_numbers=with_numbers)

    def _end_of_run(self, start: int) -> int:
        stop = start + 1
        while stop < len(self.nodes) and self._binds(stop):
            stop += 1
        return stop

    def _binds(self, at: int) -> bool:
        """Whether the node belongs with the one before it, if either is mathematics."""
        left, right, gap = self.nodes[at - 1], self.nodes[at], self._gaps[at]
        if _are_words(left, right) or _is_prose_sign(left) or _is_prose_sign(right):
            return False
        if gap == _LINE_BREAK:  # TeX breaks a formula only after an operator
            is_listed = left.is_math and left.text == "," and not self._is_word(at)
            is_open = left.is_operator or is_listed
            is_inside = self._gaps[at - 1] < _LINE_BREAK and self._binds(at - 1)
            return is_open and is_inside and not self._is_small_word(at)
        if left.text in (",", ";"):
            return self._goes_on_with_list(at)
        if self._takes(at - 1, at) or self._takes(at, at - 1):
            return True
        if self._is_word(at - 1) or self._is_word(at):
            return self._binds_word(at)
        space = self._spaces[at]
        if gap < self._tight(at) or (left.text in DOTS and gap < _THIN):
            return True
        if right.text in OPENING and not (right.is_math or left.text in FUNCTIONS):
            return gap - _PADDING * bool(left.parts) < space - _EXACT and self._ends_term(at - 1)
        if right.text in ("∀", "∃"):
            return gap < _NARROWEST_QUAD and left.text not in _PUNCTUATION
        is_after_term = right.text == "⋯" or self._ends_term(at - 1)
        return gap < _WIDEST_SPACE and is_after_term and self._opens_term(at)

    def _goes_on_with_list(self, at: int) -> bool:
        """A formula's comma has a font of its own, or else a thinner space than the text's."""
        comma, gap = self.nodes[at - 1], self._gaps[at]
        if comma.is_math:
            return gap < _WIDEST_QUAD and (gap < _THIN or not self._is_word(at))
        is_the_texts = comma.text == "," and self._habits.has_commas and gap > _TOUCHING
        if is_the_texts or (at > 1 and self._is_word(at - 2)):
            return False
        return gap < max(min(_THIN, self._spaces[at]), self._tight(at))

    def _tight(self, at: int) -> float:
        """A narrower gap is no space of running text."""
        return min(_TIGHT * self._spaces[at], _WIDEST_TIGHT)

    def _binds_word(self, at: int) -> bool:
        """A word may touch a formula, or be an operator's name, which has a thin space."""
        left, right, gap = self.nodes[at - 1], self.nodes[at], self._gaps[at]
        if is_small_word(left) and right.text.isalnum():  # an italic f leans over its space
            return False
        if gap < _TOUCHING / 2:
            return True
        words = [self.nodes[x] for x in (at - 1, at) if self._is_word(x)]
        is_applied = right.text in OPENING or right.latex.startswith("\\left")
        if any(is_small_word(x) or (x.text[_LONGEST_NAME:] and not is_applied) for x in words):
            return False
        return gap < min(self._tight(at), _THIN)

    def _takes(self, sign: int, operand: int) -> bool:
        """Whether the one is an operator, and the other its operand."""
        other, node = self.nodes[operand], self.nodes[sign]
        before, after = self._gaps[sign], self._gaps[sign + 1]
        gap = before if operand < sign else after
        if gap > _WIDEST_OPERATOR_GAP or not self._is_operator(sign):
            return False
        if operand < sign and other.text in _PUNCTUATION:
            return gap < _TOUCHING
        if self._is_word(operand):  # TeX spaces an operator's two sides alike
            slack = _EXACT if self._is_word(sign - 1) else _TOUCHING
            is_even = -_EXACT < before - after < slack and after < _WIDEST_SPACE
            return is_even and not self._is_small_word(operand)
        if node.text in ("mod", ":") or after == _LINE_BREAK:
            return True
        is_compound = other.is_operator or self.nodes[sign + 1].text in ("=", ":")
        if operand < sign and after < _TOUCHING and before > _USUAL_SPACE and not is_compound:
            return False  # a sign, or an opening bar
        if abs(before - after) < _THIN:
            return True
        # A root has room for its index.
        return node.text not in UPRIGHTS and gap < _WIDEST_SPACE + _THIN * bool(other.latex)

    def _is_operator(self, at: int) -> bool:
        """A colon or a bar is one if it has a space before it, as the text's own has not."""
        text, before = self.nodes[at].text, self._gaps[at]
        if text not in (":", "\\", "mod", *UPRIGHTS):
            return self.nodes[at].is_operator and text != "•"
        if before == _LINE_BREAK:
            return False
        left = self.nodes[at - 1].text
        return left + text == "=:" or before > (_THIN if left.isdecimal() else _TOUCHING)

    def _is_word(self, at: int) -> bool:
        """Whether it is a word that nothing but its place could make a part of a formula."""
        if at >= len(self.nodes):
            return False
        node = self.nodes[at]
        if not node.is_text or node.is_math or node.text in FUNCTIONS or node.sub:
            return False
        is_applied = self._gaps[at + 1] < _TOUCHING and self.nodes[at + 1].text in OPENING
        if is_applied or (self._gaps[at] < _TOUCHING and self.nodes[at - 1].is_math):
            return False
        letters = sum(map(str.isalpha, node.text))  # an accent is none
        is_short = letters <= (3 if node.style.font in self._habits.italics else 1)
        return is_small_word(node) or not (is_short or node.text == "mod")

    def _is_small_word(self, at: int) -> bool:
        """In the variables' italics it may be a product instead, as in v = at."""
        node = self.nodes[at]
        return is_small_word(node) and node.style.font not in self._habits.italics

    def _is_variable(self, at: int) -> bool:
        return self._habits.is_variable(self.nodes[at], self.nodes[max(at - 1, 0) : at + 2])

    def _ends_term(self, at: int) -> bool:
        node = self.nodes[at]
        if node.text in CLOSING:
            return node.is_math or self._is_variable(at - 1) or self._gaps[at + 1] < _USUAL_SPACE
        if node.text.isdecimal():  # a figure's number may stand before its caption
            space = self._spaces[at] + _TOUCHING * bool(node.sup)
            return node.is_math or self._gaps[at + 1] < space - _EXACT
        return node.text in FUNCTIONS or node.text in DOTS or self._is_variable(at)

    def _opens_term(self, at: int) -> bool:
        node, left = self.nodes[at], self.nodes[at - 1]
        if node.text in FUNCTIONS:
            return self._gaps[at + 1] < 0.3 and not self._is_word(at + 1)
        if left.text in FUNCTIONS or left.text in LARGE or node.text in (*DOTS, *OPENING):
            return True
        is_differential = node.alphabet == "mathit" and node.text[0] == "d" and not node.text[2:]
        is_differential |= node.text == "d" and self._gaps[at + 1] < _TOUCHING
        return is_differential or self._is_variable(at)

    def _further(self, span: range) -> int | None:
        """The next node that the formula takes in, past words or a wide gap."""
        opened: list[int] = []
        for at in span:
            if self.nodes[at].text in OPENING:
                opened.append(at)
            elif self.nodes[at].text in CLOSING:
                if not opened and self.nodes[at].text == "]":  # the interval ]0, 1[
                    return None
                opened = opened[:-1]
        is_inner = opened and (opened[-1] > span.start or self.nodes[span.start].is_math)
        is_listed = self.nodes[span[-1]].text in _PUNCTUATION
        if is_inner or (opened and not is_listed and self._opens_formula(span.stop)):
            rest = self.nodes[span.stop : span.stop + _LONGEST_BRACKET]
            depths = bracket_depths(rest)
            return next((span.stop + at for at, depth in enumerate(depths) if depth < 0), None)
        at = span.stop  # a condition follows a quad, and perhaps a word
        if not self._is_quad(at) or self.nodes[at - 1].text == ".":
            return None
        at += is_small_word(self.nodes[at])
        if not self._opens_formula(at):
            return None
        run = self.nodes[at : self._end_of_run(at)]
        return at if any(x.text in RELATIONS or x.text in DOTS for x in run) else None

    def _opens_formula(self, at: int) -> bool:
        """On the line of the node before it."""
        is_near = self._gaps[at] < _WIDEST_QUAD
        return is_near and self._is_formula(range(at, self._end_of_run(at)), False)

    def _is_prefix(self, stop: int) -> bool:
        """As in (n + 1)-th."""
        return self._gaps[stop] < _TOUCHING and self.nodes[stop].text == "-"

    def _trimmed(self, start: int, stop: int) -> range:
        """Without the sentence's punctuation and brackets, and a word's ending."""
        while start < stop:
            nodes = self.nodes[start:stop]
            first, last = nodes[0], nodes[-1]
            is_suffix = len(nodes) == 2 and last.alphabet == "mathrm" and not (last.sub or last.sup)
            is_noted = self._gaps[start] == _LINE_BREAK and _opens_with_mark(nodes)
            if last.text in _PUNCTUATION or (is_suffix and _SUFFIX.fullmatch(last.text)):
                stop -= 1
            elif first.text in (*_PUNCTUATION, "•") or is_noted or _is_stray_opening(nodes):
                start += 1
            elif last.text in (")", "]") and not last.is_math and _depth(nodes) < 0:
                stop -= 1
            elif _is_aside(nodes) and not self._is_prefix(stop):
                start, stop = start + 1, stop - 1
            else:
                break
        return range(start, stop)


def _depth(nodes: Sequence[Node]) -> int:
    return sum((node.text in OPENING) - (node.text in CLOSING) for node in nodes)


def bracket_depths(nodes: Sequence[Node]) -> list[int]:
    """How many brackets are open after each node."""
    return list(accumulate(_depth([node]) for node in nodes))


def _is_stray_opening(nodes: Row) -> bool:
    return nodes[0].text in ("(", "[") and not nodes[0].is_math and min(bracket_depths(nodes)) > 0


def _opens_with_mark(nodes: Row) -> bool:
    """A footnote's number, and no element's mass."""
    is_number = all(node.text.isdecimal() for node in nodes[0].sup) and not nodes[0].sub
    return nodes[0].latex == EMPTY and is_number and all(x.alphabet != "mathrm" for x in nodes[1:2])


def _is_aside(nodes: Row) -> bool:
    """Whether the brackets around it are the sentence's: they hold a letter or an equation."""
    first, last = nodes[0], nodes[-1]
    if first.text + last.text != "()" or first.is_math or last.sub or last.sup:
        return False
    depths = bracket_depths(nodes)
    outer = [node for node, depth in zip(nodes[1:], depths[1:], strict=True) if depth == 1]
    if min(depths[:-1]) < 1:
        return False
    return not any(node.text in (",", ";") for node in outer)


def _is_bare_word(node: Node) -> bool:
    return node.is_text and len(node.text) > 1 and not (node.sub or node.sup or node.latex)


def _is_space(left: Node, right: Node) -> bool:
    """Whether there is surely a space of running text between the two."""
    is_after_word = is_small_word(left) and left.alphabet == "mathrm" and left.text[-1] != "f"
    return _are_words(left, right) or (is_after_word and right.text.isalnum())


def _are_words(left: Node, right: Node) -> bool:
    if not (left.is_text and right.is_text and left.text[1:] and right.text[1:]):
        return False
    if left.sub or right.x0 - left.x1 < _TOUCHING * left.size:
        return False
    return not (left.text in FUNCTIONS or (right.text in FUNCTIONS and left.alphabet == "mathit"))


def _is_prose_sign(node: Node) -> bool:
    text = node.text
    if node.latex or node.is_math or text in _MARKS:
        return text in _MARKS
    if node.style.mono:
        return True
    if node.is_text:
        return unicodedata.normalize("NFD", text) > "\u0400"
    return not (text.isalnum() or text in _PUNCTUATION or text in _SIGNS or text in COMMANDS)
