"""Text leaves the body only with evidence that it is furniture."""

import random
import textwrap
from dataclasses import replace
from types import SimpleNamespace

import msgspec
import pytest

from pagemill import document
from pagemill.document import Document
from pagemill.layout.reading import to_reading
from tests.cpu.drawing import HARBOUR, ORCHARD, RAILWAY, Page, sheet_of

TEXTS = HARBOUR, ORCHARD, RAILWAY


def assembled(pages, labels=None, keep_margins=False):
    finished = [
        document.Page(
            number=number,
            recipe="",
            status="ok",
            label=labels[number - 1] if labels else "",
            reading=page.read(keep_margins),
        )
        for number, page in enumerate(pages, 1)
    ]
    stored = msgspec.json.decode(msgspec.json.encode(finished), type=list[document.Page])
    pages = Document.assemble("", stored, keep_margins=keep_margins).pages
    return [page.reading for page in pages]


def topped(tops, y=40, **style):
    pairs = zip(tops, TEXTS, strict=False)
    return [Page().text(72, y, top, **style).paragraph(72, 140, text) for top, text in pairs]


@pytest.mark.parametrize("y", [40, 760])
@pytest.mark.parametrize(
    "line",
    [
        "$482.50",
        "482.50",
        "£75",
        "12%",
        "Total due 96.00",
        "Balance 410",
        "Carried forward 9,318",
        "Invoice number 70411",
        "PO-4471",
        "(Dollars in thousands)",
        "Table 5J: Area under paddy",
    ],
)
def test_content_stays_at_either_edge(line, y):
    [reading] = assembled(edged([line], y))
    assert line in reading.text
    assert reading.margins == []


def edged(lines, y, size=9):
    pairs = zip(lines, TEXTS, strict=False)
    return [Page().paragraph(72, 140, text).text(72, y, line, size=size) for line, text in pairs]


@pytest.mark.parametrize("y", [40, 760])
@pytest.mark.parametrize(
    ("line", "label"),
    [
        ("1", ""),
        ("- 8 -", "8"),
        ("xiv", "xiv"),
        ("A-11", "A-11"),
        ("Estuary Review 17", "17"),
        ("Page 3 of 9", ""),
        ("0378-1119/$31.00 © 2031 Tidewater Press", ""),
    ],
)
def test_its_own_number_or_a_notice_leaves_a_single_page(line, label, y):
    [reading] = assembled(edged([line], y), [label])
    assert (reading.text, reading.margins) == (HARBOUR, [line])


@pytest.mark.parametrize("y", [40, 760])
@pytest.mark.parametrize(
    "lines",
    [
        ["2500"],
        ["2022"],
        ["Leith, 4 May"],
        ["1 Introduction"],
        ["2500", "3100", "4200"],
        ["2022", "2022", "2022"],
        ["Fuel dock", "Winter storage"],
        ["Signed for the first party", "Signed for the third party"],
    ],
)
def test_what_no_index_label_or_neighbour_confirms_stays(lines, y):
    for reading, line, text in zip(assembled(edged(lines, y)), lines, TEXTS, strict=False):
        expected = [line, text] if y == 40 else [text, line]
        assert ([block.text for block in reading.blocks], reading.margins) == (expected, [])


@pytest.mark.parametrize("y", [40, 760])
@pytest.mark.parametrize(
    "lines", [["2500", "2501"], ["viii", "ix", "x"], ["A9", "A10"], ["Estuary Review"] * 2]
)
def test_what_the_neighbours_repeat_or_count_on_from_goes(lines, y):
    assert [reading.margins for reading in assembled(edged(lines, y))] == [[x] for x in lines]


@pytest.mark.parametrize("last", ["Ask the harbour master", "Copyright in charts lasts 50 years"])
def test_a_slide_keeps_its_last_bullet(last):
    slide = Page(720, 405).text(50, 60, "Before you sail", "Helvetica-Bold", 28)
    for y, item in ((120, "Check the tide"), (170, "Fill the tanks"), (385, last)):
        slide.text(50, y, f"• {item}", "Helvetica", 18)
    assert assembled([slide])[0].text.endswith(f"- Fill the tanks\n\n- {last}")


def test_a_column_s_heading_stays_over_its_column():
    page = Page().paragraph(72, 62, f"{HARBOUR} {RAILWAY}", 50).text(330, 42, "2022")
    [reading] = assembled([page.paragraph(330, 62, f"{ORCHARD} {ORCHARD}", 50)])
    assert [block.text[:4] for block in reading.blocks] == ["The ", "2022", "An o"]


def test_a_year_over_a_table_s_last_column_is_no_page_number():
    page = Page().rows((72, 480, 575), 300, [("Quarter to September", "2023", "2022")])
    rows = [(f"Berth {name}", "1,204", "1,177") for name in "ABCDE"]
    page.paragraph(72, 100, " ".join(TEXTS), 80).rows((72, 480, 572), 345, rows)
    for y in range(333, 414, 16):
        page.rule(70, y, 600, y)
    assert page.read().margins == []


def test_sideways_text_beside_the_body_goes_only_if_it_is_repeated():
    def stamped(text):
        page = Page().paragraph(72, 140, text)
        page.canvas.rotate(90)
        page.canvas.drawString(300, -25, "Paid in full")
        return page

    assert assembled([stamped(HARBOUR)])[0].text == f"{HARBOUR}\n\nPaid in full"
    assert [reading.text for reading in assembled(map(stamped, TEXTS))] == list(TEXTS)


