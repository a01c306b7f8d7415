"""Brings the exported files up to date with the ledger.

A document stays in one shard for good, and a shard is replaced whole, so no document ever has two
records. Only shards whose entries changed are exported again, and what an exporter wrote for a
document that has left its shard is removed.
"""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import groupby
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from pagemill.config import registry
from pagemill.document import Document
from pagemill.errors import WorkspaceError
from pagemill.exporters import parquet
from pagemill.exporters.markdown import write_markdown
from pagemill.exporters.protocol import DocumentExporter, Exporter, Shard
from pagemill.pipeline.document_exports import DocumentExports, Request
from pagemill.pipeline.run import Run, logging_progress
from pagemill.settings import STANDARD_EXPORTS, Settings
from pagemill.workspace import segments
from pagemill.workspace.checkpoints import Checkpoints
from pagemill.workspace.exports import ExportedFiles, forget_export, with_all_exports
from pagemill.workspace.ledger import SHARD_DOCUMENTS, Entry, has_drifted, totals, verdict
from pagemill.workspace.paths import keep_edits
from pagemill.workspace.store import Store

log = logging.getLogger(__name__)

_DIGESTS = "state/shards.json"
STALE = ""  # in place of a digest. The key stays, or an emptied shard's files would be forgotten
INCOMPLETE = "?"  # follows a digest, if some of the shard's documents could not be exported

Digests = dict[str, str]  # by "exporter/shard": what each was last exported from


class Due(NamedTuple):
    """An exporter that has work to do on its shard."""

    exporter: Exporter
    key: str  # in Digests
    digest: str
    present: Container[str] | None  # the files in its folder, if they were listed
    is_unchanged: bool  # only some files are missing


class StaleShard(NamedTuple):
    entries: dict[str, Entry]  # those that have a result, by name
    due: list[Due]
    is_gone: bool  # every input has left it


def aggregate(run: Run, *, standard_only: bool = False) -> bytes:
    """Gives the digests of what the standard outputs were made from.

    Those come first, so that a further export that is slow or fails does not hold them up.
    """
    _mark_duplicates(run)
    store, rate = run.store, run.settings.max_page_error_rate
    stale, digests = _mark_due(run, run.settings, STANDARD_EXPORTS)
    if stale or parquet.DOCUMENTS_FILE not in store.list(""):
        corrected = False
        while stale:  # an exporter may hold a shard's rows, so each is dropped once it is done
            corrected |= _export(run, stale.pop(0), digests)
        with store.writing(parquet.DOCUMENTS_FILE) as file:
            entries = run.ledger.in_order()
            parquet.write_documents(file, ((entry, _shard_of(entry)) for entry in entries), rate)
        store.write_json(_DIGESTS, digests)
        if corrected:  # that may concern other shards, which have copies of the same file
            return aggregate(run, standard_only=standard_only)
    if not standard_only:
        export_further(run)
    standard = {k: v for k, v in digests.items() if _split_key(k)[0] in STANDARD_EXPORTS}
    return msgspec.json.encode(standard, order="sorted")


def export_further(run: Run) -> int:
    """Runs the workspace's other exporters. Gives how many documents one of them failed on."""
    settings = with_all_exports(run.store, run.settings)
    if not settings.export:
        return 0
    stale, digests = _mark_due(run, settings, settings.export)
    if not stale:
        return 0
    log.info("Exporting %s.", ", ".join(settings.export))
    corrected, count = False, len(stale)
    with closing(DocumentExports(run)) as each_document:
        for _ in logging_progress(range(count), f"Exported %s of {count:,} shards."):
            corrected |= _export(run, stale.pop(0), digests, each_document)
            run.store.write_json(_DIGESTS, digests)
    if corrected:
        aggregate(run, standard_only=True)
        return export_further(run)
    return each_document.failures


