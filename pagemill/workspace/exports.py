"""Which further exports a workspace has, and which files each of them has written."""

import errno
import hashlib
import io
import logging
import threading
from collections.abc import Iterable
from typing import IO, cast

from msgspec import Struct
from msgspec.structs import asdict, replace

from pagemill.common.tokenizer import CHARACTERS, length_in
from pagemill.config import registry
from pagemill.errors import DocumentError, UsageError
from pagemill.settings import STANDARD_EXPORTS, Settings
from pagemill.storage.disk import Disk
from pagemill.workspace import segments
from pagemill.workspace.store import Store

log = logging.getLogger(__name__)

_CHOSEN = "state/exports.json"
_FOLDER = "state/exports"
SHARD = ""  # owns the files that are of no one document


class ChosenExports(Struct, frozen=True, omit_defaults=True):
    """Every run keeps these current, whether or not it names them."""

    folders: dict[str, str] = {}  # by kind; empty for an exporter that names none
    chunk_size: int | None = None
    invalidate_digital_signatures: bool = False
    chunk_tokenizer: str | None = None

    def chunking(self, size: int | None, tokenizer: str | None) -> tuple[int | None, str | None]:
        """These, or else its own. Its size does not go with another tokenizer."""
        tokenizer = tokenizer or self.chunk_tokenizer
        is_same = (tokenizer or CHARACTERS) == (self.chunk_tokenizer or CHARACTERS)
        return self.chunk_size if size is None and is_same else size, tokenizer


def chosen_exports(store: Store) -> ChosenExports:
    return store.read_json(_CHOSEN, ChosenExports) or ChosenExports()


def _named_folders(settings: Settings) -> dict[str, str]:
    kinds = (kind for kind in settings.export if kind not in STANDARD_EXPORTS)
    return {kind: registry.load("exporter", kind).folder for kind in kinds}


def refuse_foreign_folders(store: Store, settings: Settings) -> None:
    """A new export must not write among the user's own files, such as inputs in pdf/."""
    named = _named_folders(settings)
    known = chosen_exports(store).folders if named else {}
    for kind, folder in named.items():
        if kind not in known and folder and next(store.tree(folder), None):
            raise UsageError(
                f"{store.locate(folder)} has files that Pagemill did not write, and the "
                f"export {kind} goes there. Move them away."
            )


def remember_exports(store: Store, settings: Settings) -> ChosenExports:
    """Adds what the settings name to the workspace's choice."""
    before = chosen_exports(store)
    folders = before.folders | _named_folders(settings)
    invalidates = settings.invalidate_digital_signatures or before.invalidate_digital_signatures
    size, tokenizer = before.chunking(settings.chunk_size, settings.chunk_tokenizer)
    length_in(settings.chunk_tokenizer)  # a wrong name is not to be kept
    chosen = ChosenExports(folders, size, invalidates, tokenizer)
    if chosen != before:
        refuse_foreign_folders(store, settings)
        store.write_json(_CHOSEN, chosen)
    return chosen


def with_all_exports(store: Store, settings: Settings) -> Settings:
    """The settings with the workspace's whole choice, to which their own is added."""
    chosen = remember_exports(store, settings)
    folders, installed = chosen.folders, registry.installed("exporter")
    for kind in sorted(folders.keys() - installed):
        log.warning("The export %s is left as it is: its package is not installed here.", kind)
    kinds = [kind for kind in folders if kind in installed]
    kept = {name: value for name, value in asdict(chosen).items() if name != "folders"}
    return settings.model_copy(update={"export": kinds, **kept})


def forget_export(store: Store, kind: str) -> None:
    chosen = chosen_exports(store)
    folders = {other: folder for other, folder in chosen.folders.items() if other != kind}
    invalidates = chosen.invalidate_digital_signatures and kind != "pdf"
    store.write_json(
        _CHOSEN, ChosenExports(folders, chosen.chunk_size, invalidates, chosen.chunk_tokenizer)
    )


class Owned(Struct, frozen=True, omit_defaults=True, gc=False):
    """The files of one document, by its name, or those of the SHARD."""

    owner: str
    files: tuple[str, ...] = ()
    content: str = ""  # the hash of the input that they were made from
    digest: str = ""  # of all that they were made from; empty unless they are complete
    # By path: what the file held when it was claimed, and what was then written. One that has
    # no hashes, as a streamed file, is known by its path alone.
    hashes: dict[str, tuple[str, ...]] = {}


def exported_paths(store: Store) -> set[str]:
    """Every path that an export has claimed. It only reads, and so needs no lock."""
    records: list[Owned] = []
    for name in store.tree(_FOLDER):
        if name.endswith(segments.SUFFIX):
            records += segments.decode(store.read(name) or b"", Owned)
        elif name.endswith(".json"):
            records += store.read_json(name, list[Owned]) or []
    return {path for owned in records for path in owned.files}


