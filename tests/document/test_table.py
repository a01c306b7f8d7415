"""A table's cells, read from any HTML and written again."""

import msgspec
import pytest

from pagemill.document import Block, parse_blocks
from pagemill.document.table import Cell, Row, Table, innermost_rows, read_table

ODD = (
    "<table><caption>Tons</caption><THEAD><tr><td colspan=2>a &amp; b<td rowspan='9'>c</thead>"
    "<tr><td>x<br>y<td><table><tr><td>1</td><td>2</td></tr></table></tr></table> Note"
)


def places(table):
    return [(cell.row, cell.column, cell.rows, cell.columns, cell.text) for cell in table.cells]


def stored(block):
    return msgspec.json.decode(msgspec.json.encode(block), type=Block)


def test_a_table_is_read_as_a_browser_would_and_keeps_its_text():
    (block,) = parse_blocks(ODD)
    table = block.table
    assert places(table) == [
        (0, 0, 1, 2, "a & b"),
        (0, 2, 2, 1, "c"),
        (1, 0, 1, 1, "x y"),
        (1, 1, 1, 1, "1 2"),
    ]
    assert (table.header_rows, table.before, table.after) == (1, "<caption>Tons</caption>", "Note")
    assert block.text == ODD
    assert all(ODD.startswith(cell.html, cell.start) for cell in table.cells)
    assert places(read_table(table.to_html())) == places(table)
    assert Block("paragraph", ODD).table is None


def test_a_checkpoint_holds_a_table_once():
    block = Block.of_table(Table([Row([Cell("Port", is_th=True)]), Row([Cell("Leith")])]))
    html = "<table>\n<tr><th>Port</th></tr>\n<tr><td>Leith</td></tr>\n</table>"
    assert msgspec.to_builtins(block) == {"kind": "table", "text": html}
    assert places(stored(block).table) == [(0, 0, 1, 1, "Port"), (1, 0, 1, 1, "Leith")]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("So: <table><tr><th>a<td>b</td></tr><tr><td>cut", [["a", "b"]]),
        (ODD, [["1", "2"]]),
        ("<table><tr><td>" * 3000, []),
    ],
    ids=["cut", "nested", "loop"],
)
def test_the_innermost_whole_rows_of_any_text(source, expected):
    rows = list(innermost_rows(source))
    assert [[source[cell.start : cell.stop] for cell in cells] for _, cells in rows] == expected
    assert all(source[row.start : row.stop].endswith("</tr>") for row, _ in rows)
