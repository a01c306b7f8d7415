"""Pictures of pages from the very files that were converted, within a budget of bytes and time."""

import asyncio
import uuid
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from pagemill import sources
from pagemill.common import clock
from pagemill.common.concurrency import in_daemon_thread
from pagemill.common.scratch import scratch_folder
from pagemill.config.credentials import Credentials
from pagemill.errors import DocumentError, PagemillError
from pagemill.pdf.handle import Handle, stamp_of
from pagemill.pdf.pool import Pool, usable_cores
from pagemill.report.findings import ShownPage
from pagemill.report.jobs import RENDERER, Picture, RenderPicture
from pagemill.report.limits import ReportLimits
from pagemill.settings import Settings
from pagemill.sources.fetcher import Fetched
from pagemill.sources.source import unescape
from pagemill.storage import is_url
from pagemill.storage.disk import native
from pagemill.workspace.ledger import Entry, Result

TOO_LARGE = "fetching its source would take too long"
TOO_LATE = "the time for pictures ran out"
_PROTECTED = "its source is password-protected; pagemill view shows it"
_BY_FLAG = {"--max-page-seconds": TOO_LATE, "--password": _PROTECTED}  # which would not help here
_FETCHES = 4
_PAGE_SHARE = 0.5  # of the time, so that a page that hangs leaves some for the others
SOURCE_CHANGED = "its source has changed since it was converted"


async def render_pictures(
    shown_pages: Sequence[ShownPage], settings: Settings, limits: ReportLimits
) -> dict[ShownPage, Picture | str]:
    """For each page its picture, or why there is none."""
    pictures: dict[ShownPage, Picture | str] = dict.fromkeys(shown_pages, TOO_LATE)
    documents: dict[str, list[ShownPage]] = {}
    # A page that failed may well have failed by hanging, so those come last.
    for shown in sorted(shown_pages, key=lambda shown: shown.page.status == "failed"):
        documents.setdefault(shown.entry.source.location, []).append(shown)
    seconds = min(settings.max_page_seconds, limits.render_seconds * _PAGE_SHARE)
    pool = Pool(
        RENDERER,
        min(limits.processes, usable_cores()),
        settings.model_copy(update={"max_page_seconds": seconds}),
    )
    budget = FetchBudget(limits.fetched_mb << 20)
    fetches = asyncio.Semaphore(_FETCHES)

    async def render(pages: list[ShownPage]) -> None:
        entry, result = pages[0].entry, pages[0].result
        try:
            async with fetches:
                file = await in_daemon_thread(lambda: untouched_on_disk(entry, result))
                if file is None:
                    if not budget.take(entry.source):
                        raise DocumentError(TOO_LARGE)
                    file = await in_daemon_thread(
                        lambda: fetch_original(fetcher, settings, entry, result)
                    )
        except PagemillError as error:
            pictures.update(dict.fromkeys(pages, str(error)))
            return
        # With no password: a report gets passed on, and the file's protection would not go with it.
        handle = Handle(file.path, file.stamp, Credentials(), settings.max_image_megapixels)
        repaired = spool / f"repaired-{uuid.uuid4().hex}.pdf"
        for shown in pages:
            job = RenderPicture(handle, repaired, shown.page.number, shown.page.reading.rotation)
            try:
                pictures[shown] = await pool.run(job)
            except PagemillError as error:
                reworded = (text for flag, text in _BY_FLAG.items() if flag in str(error))
                pictures[shown] = next(reworded, str(error))

    with (
        scratch_folder() as spool,
        closing(sources.Fetcher(settings, spool)) as fetcher,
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


def untouched_on_disk(entry: Entry, result: Result) -> Fetched | None:
    """A file on disk that is as it was converted need not be hashed, however large it is."""
    source = entry.source
    is_inside = source.archive or source.portfolio
    if is_inside or is_url(source.location) or not _describes_its_result(entry):
        return None
    path = Path(native(unescape(source.location)))
    stamp = stamp_of(path)  # first, so that the renderer notices any change after the check
    now = sources.restat(source, Settings())
    if not now.stamp:
        raise DocumentError(now.problem)
    return Fetched(path, result.content, stamp, source) if now.stamp == source.stamp else None


def fetch_original(
    fetcher: sources.Fetcher, settings: Settings, entry: Entry, result: Result
) -> Fetched:
    """Raises DocumentError if it is gone, or is another file by now."""
    fetched = fetcher.fetch(entry.source)
    if result.is_adopted:  # olmOCR kept no hash of the file
        stamp = sources.restat(entry.source, settings).stamp
        is_same = stamp == entry.source.stamp and _describes_its_result(entry)
    else:
        is_same = fetched.sha256 == result.content
    if not is_same:
        fetched.release()
        raise DocumentError(SOURCE_CHANGED)
    return fetched


def _describes_its_result(entry: Entry) -> bool:
    """Otherwise its source's stamp may be that of a newer file."""
    return entry.status not in ("pending", "failed")
