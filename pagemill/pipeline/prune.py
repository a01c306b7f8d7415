"""Inputs that are gone: they stop asking for attention, and pruning takes them from the outputs."""

import logging
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from pagemill.common.messages import plural, printable
from pagemill.pipeline.run import Run
from pagemill.sources.absence import Absence, AbsenceCheck
from pagemill.sources.portfolios import NO_DOCUMENTS
from pagemill.sources.skipped import drop_missing
from pagemill.sources.source import escape
from pagemill.workspace import olmocr
from pagemill.workspace.checkpoints import delete_orphans, note_orphans, note_unused
from pagemill.workspace.ledger import Entry
from pagemill.workspace.paths import EDITED, ROOT, MarkdownPaths, keep_edits, untagged
from pagemill.workspace.segments import Outbox, map_reads

log = logging.getLogger(__name__)


@dataclass
class Survey:
    gone: list[Entry] = field(default_factory=list)
    unsure: Counter[Absence] = field(default_factory=Counter)  # how many inputs each doubt keeps

    def describe_doubts(self) -> list[str]:
        return [
            printable(f"Kept {plural(count, 'input')}, since {absence.place} {absence.doubt}.")
            for absence, count in self.unsure.most_common()
        ]


def survey(run: Run, entries: Sequence[Entry], deleted: Sequence[str] = ()) -> Survey:
    """Which of the entries' inputs are gone. `deleted` has folders that the user says are."""
    found = Survey()
    if not entries:
        return found
    check, dropped = AbsenceCheck(run.store, run.settings, deleted), left_portfolios(run)

    def look(entry: Entry) -> Absence | None:
        if entry.source.location in dropped:
            return Absence()
        return check(entry.source, has_text=entry.result is not None)

    for entry, absence in zip(entries, run.look_at_inputs(look, entries), strict=True):
        if absence and absence.doubt:
            found.unsure[absence] += 1
        elif absence is not None:
            found.gone.append(entry)
    return found


def forget(run: Run, entries: Sequence[Entry]) -> None:
    """Their outputs go at the run's end, or at the next one's if it is killed."""
    run.ledger.commit(*(replace(entry, run=run.number, forgotten=True) for entry in entries))


def settle_absent(run: Run, inputs: Sequence[str], named: Mapping[str, bool]) -> None:
    """Deals with inputs that are gone. `named` has this run's, and whether each was found."""
    if run.settings.prune:
        _prune(run, named)
        drop_missing(run.store, just_listed=inputs)
    else:
        _mark_gone(run, inputs, named)


def _prune(run: Run, named: Mapping[str, bool]) -> None:
    """A name that finds nothing loses its text, or else keeps the row that says so."""
    # First: a renamed file is not hashed yet, so only its old entry claims its checkpoints.
    delete_orphans(run.store, run.ledger)
    absent = [
        entry
        for at, entry in run.ledger.entries.items()
        if at not in named or (entry.result and not named[at])
    ]
    found = survey(run, absent)
    forget(run, found.gone)
    if found.gone:
        note_unused(run.store, run.ledger)
    for doubt in found.describe_doubts():
        log.warning(doubt)


def _mark_gone(run: Run, inputs: Sequence[str], named: Container[str]) -> None:
    """A failed input that is gone keeps its row, and stops asking for attention."""
    stores = {"", *map(_store_of, inputs)}

    def is_to_check(entry: Entry) -> bool:
        if not inputs:  # the run stands for all inputs, and so for one that has never arrived
            return entry.source.was_found
        # Another store may be down, and must not hold up a run that has no need of it.
        return entry.source.location not in named and _store_of(entry.source.location) in stores

    troubled = [e for e in run.ledger.entries.values() if e.needs_attention and is_to_check(e)]
    if gone := survey(run, troubled).gone:
        run.ledger.record(*(replace(entry, gone=True).amended(run.number) for entry in gone))


def clear_forgotten(run: Run) -> None:
    """Removes the Markdown of the inputs that have left the ledger."""
    if had_text := [entry for entry in run.ledger.forgotten if entry.contents_used]:
        taken = MarkdownPaths(entry.markdown for entry in run.ledger.entries.values())
        cleared = [entry for entry in had_text if entry.markdown not in taken]
        for _ in map_reads(run.store, partial(keep_edits, run.store), cleared):
            run.stop_if_ended()
        paths = [entry.markdown for entry in cleared]
        run.store.delete(*paths)
        run.store.remove_empty_folders(paths)
        note_orphans(run.store, (each for entry in had_text for each in entry.contents_used))


def purge(run: Run) -> None:
    """Deletes all text that no input in the ledger has, wherever the workspace keeps it."""
    store, entries = run.store, run.ledger.entries.values()
    if store.remote:  # or this machine's next run would put those pages back
        Outbox(store).upload_leftovers()
    note_unused(store, run.ledger)
    delete_orphans(store, run.ledger, older_than_days=0)
    adopted = {e.source.name for e in entries if e.result and e.result.is_adopted}
    paths = {untagged(entry.markdown) for entry in entries}
    unused = []
    for path in store.tree(olmocr.ORIGINALS):
        original = olmocr.original_path(path)
        if original.startswith(f"{ROOT}/") and untagged(original) not in paths:
            unused.append(path)
        elif olmocr.is_result_file(original):
            data = store.read(path) or b""
            lines = olmocr.dolma_lines(data)
            kept = b"".join(line for line, r in lines if r and escape(r.metadata.source) in adopted)
            if kept != data:
                store.write(path, kept)
    edited = (path for path in store.tree(EDITED) if path.endswith(".md"))
    unused += (path for path in edited if untagged(ROOT + path.removeprefix(EDITED)) not in paths)
    store.delete(*unused)
    store.remove_empty_folders(unused)


def left_portfolios(run: Run) -> set[str]:
    """The documents that a portfolio lacked when it was last opened."""
    entries = run.ledger.entries
    inside = sorted((e for e in entries.values() if e.source.portfolio), key=lambda e: e.run)
    # A document loses its own stamp while its disk is away, and keeps that of its portfolio.
    holders = {entry.source.location: entry.source.outermost for entry in inside}
    stamps = {holder.location: holder.stamp for holder in holders.values()}
    for location in stamps.keys() & entries.keys():
        if _holds_no_documents(entries[location]):
            stamps[location] = entries[location].source.stamp
    return {at for at, holder in holders.items() if holder.stamp != stamps[holder.location]}


def _holds_no_documents(entry: Entry) -> bool:
    """A file that is `partial` through damage may be a portfolio that is still being copied."""
    if entry.status == "partial":
        return entry.reason.startswith("page ")
    return entry.status in ("done", "empty") or entry.reason.startswith(NO_DOCUMENTS)


def _store_of(location: str) -> str:
    return location.partition("://")[2].partition("/")[0]
