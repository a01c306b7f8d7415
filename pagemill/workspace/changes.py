"""Which documents each run added, changed and removed.

A run is compared with the last one that reached its end, and not with its own start. So what a
killed run did is reported by the next.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from pagemill.workspace.ledger import Ledger
from pagemill.workspace.store import Store

ChangeKind = Literal["added", "changed", "removed"]

_FOLDER = "state/changes"
_STATUS = "state/changes.json"
_SNAPSHOT = "state/documents.json"


class Change(Struct, frozen=True, gc=False):
    run: int
    source: str
    change: ChangeKind
    markdown: str


class ChangeStatus(Struct, frozen=True):
    run: int = 0  # the last that reached its end
    counts: dict[str, int] = {}  # of its changes, by kind
    basis: str = ""  # a digest of the ledger at that moment
    changed: int = 0  # the last run that changed anything
    announced: int = 0  # the last whose changes have been sent as an event


class DocumentVersion(Struct, frozen=True, array_like=True, gc=False):
    markdown: str
    content: str
    characters: int
    digest: str

    def differs_from(self, old: "DocumentVersion") -> bool:
        """A result from format 1 has no digest of its text."""
        return self != (old if old.digest else replace(old, digest=self.digest))


def read_status(store: Store) -> ChangeStatus:
    return store.read_json(_STATUS, ChangeStatus) or ChangeStatus()


def begin_tracking(store: Store, ledger: Ledger) -> ChangeStatus:
    """What a workspace had before its changes were tracked is no news."""
    if status := store.read_json(_STATUS, ChangeStatus):
        return status
    store.write_json(_SNAPSHOT, _versions(ledger))
    store.write_json(_STATUS, ChangeStatus())
    return ChangeStatus()


def record_changes(store: Store, ledger: Ledger, run: int, basis: str) -> set[str]:
    """Gives the hashes of the files that were replaced or removed."""
    status = read_status(store)
    changes, replaced = list[Change](), set[str]()
    if basis != status.basis:
        old, new = store.read_json(_SNAPSHOT, dict[str, DocumentVersion]) or {}, _versions(ledger)
        changes = list(_compare(old, new, run))
        replaced = {old[each.source].content for each in changes if each.change != "added"}
    if changes:
        changes = [*read_run(store, run), *changes]  # an interrupted run may end twice
        store.write_json(_path(run), changes)
        store.write_json(_STATUS, status := replace(status, changed=run))
        store.write_json(_SNAPSHOT, new)
    counts = Counter(dict.fromkeys(get_args(ChangeKind), 0))
    counts.update(each.change for each in (changes or read_run(store, run)))
    store.write_json(_STATUS, replace(status, run=run, counts=dict(counts), basis=basis))
    return replaced


def read_run(store: Store, run: int) -> list[Change]:
    return store.read_json(_path(run), list[Change]) or []


def read_since(store: Store, run: int) -> list[Change]:
    """The last change to each document in the runs after that one."""
    stems = (name.removesuffix(".json") for name in store.list(_FOLDER))
    latest: dict[str, Change] = {}
    for number in sorted(int(stem) for stem in stems if stem.isdecimal() and int(stem) > run):
        for change in read_run(store, number):
            earlier = latest.pop(change.source, None)
            is_still_new = earlier and earlier.change == "added" and change.change == "changed"
            latest[change.source] = replace(change, change="added") if is_still_new else change
    return list(latest.values())


def mark_announced(store: Store, run: int) -> None:
    store.write_json(_STATUS, replace(read_status(store), announced=run))


def _compare(
    old: dict[str, DocumentVersion], new: dict[str, DocumentVersion], run: int
) -> Iterator[Change]:
    for name, version in new.items():
        if name not in old:
            yield Change(run, name, "added", version.markdown)
        elif version.differs_from(old[name]):
            yield Change(run, name, "changed", version.markdown)
    for name, version in old.items():
        if name not in new:
            yield Change(run, name, "removed", version.markdown)


def _versions(ledger: Ledger) -> dict[str, DocumentVersion]:
    return {
        entry.name: DocumentVersion(entry.markdown, r.content, r.characters, r.digest)
        for entry in ledger.in_order()
        if (r := entry.result)
    }


def _path(run: int) -> str:
    return f"{_FOLDER}/{run:06d}.json"
