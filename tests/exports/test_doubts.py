"""A page's doubts in pages.parquet, and the blocks that they concern in blocks.parquet."""

import pandas as pd
import pytest

import pagemill
from pagemill.document import Block, BoundingBox, Doubt, Reading
from tests.document.making import assemble, table
from tests.support.stored import pages_of, store

TOP, FOOT = BoundingBox(0.1, 0.1, 0.9, 0.5), BoundingBox(0.1, 0.5, 0.9, 0.9)
SPOT = BoundingBox(0.2, 0.5, 0.3, 0.6)  # it only touches the top


def exported(folder, *readings):
    (folder / "a.pdf").write_bytes(b"%PDF-1.7")
    store(folder / "out", [folder / "a.pdf"], lambda _: pages_of(*readings), export=["blocks"])
    return folder / "out"


def doubts_of_blocks(out):
    blocks = pd.read_parquet(out / "blocks.parquet")
    assert blocks.equals(pagemill.open_workspace(out).blocks())
    return [(row.text, None if pd.isna(row.doubt) else row.doubt) for row in blocks.itertuples()]


def test_a_doubt_is_listed_with_its_page_and_with_the_blocks_under_its_box(tmp_path):
    blocks = [Block("paragraph", "One.", (TOP,)), Block("paragraph", "Two.", (FOOT,))]
    doubts = [Doubt("ocr", "smudged", SPOT), Doubt("layer", "hidden", SPOT), Doubt("answer", "cut")]
    doubted = Reading(blocks=blocks, doubts=doubts)
    out = exported(tmp_path, doubted, [Block("paragraph", "Three.", (FOOT,))])
    for pages in pd.read_parquet(out / "pages.parquet"), pagemill.open_workspace(out).pages():
        first, second = pages.doubts
        assert [(x["kind"], x["reason"], x["box"] is None or tuple(x["box"])) for x in first] == [
            ("ocr", "smudged", SPOT),
            ("layer", "hidden", SPOT),
            ("answer", "cut", True),
        ]
        assert len(second) == 0
    assert doubts_of_blocks(out) == [("One.", None), ("Two.", "smudged; hidden"), ("Three.", None)]


def test_a_doubt_without_a_box_follows_its_block_when_a_running_header_goes(tmp_path):
    def page(number, doubts=()):
        header = Block("paragraph", f"Estuary Review, page {number}", edge_y=0.05)
        body = [Block("paragraph", f"{word} {'ab'[number - 1]}.") for word in ("One", "Two")]
        return Reading(blocks=[header, *body], doubts=list(doubts), engine="text")

    out = exported(tmp_path, page(1, [Doubt("table", "swapped", block=1)]), page(2))
    assert doubts_of_blocks(out)[:3] == [("One a.", "swapped"), ("Two a.", None), ("One b.", None)]


def test_a_doubt_about_one_page_of_a_table_reaches_the_whole_table(tmp_path):
    def piece(port, box):
        return Block("table", table(["Port", "Dues"], [port, "$ (265)"]), (box,))

    doubt = Doubt("table", "its columns are unsure", TOP)
    later = [piece("Hull", TOP), Block("paragraph", "And in May:"), piece("Leith", FOOT)]
    readings = Reading(blocks=[piece("Dover", FOOT)]), Reading(blocks=later, doubts=[doubt])
    out = exported(tmp_path, *readings)
    assert [reason for _, reason in doubts_of_blocks(out)] == [doubt.reason, None, None]
    stored = pagemill.open_workspace(out).tables(tmp_path / "a.pdf", numeric=True)
    for joined, sure in stored, assemble(*pages_of(*readings)).tables(numeric=True):
        assert (joined.attrs["pages"], joined.attrs["doubt"]) == ([1, 2], doubt.reason)
        assert (list(joined["Dues"]), sure.attrs["doubt"]) == ([-265, -265], None)


@pytest.mark.parametrize("keep_margins", [False, True])
def test_a_running_header_keeps_its_doubt(keep_margins):
    def page(text, doubts=()):
        blocks = [Block("paragraph", "Estuary Review", edge_y=0.05), Block("paragraph", text)]
        return Reading(blocks=blocks, doubts=list(doubts), engine="text")

    pages = pages_of(page("One.", [Doubt("ocr", "smudged", block=0)]), page("Two."))
    parts = assemble(*pages, keep_margins=keep_margins).parts
    assert [part.doubt for part in parts if part.kind == "margin"] == ["smudged", None]