def remove_export(store: Store, kind: str) -> None:
    """Removes its files, and has later runs leave it out."""
    digests = _read_digests(store)
    own = {key: STALE for key in digests if _split_key(key)[0] == kind}
    store.write_json(_DIGESTS, digests | own)
    for key in own:
        ExportedFiles(store, *_split_key(key)).close(keeping=())
    store.write_json(_DIGESTS, {k: v for k, v in digests.items() if k not in own})
    forget_export(store, kind)


def mark_stale(store: Store, entries: Iterable[Entry]) -> None:
    """Has the next aggregation export their shards, whether or not the entries change."""
    if numbers := {_shard_of(entry) for entry in entries}:
        digests = _read_digests(store)
        marks = {key: STALE for key in digests if _split_key(key)[1] in numbers}
        store.write_json(_DIGESTS, digests | marks)


def duplicates(entries: Iterable[Entry]) -> Iterator[tuple[Entry, str]]:
    """Each entry, with the name of the first before it that has the same bytes or the same text."""
    firsts: dict[str, Entry] = {}
    for entry in entries:
        matches = [firsts.setdefault(key, entry) for key in _identities(entry)]
        first = min(matches, key=lambda match: match.number, default=entry)
        yield entry, "" if first is entry else first.name


def _identities(entry: Entry) -> list[str]:
    if not (result := entry.result):
        return []
    if result.selection:  # two reports may have one cover, and an excerpt stands for no whole file
        return [f"{result.content} {result.selection}"]
    has_text = result.characters and result.digest and entry.status != "empty"
    return [result.content, result.digest] if has_text else [result.content]


def _mark_duplicates(run: Run) -> None:
    firsts = duplicates(run.ledger.in_order())
    wrong = [(entry, first) for entry, first in firsts if entry.duplicate_of != first]
    run.ledger.commit(*(replace(e, duplicate_of=first).amended(run.number) for e, first in wrong))


def _shard_of(entry: Entry) -> int:
    return entry.number // SHARD_DOCUMENTS


def _mark_due(
    run: Run, settings: Settings, kinds: Sequence[str]
) -> tuple[list[StaleShard], Digests]:
    """Finds the stale shards, and marks them, so that a kill leaves them stale."""
    digests = _read_digests(run.store)
    stale = list(_find_stale(run, settings, kinds, digests))
    if stale:
        digests |= {due.key: STALE for shard in stale for due in shard.due}
        run.store.write_json(_DIGESTS, digests)
    return stale, digests


def _export(
    run: Run, shard: StaleShard, digests: Digests, each_document: DocumentExports | None = None
) -> bool:
    """Notes the shard's new digests. Gives whether any entry had to be corrected."""
    whole = [due.exporter for due in shard.due if not isinstance(due.exporter, DocumentExporter)]
    single = _documents_due(shard.due)
    wanted = [entry for name, entry in shard.entries.items() if whole or name in single]
    corrected: list[Entry] = []
    with ExitStack() as open_files:
        for due in shard.due:
            open_files.enter_context(due.exporter.shard.open_files)
        for document in _documents(run, shard.entries, wanted, corrected):
            for exporter in whole:
                exporter.add(document)
            if each_document:
                each_document.submit(shard.entries[document.name], document, single[document.name])
        if each_document:
            each_document.drain()
        for due in shard.due:
            due.exporter.finish()
    for due in shard.due:
        due.exporter.shard.close(is_gone=shard.is_gone)
        digests[due.key] = due.digest + ("" if due.exporter.is_complete else INCOMPLETE)
        if shard.is_gone:
            del digests[due.key]
    run.ledger.commit(*corrected)
    return bool(corrected)


def _documents_due(due: Sequence[Due]) -> defaultdict[str, list[Request]]:
    """For each document of a shard, the exporters that must look at it."""
    requests: defaultdict[str, list[Request]] = defaultdict(list)
    for exporter, _, _, present, is_unchanged in due:
        if isinstance(exporter, DocumentExporter):
            files = exporter.shard.files  # here, before any thread asks for them
            deleted = set() if present is None else exporter.deleted(present)
            for name in exporter.shard.entries:
                if not is_unchanged or name in deleted or not files[name].digest:
                    requests[name].append(Request(exporter, name in deleted))
    return requests


