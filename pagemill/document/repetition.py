"""Settles each page's margins by what the pages around it show.

Text leaves the body only if it has its page's number, or nearby pages repeat it or count on from
it. What layout set aside because of its place comes back unless one of those confirms it.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from msgspec.structs import replace
from rapidfuzz import fuzz

from pagemill.document.blocks import Block
from pagemill.document.inline import plain_text
from pagemill.document.numbering import roman_value
from pagemill.document.page import Page, Reading
from pagemill.document.wording import AFTER_PAGE_WORD, PAGE_NUMBER, is_content

_NUMBER = re.compile(r"\d+")
_END_NUMBER = re.compile(r"^\W*(\d{1,4})\b|\b(\d{1,4})( ?/ ?\d+)?\W*$")
_END_WORD = re.compile(r"^\W*([\w.-]*\w)|(?<![\w.-])[.-]*([\w.-]*\w)\W*$")
_OUT_OF = re.compile(r"(?<!\S)(\d+) ?(?:/|of) ?\d+$")
_REACH = 4  # pages; left and right pages differ, and a plate may come between two of a kind
_DRIFT = 0.012  # of the page's height
_TOP = 0.25
_NEXT_TO = 2  # heights of a line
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

    @cached_property
    def ends(self) -> set[str]:
        """Its first and last words."""
        return {first or last for first, last in _END_WORD.findall(self.text)}

    @cached_property
    def is_bare_number(self) -> bool:
        return bool(PAGE_NUMBER.fullmatch(self.text))

    @cached_property
    def counters(self) -> set[int]:
        """Its `page_numbers`, and those such as "xiv", "A11" and a gazette's 47704."""
        found = self.page_numbers | set(filter(None, map(roman_value, self.ends)))
        if self.is_bare_number:
            return found.union(self.numbers)
        at_ends = (number for number in self.numbers if str(number) in self.ends)
        return found if self._is_name_and_number else found.union(at_ends)

    @property
    def _is_name_and_number(self) -> bool:
        """As in "Certificate 2041"."""
        return bool(re.fullmatch(r"[^\W\d]+( (no|nr|number))?\W+\d+", self.text, re.I))


def settle_margins(pages: Sequence[Page], *, keep_margins: bool) -> list[Reading]:
    edges = [list(_edge_lines(page)) for page in pages]
    needed = 1 if len(pages) <= 3 else 2
    readings = []
    for at, (page, lines) in enumerate(zip(pages, edges, strict=True)):
        around = [x for x in range(at - _REACH, at + _REACH + 1) if x != at and 0 <= x < len(pages)]
        nearby = [edges[x] for x in around if pages[x].was_read_on_cpu and pages[x].reading.blocks]
        others = [line for x in around for line in edges[x]]
        running = [x for x in lines if _is_running(x, nearby, needed) and _is_confirmed(x, others)]
        # A model that left a line out of its answer has confirmed it.
        presumed = [line for line in lines if line.block.as_body and page.was_read_on_cpu]
        content = [line.block for line in presumed if not _is_confirmed(line, others)]
        reading = _restored(page.reading, content, keep_margins)
        outermost = _outermost([line.block for line in running], reading.blocks)
        readings.append(_moved(reading, outermost, keep_margins))
    return readings


def _is_confirmed(line: _EdgeLine, others: list[_EdgeLine]) -> bool:
    return _has_own_number(line) or any(_is_next(line, x) or _repeats(line, x) for x in others)


def _has_own_number(line: _EdgeLine) -> bool:
    """Whether it has the page's index or label, or is no more than "Page 7"."""
    own = {str(line.page.number), line.page.label}
    named = {found[2] for found in AFTER_PAGE_WORD.finditer(line.text)}
    if line.is_bare_number:
        return bool(named or own & {*line.ends, *map(str, line.numbers[:1])})
    named.update(_OUT_OF.findall(line.text))
    return bool(own & (named | line.ends - {"1"}))  # a first section or part is also 1


def _is_next(line: _EdgeLine, other: _EdgeLine) -> bool:
    """Whether their numbers count the pages between them."""
    distance = other.page.number - line.page.number
    return any(number + distance in other.counters for number in line.counters)


def _repeats(line: _EdgeLine, other: _EdgeLine) -> bool:
    """A bare number that stays the same, such as a year over a column, is no page's number."""
    if line.is_bare_number:
        return False
    if line.shape == other.shape:
        return _differs_only_in_page_number(line, other)
    block = line.block.as_body or line.block
    if block.style and not block.style.font:  # a scan
        return _is_alike(line.letters, other.letters)
    if len(line.letters) >= _LEAST_SHARED_LETTERS and block.kind != "heading":
        return line.letters in other.letters  # a first page's header may be shorter
    return bool(line.letters) and line.letters == other.letters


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
    return not (a and b) or a.x_overlap(b) > 0 or a.y_overlap(b) > 0


def _restored(reading: Reading, content: list[Block], keep_margins: bool) -> Reading:
    """With these margins back at the head and the foot of the page, or of their columns."""
    if not content:
        return reading
    margins = [block for block in reading.margin_blocks if block not in content]
    if keep_margins:  # they never left the text
        return replace(reading, margin_blocks=margins)
    above = [b.as_body for b in content if b.as_body and (b.edge_y or 0) < _TOP]
    below = [b.as_body for b in content if b.as_body and (b.edge_y or 0) >= _TOP]
    blocks = list(reading.blocks)

    def next_to(new: Block) -> list[int]:
        return [at for at, x in enumerate(blocks) if _adjoins(new, x, reading.rotation)]

    for block in reversed(above):
        blocks.insert(min(next_to(block), default=0), block)
    for block in below:
        blocks.insert(max(next_to(block), default=len(blocks)) + 1, block)
    return replace(reading, blocks=blocks, margin_blocks=margins)


def _adjoins(line: Block, block: Block, rotation: int) -> bool:
    """Whether the line stands just over or under the block."""
    return any(
        a.x_overlap(b) > 0 and max(a.y0 - b.y1, b.y0 - a.y1) < _NEXT_TO * a.height
        for a, b in product(line.turned_back(-rotation).boxes, block.turned_back(-rotation).boxes)
    )


def _moved(reading: Reading, running: list[Block], keep_margins: bool) -> Reading:
    body = [block for block in reading.blocks if block not in running]
    if not running or not body:  # what is all of a page is its content, however often
        return reading
    moved = [block.as_margin() for block in running]
    kept = [replace(b.as_margin(), text=b.text) if b in running else b for b in reading.blocks]
    return reading.rearranged(kept if keep_margins else body, moved)
