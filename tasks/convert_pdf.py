"""One Prefect task for each document, which maps over its pages."""

from prefect import State, task
from prefect.cache_policies import NO_CACHE
from prefect.states import Completed, Failed

from pagemill.common.concurrency import task_group
from pagemill.engines.attempts import AttemptRunner
from pagemill.errors import DocumentError
from pagemill.orchestration.form import worded
from pagemill.orchestration.quotes import quotes_withheld
from pagemill.pipeline.documents import AdmittedDocument
from pagemill.workspace.ledger import Entry


@task(task_run_name="{pdf.name}", cache_policy=NO_CACHE, persist_result=False)
async def convert_pdf(pdf: AdmittedDocument, runner: AttemptRunner) -> State[object]:
    """Open the file, read the pages that have no checkpoint, and write the Markdown."""
    with quotes_withheld():
        entry = await _convert(pdf, runner)
    if entry.status == "failed":  # the UI shows it, and the run goes on
        return Failed(message=worded(entry.reason))
    name = "Completed" if entry.status == "done" else entry.status.capitalize()
    return Completed(name=name, message=worded(entry.reason) or None)


async def _convert(pdf: AdmittedDocument, runner: AttemptRunner) -> Entry:
    try:
        async with pdf.open() as document:
            async with task_group() as pages:
                async for page in document.pages_to_read():
                    pages.create_task(document.read_and_save(page, runner))
            return await document.finish()
    except DocumentError as error:
        return pdf.record_failure(error)
