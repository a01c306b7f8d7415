"""Documents on their way through one process, from a batch's entries to their Markdown.

Two turnstiles bound the work. The door lets a few documents be open with pages still to hand in;
the next lets a few pages be drawn and not yet sent. Both are shared by all batches, so the first
pages of one batch follow the last of the one before without a gap.
"""

import asyncio
import itertools
import statistics
import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from weakref import WeakValueDictionary

from msgspec.structs import replace

from pagemill.concurrency import Turn, Turnstile, task_group
from pagemill.credentials import Credentials
from pagemill.document import Page, PageStatus
from pagemill.engines.jobs import Inspect, Screen, Weigh
from pagemill.errors import DocumentError, PageError
from pagemill.pdf.handle import Handle, Inspection, stamp_of
from pagemill.pdf.pool import Pool
from pagemill.progress import Budget, Progress
from pagemill.recipe import ADOPTED
from pagemill.running.pages import OpenDocument, PageReader
from pagemill.running.recorder import Recorder
from pagemill.running.supply import Supply
from pagemill.settings import Settings
from pagemill.sources import Fetched, Fetcher
from pagemill.workspace.checkpoints import Checkpoints
from pagemill.workspace.ledger import Entry, Result
from pagemill.workspace.manifests import Manifest
from pagemill.workspace.totals import totals, verdict

_OPEN_DOCUMENTS = 8
_TAIL_PAGES = 300  # the end of a run, within which long pages go first
_LONG = 1.5  # times the document's median


class Ticket:
    """A document that has passed the door."""

    def __init__(
        self, entry: Entry, manifest: Manifest, turn: Turn, order: int, after: int
    ) -> None:
        self.entry, self.manifest, self.turn, self.order = entry, manifest, turn, order
        self.after = after  # documents of the run that follow it
        self.name = entry.name.rpartition("/")[2]


