"""Hands a run's batches to the workers of a Prefect work pool, and replaces those that are lost.

Prefect queues a batch and starts it. Whether it is alive and how far it has come is read from
the workspace, so workers finish their batches through an outage of the Prefect server.
"""

import asyncio
import hashlib
import logging
import math
import shlex
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import anyio
import httpx
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.filters import FlowRunFilter, WorkerFilter
from prefect.client.schemas.objects import State, StateType
from prefect.client.schemas.sorting import FlowRunSort
from prefect.deployments import arun_deployment
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled, Crashed

from pagemill.common import clock
from pagemill.common.messages import plural
from pagemill.errors import PagemillError, SetupError
from pagemill.orchestration import cloud
from pagemill.orchestration.naming import batch_name
from pagemill.orchestration.slots.lifecycle import ensure_limit
from pagemill.orchestration.slots.limit import client_without_retries
from pagemill.pipeline.delegation import RemoteBatch, Stage, originals_and_copies, total_traffic
from pagemill.pipeline.planning import Backlog, Plan
from pagemill.pipeline.run import Run
from pagemill.settings import OutputSettings
from pagemill.workspace import batches
from pagemill.workspace.ledger import Entry

log = logging.getLogger(__name__)


_BATCHES_PER_WORKER = 2
_COUNT_WORKERS_SECONDS = 10
_MAX_LOSSES_WITHOUT_PROGRESS = 5
_CANCEL_SECONDS = 5

KEPT_BATCHES = 50
_LIST_LIMIT = 200  # the most that Prefect lists at once
_STAGES: dict[StateType | None, Stage] = {
    StateType.SCHEDULED: "queued",
    StateType.PENDING: "taken",
    StateType.RUNNING: "taken",
    StateType.FAILED: "failed",
}


async def map_on_work_pool(run: Run, plan: Plan) -> None:
    """However this ends, no batch of the run stays permitted."""
    assert run.settings.work_pool
    if plan.recipe.model:
        await ensure_limit(run.settings)
    async with client_without_retries() as client:
        pool = WorkPool(client, run.settings.work_pool, run)
        dispatcher = _Dispatcher(run, Backlog(run, plan), pool)
        run.progress.traffic = lambda: total_traffic(dispatcher.batches.copy())
        with suppress(httpx.HTTPError):
            await pool.cancel_queued()
        try:
            for entries in originals_and_copies(plan.entries):
                await dispatcher.convert(entries)
        except BaseException as error:
            run.store.stop_waiting()
            with anyio.move_on_after(_CANCEL_SECONDS, shield=True):
                await dispatcher.cancel()
            if isinstance(error, Exception):  # workers must stop writing before the next step
                with suppress(PagemillError):
                    await asyncio.to_thread(batches.recall, run.store)
                    await asyncio.to_thread(run.ledger.refresh)
            raise
    await asyncio.to_thread(run.ledger.refresh)


