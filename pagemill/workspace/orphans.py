"""Checkpoints that no input needs any more. They stay a while, so a file that returns is free."""

import time
from collections.abc import Iterable

import msgspec

from pagemill.workspace.checkpoints import Checkpoints, stored_contents
from pagemill.workspace.ledger import Ledger
from pagemill.workspace.store import Store

KEPT_DAYS = 7
_ORPHANS = "state/orphans.json"  # by content hash: the Unix time at which it was last in use


def note_orphans(store: Store, contents: Iterable[str]) -> None:
    if new := dict.fromkeys(contents, time.time()):
        store.write(_ORPHANS, msgspec.json.encode(_read(store) | new))


def note_unused(store: Store, ledger: Ledger) -> None:
    """Looks at all checkpoints: an entry forgets a conversion that fails or is begun anew."""
    note_orphans(store, stored_contents(store) - _in_use(ledger) - _read(store).keys())


def delete_orphans(store: Store, ledger: Ledger, *, older_than_days: float = KEPT_DAYS) -> None:
    orphans, latest = _read(store), time.time() - older_than_days * 86400
    if due := {content for content, since in orphans.items() if since <= latest}:
        for content in due - _in_use(ledger):
            Checkpoints(store, content).delete()
        kept = {content: since for content, since in orphans.items() if content not in due}
        store.write(_ORPHANS, msgspec.json.encode(kept))


def _in_use(ledger: Ledger) -> set[str]:
    return {content for entry in ledger.entries.values() for content in entry.contents_used}


def _read(store: Store) -> dict[str, float]:
    return msgspec.json.decode(store.read(_ORPHANS) or b"{}", type=dict[str, float])
