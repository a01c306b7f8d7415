"""What a run shows in Prefect's UI: its progress, its summary, its failures and its last state."""

import asyncio
import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from urllib.parse import quote, urlencode

import httpx
from prefect import State, get_client
from prefect.artifacts import (
    acreate_markdown_artifact,
    acreate_progress_artifact,
    acreate_table_artifact,
    aupdate_progress_artifact,
)
from prefect.context import FlowRunContext
from prefect.exceptions import ObjectNotFound
from prefect.settings import get_current_settings
from prefect.states import Completed

from pagemill import wording
from pagemill.concurrency import in_background
from pagemill.configuration import flags_of
from pagemill.errors import ExitCode, PagemillError
from pagemill.pipeline.run import Run
from pagemill.progress import Progress
from pagemill.wording import plural, printable
from pagemill.workspace.summary import Summary

RETRY_DEPLOYMENT = "retry/failed-pages"
_PROGRESS_SECONDS = 5
# The workspace is the truth, so no run fails for want of an artifact.
_UNREACHABLE = (httpx.HTTPError, ObjectNotFound)


@asynccontextmanager
async def showing_progress(progress: Progress) -> AsyncIterator[None]:
    artifact, shown = None, ""

    async def show() -> None:
        nonlocal artifact, shown
        percent, text = describe_progress(progress)
        if progress.documents and text != shown:
            with suppress(*_UNREACHABLE):
                if artifact:
                    await aupdate_progress_artifact(artifact, percent, text)
                else:
                    artifact = await acreate_progress_artifact(percent, description=text)
                shown = text

    async def keep_showing() -> None:
        while True:
            await asyncio.sleep(_PROGRESS_SECONDS)
            await show()

    async with in_background(keep_showing()):
        yield
    await show()


def describe_progress(progress: Progress) -> tuple[float, str]:
    pages = max(progress.pages, progress.pages_done)
    about = "about " if progress.pages_are_estimated else ""
    text = (
        f"{progress.documents_done:,} of {plural(progress.documents, 'document')}, "
        f"{progress.pages_done:,} of {about}{plural(pages, 'page')}"
    )
    if progress.documents_done >= progress.documents:
        return 100, text
    if left := progress.seconds_left:
        text += f", {progress.rate:.1f} a second, {left / 60:,.0f} min left"
    return 100 * progress.pages_done / max(1, pages), text


async def publish_summary(
    run: Run, summary: Summary, error: PagemillError | None, command: list[str]
) -> None:
    with suppress(*_UNREACHABLE):
        if summary.problems:
            rows = [
                {"input": printable(p.source), "status": p.status, "reason": printable(p.reason)}
                for p in summary.problems
            ]
            await acreate_table_artifact(rows, description="Inputs that need attention")
        unfinished = error or summary.exit_code == ExitCode.UNFINISHED
        parts = [
            *([f"**Stopped:** {_literal(str(error))}"] if error else []),
            f"{summary.describe()}.",
            *summary.describe_stages(),
            f"The results are in {_literal(summary.workspace)}.",
            *(_how_to_continue(run, command) if unfinished else []),
            *await _how_to_redo(run, summary),
        ]
        await acreate_markdown_artifact("\n\n".join(parts), description="Summary")


def final_state(summary: Summary) -> State[Summary]:
    """A run that ends with work undone or inputs in trouble says so in its state's name."""
    names = {ExitCode.ATTENTION: "NeedsAttention", ExitCode.UNFINISHED: "Unfinished"}
    name = names.get(summary.exit_code, "Completed")
    return Completed(name=name, message=summary.describe(), data=summary)


def _how_to_continue(run: Run, command: list[str]) -> list[str]:
    context = FlowRunContext.get()
    if context and context.flow_run and context.flow_run.deployment_id:
        return ["**Retry**, in this run's menu, goes on from the checkpoints."]
    key = ", with the same key" if run.credentials.api_key else ""
    return [
        f"Prefect can retry only a deployment's run. To go on from the checkpoints{key}:",
        _command([command[0], run.store.url, *command[1:], *flags_of(run.settings.saved())]),
    ]


async def _how_to_redo(run: Run, summary: Summary) -> list[str]:
    troubled = summary.documents["failed"] + summary.documents["partial"]
    if not troubled and not summary.pages["suspect"]:
        return []
    parts = []
    if troubled > len(summary.problems):
        parts.append(f"The table has the first {len(summary.problems)}: see documents.parquet.")
    access = run.settings.workspace_access()
    suspect = [] if troubled else ["--suspect"]
    what = "what failed" if troubled else "the suspect pages"
    parts += [
        f"To redo only {what}:",
        _command(["retry", summary.workspace, *suspect, *flags_of(access)]),
    ]
    try:
        async with get_client() as client:
            deployment = await client.read_deployment_by_name(RETRY_DEPLOYMENT)
    except ObjectNotFound:
        return [*parts, "`pagemill serve` adds a deployment that does this from the UI."]
    form = {"workspace": summary.workspace, "suspect": not troubled, "settings": access or None}
    ui = (get_current_settings().ui_url or "").rstrip("/")
    query = urlencode({"parameters": json.dumps(form)}, quote_via=quote)
    link = f"{ui}/deployments/deployment/{deployment.id}/run?{query}"
    return [*parts, f"Or [run {RETRY_DEPLOYMENT}]({link})."]


def _command(arguments: list[str]) -> str:
    """An indented block, which no character in it can end."""
    return f"    {wording.command('pagemill', *arguments)}"


def _literal(text: str) -> str:
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", printable(" ".join(text.split())))
