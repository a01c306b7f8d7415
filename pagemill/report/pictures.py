"""Pictures of the report's pages, within a budget of bytes and seconds."""

import asyncio
import tempfile
import threading
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from pagemill import clock, sources
from pagemill.credentials import Credentials
from pagemill.errors import DocumentError, PagemillError
from pagemill.pdf.handle import Handle, stamp_of
from pagemill.pdf.pool import Pool, usable_cores
from pagemill.recipe import ADOPTED
from pagemill.report.findings import ShownPage
from pagemill.report.jobs import RENDERER, Picture, RenderPicture
from pagemill.report.limits import ReportLimits
from pagemill.settings import Settings
from pagemill.sources.source import unescape
from pagemill.storage import is_url, native

T = TypeVar("T")
TOO_LARGE = "fetching its source would take too long"
TOO_LATE = "the time for pictures ran out"
_FETCHES = 4
_PAGE_SHARE = 0.5  # of the time, so that a page that hangs leaves some for the others


async def render_pictures(
    shown_pages: Sequence[ShownPage],
    settings: Settings,
    credentials: Credentials,
    limits: ReportLimits,
) -> dict[ShownPage, Picture | str]:
    """For each page its picture, or why there is none."""
    pictures: dict[ShownPage, Picture | str] = dict.fromkeys(shown_pages, TOO_LATE)
    documents: dict[str, list[ShownPage]] = {}
    # A page that failed may well have failed by hanging, so those come last.
    for shown_page in sorted(
        shown_pages, key=lambda shown_page: shown_page.page.status == "failed"
    ):
        documents.setdefault(shown_page.entry.source.location, []).append(shown_page)
    seconds = min(settings.max_page_seconds, limits.render_seconds * _PAGE_SHARE)
    pool = Pool(
        RENDERER,
        min(limits.processes, usable_cores()),
        settings.model_copy(update={"max_page_seconds": seconds}),
    )
    passwords = Credentials(passwords=credentials.passwords)
    budget = FetchBudget(limits.fetched_mb << 20)
    fetches = asyncio.Semaphore(_FETCHES)

    async def render(pages: list[ShownPage]) -> None:
        try:
            async with fetches:
                path = await _in_daemon_thread(lambda: _local_file(pages[0]))
                if path is None:
                    if not budget.take(pages[0].entry.source):
                        raise DocumentError(TOO_LARGE)
                    path = await _in_daemon_thread(lambda: _fetch(fetcher, pages[0]))
        except PagemillError as error:
            pictures.update(dict.fromkeys(pages, str(error)))
            return
        handle = Handle(path, stamp_of(path), passwords, settings.max_image_megapixels)
        repaired = Path(spool, f"repaired-{uuid.uuid4().hex}.pdf")
        for shown_page in pages:
            job = RenderPicture(
                handle, repaired, shown_page.page.number, shown_page.page.reading.rotation
            )
            try:
                pictures[shown_page] = await pool.run(job)
            except PagemillError as error:
                slow = "--max-page-seconds" in str(error)
                pictures[shown_page] = TOO_LATE if slow else str(error)

    with (
        tempfile.TemporaryDirectory(prefix="pagemill-", ignore_cleanup_errors=True) as spool,
        closing(sources.Fetcher(settings, Path(spool))) as fetcher,
        suppress(TimeoutError),
    ):
        async with pool, clock.timeout(limits.render_seconds), asyncio.TaskGroup() as group:
            for pages in documents.values():
                group.create_task(render(pages))
    return pictures


class FetchBudget:
    """Bytes that may be read. To reach a member of a stream, all before it must be read too."""

    def __init__(self, size: int) -> None:
        self._left = size
        self._reached: dict[str, int] = {}

    def take(self, source: sources.Source) -> bool:
        if source.portfolio:  # which is fetched whole
            return self.take(source.portfolio)
        archive = source.archive.lower()
        seekable = archive.endswith(".zip") or (
            archive.endswith(".tar") and not archive.startswith(("http://", "https://"))
        )
        reached = self._reached.get(source.archive, 0)
        cost = source.size + (0 if seekable else max(0, source.offset - reached))
        if cost > self._left:
            return False
        self._left -= cost
        self._reached[source.archive] = max(reached, source.offset + source.size)
        return True


def _local_file(shown_page: ShownPage) -> Path | None:
    """A file on disk that is as it was converted need not be hashed, however large it is."""
    entry, source = shown_page.entry, shown_page.entry.source
    is_inside = source.archive or source.portfolio
    if is_inside or is_url(source.location) or entry.status in ("pending", "failed"):
        return None
    now = sources.restat(source, Settings())
    if not now.stamp:
        raise DocumentError(now.problem)
    return Path(native(unescape(source.location))) if now.stamp == source.stamp else None


def _fetch(fetcher: sources.Fetcher, shown_page: ShownPage) -> Path:
    fetched = fetcher.fetch(shown_page.entry.source)
    hashed = shown_page.result.recipes != (ADOPTED,)  # olmOCR kept no hash of the file
    if hashed and fetched.sha256 != shown_page.result.content:
        raise DocumentError("its source has changed since it was converted")
    return fetched.path


async def _in_daemon_thread(work: Callable[[], T]) -> T:
    """Unlike with `asyncio.to_thread`, a store that hangs cannot hold up the program's exit."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)
