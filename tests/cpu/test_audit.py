"""The checks of a text layer against its pixels, and of the output against the layer."""

import io
from pathlib import Path

import pikepdf
import pypdfium2 as pdfium
import pytest
import reportlab
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from pagemill.pdf.textlayer import TextLayer
from pagemill.verify.audit.output import check_output
from pagemill.verify.audit.page import PageAudit, needs_model
from pagemill.verify.repair.reference import LayerReference
from tests.cpu.drawing import HARBOUR, ORCHARD, Page, layer_of, remapped, unaudited
from tests.support.layers import read_text

DIGITS = "0123456789"


def page():
    return Page().paragraph(72, 200, HARBOUR)


def inked(page, colour, *place):
    page.canvas.saveState()
    page.canvas.setFillColor(colour)
    page.text(*place)
    page.canvas.restoreState()
    return page


def cover(page, x, y, width, colour="white"):
    page.canvas.saveState()
    page.canvas.setFillColor(colour)
    page.canvas.rect(x, page.height - y - 3, width, 12, stroke=0, fill=1)
    page.canvas.restoreState()
    return page


def width(page, text):
    return page.canvas.stringWidth(text, "Times-Roman", 10)


def last_block(layer):
    reading = read_text(layer, keep_margins=False)
    assert not reading.reason
    return reading.blocks[-1].text


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
def test_white_unpainted_and_blacked_out_words_leave_the_text(rotate):
    drawn = inked(page(), "white", 72, 300, "Old draft").text(72, 320, "Unpainted", mode=3)
    cover(drawn.text(72, 340, "Blacked out"), 70, 340, 80, "black")
    assert read_text(drawn.layer(rotate), keep_margins=False).text == f"{HARBOUR}\n\n[Redacted]"


def test_what_can_be_seen_stays_however_faint_or_small():
    drawn = inked(cover(page(), 70, 300, 80, "navy"), "white", 72, 300, "Reversed")
    inked(cover(drawn, 70, 340, 80, "#008200"), "#ff0000", 72, 340, "One grey")
    inked(drawn, "#f0f0f0", 72, 380, "Pale").text(72, 420, "Small print.", size=3)
    assert " ".join(word.text for word in LayerReference(drawn.layer()).words[-6:]) == (
        "Reversed One grey Pale Small print."
    )


@settings(derandomize=True, max_examples=12, deadline=None)
@given(st.integers(1, 10**7), st.integers(1, 10**7), st.floats(-1, 1))
def test_a_covered_amount_gives_way_to_the_one_printed_over_it(old, new, offset):
    drawn = page().text(72, 300, "Pay").text(92, 300, f"{old:,}.50")
    cover(drawn, 90, 300, 70).text(92 + offset, 300, f"{new:,}.00")
    assert last_block(drawn.layer()) == f"Pay {new:,}.00"


def test_one_corrected_digit():
    drawn = page().text(72, 300, "Pay 1250 now")
    x = 72 + width(drawn, "Pay 12")
    assert last_block(cover(drawn, x, 300, 5).text(x, 300, "7").layer()) == "Pay 1270 now"


def test_white_zeros_that_pad_a_number_go():
    drawn = inked(page().text(72, 300, "Boats"), "white", 98, 300, "00").text(108, 300, "45")
    assert last_block(drawn.layer()) == "Boats 45"


def test_clipped_text_does_not_run_into_the_next_cell():
    drawn = page()
    drawn.canvas.saveState()
    clip = drawn.canvas.beginPath()
    clip.rect(70, 480, 3 + width(drawn, "Anchor chain"), 30)
    drawn.canvas.clipPath(clip, stroke=0)
    drawn.text(72, 300, "Anchor chain with 8 spare washers").canvas.restoreState()
    assert last_block(drawn.text(131, 300, "12").layer()) == "Anchor chain 12"


def test_fragments_printed_again_for_boldness_count_once():
    drawn = page().text(72, 300, "Sown with 140,000 small seeds").paragraph(72, 400, ORCHARD)
    for before, fragment in (("Sown with ", "140"), ("Sown with 140,", "000")):
        drawn.text(72.3 + width(drawn, before), 300, fragment)
    assert drawn.blocks()[1] == "Sown with 140,000 small seeds"


def test_a_word_with_a_white_twin_under_it_stays():
    drawn = inked(page(), "white", 72.2, 300, "Embossed").text(72, 300, "Embossed")
    assert last_block(drawn.layer()) == "Embossed"


@pytest.mark.parametrize(
    ("line", "characters"),
    [
        ("Fuel 4210 and 9586, or 37", dict(zip(DIGITS, DIGITS[3:] + DIGITS[:3], strict=True))),
        ("Mooring repairs 4210", {c: chr(ord(c) + 3) for c in "Mooringrepairs4210"}),
        ("Term 40Y or 25Y", {c: chr(ord(c) - 29) for c in "0245Y"}),
        ("€", {"\x80": "e"}),
        ("Only the 6 is wrong in 1,634", {"6": "9"}),
    ],
)
def test_a_font_with_a_wrong_map_is_read_by_its_shapes(line, characters):
    data = remapped(page().text(72, 300, line, "Helvetica"), characters)
    assert unaudited(layer_of(data)).blocks[-1].text != line
    assert last_block(layer_of(data)) == line


def minus_as_two():
    drawn = (
        page().text(72, 300, "It fell by").text(112, 300, "−", "Symbol").text(117.6, 300, "5.4%")
    )
    return remapped(drawn, {"-": "2"}, "Symbol")


def test_a_minus_that_is_mapped_to_a_digit():
    assert unaudited(layer_of(minus_as_two())).blocks[-1].text == "It fell by 25.4%"
    assert last_block(layer_of(minus_as_two())) == "It fell by −5.4%"


