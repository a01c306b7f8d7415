"""One document of a batch: it is admitted and opened, its pages are saved, and it is finished."""

import asyncio
import logging
import statistics
import uuid
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import UTC, datetime

from msgspec.structs import replace

from pagemill.common.concurrency import Permit
from pagemill.config.recipe import ADOPTED, CPU_VERSION, REPAIR_VERSION, used_model
from pagemill.config.selection import select
from pagemill.document import ASSEMBLY_VERSION, Doubt, Page
from pagemill.engines.attempts import AttemptRunner
from pagemill.engines.jobs import CountCharacters, ListAttachments, Screen
from pagemill.engines.protocol import PageContext
from pagemill.engines.reader import open_file
from pagemill.errors import DocumentError, PageError
from pagemill.exporters.markdown import write_markdown
from pagemill.pdf.handle import CHANGED, Contents, Inspection
from pagemill.pdf.pool import Pool
from pagemill.pipeline.context import RunContext
from pagemill.sources import Source
from pagemill.sources.portfolios import DEEPEST, NO_DOCUMENTS, depth_of, documents_of, other_files
from pagemill.sources.source import COVER_SHEET
from pagemill.workspace.batches import Manifest
from pagemill.workspace.checkpoints import Checkpoints
from pagemill.workspace.ledger import Entry, Result, totals, verdict
from pagemill.workspace.paths import keep_edits
from pagemill.workspace.store import Store

log = logging.getLogger(__name__)

_TAIL_PAGES = 300  # the end of a run, within which long pages go first
_LONG = 1.5  # times the document's median


class Filtered(DocumentError):
    """--apply-filter leaves the document out."""


class PortfolioFound(DocumentError):
    """The file holds documents, which the coordinator makes inputs once this pass is over."""

    def __init__(self, contents: Contents) -> None:
        reason = "the PDF is a portfolio whose documents are not listed yet; run again"
        super().__init__(reason, lasting=False)
        self.contents = contents


class AdmittedDocument:
    """A document that holds one of the open-document permits."""

    def __init__(self, context: RunContext, manifest: Manifest, index: int, permit: Permit) -> None:
        self.context, self.redo, self.permit = context, manifest.redo, permit
        self._entry = manifest.entries[index]
        self.order = next(context.document_order)  # its place among this process's documents
        self.following = manifest.following + len(manifest.entries) - index - 1  # in the run
        self._counted = False
        self.name = self._entry.name.rpartition("/")[2]

    @asynccontextmanager
    async def open(self) -> AsyncIterator["OpenDocument"]:
        """Fetches and inspects the file, and loads its checkpoints. Raises DocumentError."""
        context, run = self.context, self.context.run
        async with AsyncExitStack() as stack:
            stack.callback(self.permit.release)
            fetched = await context.fetcher.fetch(self._entry.source)
            stack.callback(fetched.release)
            # An adopted document has no hash that could tell the pages of two versions apart.
            is_swapped = fetched.source.stamp != self._entry.source.stamp
            if is_swapped and self._entry.recipes == (ADOPTED,):
                raise DocumentError(CHANGED, lasting=False)
            self._entry = replace(self._entry, source=fetched.source)
            spare = context.spool / f"repaired-{uuid.uuid4().hex}.pdf"
            stack.callback(spare.unlink, missing_ok=True)
            pool = context.reader.pool
            inspection = await open_file(
                pool, fetched.path, fetched.stamp, spare, run.settings, run.credentials
            )
            inspection = replace(inspection, damage=self._entry.source.damage or inspection.damage)
            attached = await _attachments(pool, self._entry.source, inspection)
            source = replace(self._entry.source, attachments=attached)
            self._entry = replace(self._entry, source=source)
            refuse_portfolio(source, inspection)
            if run.settings.apply_filter and not self._entry.result:
                await screen(pool, inspection)
            started = self._started(fetched.sha256, inspection)
            lock = context.content_locks.setdefault(started.content, asyncio.Lock())
            if lock.locked():  # the same bytes under another name, whose pages will serve this too
                self.permit.release()
            await stack.enter_async_context(lock)
            checkpoints = await run.store.in_thread(Checkpoints.load, run.store, started.content)
            stack.enter_context(context.recorder.keeping(checkpoints.log))
            entry = replace(self._entry, run=run.number, reason="", started=started)
            document = OpenDocument(self, entry, inspection, checkpoints)
            stack.callback(document.close)
            self._counted = True
            yield document

    def record_failure(self, error: DocumentError) -> Entry:
        run, entry = self.context.run, self._entry
        if not self._counted:
            run.progress.opened(0)
        run.progress.documents_done += 1
        if "outdated" in self.redo:  # its older text is as sound as it was
            log.warning("%s stays as it is: %s.", entry.name, error)
            return entry
        contents = error.contents if isinstance(error, PortfolioFound) else None
        entry = replace(entry, run=run.number, started=None, contents=contents)
        if isinstance(error, Filtered):
            entry = replace(entry, status="filtered", reason=str(error))
        else:
            kept = "; the text of its earlier version is kept" if entry.result else ""
            entry = replace(entry, status="failed", reason=f"{error}{kept}", lasting=error.lasting)
        run.ledger.record(entry)
        return entry

    def _started(self, sha256: str, inspection: Inspection) -> Result:
        entry, old = self._entry, self._entry.result
        started = begun(entry, sha256, inspection, self.context.run.settings.keep_margins)
        # An adopted document's checkpoints are not under its file's hash.
        if old and entry.recipes == (ADOPTED,) and old.pages == inspection.pages:
            started = replace(started, content=old.content)
        same = old and (old.content, old.recipes) == (started.content, started.recipes)
        if "outdated" not in self.redo:
            return replace(started, assembly=old.assembly) if old and same else started
        if not old or not same:
            raise DocumentError("the file has changed since it was converted")
        return replace(started, keep_margins=old.keep_margins)


