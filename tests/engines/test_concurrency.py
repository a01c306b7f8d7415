import asyncio

import pytest

from pagemill.concurrency import Turnstile, in_background
from pagemill.errors import SetupError


async def test_turnstile_goes_by_priority_and_loses_no_place_to_a_cancellation():
    turnstile = Turnstile(lambda: 1)
    held = await turnstile.enter()
    low, high, urgent = (asyncio.create_task(turnstile.enter(p)) for p in (9, 5, 1))
    await asyncio.sleep(0)
    held.end()
    held.end()
    urgent.cancel()  # admitted, but not yet awake
    turn = await high
    assert not low.done()
    turn.end()
    await low


async def test_a_chores_error_stops_the_block_and_is_not_wrapped():
    async def chore():
        raise SetupError("no")

    with pytest.raises(SetupError):
        async with in_background(chore()):
            await asyncio.Event().wait()
