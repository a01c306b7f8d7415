"""Tables and sentences that run over a page break, from drawn pages."""

import textwrap
from itertools import accumulate

import msgspec
import pytest

from pagemill.document import Reading
from tests.cpu.drawing import HARBOUR, ORCHARD, RAILWAY, Page
from tests.document.making import assemble, page


def read(*pages):
    """Through the form in which a checkpoint keeps them."""
    stored = (msgspec.json.decode(msgspec.json.encode(x.read()), type=Reading) for x in pages)
    numbered = enumerate(stored, 1)
    return assemble(*(page(at, x.blocks, x.margin_blocks, "text") for at, x in numbered))


def cells(document):
    [table] = [part.table for part in document.parts if part.table]
    return [[cell.text for cell in row.cells] for row in table.rows]


@pytest.mark.parametrize("later", [1, 8])
def test_a_ledger_keeps_the_column_that_is_empty_on_its_second_page(later):
    rows = [["Date", "Details", "Paid out", "Paid in", "Balance"]]
    for day in range(1, 13 + later):
        amounts = [f"{day + 10}.50", ""][:: 1 if day < 13 and day % 3 else -1]
        rows.append([f"{day:02}/03/2026", "Hall hire", *amounts, f"{900 - day}.25"])
    xs = 72, 160, 300, 380, 460
    assert cells(read(Page().rows(xs, 500, rows[:13]), Page().rows(xs, 100, rows[13:]))) == rows


def ruled(rows, top):
    drawn, xs = Page(), [72, 160, 420, 520]
    heights = [8 + 12 * max(map(len, row)) for row in rows]
    ys = [*accumulate(heights, initial=top)]
    for y, row in zip(ys, rows, strict=False):
        for x, lines in zip(xs, row, strict=False):
            for at, line in enumerate(lines):
                drawn.text(x + 4, y + 13 + 12 * at, line)
    for x in xs:
        drawn.rule(x, top, x, ys[-1])
    for y in ys:
        drawn.rule(xs[0], y, xs[-1], y)
    return drawn


@pytest.mark.parametrize("more", [0, 2])
def test_a_ruled_row_that_the_break_cuts_is_one_row(more):
    rows = [["Site", "Report", "Clerk"], ["Quay", HARBOUR, "Ann"], ["Farm", ORCHARD, "Bob"]]
    rows += [["Line", RAILWAY, "Eve"], ["Dock", HARBOUR, "Ian"]][:more]
    lines = [[textwrap.wrap(cell, 55) for cell in row] for row in rows]
    head, rest = [cell[:2] for cell in lines[2]], [cell[2:] for cell in lines[2]]
    assert cells(read(ruled([*lines[:2], head], 570), ruled([rest, *lines[3:]], 90))) == rows


@pytest.mark.parametrize(("main", "side"), [(72, 400), (240, 72)], ids=["right", "left"])
@pytest.mark.parametrize("pages", [(0,), (1,), (0, 1)], ids=str)
def test_a_sidebar_stays_out_of_a_sentence(main, side, pages):
    lines = textwrap.wrap(RAILWAY, 66)
    first = Page().paragraph(main, 560, HARBOUR, 66).paragraph(main, 630, " ".join(lines[:2]), 66)
    second = Page().paragraph(main, 150, " ".join(lines[2:]), 66).paragraph(main, 190, ORCHARD, 66)
    notes = "The gate is open from dawn to dusk. Dogs must be kept on a lead while sheep are in."
    for at in pages:
        drawn, y = ((first, 560), (second, 150))[at]
        drawn.text(side, y, ("Visiting", "Walking")[at], "Times-Bold", 13)
        drawn.paragraph(side, y + 20, notes, 28)
    texts = [part.text for part in read(first, second).parts]
    assert RAILWAY in texts and texts.count(notes) == len(pages)
