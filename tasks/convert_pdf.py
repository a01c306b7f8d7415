"""One Prefect task for each document, which maps over its pages."""

from contextlib import suppress

from prefect import State, task
from prefect.cache_policies import NO_CACHE
from prefect.states import Completed, Failed

from pagemill.common.concurrency import task_group
from pagemill.errors import DocumentError, PageError
from pagemill.orchestration.context import GpuShare
from pagemill.orchestration.form import worded
from pagemill.orchestration.quotes import quotes_withheld
from pagemill.pipeline.opening import AdmittedDocument
from pagemill.pipeline.pages import OpenPage
from pagemill.tasks.infer_page import under
from pagemill.workspace.ledger import Entry


@task(task_run_name="{pdf.name}", cache_policy=NO_CACHE, persist_result=False)
async def convert_pdf(pdf: AdmittedDocument, gpu: GpuShare | None) -> State[object]:
    """Open the file, read the pages that have no checkpoint, and write the Markdown."""
    with quotes_withheld():
        entry = await _convert(pdf, gpu)
    if entry.status == "failed":  # the UI shows it, and the run goes on
        return Failed(message=worded(entry.reason))
    name = "Completed" if entry.status == "done" else entry.status.capitalize()
    return Completed(name=name, message=worded(entry.reason) or None)


async def _convert(pdf: AdmittedDocument, gpu: GpuShare | None) -> Entry:
    try:
        async with pdf.open() as document:
            async with task_group() as pages:
                async for page in document.pages_to_read():
                    pages.create_task(read_page(page, gpu))
            return await document.finish()
    except DocumentError as error:
        return pdf.record_failure(error)


async def read_page(page: OpenPage, gpu: GpuShare | None) -> None:
    """Down the recipe's engines, until one's result is accepted and saved as a checkpoint."""
    while stage := page.stage:
        await page.wait_for_room()
        with suppress(PageError):  # the page has noted it, and knows which engine is next
            if stage.uses_model and gpu and gpu.settings.task_per == "page":
                async with gpu.slots.admit() as admission:
                    await under(gpu.slots, gpu.settings)(page, admission)
            else:
                await page.attempt()
