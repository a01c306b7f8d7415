import asyncio

import pytest

from pagemill.common.concurrency import PrioritySemaphore, in_background
from pagemill.errors import SetupError


async def test_the_semaphore_goes_by_priority_and_loses_no_place_to_a_cancellation():
    semaphore = PrioritySemaphore(1)
    held = await semaphore.acquire()
    low, high, urgent = (asyncio.create_task(semaphore.acquire(p)) for p in (9, 5, 1))
    await asyncio.sleep(0)
    held.release()
    held.release()
    urgent.cancel()  # admitted, but not yet awake
    permit = await high
    assert not low.done()
    permit.release()
    await low


async def test_a_background_loops_error_stops_the_block_and_is_not_wrapped():
    async def loop():
        raise SetupError("no")

    with pytest.raises(SetupError):
        async with in_background(loop()):
            await asyncio.Event().wait()


async def test_the_semaphore_is_first_come_first_served_and_survives_cancelling():
    semaphore, order = PrioritySemaphore(0), []

    async def visit(number):
        permit = await semaphore.acquire()
        order.append(number)
        return permit

    visits = [asyncio.create_task(visit(number)) for number in range(5)]
    await asyncio.sleep(0)
    visits[1].cancel()
    semaphore.resize(2)
    visits[0].cancel()  # admitted, but not yet awake
    await asyncio.wait(visits[:4])
    assert (order, semaphore.in_use, semaphore.waiting) == ([2, 3], 2, 1)
    semaphore.resize(1)
    visits[2].result().release()
    assert semaphore.waiting == 1
    semaphore.close(RuntimeError("closed"))
    with pytest.raises(RuntimeError, match="closed"):
        await visits[4]
