"""On a page without a text layer, only a gross omission or invention can be seen."""

import numpy as np
import pytest
from PIL import Image, ImageFilter

from pagemill.document import Reading, parse_blocks
from pagemill.ocr.orientation import ScanContrast
from pagemill.verify.answer import check_length, count_letters
from tests.cpu.drawing import HARBOUR, ORCHARD, RAILWAY, Page

PARAGRAPHS = [HARBOUR, ORCHARD, RAILWAY] * 3


def scan(paragraphs, turn=0):
    page = Page()
    for at, paragraph in enumerate(paragraphs):
        page.paragraph(72, 100 + 50 * at, paragraph)
    image = page.layer().page.render(1288 / 792, grayscale=True).to_pil().convert("L")
    image = image.rotate(1, Image.Resampling.BICUBIC, fillcolor=255).rotate(turn, expand=True)
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(0.4))) * 0.85 + 20
    return np.random.default_rng(0).normal(pixels, 4).clip(0, 255).astype(np.uint8)


def checked(paragraphs, pixels):
    reading = Reading(blocks=parse_blocks("\n\n".join(paragraphs)))
    return check_length(reading, *count_letters(ScanContrast.of(pixels)))


@pytest.mark.parametrize("turn", [0, 90])
def test_half_an_answer_is_flagged_and_a_whole_one_is_not(turn):
    pixels = scan(PARAGRAPHS, turn)
    whole, half = checked(PARAGRAPHS, pixels), checked(PARAGRAPHS[:4], pixels)
    assert whole.reason == ""
    assert "the page shows about" in half.reason
    assert whole.agreement > half.agreement


def test_a_page_of_text_for_one_line_is_flagged_but_a_long_description_is_not():
    pixels = scan(["Received with thanks"])
    assert "the page has ink for" in checked(PARAGRAPHS, pixels).reason
    assert checked([f"[Figure: {' '.join(PARAGRAPHS)}]"], pixels).reason == ""


def test_a_photograph_is_not_taken_for_omitted_text():
    pixels = scan(PARAGRAPHS[:2])
    grain = np.random.default_rng(1).integers(0, 256, (150, 200), np.uint8)
    pixels[400:1150, :990] = Image.fromarray(grain).resize((990, 750), Image.Resampling.BICUBIC)
    assert checked(PARAGRAPHS[:2], pixels).reason == ""
