"""An answer that is only Markdown gets its boxes from the text layer, and no guesses."""

import random

import pytest

from pagemill.document import BoundingBox, Reading, parse_blocks
from pagemill.engines.vlm.profiles.markdown import normalise
from pagemill.engines.vlm.profiles.regions import LabelledRegion, to_reading
from pagemill.layout.figures.finder import may_have_figure
from pagemill.verify.locating import locate
from pagemill.verify.repair.reference import LayerReference
from tests.cpu.drawing import HARBOUR, ORCHARD, RAILWAY, Page, points, unaudited
from tests.repair.checking import BLOCKS, RIGHT, PerfectOcr, coast, mended


def located(answer, layer):
    blocks = parse_blocks(normalise(answer))
    found = locate(blocks, LayerReference(layer))
    assert Reading(blocks=found).text == Reading(blocks=blocks).text
    return found


def near(*edges):
    return pytest.approx(edges, abs=4)


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
def test_the_boxes_are_the_cpu_engines_however_the_page_is_turned_and_cropped(rotate):
    layer = coast().layer(rotate, crop=(40, 120, 580, 740))
    expected = [pytest.approx(block.box, abs=0.01) for block in unaudited(layer).blocks]
    assert [block.box for block in located(RIGHT, layer)] == expected


def test_the_styles_are_the_cpu_engines():
    layer = coast().layer()
    expected = [block.style for block in unaudited(layer).blocks]
    assert [block.style for block in located(RIGHT, layer)] == expected
    assert expected[0].bold


def test_a_block_has_its_own_box_or_none_whatever_else_the_answer_has():
    layer, rng = coast().layer(), random.Random(3)
    boxes = {block.markdown: block.boxes for block in located(RIGHT, layer)}
    for _ in range(20):
        answer = rng.sample([*BLOCKS, RAILWAY, r"\[x^2 + y^2 = r^2\]"], rng.randint(1, 7))
        for block in located("\n\n".join(answer), layer):
            assert block.boxes == boxes.get(block.markdown, ())


def test_a_paragraph_across_columns_has_a_box_in_each():
    head, tail = HARBOUR.split(" Nobody ")
    page = Page().paragraph(72, 600, head, 45).paragraph(320, 100, f"Nobody {tail}", 45)
    [block] = located(HARBOUR, page.layer())
    assert [points(box)[:2] for box in block.boxes] == [near(72, 593), near(320, 93)]


def test_formulas_are_found_between_their_neighbours_and_in_cells():
    page = Page().paragraph(72, 100, HARBOUR).text(250, 160, "y = sin(ax) + b")
    page.text(250, 190, "p + q = 12r").paragraph(72, 230, ORCHARD)
    page.text(72, 330, "m = 4kt").rows((72, 250), 310, [("Mass law", "Speed law")])
    page.text(250, 330, "v = 7gh + u")
    answer = [HARBOUR, r"\[y = \sin(ax) + b\]", r"\[p + q = 12r\]", ORCHARD]
    answer.append("| Mass law | Speed law |\n|-|-|\n| \\(m = 4kt\\) | \\(v = 7gh + u\\) |")
    _, first, second, _, table = located("\n\n".join(answer), page.layer())
    assert points(first.box) == near(250, 153, 312, 162)
    assert points(second.box) == near(250, 183, 298, 192)
    assert points(table.box) == near(72, 303, 300, 332)


def test_words_that_the_page_has_twice_get_no_box_by_chance():
    page = Page().text(72, 200, "Notes").paragraph(72, 230, HARBOUR).text(72, 400, "Notes")
    layer = page.layer()
    assert located("# Notes", layer)[0].boxes == ()
    assert points(located(f"# Notes\n\n{HARBOUR}", layer)[0].box)[:2] == near(72, 193)


def test_a_divided_word_and_a_bullet_do_not_shift_the_boxes():
    page = (
        Page().text(72, 200, "The harbour was dredged and the chan-").text(72, 212, "nel filled.")
    )
    page.text(72, 240, "• Barges carried the spoil beyond the bar")
    answer = "The harbour was dredged and the channel filled.\n\n"
    answer += "- Barges carried the spoil beyond the bar"
    first, item = located(answer, page.layer())
    assert points(first.box)[1::2] == near(193, 212)
    assert points(item.box)[:2] == near(72, 233)


def test_an_earlier_ocr_gives_boxes_and_its_scan_is_no_figure():
    layer = Page().picture().paragraph(72, 200, HARBOUR, mode=3).layer()
    [block] = located(HARBOUR, layer)
    assert points(block.box)[:2] == near(72, 193)


