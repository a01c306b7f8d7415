"""Migrates a workspace that an older release wrote, once, for the run that holds its lock.

workspace.json is marked first, which keeps older releases out, and completed last. Each step in
between replaces one file whole or adds to the ledger, and passes over what is done. So after a kill
the next run goes on. No output is touched: the text of finished documents is taken from them.
"""

import logging
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from pagemill.common.messages import plural
from pagemill.errors import WorkspaceError
from pagemill.pipeline.aggregate import duplicates
from pagemill.pipeline.run import Run, logging_progress
from pagemill.workspace import segments, version
from pagemill.workspace.checkpoints import Checkpoints, convert, folder_of, stored_contents
from pagemill.workspace.ledger import Entry, text_digest, with_languages
from pagemill.workspace.old_formats import OldTexts
from pagemill.workspace.store import Store

log = logging.getLogger(__name__)

_ENTRIES_PER_WRITE = 200


def migrate(run: Run) -> None:
    """Call it after `version.claim`, once no batch is left on a worker."""
    store, ledger = run.store, run.ledger
    if version.is_current(store):
        return
    log.info("Migrating the workspace to format %d, once.", version.FORMAT)
    # In the order of the shards, each of which is then read once.
    places = {e.result.content: e.number for e in reversed(ledger.in_order()) if e.result}
    contents = sorted(stored_contents(store), key=lambda content: places.get(content, -1))
    rewritten = segments.map_reads(store, partial(_rewrite, run, OldTexts(store, ledger)), contents)
    files = plural(len(contents), "file")
    for _ in logging_progress(rewritten, f"Migrated the pages of %s of {files}."):
        pass
    store.is_migrated = True
    run.record(_completed_entries(run), _ENTRIES_PER_WRITE)
    run.stop_if_ended()
    version.mark_workspace(store)


def _rewrite(run: Run, texts: OldTexts, content: str) -> None:
    for name, old in segments.read_folder(run.store, folder_of(content)).items():
        new = convert(name, old, texts)
        run.stop_if_ended()
        if new != old:
            run.store.write(name, new)


def _completed_entries(run: Run) -> Iterator[Entry]:
    """Format 1 lacks digests, languages and duplicates. To learn them is no change."""
    entries = run.ledger.in_order()
    described = segments.map_reads(run.store, partial(_described, run.store), entries)
    for old, (entry, first) in zip(entries, duplicates(run.until_ended(described)), strict=True):
        if entry is not old:
            yield replace(entry, duplicate_of=first).amended(entry.changed)


def _described(store: Store, entry: Entry) -> Entry:
    if not entry.result or entry.result.language:
        return entry if entry.outcome else entry.stamped(entry.run)
    checkpoints = Checkpoints.load(store, entry.result.content, finished=True)
    try:
        document = checkpoints.document(entry.name, entry.result)
    except WorkspaceError:
        return entry  # the export reports that, and has the page read again
    if not document.verbatim:
        return entry  # its text is lost, so the export writes it anew
    result = replace(with_languages(document, entry.result), digest=text_digest(document.text))
    return replace(entry, result=result).stamped(entry.run)
