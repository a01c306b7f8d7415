"""Tables as reports print them, and what only looks like one."""

import io
import random

import pypdfium2 as pdfium
import pytest
from pypdf import PdfWriter
from pypdf.generic import ArrayObject, DictionaryObject, NameObject, NumberObject

from pagemill.pdf.textlayer import TextLayer
from tests.cpu.drawing import HARBOUR, ORCHARD, RAILWAY, Page, unaudited
from tests.cpu.report_tables import STYLES, cells_of, random_rows, typeset
from tests.support.layers import read_text

ROWS = [["Port", "Ships", "Tons"], ["Leith", "12", "4,100"], ["Wick", "7", "950"]]


def right(page, x, y, text):
    page.text(x - page.canvas.stringWidth(text, "Times-Roman", 10), y, text)


def grid(page, xs, ys):
    for y in ys:
        page.rule(xs[0], y, xs[-1], y)
    for x in xs:
        page.rule(x, ys[0], x, ys[-1])
    return page


@pytest.mark.parametrize("rules", [[(350, 490)], [(350, 415), (425, 490)]])
def test_a_statement_whose_figures_alone_are_ruled(rules):
    page = (
        Page().paragraph(72, 100, HARBOUR).text(388, 160, "Quarter Ended").rule(350, 163, 490, 163)
    )
    page.rows((358, 433), 174, [("December 28,", "December 30,")])
    page.rows((72, 372, 447, 505), 186, [("($ in millions)", "2024", "2023", "Change")])
    body = [
        (72, "Revenue", "", "", ""),
        (84, "Harbour dues", "6,432", "6,297", "2"),
        (84, "Refunds", "(146)", "(176)", "(17)"),
        (84, "Amortization of cranes, tugs and", "", "", ""),
        (92, "related equipment", "(3)", "(4)", "(25)"),
        (72, "Total", "6,283", "6,117", "3"),
    ]
    for at, (x, label, *figures) in enumerate(body):
        page.text(x, y := 202 + 14 * at, label)
        if figures[0]:
            for edge, figure in zip((412, 487, 525), figures, strict=True):
                right(page, edge, y, figure)
            page.text(532, y, "%")
    page.rows((352, 427), 216, [("$", "$")])
    for x0, x1 in rules:
        page.rule(x0, 190, x1, 190).rule(x0, 262, x1, 262).rule(x0, 276, x1, 276)
    reading = page.paragraph(72, 310, ORCHARD).read()
    assert [block.kind for block in reading.blocks] == ["paragraph", "table", "paragraph"]
    assert '<th colspan="2">Quarter Ended</th>' in reading.text
    table = reading.blocks[1].table
    header = [cell for cell in table.cells if cell.row < table.header_rows and cell.text]
    assert {cell.text: cell.column for cell in header} == {
        "($ in millions)": 0,
        "Quarter Ended": 1,
        "December 28, 2024": 1,
        "December 30, 2023": 2,
        "Change": 3,
    }
    assert cells_of(reading.text)[2:] == [
        ["Revenue", "", "", ""],
        ["Harbour dues", "$ 6,432", "$ 6,297", "2 %"],
        ["Refunds", "(146)", "(176)", "(17) %"],
        ["Amortization of cranes, tugs and related equipment", "(3)", "(4)", "(25) %"],
        ["Total", "6,283", "6,117", "3 %"],
    ]


@pytest.mark.parametrize("valign", ["TOP", "MIDDLE"])
@pytest.mark.parametrize("style", STYLES)
def test_wrapped_cells_in_each_style(style, valign):
    for seed in range(5):
        rows = random_rows(random.Random(seed))
        assert cells_of(typeset(rows, style, valign).read().text) == rows


def test_a_closing_bracket_that_hangs_beside_its_column_is_part_of_the_number():
    rows = [[name, ships, f"({tons} )"] for name, ships, tons in ROWS[1:]]
    page = Page().paragraph(72, 100, HARBOUR).rows((72, 180, 260), 200, [ROWS[0], *rows], 14)
    assert [row[2] for row in cells_of(page.read().text)] == ["Tons", "(4,100)", "(950)"]


