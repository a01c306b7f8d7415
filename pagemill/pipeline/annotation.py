"""Completes the ledger's entries before they are exported, with what their conversion left open."""

import logging
from collections.abc import Iterable, Iterator
from functools import partial

from msgspec.structs import replace

from pagemill.common.messages import plural
from pagemill.errors import WorkspaceError
from pagemill.pipeline.run import Run
from pagemill.workspace import segments
from pagemill.workspace.checkpoints import Checkpoints
from pagemill.workspace.ledger import Entry
from pagemill.workspace.store import Store
from pagemill.workspace.totals import described

log = logging.getLogger(__name__)

_ENTRIES_PER_WRITE = 200


def annotate(run: Run) -> None:
    """Gives a language to the results that an older release wrote, and marks the duplicates."""
    ledger = run.ledger
    older = [entry for entry in ledger.in_order() if entry.result and not entry.result.language]
    if len(older) > _ENTRIES_PER_WRITE:
        log.info("Finding the languages of %s, once.", plural(len(older), "older document"))
    describe = partial(_described, run.store)
    for start in range(0, len(older), _ENTRIES_PER_WRITE):
        run.stop_if_ended()
        some = older[start : start + _ENTRIES_PER_WRITE]
        ledger.record(*segments.map_reads(run.store, describe, some, ahead=len(some)))
        ledger.log.sync()
    # What is only now learnt about a document is no change to it.
    learnt = {entry.source.location for entry in older}
    ledger.record(
        *(
            replace(entry, duplicate_of=first).amended(
                entry.changed if entry.source.location in learnt else run.number
            )
            for entry, first in duplicates(ledger.in_order())
            if entry.duplicate_of != first
        )
    )
    ledger.log.sync()


def duplicates(entries: Iterable[Entry]) -> Iterator[tuple[Entry, str]]:
    """Each entry, with the name of the first before it that has the same bytes or the same text."""
    firsts: dict[str, Entry] = {}
    for entry in entries:
        matches = [firsts.setdefault(key, entry) for key in _keys(entry)]
        first = min(matches, key=lambda match: match.number, default=entry)
        yield entry, "" if first is entry else first.name


def _keys(entry: Entry) -> list[str]:
    if not (result := entry.result):
        return []
    if result.selection:  # two reports may have one cover, and an excerpt stands for no whole file
        return [f"{result.content} {result.selection}"]
    has_text = result.characters and result.digest and entry.status != "empty"
    return [result.content, result.digest] if has_text else [result.content]


def _described(store: Store, entry: Entry) -> Entry:
    assert entry.result
    checkpoints = Checkpoints.load(store, entry.result.content, finished=True)
    try:
        document = checkpoints.document(entry.name, entry.result)
    except WorkspaceError:
        return entry  # the export reports that, and has the page read again
    return replace(entry, result=described(document, entry.result)).amended(entry.changed)
