"""A workspace's results, as DataFrames and text."""

import io
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import astuple

from pagemill.config.loading import load_settings
from pagemill.document import Document
from pagemill.document.chunking import ChunkSize
from pagemill.document.frames import (
    CHUNKS,
    Columns,
    Record,
    arrow_table,
    chunk_records,
)
from pagemill.errors import UsageError
from pagemill.exporters.parquet import BLOCKS, DOCUMENTS, PAGES, block_records
from pagemill.settings import OutputSettings
from pagemill.workspace import segments
from pagemill.workspace.changes import Change, read_run, read_since, read_status
from pagemill.workspace.checkpoints import Checkpoints
from pagemill.workspace.exports import chosen_exports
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

    def __iter__(self) -> Iterator[Document]:
        """Each input that has text, one at a time."""
        store = self._store
        return (_assemble(store, entry) for entry in self._ledger().in_order() if entry.result)

    def summary(self) -> Summary:
        """Documents and pages by status, tokens, and the first inputs that need attention."""
        return summarise(self._store, self._ledger())

    def documents(self, *, text: bool = False) -> "pd.DataFrame":
        """A row per input, as of the last run's end. `text` adds each document's Markdown."""
        frame = self._table(["documents.parquet"], DOCUMENTS)
        if text:
            documents = self._assembled()
            frame["text"] = [documents[n].text if n in documents else None for n in frame["source"]]
        return frame

    def pages(self, *, text: bool = False) -> "pd.DataFrame":
        """A row per page, as of the last run's end. `text` adds each page's Markdown."""
        parts = [name for name in self._store.list("pages.parquet") if name.endswith(".parquet")]
        frame = self._table([f"pages.parquet/{name}" for name in parts], PAGES)
        if text:
            texts = {
                (name, page.number): page_text
                for name, document in self._assembled().items()
                for page, page_text in zip(document.pages, document.page_texts, strict=True)
            }
            frame["text"] = [texts.get(k) for k in zip(frame["source"], frame["page"], strict=True)]
        return frame

    def repairs(self) -> "pd.DataFrame":
        """A row per change that was made to a model's answer, with the text before and after."""
        import pandas as pd

        rows = [
            (name, page.number, repair.before, repair.after, repair.kind or "text")
            for name, document in self._assembled(only_repaired=True).items()
            for page in document.pages
            for repair in page.reading.repairs
        ]
        return pd.DataFrame(rows, columns=["source", "page", "before", "after", "kind"])

    def changes(self, *, since: int | None = None) -> "pd.DataFrame":
        """A row per document that the last run added, changed or removed.

        With `since`, a run's number, it has each document's last change in all later runs.
        """
        import pandas as pd

        store = self._store
        found = (
            read_run(store, read_status(store).run) if since is None else read_since(store, since)
        )
        return pd.DataFrame(map(astuple, found), columns=list(Change.__struct_fields__))

    def text(self, source: Location) -> str:
        """The Markdown of one input, named as in the `source` or the `location` column."""
        entry = self._entry(source)
        data = self._store.read(entry.markdown)
        return data.decode() if data is not None else _assemble(self._store, entry).text

    def blocks(self, source: Location | None = None) -> "pd.DataFrame":
        """A row per heading, paragraph, table and so on, of one input or of all.

        It has the columns of blocks.parquet, whether or not that has been exported.
        """
        has_figures = "figures" in chosen_exports(self._store).folders
        records = partial(block_records, has_figures=has_figures)
        return self._made(source, BLOCKS, records)

    def chunks(
        self,
        source: Location | None = None,
        *,
        size: int | None = None,
        tokenizer: str | None = None,
    ) -> "pd.DataFrame":
        """A row per chunk, as in chunks.parquet. What is not given is the workspace's."""
        most = self.chunk_size(size, tokenizer)
        return self._made(source, CHUNKS, lambda document, _: chunk_records(document, most))

    def chunk_size(self, size: int | None, tokenizer: str | None) -> ChunkSize:
        return ChunkSize.of(*chosen_exports(self._store).chunking(size, tokenizer))

    def tables(self, source: Location, *, numeric: bool = False) -> list["pd.DataFrame"]:
        """One input's tables, as `Document.tables` gives them."""
        return _assemble(self._store, self._current(source)).tables(numeric=numeric)

    def _entry(self, source: Location) -> Entry:
        name = os.fspath(source)
        if not (entry := self._named.get(name)) or not entry.result:
            entries = self._ledger().entries
            self._named = entries | {entry.name: entry for entry in entries.values()}
        if not (entry := self._named.get(name) or self._named.get(os.path.realpath(name))):
            raise UsageError(f"{self.url} has no input {name}. `documents()` lists its inputs.")
        if not entry.result:
            why = f": {entry.reason}" if entry.reason else ""
            raise UsageError(f"{name} has no text, as it is {entry.status}{why}.")
        return entry

    def _made(
        self,
        source: Location | None,
        columns: Columns,
        records: Callable[[Document, Entry], Iterable[Record]],
    ) -> "pd.DataFrame":
        def table(entry: Entry) -> object:
            return arrow_table(columns, records(_assemble(store, entry), entry))

        store = self._store
        entries = self._ledger().in_order() if source is None else [self._current(source)]
        converted = [entry for entry in entries if entry.result]
        return _frame(segments.map_reads(store, table, converted, max(len(converted), 1)), columns)

    def _current(self, source: Location) -> Entry:
        """A remembered entry's Markdown stays where it is, but its checkpoints may be others."""
        self._named = {}
        return self._entry(source)

    @property
    def _store(self) -> Store:
        """Not kept, so that a flow can pickle a Workspace as its result."""
        return Store(self.url, self._access)

    def _ledger(self) -> Ledger:
        ledger = Ledger(self._store)
        ledger.refresh()
        return ledger

    def _table(self, names: list[str], columns: Columns) -> "pd.DataFrame":
        from pyarrow.parquet import read_table

        with ThreadPoolExecutor(segments.PARALLEL_READS) as threads:
            files = threads.map(self._store.read, names)
            return _frame((read_table(io.BytesIO(data)) for data in files if data), columns)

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


def _frame(tables: Iterable[object], columns: Columns) -> "pd.DataFrame":
    import pyarrow as pa

    whole = pa.concat_tables(list(tables) or [arrow_table(columns)], promote_options="default")
    frame: pd.DataFrame = whole.to_pandas()
    return frame


def _assemble(store: Store, entry: Entry) -> Document:
    assert entry.result
    checkpoints = Checkpoints.load(store, entry.result.content, finished=True)
    return checkpoints.document(entry.name, entry.result)
