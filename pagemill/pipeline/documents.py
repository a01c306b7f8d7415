"""An open document: it hands out the pages that need reading, saves them, and is finished."""

import asyncio
import statistics
from collections.abc import AsyncIterator
from contextlib import suppress

from msgspec.structs import replace

from pagemill.common.concurrency import Permit
from pagemill.config.recipe import CPU_VERSION, REPAIR_VERSION, used_model
from pagemill.document import Doubt, Page
from pagemill.engines.attempts import AttemptRunner
from pagemill.engines.jobs import CountCharacters
from pagemill.engines.protocol import PageContext
from pagemill.errors import DocumentError, PageError
from pagemill.exporters.markdown import write_markdown
from pagemill.pdf.handle import Inspection
from pagemill.pipeline.context import RunContext
from pagemill.workspace.checkpoints import Checkpoints
from pagemill.workspace.edits import keep_edits
from pagemill.workspace.ledger import Entry
from pagemill.workspace.manifests import Redo
from pagemill.workspace.totals import totals, verdict

_TAIL_PAGES = 300  # the end of a run, within which long pages go first
_LONG = 1.5  # times the document's median


class OpenDocument:
    """It owns the file's checkpoints, and the permits of its pages that are not saved yet."""

    def __init__(
        self,
        context: RunContext,
        entry: Entry,
        inspection: Inspection,
        checkpoints: Checkpoints,
        *,
        redo: tuple[Redo, ...],
        permit: Permit,
        order: int,
        following: int,
    ) -> None:
        """`order` is its place among this process's documents, and `following` counts the rest."""
        assert entry.started
        self._run, self._reader, self._recorder = context.run, context.reader, context.recorder
        self._entry, self._started, self._inspection = entry, entry.started, inspection
        self._checkpoints, self._before = checkpoints, checkpoints.pages(entry.recipes)
        self._redo, self._permit, self._order, self._following = redo, permit, order, following
        self._unsaved: dict[int, PageContext] = {}

    async def pages_to_read(self) -> AsyncIterator[PageContext]:
        """Each when there is room to render it, until the budget runs out."""
        run = self._run
        todo = [n for n in self._started.numbers if self._needs_reading(n)]
        run.progress.opened(len(todo))
        if todo and self._entry.status == "pending":
            run.ledger.record(self._entry)
        long = await self._long_pages(todo)
        for number in sorted(todo, key=lambda number: number not in long):
            permit = await self._next_permit(0 if number in long else self._order)
            if not run.budget.admit():
                permit.release()
                break
            page = PageContext(
                self._reader.pool,
                self._inspection,
                number,
                permit,
                name=self._entry.name.rpartition("/")[2],
                keep_margins=self._started.keep_margins,
            )
            self._unsaved[number] = page
            yield page
        self._permit.release()

    async def read_and_save(self, context: PageContext, runner: AttemptRunner) -> None:
        """Has the core read the page, and keeps what it returns as a checkpoint."""
        run, old = self._run, self._before.get(context.number)
        if old and "outdated" in self._redo:
            page = await self._renewed(old, context)
        else:
            page = await self._reader.read_page(context, runner)
            # A retry's pages join their document's own recipe, whatever reads them.
            is_spared = page.recipe != self._reader.recipe.keys[0]
            page.recipe = self._entry.recipes[-1 if is_spared else 0]
        self._checkpoints.add(replace(page, run=run.number))
        del self._unsaved[page.number]
        run.progress.pages_done += 1
        run.progress.tokens += context.cost.input_tokens + context.cost.output_tokens
        run.budget.settle()

    async def finish(self) -> Entry:
        """Writes its Markdown and its entry. It stays as it is if the budget left pages unread."""
        if len(self._checkpoints.pages_of(self._started)) < self._started.pages:
            if "outdated" in self._redo:
                raise DocumentError("some of its checkpoints are lost")
            return self._entry
        entry = await self._run.store.in_thread(self._write)
        self._run.ledger.record(entry)
        self._run.progress.documents_done += 1
        return entry

    def close(self) -> None:
        """Frees what the pages hold that an error has ended."""
        for context in self._unsaved.values():
            context.permit.release()
            self._run.budget.settle()

    async def _renewed(self, old: Page, context: PageContext) -> Page:
        """An outdated page keeps its key. One that a model failed on stays flagged for that."""
        if old.was_read_by_model:
            return await self._reader.mend_again(context, old)
        new = await self._reader.read_page(context)
        if not (old.model or (old.status == "fallback" and used_model((old.recipe,)))):
            return replace(new, recipe=old.recipe)
        if not new.was_read_on_cpu:
            return old
        doubts = [Doubt(old.status, old.reason), *new.doubts]
        reading = replace(new.reading, doubts=doubts)
        return replace(old, reading=reading, cpu_version=new.cpu_version)

    async def _next_permit(self, priority: int) -> Permit:
        """None is held while waiting on the budget: the pages that decide it may need one."""
        while True:
            permit = await self._reader.pages_ahead.acquire(priority)
            await self._recorder.keeping_up.wait()
            if not self._run.budget.is_undecided:
                return permit
            permit.release()
            await asyncio.sleep(0.05)

    def _needs_reading(self, number: int) -> bool:
        page = self._before.get(number)
        if "outdated" in self._redo:
            return page is not None and _is_outdated(page)
        return page is None or (page.status in self._redo and page.run < self._run.number)

    async def _long_pages(self, todo: list[int]) -> set[int]:
        """A long page that is sent last keeps the GPU waiting for it alone."""
        in_tail = _TAIL_PAGES - self._following * len(todo)
        if not self._reader.models or min(in_tail, len(todo)) < 3:
            return set()
        last = todo[-in_tail:]
        with suppress(PageError):
            job = CountCharacters(self._inspection.handle, last)
            sizes: list[int] = await self._reader.pool.run(job)
            bar = _LONG * statistics.median(sizes)
            return {number for number, size in zip(last, sizes, strict=True) if size > bar}
        return set()

    def _write(self) -> Entry:
        self._checkpoints.set_bookmarks(self._inspection.bookmarks)
        document = self._checkpoints.document(self._entry.name, self._started)
        self._checkpoints.compact()
        keep_edits(self._run.store, self._entry, document.text)
        write_markdown(self._run.store, self._entry, document)
        status, reason = verdict(document, self._inspection.damage, self._started.selection)
        result = totals(document, self._started)
        return replace(
            self._entry, status=status, reason=reason, lasting=True, started=None, result=result
        )


def _is_outdated(page: Page) -> bool:
    if page.was_read_by_model:
        return page.repair_version < REPAIR_VERSION
    return page.was_read_on_cpu and page.cpu_version < CPU_VERSION
