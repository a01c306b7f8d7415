"""Markdown that Pagemill did not write is set aside before its path is written or cleared."""

import hashlib
import logging
import posixpath

from pagemill.workspace.ledger import Entry
from pagemill.workspace.paths import ROOT, tagged
from pagemill.workspace.store import Store
from pagemill.workspace.totals import text_digest

log = logging.getLogger(__name__)

EDITED = "markdown-edited"


def keep_edits(store: Store, entry: Entry, new_text: str = "") -> None:
    """Call it before the entry's Markdown is replaced with `new_text`, or deleted."""
    data = store.read(entry.markdown)
    if not data or data == new_text.encode():
        return
    if entry.result and entry.result.digest == text_digest(data.decode(errors="replace")):
        return
    path = EDITED + entry.markdown.removeprefix(ROOT)
    if store.read(path) not in (None, data):
        folder, name = posixpath.split(path)
        path = f"{folder}/{tagged(name[:-3], '.md', hashlib.sha256(data).hexdigest())}"
    store.write(path, data)
    log.warning("%s is not as Pagemill wrote it, and is kept as %s.", entry.markdown, path)
