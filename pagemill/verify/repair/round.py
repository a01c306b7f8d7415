"""One round of checking: an answer, its page, how they compare, and what has been found."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from pagemill.document import Block, Repair
from pagemill.verify.repair.alignment import Comparison
from pagemill.verify.repair.edits import NO_TOKENS, Findings, doubt_about
from pagemill.verify.repair.reference import LayerReference
from pagemill.verify.repair.tiebreak import TieBreaker
from pagemill.verify.repair.tokens import Tokenized, fold

_LEAST_FIGURE = 0.015  # of the page's area; what is smaller is a logo or an icon
_DESCRIPTION = re.compile(
    r"\W*(?:(?:The|This|An?) )?(?:\w+ )?"
    r"(?:figure|image|photo\w*|picture|diagram|chart|graph|plot|logo|description)"
    r"(?: (?:shows|showing|depicts|illustrates|of)\b|[*_]*:)",
    re.IGNORECASE,
)


class RepairRound:
    """`said` is always a range of the answer's tokens, and `printed` one of the page's."""

    def __init__(
        self, blocks: Sequence[Block], reference: LayerReference, tie_breaker: TieBreaker
    ) -> None:
        self.answer, self.page = Tokenized(blocks), reference.page
        self.reference, self.tie_breaker = reference, tie_breaker
        self.comparison = Comparison(self.answer, self.page, Counter(reference.drawn.keys))
        self.findings = Findings()

    def doubt(self, said: range = NO_TOKENS, printed: range = NO_TOKENS) -> None:
        """Records a difference that cannot be put right."""
        repair = Repair(self.answer.text(said), self.page.text(printed))
        block = self.answer.segment_of(said[0]).block if said else None
        tokens = sum(bool(self.answer.keys[at]) for at in said) + len(printed)
        self.findings.doubt(doubt_about(repair, block), tokens, printed)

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
