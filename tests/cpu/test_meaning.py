"""What type, marks and annotations say is still said in the text."""

import io

import pypdfium2 as pdfium
import pytest
from pypdf import PdfWriter
from pypdf.generic import ArrayObject, DecodedStreamObject, DictionaryObject, FloatObject
from pypdf.generic import NameObject as Name
from pypdf.generic import TextStringObject as Text
from reportlab.pdfbase.pdfmetrics import stringWidth

from pagemill.layout.line_breaks import unwrap
from pagemill.pdf.fonts import text_character
from pagemill.pdf.math_fonts import encoding_of
from pagemill.pdf.textlayer import TextLayer
from tests.cpu.drawing import HARBOUR, ORCHARD, RAILWAY, Page, foreign, unaudited
from tests.support.layers import read_text

RAISED, LOWERED, SMALL = {"size": 7, "rise": 3.5}, {"size": 7, "rise": -1.5}, {"size": 7}
BOLD, ITALIC = {"font": "Times-Bold"}, {"font": "Times-Italic"}
STRUCK, UNDERLINED = {"line": 2.8}, {"line": -1.2}
ENGLISH = {"the", "of", "and"}


def set_line(page, *runs, x=72, y=300):
    """Draws runs side by side. A run is its text, or its text and how it is set."""
    for run in runs:
        text, how = (run, {}) if isinstance(run, str) else run
        font, size = how.get("font", "Times-Roman"), how.get("size", 10)
        end = x + stringWidth(text, font, size)
        page.text(x, y - how.get("rise", 0), text, font, size)
        if "line" in how:
            page.canvas.setLineWidth(0.5)
            page.rule(x, y - how["line"], end, y - how["line"])
        if "link" in how:
            page.canvas.linkURL(how["link"], (x, page.height - y - 2, end, page.height - y + 9))
        x = end
    return page


def annotated(page, kind, rect, contents="", appearance=""):
    page.canvas.save()
    writer = PdfWriter(clone_from=io.BytesIO(page.file.getvalue()))
    x0, y0, x1, y1 = rect
    box = ArrayObject(map(FloatObject, (x0, page.height - y1, x1, page.height - y0)))
    entries = {"/Subtype": Name(kind), "/Rect": box, "/Contents": Text(contents)}
    if appearance:
        form = DecodedStreamObject()
        form.set_data(
            f"BT /F1 14 Tf {x0 + 2} {page.height - y1 + 4} Td ({appearance}) Tj ET".encode()
        )
        form.update({Name("/BBox"): box, Name("/Resources"): writer.pages[0]["/Resources"]})
        entries["/AP"] = DictionaryObject({Name("/N"): writer._add_object(form)})
    writer.add_annotation(0, DictionaryObject({Name(k): v for k, v in entries.items()}))
    file = io.BytesIO()
    writer.write(file)
    return read_text(TextLayer(pdfium.PdfDocument(file.getvalue())[0]), keep_margins=False)


@pytest.mark.parametrize(
    ("runs", "text"),
    [
        (["10", ("4.5", RAISED), " units"], "10<sup>4.5</sup> units"),
        (["10", ("-12", RAISED), " m"], "10⁻¹² m"),
        (["2", ("n + 1", RAISED), " ways"], "2<sup>n + 1</sup> ways"),
        (["10", ("6", {"rise": 4}), " cells"], "10⁶ cells"),
        (["101", ("2", LOWERED), " in H", ("2", LOWERED), "O"], "101₂ in H₂O"),
        (["PM", ("2.5", LOWERED), " dust"], "PM<sub>2.5</sub> dust"),
        (["the 21", ("st", RAISED), " day"], "the 21st day"),
        (["3", ("3/4", SMALL), " inches"], "3 3/4 inches"),
        (["3", ("1", RAISED), "/", ("2", LOWERED), " inches"], "3 1/2 inches"),
        (["12", ("5", RAISED), "/", ("16", SMALL), " inches"], "12 5/16 inches"),
        (["x", ("2", RAISED), "/2 in all"], "x²/2 in all"),
        (["in ", ("30", STRUCK), "45 days"], "in ~~30~~45 days"),
        (["shall ", ("not ever", STRUCK), " ", ("be", UNDERLINED)], "shall ~~not ever~~ be"),
        (["a ", ("fine day", BOLD), ", ", ("sir", ITALIC), "."], "a **fine day**, *sir*."),
        ([("it", {"link": "https://a.example/(x)"}), "."], "[it](https://a.example/%28x%29)."),
    ],
)
def test_a_line_keeps_its_meaning(runs, text):
    assert set_line(Page(), *runs).read().text == text


