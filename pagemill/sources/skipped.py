"""What was found and is no input: a sentence that accounts for it, and a row in skipped.parquet.

A folder may hold millions, so they stay out of the ledger. Each name given to --pdfs has one
compressed list, called after its digest, and a run that finds the same again reads none of them.
"""

import gzip
import hashlib
import io
import logging
import os
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence, Set
from itertools import chain, islice
from typing import IO, NamedTuple

import msgspec
from msgspec import Struct

from pagemill import storage
from pagemill.common.messages import plural
from pagemill.sources.source import (
    Source,
    escape,
    is_lock_file,
    is_macos_metadata,
    numbered,
    unescape,
)
from pagemill.storage.disk import native
from pagemill.workspace.store import Store

log = logging.getLogger(__name__)

CRAWL_RECORD = "crawl record"  # these are only counted, under the name of their file
_EXTENSION = re.compile(r"\.[a-z0-9]{1,10}$")
_KINDS_SHOWN, _NAMES_SHOWN = 8, 3
SKIPPED_FILE = "skipped.parquet"
_LISTS = "state/skipped"
_OVERVIEW = "state/skipped.json"
_NAMES_KEPT, _GROUPS_KEPT = 20, 200
_ROWS_PER_WRITE = 50_000


class Skipped(NamedTuple):
    """These fields are part of the workspace's format."""

    name: str
    location: str
    kind: str = ""  # such as .epub
    noun: str = "file"
    times: int = 1


OnSkip = Callable[[Skipped], None]


def skipped_file(name: str, location: str, noun: str = "file") -> Skipped:
    if is_macos_metadata(name.rpartition("::")[2]):
        return Skipped(name, location, "macOS metadata", noun)
    if is_lock_file(name.rpartition("::")[2]):
        return Skipped(name, location, "Office lock", noun)
    extension = _EXTENSION.search(name.lower())
    return Skipped(name, location, extension[0] if extension else "without an extension", noun)


def attachments_of(source: Source) -> Iterator[Skipped]:
    """Its own, and those that it records for the portfolios that hold it."""
    seen = Counter[str]()
    for name in source.attachments:
        location = f"{source.location}::{numbered(name, seen)}"
        yield skipped_file(f"{source.name}::{name}", location, "attachment")
    if source.portfolio:
        yield from attachments_of(source.portfolio)


class SkipCounter:
    def __init__(self) -> None:
        self._kinds: dict[str, Counter[str]] = defaultdict(Counter)  # by noun
        self._names: dict[str, list[str]] = {}

    def add(self, skipped: Skipped) -> None:
        self._kinds[skipped.noun][skipped.kind] += skipped.times
        names = self._names.setdefault(skipped.noun, [])
        is_example = len(names) < _NAMES_SHOWN and skipped.noun != CRAWL_RECORD
        if is_example and skipped.name not in names:
            names.append(skipped.name)

    def sentences(self) -> list[str]:
        return [self._sentence(noun, kinds) for noun, kinds in self._kinds.items()]

    def _sentence(self, noun: str, kinds: Counter[str]) -> str:
        commonest = kinds.most_common(_KINDS_SHOWN)
        counts = [f"{count:,} {kind}" for kind, count in commonest if kind]
        if rest := kinds.total() - sum(count for _, count in commonest):
            counts.append(f"{rest:,} of other kinds")
        sentence = f"Passed over {plural(kinds.total(), noun)}"
        if counts:
            sentence += f" ({', '.join(counts)})"
        if names := self._names[noun]:
            sentence += ", such as " if kinds.total() > len(names) else ": "
            sentence += ", ".join(names)
        return f"{sentence}."


class SkippedGroup(Struct):
    noun: str
    kind: str
    count: int = 0
    names: list[str] = []  # the first few


class _Overview(Struct):
    basis: str = ""  # a digest of what the table was made from
    groups: list[SkippedGroup] = []
    owns_table: bool = False


def read_skipped(store: Store) -> list[SkippedGroup]:
    """As of the last run's end, with the largest group first."""
    return _read_overview(store).groups


class _List:
    def __init__(self) -> None:
        self._packer = zlib.compressobj(1, wbits=31)
        self._pieces: list[bytes] = []
        self._digest = hashlib.sha1()

    def add(self, skipped: Skipped) -> None:
        line = msgspec.json.encode(skipped) + b"\n"
        self._digest.update(line)
        if piece := self._packer.compress(line):
            self._pieces.append(piece)

    def save(self, store: Store, key: str, present: Container[str]) -> str:
        name = f"{key}.{self._digest.hexdigest()[:16]}.jsonl.gz"
        if name not in present:
            store.write(f"{_LISTS}/{name}", b"".join([*self._pieces, self._packer.flush()]))
        return name


