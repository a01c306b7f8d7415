"""From a batch's entry to an open document, or to the reason why there is none."""

import asyncio
import logging
import uuid
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import UTC, datetime

from msgspec.structs import replace

from pagemill.common.concurrency import Permit
from pagemill.config.recipe import ADOPTED
from pagemill.config.selection import select
from pagemill.document import ASSEMBLY_VERSION
from pagemill.engines.jobs import ListAttachments, Screen
from pagemill.engines.reader import open_file
from pagemill.errors import DocumentError, PageError
from pagemill.pdf.handle import CHANGED, Contents, Inspection
from pagemill.pdf.pool import Pool
from pagemill.pipeline.context import RunContext
from pagemill.pipeline.documents import OpenDocument
from pagemill.sources import Source
from pagemill.sources.portfolios import DEEPEST, NO_DOCUMENTS, depth_of, documents_of, other_files
from pagemill.sources.source import COVER_SHEET
from pagemill.workspace.checkpoints import Checkpoints
from pagemill.workspace.ledger import Entry, Result
from pagemill.workspace.manifests import Manifest

log = logging.getLogger(__name__)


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
        self._context, self._manifest, self._permit = context, manifest, permit
        self._entry = manifest.entries[index]
        self._order = next(context.document_order)
        self._following = manifest.following + len(manifest.entries) - index - 1
        self._counted = False
        self.name = self._entry.name.rpartition("/")[2]

    @asynccontextmanager
    async def open(self) -> AsyncIterator[OpenDocument]:
        """Fetches and inspects the file, and loads its checkpoints. Raises DocumentError."""
        context, run = self._context, self._context.run
        async with AsyncExitStack() as stack:
            stack.callback(self._permit.release)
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
                self._permit.release()
            await stack.enter_async_context(lock)
            checkpoints = await run.store.in_thread(Checkpoints.load, run.store, started.content)
            stack.enter_context(context.recorder.keeping(checkpoints.log))
            document = OpenDocument(
                context,
                replace(self._entry, run=run.number, reason="", started=started),
                inspection,
                checkpoints,
                redo=self._manifest.redo,
                permit=self._permit,
                order=self._order,
                following=self._following,
            )
            stack.callback(document.close)
            self._counted = True
            yield document

    def record_failure(self, error: DocumentError) -> Entry:
        run, entry = self._context.run, self._entry
        if not self._counted:
            run.progress.opened(0)
        run.progress.documents_done += 1
        if "outdated" in self._manifest.redo:  # its older text is as sound as it was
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
        started = Result(
            content=sha256,
            recipes=entry.recipes,
            pages=inspection.pages,
            date=datetime.now(UTC).date().isoformat(),
            title=inspection.title,
            author=inspection.author,
            created=inspection.created,
            keep_margins=self._context.run.settings.keep_margins,
            assembly=ASSEMBLY_VERSION,
        )
        if (wanted := len(select(entry.selection, inspection.pages))) < inspection.pages:
            excerpt = {"selection": entry.selection, "file_pages": inspection.pages}
            started = replace(started, pages=wanted, **excerpt)
        # An adopted document's checkpoints are not under its file's hash.
        if old and entry.recipes == (ADOPTED,) and old.pages == inspection.pages:
            started = replace(started, content=old.content)
        same = old and (old.content, old.recipes) == (started.content, started.recipes)
        if "outdated" not in self._manifest.redo:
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
