"""What a model does wrong is retried, and then flagged; what it does right is kept whole."""

import random

import pypdf
import pypdfium2 as pdfium
import pytest
from markdown_it import MarkdownIt
from PIL import Image, ImageDraw

from pagemill import open_workspace
from pagemill.settings import Settings
from pagemill.workspace.checkpoints import Checkpoints
from pagemill.workspace.ledger import Ledger
from pagemill.workspace.store import Store
from tests.support.command import documents, pages, records
from tests.support.corpus import answer_text, page_text
from tests.support.reading import rows
from tests.support.runs import convert, markdown
from tests.support.simulator import Reply, Simulator


def scan(path, word="", specks=0):
    sheet = Image.new("L", (850, 1100), "white")
    pen, chance = ImageDraw.Draw(sheet), random.Random(1)
    pen.text((400, 500), word, font_size=11)
    pen.point([(chance.randrange(850), chance.randrange(1100)) for _ in range(specks)], fill=190)
    sheet.save(path, resolution=100)
    return path


@pytest.mark.parametrize("version", ["0.35.0", "0.11.0"], ids=["by server", "by client"])
async def test_a_loop_is_cut_and_retried_warmer_and_then_falls_back(workspace, pdf, version):
    temperatures = []

    def script(page, attempt, body):
        if page == (1, 2):
            temperatures.append(body["temperature"])
        loops = page == (1, 2) or (page, attempt) == ((1, 3), 1)
        return Reply(loop="and then once more, ") if loops else None

    with Simulator(script=script, version=version, seconds=0.1) as server:
        summary = await convert(workspace, pdf(), server=server.url, max_page_retries=4)
    table = pages(workspace)
    assert table[["status", "engine", "attempts"]].values.tolist() == [
        ["ok", "vlm", 1],
        ["fallback", "text", 4],
        ["ok", "vlm", 2],
    ]
    assert "repeated itself" in table.reason[1]
    assert temperatures == sorted(temperatures)
    assert temperatures[-1] > temperatures[0]
    assert any("repetition_detection" in body for body in server.bodies) == (version == "0.35.0")
    (record,) = records(workspace)
    assert record["text"][table.start[1] : table.end[1]].split() == page_text(1, 2).split()
    assert record["metadata"]["total-fallback-pages"] == 1
    assert (list(documents(workspace).status), summary.exit_code) == (["partial"], 3)


async def test_a_table_of_equal_rows_survives_the_servers_blunt_test(read, tmp_path, server):
    table = "<table>\n" + "<tr><td>none</td><td>0.00</td><td>0.00</td></tr>\n" * 60 + "</table>"
    server.script = lambda _, n, body: Reply(
        table, finish="repetition" if "repetition_detection" in body else "stop"
    )
    document = await read(scan(tmp_path / "table.png", "Ledger"), server=server.url)
    assert document.text == table


async def test_a_table_at_a_pages_end_does_not_swallow_the_next_page(read, pdf, server):
    table = "\n\n<table><tr><td>1</td></tr></table>"
    server.script = lambda page, *_: answer_text(*page) + table
    document = await read(pdf(pages=2), server=server.url)
    assert "<strong>Document 1 page 2" in MarkdownIt().render(document.text)


async def test_blank_pages_make_no_request(workspace, tmp_path, server):
    files = [
        scan(tmp_path / "white.pdf"),
        scan(tmp_path / "speckled.pdf", specks=1500),
        scan(tmp_path / "word.pdf", "Void"),
    ]
    summary = await convert(workspace, *files, server=server.url)
    assert list(pages(workspace).status) == ["blank", "blank", "ok"]
    assert list(documents(workspace).status) == ["empty", "empty", "done"]
    assert (len(server.bodies), len(records(workspace)), summary.exit_code) == (1, 1, 0)


@pytest.mark.parametrize("reply", [Reply(text=""), Reply(raw="")])
async def test_an_empty_answer_for_a_page_with_ink_is_never_blank(read, pdf, server, reply):
    server.script = lambda *_: reply
    document = await read(pdf(pages=1), server=server.url)
    (row,) = rows(document).itertuples()
    assert (row.status, row.attempts) == ("fallback", 3)
    assert "no text" in row.reason


def with_faults(page, attempt, body):
    right = answer_text(*page)
    short = right.rpartition("\n\n")[0]
    long = right + "\n\n" + " ".join(f"Ministers postponed vote {n} yesterday." for n in range(9))
    return {1: short, 2: long, 3: short if attempt == 1 else right}[page.page]


