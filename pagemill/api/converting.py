"""The command line's `convert` and `retry`, as functions."""

import asyncio
import os
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from pagemill.api.results import Location, Workspace
from pagemill.config.credentials import Credentials
from pagemill.config.loading import load_settings
from pagemill.errors import UsageError
from pagemill.settings import Settings

if TYPE_CHECKING:
    from pagemill.orchestration.runner import Job

Inputs = Location | Iterable[Location]
OnProgress = Callable[[int, int], object]


def convert(
    workspace: Location,
    pdfs: Inputs | None = None,
    *,
    api_key: str | None = None,
    password: str | Iterable[str] = (),
    config: Location | None = None,
    progress: OnProgress | None = None,
    **settings: object,
) -> Workspace:
    """Convert PDFs to Markdown. Whatever the workspace has already is not done again.

    An input that fails is a row of the result, not an exception. Inside a Prefect flow, the
    conversion is a subflow.

    Args:
        workspace: The folder or s3:// prefix for the results and checkpoints.
        pdfs: Files, folders, globs, lists or archives, on disk or S3. Leave it out to finish
            what the workspace already lists.
        api_key: The model server's key.
        password: One or several, for encrypted PDFs.
        config: A TOML file of settings.
        progress: Called a few times a second with the pages done and the pages expected.
        settings: The command line's flags, such as `server="http://gpu:8000/v1"`.

    Raises:
        PagemillError: The run could not start or finish. The same call continues it.
    """
    job = _conversion(
        workspace, pdfs, Credentials.given(api_key, password), load_settings(settings, config)
    )
    return _do(job, progress)


async def aconvert(
    workspace: Location,
    pdfs: Inputs | None = None,
    *,
    api_key: str | None = None,
    password: str | Iterable[str] = (),
    config: Location | None = None,
    progress: OnProgress | None = None,
    **settings: object,
) -> Workspace:
    """`convert`, leaving the event loop free. Cancelling it stops the run cleanly."""
    loop, cancelled = asyncio.get_running_loop(), threading.Event()
    secrets, chosen = Credentials.given(api_key, password), load_settings(settings, config)

    def meanwhile(done: int, pages: int) -> None:
        if cancelled.is_set():
            raise _Cancelled
        if progress:
            loop.call_soon_threadsafe(progress, done, pages)

    def work() -> Workspace:
        return _do(_conversion(workspace, pdfs, secrets, chosen), meanwhile)

    running = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        cancelled.set()
        with suppress(Exception):  # so that the workspace is free when the caller goes on
            await running
        raise


def retry(
    workspace: Location,
    *,
    suspect: bool = False,
    outdated: bool = False,
    api_key: str | None = None,
    password: str | Iterable[str] = (),
    config: Location | None = None,
    progress: OnProgress | None = None,
    **settings: object,
) -> Workspace:
    """Redo failed inputs, and failed and fallback pages; with `suspect`, suspect pages too.

    With `outdated`, it instead redoes what an older Pagemill read or mended, and asks no model.
    It has the settings of the last conversion, but for those given here. See `convert`.
    """
    from pagemill.orchestration.runner import Job

    changes, secrets = load_settings(settings, config), Credentials.given(api_key, password)
    job = Job.retry(os.fspath(workspace), changes, secrets, suspect=suspect, outdated=outdated)
    return _do(job, progress)


class _Cancelled(Exception):
    pass


def _conversion(
    workspace: Location, pdfs: Inputs | None, secrets: Credentials, settings: Settings
) -> "Job":
    from pagemill.orchestration.runner import Job

    named = [pdfs] if isinstance(pdfs, str | os.PathLike) else pdfs
    inputs = [] if named is None else [os.fspath(name) for name in named]
    if pdfs is not None and not inputs:
        raise UsageError("`pdfs` names nothing. Leave it out to continue the workspace.")
    return Job.convert(os.fspath(workspace), inputs, settings, secrets)


def _do(job: "Job", progress: OnProgress | None) -> Workspace:
    from pagemill.api.guest import as_guest

    def report() -> None:
        if progress:
            progress(job.caller.progress.pages_done, job.caller.progress.pages)

    with as_guest():
        summary = job.wait(report)
    with suppress(_Cancelled):
        report()
    return Workspace(summary.workspace, job.settings)