def test_rows_that_begin_with_small_letters_stay_apart():
    rows = [[key, f"select the {key} berth"] for key in ("next", "last", "first", "free", "deep")]
    page = Page().rows((72, 180), 200, rows[:3], 12).rows((72, 180), 246, rows[3:], 12)
    assert cells_of(page.read().text) == rows


def test_a_ruled_row_that_holds_two_entries():
    page = Page().rows((76, 180), 200, [("Kind", "Meaning")])
    page.text(76, 220, "Berth").paragraph(
        180, 220, "A place at the quay that is let by the year", 30
    )
    page.text(76, 256, "Mooring").paragraph(
        180, 256, "A buoy in the river that is let by the day", 30
    )
    page.rows((76, 180), 290, [("Slip", "A ramp")])
    assert cells_of(grid(page, (72, 176, 340), (188, 206, 276, 296)).read().text)[1:] == [
        ["Berth", "A place at the quay that is let by the year"],
        ["Mooring", "A buoy in the river that is let by the day"],
        ["Slip", "A ramp"],
    ]


def test_labels_beside_rows_that_are_ruled_without_them():
    rows = [*ROWS, ["Ayr", "9", "80"], ["Oban", "4", "61"]]
    page = grid(Page().rows((76, 180, 280), 200, rows), (176, 276, 340), range(188, 269, 16))
    assert cells_of(page.rule(72, 204, 176, 204).read().text) == rows


def test_a_caption_and_a_source_inside_the_frame_are_no_cells():
    page = Page().text(76, 184, "Table 2. Traffic").rows((76, 180, 280), 200, ROWS)
    grid(page.text(76, 248, "Source: the harbour master"), (72, 176, 276, 340), range(188, 237, 16))
    blocks = grid(page, (72, 340), (172, 252)).read().blocks
    assert [block.kind for block in blocks] == ["caption", "table", "paragraph"]
    assert cells_of(blocks[1].text) == ROWS


def test_the_scales_of_a_chart_are_no_table():
    page = Page().paragraph(72, 100, HARBOUR)
    for at in range(6):
        right(page, 110, 180 + 24 * at, str(500 - 100 * at))
        page.text(406, 180 + 24 * at, f"{10 - 2 * at}%").rule(
            115, 177 + 24 * at, 400, 177 + 24 * at
        )
    page.rows((130, 200, 270, 340), 314, [("Spring", "Summer", "Autumn", "Winter")])
    reading = page.read()
    assert reading.text == HARBOUR
    assert {"500", "10%", "Autumn"} < set(reading.blocks[1].labels)


def test_the_values_of_a_bar_chart_are_no_table():
    page = Page()
    for at, (port, tons) in enumerate(zip("ABCDEF", (210, 95, 160, 120, 240, 70), strict=True)):
        y = 200 + 20 * at
        page.canvas.rect(130, page.height - y - 2, tons, 12, stroke=at % 2, fill=1)
        page.text(72, y, f"Berth {port}").text(134 + tons, y, str(tons))
    text = page.read().text
    assert "<table>" not in text
    assert "Berth B 95" in text


def test_words_in_a_picture_make_a_table_only_in_regular_rows():
    legend = [("Good", "Fair", "Poor"), ("10", "", "29"), ("", "Unrated", "4"), ("Late", "7", "")]
    for rows, is_table in ((legend, False), (ROWS, True)):
        page = Page().picture(60, 180, 300, 100)
        for at, row in enumerate(rows):
            shift = 0 if is_table else (0, 31, 9, 44)[at]
            page.rows((72 + shift, 180 - shift / 2, 280 + shift / 3), 200 + 16 * at, [row])
        assert ("<table>" in unaudited(page.layer()).text) == is_table


def test_a_cell_s_edge_is_no_fraction_bar():
    page = Page().text(96, 207, "Tides").rows((121,), 200, [("Neap",), ("Neap",)], 12)
    page.rows((150,), 200, [("12",), ("14",)], 12).rule(120, 204, 142, 204).rule(142, 204, 200, 204)
    assert "/Neap" not in grid(page, (72, 120, 142, 200), (190, 216)).read().text


def test_years_that_count_down_a_table_are_no_scale():
    rows = [["Year", "Ships", "Tons"], *([str(2031 - at), str(at * at), "950"] for at in range(6))]
    page = grid(Page().rows((76, 110, 280), 200, rows), (72, 104, 276, 340), range(188, 301, 16))
    assert cells_of(page.read().text) == rows


