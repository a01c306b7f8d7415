"""Whether a table goes on at the top of the next page, and which rows it repeats there."""

import re
from itertools import chain
from typing import Literal, NamedTuple

from msgspec.structs import replace

from pagemill.document.blocks import Block
from pagemill.document.inline import strip_markup
from pagemill.document.parts import Join
from pagemill.document.table import Cell, Row, read_table
from pagemill.document.wording import TOTAL, letters_of

_YEAR = re.compile(r"\W*(FY|Q\d|H\d)? ?(19|20)\d\d(\W\d{2,4})?\W*")
_VALUE = re.compile(r"\W*[A-Za-z]{0,4}\W{0,2}\d[\d\W]*[A-Za-z]{0,3}\W*")
_LONGEST_VALUE = 30  # characters
_MOST_HEADER_ROWS = 5
_SAMPLE_ROWS = 3
_PAGE_FOOT = 0.65  # of the page's height: a table that ends higher up was not cut by the page
_WIDTH_SLACK = 0.15

_Content = Literal["empty", "year", "value", "words"]


class _RowText(NamedTuple):
    cells: list[str]  # a cell that spans columns is followed by empty ones
    is_header: bool

    @classmethod
    def of(cls, row: Row) -> "_RowText":
        """A cell without its end tag runs on into the next, and the last is not counted."""
        cells: list[Cell] = []
        for cell in row.cells:
            if cells and not cells[-1].is_closed:
                unclosed = cells.pop()
                cell = replace(unclosed, html=unclosed.html + cell.html, is_closed=cell.is_closed)
            cells.append(cell)
        cells = [cell for cell in cells if cell.is_closed]
        texts = ([strip_markup(cell.html), *[""] * (cell.columns - 1)] for cell in cells)
        return cls(list(chain(*texts)), all(cell.is_th for cell in cells))

    @property
    def letters(self) -> list[str]:
        return list(filter(None, map(letters_of, self.cells)))

    @property
    def contents(self) -> list[_Content]:
        return list(map(_content, self.cells))


class _Piece:
    """One page's piece of a table, with the text of the rows at its two ends."""

    def __init__(self, block: Block) -> None:
        self.table, self.box = read_table(block.text), block.box
        self.rows: list[Row] = []  # it can be cut only at a <tr>
        for row in self.table.rows:
            if row.has_tag:
                self.rows.append(row)
            elif self.rows:
                self.rows[-1] = replace(self.rows[-1], cells=self.rows[-1].cells + row.cells)
        self.top = list(map(_RowText.of, self.rows[: _MOST_HEADER_ROWS + 1]))
        self.bottom = list(map(_RowText.of, self.rows[-_SAMPLE_ROWS:]))
        self.columns = max((len(row.cells) for row in self.top), default=0)
        self.end = max((row.end for row in self.table.rows), default=0)

    @property
    def can_be_opened(self) -> bool:
        return self.table.is_alone and bool(self.rows) and self.end > self.rows[-1].start

    @property
    def title(self) -> str:
        """The text before its rows, as in a <caption>."""
        return strip_markup(self.table.source[: self.rows[0].start])


def join_tables(
    opening: Block, latest: Block, block: Block, *, says_continued: bool
) -> tuple[Join, Block] | None:
    """Joins `block` to a table's `latest` piece, and rewrites it. `opening` has the header."""
    first, head, tail = _Piece(opening), _Piece(latest), _Piece(block)
    if not (head.can_be_opened and tail.can_be_opened) or first.columns != tail.columns:
        return None
    if tail.title and tail.title != first.title:
        return None
    repeated = _repeated_rows(first, tail)
    lacks_header = not repeated and _opens_with_data(first, head, tail)
    if not says_continued and not (_was_cut(head, tail) and (repeated or lacks_header)):
        return None
    if not repeated and not lacks_header and _has_own_header(tail):
        return None
    row = tail.rows[repeated]
    if not repeated:  # a first row is marked as a header for want of a better sign
        block = replace(block, text=tail.table.source_as_data(row))
    elif tail.table.head_ends_after(row):
        return None
    return Join("\n", cut=len(latest.text) - head.end, skip=row.start), block


def _repeated_rows(first: _Piece, tail: _Piece) -> int:
    """Only headers count: two rows of data may be equal."""
    count = 0
    for old, new in zip(first.top, tail.top[:-1], strict=False):
        is_header = old.is_header or new.is_header or (not count and _heads_values(first))
        if not is_header or old.letters != new.letters:
            break
        count += 1
    return count if any(row.letters for row in tail.top[:count]) else 0


def _heads_values(table: _Piece) -> bool:
    """Whether its first row has no value, and its second has one."""
    rows = [row.contents for row in table.top[:2]]
    return len(rows) == 2 and "value" not in rows[0] and "value" in rows[1]


def _opens_with_data(first: _Piece, head: _Piece, tail: _Piece) -> bool:
    """Whether its first row holds what the earlier rows hold, column by column, and no header."""
    opening = tail.top[0].contents
    is_like_earlier = any(_is_alike(opening, row.contents) for row in head.bottom)
    has_values = "value" in opening or ("year" in opening and "year" not in first.top[0].contents)
    is_unmarked = first.top[0].is_header and not tail.top[0].is_header
    has_header = not _is_alike(opening, first.top[0].contents) or first.top[0].is_header
    return is_like_earlier and has_header and (has_values or is_unmarked)


def _is_alike(one: list[_Content], other: list[_Content]) -> bool:
    pairs = [(a, b) for a, b in zip(one, other, strict=False) if "empty" not in (a, b)]
    return len(one) == len(other) and 2 * len(pairs) >= len(one) and all(a == b for a, b in pairs)


def _has_own_header(table: _Piece) -> bool:
    """As a wide table has whose further columns are printed on the next page."""
    return table.top[0].is_header and _heads_values(table)


def _was_cut(head: _Piece, tail: _Piece) -> bool:
    last = head.bottom[-1].cells
    if last and TOTAL.match(last[0]):
        return False
    a, b = head.box, tail.box
    if not (a and b):
        return True
    return a.y1 > _PAGE_FOOT and abs(a.width - b.width) <= _WIDTH_SLACK * a.width


def _content(cell: str) -> _Content:
    if not any(map(str.isalnum, cell)):
        return "empty"
    if len(cell) > _LONGEST_VALUE:
        return "words"
    return "year" if _YEAR.fullmatch(cell) else "value" if _VALUE.fullmatch(cell) else "words"
