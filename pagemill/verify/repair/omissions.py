"""Puts back what the page has and the answer lacks: blocks, the ends of blocks, and words.

Headers, footers and stamps, which models rightly drop, go to the margins instead.
"""

import re
from bisect import bisect_left
from collections.abc import Mapping
from itertools import groupby
from statistics import median
from typing import NamedTuple

from msgspec.structs import replace

from pagemill.document import Block, Doubt, Repair
from pagemill.document.geometry import Box
from pagemill.document.inline import plain_text
from pagemill.document.table import read_table
from pagemill.document.wording import is_notice
from pagemill.layout.escaping import escape
from pagemill.verify.doubts import quoted
from pagemill.verify.repair.edits import Edit, Insertion, Splice, escaped
from pagemill.verify.repair.formulas import is_said
from pagemill.verify.repair.round import RepairRound
from pagemill.verify.repair.tiebreak import Winner
from pagemill.verify.repair.tokens import (
    PASSAGE,
    Tokenized,
    fold,
    is_long_number,
    is_plain,
    is_word,
    visible,
)

_LEAST_FORMULA = 3  # glyphs. Fewer on their own are a label, or have strayed from a formula
_LONGEST_LABEL = 40  # tokens, in a figure that the answer has described
_LABEL_REACH = 0.03  # of the page, from a figure to its labels

_SENTENCE_END = re.compile(r"[.?!:。]\W*$")

_BAND = 0.16  # of the page's height, at its top and at its foot
_RIM = 0.06  # the outer part of a band, where only whole sentences are content
_SIDE = 0.09  # of the page's width
_PARAGRAPH_GAP, _HEADING_GAP, _LINE_GAP = 4.0, 3.0, 1.0  # in heights of the text
_SMALLER = 0.93
_MOST_MARGIN_TOKENS = 80
_MOST_BADGE_TOKENS = 4
_OUTDENT = 0.01  # of the page's width
_IMPRINT = re.compile(r"copyright|licen[sc]e|publishe[dr]|\bdoi\b|\bISBN\b|www\.|://", re.I)
_ALWAYS_CONTENT = "table", "caption", "footnote"


def mend_omissions(round_: RepairRound) -> None:
    page = round_.page
    pieces = round_.open_on_page()
    missing = {at for piece in pieces for at in piece}
    spans = page.block_tokens
    # A short formula may have been paired by chance, so a block's words decide if it has any.
    words = {at: [x for x in span if page.keys[x]] or span for at, span in spans.items()}
    whole = {at for at in spans if missing.issuperset(words[at])}
    touched = {page.segment_of(piece[0]).block for piece in pieces}
    margins = {at for at in touched if page.blocks[at].kind == "margin"}
    margins |= _in_margins(round_, {at: spans[at] for at in whole})
    for index in sorted(margins):
        block = page.blocks[index]
        text = block.text if block.kind == "code" else plain_text(block.text)
        round_.margins.append(Block("margin", text, block.boxes))
    for index, own in groupby(pieces, lambda piece: page.segment_of(piece[0]).block):
        if index in margins or page.blocks[index].labels:
            continue
        if index in whole:
            _mend_block(round_, index, spans[index])
        else:
            for piece in own:
                _mend_part(round_, piece)


def _mend_block(round_: RepairRound, index: int, printed: range) -> None:
    page, block = round_.page, round_.page.blocks[index]
    formulas = [at for at in printed if at in round_.reference.formulas]
    if is_formula := bool(formulas) and not page.has_substance(printed):
        symbols = page.glyphs(printed)
        if (
            len(symbols) < _LEAST_FORMULA
            or _is_in_figure(round_, block)
            or is_said(round_, symbols)
        ):
            return
    elif _is_elsewhere_in_answer(round_, printed) or not _is_worth_restoring(
        round_, block, printed
    ):
        return
    round_.tally.wrong_formulas += len(formulas)
    round_.tally.wrong_tables += block.kind == "table"
    round_.tally.tables += block.kind == "table"
    if is_formula or (page.is_literal(printed) and round_.tie_breaker.shows(printed)):
        edit = _place_block(round_, printed, block)
        if is_formula:
            edit = edit._replace(repair=Repair("", block.text, "formula"))
        elif block.kind == "table":
            edit = edit._replace(repair=replace(edit.repair, kind="table"))
        round_.edit(edit, len(printed), printed)
        round_.carry(round_.reference.doubts_about(printed))
    elif len(printed) >= PASSAGE:
        round_.doubt(printed=printed)


