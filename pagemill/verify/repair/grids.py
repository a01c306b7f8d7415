"""How two readings of a table differ: in a word, in where cells are cut, or in what stands where.

Right tables may be written in several ways, so only what cannot be a matter of taste counts as a
contradiction. Nothing here does I/O.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from itertools import pairwise
from operator import lt
from typing import NamedTuple

from rapidfuzz import fuzz
from rapidfuzz.distance import Indel

_MOST_MISREAD = 3  # cells. More are no longer slips, and are mended together
_ALIKE = 50  # percent
_MOST_RECUT = 0.2  # of the entries: a heading's lines, which one side has as rows


class Entry(NamedTuple):
    """A cell with something in it."""

    spelling: str
    table: int
    places: tuple[range, range]  # its rows and its columns


class Verdict(Enum):
    AGREES = auto()  # but perhaps for a misread word
    FINER = auto()  # the answer cuts up the layer's cell or table. Either may be right
    CONTRADICTS = auto()


def judge(said: Sequence[Entry], printed: Sequence[Entry]) -> Verdict:
    """Both are in the order of their rows."""
    if len({entry.table for entry in said}) > len({entry.table for entry in printed}) > 0:
        return Verdict.FINER  # tables side by side come in another order, so no more can be said
    same = _same_entries(said, printed)
    own, other = _left_over(said, same.keys()), _left_over(printed, same.values())
    if _letters(said, own) != _letters(printed, other):
        misread = dict(_misread(said, printed, same))
        if len(misread) > _MOST_MISREAD:
            return Verdict.CONTRADICTS
        same |= misread
        own, other = _left_over(said, same.keys()), _left_over(printed, same.values())
    if _letters(said, own) != _letters(printed, other):
        return Verdict.CONTRADICTS
    if any(map(lt, _cuts(said, own), _cuts(printed, other))):
        return Verdict.CONTRADICTS
    if 0 in same and not same[0] and (_opens_with_label(said) or _opens_with_label(printed)):
        del same[0]
    pairs = [(said[i], printed[j]) for i, j in same.items()]
    for axis in (0, 1):
        if _is_broken(pairs, axis) or _is_broken([(b, a) for a, b in pairs], axis, may_split=True):
            return Verdict.CONTRADICTS
    return Verdict.FINER if len(own) > _MOST_RECUT * len(said) else Verdict.AGREES


def fuses(said: Sequence[Entry], printed: Sequence[Entry]) -> bool:
    """Whether the layer has in one cell what the answer has in several.

    Short rows look just like a cell's wrapped lines, so the layer cannot be sure of that.
    """
    own, other = (Counter(entry.spelling for entry in side) for side in (said, printed))
    pieces = own - other
    for whole in other - own:
        found = [x for x in pieces for _ in range(min(pieces[x], whole.count(x)))]
        if found[1:] and 2 * sum(map(len, found)) > len(whole):
            return True
    return False


def _opens_with_label(entries: Sequence[Entry]) -> bool:
    """One alone in the corner, such as "(In millions)", may as well stand in the row below."""
    corner, *others = (entry.places for entry in entries[:2])
    return not corner[1].start and all(other[0].start > corner[0].start for other in others)


def _same_entries(said: Sequence[Entry], printed: Sequence[Entry]) -> dict[int, int]:
    """Those that are spelled alike. Equal values are told apart by their order."""
    spellings = [[entry.spelling for entry in side] for side in (said, printed)]
    same = {
        run.a + at: run.b + at
        for run in Indel.opcodes(*spellings).as_matching_blocks()
        for at in range(run.size)
    }
    moved = defaultdict(list)
    for at in reversed(_left_over(printed, same.values())):
        moved[printed[at].spelling].append(at)
    for at in _left_over(said, same.keys()):
        if others := moved[said[at].spelling]:
            same[at] = others.pop()
    return same


def _misread(
    said: Sequence[Entry], printed: Sequence[Entry], same: dict[int, int]
) -> Iterator[tuple[int, int]]:
    """Entries that follow the same entry on both sides, and look alike or are both numbers."""
    taken, other = set(same.values()), -1
    for at, entry in enumerate(said):
        other = same.get(at, other + 1)
        if at not in same and other < len(printed) and other not in taken:
            a, b = entry.spelling, printed[other].spelling
            if fuzz.ratio(a, b) >= _ALIKE or (a[0].isdigit() and b[0].isdigit()):
                taken.add(other)
                yield at, other


def _left_over(entries: Sequence[Entry], paired: Iterable[int]) -> list[int]:
    return sorted(set(range(len(entries))).difference(paired))


def _letters(entries: Sequence[Entry], chosen: list[int]) -> Counter[str]:
    return Counter("".join(entries[at].spelling for at in chosen))


def _cuts(entries: Sequence[Entry], chosen: list[int]) -> tuple[int, int]:
    """Their columns, and the numbers among them. Words over several lines may be one cell."""
    columns = {entries[at].places[1].start for at in chosen}
    return len(columns), sum(not any(map(str.isalpha, entries[at].spelling)) for at in chosen)


def _is_broken(pairs: list[tuple[Entry, Entry]], axis: int, *, may_split: bool = False) -> bool:
    """Whether neighbours in one side's rows, or columns, are apart or reversed on the other side.

    A cell that spans several says nothing of its neighbours, since how far it spans is often taste.
    """
    lines = defaultdict(list)
    for own, other in pairs:
        if len(own.places[axis]) == 1:
            lines[own.table, own.places[axis].start].append((own.places[1 - axis].start, other))
    for line in lines.values():
        for (_, a), (_, b) in pairwise(sorted(line, key=lambda each: each[0])):
            if a.table != b.table:
                is_sound = may_split
            else:
                first, second = a.places[axis], b.places[axis]
                in_line = first.start < second.stop and second.start < first.stop
                is_sound = in_line and a.places[1 - axis].start < b.places[1 - axis].start
            if not is_sound:
                return True
    return False
