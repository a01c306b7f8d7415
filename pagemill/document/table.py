"""A table as rows of cells. All that reads or writes a table's HTML is here.

A block keeps its table as HTML, so that a model's stays exactly as the model wrote it. The rows
and cells that are read from there know their offsets in it, for whoever must cut or amend it.
"""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from pagemill.document.inline import parse_html, to_text

# Not html.parser, which gives no offsets.
_TAG = re.compile(r"<(/?)(table|thead|tbody|tfoot|tr|td|th)\b([^<>]*)>", re.I)
_HEADER_TAG = re.compile(r"(</?t)h\b")
_LOOKS = re.compile(r"</?(?:b|i|strong|em|caption)>")
_PIPE_SIGN = re.compile(r"(?P<formula>\\\(.*?\\\))|(?P<tag><[^<>]*>)|[|*`~\[]|\\(?!\w)|(?<!\w)_")
_MOST_COLUMN_SPAN = 1000  # as in browsers
_DEEPEST_NESTING = 4  # a model that loops may open a table in each new cell


class Cell(Struct, gc=False):
    html: str = ""  # between its tags
    is_th: bool = False
    rows: int = 1
    columns: int = 1
    in_head: bool = False  # inside a <thead>, whatever its own tag
    start: int = 0  # of `html`, in the HTML that it was read from
    is_closed: bool = True  # False if its end tag was left out
    row: int = 0  # its table sets this and the column
    column: int = 0

    @property
    def is_header(self) -> bool:
        return self.is_th or self.in_head

    @property
    def text(self) -> str:
        return to_text(parse_html(self.html))


class Row(Struct, gc=False):
    cells: list[Cell]  # those that begin in it
    start: int = 0  # in the HTML that it was read from
    end: int = 0  # after its </tr>, or 0 if it has none
    has_tag: bool = True  # False if its <tr> was left out

    def to_html(self) -> str:
        return f"<tr>{''.join(map(_cell_html, self.cells))}</tr>"


@dataclass(frozen=True)
class Table:
    rows: Sequence[Row]
    before: str = ""  # what stands outside the cells, such as a <caption>
    after: str = ""
    source: str = ""  # the HTML that it was read from, if any

    def __post_init__(self) -> None:
        """Each cell takes the first column that no cell before or above it spans."""
        taken_until: dict[int, int] = {}  # by column: the first row in which it is free
        for at, row in enumerate(self.rows):
            column = 0
            for cell in row.cells:
                while taken_until.get(column, 0) > at:
                    column += 1
                cell.row, cell.column = at, column
                for spanned in range(column, column + cell.columns):
                    taken_until[spanned] = at + cell.rows

    @property
    def cells(self) -> list[Cell]:
        return [cell for row in self.rows for cell in row.cells]

    @property
    def height(self) -> int:
        return len(self.rows)

    @property
    def width(self) -> int:
        return max((cell.column + cell.columns for cell in self.cells), default=0)

    @cached_property
    def grid(self) -> list[list[Cell]]:
        """For each row, the cells that begin in it or reach down into it, from the left."""
        grid: list[list[Cell]] = [[] for _ in self.rows]
        for cell in self.cells:
            for row in grid[cell.row : cell.row + cell.rows]:
                row.append(cell)
        return [sorted(row, key=lambda cell: cell.column) for row in grid]

    @cached_property
    def header_rows(self) -> int:
        """Those at the top that are marked as headers, but for empty cells such as a corner."""

        def is_header(row: list[Cell]) -> bool:
            marked = [cell.is_header for cell in row if cell.is_header or cell.text]
            return bool(marked) and all(marked)

        return len(list(takewhile(is_header, self.grid)))

    def to_html(self) -> str:
        lines = [f"<table>{self.before}", *(row.to_html() for row in self.rows), "</table>"]
        return "\n".join([*lines, self.after] if self.after else lines)

    def excerpt(self, header: range, body: range) -> "Table":
        """A table of only these rows. A cell that reaches into them from above is repeated."""
        rows = []
        for kept in (header, body):
            for at in kept:
                cells = self.grid[at] if at == kept.start else self.rows[at].cells
                clipped = [replace(c, rows=min(c.row + c.rows, kept.stop) - at) for c in cells]
                rows.append(Row(clipped))
        return Table(rows, self.before, self.after if body.stop == self.height else "")

    @property
    def is_alone(self) -> bool:
        """Whether its source is one table and nothing else, with no footer after the rows."""
        is_one = self.source.count("<table") == 1 and self.source.endswith("</table>")
        return is_one and "<tfoot" not in self.source

    def head_ends_after(self, row: Row) -> bool:
        return "</thead>" in self.source[row.start :]

    def source_as_data(self, first: Row) -> str:
        """Its source with no header from this row on. All before that keeps its length."""
        opening, rest = self.source[: first.start], self.source[first.start :]
        rest = _HEADER_TAG.sub(r"\1d", rest).replace("</thead>", "").replace("<tbody>", "")
        return opening.replace("<thead>", "<tbody>") + rest


