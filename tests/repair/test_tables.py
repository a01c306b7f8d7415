"""A model's table is held against the layer's, and is mended whole or not at all."""

import random
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagemill.document import Repair, parse_blocks
from pagemill.layout.tables.table import TableRegion
from pagemill.verify.repair.grids import Entry, Verdict, judge
from pagemill.verify.repair.mend import tally
from tests.cpu.drawing import HARBOUR, ORCHARD, Page
from tests.repair.checking import RIGHT, ROWS, BlindOcr, PerfectOcr, coast, mended, table

SWAPPED = [(a, c, b, d) for a, b, c, d in ROWS]
WRONG = {
    "row omitted": table(ROWS[:2] + ROWS[3:]),
    "rows cut": table(ROWS[:-2]),
    "row invented": table([*ROWS, ("Total", "492", "17,865", "2.5")]),
    "cells swapped": table([*ROWS[:3], ("Southsea", "9,118", "240", "0.75"), ROWS[4]]),
    "two rows made one": table([ROWS[0], ROWS[1][:1] + ROWS[2][1:], *ROWS[3:]]),
    "columns swapped": table(SWAPPED),
    "columns swapped under their headings": table([ROWS[0], *SWAPPED[1:]]),
    "column omitted": table([row[:3] for row in ROWS]),
    "columns fused": table([(a, f"{b} {c}", d) for a, b, c, d in ROWS]),
    "headings slipped": table([("", *ROWS[0]), *((*row, "") for row in ROWS[1:])]),
    "labels slipped": table([ROWS[0], *((a[0], *b[1:]) for a, b in pairwise(ROWS))]),
    "transposed": table(list(zip(*ROWS, strict=True))),
    "written as lines": "\n".join(map(" ".join, ROWS)),
    "written as paragraphs": "\n\n".join(map(" ".join, ROWS)),
}  # fmt: skip


@pytest.fixture(scope="module")
def page():
    return PerfectOcr(coast().layer())


@pytest.fixture
def unsure(monkeypatch):
    monkeypatch.setattr(TableRegion, "is_sure", False)
    return PerfectOcr(coast().layer())


def answer_with(written):
    return RIGHT.replace(table(ROWS), written)


@pytest.mark.parametrize("written", WRONG.values(), ids=WRONG)
def test_a_wrong_table_gives_way_to_a_sure_one_in_one_repair(page, written):
    reading = mended(answer_with(written), page)
    assert (reading.text, reading.reason) == (RIGHT, "")
    [repair] = reading.repairs
    assert (repair.kind, repair.after) == ("table", "\n".join(map(" | ".join, ROWS)))
    counted = tally(parse_blocks(answer_with(written)), page)
    assert (counted.tables, counted.wrong_tables) == (1, 1)


def test_a_label_in_the_corner_may_have_a_row_of_its_own(page):
    right = answer_with(table([(ROWS[0][0], "", "", ""), ("", *ROWS[0][1:]), *ROWS[1:]]))
    reading = mended(right, page)
    assert (reading.text, reading.reason) == (right, "")


def test_a_misread_cell_is_mended_alone_and_the_markup_stays(page):
    right = answer_with(table(ROWS).replace("Westbay", "<b>Westbay</b>"))
    reading = mended(right.replace("9,118", "9,113"), page)
    assert (reading.text, reading.repairs) == (right, [Repair("9,113", "9,118")])


@pytest.mark.parametrize("fault", ["columns swapped", "cells swapped", "written as lines"])
def test_where_the_layer_is_unsure_the_table_stays_and_is_doubted(unsure, fault):
    reading = mended(answer_with(WRONG[fault]), unsure)
    assert reading.text == answer_with(WRONG[fault])
    [doubt] = reading.doubts
    assert (doubt.kind, doubt.block) == ("table", 3)
    assert doubt.box.y0 < 330 / 792 < doubt.box.y1


def test_a_model_that_agrees_confirms_an_unsure_table(unsure):
    reading = mended(RIGHT.replace("alders", "elders"), unsure)
    assert (reading.text, reading.doubts) == (RIGHT, [])


@pytest.mark.parametrize("written", [WRONG["column omitted"], ""], ids=["far off", "omitted"])
def test_an_unsure_table_that_is_put_in_brings_its_doubt(unsure, written):
    reading = mended(answer_with(written), unsure)
    assert (reading.text.split(), [d.kind for d in reading.doubts]) == (RIGHT.split(), ["table"])


def test_a_table_that_ocr_cannot_find_on_the_page_replaces_none():
    reading = mended(answer_with(table(SWAPPED)), BlindOcr(coast().layer()))
    assert (reading.repairs, [doubt.kind for doubt in reading.doubts]) == ([], ["table"])


def test_what_a_model_read_in_a_cells_picture_is_not_lost():
    page = PerfectOcr(coast().picture(250, 324, 10, 10).layer())
    answer = answer_with(
        table([(*row[:2], "Lamp" * (at == 2), *row[2:]) for at, row in enumerate(ROWS)])
    )
    reading = mended(answer, page)
    assert (reading.text, [doubt.kind for doubt in reading.doubts]) == (answer, ["table"])


@pytest.mark.parametrize("units", ["", "(In thousands)\n\n"], ids=["omitted", "before the table"])
def test_a_tables_units_are_kept_once(units):
    drawn = Page().paragraph(72, 140, HARBOUR)
    drawn.rows((76, 180, 280, 380), 220, [ROWS[0], ("(In thousands)", "", "", ""), *ROWS[1:]])
    for y in (208, 224, 306):
        drawn.rule(72, y, 440, y)
    reading = mended(f"{HARBOUR}\n\n{units}{table(ROWS)}", PerfectOcr(drawn.layer()))
    assert (reading.text.count("(In thousands)"), reading.reason) == (1, "")


