"""What pruning must keep, and what it must not."""

import json

import pytest
from msgspec.structs import replace

import pagemill
from pagemill.cli.main import run as command
from pagemill.errors import ExitCode
from pagemill.pdf.handle import Attachment, Contents
from pagemill.pipeline.intake import Intake
from pagemill.pipeline.prune import survey
from pagemill.sources.portfolios import documents_of
from pagemill.workspace.checkpoints import Checkpoints
from pagemill.workspace.ledger import Result
from tests.olmocr.test_adoption import files_of, lay_out, record
from tests.support.stored import holding, pages_of, store


def read(name):
    return pages_of(f"The text of {name}.")


def convert(workspace, *inputs, **settings):
    store(workspace, inputs, read, **settings)
    names = pagemill.open_workspace(workspace).documents().source
    return [name.rpartition("/")[2] for name in names]


def prunable(workspace):
    gone = holding(workspace, lambda run: survey(run, run.ledger.in_order()).gone)
    return [entry.name.rpartition("/")[2] for entry in gone]


@pytest.fixture
def workspace(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def inbox(tmp_path):
    (folder := tmp_path / "in").mkdir()
    (folder / "a.pdf").write_text("%PDF a")
    return folder


@pytest.mark.parametrize("leaves_mount_point", [False, True])
def test_a_folder_is_away_at_the_first_run_that_notes_folders(workspace, inbox, leaves_mount_point):
    convert(workspace, inbox)
    (workspace / "state/folders.json").unlink()  # format 1 has none
    inbox.rename(inbox.with_name("away"))
    if leaves_mount_point:
        inbox.mkdir()
    assert "a.pdf" in convert(workspace, inbox, prune=True)
    assert "a.pdf" not in prunable(workspace)


def test_a_mount_is_noted_above_files_that_have_not_changed(workspace, inbox, monkeypatch):
    (disk := inbox / "disk").mkdir()
    (disk / "b.pdf").write_text("%PDF b")
    convert(workspace, inbox)
    with monkeypatch.context() as patch:
        patch.setattr("os.path.ismount", lambda folder: folder == str(disk))
        convert(workspace, inbox)
    (disk / "b.pdf").unlink()
    assert prunable(workspace) == []


def test_the_folder_that_a_list_lies_in_vouches_for_none_below_it(workspace, inbox):
    (listing := inbox.with_name("all.txt")).write_text(f"{inbox / 'a.pdf'}\n")
    convert(workspace, listing)
    inbox.rename(inbox.with_name("away"))
    assert prunable(workspace) == []


@pytest.mark.parametrize("name", ["in/a.pdf", "*/*.pdf"])
def test_the_last_file_of_a_folder_is_deleted(workspace, inbox, name):
    convert(workspace, inbox.parent / name)
    (inbox / "a.pdf").unlink()
    assert prunable(workspace) == ["a.pdf"]


def test_a_renamed_file_keeps_checkpoints_that_were_set_aside_long_ago(workspace, inbox):
    convert(workspace, inbox)
    (checkpoints,) = workspace.glob("state/pages/*/*")
    # As an earlier rename leaves it, or a retry that changed the text.
    (workspace / "state/orphans.json").write_text(json.dumps({checkpoints.name: 0}))
    (inbox / "a.pdf").rename(inbox / "b.pdf")
    holding(workspace, lambda run: run.discover([str(inbox)]), prune=True)
    assert list(checkpoints.glob("*.seg"))


def open_portfolio(workspace, inbox, *names):
    """A run that finds these documents in a.pdf, and is stopped before it reads them."""

    def work(run):
        (location,) = run.discover([str(inbox)])
        portfolio = run.ledger.entries[location]
        contents = Contents([Attachment(name, 1) for name in names], has_own_pages=False)
        intake = Intake(run.ledger, run.number, filtering=False)
        run.record(intake.changes(documents_of(portfolio.source, contents)))
        run.record([replace(portfolio, forgotten=True)])

    holding(workspace, work)


def test_a_portfolio_loses_a_document_and_then_becomes_an_ordinary_pdf(workspace, inbox):
    open_portfolio(workspace, inbox, "x.pdf", "y.pdf")
    (inbox / "a.pdf").write_text("%PDF with y")
    open_portfolio(workspace, inbox, "y.pdf")
    assert prunable(workspace) == ["a.pdf::x.pdf"]

    def read_as_ordinary(run):
        (location,) = run.discover([str(inbox)])
        run.record([replace(run.ledger.entries[location], status="empty")])

    (inbox / "a.pdf").write_text("%PDF with no documents")
    holding(workspace, read_as_ordinary)
    assert prunable(workspace) == ["a.pdf::x.pdf", "a.pdf::y.pdf"]


def test_a_portfolio_is_half_read_when_its_disk_goes_away(workspace, inbox):
    open_portfolio(workspace, inbox, "x.pdf", "y.pdf")
    holding(workspace, lambda run: run.record([replace(run.ledger.in_order()[0], status="empty")]))
    inbox.rename(inbox.with_name("away"))
    holding(workspace, lambda run: run.discover([]))
    assert prunable(workspace) == []


def prune(workspace, *flags):
    return command(["prune", str(workspace), *flags])


def files_with(workspace, text):
    files = (path for path in workspace.rglob("*") if path.is_file())
    return [str(path.relative_to(workspace)) for path in files if text in path.read_bytes()]


@pytest.mark.parametrize("fails_first", [False, True])
def test_a_purge_leaves_no_page_of_a_half_read_file(workspace, inbox, fails_first):
    def read_half(run):
        run.discover([str(inbox)])
        started = Result(content="ab" * 32, recipes=("given",), pages=2)
        run.record([replace(run.ledger.in_order()[0], started=started)])
        Checkpoints(run.store, started.content).add(*pages_of("A secret."))

    holding(workspace, read_half)
    (inbox / "a.pdf").unlink()
    if fails_first:
        holding(workspace, lambda run: run.discover([]))
    assert files_with(workspace, b"secret")
    assert prune(workspace, "--purge") == 0
    assert files_with(workspace, b"secret") == []


def test_a_purge_takes_a_document_out_of_olmocr_s_own_files(workspace, inbox):
    (inbox / "b.pdf").write_text("%PDF b")
    paths = [str(inbox / name) for name in ("a.pdf", "b.pdf")]
    records = [record(paths[0], ["A secret."]), record(paths[1], ["This stays."])]
    edited = {f"markdown{inbox}/a.md": b"A secret, corrected."}
    lay_out(workspace, files_of((paths, records)) | edited)
    holding(workspace, lambda run: run.discover([str(inbox)]))
    (inbox / "a.pdf").unlink()
    assert prune(workspace) == 0
    assert (
        len([name for name in files_with(workspace, b"secret") if name.startswith("olmocr/")]) == 2
    )
    assert prune(workspace, "--purge") == 0
    assert files_with(workspace, b"secret") == []
    (kept,) = workspace.glob("olmocr/results/*")
    assert json.loads(kept.read_text()) == records[1]


@pytest.mark.parametrize("name", ["", "s3://"])
def test_an_unset_variable_vouches_for_nothing(workspace, inbox, name, monkeypatch):
    convert(workspace, inbox)
    inbox.rename(inbox.with_name("away"))
    monkeypatch.chdir(inbox.parent)
    assert prune(workspace, "--deleted", name) == ExitCode.USAGE
    assert list(workspace.glob("markdown/**/a.md"))


def test_a_portfolio_that_is_cut_short_keeps_its_documents(workspace, inbox):
    def read_as_truncated(run):
        (location,) = run.discover([str(inbox)])
        reason = "the PDF is truncated, so pages may be missing"
        run.record([replace(run.ledger.entries[location], status="partial", reason=reason)])

    open_portfolio(workspace, inbox, "x.pdf")
    (inbox / "a.pdf").write_text("%PDF, half copied")
    holding(workspace, read_as_truncated)
    assert prunable(workspace) == []
