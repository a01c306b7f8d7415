"""A table's pieces, as each page alone shows them, become the table that was printed."""

import random
import textwrap

import pytest
from msgspec.structs import replace

from pagemill.document import Block, BoundingBox, Typography
from pagemill.document.blocks import CellExtent, Fragment
from tests.document.making import assemble, table

LETTER, LINE = 0.008, 0.015
EDGES = [0.1, 0.25, 0.55, 0.7, 0.85]
LEDGER = ["Date", "Details", "Paid out", "Paid in", "Balance"]
RISKS = ["Risk", "Plan", "Owner"]
PLAN = "The committee reviews the plan in each spring and the caretaker checks the building."
each_marking = pytest.mark.parametrize("marked", [0, 1], ids=["unmarked", "marked"])


def extent(text, x, bold=False):
    lines = textwrap.wrap(text, 32)
    last = LETTER * len(lines[-1]) * (len(lines) > 1)
    return CellExtent(x, x + LETTER * max(map(len, lines)), bold, len(lines), last)


def piece(rows, marked, edges=EDGES, fuse=None):
    """Without its empty columns, and with the column `fuse` in the one before it."""
    is_header = rows[0] in (LEDGER, RISKS) or rows[0][0].isupper()
    extents = [
        extent(text, x, is_header and row is rows[0])
        for row in rows
        for text, x in zip(row, edges, strict=False)
        if text
    ]
    if fuse:
        rows = [[*row[: fuse - 1], row[fuse - 1] + row[fuse], *row[fuse + 1 :]] for row in rows]
    rows = zip(*filter(any, zip(*rows, strict=True)), strict=True)
    box = BoundingBox(edges[0], 0.1, 0.95, 0.9)
    return Block("table", table(*rows, header=is_header or marked), (box,), extents=(*extents,))


def line(row, y, bold=False):
    extents = [(text, extent(text, x, bold)) for text, x in zip(row, EDGES, strict=False) if text]
    parts = [Fragment(t, BoundingBox(x.x0, y, x.x1, y + LINE * x.lines), x) for t, x in extents]
    box = BoundingBox.around([part.box for part in parts])
    style = Typography(10, "Times", bold, lines=extents[0][1].lines)
    text = " ".join(filter(None, row))
    return Block("paragraph", text, (box,), style=style, fragments=(*parts,) if parts[1:] else ())


def tables(*pages):
    document = assemble(*([page] if isinstance(page, Block) else page for page in pages))
    assert "\n\n" not in "".join(part.text for part in document.parts)
    found = (part.table for part in document.parts if part.table)
    return [[[cell.text for cell in row.cells] for row in each.rows] for each in found]


def entry(day, is_credit=False):
    return [f"{day:02}/03/2026", "Hall hire", *["12.50", ""][:: -1 if is_credit else 1], "800.25"]


@each_marking
def test_a_table_keeps_its_columns_whatever_each_page_shows_of_them(marked):
    rng = random.Random(1)
    for _ in range(200):
        header = [LEDGER] * (rng.random() < 0.6)
        repeats, shift = header * (rng.random() < 0.3), rng.choice([0, 0, 0.03])
        shares = rng.sample([0, 1, *rng.choices([0, 0.5, 1], k=2)], 4)
        bodies = [
            [entry(rng.randint(1, 28), rng.random() < share) for _ in range(rng.randint(2, 5))]
            for share in shares
        ]
        pieces = []
        for at, body in enumerate(bodies):
            top, edges = repeats if at else header, [x + shift * (at % 2) for x in EDGES]
            fuse = 3 if at > 1 and header and not top and rng.random() < 0.5 else None
            pieces.append(piece(top + body, marked, edges, fuse))
        assert tables(*pieces) == [header + [row for body in bodies for row in body]]


@each_marking
def test_a_later_page_parts_the_columns_that_the_first_fused(marked):
    rows = [entry(day, day % 2) for day in range(1, 9)]
    assert tables(piece(rows[:4], marked, fuse=3), piece(rows[4:], marked)) == [rows]


START = [RISKS, ["Flood", PLAN, "Chair"], ["Fire", PLAN, "Clerk"]]


@each_marking
@pytest.mark.parametrize("header", [[], [RISKS]], ids=["once", "repeated"])
@pytest.mark.parametrize("more", [[], START[1:]], ids=["last", "more"])
@pytest.mark.parametrize(
    ("head", "rest", "whole"),
    [
        (["Theft", PLAN, "Chair"], ["", PLAN, ""], ["Theft", f"{PLAN} {PLAN}", "Chair"]),
        (["Theft", PLAN[:33], "Chair"], ["", PLAN[34:], ""], ["Theft", PLAN, "Chair"]),
        (["Theft of", PLAN[:33], "Ann"], ["tools", PLAN[34:], ""], ["Theft of tools", PLAN, "Ann"]),
        (["Theft", PLAN[:23] + "-", ""], ["", PLAN[23:], "Chair"], ["Theft", PLAN, "Chair"]),
    ],
)  # fmt: skip
def test_a_cut_row_is_one_row(marked, header, more, head, rest, whole):
    later = piece([*header, rest, *more], marked)
    assert tables(piece([*START, head], marked), later) == [[*START, whole, *more]]


