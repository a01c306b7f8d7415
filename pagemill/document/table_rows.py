"""A table's rows at a page break: those that were read as text, and one that the break cuts."""

import html
import re
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from pagemill.document.blocks import Block, CellExtent, Fragment
from pagemill.document.geometry import BoundingBox, Box
from pagemill.document.inline import plain_text, strip_markup
from pagemill.document.parts import Join
from pagemill.document.table import Cell
from pagemill.document.table_columns import (
    Column,
    Piece,
    PlacedCell,
    nearest,
    overlapped,
    with_missing,
)
from pagemill.document.wording import TOTAL, ends_sentence, letters_of

Content = Literal["empty", "year", "value", "words"]
JoinText = Callable[[str, str], Join]

_YEAR = re.compile(r"\W*(FY|Q\d|H\d)? ?(19|20)\d\d(\W\d{2,4})?\W*")
_VALUE = re.compile(r"\W*[A-Za-z]{0,4}\W{0,2}\d[\d\W]*[A-Za-z]{0,3}\W*")
_LONGEST_VALUE = 30  # characters
_LONGEST_LINE = 40  # characters: a longer cell of a model's table is taken to have been wrapped
_FULL = 0.9  # of a column's width
_AS_A_RULE = 0.8  # of a column's cells
_NEXT_LINE, _NEXT_ROW = 0.75, 4  # most white space above it, in heights of a line


class CellText(NamedTuple):
    """What a row has in one column."""

    text: str = ""
    extent: CellExtent | None = None

    @property
    def content(self) -> Content:
        if not any(map(str.isalnum, self.text)):
            return "empty"
        if len(self.text) > _LONGEST_VALUE:
            return "words"
        is_year = _YEAR.fullmatch(self.text)
        return "year" if is_year else "value" if _VALUE.fullmatch(self.text) else "words"

    @property
    def is_wrapped(self) -> bool:
        return self.extent.lines > 1 if self.extent else len(self.text) > _LONGEST_LINE

    @property
    def is_bold(self) -> bool:
        return bool(self.extent and self.extent.bold)

    def has_no_room_for(self, rest: "CellText", column: Column | None) -> bool:
        """Whether the first word of the rest would not have fitted on its last line."""
        if not (self.extent and column):
            return self.is_wrapped
        width = self.extent.x1 - self.extent.x0
        last = self.extent.last_width or width
        letter = ((self.extent.lines - 1) * width + last) / len(self.text)
        return last + letter * (len(rest.text.split()[0]) + 1) > _FULL * (column.x1 - column.x0)


RowText = list[CellText]


def row_text(piece: Piece, at: int, width: int) -> RowText:
    """A cell is where it begins, so the other places that it spans are empty."""
    row = [CellText()] * width
    for cell in piece.table.rows[at].cells:
        if cell.column < width:
            row[cell.column] = CellText(
                strip_markup(cell.html), piece.extents.get((at, cell.column))
            )
    return row


def is_rest_of(
    last: RowText, row: RowText, others: Sequence[RowText], columns: Sequence[Column]
) -> bool:
    """Whether the row is the rest of the last. The other rows show what a whole row is like."""
    gaps, cut_sentences, going_on = 0, 0, 0
    for at, (head, tail) in enumerate(zip(last, row, strict=True)):
        usual = [other[at] for other in others if other[at].text]
        if not (head.text and tail.text):
            gaps += bool(head.text or tail.text) and len(usual) >= _AS_A_RULE * len(others)
            continue
        is_full = head.has_no_room_for(tail, columns[at] if columns else None)
        wraps = any(cell.is_wrapped for cell in (head, tail, *usual))
        if head.content != "words" or tail.is_bold > head.is_bold or not (wraps or is_full):
            return False
        is_cut = is_full and _is_cut_sentence(head.text, tail.text, [x.text for x in usual])
        is_ended = ends_sentence(head.text)
        if not is_cut and (TOTAL.match(tail.text) or tail.content != "words"):
            return False
        # A label in the first column opens a row, unless that column is one of prose.
        if not at and not is_cut and not (is_ended and ends_sentence(tail.text) and wraps):
            return False
        if row[0].text and not (is_cut and wraps) and not is_ended and all(x.text for x in row):
            return False
        cut_sentences, going_on = cut_sentences + is_cut, going_on + 1
    if not going_on or (not row[0].text and not gaps and not cut_sentences):
        return False
    has_label = sum(bool(other[0].text) for other in others) >= _AS_A_RULE * len(others)
    if not row[0].text and last[0].text and has_label:
        return True
    return gaps > going_on or bool(gaps and cut_sentences) or 2 * cut_sentences > going_on


