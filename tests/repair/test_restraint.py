"""Where a repair would do harm or may have gone astray, the answer is left or stays in doubt."""

import pytest

from tests.cpu.drawing import HARBOUR, ORCHARD, RAILWAY, Page
from tests.repair.checking import ROWS, PerfectOcr, mended, table

PROSE = f"{HARBOUR}\n\n{ORCHARD}"
HEAD = "The keeper of the light at the northern pier accepts no further responsi-"
TAIL = "bility for boats that enter the channel after dark without a pilot."
TASKS = [
    "Measure the depth of the channel at low water.",
    "Count every barge that passes under the bridge.",
    "Paint both lamp posts before winter sets in.",
    "Ask our treasurer which dues remain unpaid today.",
    "Replace any rope whose strands have begun fraying.",
    "Sweep loose gravel off each landing stage weekly.",
    "Report broken moorings to whoever keeps watch tonight.",
    "Order fresh timber from a sawmill further inland.",
]


def prose():
    return Page().paragraph(72, 200, HARBOUR).paragraph(72, 260, ORCHARD)


def divided():
    return PerfectOcr(prose().text(72, 320, HEAD).text(72, 332, TAIL).layer())


def test_the_pieces_of_a_word_that_the_page_divides_are_right_text():
    answer = f"{TAIL}\n\n{PROSE}\n\n{HEAD}"
    reading = mended(answer, divided())
    assert (reading.text, reading.reason) == (answer, "")


def test_a_piece_of_a_divided_word_without_the_other_is_flagged():
    answer = f"{PROSE}\n\n{HEAD[:-1]}{TAIL.removeprefix('bility')}"
    reading = mended(answer, divided())
    assert reading.text == answer
    assert '"responsi" for "responsibility"' in reading.reason


@pytest.mark.parametrize("together", [True, False])
def test_passages_mended_in_many_places_stay_in_doubt(together):
    kept = [f"Gate {name} opens" for name in range(11, 19)]
    pairs = [line for pair in zip(kept, TASKS, strict=True) for line in pair]
    lines = kept + TASKS if together else pairs
    page = prose()
    for at, line in enumerate(lines):
        page.text(72, 320 + 22 * at, line)
    reading = mended("\n\n".join([PROSE, *kept]), PerfectOcr(page.layer()))
    assert reading.text.split() == " ".join([PROSE, *lines]).split()
    assert reading.reason == ("" if together else "the answer needed passages mended in 8 places")


def test_rows_that_the_page_repeats_too_are_not_flagged():
    rows = [*ROWS, ("Farside", *ROWS[1][1:])]
    reference = PerfectOcr(prose().rows((72, 200, 300, 400), 330, rows).layer())
    right = f"{PROSE}\n\n{table(rows)}"
    reading = mended(right.replace("alders", "elders"), reference)
    assert (reading.text, reading.reason) == (right, "")


@pytest.mark.parametrize("cut", ["?page=two&full=true", None])
def test_a_restored_url_has_no_spaces(cut):
    printed = "Tides for a = 2 are listed at http://example.org/view?page = two&full = true daily."
    line = "Tides for a = 2 are listed at http://example.org/view?page=two&full=true daily."
    answer = f"{PROSE}\n\n{line.replace(cut, '')}" if cut else PROSE
    reading = mended(answer, PerfectOcr(prose().text(72, 320, printed).layer()))
    assert reading.text == f"{PROSE}\n\n{line}"


def test_a_dotted_rule_is_not_restored_with_the_text_above_it():
    page = prose().paragraph(72, 320, RAILWAY).text(72, 400, "Accepted by the board in July")
    reference = PerfectOcr(page.text(72, 411, "." * 48).layer())
    reading = mended(f"{PROSE}\n\n{RAILWAY}", reference)
    assert reading.text == f"{PROSE}\n\n{RAILWAY}\n\nAccepted by the board in July"


@pytest.mark.parametrize(
    ("x", "line", "is_badge"),
    [(20, "Drawn with Inkwell", True), (72, "Harbour Master", False), (20, "Total 480", False)],
)
def test_a_badge_below_the_body_goes_to_the_margins_but_a_last_line_does_not(x, line, is_badge):
    reading = mended(PROSE, PerfectOcr(prose().text(x, 480, line).layer()))
    expected = (PROSE, [line]) if is_badge else (f"{PROSE}\n\n{line}", [])
    assert (reading.text, reading.margins) == expected


def test_text_that_is_restored_between_passages_in_another_order_is_flagged():
    reference = PerfectOcr(prose().paragraph(72, 320, RAILWAY).layer())
    assert not mended(f"{HARBOUR}\n\n{RAILWAY}", reference).reason
    reading = mended(f"{RAILWAY}\n\n{HARBOUR}", reference)
    assert ORCHARD in reading.text
    assert reading.reason.startswith('restored text may be out of its place: "An orchard')
