import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from pagemill.pdf.pixels import encode_png, is_blank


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


def punched(outline=False):
    sheet = Image.fromarray(paper(shade=245, grain=3))
    for y in (380, 880):
        fill = None if outline else 20
        ImageDraw.Draw(sheet).ellipse((45, y, 73, y + 28), fill, outline=90, width=2)
    return sheet


def shadowed():
    sheet = paper(shade=245, grain=3)
    sheet[:, :50] = np.linspace(10, 245, 50)
    sheet = Image.fromarray(sheet)
    ImageDraw.Draw(sheet).polygon([(0, 1288), (995, 1288), (995, 1255)], fill=15)
    return sheet


@pytest.mark.parametrize("place", [(500, 700), (90, 600), (500, 40)])
@pytest.mark.parametrize("scan", [punched, lambda: punched(outline=True), shadowed])
def test_punch_holes_and_dark_edges_are_blank_but_a_word_beside_them_is_not(scan, place):
    sheet = scan()
    assert is_blank(np.asarray(sheet))
    ImageDraw.Draw(sheet).text(place, "Void", font_size=11)
    assert not is_blank(np.asarray(sheet))


def test_a_title_on_a_dark_band_and_a_number_in_a_disc_are_ink():
    for shape, box in (("rectangle", (0, 0, 995, 70)), ("ellipse", (484, 22, 524, 62))):
        sheet = Image.fromarray(paper())
        getattr(ImageDraw.Draw(sheet), shape)(box, fill=0)
        assert is_blank(np.asarray(sheet))
        ImageDraw.Draw(sheet).text((494, 32), "12", fill=255, font_size=18)
        assert not is_blank(np.asarray(sheet))


def test_a_page_with_one_rule_is_blank_but_not_with_a_word_on_it():
    sheet = Image.new("L", (1288, 1000), 255)
    ImageDraw.Draw(sheet).line((150, 200, 1150, 200), fill=0, width=2)
    assert is_blank(np.asarray(sheet))
    ImageDraw.Draw(sheet).text((600, 185), "No", fill=0, font_size=14)
    assert not is_blank(np.asarray(sheet))