def _is_cut_sentence(head: str, tail: str, usual: Sequence[str]) -> bool:
    """Whether one ends, or the other begins, as no whole cell of the column does."""
    if ends_sentence(head):
        return False
    opens_low = tail[0].islower() and not any(text[0].islower() for text in (head, *usual))
    return opens_low or sum(map(ends_sentence, usual)) > _AS_A_RULE * len(usual)


def with_rest_apart(first: Piece, tail: Piece, at: int, columns: Sequence[Column]) -> Piece | None:
    """The tail, if its row `at` may be the rest of a row that its page alone did not show as one.

    Such a rest is read as one cell across the table, or as further lines of the repeated header.
    """
    own = [(cell, extent) for cell, extent in tail.placed if cell.row == at]
    above = [(cell, extent) for cell, extent in tail.placed if cell.row < at]
    below = [(cell, extent) for cell, extent in tail.placed if cell.row > at]
    if len(own) == 1 and own[0][0].columns > 1:
        [(cell, extent)] = own
        rest = replace(cell, column=nearest(columns, extent), columns=1), extent
        return Piece.of([*above, rest, *below], len(columns), tail.block)
    titles = {cell.column: cell.html for cell, _ in first.placed if cell.row == at}
    if at >= first.table.header_rows or titles.keys() != {cell.column for cell, _ in own}:
        return None
    header, rests = [], []
    for cell, extent in own:
        title = titles[cell.column]
        if cell.rows > 1 or not f"{cell.html} ".startswith(f"{title} "):
            return None
        header.append((replace(cell, html=title), extent))
        if text := cell.html[len(title) + 1 :]:
            rests.append((replace(cell, html=text, row=at + 1), extent))
    below = [(replace(cell, row=cell.row + 1), extent) for cell, extent in below]
    return Piece.of(above + header + rests + below, len(columns), tail.block) if rests else None


def with_rest(head: Piece, tail: Piece, at: int, join_text: JoinText) -> Piece | None:
    """The head, with the tail's row `at` added to its last. None if their cells do not pair up."""
    ends = {cell.column: cell for cell in head.table.grid[-1]}
    source, extents = head.block.text, dict(head.extents)
    rests = tail.table.rows[at].cells
    if any(rest.rows > 1 or (rest.html and rest.column not in ends) for rest in rests):
        return None
    pairs = [(ends[rest.column], rest) for rest in rests if rest.html]
    for cell, rest in sorted(pairs, key=lambda pair: -pair[0].start):
        text = _joined(cell.html, rest.html, join_text)
        source = source[: cell.start] + text + source[cell.start + len(cell.html) :]
        if extents and (lower := tail.extents.get((at, rest.column))):
            upper = extents.get((cell.row, cell.column))
            extents[cell.row, cell.column] = _stacked(upper, lower) if upper else lower
    return Piece(replace(head.block, text=source, extents=(*map(extents.get, sorted(extents)),)))


def _joined(head: str, tail: str, join_text: JoinText) -> str:
    if not head.strip():
        return tail
    join = join_text(head, tail)
    return head[: len(head) - join.cut] + join.glue + tail[join.skip :]


def _stacked(upper: CellExtent, lower: CellExtent) -> CellExtent:
    x0, x1, _ = Column.around([upper, lower])
    last_width = lower.last_width or lower.x1 - lower.x0
    return CellExtent(x0, x1, upper.bold, upper.lines + lower.lines, last_width)


