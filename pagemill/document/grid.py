"""Reads a table's HTML into cells, each with its row, its column and what it spans."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from pagemill.document.inline import parse_html, to_text

# Not html.parser, which gives no offsets: a cell's own HTML must be kept as it is.
_TAG = re.compile(r"<(/?)(table|thead|tbody|tfoot|tr|td|th)\b([^<>]*)>", re.I)
_MOST_COLUMN_SPAN = 1000  # as in browsers


class GridCell(NamedTuple):
    row: int
    column: int
    rows: int
    columns: int
    html: str  # between its tags
    is_header: bool

    @property
    def text(self) -> str:
        return to_text(parse_html(self.html))


@dataclass(frozen=True)
class TableGrid:
    cells: Sequence[GridCell]  # row by row
    row_starts: Sequence[int]  # offsets in the HTML
    before: str = ""  # what stands outside the cells, such as a <caption>
    after: str = ""

    @classmethod
    def parse(cls, source: str) -> "TableGrid":
        """As a browser would: closing tags may be left out, and a cell may hold a table."""
        reader = _GridReader()
        position = 0
        for tag in _TAG.finditer(source):
            reader.text(source[position : tag.start()])
            reader.tag(tag)
            position = tag.end()
        reader.text(source[position:])
        return reader.grid()

    @property
    def height(self) -> int:
        return len(self.row_starts)

    @property
    def width(self) -> int:
        return max((cell.column + cell.columns for cell in self.cells), default=0)

    @cached_property
    def rows(self) -> list[list[GridCell]]:
        """For each row, the cells that begin in it or reach down into it, from the left."""
        rows: list[list[GridCell]] = [[] for _ in self.row_starts]
        for cell in self.cells:
            for row in range(cell.row, cell.row + cell.rows):
                rows[row].append(cell)
        return [sorted(row, key=lambda cell: cell.column) for row in rows]

    @cached_property
    def header_rows(self) -> int:
        """Those at the top that are marked as headers, but for empty cells such as a corner."""

        def is_header(row: list[GridCell]) -> bool:
            marked = [cell.is_header for cell in row if cell.is_header or cell.text]
            return bool(marked) and all(marked)

        return len(list(takewhile(is_header, self.rows)))

    def html_of(self, rows: range) -> str:
        """A line for each of these rows. A cell that reaches in from above is repeated."""
        lines = []
        for row in rows:
            cells = (cell for cell in self.rows[row] if row in (cell.row, rows.start))
            written = (_cell(c, min(c.row + c.rows, rows.stop) - row) for c in cells)
            lines.append(f"<tr>{''.join(written)}</tr>\n")
        return "".join(lines)


def _cell(cell: GridCell, rows: int) -> str:
    name = "th" if cell.is_header else "td"
    spans = f' rowspan="{rows}"' * (rows > 1) + f' colspan="{cell.columns}"' * (cell.columns > 1)
    return f"<{name}{spans}>{cell.html}</{name}>"


class _GridReader:
    def __init__(self) -> None:
        self._cells: list[GridCell] = []
        self._row_starts: list[int] = []
        self._taken_until: dict[int, int] = {}  # by column: the first row in which it is free
        self._before = self._after = ""
        self._nested = self._column = 0
        self._in_head = self._in_row = self._in_cell = False

    def text(self, text: str) -> None:
        if self._in_cell:
            self._cells[-1] = self._cells[-1]._replace(html=self._cells[-1].html + text)
        elif text.strip() and self._cells:
            self._after += text
        elif text.strip():
            self._before += text

    def tag(self, tag: re.Match[str]) -> None:
        opens, name = not tag[1], tag[2].lower()
        if self._nested or (name == "table" and opens and self._in_cell):
            self._nested += (1 if opens else -1) * (name == "table")
            self.text(tag[0])
            return
        self._in_cell = False
        if name not in ("td", "th"):
            self._in_row = False
            self._in_head = self._in_head if name == "tr" else name == "thead" and opens
        if opens and name in ("tr", "td", "th") and not self._in_row:
            self._row_starts.append(tag.start())
            self._in_row, self._column = True, 0
        if opens and name in ("td", "th"):
            self._open_cell(tag[3], name == "th" or self._in_head)

    def grid(self) -> TableGrid:
        height = len(self._row_starts)
        cells = [cell._replace(rows=min(cell.rows, height - cell.row)) for cell in self._cells]
        return TableGrid(cells, self._row_starts, self._before.strip(), self._after.strip())

    def _open_cell(self, attributes: str, is_header: bool) -> None:
        row = len(self._row_starts) - 1
        while self._taken_until.get(self._column, 0) > row:
            self._column += 1
        rows, columns = _span("rowspan", attributes), _span("colspan", attributes)
        columns = min(columns, _MOST_COLUMN_SPAN)
        self._cells.append(GridCell(row, self._column, rows, columns, "", is_header))
        self._taken_until |= dict.fromkeys(range(self._column, self._column + columns), row + rows)
        self._in_cell = True


def _span(name: str, attributes: str) -> int:
    found = re.search(rf"\b{name}\s*=\s*[\"']?(\d{{1,6}})", attributes, re.I)
    return max(int(found[1]), 1) if found else 1
