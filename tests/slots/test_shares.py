import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagemill.orchestration.slots.shares import (
    HEADROOM_PERIOD_SECONDS,
    MOST_BLOCKS,
    Claim,
    FairShare,
    LimitState,
    fair_shares,
    next_block,
    surplus_blocks,
)

quick = settings(derandomize=True, deadline=None, database=None)


@quick
@given(st.integers(0, 600), st.lists(st.integers(0, 600), min_size=1, max_size=9), st.integers(0))
def test_shares_use_the_whole_pool_and_are_max_min_fair(pool, wants, turn):
    demands = {f"run{n}": want for n, want in enumerate(wants)}
    shares = fair_shares(pool, demands, turn)
    assert sum(shares.values()) == pool
    assert shares == fair_shares(pool, dict(reversed(demands.items())), turn)
    for name in (name for name in demands if shares[name] < demands[name]):
        assert all(shares[other] <= min(demands[other], shares[name] + 1) for other in demands)


class World:
    """Runs that step at random moments on a fake clock, each seeing the others' last claims."""

    def __init__(self, limit, demands, seed=0):
        self.limit, self.demands = limit, dict(enumerate(demands))
        self.chance = random.Random(seed)
        self.fair_shares = {n: FairShare(str(n)) for n in self.demands}
        self.blocks = {n: [] for n in self.demands}
        self.claims, self.pending = {}, frozenset()
        self.now, self.user_tasks, self.calls = 100.0, 0, 0

    def held(self, n):
        return sum(self.blocks[n])

    @property
    def state(self):
        return LimitState("id", self.limit, self.user_tasks + sum(map(self.held, self.blocks)))

    def step(self, n):
        fair_share, demand = self.fair_shares[n], min(self.demands[n], self.limit)
        scarce = fair_share.scarce(self.now, self.state, demand, self.held(n))
        claims = (self.claims if scarce else {}) | {str(n): Claim(demand, self.held(n))}
        fair_share.saw_pending(self.now, self.pending if scarce else frozenset())
        ceiling = fair_share.ceiling(self.now, self.now, self.state, claims)
        for place in sorted(surplus_blocks(self.blocks[n], demand, ceiling), reverse=True):
            del self.blocks[n][place]
            self.calls += 1
        while size := next_block(self.held(n), demand, ceiling, self.state):
            assert size <= self.state.free
            self.blocks[n].append(size)
            self.calls += 1
        self.claims.pop(str(n), None)
        if scarce:
            self.claims[str(n)] = Claim(demand, self.held(n))

    def run(self, seconds):
        """The mean holding of each run."""
        totals = [0] * len(self.demands)
        for _ in range(2 * seconds):
            self.now += 0.5
            for n in self.chance.sample(list(self.demands), len(self.demands)):
                self.step(n)
            totals = [total + self.held(n) for n, total in enumerate(totals)]
        return [total / (2 * seconds) for total in totals]


@quick
@given(st.integers(1, 600), st.lists(st.integers(0, 700), min_size=1, max_size=5), st.integers())
def test_every_run_gets_its_demand_or_an_equal_share(limit, demands, seed):
    world = World(limit, demands, seed)
    world.run(8)
    calls, means = world.calls, world.run(10)
    for mean, demand in zip(means, demands, strict=True):
        assert mean >= min(demand, limit // len(demands))
    if limit >= 3 * len(demands):
        assert sum(means) >= min(limit, sum(demands))
        assert world.calls == calls


@pytest.mark.parametrize("limit", [1, 2, 3, 10, 512])
def test_a_latecomer_gets_three_tenths_within_half_a_minute(limit):
    world = World(limit, [1000, 0])
    assert world.run(5) == [limit, 0]
    world.demands[1] = 1000
    assert min(world.run(30)) >= 0.3 * limit
    world.demands[0] = 0
    world.run(4)
    assert world.run(5) == [0, limit]


def test_waiting_tagged_tasks_get_as_much_as_a_run_and_no_more():
    world = World(32, [100])
    world.run(2)
    for second in range(60):
        world.pending = frozenset([str(second)])
        world.run(1)
        world.user_tasks += world.state.free
    assert (world.held(0), world.user_tasks) == (16, 16)
    world.pending, world.user_tasks = frozenset(), 0
    world.run(8)
    assert world.held(0) == 32


def test_a_task_that_stays_pending_for_ever_costs_next_to_nothing():
    world = World(10, [100])
    world.pending = frozenset(["dead"])
    assert 9.8 < world.run(2 * HEADROOM_PERIOD_SECONDS)[0] < 10


def test_a_window_that_doubles_finds_its_slots_leased():
    world = World(512, [8])
    for window in 16, 32, 64, 128:
        world.run(1)
        assert world.held(0) >= window
        world.demands[0] = window
    assert world.calls <= 8


def test_a_creeping_limit_leaves_few_blocks():
    world = World(40, [1000])
    for world.limit in range(40, 200):
        world.run(1)
        assert len(world.blocks[0]) <= MOST_BLOCKS + 1
    assert world.held(0) == 199
