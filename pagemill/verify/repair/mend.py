"""Checks an answer against its page, and mends it until nothing more can be put right."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pagemill.document import Block, Reading, Repair
from pagemill.errors import Junk
from pagemill.verify.repair import glance, wording
from pagemill.verify.repair.additions import check_formulas, mend_additions
from pagemill.verify.repair.case import Case
from pagemill.verify.repair.edits import Examination, apply, describe, passage_places, quoted
from pagemill.verify.repair.omissions import mend_omissions
from pagemill.verify.repair.source import source_blocks
from pagemill.verify.repair.tables import check_repeated_rows, mend_cells
from pagemill.verify.repair.tiebreak import TieBreaker
from pagemill.verify.repair.tokens import Tokenized, fold
from pagemill.verify.repair.words import mend_substitution

if TYPE_CHECKING:
    from pagemill.verify.repair.witness import Witness

_MOST_ROUNDS = 5  # an edit can bring two texts into line, and so uncover another
_MOST_REWRITTEN = 2  # a model that made up more has probably spoilt the structure too
_MOST_PLACES = 7  # where passages were mended. With more, some are likely to have gone astray
_LEAST_SHARE = 0.15  # of the page's prose, for an answer to be worth mending


def mend(reading: Reading, witness: Witness, *, repair: bool = True) -> Reading:
    """The reading with its repairs, its doubt, its agreement, and the margins that it dropped.

    Without `repair` its blocks stay as they are, and what would have been mended is a doubt.
    Raises Junk if it has too little of the page to be mended.
    """
    if (margins := glance.dropped_margins(reading.blocks, witness)) is not None:
        return replace(_with_margins(reading, margins), agreement=1.0)
    page = Tokenized(source_blocks(witness.reading))
    tie_breaker = TieBreaker(page, witness)
    blocks, repairs, rewritten, places = reading.blocks, list[Repair](), 0, 0
    unplaced: list[str] = []
    for done in range(_MOST_ROUNDS + 1):
        case = Case(blocks, page, witness, tie_breaker)
        if not done:
            _check_related(case)
        findings = _examine(case, thorough=not repair)
        if not findings.edits or not repair or done == _MOST_ROUNDS:
            break
        blocks, made = apply(blocks, findings.edits)
        repairs += made
        rewritten += findings.rewritten
        unplaced += findings.unplaced
        places += passage_places(findings.edits)
    doubts = [*findings.doubts, *(describe(edit.repair) for edit in findings.edits)]
    doubts += (f'restored text may be out of its place: "{quoted(text)}"' for text in unplaced)
    if rewritten > _MOST_REWRITTEN:
        doubts.append(
            f"the answer had words of its own in place of {rewritten} of the page's phrases"
        )
    if places > _MOST_PLACES:
        doubts.append(f"the answer needed passages mended in {places} places")
    tokens = len(case.answer.tokens) + len(page.tokens)
    return replace(
        _with_margins(reading, findings.margins),
        blocks=blocks,
        repairs=repairs,
        doubt=reading.doubt or _summary(doubts),
        agreement=round(max(1 - findings.disputed / max(tokens, 1), 0), 4),
    )


def _examine(case: Case, *, thorough: bool) -> Examination:
    mend_cells(case)
    if case.findings.edits and not thorough:  # values in the wrong cells mislead the alignment
        return case.findings
    for difference in case.comparison.substitutions:
        mend_substitution(case, difference)
    mend_omissions(case)
    mend_additions(case)
    check_formulas(case)
    check_repeated_rows(case)
    return case.findings


def _check_related(case: Case) -> None:
    page, free = case.page, case.comparison.alignment.printed_free
    passages = [
        tokens
        for tokens in (segment.tokens for segment in page.segments)
        if len(tokens) >= wording.PASSAGE and wording.is_prose(page, tokens)
        if page.block_of(tokens[0]).kind != "margin" and wording.is_literal(page, tokens)
    ]
    if free.count(False) >= _LEAST_SHARE * sum(map(len, passages)):
        return
    longest = max(passages, key=len)
    as_figure = case.has_figure and any(block.kind == "figure" for block in case.answer.blocks)
    if as_figure or fold(page.text(longest)) in case.answer.unseen:
        return
    if case.tie_breaker.shows(longest):  # else it may be the layer that is unrelated to the page
        raise Junk("the answer has little to do with the page's text")


def _with_margins(reading: Reading, dropped: Sequence[Block]) -> Reading:
    kept = fold(" ".join(reading.margins))
    new = [block for block in dropped if fold(block.text) not in kept]
    return replace(reading, margin_blocks=[*reading.margin_blocks, *new])


def _summary(doubts: list[str]) -> str:
    first, *others = dict.fromkeys(doubts) or [""]
    return f"{first} (and {len(others)} more)" if others else first
