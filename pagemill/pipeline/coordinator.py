"""The one process that holds a workspace: it finds a run's inputs, and ends the run."""

import asyncio
import hashlib
import logging
import threading
from collections.abc import AsyncIterator, Callable, Container, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from pagemill import report, sources
from pagemill.common.concurrency import in_background
from pagemill.config.credentials import Credentials
from pagemill.errors import PagemillError
from pagemill.pipeline.adoption import adopt
from pagemill.pipeline.aggregate import aggregate
from pagemill.pipeline.intake import Intake, follow_move, note_place
from pagemill.pipeline.migration import migrate
from pagemill.pipeline.prune import clear_forgotten, left_portfolios, settle_absent
from pagemill.pipeline.run import Progress, Run
from pagemill.settings import ExportSettings, Settings
from pagemill.sources.absence import note_folders
from pagemill.sources.portfolios import with_documents
from pagemill.sources.skipped import (
    SkipCounter,
    SkippedLists,
    attachments_of,
    drop_missing,
    write_skipped,
)
from pagemill.sources.source import Kind, kind_of
from pagemill.workspace import batches, changes, paths, runs, version
from pagemill.workspace.checkpoints import note_orphans
from pagemill.workspace.exports import remember_exports
from pagemill.workspace.ledger import Entry
from pagemill.workspace.lock import WorkspaceLock
from pagemill.workspace.store import Store
from pagemill.workspace.summary import Summary, summarise

log = logging.getLogger(__name__)
T = TypeVar("T")

_STOP_SECONDS = 5
_REPORTED = "state/report.sha1"  # of what report.html was made from


