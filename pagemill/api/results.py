"""A workspace's results, as DataFrames and text."""

import io
import os
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from pagemill.configuration import load_settings
from pagemill.document import Document
from pagemill.errors import UsageError
from pagemill.settings import OutputSettings
from pagemill.workspace import segments
from pagemill.workspace.checkpoints import Checkpoints
from pagemill.workspace.ledger import Entry, Ledger
from pagemill.workspace.store import Store
from pagemill.workspace.summary import Summary, summarise
from pagemill.workspace.version import require_workspace

if TYPE_CHECKING:
    import pandas as pd

Location = str | os.PathLike[str]


class Workspace:
    """Reads a workspace as it is at each call, even during a run, and never writes to it.

    Get one from `pagemill.convert` or `pagemill.open_workspace`.
    """

    def __init__(self, url: str, access: OutputSettings) -> None:
        self.url = url
        self._access = access
        self._named: dict[str, Entry] = {}

    def __repr__(self) -> str:
        return f"<Workspace {self.url}>"

    def summary(self) -> Summary:
        """Documents and pages by status, tokens, and the first inputs that need attention."""
        return summarise(self._store, self._ledger())

    def documents(self, *, text: bool = False) -> "pd.DataFrame":
        """A row per input, as of the last run's end. `text` adds each document's Markdown."""
        from pagemill.exporters.tables import DOCUMENTS

        frame = self._table(["documents.parquet"], DOCUMENTS)
        if text:
            documents = self._assembled()
            frame["text"] = [documents[n].text if n in documents else None for n in frame["source"]]
        return frame

    def pages(self, *, text: bool = False) -> "pd.DataFrame":
        """A row per page, as of the last run's end. `text` adds each page's Markdown."""
        from pagemill.exporters.tables import PAGES

        parts = [name for name in self._store.list("pages.parquet") if name.endswith(".parquet")]
        frame = self._table([f"pages.parquet/{name}" for name in parts], PAGES)
        if text:
            texts = {
                (name, page.number): page.reading.text
                for name, document in self._assembled().items()
                for page in document.pages
            }
            frame["text"] = [texts.get(k) for k in zip(frame["source"], frame["page"], strict=True)]
        return frame

    def repairs(self) -> "pd.DataFrame":
        """A row per change that was made to a model's answer, with the text before and after."""
        import pandas as pd

        rows = [
            (name, page.number, repair.before, repair.after)
            for name, document in self._assembled(only_repaired=True).items()
            for page in document.pages
            for repair in page.reading.repairs
        ]
        return pd.DataFrame(rows, columns=["source", "page", "before", "after"])

    def text(self, source: Location) -> str:
        """The Markdown of one input, named as in the `source` or the `location` column."""
        name = os.fspath(source)
        if not (entry := self._named.get(name)) or not entry.result:
            entries = self._ledger().entries
            self._named = entries | {entry.name: entry for entry in entries.values()}
        if not (entry := self._named.get(name) or self._named.get(os.path.realpath(name))):
            raise UsageError(f"{self.url} has no input {name}. `documents()` lists its inputs.")
        if not entry.result:
            why = f": {entry.reason}" if entry.reason else ""
            raise UsageError(f"{name} has no text, as it is {entry.status}{why}.")
        data = self._store.read(entry.markdown)
        return data.decode() if data is not None else _assemble(self._store, entry).text

    @property
    def _store(self) -> Store:
        """Not kept, so that a flow can pickle a Workspace as its result."""
        return Store(self.url, self._access)

    def _ledger(self) -> Ledger:
        ledger = Ledger(self._store)
        ledger.refresh()
        return ledger

    def _table(self, names: list[str], schema: object) -> "pd.DataFrame":
        import pyarrow as pa
        import pyarrow.parquet as parquet

        with ThreadPoolExecutor(segments.PARALLEL_READS) as threads:
            files = threads.map(self._store.read, names)
            tables = [parquet.read_table(io.BytesIO(data)) for data in files if data]
        tables = tables or [pa.schema(schema).empty_table()]
        frame: pd.DataFrame = pa.concat_tables(tables, promote_options="default").to_pandas()
        return frame

    def _assembled(self, *, only_repaired: bool = False) -> dict[str, Document]:
        store = self._store
        entries = [
            entry
            for entry in self._ledger().entries.values()
            if entry.result and (entry.result.repaired or not only_repaired)
        ]
        with ThreadPoolExecutor(segments.PARALLEL_READS) as threads:
            return dict(threads.map(lambda entry: (entry.name, _assemble(store, entry)), entries))


def open_workspace(
    workspace: Location, *, config: Location | None = None, **settings: object
) -> Workspace:
    """The results in a folder or under an s3:// prefix.

    Of the settings, only `workspace_profile` and `workspace_endpoint_url` matter here.
    """
    access = load_settings(settings, config)
    store = Store(os.fspath(workspace), access)
    require_workspace(store)
    return Workspace(store.url, access)


def _assemble(store: Store, entry: Entry) -> Document:
    assert entry.result
    checkpoints = Checkpoints.load(store, entry.result.content, finished=True)
    return checkpoints.document(entry.name, entry.result)
