"""Writes a document's pages as one text, and notes where each block lands."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pagemill.document.blocks import Block
from pagemill.document.page import Page


class Join(NamedTuple):
    """How a page's first block goes on from the last block of the page before."""

    glue: str  # the white space between them
    cut: int = 0  # characters that the earlier block loses at its end
    skip: int = 0  # characters that the later block loses at its start
    is_one_part: bool = True  # False between two items of a list


class WrittenBlock(NamedTuple):
    block: Block
    extent: tuple[int, int] | None  # of its text in the page's, without its marker
    continues: bool = False  # it is the rest of the last block that was written


class WrittenPage(NamedTuple):
    text: str
    ending: str  # the white space before the next page's text
    blocks: list[WrittenBlock]


def write_pages(pages: Sequence[Page], joins: Mapping[int, Join]) -> list[WrittenPage]:
    """With a blank line between pages that are not joined. `joins` are by the later one's index."""
    last = max((at for at, page in enumerate(pages) if _has_text(page)), default=0)
    written = []
    for at, page in enumerate(pages):
        following = joins.get(at + 1)
        text, blocks = _write(page.reading.blocks, joins.get(at), following.cut if following else 0)
        ending = following.glue if following else "\n\n" if text and at < last else ""
        written.append(WrittenPage(text, ending, blocks))
    return written


def _has_text(page: Page) -> bool:
    return any(block.markdown for block in page.reading.blocks)


def _write(blocks: Sequence[Block], join: Join | None, cut: int) -> tuple[str, list[WrittenBlock]]:
    pieces: list[str] = []
    written, length = [], 0
    last = max((at for at, block in enumerate(blocks) if block.markdown), default=None)
    for at, block in enumerate(blocks):
        if not (markdown := block.markdown):
            written.append(WrittenBlock(block, None))
            continue
        opening = None if pieces else join
        gap, skip = block.gap if pieces else "", opening.skip if opening else 0
        piece = markdown[skip : len(markdown) - (cut if at == last else 0)]
        start = length + len(gap) + max(len(markdown) - len(block.text) - skip, 0)
        length += len(gap) + len(piece)
        written.append(WrittenBlock(block, (start, length), bool(opening and opening.is_one_part)))
        pieces += gap, piece
    return "".join(pieces), written
