"""Hands a run's batches to the workers of a Prefect work pool, and replaces those that are lost.

Prefect queues a batch and starts it. Whether it is alive and how far it has come is read from
the workspace, so workers finish their batches through an outage of the Prefect server.
"""

import asyncio
import logging
import math
import shlex
import time
from collections import Counter
from contextlib import suppress

import anyio
import httpx
from prefect.exceptions import ObjectNotFound

from pagemill.errors import PagemillError, SetupError
from pagemill.running.coordinator import Coordinator
from pagemill.running.delegation import Delegated, originals_and_copies, total_traffic
from pagemill.tasks.slots import ensure_limit
from pagemill.tasks.slots.limit import impatient_client
from pagemill.tasks.work_pool import WorkPool
from pagemill.wording import plural
from pagemill.workspace import permits
from pagemill.workspace.ledger import Entry

log = logging.getLogger(__name__)

_BATCHES_PER_WORKER = 2
_CENSUS_SECONDS = 10
_FRUITLESS_LOSSES = 5
_CANCEL_SECONDS = 5


async def run_remotely(run: Coordinator) -> None:
    """Converts the run's backlog. However this ends, no batch of the run stays permitted."""
    assert run.settings.work_pool
    if run.recipe.model:
        await ensure_limit(run.settings)
    async with impatient_client() as client:
        pool = WorkPool(client, run.settings.work_pool, run)
        dispatcher = _Dispatcher(run, pool)
        run.progress.traffic = lambda: total_traffic(dispatcher.batches.copy())
        with suppress(httpx.HTTPError):
            await pool.cancel_queued()
        try:
            for entries in originals_and_copies(run.backlog):
                await dispatcher.convert(entries)
        except BaseException as error:
            with anyio.move_on_after(_CANCEL_SECONDS, shield=True):
                await dispatcher.call_off()
            if isinstance(error, Exception):  # what is aggregated or resumed next must be still
                with suppress(PagemillError):
                    await asyncio.to_thread(permits.recall, run.store)
                    await asyncio.to_thread(run.ledger.refresh)
            raise
    await asyncio.to_thread(run.ledger.refresh)


