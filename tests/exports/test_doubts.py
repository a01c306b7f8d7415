"""A page's doubts in pages.parquet, and the blocks that they concern in blocks.parquet."""

import pandas as pd

import pagemill
from pagemill.document import Block, BoundingBox, Doubt, Reading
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