def _documents(
    run: Run, entries: dict[str, Entry], wanted: Sequence[Entry], corrected: list[Entry]
) -> Iterator[Document]:
    """An entry that its checkpoints do not bear out is mended, and added to `corrected`."""
    contents = [entry.result.content for entry in wanted if entry.result]
    load = partial(Checkpoints.load, run.store, finished=True)
    loaded = run.until_ended(segments.map_reads(run.store, load, contents))
    for entry, checkpoints in zip(wanted, loaded, strict=True):
        assert entry.result
        try:
            document = checkpoints.document(entry.name, entry.result)
        except WorkspaceError as error:
            log.warning("%s: %s. The next run reads that page again.", entry.name, error)
            lost = replace(entry, status="pending", reason=str(error), result=None)
            corrected.append(replace(lost, run=run.number + 1))
            continue
        if has_drifted(document.pages, document.text, entry.result):
            keep_edits(run.store, entry, document.text)
            write_markdown(run.store, entry, document)
            entries[entry.name] = _recounted(entry, document, run.number)
            corrected.append(entries[entry.name])
        yield document


def _recounted(entry: Entry, document: Document, run: int) -> Entry:
    """The entry of a document whose pages were redone under another name, or before a kill."""
    assert entry.result
    result = totals(document, entry.result)
    entry = replace(entry, run=max(run, entry.run), result=result, revision=entry.revision + 1)
    if not entry.is_finished:
        return entry
    damage = f"; {entry.reason}".partition("; page ")[0][2:] if entry.status == "partial" else ""
    status, reason = verdict(document, damage, result.selection)
    return replace(entry, status=status, reason=reason)


def _find_stale(
    run: Run, settings: Settings, kinds: Sequence[str], written: Digests
) -> Iterator[StaleShard]:
    groups = groupby(run.ledger.in_order(), _shard_of)
    shards = {number: list(group) for number, group in groups} or {0: []}
    exporters = {kind: registry.load("exporter", kind) for kind in kinds}
    present = {kind: _present(run, kind, exporter) for kind, exporter in exporters.items()}
    known = {number for kind, number in map(_split_key, written) if kind in exporters}
    # Copies of a file share its checkpoints, so the work on one can change the others' text.
    by_run = sorted(run.ledger.entries.values(), key=lambda entry: entry.run)
    touched = {entry.result.content: entry.run for entry in by_run if entry.result}
    for number in sorted(known | shards.keys()):
        group, is_gone = shards.get(number, []), number not in shards
        runs = [touched[entry.result.content] for entry in group if entry.result]
        facts = hashlib.sha1(msgspec.json.encode([settings.max_page_error_rate, group, runs]))
        entries = {entry.name: entry for entry in group if entry.result}
        due = []
        for kind, make in exporters.items():
            exporter = make(Shard(run.store, settings, number, entries, kind))
            key, digest = f"{kind}/{number}", f"{exporter.stamp}:{facts.hexdigest()}"
            last, listed = written.get(key), present[kind]
            if is_gone or last != digest or (listed is not None and exporter.is_missing(listed)):
                is_unchanged = last in (digest, digest + INCOMPLETE)
                due.append(Due(exporter, key, digest, listed, is_unchanged))
        if due:
            yield StaleShard(entries, due, is_gone)


def _present(run: Run, kind: str, exporter: type[Exporter]) -> Container[str] | None:
    if not (folder := exporter.folder):
        return None
    if not issubclass(exporter, DocumentExporter):
        return {f"{folder}/{name}" for name in run.store.list(folder)}
    # Its files may be millions, so only a run that names it looks for deleted ones.
    return set(run.store.tree(folder)) if kind in run.settings.export else None


def _split_key(key: str) -> tuple[str, int]:
    kind, _, number = key.rpartition("/")
    return kind, int(number)


def _read_digests(store: Store) -> Digests:
    digests = store.read_json(_DIGESTS, Digests) or {}
    return {key: digest for key, digest in digests.items() if "/" in key}  # format 1 has others
