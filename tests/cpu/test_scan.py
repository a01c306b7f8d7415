import pytest
from PIL import Image, ImageFilter

from pagemill.engines.source_page import scan_scale
from pagemill.ocr.scan import read_scan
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
