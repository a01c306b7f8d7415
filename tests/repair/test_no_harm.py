"""The layer can be the one that is wrong, and a right answer has many spellings."""

import io
import random
import re

import pypdfium2 as pdfium
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, NameObject
from reportlab.lib.utils import ImageReader

from benchmarks.quality.faults import FAULTS
from benchmarks.quality.pages import samples
from pagemill.document import Reading
from pagemill.errors import Junk
from pagemill.pdf.textlayer import TextLayer
from pagemill.verify.repair.mend import mend
from pagemill.verify.repair.reference import LayerReference
from tests.cpu.drawing import HARBOUR, ORCHARD, RAILWAY, Page
from tests.repair.checking import BLOCKS, RIGHT, BlindOcr, PerfectOcr, coast, mended

PROSE = f"{HARBOUR}\n\n{ORCHARD}"
SEEDED = settings(max_examples=60, deadline=None, derandomize=True, database=None)
RESPELLINGS = [
    str.upper,
    lambda text: re.sub(r"\b(the \w+)", r"**\1**", text),
    lambda text: re.sub(r"(\d),(\d{3})", r"\1 \2", text),
    lambda text: re.sub(r"(?<= )(\d+\.\d+)(?= )", r"\\(\1\\)", text),
    lambda text: re.sub(r"([a-z]{4})([a-z]{4})", r"\1-\n\2", text),
    lambda text: text.replace("fi", "ﬁ").replace("é", "e").replace(">-", ">−"),
    lambda text: text.replace(". ", ".\n\n"),
    lambda text: f"{text}\n\n[Figure: Three barges, numbered 101 to 103, lie at anchor in the bay]",
]


@pytest.fixture(scope="module")
def pages():
    """Papers, reports, accounts, magazine pages and slides, each with its right answer."""
    return [
        ("\n\n".join(page.truth.blocks), PerfectOcr(TextLayer(pdfium.PdfDocument(page.pdf)[0])))
        for page in samples(seed=7, each=1, scans=False)
    ] + [(RIGHT, PerfectOcr(coast().layer()))]


def prose():
    return Page().paragraph(72, 200, HARBOUR).paragraph(72, 260, ORCHARD)


def lettering(text):
    image = Image.new("L", (1400, 60), "white")
    ImageDraw.Draw(image).text((5, 10), text, font_size=30)
    return ImageReader(image)


@SEEDED
@given(luck=st.randoms(use_true_random=False))
def test_a_right_answer_is_never_changed(pages, luck):
    right, reference = luck.choice(pages)
    blocks = right.split("\n\n")
    luck.shuffle(blocks)
    for respell in luck.sample(RESPELLINGS, 2):
        blocks = [b if respell is str.upper and "<" in b else respell(b) for b in blocks]
    reading = mended("\n\n".join(blocks), reference)
    assert (reading.repairs, reading.reason) == ([], "")


@SEEDED
@given(seed=st.integers(0, 10**6))
def test_mending_twice_equals_mending_once(pages, seed):
    luck = random.Random(seed)
    answer, reference = luck.choice(pages)
    for fault in luck.choices(list(FAULTS.values()), k=4):
        answer = fault(answer, luck) or answer
    once = mended(answer, reference)
    twice = mend(Reading(blocks=once.blocks, margin_blocks=once.margin_blocks), reference)
    assert (twice.blocks, twice.margins, twice.repairs) == (once.blocks, once.margins, [])


@SEEDED
@given(
    junk=st.lists(st.sampled_from([*"*_`$<>[]()\\&|#-\n\x00²é中ב", "<td>", "<tr>", "\\(", "1."])),
    at=st.integers(0, len(RIGHT)),
    cut=st.integers(0, 150),
)
def test_any_markup_anywhere_is_survived(pages, junk, at, cut):
    try:
        reading = mended(RIGHT[:at] + "".join(junk) + RIGHT[at + cut :], pages[-1][1])
    except Junk:  # a formula that is never closed has swallowed the page
        return
    assert 0 <= reading.agreement <= 1