async def test_a_mended_answer_needs_no_second_request(workspace, pdf, server):
    server.script = with_faults
    await convert(workspace, pdf(), server=server.url)
    table = pages(workspace)
    assert table[["status", "attempts", "repairs"]].values.tolist() == [["ok", 1, 1]] * 3
    assert markdown(workspace)["1.md"] == "\n\n".join(answer_text(1, page) for page in (1, 2, 3))
    removed = open_workspace(workspace).repairs().query("after == ''")
    assert (list(removed.page), removed.before.iloc[0][:19]) == ([2], "Ministers postponed")
    assert '<del><bdi dir="ltr">Ministers postponed' in (workspace / "report.html").read_text()
    store = Store(str(workspace), Settings())
    kept = Checkpoints.load(store, documents(workspace).sha256[0], finished=True)
    ledger = Ledger(store)
    ledger.refresh()
    (entry,) = ledger.entries.values()
    assert "vote 8 yesterday" in kept.pages(entry.result.recipes)[2].reading.raw_answer


async def test_without_repair_a_faulty_answer_earns_one_more_try(workspace, pdf, server):
    server.script = with_faults
    summary = await convert(workspace, path := pdf(), server=server.url, no_repair=True)
    table = pages(workspace)
    assert list(table.status) == ["suspect", "suspect", "ok"]
    assert table[["attempts", "repairs"]].values.tolist() == [[2, 0]] * 3
    assert ("omits" in table.reason[0], "lacks" in table.reason[1]) == (True, True)
    assert summary.exit_code == 0
    await convert(workspace, path, server=server.url)
    assert len(server.bodies) == 6


async def test_half_an_answer_for_a_scan_is_suspect(workspace, pdf, tmp_path, server):
    with pdfium.PdfDocument(pdf(pages=2)) as document:
        first, second = (page.render(2).to_pil() for page in document)
    first.save(path := tmp_path / "scan.pdf", save_all=True, append_images=[second], resolution=144)
    server.script = lambda page, *_: answer_text(*page)[: 700 if page.page == 1 else None]
    await convert(workspace, path, server=server.url)
    table = pages(workspace)
    assert table[["status", "attempts"]].values.tolist() == [["suspect", 2], ["ok", 1]]


async def test_a_figure_keeps_its_description_and_loses_its_link(read, tmp_path, server):
    server.script = lambda *_: "![A map of the harbour](page_9000_9000_10_10.png)"
    document = await read(scan(tmp_path / "map.png", "Map"), server=server.url)
    assert "A map of the harbour" in document.text
    assert ".png" not in document.text


async def test_sideways_pages_are_read_and_their_turn_recorded(workspace, pdf, server):
    writer = pypdf.PdfWriter(clone_from=pdf(sideways=[2]))
    writer.pages[2].rotate(180)
    writer.write(path := pdf())
    await convert(workspace, path, server=server.url, max_page_retries=1)
    assert markdown(workspace)["1.md"] == "\n\n".join(answer_text(1, page) for page in (1, 2, 3))
    assert list(pages(workspace).rotation) == [0, 90, 180]
    assert records(workspace)[0]["attributes"]["rotation_correction"] == [0, 90, 180]


async def test_a_model_that_turns_a_page_for_ever_is_stopped(read, pdf, server):
    server.script = lambda *_: Reply(rotation=90)
    document = await read(pdf(pages=1), server=server.url)
    assert (list(rows(document).status), len(server.bodies)) == (["suspect"], 4)


async def test_an_answer_past_the_limit_is_cut(read, pdf, server):
    server.script = lambda *_: answer_text(1, 1) * 3
    document = await read(pdf(pages=1), server=server.url, max_answer_kb=2, max_page_retries=1)
    assert "--max-answer-kb" in rows(document).reason[0]


async def test_hybrid_routing_sends_only_what_needs_the_model(workspace, pdf, tmp_path, server):
    files = pdf(), scan(tmp_path / "scan.pdf", "Void")
    summary = await convert(workspace, *files, server=server.url, route="hybrid")
    assert list(pages(workspace).engine) == ["text"] * 3 + ["vlm"]
    assert summary.spared_pages == 3
    await convert(workspace, *files, server=server.url, route="all")
    await convert(workspace, *files, server=server.url, route="hybrid")
    assert list(pages(workspace).engine) == ["vlm"] * 4
    assert len(server.bodies) == 4
