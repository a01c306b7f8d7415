"""A run's first task, which plans it."""

import asyncio
from collections.abc import Sequence

from prefect import task
from prefect.cache_policies import NO_CACHE

from pagemill.orchestration.quotes import quotes_withheld
from pagemill.pipeline.coordinator import Coordinator
from pagemill.pipeline.planning import Plan, plan_conversion, plan_retry


@task(cache_policy=NO_CACHE, persist_result=False)
async def discover(run: Coordinator, inputs: Sequence[str]) -> Plan:
    """Account for every input, and find those that need work."""
    with quotes_withheld():
        named = await asyncio.to_thread(run.discover, inputs)
        return await plan_conversion(run, named)


@task(cache_policy=NO_CACHE, persist_result=False)
async def find_troubled(run: Coordinator, suspect: bool, outdated: bool) -> Plan:
    """Find the documents with failed, fallback, suspect or outdated pages."""
    with quotes_withheld():
        return await plan_retry(run, suspect=suspect, outdated=outdated)
