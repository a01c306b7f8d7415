"""Listings, ruby, Korean lines, blanks, letter spacing, sidebars and a contract's headings."""

import random
import re

import pytest
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont

from pagemill.document.geometry import Word
from pagemill.layout.korean import joint_of
from pagemill.layout.reading import to_reading
from pagemill.pdf.sheet import Sheet
from tests.cpu.drawing import HARBOUR, ORCHARD, RAILWAY, Page, sheet_of, unaudited
from tests.document.making import assemble
from tests.document.making import page as stored

JAPANESE, KOREAN = "HeiseiMin-W3", "HYSMyeongJo-Medium"
for name in JAPANESE, KOREAN:
    pdfmetrics.registerFont(UnicodeCIDFont(name))


def width(text, font="Times-Roman", size=10):
    return pdfmetrics.stringWidth(text, font, size)


def assembled(*pages):
    return assemble(*(stored(at, x.read().blocks, engine="text") for at, x in enumerate(pages, 1)))


LISTINGS = {
    "yaml": "jobs:\n  nightly:\n    keep: 14\n\n  weekly:\n    keep: 8      # kept\n\n\nend: 1",
    "ini": "[paths]\nhome      = /srv/app\ncache     = /var/cache\nlog_file  = /var/log",
    "asm": "go:  mov   ax, 1    ; first\n     add   ax, bx   ; sum\n     ret            ; done",
}


@pytest.mark.parametrize("code", LISTINGS.values(), ids=LISTINGS)
@pytest.mark.parametrize("leading", [11, 15])
def test_a_listing_is_one_fence_with_its_indents_and_blank_lines(code, leading):
    page = Page().paragraph(72, 150, HARBOUR)
    for row, line in enumerate(code.split("\n")):
        page.text(90, 210 + leading * row, line, "Courier", 9)
    text = page.paragraph(72, 380, ORCHARD).read().text
    assert text == f"{HARBOUR}\n\n```\n{code}\n```\n\n{ORCHARD}"


