"""Pairs the tables or formulas of an answer with the page's, however each side has cut them up."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple


class Unit(NamedTuple):
    """A block, or a stretch of one."""

    tokens: range
    features: Counter[str]  # whose order does not matter


class Pair(NamedTuple):
    said: range  # the answer's tokens
    printed: range  # the page's
    own: Counter[str]  # their features
    other: Counter[str]

    @property
    def shared(self) -> int:
        return (self.own & self.other).total()

    @property
    def likeness(self) -> float:
        """From 0 to 1."""
        return 2 * self.shared / max(self.own.total() + self.other.total(), 1)


def pair_up(
    said: Sequence[Unit],
    printed: Sequence[Unit],
    seeds: Sequence[Unit],
    *,
    nearness: Callable[[Pair], float],
    accept: Callable[[Pair], bool],
) -> Iterator[Pair]:
    """Each of `seeds`, among `printed`, with the unit that is most like it, the best first.

    A pair then takes in neighbouring units, on either side, for as long as that makes it more
    alike. `nearness` adds to the likeness of units that stand in the same place.
    """
    answer, page = _Free(said), _Free(printed)
    pairs = (_pair(own, seed) for seed in seeds for own in said)
    scored = [(pair.likeness + nearness(pair), pair) for pair in pairs]
    tried: set[range] = set()
    for score, pair in sorted(scored, key=lambda each: -each[0]):
        is_free = pair.said.start in answer.starting and pair.printed.start in page.starting
        if score and is_free and pair.printed not in tried:
            tried.add(pair.printed)
            if accept(pair := _grown(pair, answer, page)):
                answer.take(pair.said)
                page.take(pair.printed)
                yield pair


class _Free:
    """The units of one side that are in no pair, by their first token and by their end."""

    def __init__(self, units: Sequence[Unit]) -> None:
        self.starting = {unit.tokens.start: unit for unit in units}
        self._ending = {unit.tokens.stop: unit for unit in units}

    def take(self, tokens: range) -> None:
        for at in tokens:
            self.starting.pop(at, None)
            self._ending.pop(at + 1, None)

    def extensions(self, unit: Unit) -> Iterator[Unit]:
        start, stop = unit.tokens.start, unit.tokens.stop
        if before := self._ending.get(start):
            yield Unit(range(before.tokens.start, stop), unit.features + before.features)
        if after := self.starting.get(stop):
            yield Unit(range(start, after.tokens.stop), unit.features + after.features)


def _pair(own: Unit, other: Unit) -> Pair:
    return Pair(own.tokens, other.tokens, own.features, other.features)


def _grown(pair: Pair, answer: _Free, page: _Free) -> Pair:
    while True:
        own, other = Unit(pair.said, pair.own), Unit(pair.printed, pair.other)
        larger = [_pair(unit, other) for unit in answer.extensions(own)]
        larger += [_pair(own, unit) for unit in page.extensions(other)]
        best = max([pair, *larger], key=lambda each: each.likeness)
        if best is pair:
            return pair
        pair = best
