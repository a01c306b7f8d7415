"""Work on a workspace that reads no page, and so needs neither a model nor Prefect."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from pagemill.config.credentials import Credentials
from pagemill.pipeline.coordinator import Coordinator
from pagemill.pipeline.progress import Progress
from pagemill.settings import ExportSettings, Settings
from pagemill.workspace import runs, version
from pagemill.workspace.store import Store

T = TypeVar("T")


def open_run(workspace: str, given: Settings, credentials: Credentials) -> Coordinator:
    """The settings are the last conversion's, or `given`."""
    store = Store(workspace, given)
    version.require_adoptable(store)
    last = runs.last_run(store)
    # The workspace has its own record of its exports, and an engine may be installed elsewhere.
    void = {"engine", "work_pool", *ExportSettings.model_fields}
    saved = {k: v for k, v in (last.settings if last else {}).items() if k not in void}
    settings = Settings.restored(saved | given.saved())
    secrets = credentials | Credentials.from_environment()
    return Coordinator(store, settings, secrets, Progress())


def while_holding(run: Coordinator, work: Callable[[Coordinator], T]) -> T:
    """Takes the lock, after whoever has it."""

    def work_alone() -> T:
        with run.busy:
            return work(run)

    async def hold() -> T:
        async with run.holding():
            return await asyncio.to_thread(work_alone)

    return asyncio.run(hold())
