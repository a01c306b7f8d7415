"""Whether Prefect answers, and who holds the `gpu` limit's slots."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from uuid import UUID

from pagemill.cli.doctor.findings import MOST_NAMES, Finding
from pagemill.config.credentials import Credentials
from pagemill.orchestration.server.connection import connect
from pagemill.settings import Settings


async def check(settings: Settings, blocks: list[Credentials]) -> AsyncIterator[Finding]:
    """Adds to `blocks` what Prefect's Secret blocks hold."""
    connection = connect()
    await asyncio.to_thread(connection.wait)
    whose = "Pagemill's own server" if connection.is_local else "The server"
    yield Finding(f"{whose} answers at {connection.ui_url.rpartition('@')[2]}")
    with connection.in_use():
        import httpx

        from pagemill.orchestration.cloud import cloud_notice
        from pagemill.orchestration.secrets import load_credentials

        if notice := cloud_notice():
            yield Finding(notice)
        try:
            async for finding in _limit(settings.gpu_tag):
                yield finding
            blocks.append(await load_credentials(settings, Credentials()))
        except httpx.HTTPError as error:
            cause = type(error).__name__
            yield Finding(f"It fails on a query ({cause}). Check its log, and try again.", True)


async def _limit(tag: str) -> AsyncIterator[Finding]:
    from prefect.client.orchestration import get_client
    from prefect.exceptions import ObjectNotFound

    from pagemill.orchestration.slots import limit_status

    status = await limit_status(tag)
    if status is None:
        yield Finding(f"The tag {tag} has no limit yet. The first run on a model creates it.")
        return
    if not status.limit:
        yield Finding(f"The {tag} limit is 0, so no page is sent. Raise it with --gpu-limit.", True)
    else:
        yield Finding(
            f"The {tag} limit is {status.limit}, with {status.active_slots} slots in use."
        )
    names = set()
    async with get_client() as client:
        for holder in status.holders[:MOST_NAMES]:
            name = f"task run {holder}"
            with suppress(ObjectNotFound):  # a task run is recorded a little after it starts
                if flow_run_id := (await client.read_task_run(UUID(holder))).flow_run_id:
                    name = f"flow run {(await client.read_flow_run(flow_run_id)).name}"
            names.add(name)
    if names:
        more = ", and others" if len(status.holders) > MOST_NAMES else ""
        yield Finding(f"They are held by {', '.join(sorted(names))}{more}.")
