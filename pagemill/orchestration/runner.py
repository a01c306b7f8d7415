"""Runs a flow from ordinary code: finds a Prefect server, and outlasts its loss.

The flow gets a thread and an event loop of its own. That leaves the caller's thread free for
signals and a progress display, and works where a loop is running already, as in a notebook.
"""

import asyncio
import contextvars
import gc
import json
import logging
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from pagemill.common import clock
from pagemill.config.credentials import Credentials
from pagemill.errors import SetupError
from pagemill.orchestration.server.connection import Connection, connect
from pagemill.pipeline import caller
from pagemill.pipeline.usage import check_conversion, check_retry
from pagemill.settings import Settings
from pagemill.workspace.summary import Summary

if TYPE_CHECKING:
    from prefect.context import FlowRunContext, TaskRunContext

log = logging.getLogger(__name__)

_FRUITLESS_FLOW_RUNS = 5
_STOP_SECONDS = 10
_MOST_INPUT_BYTES = 100_000  # Prefect refuses parameters of more than 512 KiB


class Job:
    """One call of a flow. Wrong usage is refused when it is made, before a server is started."""

    def __init__(
        self, flow: str, parameters: dict[str, object], settings: Settings, given: caller.Caller
    ) -> None:
        self.settings, self.caller = settings, given
        self._flow, self._parameters = flow, parameters
        self._outcome: Future[Summary] = Future()
        self._cancel: Callable[[], object] = lambda: None
        self._is_interrupted = False

    @classmethod
    def convert(
        cls, workspace: str, pdfs: Sequence[str], settings: Settings, secrets: Credentials
    ) -> "Job":
        url = check_conversion(workspace, pdfs, settings).url
        fit = len(json.dumps(pdfs)) < _MOST_INPUT_BYTES and all(map(str.isprintable, pdfs))
        named, more = (list(pdfs), ()) if fit else ([], pdfs)
        parameters = {"workspace": url, "pdfs": named, "settings": settings}
        return cls("convert", parameters, settings, caller.Caller(secrets, more))

    @classmethod
    def retry(
        cls,
        workspace: str,
        changes: Settings,
        secrets: Credentials,
        *,
        suspect: bool,
        outdated: bool,
    ) -> "Job":
        store, settings = check_retry(workspace, changes, suspect=suspect, outdated=outdated)
        parameters = {"suspect": suspect, "outdated": outdated, "settings": changes}
        return cls(
            "retry", {"workspace": store.url, **parameters}, settings, caller.Caller(secrets)
        )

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
            self._is_interrupted = True
            with suppress(RuntimeError):  # the loop has just closed
                self._cancel()
            while not self.has_ended(_STOP_SECONDS) and self.caller.progress.is_wrapping_up:
                log.warning("Still bringing the tables up to date. Interrupt again to skip that.")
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
        caller.current.set(self.caller)
        connection = _of_calling_flow() or connect()
        if not _calling_flow():
            connection.announce()
        with connection.in_use():
            await asyncio.to_thread(_import_flows)  # while the server starts
            await asyncio.to_thread(connection.wait)
            return await self._outlast_prefect(connection)

    async def _outlast_prefect(self, connection: Connection) -> Summary:
        """If Prefect loses the flow run, a new one continues from the checkpoints."""
        from pagemill.orchestration.quotes import PREFECT_FAILURES

        flow = getattr(import_module(f"pagemill.flows.{self._flow}"), self._flow)
        given, fruitless = self.caller, 0
        while True:
            done = given.progress.pages_done
            try:
                await flow(**self._parameters)
            except PREFECT_FAILURES as failure:  # also the Failed state, if every input fails
                if not given.summary and not given.error:
                    if self._is_interrupted:  # the failure took the place of the cancellation
                        raise asyncio.CancelledError from failure
                    fruitless = 0 if given.progress.pages_done > done else fruitless + 1
                    if fruitless == _FRUITLESS_FLOW_RUNS:
                        raise SetupError(
                            f"The Prefect server keeps failing: {failure}"
                        ) from failure
                    log.warning("Prefect lost track of the run. Going on in a new flow run.")
                    await asyncio.sleep(fruitless)
                    await self._await_return(connection)
                    continue
            except Exception:
                if not given.error:
                    raise
            if given.error:
                raise given.error
            assert given.summary
            return given.summary

    async def _await_return(self, connection: Connection) -> None:
        deadline = clock.now() + self.settings.max_server_ready_timeout
        while True:
            try:
                return await asyncio.to_thread(connection.wait)
            except SetupError:
                if clock.now() > deadline:
                    raise
                await asyncio.sleep(2)


def _of_calling_flow() -> Connection | None:
    """A subflow must join its parent, even on a temporary server that no setting names."""
    if not (calling := _calling_flow()):
        return None
    from prefect.settings import get_current_settings

    if get_current_settings().api.url:
        return None
    return Connection(str(calling.client.api_url).rstrip("/"))


def _calling_flow() -> "FlowRunContext | TaskRunContext | None":
    if "prefect" not in sys.modules:
        return None
    from prefect.context import FlowRunContext, TaskRunContext

    return FlowRunContext.get() or TaskRunContext.get()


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
