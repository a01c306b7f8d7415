import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from pagemill.pdf.ink import is_blank
from pagemill.pdf.png import encode_png


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(1, 70), st.integers(1, 70), st.booleans(), st.booleans(), st.integers(0, 3))
def test_png_is_lossless(height, width, colour, mostly_white, turns):
    chance = np.random.default_rng([height, width])
    pixels = chance.integers(0, 256, (height, width, 3) if colour else (height, width), np.uint8)
    if mostly_white:
        pixels[chance.random(pixels.shape) < 0.9] = 255
    pixels = np.rot90(pixels, turns)
    assert np.array_equal(np.asarray(Image.open(io.BytesIO(encode_png(pixels)))), pixels)


def paper(shade=255, grain=0, specks=0, speck_shade=0, speck_size=1, scale=1):
    chance = np.random.default_rng(1)
    sheet = chance.normal(shade, grain, (1288 * scale, 995 * scale)).clip(0, 255).astype(np.uint8)
    for y, x in chance.integers(0, min(sheet.shape), (specks, 2)):
        sheet[y : y + speck_size, x : x + speck_size] = speck_shade
    return sheet


@pytest.mark.parametrize(
    "look",
    [
        {},
        {"shade": 225, "grain": 5},
        {"specks": 2000, "speck_shade": 205, "speck_size": 2},
        {"specks": 300},
        {"specks": 40, "speck_size": 4, "scale": 2},
    ],
)
def test_paper_is_blank_until_it_has_one_small_word(look):
    sheet = Image.fromarray(paper(**look))
    assert is_blank(np.asarray(sheet))
    ImageDraw.Draw(sheet).text((500, 700), "Void", font_size=11 * look.get("scale", 1))
    assert not is_blank(np.asarray(sheet))


@pytest.mark.parametrize(
    ("background", "ink"), [("white", "#c0c0c0"), ("black", "white"), ("white", "yellow")]
)
def test_faint_reversed_and_coloured_writing_is_ink(background, ink):
    sheet = Image.new("RGB", (995, 1288), background)
    ImageDraw.Draw(sheet).text((100, 100), "Received with thanks", fill=ink, font_size=20)
    assert not is_blank(np.asarray(sheet))
