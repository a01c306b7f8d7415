"""Every export, over every kind of inline markup, in every kind of block that can have it."""

import json
import os
import re
import subprocess
from typing import NamedTuple

import pandas as pd
import pypdfium2 as pdfium
import pytest
from PIL import Image

import pagemill
from pagemill.cli import main
from pagemill.config import registry
from pagemill.document import Block
from pagemill.document.inline import parse_inline, to_text
from tests.support.stored import pages_of, store

URL = "https://example.org/a"


class Markup(NamedTuple):
    markdown: str
    html: str
    plain: str  # where an export has only text
    runs: list = ()  # in docling's format, if it has a way to say it


KINDS = [
    Markup("10<sup>4.5</sup> m", "10<sup>4.5</sup> m", "10^4.5 m"),
    Markup("10<sup>-12</sup> s", "10<sup>-12</sup> s", "10⁻¹² s"),
    Markup("2<sup>n + 1</sup>", "2<sup>n + 1</sup>", "2^(n + 1)"),
    Markup("x<sub>i</sub>y H<sub>2</sub>O", "x<sub>i</sub>y H<sub>2</sub>O", "x_(i)y H₂O"),
    Markup("paid 100[^2]", "paid 100<sup>2</sup>", "paid 100²"),
    Markup("one<br>two", "one<br/>two", "one\ntwo"),
    Markup(r"5 \* 3 \* 2 &lt; R&amp;D", "5 * 3 * 2 &lt; R&amp;D", "5 * 3 * 2 < R&D"),
    Markup("a List<String> b", "a List<String> b", "a List<String> b"),
    Markup(
        "shall ~~not~~ pay",
        "shall <del>not</del> pay",
        "shall ~~not~~ pay",
        ["shall ", ("not", "strikethrough"), " pay"],
    ),
    Markup("<s>void</s>", "<strike>void</strike>", "~~void~~", [("void", "strikethrough")]),
    Markup(
        "**3**.5 ***big*** <u>ships</u>",
        "<b>3</b>.5 <em><strong>big</strong></em> <u>ships</u>",
        "3.5 big ships",
        [("3", "bold"), ".5 ", ("big", "bold", "italic"), " ", ("ships", "underline")],
    ),
    Markup(f"see [it]({URL})", f'see <a href="{URL}">it</a>', "see it", ["see ", ("it", URL)]),
    Markup("run `a*b*c`", "run <code>a*b*c</code>", "run a*b*c", ["run ", ("a*b*c", "code")]),
    Markup(r"so \(a*b*c < d_1\)", r"so \(a*b*c &lt; d_1\)", "so $a*b*c < d_1$"),
]


def blocks_of(markup):
    return [
        Block("heading", markup.markdown, level=1),
        Block("paragraph", markup.markdown),
        Block("list_item", markup.markdown, level=1, marker="- "),
        Block("caption", markup.markdown),
        Block("table", f"<table>\n<tr><td>{markup.html}</td></tr>\n</table>"),
        Block("footnote", markup.markdown),
    ]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("markup")
    Image.new("L", (96, 128), 255).save(folder / "a.webp")
    blocks = [block for markup in KINDS for block in blocks_of(markup)]
    store(folder / "out", [folder / "a.webp"], lambda _: pages_of(blocks, layer="no text layer"))
    kinds = registry.installed("exporter")
    assert main.run(["export", str(folder / "out"), *kinds, "--processes=1"]) == 0
    return folder / "out"


def test_the_exports_of_markdown_keep_it_as_it_is(out):
    written = [block.text for markup in KINDS for block in blocks_of(markup)]
    assert list(pd.read_parquet(out / "blocks.parquet").text) == written
    record = json.loads(next(out.glob("results/*.jsonl")).read_text())
    assert [block for block in written if block not in record["text"]] == []
    chunks = "\n".join(pd.read_parquet(out / "chunks.parquet").text)
    assert [x for x in written if x not in chunks and not x.startswith("<table")] == []
    cells = re.findall(r"^\|(.*)\|\n\|-\|", chunks, re.MULTILINE)
    assert [to_text(parse_inline(x)).split() for x in cells] == [x.plain.split() for x in KINDS]


def test_sections_and_tables_keep_the_meaning_in_plain_text(out):
    plain = [" ".join(markup.plain.split()) for markup in KINDS]
    assert [section[-1] for section in pd.read_parquet(out / "chunks.parquet").section] == plain
    blocks = pd.read_parquet(out / "blocks.parquet")
    assert [section[-1] for section in blocks[blocks.kind == "table"].section] == plain
    tables = pagemill.open_workspace(out).tables(blocks.source[0])
    assert [table.iloc[0, 0] for table in tables] == plain


def test_the_searchable_pdf_keeps_the_meaning(out):
    page = pdfium.PdfDocument(next(out.glob("pdf/**/a.pdf")))[0]
    expected = [word for m in KINDS for _ in blocks_of(m) for word in m.plain.split()]
    assert page.get_textpage().get_text_range().split() == expected


def test_doclings_format_keeps_the_meaning(out):
    document = json.loads(next(out.glob("docling/**/a.json")).read_text())

    def resolve(reference):
        _, kind, index = reference["$ref"].split("/")
        return document[kind][int(index)]

    def runs(item):
        if "ref" in item:
            return runs(resolve(item["ref"]))
        if not item.get("text"):
            return [run for child in item["children"] for run in runs(resolve(child))]
        marks = [*item.get("formatting", ()), item.get("hyperlink")]
        marks = [*filter(None, marks), *{item.get("label")} & {"code"}]
        return [(item["text"], *marks) if marks else item["text"]]

    labels = ("section_header", "list_item", "caption", "footnote")
    found = {label: [runs(t) for t in document["texts"] if t["label"] == label] for label in labels}
    body = map(resolve, document["body"]["children"])
    found["text"] = [runs(item) for item in body if item["label"] == "text"]
    expected = [markup.runs or [markup.plain] for markup in KINDS]
    assert found == dict.fromkeys(found, expected)
    cells = [runs(table["data"]["table_cells"][0]) for table in document["tables"]]
    assert cells == [markup.runs or [" ".join(markup.plain.split())] for markup in KINDS]


def test_a_webp_has_a_type_that_docling_knows(out):
    origin = json.loads(next(out.glob("docling/**/a.json")).read_text())["origin"]
    assert (origin["mimetype"], origin["filename"]) == ("application/octet-stream", "a.webp")


@pytest.mark.skipif("DOCLING_PYTHON" not in os.environ, reason="DOCLING_PYTHON is not set")
def test_docling_core_loads_it_and_writes_the_markup_again(out):
    script = (
        "import sys; from docling_core.types.doc import DoclingDocument as D; "
        "print(D.load_from_json(sys.argv[1]).export_to_markdown())"
    )
    command = [
        os.environ["DOCLING_PYTHON"],
        "-c",
        script,
        next(out.glob("docling/**/a.json")),
    ]
    markdown = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for text in "10^4.5 m", "shall ~~not~~ pay", "**3**.5", f"see [it]({URL})", "run `a*b*c`":
        assert markdown.count(text) == len(blocks_of(KINDS[0])), text
