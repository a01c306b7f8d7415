from tests.cpu.drawing import HARBOUR, ORCHARD, Page, sheet_of
from tests.cpu.report_tables import cells_of
from tests.support.layers import read_text

ROWS = [
    ("Port", "Ships", "Tons"),
    ("Leith", "12", "4,100"),
    ("Wick", "7", "950"),
    ("Ayr", "9", "<1"),
]
HTML = """<table>
<tr><th>Port</th><th>Ships</th><th>Tons</th></tr>
<tr><td>Leith</td><td>12</td><td>4,100</td></tr>
<tr><td>Wick</td><td>7</td><td>950</td></tr>
<tr><td>Ayr</td><td>9</td><td>&lt;1</td></tr>
</table>"""
XS = 76, 180, 280


def test_an_unruled_table_between_paragraphs():
    page = Page().paragraph(72, 140, HARBOUR).rows(XS, 200, ROWS).paragraph(72, 280, ORCHARD)
    assert page.blocks() == [HARBOUR, HTML, ORCHARD]


def test_a_header_above_the_first_rule():
    page = Page().rows(XS, 200, ROWS)
    for y in (204, 220, 236, 252):
        page.rule(72, y, 340, y)
    reading = page.read()
    assert (reading.text, reading.is_table) == (HTML, True)


def test_a_table_in_one_column_of_two():
    page = Page().paragraph(72, 140, HARBOUR, 50).rows((76, 150, 220), 230, ROWS)
    page.paragraph(320, 140, f"{ORCHARD} {HARBOUR}", 50)
    assert page.blocks() == [HARBOUR, HTML, f"{ORCHARD} {HARBOUR}"]


def test_a_grid_with_spanning_cells():
    page = Page().rows(XS, 200, [("Port", "Traffic", ""), ("", "Ships", "Tons"), *ROWS[1:3]])
    for y in (188, 220, 236, 252):
        page.rule(72, y, 340, y)
    for x in (72, 176, 340):
        page.rule(x, 188, x, 252)
    rows = page.rule(176, 204, 340, 204).rule(276, 204, 276, 252).read().text.splitlines()
    assert rows[1:4] == [
        '<tr><th rowspan="2">Port</th><th colspan="2">Traffic</th></tr>',
        "<tr><th>Ships</th><th>Tons</th></tr>",
        "<tr><td>Leith</td><td>12</td><td>4,100</td></tr>",
    ]


def test_a_grid_with_no_rules_between_its_rows():
    page = Page().rows(XS, 200, ROWS)
    for y in (188, 204, 252):
        page.rule(72, y, 340, y)
    for x in (72, 176, 276, 340):
        page.rule(x, 188, x, 252)
    assert page.read().text == HTML


def test_wrapped_labels_and_distant_currency_signs():
    rows = [
        ("Item", "", "2024", "", "2023"),
        ("Harbour dues and", "$", "1,200", "$", "1,100"),
        ("pilotage", "", "", "", ""),
        ("Rents", "", "300", "", "(250)"),
        ("Total", "$", "1,500", "$", "850"),
    ]
    text = Page().rows((72, 250, 280, 340, 370), 200, rows, 12).read().text
    assert "<tr><td>Harbour dues and pilotage</td><td>$ 1,200</td><td>$ 1,100</td></tr>" in text
    assert "<tr><td>Rents</td><td>300</td><td>(250)</td></tr>" in text


def test_a_numbered_list_is_no_table():
    rows = [(f"{number}.", f"Dredge the channel for day {number}.") for number in (1, 2, 3, 4)]
    assert Page().rows((72, 100), 200, rows).blocks() == [" ".join(row) for row in rows]


def test_a_very_long_grid_keeps_its_rules_however_much_text_is_drawn_first(monkeypatch):
    monkeypatch.setattr("pagemill.pdf.objects._MAX_OBJECTS", 1000)
    rows, step = 700, 14
    page = Page(400, step * rows + 120)
    for row in range(rows):
        page.text(76, 70 + step * row, f"Port {row}")
        if row < rows - 1:
            page.text(180, 70 + step * row, f"{row} tons")
    for x in (72, 176, 276):
        page.rule(x, 60, x, 60 + step * rows)
    for row in range(rows + 1):
        page.rule(72, 60 + step * row, 176 if row == rows - 1 else 276, 60 + step * row)
    layer = page.layer()
    assert len(sheet_of(layer).rules) == rows + 4
    cells = cells_of(read_text(layer, keep_margins=False).text)
    assert cells[:-1] == [[f"Port {row}", f"{row} tons"] for row in range(rows - 1)]
