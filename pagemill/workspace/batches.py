"""A batch's three files in the workspace: its manifest, its permit and its heartbeat.

Flows pass the manifest's name, so any machine that sees the workspace can run the batch. The
coordinator writes the permit, and deletes it to take the batch back. The worker writes the
heartbeat every few seconds. Neither side reads the other's clock, or needs Prefect.
"""

import logging
import re
import time
from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct

from pagemill.config.recipe import Recipe
from pagemill.errors import WorkspaceError
from pagemill.serving.metrics import Traffic
from pagemill.settings import OutputSettings
from pagemill.workspace.checkpoints import COMPACTED
from pagemill.workspace.ledger import Entry
from pagemill.workspace.store import Store

log = logging.getLogger(__name__)

_FOLDER = "state/batches"
_OWN_NAME = re.compile(r"\d{6,}-\d{6,}\.")
Redo = Literal["failed", "fallback", "suspect", "outdated"]
HEARTBEAT_SECONDS = 2
_PERMIT_CACHE_SECONDS = 5
_PERMIT, _HEARTBEAT = ".permit", ".pulse"


class Manifest(Struct, frozen=True, kw_only=True):
    run: int
    number: int
    recipe: Recipe
    settings: dict[str, Any]
    entries: list[Entry]
    redo: tuple[Redo, ...] = ()  # finished pages in these states are read again
    following: int = 0  # documents of the run that come after this batch

    @property
    def name(self) -> str:
        return f"{_FOLDER}/{self.run:06d}-{self.number:06d}.json"


def read_manifest(store: Store, name: str) -> Manifest:
    is_batch = name.startswith(f"{_FOLDER}/") and ".." not in name
    if not is_batch or not (manifest := store.read_json(name, Manifest)):
        raise WorkspaceError(
            f"{store.url} has no batch {name}: its run is over, or this machine sees another "
            "workspace. Start a conversion instead of a single batch."
        )
    return manifest


def clear_manifests(store: Store) -> None:
    """With the permits and heartbeats, which are named after them."""
    store.delete(*(f"{_FOLDER}/{name}" for name in store.list(_FOLDER) if _OWN_NAME.match(name)))


class Recalled(WorkspaceError):
    """The batch's permit is gone, so its worker must stop."""


class Heartbeat(Struct, frozen=True, kw_only=True, omit_defaults=True):
    host: str = ""
    beat: int = 0  # counts from 1, so 0 means that none has come yet
    documents_opened: int = 0
    documents_done: int = 0
    pages_found: int = 0
    pages_done: int = 0
    tokens: int = 0
    traffic: Traffic | None = None
    ended: bool = False  # its process writes nothing more
    finished: bool = False  # and the ledger has all of its documents
    error: str = ""  # a fault of the set-up, which must stop the run


def grant(store: Store, batch: str) -> None:
    store.write(batch + _PERMIT, b"{}")


def revoke(store: Store, *batches: str) -> None:
    store.delete(*(batch + _PERMIT for batch in batches))


def discard(store: Store, batch: str) -> None:
    store.delete(batch + _PERMIT, batch + _HEARTBEAT, batch)


def write_heartbeat(store: Store, batch: str, heartbeat: Heartbeat) -> None:
    store.write_json(batch + _HEARTBEAT, heartbeat)


def read_heartbeat(store: Store, batch: str) -> Heartbeat | None:
    return store.read_json(batch + _HEARTBEAT, Heartbeat)


def recall(store: Store) -> None:
    """Takes back every batch, and returns when none can write over a later run's work."""
    if not (permitted := _batches_with(store, _PERMIT)) and not _batches_with(store, _HEARTBEAT):
        return
    revoke(store, *permitted)
    deadline, logged = time.monotonic() + 2 * _PERMIT_CACHE_SECONDS, False
    while time.monotonic() < deadline:
        heartbeats = (read_heartbeat(store, batch) for batch in _batches_with(store, _HEARTBEAT))
        if all(heartbeat is None or heartbeat.ended for heartbeat in heartbeats):
            return
        if not logged:
            logged = True
            log.info("Waiting for the batches that are still on workers to stop.")
        time.sleep(0.5)


def _batches_with(store: Store, suffix: str) -> list[str]:
    names = (name for name in store.list(_FOLDER) if name.endswith(suffix))
    return [f"{_FOLDER}/{name.removesuffix(suffix)}" for name in names]


class PermittedStore(Store):
    """A worker's store. It replaces a file only if it has seen its batch's permit just now.

    So a worker that was frozen or cut off, and wakes after its batch went to another, does no
    harm. It may still add segments: those are new files, and their records have versions.
    """

    def __init__(self, location: str, settings: OutputSettings, batch: str) -> None:
        super().__init__(location, settings)
        self.batch = batch
        self._seen = (float("-inf"), float("-inf"))

    def fence(self, failures: int) -> None:
        """A call that is repeated may have outlived the permit."""
        if failures and self.remote and self._is_unconfirmed():
            once = self.remote.with_policy(lambda call: call())
            self._note(lambda: once.get(self.locate(self.batch + _PERMIT)))

    def confirm(self) -> None:
        self._note(lambda: self.read(self.batch + _PERMIT))

    def write(self, name: str, data: bytes) -> None:
        replaces = not name.startswith("state/") or name.endswith(f"/{COMPACTED}")
        if replaces and self._is_unconfirmed():
            self.confirm()
        super().write(name, data)

    def _note(self, read_permit: Callable[[], object]) -> None:
        asked = (time.monotonic(), time.time())
        if read_permit() is None:
            self._seen = (float("-inf"), float("-inf"))
            raise Recalled("Its conversion has stopped, or has given this batch to another worker.")
        self._seen = asked

    def _is_unconfirmed(self) -> bool:
        # The monotonic clock stands still while a machine sleeps, and the other can be set back.
        age = max(time.monotonic() - self._seen[0], time.time() - self._seen[1])
        return age > _PERMIT_CACHE_SECONDS