class Coordinator(Run):
    """A run that also owns the workspace's lock, and the record of the run before it."""

    def __init__(
        self, store: Store, settings: Settings, credentials: Credentials, progress: Progress
    ) -> None:
        super().__init__(store, settings, credentials, progress)
        self.last: runs.RunRecord | None = None
        self._lock = WorkspaceLock(store)
        self.busy = threading.RLock()  # held by the thread that discovers or aggregates

    @asynccontextmanager
    async def holding(self) -> AsyncIterator["Coordinator"]:
        """Takes the workspace, after whoever has it, and loads its ledger."""
        await asyncio.to_thread(version.is_workspace, self.store)
        await self._take_lock()
        try:
            timeout = self.settings.max_server_ready_timeout
            with self.store.outlasting_outages(timeout, self._lock.fence):
                await asyncio.to_thread(self._load)
                try:
                    async with in_background(self._keep_watch()):
                        yield self
                except asyncio.CancelledError:
                    await asyncio.to_thread(self._wrap_up)
                    raise
        finally:
            self.ended.set()
            self._lock.release()

    def discover(self, inputs: Sequence[str]) -> set[str]:
        """Gives each input its entry, and returns their locations.

        With no inputs, it looks again at those that the ledger lists.
        """
        with self.busy:
            remember_exports(self.store, self.settings)  # now, as the run may not reach its end
            skips, entries = SkippedLists(), self.ledger.entries
            if inputs:
                found = sources.discover(
                    inputs,
                    self.settings,
                    workspace=self.store,
                    skipped=skips.add,
                    begun=skips.begin,
                )
                known = [entry.source for entry in self.ledger.in_order() if entry.source.portfolio]
                found = with_documents(found, known, entries)
            else:
                settle_absent(self, (), {})
                found = self.restat(self.ledger.in_order())
                found = (now for now in found if not (now.problem and entries[now.location].gone))
            intake = self.intake()
            self.record(intake.changes(self.until_ended(found)))
            self.record(intake.with_new_columns())
            self.record(intake.replaced_placeholders(inputs))
            for sentence in skips.counter.sentences():
                log.info("%s", sentence)
            if inputs:
                note_place(self.store)
                skips.save(self.store, inputs)
                unseen = (at for at, e in entries.items() if e.result and not intake.seen.get(at))
                note_folders(self.store, inputs, intake.seen, unseen)
                settle_absent(self, inputs, intake.seen)
            return intake.seen.keys() & entries.keys()

    def intake(self) -> Intake:
        filtering, occupied = self.settings.apply_filter, self.store.tree(paths.ROOT)
        return Intake(self.ledger, self.number, filtering=filtering, occupied=occupied)

    def restat(self, entries: Sequence[Entry]) -> Iterator[sources.Source]:
        """Their sources as they are now."""

        def restat(entry: Entry) -> sources.Source:
            return sources.restat(entry.source, self.settings, self.store)

        return self.look_at_inputs(restat, entries)

    def finish(self, named: Container[str] | None, error: PagemillError | None = None) -> Summary:
        """Brings every output up to date. Only the `named` locations decide the exit code."""
        with self.busy:
            self.stop_if_ended()
            exported = self._bring_up_to_date(standard_only=False)
            exported += self._write_skipped().encode()
        batches.clear_manifests(self.store)
        summary = summarise(self.store, self.ledger, named)
        try:
            digest = hashlib.sha1(exported + repr(error).encode()).hexdigest().encode()
            if self.store.read(_REPORTED) != digest or report.NAME not in self.store.list(""):
                self._write_report(summary, str(error or ""))
                self.store.write(_REPORTED, digest)
        except Exception as failure:  # the pages are safe, whatever keeps them from being shown
            log.warning("%s was not written (%s). Try `pagemill report`.", report.NAME, failure)
            if summary.changes.get("removed"):  # the old one may show their text
                self.store.delete(report.NAME)
        return summary

    def _bring_up_to_date(self, *, standard_only: bool) -> bytes:
        self._lock.check()
        exported = aggregate(self, standard_only=standard_only)
        clear_forgotten(self)
        self.ledger.log.sync()
        basis = hashlib.sha1(exported).hexdigest()
        note_orphans(
            self.store, changes.record_changes(self.store, self.ledger, self.number, basis)
        )
        self.ledger.compact()
        return exported

    def _write_skipped(self) -> str:
        left, new = left_portfolios(self), SkipCounter()
        attachments = {
            attachment: entry.run
            for entry in self.ledger.in_order()
            if entry.source.location not in left
            for attachment in attachments_of(entry.source)
        }
        for attachment, run in attachments.items():
            if run == self.number:
                new.add(attachment)
        for sentence in new.sentences():
            log.info("%s", sentence)
        named = {at for at in self.ledger.entries if kind_of(at) is Kind.OTHER}
        return write_skipped(self.store, list(attachments), named)

    def _wrap_up(self) -> None:
        """After an interrupt, the documents that were finished still reach the tables."""
        self.ended.set()  # a thread of the interrupted step may still be at work
        self.store.stop_waiting()
        if not self.busy.acquire(timeout=_STOP_SECONDS):
            return
        try:
            self.ended.clear()
            self.progress.is_wrapping_up = True
            with suppress(PagemillError, InterruptedError):
                if self.settings.work_pool:
                    self.ledger.refresh()
                self._bring_up_to_date(standard_only=True)
        finally:
            self.progress.is_wrapping_up = False
            self.ended.set()
            self.busy.release()

    def _write_report(self, summary: Summary, error: str) -> None:
        from pagemill.report.build import ReportInput, build_report
        from pagemill.report.limits import BRIEF

        subject = ReportInput(self.store, self.ledger, summary, self.settings, error=error)
        self.store.write(report.NAME, build_report(subject, BRIEF))

    async def _take_lock(self) -> None:
        told = False
        while not await asyncio.to_thread(self._lock.try_acquire):
            if not told and (holder := await asyncio.to_thread(self._lock.holder)):
                told = True
                log.warning("%s Waiting for it to end.", holder.describe())
                if holder.elsewhere:
                    log.warning(
                        "Running the same command on a second machine adds no speed. To share "
                        "the work, run `pagemill worker` here, and convert with --work-pool."
                    )
            await asyncio.sleep(0.25 if self.store.local else 1)

    async def _keep_watch(self) -> None:
        while True:
            await asyncio.sleep(1)
            self._lock.check()
            self.progress.tick()

    def _load(self) -> None:
        version.claim(self.store)
        batches.recall(self.store)
        self.store.sweep()
        self.ledger.refresh()
        migrate(self)
        self.last = runs.last_run(self.store)
        ended = changes.begin_tracking(self.store, self.ledger).run
        self.number = 1 + max(self.ledger.latest_run, ended, self.last.number if self.last else 0)
        if follow_move(self):
            drop_missing(self.store)
            self.number += 1
        if adopt(self):
            self.number += 1  # so that this run's entries outrank those


def open_run(workspace: str, given: Settings, credentials: Credentials) -> Coordinator:
    """For work that reads no page. The settings are the last conversion's, or `given`."""
    store = Store(workspace, given)
    version.require_adoptable(store)
    last = runs.last_run(store)
    # The workspace has its own record of its exports, and an engine may be installed elsewhere.
    void = {"engine", "work_pool", *ExportSettings.model_fields}
    saved = {k: v for k, v in (last.settings if last else {}).items() if k not in void}
    settings = Settings.restored(saved | given.saved())
    secrets = credentials | Credentials.from_environment()
    return Coordinator(store, settings, secrets, Progress())


def while_holding(run: Coordinator, work: Callable[[Coordinator], T]) -> T:
    """Takes the lock, after whoever has it."""

    def work_alone() -> T:
        with run.busy:
            return work(run)

    async def hold() -> T:
        async with run.holding():
            return await asyncio.to_thread(work_alone)

    return asyncio.run(hold())
