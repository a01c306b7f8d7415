"""What a run shows in Prefect's UI: its progress, its summary, its failures and its last state."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import httpx
from prefect import State
from prefect.artifacts import (
    acreate_markdown_artifact,
    acreate_progress_artifact,
    acreate_table_artifact,
    aupdate_progress_artifact,
)
from prefect.exceptions import ObjectNotFound
from prefect.states import Completed

from pagemill.concurrency import in_background
from pagemill.errors import ExitCode
from pagemill.progress import Progress
from pagemill.running.coordinator import Coordinator
from pagemill.workspace.summary import Summary

_PROGRESS_SECONDS = 5
# The workspace is the truth, so no run fails for want of an artifact.
_UNREACHABLE = (httpx.HTTPError, ObjectNotFound)


@asynccontextmanager
async def showing_progress(progress: Progress) -> AsyncIterator[None]:
    artifact = None

    async def show() -> None:
        nonlocal artifact
        percent = 100 * progress.pages_done / progress.pages if progress.pages else 0
        with suppress(*_UNREACHABLE):
            if artifact:
                await aupdate_progress_artifact(artifact, percent)
            else:
                artifact = await acreate_progress_artifact(percent, description="Pages converted")

    async def keep_showing() -> None:
        while True:
            await asyncio.sleep(_PROGRESS_SECONDS)
            await show()

    async with in_background(keep_showing()):
        yield
    if artifact:
        await show()


async def publish_summary(run: Coordinator, summary: Summary) -> None:
    with suppress(*_UNREACHABLE):
        text = f"{summary.describe()}.\n\nThe results are in {_literal(summary.workspace)}."
        await acreate_markdown_artifact(text, description="Summary")
        if summary.problems:
            rows = [vars(problem) for problem in summary.problems]
            await acreate_table_artifact(rows, description="Inputs that need attention")


def final_state(run: Coordinator) -> State[Summary]:
    """A run that ends with work undone or inputs in trouble says so in its state's name."""
    assert run.summary
    names = {ExitCode.ATTENTION: "NeedsAttention", ExitCode.UNFINISHED: "Unfinished"}
    name = names.get(run.summary.exit_code, "Completed")
    return Completed(name=name, message=run.summary.describe(), data=run.summary)


def _literal(text: str) -> str:
    return re.sub(r"([^\w\s])", r"\\\1", text)
