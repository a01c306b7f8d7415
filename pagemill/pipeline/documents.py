"""An open document: it hands out the pages that need reading, saves them, and is finished."""

import asyncio
import statistics
from collections.abc import AsyncIterator
from contextlib import suppress

from msgspec.structs import replace

from pagemill.common.concurrency import Permit
from pagemill.config.recipe import CPU_VERSION, used_model
from pagemill.document import Page
from pagemill.engines.context import PageContext
from pagemill.engines.jobs import CountCharacters
from pagemill.errors import DocumentError, PageError
from pagemill.exporters.markdown import write_markdown
from pagemill.pdf.handle import Inspection
from pagemill.pipeline.context import RunContext
from pagemill.pipeline.pages import OpenPage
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
        self.name, self.recipes = entry.name.rpartition("/")[2], entry.recipes
        self._run, self._readers, self._recorder = context.run, context.readers, context.recorder
        self._entry, self._started, self._inspection = entry, entry.started, inspection
        self._checkpoints, self._before = checkpoints, checkpoints.pages(entry.recipes)
        self._redo, self._permit, self._order, self._following = redo, permit, order, following
        self._unsaved: dict[int, PageContext] = {}

    async def pages_to_read(self) -> AsyncIterator[OpenPage]:
        """Each when there is room to render it, until the budget runs out."""
        run, readers = self._run, self._readers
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
            handle, keep_margins = self._inspection.handle, self._started.keep_margins
            context = PageContext(readers.pool, handle, number, permit, keep_margins=keep_margins)
            self._unsaved[number] = context
            yield OpenPage(self, readers, context)
        self._permit.release()

    def save(self, page: Page) -> None:
        run = self._run
        run.progress.pages_done += 1
        run.progress.tokens += page.input_tokens + page.output_tokens
        del self._unsaved[page.number]
        run.budget.settle()
        if page.status == "blank" and self._inspection.damage:
            reason = "it is empty, probably through damage to the file"
            page = replace(page, status="failed", reason=reason)
        if "outdated" in self._redo:
            page = _renewed(self._before[page.number], page)
        self._checkpoints.add(replace(page, run=run.number))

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

    async def _next_permit(self, priority: int) -> Permit:
        """None is held while waiting on the budget: the pages that decide it may need one."""
        while True:
            permit = await self._readers.pages_ahead.acquire(priority)
            await self._recorder.keeping_up.wait()
            if not self._run.budget.is_undecided:
                return permit
            permit.release()
            await asyncio.sleep(0.05)

    def _needs_reading(self, number: int) -> bool:
        page = self._before.get(number)
        if "outdated" in self._redo:
            return page is not None and page.was_read_on_cpu and page.cpu_version < CPU_VERSION
        return page is None or (page.status in self._redo and page.run < self._run.number)

    async def _long_pages(self, todo: list[int]) -> set[int]:
        """A long page that is sent last keeps the GPU waiting for it alone."""
        in_tail = _TAIL_PAGES - self._following * len(todo)
        if not self._readers.models or min(in_tail, len(todo)) < 3:
            return set()
        last = todo[-in_tail:]
        with suppress(PageError):
            job = CountCharacters(self._inspection.handle, last)
            sizes: list[int] = await self._readers.pool.run(job)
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


def _renewed(old: Page, new: Page) -> Page:
    """An outdated page keeps its key. One that a model failed on stays flagged for that."""
    fell_back = old.model or (old.status == "fallback" and used_model((old.recipe,)))
    if fell_back and new.was_read_on_cpu:
        return replace(old, reading=new.reading, cpu_version=new.cpu_version)
    return old if fell_back else replace(new, recipe=old.recipe)