def test_a_page_number_goes_though_the_identifier_beside_it_stays():
    page = Page().text(72, 40, "Invoice no. 4471").text(480, 40, "Page 1 of 2")
    reading = page.paragraph(72, 140, HARBOUR).read()
    assert (reading.blocks[0].text, reading.margins) == ("Invoice no. 4471", ["Page 1 of 2"])


@pytest.mark.parametrize("y", [42, 54])
def test_a_title_over_a_caption_stays(y):
    page = Page().text(200, 28, "INPUT SURVEY", "Times-Bold", 12)
    page.text(150, y, "TABLE 5J : AREA UNDER PADDY", "Times-Bold")
    assert page.paragraph(72, 100, HARBOUR).read().margins == []


def test_a_whole_number_under_its_label_is_no_page_number():
    page = Page().paragraph(72, 140, HARBOUR).text(72, 720, "Amount due").text(72, 745, "482")
    assert page.read().text.endswith("482")


@pytest.mark.parametrize("y", [40, 110])
@pytest.mark.parametrize(
    "tops",
    [
        ["Certificate 2041", "Certificate 2042", "Certificate 2043"],
        ["Permit 812", "Permit 97"],
        ["Total due 96.00"] * 3,
    ],
)
def test_identifiers_and_totals_are_not_running(tops, y):
    readings = assembled(topped(tops, y))
    assert [reading.blocks[0].text for reading in readings] == tops
    assert not any(reading.margins for reading in readings)


def test_the_page_label_shows_a_number_to_be_the_page_s():
    tops = ["Almanac 2041", "Almanac 2042", "Almanac 2043"]
    readings = assembled(topped(tops, 110), labels=["2041", "2042", "2043"])
    assert [reading.text for reading in readings] == list(TEXTS)


def test_a_line_that_no_other_page_repeats_comes_back():
    tops = ["Berths *and* moorings", "Fuel dock", "Winter storage"]
    readings = assembled(topped(tops, size=9))
    assert readings[0].text == f"Berths \\*and* moorings\n\n{HARBOUR}"
    assert not any(reading.margins for reading in readings)
    kept = assembled(topped(tops, size=9), keep_margins=True)
    assert [reading.text for reading in kept] == [reading.text for reading in readings]


def test_a_changing_header_goes_with_its_page_number():
    tops = ["212 The outer harbour", "Dredging and its costs 213", "214 Fruit growing"]
    readings = assembled(topped(tops, size=9))
    assert [reading.text for reading in readings] == list(TEXTS)
    assert [reading.margins for reading in readings] == [[top] for top in tops]


def test_a_header_that_ocr_misread_still_goes():
    tops = ["Estuary Review", "Estuary Rev1ew", "Estuarv Review"]
    sheets = [replace(sheet_of(page.layer()), scanned=True) for page in topped(tops, size=9)]
    scans = [
        SimpleNamespace(read=lambda _, x=x: to_reading(x, "ocr", keep_margins=False))
        for x in sheets
    ]
    assert [reading.margins for reading in assembled(scans)] == [[top] for top in tops]


def test_a_repeated_line_under_a_changing_one_is_no_header():
    pages = topped(["All vessels"] * 3, 118)
    for page, port in zip(pages, ("Leith", "Wick", "Ayr"), strict=True):
        page.text(72, 95, f"Traffic at {port}", "Times-Bold")
    assert all("All vessels" in reading.text for reading in assembled(pages))


@pytest.mark.parametrize("first", [1, 1961])
def test_years_and_item_numbers_are_not_line_numbers(first):
    rows = [(str(first + at), "The harbour board met and raised its dues.") for at in range(26)]
    reading = Page().rows((72, 110), 140, rows, 18).read()
    assert reading.margins == []
    assert all(number in reading.text for number, _ in rows)


def test_paragraph_numbers_stay():
    page = Page()
    for at, text in enumerate(TEXTS * 2):
        page.text(50, 140 + 50 * at, str(11 + at), size=8).paragraph(72, 140 + 50 * at, text)
    reading = page.read()
    assert reading.margins == []
    assert f"12 {ORCHARD}" in reading.text


def test_the_line_numbers_of_a_pleading_go():
    lines = textwrap.wrap(" ".join(TEXTS * 3), 70)[:28]
    rows = [(str(number), line) for number, line in enumerate(lines, 1)]
    assert Page().rows((50, 90), 90, rows, 22).read().margins == [number for number, _ in rows]


def test_every_line_is_in_the_body_or_the_margins_once():
    chance = random.Random(13)
    choices = ["Estuary Review", "Total 5.00", "Permit 812", "Page 4", "Fuel dock", "xiv"]
    for _ in range(12):
        lines = [chance.sample(choices, 2) for _ in TEXTS]
        pages = topped([top for top, _ in lines], chance.choice([40, 70, 110]), size=9)
        for page, (_, foot) in zip(pages, lines, strict=True):
            page.text(72, 750, foot, size=9)
        for reading, expected in zip(assembled(pages), lines, strict=True):
            everything = " ".join([reading.text, *reading.margins])
            assert [everything.count(line) for line in expected] == [1, 1]
