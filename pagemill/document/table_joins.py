"""Whether a table goes on at the top of the next page, and its pieces rewritten as one table."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from msgspec.structs import replace

from pagemill.document.blocks import Block
from pagemill.document.inline import strip_markup
from pagemill.document.parts import Join
from pagemill.document.table_columns import Column, Piece, widened, with_missing
from pagemill.document.table_rows import (
    JoinText,
    RowText,
    is_rest_of,
    read_as_rows,
    row_text,
    with_rest,
    with_rest_apart,
)
from pagemill.document.wording import CONTINUED, TABLE_NAME, TOTAL, letters_of

_CARRIED = re.compile(r"\b(forward|[bc]/f)\b", re.I)
_LONGEST_NOTICE = 200  # characters
_MOST_HEADER_ROWS = 5
_SAMPLE_ROWS = 12
_MOST_TEXT_BLOCKS = 12  # that may be rows of a table
_RARE = 0.2  # of a column's cells
_PAGE_FOOT = 0.65  # of the page's height: a table that ends higher up was not cut by the page
_WIDTH_SLACK = 0.15


class OpenTable(NamedTuple):
    """A table as far as the latest page, with a piece for each page."""

    pieces: tuple[Piece, ...]
    skipped: tuple[int, ...]  # each one's first rows, which the pages before it have already
    columns: Sequence[Column]  # none if it is not known where they lie

    @classmethod
    def of(cls, piece: Piece) -> "OpenTable":
        is_known = len(piece.columns) == piece.table.width
        return cls((piece,), (0,), list(piece.columns.values()) if is_known else [])

    def written(self) -> Iterator[tuple[Block, Join]]:
        """Each piece, and how it goes on from the one before."""
        cut, glue = 0, ""
        for piece, skipped in zip(self.pieces, self.skipped, strict=True):
            rows, text = piece.table.rows, piece.block.text
            skip = rows[skipped].start if rows[skipped:] else text.rindex("</table>")
            yield piece.block, Join(glue, cut, skip)
            cut, glue = (
                (len(text) - rows[-1].end, "\n") if rows[skipped:] else (len(text) - skip, "")
            )

    def joined(
        self, tail: Piece, join_text: JoinText, *, says_continued: bool = False
    ) -> "OpenTable | None":
        """With the next page's piece, or None if that is another table."""
        first, head = self.pieces[0], self.pieces[-1]
        if not (_can_be_opened(head) and _can_be_opened(tail)):
            return None
        if tagged := self._as_tagged(tail, join_text):
            return tagged
        if _title(tail) not in ("", _title(first)):
            return None
        fitted = self._fitted(tail)
        table, tail = fitted or (self, tail)
        if not fitted and _width(first) != _width(tail):
            return None
        repeated = _repeated_rows(table.pieces[0], tail)
        if fitted and (apart := with_rest_apart(table.pieces[0], tail, repeated, table.columns)):
            count = _repeated_rows(table.pieces[0], apart)
            if count < apart.table.height and table._completed(apart, count, join_text):
                tail, repeated = apart, count
        if not says_continued and not _was_cut(
            head, tail, is_lined_up=bool(fitted), repeated=repeated
        ):
            return None
        skipped = repeated
        while skipped < tail.table.height and (whole := table._completed(tail, skipped, join_text)):
            table, skipped = whole, skipped + 1
        is_said = says_continued and not _has_own_header(tail)
        if not (skipped or is_said or table._goes_on_in(tail, is_lined_up=bool(fitted))):
            return None
        return table._with_piece(tail, skipped, repeated, is_lined_up=bool(fitted))

    def with_rows(self, lower: Piece, join_text: JoinText) -> "OpenTable | None":
        """With a piece that stands under the latest, on the same page."""
        if not self._fitted(lower) or not (
            table := self.joined(lower, join_text, says_continued=True)
        ):
            return None
        *earlier, upper, lower = table.pieces
        if not (piece := upper.followed_by(lower, table.skipped[-1])):
            return None
        return OpenTable((*earlier, piece), table.skipped[:-1], table.columns)

    def _as_tagged(self, tail: Piece, join_text: JoinText) -> "OpenTable | None":
        """Tags say whether the table goes on, in which columns, and whether a row is cut."""
        upper, lower = self.pieces[-1].block.table_part, tail.block.table_part
        if not (upper and lower and lower.follows(upper)):
            return None
        columns = (*sorted({*upper.columns, *lower.columns}),)
        pieces = [x for piece in (*self.pieces, tail) if (x := piece.spread_over(columns))]
        if len(pieces) <= len(self.pieces) or _width(pieces[0]) != len(columns):
            return None
        table, tail = self._replace(pieces=tuple(pieces[:-1])), pieces[-1]
        repeated = _repeated_rows(pieces[0], tail)
        whole = table._with_rest(tail, repeated, join_text) if upper.last == lower.first else None
        return (whole or table)._with_piece(tail, repeated + bool(whole), repeated)

    def _with_piece(
        self, tail: Piece, skipped: int, repeated: int, *, is_lined_up: bool = False
    ) -> "OpenTable | None":
        rows = tail.table.rows[skipped:]
        if rows and (not repeated or skipped > repeated):
            tail = Piece(replace(tail.block, text=tail.table.source_as_data(rows[0])))
        elif rows and tail.table.head_ends_after(rows[0]):
            return None
        columns = widened(self.columns, tail) if is_lined_up else OpenTable.of(tail).columns
        return OpenTable((*self.pieces, tail), (*self.skipped, skipped), columns)

    def _fitted(self, tail: Piece) -> "tuple[OpenTable, Piece] | None":
        """Both with the same columns, if theirs line up. The one with more has them right."""
        if not (moved := tail.lined_up(self.columns)):
            return None
        if _width(moved) == len(self.columns) and _repeated_rows(self.pieces[0], moved):
            return self, moved
        own = list(moved.columns.values())
        choices = [with_missing(self.columns, own)]
        if len(own) > len(self.columns):
            choices.insert(0, with_missing(own, self.columns))
        for columns in choices:
            pieces = [moved, *(self.pieces if len(columns) > len(self.columns) else ())]
            dealt = [x for piece in pieces if (x := piece.dealt_to(columns))]
            if len(dealt) == len(pieces):
                return OpenTable(tuple(dealt[1:]) or self.pieces, self.skipped, columns), dealt[0]
        return None

    def _completed(self, tail: Piece, at: int, join_text: JoinText) -> "OpenTable | None":
        """With the tail's row `at` as the rest of its last row, if that is what it is."""
        *others, last = self._last_rows() or [[]]
        if not last:
            return None
        row, *following = _rows(tail, at, len(last))
        if len(others) < len(following):
            others += following[-len(following) // 2 :]  # the first few may be the rest as well
        if not is_rest_of(last, row, others, self.columns if len(self.columns) == len(row) else []):
            return None
        return self._with_rest(tail, at, join_text)

    def _with_rest(self, tail: Piece, at: int, join_text: JoinText) -> "OpenTable | None":
        pieces = list(self.pieces)
        latest = next(
            n for n in reversed(range(len(pieces))) if pieces[n].table.rows[self.skipped[n] :]
        )
        if not (whole := with_rest(pieces[latest], tail, at, join_text)):
            return None
        pieces[latest] = whole
        return self._replace(pieces=tuple(pieces))

    def _last_rows(self) -> list[RowText]:
        """Of its body."""
        rows: list[RowText] = []
        width = _width(self.pieces[0])
        for at in reversed(range(len(self.pieces))):
            piece = self.pieces[at]
            start = self.skipped[at] if at else _header_rows(piece)
            rows[:0] = _rows(
                piece, max(start, piece.table.height - _SAMPLE_ROWS + len(rows)), width
            )
            if len(rows) == _SAMPLE_ROWS:
                break
        return rows

    def _goes_on_in(self, tail: Piece, *, is_lined_up: bool) -> bool:
        """Whether its first row holds what the earlier rows hold, column by column.

        That it is marked as a header proves nothing: a first row may be, for want of a better sign.
        """
        first = self.pieces[0]
        header = row_text(first, 0, _width(first))
        row, *following = _rows(tail, 0, len(header))
        body = self._last_rows() or following
        if following and row[0].text and not any(cell.text for cell in row[1:]):
            row = following[0]  # the first is the title of a group of rows
        filled = [at for at, cell in enumerate(row) if cell.content != "empty"]
        if len(filled) < (2 if is_lined_up else len(row) / 2) or not body:
            return False
        is_set_off = all(row[at].is_bold for at in filled) and not _is_bold(body[-1])
        if is_set_off and not TOTAL.match(row[filled[0]].text):
            return False
        usual = {at: [x[at].content for x in body if x[at].content != "empty"] for at in filled}
        odd = [at for at in filled if usual[at].count(row[at].content) < _RARE * len(usual[at])]
        years = "year" not in (cell.content for cell in header)
        kinds = [row[at].content for at in filled if at not in odd]
        values = kinds.count("value") + years * kinds.count("year")
        if odd or values:
            return values > len(odd) * (1 if is_lined_up else len(row))
        is_unmarked = _is_marked(first, 0) and not _is_marked(tail, 0)
        return is_unmarked or (is_lined_up and _is_bold(header) and not _is_bold(row))


class TableSeam(NamedTuple):
    """Two pages' blocks, with the rows that were read as text now in the table's pieces."""

    before: list[Block]
    after: list[Block]
    head: int
    tail: int
    notices: tuple[Block, ...]  # such as "continued"
    table: OpenTable


def find_table_seam(
    pages: tuple[list[Block], list[Block]],
    flows: tuple[list[int], list[int]],
    pending: OpenTable | None,
    join_text: JoinText,
) -> TableSeam | None:
    """`flows` index the blocks in the flow of the text. `pending` opens the earlier page."""
    before, after = pages
    ends = [at for at in flows[0] if not _says_continued(before[at])]
    starts = flows[1][:_MOST_TEXT_BLOCKS]
    if not (ends and starts):
        return None
    head = next(
        (at for at in ends[: -_MOST_TEXT_BLOCKS - 1 : -1] if before[at].kind == "table"), None
    )
    opened = None
    if head is not None:
        table = pending if pending and not head else OpenTable.of(Piece(before[head]))
        if head == ends[-1]:
            opened = head, table
        elif rows := read_as_rows(before[head + 1 : ends[-1] + 1], table.columns, join_text):
            whole = _is_row(rows) and table.with_rows(rows, join_text)
            opened = (head, whole) if whole else None
    if not (
        opened := opened or _opening_in_text(before[: ends[-1] + 1], after[starts[0]], join_text)
    ):
        return None
    head, table = opened
    title = before[head - 1] if head else None
    above = [
        *takewhile(lambda at: _says_continued(after[at]) or _repeats(after[at], title), starts)
    ]
    notices = (*(before[at] for at in flows[0] if at > ends[-1]), *(after[at] for at in above))
    if above == starts or any(_names_other_table(notice, title) for notice in notices):
        return None
    tail = starts[len(above)]
    if not (found := _going_on(table, after[tail:], join_text, says_continued=bool(notices))):
        return None
    table, count = found
    before = [*before[:head], table.pieces[-2].block, *before[ends[-1] + 1 :]]
    after = [*after[:tail], table.pieces[-1].block, *after[tail + count :]]
    return TableSeam(before, after, head, tail, notices, table)


def _opening_in_text(
    blocks: list[Block], tail: Block, join_text: JoinText
) -> tuple[int, OpenTable] | None:
    """The header, and perhaps a row, that stand at a page's foot over the next page's table."""
    columns = OpenTable.of(Piece(tail)).columns if tail.extents else []
    for start in range(max(len(blocks) - _MOST_TEXT_BLOCKS, 0), len(blocks)) if columns else ():
        if not (piece := read_as_rows(blocks[start:], columns, join_text)):
            continue
        row = row_text(piece, 0, piece.table.width)
        if sum(bool(cell.text) for cell in row) < max(len(row) - 1, 2):
            continue
        if _is_bold(row) or all(cell.content != "value" for cell in row):
            marked = ((replace(cell, is_th=not cell.row), extent) for cell, extent in piece.placed)
            piece = Piece.of(marked, len(row), piece.block) or piece
        return start, OpenTable((piece,), (0,), columns) if len(row) == len(
            columns
        ) else OpenTable.of(piece)
    return None


def _going_on(
    table: OpenTable, blocks: list[Block], join_text: JoinText, *, says_continued: bool
) -> tuple[OpenTable, int] | None:
    """With what these blocks begin with, and how many of them that is."""
    if blocks[0].kind == "table":
        joined = table.joined(Piece(blocks[0]), join_text, says_continued=says_continued)
        return (joined, 1) if joined else None
    for count in range(min(len(blocks), _MOST_TEXT_BLOCKS), 0, -1):
        rows = read_as_rows(blocks[:count], table.columns, join_text)
        if not rows or not (joined := table.joined(rows, join_text)):
            continue
        is_header = _repeated_rows(table.pieces[0], rows) == rows.table.height
        if blocks[count:] and blocks[count].extents:
            lower = Piece(blocks[count])
            is_next = is_header or _adjoin(rows.block, lower.block)
            if (
                is_next
                and not _has_own_header(lower)
                and (whole := joined.with_rows(lower, join_text))
            ):
                return whole, count + 1
        if not is_header:
            return joined, count
    return None


def _adjoin(upper: Block, lower: Block) -> bool:
    """Whether no more than about a row's height is between them."""
    a, b = upper.box, lower.box
    return bool(a and b and b.y0 - a.y1 < b.height / lower.text.count("<tr"))


def _is_row(piece: Piece) -> bool:
    """Unlike a note under the table, which is all in its first column."""
    return sum(not cell.row for cell, _ in piece.placed) > 1


def _says_continued(block: Block) -> bool:
    is_line = block.kind in ("caption", "paragraph", "heading")
    is_brief = len(block.text) < _LONGEST_NOTICE
    return is_line and is_brief and bool(CONTINUED.search(strip_markup(block.text)))


def _repeats(block: Block, title: Block | None) -> bool:
    """Whether it is the table's numbered caption once more."""
    if not title or block.kind != "caption":
        return False
    return letters_of(block.text) == letters_of(title.text)


def _names_other_table(notice: Block, title: Block | None) -> bool:
    names = [TABLE_NAME.match(strip_markup(block.text)) for block in (notice, title) if block]
    return len({name["number"] for name in names if name}) > 1


def _can_be_opened(piece: Piece) -> bool:
    rows = piece.table.rows
    return piece.table.is_alone and _width(piece) > 0 and rows[-1].end > 0


def _title(piece: Piece) -> str:
    """The text before its rows, as in a <caption>."""
    return strip_markup(piece.table.source[: piece.table.rows[0].start])


def _width(piece: Piece) -> int:
    """By its first rows, as a model may put a cell too many in a later one."""
    top = piece.table.rows[: _MOST_HEADER_ROWS + 1]
    return max((cell.column + cell.columns for row in top for cell in row.cells), default=0)


def _rows(piece: Piece, start: int, width: int) -> list[RowText]:
    stop = min(start + _SAMPLE_ROWS, piece.table.height)
    return [row_text(piece, at, width) for at in range(start, stop)]


def _is_marked(piece: Piece, at: int) -> bool:
    return all(cell.is_th for cell in piece.table.rows[at].cells)


def _is_bold(row: RowText) -> bool:
    filled = [cell for cell in row if cell.text]
    return bool(filled) and all(cell.is_bold for cell in filled)


def _header_rows(piece: Piece) -> int:
    return piece.table.header_rows or _heads_values(piece)


def _heads_values(piece: Piece) -> bool:
    """Whether its first row has no value, and its second has one."""
    rows = (row_text(piece, at, _width(piece)) for at in range(min(piece.table.height, 2)))
    return [any(cell.content == "value" for cell in row) for row in rows] == [False, True]


def _has_own_header(piece: Piece) -> bool:
    """As a wide table has whose further columns are printed on the next page."""
    is_full = all(cell.html for cell in piece.table.rows[0].cells[1:])
    return _is_marked(piece, 0) and _heads_values(piece) and (is_full or not piece.placed)


def _opens_with_data(piece: Piece) -> bool:
    """Whether its first row is plain, and has values where its second has."""
    rows = [row_text(piece, at, _width(piece)) for at in range(min(piece.table.height, 2))]
    top, below = (
        [cell.content == "value" for cell in row if cell.text] for row in (rows[0], rows[-1])
    )
    return any(top) and top == below and not _is_bold(rows[0])


def _repeated_rows(first: Piece, tail: Piece) -> int:
    """Only headers count: two rows of data may be equal."""
    if first.placed and _opens_with_data(first):
        return 0
    count, has_letters = 0, False
    is_text = bool(tail.placed) and not _is_marked(
        tail, 0
    )  # the rows under the header may be another piece
    for at in range(min(first.table.height, tail.table.height - 1 + is_text, _MOST_HEADER_ROWS)):
        rows = [row_text(piece, at, _width(piece)) for piece in (first, tail)]
        old, new = ([x for cell in row if (x := letters_of(cell.text))] for row in rows)
        is_header = _is_marked(first, at) or _is_marked(tail, at)
        if old != new or not (
            is_header or (not at and (_heads_values(first) or _is_bold(rows[0])))
        ):
            break
        count, has_letters = count + 1, has_letters or bool(old)
    return count if has_letters else 0


def _was_cut(head: Piece, tail: Piece, *, is_lined_up: bool, repeated: int) -> bool:
    """A total ends a table, unless it is carried forward, or rows with no header go on from it."""
    last = head.table.rows[-1].cells
    label = strip_markup(last[0].html) if last else ""
    if TOTAL.match(label) and not _CARRIED.search(label) and (repeated or not is_lined_up):
        return False
    a, b = head.block.box, tail.block.box
    if not (a and b):
        return True
    lines = [1] * tail.table.height  # a row that may not be cut leaves as much room as it needs
    for cell, extent in tail.placed:
        lines[cell.row] = max(lines[cell.row], extent.lines // cell.rows)
    foot = a.y1 + b.height * (lines[min(repeated, len(lines) - 1)] - 1) / sum(lines)
    return foot > _PAGE_FOOT and (is_lined_up or abs(a.width - b.width) <= _WIDTH_SLACK * a.width)
