"""What technical manuals are made of: listings, side notes, addresses, contents and indexes."""

import pytest
from reportlab.pdfbase.pdfmetrics import stringWidth

from pagemill.document.inline import plain_text
from tests.cpu.drawing import HARBOUR, ORCHARD, RAILWAY, Page, foreign, points, unaudited
from tests.cpu.report_tables import cells_of

CODE = ["def depth(tide):", "    if tide:", "        return 2", "", "    return 0"]
LINES = [
    "The harbour was dredged twice during the winter, and the spoil was carried",
    "out beyond the bar in open barges. Nobody had expected that the sound-",
    "ings taken in March would show barely two fathoms at low water again.",
]
PARAGRAPH = " ".join(LINES).replace("- ", "")


def blocks(page):
    reading = page.read()
    assert not reading.reason
    return [block.text for block in reading.blocks]


def set_lines(page, x, y, lines):
    for row, line in enumerate(lines):
        page.text(x, y + 12 * row, line)
    return page


@pytest.mark.parametrize("size", [6, 10])
def test_a_numbered_listing_is_one_block_of_code(size):
    page = Page().paragraph(72, 200, HARBOUR).paragraph(72, 296, ORCHARD)
    for row, line in enumerate(CODE):
        page.text(84 - size, 236 + 12 * row, str(11 + row), size=size)
        page.text(
            90 + 6 * (len(line) - len(line.lstrip())), 236 + 12 * row, line.strip(), "Courier"
        )
    before, code, after = blocks(page)
    assert (before, after) == (HARBOUR, ORCHARD)
    assert code.splitlines()[1:-1] == [f"{11 + row} {x}".strip() for row, x in enumerate(CODE)]


def test_a_table_that_numbers_its_commands_is_no_listing():
    page = Page().paragraph(72, 200, HARBOUR)
    for row, cells in enumerate([("ls", "Lists"), ("cp", "Copies"), ("mv", "Moves")]):
        y = 260 + 14 * row
        page.text(72, y, str(row + 1)).text(110, y, cells[0], "Courier").text(180, y, cells[1])
    assert "<tr><td>2</td><td>cp</td><td>Copies</td></tr>" in blocks(page)[-1]


def test_a_page_of_nothing_but_code_keeps_its_lines():
    code = ["let total = first plus second plus third;", "let other = total minus some small part;"]
    page = Page().text(72, 200, code[0], "Courier").text(72, 212, code[1], "Courier")
    assert blocks(page) == ["\n".join(["```", *code, "```"])]


def test_side_notes_come_before_their_paragraphs_and_split_no_word():
    page = Page()
    for y, note in ((200, "Dredging"), (260, "Since 1911"), (320, "Soundings")):
        set_lines(page, 180, y, LINES)
        page.text(
            175 - stringWidth(note, "Helvetica", 9), y + 24 * (y == 260), note, "Helvetica", 9
        )
    assert blocks(page) == ["Dredging", PARAGRAPH, "Since 1911", PARAGRAPH, "Soundings", PARAGRAPH]


def test_the_numbers_of_a_list_are_no_side_notes():
    page = Page()
    for number, text in enumerate([HARBOUR, ORCHARD, RAILWAY], 1):
        page.text(60, 150 + 50 * number, f"{number}.", "Helvetica")
        page.paragraph(85, 150 + 50 * number, text)
    assert page.read().text == f"1. {HARBOUR}\n\n2. {ORCHARD}\n\n3. {RAILWAY}"


def test_a_hanging_term_opens_a_paragraph():
    page = Page()
    for y, term in ((200, "depth"), (236, "width")):
        page.text(72, y, term, "Times-Bold")
        set_lines(
            page, 72 + stringWidth(f"{term} ", "Times-Bold", 10), y, [*LINES[:2], LINES[2][:-1]]
        )
    assert blocks(page) == [f"**{term}** {PARAGRAPH[:-1]}" for term in ("depth", "width")]


def test_each_entry_of_an_index_is_a_block():
    entries = ["harbours and their dredging", "orchards along the river", "railways in the valley"]
    page = set_lines(Page(), 72, 200, [f"{entry} . . . . . . 12, 14, 31" for entry in entries])
    assert blocks(page) == [f"{entry} ... 12, 14, 31" for entry in entries]


