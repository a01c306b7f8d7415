"""The window against a model of a server, on a fake clock."""

import random
from collections import deque
from dataclasses import dataclass

import pytest

from pagemill.serving.metrics import Load
from pagemill.serving.window import STALE_SECONDS, START, Flights, Window

STEP = 0.05


@dataclass(eq=False)
class Request:
    client: int
    sent: float
    seconds: float
    began: float | None = None
    has_token: bool = False


class World:
    """Batch slots, a FIFO queue, gauges that lag, and clients that always have a page to send."""

    def __init__(self, slots, *, clients=1, lag=0.5, gauges=True, refuses=False, streams=True):
        self.slots, self.lag, self.gauges = slots, lag, gauges
        self.refuses, self.streams = refuses, streams
        self.windows = [Window(1600) for _ in range(clients)]
        self.chance = random.Random(slots)
        self.running, self.queue = [], deque()
        self.now, self.shown, self.shown_at = 0.0, Load(0, 0), 0.0
        self.reset()

    def reset(self):
        self.depths, self.use, self.rejected = [], [], 0
        self.answered = [0] * len(self.windows)

    def flights(self, client):
        mine = [r for r in (*self.running, *self.queue) if r.client == client]
        aged = sum(self.now - r.sent > STALE_SECONDS for r in mine)
        return Flights(len(mine), sum(r.has_token for r in mine), aged)

    def play(self, seconds):
        for _ in range(round(seconds / STEP)):
            self.now += STEP
            self._serve()
            if self.now - self.shown_at >= self.lag:
                self.shown, self.shown_at = Load(len(self.running), len(self.queue)), self.now
            for client, window in enumerate(self.windows):
                window.observe(self.now, self.shown if self.gauges else None, self.flights(client))
                self._send(client, window)
            self.depths.append(len(self.queue))
            self.use.append(min(1, len(self.running) / self.slots))
        return self

    def _serve(self):
        for request in list(self.running):
            share = (self.now - request.began) / request.seconds
            if not request.has_token and share >= (0.05 if self.streams else 1):
                request.has_token = True
                delay, flights = self.now - request.sent, self.flights(request.client)
                window = self.windows[request.client]
                window.first_token(self.now, delay, flights, streamed=self.streams)
            if share >= 1:
                self.running.remove(request)
                self.answered[request.client] += 1
        self._start()

    def _start(self):
        while self.queue and len(self.running) < self.slots:
            self.running.append(self.queue.popleft())
            self.running[-1].began = self.now

    def _send(self, client, window):
        while (sent := self.flights(client).sent) < window.size:
            if self.refuses and len(self.running) >= self.slots:
                self.rejected += 1
                window.rejected(self.now, sent)
                return
            self.queue.append(Request(client, self.now, 8 * self.chance.uniform(0.5, 1.5)))
            self._start()

    busy = property(lambda self: sum(self.use) / len(self.use))
    mean_waiting = property(lambda self: sum(self.depths) / len(self.depths))


@pytest.mark.parametrize("lag", [0.05, 0.5, 2])
@pytest.mark.parametrize("slots", [1, 4, 16, 37, 100, 256])
def test_fills_any_server_and_keeps_its_queue_short(slots, lag):
    world = World(slots, lag=lag).play(15)
    assert max(world.depths) <= max(8, slots / 4)
    world.play(40 // slots).reset()  # the first requests drain
    assert world.play(25).busy > 0.99
    assert world.mean_waiting <= max(4, slots / 10)


def test_follows_capacity_down_and_up():
    world = World(48, lag=2).play(20)
    for slots in (16, 64):
        world.slots = slots
        world.play(25).reset()
        assert world.play(20).busy > 0.99
        assert world.mean_waiting <= 6


@pytest.mark.parametrize("clients", [2, 3])
def test_runs_that_share_a_server_share_it_evenly(clients):
    world = World(24, clients=clients).play(120)
    assert max(world.depths) <= 8 * clients
    assert world.busy > 0.97
    assert min(world.answered) > 0.75 * sum(world.answered) / clients


def test_a_latecomer_gets_its_share():
    world = World(32).play(30)
    world.windows.append(Window(1600))
    world.reset()
    assert max(world.play(120).depths) <= 10
    world.reset()
    assert min(world.play(60).answered) > 0.35 * sum(world.answered)


def test_learns_a_providers_limit_from_few_refusals_and_notices_when_it_is_raised():
    world = World(12, gauges=False, refuses=True).play(120)
    assert world.rejected <= 12
    assert world.busy > 0.97
    world.slots = 40
    world.play(60).reset()
    assert world.play(20).busy > 0.95


@pytest.mark.parametrize(("streams", "most"), [(True, 8), (False, 48)])
def test_without_gauges_or_refusals_latency_bounds_the_queue(streams, most):
    world = World(24, gauges=False, streams=streams).play(60)
    world.reset()
    assert world.play(200).busy > 0.95
    assert max(world.depths) <= most


def test_requests_in_prefill_do_not_pass_for_room():
    window = Window(1600)
    for second in range(120):
        window.observe(second, Load(0, 0), Flights(window.size, 0, aged=window.size))
    assert window.size == START


def test_stays_below_a_level_that_crashed_the_server():
    world = World(64).play(15)
    world.windows[0].stay_below(40)
    assert world.play(30).windows[0].size < 40
