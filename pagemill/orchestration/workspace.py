"""What a flow holds from its first task to its last: the workspace, and a journal for a crash."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from pagemill.orchestration.cancelling import give_way, until_cancelled
from pagemill.orchestration.journal import Journal, journal
from pagemill.orchestration.secrets import load_credentials
from pagemill.pipeline import caller
from pagemill.pipeline.coordinator import Coordinator
from pagemill.settings import Settings
from pagemill.workspace.store import Store


@asynccontextmanager
async def hold_workspace(
    store: Store, settings: Settings
) -> AsyncIterator[tuple[Coordinator, Journal]]:
    await give_way(store)
    given = caller.get()
    credentials = await load_credentials(settings, given.credentials)
    async with until_cancelled(), journal() as notes:
        with notes.in_flow_run():
            async with Coordinator(store, settings, credentials, given.progress).holding() as run:
                yield run, notes