class SkippedLists:
    """What one discovery passes over, by the input in which it was found."""

    def __init__(self) -> None:
        self.counter = SkipCounter()
        self._lists: dict[str, _List] = defaultdict(_List)
        self._origin = ""

    def begin(self, origin: str) -> None:
        self._origin = origin

    def add(self, skipped: Skipped) -> None:
        self.counter.add(skipped)
        self._lists[self._origin].add(skipped)

    def save(self, store: Store, inputs: Iterable[str]) -> None:
        """In place of what earlier runs found in these inputs."""
        present = set(store.list(_LISTS))
        saved = {found.save(store, _key(origin), present) for origin, found in self._lists.items()}
        keys = set(map(_key, inputs)) if present else set()
        store.delete(*(f"{_LISTS}/{n}" for n in present - saved if n.partition(".")[0] in keys))


def drop_missing(store: Store, just_listed: Iterable[str] = ()) -> None:
    """Forgets the files that have left the disk. A remote store is not asked about each."""
    current = set(map(_key, just_listed))
    for name in store.list(_LISTS):
        if (key := name.partition(".")[0]) in current:
            continue
        kept, is_empty = _List(), True
        for skipped in filter(_may_exist, _read_list(store, name)):
            kept.add(skipped)
            is_empty = False
        if is_empty or kept.save(store, key, [name]) != name:
            store.delete(f"{_LISTS}/{name}")


def write_skipped(store: Store, attachments: Sequence[Skipped], named: Set[str]) -> str:
    """Gives a digest of the table. `named` has the locations that were made inputs singly."""
    lists, old = store.list(_LISTS), _read_overview(store)
    if not (lists or attachments or old.basis or old.owns_table):
        return ""
    facts = msgspec.json.encode([lists, attachments, sorted(named)])
    basis, is_there = hashlib.sha1(facts).hexdigest(), SKIPPED_FILE in store.list("")
    if basis == old.basis and (is_there or not old.groups):
        return basis
    groups: dict[tuple[str, str], SkippedGroup] = {}
    found = chain(chain.from_iterable(_read_list(store, name) for name in lists), attachments)
    rows = _counted((each for each in found if each.location not in named), groups)
    is_foreign = is_there and not old.owns_table
    if is_foreign:
        log.warning("%s is not Pagemill's, and is left as it is.", store.locate(SKIPPED_FILE))
        for _ in rows:
            pass
    elif first := next(rows, None):
        store.write_json(_OVERVIEW, _Overview(owns_table=True))
        with store.writing(SKIPPED_FILE) as file:
            _write_table(file, chain([first], rows))
    else:
        store.delete(SKIPPED_FILE)
    largest = sorted(groups.values(), key=lambda group: -group.count)
    overview = _Overview(basis, largest, owns_table=bool(groups) and not is_foreign)
    store.write_json(_OVERVIEW, overview)
    return basis


def _counted(
    found: Iterable[Skipped], groups: dict[tuple[str, str], SkippedGroup]
) -> Iterator[Skipped]:
    """Each once, since inputs may overlap. It fills in `groups` as it goes."""
    seen: set[int] = set()
    for skipped in found:
        if (identity := hash((skipped.location, skipped.kind))) in seen:
            continue
        seen.add(identity)
        key = skipped.noun, skipped.kind
        if key not in groups:  # numbered files may each have an extension of their own
            key = key if len(groups) < _GROUPS_KEPT else (skipped.noun, "of other kinds")
            groups.setdefault(key, SkippedGroup(*key))
        group = groups[key]
        group.count += skipped.times
        if len(group.names) < _NAMES_KEPT:
            group.names.append(skipped.name)
        yield skipped


def _write_table(file: IO[bytes], rows: Iterator[Skipped]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as parquet

    texts = dict.fromkeys(("source", "location", "kind", "what"), "string")
    schema = pa.schema(texts | {"count": "int64"})
    with parquet.ParquetWriter(file, schema, compression="zstd") as writer:
        while some := list(islice(rows, _ROWS_PER_WRITE)):
            writer.write_table(pa.table(list(zip(*some, strict=True)), schema=schema))


def _read_list(store: Store, name: str) -> Iterator[Skipped]:
    lines = gzip.GzipFile(fileobj=io.BytesIO(store.read(f"{_LISTS}/{name}") or b""))
    return map(msgspec.json.Decoder(Skipped).decode, io.BufferedReader(lines))


def _read_overview(store: Store) -> _Overview:
    return store.read_json(_OVERVIEW, _Overview) or _Overview()


def _may_exist(skipped: Skipped) -> bool:
    path = native(unescape(skipped.location))
    return storage.is_url(path) or any(map(os.path.lexists, (path, path.partition("::")[0])))


def _key(origin: str) -> str:
    name = storage.normalise(origin)
    location = name.rstrip("/") if storage.is_url(name) else os.path.abspath(name)
    return hashlib.sha256(escape(location).encode()).hexdigest()[:16]
