"""Puts back what the page has and the answer lacks: blocks, the ends of blocks, and words."""

from pagemill.document import Block
from pagemill.document.markdown import plain_text
from pagemill.verify.repair import wording
from pagemill.verify.repair.case import Case
from pagemill.verify.repair.edits import Insertion, Splice
from pagemill.verify.repair.margins import in_margins
from pagemill.verify.repair.placement import place_block, place_sentences, place_words
from pagemill.verify.repair.tables import restore_rows
from pagemill.verify.repair.tiebreak import Winner
from pagemill.verify.repair.tokens import fold

_LONGEST_LABEL = 40  # tokens, in a figure that the answer has described
_LABEL_REACH = 0.03  # of the page, from a figure to its labels


def mend_omissions(case: Case) -> None:
    page = case.page
    pieces = case.comparison.omissions
    missing = {at for piece in pieces for at in piece}
    spans: dict[int, range] = {}
    for segment in page.segments:
        first = spans.get(segment.block, segment.tokens).start
        spans[segment.block] = range(first, segment.tokens.stop)
    whole = {at for at, span in spans.items() if span and missing.issuperset(span)}
    touched = {page.segment_of(piece[0]).block for piece in pieces}
    margins = {at for at in touched if page.blocks[at].kind == "margin"}
    margins |= in_margins(case, {at: spans[at] for at in whole})
    for index in sorted(margins):
        block = page.blocks[index]
        text = block.text if block.kind == "code" else plain_text(block.text)
        case.findings.margins.append(Block("margin", text, block.boxes))
    restored = restore_rows(case, missing, whole)
    for piece in pieces:
        index = page.segment_of(piece[0]).block
        if (
            index in margins
            or page.blocks[index].labels
            or page.segment_of(piece[0]).row in restored
        ):
            continue
        if index not in whole:
            _mend_part(case, piece)
        elif piece.start == spans[index].start:
            _mend_block(case, index, spans[index])


def _mend_block(case: Case, index: int, printed: range) -> None:
    page, block = case.page, case.page.blocks[index]
    if _is_accounted_for(case, printed) or not _is_owed(case, block, printed):
        return
    if wording.is_literal(page, printed) and case.tie_breaker.shows(printed):
        case.findings.edit(place_block(case, printed, block), len(printed))
    elif len(printed) >= wording.PASSAGE:
        case.findings.doubt("", page.text(printed), len(printed))


def _is_accounted_for(case: Case, printed: range) -> bool:
    if not case.comparison.is_said_elsewhere(printed):
        return False
    # Words that the answer has only in another order do not make a paragraph of prose.
    page = case.page
    if len(printed) >= 2 * wording.PASSAGE and wording.is_literal(page, printed):
        in_table = page.segment_of(printed[0]).row is not None
        if not in_table and wording.is_prose(page, printed) and not case.answer.unseen.strip():
            case.findings.doubt("", page.text(printed), len(printed))
    return True


def _is_owed(case: Case, block: Block, printed: range) -> bool:
    """A formula's fragments and a figure's labels make no sense as text."""
    page = case.page
    described = any(own.kind == "figure" for own in case.answer.blocks)
    longest_label = _LONGEST_LABEL if described else wording.PASSAGE
    is_passage = len(printed) >= longest_label and wording.is_prose(page, printed)
    if is_passage or block.kind == "caption":
        return True
    if _is_in_figure(case, block):
        return False
    if wording.is_prose(page, printed):
        return True
    tokens = page.tokens[printed.start : printed.stop]
    if not any(len(token.key) > 2 and (token.is_number or token.key.isalpha()) for token in tokens):
        return False
    said_already = fold(page.text(printed)) in case.segment_spellings
    return not said_already and not wording.is_math(page, printed)


def _is_in_figure(case: Case, block: Block) -> bool:
    if not block.box or not case.has_figure or case.witness.is_scan:
        return False
    x0, y0, x1, y1 = block.box
    reach = _LABEL_REACH
    return any(
        box.x0 - reach < x1 and x0 < box.x1 + reach and box.y0 - reach < y1 and y0 < box.y1 + reach
        for box in case.witness.graphics
    )


def _mend_part(case: Case, printed: range) -> None:
    page = case.page
    if not wording.has_substance(page, printed) or _is_accounted_for(case, printed):
        return
    prose = wording.is_prose(page, printed)
    if not prose and (wording.is_math(page, printed) or _is_mark(case, printed)):
        return
    is_passage = prose and len(printed) >= wording.PASSAGE
    edit: Splice | Insertion | None = None
    if wording.is_literal(page, printed) and not wording.loses_meaning(page, printed):
        edit = place_words(case, printed) or (
            place_sentences(case, printed) if is_passage else None
        )
    if edit and _is_shown(case, printed):
        case.findings.edit(edit, len(printed))
    elif is_passage or _lacks_figure(case, printed):
        case.findings.doubt("", page.text(printed), len(printed))


def _lacks_figure(case: Case, printed: range) -> bool:
    """Whether a table's number is nowhere in the answer."""
    page, said = case.page, set(case.answer.keys)
    if page.segment_of(printed[0]).row is None or case.witness.is_scan:
        return False
    if _is_in_figure(case, page.block_of(printed[0])):
        return False
    return any(wording.is_figure(page.keys[at]) and page.keys[at] not in said for at in printed)


def _is_mark(case: Case, printed: range) -> bool:
    """Whether it may be a footnote's mark, a line's number or a list's, which models leave out."""
    page = case.page
    if any(wording.is_word(page.keys[at]) for at in printed):
        return False
    if page.segment_of(printed[0]).row is not None:
        return False
    if wording.is_raised(page, printed):
        return True
    inside = page.continues(printed.start) and page.continues(printed.stop)
    return not (inside and case.tie_breaker.is_one_line(range(printed.start - 1, printed.stop + 1)))


def _is_shown(case: Case, printed: range) -> bool:
    page = case.page
    if len(printed) >= wording.PASSAGE // 2:
        return case.tie_breaker.shows(printed)
    sides = {"left": page.continues(printed.start), "right": page.continues(printed.stop)}
    return (
        not case.witness.is_scan and case.tie_breaker.choose(printed, "", **sides) is Winner.LAYER
    )
