"""Signs that TeX's fonts leave unmapped are known by their codes, and OCR must not rename them."""

import io

import pypdfium2 as pdfium
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from pagemill.engines.text.reader import read_text
from pagemill.pdf.textlayer import TextLayer
from tests.cpu.drawing import HARBOUR, Page

FONT = b"""<< /Type /Font /Subtype /Type3 /BaseFont /CMSY10 /FontBBox [0 -250 400 750]
/FontMatrix [0.001 0 0 0.001 0 0] /FirstChar 104 /LastChar 105 /Widths [390 390]
/Encoding << /Differences [104 /open /shut] >> /CharProcs << >> >>"""
STROKES = {"/open": b"330 750 m 110 250 l 330 -250 l", "/shut": b"60 750 m 280 250 l 60 -250 l"}


def test_angle_brackets_stay_angle_brackets():
    page = Page().paragraph(72, 100, HARBOUR).text(72, 200, "Give the")
    page.text(110, 200, "h", "Courier").text(114, 200, "path").text(132, 200, "i", "Courier")
    page.canvas.save()
    writer = PdfWriter(clone_from=io.BytesIO(page.file.getvalue()))
    font = DictionaryObject.read_from_stream(io.BytesIO(FONT), None)
    for name, stroke in STROKES.items():
        glyph = DecodedStreamObject()
        glyph.set_data(b"390 0 0 -250 400 750 d1 40 w " + stroke + b" S")
        font["/CharProcs"][NameObject(name)] = writer._add_object(glyph)
    fonts = writer.pages[0]["/Resources"]["/Font"]
    (courier,) = (key for key in fonts if fonts[key]["/BaseFont"] == "/Courier")
    fonts[courier] = writer._add_object(font)
    writer.write(file := io.BytesIO())
    reading = read_text(TextLayer(pdfium.PdfDocument(file.getvalue())[0]), keep_margins=False)
    assert (reading.blocks[-1].text, reading.doubt) == ("Give the ⟨path⟩", "")
