import time

import pytest

from tests.slots.runs import Runners, peak
from tests.support.prefect_server import eventually

pytestmark = pytest.mark.slow


def test_a_restart_that_loses_the_leases_leaks_no_slot(stock_server, tmp_path):
    def counted(tag):
        return stock_server.api("GET", f"/v2/concurrency_limits/tag:{tag}")["active_slots"]

    runners = Runners(stock_server.home.environment | stock_server.access, tmp_path)
    try:
        leased = runners.start("leased", "a", window=8, seconds=0.5, limit=4)
        tagged = runners.start("per-task", "b", window=8, seconds=3, limit=2)
        dead = runners.start("leased", "c", window=8, seconds=0.5, limit=3)
        eventually(lambda: min(leased.finished, dead.finished) >= 12)
        eventually(lambda: (leased.in_flight, tagged.in_flight, dead.in_flight) == (4, 2, 3))
        stock_server.kill()
        dead.kill()
        down, done = time.monotonic(), leased.finished
        eventually(lambda: leased.finished >= done + 12)
        stock_server.start()

        done = tagged.finished
        eventually(lambda: tagged.in_flight == 2 and tagged.finished >= done + 2)
        eventually(lambda: counted("c") == 0)
        eventually(lambda: stock_server.api("GET", "/concurrency_limits/tag/a")["active_slots"])
        eventually(lambda: counted("a") == 4)

        stock_server.api("PATCH", "/v2/concurrency_limits/tag:a", {"limit": 0})
        eventually(lambda: counted("a") == 0)
        runners.stop(tagged)
        assert counted("b") == 0
        assert (peak(leased, since=down), peak(tagged)) == (4, 2)
    finally:
        runners.close()
