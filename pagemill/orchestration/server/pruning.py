"""Keeps the local server's history bounded, also in the middle of a run that lasts for days.

Prefect's own vacuum deletes only finished top-level runs, and only by age. SQLite reuses the
space that is freed here, so the file stops growing.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.filters import FlowFilter, FlowRunFilter
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectNotFound

from pagemill.orchestration.labels import IDLE, WATCHED

FINISHED = {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}}
_TICKS = {"tags": {"all_": [WATCHED, "auto-scheduled"]}}
_IDLE = {"tags": {"all_": [WATCHED, IDLE]}}
_SKIPPED = {**_TICKS, "state": {"type": {"any_": ["CANCELLED"]}}}  # the last was still at work
_LATE = {**_TICKS, "state": {"name": {"any_": ["Late"]}}}  # no worker is running


@dataclass(frozen=True)
class Retention:
    batches: int = 5
    runs: int = 200  # of each deployment, so that a busy schedule pushes out no other run
    idle_ticks: int = 12  # and as many skipped ones, so that they push out no tick that did work
    late_ticks: int = 1  # one does the work of all
    grace: timedelta = timedelta(minutes=1)  # time for a coordinator to read how its batch ended


async def prune(client: PrefectClient, keep: Retention) -> None:
    """Deleting a flow run also deletes its task runs and logs."""
    cutoff = datetime.now(UTC) - keep.grace

    async def keep_newest(
        count: int,
        runs: Mapping[str, object],
        flow: str | None = None,
        sort: FlowRunSort = FlowRunSort.END_TIME_DESC,
    ) -> None:
        while older := await client.read_flow_runs(
            flow_filter=FlowFilter.model_validate({"name": {"any_": [flow]}}) if flow else None,
            flow_run_filter=FlowRunFilter.model_validate({**FINISHED, **runs}),
            sort=sort,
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
        its_runs = {**top_level, "deployment_id": {"any_": [deployment.id]}}
        ticks = (keep.idle_ticks, _IDLE), (keep.idle_ticks, _SKIPPED), (keep.late_ticks, _LATE)
        for count, kind in ticks if deployment.schedules else ():
            await keep_newest(count, its_runs | kind, sort=FlowRunSort.EXPECTED_START_TIME_DESC)
        await keep_newest(keep.runs, its_runs)
