"""Runs a work pool's deployment runs on this machine, each in a process of its own."""

import asyncio
import logging
import os
import random
import shlex
import signal
import socket
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import anyio
import anyio.abc
import httpx
from prefect.client.orchestration import PrefectClient, get_client
from prefect.client.schemas.objects import FlowRun, State
from prefect.events import emit_event
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound
from prefect.states import Scheduled
from prefect.workers.process import ProcessJobConfiguration, ProcessWorker, ProcessWorkerResult

from pagemill.deployments.provision import BATCHES, RUNS, batch_deployment, read_deployment
from pagemill.errors import SetupError, UsageError
from pagemill.orchestration.naming import RESUMABLE

logger = logging.getLogger(__name__)

SetUp = Callable[[PrefectClient], Awaitable[str]]  # gives the work pool's name

# One batch already uses every core; a second keeps the GPU full while the first drains.
CAPACITY = {RUNS: 4, BATCHES: 2}
CHECK_SECONDS = 20
STOP_SECONDS = 15
SET_UP_TRIES = 6


class JobConfiguration(ProcessJobConfiguration):
    def prepare_for_flow_run(self, *args: Any, **kwargs: Any) -> None:
        # The default is a temporary folder, and a relative workspace would be deleted with it.
        self.working_dir = self.working_dir or Path.cwd()
        # The code is installed: naming the command spares a second interpreter that looks for it.
        self.command = self.command or shlex.join([sys.executable, "-P", "-m", "prefect.engine"])
        super().prepare_for_flow_run(*args, **kwargs)


class Worker(ProcessWorker):
    """Prefect's process worker, with other defaults, that reports a crash only once."""

    job_configuration = JobConfiguration

    def __init__(self, pool: str, queue: str) -> None:
        name = f"{socket.gethostname()} {os.getpid()} {queue}"
        super().__init__(pool, [queue], name, prefetch_seconds=0, limit=CAPACITY[queue])
        self._processes: set[int] = set()
        self._stopping = False

    @classmethod
    def __dispatch_key__(cls) -> str:
        return "pagemill-process"  # so as not to replace the stock worker in Prefect's registry

    async def run(
        self,
        flow_run: FlowRun,
        configuration: ProcessJobConfiguration,
        task_status: anyio.abc.TaskStatus[int] | None = None,
    ) -> ProcessWorkerResult:
        with suppress(httpx.HTTPError):
            await self._announce_tick(flow_run)
        start = _Start(task_status, self._processes)
        try:
            result = await super().run(flow_run, configuration, start)
        finally:
            self._processes.discard(start.pid)
        if self._stopping:
            await self._hand_back(flow_run)
        # The crash is reported by now. A second report would hit the run that is resuming.
        return ProcessWorkerResult(identifier=result.identifier, status_code=0)

    async def _announce_tick(self, flow_run: FlowRun) -> None:
        """Emits the event for a tick's first state, which Prefect's scheduler leaves out.

        If that state is under 5 minutes old, as after any change to a schedule, the server holds
        back all the run's later events from automations until it comes, for up to 15 minutes.
        """
        if not flow_run.auto_scheduled or flow_run.state_name not in ("Scheduled", "Late"):
            return
        states = await self.client.read_flow_run_states(flow_run.id)
        first = min(states, key=lambda state: state.timestamp)
        resource = {"prefect.resource.id": f"prefect.flow-run.{flow_run.id}"}
        emit_event("pagemill.tick.taken", resource, id=first.id)

    async def _hand_back(self, taken: FlowRun) -> None:
        """No automation resumes a run that crashed before it ran, lest a broken one loop."""
        with suppress(httpx.HTTPError, ObjectNotFound):
            run = await self.client.read_flow_run(taken.id)
            never_ran = run.run_count == taken.run_count
            if never_ran and run.state and run.state.is_crashed() and RESUMABLE in run.tags:
                message = "Its worker stopped as it was starting. It waits for the next."
                state: State[None] = Scheduled(name="Resuming", message=message)
                await self.client.set_flow_run_state(run.id, state, force=True)

    async def get_and_submit_flow_runs(self) -> list[FlowRun]:
        return [] if self._stopping else await super().get_and_submit_flow_runs()

    async def shut_down(self, cause: int) -> None:
        """Lets runs free their slots and report, where cancelling the worker would kill them."""
        self._stopping = True
        signalled: set[int] = set()
        # Ctrl-C reaches the runs too, and a second signal would cut their clean-up short.
        signal_at = anyio.current_time() + (STOP_SECONDS / 2 if cause == signal.SIGINT else 0)
        with anyio.move_on_after(STOP_SECONDS):
            while self.is_setup and self.limiter.borrowed_tokens:
                for pid in self._processes - signalled if anyio.current_time() >= signal_at else ():
                    signalled.add(pid)
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGTERM)
                await anyio.sleep(0.1)


@dataclass
class _Start:
    """A task status that also records the id of the run's process."""

    listener: anyio.abc.TaskStatus[int] | None
    processes: set[int]
    pid: int = 0

    def started(self, value: int | None = None) -> None:
        if value:
            self.pid = value
            self.processes.add(value)
        if self.listener:
            self.listener.started(self.pid)


async def work(set_up: SetUp, say: Callable[[str], None]) -> None:
    """Sets up, and works until SIGINT or SIGTERM. Runs in progress end, to be resumed later."""
    async with get_client() as client:
        pool = await set_up_with_retries(client, set_up)
        signals: asyncio.Queue[int] = asyncio.Queue()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, signals.put_nowait, number)
        workers = [Worker(pool, queue) for queue in CAPACITY]
        async with anyio.create_task_group() as group:
            for worker in workers:
                group.start_soon(partial(worker.start, printer=logger.debug))
            group.start_soon(_keep_set_up, client, pool, set_up, say)
            say(f"Waiting for runs from the work pool {pool}. Ctrl-C stops.")
            cause = await signals.get()
            await asyncio.gather(*(worker.shut_down(cause) for worker in workers))
            group.cancel_scope.cancel()


async def set_up_with_retries(client: PrefectClient, set_up: SetUp) -> str:
    """Workers that start together create and delete the same things, so their calls can fail."""
    tries_left = SET_UP_TRIES
    while True:
        try:
            return await set_up(client)
        except (httpx.HTTPStatusError, ObjectAlreadyExists, ObjectNotFound) as error:
            tries_left -= 1
            if not tries_left:
                raise SetupError(f"The Prefect server refuses the set-up: {error!r}") from error
            await anyio.sleep(random.uniform(0.1, 1))


async def _keep_set_up(
    client: PrefectClient, pool: str, set_up: SetUp, say: Callable[[str], None]
) -> None:
    complete = True
    while True:
        await anyio.sleep(CHECK_SECONDS)
        try:
            if not complete or not await read_deployment(client, batch_deployment(pool)):
                say("The Prefect server has lost its deployments. Setting up again.")
                complete = False
                await set_up_with_retries(client, set_up)
                complete = True
        except (httpx.HTTPError, SetupError) as error:
            logger.warning("The Prefect server does not answer: %s", error)
        except UsageError as error:  # the block for alerts, which comes last, was lost as well
            logger.warning("No alert is sent until `serve` is started again. %s", error)
            complete = True