def test_a_stacked_fraction():
    page = set_line(Page(), "Cut it to 3").text(115, 296, "5", size=7).rule(114, 297.5, 120, 297.5)
    assert page.text(115, 304, "8", size=7).text(123, 300, "inch").blocks() == [
        "Cut it to 3 5/8 inch"
    ]


def test_a_strike_may_cover_a_part_of_a_word_and_a_long_rule_is_none():
    page = Page().text(72, 300, "unfit to sail").rule(72, 297, 82, 297)
    page.text(200, 400, "High water").rule(72, 397, 500, 397)
    assert page.blocks() == ["~~un~~fit to sail", "High water"]


def test_a_strike_out_annotation():
    page = Page().text(72, 300, "shall not pay")
    assert annotated(page, "/StrikeOut", (93, 291, 107, 303)).text == "shall ~~not~~ pay"


def test_emphasis_spans_lines_and_leaves_headings_and_markers_alone():
    page = Page().text(72, 200, "Tides", "Times-Bold", 14).paragraph(72, 230, HARBOUR, **ITALIC)
    set_line(page, ("1. Neap.", BOLD), " The smallest of them all.")
    assert page.blocks() == ["## Tides", f"*{HARBOUR}*", "1. **Neap.** The smallest of them all."]


def test_a_cell_is_marked_up_in_html():
    page = Page()
    for row, cell in enumerate([[("Fee", BOLD)], [("30", STRUCK), " ", ("<45", BOLD)], ["7"]]):
        label = ("Berth", "North quay", "South quay")[row]
        page.text(76, 312 + 18 * row, label, "Times-Roman" if row else BOLD["font"])
        set_line(page, *cell, x=176, y=312 + 18 * row)
    page.canvas.grid([72, 172, 272], [page.height - 300 - 18 * row for row in range(4)])
    text = page.read().text
    assert "<th>Fee</th>" in text
    assert "<td><del>30</del> <b>&lt;45</b></td>" in text


@pytest.mark.parametrize(
    ("lines", "text"),
    [
        (["− 4.5 °C", "− 18 °C"], "− 4.5 °C\n\n− 18 °C"),
        (["− Oars", "− Rope"], "- Oars\n\n- Rope"),
        (["■ Oars", "■ Rope"], "- Oars\n\n- Rope"),
        (["□ Refused", "■ Approved"], "- □ Refused\n\n- ■ Approved"),
        (["✓ Flares", "✗ Raft"], "- ✓ Flares\n\n- ✗ Raft"),
    ],
)
def test_signs_and_states_are_no_bullets(lines, text):
    layer = foreign([(72, 300 + 16 * row, line) for row, line in enumerate(lines)], "Helvetica")
    assert unaudited(layer).text == text


@pytest.mark.parametrize("rotate", [0, 90])
@pytest.mark.parametrize("frame", ["square", "rounded", "round", "lines"])
@pytest.mark.parametrize("tick", ["cross", "letter", "dot"])
def test_drawn_check_boxes(frame, tick, rotate):
    page = Page().text(72, 300, "Kind:").text(124, 300, "Sail").text(174, 300, "Motor")
    canvas, y = page.canvas, page.height - 301
    canvas.setLineWidth(0.6)
    for x in (110, 160):
        if frame == "lines":
            canvas.grid([x, x + 10], [y, y + 10])
        else:
            canvas.roundRect(x, y, 10, 10, {"square": 0, "rounded": 2, "round": 5}[frame])
    if tick == "cross":
        page.rule(162, 293, 168, 299).rule(162, 299, 168, 293)
    elif tick == "letter":
        page.text(162, 299, "X", "Helvetica", 9)
    else:
        canvas.circle(165, y + 5, 2, fill=True)
    text = read_text(page.layer(rotate), keep_margins=False).text
    assert " ".join(text.split()) == "Kind: ☐ Sail ☒ Motor"


def test_a_charts_key_is_no_check_box():
    page = Page().text(86, 300, "Sail").text(86, 330, "Motor")
    for y, colour in ((491, "orange"), (461, "black")):
        page.canvas.setFillColor(colour)
        page.canvas.rect(72, y, 9, 9, fill=True)
    assert page.blocks() == ["Sail", "Motor"]


