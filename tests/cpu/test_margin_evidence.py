"""Text leaves the body only with evidence that it is furniture."""

import random
import textwrap

import msgspec
import pytest

from pagemill import document
from pagemill.document import Document
from tests.cpu.drawing import HARBOUR, ORCHARD, RAILWAY, Page

TEXTS = HARBOUR, ORCHARD, RAILWAY


def assembled(pages, labels=None, keep_margins=False, **options):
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
    pages = Document.assemble("", stored, keep_margins=keep_margins, **options).pages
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
    reading = Page().paragraph(72, 140, HARBOUR).text(72, y, line, size=9).read()
    assert line in reading.text
    assert reading.margins == []


@pytest.mark.parametrize("y", [40, 760])
@pytest.mark.parametrize(
    "line",
    [
        "17",
        "- 8 -",
        "xiv",
        "A-11",
        "Page 3 of 9",
        "Estuary Review 12 (2031) 101-118",
        "0378-1119/$31.00 © 2031 Tidewater Press",
        "Pilot's handbook, version 2.10",
    ],
)
def test_furniture_leaves_a_single_page(line, y):
    [reading] = assembled([Page().paragraph(72, 140, HARBOUR).text(72, y, line, size=9)])
    assert (reading.text, reading.margins) == (HARBOUR, [line])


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


@pytest.mark.parametrize(
    "tops",
    [
        ["Estuary Review", "Estuary Rev1ew", "Estuarv Review"],
        ["212 The outer harbour", "Dredging and its costs 213", "214 Fruit growing"],
        ["12 The outer harbour", "Dredging and its costs 57", "214 Fruit growing"],
    ],
)
def test_misread_and_changing_headers_still_go(tops):
    readings = assembled(topped(tops, size=9))
    assert [reading.text for reading in readings] == list(TEXTS)
    assert [reading.margins for reading in readings] == [[top] for top in tops]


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
