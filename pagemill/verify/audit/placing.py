"""Puts what the audit recovered in its place: among a sheet's words, or among a page's blocks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from pagemill.document import Block, BoundingBox
from pagemill.document.geometry import Box, Rule, Sheet, Word, hull, turn
from pagemill.layout.escaping import escape
from pagemill.layout.lines import find_lines, rows_of
from pagemill.layout.reading import displayed_box
from pagemill.verify.audit.writing import Passage, covered_share

_SAME_SIZE = 1.3  # OCR's estimate of a font's size is no closer than this ratio
_TITLE_LINES = 2
_SAME_LINE = 0.35  # ems


class Merged(NamedTuple):
    sheet: Sheet
    overlays: list[Block]  # writing across the page's own words, which would splice into them
    logos: list[Block]


def merge(sheet: Sheet, passages: list[Passage], explained: list[Box]) -> Merged:
    """A new sheet with the passages' words, but for those that stand in `explained` places."""
    live = sheet.words
    turned = {quarters: list(words) for quarters, words in sheet.turned.items()}
    merged = Merged(replace(sheet, words=list(live), turned=turned), [], [])
    for passage in passages:
        words = [_moved(word, passage.box.x0, passage.box.y0) for word in passage.sheet.words]
        words = [word for word in words if covered_share(word, explained) < 0.5]
        if words and passage.is_logo:
            merged.logos.append(Block("margin", _text(words), (displayed_box(hull(words), sheet),)))
        elif any(covered_share(word, live) > 0.3 for word in words):
            box = displayed_box(hull(words), sheet)
            merged.overlays.append(Block("paragraph", escape(_text(words)), (box,)))
        elif not passage.is_logo:
            _add(merged.sheet, passage, [_matched(word, live) for word in words])
    return merged


def insert(blocks: Sequence[Block], new: Block, rotation: int) -> list[Block]:
    """After the nearest block above it, by preference in its own column."""

    def upright(box: BoundingBox) -> Box:
        return Box(*turn(box, -rotation // 90, 1, 1))

    place = upright(new.boxes[0])
    above = [
        (box.x_overlap(place) > 0, box.y0, at)
        for at, block in enumerate(blocks)
        for box in map(upright, block.boxes)
        if box.y0 < place.y
    ]
    at = max(above)[2] + 1 if above else 0
    rest = [structs.replace(block, gap="\n\n") for block in blocks[at : at + 1]]
    return [*blocks[:at], new, *rest, *blocks[at + 1 :]]


def without_false_headings(
    blocks: list[Block], passages: list[Passage], sheet: Sheet
) -> list[Block]:
    """A pasted picture may be enlarged, so the size of its lines says nothing of their rank."""
    long = [
        Box(*displayed_box(passage.box.rect, sheet))
        for passage in passages
        if len(rows_of(passage.sheet.words)) > _TITLE_LINES
    ]
    return [
        structs.replace(block, kind="paragraph", level=0)
        if block.kind == "heading" and any(box.holds(Box(*block.boxes[0])) for box in long)
        else block
        for block in blocks
    ]


def _add(sheet: Sheet, passage: Passage, words: list[Word]) -> None:
    box = passage.box
    order = max((w.order for w in sheet.words if w.y < box.y0 and w.x0 < box.x1), default=0)
    sheet.words += [replace(word, order=order) for word in words]
    for quarters, others in passage.sheet.turned.items():
        left, top, _, _ = turn(box.rect, quarters, sheet.width, sheet.height)
        sheet.turned.setdefault(quarters, []).extend(_moved(word, left, top) for word in others)
    # Letters drawn as outlines had passed for drawings and rules.
    lines = find_lines(words, [])

    def is_letter(mark: Box) -> bool:
        return box.holds(mark) and any(
            line.holds(mark, 1) and mark.height < 2 * line.size and mark.width < line.width + 2
            for line in lines
        )

    sheet.drawings = [drawing for drawing in sheet.drawings if not is_letter(drawing)]
    sheet.rules = [rule for rule in sheet.rules if not is_letter(rule)]
    if covered_share(box, sheet.images) > 0.3:
        for x0, y0, x1, y1 in (rule.rect for rule in passage.sheet.rules):
            sheet.rules.append(Rule(x0 + box.x0, y0 + box.y0, x1 + box.x0, y1 + box.y0))
        read = [image for image in sheet.images if covered_share(image, [box]) >= 0.5]
        sheet.images = [image for image in sheet.images if image not in read]
        sheet.unsure_images = sheet.unsure_images + read


def _moved(word: Word, across: float, down: float) -> Word:
    x0, y0, x1, y1 = word.x0 + across, word.y0 + down, word.x1 + across, word.y1 + down
    return replace(word, x0=x0, y0=y0, x1=x1, y1=y1, base=word.base + down)


def _matched(word: Word, live: list[Word]) -> Word:
    """With the size of the nearest live word, and its baseline, where they differ but little."""
    alike = (other for other in live if 1 / _SAME_SIZE < other.size / word.size < _SAME_SIZE)
    nearest = min(alike, key=lambda w: abs(w.x - word.x) + 9 * abs(w.y - word.y), default=None)
    if not nearest:
        return word
    size = nearest.size
    is_beside = abs(nearest.base - word.base) < _SAME_LINE * size
    base = nearest.base if is_beside and -nearest.x_overlap(word) < 2 * size else word.base
    return replace(word, size=size, base=base, y0=base - 0.78 * size, y1=base + 0.2 * size)


def _text(words: list[Word]) -> str:
    return " ".join(line.text for row in rows_of(find_lines(words, [])) for line in row)
