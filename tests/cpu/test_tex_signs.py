"""TeX's fonts leave signs unmapped, and draw frames with glyphs."""

import io

import pytest
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject

from pagemill.verify.text_layer import distrust
from tests.cpu.drawing import HARBOUR, Page, add_stream, layer_of
from tests.support.layers import read_text

FONT = """<< /Type /Font /Subtype /Type3 /BaseFont /{name} /FontBBox [0 -250 400 750]
/FontMatrix [0.001 0 0 0.001 0 0] /FirstChar {first} /LastChar {last} /Widths [390 390]
/Encoding << /Differences [{first} /open /shut] >> /CharProcs << >> >>"""
STROKES = {"/open": "330 750 m 110 250 l 330 -250 l", "/shut": "60 750 m 280 250 l 60 -250 l"}


def bracketed(name, first):
    """Five words between two angles, which have the codes from `first` on in this font."""
    page = Page().paragraph(72, 100, HARBOUR)
    for y in range(200, 350, 30):
        page.text(72, y, "Give the").text(110, y, "{", "Courier")
        page.text(114, y, "path").text(132, y, "}", "Courier")
    page.canvas.save()
    writer = PdfWriter(clone_from=io.BytesIO(page.file.getvalue()))
    source = FONT.format(name=name, first=first, last=first + 1)
    font = DictionaryObject.read_from_stream(io.BytesIO(source.encode()), None)
    for glyph, stroke in STROKES.items():
        drawing = f"390 0 0 -250 400 750 d1 40 w {stroke} S"
        font["/CharProcs"][NameObject(glyph)] = add_stream(writer, drawing)
    fonts = writer.pages[0]["/Resources"]["/Font"]
    (courier,) = (key for key in fonts if fonts[key]["/BaseFont"] == "/Courier")
    fonts[courier] = writer._add_object(font)
    content = writer.pages[0].get_contents().get_data().decode()
    content = content.replace("({)", f"<{first:02x}>").replace("(})", f"<{first + 1:02x}>")
    writer.pages[0][NameObject("/Contents")] = add_stream(writer, content)
    writer.write(file := io.BytesIO())
    return layer_of(file.getvalue())


@pytest.mark.parametrize("first", [104, 3], ids=["TeX's codes", "a subset's codes"])
def test_angle_brackets_stay_angle_brackets(first):
    layer = bracketed("CMSY10", first)
    reading = read_text(layer, keep_margins=False)
    assert (distrust(layer), reading.blocks[-1].text, reading.reason) == ("", "Give the ⟨path⟩", "")


@pytest.mark.parametrize("name", ["LINE10", "ABCDEF+LCIRCLEW10", "XYATIP10"])
def test_the_glyphs_of_a_drawing_are_no_text(name):
    reading = read_text(bracketed(name, 104), keep_margins=False)
    assert (reading.blocks[-1].text, reading.reason) == ("Give the path", "")
