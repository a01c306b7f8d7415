"""Pictures of pages, rendered in page processes from the very files that were converted."""

import asyncio
import uuid
from collections import OrderedDict
from pathlib import Path
from typing import NamedTuple

from pagemill import sources
from pagemill.common.concurrency import in_daemon_thread
from pagemill.config.credentials import Credentials
from pagemill.pdf.handle import Handle, stamp_of
from pagemill.pdf.pool import Pool
from pagemill.report.jobs import Picture, RenderPicture
from pagemill.report.pictures import fetch_original, untouched_on_disk
from pagemill.settings import Settings
from pagemill.sources.fetcher import Fetched
from pagemill.workspace.ledger import Entry, Result

SIDES = (1600, 2600, 4200)  # pixels; the browser asks for more as it zooms in
_QUALITY = 80
_MOST_KEPT = 8  # inputs, of which some are copies in the spool
_MOST_HASHED = 200 << 20  # bytes. A larger file on disk is known by its size and date


class Original(NamedTuple):
    file: Fetched
    repaired: Path  # where a page process may write a repaired copy

    def discard(self) -> None:
        self.file.release()
        self.repaired.unlink(missing_ok=True)


class Pictures:
    """It owns the latest inputs that were looked at, and their copies in `spool`."""

    def __init__(
        self, pool: Pool, settings: Settings, credentials: Credentials, spool: Path
    ) -> None:
        self._pool, self._settings, self._spool = pool, settings, spool
        self._passwords = Credentials(passwords=credentials.passwords)
        self._fetcher = sources.Fetcher(settings, spool)
        self._kept: OrderedDict[tuple[str, str], asyncio.Task[Original]] = OrderedDict()

    def close(self) -> None:
        for fetching in self._kept.values():
            fetching.cancel()
        self._fetcher.close()

    async def original(self, entry: Entry, result: Result) -> Original:
        """Requests that overlap share one download. Raises why the input cannot be had."""
        key = entry.source.location, result.content
        if key in self._kept and _is_stale(self._kept[key]):
            self._forget(key)
        if key not in self._kept:
            fetch = in_daemon_thread(lambda: self._fetch(entry, result))
            self._kept[key] = asyncio.create_task(fetch)
        self._kept.move_to_end(key)
        for old in list(self._kept)[:-_MOST_KEPT]:
            if self._kept[old].done():
                self._forget(old)
        return await asyncio.shield(self._kept[key])

    async def render(self, original: Original, page: int, rotation: int, side: int) -> Picture:
        file, megapixels = original.file, self._settings.max_image_megapixels
        handle = Handle(file.path, file.stamp, self._passwords, megapixels)
        job = RenderPicture(handle, original.repaired, page, rotation, side, _QUALITY)
        picture: Picture = await self._pool.run(job)
        return picture

    def _fetch(self, entry: Entry, result: Result) -> Original:
        file = untouched_on_disk(entry, result) if entry.source.size > _MOST_HASHED else None
        file = file or fetch_original(self._fetcher, self._settings, entry, result)
        return Original(file, self._spool / f"repaired-{uuid.uuid4().hex}.pdf")

    def _forget(self, key: tuple[str, str]) -> None:
        fetching = self._kept.pop(key)
        if not fetching.exception():
            fetching.result().discard()


def _is_stale(fetching: asyncio.Task[Original]) -> bool:
    if not fetching.done():
        return False
    if fetching.exception():
        return True
    file = fetching.result().file
    return stamp_of(file.path) != file.stamp