class _Dispatcher:
    def __init__(self, run: Run, backlog: Backlog, pool: "WorkPool") -> None:
        self.batches: list[RemoteBatch] = []
        self._run, self._backlog, self._pool = run, backlog, pool
        self._losses: Counter[str] = Counter()
        self._workers, self._counted_at = 0, float("-inf")
        self._next_exchange = self._refused_until = float("-inf")
        self._blocker = ""  # what keeps batches from starting
        self._stalled_since: float | None = None
        self._last_warning = ""

    async def convert(self, entries: list[Entry]) -> None:
        run, last_read = self._run, clock.now()
        self._backlog.entries.clear()
        self._backlog.entries.extend(entries)
        while self._backlog.entries or self.batches:
            await self._exchange_with_prefect(len(entries))
            await asyncio.sleep(batches.HEARTBEAT_SECONDS)
            reads = (self._read_heartbeat(batch) for batch in self.batches)
            heartbeats, now = await asyncio.gather(*reads), clock.now()
            for batch, heartbeat in zip(self.batches, heartbeats, strict=True):
                batch.update(heartbeat, now - last_read, run.progress)
            last_read = now
            for batch in self.batches.copy():
                await self._act_on_verdict(batch)
            self._check_for_a_stall(now)

    async def cancel(self) -> None:
        names = [batch.manifest.name for batch in self.batches]
        with suppress(PagemillError):
            await asyncio.to_thread(batches.revoke, self._run.store, *names)
        with suppress(httpx.HTTPError):
            await self._pool.cancel_queued()

    async def _read_heartbeat(self, batch: RemoteBatch) -> batches.Heartbeat | None:
        return await self._run.store.in_thread(
            batches.read_heartbeat, self._run.store, batch.manifest.name
        )

    async def _exchange_with_prefect(self, documents: int) -> None:
        if clock.now() < self._next_exchange:
            return
        self._next_exchange = clock.now() + cloud.pause(0)
        try:
            if not self._workers or clock.now() - self._counted_at > _COUNT_WORKERS_SECONDS:
                self._workers = await self._pool.workers_online()
                self._counted_at = clock.now()
            await self._pool.follow(self.batches)
            if self._workers:
                await self._hand_out(documents)
        except ObjectNotFound:  # its deployment, which a worker creates again
            self._workers = 0
        except httpx.HTTPError as error:
            if seconds := cloud.retry_after(error):
                self._next_exchange = self._refused_until = clock.now() + seconds
            elif isinstance(error, httpx.HTTPStatusError) and error.response.is_client_error:
                raise  # Prefect may have lost this flow run, and a new one must take over
            self._blocker = cloud.describe_failure(error)
            return
        self._blocker = "" if self._workers else _no_worker(self._pool.name)

    async def _hand_out(self, documents: int) -> None:
        run = self._run
        # A small run gets smaller batches, so that every worker gets some of it.
        most = math.ceil(documents / (_BATCHES_PER_WORKER * self._workers))
        while len(self.batches) < run.settings.workers and (
            manifest := await self._backlog.next_batch(most)
        ):
            self.batches.append(RemoteBatch(manifest, self._most_losses(manifest.entries)))
            await asyncio.to_thread(batches.grant, run.store, manifest.name)
        for batch in self.batches:
            if not batch.flow_run:
                await self._pool.submit(batch)

    async def _act_on_verdict(self, batch: RemoteBatch) -> None:
        verdict = batch.verdict
        if verdict == "wait":
            return
        if verdict == "fatal":
            cause = batch.heartbeat.error or batch.message
            raise SetupError(f"{_title(batch)} failed: {cause}")
        await asyncio.to_thread(batches.discard, self._run.store, batch.manifest.name)
        self.batches.remove(batch)
        if verdict == "lost":
            await self._replace(batch)
        if clock.now() >= self._refused_until:
            with suppress(httpx.HTTPError):
                await self._pool.prune()

    async def _replace(self, batch: RemoteBatch) -> None:
        run = self._run
        with suppress(httpx.HTTPError):
            await self._pool.mark_lost(batch)
        batch.discount_unfinished(run.progress)
        await asyncio.to_thread(run.ledger.refresh)
        left = [entry for entry in batch.manifest.entries if not _has_finished(run, entry)]
        # The ledger and the heartbeat are written at different moments, and the ledger is right.
        missed = len(batch.manifest.entries) - len(left) - batch.heartbeat.documents_done
        run.progress.documents_done += missed
        run.progress.documents_opened += missed
        cause = "It was stopped." if batch.heartbeat.ended else "It went silent."
        if batch.stage != "taken":
            cause = batch.message or cause
        if left and not batch.heartbeat.pages_done:
            self._losses.update(entry.source.location for entry in left)
            if self._most_losses(left) >= _MAX_LOSSES_WITHOUT_PROGRESS:
                raise SetupError(
                    f"{_title(batch)}, which begins with {left[0].name}, was lost "
                    f"{_MAX_LOSSES_WITHOUT_PROGRESS} times without finishing a page. {cause} "
                    "See the log of `pagemill worker`; the same command continues."
                )
        log.warning(
            "%s was lost, with %s left to hand out again. %s",
            _title(batch),
            plural(len(left), "document"),
            cause,
        )
        self._backlog.entries.extendleft(reversed(left))

    def _most_losses(self, entries: list[Entry]) -> int:
        return max(self._losses[entry.source.location] for entry in entries)

    def _check_for_a_stall(self, now: float) -> None:
        if not self._blocker or any(batch.heartbeat.beat for batch in self.batches):
            self._stalled_since, self._last_warning = None, ""
            return
        self._stalled_since = self._stalled_since or now
        timeout = self._run.settings.max_server_ready_timeout
        if now - self._stalled_since >= timeout:
            raise SetupError(f"{self._blocker} The same command then continues.")
        if self._blocker != self._last_warning:
            self._last_warning = self._blocker
            log.warning("%s Waiting for up to %.0f s.", self._blocker, timeout)


def _has_finished(run: Run, entry: Entry) -> bool:
    now = run.ledger.entries[entry.source.location]
    return now.run >= run.number and now.status != "pending"


def _title(batch: RemoteBatch) -> str:
    where = f" on {batch.heartbeat.host}" if batch.heartbeat.host else ""
    return f"Batch {batch.manifest.number}{where}"


def _no_worker(pool: str) -> str:
    return (
        f"The work pool {pool} has no worker online. On each machine, with the same "
        f"PREFECT_API_URL as here, run `pagemill worker --work-pool {shlex.quote(pool)}`."
    )


class WorkPool:
    """The calls to Prefect about one workspace's batches on one work pool."""

    def __init__(self, client: PrefectClient, name: str, run: Run) -> None:
        self.name = name
        self._client, self._run = client, run
        self._deployment = f"batch/{name}"
        self._tag = f"workspace-{hashlib.sha256(run.store.url.encode()).hexdigest()[:12]}"

    async def workers_online(self) -> int:
        try:
            await self._client.read_deployment_by_name(self._deployment)
            online = WorkerFilter.model_validate({"status": {"any_": ["ONLINE"]}})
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
            ids = FlowRunFilter.model_validate({"id": {"any_": [each.flow_run for each in some]}})
            found = await self._client.read_flow_runs(flow_run_filter=ids)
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

    def _in_state(self, state: StateType) -> FlowRunFilter:
        wanted = {"tags": {"all_": [self._tag]}, "state": {"type": {"any_": [state]}}}
        return FlowRunFilter.model_validate(wanted)

    async def cancel_queued(self) -> None:
        """This run's and any earlier run's. One that has started stops without its permit."""
        queued = self._in_state(StateType.SCHEDULED)
        for run in await self._client.read_flow_runs(flow_run_filter=queued):
            state: State[None] = Cancelled(message="Its conversion has stopped.")
            with suppress(ObjectNotFound):
                await self._client.set_flow_run_state(run.id, state, force=True)
