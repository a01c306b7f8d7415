"""Settles which blocks are headings, and gives them levels that hold for the whole document.

The levels come from its outline, else from the headings' numbers, else from their type.
"""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

from msgspec.structs import replace

from pagemill.document.blocks import Block, Typography
from pagemill.document.heading_lines import (
    Draft,
    demote_addresses,
    demote_authors,
    demote_false_headings,
    merge_split_headings,
    promote_clause_titles,
    promote_missed_headings,
    take_running_heads,
)
from pagemill.document.outline import CONTENTS_TITLE, apply_contents, apply_outline
from pagemill.document.page import Page, Reading

_MOST_ON_COVER = 600  # characters

_DEEPEST = 6
_SIZE_SLACK, _SCAN_SIZE_SLACK = 0.035, 0.15
_INDENT_SLACK = 0.008  # of the page's width
_LEAST_CAPITALS = 8  # fewer are an abbreviation
_INSET = re.compile(r"(box|kasten|encadré|exhibit|sidebar) [A-Z]?\d", re.I)
_TOP_SECTION = re.compile(
    r"abstract|references|bibliography|acknowledge?ments?|appendix|appendices|index|glossary"
)


def settle_headings(pages: Sequence[Page], *, keep_margins: bool) -> list[Reading]:
    drafts = [[Draft(block) for block in page.reading.blocks] for page in pages]
    front = drafts[0] if pages and pages[0].number == 1 else []
    demote_authors(front)
    written = [x for on_page in drafts for x in on_page if x.block.markdown]
    promote_missed_headings(written)
    promote_clause_titles(written)
    apply_contents(drafts)
    for page, on_page in zip(pages, drafts, strict=True):
        on_page[:] = merge_split_headings(on_page)
        demote_false_headings(on_page, is_guess=page.was_read_on_cpu)
        demote_addresses(on_page)
    margins = take_running_heads(drafts, keep_margins=keep_margins)
    apply_outline(drafts, [page.bookmarks for page in pages])
    if not any(draft.outline_path for on_page in drafts for draft in on_page):
        apply_outline(drafts, [page.tagged_headings for page in pages])
    headings = [draft for on_page in drafts for draft in on_page if draft.is_heading]
    if any(map(_has_evidence, headings)):
        is_cover = len(pages) > 1 and sum(len(x.block.text) for x in front) < _MOST_ON_COVER
        cover = [x for x in front if is_cover and not x.number]
        _set_levels(headings, cover, _title(front, headings))
    return [
        page.reading.rearranged(_blocks(on_page, page), moved)
        for page, on_page, moved in zip(pages, drafts, margins, strict=True)
    ]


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


def _set_levels(headings: list[Draft], cover: Sequence[Draft], title: Draft | None) -> None:
    """No section stands under a heading of the `cover`, unless that is the `title`."""
    next_declared = _upcoming(headings, lambda x: bool(x.outline_path))
    next_numbered = _upcoming(headings, lambda x: x.number is not None)
    above: list[Draft] = []
    levels = []
    for heading, declared, numbered in zip(headings, next_declared, next_numbered, strict=True):
        is_inset = _INSET.match(heading.title)
        if heading.outline_path:
            above = _above_declared(heading, above, title)
        elif not is_inset:
            kept = _still_open(above, declared, None if heading.number else numbered)
            above = above[: max(_depth(heading, above, title), kept)]
        levels.append(min(len(above) + 1, _DEEPEST))
        holds_none = heading in cover or CONTENTS_TITLE.fullmatch(heading.letters)
        if heading is title or heading.outline_path or not (holds_none or is_inset):
            above.append(heading)
    for heading, level in zip(headings, levels, strict=True):
        heading.block = replace(heading.block, level=level)


def _upcoming(headings: list[Draft], is_wanted: Callable[[Draft], bool]) -> list[Draft | None]:
    """For each heading, the next one after it that is wanted."""
    found: list[Draft | None] = [None]
    for heading in headings[:0:-1]:
        found.append(heading if is_wanted(heading) else found[-1])
    return found[::-1]


