"""A doubt says what kind it is, where it lies, and what the page shows there."""

import pytest

from pagemill.document import Block, BoundingBox, Doubt, Reading, parse_blocks
from pagemill.document.page import WHOLE_PAGE
from pagemill.verify.answer import ImageReference, check_answer
from pagemill.verify.audit.visible import VisibleLayer
from pagemill.verify.doubts import MOST_DOUBTS, settled, with_blocks
from tests.cpu.drawing import HARBOUR, ORCHARD, RAILWAY
from tests.repair.checking import INVOICE, RIGHT, ROWS, coast, table

CELLS = "\n".join(" | ".join(row) for row in ROWS)
SWAPPED = table([(a, c, b, d) for a, b, c, d in ROWS])


def checked(answer, page=None, *, repair=False):
    page = page or VisibleLayer(coast().layer())
    return check_answer(Reading(blocks=parse_blocks(answer)), page, repair=repair)


@pytest.mark.parametrize(
    ("right", "wrong", "kind", "block", "seen", "y"),
    [
        ("1,284.50", "1,234.50", "mismatch", 2, "1,284.50", 242),
        (f"\n\n{ORCHARD}", "", "omission", None, ORCHARD[:-1], 415),
        (ORCHARD, f"{ORCHARD}\n\n{RAILWAY}", "addition", 5, "", 415),
        (table(ROWS), SWAPPED, "table", 3, CELLS, 330),
    ],
    ids=["mismatch", "omission", "addition", "table"],
)
def test_each_doubt_has_its_kind_and_place(right, wrong, kind, block, seen, y):
    reading = checked(RIGHT.replace(right, wrong))
    doubt = reading.doubts[0]
    assert (doubt.kind, doubt.block, doubt.seen, reading.doubt) == (kind, block, seen, "")
    assert doubt.box.y0 < y / 792 < doubt.box.y1


def test_a_doubt_stays_with_its_block_when_a_figure_is_put_before_it():
    page = VisibleLayer(coast().picture(72, 620, 300, 110).text(72, 750, "Sown in May").layer())
    answer = f"{RIGHT}\n\nSown in June".replace("1,284.50", "1,234.50")
    reading = checked(answer, page)
    assert [block.kind for block in reading.blocks[-2:]] == ["figure", "paragraph"]
    assert [reading.blocks[doubt.block].text for doubt in reading.doubts] == [
        INVOICE.replace("1,284.50", "1,234.50"),
        "Sown in June",
    ]


def test_a_doubt_follows_an_edited_block_and_not_one_that_has_gone():
    doubts = [Doubt("mismatch", "", block=at) for at in (0, 1, None)]
    reading = Reading(blocks=parse_blocks(f"17\n\n{HARBOUR}"), doubts=doubts)
    blocks = parse_blocks(f"{RAILWAY}\n\n[Redacted]\n\n{HARBOUR} [Redacted]")
    assert [doubt.block for doubt in with_blocks(reading, blocks).doubts] == [None, 2, None]


def test_a_page_without_a_layer_is_doubted_for_its_length_and_for_each_redaction():
    box = BoundingBox(0.1, 0.2, 0.5, 0.3)
    page = ImageReference((5000, 9000), [Block("paragraph", "Paid to [Redacted] in full", (box,))])
    doubts = checked("Paid to in full", page).doubts
    assert [(doubt.kind, doubt.box) for doubt in doubts] == [
        ("length", WHOLE_PAGE),
        ("redaction", box),
    ]


@pytest.mark.parametrize(("reasons", "count"), [(2, 2), (MOST_DOUBTS, MOST_DOUBTS), (500, 50)])
def test_hundreds_of_doubts_become_few_that_cover_the_same_places(reasons, count):
    boxes = [BoundingBox(0, n / 500, 1, (n + 1) / 500) for n in range(500)]
    doubts = [Doubt("font", f"font {n * reasons // 500}", box) for n, box in enumerate(boxes)]
    before = Reading(doubts=doubts)
    after = settled(before)
    assert (len(after.doubts), after.reason) == (count, before.reason)
    assert all(any(doubt.box.contains(box) for doubt in after.doubts) for box in boxes)
