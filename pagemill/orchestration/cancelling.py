"""A deployment's run that ends as Cancelled: by an operator, or to give way to an earlier tick."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from prefect.client.schemas.sorting import FlowRunSort

from pagemill.common.concurrency import in_background
from pagemill.orchestration import cloud, origin
from pagemill.orchestration.artifacts import UNREACHABLE
from pagemill.workspace.lock import WorkspaceLock
from pagemill.workspace.store import Store

_POLL_SECONDS = 3
_CANCELLED = "Flow run was cancelled."


class RunCancelled(Exception):
    """Its message is that of the run's state."""


async def give_way(store: Store) -> None:
    """A tick need not wait for one of its own schedule, as the next finds the same files.

    It does wait for any other run on its workspace, and so does a tick that is run again.
    """
    flow_run, _ = origin.this_run()
    if origin.current.get() is not origin.Origin.SCHEDULE or flow_run.run_count > 1:
        return
    first = await origin.first_tick(["RUNNING"], FlowRunSort.START_TIME_ASC)
    if not first or first.id == flow_run.id:
        return
    # Without the automations, a tick that was killed stays Running. Its lock does not stay.
    if await asyncio.to_thread(WorkspaceLock(store).holder):
        raise RunCancelled("An earlier tick of this schedule is still at work.")


async def stay_cancelled() -> None:
    """A run that crashes while it is being cancelled is resumed like any other."""
    flow_run, client = origin.this_run()
    states = await client.read_flow_run_states(flow_run.id)
    for state in sorted(states, key=lambda state: state.timestamp, reverse=True):
        if state.is_cancelling():
            raise RunCancelled(_CANCELLED)
        if state.is_final() and not state.is_crashed():  # so an operator has asked for it again
            return


@asynccontextmanager
async def until_cancelled() -> AsyncIterator[None]:
    """Cancel is passed on only by the worker that started the run, which the run may outlive."""
    loops = [_watch_state()] if origin.current.get().is_deployed else []
    async with in_background(*loops):
        yield


async def _watch_state() -> None:
    flow_run, client = origin.this_run()
    while True:
        await asyncio.sleep(cloud.pause(_POLL_SECONDS))
        with suppress(*UNREACHABLE):
            state = (await client.read_flow_run(flow_run.id)).state
            if state and (state.is_cancelling() or state.is_cancelled()):
                await asyncio.sleep(_POLL_SECONDS)  # a worker that is alive goes first
                raise RunCancelled(_CANCELLED)
