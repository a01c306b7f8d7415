"""Blocks, figures and docling's format, of one document that has every kind of block."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import pagemill
from pagemill.cli import main
from pagemill.document import Block, BoundingBox, Reading, parse_blocks
from tests.cpu.drawing import Page
from tests.support.stored import pages_of, store

ROOT = Path(__file__).parents[2]
FIGURE, LINE = BoundingBox(0.25, 0.25, 0.75, 0.5), BoundingBox(0.1, 0.1, 0.9, 0.125)
TABLE = (
    '<table>\n<tr><th rowspan="2">Port</th><th colspan="2">Tons</th></tr>\n'
    "<tr><th>1900</th><th>1901</th></tr>\n<tr><td>Leith</td><td>1,200</td><td>007</td></tr>\n</table>"
)
REST = (
    f"## Trade\n\nTable 1: Cargo.\n\n{TABLE}\n\n1. Coal\n   - Steam\n2. Grain\n\n\\[x^2\\]\n\n"
    "```\nprint(1)\n```\n\n<sup>1</sup> At low water."
)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("structure")
    page = Page(400, 800)
    page.canvas.rect(100, 400, 200, 200, fill=1, stroke=0)
    page.canvas.showPage()
    page.canvas.showPage()
    page.canvas.save()
    (folder / "a.pdf").write_bytes(page.file.getvalue())
    first = [
        Block("heading", "Harbours", (LINE,), level=1),
        Block("paragraph", "The harbour was **dredged** to \\(d_1 * d_2\\) fathoms.", (LINE,)),
        Block("figure", "", (FIGURE,), labels=("North",)),
        Block("caption", "Figure 1: The bar.", (BoundingBox(0.25, 0.5, 0.75, 0.55),)),
    ]
    margin = Block("margin", "Annual report", (BoundingBox(0.1, 0.95, 0.5, 0.97),))
    reading = Reading(blocks=first, margin_blocks=[margin], engine="text")
    pages = pages_of(reading, parse_blocks(REST), size=(400, 800))
    kinds = ["blocks", "chunks", "figures", "docling"]
    store(folder / "out", [folder / "a.pdf"], lambda _: pages, export=kinds)
    return folder / "out"


def test_blocks_slice_the_text_and_have_their_boxes(out):
    blocks = pd.read_parquet(out / "blocks.parquet")
    text = pagemill.open_workspace(out).text(blocks.source[0])
    written = blocks.dropna(subset="start")
    assert [text[int(b.start) : int(b.end)] for b in written.itertuples()] == list(written.text)
    assert list(blocks.drop(written.index).kind) == ["figure", "margin"]
    assert tuple(blocks.loc[0, ["page", "level", "x0", "y0", "x1", "y1"]]) == (1, 1, *LINE)
    table = blocks[blocks.kind == "table"].iloc[0]
    assert (list(table.section), table.caption) == (["Harbours", "Trade"], "Table 1: Cargo.")
    assert np.isnan(table.x0)


def test_a_figure_names_its_crop_and_its_caption(out):
    (figure,) = pd.read_parquet(out / "blocks.parquet").dropna(subset="figure").itertuples()
    assert figure.caption == "Figure 1: The bar."
    crop = np.asarray(Image.open(out / figure.figure))
    assert (crop < 128).sum() == pytest.approx((200 * 200 / 72) ** 2, rel=0.01)
    assert (crop < 128).mean() > 0.95


def test_python_gives_the_same_tables(out):
    workspace = pagemill.open_workspace(out)
    pd.testing.assert_frame_equal(workspace.blocks(), pd.read_parquet(out / "blocks.parquet"))
    chunks = pd.read_parquet(out / "chunks.parquet")
    pd.testing.assert_frame_equal(workspace.chunks(chunks.source[0]), chunks)
    assert len(workspace.chunks(size=60)) > len(chunks)
    (table,) = workspace.tables(chunks.source[0])
    assert table["Tons"].to_dict("list") == {"1900": ["1,200"], "1901": ["007"]}
    assert table.attrs["caption"] == "Table 1: Cargo."


def test_the_docling_tree(out):
    document = json.loads(next(out.glob("docling/**/a.json")).read_text())

    def outline(item):
        pointers = (child["$ref"].split("/") for child in item["children"])
        children = [document[kind][int(index)] for _, kind, index in pointers]
        assert all(child["parent"]["$ref"] == item["self_ref"] for child in children)
        return [(c["label"], *filter(None, (c.get("text"), outline(c)))) for c in children]

    runs = "The harbour was ", "dredged", " to $d_1 * d_2$ fathoms."
    steam = [("list", [("list_item", "Steam")])]
    assert outline(document["body"]) == [
        ("section_header", "Harbours"),
        ("text", [("inline", [("text", run) for run in runs])]),
        ("picture", [("text", "North"), ("caption", "Figure 1: The bar.")]),
        ("section_header", "Trade"),
        ("table", [("caption", "Table 1: Cargo.")]),
        ("list", [("list_item", "Coal", steam), ("list_item", "Grain")]),
        ("formula", "x^2"),
        ("code", "print(1)"),
        ("footnote", "¹ At low water."),
        ("page_footer", "Annual report"),
    ]
    box = {"l": 100, "t": 600, "r": 300, "b": 400, "coord_origin": "BOTTOMLEFT"}
    assert document["pictures"][0]["prov"][0]["bbox"] == box
    assert document["pages"]["1"]["size"] == {"width": 400, "height": 800}
    cell = document["tables"][0]["data"]["table_cells"][2]
    assert (cell["text"], cell["start_col_offset_idx"], cell["column_header"]) == ("1900", 1, True)


@pytest.mark.skipif("DOCLING_PYTHON" not in os.environ, reason="DOCLING_PYTHON is not set")
def test_docling_core_loads_it_and_gives_the_same_words(out):
    script = ROOT / "benchmarks/docling_words.py"
    subprocess.run([os.environ["DOCLING_PYTHON"], script, out], check=True)


def test_the_retrieval_recipe(out, tmp_path, monkeypatch, capsys):
    manual = (ROOT / "docs/recipes.md").read_text().partition("## Retrieval")[2]
    shutil.copytree(out, tmp_path / "out")
    monkeypatch.chdir(tmp_path)
    exec(re.search("```python\n(.*?)```", manual, re.DOTALL)[1], {})
    assert "Harbours, page 1" in capsys.readouterr().out
    page = np.asarray(Image.open("citation.png"))
    rows, columns = np.nonzero((page == (255, 0, 0)).all(axis=2))
    drawn = columns.min() / page.shape[1], rows.min() / page.shape[0]
    assert drawn == pytest.approx(LINE[:2], abs=0.005)


def test_a_workspace_of_the_release_is_exported_without_boxes(tmp_path):
    fixture = ROOT / "tests/fixtures/workspace-1-hybrid"
    out = shutil.copytree(fixture, tmp_path / "out")
    assert main.run(["export", str(out), "blocks", "chunks", "figures", "docling"]) == 0
    text = (fixture / "markdown/library/survey.md").read_text()
    assert (out / "markdown/library/survey.md").read_text() == text
    blocks = pd.read_parquet(out / "blocks.parquet")
    assert blocks.x0.isna().all() and set(blocks.page) == {1, 2, 3, 4, 5, 6}
    chunks = " ".join(pd.read_parquet(out / "chunks.parquet").text)
    assert re.findall(r"\w+", chunks) == re.findall(r"\w+", re.sub("<[^>]+>", " ", text))
    assert json.loads((out / "docling/library/survey.json").read_text())["tables"]
