import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.quality.pages import samples
from benchmarks.quality.score import read
from benchmarks.quality.scoring import CHECKS, check
from pagemill.document.geometry import Box, Word
from pagemill.layout.line_breaks import unwrap
from pagemill.layout.reading import to_reading
from pagemill.pdf.sheet import Rule, Sheet
from tests.cpu.drawing import HARBOUR, ORCHARD, RAILWAY, Page, foreign, unaudited
from tests.support.layers import read_text


def test_columns_are_read_from_left_to_right_whichever_is_drawn_first():
    page = Page().paragraph(320, 140, ORCHARD, 50).paragraph(72, 140, HARBOUR, 50)
    page.text(72, 110, "Notes from the estuary and from the farms above it", "Times-Bold", 18)
    title = "# Notes from the estuary and from the farms above it"
    assert page.blocks() == [title, HARBOUR, ORCHARD]


def test_columns_drawn_line_by_line_across_the_gutter():
    left, right = (textwrap.wrap(text, 50)[:5] for text in (HARBOUR, ORCHARD))
    text = Page().rows((72, 320), 140, zip(left, right, strict=True), 12).read().text
    assert " ".join(text.split()) == " ".join(left + right)


def test_a_paragraph_goes_on_in_the_next_column_past_a_footnote():
    lines = textwrap.wrap(HARBOUR, 45)
    page = Page().paragraph(72, 140, " ".join(lines[:3]), 45)
    page.text(72, 178, "1 Soundings are in the county archive.", size=7)
    page.paragraph(320, 140, " ".join(lines[3:]), 45)
    assert page.blocks() == [HARBOUR, "1 Soundings are in the county archive."]


def test_headings_lists_and_code():
    page = Page().text(72, 110, "2.1 Tides", "Times-Bold").paragraph(72, 130, HARBOUR)
    for y, x, item in ((180, 72, "Neap tides"), (194, 90, "In March"), (208, 72, "Spring tides")):
        page.text(x, y, "•").text(x + 14, y, item)
    page.text(72, 240, "def depth(tide):", "Courier").text(96, 252, "return tide * 2", "Courier")
    assert page.blocks() == [
        "### 2.1 Tides",
        HARBOUR,
        "- Neap tides",
        "  - In March",
        "- Spring tides",
        "```\ndef depth(tide):\n    return tide * 2\n```",
    ]


def test_a_drop_cap_rejoins_its_word():
    page = Page().text(72, 164, "T", size=42)
    for row, line in enumerate(textwrap.wrap(HARBOUR[1:], 60)):
        page.text(99 if row < 3 else 72, 140 + 12 * row, line)
    assert page.blocks() == [HARBOUR]


def test_accents_drawn_apart_and_superscripts():
    page = Page().text(72, 200, "caf").text(84.8, 200, "´").text(84.2, 200, "e of 10")
    assert page.text(112.1, 196, "3", size=7).blocks() == ["café of 10³"]


@pytest.mark.parametrize(
    ("lines", "known", "joined"),
    [
        (["the har-", "bour"], set(), "the harbour"),
        (["a deep-", "water port"], {"deep-water"}, "a deep-water port"),
        (["Anglo-", "Saxon"], set(), "Anglo-Saxon"),
        (["pre-", "and post-war"], set(), "pre- and post-war"),
        (["1990-", "1995"], set(), "1990-1995"),
        (["港は冬の間に", "二度浚渫された"], set(), "港は冬の間に二度浚渫された"),
    ],
)
def test_line_breaks(lines, known, joined):
    assert unwrap(lines, known) == joined


def test_right_to_left_text_comes_in_logical_order():
    seen = f"{'שלום'[::-1]} 2024 Pagemill {'עולם גדול'[::-1]}"
    reading = unaudited(foreign([(72, 200, seen)]))
    assert reading.text == "עולם גדול 2024 Pagemill שלום"


def test_vertical_japanese_runs_down_and_then_leftwards():
    columns = {384: "春には再び浅くなってしまった。", 400: "港は冬の間に二度浚渫されたが、"}
    pieces = [(x, 200 + 12 * at, char) for x in columns for at, char in enumerate(columns[x])]
    reading = unaudited(foreign(pieces))
    assert (reading.text, reading.rotation) == (columns[400] + columns[384], 0)


@pytest.mark.parametrize("turn", [90, 180, 270])
def test_a_page_turned_by_its_rotate_entry(turn):
    reading = read_text(Page().paragraph(72, 140, HARBOUR).layer(turn), keep_margins=False)
    assert (reading.text, reading.rotation) == (HARBOUR, turn)


def test_text_drawn_sideways():
    page = Page(792, 792)
    page.canvas.translate(792, 0)
    page.canvas.rotate(90)
    reading = page.paragraph(72, 140, HARBOUR).read()
    assert (reading.text, reading.rotation) == (HARBOUR, 270)


def test_a_field_value_follows_its_label():
    page = Page().text(72, 200, "Surname:")
    page.canvas.acroForm.textfield("Okafor", name="surname", x=120, y=587, width=99, height=16)
    assert page.blocks() == ["Surname: Okafor"]


def test_markup_on_the_page_stays_text():
    text = Page().text(72, 200, "# <script>x</script> *starred* [a](b)").read().text
    assert text == r"\# &lt;script>x&lt;/script> \*starred* [a]&#40;b)"


def test_text_outside_the_page_is_left_out():
    assert Page().text(72, 900, "Printer's slug").paragraph(72, 140, RAILWAY).blocks() == [RAILWAY]


def test_the_benchmark_pages_pass_nearly_every_check():
    results = [
        (kind, right)
        for page in samples(seed=0, each=4, scans=False)
        for kind, right, _ in check(read(page).text, page.truth)
    ]
    for wanted in CHECKS:
        passed = [right for kind, right in results if kind == wanted]
        assert sum(passed) > 0.95 * len(passed), wanted


_xs, _ys = (
    st.sampled_from([0, 60, 72, 150, 230, 320, 500]),
    st.integers(0, 65).map(lambda y: 12 * y),
)
_texts = st.sampled_from(["qq", "Qq", "1.", "•", "12", "$", "qq qqq qqqq qq qqqqq qqq q", "שq"])


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.tuples(_xs, _ys, _texts, st.sampled_from([6, 10, 10, 30])), max_size=60),
    st.lists(st.tuples(_xs, _ys, _xs, _ys), max_size=6),
    st.booleans(),
)
def test_no_layout_loses_or_repeats_a_letter(placed, frames, scanned):
    words = [
        Word(x, y - 0.8 * size, x + size * len(text) / 2, y + 0.2 * size, text, size, y, order)
        for order, (x, y, text, size) in enumerate(placed)
    ]
    boxes = [Box(min(a, c), min(b, d), max(a, c), max(b, d)) for a, b, c, d in frames]
    rules = [Rule(b.x0, y, b.x1, y) for b in boxes for y in (b.y0, b.y, b.y1)]
    rules += [Rule(x, b.y0, x, b.y1) for b in boxes[::2] for x in (b.x0, b.x, b.x1)]
    sheet = Sheet(612, 792, words, rules, drawings=boxes, scanned=scanned)
    reading = to_reading(sheet, "text", keep_margins=True)
    text = reading.text + "".join(label for block in reading.blocks for label in block.labels)
    assert text.lower().count("q") == sum(word[2].lower().count("q") for word in placed)
