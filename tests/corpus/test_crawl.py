"""From a crawl that a list names to a filtered data set, by the manual's recipe."""

import io
import json
import logging
import re
from pathlib import Path

import pandas as pd
from pypdf import PdfWriter

from tests.corpus.texts import ENGLISH, GERMAN
from tests.cpu.drawing import ORCHARD, Page
from tests.sources.making import write
from tests.support import command, runs
from tests.support.warc import crawl, response, revisit

MANUAL = Path(__file__).parents[2] / "docs/recipes.md"


def pdf(text, **metadata):
    page = Page().paragraph(72, 140, text)
    page.canvas.save()
    writer = PdfWriter(clone_from=io.BytesIO(page.file.getvalue()))
    writer.metadata = {f"/{key}": value for key, value in metadata.items()}
    writer.write(file := io.BytesIO())
    return file.getvalue()


async def test_a_crawl_becomes_a_data_set(tmp_path, monkeypatch, in_process, caplog):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.getLogger("pagemill.pipeline"), "handlers", [caplog.handler])
    first = pdf(ENGLISH, Author="Zoë Lee", CreationDate="D:20010203040506+01'00'")
    records = [
        response("https://example.org/", b"<html>", "text/html"),
        response("https://example.org/first", first),
        revisit("https://example.org/again", first),
        response("https://example.org/resaved", pdf(ENGLISH, CreationDate="soon")),
        response("https://example.org/german", pdf(GERMAN)),
        response("https://example.org/cut", pdf(ORCHARD), WARC_Truncated="length"),
    ]
    write("crawl/1.warc.gz", crawl(records, ".gz"))
    write("crawl/notes.md")
    write("list.csv", b"path,licence\ncrawl,unknown\n")
    await runs.convert("out", "list.csv")

    rows = command.documents(tmp_path / "out")
    assert list(rows.status) == [*["done"] * 4, "partial"]
    assert list(rows.language) == ["en", "en", "en", "de", "en"]
    assert list(rows.duplicate_of.fillna("")) == ["", rows.source[0], rows.source[0], "", ""]
    assert (rows.author[0], rows.created[0]) == ("Zoë Lee", pd.Timestamp("2001-02-03T03:05:06Z"))
    assert rows.created[2:].isna().all()
    assert "Passed over 1 file (1 .md): crawl/notes.md." in caplog.messages
    assert "Passed over 1 crawl record (1 text/html)." in caplog.messages

    recipe = MANUAL.read_text().partition("## A crawl")[2]
    exec(re.search("```python\n(.*?)```", recipe, re.DOTALL)[1], {})
    (kept,) = map(json.loads, Path("dataset.jsonl").read_text().splitlines())
    assert (kept["url"], kept["text"]) == ("https://example.org/first", ENGLISH)

    written = {path: path.stat().st_mtime_ns for path in tmp_path.glob("out/markdown/**/*.md")}
    write("list.csv", b"path,licence\ncrawl,CC0\n")
    await runs.convert("out", "list.csv")
    rows = command.documents(tmp_path / "out")
    assert (set(rows.licence), set(rows.run)) == ({"CC0"}, {2})
    assert {path: path.stat().st_mtime_ns for path in written} == written