def test_each_of_two_like_tables_is_held_against_its_own():
    later = [ROWS[0], *((a, b + "1", c, d) for a, b, c, d in ROWS[1:])]
    drawn = Page().paragraph(72, 140, HARBOUR).rows((72, 200, 300, 400), 220, ROWS)
    drawn.paragraph(72, 330, ORCHARD).rows((72, 200, 300, 400), 420, later)
    right = "\n\n".join([HARBOUR, table(ROWS), ORCHARD, table(later)])
    reading = mended(right.replace(table(later), table(later[:-1])), PerfectOcr(drawn.layer()))
    assert (reading.text, len(reading.repairs), reading.reason) == (right, 1, "")


def test_tables_side_by_side_are_not_made_one():
    ports = [row[0] for row in ROWS[1:]]
    left = [("Port", "Ships"), *zip(ports, ["40", "31", "12", "7"], strict=True)]
    right = [("Port", "Boats"), *zip(ports[::-1], ["95", "40", "31", "6"], strict=True)]
    joined = [a + b for a, b in zip(left, right, strict=True)]
    drawn = Page().paragraph(72, 140, HARBOUR).rows((72, 180, 280, 390), 220, joined)
    answer = "\n\n".join([HARBOUR, table(left), table(right)])
    reading = mended(answer, PerfectOcr(drawn.layer()))
    assert (reading.text, [doubt.kind for doubt in reading.doubts]) == (answer, ["table"])


def test_a_layer_that_fuses_the_answers_cells_does_not_overrule_it():
    rows = [*ROWS[:3], ("South Sea", *ROWS[3][1:]), ROWS[4]]
    drawn = Page().paragraph(72, 140, HARBOUR).rows((72, 200, 300, 400), 220, rows)
    cut = [*ROWS[:3], ("South", "9,118", "240", "0.75"), ("Sea", "", "", ""), ROWS[4]]
    reading = mended(answer := f"{HARBOUR}\n\n{table(cut)}", PerfectOcr(drawn.layer()))
    assert (reading.text, [doubt.kind for doubt in reading.doubts]) == (answer, ["table"])


RESTYLINGS = [
    lambda rows: [(a, "", b, c, d) for a, b, c, d in rows],
    lambda rows: [rows[0], ("",) * len(rows[0]), *rows[1:]],
    lambda rows: [[cell.replace("-", "−") for cell in row] for row in rows],
    lambda rows: [[f"<b>{row[0]}</b>", *row[1:]] for row in rows],
    lambda rows: [[*row[:-1], rf"\({row[-1]}\)"] if at else row for at, row in enumerate(rows)],
    lambda rows: [[cell.replace(",", "") for cell in row] for row in rows],
]


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(chosen=st.sets(st.sampled_from(range(len(RESTYLINGS)))), as_data=st.booleans())
def test_a_right_table_is_never_changed_however_it_is_styled(page, chosen, as_data):
    rows = ROWS
    for at in sorted(chosen):
        rows = RESTYLINGS[at](rows)
    written = table(rows).replace("th>", "td>") if as_data else table(rows)
    reading = mended(answer_with(written), page)
    assert (reading.repairs, reading.reason) == ([], "")


def entries(*rows):
    """A cell is its text, or its text with the rows and columns that it spans."""
    return [
        Entry(text, 0, (range(row, row + down), range(column, column + across)))
        for row, cells in enumerate(rows)
        for column, cell in enumerate(cells)
        for text, down, across in [cell if isinstance(cell, tuple) else (cell, 1, 1)]
        if text
    ]


BODY = ["north", "1", "2"], ["south", "3", "4"], ["east", "5", "6"]


@pytest.mark.parametrize(
    ("said", "printed", "verdict"),
    [
        ([["", ("dues", 1, 2)], *BODY], [["", "", "dues"], *BODY], Verdict.AGREES),
        ([["port", "dues"], ["", "paid"], *BODY], [["port", "duespaid"], *BODY], Verdict.AGREES),
        ([["port", "duespaid"], *BODY], [["port", "dues"], ["", "paid"], *BODY], Verdict.AGREES),
        (BODY, [[a, b + c] for a, b, c in BODY], Verdict.FINER),
        ([[a, b + c] for a, b, c in BODY], BODY, Verdict.CONTRADICTS),
        ([["west", "7", ""], *BODY], [["west", "", "7"], *BODY], Verdict.CONTRADICTS),
    ],
    ids=["span", "lines as rows", "rows as lines", "layer fused", "answer fused", "wrong column"],
)
def test_only_what_cannot_be_taste_contradicts(said, printed, verdict):
    assert judge(entries(*said), entries(*printed)) is verdict


@pytest.mark.parametrize("seed", range(20))
def test_any_two_values_that_change_places_contradict(seed):
    luck = random.Random(seed)
    values = [str(luck.randrange(9)) for _ in range(24)]
    moved, (a, b) = list(values), luck.sample(range(24), 2)
    moved[a], moved[b] = values[b], values[a]
    said, printed = (entries(*(x[at : at + 4] for at in range(0, 24, 4))) for x in (moved, values))
    assert (judge(said, printed) is Verdict.AGREES) == (moved == values)
