"""The one process that holds a workspace: it plans a run, cuts its batches, and ends it."""

import asyncio
import logging
import threading
from collections import deque
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from contextvars import ContextVar
from itertools import islice

from msgspec.structs import replace

from pagemill import report, sources
from pagemill.concurrency import in_background
from pagemill.document import PageStatus
from pagemill.engines.choice import choose_recipe
from pagemill.errors import PagemillError, ServerUnavailable, UsageError
from pagemill.recipe import used_model
from pagemill.running.adoption import adopt
from pagemill.running.planning import Intake, is_adopted, is_as_adopted, needs_retry
from pagemill.running.run import Run
from pagemill.settings import Settings
from pagemill.wording import plural
from pagemill.workspace import manifests, olmocr, permits, runs, version
from pagemill.workspace.aggregate import aggregate
from pagemill.workspace.ledger import Entry
from pagemill.workspace.lock import WorkspaceLock
from pagemill.workspace.store import Store
from pagemill.workspace.summary import Summary, summarise

log = logging.getLogger(__name__)

_MOST_BATCH_DOCUMENTS = 1000
_ENTRIES_PER_WRITE = 5000


class Coordinator(Run):
    def __init__(self, store: Store, settings: Settings) -> None:
        super().__init__(store, settings)
        self.summary: Summary | None = None
        self.error: PagemillError | None = None  # what stopped the run
        self.redo: tuple[PageStatus, ...] = ()
        self._lock = WorkspaceLock(store)
        self._last: runs.RunRecord | None = None
        self._named: set[str] | None = None  # the locations of this run's inputs
        self._todo: list[Entry] = []
        self.backlog: deque[Entry] = deque()
        self._batches = 0
        self._closing = threading.Event()

    @asynccontextmanager
    async def holding(self) -> AsyncIterator["Coordinator"]:
        """Take the workspace, after whoever has it."""
        await asyncio.to_thread(version.is_workspace, self.store)
        await self._take_lock()
        try:
            await asyncio.to_thread(self._load)
            async with in_background(self._keep_watch()):
                yield self
        finally:
            self._closing.set()
            self._lock.release()

    async def discover(self, inputs: Sequence[str]) -> None:
        """Give each input its entry. With no inputs, look again at those that are listed."""
        if self._named is None:
            await asyncio.to_thread(self._discover, inputs)

    async def plan(self) -> None:
        """Settle the recipe, and with it the documents to convert."""
        if self._todo:
            return
        entries = self.ledger.entries.values()
        try:
            waiting = any(entry.status == "pending" for entry in entries)
            await self._begin(self.settings, wait=waiting)
        except ServerUnavailable:
            if waiting:
                raise
            log.warning("The model server does not answer, but nothing is new.")
            return
        if stale := [entry for entry in entries if self._is_stale(entry)]:
            log.info(
                "Redoing %s (%s) that another recipe made. Their text stays until the new is in.",
                plural(len(stale), "document"),
                plural(sum(entry.result.pages for entry in stale if entry.result), "page"),
            )
            self._record(replace(e, run=self.number, status="pending", reason="") for e in stale)
        pending = (entry for entry in self.ledger.in_order() if entry.status == "pending")
        self._set_todo(replace(entry, recipes=self.recipe.keys) for entry in pending)

    async def plan_retry(self, *, suspect: bool) -> None:
        """The new pages join their document's own recipe, so no later run redoes them."""
        if self._todo:
            return
        self.redo = ("failed", "fallback", "suspect") if suspect else ("failed", "fallback")
        troubled = [entry for entry in self.ledger.in_order() if needs_retry(entry, self.redo)]
        now = await asyncio.to_thread(lambda: list(self._restat(troubled)))
        before = self._last
        kept = Settings.restored(before.settings) if before else self.settings
        await self._begin(kept, wait=bool(troubled))
        keys = (before.recipe if before else self.recipe).keys
        todo = []
        for entry, source in zip(troubled, now, strict=True):
            if source.problem and entry.status != "failed":
                log.warning("%s cannot be retried: %s", entry.name, source.problem)
            else:
                recipes = entry.result.recipes if entry.result else entry.recipes
                if is_adopted(entry) and not is_as_adopted(entry, source):
                    recipes = keys
                todo.append(replace(entry, source=source, recipes=recipes or keys))
        self._set_todo(todo)

    def rewind(self) -> int:
        """Line up the planned documents that this run has not finished; gives their number."""
        self.backlog = deque(entry for entry in self._todo if not self.has_finished(entry))
        return len(self.backlog)

    def has_finished(self, entry: Entry) -> bool:
        now = self.ledger.entries[entry.source.location]
        return now.run >= self.number and now.status != "pending"

    async def next_batch(self, most: int = _MOST_BATCH_DOCUMENTS) -> manifests.Manifest | None:
        """Sized by the documents seen so far, since a listing does not give page counts."""
        if not self.backlog or self.budget.reached:
            return None
        size = round(self.settings.pages_per_group / self.progress.pages_per_document)
        size = min(max(1, size), most, _MOST_BATCH_DOCUMENTS, len(self.backlog))
        self._batches += 1
        manifest = manifests.Manifest(
            run=self.number,
            number=self._batches,
            recipe=self.recipe,
            settings=self.settings.saved(),
            entries=[self.backlog.popleft() for _ in range(size)],
            redo=self.redo,
            following=len(self.backlog),
        )
        await asyncio.to_thread(manifests.write_manifest, self.store, manifest)
        return manifest

    async def finish(self) -> Summary:
        """Bring every output up to date."""
        self._lock.check()
        self.summary = await asyncio.to_thread(self._finish)
        return self.summary

    def _finish(self) -> Summary:
        changed = aggregate(self.store, self.ledger, self.number, self.settings.max_page_error_rate)
        self.ledger.log.sync()
        self.ledger.compact()
        manifests.clear_manifests(self.store)
        summary = summarise(self.store, self.ledger, self._named)
        try:
            if changed or self._todo or self.error or report.NAME not in self.store.list(""):
                self._write_report(summary)
        except Exception as error:  # the pages are safe, whatever keeps them from being shown
            log.warning("%s was not written (%s). Try `pagemill report`.", report.NAME, error)
        return summary

    def _write_report(self, summary: Summary) -> None:
        from pagemill.report.build import ReportInput, build_report
        from pagemill.report.limits import BRIEF

        error = str(self.error or "")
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
        while True:
            await asyncio.sleep(1)
            self._lock.check()
            self.progress.tick()

    def _load(self) -> None:
        version.mark_workspace(self.store)
        permits.recall(self.store)
        self.store.sweep()
        self.ledger.refresh()
        self._last = runs.last_run(self.store)
        numbers = (entry.run for entry in self.ledger.entries.values())
        self.number = 1 + max(max(numbers, default=0), self._last.number if self._last else 0)
        if adopt(self, self._until_closed):
            self.number += 1  # so that this run's entries outrank those

    def _discover(self, inputs: Sequence[str]) -> None:
        skipped: deque[str] = deque(maxlen=3)
        count = 0

        def skip(name: str) -> None:
            nonlocal count
            count += 1
            skipped.append(name)

        if inputs:
            found = sources.discover(inputs, self.settings, workspace=self.store, skipped=skip)
        else:
            found = self._restat(self.ledger.in_order())
        intake = Intake(self.ledger, self.number, filtering=self.settings.apply_filter)
        self._record(intake.changes(self._until_closed(found)))
        self._record(intake.outgrown(inputs))
        if count:
            names = ", ".join(skipped)
            log.info(
                "Passed over %s that are no documents, such as %s.", plural(count, "item"), names
            )
        self._named = intake.seen

    def _until_closed(self, found: Iterable[sources.Source]) -> Iterator[sources.Source]:
        for source in found:
            if self._closing.is_set():  # this thread outlives an interrupted run
                raise InterruptedError
            yield source

    def _restat(self, entries: Sequence[Entry]) -> Iterator[sources.Source]:
        def restat(entry: Entry) -> sources.Source:
            return sources.restat(entry.source, self.settings)

        if not any("://" in entry.source.location for entry in entries):
            yield from map(restat, entries)
            return
        with ThreadPoolExecutor(16) as threads:
            for start in range(0, len(entries), 256):
                yield from threads.map(restat, entries[start : start + 256])

    def _record(self, entries: Iterable[Entry]) -> None:
        entries = iter(entries)
        while some := list(islice(entries, _ENTRIES_PER_WRITE)):
            self.ledger.record(*some)
            self.ledger.log.sync()

    async def _begin(self, kept: Settings, *, wait: bool) -> None:
        self.recipe = await choose_recipe(self.settings, self.credentials.api_key, wait=wait)
        recipe, last = self.recipe, self._last
        if last and last.recipe.model and self._fell_to_cpu and not self.redo:
            self._refuse_to_downgrade(last.recipe.model)
            recipe, kept = last.recipe, Settings.restored(last.settings)
        elif last and self.redo:
            recipe = last.recipe
        await asyncio.to_thread(runs.begin_run, self.store, self.number, recipe, kept.saved())
        why = ", as there is no --server and no GPU" if self._fell_to_cpu else ""
        log.info("Reading with %s%s.", self.recipe.describe(), why)

    def _refuse_to_downgrade(self, model: str) -> None:
        entries = self.ledger.entries.values()
        if begun := sum(e.status == "pending" and e.run < self.number for e in entries):
            raise UsageError(
                f"This workspace has {plural(begun, 'document')} left from a run on {model}, and "
                "there is no GPU here. Give --server to go on, or --engine cpu to read the whole "
                "workspace on the CPU instead."
            )

    @property
    def _fell_to_cpu(self) -> bool:
        return self.settings.engine == "auto" and not self.recipe.model

    def _is_stale(self, entry: Entry) -> bool:
        if entry.status in ("pending", "failed", "filtered") or not entry.result:
            return False
        if self._fell_to_cpu and used_model(entry.result.recipes):
            return False  # a forgotten --server must not undo the model's work
        named = self._named is None or entry.source.location in self._named
        return named and not self.recipe.accepts(entry.result.recipes)

    def _set_todo(self, entries: Iterable[Entry]) -> None:
        self._todo = list(entries)
        self.progress.documents = len(self._todo)
        if self._named is not None:
            self._named.update(entry.source.location for entry in self._todo)


# The coordinator that the command line has opened ahead of the flow, while Prefect was starting.
opened: ContextVar[Coordinator | None] = ContextVar("coordinator", default=None)


def for_conversion(workspace: str, inputs: Sequence[str], settings: Settings) -> Coordinator:
    """Wrong usage is refused here, before anything is started or written."""
    sources.check_inputs(inputs)
    store = Store(workspace, settings)
    if not version.is_workspace(store) and not olmocr.is_olmocr_workspace(store):
        if not inputs:
            raise UsageError(f"There is no workspace at {store.url}. Name its inputs with --pdfs.")
        version.refuse_foreign_files(store)
    return Coordinator(store, settings)


def for_retry(workspace: str, changes: Settings) -> Coordinator:
    """A retry has the settings of the last conversion, but for those that `changes` sets."""
    store = Store(workspace, changes)
    if not olmocr.is_olmocr_workspace(store):
        version.require_workspace(store)
    last = runs.last_run(store)
    settings = Settings.restored(last.settings if last else {}).for_retry(changes)
    return Coordinator(store, settings)
