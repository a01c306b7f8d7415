"""Marks the page's redactions in an answer, which would else read as if nothing had stood there."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from pagemill.document import Block, Doubt, Reading, Repair
from pagemill.document.wording import REDACTED
from pagemill.verify.doubts import with_blocks
from pagemill.verify.repair.alignment import Alignment
from pagemill.verify.repair.edits import Edit, Insertion, Splice, apply
from pagemill.verify.repair.tokens import Tokenized, fold

_UNMARKED = "the answer does not show where the page is redacted"
_KEY = fold(REDACTED)
_DRAWN_BAR = re.compile("[█■▇▆▮]+")
_REPAIR = Repair("", REDACTED)


def mark_redactions(reading: Reading, printed: Sequence[Block], *, repair: bool) -> Reading:
    """`printed` is the page as the CPU reads it. A mark that has no clear place is a doubt."""
    if not any(REDACTED in block.text for block in printed):
        return reading
    answer, page = Tokenized(reading.blocks), Tokenized(printed)
    if answer.keys.count(_KEY) >= page.keys.count(_KEY):
        return reading
    said_at = {at: x.said_for(at) for x in Alignment(answer, page).matches for at in x.printed}
    edits = {
        at: _placed(at, answer, page, said_at) if repair else None
        for at, key in enumerate(page.keys)
        if key == _KEY
        and at not in said_at
        and not (page.continues(at) and page.keys[at - 1] == key)
        if page.lead(at).endswith("[")
    }
    unmarked = (page.block_of(at).box for at, edit in edits.items() if not edit)
    doubts = [Doubt("redaction", _UNMARKED, box, seen=REDACTED) for box in unmarked]
    blocks, repairs = apply(reading.blocks, [edit for edit in edits.values() if edit])
    reading = replace(with_blocks(reading, blocks), repairs=reading.repairs + repairs)
    return reading.with_doubts(doubts)


def _placed(mark: int, answer: Tokenized, page: Tokenized, said_at: dict[int, int]) -> Edit | None:
    """Beside the answer's word for the one before the mark, or else for the one after it."""
    last = mark
    while page.continues(last + 1) and page.keys[last + 1] == _KEY:
        last += 1
    before, after = said_at.get(mark - 1), said_at.get(last + 1)
    if before is not None and page.continues(mark):
        start, gap = answer.tokens[before].end, answer.trail(before)
        return _spliced(answer, before, start, gap, len(re.split(r"\s", gap)[0]), f" {REDACTED}")
    if after is not None and page.continues(last + 1):
        gap = answer.lead(after)
        start, opening = answer.tokens[after].start - len(gap), re.split(r"\s", gap)[-1]
        return _spliced(answer, after, start, gap, len(gap) - len(opening), f"{REDACTED} ")
    if page.continues(mark) or page.continues(last + 1):
        return None
    if page.in_cell(mark):
        return _in_cell(mark, answer, page, said_at)
    block = Block("paragraph", REDACTED, page.block_of(mark).boxes)
    if before is not None:
        return Insertion(answer.segment_of(before).block + 1, block, _REPAIR)
    return None if after is None else Insertion(answer.segment_of(after).block, block, _REPAIR)


def _spliced(answer: Tokenized, token: int, start: int, gap: str, at: int, text: str) -> Splice:
    """Into the gap beside a token, or in place of the bar that the model drew there."""
    block = answer.segment_of(token).block
    if drawn := _DRAWN_BAR.search(gap):
        repair = Repair(drawn[0], REDACTED)
        return Splice(block, start + drawn.start(), start + drawn.end(), REDACTED, repair)
    return Splice(block, start + at, start + at, text, _REPAIR)


def _in_cell(
    mark: int, answer: Tokenized, page: Tokenized, said_at: dict[int, int]
) -> Splice | None:
    """The same cell of the answer's row, if that has as many cells and this one has no word."""
    cell = page.segment_of(mark)
    row = page.rows[cell.row or 0]
    said = next((said_at[at] for at in row.tokens if at in said_at), None)
    if said is None or (number := answer.segment_of(said).row) is None:
        return None
    cells = answer.rows[number].cells
    if len(cells) != len(row.cells) or (own := cells[row.cells.index(cell)]).tokens:
        return None
    return Splice(own.block, own.start, own.end, REDACTED, _REPAIR)
