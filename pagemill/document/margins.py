"""Finds running headers and footers by their repetition, as version 1 of the assembly does."""

import re
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from pagemill.document.blocks import Block
from pagemill.document.page import Reading

_NUMBER = re.compile(r"\d+")
_REACH = 4  # pages; left and right pages differ, and a plate may come between two of a kind
_DRIFT = 0.012  # of the page's height


def move_running_margins(readings: Sequence[Reading], *, keep_margins: bool) -> list[Reading]:
    """The same pages, with the blocks that nearby pages repeat moved to their margins."""
    candidates: dict[tuple[str, int], list[Block]] = defaultdict(list)
    for page, reading in enumerate(readings):
        for block in reading.blocks:
            if block.edge_y is not None:
                candidates[_shape(block), page].append(block)
    needed = 1 if len(readings) <= 3 else 2

    def repeats(page: int, block: Block) -> bool:
        if block.edge_y is None:
            return False
        shape = _shape(block)
        pages = sum(
            any(_same(block, twin, other - page) for twin in candidates.get((shape, other), ()))
            for other in range(page - _REACH, page + _REACH + 1)
            if other != page
        )
        return pages >= needed

    return [
        _moved(reading, [repeats(page, block) for block in reading.blocks], keep_margins)
        for page, reading in enumerate(readings)
    ]


def _shape(block: Block) -> str:
    return _NUMBER.sub("0", _bare(block))


def _bare(block: Block) -> str:
    return block.markdown.lstrip("# ")


def _same(block: Block, twin: Block, distance: int) -> bool:
    """At one height, and alike but for a number that counts the pages."""
    if abs((block.edge_y or 0) - (twin.edge_y or 0)) > _DRIFT:
        return False
    if block.markdown.startswith("#"):  # "Exercise 4" and "Exercise 5" are two headings
        return _bare(block) == _bare(twin)
    pairs = zip(_NUMBER.findall(block.markdown), _NUMBER.findall(twin.markdown), strict=True)
    return all(a == b or int(b[-9:]) - int(a[-9:]) == distance for a, b in pairs)


def _moved(reading: Reading, running: list[bool], keep_margins: bool) -> Reading:
    if not any(running) or all(running):  # what is all of a page is its content, however often
        return reading
    pairs = list(zip(reading.blocks, running, strict=True))
    moved = [Block("margin", _bare(block), block.boxes) for block, repeated in pairs if repeated]
    body = [block for block, repeated in pairs if keep_margins or not repeated]
    return replace(reading, blocks=body, margin_blocks=reading.margin_blocks + moved)
