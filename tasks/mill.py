"""A process's machinery, tied to Prefect: its journal, its slots and its page task."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from prefect.runtime import flow_run

from pagemill.running.converter import Converter
from pagemill.running.machinery import machinery
from pagemill.running.reporting import reporting
from pagemill.running.run import Run
from pagemill.settings import OutputSettings, Settings
from pagemill.tasks.infer_page import with_slots
from pagemill.tasks.journal import Journal, journal
from pagemill.tasks.logs import forward_logs
from pagemill.tasks.secrets import load_credentials
from pagemill.tasks.slots import gpu_slots
from pagemill.workspace import version
from pagemill.workspace.manifests import Manifest, read_manifest
from pagemill.workspace.permits import PermittedStore

log = logging.getLogger(__name__)


@dataclass
class Mill:
    run: Run
    journal: Journal
    converter: Converter
    hungry: asyncio.Event = field(default_factory=asyncio.Event)  # no batch has a document left


_current: ContextVar[Mill | None] = ContextVar("mill", default=None)


@asynccontextmanager
async def open_mill(run: Run, notes: Journal) -> AsyncIterator[Mill]:
    """Batches that are started inside this block share it."""
    async with AsyncExitStack() as stack:
        if run.recipe.model:
            slots = await stack.enter_async_context(gpu_slots(run.settings, notes, log.info))
            parts = machinery(run, notes.spool, slots=slots, infer=with_slots(slots, run.settings))
        else:
            parts = machinery(run, notes.spool)
        mill = Mill(run, notes, await stack.enter_async_context(parts))
        stack.callback(_current.reset, _current.set(mill))
        yield mill


@asynccontextmanager
async def open_batch(
    workspace: str, name: str, access: OutputSettings
) -> AsyncIterator[tuple[Mill, Manifest]]:
    """The coordinator's mill if the batch runs in its process, and else one of its own."""
    if mill := _current.get():
        manifest = await asyncio.to_thread(read_manifest, mill.run.store, name)
        with noted(mill.journal):
            yield mill, manifest
        return
    forward_logs()
    store = PermittedStore(workspace, access, name)
    await asyncio.to_thread(version.require_workspace, store)
    await asyncio.to_thread(store.confirm)
    manifest = await asyncio.to_thread(read_manifest, store, name)
    # The coordinator has set the limit. If each batch did, it would undo a live change.
    settings = Settings.restored(manifest.settings | {"gpu_limit": None})
    run = Run(store, settings)
    run.number, run.recipe = manifest.run, manifest.recipe
    async with reporting(store, run.progress), journal() as notes:
        run.credentials = await load_credentials(settings)
        with noted(notes):
            async with open_mill(run, notes) as mill:
                yield mill, manifest


@contextmanager
def noted(notes: Journal) -> Iterator[None]:
    """If this process dies inside the block, the next one marks its flow run as crashed."""
    id = str(flow_run.id)
    notes.flow_run(id)
    try:
        yield
    finally:
        notes.flow_run_ended(id)