def read_as_rows(
    blocks: Sequence[Block], columns: Sequence[Column], join_text: JoinText
) -> Piece | None:
    """Text as rows in these columns, if it keeps to them. A row or two make no table on a page."""
    found = list(map(_fragments, blocks))
    fragments = sorted((x for own in found for x in own), key=lambda x: x.box.y0)
    if not (all(found) and columns):
        return None
    if any(len(overlapped(columns, x.extent)) > 1 for x in fragments):
        return None
    values = (x.extent for x in fragments if CellText(x.html).content == "value")
    columns = with_missing(columns, [Column(x.x0, x.x1) for x in values])
    rows: list[dict[int, Fragment]] = []
    for line in _lines(fragments, columns):
        box = Box.around([x.box for x in line.values()])
        height = min(x.box.height / x.extent.lines for x in line.values())
        gap = box.y0 - max(x.box.y1 for x in rows[-1].values()) if rows else 0
        if gap > _NEXT_ROW * height:
            return None
        if rows and (gap < -height / 4 or _wraps_into(rows[-1], line, columns, height)):
            for at, lower in line.items():
                upper = rows[-1].get(at)
                rows[-1][at] = _wrapped(upper, lower, join_text) if upper else lower
        else:
            rows.append(line)
    placed: list[PlacedCell] = [
        (Cell(fragment.html, row=down, column=at), fragment.extent)
        for down, row in enumerate(rows)
        for at, fragment in row.items()
    ]
    aligned = sum(columns[cell.column].lines_up(extent) for cell, extent in placed)
    if 2 * aligned < len(placed) or any(row.keys() == {0} for row in rows[1:]):
        return None
    whole = BoundingBox.around([box for block in blocks for box in block.boxes])
    doubts = tuple(at for block in blocks for at in block.doubts)
    return Piece.of(placed, len(columns), Block("table", "", (whole,), doubts=doubts))


def _fragments(block: Block) -> tuple[Fragment, ...]:
    """None at all if it cannot be part of a table, or if its text was changed after the layout."""
    if block.kind not in ("paragraph", "heading", "list_item") or not (block.style and block.box):
        return ()
    text, (x0, _, x1, _) = plain_text(block.text), block.box
    if not block.fragments:
        extent = CellExtent(x0, x1, block.style.bold, block.style.lines)
        is_cell = block.kind != "list_item" and len(block.boxes) == 1
        return (Fragment(html.escape(text, quote=False), block.box, extent),) if is_cell else ()
    own = html.unescape("".join(fragment.html for fragment in block.fragments))
    return block.fragments if letters_of(own) == letters_of(block.marker + text) else ()


def _lines(fragments: Sequence[Fragment], columns: Sequence[Column]) -> list[dict[int, Fragment]]:
    """What each line has in each column. The fragments come from the top down."""
    level: list[list[Fragment]] = []
    for fragment in fragments:
        if not level or fragment.box.y0 - level[-1][0].box.y0 > (
            fragment.box.height / fragment.extent.lines / 3
        ):
            level.append([])
        level[-1].append(fragment)
    lines: list[dict[int, Fragment]] = [{} for _ in level]
    for line, own in zip(lines, level, strict=True):
        for fragment in sorted(own, key=lambda x: x.extent.x0):
            left = line.get(at := nearest(columns, fragment.extent))
            line[at] = fragment if not left else _beside(left, fragment)
    return lines


def _beside(left: Fragment, right: Fragment) -> Fragment:
    box = BoundingBox.around([left.box, right.box])
    return Fragment(f"{left.html} {right.html}", box, replace(left.extent, x1=right.extent.x1))


def _wrapped(upper: Fragment, lower: Fragment, join_text: JoinText) -> Fragment:
    box, extent = BoundingBox.around([upper.box, lower.box]), _stacked(upper.extent, lower.extent)
    return Fragment(_joined(upper.html, lower.html, join_text), box, extent)


def _wraps_into(
    row: dict[int, Fragment], line: dict[int, Fragment], columns: Sequence[Column], height: float
) -> bool:
    """Whether all that the line has goes on from words just above it."""

    def goes_on(at: int) -> bool:
        upper, lower = (CellText(x[at].html, x[at].extent) for x in (row, line))
        is_near = line[at].box.y0 - row[at].box.y1 < _NEXT_LINE * height
        is_alike = upper.content == "words" and upper.is_bold == lower.is_bold
        return is_near and is_alike and upper.has_no_room_for(lower, columns[at])

    return line.keys() <= row.keys() and all(map(goes_on, line))