class _Dispatcher:
    def __init__(self, run: Coordinator, pool: WorkPool) -> None:
        self.batches: list[Delegated] = []
        self._run, self._pool = run, pool
        self._losses: Counter[str] = Counter()
        self._workers, self._counted = 0, float("-inf")
        self._trouble = ""  # what keeps batches from starting
        self._stalled_since: float | None = None
        self._told = ""

    async def convert(self, entries: list[Entry]) -> None:
        run, heard = self._run, time.monotonic()
        run.backlog.clear()
        run.backlog.extend(entries)
        while run.backlog or self.batches:
            await self._exchange_with_prefect(len(entries))
            await asyncio.sleep(permits.PULSE_SECONDS)
            reads = (self._read_pulse(batch) for batch in self.batches)
            pulses, now = await asyncio.gather(*reads), time.monotonic()
            for batch, pulse in zip(self.batches, pulses, strict=True):
                batch.hear(pulse, now - heard, run.progress)
            heard = now
            for batch in self.batches.copy():
                await self._judge(batch)
            self._check_for_a_stall(now)

    async def call_off(self) -> None:
        names = [batch.manifest.name for batch in self.batches]
        with suppress(PagemillError):
            await asyncio.to_thread(permits.revoke, self._run.store, *names)
        with suppress(httpx.HTTPError):
            await self._pool.cancel_queued()

    async def _read_pulse(self, batch: Delegated) -> permits.Pulse | None:
        return await asyncio.to_thread(permits.read_pulse, self._run.store, batch.manifest.name)

    async def _exchange_with_prefect(self, documents: int) -> None:
        try:
            if not self._workers or time.monotonic() - self._counted > _CENSUS_SECONDS:
                self._workers, self._counted = await self._pool.workers_online(), time.monotonic()
            await self._pool.follow(self.batches)
            if self._workers:
                await self._hand_out(documents)
        except ObjectNotFound:  # its deployment, which a worker creates again
            self._workers = 0
        except httpx.HTTPError as error:
            if isinstance(error, httpx.HTTPStatusError) and error.response.is_client_error:
                raise  # such as for this flow run, lost with the database: a new one goes on
            cause = str(error).partition("\n")[0] or type(error).__name__
            self._trouble = f"The Prefect server fails ({cause})."
            return
        self._trouble = "" if self._workers else _no_worker(self._pool.name)

    async def _hand_out(self, documents: int) -> None:
        run = self._run
        # A small run is cut finer, so that every worker gets some of it.
        most = math.ceil(documents / (_BATCHES_PER_WORKER * self._workers))
        while len(self.batches) < run.settings.workers and (manifest := await run.next_batch(most)):
            self.batches.append(Delegated(manifest, self._most_losses(manifest.entries)))
            await asyncio.to_thread(permits.grant, run.store, manifest.name)
        for batch in self.batches:
            if not batch.flow_run:
                await self._pool.submit(batch)

    async def _judge(self, batch: Delegated) -> None:
        verdict = batch.verdict
        if verdict == "wait":
            return
        if verdict == "fatal":
            cause = batch.pulse.error or batch.message
            raise SetupError(f"{_title(batch)} failed: {cause}")
        await asyncio.to_thread(permits.discard, self._run.store, batch.manifest.name)
        self.batches.remove(batch)
        if verdict == "lost":
            await self._replace(batch)
        with suppress(httpx.HTTPError):
            await self._pool.prune()

    async def _replace(self, batch: Delegated) -> None:
        run = self._run
        with suppress(httpx.HTTPError):
            await self._pool.mark_lost(batch)
        batch.write_off(run.progress)
        await asyncio.to_thread(run.ledger.refresh)
        left = [entry for entry in batch.manifest.entries if not run.has_finished(entry)]
        # The ledger and the pulse are written at different moments, and the ledger is right.
        missed = len(batch.manifest.entries) - len(left) - batch.pulse.documents_done
        run.progress.documents_done += missed
        run.progress.documents_opened += missed
        cause = "It was stopped." if batch.pulse.ended else "It went silent."
        if batch.stage != "taken":
            cause = batch.message or cause
        if left and not batch.pulse.pages_done:
            self._losses.update(entry.source.location for entry in left)
            if self._most_losses(left) >= _FRUITLESS_LOSSES:
                raise SetupError(
                    f"{_title(batch)}, which begins with {left[0].name}, was lost "
                    f"{_FRUITLESS_LOSSES} times without finishing a page. {cause} "
                    "See the log of `pagemill worker`; the same command continues."
                )
        log.warning(
            "%s was lost, with %s left to hand out again. %s",
            _title(batch),
            plural(len(left), "document"),
            cause,
        )
        run.backlog.extendleft(reversed(left))

    def _most_losses(self, entries: list[Entry]) -> int:
        return max(self._losses[entry.source.location] for entry in entries)

    def _check_for_a_stall(self, now: float) -> None:
        if not self._trouble or any(batch.pulse.beat for batch in self.batches):
            self._stalled_since, self._told = None, ""
            return
        self._stalled_since = self._stalled_since or now
        patience = self._run.settings.max_server_ready_timeout
        if now - self._stalled_since >= patience:
            raise SetupError(f"{self._trouble} The same command then continues.")
        if self._trouble != self._told:
            self._told = self._trouble
            log.warning("%s Waiting for up to %.0f s.", self._trouble, patience)


def _title(batch: Delegated) -> str:
    where = f" on {batch.pulse.host}" if batch.pulse.host else ""
    return f"Batch {batch.manifest.number}{where}"


def _no_worker(pool: str) -> str:
    return (
        f"The work pool {pool} has no worker online. On each machine, with the same "
        f"PREFECT_API_URL as here, run `pagemill worker --work-pool {shlex.quote(pool)}`."
    )
