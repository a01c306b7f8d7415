"""A second run does only what the first left, or what has changed since."""

import json
import logging
import shutil

import pypdf
import pytest

from pagemill.errors import ServerUnavailable, SetupError, UsageError, WorkspaceError
from pagemill.pipeline import aggregate
from pagemill.workspace.version import FORMAT
from tests.support.command import documents, pages, records
from tests.support.corpus import answer_text
from tests.support.runs import convert, markdown, retry
from tests.support.simulator import Reply, Simulator

OTHER = "lightonai/LightOnOCR-2-1B"


def whole(document, count=3):
    return "\n\n".join(answer_text(document, page) for page in range(1, count + 1))


def stamps(workspace, pattern):
    return {path: path.stat().st_ino for path in workspace.glob(pattern)}


async def test_a_growing_folder_costs_only_what_is_new(workspace, pdf, server, monkeypatch):
    monkeypatch.setattr(aggregate, "SHARD_DOCUMENTS", 2)
    for number in (1, 2, 3):
        folder = pdf(number).parent
    await convert(workspace, folder, server=server.url)
    before = stamps(workspace, "[mrdp]*/**/*.*")
    await convert(workspace, folder, server=server.url)
    assert stamps(workspace, "[mrdp]*/**/*.*") == before

    pdf(4), pdf(5, name="3.pdf")
    await convert(workspace, folder, server=server.url)
    after = stamps(workspace, "[mrdp]*/**/*.*")
    changed = {path.name for path in after if after[path] != before.get(path)}
    assert changed == {"3.md", "4.md", "output_000001.jsonl", "part-000001.parquet"}
    assert [record["text"] for record in records(workspace)] == list(map(whole, (1, 2, 5, 4)))
    assert len(server.bodies) == 15


async def test_another_spelling_a_touch_or_a_move_costs_nothing(
    workspace, pdf, server, monkeypatch
):
    path = pdf()
    await convert(workspace, path, server=server.url)
    monkeypatch.chdir(path.parent)
    path.touch()
    await convert(workspace, "../in/./1.pdf", "1.pdf", server=server.url)
    path.unlink()
    moved = shutil.move(workspace, workspace.with_name("moved"))
    assert (await convert(moved, server=server.url)).exit_code == 0
    assert (len(records(moved)), len(server.bodies)) == (1, 3)


async def test_a_new_model_says_what_it_redoes_and_keeps_the_old_text_meanwhile(
    workspace, pdf, server, caplog
):
    caplog.set_level(logging.INFO, "pagemill")
    await convert(workspace, path := pdf(), server=server.url)
    with Simulator(model=OTHER, script=lambda *_: Reply(status=500)) as other:
        with pytest.raises(ServerUnavailable):
            await convert(workspace, path, server=other.url, max_server_ready_timeout=0.5)
        assert "Redoing 1 document (3 pages)" in caplog.text
        assert [record["text"] for record in records(workspace)] == [whole(1)]
        assert markdown(workspace) == {"1.md": whole(1)}

        other.script = lambda page, *_: answer_text(*page).replace("**", "__")
        await convert(workspace, path, server=other.url)
    assert [record["text"] for record in records(workspace)] == [whole(1).replace("**", "__")]
    await convert(workspace, path, server=server.url)
    assert (markdown(workspace), len(server.bodies)) == ({"1.md": whole(1)}, 3)


async def test_a_forgotten_server_flag_does_not_undo_the_models_work(
    workspace, pdf, server, monkeypatch
):
    await convert(workspace, path := pdf(), server=server.url)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    await convert(workspace, path, pdf(2), engine="auto")
    assert list(pages(workspace).engine) == ["vlm"] * 3 + ["text"] * 3


