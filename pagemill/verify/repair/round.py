"""One round of checking: an answer, its page, how they differ, and what is to be done about it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress
from typing import NamedTuple

from msgspec.structs import replace
from rapidfuzz import fuzz, process

from pagemill.document import Block, BoundingBox, Doubt, Repair
from pagemill.verify.repair.alignment import (
    Alignment,
    Difference,
    Match,
    claim,
    free_pieces,
    wrong_signs,
)
from pagemill.verify.repair.edits import Edit, Insertion, block_of, doubt_about
from pagemill.verify.repair.reference import LayerReference
from pagemill.verify.repair.tiebreak import TieBreaker
from pagemill.verify.repair.tokens import Tokenized, fold
from pagemill.verify.tally import Tally

_NO_TOKENS = range(0)
_SIMILAR = 55  # percent, for two phrases in the same place to be readings of one
_SIMILAR_ANYWHERE = 75
_DISTINCT = 16  # letters, which do not come twice by chance
_ELSEWHERE = 0.7  # of a phrase's letters
_LEAST_FIGURE = 0.015  # of the page's area; what is smaller is a logo or an icon
_DESCRIPTION = re.compile(
    r"\W*(?:(?:The|This|An?) )?(?:\w+ )?"
    r"(?:figure|image|photo\w*|picture|diagram|chart|graph|plot|logo|description)"
    r"(?: (?:shows|showing|depicts|illustrates|of)\b|[*_]*:)",
    re.IGNORECASE,
)


class Finding(NamedTuple):
    """A doubt whose box is still to be sought, which is worth doing only in the last round."""

    doubt: Doubt
    printed: range  # the page's tokens that it is about


class RepairRound:
    """Each unmatched token is open until one of the checks, in their order, settles it.

    `said` is always a range of the answer's tokens, and `printed` one of the page's.
    """

    def __init__(
        self, blocks: Sequence[Block], reference: LayerReference, tie_breaker: TieBreaker
    ) -> None:
        self.answer, self.page = Tokenized(blocks), reference.page
        self.reference, self.tie_breaker = reference, tie_breaker
        self.alignment = Alignment(self.answer, self.page)
        self._unmatched_in_answer = list(self.alignment.unmatched_in_answer)
        self._unmatched_on_page = list(self.alignment.unmatched_on_page)
        self._settled: set[int] = set()  # the answer's tokens

        self.edits: list[Edit] = []
        self.doubts: list[Finding] = []
        self.unmended: list[Finding] = []  # the doubts, if no edit is made
        self.margins: list[Block] = []  # that the answer lacks
        self.rewritten = 0  # phrases that the answer has in words of its own
        self.carried: list[Finding] = []  # the doubts that come with the edits
        self.tally = Tally()
        self.disputed = 0  # tokens, on both sides, that an edit or a doubt is about

    def settle(self, said: range, printed: range) -> None:
        """These tokens have been compared, and no later check is to look at them."""
        self._settled.update(said)
        self._unmatched_in_answer[said.start : said.stop] = [False] * len(said)
        self._unmatched_on_page[printed.start : printed.stop] = [False] * len(printed)

    def is_open(self, printed: int) -> bool:
        return self._unmatched_on_page[printed]

    def open_in_answer(self) -> list[range]:
        """What is neither matched nor settled. Each range lies within one segment."""
        return free_pieces(self.answer, self._unmatched_in_answer)

    def open_on_page(self) -> list[range]:
        return free_pieces(self.page, self._unmatched_on_page)

    def take_substitutions(self) -> list[Difference]:
        """Settles and gives the open tokens that stand in each other's place."""
        found = [x for x in wrong_signs(self.alignment) if x.said[0] not in self._settled]
        in_place = (each for gap in self.alignment.gaps() for each in self._in_place(gap))
        found += filter(self._take, in_place)
        return found + list(filter(self._take, self._whole_segment_pairs()))

    def edit(
        self, edit: Edit, tokens: int, printed: range = _NO_TOKENS, box: BoundingBox | None = None
    ) -> None:
        doubt = doubt_about(edit.repair, None if isinstance(edit, Insertion) else block_of(edit))
        self.edits.append(edit)
        self.tally.count(edit.repair)
        self.unmended.append(Finding(replace(doubt, box=box), printed))
        self.disputed += tokens

    def carry(self, doubts: Iterable[Doubt], printed: range = _NO_TOKENS) -> None:
        """For doubts about what an edit brings in, which the next round could not see."""
        self.carried += (Finding(doubt, printed) for doubt in doubts)

    def add_doubt(self, doubt: Doubt, tokens: int, printed: range = _NO_TOKENS) -> None:
        self.doubts.append(Finding(doubt, printed))
        self.disputed += tokens

    def doubt(self, said: range = _NO_TOKENS, printed: range = _NO_TOKENS) -> None:
        """Records a difference that cannot be put right."""
        repair = Repair(self.answer.text(said), self.page.text(printed))
        block = self.answer.segment_of(said[0]).block if said else None
        tokens = sum(bool(self.answer.keys[at]) for at in said) + len(printed)
        self.tally.count(repair)
        self.add_doubt(doubt_about(repair, block), tokens, printed)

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

    def is_said_elsewhere(self, printed: range, besides: range = _NO_TOKENS) -> bool:
        """Whether the answer has these words out of order, or inside a formula or a figure."""
        spare = self._spare_said - Counter(self.answer.keys[at] for at in besides)
        return _is_elsewhere(self.page, printed, self.answer, spare)

    def is_printed_elsewhere(self, said: range, besides: range = _NO_TOKENS) -> bool:
        spare = self._spare_printed - Counter(self.page.keys[at] for at in besides)
        return _is_elsewhere(self.answer, said, self.page, spare)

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

    def may_show_more(self, said: range) -> bool:
        """Whether the page may show these words, or what they describe, outside its layer."""
        if self.reference.is_scan or self.has_figure or self.is_description(said):
            return True
        return len(fold(self.answer.text(said))) <= self.reference.unread.most

    def is_description(self, said: range) -> bool:
        block = self.answer.block_of(said[0])
        return block.kind == "caption" or bool(_DESCRIPTION.match(block.text))

    def crowds_cell(self, printed: range, replaced: int) -> bool:
        """Whether these tokens may be the values of other cells, which layout has run together."""
        numbers = sum(self.page.tokens[at].is_number for at in printed)
        return numbers > replaced and not self.page.is_prose(printed)

    def is_marker(self, said: int) -> bool:
        """Whether the token numbers a list's item."""
        block = self.answer.block_of(said)
        return self.answer.tokens[said].start < len(block.markdown) - len(block.text)

    @cached_property
    def segment_spellings(self) -> set[str]:
        return {fold(self.answer.text(segment.tokens)) for segment in self.answer.segments}

    @cached_property
    def has_figure(self) -> bool:
        return sum(box.area for box in self.reference.graphics) >= _LEAST_FIGURE

    @cached_property
    def _page_keys(self) -> set[str]:
        return set(self.page.keys)

    @cached_property
    def _spare_said(self) -> Counter[str]:
        return Counter(compress(self.answer.keys, self.alignment.unmatched_in_answer))

    @cached_property
    def _spare_printed(self) -> Counter[str]:
        """By the layer as it came too, in case layout lost or fused some words."""
        matched = Counter(self.answer.keys) - self._spare_said
        unmatched = Counter(compress(self.page.keys, self.alignment.unmatched_on_page))
        return unmatched | (Counter(self.reference.drawn.keys) - matched)

    def _in_place(self, gap: Difference) -> Iterator[Difference]:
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
        if alone and self.answer.in_cell(said[0][0]) and self.page.in_cell(printed[0][0]):
            yield gap

    def _belong_together(self, said: range, printed: range, *, left: bool) -> bool:
        """Whether both run on from the match beside them, or else look alike."""
        edges = (said.start, printed.start) if left else (said.stop, printed.stop)
        run_on = self.answer.continues(edges[0]) and self.page.continues(edges[1])
        return run_on or self.similarity(said, printed) >= _SIMILAR

    def _whole_segment_pairs(self) -> Iterator[Difference]:
        """Pairs whole headings, cells and paragraphs that are both misread and out of order."""
        said_wholes = _whole_segments(self.answer, self._unmatched_in_answer)
        printed_wholes = _whole_segments(self.page, self._unmatched_on_page)
        for said, spelling in said_wholes.items():
            if any(map(str.isalpha, spelling)) and (
                best := process.extractOne(
                    spelling, printed_wholes, scorer=fuzz.ratio, score_cutoff=_SIMILAR_ANYWHERE
                )
            ):
                yield Difference(said, best[2])
                del printed_wholes[best[2]]

    def _take(self, difference: Difference) -> bool:
        said, printed, _, _ = difference
        return claim(self._unmatched_in_answer, said, self._unmatched_on_page, printed)


def _whole_segments(text: Tokenized, free: list[bool]) -> dict[range, str]:
    pieces = free_pieces(text, free)
    return {x: fold(text.text(x)) for x in pieces if x == text.segment_of(x[0]).tokens}


def _is_elsewhere(text: Tokenized, span: range, other: Tokenized, spare: Counter[str]) -> bool:
    """Whether the other side has these words to spare, or their letters as often, however cut."""
    own = text.spelling_of(span)
    found = sum(
        len(key) * (count if key in other.opaque_spelling else min(count, spare[key]))
        for key, count in Counter(text.keys[at] for at in span).items()
    )
    if found >= _ELSEWHERE * len(own):
        return True
    return len(own) >= _DISTINCT and other.spelling.count(own) >= text.spelling.count(own)