@pytest.mark.parametrize(("top", "count"), [(690, 1), (400, 2)], ids=["cut", "ended"])
def test_a_listing_goes_on_from_the_foot_of_a_page_with_its_indent(top, count):
    rows = ["def stale(files):", "    for f in files:", "        f.check()", "    return files"]
    pages = Page().paragraph(72, 150, HARBOUR), Page().paragraph(72, 200, ORCHARD)
    for at, row in enumerate(rows):
        pages[at // 2].text(90, (top, 140)[at // 2] + 11 * (at % 2), row, "Courier", 9)
    listings = [part.text for part in assembled(*pages).parts if part.kind == "code"]
    assert len(listings) == count
    assert (listings[0] == "\n".join(["```", *rows, "```"])) == (count == 1)


@pytest.mark.parametrize("leading", [13, 17])
def test_a_listing_at_the_foot_keeps_its_last_rows_and_not_the_page_number(leading):
    rows = ['"tags": [', "  1,", "  2", "]"]
    page = Page().paragraph(72, 150, HARBOUR).text(300, 775, "7", "Courier", 9)
    for at, row in enumerate(rows):
        page.text(90, 735 - leading * (3 - at), row, "Courier", 9)
    reading = page.read()
    assert (reading.blocks[-1].text, reading.margins) == ("\n".join(["```", *rows, "```"]), ["7"])


def test_a_listing_stays_inside_its_sentence():
    head, tail = HARBOUR.split(" that ")
    page = Page().paragraph(72, 150, head, 58).text(90, 192, "depth(channel) < 2", "Courier", 9)
    blocks = page.paragraph(72, 210, tail, 58).blocks()
    assert blocks == [head, "```\ndepth(channel) < 2\n```", tail]


def test_a_listing_may_have_comments_in_another_script():
    page = Page().paragraph(72, 150, HARBOUR)
    for row, line in enumerate(["server:", "  port: 80    #", "  tls: true"]):
        page.text(90, 210 + 11 * row, line, "Courier", 9)
    page.text(90 + 16 * 5.4, 221, "待ち受け", JAPANESE, 9)
    assert (
        "```\nserver:\n  port: 80    # 待ち受け\n  tls: true\n```" in unaudited(page.layer()).text
    )


@pytest.mark.parametrize("picture", [(0, 0, 612, 792), (50, 50, 500, 350)], ids=["page", "part"])
def test_an_earlier_ocr_in_fixed_pitch_is_no_code(picture):
    lines = ["Dear Sir,", "Enclosed: two deeds.", "Yours truly,", "John Mill"]
    is_page = picture[0] == 0

    def written(page, mode):
        for row, line in enumerate(lines):
            page.text(100, 150 + 16 * row, line, "Courier", 12, mode)
            if is_page:
                page.text(75, 150 + 16 * row, str(row + 1), "Courier", 8, mode)
        return page

    x, y, across, down = picture
    image = written(Page(), 0).layer().page.render(2).to_pil().convert("L")
    image = image.crop((2 * x, 2 * y, 2 * (x + across), 2 * (y + down)))
    page = written(Page(), 0).picture(*picture, image=image)
    text = page.read().text
    assert "```" not in text
    assert all(line in text for line in lines)


READ = [
    ("毎週", "まいしゅう"),
    ("は", ""),
    ("本", "ほん"),
    ("を", ""),
    ("承", "うけたまわ"),
    ("り、", ""),
]


@pytest.mark.parametrize("way", ["over", "under", "vertical"])
def test_ruby_goes_to_the_margins_and_leaves_no_gap(way):
    page = Page()

    def put(along, across, text, size):
        if way != "vertical":
            page.text(72 + along, 200 + across, text, JAPANESE, size)
        for at, char in enumerate(text if way == "vertical" else ""):
            page.text(400 - across, 100 + along + size * (at + 0.88), char, JAPANESE, size)

    for across in 0, 26, 52:
        along = 0
        for base, reading in READ * 3:
            room = max(12 * len(base), 6 * len(reading))
            put(along + (room - 12 * len(base)) / 2, across, base, 12)
            put(
                along + (room - 6 * len(reading)) / 2,
                across + (8 if way == "under" else -12),
                reading,
                6,
            )
            along += room
    reading = unaudited(page.layer())
    assert reading.text == "毎週は本を承り、" * 9
    assert "まいしゅう" in "".join(reading.margins)


def test_ruby_on_a_scan_is_told_by_its_place():
    words = [
        Word.on_baseline("としょかん", 75, 117, 150, 12, 0),
        Word.on_baseline("図書館は毎週月曜日が休みです。", 75, 285, 163, 14, 1),
        Word.on_baseline("ありがとう", 75, 145, 183, 14, 2),
    ]
    reading = to_reading(Sheet(612, 792, words, scanned=True), "ocr", keep_margins=False)
    assert reading.margins == ["としょかん"]
    assert "ありがとう" in reading.text


def test_small_type_over_a_title_is_no_ruby():
    page = (
        Page().text(72, 186, "みんなの広場", JAPANESE, 9).text(72, 204, "図書館案内", JAPANESE, 18)
    )
    assert "みんなの広場" in unaudited(page.layer()).text


NOTICE = (
    "신청하려는 사람은 신분증을 가지고 방문하거나 누리집에서 미리 예약하여야 합니다. "
    "주차장이 좁으므로 가급적 버스를 타고 오시기 바랍니다. "
    "자세한 사항은 담당자에게 문의하시면 친절하게 알려 드립니다. "
    "종합자료실과 어린이자료실은 기초생활수급자에게 무료입니다."
)


def korean(pieces, measure):
    """The notice, with its lines broken between any two of its pieces."""
    page, x, y = Page(), 0, 200
    for piece in pieces:
        if x + width(piece.strip(), KOREAN) > measure:
            x, y = 0, y + 15
        if piece.strip():
            page.text(72 + x, y, piece.strip(), KOREAN, 10)
        x += width(piece.strip(), KOREAN) + 3.3 * piece.endswith(" ")
    return unaudited(page.layer())


@pytest.mark.parametrize("measure", range(160, 280, 10))
def test_korean_that_breaks_anywhere_is_right_or_flagged(measure):
    reading = korean(re.findall(r"\w\.? ?", NOTICE), measure)
    if reading.text != NOTICE:
        assert reading.text.replace(" ", "") == NOTICE.replace(" ", "")
        assert {doubt.kind for doubt in reading.doubts} == {"spacing"}


@pytest.mark.parametrize("measure", range(160, 280, 20))
def test_korean_that_breaks_between_words_keeps_every_space(measure):
    reading = korean(re.findall(r"\S+ ?", NOTICE), measure)
    assert reading.text == NOTICE
    assert not reading.doubts or measure == 220  # where every line happens to be full


@pytest.mark.parametrize(
    "cut",
    [
        "사람|은",
        "바랍|니다",
        "예약|하여야",
        "신분증을 가지고",
        "누리집에서 미리",
        "빌릴 수",
        "자료 및",
    ],
)
def test_korean_grammar_tells_a_word_from_its_ending(cut):
    assert joint_of(*cut.replace("|", " ").split(), set()) == (" " in cut, True)


def with_blanks(page, y, sentence, dash=0):
    x = 72
    for part in sentence.replace("____", "|____|").split("|"):
        if part == "____":
            for start in range(0, 60, dash or 60):
                page.rule(x + start, y + 1, x + start + (dash - 2 if dash else 60), y + 1)
        else:
            page.text(x, y, part)
        x += 60 if part == "____" else width(part)


@pytest.mark.parametrize("dash", [0, 5])
def test_a_drawn_blank_is_a_word_of_its_sentence(dash):
    sentences = [
        "1. Water boils at ____ degrees at sea level.",
        "2. A week has ____ days, and a year ____ months.",
        "3. The capital of France is ____.",
        "4. ____ is the largest planet.",
        "Name: ____",
    ]
    page = Page()
    for row, sentence in enumerate(sentences):
        with_blanks(page, 200 + 20 * row, sentence, dash)
    assert page.blocks() == sentences


def test_underlines_leaders_and_filled_blanks_are_no_blanks():
    page = Page().text(72, 200, "Water boils at one hundred degrees.").rule(130, 201, 180, 201)
    with_blanks(page, 240, "The lock and its gates ____ 12")
    with_blanks(page, 280, "Name: ____")
    assert "_" not in page.text(110, 279, "Ann Mill").read().text


def spaced(page, x, y, text, spacing, rng, size=14):
    for char in text:
        page.text(x, y, char, "Helvetica-Bold", size)
        kern = -0.08 if rng.random() < 0.2 else 0
        x += width(char, "Helvetica-Bold", size) + size * (spacing + kern)


@pytest.mark.parametrize("seed", range(12))
def test_letter_spaced_headings_keep_their_words(seed):
    rng = random.Random(seed)
    spacing, titles = rng.uniform(0.12, 0.9), ["CONFIGURATION", "PART 12: A YEAR AT SEA", "TAX"]
    page = Page()
    for at, title in enumerate(titles):
        spaced(page, 72, 150 + 100 * at, title, spacing, rng)
        page.paragraph(72, 175 + 100 * at, HARBOUR)
    assert [block.text for block in page.read().blocks if block.kind == "heading"] == titles


@pytest.mark.parametrize(
    "text", ["Name the points a b c d e f in turn.", "It is up to us to go on."]
)
def test_letters_and_short_words_that_stand_alone_stay_apart(text):
    assert Page().text(72, 200, text).read().text == text


def test_letters_in_columns_of_one_width_are_no_word():
    page = Page()
    for at, letter in enumerate("wimalto"):
        page.text(72 + 14 * at, 200, letter)
    assert [word.text for word in sheet_of(page.layer()).words] == list("wimalto")


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_sidebar_stays_out_of_the_headline_beside_it(side):
    story, aside = (230, 72) if side == "left" else (72, 420)
    page = Page().text(story, 150, "Harbour silts up again after storms", "Times-Bold", 15)
    page.paragraph(story, 175, f"{HARBOUR} {RAILWAY}", 34)
    page.paragraph(story + 165, 175, f"{RAILWAY} {HARBOUR}", 34)
    page.text(aside, 149, "Growers", "Times-Bold", 12).paragraph(aside, 175, ORCHARD, 30)
    texts = [block.text for block in page.read().blocks]
    assert "Harbour silts up again after storms" in texts
    assert texts.index("Growers") + 1 == texts.index(ORCHARD)
    assert texts.index("Growers") == (0 if side == "left" else len(texts) - 2)


@pytest.mark.parametrize("font", ["Times-Roman", "Times-Italic"], ids=["box", "quotation"])
def test_a_sentence_goes_on_round_an_inset(font):
    text, size = f"{HARBOUR} {ORCHARD} {RAILWAY}", 10 if font == "Times-Roman" else 14
    page, x, y = Page(), 72, 150
    for word in text.split():
        if x + width(word) > 400:
            y += 12
            x = 185 if 160 < y < 225 else 72
        page.text(x, y, word)
        x += width(f"{word} ")
    inset = ["The first pier was", "built of oak, and it", "stood for ninety", "years."]
    for row, line in enumerate(inset):
        page.text(
            72 if size == 10 else 181 - width(line, font, size),
            169 + 1.2 * size * row,
            line,
            font,
            size,
        )
    first, *rest = page.blocks()
    assert (first, " ".join(block.strip("*# ") for block in rest)) == (text, " ".join(inset))


def test_lines_that_each_begin_with_a_label_stay_apart():
    lines = [
        "District Counsel: Mary Bassett",
        "Site Manager: Matthew Mill",
        "Treasurer: Charles Bradley",
    ]
    page = Page()
    for row, line in enumerate(lines):
        page.text(72, 200 + 12 * row, line)
    assert page.blocks() == lines


def headings_of(page):
    return [part.text for part in assembled(page).parts if part.kind == "heading"]


@pytest.mark.parametrize("form", ["{}. {}", "{}. {}.", "Section {}. {}.", "Article {} {}"])
def test_a_contracts_clauses_are_headings_and_its_address_is_not(form):
    page = Page().text(72, 110, "Supply Agreement", "Times-Bold", 18)
    for row, line in enumerate(["Northgate Limited", "14 Mill Lane", "Springfield, IL 62704"]):
        page.text(72, 140 + 22 * row, line, "Times-Bold")
    titles = [form.format(*x) for x in enumerate(["Definitions", "Term of Supply", "Payment"], 1)]
    for at, title in enumerate(titles):
        page.text(72, 230 + 90 * at, title).paragraph(72, 252 + 90 * at, f"{at + 1}.1 {ORCHARD}")
    assert headings_of(page) == ["Supply Agreement", *titles]


def test_the_steps_of_an_instruction_are_no_clauses():
    page = Page()
    for at, step in enumerate(
        ["1. Drain the chamber", "2. Lift the gates", "3. Clear the silt away"]
    ):
        page.text(72, 230 + 90 * at, step).paragraph(72, 252 + 90 * at, ORCHARD)
    assert headings_of(page) == []
