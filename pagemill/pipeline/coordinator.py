"""The one process that holds a workspace: it finds a run's inputs, and ends the run."""

import asyncio
import hashlib
import logging
import threading
from collections import deque
from collections.abc import AsyncIterator, Container, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from itertools import islice

from pagemill import report, sources
from pagemill.concurrency import in_background
from pagemill.credentials import Credentials
from pagemill.errors import PagemillError
from pagemill.pipeline.adoption import adopt
from pagemill.pipeline.aggregate import aggregate
from pagemill.pipeline.intake import Intake
from pagemill.pipeline.run import Run
from pagemill.progress import Progress
from pagemill.settings import Settings
from pagemill.sources.portfolios import with_documents
from pagemill.wording import plural
from pagemill.workspace import manifests, permits, runs, version
from pagemill.workspace.ledger import Entry
from pagemill.workspace.lock import WorkspaceLock
from pagemill.workspace.store import Store
from pagemill.workspace.summary import Summary, summarise

log = logging.getLogger(__name__)

_ENTRIES_PER_WRITE = 5000
_BRISK_RATE = 20  # pages a second, of the 35 or so whose tasks one Prefect server can record
_REPORTED = "state/report.sha1"  # of what report.html was made from


class Coordinator(Run):
    """A run that also owns the workspace's lock, and the record of the run before it."""

    def __init__(
        self, store: Store, settings: Settings, credentials: Credentials, progress: Progress
    ) -> None:
        super().__init__(store, settings, credentials, progress)
        self.last: runs.RunRecord | None = None
        self._lock = WorkspaceLock(store)
        self._closing = threading.Event()

    @asynccontextmanager
    async def holding(self) -> AsyncIterator["Coordinator"]:
        """Takes the workspace, after whoever has it, and loads its ledger."""
        await asyncio.to_thread(version.is_workspace, self.store)
        await self._take_lock()
        try:
            timeout = self.settings.max_server_ready_timeout
            with self.store.outlasting_outages(timeout, self._lock.fence):
                await asyncio.to_thread(self._load)
                async with in_background(self._keep_watch()):
                    yield self
        finally:
            self._closing.set()
            self._lock.release()

    def discover(self, inputs: Sequence[str]) -> set[str]:
        """Gives each input its entry, and returns their locations.

        With no inputs, it looks again at those that the ledger lists.
        """
        skipped: deque[str] = deque(maxlen=3)
        count = 0

        def skip(name: str) -> None:
            nonlocal count
            count += 1
            skipped.append(name)

        if inputs:
            found = sources.discover(inputs, self.settings, workspace=self.store, skipped=skip)
            known = [entry.source for entry in self.ledger.in_order() if entry.source.portfolio]
            found = with_documents(found, known, self.ledger.entries)
        else:
            found = self.restat(self.ledger.in_order())
        intake = Intake(self.ledger, self.number, filtering=self.settings.apply_filter)
        self.record(intake.changes(self._until_closed(found)))
        self.record(intake.outgrown(inputs))
        if count:
            names = ", ".join(skipped)
            log.info(
                "Passed over %s that are no documents, such as %s.", plural(count, "item"), names
            )
        return intake.seen

    def restat(self, entries: Sequence[Entry]) -> Iterator[sources.Source]:
        """Their sources as they are now."""

        def restat(entry: Entry) -> sources.Source:
            return sources.restat(entry.source, self.settings, self.store)

        if not any("://" in entry.source.location for entry in entries):
            yield from map(restat, entries)
            return
        with ThreadPoolExecutor(16) as threads:
            for start in range(0, len(entries), 256):
                yield from threads.map(restat, entries[start : start + 256])

    def record(self, entries: Iterable[Entry]) -> None:
        entries = iter(entries)
        while some := list(islice(entries, _ENTRIES_PER_WRITE)):
            self.ledger.record(*some)
            self.ledger.log.sync()

    def finish(self, named: Container[str] | None, error: PagemillError | None = None) -> Summary:
        """Brings every output up to date. Only the `named` locations decide the exit code."""
        self._lock.check()
        exported = aggregate(self)
        self.ledger.log.sync()
        self.ledger.compact()
        manifests.clear_manifests(self.store)
        summary = summarise(self.store, self.ledger, named)
        try:
            digest = hashlib.sha1(exported + repr(error).encode()).hexdigest().encode()
            if self.store.read(_REPORTED) != digest or report.NAME not in self.store.list(""):
                self._write_report(summary, str(error or ""))
                self.store.write(_REPORTED, digest)
        except Exception as failure:  # the pages are safe, whatever keeps them from being shown
            log.warning("%s was not written (%s). Try `pagemill report`.", report.NAME, failure)
        return summary

    def _write_report(self, summary: Summary, error: str) -> None:
        from pagemill.report.build import ReportInput, build_report
        from pagemill.report.limits import BRIEF

        subject = ReportInput(
            self.store, self.ledger, summary, self.settings, self.credentials, error=error
        )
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
        may_advise = self.settings.task_per == "page"
        while True:
            await asyncio.sleep(1)
            self._lock.check()
            self.progress.tick()
            if may_advise and self.progress.traffic() and self.progress.rate > _BRISK_RATE:
                may_advise = False
                log.info(
                    "At %.0f pages a second, a Prefect task for each page may be what holds the "
                    "run back. --task-per document costs far less.",
                    self.progress.rate,
                )

    def _load(self) -> None:
        version.mark_workspace(self.store)
        permits.recall(self.store)
        self.store.sweep()
        self.ledger.refresh()
        self.last = runs.last_run(self.store)
        numbers = (entry.run for entry in self.ledger.entries.values())
        self.number = 1 + max(max(numbers, default=0), self.last.number if self.last else 0)
        if adopt(self, self._until_closed):
            self.number += 1  # so that this run's entries outrank those

    def _until_closed(self, found: Iterable[sources.Source]) -> Iterator[sources.Source]:
        for source in found:
            if self._closing.is_set():  # this thread outlives an interrupted run
                raise InterruptedError
            yield source