def test_a_dropped_footer_has_its_box():
    reading = mended(RIGHT, PerfectOcr(coast().text(300, 760, "17").layer()))
    assert points(reading.margin_blocks[0].box) == near(300, 753, 310, 760)


def test_small_type_with_a_raised_mark_is_a_footnote():
    note = "The barges were hired by the week."
    page = Page().paragraph(72, 100, HARBOUR).text(72, 200, "2 boats were lost that year.")
    page.text(72, 697, "1", size=5).text(76, 700, note, size=8)
    blocks = located(f"{HARBOUR}\n\n2 boats were lost that year.\n\n1 {note}", page.layer())
    assert [block.kind for block in blocks] == ["paragraph", "paragraph", "footnote"]


def illustrated():
    page = Page().paragraph(72, 110, HARBOUR).chart(110, 180).text(110, 345, "Chart 2 Boats")
    return page.paragraph(72, 400, ORCHARD).picture(72, 460, 200, 100).layer()


@pytest.mark.parametrize("placeholder", ["", "![Boats by season](page_1_2_3_4.png)"])
def test_a_figure_has_the_box_of_its_objects_with_a_placeholder_or_without(placeholder):
    answer = f"![A logo](a.png)\n\n{HARBOUR}\n\n{placeholder}\n\nChart 2 Boats\n\n{ORCHARD}"
    logo, _, chart, caption, _, picture = located(answer, illustrated())
    assert logo.boxes == ()
    assert (chart.kind, caption.kind, picture.kind) == ("figure", "caption", "figure")
    assert points(chart.box) == near(88, 173, 410, 316)
    assert "Spring" in chart.labels
    assert points(picture.box) == (72, 460, 272, 560)


@pytest.mark.parametrize("labels", ["", "Spring Summer Autumn Winter\n\n"])
def test_an_answer_may_have_a_charts_labels_or_not(labels):
    answer = f"{HARBOUR}\n\n{labels}Chart 2 Boats\n\n{ORCHARD}"
    reading = mended(answer, PerfectOcr(illustrated()))
    assert (reading.text, reading.reason) == (answer, "")


@pytest.mark.parametrize(
    ("lengths", "text", "expected"),
    [
        ((300, 300, 300, 300), "Boats 12 47 31 8", False),  # a table's stripes
        ((300, 300, 300, 300), "Figure 3. The locks", True),
        ((300, 300, 300, 300), "0 2.5 5 7.5", True),
        ((120, 300, 210, 80), "Boats 12 47 31 8", True),
    ],
)
def test_filled_boxes_cost_a_layout_only_with_a_caption_a_scale_or_bars(lengths, text, expected):
    page = Page().paragraph(72, 110, HARBOUR).text(72, 400, text)
    for row, length in enumerate(lengths):
        page.box(72, 200 + 40 * row, length, 20, fill=True)
    assert may_have_figure(page.layer()) is expected


def test_a_picture_of_text_that_the_model_read_is_no_figure():
    image = Page(450, 50).paragraph(5, 15, RAILWAY).layer().page.render(2).to_pil()
    page = Page().paragraph(72, 110, HARBOUR).picture(72, 200, 450, 50, image)
    blocks = located(f"{HARBOUR}\n\n{RAILWAY}", page.layer())
    assert [(block.kind, bool(block.boxes)) for block in blocks] == [
        ("paragraph", True),
        ("paragraph", False),
    ]


def test_a_models_own_boxes_stay_but_the_items_of_one_region_get_one_each():
    layer = Page().paragraph(72, 100, HARBOUR).paragraph(72, 200, ORCHARD)
    layer = layer.paragraph(72, 300, RAILWAY).layer()
    own, shared = BoundingBox(0.1, 0.1, 0.9, 0.2), BoundingBox(0.1, 0.2, 0.9, 0.5)
    regions = [(HARBOUR, own), (f"- {ORCHARD}\n- {RAILWAY}", shared)]
    reading = to_reading(LabelledRegion("text", *region) for region in regions)
    first, *items = locate(reading.blocks, LayerReference(layer))
    assert first.boxes == (own,)
    assert [points(item.box)[:2] for item in items] == [near(72, 193), near(72, 293)]


def test_a_value_in_a_form_has_its_fields_box():
    page = Page().paragraph(72, 100, HARBOUR)
    page.canvas.acroForm.textfield(value="Northern Star", x=200, y=492, width=150, height=20)
    value = located(f"{HARBOUR}\n\nNorthern Star", page.layer())[1]
    assert points(value.box) == (200, 280, 350, 300)
