"""Turns an alignment into differences: a phrase for a phrase, an omission, or an addition."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import compress, groupby
from typing import NamedTuple

from rapidfuzz import fuzz, process

from pagemill.verify.repair.alignment import Alignment, Gap, Match
from pagemill.verify.repair.tokens import Tokenized, fold

_SIMILAR = 55  # percent, for two phrases in the same place to be readings of one
_SIMILAR_ANYWHERE = 75
_DISTINCT = 16  # letters, which do not come twice by chance
_ELSEWHERE = 0.7  # of a phrase's letters


class Difference(NamedTuple):
    """Each range lies within one segment. `left`: the tokens just before the two match."""

    said: range
    printed: range
    left: bool = False
    right: bool = False


class Comparison:
    """An answer beside its page. Every unmatched token is in exactly one of the three lists."""

    def __init__(self, answer: Tokenized, page: Tokenized, drawn: Counter[str]) -> None:
        """`drawn` counts the keys of the layer as it came, in case layout lost or fused some."""
        self.answer, self.page, self._drawn = answer, page, drawn
        self.alignment = Alignment(answer, page)
        self._said_free = list(self.alignment.said_free)
        self._printed_free = list(self.alignment.printed_free)
        self.substitutions: list[Difference] = list(wrong_signs(self.alignment))
        gaps = [gap for gap in self.alignment.gaps() if gap.said and gap.printed]
        for gap in sorted(gaps, key=lambda gap: not (gap.left and gap.right)):
            for difference in self._in_place(gap):
                self._take(difference)
        self._pair_segments()
        self.additions = free_pieces(answer, self._said_free)
        self.omissions = free_pieces(page, self._printed_free)

    @cached_property
    def match_of_said(self) -> dict[int, Match]:
        return {at: match for match in self.alignment.matches for at in match.said}

    @cached_property
    def match_of_printed(self) -> dict[int, Match]:
        return {at: match for match in self.alignment.matches for at in match.printed}

    @cached_property
    def body_matches(self) -> list[Match]:
        """In the page's order, without those in its margins."""
        matches = sorted(self.alignment.matches, key=lambda match: match.printed.start)
        return [match for match in matches if self.page.block_of(match.printed[0]).kind != "margin"]

    def is_said_elsewhere(self, printed: range, besides: range = range(0)) -> bool:
        """Whether the answer has these words out of order, or inside a formula or a figure."""
        spare = self._spare_said - Counter(self.answer.keys[at] for at in besides)
        return _is_among(self.page, printed, spare, self.answer.unseen) or _is_as_common(
            self.page, printed, self.answer
        )

    def is_printed_elsewhere(self, said: range, besides: range = range(0)) -> bool:
        spare = self._spare_printed - Counter(self.page.keys[at] for at in besides)
        return _is_among(self.answer, said, spare, self.page.unseen) or _is_as_common(
            self.answer, said, self.page
        )

    def is_on_page(self, said: int) -> bool:
        return self.answer.keys[said] in self._page_keys

    def is_inside(self, difference: Difference) -> bool:
        """Whether matching words stand on both sides of it, in one segment of each text."""
        sides = (self.answer, difference.said), (self.page, difference.printed)
        return (difference.left and difference.right) and all(
            text.continues(span.start) and text.continues(span.stop) for text, span in sides
        )

    def are_numbers(self, said: range, printed: range) -> bool:
        tokens = [*(self.answer.tokens[i] for i in said), *(self.page.tokens[j] for j in printed)]
        return all(token.is_number for token in tokens)

    def similarity(self, said: range, printed: range) -> float:
        return fuzz.ratio(fold(self.answer.text(said)), fold(self.page.text(printed)))

    @cached_property
    def _page_keys(self) -> set[str]:
        return set(self.page.keys)

    @cached_property
    def _spare_said(self) -> Counter[str]:
        return _spare(self.answer.keys, self.alignment.said_free)

    @cached_property
    def _spare_printed(self) -> Counter[str]:
        matched = Counter(self.answer.keys) - self._spare_said
        return _spare(self.page.keys, self.alignment.printed_free) | (self._drawn - matched)

    def _in_place(self, gap: Gap) -> Iterator[Difference]:
        said, printed = self.answer.pieces(gap.said), self.page.pieces(gap.printed)
        closed = gap.left and gap.right
        if closed and len(gap.said) == len(gap.printed) and self.are_numbers(gap.said, gap.printed):
            for at in range(len(gap.said)):
                one = slice(at, at + 1)
                yield Difference(gap.said[one], gap.printed[one], at == 0, at == len(gap.said) - 1)
            return
        alone = closed and len(said) == len(printed) == 1
        if gap.left and self._belong_together(said[0], printed[0], left=True):
            yield Difference(said[0], printed[0], True, alone)
        if gap.right and self._belong_together(said[-1], printed[-1], left=False):
            yield Difference(said[-1], printed[-1], alone, True)
        if alone and self._are_cells(said[0], printed[0]):
            yield Difference(*gap)

    def _are_cells(self, said: range, printed: range) -> bool:
        rows = self.answer.segment_of(said[0]).row, self.page.segment_of(printed[0]).row
        return None not in rows

    def _belong_together(self, said: range, printed: range, *, left: bool) -> bool:
        """Whether both run on from the match beside them, or else look alike."""
        edges = (said.start, printed.start) if left else (said.stop, printed.stop)
        run_on = self.answer.continues(edges[0]) and self.page.continues(edges[1])
        return run_on or self.similarity(said, printed) >= _SIMILAR

    def _pair_segments(self) -> None:
        """Pairs whole headings, cells and paragraphs that are both misread and out of order."""
        wholes = [
            {piece: fold(text.text(piece)) for piece in free_pieces(text, free)
             if piece == text.segment_of(piece[0]).tokens}
            for text, free in ((self.answer, self._said_free), (self.page, self._printed_free))
        ]  # fmt: skip
        for said, spelling in wholes[0].items():
            if any(map(str.isalpha, spelling)) and (
                best := process.extractOne(
                    spelling, wholes[1], scorer=fuzz.ratio, score_cutoff=_SIMILAR_ANYWHERE
                )
            ):
                self._take(Difference(said, best[2]))
                del wholes[1][best[2]]

    def _take(self, difference: Difference) -> None:
        said, printed = (slice(span.start, span.stop) for span in difference[:2])
        if all(self._said_free[said]) and all(self._printed_free[printed]):
            self.substitutions.append(difference)
            self._said_free[said] = [False] * len(difference.said)
            self._printed_free[printed] = [False] * len(difference.printed)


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


def _spare(keys: list[str], free: list[bool]) -> Counter[str]:
    return Counter(compress(keys, free))


def _is_as_common(text: Tokenized, span: range, other: Tokenized) -> bool:
    """Whether the other side has these letters as often, however it cuts them into words."""
    own = "".join(text.keys[span.start : span.stop])
    return len(own) >= _DISTINCT and other.spelling.count(own) >= text.spelling.count(own)


def _is_among(text: Tokenized, span: range, spare: Counter[str], unseen: str) -> bool:
    wanted = Counter(text.keys[at] for at in span)
    found = sum(
        len(key) * (count if key in unseen else min(count, spare[key]))
        for key, count in wanted.items()
    )
    return found >= _ELSEWHERE * sum(len(key) * count for key, count in wanted.items())
