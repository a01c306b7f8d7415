"""Pictures of the pages on show, within a budget of bytes and seconds."""

import asyncio
import tempfile
import threading
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from pagemill import sources
from pagemill.credentials import Credentials
from pagemill.errors import DocumentError, PagemillError
from pagemill.pdf.handle import Handle, stamp_of
from pagemill.pdf.pool import Pool, usable_cores
from pagemill.recipe import ADOPTED
from pagemill.report.effort import Effort
from pagemill.report.findings import Exhibit
from pagemill.report.jobs import PAINTER, Paint, Picture
from pagemill.settings import Settings
from pagemill.sources.source import unescape
from pagemill.storage import is_url, native

T = TypeVar("T")
TOO_LARGE = "fetching its source would take too long"
TOO_LATE = "the time for pictures ran out"
_FETCHES = 4
_PAGE_SHARE = 0.5  # of the time, so that a page that hangs leaves some for the others


async def draw_pictures(
    exhibits: Sequence[Exhibit], settings: Settings, credentials: Credentials, effort: Effort
) -> dict[Exhibit, Picture | str]:
    """For each page its picture, or why there is none."""
    pictures: dict[Exhibit, Picture | str] = dict.fromkeys(exhibits, TOO_LATE)
    documents: dict[str, list[Exhibit]] = {}
    # A page that failed may well have failed by hanging, so those come last.
    for exhibit in sorted(exhibits, key=lambda exhibit: exhibit.page.status == "failed"):
        documents.setdefault(exhibit.entry.source.location, []).append(exhibit)
    seconds = min(settings.max_page_seconds, effort.drawing_seconds * _PAGE_SHARE)
    pool = Pool(
        PAINTER,
        min(effort.processes, usable_cores()),
        settings.model_copy(update={"max_page_seconds": seconds}),
    )
    passwords = Credentials(passwords=credentials.passwords)
    allowance = Allowance(effort.fetched_mb << 20)
    fetches = asyncio.Semaphore(_FETCHES)

    async def draw(pages: list[Exhibit]) -> None:
        try:
            async with fetches:
                path = await _abandonable(lambda: _local_file(pages[0]))
                if path is None:
                    if not allowance.take(pages[0].entry.source):
                        raise DocumentError(TOO_LARGE)
                    path = await _abandonable(lambda: _fetch(fetcher, pages[0]))
        except PagemillError as error:
            pictures.update(dict.fromkeys(pages, str(error)))
            return
        handle = Handle(path, stamp_of(path), passwords, settings.max_image_megapixels)
        spare = Path(spool, f"repaired-{uuid.uuid4().hex}.pdf")
        for exhibit in pages:
            job = Paint(handle, spare, exhibit.page.number, exhibit.page.reading.rotation)
            try:
                pictures[exhibit] = await pool.run(job)
            except PagemillError as error:
                slow = "--max-page-seconds" in str(error)
                pictures[exhibit] = TOO_LATE if slow else str(error)

    with (
        tempfile.TemporaryDirectory(prefix="pagemill-", ignore_cleanup_errors=True) as spool,
        closing(sources.Fetcher(settings, Path(spool))) as fetcher,
        suppress(TimeoutError),
    ):
        async with pool, asyncio.timeout(effort.drawing_seconds), asyncio.TaskGroup() as group:
            for pages in documents.values():
                group.create_task(draw(pages))
    return pictures


class Allowance:
    """Bytes that may be read. To reach a member of a stream, all before it must be read too."""

    def __init__(self, size: int) -> None:
        self._left = size
        self._reached: dict[str, int] = {}

    def take(self, source: sources.Source) -> bool:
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


def _local_file(exhibit: Exhibit) -> Path | None:
    """A file on disk that is as it was converted need not be hashed, however large it is."""
    entry, source = exhibit.entry, exhibit.entry.source
    if source.archive or is_url(source.location) or entry.status in ("pending", "failed"):
        return None
    now = sources.restat(source, Settings())
    if not now.stamp:
        raise DocumentError(now.problem)
    return Path(native(unescape(source.location))) if now.stamp == source.stamp else None


def _fetch(fetcher: sources.Fetcher, exhibit: Exhibit) -> Path:
    fetched = fetcher.fetch(exhibit.entry.source)
    hashed = exhibit.result.recipes != (ADOPTED,)  # olmOCR kept no hash of the file
    if hashed and fetched.sha256 != exhibit.result.content:
        raise DocumentError("its source has changed since it was converted")
    return fetched.path


async def _abandonable(work: Callable[[], T]) -> T:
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
