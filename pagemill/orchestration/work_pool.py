"""The calls to Prefect about one workspace's batches on one work pool."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from uuid import UUID

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas import filters
from prefect.client.schemas.objects import State, StateType, WorkerStatus
from prefect.client.schemas.sorting import FlowRunSort
from prefect.deployments import arun_deployment
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled, Crashed

from pagemill.orchestration.naming import batch_name
from pagemill.pipeline.delegation import RemoteBatch, Stage
from pagemill.pipeline.run import Run
from pagemill.settings import OutputSettings

KEPT_BATCHES = 50
_LIST_LIMIT = 200  # the most that Prefect lists at once
_STAGES: dict[StateType | None, Stage] = {
    StateType.SCHEDULED: "queued",
    StateType.PENDING: "taken",
    StateType.RUNNING: "taken",
    StateType.FAILED: "failed",
}


class WorkPool:
    def __init__(self, client: PrefectClient, name: str, run: Run) -> None:
        self.name = name
        self._client, self._run = client, run
        self._deployment = f"batch/{name}"
        self._tag = f"workspace-{hashlib.sha256(run.store.url.encode()).hexdigest()[:12]}"

    async def workers_online(self) -> int:
        try:
            await self._client.read_deployment_by_name(self._deployment)
            online = filters.WorkerFilter(
                status=filters.WorkerFilterStatus(any_=[WorkerStatus.ONLINE])
            )
            workers = await self._client.read_workers_for_work_pool(self.name, online)
        except ObjectNotFound:
            return 0
        # `pagemill worker` shows as two, of which the one for the default queue takes no batches.
        return sum(not worker.name.endswith(" default") for worker in workers)

    async def submit(self, batch: RemoteBatch) -> None:
        manifest, url = batch.manifest, self._run.store.url
        access = self._run.settings.model_dump(
            mode="json", include=set(OutputSettings.model_fields), exclude_defaults=True
        )
        created = await arun_deployment(
            self._deployment,
            self._client,
            parameters={"workspace": url, "manifest": manifest.name, "access": access},
            flow_run_name=batch_name(url, manifest),
            tags=[self._tag],
            # A call whose answer was lost is made again.
            idempotency_key=batch.key,
            timeout=0,
        )
        batch.flow_run = str(created.id)

    async def follow(self, batches: Sequence[RemoteBatch]) -> None:
        """Brings each batch's stage up to date."""
        submitted = [batch for batch in batches if batch.flow_run]
        for start in range(0, len(submitted), _LIST_LIMIT):
            some = submitted[start : start + _LIST_LIMIT]
            ids = filters.FlowRunFilterId(any_=[UUID(batch.flow_run) for batch in some])
            found = await self._client.read_flow_runs(flow_run_filter=filters.FlowRunFilter(id=ids))
            states = {str(run.id): run.state for run in found}
            for batch in some:
                state = states.get(batch.flow_run)
                batch.stage = _STAGES.get(state.type if state else None, "gone")
                batch.message = (state.message or "") if state else "Prefect has lost its flow run."

    async def mark_lost(self, batch: RemoteBatch) -> None:
        if batch.stage == "taken":
            state: State[None] = Crashed(
                message="Its worker went silent. What is left goes to another."
            )
            with suppress(ObjectNotFound):
                await self._client.set_flow_run_state(batch.flow_run, state, force=True)

    async def prune(self) -> None:
        """Deletes this workspace's older completed batches, with the task runs of their pages.

        Prefect's own vacuum waits for the top-level run to end, and that may take weeks.
        """
        old = await self._client.read_flow_runs(
            flow_run_filter=self._in_state(StateType.COMPLETED),
            sort=FlowRunSort.END_TIME_DESC,
            offset=KEPT_BATCHES,
            limit=10,
        )
        for run in old:
            with suppress(ObjectNotFound):
                await self._client.delete_flow_run(run.id)

    def _in_state(self, state: StateType) -> filters.FlowRunFilter:
        return filters.FlowRunFilter(
            tags=filters.FlowRunFilterTags(all_=[self._tag]),
            state=filters.FlowRunFilterState(type=filters.FlowRunFilterStateType(any_=[state])),
        )

    async def cancel_queued(self) -> None:
        """This run's and any earlier run's. One that has started stops without its permit."""
        queued = self._in_state(StateType.SCHEDULED)
        for run in await self._client.read_flow_runs(flow_run_filter=queued):
            state: State[None] = Cancelled(message="Its conversion has stopped.")
            with suppress(ObjectNotFound):
                await self._client.set_flow_run_state(run.id, state, force=True)
