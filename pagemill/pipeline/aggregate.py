"""Brings the exported files up to date with the ledger.

A document stays in one shard for good, and a shard is replaced whole, so no document ever has two
records. Only shards whose entries changed are exported again.
"""

import hashlib
import logging
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import msgspec
from msgspec.structs import replace

from pagemill import registry
from pagemill.document import Document
from pagemill.errors import WorkspaceError
from pagemill.exporters import tables
from pagemill.exporters.markdown import write_markdown
from pagemill.exporters.protocol import Exporter, Shard
from pagemill.pipeline.run import Run
from pagemill.settings import STANDARD_EXPORTS
from pagemill.workspace import segments
from pagemill.workspace.checkpoints import Checkpoints
from pagemill.workspace.ledger import Entry
from pagemill.workspace.store import Store
from pagemill.workspace.totals import has_drifted, totals, verdict

log = logging.getLogger(__name__)

SHARD_DOCUMENTS = 200
_DIGESTS = "state/shards.json"  # by "exporter/shard": what each was last exported from


def aggregate(run: Run) -> bytes:
    """Gives the digests of what the files were made from."""
    store, rate = run.store, run.settings.max_page_error_rate
    names = (*STANDARD_EXPORTS, *run.settings.export)
    exporters: dict[str, type[Exporter]] = {name: registry.load("exporter", name) for name in names}
    present = {
        f"{e.folder}/{n}" for e in exporters.values() if e.folder for n in store.list(e.folder)
    }
    written = _read_digests(store)
    digests = {key: digest for key, digest in written.items() if "/" in key}
    stale = []
    for shard, digest in _shards(run):
        due = []
        for name, kind in exporters.items():
            key, exporter = f"{name}/{shard.number}", kind(shard)
            digests[key] = f"{kind.version}:{digest}"
            if written.get(key) != digests[key] or exporter.is_missing(present):
                written.pop(key, None)
                due.append(exporter)
        if due:
            stale.append((shard, due))
    if not stale and tables.DOCUMENTS_FILE in store.list(""):
        return msgspec.json.encode(digests, order="sorted")
    store.write(_DIGESTS, msgspec.json.encode(written))  # so that a kill leaves them marked stale
    corrected = False
    while stale:  # an exporter may hold a shard's rows, so each is dropped once it is done
        corrected |= _export(run, *stale.pop(0))
    with store.writing(tables.DOCUMENTS_FILE) as file:
        entries = run.ledger.in_order()
        tables.write_documents(file, ((entry, _shard_of(entry)) for entry in entries), rate)
    store.write(_DIGESTS, msgspec.json.encode(digests))
    # A corrected entry may concern other shards, which have copies of the same file.
    return aggregate(run) if corrected else msgspec.json.encode(digests, order="sorted")


def mark_stale(store: Store, entries: Iterable[Entry]) -> None:
    """Has the next aggregation export their shards, whether or not the entries change."""
    if numbers := {str(_shard_of(entry)) for entry in entries}:
        kept = {
            k: v for k, v in _read_digests(store).items() if k.rpartition("/")[2] not in numbers
        }
        store.write(_DIGESTS, msgspec.json.encode(kept))


def _read_digests(store: Store) -> dict[str, str]:
    return msgspec.json.decode(store.read(_DIGESTS) or b"{}", type=dict[str, str])


def _shard_of(entry: Entry) -> int:
    return entry.number // SHARD_DOCUMENTS


def _shards(run: Run) -> Iterator[tuple[Shard, str]]:
    """Each with a digest of all that its files depend on."""
    entries = run.ledger.in_order()
    # Copies of a file share its checkpoints, so the work on one can change the others' text.
    touched = {e.result.content: e.run for e in sorted(entries, key=lambda e: e.run) if e.result}
    groups = {number: list(group) for number, group in groupby(entries, _shard_of)}
    for number, group in (groups or {0: []}).items():
        runs = [touched[entry.result.content] for entry in group if entry.result]
        facts = msgspec.json.encode([run.settings.max_page_error_rate, group, runs])
        yield Shard(run.store, run.settings, number, group), hashlib.sha1(facts).hexdigest()


def _export(run: Run, shard: Shard, exporters: Sequence[Exporter]) -> bool:
    """Gives whether any entry had to be corrected."""
    corrected = []
    with shard.open_files:
        for entry, checkpoints in _load(run.store, list(shard.entries.values())):
            assert entry.result
            try:
                document = checkpoints.document(entry.name, entry.result)
            except WorkspaceError as error:
                log.warning("%s: %s. The next run reads that page again.", entry.name, error)
                lost = replace(entry, status="pending", reason=str(error), result=None)
                corrected.append(replace(lost, run=run.number + 1))
                continue
            if has_drifted(document, entry.result):
                write_markdown(run.store, entry, document)
                shard.entries[entry.name] = _caught_up(entry, document, run.number)
                corrected.append(shard.entries[entry.name])
            for exporter in exporters:
                exporter.add(document)
        for exporter in exporters:
            exporter.finish()
    run.ledger.record(*corrected)
    run.ledger.log.sync()
    return bool(corrected)


def _caught_up(entry: Entry, document: Document, run: int) -> Entry:
    """The entry of a document whose pages were redone under another name, or before a kill."""
    assert entry.result
    result = totals(document, entry.result)
    entry = replace(entry, run=max(run, entry.run), result=result)
    if entry.status not in ("done", "partial", "empty"):
        return entry
    damage = f"; {entry.reason}".partition("; page ")[0][2:] if entry.status == "partial" else ""
    status, reason = verdict(document, damage, result.selection)
    return replace(entry, status=status, reason=reason)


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
