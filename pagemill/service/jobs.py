"""Long documents. Each is a Prefect run with a workspace of its own, in a folder that expires."""

import asyncio
import logging
import secrets
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pagemill.api.converting import aconvert
from pagemill.api.results import open_workspace
from pagemill.common.concurrency import in_background
from pagemill.common.flock import try_flock
from pagemill.config.credentials import Credentials
from pagemill.document import Document
from pagemill.errors import PagemillError, SetupError
from pagemill.service.schemas import Job
from pagemill.settings import Settings

log = logging.getLogger(__name__)

MOST_WAITING = 100
_AT_ONCE = 2
_SWEEP_SECONDS = 60
# Under any other name, a run might take the upload for a list of paths, or for an archive.
_INPUT, _RECORD, _WORKSPACE = "document.pdf", "job.json", "workspace"
# Whatever the environment says for other runs.
_WHOLE_AND_HERE = dict.fromkeys(["work_pool", "pages", "max_pages", "max_tokens"])


class Jobs:
    """It owns a folder with one for each job. A job's record there outlives this process."""

    def __init__(
        self, folder: Path, settings: Settings, secrets: Credentials, kept: timedelta
    ) -> None:
        self.all: dict[str, Job] = {}
        self._folder, self._settings, self._secrets, self._kept = folder, settings, secrets, kept
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._room = asyncio.Semaphore(_AT_ONCE)

    @property
    def is_full(self) -> bool:
        return len(self._tasks) >= MOST_WAITING

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Goes on with the jobs that an earlier process left unfinished."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self._folder / "lock").open("wb") as lock:
            if not try_flock(lock):
                raise SetupError(f"Another service has its jobs in {self._folder}. Give --jobs.")
            for folder in sorted(self._folder.glob("job-*"), key=lambda x: x.stat().st_mtime):
                try:
                    self._start(Job.model_validate_json((folder / _RECORD).read_bytes()))
                except FileNotFoundError:  # it was killed as it was accepted or deleted
                    shutil.rmtree(folder)
            try:
                async with in_background(self._expire()):
                    yield
            finally:
                await asyncio.gather(*map(self._stop, list(self._tasks)))

    async def submit(self, upload: Path, name: str, pages: int, passwords: tuple[str, ...]) -> Job:
        """The passwords stay in memory, and so do not outlive a restart."""
        job = Job(id=f"job-{secrets.token_hex(16)}", source=name, state="queued", pages=pages)
        (folder := self._folder / job.id).mkdir(mode=0o700)
        await asyncio.to_thread(shutil.move, upload, folder / _INPUT)
        self._save(job)
        self._start(job, passwords)
        return job

    def document(self, job: Job) -> Document:
        [document] = open_workspace(self._folder / job.id / _WORKSPACE)
        return Document(job.source, document.pages, document.joins, document.verbatim)

    async def delete(self, job: Job) -> None:
        del self.all[job.id]
        await self._stop(job.id)
        (self._folder / job.id / _RECORD).unlink()
        await asyncio.to_thread(shutil.rmtree, self._folder / job.id)

    def _start(self, job: Job, passwords: tuple[str, ...] = ()) -> None:
        self.all[job.id] = job
        if not job.expires:
            task = self._tasks[job.id] = asyncio.create_task(self._run(job, passwords))
            task.add_done_callback(lambda _: self._tasks.pop(job.id))

    async def _stop(self, name: str) -> None:
        if task := self._tasks.get(name):
            task.cancel()
            await asyncio.wait([task])

    async def _run(self, job: Job, passwords: tuple[str, ...]) -> None:
        def advance(done: int, to_do: int) -> None:
            if done:  # a run counts only what an earlier one has left
                job.pages_done = job.pages - to_do + done

        folder = self._folder / job.id
        async with self._room:
            job.state = "running"
            try:
                workspace = await aconvert(
                    folder / _WORKSPACE,
                    folder / _INPUT,
                    api_key=self._secrets.api_key,
                    password=passwords + self._secrets.passwords,
                    progress=advance,
                    **self._settings.saved() | _WHOLE_AND_HERE,
                )
                problems = (await asyncio.to_thread(workspace.summary)).problems
                job.reason = next((x.reason for x in problems if x.status == "failed"), "")
            except PagemillError as error:
                job.reason = str(error)
            except Exception:
                log.exception("The job %s broke.", job.id)
                job.reason = "The service broke. Its log says how."
        job.state, job.pages_done = (
            ("failed", job.pages_done) if job.reason else ("done", job.pages)
        )
        job.expires = datetime.now(UTC) + self._kept
        self._save(job)
        (folder / _INPUT).unlink(missing_ok=True)

    def _save(self, job: Job) -> None:
        draft = self._folder / job.id / "draft"
        draft.write_text(job.model_dump_json())
        draft.replace(draft.with_name(_RECORD))

    async def _expire(self) -> None:
        while True:
            now = datetime.now(UTC)
            for job in [job for job in self.all.values() if job.expires and job.expires <= now]:
                with suppress(KeyError):  # its client has just deleted it
                    await self.delete(job)
            await asyncio.sleep(min(_SWEEP_SECONDS, self._kept.total_seconds()))
