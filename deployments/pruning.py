"""Keeps the local server's history bounded, also in the middle of a run that lasts for days.

Prefect's own vacuum deletes only finished top-level runs, and only by age. SQLite reuses the
space that is freed here, so the file stops growing.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.filters import FlowFilter, FlowRunFilter
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectNotFound

FINISHED = {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}}


@dataclass(frozen=True)
class Retention:
    batches: int = 5
    runs: int = 200  # of each deployment, so that a busy schedule pushes out no other run
    grace: timedelta = timedelta(minutes=1)  # time for a coordinator to read how its batch ended


async def prune(client: PrefectClient, keep: Retention) -> None:
    """Deleting a flow run also deletes its task runs and logs."""
    cutoff = datetime.now(UTC) - keep.grace

    async def keep_newest(count: int, runs: dict[str, object], flow: str | None = None) -> None:
        while older := await client.read_flow_runs(
            flow_filter=FlowFilter.model_validate({"name": {"any_": [flow]}}) if flow else None,
            flow_run_filter=FlowRunFilter.model_validate(FINISHED | runs),
            sort=FlowRunSort.END_TIME_DESC,
            offset=count,
        ):
            expired = [run for run in older if run.state and run.state.timestamp < cutoff]
            if not expired:
                return
            for run in expired:
                with suppress(ObjectNotFound):
                    await client.delete_flow_run(run.id)

    await keep_newest(keep.batches, {}, flow="batch")
    top_level = {"parent_task_run_id": {"is_null_": True}}
    await keep_newest(keep.runs, {**top_level, "deployment_id": {"is_null_": True}})
    for deployment in await client.read_deployments():
        await keep_newest(keep.runs, {**top_level, "deployment_id": {"any_": [deployment.id]}})