async def test_nor_does_it_finish_the_models_work_on_the_cpu(workspace, pdf, server, monkeypatch):
    await convert(workspace, pdf(), server=server.url, max_pages=2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(UsageError, match="Give --server"):
        await convert(workspace, engine="auto")
    assert list(documents(workspace).status) == ["pending"]


@pytest.mark.parametrize("name", ["report.html", "markdown/in/1.md", "results/mine.jsonl", ""])
async def test_a_folder_with_somebodys_files_is_not_taken_over(workspace, pdf, name):
    (workspace / name).parent.mkdir(parents=True, exist_ok=True)
    (workspace / name).write_text("mine")
    with pytest.raises(UsageError, match="workspace"):
        await convert(workspace, pdf())
    assert (workspace / name).read_text() == "mine"


async def test_nothing_new_needs_no_server(workspace, pdf):
    with Simulator() as server:
        await convert(workspace, path := pdf(), server=server.url)
    assert (await convert(workspace, path, server=server.url)).exit_code == 0


@pytest.mark.parametrize("another_model", [False, True])
async def test_retry_sends_one_request_and_merges_it_everywhere(
    workspace, pdf, server, another_model
):
    server.script = lambda page, *_: Reply(finish="length") if page == (1, 2) else None
    await convert(workspace, pdf(1), pdf(2), server=server.url, max_page_retries=1)
    server.script = None
    server.bodies.clear()
    with Simulator(model=OTHER) as other:
        summary = await retry(workspace, **({"server": other.url} if another_model else {}))
        await convert(workspace, server=server.url)
    assert (len(server.bodies), len(other.bodies)) == ((0, 1) if another_model else (1, 0))
    assert summary.exit_code == 0
    assert markdown(workspace)["1.md"] == records(workspace)[0]["text"] == whole(1)
    assert list(documents(workspace).status) == ["done", "done"]
    assert set(pages(workspace).status) == {"ok"}
    assert (pages(workspace).model[1] == OTHER) == another_model


async def test_suspect_pages_are_retried_only_on_request(workspace, pdf, server):
    server.script = lambda page, *_: answer_text(1, 1)[:400] if page == (1, 1) else None
    await convert(workspace, pdf(), server=server.url, no_repair=True)
    server.script = None
    assert (await retry(workspace)).pages["suspect"] == 1
    assert (await retry(workspace, suspect=True)).pages["suspect"] == 0
    assert list(server.requests.values()) == [3, 1, 1]


async def test_retry_takes_up_an_input_that_has_turned_up(workspace, pdf, tmp_path, server):
    assert (await convert(workspace, tmp_path / "in/1.pdf", server=server.url)).exit_code == 3
    pdf()
    assert (await retry(workspace)).exit_code == 0
    await convert(workspace, server=server.url)
    assert (markdown(workspace), len(server.bodies)) == ({"1.md": whole(1)}, 3)


async def test_a_mistyped_input_keeps_its_row_but_does_not_fail_later_runs(workspace, pdf):
    path = pdf()
    assert (await convert(workspace, path.with_name("typo.pdf"))).exit_code == 3
    assert (await convert(workspace, path)).exit_code == 0
    assert list(documents(workspace).status) == ["failed", "done"]


async def test_a_pattern_loses_its_row_once_it_matches(workspace, pdf, tmp_path):
    assert (await convert(workspace, tmp_path / "in/*.pdf")).exit_code == 3
    pdf()
    for _ in range(2):
        await convert(workspace, tmp_path / "in/*.pdf")
        assert list(documents(workspace).status) == ["done"]


async def test_a_torn_tail_costs_its_one_page(workspace, pdf, server):
    await convert(workspace, pdf(pages=6), server=server.url, max_pages=4)
    (segment,) = workspace.glob("state/pages/*/*/*.seg")
    segment.write_bytes(segment.read_bytes()[:-20])
    await convert(workspace, server=server.url)
    assert (markdown(workspace), len(server.bodies)) == ({"1.md": whole(1, 6)}, 7)


async def test_deleted_outputs_come_back_and_a_rotten_checkpoint_is_redone(workspace, pdf, server):
    await convert(workspace, pdf(), server=server.url)
    shutil.rmtree(workspace / "results")
    (segment,) = workspace.glob("state/pages/*/*/pages.seg")
    segment.write_bytes(segment.read_bytes().replace(b"page 2", b"page 9"))
    assert (await convert(workspace, server=server.url)).exit_code == 1
    assert (await convert(workspace, server=server.url)).exit_code == 0
    assert ([record["text"] for record in records(workspace)], len(server.bodies)) == (
        [whole(1)],
        4,
    )


async def test_the_error_rate_keeps_a_document_out_of_results_only(workspace, pdf, server):
    server.script = lambda page, *_: Reply(finish="length") if page == (1, 2) else None
    settings = {"server": server.url, "max_page_retries": 1}
    await convert(workspace, pdf(), max_page_error_rate=0.004, **settings)
    assert (len(records(workspace)), len(pages(workspace)), len(markdown(workspace))) == (0, 3, 1)
    await convert(workspace, max_page_error_rate=0.5, **settings)
    assert len(records(workspace)) == 1


async def test_a_newer_format_is_refused_untouched(workspace, pdf):
    workspace.mkdir()
    (workspace / "workspace.json").write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(WorkspaceError, match=rf"format {FORMAT + 1}.*Upgrade"):
        await convert(workspace, pdf())
    assert [path.name for path in workspace.iterdir()] == ["workspace.json"]


async def test_servers_with_different_models_are_refused(workspace, pdf):
    with Simulator(model=OTHER) as one, Simulator() as two, pytest.raises(SetupError, match=OTHER):
        await convert(workspace, pdf(pages=30), server=[one.url, two.url])


async def test_long_pages_are_not_left_for_the_end(workspace, pdf, server):
    writer = pypdf.PdfWriter(clone_from=pdf(1, pages=30, sparse=True))
    writer.append(pdf(2, pages=1))
    writer.write(path := pdf(3))
    await convert(workspace, path, server=server.url, max_concurrent_requests=1)
    assert next(iter(server.requests)) == (2, 1)
