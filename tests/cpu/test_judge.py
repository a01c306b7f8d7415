import re

import pytest

from pagemill.verify.audit.page import PageAudit, needs_model
from pagemill.verify.text_layer import distrust, garbled
from tests.cpu.drawing import HARBOUR, ORCHARD, RAILWAY, Page
from tests.support.layers import is_spared

TEXT = f"{HARBOUR} {ORCHARD} {RAILWAY}"
RUSSIAN = "Зимой гавань дважды углубляли, а грунт вывозили за отмель на открытых баржах. " * 3
JUNK = "N.k..O.AetAl ciA# ,o44,A4)-0 -777d4v, 76 _Ali- itzt- 1 I 1 ag,ae- .Z.Y-et 4A144:44 " * 9


def why_model(layer):
    return needs_model(PageAudit(layer))


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        RUSSIAN,
        "Zimą port pogłębiano dwukrotnie, a urobek wywożono za mieliznę w odkrytych barkach. " * 3,
        "Cafodd yr harbwr ei garthu ddwywaith yn ystod y gaeaf, a chludwyd y llaid i ffwrdd. " * 3,
        "Bến cảng đã được nạo vét hai lần trong mùa đông, bùn được chở ra ngoài bằng sà lan. " * 3,
        "港口在冬季疏浚了两次，淤泥用敞口驳船运到沙洲以外。" * 5,
        "تم تجريف الميناء مرتين خلال الشتاء ونقل الطمي في صنادل مفتوحة. " * 3,
        "GAGGACGCAT GTATTGTGCT gatcaagcat ggacatcatg " * 9,
        "for (i = 0; i < n; ++i) { sum += a[i] * b[i]; } // 100% of $total " * 4,
    ],
)
def test_sound_text_in_any_script(text):
    assert garbled(text) == ""


@pytest.mark.parametrize("shift", [-29, -1, 1, 3])
def test_shifted_letters(shift):
    assert garbled(re.sub("[A-Za-z]", lambda letter: chr(ord(letter[0]) + shift), TEXT))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (TEXT.replace("c", "\r"), "letters missing from the text layer"),
        (re.sub(r"\w", lambda letter: chr(0xE000 + ord(letter[0])), TEXT), "no Unicode map"),
        (RUSSIAN.encode("cp1251").decode("latin-1"), "wrong character encoding"),
        (re.sub(r"\w", lambda c: chr(0x26E0 + ord(c[0])), TEXT), "wrong character encoding"),
        ("".join(map(chr, range(0x3400, 0x4400, 37))), "wrong character encoding"),
    ],
)
def test_broken_encodings(text, reason):
    assert garbled(text) == reason


def test_a_page_without_text():
    assert distrust(Page().picture().layer()) == "no text layer"


def test_a_form_whose_only_content_is_a_field_is_sound():
    page = Page()
    page.canvas.acroForm.textfield("Okafor", name="surname", x=120, y=587)
    assert distrust(page.layer()) == ""


def test_a_watermark_over_a_scan():
    page = Page().picture().text(150, 400, "Scanned with a trial version", size=28)
    assert distrust(page.layer()) == "only a stamp or watermark over an image"


def test_earlier_ocr_is_trusted_only_if_it_is_good():
    good = Page().picture().paragraph(72, 140, TEXT, mode=3).layer()
    assert (distrust(good), why_model(good)) == ("", "a scan")
    assert distrust(Page().picture().paragraph(72, 140, JUNK, mode=3).layer()) == "bad earlier OCR"
    assert distrust(Page().paragraph(72, 140, JUNK).picture().layer()) == "bad earlier OCR"


def test_prose_and_a_simple_table_are_spared_the_model():
    rows = [("Port", "Ships", "Tons"), ("Leith", "12", "41"), ("Wick", "7", "95")]
    layer = Page().paragraph(72, 140, TEXT).rows((72, 180, 280), 300, rows).layer()
    assert (distrust(layer), why_model(layer)) == ("", "")


def test_doubted_formulas_and_images_need_the_model():
    def page():
        return Page().paragraph(72, 140, HARBOUR)

    formula = page().text(72, 300, "∑ ∂α = ∇β", "Symbol")
    assert is_spared(formula.layer())
    formula = page().text(72, 300, "∑ ∂α = ∇β", "Symbol").rule(124, 297.3, 140, 297.3)
    assert not is_spared(formula.layer())
    assert "images" in why_model(page().picture(0, 300, 612, 400).layer())
