"""Workspaces whose pages are given and not read, for tests of what comes after the reading."""

import tempfile
from pathlib import Path

from msgspec.structs import replace

from pagemill.config.credentials import Credentials
from pagemill.document import ASSEMBLY_VERSION, Page, Reading, parse_blocks
from pagemill.exporters.markdown import write_markdown
from pagemill.pipeline.aggregate import aggregate
from pagemill.pipeline.coordinator import open_run, while_holding
from pagemill.settings import Settings
from pagemill.sources import Fetcher
from pagemill.workspace.checkpoints import Checkpoints
from pagemill.workspace.ledger import Result, totals
from pagemill.workspace.store import Store
from pagemill.workspace.version import mark_workspace

RECIPE = "given"


def pages_of(*contents, **fields):
    """Each page is Markdown, a list of blocks, or a Reading."""

    def reading(content):
        blocks = parse_blocks(content) if isinstance(content, str) else content
        return content if isinstance(content, Reading) else Reading(blocks=blocks, engine="vlm")

    return [
        Page(number=number, recipe=RECIPE, status="ok", reading=reading(content), **fields)
        for number, content in enumerate(contents, 1)
    ]


def holding(workspace, work, **settings):
    settings = Settings(processes=1, **settings)
    mark_workspace(Store(str(workspace), settings))
    return while_holding(open_run(str(workspace), settings, Credentials()), work)


def store(workspace, inputs, read, **settings):
    """A run in which `read(name)` gives the pages of each input that is new or has changed."""

    def work(run):
        run.discover([str(name) for name in inputs])
        fetcher = Fetcher(run.settings, Path(tempfile.gettempdir()))
        for entry in run.ledger.in_order():
            if entry.status == "pending":
                content = fetcher.fetch(entry.source).sha256
                _finish(run, entry, content, read(Path(entry.name).name))
        fetcher.close()
        aggregate(run)

    holding(workspace, work, **settings)


def forget(workspace, *names):
    def work(run):
        gone = [entry for entry in run.ledger.in_order() if Path(entry.name).name in names]
        run.record(replace(entry, run=run.number, forgotten=True) for entry in gone)
        aggregate(run)

    holding(workspace, work)


def _finish(run, entry, content, pages):
    checkpoints = Checkpoints.load(run.store, content)
    for page in pages:
        checkpoints.add(replace(page, run=run.number))
    checkpoints.compact()
    result = Result(content=content, recipes=(RECIPE,), pages=len(pages), assembly=ASSEMBLY_VERSION)
    document = checkpoints.document(entry.name, result)
    write_markdown(run.store, entry, document)
    run.ledger.record(replace(entry, status="done", result=totals(document, result)))
