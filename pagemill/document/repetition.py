"""Settles each page's margins by what the pages around it show.

A line at the edge of the body leaves it if nearby pages repeat it. A line that was taken for a
margin only because of where it stands comes back if they neither repeat it nor count on from it.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace
from rapidfuzz import fuzz

from pagemill.document.blocks import Block
from pagemill.document.margin_text import AFTER_PAGE_WORD, is_content
from pagemill.document.markdown import plain_text
from pagemill.document.page import Page, Reading

_NUMBER = re.compile(r"\d+")
_END_NUMBER = re.compile(r"^\W*(\d{1,4})\b|\b(\d{1,4})( ?/ ?\d+)?\W*$")
_REACH = 4  # pages; left and right pages differ, and a plate may come between two of a kind
_DRIFT = 0.012  # of the page's height
_MOST_FRONT_MATTER = 40  # pages by which a printed page number may lag the page's position
_ALIKE = 0.85  # of the letters: OCR does not read a header the same way twice
_LEAST_SHARED_LETTERS = 10


@dataclass(frozen=True)
class _EdgeLine:
    """A margin, or a short block near the top or the foot of the body."""

    block: Block
    page: Page

    @cached_property
    def text(self) -> str:
        return self.block.text if self.block.kind == "margin" else plain_text(self.block.text)

    @cached_property
    def letters(self) -> str:
        return "".join(filter(str.isalpha, self.text)).casefold()

    @cached_property
    def shape(self) -> str:
        return _NUMBER.sub("0", self.text)

    @cached_property
    def numbers(self) -> list[int]:
        return [int(digits[-9:]) for digits in _NUMBER.findall(self.text)]

    @cached_property
    def page_numbers(self) -> set[int]:
        """Those of its numbers that could be the page's."""
        named = {int(found[2]) for found in AFTER_PAGE_WORD.finditer(self.text)}
        known = {n for n in self.numbers if str(n) in (self.page.label, str(self.page.number))}
        ends = {int(first or last) for first, last, _ in _END_NUMBER.findall(self.text)}
        if self._is_name_and_number:
            ends = {n for n in ends if 0 <= self.page.number - n <= _MOST_FRONT_MATTER}
        return named | known | ends

    @property
    def _is_name_and_number(self) -> bool:
        """As in "Certificate 2041"."""
        return bool(re.fullmatch(r"[^\W\d]+( (no|nr|number))?\W+\d+", self.text, re.I))


def settle_margins(pages: Sequence[Page], *, keep_margins: bool) -> list[Reading]:
    edges = [list(_edge_lines(page)) for page in pages]
    needed = 1 if len(pages) <= 3 else 2
    readings = []
    for at, page in enumerate(pages):
        nearby = [
            edges[other]
            for other in range(max(at - _REACH, 0), min(at + _REACH + 1, len(pages)))
            if other != at and pages[other].was_read_on_cpu and pages[other].reading.blocks
        ]
        unfounded = [x.block for x in edges[at] if x.block.as_body and _is_unfounded(x, nearby)]
        running = [x.block for x in edges[at] if _is_running(x, nearby, needed)]
        reading = _restored(page.reading, unfounded, keep_margins)
        readings.append(_moved(reading, _outermost(running, reading.blocks), keep_margins))
    return readings


def _edge_lines(page: Page) -> Iterator[_EdgeLine]:
    yield from (_EdgeLine(block, page) for block in page.reading.margin_blocks)
    yield from (_EdgeLine(block, page) for block in page.reading.blocks if block.edge_y is not None)


def _is_running(line: _EdgeLine, nearby: list[list[_EdgeLine]], needed: int) -> bool:
    if line.block.kind == "margin" or is_content(line.text):
        return False
    return sum(any(_is_twin(line, other) for other in page) for page in nearby) >= needed


def _is_twin(line: _EdgeLine, other: _EdgeLine) -> bool:
    """At one height, and alike but for the page number."""
    if line.shape != other.shape or not _is_level(line, other):
        return False
    if line.block.kind == "heading":  # "Exercise 4" and "Exercise 5" are two headings
        return line.text == other.text
    return _differs_only_in_page_number(line, other)


def _is_level(line: _EdgeLine, other: _EdgeLine) -> bool:
    a, b = line.block.edge_y, other.block.edge_y
    return a is not None and b is not None and abs(a - b) <= _DRIFT


def _differs_only_in_page_number(line: _EdgeLine, other: _EdgeLine) -> bool:
    distance = other.page.number - line.page.number
    pairs = zip(line.numbers, other.numbers, strict=True)
    return all(a == b or (b - a == distance and a in line.page_numbers) for a, b in pairs)


def _is_unfounded(line: _EdgeLine, nearby: list[list[_EdgeLine]]) -> bool:
    """Whether the other pages speak against a margin that only its place speaks for."""
    others = [other for page in nearby for other in page]
    if any(_counts_on(line, other) for other in others):
        return False
    if same_shape := [other for other in others if other.shape == line.shape]:
        return not any(_differs_only_in_page_number(line, other) for other in same_shape)
    return len(nearby) > 1 and not any(_is_alike(line.letters, other.letters) for other in others)


def _counts_on(line: _EdgeLine, other: _EdgeLine) -> bool:
    """Whether both have page numbers. In an excerpt those skip, but stay at one height."""
    distance = other.page.number - line.page.number
    paces = [(b - a) / distance for a in line.page_numbers for b in other.page_numbers]
    return any(pace == 1 or (pace > 1 and _is_level(line, other)) for pace in paces)


def _is_alike(a: str, b: str) -> bool:
    short, long = sorted((a, b), key=len)
    if len(short) >= _LEAST_SHARED_LETTERS and short in long:
        return True
    return bool(short) and fuzz.ratio(a, b) >= 100 * _ALIKE


def _outermost(running: list[Block], body: list[Block]) -> list[Block]:
    """Those with no text between them and the page's edge: a table's headings also repeat."""
    staying = [block for block in body if block.edge_y is not None and block not in running]
    return [block for block in running if not any(_shields(other, block) for other in staying)]


def _shields(outer: Block, inner: Block) -> bool:
    y, outer_y = inner.edge_y or 0, outer.edge_y or 0
    if (y - outer_y if y < 0.5 else outer_y - y) <= _DRIFT:
        return False
    a, b = outer.box, inner.box
    # The page may be displayed sideways, so either axis may be the one that lines run along.
    return not (a and b) or min(a.x1, b.x1) > max(a.x0, b.x0) or min(a.y1, b.y1) > max(a.y0, b.y0)


def _restored(reading: Reading, unfounded: list[Block], keep_margins: bool) -> Reading:
    if not unfounded:
        return reading
    margins = [block for block in reading.margin_blocks if block not in unfounded]
    if keep_margins:  # they never left the text
        return replace(reading, margin_blocks=margins)
    above = [b.as_body for b in unfounded if b.as_body and (b.edge_y or 0) < 0.5]
    below = [b.as_body for b in unfounded if b.as_body and (b.edge_y or 0) >= 0.5]
    return replace(reading, blocks=[*above, *reading.blocks, *below], margin_blocks=margins)


def _moved(reading: Reading, running: list[Block], keep_margins: bool) -> Reading:
    body = [block for block in reading.blocks if block not in running]
    if not running or not body:  # what is all of a page is its content, however often
        return reading
    moved = [Block("margin", plain_text(block.text), block.boxes) for block in running]
    kept = [Block("margin", b.text, b.boxes) if b in running else b for b in reading.blocks]
    return replace(
        reading,
        blocks=kept if keep_margins else body,
        margin_blocks=reading.margin_blocks + moved,
    )
