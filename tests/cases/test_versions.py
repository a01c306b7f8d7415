"""What an older version wrote stays until the user asks, and Dolma text equals the Markdown."""

import shutil
import sys

import pytest
from msgspec.structs import replace
from pypdf import PdfWriter

from pagemill import open_workspace
from pagemill.cli.summary import attention_lines
from pagemill.document import Reading, document, parse_blocks
from pagemill.errors import UsageError
from pagemill.settings import Settings
from pagemill.workspace.ledger import Ledger
from tests.support.command import documents, pages, records
from tests.support.corpus import answer_text
from tests.support.runs import convert, markdown, retry
from tests.support.simulator import Reply, Simulator


def assert_outputs_agree(workspace):
    assert [record["text"] for record in records(workspace)] == [
        (workspace / path).read_text() for path in documents(workspace).markdown
    ]


@pytest.fixture
def failing_page(server):
    server.script = lambda page, *_: Reply(finish="length") if page == (1, 2) else None
    return {"server": server.url, "max_page_retries": 1}


def release(monkeypatch, name, step=1):
    """Changes a version's number in every module that has it."""
    for module in [module for key, module in sys.modules.items() if key.startswith("pagemill.")]:
        if name in vars(module):
            monkeypatch.setattr(module, name, getattr(module, name) + step)


def release_an_assembly(monkeypatch):
    def shout(pages, keep_margins):
        readings = (page.reading for page in pages)
        return [replace(each, blocks=parse_blocks(each.text.upper())) for each in readings]

    monkeypatch.setattr(document, "settle_headings", shout)
    release(monkeypatch, "ASSEMBLY_VERSION")


async def test_older_cpu_pages_are_redone_on_request_and_no_model_is_asked(
    workspace, pdf, server, failing_page, monkeypatch
):
    await convert(workspace, pdf(1), pdf(2), **failing_page)
    before, sent = pages(workspace), len(server.bodies)
    release(monkeypatch, "CPU_VERSION")
    summary = await convert(workspace, **failing_page)
    assert summary.outdated_documents == 1
    assert attention_lines(summary, "out", Settings())[-1].endswith("retry out --outdated")

    assert (await retry(workspace, outdated=True)).outdated_documents == 0
    assert len(server.bodies) == sent
    assert pages(workspace).equals(before), "the page must stay a fallback, with its reason"


async def test_an_older_repair_is_redone_on_request_with_no_server(workspace, pdf, monkeypatch):
    with Simulator() as server:
        await convert(workspace, pdf(), server=server.url)
    before = markdown(workspace)
    release(monkeypatch, "REPAIR_VERSION")
    assert open_workspace(workspace).summary().outdated_documents == 1
    summary = await retry(workspace, outdated=True)
    assert (summary.outdated_documents, summary.changes["changed"]) == (0, 0)
    assert markdown(workspace) == before


async def test_a_document_keeps_its_assembly_until_the_user_asks(workspace, pdf, monkeypatch):
    await convert(workspace, first := pdf(1), changed := pdf(2))
    old = markdown(workspace)
    release_an_assembly(monkeypatch)
    first.touch()
    assert (await convert(workspace, first, pdf(3))).outdated_documents == 2
    assert [text.isupper() for _, text in sorted(markdown(workspace).items())] == [0, 0, 1]
    assert_outputs_agree(workspace)

    pdf(4, name=changed.name)
    assert (await retry(workspace, outdated=True)).outdated_documents == 1
    assert markdown(workspace)["1.md"] == old["1.md"].upper()
    assert markdown(workspace)["2.md"] == old["2.md"], "a changed file is for `convert` to read"
    assert set(documents(workspace).status) == {"done"}
    assert_outputs_agree(workspace)


async def test_an_older_document_gains_its_bookmarks_and_no_model_is_asked(
    workspace, pdf, server, monkeypatch
):
    writer = PdfWriter(clone_from=(path := pdf(1, pages=2)))
    first = writer.add_outline_item(title="Document 1 page 1", page_number=0)
    writer.add_outline_item(title="Document 1 page 2", page_number=1, parent=first)
    writer.write(path)
    with monkeypatch.context() as older:
        release(older, "ASSEMBLY_VERSION", -1)
        older.setattr(Reading, "as_printed", lambda *_: ())
        await convert(workspace, path, server=server.url)
    assert "#" not in markdown(workspace)["1.md"]
    await retry(workspace, outdated=True)
    headings = [line for line in markdown(workspace)["1.md"].splitlines() if line[:1] == "#"]
    assert headings == ["# Document 1 page 1", "## Document 1 page 2"]
    assert len(server.bodies) == 2
    assert_outputs_agree(workspace)


async def test_outdated_and_suspect_do_not_go_together(workspace):
    with pytest.raises(UsageError, match="one at a time"):
        await retry(workspace, outdated=True, suspect=True)


async def test_a_page_retried_under_a_new_name_reaches_the_old_names_outputs(
    workspace, pdf, server, failing_page, monkeypatch
):
    monkeypatch.setattr("pagemill.pipeline.aggregate.SHARD_DOCUMENTS", 1)
    await convert(workspace, old := pdf(), **failing_page)
    await convert(workspace, shutil.move(old, old.with_name("new.pdf")), **failing_page)
    server.script = None
    assert (await retry(workspace)).exit_code == 0
    whole = "\n\n".join(answer_text(1, page) for page in (1, 2, 3))
    assert markdown(workspace) == {"1.md": whole, "new.md": whole}
    assert list(documents(workspace).status) == ["done", "done"]
    assert_outputs_agree(workspace)


class Killed(Exception):
    pass


async def test_a_retry_that_dies_before_its_entry_is_caught_up(
    workspace, pdf, server, failing_page, monkeypatch
):
    def die(*_):
        raise Killed

    await convert(workspace, pdf(), **failing_page)
    server.script = None
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Ledger, "record", die)
        await retry(workspace)
    assert (await convert(workspace, server=server.url)).exit_code == 0
    assert answer_text(1, 2) in records(workspace)[0]["text"]
    assert_outputs_agree(workspace)
