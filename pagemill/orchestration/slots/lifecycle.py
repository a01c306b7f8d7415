"""Sets the limit up, and takes and gives back a run's part of it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

import anyio
import httpx
from prefect.client.orchestration import get_client

from pagemill.common import clock
from pagemill.errors import SetupError
from pagemill.orchestration.journal import Journal
from pagemill.orchestration.slots.leased import LeasedSlots
from pagemill.orchestration.slots.limit import DEFAULT_LIMIT, Limit, client_without_retries
from pagemill.orchestration.slots.manager import SlotManager
from pagemill.orchestration.slots.per_task import PerTaskSlots
from pagemill.orchestration.slots.shares import LimitState
from pagemill.serving.launcher.flags import expected_copies
from pagemill.settings import Settings, SlotSettings

_T = TypeVar("_T")
_CONNECT_SECONDS = 60
_CLOSE_SECONDS = 5


async def ensure_limit(settings: SlotSettings) -> int:
    """Creates the limit, or sets it if the settings give a value. Returns its live value."""
    async with get_client() as client:
        return (await _ensure(Limit(client, settings.gpu_tag), settings.gpu_limit)).limit


@asynccontextmanager
async def gpu_slots(settings: Settings, journal: Journal) -> AsyncIterator[SlotManager]:
    """This run's part of the limit, for as long as the block lasts. Enter it in a flow run.

    A limit that does not exist yet is made large enough for every copy of the model.
    """
    copies = await asyncio.to_thread(expected_copies, settings)
    async with get_client() as client:
        limit = Limit(client, settings.gpu_tag)
        state = await _ensure(limit, settings.gpu_limit, copies)
        mode = PerTaskSlots if settings.slots == "per-task" else LeasedSlots
        slots = mode(limit, state, journal)
        background = asyncio.create_task(_manage(slots))
        try:
            yield slots
        finally:
            slots.stop(RuntimeError("this run has given its slots back"))
            with anyio.CancelScope(shield=True):
                try:
                    await asyncio.wait([background], timeout=_CLOSE_SECONDS)
                finally:
                    # What is left stays in the journal for the next run, and expires anyway.
                    background.cancel()


async def _manage(slots: SlotManager) -> None:
    async with client_without_retries():
        try:
            await slots.follow_limit()
        except Exception as error:
            slots.stop(error)
        finally:
            with suppress(httpx.HTTPError):
                await _retry_for(slots.close, _CLOSE_SECONDS / 2)


async def _ensure(limit: Limit, value: int | None, copies: int = 1) -> LimitState:
    async def apply() -> LimitState:
        while (state := await limit.read()) is None:
            await limit.create(value or copies * DEFAULT_LIMIT)
        if value is None or (state.limit == value and state.enabled):
            return state
        await limit.set(value)
        return await limit.read() or await apply()

    try:
        async with client_without_retries():
            return await _retry_for(apply, _CONNECT_SECONDS)
    except httpx.HTTPError as error:
        raise SetupError(
            f"Cannot read or set the {limit.tag} limit in Prefect: {error}. "
            "Check that the Prefect server is up, and that PREFECT_API_URL and its key are right."
        ) from error


async def _retry_for(call: Callable[[], Awaitable[_T]], seconds: float) -> _T:
    deadline = clock.now() + seconds
    while True:
        try:
            return await call()
        except httpx.HTTPError as error:
            denied = isinstance(error, httpx.HTTPStatusError) and error.response.status_code == 401
            if denied or clock.now() > deadline:
                raise
            await asyncio.sleep(0.2)
