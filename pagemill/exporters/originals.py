"""The inputs themselves, for the exporters that need more than a document's text."""

import asyncio
import threading
import uuid
from collections.abc import Coroutine
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

from pagemill.common.scratch import scratch_folder
from pagemill.config.credentials import Credentials
from pagemill.engines.jobs import WORKER, Inspect, OnPage, PageJob
from pagemill.errors import DocumentError
from pagemill.pdf.handle import Handle, Inspection
from pagemill.pdf.pool import Pool, usable_cores
from pagemill.settings import Settings
from pagemill.sources import Fetcher
from pagemill.workspace.ledger import Entry

T = TypeVar("T")
_CHANGED = "the file has changed since it was converted"


class Originals:
    """It owns a fetcher, a folder for copies, and page processes that any thread can call."""

    def __init__(self, settings: Settings, credentials: Credentials) -> None:
        self.settings = settings
        self.passwords = Credentials(passwords=credentials.passwords)
        self.processes = settings.processes or usable_cores()
        self._folder = ExitStack()
        self.spool = self._folder.enter_context(scratch_folder())
        self.fetcher = Fetcher(settings, self.spool)
        self._pool = Pool(WORKER, self.processes, settings)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._stopped = False

    def run(self, job: object) -> Any:
        return self._wait_for(self._run(job))

    def stop(self) -> None:
        """Ends the jobs in progress, and refuses further ones."""
        self._wait_for(self._stop())

    def close(self) -> None:
        self.stop()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self.fetcher.close()
        self._folder.close()

    def _wait_for(self, work: Coroutine[object, object, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _run(self, job: object) -> Any:
        if self._stopped:
            raise asyncio.CancelledError
        return await self._pool.run(job)

    async def _stop(self) -> None:
        self._stopped = True
        jobs = asyncio.all_tasks() - {asyncio.current_task()}
        for job in jobs:
            job.cancel()
        await asyncio.gather(*jobs, return_exceptions=True)
        await self._pool.__aexit__()


class Original:
    """One document's input. It is fetched when it is first needed, and once for all exporters."""

    def __init__(self, originals: Originals, entry: Entry) -> None:
        self._originals, self._entry = originals, entry
        self._copies = ExitStack()
        self._handle: Handle | None = None

    @property
    def handle(self) -> Handle:
        """Raises DocumentError unless the bytes that were converted can be had."""
        self._handle = self._handle or self._open()
        return self._handle

    def run(self, job: object) -> Any:
        """Does a job on the whole file in a page process."""
        return self._originals.run(job)

    def on_page(self, number: int, job: PageJob[T]) -> T:
        value: T = self.run(OnPage(self.handle, number, job)).value
        return value

    def spare_path(self) -> Path:
        """For a file that lasts until the document is exported."""
        path = self._originals.spool / uuid.uuid4().hex
        self._copies.callback(path.unlink, missing_ok=True)
        return path

    def close(self) -> None:
        self._copies.close()

    def _open(self) -> Handle:
        originals, source, result = self._originals, self._entry.source, self._entry.result
        assert result
        fetched = originals.fetcher.fetch(source)
        self._copies.callback(fetched.release)
        if result.is_adopted:  # olmOCR kept no hash of the file
            is_same = not source.stamp or fetched.path.stat().st_size == source.size
        else:
            is_same = fetched.sha256 == result.content
        if not is_same:
            raise DocumentError(_CHANGED)
        megapixels = originals.settings.max_image_megapixels
        handle = Handle(fetched.path, fetched.stamp, originals.passwords, megapixels)
        inspection: Inspection = self.run(Inspect(handle, self.spare_path()))
        if inspection.pages != (result.file_pages or result.pages):
            raise DocumentError(_CHANGED)
        return inspection.handle
