"""A batch's work order. Flows pass its name, so any machine that sees the workspace can run it."""

import re
from typing import Any, Literal

import msgspec
from msgspec import Struct

from pagemill.config.recipe import Recipe
from pagemill.errors import WorkspaceError
from pagemill.workspace.ledger import Entry
from pagemill.workspace.store import Store

FOLDER = "state/batches"
_OWN_NAME = re.compile(r"\d{6,}-\d{6,}\.")
Redo = Literal["failed", "fallback", "suspect", "outdated"]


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
        return f"{FOLDER}/{self.run:06d}-{self.number:06d}.json"


def write_manifest(store: Store, manifest: Manifest) -> None:
    store.write(manifest.name, msgspec.json.encode(manifest))


def read_manifest(store: Store, name: str) -> Manifest:
    data = store.read(name) if name.startswith(f"{FOLDER}/") and ".." not in name else None
    if data is None:
        raise WorkspaceError(
            f"{store.url} has no batch {name}: its run is over, or this machine sees another "
            "workspace. Start a conversion instead of a single batch."
        )
    return msgspec.json.decode(data, type=Manifest)


def clear_manifests(store: Store) -> None:
    """With the permits and heartbeats, which are named after them."""
    store.delete(*(f"{FOLDER}/{name}" for name in store.list(FOLDER) if _OWN_NAME.match(name)))
