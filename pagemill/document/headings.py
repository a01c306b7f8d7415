"""Settles which blocks are headings, and gives them levels that hold for the whole document."""

from collections.abc import Sequence
from itertools import pairwise

from msgspec.structs import replace

from pagemill.document.blocks import Block
from pagemill.document.contents import apply_contents
from pagemill.document.drafts import Draft
from pagemill.document.heading_levels import set_levels
from pagemill.document.heading_lines import (
    demote_authors,
    demote_false_headings,
    merge_split_headings,
    promote_missed_headings,
)
from pagemill.document.markdown import plain_text
from pagemill.document.outline import apply_outline
from pagemill.document.page import Page, Reading
from pagemill.document.running_heads import find_running_heads

_MOST_ON_COVER = 600  # characters


def settle_headings(pages: Sequence[Page], *, keep_margins: bool) -> list[Reading]:
    drafts = [[Draft(block) for block in page.reading.blocks] for page in pages]
    front = drafts[0] if pages and pages[0].number == 1 else []
    demote_authors(front)
    promote_missed_headings([x for on_page in drafts for x in on_page if x.block.markdown])
    apply_contents(drafts)
    for page, on_page in zip(pages, drafts, strict=True):
        on_page[:] = merge_split_headings(on_page)
        demote_false_headings(on_page, is_guess=page.was_read_on_cpu)
    margins = _take_running_heads(drafts, keep_margins=keep_margins)
    apply_outline(drafts, [page.bookmarks for page in pages])
    if not any(draft.outline_path for on_page in drafts for draft in on_page):
        apply_outline(drafts, [page.tagged_headings for page in pages])
    headings = [draft for on_page in drafts for draft in on_page if draft.is_heading]
    if any(map(_has_evidence, headings)):
        is_cover = len(pages) > 1 and sum(len(x.block.text) for x in front) < _MOST_ON_COVER
        cover = [x for x in front if is_cover and not x.number]
        set_levels(headings, cover, _title(front, headings))
    return [
        replace(
            page.reading,
            blocks=_blocks(on_page, page),
            margin_blocks=page.reading.margin_blocks + moved,
        )
        for page, on_page, moved in zip(pages, drafts, margins, strict=True)
    ]


def _take_running_heads(pages: list[list[Draft]], *, keep_margins: bool) -> list[list[Block]]:
    """Each page's new margins."""
    heads, margins = find_running_heads(pages), []
    for drafts in pages:
        found = [draft.block for draft in drafts[:1] if draft in heads]
        margins.append([Block("margin", plain_text(block.text), block.boxes) for block in found])
        kept = [Draft(Block("margin", block.text, block.boxes)) for block in found if keep_margins]
        drafts[: len(found)] = kept
    return margins


def _has_evidence(heading: Draft) -> bool:
    """Without any, a model's own levels are the best that is known."""
    is_listed = heading.outline_path or heading.contents_indent is not None
    return bool(is_listed or heading.number or heading.block.style)


def _title(front: list[Draft], headings: list[Draft]) -> Draft | None:
    """The first page's most prominent heading, if no other heading is as prominent."""

    def prominence(heading: Draft) -> float:
        style = heading.block.style
        return style.size if style else -heading.block.level

    title = max((x for x in front if x.is_heading), key=prominence, default=None)
    if not title or (title.number and not title.number.is_named("appendix")):
        return None
    if not title.block.style:
        return title if title.block.level == 1 else None
    is_unique = all(prominence(x) < prominence(title) for x in headings if x is not title)
    return title if is_unique else None


def _blocks(drafts: list[Draft], page: Page) -> list[Block]:
    """A heading may touch the text around it, but as a paragraph it would run into that."""
    blocks = [draft.block for draft in drafts]
    original = {id(block) for block in page.reading.blocks}
    for at, pair in enumerate(pairwise(blocks), 1):
        was_demoted = any(x.kind != "heading" and id(x) not in original for x in pair)
        if was_demoted and pair[1].gap.count("\n") < 2:
            blocks[at] = replace(pair[1], gap="\n\n")
    return blocks