def hash_of(file: IO[bytes]) -> str:
    return hashlib.file_digest(cast(io.BufferedReader, file), "sha256").hexdigest()[:16]


class ExportedFiles:
    """What one exporter has written for one shard. Threads may work on different owners.

    A path is claimed in a log before it is written, so no kill leaves a file that nothing owns.
    The log is folded into the list at the start and the end, so it never holds two attempts.
    A file is replaced or deleted only if it is listed, and still holds what was written.
    """

    def __init__(self, store: Store, kind: str, shard: int) -> None:
        self._store = store
        self._is_standard = kind in STANDARD_EXPORTS  # format 1 and olmOCR listed none of theirs
        self._folder = f"{_FOLDER}/{kind}/{shard:06d}"
        self._list = f"{self._folder}.json"
        self._log = segments.Log(store, self._folder)
        self._appending = threading.Lock()
        self._removed: list[str] = []
        listed = store.read_json(self._list, list[Owned]) or []
        self._owned = {owned.owner: owned for owned in listed}
        self._saved = dict(self._owned)
        left = segments.read_folder(store, self._folder)
        records = [owned for data in left.values() for owned in segments.decode(data, Owned)]
        for record in sorted(records, key=lambda record: bool(record.digest)):
            self._keep(record)
        self._fold(left)

    def __getitem__(self, owner: str) -> Owned:
        return self._owned.get(owner) or Owned(owner)

    def claim(self, owner: str, path: str, new_hash: str = "") -> None:
        """Call it before the file is written. Raises DocumentError if another is in its place."""
        if not new_hash and path in self[owner].files:
            return
        self._store.locate(path)  # one that it refuses must not be listed, or removed later
        old_hash = "" if self._is_standard else self._hash_at(path)
        # A new document may have been given the path of one that has left.
        if old_hash and not any(_holds(o, path, old_hash) for o in [*self._owned.values()]):
            raise DocumentError(
                f"{self._store.locate(path)} is a file that Pagemill did not write; move it away"
            )
        hashes = {path: tuple(filter(None, (old_hash, new_hash)))} if new_hash else {}
        self._log_claim(Owned(owner, (path,), hashes=hashes))

    def settle(self, owned: Owned) -> None:
        """These are all of the owner's files. Its others are removed."""
        old = self[owned.owner]
        outdated = set(old.files).difference(owned.files)
        if outdated and old.digest:
            self._log_claim(Owned(old.owner))  # a kill must not leave them listed as complete
        ours = [path for path in outdated if self._may_delete(old, path)]
        self._store.delete(*ours)
        self._removed += ours
        hashes = {path: old.hashes[path] for path in owned.files if path in old.hashes}
        self._owned[owned.owner] = owned = replace(owned, hashes=hashes)
        if owned.digest:
            self._append(owned)
        elif not owned.files:
            del self._owned[owned.owner]

    def close(self, keeping: Iterable[str]) -> None:
        """Removes the files of all other owners, and saves the list."""
        kept = set(keeping)
        in_use = {path for owner in kept for path in self[owner].files}
        for owner in self._owned.keys() - kept:
            left = tuple(set(self[owner].files) - in_use)
            self._owned[owner] = Owned(owner, left, hashes=self[owner].hashes)
            self.settle(Owned(owner))
        logged = self._log.retire()
        self._fold(logged)
        self._store.remove_empty_folders([*self._removed, *logged])

    def _may_delete(self, owned: Owned, path: str) -> bool:
        found = self._hash_at(path) if path in owned.hashes else ""
        if is_foreign := bool(found) and not _holds(owned, path, found):
            log.warning("%s stays: it is not what Pagemill wrote.", self._store.locate(path))
        return not is_foreign

    def _hash_at(self, path: str) -> str:
        """Empty if there is no such file."""
        with self._store.explaining("read", path):
            try:
                with (self._store.remote or Disk()).open(self._store.locate(path)) as file:
                    return hash_of(file)
            except OSError as error:
                if error.errno != errno.ENOENT:
                    raise
                return ""

    def _log_claim(self, claim: Owned) -> None:
        self._append(claim)
        self._log.sync()
        self._keep(claim)

    def _append(self, record: Owned) -> None:
        with self._appending:
            self._log.append(record)

    def _keep(self, record: Owned) -> None:
        if not record.digest:
            old = self[record.owner]
            files = tuple(dict.fromkeys(old.files + record.files))
            record = Owned(old.owner, files, old.content, hashes=old.hashes | record.hashes)
        self._owned[record.owner] = record

    def _fold(self, logged: Iterable[str]) -> None:
        if self._owned != self._saved:
            if self._owned:
                self._store.write_json(self._list, [*self._owned.values()])
            else:
                self._store.delete(self._list)
            self._saved = dict(self._owned)
        self._store.delete(*logged)


def _holds(owned: Owned, path: str, found_hash: str) -> bool:
    return path in owned.files and found_hash in owned.hashes.get(path, (found_hash,))