def test_footnotes_are_neither_a_table_nor_the_body():
    page = Page().text(72, 100, "The Board Met In March And Resolved That The Outer", size=12)
    page.text(72, 128, "harbour be dredged before the spring tides, and that the", size=12)
    page.text(72, 156, "cost of the work be shared by all those members who", size=12)
    page.rule(72, 400, 216, 400).paragraph(
        108, 416, "as the last page began to say, at some length."
    )
    notes = HARBOUR, "Id. at 12.", "Id. at 14.", ORCHARD, RAILWAY
    for at, note in enumerate(notes):
        page.text(72, 436 + 50 * at, str(21 + at), size=6.5).paragraph(108, 440 + 50 * at, note, 90)
    blocks = page.read().blocks
    assert [block.kind for block in blocks] == ["paragraph"] + ["footnote"] * 6
    assert blocks[0].text.endswith("members who")
    assert blocks[3].text == "²² Id. at 12."


def test_what_follows_the_rule_under_a_title_is_no_footnote():
    page = Page().paragraph(72, 110, ORCHARD[:120], 45, size=11.5).rule(72, 150, 540, 150)
    page.text(72, 170, "Ann Reid and Iain Roy of the Harbour Board")
    page.text(72, 184, "† Leith", size=8).text(72, 210, "Abstract", "Times-Bold", 12)
    assert "footnote" not in [
        block.kind for block in page.paragraph(72, 230, HARBOUR).read().blocks
    ]


def tagged(rows, order=None):
    """Two lines a cell, evenly spaced, so that only the tags tell where a row ends."""
    page = Page()
    for row, texts in enumerate(rows):
        for column, text in enumerate(texts):
            page.canvas.addLiteral(f"/TD <</MCID {2 * row + column}>> BDC")
            page.rows([72 + 150 * column], 200 + 24 * row, zip(text.split()), 12)
            page.canvas.addLiteral("EMC")
    page.canvas.save()
    writer = PdfWriter(clone_from=io.BytesIO(page.file.getvalue()))

    def add(**entries):
        return writer._add_object(
            DictionaryObject({NameObject(f"/{k}"): v for k, v in entries.items()})
        )

    def element(role, parent, kids=None):
        kids = ArrayObject() if kids is None else kids
        made = add(S=NameObject(role), P=parent, K=kids, Pg=writer.pages[0].indirect_reference)
        parent.get_object()["/K"].append(made)
        return made

    marks = ArrayObject([None] * 2 * len(rows))
    nums = ArrayObject([NumberObject(0), marks])
    root = add(Type=NameObject("/StructTreeRoot"), K=ArrayObject(), ParentTree=add(Nums=nums))
    table = element("/Table", root)
    order = order or range(len(marks))
    for row in range(len(rows)):
        parent = element("/TR", table)
        for mark in order[2 * row : 2 * row + 2]:
            marks[mark] = element("/TD" if row else "/TH", parent, NumberObject(mark))
    writer.root_object[NameObject("/StructTreeRoot")] = root
    marked = DictionaryObject({NameObject("/Marked"): NumberObject(1)})
    writer.root_object[NameObject("/MarkInfo")] = marked
    writer.pages[0][NameObject("/StructParents")] = NumberObject(0)
    writer.write(file := io.BytesIO())
    return read_text(TextLayer(pdfium.PdfDocument(file.getvalue())[0]), keep_margins=False).text


NAMES = [
    ["Home Port", "Harbour Master"],
    ["North Berwick", "Ann Reid"],
    ["Fort William", "Iain Roy"],
]


def test_tags_give_the_rows_that_the_page_does_not_show():
    assert cells_of(tagged(NAMES)) == NAMES


def test_tags_that_cut_signs_from_their_numbers_are_ignored():
    signs = [["$", f"{n},400"] for n in range(1, 5)]
    assert "<td>$</td>" not in tagged([["2024", "Dues"], *signs])
    assert cells_of(tagged([["Currency", "Dues"], *signs]))[1:] == signs


def test_tags_that_contradict_the_page_are_ignored():
    text = tagged(NAMES, [0, 3, 2, 1, 4, 5])
    assert text.index("Harbour") < text.index("Ann")
    assert text == tagged(NAMES, [0, 1, 2, 5, 4, 3])