@each_marking
def test_a_row_runs_over_three_pages(marked):
    rest = ["", PLAN, ""]
    pieces = piece(START, marked), piece([rest], marked), piece([rest, START[1]], marked)
    assert tables(*pieces) == [[*START[:2], ["Fire", " ".join([PLAN] * 3), "Clerk"], START[1]]]


def test_a_models_cut_row_is_one_row():
    pages = table(*START[:2], ["Fire", PLAN[:49], "Clerk"]), table(["", PLAN[50:], ""], header=0)
    assert assemble(*pages).text == table(*START)


@each_marking
@pytest.mark.parametrize(
    ("earlier", "row"),
    [
        (START, ["Theft", PLAN, ""]),
        (START, ["Outdoors", "", ""]),
        (START, ["iPads", PLAN, "Clerk"]),
        ([*START, ["", PLAN, "Chair"], ["Gale", PLAN, "Clerk"]], ["", PLAN, "Chair"]),
        ([LEDGER, entry(1), entry(2)], ["", "Hall hire", "3.00", "", "797.25"]),
    ],
)
def test_a_whole_row_stays_a_row(marked, earlier, row):
    later = [row, earlier[1]]
    assert tables(piece(earlier, marked), piece(later, marked)) == [earlier + later]


@each_marking
def test_rows_that_were_read_as_text_join_their_table(marked):
    rows = [LEDGER, entry(1), entry(2, True), entry(3), entry(4)]
    note = line(["Audited"], 0.14)
    assert tables(piece(rows[:4], marked), [line(rows[4], 0.1), note]) == [rows]
    assert tables(piece(rows[:4], marked), [line(LEDGER, 0.08, True), line(rows[4], 0.1)]) == [rows]
    assert tables(piece(rows[:2], marked), [line(rows[2], 0.08), piece(rows[3:], marked)]) == [rows]
    assert tables([piece(rows[:2], marked), line(rows[2], 0.9)], piece(rows[3:], marked)) == [rows]
    assert tables(line(LEDGER, 0.9, True), piece(rows[1:], marked)) == [rows]
    cut = piece([*START[:2], ["Fire", PLAN[:33], "Clerk"]], marked)
    assert tables(cut, line(["", PLAN[34:], ""], 0.1)) == [START]


@pytest.mark.parametrize(
    "text", [["Summary"], ["See the notes."], ["Signed", "", "Chair", "", "Clerk"]]
)
def test_other_text_after_a_table_stays_text(text):
    for rows in START, [LEDGER, entry(1), entry(2)]:
        assert tables(piece(rows, 1), line(text, 0.1, bold=len(text) > 1)) == [rows]


@each_marking
@pytest.mark.parametrize(
    ("earlier", "later", "edges"),
    [
        (START, [["NAME", "ROLE", "PLACE"], ["Ann", PLAN, "Hull"]], EDGES),
        (START, [["Ann", PLAN, "Hull", "Yes"]] * 2, [0.1, 0.4, 0.8, 0.9]),
        ([["PORT", "SHIPS"], ["Hull", "7"]], [["CROP", "Q1"], ["Rye", "9"]], EDGES),
        ([LEDGER, entry(1), entry(2)], [["Rye", "7", "9"]] * 2, [0.1, 0.3, 0.6]),
    ],
)
def test_two_tables_stay_two(marked, earlier, later, edges):
    assert tables(piece(earlier, marked), piece(later, marked, edges)) == [earlier, later]


def test_the_rest_of_a_row_is_taken_out_of_the_header_or_of_a_cell_across_the_table():
    cut = piece([*START[:2], ["Fire", PLAN[:33], "Clerk"]], 1)
    in_header = piece([["Risk", f"Plan {PLAN[34:]}", "Owner"], START[1]], 1)
    across = piece([RISKS, ["", PLAN[34:], ""], START[1]], 1)
    spanning = across.text.replace("<td></td><td>", '<td colspan="3">').replace("<td></td>", "")
    for later in in_header, replace(across, text=spanning):
        assert tables(cut, later) == [[*START, START[1]]]


def test_a_lone_row_brings_a_column_of_its_own():
    rows = [entry(1), entry(2), entry(3, True)]
    assert tables(piece(rows[:2], 0), line(rows[2], 0.1)) == [rows]


def test_a_table_goes_on_from_high_on_a_page_if_its_next_row_had_no_room():
    high = replace(piece(START, 1), boxes=(BoundingBox(0.1, 0.1, 0.95, 0.55),))
    assert len(tables(high, piece([RISKS, ["Gale", PLAN * 3, "Chair"]], 1))) == 1
    assert len(tables(high, piece([RISKS, ["Gale", "None", "Chair"]], 1))) == 2
