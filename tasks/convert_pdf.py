"""One Prefect task for each document."""

from contextlib import suppress

from prefect import State, task
from prefect.cache_policies import NO_CACHE
from prefect.states import Completed

from pagemill.errors import DocumentError
from pagemill.running.converter import Converter, Ticket


@task(task_run_name="{ticket.name}", cache_policy=NO_CACHE, persist_result=False)
async def convert_pdf(converter: Converter, ticket: Ticket) -> State[object]:
    """Inspect, read the pages that have no checkpoint, assemble, and write the Markdown."""
    entry = await converter.convert(ticket)
    if entry.status == "failed":
        raise DocumentError(entry.reason)
    name = "Completed" if entry.status == "done" else entry.status.capitalize()
    return Completed(name=name, message=entry.reason or None)


async def convert_document(converter: Converter, ticket: Ticket) -> None:
    """A failed document fails its task, for the UI to show, and nothing else."""
    with suppress(DocumentError):
        await convert_pdf(converter, ticket)
