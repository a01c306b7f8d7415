"""Matches an answer's tokens with a page's, whatever the order of their passages.

Long common runs are matched first, longest first (greedy string tiling). What lies between them is
then aligned locally, and last come short runs that make up a whole heading or cell.
"""

import heapq
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from pagemill.verify.repair.tokens import Tokenized, fold

_ANCHOR = 6  # tokens in a row, which do not match by chance
_PHRASE = 3
_MOST_COPIES = 24  # of a repeated phrase that are tried: the nearest ones
_REACH = 4  # tokens from a match, within which one more common token is no accident
_LEAST_COMMON = 1 / 3  # of the shorter side of a gap, for its common tokens to count
_MOST_FUSED = 60  # letters


class Match(NamedTuple):
    """Tokens that spell the same. The two ranges differ in length if spaces or hyphens do."""

    said: range  # in the answer
    printed: range  # on the page

    def said_for(self, printed: int) -> int:
        """The answer's token for one of the page's."""
        return self.said[min(printed - self.printed.start, len(self.said) - 1)]


class Difference(NamedTuple):
    """Unmatched tokens on both sides. `left`: the tokens just before them match."""

    said: range
    printed: range
    left: bool = False
    right: bool = False


class Alignment:
    """It owns the matches between two tokenized texts, and which tokens are still unmatched."""

    def __init__(self, answer: Tokenized, page: Tokenized, *, moves: bool = True) -> None:
        """Without `moves`, a short run matches only where it continues a long one."""
        self.answer, self.page = answer, page
        self.matches: list[Match] = []  # in the answer's order
        self.unmatched_in_answer = [True] * len(answer.keys)
        self.unmatched_on_page = [True] * len(page.keys)
        if answer.keys == page.keys and all(answer.keys):
            self._add(range(len(answer.keys)), range(len(page.keys)))
            return
        self._tile(_ANCHOR, lambda _: True)
        self._fill_gaps()
        for least in (_PHRASE, 1) if moves else ():
            self._tile(least, self._is_unit)
            self._fill_gaps()
        self._slide_gaps()

    def gaps(self) -> list[Difference]:
        """Those with tokens on both sides. The ones between two matches come first."""
        gaps = []
        said_end, printed_end = len(self.unmatched_in_answer), len(self.unmatched_on_page)
        first = Match(range(0), range(0))
        last = Match(range(said_end, said_end), range(printed_end, printed_end))
        for before, after in pairwise([first, *self.matches, last]):
            said = range(before.said.stop, after.said.start)
            following = free_run(self.unmatched_on_page, before.printed.stop, 1)
            if following.stop == after.printed.start:
                gaps.append(Difference(said, following, left=True, right=True))
            else:
                leading = free_run(self.unmatched_on_page, after.printed.start, -1)
                gaps += (
                    Difference(said, following, left=True),
                    Difference(said, leading, right=True),
                )
        gaps = [gap for gap in gaps if gap.said and gap.printed]
        return sorted(gaps, key=lambda gap: not (gap.left and gap.right))

    def _add(self, said: range, printed: range) -> None:
        """Unless any of these tokens is matched already."""
        if said and claim(self.unmatched_in_answer, said, self.unmatched_on_page, printed):
            self.matches.append(Match(said, printed))

    def _tile(self, least: int, accept: Callable[[Match], bool]) -> None:
        in_answer, on_page = self.unmatched_in_answer, self.unmatched_on_page
        queue = [(-size, abs(i - j), i, j) for i, j, size in self._common_runs(least)]
        heapq.heapify(queue)
        while queue:
            negated, distance, i, j = heapq.heappop(queue)
            size, start = -negated, 0
            free = [in_answer[i + k] and on_page[j + k] for k in range(size)]
            if all(free):
                if accept(match := Match(range(i, i + size), range(j, j + size))):
                    self._add(*match)
                continue
            for stop, is_free in enumerate([*free, False]):
                if not is_free:
                    if stop - start >= least:
                        heapq.heappush(queue, (start - stop, distance, i + start, j + start))
                    start = stop + 1
        self.matches.sort(key=lambda match: match.said.start)

    def _common_runs(self, least: int) -> Iterator[tuple[int, int, int]]:
        said = _unmatched(self.answer.symbols, self.unmatched_in_answer)
        printed = _unmatched(self.page.symbols, self.unmatched_on_page)
        places: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for j, gram in _grams(printed, least):
            places[gram].append(j)
        reached: dict[int, int] = {}  # by diagonal: where the last run on it ends
        for i, gram in _grams(said, least):
            copies = places.get(gram, [])
            first = max(bisect_left(copies, i) - _MOST_COPIES // 2, 0)
            for j in copies[first : first + _MOST_COPIES]:
                if reached.get(j - i, 0) <= i:
                    size, most = least, min(len(said) - i, len(printed) - j)
                    while size < most and said[i + size] and said[i + size] == printed[j + size]:
                        size += 1
                    reached[j - i] = i + size
                    run = self._trimmed(range(i, i + size))
                    yield run.start, j + run.start - i, len(run)

    def _trimmed(self, run: range) -> range:
        """Without a word or two of the next block, since many blocks begin or end alike."""
        first, last = (self.answer.segment_of(at).tokens for at in (run[0], run[-1]))
        if first == last:
            return run
        stray_head = first.start < run.start and first.stop - run.start < _PHRASE
        stray_tail = run.stop < last.stop and run.stop - last.start < _PHRASE
        start = first.stop if stray_head else run.start
        stop = last.start if stray_tail else run.stop
        return range(start, stop) or run

    def _is_unit(self, match: Match) -> bool:
        """Whether a short run is much of its segment on both sides, or all of it on one."""
        said = len(match.said) / len(self.answer.segment_of(match.said[0]).tokens)
        printed = len(match.said) / len(self.page.segment_of(match.printed[0]).tokens)
        if len(match.said) >= _PHRASE:
            return max(said, printed) >= 0.5 or len(match.said) > _REACH
        return min(said, printed) >= 0.5

    def _fill_gaps(self) -> None:
        for step in (self._fuse, self._align_locally, self._fuse):
            for gap in self.gaps():
                step(gap)
            self.matches.sort(key=lambda match: match.said.start)

    def _fuse(self, gap: Difference) -> None:
        """Matches "data base" with "database", and "754 600" with "754,600"."""
        for step in [1] * gap.left + [-1] * gap.right:
            said, printed = gap.said[::step], gap.printed[::step]
            while counts := _same_spelling(
                (self.answer.keys[at][::step] for at in said),
                (self.page.keys[at][::step] for at in printed),
            ):
                self._add(said[: counts[0]][::step], printed[: counts[1]][::step])
                said, printed = said[counts[0] :], printed[counts[1] :]

    def _align_locally(self, gap: Difference) -> None:
        said, printed = gap.said, gap.printed
        if not (gap.left and gap.right):
            size = min(len(said), len(printed)) + _REACH
            near = slice(size) if gap.left else slice(-size, None)
            said, printed = said[near], printed[near]
        opcodes = Levenshtein.opcodes(
            [self.answer.symbols[at] or "?" for at in said],
            [self.page.symbols[at] for at in printed],
        )
        common = [
            Match(said[code.src_start : code.src_end], printed[code.dest_start : code.dest_end])
            for code in opcodes
            if code.tag == "equal"
        ]
        if sum(len(match.said) for match in common) < _LEAST_COMMON * min(len(said), len(printed)):
            return
        i, j = (said.start, printed.start) if gap.left else (-_ANCHOR, -_ANCHOR)
        for match in common:
            if max(match.said.start - i, match.printed.start - j) <= _REACH or self._is_rare(match):
                self._add(*match)
                i, j = match.said.stop, match.printed.stop
        i, j = (said.stop, printed.stop)
        for match in reversed(common) if gap.right else ():
            if max(i - match.said.stop, j - match.printed.stop) <= _REACH or self._is_rare(match):
                self._add(*match)
                i, j = match.said.start, match.printed.start

    def _is_rare(self, match: Match) -> bool:
        """Whether it is too long to be "of the"."""
        return sum(len(self.answer.symbols[at]) for at in match.said) > _ANCHOR

    def _slide_gaps(self) -> None:
        """Of two rows or paragraphs that end alike, a whole one is missing, not a half of each."""
        for at in range(len(self.matches) - 1):
            before, after = self.matches[at : at + 2]
            if any(len(match.said) != len(match.printed) for match in (before, after)):
                continue
            said = range(before.said.stop, after.said.start)
            printed = free_run(self.unmatched_on_page, before.printed.stop, 1)
            if printed.stop != after.printed.start or bool(said) == bool(printed):
                continue
            text, gap = self.answer if said else self.page, said or printed
            free = self.unmatched_in_answer if said else self.unmatched_on_page
            shift = _best_shift(text, gap, len(before.said) - 1, len(after.said) - 1)
            self.matches[at] = Match(*(range(r.start, r.stop + shift) for r in before))
            self.matches[at + 1] = Match(*(range(r.start + shift, r.stop) for r in after))
            free[gap.start : gap.stop] = [False] * len(gap)
            free[gap.start + shift : gap.stop + shift] = [True] * len(gap)


def claim(in_answer: list[bool], said: range, on_page: list[bool], printed: range) -> bool:
    """Marks the tokens on both sides as taken, if all of them are still free."""
    own, other = slice(said.start, said.stop), slice(printed.start, printed.stop)
    if are_free := all(in_answer[own]) and all(on_page[other]):
        in_answer[own], on_page[other] = [False] * len(said), [False] * len(printed)
    return are_free


def free_run(free: list[bool], edge: int, step: int) -> range:
    """The free tokens that follow an edge or, with a step of -1, lead up to it."""
    end = edge
    while 0 <= (token := end if step > 0 else end - 1) < len(free) and free[token]:
        end += step
    return range(min(edge, end), max(edge, end))


def _unmatched(keys: list[str], free: list[bool]) -> list[str]:
    return [key if is_free else "" for key, is_free in zip(keys, free, strict=True)]


def _grams(keys: list[str], size: int) -> Iterator[tuple[int, tuple[str, ...]]]:
    grams = zip(*(keys[skip:] for skip in range(size)), strict=False)
    return ((at, gram) for at, gram in enumerate(grams) if all(gram))


def _same_spelling(said: Iterator[str], printed: Iterator[str]) -> tuple[int, int] | None:
    """The fewest keys from the start of each that spell the same."""
    spelt, counts = ["", ""], [0, 0]
    while len(spelt[0]) < _MOST_FUSED:
        side = len(spelt[0]) > len(spelt[1])
        if not (key := next(printed if side else said, "")):
            break
        spelt[side] += key
        counts[side] += 1
        if spelt[0] == spelt[1]:
            return counts[0], counts[1]
        if not (spelt[0].startswith(spelt[1]) or spelt[1].startswith(spelt[0])):
            break
    return None


def _best_shift(text: Tokenized, gap: range, most_back: int, most_on: int) -> int:
    keys, back, on = text.symbols, 0, 0
    while back < most_back and keys[gap.start - back - 1] == keys[gap.stop - back - 1]:
        back += 1
    while on < most_on and keys[gap.start + on] == keys[gap.stop + on]:
        on += 1
    return max(
        range(-back, on + 1),
        key=lambda by: (_boundary(text, gap.start + by) + _boundary(text, gap.stop + by), -abs(by)),
    )


def _boundary(text: Tokenized, token: int) -> int:
    """How strong a boundary comes before a token: a sentence's, a cell's, or a row's or block's."""
    if text.continues(token):
        return any(mark in text.lead(token) for mark in ".?!。\n")
    row = text.segment_of(token).row
    return 2 if row is not None and text.rows[row].tokens.start < token else 3


def wrong_signs(alignment: Alignment) -> Iterator[Difference]:
    """Numbers that match, but for a minus where the other side has no kind of dash."""
    answer, page = alignment.answer, alignment.page
    for match in alignment.matches:
        for i, j in zip(*match, strict=True) if len(match.said) == len(match.printed) else ():
            if answer.tokens[i].negative != page.tokens[j].negative:
                lead = page.lead(j) if answer.tokens[i].negative else answer.lead(i)
                if not fold(f"{lead}0").startswith("-"):
                    sides = i > match.said[0], i < match.said[-1]
                    yield Difference(range(i, i + 1), range(j, j + 1), *sides)


def free_runs(free: list[bool]) -> list[range]:
    runs = (list(run) for is_free, run in groupby(range(len(free)), free.__getitem__) if is_free)
    return [range(run[0], run[-1] + 1) for run in runs]


def free_pieces(text: Tokenized, free: list[bool]) -> list[range]:
    return [piece for run in free_runs(free) for piece in text.pieces(run)]
