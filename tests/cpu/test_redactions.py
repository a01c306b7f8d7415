"""Bars become `[Redacted]`, other dark shapes do not, and what a page does not show stays out."""

import io

import msgspec
import pikepdf
import pytest
from PIL import ImageDraw
from reportlab.lib.colors import black, white

from tests.cpu.drawing import HARBOUR, ORCHARD, Page
from tests.cpu.hiding import SECRET, Hiding
from tests.cpu.jobs import by_model, on_cpu

PAID = "The board agreed to pay [Redacted] to the contractor for the dredging."
UNMARKED = PAID.replace(" [Redacted]", "")


@pytest.fixture
def saved(tmp_path):
    def save(page, change=None):
        path = tmp_path / "page.pdf"
        if not isinstance(page, bytes):
            page.canvas.save()
        with pikepdf.open(io.BytesIO(page) if isinstance(page, bytes) else page.file) as pdf:
            if change:
                change(pdf)
            pdf.save(path)
        return path

    return save


def prose():
    return Page().paragraph(72, 150, HARBOUR).paragraph(72, 400, ORCHARD)


def properly_redacted():
    """No text lies under its bar."""
    before, after = PAID.split(" [Redacted] ")
    return prose().text(72, 220, before).box(175, 211, 50, 12, fill=True).text(229, 220, after)


def scan_of(page):
    return Page().picture(image=page.layer().page.render(3).to_pil().convert("L"))


def around(text):
    return f"{HARBOUR}\n\n{text}\n\n{ORCHARD}"


def holds_secret(reading):
    return SECRET[1:].encode() in msgspec.json.encode(reading)


@pytest.mark.parametrize("form", [lambda page: page, scan_of], ids=["layer", "scan"])
def test_a_bar_with_no_text_under_it_is_marked_for_each_engine(saved, form):
    path = saved(form(properly_redacted()))
    reading = on_cpu(path)
    assert reading.text == around(PAID)
    assert [word.text.strip() for word in reading.words] in ([], reading.text.split())
    for said in UNMARKED, PAID, PAID.replace("[Redacted]", "█████"):
        reading = by_model(path, around(said))
        assert (reading.text, reading.reason) == (around(PAID), "")


def test_without_repairs_an_unmarked_bar_is_a_doubt(saved):
    reading = by_model(saved(properly_redacted()), around(UNMARKED), repair=False)
    assert reading.text == around(UNMARKED)
    assert "redacted" in reading.reason


@pytest.mark.parametrize(("grey", "radius"), [(0, 0), (0, 5), (0.27, 0)])
def test_bars_of_other_shapes_and_the_stop_after_them(saved, grey, radius):
    page = prose().text(72, 220, "The board agreed to pay").text(225, 220, ". It did so.")
    page.canvas.setFillGray(grey)
    page.canvas.roundRect(175, 569, 50, 12, radius, stroke=0, fill=1)
    assert on_cpu(saved(page)).text == around("The board agreed to pay [Redacted]. It did so.")


def test_beside_a_sure_redaction_a_bar_on_a_line_of_its_own_is_one_too(saved):
    page = properly_redacted().box(72, 280, 400, 36, fill=True)
    assert on_cpu(saved(page)).text == around(f"{PAID}\n\n[Redacted]")


def test_a_bar_that_fills_its_cell_leaves_the_rules_of_its_table(saved):
    page = prose().rows([74, 162], 241, [["Payee", "Amount"], ["", "120"], ["Board", "340"]], 14)
    for x in 72, 160:
        for y in 230, 244, 258:
            page.rule(x, y, x + 88, y).rule(x, y + 14, x + 88, y + 14)
            page.rule(x, y, x, y + 14).rule(x + 88, y, x + 88, y + 14)
    reading = on_cpu(saved(page.box(73, 245, 86, 12, fill=True)))
    assert "<tr><td>[Redacted]</td><td>120</td></tr>" in reading.text


def bar_chart(page):
    for at, name in enumerate(("North", "South", "West")):
        page.text(72, 250 + 20 * at, name).box(110, 241 + 20 * at, 60 + 50 * at, 11, fill=True)
        page.text(176 + 50 * at, 250 + 20 * at, str(12 + 10 * at))


