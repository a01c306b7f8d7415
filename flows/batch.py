"""The map over a run's PDFs: a subflow for each batch of them, and a task for each PDF.

There are batches because Prefect's client keeps every finished task until its flow run ends.
"""

import asyncio
import logging

from prefect import State, flow
from prefect.states import Cancelled

from pagemill.common.concurrency import task_group
from pagemill.orchestration.artifacts import showing_progress
from pagemill.orchestration.cloud import cloud_notice
from pagemill.orchestration.context import open_batch, open_context
from pagemill.orchestration.journal import Journal
from pagemill.orchestration.naming import batch_name
from pagemill.orchestration.quotes import PREFECT_FAILURES, quotes_withheld
from pagemill.pipeline.coordinator import Coordinator
from pagemill.pipeline.documents import admit
from pagemill.pipeline.planning import Backlog, Plan
from pagemill.settings import OutputSettings
from pagemill.tasks.convert_pdf import convert_pdf
from pagemill.tasks.infer_page import page_runner
from pagemill.workspace.batches import Manifest, Recalled

log = logging.getLogger(__name__)


async def map_over_pdfs(run: Coordinator, plan: Plan, journal: Journal) -> None:
    """Each batch starts as the one before opens its last document, so the GPU never drains."""
    run.progress.expect(len(plan.entries))
    if plan.recipe.model and run.settings.task_per != "document" and (notice := cloud_notice()):
        log.warning(notice)
    if run.settings.work_pool:
        from pagemill.orchestration.work_pool import map_on_work_pool

        async with showing_progress(run):
            await map_on_work_pool(run, plan)
        return
    backlog = Backlog(run, plan)
    room = asyncio.Semaphore(max(2, run.settings.workers))
    failures: list[Exception] = []

    async def run_batch(manifest: Manifest) -> None:
        named = batch.with_options(flow_run_name=lambda: batch_name(run.store.url, manifest))
        try:
            await named(run.store.url, manifest.name)
        except PREFECT_FAILURES as failure:  # the other batches' pages are worth finishing
            failures.append(failure)
            context.ready_for_next_batch.set()
        room.release()

    async with (
        showing_progress(run),
        open_context(run, plan.recipe, journal) as (context, _),
        task_group() as batches,
    ):
        while await room.acquire() and not failures and (manifest := await backlog.next_batch()):
            context.ready_for_next_batch.clear()
            batches.create_task(run_batch(manifest))
            await context.ready_for_next_batch.wait()
    if failures:
        raise failures[0]


@flow(name="batch", persist_result=False)
async def batch(
    workspace: str, manifest: str, access: OutputSettings | None = None
) -> State[None] | None:
    """Convert the documents that a manifest lists, a few at a time.

    Args:
        workspace: The workspace's folder or URL.
        manifest: The batch's file in the workspace.
        access: How to reach the workspace, if it is on S3.
    """
    opening = open_batch(workspace, manifest, access or OutputSettings())
    try:
        with quotes_withheld():
            async with opening as (context, slots, work), task_group() as documents:
                runner = page_runner(slots, context.run.settings)
                async for pdf in admit(context, work):
                    documents.create_task(convert_pdf(pdf, runner))
                context.ready_for_next_batch.set()
    except Recalled as recalled:
        return Cancelled(message=str(recalled))
    return None