def _is_elsewhere_in_answer(round_: RepairRound, printed: range) -> bool:
    if not round_.is_said_elsewhere(printed):
        return False
    # Words that the answer has only in another order do not make a paragraph of prose.
    page = round_.page
    if len(printed) >= 2 * PASSAGE and page.is_literal(printed):
        in_table = page.in_cell(printed[0])
        if not in_table and page.is_prose(printed) and not round_.answer.opaque_spelling.strip():
            round_.doubt(printed=printed)
    return True


def _is_worth_restoring(round_: RepairRound, block: Block, printed: range) -> bool:
    """A formula's fragments and a figure's labels make no sense as text."""
    page = round_.page
    described = any(own.kind == "figure" for own in round_.answer.blocks)
    longest_label = _LONGEST_LABEL if described else PASSAGE
    is_passage = len(printed) >= longest_label and page.is_prose(printed)
    if is_passage or block.kind == "caption":
        return True
    if _is_in_figure(round_, block):
        return False
    if page.is_prose(printed):
        return True
    tokens = page.tokens[printed.start : printed.stop]
    if not any(len(token.key) > 2 and (token.is_number or token.key.isalpha()) for token in tokens):
        return False
    said_already = fold(page.text(printed)) in round_.segment_spellings
    return not said_already and not page.is_math(printed)


def _is_in_figure(round_: RepairRound, block: Block) -> bool:
    if not block.box or not round_.has_figure or round_.reference.is_scan:
        return False
    return any(block.box.gap(graphic) < _LABEL_REACH for graphic in round_.reference.graphics)


def _mend_part(round_: RepairRound, printed: range) -> None:
    page = round_.page
    if not page.has_substance(printed) or _is_elsewhere_in_answer(round_, printed):
        return
    if not page.is_prose(printed) and (page.is_math(printed) or _is_mark(round_, printed)):
        return
    is_passage = page.is_passage(printed)
    edit: Edit | None = None
    if page.is_literal(printed) and not page.loses_meaning(printed):
        edit = _place_words(round_, printed)
        if is_passage and not edit:
            edit = _place_sentences(round_, printed)
    if edit and _is_shown(round_, printed):
        round_.edit(edit, len(printed), printed)
    elif is_passage or _lacks_number(round_, printed):
        round_.doubt(printed=printed)


def _lacks_number(round_: RepairRound, printed: range) -> bool:
    """Whether a table's number is nowhere in the answer."""
    page, said = round_.page, set(round_.answer.keys)
    if not page.in_cell(printed[0]) or round_.reference.is_scan:
        return False
    if _is_in_figure(round_, page.block_of(printed[0])):
        return False
    return any(is_long_number(page.keys[at]) and page.keys[at] not in said for at in printed)


def _is_mark(round_: RepairRound, printed: range) -> bool:
    """Whether it may be a footnote's mark, a line's number or a list's, which models leave out."""
    page = round_.page
    if page.in_cell(printed[0]) or any(is_word(page.keys[at]) for at in printed):
        return False
    if page.is_raised(printed):
        return True
    inside = page.continues(printed.start) and page.continues(printed.stop)
    with_neighbours = range(printed.start - 1, printed.stop + 1)
    return not (inside and round_.tie_breaker.is_one_line(with_neighbours))


def _is_shown(round_: RepairRound, printed: range) -> bool:
    page = round_.page
    if len(printed) >= PASSAGE // 2:
        return round_.tie_breaker.shows(printed)
    if round_.reference.is_scan:
        return False
    left, right = page.continues(printed.start), page.continues(printed.stop)
    return round_.tie_breaker.choose(printed, "", left=left, right=right) is Winner.LAYER


def _place_block(round_: RepairRound, printed: range, block: Block) -> Edit:
    """Beside the answer's words that come before it on the page, or else after it."""
    answer = round_.answer
    repair = Repair("", round_.page.text(printed))
    block = replace(block, marker=block.marker.lstrip(), edge_y=None)
    before, after = _neighbours(round_, printed)
    if before is not None and after is not None and after < before:
        reason = f'restored text may be out of its place: "{quoted(repair.after or block.text)}"'
        round_.carry([Doubt("order", reason, seen=repair.after)], printed)
    if before is None:
        return Insertion(0 if after is None else answer.segment_of(after).block, block, repair)
    segment, host = answer.segment_of(before), answer.block_of(before)
    if segment.row is not None and after is not None and _is_header_of(answer, before, after):
        return Insertion(segment.block, block, repair)
    if segment.row is not None or before + 1 < segment.tokens.stop:
        trail = answer.trail(before)
        if "\n" in trail and host.kind in ("paragraph", "list_item") and block.kind != "table":
            at = answer.tokens[before].end + trail.index("\n")
            line = trail[trail.rindex("\n") :]
            indent = line[: len(line) - len(line.lstrip())]
            return Splice(segment.block, at, at, indent + block.markdown, repair)
        if after is not None and not answer.continues(after) and not answer.in_cell(after):
            return Insertion(answer.segment_of(after).block, block, repair)
    index = segment.block + 1
    if printed.start - 1 not in round_.match_of_printed and _skips_math(round_, printed):
        while index < len(answer.blocks) and answer.blocks[index].kind == "formula":
            index += 1
    return Insertion(index, block, repair)


