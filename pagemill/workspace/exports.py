"""Which further exports a workspace has, and which files each of them has written."""

import threading
from collections.abc import Iterable

import msgspec
from msgspec import Struct

from pagemill.workspace import segments
from pagemill.workspace.store import Store

_CHOSEN = "state/exports.json"
_FOLDER = "state/exports"
SHARD = ""  # owns the files that are of no one document


class ChosenExports(Struct, frozen=True, omit_defaults=True):
    """Every run keeps these current, whether or not it names them."""

    folders: dict[str, str] = {}  # by kind; empty for an exporter that names none
    chunk_size: int | None = None


def chosen_exports(store: Store) -> ChosenExports:
    return msgspec.json.decode(store.read(_CHOSEN) or b"{}", type=ChosenExports)


def choose_exports(store: Store, chosen: ChosenExports) -> None:
    store.write(_CHOSEN, msgspec.json.encode(chosen))


class Owned(Struct, frozen=True, omit_defaults=True, gc=False):
    """The files of one document, by its name, or those of the SHARD."""

    owner: str
    files: tuple[str, ...] = ()
    content: str = ""  # the hash of the input that they were made from
    digest: str = ""  # of all that they were made from; empty unless they are complete


class ExportedFiles:
    """What one exporter has written for one shard. Threads may work on different owners.

    A path is claimed in a log before it is written, so no kill leaves a file that nothing owns.
    The log is folded into the list at the start and the end, so it never holds two attempts.
    """

    def __init__(self, store: Store, kind: str, shard: int) -> None:
        self._store = store
        self._folder = f"{_FOLDER}/{kind}/{shard:06d}"
        self._list = f"{self._folder}.json"
        self._log = segments.Log(store, self._folder)
        self._appending = threading.Lock()
        self._removed: list[str] = []
        listed = msgspec.json.decode(store.read(self._list) or b"[]", type=list[Owned])
        self._owned = {owned.owner: owned for owned in listed}
        self._saved = dict(self._owned)
        left = segments.read_folder(store, self._folder)
        records = [owned for data in left.values() for owned in segments.decode(data, Owned)]
        for record in sorted(records, key=lambda record: bool(record.digest)):
            self._keep(record)
        self._fold(left)

    def __getitem__(self, owner: str) -> Owned:
        return self._owned.get(owner) or Owned(owner)

    def claim(self, owner: str, path: str) -> None:
        """Call it before the file is written."""
        if owner == SHARD and path in self[owner].files:
            return
        self._store.locate(path)  # one that it refuses must not be listed, or removed later
        self._append(claim := Owned(owner, (path,)))
        self._log.sync()
        self._keep(claim)

    def settle(self, owned: Owned) -> None:
        """These are all of the owner's files. Its others are removed."""
        outdated = set(self[owned.owner].files).difference(owned.files)
        if outdated and self[owned.owner].digest:
            self.claim(owned.owner, min(outdated))  # a kill must not leave them listed as complete
        self._store.delete(*outdated)
        self._removed += outdated
        self._owned[owned.owner] = owned
        if owned.digest:
            self._append(owned)
        elif not owned.files:
            del self._owned[owned.owner]

    def close(self, keeping: Iterable[str]) -> None:
        """Removes the files of all other owners, and saves the list."""
        kept = set(keeping)
        in_use = {path for owner in kept for path in self[owner].files}
        for owner in self._owned.keys() - kept:
            # A new document may have been given the path of one that has left.
            self._owned[owner] = Owned(owner, tuple(set(self[owner].files) - in_use))
            self.settle(Owned(owner))
        logged = self._log.retire()
        self._fold(logged)
        self._store.remove_empty_folders([*self._removed, *logged])

    def _append(self, record: Owned) -> None:
        with self._appending:
            self._log.append(record)

    def _keep(self, record: Owned) -> None:
        if not record.digest:
            old = self[record.owner]
            record = Owned(old.owner, tuple(dict.fromkeys(old.files + record.files)), old.content)
        self._owned[record.owner] = record

    def _fold(self, logged: Iterable[str]) -> None:
        if self._owned != self._saved:
            if self._owned:
                self._store.write(self._list, msgspec.json.encode([*self._owned.values()]))
            else:
                self._store.delete(self._list)
            self._saved = dict(self._owned)
        self._store.delete(*logged)
