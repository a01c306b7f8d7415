"""What must hold of the trained table reader, whatever its weights."""

import random
import shutil
from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest

from pagemill.document.geometry import Word
from pagemill.layout.analysis import lay_out
from pagemill.layout.lines import find_lines
from pagemill.layout.tables import reader
from pagemill.layout.tables.clusters import cluster
from pagemill.layout.tables.finder import find_tables
from pagemill.layout.tables.graph import NEIGHBOURS
from pagemill.layout.tables.network import trained_network
from pagemill.layout.tables.table import TableRegion
from pagemill.pdf.sheet import Rule, Sheet
from tests.cpu.drawing import HARBOUR, ORCHARD, RAILWAY, Page, sheet_of
from tests.cpu.report_tables import cells_of, random_rows, typeset
from tests.support.layers import is_spared, read_text
from training import examples
from training.batches import NOT_ASKED, batch_of
from training.score import score_pages

ROWS = [["Pond", "May", "June", "July"], ["North", "41", "56", "38"], ["Mill", "3", "8", "7"]]
needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")


def ragged_sheet(chance):
    """Rows and columns with holes, strays and random rules."""
    words, texts = [], ["12", "4.5", "Port", "of the", "$", "(3)", "–", "Total tons landed", "x"]
    stray = chance.choice([0, 0.1, 0.6])
    for row in range(chance.randint(1, 14)):
        for column in range(chance.randint(1, 6)):
            x, y, text = 50 + 80 * column, 100 + 14 * row, chance.choice(texts)
            if chance.random() < stray:
                x, y = x + chance.uniform(-40, 40), y + chance.uniform(-7, 7)
            words.append(Word.on_baseline(text, x, x + 5 * len(text), y, 10, len(words)))
    ys = [chance.uniform(80, 300) for _ in range(chance.randint(0, 8))]
    rules = [Rule(40, y, chance.uniform(100, 550), y) for y in ys]
    return Sheet(612, 792, words, rules + [Rule(2 * y, 80, 2 * y, 300) for y in ys[:3]])


def test_every_word_is_in_one_place_and_no_cells_overlap():
    tables = 0
    for seed in range(150):
        sheet = ragged_sheet(random.Random(seed))
        found = find_tables(find_lines(sheet.words, sheet.rules), sheet.rules, sheet)
        lines = [*found.lines, *(line for table in found.tables for line in table.lines)]
        orders = sorted(word.order for line in lines for word in line.words)
        assert orders == list(range(len(sheet.words)))
        for table in found.tables:
            places = [place for cell in table.cells for place in cell.places]
            assert len(places) == len(set(places))
            assert 0 <= table.risk <= 1
            assert 0 <= table.header_rows <= table.shape[0]
        tables += len(found.tables)
    assert tables > 30


@pytest.mark.parametrize("factor", [0.6, 2])
def test_a_table_is_read_alike_at_any_size(factor):
    def scaled(word):
        edges = dict(zip(("x0", "y0", "x1", "y1"), word.scaled(factor).rect, strict=True))
        return replace(word, **edges, size=word.size * factor, base=word.base * factor)

    def cells(sheet):
        [table] = [block for block in lay_out(sheet).blocks if isinstance(block, TableRegion)]
        return sorted((cell.row, cell.column, cell.text()) for cell in table.cells)

    for seed in range(3):
        sheet = sheet_of(typeset(random_rows(random.Random(seed)), "three rules").layer())
        rules = [Rule(*rule.scaled(factor).rect) for rule in sheet.rules]
        other = Sheet(612 * factor, 792 * factor, [*map(scaled, sheet.words)], rules)
        assert cells(other) == cells(sheet)


def test_one_wrong_pair_is_outvoted():
    within = [(0, 1, 5), (1, 2, 5), (3, 4, 5), (4, 5, 5)]
    across = [(0, 3, -4), (1, 4, 3), (2, 5, -4)]
    assert sorted(map(sorted, cluster(range(6), within + across))) == [[0, 1, 2], [3, 4, 5]]


