"""Runs a flow from ordinary code: finds a Prefect server, prepares meanwhile, outlasts its loss.

The flow gets a thread and an event loop of its own. That leaves the caller's thread free for
signals and a progress display, and works where a loop is running already, as in a notebook.
"""

import asyncio
import contextvars
import gc
import logging
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from importlib import import_module

from pagemill import credentials
from pagemill.credentials import Credentials
from pagemill.deployments.local_server import Connection, connect
from pagemill.errors import SetupError
from pagemill.running import coordinator
from pagemill.running.coordinator import Coordinator
from pagemill.workspace.summary import Summary

log = logging.getLogger(__name__)

_FRUITLESS_FLOW_RUNS = 5
_STOP_SECONDS = 10


class Job:
    """A conversion of `inputs`, or a retry if `suspect` is not None."""

    def __init__(
        self,
        run: Coordinator,
        secrets: Credentials,
        *,
        inputs: Sequence[str] = (),
        suspect: bool | None = None,
    ) -> None:
        self.run = run
        self._secrets, self._inputs, self._suspect = secrets, inputs, suspect
        self._outcome: Future[Summary] = Future()
        self._cancel: Callable[[], object] = lambda: None

    def wait(self, meanwhile: Callable[[], None] = lambda: None) -> Summary:
        """Do the job, calling `meanwhile` a few times a second. An interrupt stops it cleanly."""
        thread = threading.Thread(
            target=contextvars.copy_context().run, args=(self._work,), name="pagemill", daemon=True
        )
        thread.start()
        try:
            while not self.has_ended(0.2):
                meanwhile()
        except BaseException:
            with suppress(RuntimeError):  # the loop has just closed
                self._cancel()
            self.has_ended(_STOP_SECONDS)
            raise
        return self._outcome.result()

    def has_ended(self, within: float) -> bool:
        with suppress(TimeoutError):
            self._outcome.exception(within)
        return self._outcome.done()

    def _work(self) -> None:
        try:
            self._outcome.set_result(asyncio.run(self._main()))
        except BaseException as error:
            self._outcome.set_exception(error)

    async def _main(self) -> Summary:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task
        self._cancel = lambda: loop.call_soon_threadsafe(task.cancel)
        connection = _of_calling_flow() or connect()
        with connection.in_use():
            async with self.run.holding():
                if self._suspect is None:
                    await self.run.discover(self._inputs)
                await asyncio.to_thread(_import_flows)
                coordinator.opened.set(self.run)
                credentials.given.set(self._secrets)
                return await self._outlast_prefect(connection)

    async def _outlast_prefect(self, connection: Connection) -> Summary:
        """If Prefect loses the flow run, a new one continues from the checkpoints."""
        from pagemill.flows.batch import PREFECT_FAILURES

        fruitless = 0
        await asyncio.to_thread(connection.wait)
        while True:
            done = self.run.progress.pages_done
            try:
                await self._flow()
            except PREFECT_FAILURES as failure:
                if not self.run.summary and not self.run.error:
                    fruitless = 0 if self.run.progress.pages_done > done else fruitless + 1
                    if fruitless == _FRUITLESS_FLOW_RUNS:
                        raise SetupError(
                            f"The Prefect server keeps failing: {failure}"
                        ) from failure
                    log.warning("Prefect lost track of the run. Going on in a new flow run.")
                    await asyncio.sleep(fruitless)
                    await self._await_return(connection)
                    continue
            if self.run.error:
                raise self.run.error
            assert self.run.summary
            return self.run.summary

    async def _await_return(self, connection: Connection) -> None:
        deadline = time.monotonic() + self.run.settings.max_server_ready_timeout
        while True:
            try:
                return await asyncio.to_thread(connection.wait)
            except SetupError:
                if time.monotonic() > deadline:
                    raise
                await asyncio.sleep(2)

    def _flow(self) -> Awaitable[object]:
        from pagemill.flows.convert import convert
        from pagemill.flows.retry import retry

        workspace, settings = self.run.store.url, self.run.settings
        if self._suspect is None:  # the workspace lists the inputs by now, however many they are
            return convert(workspace, settings=settings)
        return retry(workspace, self._suspect, settings)


def _of_calling_flow() -> Connection | None:
    """A subflow must join its parent, even on a temporary server that no setting names."""
    if "prefect" not in sys.modules:
        return None
    from prefect.context import FlowRunContext, TaskRunContext
    from prefect.settings import get_current_settings

    caller = FlowRunContext.get() or TaskRunContext.get()
    if caller is None or get_current_settings().api.url:
        return None
    return Connection(str(caller.client.api_url).rstrip("/"))


def _import_flows() -> None:
    """Collecting garbage among Prefect's million long-lived objects would add a second."""
    if "prefect" in sys.modules or not gc.isenabled():
        return
    gc.disable()
    try:
        import_module("pagemill.flows.convert")
    finally:
        gc.freeze()
        gc.enable()
