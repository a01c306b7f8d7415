"""Finds the place in an answer for text that it omits, and writes the edit that puts it there."""

import re
from bisect import bisect_left

from msgspec.structs import replace

from pagemill.document import Block, Repair
from pagemill.layout.escaping import escape
from pagemill.verify.repair import wording
from pagemill.verify.repair.case import Case
from pagemill.verify.repair.edits import Insertion, Splice, escaped
from pagemill.verify.repair.tokens import Tokenized, visible
from pagemill.verify.repair.words import is_plain

_SENTENCE_END = re.compile(r"[.?!:。]\W*$")


def place_block(case: Case, printed: range, block: Block) -> Splice | Insertion:
    """Beside the answer's words that come before it on the page, or else after it."""
    answer = case.answer
    repair = Repair("", case.page.text(printed))
    block = replace(block, marker=block.marker.lstrip(), edge_y=None)
    before, after = _neighbours(case, printed)
    if before is not None and after is not None and after < before:
        case.findings.unplaced.append(repair.after)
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
        if (
            after is not None
            and not answer.continues(after)
            and answer.segment_of(after).row is None
        ):
            return Insertion(answer.segment_of(after).block, block, repair)
    index = segment.block + 1
    if printed.start - 1 not in case.comparison.match_of_printed and _skips_math(case, printed):
        while index < len(answer.blocks) and answer.blocks[index].kind == "formula":
            index += 1
    return Insertion(index, block, repair)


def place_sentences(case: Case, printed: range) -> Splice | Insertion | None:
    """As a paragraph of their own, if they are whole sentences."""
    page = case.page
    for edge in (printed.start, printed.stop):
        if page.continues(edge) and not _SENTENCE_END.search(page.lead(edge)):
            return None
    opening = visible(page.lead(printed[0])).rpartition(" ")[2]
    closing = visible(page.trail(printed[-1])).partition(" ")[0]
    text = escape(opening + page.text(printed) + closing)
    return place_block(case, printed, Block("paragraph", text))


def place_words(case: Case, printed: range) -> Splice | None:
    """Puts words back against the answer's words that they follow or lead on the page."""
    answer, page, matches = case.answer, case.page, case.comparison.match_of_printed
    before = matches.get(printed.start - 1) if page.continues(printed.start) else None
    after = matches.get(printed.stop) if page.continues(printed.stop) else None
    left, right = before.said[-1] if before else None, after.said[0] if after else None
    if left is not None and right == left + 1 and answer.continues(right):
        crowded = answer.segment_of(left).row is not None and case.crowds_cell(printed, 0)
        return None if crowded else _after(case, printed, left)
    in_cell = page.segment_of(printed[0]).row is not None
    if in_cell and case.crowds_cell(printed, 0):
        return None
    if left is not None and not _is_open(case, left, left + 1, printed):
        left = None
    if right is not None and not _is_open(case, right, right, printed):
        right = None
    ends_sentence = _SENTENCE_END.search(page.trail(printed[-1]))
    if right is not None and (left is None or not ends_sentence):
        return _before(case, printed, right)
    return None if left is None else _after(case, printed, left)


def _is_header_of(answer: Tokenized, before: int, after: int) -> bool:
    cell = answer.segment_of(before)
    source = answer.blocks[cell.block].markdown
    return answer.segment_of(after).block == cell.block and "<td" not in source[: cell.start]


def _skips_math(case: Case, printed: range) -> bool:
    """Whether a formula comes between a passage and the last text that the answer has."""
    start = printed.start
    while start and start - 1 not in case.comparison.match_of_printed:
        start -= 1
    return any(
        wording.is_math(case.page, part) for part in case.page.pieces(range(start, printed.start))
    )


def _neighbours(case: Case, printed: range) -> tuple[int | None, int | None]:
    """The answer's tokens that match the nearest of the page's body, on each side."""
    matches = case.comparison.body_matches
    at = bisect_left(matches, printed.start, key=lambda match: match.printed.start)
    return (
        matches[at - 1].said[-1] if at else None,
        matches[at].said[0] if at < len(matches) else None,
    )


def _is_open(case: Case, token: int, edge: int, printed: range) -> bool:
    """Whether the answer's block ends or begins at this token, and can take more words there."""
    answer, page = case.answer, case.page
    if (answer.segment_of(token).row is None) != (page.segment_of(printed[0]).row is None):
        return False
    kinds = answer.block_of(token).kind, page.block_of(printed[0]).kind
    if "code" in kinds or (kinds[0] == "heading") != (kinds[1] == "heading"):
        return False
    at_line_end = answer.continues(edge) and "\n" in answer.lead(edge)
    return (not answer.continues(edge) or at_line_end) and not case.is_marker(token)


def _after(case: Case, printed: range, left: int) -> Splice | None:
    answer, page = case.answer, case.page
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
    if case.is_marker(left):
        start, lead = max(start, len(block.marker)), ""
    text = page.text(printed)
    index = answer.segment_of(left).block
    return Splice(index, start, end, escaped(lead + text + closing, block), Repair("", text))


def _before(case: Case, printed: range, right: int) -> Splice | None:
    answer, page = case.answer, case.page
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
