"""What a run shows in Prefect's UI: its progress, its summary and its failures."""

import asyncio
import hashlib
import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from urllib.parse import quote, urlencode
from uuid import UUID

import httpx
from prefect import get_client
from prefect.artifacts import (
    TableArtifact,
    acreate_markdown_artifact,
    acreate_progress_artifact,
    acreate_table_artifact,
    aupdate_progress_artifact,
)
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.filters import ArtifactFilter
from prefect.exceptions import ObjectNotFound
from prefect.settings import get_current_settings

from pagemill import report
from pagemill.common import messages
from pagemill.common.concurrency import in_background
from pagemill.common.messages import plural, printable
from pagemill.config.loading import flags_of
from pagemill.errors import ExitCode, PagemillError
from pagemill.orchestration import origin
from pagemill.orchestration.form import worded
from pagemill.orchestration.naming import folder_name
from pagemill.pipeline.run import Progress, Run
from pagemill.workspace.summary import Summary

RETRY_DEPLOYMENT = "retry/failed-pages"
_PROGRESS_SECONDS = 5
_KEY_LETTERS = 40
# What opens a span, a link, a tag or an entity, or else a block.
_MARKUP = re.compile(
    r"[*~`<\\@]|\][(:]|&#?\w+;|(?<![^\W_])_|www\.|(?:https?|ftp)://|^(?:[\s#>+-]|\d+[.)]\s)", re.I
)
# The workspace is the truth, so no run fails for want of an artifact.
UNREACHABLE = (httpx.HTTPError, ObjectNotFound)


@asynccontextmanager
async def showing_progress(run: Run) -> AsyncIterator[None]:
    progress, key = run.progress, artifact_key(run.store.url, "progress")
    artifact, shown = None, ""

    async def show() -> None:
        nonlocal artifact, shown
        percent, text = describe_progress(progress)
        if progress.documents and text != shown:
            with suppress(*UNREACHABLE):
                if artifact:
                    await aupdate_progress_artifact(artifact, percent, text)
                else:
                    artifact = await acreate_progress_artifact(percent, key, text)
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


def artifact_key(workspace: str, kind: str) -> str:
    """The Artifacts page keeps a history for each key, which takes only a-z, 0-9 and hyphens."""
    words = re.findall("[a-z0-9]+", folder_name(workspace).lower()[:_KEY_LETTERS])
    digest = hashlib.sha256(ascii(workspace).encode()).hexdigest()[:6]
    return "-".join([*words, kind, digest])


async def delete_artifacts(client: PrefectClient, flow_run: UUID) -> None:
    """Retry runs the same flow run again, and its page would show both attempts' artifacts."""
    of_run = ArtifactFilter.model_validate({"flow_run_id": {"any_": [flow_run]}})
    with suppress(*UNREACHABLE):
        for artifact in await client.read_artifacts(artifact_filter=of_run):
            await client.delete_artifact(artifact.id)


async def publish_summary(
    run: Run, summary: Summary, ending: str | PagemillError, command: list[str]
) -> None:
    """`ending` is the remarks on a finished run, or the error that stopped it."""
    if isinstance(ending, str):
        headline, unfinished = _literal(ending), summary.exit_code == ExitCode.UNFINISHED
    else:
        headline, unfinished = f"**Stopped:** {_literal(worded(str(ending)))}", True
    with suppress(*UNREACHABLE):
        await _publish_problems(summary)
        parts = [
            *filter(None, [headline]),
            f"{summary.describe()}.",
            summary.describe_changes(),
            *summary.describe_stages(),
            f"The Markdown is in {_literal(f'{summary.workspace}/markdown/')}.",
            f"The report is {_literal(f'{summary.workspace}/{report.NAME}')}.",
            *(_how_to_continue(run, command) if unfinished else []),
            *await _how_to_redo(run, summary),
        ]
        key = artifact_key(summary.workspace, "summary")
        await acreate_markdown_artifact("\n\n".join(parts), key, "Summary")


async def problems_are_shown(summary: Summary) -> bool:
    """Whether the newest table of the workspace's problems is still true."""
    with suppress(*UNREACHABLE):
        latest = await TableArtifact.aget(artifact_key(summary.workspace, "problems"))
        return _rows(summary) == (json.loads(str(latest.data)) if latest else [])
    return True


async def _publish_problems(summary: Summary) -> None:
    """Once the last is mended, an empty table takes the place of the key's latest."""
    key = artifact_key(summary.workspace, "problems")
    if rows := _rows(summary):
        await acreate_table_artifact(rows, key, "Inputs that need attention")
    elif not await problems_are_shown(summary):
        await acreate_table_artifact([], key, "No input needs attention")


def _rows(summary: Summary) -> list[dict[str, str]]:
    return [
        {"input": _cell(p.source), "status": p.status, "reason": _cell(worded(p.reason))}
        for p in summary.problems
    ]


def _cell(text: str) -> str:
    """Prefect's V1 UI reads a cell as Markdown, and its V2 UI as text, where escapes would show."""
    text = printable(text)
    return _code(text) if _MARKUP.search(text) else text


def _code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    margin = " " * ("`" in text)
    return f"{fence}{margin}{text}{margin}{fence}"


def _how_to_continue(run: Run, command: list[str]) -> list[str]:
    if origin.current.get().is_deployed:
        return ["**Retry**, in this run's menu, goes on from the checkpoints."]
    key = ", with the same key" if run.credentials.api_key else ""
    return [
        f"Prefect can retry only a deployment's run. To go on from the checkpoints{key}:",
        _command([command[0], run.store.url, *command[1:], *flags_of(run.settings.saved())]),
    ]


async def _how_to_redo(run: Run, summary: Summary) -> list[str]:
    troubled = summary.troubled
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
    return f"    {messages.command('pagemill', *arguments)}"


def _literal(text: str) -> str:
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", printable(" ".join(text.split())))
