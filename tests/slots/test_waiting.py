import asyncio

from pagemill.orchestration.slots.leased import LeasedSlots
from pagemill.orchestration.slots.limit import Limit, LimitState


async def test_a_request_without_a_slot_counts_as_waiting():
    """That is how a run can say that the gpu limit holds it back."""
    slots = LeasedSlots(Limit(None, "gpu"), LimitState("id", 8, 8), None)

    async def request():
        async with slots.hold():
            pass

    held_back = asyncio.create_task(request())
    await asyncio.sleep(0)
    assert slots.waiting == 1
    held_back.cancel()
    await asyncio.wait([held_back])
    assert slots.waiting == 0
