"""Each kind of mistake is put right in its place, and recorded."""

import html

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from pagemill.document import BoundingBox, Reading, Repair, parse_blocks
from pagemill.errors import Junk
from pagemill.verify.repair.mend import mend
from pagemill.verify.repair.reference import LayerReference
from tests.cpu.drawing import HARBOUR, ORCHARD, RAILWAY, Page
from tests.repair.checking import BLOCKS, INVOICE, RIGHT, PerfectOcr, coast, mended


@pytest.fixture(scope="module")
def page():
    return PerfectOcr(coast().layer())


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("1,284.50", "1,234.50"),
        ("12.5 percent", "125 percent"),
        ("KX-20931", "KY-20981"),
        ("terms/8841", "term/884"),
        ("dredged", "dragged"),
        ("two fathoms at low water", "ten feet"),
        ("Notes from", "News from"),
        ("<td>9,118</td>", "<td>9,113</td>"),
        ("<td>-3.5</td>", "<td>3.5</td>"),
        ("<td>240</td>", "<td></td>"),
        ("carried out beyond the bar", "carried the bar"),
        ("open barges", "open wooden barges"),
        ("the spring tides, yet the soundings taken in March showed barely two fathoms at low "
         "water.", "the spring tides."),
        ("An orchard needs shelter from the wind more than it needs rich soil. Growers", "Growers"),
        ("open barges.", "open barges. The mayor himself came down to watch them leave."),
    ],
)  # fmt: skip
def test_a_mistake_is_put_right(page, right, wrong):
    reading = mended(RIGHT.replace(right, wrong), page)
    assert (reading.text, reading.reason, reading.agreement) == (RIGHT, "", 1)
    assert reading.repairs


def test_real_ocr_confirms_repairs_on_a_turned_page_and_each_is_recorded():
    answer = RIGHT.replace("1,284.50", "1,234.50").replace("alders", "elders")
    reading = mended(answer, LayerReference(coast().layer(rotate=90)))
    assert reading.text == RIGHT
    assert reading.repairs == [Repair("1,234.50", "1,284.50"), Repair("elders", "alders")]


@pytest.mark.parametrize("index", range(len(BLOCKS)))
def test_an_omitted_block_goes_back_in_its_place_with_its_box(page, index):
    reading = mended("\n\n".join(BLOCKS[:index] + BLOCKS[index + 1 :]), page)
    assert (reading.text, reading.reason) == (RIGHT, "")
    assert reading.blocks[index].box


@pytest.mark.parametrize("index", range(len(BLOCKS) + 1))
@pytest.mark.parametrize("extra", [RAILWAY, HARBOUR], ids=["invented", "repeated"])
def test_an_added_paragraph_is_taken_out(page, index, extra):
    reading = mended("\n\n".join([*BLOCKS[:index], extra, *BLOCKS[index:]]), page)
    assert sorted(reading.text.split("\n\n")) == sorted(BLOCKS)
    assert [repair.after for repair in reading.repairs] == [""]


def test_the_answers_order_markup_kinds_and_boxes_stay(page):
    def blocks(amount):
        invoice = INVOICE.replace("1,284.50", f"**{amount}**").replace("12.5", r"\(12.5\)")
        text = "\n\n".join([ORCHARD, f"- {invoice}", "[Figure: A map]", *BLOCKS[3::-2], BLOCKS[0]])
        return [replace(block, boxes=(BoundingBox(0, 0, 1, 0.5),)) for block in parse_blocks(text)]

    assert mend(Reading(blocks=blocks("1,234.50")), page).blocks == blocks("1,284.50")


def test_a_links_target_is_mended_with_its_text(page):
    def linked(address):
        return RIGHT.replace("https://example.org/terms/8841", f"[{address}]({address})")

    reading = mended(linked("https://example.org/terms/8341"), page)
    assert reading.text == linked("https://example.org/terms/8841")


@pytest.mark.parametrize("cut", ["type <b>bold</b> or *stars* & [this](that) to see ", None])
def test_text_from_the_layer_stays_text(cut):
    line = "In the editor you may type <b>bold</b> or *stars* & [this](that) to see what happens."
    layer = Page().paragraph(72, 200, HARBOUR).text(72, 260, line).paragraph(72, 290, ORCHARD)
    parts = [HARBOUR, line.replace(cut, ""), ORCHARD] if cut else [HARBOUR, ORCHARD]
    reading = mended("\n\n".join(parts), PerfectOcr(layer.layer()))
    assert f"<p>{html.escape(line)}</p>" in MarkdownIt().render(reading.text)


@pytest.mark.parametrize("answer", [RIGHT, RIGHT.replace("alders", "elders")])
def test_a_dropped_header_and_footer_go_to_the_margins(answer):
    layer = coast().text(480, 40, "INV-4471").text(72, 760, "Printed for the harbour board", size=8)
    reading = mended(answer, PerfectOcr(layer.layer()))
    assert reading.text == RIGHT
    assert reading.margins == ["INV-4471", "Printed for the harbour board"]


def test_a_last_paragraph_at_the_foot_of_the_page_is_no_footer():
    layer = Page().paragraph(72, 620, HARBOUR).paragraph(72, 670, ORCHARD)
    reading = mended(
        f"{HARBOUR}\n\n{ORCHARD}", PerfectOcr(layer.paragraph(72, 720, RAILWAY).layer())
    )
    assert (reading.text, reading.margins) == (f"{HARBOUR}\n\n{ORCHARD}\n\n{RAILWAY}", [])


def test_without_repair_the_answer_stays_and_the_worse_one_agrees_less(page):
    slip, gap = RIGHT.replace("1,284.50", "1,234.50"), RIGHT.replace(f"{HARBOUR}\n\n", "")
    readings = [mended(answer, page, repair=False) for answer in (slip, gap)]
    assert [(r.text, r.repairs) for r in readings] == [(slip, []), (gap, [])]
    assert readings[0].reason.endswith('"1,234.50" for "1,284.50"')
    assert 'omits text that the page has: "The harbour was' in readings[1].reason
    assert 1 > readings[0].agreement > readings[1].agreement


def test_an_answer_about_something_else_is_a_failed_attempt(page):
    with pytest.raises(Junk, match="little to do with"):
        mended(RAILWAY, page)
