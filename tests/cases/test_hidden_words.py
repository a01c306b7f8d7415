"""A word that a reader cannot see is nowhere in what a run leaves, whichever engine reads it."""

import io
import json
import os
import random
import re

import pandas as pd
import pypdfium2 as pdfium
import pytest
from PIL import Image

from pagemill.settings import Settings
from pagemill.viewer.rendering import address_of
from pagemill.workspace.ledger import Ledger
from pagemill.workspace.store import Store
from tests.cpu.hiding import EVERY_WAY, HEIGHT, PARTS, SECRET, Hiding
from tests.support.corpus import PageId, Stamp
from tests.support.runs import convert, markdown
from tests.viewer.running import viewer

SEED = int(os.environ.get("HIDING_SEED", "20"))
EXPORTS = ("blocks", "chunks", "docling", "figures", "pdf")
WIDTHS = range(400, 600, 4)  # by which the simulated model knows a page


def draw_hidings(engine):
    """Every way once, each in a random part of its page, and every part at least once."""
    chance = random.Random(f"{SEED}/{engine}")
    parts = chance.sample([*PARTS] * 3, len(EVERY_WAY))
    return [
        Hiding(way, part, scan, width)
        for (way, scan), part, width in zip(EVERY_WAY, parts, WIDTHS, strict=False)
    ]


def text_in(path):
    if path.suffix == ".parquet":
        return pd.read_parquet(path).to_json(date_format="iso")
    return path.read_bytes().decode(errors="replace")


def is_black(image, hiding):
    scale = image.height / HEIGHT
    x0, y0, x1, y1 = (edge * scale for edge in hiding.rect)
    return image.convert("L").crop((x0 + 2, y0 + 2, x1 - 2, y1 - 2)).getextrema()[1] < 40


def words_of(text):
    return set(re.findall(r"\w+", re.sub(r"<[^<>]*>", " ", text)))


@pytest.mark.parametrize("engine", ["cpu", "vlm", "hybrid"])
async def test_a_hidden_word_is_nowhere_and_the_visible_words_stay(
    engine, tmp_path, workspace, server, pagemill_home, monkeypatch, caplog
):
    hidings, sent = draw_hidings(engine), {}
    (inbox := tmp_path / "in").mkdir()
    for number, hiding in enumerate(hidings):
        (inbox / f"{number:02}.pdf").write_bytes(hiding.pdf())

    def recognise(data):
        image = Image.open(io.BytesIO(data))
        number = round((image.width / image.height * HEIGHT - WIDTHS.start) / WIDTHS.step)
        if number < 0:  # the test page, which follows two equal answers
            return None
        sent[number] = image
        return Stamp(PageId(number, 1), sparse=False, turn=0)

    monkeypatch.setattr("tests.support.simulator.read_stamp", recognise)
    server.script = lambda page, *_: page and hidings[page.document].answer
    route = {"cpu": {}, "vlm": {"server": server.url}}
    route["hybrid"] = route["vlm"] | {"route": "hybrid"}
    await convert(
        workspace, inbox, export=EXPORTS[:3] if engine == "hybrid" else EXPORTS, **route[engine]
    )

    left = {path: text_in(path) for path in workspace.rglob("*") if path.is_file()}
    searched = {path.relative_to(workspace).parts[0] for path in left if "dredging" in left[path]}
    assert searched >= {"markdown", "blocks.parquet", "docling", "state"}
    assert [p for p, text in left.items() if SECRET[1:] in text and p.suffix != ".pdf"] == []
    for path in workspace.glob("pdf/**/*.pdf"):
        is_untouched = path.read_bytes() == (inbox / path.name).read_bytes()
        assert is_untouched == (not hidings[int(path.stem)].scan)
        copied = pdfium.PdfDocument(path)[0].get_textpage().get_text_range()
        assert "dredging" in copied and (is_untouched or SECRET[1:] not in copied)

    store = Store(str(workspace), Settings())
    (ledger := Ledger(store)).refresh()
    with viewer(store) as visitor:
        shown = [visitor.get(address_of(entry, 1)).text for entry in ledger.in_order()]
    assert all("dredging" in page and SECRET[1:] not in page for page in shown)

    kinds = "logs", "flow_runs", "task_runs", "artifacts"
    held = json.dumps([pagemill_home.api("POST", f"/{kind}/filter", {}) for kind in kinds])
    assert "convert" in held
    assert SECRET[1:] not in held + caplog.text

    texts = [text for _, text in sorted(markdown(workspace).items())]
    blocks = pd.read_parquet(workspace / "blocks.parquet").groupby("source").text.agg(" ".join)
    for number, (hiding, text, whole) in enumerate(zip(hidings, texts, blocks, strict=True)):
        visible = words_of(hiding.answer)
        if number not in sent or hiding.scan != "bare":  # else its margins are nobody's to read
            visible |= words_of(" ".join(word for part in PARTS.values() for word in part[4:]))
        assert words_of(whole) - {"Redacted"} == visible, hiding
        if hiding.part in ("heading", "body"):
            assert text.count("[Redacted]") == hiding.is_bar, hiding
        if number in sent and hiding.way == "redaction mark":
            assert is_black(sent[number], hiding)
    assert bool(sent) == (engine != "cpu")
