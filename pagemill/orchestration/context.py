"""Opens a process's RunContext together with its part of the gpu limit."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import ContextVar

from pagemill.common.scratch import scratch_folder
from pagemill.config.credentials import Credentials
from pagemill.config.recipe import Recipe
from pagemill.orchestration.journal import Journal, journal
from pagemill.orchestration.logs import forward_logs
from pagemill.orchestration.slots.lifecycle import gpu_slots
from pagemill.orchestration.slots.manager import SlotManager
from pagemill.orchestration.start import load_credentials
from pagemill.pipeline.context import RunContext, run_context
from pagemill.pipeline.delegation import reporting
from pagemill.pipeline.run import Progress, Run
from pagemill.settings import OutputSettings, Settings
from pagemill.workspace import version
from pagemill.workspace.batches import Manifest, PermittedStore, read_manifest

# A batch is a flow, so its parameters must be JSON. Those in one process find here what they share.
_shared: ContextVar[tuple[RunContext, SlotManager | None, Journal] | None] = ContextVar(
    "shared", default=None
)


@asynccontextmanager
async def open_context(
    run: Run, recipe: Recipe, notes: Journal
) -> AsyncIterator[tuple[RunContext, SlotManager | None]]:
    """Batches that are started inside this block share it."""
    async with AsyncExitStack() as stack:
        slots = None
        if recipe.model:
            slots = await stack.enter_async_context(gpu_slots(run.settings, notes))
        spool = stack.enter_context(scratch_folder(in_home=True))
        context = await stack.enter_async_context(run_context(run, recipe, spool, slots))
        stack.callback(_shared.reset, _shared.set((context, slots, notes)))
        yield context, slots


@asynccontextmanager
async def open_batch(
    workspace: str, name: str, access: OutputSettings
) -> AsyncIterator[tuple[RunContext, SlotManager | None, Manifest]]:
    """The coordinator's context if the batch runs in its process, and else one of its own."""
    if shared := _shared.get():
        context, slots, notes = shared
        manifest = await asyncio.to_thread(read_manifest, context.run.store, name)
        with notes.in_flow_run():
            yield context, slots, manifest
        return
    forward_logs()
    store, progress = PermittedStore(workspace, access, name), Progress()
    await asyncio.to_thread(version.require_workspace, store)
    await asyncio.to_thread(store.confirm)
    manifest = await asyncio.to_thread(read_manifest, store, name)
    # The coordinator has set the limit. If each batch did, it would undo a live change.
    settings = Settings.restored(manifest.settings | {"gpu_limit": None})
    with store.outlasting_outages(settings.max_server_ready_timeout, store.fence):
        async with reporting(store, progress), journal() as notes:
            credentials = await load_credentials(settings, Credentials())
            run = Run(store, settings, credentials, progress, manifest.run)
            with notes.in_flow_run():
                async with open_context(run, manifest.recipe, notes) as (context, slots):
                    yield context, slots, manifest
