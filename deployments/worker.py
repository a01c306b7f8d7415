"""Runs a work pool's deployment runs on this machine, each in a process of its own."""

import asyncio
import logging
import os
import shlex
import signal
import socket
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path

import anyio
import anyio.abc
import httpx
from prefect.client.orchestration import PrefectClient, get_client
from prefect.client.schemas.objects import FlowRun
from prefect.workers.process import ProcessJobConfiguration, ProcessWorker, ProcessWorkerResult

from pagemill.deployments.provision import BATCHES, RUNS, batch_deployment, read_deployment

logger = logging.getLogger(__name__)

# One batch already uses every core; a second keeps the GPU full while the first drains.
CAPACITY = {RUNS: 4, BATCHES: 2}
CHECK_SECONDS = 20


class Worker(ProcessWorker):
    """Prefect's process worker, with other defaults, that reports a crash only once."""

    @classmethod
    def __dispatch_key__(cls) -> None:
        return None  # it does not replace the stock worker in Prefect's registry

    async def run(
        self,
        flow_run: FlowRun,
        configuration: ProcessJobConfiguration,
        task_status: anyio.abc.TaskStatus[int] | None = None,
    ) -> ProcessWorkerResult:
        # The default is a temporary folder, which would take a relative workspace with it.
        configuration.working_dir = configuration.working_dir or Path.cwd()
        if not configuration._command_configured:
            # The code is installed: this spares a second interpreter that would look for it.
            configuration.command = shlex.join([sys.executable, "-P", "-m", "prefect.engine"])
            configuration._command_configured = True
        result = await super().run(flow_run, configuration, task_status)
        # The crash is reported by now. A second report would hit the run that is resuming.
        return ProcessWorkerResult(identifier=result.identifier, status_code=0)


async def work(
    pool: str, set_up: Callable[[PrefectClient], Awaitable[None]], say: Callable[[str], None]
) -> None:
    """Sets up, and works until SIGINT or SIGTERM. Runs in progress end, to be resumed later."""
    async with get_client() as client:
        await set_up(client)
        async with anyio.create_task_group() as group:
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, group.cancel_scope.cancel)
            for queue, limit in CAPACITY.items():
                name = f"{socket.gethostname()} {os.getpid()} {queue}"
                worker = Worker(pool, [queue], name, prefetch_seconds=0, limit=limit)
                group.start_soon(worker.start, False, False, logger.debug)
            say(f"Waiting for runs from the work pool {pool}. Ctrl-C stops.")
            while True:
                await anyio.sleep(CHECK_SECONDS)
                try:
                    if not await read_deployment(client, batch_deployment(pool)):
                        say("The Prefect server has lost its deployments. Setting up again.")
                        await set_up(client)
                except httpx.HTTPError as error:
                    logger.warning("The Prefect server does not answer: %s", error)
