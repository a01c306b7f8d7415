"""Whether a table goes on at the top of the next page, and which rows it repeats there."""

import re
from functools import cached_property
from typing import Literal, NamedTuple

from msgspec.structs import replace

from pagemill.document.blocks import Block
from pagemill.document.margin_text import TOTAL
from pagemill.document.text import Join
from pagemill.document.wording import letters_of, unmarked

_ROW_START = re.compile(r"<tr\b")
_CELL = re.compile(r"<t([dh])\b([^<>]*)>(.*?)</t[dh]>", re.DOTALL)
_COLSPAN = re.compile(r"colspan=\W?(\d{1,3})")
_HEADER_CELL = re.compile(r"(</?t)h\b")
_YEAR = re.compile(r"\W*(FY|Q\d|H\d)? ?(19|20)\d\d(\W\d{2,4})?\W*")
_VALUE = re.compile(r"\W*[A-Za-z]{0,4}\W{0,2}\d[\d\W]*[A-Za-z]{0,3}\W*")
_LONGEST_VALUE = 30  # characters
_MOST_HEADER_ROWS = 5
_SAMPLE_ROWS = 3
_PAGE_FOOT = 0.65  # of the page's height: a table that ends higher up was not cut by the page
_WIDTH_SLACK = 0.15

_Content = Literal["empty", "year", "value", "words"]


class _Row(NamedTuple):
    cells: list[str]  # a cell that spans columns is followed by empty ones
    is_header: bool

    @property
    def letters(self) -> list[str]:
        return list(filter(None, map(letters_of, self.cells)))

    @property
    def contents(self) -> list[_Content]:
        return list(map(_content, self.cells))


class HtmlTable:
    """A table block's rows. Only those that are asked for are parsed."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.starts = [found.start() for found in _ROW_START.finditer(block.text)]
        self.end = block.text.rfind("</tr>") + len("</tr>")

    @property
    def is_simple(self) -> bool:
        """Whether it is one table and nothing else, so that it can be opened at either end."""
        text = self.block.text
        is_whole = text.count("<table") == 1 and text.endswith("</table>")
        has_rows = bool(self.starts) and self.end > self.starts[-1]
        return is_whole and has_rows and "<tfoot" not in text

    @cached_property
    def top(self) -> list[_Row]:
        return [self._row(at) for at in range(min(len(self.starts), _MOST_HEADER_ROWS + 1))]

    @cached_property
    def bottom(self) -> list[_Row]:
        return [self._row(at) for at in range(len(self.starts))[-_SAMPLE_ROWS:]]

    @property
    def columns(self) -> int:
        return max(len(row.cells) for row in self.top)

    @property
    def title(self) -> str:
        """The text before its rows, as in a <caption>."""
        return unmarked(self.block.text[: self.starts[0]])

    def _row(self, at: int) -> _Row:
        end = self.starts[at + 1] if at + 1 < len(self.starts) else self.end
        found = _CELL.findall(self.block.text, self.starts[at], end)
        cells = []
        for _, attributes, text in found:
            span = _COLSPAN.search(attributes)
            cells += [unmarked(text), *[""] * (int(span[1]) - 1 if span else 0)]
        return _Row(cells, all(tag == "h" for tag, _, _ in found))


def join_tables(
    first: HtmlTable, head: HtmlTable, tail: HtmlTable, *, says_continued: bool
) -> tuple[Join, Block] | None:
    """`first` is the table's piece with its header, and `head` its latest. Gives the new `tail`."""
    if not (head.is_simple and tail.is_simple) or first.columns != tail.columns:
        return None
    if tail.title and tail.title != first.title:
        return None
    repeated = _repeated_rows(first, tail)
    lacks_header = not repeated and _opens_with_data(first, head, tail)
    if not says_continued and not (_was_cut(head, tail) and (repeated or lacks_header)):
        return None
    if not repeated and not lacks_header and _has_own_header(tail):
        return None
    start, text = tail.starts[repeated], tail.block.text
    if not repeated:  # a first row is marked as a header for want of a better sign
        rows = _HEADER_CELL.sub(r"\1d", text[start:]).replace("</thead>", "").replace("<tbody>", "")
        text = text[:start].replace("<thead>", "<tbody>") + rows
    elif "</thead>" in text[start:]:
        return None
    cut = len(head.block.text) - head.end
    return Join("\n", cut=cut, skip=start), replace(tail.block, text=text)


def _repeated_rows(first: HtmlTable, tail: HtmlTable) -> int:
    """Only headers count: two rows of data may be equal."""
    count = 0
    for old, new in zip(first.top, tail.top[:-1], strict=False):
        is_header = old.is_header or new.is_header or (not count and _heads_values(first))
        if not is_header or old.letters != new.letters:
            break
        count += 1
    return count if any(row.letters for row in tail.top[:count]) else 0


def _heads_values(table: HtmlTable) -> bool:
    """Whether its first row has no value, and its second has one."""
    rows = [row.contents for row in table.top[:2]]
    return len(rows) == 2 and "value" not in rows[0] and "value" in rows[1]


def _opens_with_data(first: HtmlTable, head: HtmlTable, tail: HtmlTable) -> bool:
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


def _has_own_header(table: HtmlTable) -> bool:
    """As a wide table has whose further columns are printed on the next page."""
    return table.top[0].is_header and _heads_values(table)


def _was_cut(head: HtmlTable, tail: HtmlTable) -> bool:
    last = head.bottom[-1].cells
    if last and TOTAL.match(last[0]):
        return False
    a, b = head.block.box, tail.block.box
    if not (a and b):
        return True
    is_as_wide = abs((a.x1 - a.x0) - (b.x1 - b.x0)) <= _WIDTH_SLACK * (a.x1 - a.x0)
    return a.y1 > _PAGE_FOOT and is_as_wide


def _content(cell: str) -> _Content:
    if not any(map(str.isalnum, cell)):
        return "empty"
    if len(cell) > _LONGEST_VALUE:
        return "words"
    return "year" if _YEAR.fullmatch(cell) else "value" if _VALUE.fullmatch(cell) else "words"
