"""A batch of documents, and the overlapping of batches."""

import asyncio
from pathlib import PurePosixPath

import httpx
from prefect import State, flow
from prefect.exceptions import PrefectException
from prefect.runtime import flow_run
from prefect.states import Cancelled

from pagemill.concurrency import task_group
from pagemill.running.coordinator import Coordinator
from pagemill.settings import OutputSettings
from pagemill.tasks.convert_pdf import convert_document
from pagemill.tasks.journal import Journal
from pagemill.tasks.mill import open_batch, open_mill
from pagemill.workspace.permits import Recalled

PREFECT_FAILURES = (httpx.HTTPError, PrefectException)


def _run_name() -> str:
    number = PurePosixPath(flow_run.parameters["manifest"]).stem.rpartition("-")[2]
    return f"batch {number.lstrip('0')}"


@flow(name="batch", flow_run_name=_run_name, persist_result=False)
async def batch(
    workspace: str, manifest: str, access: OutputSettings | None = None
) -> State[None] | None:
    """Convert the documents that a manifest lists, a few at a time.

    Args:
        workspace: The workspace's folder or URL.
        manifest: The batch's file in the workspace.
        access: How to reach the workspace, if it is on S3.
    """
    try:
        async with (
            open_batch(workspace, manifest, access or OutputSettings()) as (mill, work),
            task_group() as documents,
        ):
            async for ticket in mill.converter.admit(work):
                documents.create_task(convert_document(mill.converter, ticket))
            mill.hungry.set()
    except Recalled as recalled:
        return Cancelled(message=str(recalled))
    return None


async def run_batches(run: Coordinator, journal: Journal) -> None:
    """Each batch starts as the one before opens its last document, so the GPU never drains."""
    if not run.rewind():
        return
    if run.settings.work_pool:
        from pagemill.tasks.remote import run_remotely

        await run_remotely(run)
        return
    failures: list[Exception] = []
    room = asyncio.Semaphore(max(2, run.settings.workers))

    async def run_batch(manifest: str) -> None:
        try:
            await batch(run.store.url, manifest)
        except PREFECT_FAILURES as failure:  # the other batches' pages are worth finishing
            failures.append(failure)
            mill.hungry.set()
        room.release()

    async with open_mill(run, journal) as mill, task_group() as batches:
        while await room.acquire() and not failures and (manifest := await run.next_batch()):
            mill.hungry.clear()
            batches.create_task(run_batch(manifest.name))
            await mill.hungry.wait()
    if failures:
        raise failures[0]
