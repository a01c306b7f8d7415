"""The documents that the report lists, and the way from the report to their Markdown."""

import heapq
import os
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

from pagemill.settings import Settings
from pagemill.workspace.ledger import Entry
from pagemill.workspace.store import Store

_URGENCY = {"failed": 0, "partial": 1, "pending": 3}
_FLAGGED, _SOUND = 2, 4


def problems_first(entries: Iterable[Entry], most: int) -> list[Entry]:
    def rank(entry: Entry) -> tuple[int, int]:
        otherwise = _FLAGGED if entry.result and entry.result.flagged else _SOUND
        return _URGENCY.get(entry.status, otherwise), entry.number

    return heapq.nsmallest(most, entries, key=rank)


def workspace_address(store: Store, settings: Settings, output: Path | None) -> str:
    """What goes before a file's quoted path in a link. `output` is a report's place outside it."""
    if output is None:
        return ""
    if store.local:
        return quote(os.fsencode(os.path.relpath(store.local, output.resolve().parent))) + "/"
    scheme, _, path = store.url.partition("://")
    if scheme != "s3":
        return f"{scheme}://{quote(path, safe='/:@')}/"
    if endpoint := settings.workspace_endpoint_url or os.environ.get("AWS_ENDPOINT_URL"):
        return f"{endpoint.rstrip('/')}/{quote(path)}/"
    bucket, slash, prefix = f"{path}/".partition("/")
    return f"https://{bucket}.s3.amazonaws.com{slash}{quote(prefix)}"