def test_prose_that_agrees_costs_neither_layout_nor_ocr():
    class PlainTextOnly(LayerReference):
        page = words = unread = ocr = None

    reading = mended(PROSE, PlainTextOnly(prose().text(300, 760, "17").layer()))
    assert (reading.agreement, reading.margins) == (1, ["17"])


def test_minus_signs_stay_when_the_layer_takes_them_for_twos():
    line = "Complaints changed by -5.4 percent in the north and by -14.2 percent in the south."
    page = prose().text(72, 320, line)
    page.canvas.save()
    writer = PdfWriter(clone_from=io.BytesIO(page.file.getvalue()))
    cmap = DecodedStreamObject()
    cmap.set_data(b"begincmap 1 beginbfchar <2d> <0032> endbfchar endcmap")
    for font in writer.pages[0]["/Resources"]["/Font"].values():
        font.get_object()[NameObject("/ToUnicode")] = writer._add_object(cmap)
    writer.write(file := io.BytesIO())
    layer = TextLayer(pdfium.PdfDocument(file.getvalue())[0])
    assert "25.4" in layer.text
    reading = mended(f"{PROSE}\n\n{line}", LayerReference(layer))
    assert (reading.repairs, reading.reason) == ([], "")


def test_a_scan_is_believed_over_its_earlier_ocr():
    scan = coast().layer().page.render(2).to_pil()
    page = Page()
    page.canvas.drawImage(ImageReader(scan), 0, 0, 612, 792)
    page.paragraph(72, 190, HARBOUR.replace("barges", "bargcs"), mode=3)
    page.paragraph(72, 245, BLOCKS[2].replace("1,284", "1,234"), mode=3)
    reference = LayerReference(page.paragraph(72, 410, ORCHARD, mode=3).layer())
    assert reference.is_scan
    reading = mended(RIGHT, reference)
    assert (reading.repairs, reading.reason) == ([], "")


def test_a_tie_that_ocr_cannot_break_is_flagged_and_unchanged():
    answer = RIGHT.replace("1,284.50", "1,234.50")
    reading = mended(answer, BlindOcr(coast().layer()))
    assert reading.text == answer
    assert reading.reason == 'the answer differs from the text layer: "1,234.50" for "1,284.50"'


def test_text_that_the_model_read_in_a_small_image_stays():
    line = "Paid in full by the treasurer of the harbour board, voucher number 77310"
    page = prose()
    page.canvas.drawImage(lettering(line), 72, 400, 420, 16)
    reading = mended(f"{PROSE}\n\n{line}", PerfectOcr(page.layer()))
    assert (reading.repairs, reading.reason) == ([], "")


def test_a_passage_that_may_describe_a_picture_is_flagged_at_most():
    reference = PerfectOcr(prose().picture(72, 350, 400, 300).layer())
    described = mended(f"{PROSE}\n\nThe photograph shows this: {RAILWAY}", reference)
    unexplained = mended(f"{PROSE}\n\n{RAILWAY}", reference)
    assert (described.repairs, described.reason, unexplained.repairs) == ([], "", [])
    assert "text that the page lacks" in unexplained.reason


def test_hidden_text_is_not_put_into_an_answer():
    page = prose().paragraph(72, 400, RAILWAY, mode=3)
    page.canvas.setFillGray(1)
    reading = mended(PROSE, PerfectOcr(page.paragraph(72, 500, RAILWAY, mode=0).layer()))
    assert (reading.text, reading.margins, reading.reason) == (PROSE, [], "")


def test_a_wrong_number_is_flagged_in_a_formula_that_the_layer_has_as_text():
    reference = PerfectOcr(prose().text(200, 330, "d = 2.75 t + 140").layer())
    right, wrong = (f"{PROSE}\n\n\\[ d = {n}\\,t + 140 \\]" for n in ("2.75", "2.15"))
    assert mended(right, reference).reason == ""
    reading = mended(wrong, reference)
    assert (reading.text, reading.reason) == (
        wrong,
        'the answer has text that the page lacks: "2.15"',
    )
