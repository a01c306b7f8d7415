"""What all checks do with their doubts: quote the page, place them, and keep the list short."""

from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher

from msgspec.structs import replace

from pagemill.document import Block, BoundingBox, Doubt, Reading
from pagemill.document.page import WHOLE_PAGE

MOST_DOUBTS = 50  # on a page
_ALIKE = 0.6  # a block and what an edit has made of it


def one_line(text: str) -> str:
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())


def quoted(passage: str, most: int = 60) -> str:
    text = one_line(passage[:200])
    return text if len(text) <= most else f"{text[:most].rstrip()}…"


def settled(reading: Reading) -> Reading:
    """A page's last step: its doubts are bounded, and each gets a box, and the block there."""

    def placed(doubt: Doubt) -> Doubt:
        if doubt.box is None:
            return replace(doubt, box=_place_of(doubt.block, reading))
        if doubt.block is not None:
            return doubt
        return replace(doubt, block=block_at(doubt.box, reading.blocks))

    return replace(reading, doubts=_bounded([placed(x) for x in dict.fromkeys(reading.doubts)]))


def _place_of(block: int | None, reading: Reading) -> BoundingBox:
    """A block that is not on the page would stand between its neighbours."""
    if block is None:
        return WHOLE_PAGE
    if box := reading.blocks[block].box:
        return box
    before = [each.boxes[-1] for each in reading.blocks[:block] if each.boxes][-1:]
    after = [each.boxes[0] for each in reading.blocks[block:] if each.boxes][:1]
    return BoundingBox.around(before + after) if before or after else WHOLE_PAGE


def block_at(place: BoundingBox, blocks: Sequence[Block]) -> int | None:
    """The first block of text that holds the middle of a place."""
    written = ((at, box) for at, block in enumerate(blocks) if block.text for box in block.boxes)
    return next((at for at, box in written if box.holds(place)), None)


def with_blocks(reading: Reading, blocks: list[Block]) -> Reading:
    """With these in place of its blocks. Each doubt follows its block, unless that has gone."""
    doubted = {doubt.block for doubt in reading.doubts} - {None}
    old, new = ([block.text for block in each] for each in (reading.blocks, blocks))
    moved: dict[int | None, int] = {}
    changes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes() if doubted else []
    for tag, start, stop, first, last in changes:
        for at in doubted.intersection(range(start, stop)):
            assert at is not None
            others = [first + at - start] if tag == "equal" else range(first, last)
            likeness = {x: SequenceMatcher(None, old[at], new[x]).quick_ratio() for x in others}
            if max(likeness.values(), default=0) >= _ALIKE:
                moved[at] = max(likeness, key=likeness.__getitem__)
    doubts = [replace(doubt, block=moved.get(doubt.block)) for doubt in reading.doubts]
    return replace(reading, blocks=blocks, doubts=doubts)


def _bounded(doubts: list[Doubt]) -> list[Doubt]:
    """If there are too many, those with one reason become one, and then so do the last."""
    if len(doubts) <= MOST_DOUBTS:
        return doubts
    by_reason = defaultdict(list)
    for doubt in doubts:
        by_reason[doubt.reason].append(doubt)
    doubts = [_merged(alike, reason) for reason, alike in by_reason.items()]
    kept, rest = doubts[: MOST_DOUBTS - 1], doubts[MOST_DOUBTS - 1 :]
    return [*kept, _merged(rest, f"{len(rest):,} more doubts")] if rest[1:] else doubts


def _merged(doubts: list[Doubt], reason: str) -> Doubt:
    first, boxes = doubts[0], [doubt.box for doubt in doubts if doubt.box]
    return Doubt(
        first.kind,
        reason,
        BoundingBox.around(boxes) if boxes else None,
        first.block if all(doubt.block == first.block for doubt in doubts) else None,
        first.seen if all(doubt.seen == first.seen for doubt in doubts) else "",
    )
