"""What a comparison finds, and how its edits are made to an answer's blocks."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from pagemill.document import Block, Doubt, Repair
from pagemill.layout.escaping import escape
from pagemill.verify.doubts import quoted

TABLE_DIFFERS = "a table's rows or columns differ from the page's"

_PASSAGE_WORDS = 6
# These could pair with the answer's own marks, which `escape` cannot see in a fragment.
_LONE_MARK = re.compile(r"(?<!\\)(?:\*|(?<!\w)_|_(?!\w))")
_SELF_LINK = re.compile(r"\[([^\s\[\]]+)\]\((?:https?://|mailto:)?(\1)\)")


class Splice(NamedTuple):
    """New Markdown for a stretch of a block's. A block that is left empty goes."""

    block: int
    start: int
    end: int
    text: str
    repair: Repair


class Insertion(NamedTuple):
    before: int  # a block's index, or the number of blocks
    block: Block
    repair: Repair


class Replacement(NamedTuple):
    """Of whole blocks, by the page's."""

    blocks: range
    new: list[Block]
    repair: Repair


Edit = Splice | Insertion | Replacement


def doubt_about(repair: Repair, block: int | None) -> Doubt:
    """For a repair that is needed and not made."""
    before, after = quoted(repair.before), quoted(repair.after)
    if repair.kind == "table":
        kind, reason = "table", TABLE_DIFFERS if before else "the answer omits a table"
    elif repair.kind == "formula" and before:
        kind, reason = "formula", f'a formula differs from the page\'s: "{before}" for "{after}"'
    elif not before:
        kind, reason = "omission", f'the answer omits text that the page has: "{after}"'
    elif not after:
        kind, reason = "addition", f'the answer has text that the page lacks: "{before}"'
    else:
        kind = "mismatch"
        reason = f'the answer differs from the text layer: "{before}" for "{after}"'
    return Doubt(kind, reason, block=block, seen=repair.after)


def passage_places(edits: Sequence[Edit]) -> int:
    """In how many places these edits change a passage. Blocks put back together count once."""
    return len(
        {
            (edit.block, edit.start) if isinstance(edit, Splice) else block_of(edit)
            for edit in edits
            if not edit.repair.kind
            if max(len(edit.repair.before.split()), len(edit.repair.after.split()))
            >= _PASSAGE_WORDS
        }
    )


def block_of(edit: Edit) -> int:
    """The first that it changes, or the one that it comes before."""
    if isinstance(edit, Replacement):
        return edit.blocks[0]
    return edit.block if isinstance(edit, Splice) else edit.before


def escaped(text: str, block: Block) -> str:
    """Text from the page, written so that it stays text in this block."""
    if block.kind == "code":
        return text.replace("```", "` ` `")
    if block.kind == "table":
        return html.escape(text, quote=False)
    midline = escape(f"a{text}")[1:]  # so that it is not taken for the start of a line
    return _LONE_MARK.sub(r"\\\g<0>", midline)


def apply(blocks: Sequence[Block], edits: Sequence[Edit]) -> tuple[list[Block], list[Repair]]:
    """The edited blocks, and the repairs in their order. Of two that overlap, the first is made."""
    by_block: dict[int, list[Edit]] = defaultdict(list)
    for edit in edits:
        by_block[block_of(edit)].append(edit)
    result: list[Block] = []
    repairs: list[Repair] = []
    interrupted = False
    replaced = {at for edit in edits if isinstance(edit, Replacement) for at in edit.blocks}
    for index in range(len(blocks) + 1):
        for edit in (edit for edit in by_block[index] if not isinstance(edit, Splice)):
            for new in edit.new if isinstance(edit, Replacement) else [edit.block]:
                result.append(_following(result, new))
            repairs.append(edit.repair)
            interrupted = True
        if index < len(blocks) and index not in replaced:
            splices = [edit for edit in by_block[index] if isinstance(edit, Splice)]
            block, made = _spliced(blocks[index], splices)
            repairs += made
            if made and not block.text.strip():
                interrupted = True
                continue
            result.append(_following(result, block) if interrupted else block)
            interrupted = False
    return result, repairs


def _spliced(block: Block, splices: list[Splice]) -> tuple[Block, list[Repair]]:
    source, lead = block.markdown, len(block.markdown) - len(block.text)
    parts, made, done = [], [], 0
    for splice in sorted([*splices, *_in_targets(source, splices)], key=lambda each: each.start):
        if splice.start >= done:
            parts += [source[done : splice.start], splice.text]
            made += [splice.repair] * (splice in splices)
            done = splice.end
            if splice.end < lead:  # it renumbers a list's item
                lead += len(splice.text) - (splice.end - splice.start)
    source = "".join([*parts, source[done:]])
    return replace(block, marker=source[:lead] if block.marker else "", text=source[lead:]), made


def _in_targets(source: str, splices: list[Splice]) -> Iterator[Splice]:
    """The same edits again, for a link whose text is its own address."""
    for link in _SELF_LINK.finditer(source) if splices else ():
        (start, end), shift = link.span(1), link.start(2) - link.start(1)
        for splice in splices:
            if start <= splice.start and splice.end <= end and " " not in splice.text:
                yield splice._replace(start=splice.start + shift, end=splice.end + shift)


def _following(earlier: list[Block], block: Block) -> Block:
    in_list = bool(earlier) and earlier[-1].kind == block.kind == "list_item"
    return block if in_list else replace(block, gap="\n\n")