def legend(page):
    page.box(72, 241, 18, 10, fill=True).text(95, 250, "Dues that were paid in the year")


def bullet(page):
    page.box(72, 242, 8, 8, fill=True).text(86, 250, "Dues that were paid in the year")


def reversed_band(page):
    page.box(72, 236, 400, 20, fill=True).canvas.setFillGray(1)
    page.text(76, 250, "Dues that were paid in the year")


def thick_rule(page):
    page.box(72, 280, 400, 9, fill=True)


@pytest.mark.parametrize("draw", [bar_chart, legend, bullet, reversed_band, thick_rule])
def test_other_black_shapes_are_no_redactions(saved, draw):
    draw(page := prose())
    reading = on_cpu(saved(page))
    assert "Redacted" not in msgspec.json.encode(reading).decode()
    assert ("were paid" in reading.text) == (draw in (legend, bullet, reversed_band))


@pytest.mark.parametrize("turn", [90, 180, 270])
@pytest.mark.parametrize("scan", ["", "with OCR"])
def test_on_a_turned_page(saved, turn, scan):
    data = Hiding("black box", "body", scan).pdf()
    path = saved(data, lambda pdf: pdf.pages[0].rotate(turn, relative=False))
    reading = on_cpu(path)
    assert "agreed to pay [Redacted] for dredging" in reading.text
    assert not holds_secret(reading)


@pytest.mark.parametrize("way", ["black box", "white type", "redaction mark"])
@pytest.mark.parametrize("part", ["header", "label"])
def test_what_a_model_rightly_omits_is_not_copied_from_the_layer(saved, way, part):
    hiding = Hiding(way, part)
    reading = by_model(saved(hiding.pdf()), hiding.answer)
    assert not holds_secret(reading)
    assert "harbour board" in " ".join(reading.margins)


def test_a_header_that_was_overwritten_gives_only_its_new_text(saved):
    page = prose().text(72, 40, f"Draft for {SECRET}")
    page.canvas.setFillGray(1)
    page.canvas.rect(60, 745, 200, 20, stroke=0, fill=1)
    page.canvas.setFillGray(0)
    path = saved(page.text(72, 40, "Final report of the board"))
    for reading in on_cpu(path), by_model(path, f"{HARBOUR}\n\n{ORCHARD}"):
        assert not holds_secret(reading)
        assert "Final report of the board" in reading.text + " ".join(reading.margins)


@pytest.mark.parametrize("way", ["shown", "white type", "under a mark"])
def test_a_form_field_counts_only_if_it_shows(saved, way):
    page = prose().text(72, 250, "Name of the claimant:")
    ink = white if way == "white type" else black
    style = {"textColor": ink, "fillColor": white, "borderWidth": 0, "fontSize": 10}
    page.canvas.acroForm.textfield(SECRET, x=170, y=538, width=80, height=15, **style)

    def mark(pdf):
        entries = {"/Subtype": pikepdf.Name.Redact, "/Rect": [170, 538, 250, 553]}
        pdf.pages[0].Annots.append(pdf.make_indirect(pikepdf.Dictionary(entries)))

    reading = on_cpu(saved(page, mark if way == "under a mark" else None))
    assert holds_secret(reading) == (way == "shown")
    assert ("[Redacted]" in reading.text) == (way == "under a mark")


@pytest.mark.parametrize("shift", [0, 14, 40])
def test_an_earlier_ocr_gives_no_covered_word_wherever_it_has_put_it(saved, shift):
    line = f"The board agreed to pay {SECRET} for dredging the channel."
    image = prose().text(72, 220, line).layer().page.render(3).to_pil().convert("L")
    ImageDraw.Draw(image).rectangle([3 * 172, 3 * 211, 3 * 207, 3 * 223], fill=10)
    page = Page().picture(image=image).paragraph(72, 150, HARBOUR, mode=3)
    page.text(72 + shift, 220, line, mode=3).paragraph(72, 400, ORCHARD, mode=3)
    reading = on_cpu(saved(page))
    assert not holds_secret(reading)
    assert line.replace(SECRET, "[Redacted]") in reading.text