def test_prose_and_lists_never_reach_the_network(monkeypatch):
    monkeypatch.delattr(reader, "TableReader")
    page = Page().paragraph(72, 140, f"{HARBOUR} {RAILWAY} " * 2, 50)
    page.paragraph(320, 140, f"{ORCHARD} {HARBOUR} " * 2, 50)
    items = [(f"{day}.", f"Dredge the channel at low water on day {day}.") for day in (1, 2, 3)]
    assert len(page.rows((72, 110), 500, items).blocks()) > 3


@pytest.mark.parametrize("angle", [90, 270])
def test_a_sideways_table_is_read_in_its_own_direction_and_place(angle):
    page = Page().paragraph(72, 140, HARBOUR).paragraph(72, 520, ORCHARD)
    page.canvas.translate(300, page.height - 340)
    page.canvas.rotate(angle)
    page.canvas.translate(-200, 312 - page.height)
    page.rows((100, 160, 210, 260), 300, ROWS).rule(96, 304, 290, 304)
    before, table, after = page.read().blocks
    assert (before.text, cells_of(table.text), after.text) == (HARBOUR, ROWS, ORCHARD)
    assert table.box.height * 792 > 2 * table.box.width * 612


def test_the_turned_labels_of_charts_are_no_sideways_table():
    page = Page().paragraph(72, 140, HARBOUR)
    page.canvas.translate(300, page.height - 340)
    page.canvas.rotate(90)
    page.canvas.translate(-200, 312 - page.height)
    page.rows((100, 160, 220), 300, [("Crew", "First", "Second"), ("No", "Yes", "No")])
    assert "<table>" not in page.read().text


def test_a_number_and_the_text_that_touches_it_are_two_columns():
    names = ["Split pin", "6 inch nail", "Hex bolt", "10 mm dowel", "Wing nut", "Flat washer"]
    rows = [[str(4100 + 7 * at), str(7 ** (at % 4 + 1)), name] for at, name in enumerate(names * 2)]
    page = Page().rows((72, 130, 182.5), 200, [["Code", "Qty", "Item"]])
    for at, (code, count, name) in enumerate(rows, 1):
        page.rows((106, 180 - 5 * len(count), 182.5), 200 + 13 * at, [[code, count, name]])
    assert cells_of(page.read().text)[1:] == rows


def test_a_table_that_may_be_wrong_is_doubted_with_its_box():
    chance, page = random.Random(1), Page().paragraph(72, 140, HARBOUR)
    page.rows((76, 180, 280, 380), 300, ROWS[:1]).rule(72, 288, 440, 288).rule(72, 304, 440, 304)
    for row in range(6):  # numbers that belong to no one row or column
        page.text(76, 318 + 20 * row, "Harbour")
        for x in (180, 260, 340):
            page.text(x + chance.uniform(0, 60), 312 + 20 * row + chance.uniform(0, 14), "41.5")
    layer = page.rule(72, 432, 440, 432).layer()
    reading = read_text(layer, keep_margins=False)
    [doubt] = reading.doubts
    assert (doubt.kind, doubt.box) == ("table", reading.blocks[doubt.block].box)
    assert reading.blocks[doubt.block].kind == "table"
    assert not is_spared(layer)
    assert is_spared(Page().rows((76, 180, 280, 380), 300, ROWS).layer())


@needs_chromium
def test_the_weights_read_pages_that_they_were_not_trained_on():
    scores = list(score_pages("html", 2_000_000, 30))
    assert len(scores) > 10
    assert fmean(score.f1 for score in scores) > 0.85


@needs_chromium
def test_training_examples_fit_the_weights_and_their_answers(tmp_path):
    truths = examples.typeset("html", 2_000_001, 12, pdf := tmp_path / "pages.pdf")
    batch = batch_of(list(examples.read_examples(pdf, truths, "html", 0)), np.random.default_rng(0))
    assert len(batch.edges) == NEIGHBOURS * len(batch.phrases)
    network = trained_network()
    states = network.states(batch.phrases, batch.edges, batch.neighbours)
    odds = network.about_phrases(states), network.about_pairs(states, batch.a, batch.b, batch.pairs)
    for given, right in zip(odds, (batch.phrase_answers, batch.pair_answers), strict=True):
        for question in range(right.shape[1]):
            asked = right[:, question] != NOT_ASKED
            assert np.mean((given[asked, question] > 0) == right[asked, question]) > 0.85