def test_the_first_rows_of_a_table_of_contents_are_not_merged():
    page = Page()
    rows = [
        ("1", "Harbours", "1"),
        ("2", "Orchards", "3"),
        ("2.1", "Alders", "4"),
        ("2.2", "Poles", "6"),
    ]
    for at, row in enumerate(rows):
        for x, cell in zip((72, 110, 300), row, strict=True):
            page.text(x, 200 + 14 * at, cell, "Times-Bold" if at < 2 else "Times-Roman")
    assert cells_of(blocks(page)[0]) == [list(row) for row in rows]


def test_numbers_that_touch_on_two_baselines_stay_two():
    page = Page().paragraph(72, 200, HARBOUR).text(72, 300, "Berths 593", size=9)
    page.text(72 + stringWidth("Berths 593", "Times-Roman", 9), 302.5, "42")
    assert blocks(page)[-1] == "Berths 593 42"


@pytest.mark.parametrize(
    ("end", "start", "joined"),
    [
        ("https://tides.example.", "org/wick now.", "https://tides.example.org/wick now."),
        ("https://example.org", "/wick now.", "https://example.org/wick now."),
        ("https:", "//example.org now.", "https://example.org now."),
        ("https://example.org.", "Then sail.", "https://example.org. Then sail."),
        ("https://example.org/", "/wick/ now.", "https://example.org/ /wick/ now."),
        ("https://example.org", "and sail.", "https://example.org and sail."),
        ("https://example.org/", "and sail.", "https://example.org/ and sail."),
        ("https://example.org/", "(see below).", "https://example.org/ (see below)."),
        ("https://example.org/", "wick.html now.", "https://example.org/wick.html now."),
    ],
)
def test_an_address_goes_on_in_the_next_line(end, start, joined):
    opening = "The tables of the tides are kept for all harbours at"
    page = set_lines(Page(), 72, 200, [f"{opening} {end}", start])
    assert blocks(page) == [f"{opening} {joined}"]


@pytest.mark.parametrize("word", ["tides", "Consult"])
def test_an_address_that_may_go_on_is_left_apart_and_flagged(word):
    lines = ["The tables of the tides are kept for all harbours at https://example.org/", word]
    reading = set_lines(Page(), 72, 200, [lines[0], f"{word} before you sail."]).read()
    assert " ".join(lines) in reading.text
    assert "web address" in reading.reason
    assert [190 < points(box)[3] < 205 for box in reading.doubt_boxes] == [True]


def test_a_name_that_its_link_holds_keeps_its_space_at_the_end_of_a_line():
    opening = "The tables of the tides are kept for all harbours by Tide"
    page = set_lines(Page(), 72, 200, [opening, "Office"])
    end = 72 + stringWidth(opening, "Times-Roman", 10)
    for rect in ((end - 19, 590, end, 601), (72, 578, 100, 589)):
        page.canvas.linkURL("https://example.org/TideOffice", rect)
    assert blocks(page)[0].endswith("by [Tide Office](https://example.org/TideOffice)")


def test_a_word_that_runs_over_into_the_next_cells_link_stays_whole():
    page = Page().rows(
        (74, 200), 214, [("Port", "Ships"), ("Wick", "7"), ("Llanfairpwllgwyngyll", "4")], 20
    )
    for x in (72, 140, 260):
        page.rule(x, 200, x, 260)
    for y in (200, 220, 240, 260):
        page.rule(72, y, 260, y)
    page.canvas.linkURL("https://example.org/4", (141, 533, 259, 551))
    port, ships = blocks(page)[0].splitlines()[-2].split("</td><td>")
    assert (plain_text(port), plain_text(ships)) == ("Llanfairpwllgwyngyll", "4")


