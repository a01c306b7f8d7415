"""What is a figure, where it lies, and which words are its caption and its labels."""

import numpy as np
import pytest
from PIL import Image

from pagemill.document import Document
from pagemill.document import Page as DonePage
from pagemill.document.geometry import Box
from pagemill.layout.reading import to_reading
from pagemill.ocr.scan import with_pictures
from tests.cpu.drawing import HARBOUR, ORCHARD, RAILWAY, Page, points, sheet_of, unaudited

CAPTION = "Figure 2. Boats in the harbour"


def prose():
    """With room from 150 to 480."""
    return Page().paragraph(72, 110, HARBOUR).paragraph(72, 500, ORCHARD)


def read(page, **options):
    return unaudited(page.layer(**options))


def figures(reading):
    return [block for block in reading.blocks if block.kind == "figure"]


def kinds(reading):
    return [block.kind for block in reading.blocks]


def flow_chart(page):
    for x, name in ((120, "Catch"), (250, "Auction"), (380, "Market")):
        page.box(x, 220, 80, 50).text(x + 20, 248, name)
    return page.rule(200, 235, 250, 255).rule(330, 255, 380, 235)


def test_a_charts_labels_leave_the_text_and_the_audit_does_not_put_them_back():
    reading = prose().chart(110, 180).text(110, 345, CAPTION).read()
    assert (reading.text, reading.reason) == (f"{HARBOUR}\n\n{CAPTION}\n\n{ORCHARD}", "")
    page = DonePage(number=1, recipe="", status="ok", reading=reading)
    [figure] = [x for x in Document.assemble("a.pdf", [page]).parts if x.kind == "figure"]
    assert figure.caption == CAPTION
    assert {"500", "100", "Spring", "Winter"} < set(figure.labels)
    assert points(figure.places[0].box) == pytest.approx((88, 173, 410, 316), abs=5)


@pytest.mark.parametrize("caption_y", [170, 300])
def test_the_names_in_a_diagram_are_its_labels(caption_y):
    reading = read(flow_chart(prose()).text(120, caption_y, CAPTION))
    middle = ["caption", "figure"] if caption_y < 220 else ["figure", "caption"]
    assert kinds(reading) == ["paragraph", *middle, "paragraph"]
    assert figures(reading)[0].labels == ("Catch", "Auction", "Market")


def test_an_organisation_chart_is_no_table():
    page = prose().box(100, 170, 420, 170).text(200, 360, CAPTION)
    posts = {"Master": (265, 180), "Pilot": (110, 240), "Clerk": (230, 240), "Tally": (350, 240)}
    posts |= {"Boatman": (170, 295), "Porter": (290, 295), "Watch": (420, 295)}
    for name, (x, y) in posts.items():
        page.box(x, y, 90, 32).rule(x, y + 16, x + 90, y + 16).text(x + 8, y + 12, name)
        page.text(x + 8, y + 28, "on duty").rule(x + 45, min(y, 225), x + 45, max(y, 225))
    reading = read(page.rule(155, 225, 465, 225))
    assert kinds(reading) == ["paragraph", "figure", "caption", "paragraph"]
    assert set(posts) < set(figures(reading)[0].labels)


