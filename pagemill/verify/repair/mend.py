"""Checks an answer against its page, and mends it until nothing more can be put right."""

from collections.abc import Sequence

from msgspec.structs import replace

from pagemill.document import Block, BoundingBox, Doubt, Reading, Repair
from pagemill.errors import Junk
from pagemill.verify.repair.additions import check_formulas, mend_additions
from pagemill.verify.repair.alignment import free_pieces, wrong_signs
from pagemill.verify.repair.edits import apply, passage_places
from pagemill.verify.repair.formulas import mend_formulas
from pagemill.verify.repair.omissions import mend_omissions
from pagemill.verify.repair.reference import LayerReference
from pagemill.verify.repair.round import Finding, RepairRound
from pagemill.verify.repair.substitutions import mend_substitution
from pagemill.verify.repair.tables import mend_tables
from pagemill.verify.repair.tiebreak import TieBreaker
from pagemill.verify.repair.tokens import Tokenized, fold
from pagemill.verify.tally import Tally

_MOST_ROUNDS = 8  # an edit can bring two texts into line, and so uncover another
_MOST_REWRITTEN = 2  # a model that made up more has probably spoilt the structure too
_MOST_PLACES = 7  # where passages were mended. With more, some are likely to have gone astray
_LEAST_SHARE = 0.15  # of the page's prose, for an answer to be worth mending

_LEAST_ROWS = 3
_EDGE = 0.09  # of the page's height
_APART = 0.022  # of the page's height: more than from one line to the next


def mend(reading: Reading, reference: LayerReference, *, repair: bool = True) -> Reading:
    """The reading with its repairs, its doubts, its agreement, and the margins that it dropped.

    Without `repair` its blocks stay as they are, and what would have been mended is a doubt.
    Raises Junk if it has too little of the page to be mended.
    """
    if (margins := _fast_path(reading.blocks, reference)) is not None:
        return replace(_with_margins(reading, margins), agreement=1.0)
    page, tie_breaker = reference.page, TieBreaker(reference)
    blocks, repairs, rewritten, places = reading.blocks, list[Repair](), 0, 0
    carried: list[Finding] = []
    for done in range(_MOST_ROUNDS + 1):
        round_ = RepairRound(blocks, reference, tie_breaker)
        if not done:
            _check_related(round_)
        _examine(round_, thorough=not repair)
        if not round_.edits or not repair or done == _MOST_ROUNDS:
            break
        blocks, made = apply(blocks, round_.edits)
        repairs += made
        rewritten += round_.rewritten
        carried += round_.carried
        places += passage_places(round_.edits)
    found = [*round_.doubts, *round_.unmended, *carried]
    doubts = [_with_box(finding, round_) for finding in found]
    if rewritten > _MOST_REWRITTEN:
        reason = f"the answer had words of its own in place of {rewritten} of the page's phrases"
        doubts.append(Doubt("repairs", reason))
    if places > _MOST_PLACES:
        doubts.append(Doubt("repairs", f"the answer needed passages mended in {places} places"))
    tokens = len(round_.answer.tokens) + len(page.tokens)
    return replace(
        _with_margins(reading, round_.margins),
        blocks=blocks,
        repairs=repairs,
        doubts=[*reading.doubts, *doubts],
        agreement=round(max(1 - round_.disputed / max(tokens, 1), 0), 4),
    )


def tally(blocks: Sequence[Block], reference: LayerReference) -> Tally:
    """All that `mend` would repair or doubt in these blocks, in figures."""
    page = reference.page
    round_ = RepairRound(blocks, reference, TieBreaker(reference))
    _examine(round_, thorough=True)
    body = [x for at, x in enumerate(page.tokens) if x.key and page.block_of(at).kind != "margin"]
    numbers = sum(token.is_number for token in body)
    return round_.tally + Tally(numbers=numbers, words=len(body) - numbers)


def _examine(round_: RepairRound, *, thorough: bool) -> None:
    for check in (mend_tables, mend_formulas):
        check(round_)
        if round_.edits and not thorough:  # what these replace would mislead the later checks
            return
    for difference in round_.take_substitutions():
        mend_substitution(round_, difference)
    mend_omissions(round_)
    mend_additions(round_)
    check_formulas(round_)


def _check_related(round_: RepairRound) -> None:
    page, free = round_.page, round_.alignment.unmatched_on_page
    passages = [
        tokens
        for tokens in (segment.tokens for segment in page.segments)
        if page.is_passage(tokens)
        if page.block_of(tokens[0]).kind != "margin" and page.is_literal(tokens)
    ]
    if free.count(False) >= _LEAST_SHARE * sum(map(len, passages)):
        return
    longest = max(passages, key=len)
    as_figure = round_.has_figure and any(block.kind == "figure" for block in round_.answer.blocks)
    if as_figure or fold(page.text(longest)) in round_.answer.opaque_spelling:
        return
    if round_.tie_breaker.shows(longest):  # else it may be the layer that is unrelated to the page
        raise Junk("the answer has little to do with the page's text")


def _with_margins(reading: Reading, dropped: Sequence[Block]) -> Reading:
    kept = fold(" ".join(reading.margins))
    new = [block for block in dropped if fold(block.text) not in kept]
    return reading.rearranged(reading.blocks, new)


def _with_box(finding: Finding, round_: RepairRound) -> Doubt:
    """That of the page's words or, if they cannot be found, of their block."""
    doubt, printed = finding
    if doubt.box or not printed:
        return doubt
    boxes = [word.box for word in round_.tie_breaker.locate(printed)]
    box = BoundingBox.around(boxes) if boxes else round_.page.block_of(printed[0]).box
    return replace(doubt, box=box)


def _fast_path(blocks: Sequence[Block], reference: LayerReference) -> list[Block] | None:
    """The headers and footers that the answer lacks, or None if it differs in anything else.

    This settles the usual case without a layout or OCR.
    """
    page = reference.drawn
    if reference.may_have_formulas or _may_have_table(page) or any("<tr" in x.text for x in blocks):
        return None
    alignment = reference.align([block for block in blocks if block.kind != "figure"])
    if any(alignment.unmatched_in_answer) or any(wrong_signs(alignment)):
        return None
    pieces = free_pieces(page, alignment.unmatched_on_page)
    if any(piece != page.segment_of(piece[0]).tokens for piece in pieces):
        return None
    dropped = [page.segment_of(piece[0]).block for piece in pieces]
    if dropped and not _are_margins(dropped, reference):
        return None
    margins = [margin for at in dropped if (margin := reference.as_margin(at))]
    return margins if len(margins) == len(dropped) else None


def _may_have_table(drawn: Tokenized) -> bool:
    """Whether several lines end in two numbers."""
    ends = (line.tokens[-2:] for line in drawn.segments if len(line.tokens) > 1)
    return sum(all(drawn.tokens[at].is_number for at in end) for end in ends) >= _LEAST_ROWS


def _are_margins(lines: list[int], reference: LayerReference) -> bool:
    spots = reference.line_spots
    kept = [spot.y for line, spot in spots.items() if line not in lines]
    top, foot = min(kept, default=0) - _APART, max(kept, default=1) + _APART
    return all(
        (spot := spots.get(line))
        and spot.on_page
        and spot.invisible == reference.is_scan
        and not min(_EDGE, top) < spot.y < max(1 - _EDGE, foot)
        for line in lines
    )