def _place_sentences(round_: RepairRound, printed: range) -> Edit | None:
    """As a paragraph of their own, if they are whole sentences."""
    page = round_.page
    for edge in (printed.start, printed.stop):
        if page.continues(edge) and not _SENTENCE_END.search(page.lead(edge)):
            return None
    opening = visible(page.lead(printed[0])).rpartition(" ")[2]
    closing = visible(page.trail(printed[-1])).partition(" ")[0]
    text = escape(opening + page.text(printed) + closing)
    return _place_block(round_, printed, Block("paragraph", text))


def _place_words(round_: RepairRound, printed: range) -> Splice | None:
    """Puts words back against the answer's words that they follow or lead on the page."""
    answer, page, matches = round_.answer, round_.page, round_.match_of_printed
    before = matches.get(printed.start - 1) if page.continues(printed.start) else None
    after = matches.get(printed.stop) if page.continues(printed.stop) else None
    left, right = before.said[-1] if before else None, after.said[0] if after else None
    if left is not None and right == left + 1 and answer.continues(right):
        crowded = answer.in_cell(left) and round_.crowds_cell(printed, 0)
        return None if crowded else _after(round_, printed, left)
    in_cell = page.in_cell(printed[0])
    if in_cell and round_.crowds_cell(printed, 0):
        return None
    if left is not None and not _is_open(round_, left, left + 1, printed):
        left = None
    if right is not None and not _is_open(round_, right, right, printed):
        right = None
    ends_sentence = _SENTENCE_END.search(page.trail(printed[-1]))
    if right is not None and (left is None or not ends_sentence):
        return _before(round_, printed, right)
    return None if left is None else _after(round_, printed, left)


def _is_header_of(answer: Tokenized, before: int, after: int) -> bool:
    cell = answer.segment_of(before)
    if answer.segment_of(after).block != cell.block:
        return False
    cells = read_table(answer.blocks[cell.block].markdown).cells
    return all(other.is_th for other in cells if other.start <= cell.start)


def _skips_math(round_: RepairRound, printed: range) -> bool:
    """Whether a formula comes between a passage and the last text that the answer has."""
    start = printed.start
    while start and start - 1 not in round_.match_of_printed:
        start -= 1
    return any(map(round_.page.is_math, round_.page.pieces(range(start, printed.start))))


def _neighbours(round_: RepairRound, printed: range) -> tuple[int | None, int | None]:
    """The answer's tokens that match the nearest of the page's body, on each side."""
    matches = round_.body_matches
    at = bisect_left(matches, printed.start, key=lambda match: match.printed.start)
    return (
        matches[at - 1].said[-1] if at else None,
        matches[at].said[0] if at < len(matches) else None,
    )


def _is_open(round_: RepairRound, token: int, edge: int, printed: range) -> bool:
    """Whether the answer's block ends or begins at this token, and can take more words there."""
    answer, page = round_.answer, round_.page
    if answer.in_cell(token) != page.in_cell(printed[0]):
        return False
    kinds = answer.block_of(token).kind, page.block_of(printed[0]).kind
    if "code" in kinds or (kinds[0] == "heading") != (kinds[1] == "heading"):
        return False
    at_line_end = answer.continues(edge) and "\n" in answer.lead(edge)
    return (not answer.continues(edge) or at_line_end) and not round_.is_marker(token)


def _after(round_: RepairRound, printed: range, left: int) -> Splice | None:
    answer, page = round_.answer, round_.page
    block, start, trail = answer.block_of(left), answer.tokens[left].end, answer.trail(left)
    if block.kind == "code":
        return None
    lead, closing = visible(page.lead(printed[0])), visible(page.trail(printed[-1]))
    own = trail.partition("\n")[0]
    if "\n" in trail or not answer.continues(left + 1):
        closing = closing.partition(" ")[0]
    if is_plain(own):
        end = start + len(own)
    else:  # it follows the marks that close the answer's emphasis or link
        start = end = start + len(own.partition(" ")[0])
        lead, closing = " ", closing.partition(" ")[0]
    if round_.is_marker(left):
        start, lead = max(start, len(block.marker)), ""
    text = page.text(printed)
    index = answer.segment_of(left).block
    return Splice(index, start, end, escaped(lead + text + closing, block), Repair("", text))


