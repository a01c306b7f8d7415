"""Tells omitted headers, footers and stamps, which models rightly drop, from omitted content."""

import re
from collections.abc import Mapping
from statistics import median
from typing import NamedTuple

from pagemill.document.geometry import Box
from pagemill.verify.repair import wording
from pagemill.verify.repair.case import Case

_BAND = 0.16  # of the page's height, at its top and at its foot
_RIM = 0.06  # the outer part of a band, where only whole sentences are content
_SIDE = 0.09  # of the page's width
_PARAGRAPH_GAP, _HEADING_GAP, _LINE_GAP = 4.0, 3.0, 1.0  # in heights of the text
_SMALLER = 0.93
_MOST_MARGIN_TOKENS = 80
_MOST_BADGE_TOKENS = 4
_OUTDENT = 0.01  # of the page's width
_IMPRINT = re.compile(r"©|copyright|licen[sc]e|publishe[dr]|\bdoi\b|\bIS[SB]N\b|www\.|://", re.I)
_ALWAYS_CONTENT = "table", "caption", "footnote"


class Patch(NamedTuple):
    """A block on the upright page, and the height of its text."""

    box: Box
    size: float


def in_margins(case: Case, omitted: Mapping[int, range]) -> set[int]:
    """Of these blocks of the page, with their tokens, those at its edge and apart from its body."""
    blocks, upright = case.page.blocks, case.tie_breaker.upright
    boxes = {at: upright(b.box) for at, b in enumerate(blocks) if b.box and b.kind != "margin"}
    outer = {at for at in omitted.keys() & boxes if _may_be_margin(case, boxes[at], omitted[at])}
    inner = {at: box for at, box in boxes.items() if at not in outer}
    badges = {at for at in omitted.keys() & inner if _is_badge(case, omitted[at], at, inner)}
    if not outer or not inner:
        return badges
    words = [word.upright for word in case.tie_breaker.words]
    patches = {
        at: Patch(box, median([word.height for word in words if box.holds(word)] or [box.height]))
        for at, box in boxes.items()
    }
    for at in sorted(outer, key=lambda at: abs(boxes[at].y - 0.5)):
        body = [patch for other, patch in patches.items() if other not in outer]
        if _continues_body(case, omitted[at], patches[at], body):
            outer.remove(at)
    return outer | badges


def _is_badge(case: Case, tokens: range, index: int, boxes: Mapping[int, Box]) -> bool:
    """A few words below all else and outside the body's width, however much paper follows."""
    block, box = case.page.blocks[index], boxes[index]
    body = [other for at, other in boxes.items() if at != index]
    if not body or block.kind != "paragraph" or len(tokens) > _MOST_BADGE_TOKENS:
        return False
    if any(case.page.tokens[at].is_number for at in tokens):  # it may be a total or a date
        return False
    left, right = min(other.x0 for other in body), max(other.x1 for other in body)
    sticks_out = box.x0 < left - _OUTDENT or box.x1 > right + _OUTDENT
    gaps = (box.y0 - other.y1 for other in body if box.x_overlap(other) > 0)
    is_apart = all(gap > _PARAGRAPH_GAP * box.height for gap in gaps)
    return sticks_out and is_apart and all(other.y1 < box.y1 for other in body)


def _may_be_margin(case: Case, box: Box, tokens: range) -> bool:
    if case.page.block_of(tokens[0]).kind in _ALWAYS_CONTENT or len(tokens) > _MOST_MARGIN_TOKENS:
        return False
    return not _BAND < box.y < 1 - _BAND or box.x1 < _SIDE or box.x0 > 1 - _SIDE


def _continues_body(case: Case, tokens: range, patch: Patch, body: list[Patch]) -> bool:
    block, (box, size) = case.page.block_of(tokens[0]), patch
    column = [other for other in body if box.x_overlap(other.box) > 0]
    if not column or block.text.isdigit() or _IMPRINT.search(block.text):
        return False
    is_passage = len(tokens) >= wording.PASSAGE and wording.is_prose(case.page, tokens)
    if not _RIM < box.y < 1 - _RIM and not (is_passage and block.text.endswith(".")):
        return False
    if any(other.box.y0 < box.y < other.box.y1 for other in body):
        return True  # the foot or the head of one column, beside another
    if any(other.box.y < box.y for other in column) and any(o.box.y > box.y for o in column):
        return True
    nearest = max(column, key=lambda other: box.y_overlap(other.box))
    gap = -box.y_overlap(nearest.box) / max(size, nearest.size)
    if block.kind == "heading":
        return gap <= _HEADING_GAP and box.y < nearest.box.y
    if size < _SMALLER * min(nearest.size, median(other.size for other in body)):
        return False
    return gap <= (_PARAGRAPH_GAP if is_passage or block.kind == "list_item" else _LINE_GAP)