def test_a_legend_in_a_frame_is_no_table():
    page = prose().chart(110, 180).box(150, 325, 200, 36).rule(250, 325, 250, 361)
    page.rule(150, 343, 350, 343)
    for at, name in enumerate(("Sail", "Steam", "Oars", "Motor")):
        x, y = 156 + 100 * (at % 2), 338 + 18 * (at // 2)
        page.box(x, y - 6, 14, 6, fill=True).text(x + 18, y, name, size=8)
    reading = read(page)
    assert reading.text == f"{HARBOUR}\n\n{ORCHARD}"
    assert {"Sail", "Motor"} < set(figures(reading)[0].labels)


def test_a_frame_keeps_its_caption_subtitle_and_source_in_the_text():
    subtitle = "The boats were counted at noon on the first day of each season."
    page = prose().box(80, 150, 450, 260).text(90, 165, "Figure CA2. Boats", "Times-Bold")
    page.text(90, 184, subtitle, size=8).chart(120, 220).text(90, 400, "Source: the log", size=8)
    reading = read(page.box(440, 250, 60, 30).text(450, 268, "Sail", size=8))
    assert kinds(reading) == ["paragraph", "caption", "figure", *["paragraph"] * 3]
    assert f"{subtitle}\n\nSource: the log" in reading.text
    assert "Sail" in figures(reading)[0].labels


def test_pictures_side_by_side_have_their_own_captions_and_panels_share_one():
    page = prose().picture(72, 160, 200, 100).picture(300, 160, 200, 100)
    page.text(72, 275, "Figure 1. The bar").text(300, 275, "Figure 2. The quay")
    page.picture(72, 320, 200, 100).picture(300, 320, 200, 100)
    page.text(165, 432, "(a)").text(395, 432, "(b)").text(220, 455, "Figure 3. The channel")
    found = figures(read(page))
    assert [points(block.box) for block in found] == [
        (72, 160, 272, 260),
        (300, 160, 500, 260),
        (72, 320, 500, 434),
    ]
    assert found[2].labels == ("(a)", "(b)")


def test_a_sentence_about_a_figure_is_no_caption():
    reading = read(prose().text(72, 180, "Figure 2-6 will appear.").picture(72, 200, 200, 100))
    assert kinds(reading) == ["paragraph", "paragraph", "figure", "paragraph"]


def test_a_running_header_over_a_picture_is_not_its_label():
    page = Page().text(400, 100, "Findings", size=9).text(72, 112, "_" * 90)
    page.picture(72, 125, 450, 150).text(72, 290, CAPTION).paragraph(72, 330, HARBOUR)
    assert figures(read(page))[0].labels == ()


def test_a_cropped_picture_has_the_box_that_shows():
    page = prose()
    page.canvas.beginForm("plate")
    page.picture(0, 0, 612, 600)
    page.canvas.endForm()
    page.canvas.saveState()
    window = page.canvas.beginPath()
    window.rect(100, 792 - 400, 300, 200)
    page.canvas.clipPath(window, stroke=0)
    page.canvas.doForm("plate")
    page.canvas.restoreState()
    assert points(figures(read(page))[0].box) == (100, 200, 400, 400)


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
def test_a_box_lies_on_its_picture_however_the_page_is_turned_and_cropped(rotate):
    layer = prose().picture(100, 200, 300, 150).layer(rotate, crop=(40, 120, 580, 740))
    x0, y0, x1, y1 = figures(unaudited(layer))[0].box
    pixels = layer.page.render(0.5, grayscale=True).to_numpy()
    height, width = pixels.shape[:2]
    inside = pixels[int(y0 * height) + 1 : int(y1 * height), int(x0 * width) + 1 : int(x1 * width)]
    assert (inside == 200).all()
    assert inside.size == pytest.approx(300 * 150 / 4, rel=0.05)


def background_in_strips(page):
    for y in range(0, 792, 132):
        page.picture(0, y, 612, 132)


def side_bar(page):
    page.canvas.roundRect(66, 792 - 260, 470, 70, 12)
    page.paragraph(80, 210, RAILWAY)


def form(page):
    for at, name in enumerate(("Name", "Street", "Town", "Boat", "Berth")):
        page.text(72, 215 + 28 * at, name)
        page.canvas.roundRect(120, 792 - 224 - 28 * at, 200, 26, 9)
        page.canvas.circle(330, 792 - 211 - 28 * at, 5)


def questionnaire(page):
    page.box(66, 170, 470, 290)
    for row in range(10):
        page.text(72, 195 + 27 * row, f"Berth {row}")
        for column in range(5):
            page.canvas.circle(200 + 60 * column, 792 - 192 - 27 * row, 5)


def listing(page):
    page.box(66, 190, 300, 60).text(72, 280, CAPTION)
    for at, line in enumerate(("for boat in harbour:", "    count += 1", "print(count)")):
        page.text(72, 205 + 12 * at, line, "Courier")


@pytest.mark.parametrize(
    "draw",
    [
        background_in_strips,
        side_bar,
        form,
        questionnaire,
        listing,
        lambda page: page.picture(72, 200, 20, 20),
        lambda page: page.picture(400, 20, 150, 60),
        lambda page: page.picture(60, 190, 480, 80).paragraph(72, 210, RAILWAY),
        lambda page: page.picture(60, 190, 480, 80).text(72, 230, "Harbour News", size=20),
    ],
    ids=["strips", "side bar", "form", "rings", "listing", "icon", "logo", "ground", "masthead"],
)
def test_what_is_no_figure(draw):
    page = prose()
    draw(page)
    assert not figures(read(page))


def test_a_gradient_ends_where_its_outline_clips_it():
    page = prose().text(100, 345, CAPTION)
    outline = page.canvas.beginPath()
    outline.moveTo(260, 792 - 260)
    for angle in np.linspace(0, 2 * np.pi, 60):
        outline.lineTo(200 + 60 * np.cos(angle), 792 - 260 + 60 * np.sin(angle))
    page.canvas.clipPath(outline, stroke=0)
    for x in range(100, 400, 10):
        page.rule(x, 180, x + 40, 330)
    assert points(figures(read(page))[0].box) == pytest.approx((140, 200, 260, 320), abs=1)


def test_a_picture_in_a_cell_is_a_figure_and_the_table_stays():
    page = prose().box(72, 170, 400, 200).rule(272, 170, 272, 370).picture(290, 245, 150, 110)
    page.rule(72, 200, 472, 200).rule(72, 230, 472, 230).text(80, 260, "Portrait")
    reading = read(page.rows((80, 280), 190, [("Boat", "Edgar"), ("Built", "1959")], 30))
    assert kinds(reading) == ["paragraph", "table", "figure", "paragraph"]


def test_a_figure_that_explains_at_length_stays_in_the_text():
    page = flow_chart(prose()).box(80, 160, 450, 270).text(80, 450, CAPTION)
    for at in range(6):
        page.text(100, 295 + 24 * at, f"Names the boat and the berth for step {at}", size=8)
    reading = read(page)
    assert reading.text.count("Names the boat") == 6
    assert figures(reading)[0].labels == ()


def test_the_narrow_passages_of_a_figure_stay_in_the_text_with_their_headings():
    sentence = "Boats that come in after dark pay their dues on the next morning."
    page = flow_chart(prose()).box(100, 200, 380, 200).text(120, 420, CAPTION)
    for x in (120, 250):
        page.paragraph(x, 290, sentence, 16, size=8)
    text = read(page).text
    assert (text.count("morning."), text.count("Auction")) == (2, 1)


LEGEND = [("Good", "Fair", "Poor"), ("10", "", "29"), ("", "Unrated", "4"), ("Late", "7", "")]
TABLE = [("Harbour", "Boats", "Dues"), ("Good", "12", "4,310"), ("Fair", "87", "2,965")]


@pytest.mark.parametrize(
    ("rows", "caption", "kind"),
    [
        (LEGEND, CAPTION, "figure"),
        (LEGEND, "", "paragraph"),
        (TABLE, CAPTION, "table"),
        ([("Good dues paid for the berth", "", "")] * 9, CAPTION, "paragraph"),
    ],
)
def test_what_ocr_read_in_an_image_is_labels_only_if_it_is_few_scattered_words(rows, caption, kind):
    page = prose().text(100, 335, caption)
    for at, row in enumerate(rows):
        shift = (0, 31, 9, 44)[at] if rows is LEGEND else 0
        page.rows((110 + shift, 200 - shift / 2, 290 + shift / 3), 215 + 12 * at, [row])
    sheet = sheet_of(page.box(102, 203, 236, 12 * len(rows) + 6).layer())
    sheet.unsure_images = [Box(100, 200, 340, 320)]
    blocks = to_reading(sheet, "text", keep_margins=False).blocks
    assert {x.kind for x in blocks if "Good" in " ".join([x.text, *x.labels])} == {kind}


def test_a_title_on_a_photograph_stays_in_the_text():
    page = prose().picture(72, 170, 400, 250).text(100, 300, "The Year at Sea", "Times-Bold", 24)
    reading = read(page)
    assert "# The Year at Sea" in reading.text
    assert len(figures(reading)) == 1


def test_a_page_that_has_only_a_chart_keeps_its_words():
    reading = read(Page().chart(110, 180))
    assert "Spring" in reading.text
    assert figures(reading)[0].labels == ()


@pytest.mark.parametrize("caption", [CAPTION, "Signed in the harbour"])
def test_on_a_scan_a_photograph_is_a_figure_and_line_art_needs_a_caption(caption):
    layer = flow_chart(prose()).text(120, 300, caption).layer()
    pixels = np.array(layer.page.render(2, grayscale=True).to_pil().convert("L"))
    grain = np.random.default_rng(1).integers(0, 180, (20, 40), np.uint8)
    pixels[1160:1400, 200:700] = Image.fromarray(grain).resize((500, 240))
    sheet = sheet_of(layer)
    sheet.drawings, sheet.rules, sheet.scanned = [], [], True
    found = figures(to_reading(with_pictures(sheet, pixels), "ocr", keep_margins=False))
    expected = [(120, 220, 460, 270)] * (caption == CAPTION) + [(100, 580, 350, 700)]
    assert [points(block.box) for block in found] == [pytest.approx(x, abs=4) for x in expected]
