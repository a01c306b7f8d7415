"""Which exporters have work to do on which shards, by the digests in state/shards.json."""

import hashlib
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec

from pagemill.exporters.protocol import DocumentExporter, Exporter, Shard
from pagemill.pipeline.export_choice import load_exporters
from pagemill.pipeline.run import Run
from pagemill.settings import Settings
from pagemill.workspace.ledger import Entry
from pagemill.workspace.store import Store

_DIGESTS = "state/shards.json"
STALE = ""  # in place of a digest. The key stays, or an emptied shard's files would be forgotten
INCOMPLETE = "?"  # follows a digest, if some of the shard's documents could not be exported

Digests = dict[str, str]  # by "exporter/shard": what each was last exported from


class Due(NamedTuple):
    """An exporter that has work to do on its shard."""

    exporter: Exporter
    digest: str
    present: Container[str] | None  # the files in its folder, if they were listed
    is_unchanged: bool  # only some files are missing

    @property
    def key(self) -> str:
        return key_of(self.exporter.shard.kind, self.exporter.shard.number)


class StaleShard(NamedTuple):
    entries: dict[str, Entry]  # those that have a result, by name
    due: list[Due]
    is_gone: bool  # every input has left it


def find_stale(
    run: Run,
    settings: Settings,
    kinds: Sequence[str],
    shards: Mapping[int, list[Entry]],
    written: Digests,
) -> Iterator[StaleShard]:
    exporters = load_exporters(kinds)
    present = {kind: _present(run, kind, exporter) for kind, exporter in exporters.items()}
    known = {number for kind, number in map(split_key, written) if kind in exporters}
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
            digest = f"{exporter.stamp}:{facts.hexdigest()}"
            last, listed = written.get(key_of(kind, number)), present[kind]
            if is_gone or last != digest or (listed is not None and exporter.is_missing(listed)):
                due.append(Due(exporter, digest, listed, last in (digest, digest + INCOMPLETE)))
        if due:
            yield StaleShard(entries, due, is_gone)


def _present(run: Run, kind: str, exporter: type[Exporter]) -> Container[str] | None:
    if not (folder := exporter.folder):
        return None
    if not issubclass(exporter, DocumentExporter):
        return {f"{folder}/{name}" for name in run.store.list(folder)}
    # Its files may be millions, so only a run that names it looks for deleted ones.
    return set(run.store.tree(folder)) if kind in run.settings.export else None


def key_of(kind: str, number: int) -> str:
    return f"{kind}/{number}"


def split_key(key: str) -> tuple[str, int]:
    kind, _, number = key.rpartition("/")
    return kind, int(number)


def read_digests(store: Store) -> Digests:
    digests = msgspec.json.decode(store.read(_DIGESTS) or b"{}", type=Digests)
    return {key: digest for key, digest in digests.items() if "/" in key}  # format 1 has others


def write_digests(store: Store, digests: Digests) -> None:
    store.write(_DIGESTS, msgspec.json.encode(digests))