def _declares(outer: Draft, inner: Draft) -> bool:
    return bool(outer.outline_path) and outer.outline_path[-1] in inner.outline_path[:-1]


def _numbers(outer: Draft, inner: Draft) -> bool:
    return bool(outer.number and inner.number and outer.number.holds(inner.number))


def _above_declared(heading: Draft, above: list[Draft], title: Draft | None) -> list[Draft]:
    """Numbers count too, since some outlines are flat."""
    return [
        outer
        for outer in above
        if _declares(outer, heading)
        or _numbers(outer, heading)
        or (outer is title and not outer.outline_path)
    ]


def _still_open(above: list[Draft], declared: Draft | None, numbered: Draft | None) -> int:
    """How many of the open sections must stay so, because a later heading belongs to them."""
    depths = (
        depth
        for depth, outer in enumerate(above, 1)
        if (declared and _declares(outer, declared)) or (numbered and _numbers(outer, numbered))
    )
    return max(depths, default=0)


def _depth(heading: Draft, above: list[Draft], title: Draft | None) -> int:
    """How many of the open sections hold it."""
    least, depth = 0, len(above)
    if number := heading.number:
        for at, outer in reversed(list(enumerate(above))):
            if not outer.number:
                continue
            if outer.number.holds(number) and _compare_sizes(outer, heading) >= 0:
                if len(outer.number.path) + 1 == len(number.path):
                    return at + 1
                least = at + 1
                break
            if number.follows(outer.number) and _compare_sizes(outer, heading) <= 0:
                return at
            if len(number.path) > 1 and outer.number.path[0].isdecimal():
                depth = at
    while depth > least and not _outranks(above[:depth], heading, title):
        depth -= 1
    return depth


def _outranks(above: list[Draft], heading: Draft, title: Draft | None) -> bool:
    """Whether the last of the open sections holds the heading."""
    outer = above[-1]
    a, b = outer.block.style, heading.block.style
    if outer.number and outer.number.is_named("part") and heading.number:
        return not heading.number.is_named("part") and not heading.number.is_named("appendix")
    if a and b and (order := _compare_sizes(outer, heading) or _compare_weights(outer, heading)):
        return order > 0
    if outer is title:
        return True
    if outer.number and heading.number:
        is_deeper = len(heading.number.path) >= len(outer.number.path) or not (a and b)
        is_new = heading.number.opens_series and heading.number.series != outer.number.series
        return is_new and is_deeper
    if outer.contents_indent is not None and heading.contents_indent is not None:
        return heading.contents_indent - outer.contents_indent > _INDENT_SLACK
    if a and b:  # of two typefaces, the one that came first is the outer
        return not any(_is_same_face(x.block.style, b) for x in above)
    if outer.number or heading.number:
        return bool(outer.number) and not _TOP_SECTION.fullmatch(heading.letters)
    return outer.block.level < heading.block.level


def _compare_sizes(outer: Draft, inner: Draft) -> int:
    a, b = outer.block.style, inner.block.style
    if not (a and b):
        return 0
    slack = _SIZE_SLACK if a.font and b.font else _SCAN_SIZE_SLACK
    return (a.size > b.size * (1 + slack)) - (b.size > a.size * (1 + slack))


def _compare_weights(outer: Draft, inner: Draft) -> int:
    a, b = _weight(outer), _weight(inner)
    return (a > b) - (a < b)


def _weight(heading: Draft) -> tuple[bool, ...]:
    style = heading.block.style
    in_capitals = heading.title.isupper() and len(heading.letters) >= _LEAST_CAPITALS
    return (style.bold, in_capitals, not style.italic) if style else ()


def _is_same_face(a: Typography | None, b: Typography) -> bool:
    return a is not None and a.font == b.font and (not a.font or abs(a.size - b.size) < 1)
