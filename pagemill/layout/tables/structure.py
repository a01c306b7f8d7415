"""Makes the likeliest grid of a table's phrases. Rows and columns are found alike, as tracks."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from pagemill.layout.tables.network import (
    IN_HEADER,
    SAME_CELL,
    SHARE_COLUMN,
    SHARE_ROW,
    SPANS_COLUMNS,
    SPANS_ROWS,
)
from pagemill.layout.tables.odds import Odds
from pagemill.layout.tables.phrases import Floats

_SPANS, _SHARES = (SPANS_COLUMNS, SPANS_ROWS), (SHARE_COLUMN, SHARE_ROW)  # by axis
_LONGEST_SPAN = 40  # tracks, to either side of a cell's text

Group = list[int]  # of phrases
Place = tuple[int, int]  # a column and a row


@dataclass(slots=True, eq=False)
class Slot:
    """A cell: its phrases, its columns and its rows."""

    phrases: Group
    tracks: list[range]


def find_slots(members: Group, odds: Odds) -> list[Slot]:
    groups = odds.groups(members, SAME_CELL)
    votes = [_votes(groups, axis, odds) for axis in (0, 1)]
    # A cell that spans nothing is wherever its phrases' tracks cross, whatever its group was.
    grid: dict[Place, Slot] = {}
    wishes: dict[Slot, list[dict[int, float]]] = {}
    for group in sorted(
        groups, key=lambda group: len(votes[0][group[0]]) * len(votes[1][group[0]])
    ):
        for phrase in group:
            columns, rows = wished = [votes[0][phrase], votes[1][phrase]]
            places = sorted(product(columns, rows), key=lambda x: -columns[x[0]] - rows[x[1]])
            own = (x for x in places if x not in grid or grid[x].phrases[0] in group)
            column, row = home = next(own, places[0])
            if home not in grid:
                grid[home] = Slot([], [range(column, column + 1), range(row, row + 1)])
                wishes[grid[home]] = wished
            grid[home].phrases.append(phrase)
    _grow(wishes, grid)
    return list(wishes)


def _votes(groups: list[Group], axis: int, odds: Odds) -> dict[int, dict[int, float]]:
    """For each phrase, the tracks that it belongs in, with the odds of each."""
    spanning = [x for x in groups if odds.phrases[x, _SPANS[axis]].sum() > 0]
    single = {phrase for x in groups for phrase in x} - {phrase for x in spanning for phrase in x}
    tracks = _tracks(sorted(single), axis, odds)
    asked = list(_ask(spanning, tracks, axis, odds))
    if strays := [x for x, own in zip(spanning, asked, strict=True) if not own]:
        spanning = [x for x in spanning if x not in strays]
        tracks = _tracks(sorted(single.union(*strays)), axis, odds)
        asked = list(_ask(spanning, tracks, axis, odds, at_least_one=True))
    votes = {phrase: {at: 0.0} for at, track in enumerate(tracks) for phrase in track}
    return votes | {phrase: own for x, own in zip(spanning, asked, strict=True) for phrase in x}


def _tracks(members: Group, axis: int, odds: Odds) -> list[Group]:
    """In order. Parts of one track that have no neighbours in one another are joined."""
    groups = odds.groups(members, _SHARES[axis])
    groups.sort(key=lambda group: _middle(group, axis, odds))
    tracks = groups[:1]
    for group, shared in zip(
        groups[1:], odds.between([*pairwise(groups)], _SHARES[axis]), strict=True
    ):
        if shared > 0 and not _are_rivals(tracks[-1], group, axis, odds):
            tracks[-1] = tracks[-1] + group
        else:
            tracks.append(group)
    return tracks


def _are_rivals(first: Group, second: Group, axis: int, odds: Odds) -> bool:
    """Whether their neighbours have already voted them apart."""
    sides = np.zeros(odds.graph.count, int)
    sides[first], sides[second] = 1, -1
    return bool(odds.pairs[sides[odds.a] * sides[odds.b] < 0, _SHARES[axis]].sum() < 0)


def _middle(group: Group, axis: int, odds: Odds) -> float:
    return float(odds.graph.middles[axis, group].mean())


def _ask(
    groups: list[Group], tracks: list[Group], axis: int, odds: Odds, *, at_least_one: bool = False
) -> Iterator[dict[int, float]]:
    """The run of tracks that each spanning cell is likeliest to cover, if any is likely."""
    middles = [_middle(track, axis, odds) for track in tracks]
    homes = np.searchsorted(middles, [_middle(group, axis, odds) for group in groups]).tolist()
    near = [range(max(at - _LONGEST_SPAN, 0), min(at + _LONGEST_SPAN, len(tracks))) for at in homes]
    couples = [(x, tracks[at]) for x, own in zip(groups, near, strict=True) for at in own]
    answers = iter(odds.between(couples, _SHARES[axis]).tolist())
    for home, own in zip(homes, near, strict=True):
        votes = {at: next(answers) for at in own}
        best = max(
            (at for at in own if abs(at + 0.5 - home) < 2), key=votes.__getitem__, default=None
        )
        if best is None or (votes[best] < 0 and not at_least_one):
            yield {}
            continue
        before = _best_prefix(np.array([votes[at] for at in range(best - 1, own.start - 1, -1)]))
        after = _best_prefix(np.array([votes[at] for at in range(best + 1, own.stop)]))
        yield {at: votes[at] for at in range(best - before, best + after + 1)}


def _best_prefix(odds: Floats) -> int:
    """How many of them, from the first on, have the highest sum."""
    return int(np.concatenate([[0], odds.cumsum()]).argmax())


def _grow(wishes: dict[Slot, list[dict[int, float]]], grid: dict[Place, Slot]) -> None:
    """Cells take free places a track at a time, the surest first, so that no two overlap."""
    growing = [slot for slot, (columns, rows) in wishes.items() if len(columns) * len(rows) > 1]
    while growing:
        steps = [
            (wishes[slot][axis][at], slot, axis, at)
            for slot, axis in product(dict.fromkeys(growing), (0, 1))
            for at in (slot.tracks[axis].start - 1, slot.tracks[axis].stop)
            if at in wishes[slot][axis]
        ]
        growing = []
        for _, slot, axis, at in sorted(steps, key=lambda step: -step[0]):
            places = [(other, at) if axis else (at, other) for other in slot.tracks[1 - axis]]
            if grid.keys().isdisjoint(places):
                grid.update(dict.fromkeys(places, slot))
                own = slot.tracks[axis]
                slot.tracks[axis] = range(min(own.start, at), max(own.stop, at + 1))
                growing.append(slot)


def header_rows(slots: list[Slot], odds: Odds) -> int:
    votes = np.zeros(max(slot.tracks[1].stop for slot in slots), np.float32)
    for slot in slots:
        votes[slot.tracks[1].start] += odds.phrases[slot.phrases, IN_HEADER].sum()
    return _best_prefix(votes)
