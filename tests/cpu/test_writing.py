"""Writing that a page shows and its text layer lacks."""

from itertools import pairwise

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter
from reportlab.lib.utils import ImageReader

from pagemill.verify.audit.page import PageAudit, needs_model
from tests.cpu.drawing import HARBOUR, ORCHARD, Page
from tests.support.layers import read_text

RECEIPT = ["Paid in full by bank transfer", "Sum 1,284.60"]


def page():
    return Page().paragraph(72, 200, HARBOUR).paragraph(72, 500, ORCHARD)


def picture_of(drawn):
    return drawn.layer().page.render(3).to_pil()


def receipt():
    return picture_of(Page(200, 60).text(10, 20, RECEIPT[0]).text(10, 50, RECEIPT[1]))


def paste(drawn, image, x=72, y=300):
    width, height = image.width / 3, image.height / 3
    drawn.canvas.drawImage(ImageReader(image), x, drawn.height - y - height, width, height, "auto")
    return drawn


def trace(drawn, text, x, y):
    """Draws the text as filled paths, from a picture of it."""
    glyphs = Page(150, 16).text(0, 12, text).layer().page.render(12, grayscale=True).to_numpy()
    path = drawn.canvas.beginPath()
    for contour in cv2.findContours((glyphs < 128).view(np.uint8), cv2.RETR_LIST, 2)[0]:
        points = [(x + px / 12, drawn.height - y + 12 - py / 12) for px, py in contour[:, 0]]
        path.moveTo(*points[0])
        for point in points[1:]:
            path.lineTo(*point)
        path.close()
    drawn.canvas.drawPath(path, stroke=0, fill=1)
    return drawn


@pytest.mark.parametrize("rotate", [0, 90])
def test_a_pasted_receipt_is_read_in_its_place(rotate):
    reading = read_text(paste(page(), receipt()).layer(rotate), keep_margins=False)
    assert (reading.text.split("\n\n"), reading.reason) == ([HARBOUR, *RECEIPT, ORCHARD], "")


def test_a_windows_close_button_is_no_ideograph():
    window = Page(200, 60).text(10, 20, RECEIPT[0]).text(10, 50, RECEIPT[1])
    window.canvas.setLineWidth(0.8)
    for ends in [(0, 0, 9, 0), (0, 0, 0, 9), (0, 9, 9, 9), (2.5, 2, 7.5, 7), (2.5, 7, 7.5, 2)]:
        window.rule(*np.add(ends, (128, 12) * 2))
    assert paste(page(), picture_of(window)).blocks() == [HARBOUR, *RECEIPT, ORCHARD]


def test_a_pasted_table_is_a_table():
    rows = [("Item", "Count", "Price"), ("Fender", "4", "9.50"), ("Cleat", "12", "6.10")]
    table = Page(250, 60).rows((10, 100, 180), 15, rows, 18)
    for y in (2, 20, 38, 57):
        table.rule(4, y, 240, y)
    for x in (4, 94, 174, 240):
        table.rule(x, 2, x, 57)
    text = paste(page(), picture_of(table)).read().text
    assert "<tr><td>Fender</td><td>4</td><td>9.50</td></tr>" in text


def test_an_amount_drawn_as_outlines_joins_its_sentence():
    drawn = page().text(72, 300, "The fee is").text(153, 300, "pounds a year.")
    assert trace(drawn, "1,284.60", 115, 300).blocks()[1] == "The fee is 1,284.60 pounds a year."


def test_a_slanted_stamp_across_a_paragraph_follows_it():
    stamp = Image.new("RGBA", (480, 110))
    pen = ImageDraw.Draw(stamp)
    pen.text((24, 22), "PAID 12 JUNE", "red", font_size=62)
    pen.rectangle((3, 3, 476, 106), outline="red", width=4)
    drawn = paste(page(), stamp.rotate(12, Image.Resampling.BICUBIC, expand=True), 150, 180)
    assert drawn.blocks() == [HARBOUR, "PAID 12 JUNE", ORCHARD]


def test_invisible_text_that_transcribes_a_picture_is_kept_once():
    drawn = paste(page(), receipt()).text(82, 320, RECEIPT[0], mode=3)
    audit = PageAudit(drawn.text(82, 350, RECEIPT[1], mode=3).layer())
    assert audit.reading(keep_margins=False).text.split("\n\n") == [HARBOUR, *RECEIPT, ORCHARD]
    assert not audit.has_unexplained_writing


def test_text_under_a_picture_gives_way_to_the_picture():
    drawn = page().text(82, 320, "Nothing has yet been received").text(82, 350, "Owing 90.00")
    assert paste(drawn, receipt()).blocks() == [HARBOUR, *RECEIPT, ORCHARD]


def test_writing_that_cannot_be_read_is_doubted_with_its_box():
    mirrored = receipt().transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    reading = paste(page(), mirrored).read()
    assert reading.reason.startswith("in writing that the text layer lacks, OCR ")
    ((x0, y0, x1, y1),) = reading.doubt_boxes
    assert 0.1 < x0 < 0.3 < x1 < 0.5 and 0.35 < y0 < 0.42 < y1 < 0.5


def photograph():
    noise = np.random.default_rng(3).integers(0, 256, (150, 200), np.uint8)
    return Image.fromarray(noise).resize((800, 500)).filter(ImageFilter.GaussianBlur(1))


def chart():
    drawn = Page(300, 160).rule(30, 5, 30, 140).rule(30, 140, 290, 140)
    heights = np.random.default_rng(4).integers(20, 130, 26).tolist()
    for at, (left, right) in enumerate(pairwise(heights)):
        drawn.rule(35 + 10 * at, left, 45 + 10 * at, right)
    for at in range(4):
        drawn.text(8, 135 - 38 * at, f"{at + 1}00", size=8).text(50 + 60 * at, 152, f"202{at}")
    return picture_of(drawn)


def bar_chart():
    drawn = Page(260, 130).text(60, 12, "Berths let in each season")
    for at, height in enumerate((40, 75, 55, 90, 60)):
        drawn.canvas.rect(40 + 44 * at, 20, 28, height, stroke=0, fill=1)
        drawn.text(8, 110 - 20 * at, f"{at + 1}00").text(44 + 44 * at, 124, f"202{at}")
    return picture_of(drawn)


@pytest.mark.parametrize("picture", [photograph, chart, bar_chart])
def test_a_picture_adds_no_text_and_no_doubt(picture):
    audit = PageAudit(paste(page(), picture()).layer())
    reading = audit.reading(keep_margins=False)
    assert (reading.text, reading.reason) == (f"{HARBOUR}\n\n{ORCHARD}", "")
    assert not needs_model(audit)


def test_a_logo_goes_to_the_margins_and_keeps_no_page_from_being_spared():
    logo = picture_of(Page(90, 30).text(4, 22, "Seaward", "Helvetica-Bold", 20))
    audit = PageAudit(paste(page(), logo, 450, 30).layer())
    reading = audit.reading(keep_margins=False)
    assert (reading.text, reading.margins) == (f"{HARBOUR}\n\n{ORCHARD}", ["Seaward"])
    assert not needs_model(audit)


def test_hybrid_routing_sends_pasted_writing_to_the_model():
    audit = PageAudit(paste(page(), receipt()).layer())
    assert needs_model(audit) == "writing that the text layer lacks"
