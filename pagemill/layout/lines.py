"""Gathers words into lines: runs of text that stop at a gutter, a rule or a cell's edge."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter
from typing import Generic, TypeVar

from pagemill.document.geometry import Box, Word
from pagemill.document.wording import BULLET, UNSPACED
from pagemill.layout.line_text import Piece, find_pieces, spell
from pagemill.pdf.sheet import Rule

B = TypeVar("B", bound=Box)
T = TypeVar("T")

_WORDY = re.compile(r"[^\W\d_]{2,}")
_LEADER = re.compile(r"[.·…_]+")

_NO_BULLETS = frozenset("$€£¥§¶<>=+±#%&*†‡/\\|{}[]()\"'“‘«„¿¡.,:;~≤≥×©®☐☒—–-")
# "A" and "I" are words too, and files draw no space after a drop cap.
_WORD_AFTER = {
    "I": re.compile("am|was|have|had|think|remember|first|never|once|grew"),
    "A": re.compile("few|new|good|great|recent|year|decade|century|lot|number|small|large"),
}


@dataclass(slots=True, eq=False)
class Line(Box):
    words: list[Word]  # from left to right
    pieces: list[Piece]  # in reading order
    text: str  # without markup
    size: float
    base: float
    order: int
    bold: bool
    mono: bool
    prose: bool  # long and wordy enough to be a line of a paragraph
    apart: bool = False  # sideways, or a figure's labels: it joins no row and no paragraph
    listed: bool = False  # a row of a listing
    goes_on: bool = False  # with the listing above it, across any blank rows

    @classmethod
    def of(cls, words: Iterable[Word]) -> "Line":
        words = sorted(words, key=lambda word: word.x0)
        sizes: dict[float, int] = {}
        letters = bold = mono = 0
        for word in words:
            count = len(word.text)
            sizes[word.size] = sizes.get(word.size, 0) + count
            letters += count
            bold += count * word.bold
            mono += count * word.mono
        size = max(sizes, key=lambda size: sizes[size] * size)
        main = max((w for w in words if w.size == size), key=lambda word: len(word.text))
        pieces = find_pieces(words, size, main.base)
        text = spell(pieces)
        x0, x1 = words[0].x0, max(word.x1 for word in words)
        wordy = _WORDY.findall(text)
        is_shown = words[0].formula is not None and words[0].formula.is_displayed
        prose = not is_shown and (
            x1 - x0 > 8 * size
            and 2 * sum(map(len, wordy)) > len(text)
            and (len(wordy) >= 4 or len(UNSPACED.findall(text)) >= 8)
        )
        order = min(word.order for word in words)
        styles = bold > 0.85 * letters, mono > 0.85 * letters, prose
        return cls(x0, main.y0, x1, main.y1, words, pieces, text, size, main.base, order, *styles)

    @property
    def excess(self) -> tuple[float, float]:
        """How far its formulas reach above and below it, and so push the next lines away."""
        whole = Box.around([self, *(word.formula.box for word in self.words if word.formula)])
        return self.y0 - whole.y0, whole.y1 - self.y1

    @property
    def is_display(self) -> bool:
        """Whether it is a displayed formula, and nothing else."""
        formula = self.words[0].formula
        return len(self.words) == 1 and formula is not None and formula.is_displayed

    @classmethod
    def joining(cls, lines: Sequence["Line"]) -> "Line":
        return lines[0] if len(lines) == 1 else cls.of(w for line in lines for w in line.words)


def body_size(lines: Iterable[Line]) -> float:
    """The size that most of the text is set in."""
    sizes: Counter[float] = Counter()
    for line in lines:
        sizes[round(line.size, 1)] += len(line.text) * (6 if line.prose else 1)

    def weight(size: float) -> float:
        return sum(n for x, n in sizes.items() if abs(size - x) < 0.04 * size) + sizes[size] / 9

    return max(sizes, key=weight, default=10) or 0.1


def lines_among(boxes: Iterable[Box]) -> list[Line]:
    return [box for box in boxes if isinstance(box, Line)]


def joined_text(lines: Iterable[Line]) -> str:
    return " ".join(line.text for line in lines)


def split_runs(items: Iterable[T], opens: Callable[[list[T], T], object]) -> list[list[T]]:
    """The items in their order, cut before each that `opens` a new run after the run so far."""
    runs: list[list[T]] = []
    for item in items:
        if not runs or opens(runs[-1], item):
            runs.append([])
        runs[-1].append(item)
    return runs


def partition(items: Iterable[T], test: Callable[[T], object]) -> tuple[list[T], list[T]]:
    """Those that fail the test, and those that pass it."""
    failed, passed = list[T](), list[T]()
    for item in items:
        (passed if test(item) else failed).append(item)
    return failed, passed


def rows_of(boxes: Iterable[B]) -> list[list[B]]:
    """Boxes that stand side by side, from the top down and from left to right."""
    rows: list[list[B]] = []
    anchor = None
    for box in sorted(boxes, key=lambda box: box.y):
        if anchor and anchor.y_overlap(box) > 0.5 * min(anchor.height, box.height):
            rows[-1].append(box)
            if box.width > anchor.width:
                anchor = box
        else:
            rows.append([box])
            anchor = box
    return [sorted(row, key=lambda box: box.x0) for row in rows]


@dataclass(slots=True, eq=False)
class _Run(Box):
    words: list[Word]
    size: float

    def take(self, other: "_Run | Word") -> None:
        if other.size > self.size and other.width > self.width:
            self.y0, self.y1, self.size = other.y0, other.y1, other.size
        self.words += other.words if isinstance(other, _Run) else [other]
        self.x0, self.x1 = min(self.x0, other.x0), max(self.x1, other.x1)

    def abreast(self, other: "_Run | Word") -> bool:
        own, its = self.size, other.size
        small, large = (own, its) if own < its else (its, own)
        return self.y_overlap(other) > 0.42 * small and large < 2.1 * small


class Index(Generic[B]):
    """Finds boxes by their level on the page, which is that of their middles unless it is given."""

    def __init__(self, boxes: Iterable[B], level: Callable[[B], float] = attrgetter("y")) -> None:
        self._boxes = sorted(boxes, key=level)
        self._levels = [*map(level, self._boxes)]

    def between(self, top: float, bottom: float) -> list[B]:
        """From the top down. `bottom` itself is left out."""
        return self._boxes[bisect_left(self._levels, top) : bisect_left(self._levels, bottom)]

    def through(self, top: float, bottom: float) -> list[B]:
        """As `between`, but with `bottom`."""
        return self._boxes[bisect_left(self._levels, top) : bisect_right(self._levels, bottom)]


def find_lines(words: list[Word], rules: list[Rule]) -> list[Line]:
    walls = [rule for rule in rules if rule.height > rule.width and not rule.shade][:2000]
    _set_bullets(words)
    words = [_lowered(word, words) if word.size > 16 else word for word in words]
    runs = _merge(_runs(words, walls), walls, wide=False)
    return [Line.of(run.words) for run in _merge(runs, walls, wide=True)]


def _close(left: Word, right: Word) -> float:
    """The widest gap that is surely a space between words."""
    return (0.75 if left.mono and right.mono else 0.55) * max(left.size, right.size)


def _walled(left: Box, right: Box, walls: list[Rule]) -> bool:
    x0, x1, y = left.x1 - 1, right.x0 + 1, right.y
    return x1 - x0 > 3 and any(x0 < w.x1 and w.x0 < x1 and w.y0 < y < w.y1 for w in walls)


def _justified(words: list[Word]) -> set[Word]:
    """The words that follow a wide space, in lines whose spaces are all stretched alike."""
    gaps = [
        (right.x0 - left.x1, left, right)
        for left, right in pairwise(words)
        if right.x0 - left.x1 > 0.15 * left.size or abs(left.base - right.base) > 0.6 * left.size
    ]
    found: set[Word] = set()
    start = 0
    for at, (gap, left, right) in enumerate(gaps):
        size = left.size
        if not (0.45 * size < gap < 2.4 * size and abs(left.base - right.base) < 0.6 * size):
            start = at + 1
        elif abs(gap - gaps[start][0]) > 0.07 * size + 0.04 * gap:
            start = at
        elif at > start and not left.mono:
            after = [word for _, _, word in gaps[start : at + 1]]
            small = {word.text for word in after if _is_running_word(word.text)}
            if len(small) > 1:
                found.update(after)
    return found


def _is_running_word(text: str) -> bool:
    """In lower case, or in Korean, which has none."""
    return text[:2].isalpha() and (text.islower() or "가" <= text[0] <= "힣")


def _runs(words: list[Word], walls: list[Rule]) -> list[_Run]:
    """Words that are drawn one after another, and close together."""
    runs: list[_Run] = []
    justified = _justified(words)
    for word in words:
        if (
            (run := runs[-1] if runs else None)
            and (-run.x_overlap(word) < _close(run.words[-1], word) or word in justified)
            and run.abreast(word)
            and not (word.x0 < run.x1 - 2 * run.size and word.x1 > run.x0 + 2 * run.size)
            and not (walls and _walled(run, word, walls))
        ):
            run.take(word)
        else:
            runs.append(_Run(*word.rect, [word], word.size))
    return runs


def _merge(runs: list[_Run], walls: list[Rule], *, wide: bool) -> list[_Run]:
    """Joins runs across narrow gaps or, if `wide`, across those that justification left."""
    index = Index(runs)
    heads: dict[_Run, _Run] = {}
    for run in sorted(runs, key=lambda run: run.x0):
        size = run.size
        near = [
            other
            for other in index.through(run.y - 0.8 * size, run.y + 0.8 * size)
            if other.x0 > run.x0 and -0.7 * size < other.x0 - run.x1 < 2.6 * size
            if other not in heads and run.abreast(other)
        ]
        if not near:
            continue
        other = min(near, key=lambda other: other.x0 + abs(other.y - run.y))
        if _walled(run, other, walls) or _is_inset(run, other):
            continue
        if other.x0 - run.x1 < _close(run.words[-1], other.words[0]) or (
            wide and _is_space(run, other, index)
        ):
            heads[other] = heads.get(run, run)
    for run, head in heads.items():
        head.take(run)
    return [run for run in runs if run not in heads]


def _is_inset(left: _Run, right: _Run) -> bool:
    """Whether one is larger and drawn at another time, as a quotation is that text flows round."""
    small, large = sorted((left, right), key=lambda run: run.size)
    if large.size < 1.2 * small.size or len(small.words) < 3 or large.width < 2 * large.size:
        return False
    last, first = left.words[-1], right.words[0]
    is_next = 0 <= first.order - last.order < len(last.text) + 10
    return not is_next and abs(last.base - first.base) > 0.02 * small.size


def _is_space(left: _Run, right: _Run, index: Index[_Run]) -> bool:
    """A gap is a space unless it goes on through the lines above and below, along an edge."""
    size = max(left.size, right.size)
    if len(left.words) == 1 and BULLET.fullmatch(left.words[0].text):
        return True
    if _LEADER.fullmatch(left.words[-1].text) and _LEADER.fullmatch(right.words[0].text):
        return True
    if abs(left.y1 - right.y1) > 0.25 * size or min(left.size, right.size) < 0.75 * size:
        return right.x0 - left.x1 < 0.8 * size
    support, crossed = 0.0, 0
    reach = 5.5 * size
    for others in (
        reversed(index.through(left.y - reach, left.y - 0.6 * size)),
        index.through(left.y + 0.6 * size, left.y + reach),
    ):
        x0, x1 = left.x1, right.x0
        for other in others:
            if other.x1 > x0 and other.x0 < x1:
                x0, x1 = (x0, other.x0) if other.x0 - x0 > x1 - other.x1 else (other.x1, x1)
                if x1 - x0 < 0.45 * size:
                    crossed += abs(other.y - left.y) < 2 * size
                    break
            support += (
                abs(other.x0 - right.x0) < 0.12 * size
                or abs(other.x1 - left.x1) < 0.12 * size
                or (
                    not (len(left.words) > 3 and len(right.words) > 3)
                    and abs(other.x - right.x) < 0.12 * size
                )
            ) + 0.3 * (other.x1 > x0 - size and other.x0 < x1 + size)
    gap = (right.x0 - left.x1) / size
    return support < (2.5 if gap < 1.5 or crossed else 1)


def _set_bullets(words: list[Word]) -> None:
    """A sign of another font that opens several lines is a bullet with a wrong code."""
    lettered = {word.font for word in words if len(word.text) > 1 or word.math}
    signs: dict[tuple[str, str], list[Word]] = defaultdict(list)
    for at, (sign, after) in enumerate(pairwise(words)):
        if (
            len(sign.text) == 1
            and sign.font != after.font
            and (sign.text < "\u0100" or sign.text >= "\ue000")
            and sign.text not in _NO_BULLETS
            and not (sign.math or (sign.text.isalnum() and sign.font in lettered))
            and not sign.text.isdigit()
            and (not at or abs(words[at - 1].base - sign.base) > 0.7 * after.size)
            and 0.2 < (after.x0 - sign.x1) / after.size < 3
            and abs(sign.base - after.base) < 0.25 * after.size
            and after.text[0].isalpha()
        ):
            signs[sign.font, sign.text].append(sign)
    for found in signs.values():
        if len(found) > 1:
            for sign in found:
                sign.text = "•"


def _lowered(cap: Word, words: list[Word]) -> Word:
    """Shrinks a drop cap, and sets it on the first of the lines that it spans."""
    if len(cap.text.lstrip("“\"‘'«")) != 1 or not cap.text.isupper():
        return cap
    beside = [
        word
        for word in words
        if 1.9 * word.size < cap.size
        and -0.6 * word.size < word.x0 - cap.x1 < 1.6 * word.size
        and cap.y0 - 0.3 * word.size < word.y < cap.base + 0.2 * word.size
    ]
    first = min(beside, key=lambda word: word.y + word.x0 / 9, default=None)
    if not first or not (first.text.islower() or first.text.isupper() or first.text[0] in "’'"):
        return cap
    following = _WORD_AFTER.get(cap.text)
    first.spaced = bool(following and following.fullmatch(first.text.lower()))
    for word in beside:  # so that the lines beside it do not pass for indented ones
        if word.y > first.y1 and word.x0 < first.x0 + first.size:
            word.x0 = cap.x0
    return first.neighbour(cap.text, cap.x0, first.x0 - 0.3 * first.size * first.spaced)
