"""Inputs that are deleted or renamed, and what a run says that it changed."""

import asyncio
import json
import shutil

import pytest

import pagemill
from pagemill.cli.main import run as command
from pagemill.errors import ExitCode
from tests.support import runs
from tests.support.command import documents, pages, records
from tests.support.prefect_server import eventually
from tests.support.simulator import Reply


def changes(workspace, **which):
    rows = pagemill.open_workspace(workspace).changes(**which).itertuples()
    return {row.source.rpartition("/")[2]: row.change for row in rows}


def names(sources):
    return sorted({source.rpartition("/")[2] for source in sources})


def events(home, workspace):
    query = {"event": {"name": ["pagemill.workspace.changed"]}, "order": "ASC"}
    query["resource"] = {"id": [f"pagemill.workspace.{workspace}"]}
    found = home.api("POST", "/events/filter", {"filter": query})["events"]
    return [event["payload"] for event in found]


async def prune(workspace, *flags):
    return await asyncio.to_thread(command, ["prune", str(workspace), *map(str, flags)])


async def test_an_inbox_through_deletions_a_rename_and_an_unmounted_disk(
    workspace, pdf, server, pagemill_home, capsys
):
    files = [pdf(n, pages=1, sparse=True, name=f"{n}/{n}.pdf") for n in (1, 2, 3)]
    inbox = files[0].parents[1]
    (inbox / "bad.pdf").write_text("<html>")
    model = {"server": server.url}
    summary = await runs.convert(workspace, inbox, inbox / "typo", export=["docling"], **model)
    assert (summary.troubled, summary.changes["added"]) == (2, 3)

    (inbox / "bad.pdf").unlink()
    files[0].unlink()
    summary = await runs.convert(workspace, inbox, **model)
    assert (summary.problems, summary.gone, summary.documents["done"]) == ([], 2, 3)
    assert changes(workspace) == {}

    away = inbox.rename(inbox.with_name("away"))
    inbox.mkdir()
    assert await prune(workspace) == ExitCode.ATTENTION
    assert f"Kept 4 inputs, since {inbox} is empty" in capsys.readouterr().err
    inbox.rmdir()
    away.rename(inbox)
    assert await prune(workspace, "--dry-run") == 0
    assert "Would remove 2 inputs" in capsys.readouterr().out
    assert names(documents(workspace).source) == ["1.pdf", "2.pdf", "3.pdf", "bad.pdf"]
    assert await prune(workspace) == 0
    assert changes(workspace) == {"1.pdf": "removed"}

    files[1].rename(inbox / "two.pdf")
    pdf(4, pages=1, sparse=True, name="3/3.pdf")
    summary = await runs.convert(workspace, inbox, prune=True, **model)
    assert changes(workspace) == {"3.pdf": "changed", "two.pdf": "added", "2.pdf": "removed"}
    assert "1 added, 1 changed, 1 removed" in summary.describe_changes()
    assert list(server.answered.values()) == [1] * 4
    kept = ["3.pdf", "two.pdf"]
    assert names(documents(workspace).source) == names(pages(workspace).source) == kept
    assert names(each["metadata"]["Source-File"] for each in records(workspace)) == kept
    assert sorted(runs.markdown(workspace)) == ["3.md", "two.md"]
    assert sorted(p.stem for p in workspace.glob("docling/**/*.json")) == ["3", "two"]
    assert not list(workspace.glob("markdown/**/1"))
    assert "1.pdf" not in (workspace / "report.html").read_text()

    first, second = eventually(
        lambda: len(found := events(pagemill_home, workspace)) == 2 and found
    )
    assert (first["counts"]["added"], first["complete"]) == (3, True)
    assert names(second["removed"]) == ["1.pdf", "2.pdf"]
    assert changes(workspace, since=second["since"]).keys() == {"1.pdf", "2.pdf", *kept}

    assert len(list(workspace.glob("state/pages/*/*"))) == 4
    assert await prune(workspace, "--purge") == 0
    assert len(list(workspace.glob("state/pages/*/*"))) == 2
    assert len(pagemill.open_workspace(workspace).blocks()) > 0


@pytest.mark.parametrize("leaves_mount_point", [False, True])
async def test_a_disk_that_is_away_before_any_run_has_noted_it(
    workspace, pdf, server, tmp_path, leaves_mount_point
):
    layout = "stays.pdf", "deleted.pdf", "disk/a/1.pdf", "disk/b/2.pdf"
    _, deleted, first, _ = (pdf(n, pages=1, name=name) for n, name in enumerate(layout, 1))
    inbox, disk = deleted.parent, first.parents[1]
    await runs.convert(workspace, inbox, server=server.url)
    (workspace / "state/folders.json").unlink()  # format 1 has none
    deleted.unlink()
    away = disk.rename(tmp_path / "away")
    if leaves_mount_point:
        disk.mkdir()

    for _ in range(2):
        await runs.convert(workspace, inbox, prune=True, server=server.url)
        assert sorted(runs.markdown(workspace)) == ["1.md", "2.md", "stays.md"]

    away.replace(disk)
    await runs.convert(workspace, inbox, server=server.url)
    for folder in "a", "b":
        shutil.rmtree(disk / folder)
    await runs.convert(workspace, inbox, prune=True, server=server.url)
    assert sorted(runs.markdown(workspace)) == ["stays.md"]


async def test_the_tables_are_current_after_an_interrupt(workspace, pdf, server):
    server.script = lambda page, *_: Reply(hang=page.document == 2)
    inputs = pdf(1, pages=1), pdf(2, pages=1)
    running = asyncio.create_task(runs.convert(workspace, *inputs, server=server.url))

    def one_is_done():
        return (
            runs.markdown(workspace)
            and pagemill.open_workspace(workspace).summary().documents["done"]
        )

    await asyncio.to_thread(eventually, one_is_done)
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert list(documents(workspace).status) == ["done", "pending"]
    assert (len(records(workspace)), len(pages(workspace))) == (1, 1)
    assert changes(workspace) == {"1.pdf": "added"}
    assert json.loads((workspace / "state/changes.json").read_text())["announced"] == 0