def test_a_glyph_that_cannot_be_read_is_doubted_where_it_stands():
    drawn = page().text(72, 396, "Mix").text(92, 396, "℘", "Symbol").text(112, 396, "parts")
    data = remapped(drawn, {"\xc3": "7"}, "Symbol")
    reading = read_text(layer_of(data), keep_margins=False)
    assert reading.reason == 'a font gives wrong characters: "Symbol"'
    (doubt,) = reading.doubts
    assert (doubt.kind, reading.blocks[doubt.block].text[:3]) == ("font", "Mix")
    assert [word.text for word in LayerReference(layer_of(data)).words if not word.trusted] == ["7"]
    assert doubt.box == pytest.approx((92 / 612, 0.49, 102 / 612, 0.5), abs=0.01)
    assert needs_model(PageAudit(layer_of(data))) == reading.reason


def test_a_page_reads_alike_whichever_page_came_before():
    """The two fonts have one name and one program, and differ only in their maps."""
    document = pdfium.PdfDocument.new()
    for characters in ({"x": "x"}, {"6": "9", "9": "6"}):
        data = remapped(page().text(72, 300, "Berth 69 of 196", "Helvetica"), characters)
        document.import_pages(pdfium.PdfDocument(data))
    document.save(file := io.BytesIO())
    for order in ((0, 1), (1, 0)):
        opened = pdfium.PdfDocument(file.getvalue())
        assert [last_block(TextLayer(opened[n])) for n in order] == ["Berth 69 of 196"] * 2


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
def test_words_and_spots_are_placed_on_the_page_as_displayed(rotate):
    reference = LayerReference(page().layer(rotate))
    (word,) = [word for word in reference.words if word.text == "dredged"]
    assert word.trusted
    assert reference.ocr(word.box) == "dredged"


@pytest.fixture(scope="module")
def laid_out():
    layer = page().text(72, 300, "Due 30 45 days, or 482.50").paragraph(72, 400, ORCHARD).layer()
    return unaudited(layer), PageAudit(layer).sheet


def spoilt(reading, right, wrong):
    return replace(
        reading, blocks=[replace(b, text=b.text.replace(right, wrong)) for b in reading.blocks]
    )


def test_a_dropped_line_is_put_back_in_its_place(laid_out):
    reading, sheet = laid_out
    mended = check_output(replace(reading, blocks=reading.blocks[::2]), sheet)
    assert (mended.text, mended.doubts) == (reading.text, [])


def test_a_word_dropped_from_a_sentence_is_kept_and_doubted(laid_out):
    reading, sheet = laid_out
    mended = check_output(spoilt(reading, "dredged ", ""), sheet)
    (doubt,) = mended.doubts
    assert (doubt.kind, doubt.seen) == ("order", "dredged")
    assert mended.blocks[1].text == "dredged"
    assert doubt.reason == 'words are out of their place: "dredged"'


@pytest.mark.parametrize(
    ("right", "wrong"), [("was dredged", "wasdredged"), ("30 45", "3045"), ("482.50", "48 2.50")]
)
def test_fused_and_split_words_are_put_right(laid_out, right, wrong):
    reading, sheet = laid_out
    mended = check_output(spoilt(reading, right, wrong), sheet)
    assert (mended.text, mended.doubts) == (reading.text, [])


def test_markup_is_no_difference(laid_out):
    reading, sheet = laid_out
    marked = spoilt(reading, "30 45 days", "~~30~~ **45** [days](https://a.example/terms)")
    assert check_output(marked, sheet) == marked


def test_two_amounts_printed_over_each_other_are_doubted():
    reading = (
        page()
        .text(72, 300, "Pay 1,250.00")
        .paragraph(72, 400, ORCHARD)
        .text(92, 300, "975.00")
        .read()
    )
    assert "printed over each other" in reading.reason
    assert reading.doubts[0].kind == "overprint"


@pytest.mark.parametrize("size", [(14400, 14400), (14400, 14), (40, 14)])
def test_a_page_of_any_size_is_audited(size):
    drawn = Page(*size).text(2, 10, "Void").rule(0, 0, 1, 1)
    assert drawn.read(keep_margins=True).text == "Void"


def test_a_page_whose_only_text_is_a_fields_value():
    drawn = Page()
    drawn.canvas.acroForm.textfield(name="berth", value="North pier 41", x=72, y=400)
    assert drawn.read().text == "North pier 41"


def test_glyphs_that_give_only_their_numbers_are_flagged():
    """A few of them, beside sound text. Their numbers pass for Greek letters."""
    (drawn := page()).canvas.save()
    pdf, name = pikepdf.open(drawn.file), pikepdf.Name
    program = Path(reportlab.__file__).with_name("fonts").joinpath("Vera.ttf").read_bytes()
    outlines = {"/FontName": name.Vera, "/Flags": 4, "/FontFile2": pdf.make_stream(program)}
    font = {"/Subtype": name.CIDFontType2, "/BaseFont": name.Vera, "/FontDescriptor": outlines}
    font["/CIDToGIDMap"] = pdf.make_stream(bytes(2 * 0x3F2) + b"\0D\0E\0F")
    outer = {"/Type": name.Font, "/Subtype": name.Type0, "/Encoding": name("/Identity-H")}
    pdf.pages[0].Resources.Font.Numbered = outer | {"/DescendantFonts": [font]}
    pdf.pages[0].contents_add(b"BT /Numbered 12 Tf 72 400 Td <03F203F303F4> Tj ET")
    pdf.save(file := io.BytesIO())
    reading = read_text(layer_of(file.getvalue()), keep_margins=False)
    assert reading.reason.startswith("a font gives wrong characters")
    assert [round(box.y1 * 792) for box in reading.doubt_boxes] == [392]
