"""One round of checking: an answer, its page, how they compare, and what has been found."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from pagemill.document import Block
from pagemill.verify.repair import wording
from pagemill.verify.repair.differences import Comparison
from pagemill.verify.repair.edits import Examination
from pagemill.verify.repair.tiebreak import TieBreaker
from pagemill.verify.repair.tokens import Tokenized, fold

if TYPE_CHECKING:
    from pagemill.verify.repair.witness import Witness

_LEAST_FIGURE = 0.015  # of the page's area; what is smaller is a logo or an icon
_DESCRIPTION = re.compile(
    r"\W*(?:(?:The|This|An?) )?(?:\w+ )?"
    r"(?:figure|image|photo\w*|picture|diagram|chart|graph|plot|logo|description)"
    r"(?: (?:shows|showing|depicts|illustrates|of)\b|[*_]*:)",
    re.IGNORECASE,
)


class Case:
    def __init__(
        self, blocks: Sequence[Block], page: Tokenized, witness: Witness, tie_breaker: TieBreaker
    ) -> None:
        self.answer, self.page = Tokenized(blocks), page
        self.witness, self.tie_breaker = witness, tie_breaker
        self.comparison = Comparison(self.answer, page, Counter(witness.drawn.keys))
        self.findings = Examination()

    def may_show_more(self, said: range) -> bool:
        """Whether the page may show these words, or what they describe, outside its layer."""
        if self.witness.is_scan or self.has_figure or self.is_description(said):
            return True
        return len(fold(self.answer.text(said))) <= self.witness.unread.most

    def is_description(self, said: range) -> bool:
        block = self.answer.block_of(said[0])
        return block.kind == "caption" or bool(_DESCRIPTION.match(block.text))

    def crowds_cell(self, printed: range, replaced: int) -> bool:
        """Whether these tokens may be the values of other cells, which layout has run together."""
        numbers = sum(self.page.tokens[at].is_number for at in printed)
        return numbers > replaced and not wording.is_prose(self.page, printed)

    def is_marker(self, said: int) -> bool:
        """Whether the token numbers a list's item."""
        block = self.answer.block_of(said)
        return self.answer.tokens[said].start < len(block.markdown) - len(block.text)

    @cached_property
    def segment_spellings(self) -> set[str]:
        return {fold(self.answer.text(segment.tokens)) for segment in self.answer.segments}

    @cached_property
    def has_figure(self) -> bool:
        areas = ((box.x1 - box.x0) * (box.y1 - box.y0) for box in self.witness.graphics)
        return sum(areas) >= _LEAST_FIGURE
