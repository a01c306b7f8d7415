"""Another package's engine that uses a model gets servers, slots and retries."""

import asyncio
from importlib.metadata import EntryPoint, EntryPoints

import pytest

from pagemill.config import registry
from pagemill.plugins import BoundingBox, PageError, Reading, parse_blocks
from tests.support.command import pages
from tests.support.corpus import write_pdf
from tests.support.runs import convert, markdown
from tests.support.simulator import Reply, Simulator

HALVES = {"Top": BoundingBox(0, 0, 1, 0.5), "Bottom": BoundingBox(0, 0.5, 1, 1)}


class HalvesEngine:
    uses_model = True

    def __init__(self, setup):
        self.model = setup.model

    async def read(self, page):
        asked = (self.model.ask(page, name, region=half) for name, half in HALVES.items())
        texts = await asyncio.gather(*asked)
        if page.number == 3 or (page.number, page.attempt) == (2, 1):
            raise PageError("the halves do not meet")
        text = f"{' and '.join(texts)} of page {page.number}, attempt {page.attempt}."
        return Reading(blocks=parse_blocks(text), doubt="a guess" * (page.number == 4))


@pytest.fixture
def server(monkeypatch):
    def echo(page, attempt, body):
        return Reply(raw=body["messages"][0]["content"][0]["text"])

    installed = registry._entry_points
    own = EntryPoint("halves", f"{__name__}:HalvesEngine", "pagemill.engines")
    monkeypatch.setattr(
        registry, "_entry_points", lambda kind: EntryPoints([*installed(kind), own])
    )
    monkeypatch.setattr("tests.support.simulator.read_stamp", lambda image: None)
    with Simulator(model="echo", seconds=0.05, script=echo) as simulator:
        yield simulator


@pytest.mark.parametrize("slots", ["leased", "per-task"])
async def test_in_a_run(tmp_path, server, in_process, pagemill_home, slots):
    out, pdf = tmp_path / "out", write_pdf(tmp_path / f"{slots}.pdf", 1, 4)
    settings = {"engine": "halves", "server": server.url, "max_page_retries": 3}
    await convert(out, pdf, slots=slots, gpu_tag=f"halves-{slots}", gpu_limit=1, **settings)
    assert pages(out)[["status", "engine", "attempts", "reason"]].values.tolist() == [
        ["ok", "halves", 2, ""],
        ["ok", "halves", 4, ""],
        ["fallback", "text", 6, "the halves do not meet"],
        ["suspect", "halves", 2, "a guess"],
    ]
    assert "Top and Bottom of page 2, attempt 2." in markdown(out)[f"{slots}.md"]
    assert server.peak_in_flight == 1
    await convert(out, pdf, **settings)
    assert len(server.bodies) == 14


async def test_without_prefect(tmp_path, server, read):
    pdf = write_pdf(tmp_path / "1.pdf", 1, 4)
    document = await read(pdf, "2,4", engine="halves", server=server.url)
    assert document.page_texts[0] == "Top and Bottom of page 2, attempt 2."
    assert [(n, doubt.kind, doubt.reason) for n, doubt in document.doubts] == [
        (4, "engine", "a guess")
    ]