def test_a_sentence_between_aligned_listings_is_in_no_sure_table():
    page = Page().paragraph(72, 140, HARBOUR).text(72, 224, "The clock has all these parts:")
    for y, name, size in (
        (200, "SET CLK 60HZ", "60"),
        (212, "SET CLK 50HZ", "50"),
        (236, "DONE", "1"),
        (248, "TIME", "24"),
    ):
        page.text(110, y, name, "Courier").text(260, y, size, "Courier")
    reading = page.read()
    assert "The clock has all these parts:" in reading.text
    is_apart = "The clock has all these parts:" in [block.text for block in reading.blocks]
    assert is_apart or [doubt.kind for doubt in reading.doubts] == ["table"]


@pytest.mark.parametrize(("font", "gap"), [("Courier", 1.2), ("Times-Roman", 1.9)])
def test_a_letter_spaced_address_is_one_word(font, gap):
    page, x, address = Page().text(72, 300, "The tides are kept at"), 160, "example.org/tides"
    for letter in address:
        page.text(x, 300, letter, font)
        x += stringWidth(letter, font, 10) + gap
    if font != "Courier":
        page.canvas.linkURL(f"https://{address}", (160, 488, x, 502))
    assert blocks(page) == [f"The tides are kept at {address}"]


def spaced(words, gaps):
    """The line that these words make, with these gaps in ems between them."""
    pieces, x = [], 72
    for word, gap in zip(words, [*gaps, 0], strict=True):
        pieces.append((x, 300, word))
        x += 12 * (0.6 * len(word) + gap)
    return unaudited(foreign(pieces)).text.strip("`\n")


def test_justified_thai_keeps_only_its_spaces():
    words = ["เรา", "มา", "ทาง", "ภาษา", "ของ", "ไทย", "เอง"]
    assert spaced(words, [0.22, 0.22, 0.22, 0.49, 0.22, 0.22]) == "เรามาทางภาษา ของไทยเอง"
    assert spaced(words, [0.3] * 6) == " ".join(words)


def test_a_narrow_space_between_ideographs_stays_unless_all_are_spaced():
    assert spaced(["第一节", "第一条"], [0.35]) == "第一节 第一条"
    assert spaced("第一节总则", [0.35] * 4) == "第一节总则"


def test_a_space_that_has_no_width_splits_no_word():
    page = Page().text(72, 288, "The water in the harbour is at its usual")
    line = page.canvas.beginText(72, 492)
    line.setFont("Times-Roman", 10)
    line.setWordSpace(-stringWidth(" ", "Times-Roman", 10))
    line.textOut("lev el")
    page.canvas.drawText(line)
    assert blocks(page) == ["The water in the harbour is at its usual level"]


def test_a_lowered_quotation_mark_opens_its_word():
    page = (
        Page().text(72, 300, "Er sagte").text(110, 305.7, "”").text(114.4, 300, "Ebbe“ und ging.")
    )
    assert blocks(page) == ["Er sagte „Ebbe“ und ging."]


@pytest.mark.parametrize(
    ("font", "name"), [("Times-Roman", "TideTable"), ("Courier", "Tide-Table")]
)
def test_a_name_in_fixed_pitch_keeps_only_a_hyphen_of_its_own(font, name):
    opening = "The heights of the water are all kept in the class"
    x = 72 + stringWidth(f"{opening} ", "Times-Roman", 10)
    page = (
        Page().text(72, 200, opening).text(x, 200, "Tide", "Courier").text(x + 24, 200, "-", font)
    )
    page.text(72, 212, "Table", "Courier").text(105, 212, "for a whole year.")
    assert blocks(page) == [f"{opening} {name} for a whole year."]


def test_a_listing_set_close_to_its_prose_is_a_block_of_its_own():
    code = ["depth() = fathoms() | feet() | metres()", "width() = cables() | yards() | metres()"]
    page = Page().text(72, 200, "These are the types of all the soundings.")
    page.text(72, 212, code[0], "Courier").text(72, 224, code[1], "Courier").text(72, 236, "Types:")
    assert blocks(page)[1] == "\n".join(["```", *code, "```"])


def test_terms_that_hang_out_stay_with_their_definitions():
    page = Page().paragraph(72, 150, HARBOUR)
    for y, term in ((200, "--quiet"), (260, "--no-echo"), (320, "--verbose")):
        set_lines(page.text(72, y, term, "Courier"), 140, y + 12, LINES)
    assert blocks(page)[2::2] == [PARAGRAPH] * 3
