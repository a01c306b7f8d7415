"""A page as a graph: each phrase with its neighbours, and how any two lie to one another.

Lengths are in ems and relative, so neither the size of a table nor its place on the page matters.
"""

from functools import cached_property

import numpy as np

from pagemill.layout.tables.phrases import Floats, Indices, Phrases

NEIGHBOURS = 16
PLACED_NEIGHBOURS = 14  # the rest are neighbours in the order of drawing
_BATCH = 256  # phrases; with `_REACH`, it keeps the cost of a very long page linear
_REACH = 384  # phrases before and after a batch, among which its neighbours are sought
_FAR = 1e6  # points
_BEYOND = np.array([[-_FAR, -_FAR, _FAR], [_FAR, -_FAR, _FAR]], np.float32)  # stand for no rule


class Graph:
    def __init__(self, phrases: Phrases) -> None:
        self.phrases, self.count = phrases, len(phrases.sizes)
        # These have a row for x and a row for y.
        self.starts, self.ends = phrases.boxes.T[:2].copy(), phrases.boxes.T[2:].copy()
        self.middles = (self.starts + self.ends) / 2
        self._drawn = np.argsort(phrases.orders, kind="stable")
        self._ranks = np.argsort(self._drawn)
        self._batches = [slice(at, at + _BATCH) for at in range(0, self.count, _BATCH)]

    @cached_property
    def neighbours(self) -> Indices:
        """Two to each side, three above and three below, four diagonal, and the phrases drawn
        before and after. A phrase stands in for those that it lacks."""
        placed = np.concatenate([self._nearest(batch) for batch in self._batches])
        drawn = self._drawn[np.clip(self._ranks[:, None] + [-1, 1], 0, self.count - 1)]
        return np.concatenate([placed, drawn], axis=1)

    def _nearest(self, batch: slice) -> Indices:
        own = np.arange(self.count)[batch]
        near = slice(max(batch.start - _REACH, 0), batch.stop + _REACH)
        ends = np.minimum(self.ends[:, batch, None], self.ends[:, None, near])
        gap_x, gap_y = np.maximum(self.starts[:, batch, None], self.starts[:, None, near]) - ends
        dx, dy = self.middles[:, None, near] - self.middles[:, batch, None]
        sizes = self.phrases.sizes
        is_level = gap_y < -0.3 * np.minimum(sizes[batch, None], sizes[None, near])
        is_plumb, is_off = (gap_x < 0) & ~is_level, (gap_x >= 0) & ~is_level
        across, down = gap_x + 2 * np.abs(dy), gap_y + 0.02 * np.abs(dx)
        slanted = np.abs(dy) + 0.08 * gap_x
        sides, levels = (dx < 0, dx > 0), (dy < 0, dy > 0)
        searches = [(is_level & side, across, 2) for side in sides]
        searches += [(is_plumb & level, down, 3) for level in levels]
        searches += [(is_off & side & level, slanted, 1) for level in levels for side in sides]
        found, rows = [], np.arange(len(own))
        for allowed, distances, count in searches:
            left = np.where(allowed, distances, np.float32(np.inf))
            for _ in range(count):
                best = left.argmin(axis=1)
                found.append(np.where(left[rows, best] < np.inf, best + near.start, own))
                left[rows, best] = np.inf
        return np.stack(found, axis=1)

    @cached_property
    def _rules(self) -> tuple[Floats, Floats]:
        """The nearest rules around each phrase, and whether it is underlined.

        By axis, drawn or shaded, before or after, then the rule's place, start and end, and phrase.
        """
        found = np.empty((2, 2, 2, 3, self.count), np.float32)
        underlined = np.zeros(self.count, np.float32)
        rules = self.phrases.rules
        for axis, along in ((0, 1), (1, 0)):
            crosses = rules[:, along + 2] - rules[:, along] > rules[:, axis + 2] - rules[:, axis]
            for shade in (0, 1):
                own = rules[crosses & (rules[:, 4] == shade)][:, [axis, along, along + 2]]
                own = np.concatenate([own, _BEYOND])
                place, start, end = own.T
                for batch in self._batches:
                    middle, em = self.middles[along, batch, None], self.phrases.sizes[batch, None]
                    offset = place - self.middles[axis, batch, None]
                    passes = (start - 0.2 * em < middle) & (middle < end + 0.2 * em)
                    if axis and not shade:
                        is_under = passes & (offset > 0) & (offset < 0.65 * em)
                        is_under &= start > self.starts[0, batch, None] - 0.1 * em
                        is_under &= end < self.ends[0, batch, None] + 0.1 * em
                        underlined[batch], passes = is_under.any(axis=1), passes & ~is_under
                    for side, distance in enumerate((-offset, offset)):
                        best = np.where(passes & (distance > 0), distance, np.inf).argmin(axis=1)
                        found[axis, shade, side, :, batch] = own[best].T
        return found, underlined

    @cached_property
    def phrase_features(self) -> Floats:
        sizes, (rules, underlined) = self.phrases.sizes, self._rules
        rows = [
            np.log(sizes / np.median(sizes)) * 3,
            underlined,
            np.full(self.count, self.phrases.is_scan),
        ]
        rows += [*_squashed((self.ends - self.starts) / sizes)]
        for axis, along in ((0, 1), (1, 0)):
            for before, after in rules[axis]:
                for (place, start, end), edge in ((before, self.starts), (after, self.ends)):
                    exists = np.abs(place) < _FAR
                    lengths = place - edge[axis], self.starts[along] - start, end - self.ends[along]
                    rows += [exists, *(_squashed(np.array(lengths) / sizes) * exists)]
                # How far it is off the middle between them tells how it is aligned in its cell.
                rows.append(
                    _nearness(((before[0] + after[0]) / 2 - self.middles[axis]) / sizes / 3)
                )
        return np.concatenate([np.array(rows, np.float32).T, self.phrases.looks], axis=1)

    @property
    def edges(self) -> tuple[Indices, Indices]:
        """Each phrase, paired with each of its neighbours."""
        return np.arange(self.count).repeat(NEIGHBOURS), self.neighbours.ravel()

    @cached_property
    def edge_features(self) -> Floats:
        return self.pair_features(*self.edges)

    def pair_features(self, a: Indices, b: Indices) -> Floats:
        """How each phrase of `b` lies to that of `a`, and what rules come between."""
        phrases = self.phrases
        size_a, size_b = phrases.sizes[a], phrases.sizes[b]
        em, step = (size_a + size_b) / 2, (self._ranks[b] - self._ranks[a]).astype(np.float32)
        starts, ends, middles = (
            (x.take(a, 1), x.take(b, 1)) for x in (self.starts, self.ends, self.middles)
        )
        shifts = np.concatenate([second - first for first, second in (starts, ends, middles)]) / em
        gaps = np.maximum(*starts) - np.minimum(*ends)
        shorter = np.minimum(ends[0] - starts[0], ends[1] - starts[1]) + 0.1
        rows = [*_squashed(shifts), *_nearness(shifts), *_squashed(gaps / em)]
        rows += [*np.clip(gaps / em, -0.5, 2), *np.clip(-gaps / shorter, 0, 1)]
        rows += [a == b, np.log(size_b / size_a) * 3, phrases.fonts[a] == phrases.fonts[b]]
        rows += [phrases.lines[a] == phrases.lines[b], step == 1, step == -1, _squashed(step) / 2]
        rules_a, rules_b = self._rules[0].take(a, -1), self._rules[0].take(b, -1)
        for axis, along in ((0, 1), (1, 0)):
            is_after = middles[1][axis] > middles[0][axis]
            for own, its in zip(rules_a[axis], rules_b[axis], strict=True):
                # The rule that each has on the side of the other.
                facing = np.where(is_after, own[1], own[0]), np.where(is_after, its[0], its[1])
                for (place, start, end), other in zip(facing, middles[::-1], strict=True):
                    is_between = (place > middles[0][axis]) != (place > middles[1][axis])
                    reaches = (start < other[along]) & (other[along] < end) & (end < _FAR)
                    rows += [is_between, reaches]
                rows += [np.abs(own[side, 0] - its[side, 0]) < 0.2 * em for side in (0, 1)]
                apart = _squashed(np.abs(facing[0][0] - facing[1][0]) / em)
                rows.append(np.minimum(apart, 2))
        return np.array(rows, np.float32).T


def _squashed(ems: Floats) -> Floats:
    """Fine for short lengths, and coarse for long ones."""
    return np.asarray(np.copysign(np.log1p(2 * np.abs(ems)) / 2, ems))


def _nearness(ems: Floats) -> Floats:
    """1 where two edges are flush, and next to 0 half an em away."""
    return 1 / (1 + 100 * ems * ems)