@pytest.mark.parametrize(
    ("kind", "how", "note"),
    [
        ("/Stamp", {"appearance": "VOID 12 June"}, "[Stamp: VOID 12 June]"),
        ("/Text", {"contents": "Ask <b>why\rnow"}, "[Note: Ask &lt;b>why now]"),
        ("/FreeText", {"contents": "Not so"}, "[Note: Not so]"),
    ],
)
def test_a_stamp_or_a_note_follows_the_paragraph_that_it_lies_on(kind, how, note):
    page = Page().paragraph(72, 200, HARBOUR).paragraph(72, 300, ORCHARD)
    reading = annotated(page, kind, (150, 195, 290, 215), **how)
    assert reading.text.split("\n\n") == [HARBOUR, note, ORCHARD]


@pytest.mark.parametrize(
    ("size", "grey", "angle", "places"),
    [
        (50, 0.85, 0, [(110, 230)]),
        (30, 0, 0, [(110, 222)]),
        (50, 0.85, 0, [(110, 500)]),
        (50, 0.85, 45, [(110, 400)]),
        (50, 0.85, 90, [(250, 420)]),
        (11, 0.8, 0, [(x, y) for x in (90, 300) for y in (212, 280, 313, 500)]),
        (11, 0.8, 30, [(x, y) for x in (90, 300) for y in (212, 280, 313, 500)]),
    ],
)
def test_a_watermark_goes_to_the_margins(size, grey, angle, places):
    page = Page().paragraph(72, 200, HARBOUR).paragraph(72, 300, ORCHARD)
    page.paragraph(72, 600, RAILWAY).canvas.setFillGray(grey)
    for x, y in places:
        page.canvas.saveState()
        page.canvas.translate(x, page.height - y)
        page.canvas.rotate(angle)
        page.text(0, page.height, "FOR REVIEW", "Helvetica", size).canvas.restoreState()
    reading = page.read()
    assert reading.text.split("\n\n") == [HARBOUR, ORCHARD, RAILWAY]
    assert reading.margins == ["FOR REVIEW"]


@pytest.mark.parametrize(
    ("first", "second", "joined"),
    [
        ("can of n-", "butanol", "can of n-butanol"),
        ("mark AB-", "CD7", "mark AB-CD7"),
        ("cooled to -", "18 degrees", "cooled to -18 degrees"),
        ("pages 10 -", "18", "pages 10 - 18"),
        ("a third-", "party claim", "a third-party claim"),
        ("and there-", "fore", "and therefore"),
        ("call der_", "decoding", "call der_decoding"),
        ("INFOR-", "MATION", "INFORMATION"),
        ("see www.example.org/tide-", "tables", "see www.example.org/tide-tables"),
    ],
)
def test_a_hyphen_at_the_end_of_a_line(first, second, joined):
    assert unwrap([first, second], ENGLISH) == joined


@pytest.mark.parametrize(("last", "word"), [("the har-", "resign"), ("the", "re-sign")])
def test_a_prefix_keeps_its_hyphen_where_no_other_word_is_divided(last, word):
    page = Page().paragraph(72, 200, HARBOUR)
    page.text(72, 300, "Every keyholder has to read the rules and must then re-")
    page.text(72, 312, f"sign the register that lies on the desk by {last}")
    assert f" {word} the" in page.text(72, 324, "bour gate.").read().text


def test_bullets_that_are_drawn():
    page = Page().text(86, 300, "Oars").text(86, 312, "Rope")
    for y in (297, 309):
        page.canvas.circle(76, page.height - y, 1.8, stroke=False, fill=True)
    assert page.blocks() == ["- Oars", "- Rope"]


def test_a_broad_stroke_behind_text_is_no_strike():
    page = Page()
    page.canvas.setLineWidth(11)
    page.canvas.setStrokeColor("yellow")
    assert page.rule(72, 297, 112, 297).text(72, 300, "Neap tide").blocks() == ["Neap tide"]


@pytest.mark.parametrize(
    ("code", "before", "after", "text"),
    [(21, "50", "54", "–"), (28, "de", "ne", "fi"), (16, "  ", "so", "“"), (21, "= ", "x ", "")],
)
def test_the_control_codes_of_texs_text_fonts(code, before, after, text):
    assert text_character(code, before, after) == text


def test_the_control_codes_of_texs_mathematical_fonts():
    fonts = "CMMI10", "CMSY7", "CMEX10", "MSAM10"
    assert [encoding_of(font)[15] for font in fonts] == ["ϵ", "•", "\\", "⊨"]


def test_an_underscore_that_is_drawn_as_a_rule():
    page = Page().text(72, 300, "min").text(91.3, 300, "z and")
    page.canvas.rect(88.1, page.height - 300, 3, 0.4, stroke=False, fill=True)
    assert page.blocks() == ["min_z and"]
