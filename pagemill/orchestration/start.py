"""A flow run's first steps: it learns who started it and what they meant, and takes its workspace.

A deployment's run may instead end as Cancelled: by an operator, or in favour of an earlier tick.
"""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, cast

from prefect.blocks.system import Secret
from prefect.client.schemas.sorting import FlowRunSort

from pagemill.common.concurrency import in_background
from pagemill.config.credentials import Credentials
from pagemill.errors import SetupError, UsageError
from pagemill.orchestration import cloud, form, origin
from pagemill.orchestration.artifacts import UNREACHABLE, delete_artifacts
from pagemill.orchestration.ending import RunCancelled, alert_of_crashes
from pagemill.orchestration.journal import Journal, journal
from pagemill.orchestration.logs import forward_logs
from pagemill.pipeline import caller
from pagemill.pipeline.coordinator import Coordinator
from pagemill.settings import Settings
from pagemill.storage import is_url
from pagemill.workspace.lock import WorkspaceLock
from pagemill.workspace.store import Store

_POLL_SECONDS = 3
_CANCELLED = "Flow run was cancelled."


async def start(**parameters: object) -> form.Parameters:
    """Checks the flow's parameters. A deployment's are tidied, and saved for its page to show."""
    forward_logs()
    started_by = await origin.find_origin()
    origin.current.set(started_by)
    if not started_by.is_deployed:
        return form.checked(parameters)
    flow_run, client = origin.this_run()
    assert flow_run.deployment_id
    values = flow_run.parameters
    if flow_run.run_count > 1:
        await _stay_cancelled()
        await delete_artifacts(client, flow_run.id)
        await alert_of_crashes(values["workspace"])
    if started_by is origin.Origin.SCHEDULE:
        deployment = await client.read_deployment(flow_run.deployment_id)
        values = form.overlaid(deployment.parameters, values)
    values = form.trimmed(values)
    if values != flow_run.parameters:
        await client.update_flow_run(flow_run.id, parameters=values)
    given = form.checked(values)
    if not given.workspace:
        raise UsageError('"workspace" is empty. Enter a folder or an s3:// prefix for the results.')
    _refuse_paths_that_vanish([given.workspace, *given.pdfs])
    return given


def _refuse_paths_that_vanish(paths: list[str]) -> None:
    """Prefect's own worker starts a run in a folder such as /tmp/tmp1a2b3c4dprefect."""
    here, temporary = Path.cwd(), Path(tempfile.gettempdir()).resolve()
    if not any(up.parent == temporary and up.match("tmp*prefect") for up in (here, *here.parents)):
        return
    for path in paths:
        if not is_url(path) and not os.path.isabs(os.path.expanduser(path)):
            raise UsageError(
                f"The relative path {path} lies in a temporary folder that Prefect's worker "
                "deletes after the run. Give an absolute path, or use `pagemill worker`."
            )


@asynccontextmanager
async def hold_workspace(
    store: Store, settings: Settings
) -> AsyncIterator[tuple[Coordinator, Journal]]:
    """What a flow holds from its first task to its last: the workspace, and a crash journal."""
    await _cancel_if_overlapping(store)
    given = caller.get()
    credentials = await load_credentials(settings, given.credentials)
    async with _until_cancelled(), journal() as notes:
        with notes.in_flow_run():
            async with Coordinator(store, settings, credentials, given.progress).holding() as run:
                yield run, notes


async def load_credentials(settings: Settings, given: Credentials) -> Credentials:
    """The caller's secrets come first, then Secret blocks, then the environment."""
    blocks = Credentials.of(
        await load_secret(settings.api_key_block),
        await load_secret(settings.password_block),
        second=await load_secret(settings.second_api_key_block),
    )
    return given | blocks | Credentials.from_environment()


async def load_secret(block: str | None) -> str | None:
    if not block:
        return None
    try:
        secret: Secret[str] = await cast(Any, Secret).aload(block)
        return str(secret.get())
    except ValueError:
        raise SetupError(
            f"Prefect has no Secret block named {block!r}. Create it on the UI's Blocks page."
        ) from None


async def _cancel_if_overlapping(store: Store) -> None:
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


async def _stay_cancelled() -> None:
    """A run that crashes while it is being cancelled is resumed like any other."""
    flow_run, client = origin.this_run()
    states = await client.read_flow_run_states(flow_run.id)
    for state in sorted(states, key=lambda state: state.timestamp, reverse=True):
        if state.is_cancelling():
            raise RunCancelled(_CANCELLED)
        if state.is_final() and not state.is_crashed():  # so an operator has asked for it again
            return


@asynccontextmanager
async def _until_cancelled() -> AsyncIterator[None]:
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