def _before(round_: RepairRound, printed: range, right: int) -> Splice | None:
    answer, page = round_.answer, round_.page
    block, start = answer.block_of(right), answer.tokens[right].start
    own = answer.lead(right).rpartition("\n")[2].lstrip()
    start = max(start - len(own), len(block.markdown) - len(block.text))
    closing = visible(page.trail(printed[-1]))
    if answer.tokens[right].start > start:  # the answer has the marks that open its next word
        closing = closing[: closing.rfind(" ") + 1] or closing
    opening = visible(page.lead(printed[0])).rpartition(" ")[2]
    text = page.text(printed)
    source = escaped(opening + text + closing, block)
    return Splice(answer.segment_of(right).block, start, start, source, Repair("", text))


class _Patch(NamedTuple):
    """A block on the upright page, and the height of its text."""

    box: Box
    size: float


def _in_margins(round_: RepairRound, omitted: Mapping[int, range]) -> set[int]:
    """Of these blocks of the page, with their tokens, those at its edge and apart from its body."""
    blocks, rotation = round_.page.blocks, round_.reference.rotation
    boxes = {
        at: b.box.upright(rotation) for at, b in enumerate(blocks) if b.box and b.kind != "margin"
    }
    outer = {at for at in omitted.keys() & boxes if _may_be_margin(round_, boxes[at], omitted[at])}
    inner = {at: box for at, box in boxes.items() if at not in outer}
    badges = {at for at in omitted.keys() & inner if _is_badge(round_, omitted[at], at, inner)}
    if not outer or not inner:
        return badges
    words = round_.reference.words
    patches = {
        at: _Patch(box, median([word.height for word in words if box.holds(word)] or [box.height]))
        for at, box in boxes.items()
    }
    for at in sorted(outer, key=lambda at: abs(boxes[at].y - 0.5)):
        body = [patch for other, patch in patches.items() if other not in outer]
        if _continues_body(round_, omitted[at], patches[at], body):
            outer.remove(at)
    return outer | badges


def _is_badge(round_: RepairRound, tokens: range, index: int, boxes: Mapping[int, Box]) -> bool:
    """A few words below all else and outside the body's width, however much paper follows."""
    block, box = round_.page.blocks[index], boxes[index]
    body = [other for at, other in boxes.items() if at != index]
    if not body or block.kind != "paragraph" or len(tokens) > _MOST_BADGE_TOKENS:
        return False
    if any(round_.page.tokens[at].is_number for at in tokens):  # it may be a total or a date
        return False
    left, right = min(other.x0 for other in body), max(other.x1 for other in body)
    sticks_out = box.x0 < left - _OUTDENT or box.x1 > right + _OUTDENT
    gaps = (box.y0 - other.y1 for other in body if box.x_overlap(other) > 0)
    is_apart = all(gap > _PARAGRAPH_GAP * box.height for gap in gaps)
    return sticks_out and is_apart and all(other.y1 < box.y1 for other in body)


def _may_be_margin(round_: RepairRound, box: Box, tokens: range) -> bool:
    if round_.page.block_of(tokens[0]).kind in _ALWAYS_CONTENT or len(tokens) > _MOST_MARGIN_TOKENS:
        return False
    return not _BAND < box.y < 1 - _BAND or box.x1 < _SIDE or box.x0 > 1 - _SIDE


def _continues_body(round_: RepairRound, tokens: range, patch: _Patch, body: list[_Patch]) -> bool:
    block, (box, size) = round_.page.block_of(tokens[0]), patch
    column = [other for other in body if box.x_overlap(other.box) > 0]
    is_imprint = is_notice(block.text, "sure") or _IMPRINT.search(block.text)
    if not column or block.text.isdigit() or is_imprint:
        return False
    is_passage = round_.page.is_passage(tokens)
    if not _RIM < box.y < 1 - _RIM and not (is_passage and block.text.endswith(".")):
        return False
    if any(other.box.y0 < box.y < other.box.y1 for other in body):
        return True  # the foot or the head of one column, beside another
    if any(other.box.y < box.y for other in column) and any(o.box.y > box.y for o in column):
        return True
    nearest = max(column, key=lambda other: box.y_overlap(other.box))
    gap = -box.y_overlap(nearest.box) / max(size, nearest.size)
    if block.kind == "heading":
        return gap <= _HEADING_GAP and box.y < nearest.box.y
    if size < _SMALLER * min(nearest.size, median(other.size for other in body)):
        return False
    return gap <= (_PARAGRAPH_GAP if is_passage or block.kind == "list_item" else _LINE_GAP)
