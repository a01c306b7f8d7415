"""The tasks at either end of a run: discover before the batches, and aggregate after them."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from prefect import task
from prefect.cache_policies import NO_CACHE

from pagemill.errors import PagemillError
from pagemill.running import coordinator
from pagemill.running.coordinator import Coordinator
from pagemill.tasks.artifacts import publish_summary, showing_progress
from pagemill.tasks.journal import Journal, journal
from pagemill.tasks.logs import forward_logs
from pagemill.tasks.mill import noted
from pagemill.tasks.secrets import load_credentials


@asynccontextmanager
async def coordinating(
    make: Callable[[], Coordinator],
) -> AsyncIterator[tuple[Coordinator, Journal]]:
    """Holds the workspace. The outputs are aggregated even if the block stops with an error."""
    forward_logs()
    async with AsyncExitStack() as stack:
        notes = await stack.enter_async_context(journal())
        stack.enter_context(noted(notes))
        run = coordinator.opened.get() or await stack.enter_async_context(make().holding())
        run.credentials = await load_credentials(run.settings)
        try:
            async with showing_progress(run.progress):
                yield run, notes
        except PagemillError as error:
            run.error = error
            with suppress(PagemillError):  # the first cause is the one to report
                await aggregate(run)
            raise
        await aggregate(run)


@task(cache_policy=NO_CACHE, persist_result=False)
async def discover(run: Coordinator, inputs: Sequence[str]) -> None:
    """Account for every input, and find those that need work."""
    await run.discover(inputs)
    await run.plan()


@task(cache_policy=NO_CACHE, persist_result=False)
async def find_troubled(run: Coordinator, suspect: bool) -> None:
    """Find the documents with failed, fallback or suspect pages."""
    await run.plan_retry(suspect=suspect)


@task(cache_policy=NO_CACHE, persist_result=False)
async def aggregate(run: Coordinator) -> None:
    """Write the Dolma shards, documents.parquet, pages.parquet and the report."""
    await publish_summary(run, await run.finish())
