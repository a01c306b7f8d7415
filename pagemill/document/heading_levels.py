"""Arranges a document's headings as a tree: by its outline, else by their numbers, else by type."""

import re
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from pagemill.document.blocks import Typography
from pagemill.document.contents import CONTENTS_TITLE
from pagemill.document.drafts import Draft

_DEEPEST = 6
_SIZE_SLACK, _SCAN_SIZE_SLACK = 0.035, 0.15
_INDENT_SLACK = 0.008  # of the page's width
_LEAST_CAPITALS = 8  # fewer are an abbreviation
_INSET = re.compile(r"(box|kasten|encadré|exhibit|sidebar) [A-Z]?\d", re.I)
_TOP_SECTION = re.compile(
    r"abstract|references|bibliography|acknowledge?ments?|appendix|appendices|index|glossary"
)


def set_levels(headings: list[Draft], cover: Sequence[Draft], title: Draft | None) -> None:
    """No section stands under a heading of the `cover`, unless that is the `title`."""
    next_declared = _upcoming(headings, lambda x: bool(x.outline_path))
    next_numbered = _upcoming(headings, lambda x: x.number is not None)
    above: list[Draft] = []
    levels = []
    for heading, declared, numbered in zip(headings, next_declared, next_numbered, strict=True):
        if heading.outline_path:
            above = _above_declared(heading, above, title)
        elif not _INSET.match(heading.title):
            kept = _still_open(above, declared, None if heading.number else numbered)
            above = above[: max(_depth(heading, above, title), kept)]
        levels.append(min(len(above) + 1, _DEEPEST))
        holds_none = heading in cover or CONTENTS_TITLE.fullmatch(heading.letters)
        if (
            heading is title
            or heading.outline_path
            or not (holds_none or _INSET.match(heading.title))
        ):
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
