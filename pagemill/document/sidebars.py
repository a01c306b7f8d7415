"""Finds the sidebar that comes between a page's edge and its main text, in the order of reading."""

from collections.abc import Sequence
from itertools import pairwise

from pagemill.document.blocks import Block

_MOST_BLOCKS = 30
_NARROWER = 0.8  # of the main text's width
_OTHER_SIZE = 0.04
_TOUCHING = 0.01  # of the page's width


def sidebar_length(blocks: Sequence[Block], *, from_foot: bool) -> int:
    """How many of these, which come from a page's top or from its foot, are in a sidebar.

    A sidebar stands beside the text, and is narrower or in other type. One that stands across
    the page has a title and other type.
    """
    left, right = 1.0, 0.0
    for count, (last, text) in enumerate(pairwise(blocks[:_MOST_BLOCKS]), 1):
        if not (last.boxes and text.boxes):
            break
        for box in last.boxes:
            left, right = min(left, box.x0), max(right, box.x1)
        if text.kind not in ("paragraph", "list_item", "table"):
            continue
        main = text.boxes[-1 if from_foot else 0]
        is_beside = min(right, main.x1) - max(left, main.x0) < _TOUCHING
        if is_beside and right - left < _NARROWER * main.width:
            return count
        if is_beside or (_is_title(last if from_foot else blocks[0]) and _is_prose(text)):
            body = [block for block in blocks[:count] if not _is_title(block)]
            if body and all(_is_set_otherwise(block, text) for block in body):
                return count
    return 0


def _is_title(block: Block) -> bool:
    style = block.style
    return block.kind == "heading" or bool(style and style.bold and style.lines == 1)


def _is_prose(block: Block) -> bool:
    return bool(block.style and block.style.lines > 1)


def _is_set_otherwise(block: Block, text: Block) -> bool:
    """A scan's type is only estimated."""
    a, b = block.style, text.style
    if not (a and b and a.font and b.font):
        return False
    return a.font != b.font or abs(a.size - b.size) > _OTHER_SIZE * b.size
