"""Says which of a page's tokens each block of an answer stands for. In doubt, it says none."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import accumulate, pairwise

from rapidfuzz import fuzz

from pagemill.verify.repair.alignment import Alignment, Match, free_run, free_runs
from pagemill.verify.repair.tokens import fold

_SURE = 6  # tokens in a row, which do not match by chance
_NEAR = 4  # tokens
_DISTINCT = 4  # letters
_ALIKE, _VERY_ALIKE = 65, 80  # percent, for a formula and the glyphs that it was read from
_LEAST_FOUND = 2 / 3  # of a block's letters
_NOT_PRINTED = re.compile(r"\\(?:begin|end|label)\{[^{}]*\}(?:\{[lcr| ]+\})?|\[Figure[^\]]*\]")
_COMMAND = re.compile(r"\\([a-zA-Z]+)")
_OPERATOR = re.compile("(arc)?(sin|cos|tan|cot|sec|csc)h?|log|ln|exp|lim|m(ax|in|od)|sup|inf|det")


class Spans:
    """It owns the page's tokens that have been given to a block, and what each block lacks."""

    def __init__(self, alignment: Alignment) -> None:
        self._alignment, self._answer, self._page = alignment, alignment.answer, alignment.page
        self._free = [True] * len(self._page.keys)
        self._runs: dict[int, list[tuple[int, range]]] = defaultdict(list)  # with their place
        self._lacking: Counter[int] = Counter()  # letters
        starts = {s.block: s.tokens.start for s in reversed(self._answer.segments)}
        self._starts = [starts[block] for block in range(len(self._answer.blocks))]

    def of_blocks(self) -> dict[int, list[range]]:
        """By a block's index in the answer: runs of the page's tokens, in the answer's order."""
        matches = self._sure_matches()
        for said, printed in matches:
            if len(said) != len(printed):
                self._give(said, printed)
                continue
            for part in self._by_block(said):
                self._give(part, printed[part.start - said.start : part.stop - said.start])
        ends = (range(len(text.keys), len(text.keys)) for text in (self._answer, self._page))
        astray = [
            part
            for before, after in pairwise([Match(range(0), range(0)), *matches, Match(*ends)])
            if before.said.stop < after.said.start
            for part in self._fill(before, after)
        ]
        for part in astray:
            self._seek_anywhere(part)
        return {
            block: _joined([self._to_line_ends(run) for _, run in sorted(runs, key=lambda x: x[0])])
            for block, runs in self._runs.items()
            if self._is_mostly_found(block)
        }

    def _sure_matches(self) -> list[Match]:
        """A short match may be another copy of its words, unless it runs on from a sure one."""
        matches = self._alignment.matches
        sure = [len(match.said) >= _SURE or self._is_unique(match) for match in matches]
        links = [self._runs_on(*pair) for pair in pairwise(matches)]
        for at, linked in enumerate(links):
            sure[at + 1] |= linked and sure[at]
        for at in reversed(range(len(links))):
            sure[at] |= links[at] and sure[at + 1]
        return [match for match, is_sure in zip(matches, sure, strict=True) if is_sure]

    def _runs_on(self, before: Match, after: Match) -> bool:
        between = self._alignment.unmatched_on_page[before.printed.stop : after.printed.start]
        is_explained = len(between) <= _NEAR or before.said.stop < after.said.start
        return before.printed.stop <= after.printed.start and all(between) and is_explained

    def _is_unique(self, match: Match) -> bool:
        """Whether the page has these words only once, or only once as a line of their own."""
        keys = self._page.keys[match.printed.start : match.printed.stop]
        if match.printed == self._page.segment_of(match.printed[0]).tokens:
            return self._lines[tuple(keys)] == 1
        return sum(map(len, keys)) >= _DISTINCT and len(self._copies(keys)) == 1

    @cached_property
    def _lines(self) -> Counter[tuple[str, ...]]:
        lines = (segment.tokens for segment in self._page.segments)
        return Counter(tuple(self._page.keys[line.start : line.stop]) for line in lines)

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for at, key in enumerate(self._page.keys):
            places[key].append(at)
        return places

    def _copies(self, keys: list[str]) -> list[range]:
        starts = self._places.get(keys[0], ())
        page = self._page.keys
        return [range(at, at + len(keys)) for at in starts if page[at : at + len(keys)] == keys]

    def _fill(self, before: Match, after: Match) -> Iterator[range]:
        """Seeks formulas and misread words beside their neighbours, and yields those not found."""
        parts = self._answer.pieces(range(before.said.stop, after.said.start))
        following = free_run(self._free, before.printed.stop, 1)
        leading = free_run(self._free, after.printed.start, -1)
        spellings = [self._spelling(part) for part in parts]
        is_alone = len(parts) == 1 and following == leading
        if not is_alone or len(following) > _NEAR + len(spellings[0]):
            reach = _NEAR + sum(map(len, spellings))  # a token has a letter at least
            following = following[: reach if before.said else 0]
            leading = leading[-reach if after.said else len(leading) :]
            is_alone = False
        for part, spelt in zip(parts, spellings, strict=True):
            if is_alone and fuzz.ratio(spelt, self._page.spelling_of(following)) >= _ALIKE:
                self._give(part, following)
            elif found := self._search(spelt, following) or self._search(spelt, leading):
                self._give(part, found)
                following, leading = (
                    range(found.stop, run.stop) if found.start in run else run
                    for run in (following, leading)
                )
            else:
                yield part

    def _seek_anywhere(self, part: range) -> None:
        """A formula or a cell may be drawn far from its neighbours. Only one place may fit."""
        spelt, keys = self._spelling(part), self._answer.keys[part.start : part.stop]
        found = []
        if not all(keys) and len(spelt) > _DISTINCT:
            runs = free_runs(self._free)
            found = [place for run in runs if (place := self._search(spelt, run, _VERY_ALIKE))]
        elif self._answer.in_cell(part[0]):
            found = [copy for copy in self._copies(keys) if all(self._free[copy.start : copy.stop])]
        if len(found) == 1:
            self._give(part, found[0])
        else:
            self._lacking[self._block_of(part)] += len(spelt)

    def _search(self, spelt: str, run: range, likeness: int = _ALIKE) -> range | None:
        printed = self._page.spelling_of(run)
        if min(len(spelt), len(printed)) < _DISTINCT or 2 * len(printed) < len(spelt):
            return None
        found = fuzz.partial_ratio_alignment(spelt, printed, score_cutoff=likeness)
        if not found:
            return None
        ends = list(accumulate(len(self._page.keys[at]) for at in run))
        return run[bisect_right(ends, found.dest_start) : bisect_left(ends, found.dest_end) + 1]

    def _spelling(self, said: range) -> str:
        """Its letters and digits, with those that its LaTeX prints."""
        return "".join(self._answer.keys[at] or _glyphs(self._answer.source(at)) for at in said)

    def _give(self, said: range, printed: range) -> None:
        if printed:
            self._runs[self._block_of(said)].append((said.start, printed))
            self._free[printed.start : printed.stop] = [False] * len(printed)

    def _to_line_ends(self, run: range) -> range:
        """With a few tokens that no block has, such as a list's number or an equation's."""
        start = self._page.segment_of(run[0]).tokens.start
        stop = self._page.segment_of(run[-1]).tokens.stop
        head, tail = self._free[start : run.start], self._free[run.stop : stop]
        return range(
            start if len(head) <= _NEAR and all(head) else run.start,
            stop if len(tail) <= _NEAR and all(tail) else run.stop,
        )

    def _is_mostly_found(self, block: int) -> bool:
        if not (lacking := self._lacking[block]):
            return True
        found = sum(len(self._page.spelling_of(run)) for _, run in self._runs[block])
        return found >= _LEAST_FOUND * (found + lacking)

    def _block_of(self, said: range) -> int:
        return self._answer.segment_of(said[0]).block

    def _by_block(self, said: range) -> Iterator[range]:
        starts = self._starts
        cuts = starts[bisect_right(starts, said.start) : bisect_left(starts, said.stop)]
        return (range(a, b) for a, b in pairwise([said.start, *cuts, said.stop]) if a < b)


def _joined(runs: list[range]) -> list[range]:
    joined = runs[:1]
    for run in runs[1:]:
        if joined[-1].start <= run.start <= joined[-1].stop:
            joined[-1] = range(joined[-1].start, max(run.stop, joined[-1].stop))
        else:
            joined.append(run)
    return joined


def _glyphs(latex: str) -> str:
    return fold(_COMMAND.sub(_command_glyphs, _NOT_PRINTED.sub("", latex)).replace("-", ""))


def _command_glyphs(command: re.Match[str]) -> str:
    name = command[1].removeprefix("var").replace("ambda", "amda")  # as Unicode spells it
    with suppress(KeyError):
        return unicodedata.lookup(f"GREEK SMALL LETTER {name}")
    return name if _OPERATOR.fullmatch(name) else " "
