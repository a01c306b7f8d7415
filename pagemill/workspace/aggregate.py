"""Bring results/ and the Parquet tables up to date with the ledger.

A document stays in one shard for good, and a shard is replaced whole, so no document ever has two
records. Only shards whose entries changed are written again.
"""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import groupby

import msgspec
from msgspec.structs import replace

from pagemill.errors import WorkspaceError
from pagemill.workspace import dolma, segments
from pagemill.workspace.checkpoints import Checkpoints
from pagemill.workspace.ledger import Entry, Ledger
from pagemill.workspace.store import Store

log = logging.getLogger(__name__)

SHARD_DOCUMENTS = 200
_DIGESTS = "state/shards.json"
_DOCUMENTS = "documents.parquet"
_PAGES = "pages.parquet"


def aggregate(store: Store, ledger: Ledger, run: int, max_page_error_rate: float | None) -> bool:
    """Gives whether anything had to be written."""
    shards = {number: list(group) for number, group in groupby(ledger.in_order(), _shard)}
    written = msgspec.json.decode(store.read(_DIGESTS) or b"{}", type=dict[int, str])
    present = {f"{folder}/{n}" for folder in ("results", _PAGES) for n in store.list(folder)}
    digests = {}
    for number, entries in (shards or {0: []}).items():
        results = (entry.result for entry in entries if entry.result)
        has_records = any(dolma.is_wanted(result, max_page_error_rate) for result in results)
        digests[number] = _digest(entries, max_page_error_rate)
        if (
            written.get(number) != digests[number]
            or _part(number) not in present
            or (_results(number) in present) != has_records
        ):
            if written.pop(number, None):  # so that a kill from here on leaves it marked as stale
                store.write(_DIGESTS, msgspec.json.encode(written))
            ledger.record(*_write_shard(store, number, entries, run, max_page_error_rate))
    if digests == written and _DOCUMENTS in store.list(""):
        return False
    _write_documents(store, ledger, max_page_error_rate)
    store.write(_DIGESTS, msgspec.json.encode(digests))
    return True


def _shard(entry: Entry) -> int:
    return entry.number // SHARD_DOCUMENTS


def _results(shard: int) -> str:
    return f"results/output_{shard:06d}.jsonl"


def _part(shard: int) -> str:
    return f"{_PAGES}/part-{shard:06d}.parquet"


def _digest(entries: list[Entry], max_page_error_rate: float | None) -> str:
    return hashlib.sha1(msgspec.json.encode([max_page_error_rate, entries])).hexdigest()


def _write_shard(
    store: Store, number: int, entries: list[Entry], run: int, max_page_error_rate: float | None
) -> list[Entry]:
    """Gives new entries for the documents whose checkpoints turned out to be damaged."""
    from pagemill.workspace import tables  # pandas is slow to import, and often not needed

    rows: list[tables.Row] = []
    damaged = []
    with ExitStack() as stack:
        records = None
        for entry, checkpoints in _load(store, [entry for entry in entries if entry.result]):
            assert entry.result
            try:
                document = checkpoints.document(entry.name, entry.result)
            except WorkspaceError as error:
                log.warning("%s: %s. The next run reads that page again.", entry.name, error)
                lost = replace(entry, run=run + 1, status="pending", reason=str(error), result=None)
                damaged.append(lost)
                continue
            rows += tables.page_rows(entry, document)
            if dolma.is_wanted(entry.result, max_page_error_rate):
                records = records or stack.enter_context(store.writing(_results(number)))
                records.write(dolma.record(entry, entry.result, document))
    if records is None:
        store.delete(_results(number))
    with store.writing(_part(number)) as file:
        tables.write_table(file, tables.PAGES, rows)
    return damaged


def _load(store: Store, entries: Sequence[Entry]) -> Iterator[tuple[Entry, Checkpoints]]:
    def load(entry: Entry) -> tuple[Entry, Checkpoints]:
        assert entry.result
        return entry, Checkpoints.load(store, entry.result.content, finished=True)

    if store.local:
        yield from map(load, entries)
        return
    step = segments.PARALLEL_READS
    with ThreadPoolExecutor(step) as threads:
        for start in range(0, len(entries), step):
            yield from threads.map(load, entries[start : start + step])


def _write_documents(store: Store, ledger: Ledger, max_page_error_rate: float | None) -> None:
    from pagemill.workspace import tables

    rows = (
        tables.document_row(entry, _results(_shard(entry)), max_page_error_rate)
        for entry in ledger.in_order()
    )
    with store.writing(_DOCUMENTS) as file:
        tables.write_table(file, tables.DOCUMENTS, rows)