def to_pipes(table: Table) -> str:
    """As Markdown, which takes far fewer tokens.

    A column's headings become one, and a cell that spans rows is repeated in each. Empty rows and
    columns go.
    """
    head = table.header_rows if 0 < table.header_rows < table.height else 1
    texts = [[""] * table.width for _ in table.rows]
    for at, cells in enumerate(table.grid):
        for cell in cells:
            across = cell.columns if at < head else 1
            texts[at][cell.column : cell.column + across] = [_pipe_cell(cell.html)] * across
    used = [at for at in range(table.width) if any(row[at] for row in texts[head:])]
    titles = [" ".join(filter(None, dict.fromkeys(x))) for x in zip(*texts[:head], strict=True)]
    named = {titles[at] for at in used}
    used = [at for at, title in enumerate(titles) if at in used or (title and title not in named)]
    rows = [titles, ["-"] * table.width, *filter(any, texts[head:])]
    lines = "\n".join(f"|{'|'.join(row[at] for at in used)}|" for row in rows)
    return "\n\n".join(filter(None, [_pipe_cell(table.before), lines, _pipe_cell(table.after)]))


def _pipe_cell(source: str) -> str:
    """Its HTML stays, less what only affects its looks, and with Markdown's signs escaped."""

    def escaped(found: re.Match[str]) -> str:
        if found["formula"]:
            return html.unescape(found[0]).replace("|", "\\|")
        return found[0].replace("|", "%7C") if found["tag"] else f"\\{found[0]}"

    return _PIPE_SIGN.sub(escaped, " ".join(_LOOKS.sub("", source).split()))


def _cell_html(cell: Cell) -> str:
    name = "th" if cell.is_header else "td"
    spans = f' rowspan="{cell.rows}"' * (cell.rows > 1)
    spans += f' colspan="{cell.columns}"' * (cell.columns > 1)
    return f"<{name}{spans}>{cell.html}</{name}>"


@lru_cache(maxsize=16)  # a page's checks, or a seam's, ask for the same few tables again and again
def read_table(source: str) -> Table:
    """As a browser would: closing tags may be left out, and a cell may hold a table.

    Callers share the result, and must not change it.
    """
    rows: list[Row] = []
    cell: Cell | None = None  # the one that is open
    outside = ["", ""]  # text before the first cell, and after it
    in_head = in_row = has_cells = False
    for text, tag in _outer_tags(source):
        if cell:
            cell.html = text
            cell.is_closed = bool(tag and tag[0].lower() in ("</td>", "</th>"))
            cell = None
        elif text.strip():
            outside[has_cells] += text
        if not tag:
            break
        opens, name = not tag[1], tag[2].lower()
        if name not in ("td", "th"):
            if in_row and name == "tr" and not opens:
                rows[-1].end = tag.end()
            in_row = False
            in_head = in_head if name == "tr" else name == "thead" and opens
        if opens and name in ("tr", "td", "th") and not in_row:
            rows.append(Row([], tag.start(), has_tag=name == "tr"))
            in_row = True
        if opens and name in ("td", "th"):
            cell = Cell("", name == "th", *_spans(tag[3]), in_head=in_head, start=tag.end())
            rows[-1].cells.append(cell)
            has_cells = True
    for at, row in enumerate(rows):
        for cell in row.cells:
            cell.rows = min(cell.rows, len(rows) - at)
    return Table(rows, outside[0].strip(), outside[1].strip(), source)


def innermost_rows(
    source: str, offset: int = 0, depth: int = 0
) -> Iterator[tuple[range, list[range]]]:
    """The extent of each row that has both its tags, and of its cells' contents, in any text.

    In place of a row that holds a table come that table's rows.
    """
    for row in read_table(source).rows if "<tr" in source and depth <= _DEEPEST_NESTING else ():
        if any("<tr" in cell.html for cell in row.cells):
            for cell in row.cells:
                yield from innermost_rows(cell.html, offset + cell.start, depth + 1)
        elif row.has_tag and row.end and row.cells:
            cells = [range(offset + c.start, offset + c.start + len(c.html)) for c in row.cells]
            yield range(offset + row.start, offset + row.end), cells


def _outer_tags(source: str) -> Iterator[tuple[str, re.Match[str] | None]]:
    """Each tag with the text before it, and last the rest. A table inside a cell is text."""
    done, depth, in_cell = 0, 0, False
    for tag in _TAG.finditer(source):
        opens, name = not tag[1], tag[2].lower()
        if depth or (name == "table" and opens and in_cell):
            depth += (1 if opens else -1) * (name == "table")
            continue
        yield source[done : tag.start()], tag
        done, in_cell = tag.end(), opens and name in ("td", "th")
    yield source[done:], None


def _spans(attributes: str) -> tuple[int, int]:
    def span(name: str) -> int:
        found = re.search(rf"\b{name}\s*=\s*[\"']?(\d{{1,6}})", attributes, re.I)
        return max(int(found[1]), 1) if found else 1

    return (span("rowspan"), min(span("colspan"), _MOST_COLUMN_SPAN)) if attributes else (1, 1)
