"""What a scan's earlier OCR may overrule. Our OCR is played as repeating the layer's mistakes."""

import io

import pikepdf
import pytest

from pagemill.pdf.fonts import FONT_NAME
from tests.cpu.drawing import HARBOUR, ORCHARD, Page, layer_of
from tests.repair.checking import PerfectOcr, mended


def text_with(code):
    return f"{HARBOUR} The dredger was registered as {code} in that same year. {ORCHARD}"


def mend_on_scan(in_layer, in_answer, font=None):
    shown = Page().paragraph(72, 200, text_with(in_layer)).layer().page.render(2).to_pil()
    page = Page().picture(image=shown).paragraph(72, 200, text_with(in_layer), mode=3)
    page.canvas.save()
    with pikepdf.open(page.file) as pdf:
        for _, each in pdf.pages[0].Resources.Font.items() if font else ():
            each.BaseFont = pikepdf.Name(font)
            each.FirstChar, each.LastChar, each.Widths = 32, 126, widths()
        pdf.save(file := io.BytesIO())
    return mended(text_with(in_answer), PerfectOcr(layer_of(file.getvalue())))


def widths():
    return [Page().canvas.stringWidth(chr(code), "Times-Roman", 1000) for code in range(32, 127)]


@pytest.mark.parametrize(
    ("in_layer", "in_answer"), [("S70611", "S706I1"), ("K40712", "K4O712"), ("7B2214", "782214")]
)
def test_look_alikes_overrule_no_model(in_layer, in_answer):
    reading = mend_on_scan(in_layer, in_answer)
    assert (reading.text, reading.repairs) == (text_with(in_answer), [])


def test_our_own_layer_is_not_confirmed_by_the_reader_that_made_it():
    assert mend_on_scan("S70641", "S70631").text == text_with("S70641")
    reading = mend_on_scan("S70641", "S70631", font=FONT_NAME)
    assert reading.text == text_with("S70631")
    assert "70641" in reading.reason
