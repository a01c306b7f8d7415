"""The HTTP service's part of the gpu limit, which it holds in a flow run as any run does."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from pagemill.orchestration.server.connection import connect
from pagemill.serving.fleet import Slots
from pagemill.settings import Settings


@asynccontextmanager
async def open_slots(settings: Settings) -> AsyncIterator[Slots]:
    """Its pages have no tasks, so its slots are always leased."""
    connection = connect()
    opened: asyncio.Future[Slots] = asyncio.get_running_loop().create_future()
    closing = asyncio.Event()
    with connection.in_use():
        await asyncio.to_thread(connection.wait)
        from prefect import flow

        from pagemill.orchestration.journal import journal
        from pagemill.orchestration.slots.lifecycle import gpu_slots

        @flow(name="api", persist_result=False)
        async def hold() -> None:
            """Hold slots of the gpu limit for uploads, until the service stops."""
            leased = settings.model_copy(update={"slots": "leased"})
            async with journal() as notes:
                with notes.in_flow_run():
                    async with gpu_slots(leased, notes) as slots:
                        opened.set_result(slots)
                        await closing.wait()

        holding: asyncio.Future[Any] = asyncio.ensure_future(hold())
        try:
            await asyncio.wait([opened, holding], return_when=asyncio.FIRST_COMPLETED)
            if holding.done():
                holding.result()
            yield opened.result()
        finally:
            closing.set()
            await asyncio.wait([holding])
