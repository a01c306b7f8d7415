"""A run's last task, which writes the outputs that span documents."""

import asyncio
from contextlib import suppress

from prefect import task
from prefect.cache_policies import NO_CACHE

from pagemill.errors import PagemillError
from pagemill.orchestration.artifacts import publish_summary
from pagemill.orchestration.ending import announce_changes
from pagemill.orchestration.quotes import quotes_withheld
from pagemill.pipeline import caller
from pagemill.pipeline.coordinator import Coordinator
from pagemill.pipeline.planning import Plan
from pagemill.workspace.summary import Summary


@task(cache_policy=NO_CACHE, persist_result=False)
async def aggregate(run: Coordinator, ending: Plan | PagemillError) -> Summary:
    """Write the Dolma shards, documents.parquet, pages.parquet and the report.

    `ending` is the plan that was carried out, or the error that stopped the run.
    """
    named, error = (ending.named, None) if isinstance(ending, Plan) else (None, ending)
    with quotes_withheld():
        summary = await asyncio.to_thread(run.finish, named, error)
        caller.get().summary = summary
        await announce_changes(run)
    return summary


async def aggregate_despite(error: PagemillError, run: Coordinator, command: list[str]) -> None:
    """What was finished before the error still reaches every output.

    `command` is what would continue the run.
    """
    caller.get().error = whole = error.original or error
    with suppress(PagemillError):  # the first cause is the one to report
        summary = await aggregate(run, whole)
        await publish_summary(run, summary, error, command)
