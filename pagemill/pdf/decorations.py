"""Finds what rules and annotations do to words: strikes, links and drawn underscores."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, pairwise

from pagemill.document.geometry import Box, Rule, Word

_STRIKE_HEIGHTS = 0.15, 0.5  # ems above the baseline
_THICKEST_STRIKE = 0.3  # ems, as PDFium bounds a stroke
_OVERHANG = 0.75  # ems that a strike may run on beyond its text, as over a space
_WIDEST_GAP = 1.5  # ems between struck words; a rule that crosses more is a table's or a chart's
_UNDERSCORE_WIDTHS = 0.25, 0.65  # ems

Character = tuple[Word, int]


def decorate(
    words: list[Word], rules: list[Rule], strike_outs: list[Box], links: list[tuple[str, Box]]
) -> tuple[list[Word], list[Rule]]:
    """The words, cut where a link or a strike begins or ends; and the rules that strike nothing."""
    index = _WordIndex(words)
    struck = {char for box in strike_outs for char in index.inside(box)}
    kept = []
    underscores: dict[Word, list[Word]] = defaultdict(list)  # by the word that they touch
    for rule in rules:
        if rule.shade or rule.height > rule.width:
            kept.append(rule)
        elif characters := index.struck_by(rule):
            struck.update(characters)
        elif word := index.joined_by(rule):
            underscore = replace(word, text="_", x0=rule.x0, x1=rule.x1, starts=[], spaced=False)
            underscores[word].append(underscore)
        else:
            kept.append(rule)
    targets = {char: uri for uri, box in links for char in index.inside(box)}
    changed: dict[Word, list[Word]] = defaultdict(list)
    for word in {word for word, _ in (*struck, *targets)}:
        states = [
            ((word, at) in struck, targets.get((word, at), "")) for at in range(len(word.text))
        ]
        changed[word] += _cut(word, states)
    for word, drawn in underscores.items():
        changed[word] = sorted([*(changed[word] or [word]), *drawn], key=lambda part: part.x0)
    return [part for word in words for part in changed.get(word, [word])], kept


class _WordIndex:
    def __init__(self, words: list[Word]) -> None:
        self._words = sorted(words, key=lambda word: word.base)
        self._bases = [word.base for word in self._words]
        self._largest = max((word.size for word in words), default=0)

    def inside(self, box: Box) -> list[Character]:
        """The characters whose middles lie in the box."""
        near = self._near(box, box.y0, box.y1 + 0.3 * self._largest)
        return [char for w in near if box.y0 <= w.y <= box.y1 for char in _between(w, box)]

    def struck_by(self, rule: Rule) -> list[Character]:
        """A strike runs through the lower-case letters of some text, and ends where that does."""
        low, high = _STRIKE_HEIGHTS
        crossed = [
            word
            for word in self._near(rule, rule.y, rule.y + high * self._largest)
            if low < (word.base - rule.y) / word.size < high
            and rule.height < _THICKEST_STRIKE * word.size
        ]
        if not any(char.isalnum() for word in crossed for char in word.text):
            return []
        crossed.sort(key=lambda word: word.x0)
        size = crossed[0].size
        overhang = max(crossed[0].x0 - rule.x0, rule.x1 - crossed[-1].x1)
        gap = max((right.x0 - left.x1 for left, right in pairwise(crossed)), default=0)
        if overhang > _OVERHANG * size or gap > _WIDEST_GAP * size:
            return []
        return [char for word in crossed for char in _between(word, rule)]

    def joined_by(self, rule: Rule) -> Word | None:
        """The word that the rule is an underscore of. TeX draws those, between letters."""
        if rule.width > self._largest:
            return None
        around = Box(rule.x0 - rule.width, rule.y0, rule.x1 + rule.width, rule.y1)
        near = self._near(around, rule.y - 0.25 * rule.width, rule.y + 0.25 * rule.width)
        word = max(near, key=rule.x_overlap, default=None)
        if not word or not _UNDERSCORE_WIDTHS[0] < rule.width / word.size < _UNDERSCORE_WIDTHS[1]:
            return None
        return word if -0.15 * word.size < rule.x_overlap(word) < 0.5 * rule.width else None

    def _near(self, box: Box, top: float, bottom: float) -> list[Word]:
        words = self._words[bisect_left(self._bases, top) : bisect_right(self._bases, bottom)]
        return [word for word in words if word.x0 < box.x1 and box.x0 < word.x1]


def _between(word: Word, box: Box) -> Iterator[Character]:
    edges = [*word.starts, word.x1]
    for at, start in enumerate(word.starts):
        end = next((edge for edge in edges[at:] if edge > start), start)  # a ligature has one edge
        if box.x0 <= (start + end) / 2 <= box.x1:
            yield word, at


def _cut(word: Word, states: list[tuple[bool, str]]) -> Iterator[Word]:
    edges, start = [*word.starts, word.x1], 0
    for (struck, link), run in groupby(states):
        end = start + len(list(run))
        part = replace(word, text=word.text[start:end], starts=word.starts[start:end])
        part.x0, part.x1, part.struck, part.link = edges[start], edges[end], struck, link
        part.order, part.spaced = word.order + start, word.spaced and not start
        yield part
        start = end
