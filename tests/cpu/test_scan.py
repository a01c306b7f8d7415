import re
import textwrap

import numpy as np
import pytest
from PIL import Image, ImageFilter

from pagemill.engines.source_page import scan_scale
from pagemill.ocr.perspective import find_perspective
from pagemill.ocr.recognizer import detect
from pagemill.ocr.scan import read_scan
from pagemill.pdf.opencv import cv2
from tests.cpu.drawing import HARBOUR, ORCHARD, Page


@pytest.fixture(scope="module")
def scan():
    page = Page(612, 300).paragraph(320, 100, ORCHARD, 50).paragraph(72, 100, HARBOUR, 50)
    return page.text(300, 285, "17").layer().page.render(scan_scale(612, 792)).to_pil()


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
def test_a_skewed_scan_is_set_upright_and_read_by_columns(scan, turn):
    image = scan.rotate(2, Image.Resampling.BICUBIC, fillcolor="white").rotate(-turn, expand=True)
    reading = read_scan(image, keep_margins=False)
    assert reading.text == f"{HARBOUR}\n\n{ORCHARD}"
    assert (reading.engine, reading.rotation, reading.margins) == ("ocr", turn, ["17"])
    assert not reading.reason


def test_an_illegible_scan_is_doubted(scan):
    assert read_scan(scan.filter(ImageFilter.GaussianBlur(4.5)), keep_margins=False).reason


@pytest.mark.parametrize("size", [(1, 1), (4000, 2), (300, 300)])
def test_an_image_without_text_is_doubted(size):
    reading = read_scan(Image.new("L", size, 255), keep_margins=False)
    assert (reading.text, reading.reason) == ("", "OCR found no text")


@pytest.mark.parametrize("size", [(612, 792), (14400, 14400), (14400, 3), (0, 0)])
def test_any_page_is_rendered_within_a_budget(size):
    scale = scan_scale(*size)
    assert scale > 0
    assert size[0] * size[1] * scale**2 < 17e6
    assert max(size) * scale <= 16_001


PRICES = {"Rye loaf": "2.85", "Butter": "3.10", "Oat milk": "1.65", "Apples": "2.40"}
PRICES |= {"Coffee": "7.95", "Eggs": "3.25", "Honey": "5.60", "Lentils": "1.45", "Rice": "1.90"}


@pytest.fixture(scope="module")
def receipt():
    page = Page(240, 200).rows([20, 200], 35, PRICES.items())
    return np.asarray(page.layer().page.render(3).to_pil().convert("L"))


@pytest.mark.parametrize(
    ("corners", "turn"),
    [
        ([(60, 30), (680, 130), (700, 560), (40, 680)], 0),  # from the left
        ([(170, 120), (640, 40), (760, 660), (30, 600)], 0),  # from the right and below
        ([(30, 40), (770, 90), (620, 600), (150, 650)], 90),  # from above
    ],
)
def test_a_photograph_keeps_its_rows_and_gives_boxes_on_itself(receipt, corners, turn):
    flat = np.float32([(0, 0), (720, 0), (720, 600), (0, 600)])
    view = cv2.getPerspectiveTransform(flat, np.float32(corners))
    photo = Image.fromarray(cv2.warpPerspective(receipt, view, (800, 700), borderValue=90))
    reading = read_scan(photo.rotate(-turn, expand=True), keep_margins=True)
    printed = " ".join(map(" ".join, PRICES.items()))
    assert re.sub("<.*?>", " ", reading.text).split() == printed.split()
    assert "order" not in [doubt.kind for doubt in reading.doubts]
    x, y = cv2.perspectiveTransform(np.float32([[(600, 105)]]), view)[0, 0] / (800, 700)
    [price] = [word for word in reading.words if word.text == "2.85 "]
    assert (price.x0, price.y0) == pytest.approx((1 - y, x) if turn else (x, y), abs=0.01)


def test_a_curved_page_is_doubted(receipt):
    x, y = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in (720, 600)))
    curved = cv2.remap(receipt, x, y + 50 * (x / 360 - 1) ** 2, cv2.INTER_LINEAR, borderValue=255)
    assert "curved" in read_scan(Image.fromarray(curved), keep_margins=True).reason


def test_a_flat_scan_is_left_as_it_is(scan, receipt):
    italic = Page(400, 200)
    for row, line in enumerate(textwrap.wrap(HARBOUR, 36)):
        italic.text(40 + row**2 % 7 * 12, 40 + 14 * row, line, "Times-Italic")
    for image in scan, Image.fromarray(receipt), italic.layer().page.render(2).to_pil():
        page = np.asarray(image.convert("L"))
        view = find_perspective(page, detect(page, 0.7))
        assert view.matrix is None and not view.is_bent
