"""Separate processes against a real Prefect server."""

import time
from pathlib import Path

import pytest

from tests.slots.runs import peak
from tests.support.prefect_server import eventually

pytestmark = pytest.mark.slow

MODES = ["leased", "per-task"]


def path(tag):
    return f"/v2/concurrency_limits/tag:{tag}"


def active_slots(home, tag):
    return home.api("GET", path(tag))["active_slots"]


def fills(run, slots):
    run.hold()
    eventually(lambda: run.in_flight == slots)
    run.resume()


def assert_nothing_left(home, tag):
    assert active_slots(home, tag) == 0
    assert home.api("GET", f"/concurrency_limits/tag/{tag}")["active_slots"] == []


def test_a_lone_run_gets_its_window_and_shows_in_the_ui(pagemill_home, runners, tag):
    run = runners.start("leased", tag, window=100, held=True)
    eventually(lambda: run.in_flight == 100)
    shown = pagemill_home.api("GET", f"/concurrency_limits/tag/{tag}")
    assert shown["concurrency_limit"] == 512
    assert len(shown["active_slots"]) <= 10
    [holder] = set(shown["active_slots"])
    running = {"task_runs": {"id": {"any_": [holder]}, "state": {"type": {"any_": ["RUNNING"]}}}}
    eventually(lambda: pagemill_home.api("POST", "/task_runs/count", running))
    runners.stop(run)
    assert_nothing_left(pagemill_home, tag)
    assert not Path(run.read("journal")).exists()


@pytest.mark.parametrize(
    "modes", [MODES[:1] * 2, MODES, MODES[::-1], MODES[1:] * 2], ids=" then ".join
)
def test_two_runs_share_a_binding_limit(pagemill_home, runners, tag, modes):
    """Each gets its half from the other. test_shares.py has how soon, on a simulated clock."""
    first = runners.start(modes[0], tag, window=16, limit=10, held=True)
    eventually(lambda: first.in_flight == 10)
    second = runners.start(modes[1], tag, window=16, held=True)
    first.resume()
    eventually(lambda: second.in_flight >= 5)
    done = first.finished
    second.resume()
    eventually(lambda: first.finished >= done + 10 and second.finished >= 10)
    first.hold()
    eventually(lambda: first.in_flight >= 5)
    runners.stop(first, second)
    assert peak(first, second) == 10
    assert_nothing_left(pagemill_home, tag)


@pytest.mark.parametrize("mode", MODES)
def test_a_users_own_tagged_tasks_get_a_turn(runners, tag, mode):
    run = runners.start(mode, tag, window=6, seconds=2, limit=4, held=True)
    eventually(lambda: run.in_flight == 4)
    run.resume()
    own = runners.start("user", tag, window=2, seconds=0.5)
    eventually(lambda: own.finished >= 3)
    runners.stop(own)
    fills(run, 4)
    runners.stop(run)
    assert peak(run, own) == 4


@pytest.mark.parametrize("mode", MODES)
def test_the_limit_is_lowered_paused_raised_and_deleted(pagemill_home, runners, tag, mode):
    run = runners.start(mode, tag, window=7, seconds=1, held=True)
    eventually(lambda: run.in_flight == 7)
    run.resume()

    pagemill_home.api("PATCH", path(tag), {"limit": 3})
    # Prefect's count includes a task that has its slot and has yet to send its request.
    eventually(lambda: "now 3" in run.read("said") and active_slots(pagemill_home, tag) <= 3)
    lowered, done = time.monotonic(), run.finished
    eventually(lambda: run.finished >= done + 4)
    fills(run, 3)
    assert peak(run, since=lowered) == 3

    pagemill_home.api("PATCH", path(tag), {"limit": 0})
    eventually(lambda: active_slots(pagemill_home, tag) == 0)
    done = len(run.changes)
    time.sleep(1.5)  # a chance to send what it must not; no delay can fail this
    assert (run.in_flight, len(run.changes)) == (0, done)

    pagemill_home.api("PATCH", path(tag), {"limit": 5})
    fills(run, 5)

    pagemill_home.api("DELETE", path(tag))
    eventually(lambda: "vanished" in run.read("said"))
    assert pagemill_home.api("GET", path(tag))["limit"] == 5
    eventually(lambda: active_slots(pagemill_home, tag) == 5)
    runners.stop(run)
    assert peak(run, since=lowered) == 5
    assert_nothing_left(pagemill_home, tag)


@pytest.mark.parametrize("mode", MODES)
def test_the_next_run_settles_a_killed_one(pagemill_home, runners, tag, mode):
    runners.warm(3)
    bystander = runners.start("leased", f"{tag}-other", window=1, seconds=0.2)
    dead = runners.start(mode, tag, window=4, seconds=600, limit=4)
    eventually(lambda: dead.in_flight == 4 and bystander.finished)

    def states():
        query = {"flow_runs": {"id": {"any_": [dead.read("flow_run")]}}}
        runs = pagemill_home.api("POST", "/task_runs/filter", query)
        return {run["state_type"] for run in runs}

    eventually(lambda: states() == {"RUNNING"})
    dead.kill()
    successor = runners.start("leased", tag, window=8, held=True)
    # test_journal.py shows that it need not wait for the leases to expire.
    eventually(lambda: successor.in_flight == 4)
    eventually(lambda: not Path(dead.read("journal")).exists())
    assert states() == {"CRASHED"}
    for run, state in (dead, "CRASHED"), (bystander, "RUNNING"), (successor, "RUNNING"):
        flow_run = pagemill_home.api("GET", f"/flow_runs/{run.read('flow_run')}")
        assert flow_run["state_type"] == state
    assert active_slots(pagemill_home, tag) == 4
    runners.stop(successor, bystander)
    assert peak(successor) == 4
    assert_nothing_left(pagemill_home, tag)