class Converter:
    def __init__(
        self,
        settings: Settings,
        credentials: Credentials,
        *,
        recorder: Recorder,
        reader: PageReader,
        pool: Pool,
        ahead: Turnstile,
        spool: Path,
        progress: Progress,
        budget: Budget,
    ) -> None:
        self._settings, self._recorder, self._reader = settings, recorder, reader
        self._pool, self._ahead, self._spool = pool, ahead, spool
        self._progress, self._budget = progress, budget
        self._passwords = Credentials(passwords=credentials.passwords)
        open_documents = max(_OPEN_DOCUMENTS, 2 * pool.size)
        self._supply = Supply(Fetcher(settings, spool), open_documents)
        self._door = Turnstile(lambda: open_documents)
        self._order = itertools.count(1)
        self._twins: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def close(self) -> None:
        self._supply.close()

    async def admit(self, manifest: Manifest) -> AsyncIterator[Ticket]:
        """The batch's documents, each when there is room for it."""
        for index, entry in enumerate(manifest.entries, 1):
            turn = await self._door.enter()
            if self._budget.reached:
                turn.end()
                return
            after = manifest.following + len(manifest.entries) - index
            yield Ticket(entry, manifest, turn, next(self._order), after)

    async def convert(self, ticket: Ticket) -> Entry:
        """The document's new entry, or its old one if the budget ran out."""
        entry = replace(ticket.entry, run=ticket.manifest.run, reason="", started=None)
        opened = False
        try:
            fetched = await self._supply.fetch(entry.source)
            with self._scratch(fetched) as spare:
                inspection = await self._inspect(fetched.path, spare)
                opened = True
                if not entry.result and (why := await self._screen(inspection)):
                    self._progress.opened(0)
                    entry = replace(entry, status="filtered", reason=why)
                else:
                    content = _content(entry, fetched.sha256, inspection)
                    entry = await self._convert(ticket, entry, content, inspection)
        except DocumentError as error:
            kept = "; the text of its earlier version is kept" if entry.result else ""
            entry = replace(entry, status="failed", reason=f"{error}{kept}", lasting=error.lasting)
            if not opened:
                self._progress.opened(0)
        finally:
            ticket.turn.end()
        if entry is not ticket.entry:
            self._recorder.ledger.record(entry)
            self._progress.documents_done += 1
        return entry

    @contextmanager
    def _scratch(self, fetched: Fetched) -> Iterator[Path]:
        spare = self._spool / f"repaired-{uuid.uuid4().hex}.pdf"
        try:
            yield spare
        finally:
            spare.unlink(missing_ok=True)
            fetched.release()

    async def _inspect(self, path: Path, spare: Path) -> Inspection:
        limits = self._settings
        handle = Handle(path, stamp_of(path), self._passwords, limits.max_image_megapixels)
        try:
            inspection: Inspection = await self._pool.run(Inspect(handle, spare))
        except PageError as error:
            raise DocumentError(f"the file cannot be opened: {error}", lasting=False) from None
        if inspection.pages > limits.max_file_pages:
            raise DocumentError(
                f"it has {inspection.pages:,} pages, over the limit of "
                f"{limits.max_file_pages:,} (--max-file-pages)",
                lasting=False,
            )
        return inspection

    async def _screen(self, inspection: Inspection) -> str:
        if self._settings.apply_filter:
            with suppress(PageError):  # what cannot be judged is kept
                return str(await self._pool.run(Screen(inspection.handle)))
        return ""

    async def _convert(
        self, ticket: Ticket, entry: Entry, content: str, inspection: Inspection
    ) -> Entry:
        started = Result(
            content=content,
            recipes=entry.recipes,
            pages=inspection.pages,
            date=datetime.now(UTC).date().isoformat(),
            title=inspection.title,
            keep_margins=self._settings.keep_margins,
        )
        twins = self._twins.setdefault(content, asyncio.Lock())
        if twins.locked():  # the same bytes under another name: its pages will serve this one too
            ticket.turn.end()
        async with twins:
            checkpoints = await asyncio.to_thread(Checkpoints.load, self._recorder.store, content)
            todo = _missing(checkpoints, started, ticket.manifest.redo, entry.run)
            self._progress.opened(len(todo))
            if todo and entry.status == "pending":
                self._recorder.ledger.record(replace(entry, started=started))
            with self._recorder.keeping(checkpoints.log):
                whole = await self._read_pages(ticket, inspection, checkpoints, todo)
                if not whole and _missing(checkpoints, started):
                    return ticket.entry
                return await asyncio.to_thread(
                    self._finish, entry, started, inspection, checkpoints
                )

    async def _read_pages(
        self, ticket: Ticket, inspection: Inspection, checkpoints: Checkpoints, todo: list[int]
    ) -> bool:
        """False if the budget left some unread."""

        def save(checkpoint: Page) -> None:
            checkpoints.add(checkpoint)
            self._progress.pages_done += 1
            self._progress.tokens += checkpoint.input_tokens + checkpoint.output_tokens

        def done(turn: Turn) -> None:
            turn.end()
            self._budget.settle()

        recipes, run = ticket.entry.recipes, ticket.manifest.run
        document = OpenDocument(ticket.name, inspection, recipes, run, save)
        long = await self._long_pages(ticket, inspection.handle, todo)
        whole = True
        async with task_group() as pages:
            for number in sorted(todo, key=lambda number: number not in long):
                turn = await self._ahead.enter(0 if number in long else ticket.order)
                if not (whole := await self._budget.admit()):
                    turn.end()
                    break
                page = pages.create_task(self._reader.read(document, number, turn))
                page.add_done_callback(lambda _, turn=turn: done(turn))  # type: ignore[misc]
            ticket.turn.end()
        return whole

    async def _long_pages(self, ticket: Ticket, handle: Handle, todo: list[int]) -> set[int]:
        """A long page that is sent last keeps the GPU waiting for it alone."""
        in_tail = _TAIL_PAGES - ticket.after * len(todo)
        if not ticket.manifest.recipe.model or min(in_tail, len(todo)) < 3:
            return set()
        last = todo[-in_tail:]
        with suppress(PageError):
            sizes: list[int] = await self._pool.run(Weigh(handle, last))
            bar = _LONG * statistics.median(sizes)
            return {number for number, size in zip(last, sizes, strict=True) if size > bar}
        return set()

    def _finish(
        self, entry: Entry, started: Result, inspection: Inspection, checkpoints: Checkpoints
    ) -> Entry:
        document = checkpoints.document(entry.name, started)
        checkpoints.compact()
        self._recorder.store.write(entry.markdown, document.text.encode())
        status, reason = verdict(document, inspection.damage)
        result = totals(document, started)
        return replace(entry, status=status, reason=reason, lasting=True, result=result)


def _content(entry: Entry, sha256: str, inspection: Inspection) -> str:
    """Where its checkpoints are. Those of an adopted document are not under the file's hash."""
    if entry.recipes == (ADOPTED,) and entry.result and entry.result.pages == inspection.pages:
        return entry.result.content
    return sha256


def _missing(
    checkpoints: Checkpoints, started: Result, redo: tuple[PageStatus, ...] = (), run: int = 0
) -> list[int]:
    have = checkpoints.pages(started.recipes)
    return [
        number
        for number in range(1, started.pages + 1)
        if number not in have or (have[number].status in redo and have[number].run < run)
    ]