async def _attachments(pool: Pool, source: Source, inspection: Inspection) -> tuple[str, ...]:
    if inspection.contents:
        return () if source.offset == COVER_SHEET else other_files(inspection.contents)
    try:
        names: tuple[str, ...] = await pool.run(ListAttachments(inspection.handle))
    except PageError:  # its pages may still be readable
        return ()
    return names


def refuse_portfolio(source: Source, inspection: Inspection) -> None:
    if not inspection.contents or source.offset == COVER_SHEET:
        return
    if depth_of(source) >= DEEPEST:
        raise DocumentError(f"portfolios are nested more than {DEEPEST} deep")
    if not documents_of(source, inspection.contents):
        raise DocumentError(NO_DOCUMENTS)
    raise PortfolioFound(inspection.contents)


async def admit(context: RunContext, manifest: Manifest) -> AsyncIterator[AdmittedDocument]:
    """The batch's documents, each when there is room for it."""
    for index in range(len(manifest.entries)):
        permit = await context.open_documents.acquire()
        if context.run.progress.budget_reached:
            permit.release()
            return
        yield AdmittedDocument(context, manifest, index, permit)


async def screen(pool: Pool, inspection: Inspection) -> None:
    with suppress(PageError):  # what cannot be judged is kept
        if why := await pool.run(Screen(inspection.handle)):
            raise Filtered(why)


class OpenDocument:
    """It owns the file's checkpoints, and the permits of its pages that are not saved yet."""

    def __init__(
        self,
        admitted: AdmittedDocument,
        entry: Entry,
        inspection: Inspection,
        checkpoints: Checkpoints,
    ) -> None:
        assert entry.started
        self._admitted, self._redo = admitted, admitted.redo
        self._run, self._reader = admitted.context.run, admitted.context.reader
        self._entry, self._started, self._inspection = entry, entry.started, inspection
        self._checkpoints, self._before = checkpoints, checkpoints.pages(entry.recipes)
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
            permit = await self._next_permit(0 if number in long else self._admitted.order)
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
        self._admitted.permit.release()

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
        store, parts = self._run.store, (self._started, self._inspection, self._checkpoints)
        entry = await store.in_thread(write_document, store, self._entry, *parts)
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
            await self._admitted.context.recorder.keeping_up.wait()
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
        in_tail = _TAIL_PAGES - self._admitted.following * len(todo)
        if not self._reader.models or min(in_tail, len(todo)) < 3:
            return set()
        last = todo[-in_tail:]
        with suppress(PageError):
            job = CountCharacters(self._inspection.handle, last)
            sizes: list[int] = await self._reader.pool.run(job)
            bar = _LONG * statistics.median(sizes)
            return {number for number, size in zip(last, sizes, strict=True) if size > bar}
        return set()


def begun(entry: Entry, sha256: str, inspection: Inspection, keep_margins: bool) -> Result:
    """A conversion of the pages that the entry wants, with no totals yet."""
    wanted = len(select(entry.selection, inspection.pages))
    is_excerpt = wanted < inspection.pages
    return Result(
        content=sha256,
        recipes=entry.recipes,
        pages=wanted,
        date=datetime.now(UTC).date().isoformat(),
        title=inspection.title,
        author=inspection.author,
        created=inspection.created,
        keep_margins=keep_margins,
        assembly=ASSEMBLY_VERSION,
        selection=entry.selection if is_excerpt else "",
        file_pages=inspection.pages if is_excerpt else 0,
    )


def write_document(
    store: Store, entry: Entry, started: Result, inspection: Inspection, checkpoints: Checkpoints
) -> Entry:
    """Writes the Markdown of a conversion whose pages are all read, and gives its new entry."""
    checkpoints.set_bookmarks(inspection.bookmarks)
    document = checkpoints.document(entry.name, started)
    checkpoints.compact()
    keep_edits(store, entry, document.text)
    write_markdown(store, entry, document)
    status, reason = verdict(document, inspection.damage, started.selection)
    result = totals(document, started)
    return replace(entry, status=status, reason=reason, lasting=True, started=None, result=result)


def _is_outdated(page: Page) -> bool:
    if page.was_read_by_model:
        return page.repair_version < REPAIR_VERSION
    return page.was_read_on_cpu and page.cpu_version < CPU_VERSION
