"""Page processes that outlive a run, since starting them is a third of a short run's cost.

The real pools live on an event loop of their own. Runs through the command start their own, and
tests/pdf/test_pool.py tests the pool itself.
"""

import asyncio
import os
import threading
from functools import cache

from pagemill.pdf.pool import Pool

_MOST_POOLS = 3
_run, _pools = Pool.run, {}


@cache
def _loop():
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


async def run_on_shared_pool(pool, job, *, urgent=False):
    """In place of `Pool.run`. Pools are shared only if their processes would start alike."""
    limits = pool._limits.max_page_seconds, pool._limits.max_page_memory_mb
    module = pool._children[0]._module
    environment = frozenset(x for x in os.environ.items() if x[0] != "PYTEST_CURRENT_TEST")
    key = module, pool.size, limits, os.getcwd(), environment

    async def run():
        shared = _pools[key] = _pools.pop(key, None) or Pool(module, pool.size, pool._limits)
        if len(_pools) > _MOST_POOLS:
            await _pools.pop(next(iter(_pools))).__aexit__()
        return await _run(shared, job, urgent=urgent)

    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(run(), _loop()))
