"""Writes a document's pages as one text, and lists its parts with their places in that text."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from pagemill.document.blocks import Block, BlockKind
from pagemill.document.geometry import BoundingBox
from pagemill.document.inline import parse_inline, plain_text, to_text
from pagemill.document.page import WHOLE_PAGE, Doubt, Page
from pagemill.document.table import Table, read_table
from pagemill.document.wording import TABLE_NAME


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


class Place(NamedTuple):
    page: int
    box: BoundingBox


class Part(Struct, frozen=True, kw_only=True, gc=False):
    """A block, or the blocks that were joined across pages."""

    kind: BlockKind
    text: str  # as in a Block. A figure that adds nothing to the text has its labels, a line each
    level: int = 0
    marker: str = ""  # a list item's indent, and its bullet or number
    start: int | None = None  # in the document's text; None if it is not there
    end: int | None = None
    section: tuple[str, ...] = ()  # the headings above it as plain text, outermost first
    pages: tuple[int, ...] = ()
    places: tuple[Place, ...] = ()  # empty where no box is known
    caption: str = ""  # of a figure or a table. The caption is a part of its own as well
    labels: tuple[str, ...] = ()
    doubts: tuple[Doubt, ...] = ()  # those of its pages that concern it

    @property
    def table(self) -> Table | None:
        return read_table(self.text) if self.kind == "table" else None

    @property
    def doubt(self) -> str | None:
        """The reasons of its doubts, in one line."""
        return "; ".join(dict.fromkeys(doubt.reason for doubt in self.doubts)) or None

    @property
    def title(self) -> str:
        """A heading as a `section` names it."""
        return " ".join(to_text(parse_inline(self.text)).split())


def pin_doubts(page: Page) -> Page:
    """Marks each block that a doubt names by its index, before assembly moves the blocks."""
    blocks = list(page.reading.blocks)
    for at, doubt in enumerate(page.doubts):
        if doubt.block is not None and 0 <= doubt.block < len(blocks):
            named = blocks[doubt.block]
            blocks[doubt.block] = replace(named, doubts=(*named.doubts, at))
    return replace(page, reading=replace(page.reading, blocks=blocks))


def find_parts(pages: Sequence[Page], written: Sequence[WrittenPage], text: str) -> list[Part]:
    body = [_joined(pieces, text) for pieces in _pieces(pages, written)]
    margins = [_part(block, page) for page in pages for block in _unwritten_margins(page)]
    return [*_with_sections(_with_captions(body)), *margins]


def _part(block: Block, page: Page, start: int | None = None, end: int | None = None) -> Part:
    return Part(
        kind=block.kind,
        text=block.text if block.markdown else "\n".join(block.labels),
        level=block.level,
        marker=block.marker,
        start=start,
        end=end,
        pages=(page.number,),
        places=tuple(Place(page.number, box) for box in block.boxes),
        labels=block.labels,
        doubts=tuple(_doubts_about(block, page)),
    )


def _doubts_about(block: Block, page: Page) -> Iterator[Doubt]:
    """By their boxes, or where either has none, by the block that the doubt names."""
    for at, doubt in enumerate(page.doubts):
        if doubt.box and doubt.box != WHOLE_PAGE and block.boxes:
            if any(box.shared_area(doubt.box) or box.holds(doubt.box) for box in block.boxes):
                yield doubt
        elif at in block.doubts:
            yield doubt


def _pieces(pages: Sequence[Page], written: Sequence[WrittenPage]) -> list[list[Part]]:
    """For each part, its piece on each page."""
    groups: list[list[Part]] = []
    last_written: list[Part] = []
    offset = 0
    for page, (text, ending, blocks) in zip(pages, written, strict=True):
        for block, extent, continues in blocks:
            if extent is None:
                groups.append([_part(block, page)])
                continue
            if not continues:
                groups.append(last_written := [])
            last_written.append(_part(block, page, offset + extent[0], offset + extent[1]))
        offset += len(text) + len(ending)
    return groups


def _joined(pieces: list[Part], text: str) -> Part:
    """Even a single piece is sliced from the text, since a join may have cut its block."""
    first, last = pieces[0], pieces[-1]
    if first.start is None:
        return first
    return replace(
        first,
        text=text[first.start : last.end],
        end=last.end,
        pages=tuple(page for piece in pieces for page in piece.pages),
        places=tuple(place for piece in pieces for place in piece.places),
        doubts=tuple(doubt for piece in pieces for doubt in piece.doubts),
    )


def _unwritten_margins(page: Page) -> list[Block]:
    """With --keep-margins, a margin is among the page's blocks too."""
    blocks = page.reading.blocks
    texts = [b.text for b in blocks if b.kind == "margin" or b.edge_y is not None]
    kept = {*map(plain_text, texts), *(to_text(parse_inline(text)) for text in texts)}
    return [block for block in page.reading.margin_blocks if block.text not in kept]


def _with_captions(parts: list[Part]) -> list[Part]:
    """Each caption goes to the nearer of its neighbours that can take it."""
    parts = list(parts)
    for at, caption in enumerate(parts):
        if caption.kind != "caption":
            continue
        of_table = bool(TABLE_NAME.match(caption.text))
        usual_first = (at + 1, at - 1) if of_table else (at - 1, at + 1)
        owners = [
            other
            for other in usual_first
            if 0 <= other < len(parts) and parts[other].kind in ("table", "figure")
            if not parts[other].caption and caption.pages[0] in parts[other].pages
        ]
        named = [other for other in owners if (parts[other].kind == "table") == of_table]
        distances = {other: _distance(caption, parts[other]) for other in named or owners}
        if distances:
            owner = min(distances, key=distances.__getitem__)
            parts[owner] = replace(parts[owner], caption=caption.text)
    return parts


def _distance(one: Part, other: Part) -> float:
    gaps = (a.distance(b) for page, a in one.places for at, b in other.places if page == at)
    return min(gaps, default=0)


def _with_sections(parts: list[Part]) -> Iterator[Part]:
    levels: list[int] = []
    section: tuple[str, ...] = ()
    for part in parts:
        if part.kind == "heading":
            levels = [level for level in levels if level < part.level]
            section = section[: len(levels)]
        yield replace(part, section=section)
        if part.kind == "heading":
            levels.append(part.level)
            section += (part.title,)
