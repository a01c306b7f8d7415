"""Scans with letters that the built-in OCR lacks."""

import shutil
from pathlib import Path

import pytest
from PIL import Image, ImageDraw, ImageFont
from pydantic import ValidationError

from pagemill.config.recipe import Recipe
from pagemill.ocr import tesseract
from pagemill.ocr.scan import read_scan
from pagemill.settings import EngineSettings

FONTS = Path("/usr/share/fonts/truetype")
LATIN = "The fee is due at the harbour office."
LINES = {
    "ru": ("noto/NotoSans-Regular.ttf", "Оплата не позднее 15 марта"),
    "ar": ("noto/NotoNaskhArabic-Regular.ttf", "وصلت السفينة إلى الميناء في الصباح"),
    "ko": ("nanum/NanumGothic.ttf", "대금은 다음 달까지 지급합니다"),
    "hi": ("noto/NotoSansDevanagari-Regular.ttf", "किसान ने पिछले साल खेत में काम किया"),
    "vi": ("noto/NotoSerif-Regular.ttf", "Tổng cộng: 1.250.000 đồng"),
    "el": ("noto/NotoSans-Regular.ttf", "Το πλοίο έφτασε στο λιμάνι"),
}
needs_tesseract = pytest.mark.skipif(not shutil.which("tesseract"), reason="needs Tesseract")


def scan(language, latin_lines=1):
    font, text = LINES[language]
    if not (FONTS / font).exists():
        pytest.skip("needs the packages fonts-noto-core and fonts-nanum")
    image = Image.new("L", (800, 500), 255)
    pen = ImageDraw.Draw(image)
    for row in range(latin_lines):
        pen.text((60, 100 + 40 * row), LATIN, font_size=30)
    pen.text((60, 350), text, font=ImageFont.truetype(FONTS / font, 34))
    return image


@needs_tesseract
@pytest.mark.parametrize("language", LINES)
def test_each_line_is_read_by_the_recognizer_that_knows_it(language):
    reading = read_scan(scan(language), keep_margins=True, languages=[language, "en"])
    assert [block.text for block in reading.blocks] == [LATIN, LINES[language][1]]
    assert not reading.reason


@needs_tesseract
def test_an_upside_down_scan_in_such_a_script_is_turned():
    reading = read_scan(scan("ru", 0).rotate(180), keep_margins=True, languages=["ru"])
    assert (reading.text, reading.rotation) == (LINES["ru"][1], 180)


@pytest.mark.parametrize("language", LINES)
def test_one_such_line_makes_a_page_suspect_without_the_setting(language):
    reading = read_scan(scan(language), keep_margins=True)
    assert "install Tesseract" in reading.reason and "--ocr-languages" in reading.reason
    assert reading.doubt_boxes
    assert all(0.65 < box.y0 < box.y1 < 0.87 for box in reading.doubt_boxes)


def test_accents_that_the_built_in_model_knows_raise_no_doubt(monkeypatch):
    line = "Příliš žluťoučký kůň, fährt über das château"
    monkeypatch.setitem(LINES, "cs", ("noto/NotoSerif-Regular.ttf", line))
    assert not read_scan(scan("cs"), keep_margins=True).reason


def test_the_reason_names_the_package_that_is_missing(monkeypatch):
    monkeypatch.setattr(tesseract, "_installed", frozenset)
    reading = read_scan(scan("ru", 5), keep_margins=True, languages=["ru", "en"])
    assert reading.reason.endswith("(on Debian: apt install tesseract-ocr-rus)")


def test_languages_are_part_of_the_key_only_when_given():
    def keys(**values):
        return Recipe.for_cpu(EngineSettings(**values)).keys

    assert keys() == ("cpu",)
    assert keys(ocr_languages="ru,en") == keys(ocr_languages=["EN", " ru"]) == ("cpu+ocr-en,ru",)


def test_an_unknown_language_is_refused():
    with pytest.raises(ValidationError, match="'russian' is none of af, am, ar"):
        EngineSettings(ocr_languages="russian")
