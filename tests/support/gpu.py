"""vLLM's scheduler on a GPU, as a model: prefill takes time, steps slow down, and the cache fills.

`Engine` is pure, and runs on any clock. `GpuSimulator` serves several of them over HTTP.
"""

import asyncio
import heapq
import itertools
import random
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from tests.support import wire
from tests.support.simulator import Simulator


@dataclass(frozen=True)
class Card:
    """A model on a GPU. A step reads the weights and the cache, and computes its prefill."""

    cache: int  # tokens
    step_seconds: float
    cache_seconds: float  # more, for each token in the cache
    prefill_seconds: float  # for each token that is prefilled
    batch: int = 256
    step_tokens: int = 8192


# For a model of 7B in FP8, with 57 KB of cache a token. From the cards' data sheets, not measured.
CARDS = {
    "12 GB": Card(36_000, 0.024, 160e-9, 500e-6, step_tokens=2048),
    "24 GB": Card(200_000, 0.010, 60e-9, 150e-6),
    "80 GB": Card(1_100_000, 0.004, 20e-9, 50e-6, batch=1024),
}
PROMPT_TOKENS = 1800


def answer_tokens(page, mean=1000):
    return max(20, round(random.Random(repr(page)).gammavariate(4, mean / 4)))


@dataclass(eq=False)
class Sequence:
    prompt: int
    answer: int
    on_first_token: Callable = lambda: None
    on_end: Callable = lambda: None
    written: int = 0  # before it last began to decode
    prefilled: int = 0
    since: int | None = None  # the step in which that was
    preemptions: int = 0


@dataclass(eq=False)
class Engine:
    """First come, first served. When the cache is full, the newest request is computed again."""

    card: Card
    waiting: deque = field(default_factory=deque)
    running: dict = field(default_factory=dict)  # as an ordered set
    used: int = 0  # tokens of the cache
    steps: int = 0
    preemptions: int = 0
    preempted: int = 0  # requests, each counted once
    _prefilling: deque = field(default_factory=deque)
    _ends: list = field(default_factory=list)
    _order: itertools.count = field(default_factory=itertools.count)

    in_flight = property(lambda self: len(self.running) + len(self.waiting))
    usage = property(lambda self: self.used / self.card.cache)
    _decoding = property(lambda self: len(self.running) - len(self._prefilling))

    def step(self):
        """Gives its seconds, and the calls to make once they are over."""
        card, calls, had_room = self.card, [], True
        while self.used + self._decoding > card.cache:
            self._preempt(next(reversed(self.running)))
            had_room = False
        self.steps += 1
        self.used += self._decoding
        budget = room = card.step_tokens - self._decoding
        while budget > 0 and (self._prefilling or (had_room and self._admit())):
            sequence = self._prefilling[0]
            chunk = min(budget, sequence.prompt + sequence.written - sequence.prefilled)
            sequence.prefilled += chunk
            budget -= chunk
            if sequence.prefilled == sequence.prompt + sequence.written:
                self._prefilling.popleft()
                sequence.since = self.steps
                end = self.steps + sequence.answer - sequence.written
                heapq.heappush(self._ends, (end, next(self._order), sequence, self.steps))
                calls.append(sequence.on_first_token)
        seconds = card.step_seconds + card.cache_seconds * self.used
        while self._ends and self._ends[0][0] <= self.steps:
            _, _, sequence, since = heapq.heappop(self._ends)
            if sequence.since == since:
                self.remove(sequence)
                calls.append(sequence.on_end)
        return seconds + card.prefill_seconds * (room - budget), calls

    def remove(self, sequence):
        if sequence in self.running:
            del self.running[sequence]
            if sequence.since is None:
                self._prefilling.remove(sequence)
            else:
                sequence.written += self.steps - sequence.since
            self.used -= sequence.prompt + sequence.written
            sequence.since, sequence.prefilled = None, 0
        elif sequence in self.waiting:
            self.waiting.remove(sequence)

    def _admit(self):
        if not self.waiting or len(self.running) >= self.card.batch:
            return False
        size = self.waiting[0].prompt + self.waiting[0].written
        if self.used + size > self.card.cache:
            return False
        self.running[sequence := self.waiting.popleft()] = None
        self._prefilling.append(sequence)
        self.used += size
        return True

    def _preempt(self, sequence):
        self.remove(sequence)
        self.waiting.appendleft(sequence)
        self.preemptions += 1
        self.preempted += not sequence.preemptions
        sequence.preemptions += 1


def at_fixed_concurrency(card, sizes, concurrency):
    """The seconds and the preempted requests, for a client that costs nothing."""
    engine, left, seconds = Engine(card), deque(sizes), 0.0
    while left or engine.in_flight:
        while left and engine.in_flight < concurrency:
            engine.waiting.append(Sequence(*left.popleft()))
        seconds += engine.step()[0]
    return seconds, engine.preempted


def best_fixed(card, sizes):
    """The concurrency that finishes first, and its seconds."""
    fits = card.cache / (sum(prompt + answer / 2 for prompt, answer in sizes) / len(sizes))
    levels = {max(1, round(fits * share / 20)) for share in (*range(10, 25), 30, 40)}
    seconds, level = min((at_fixed_concurrency(card, sizes, n)[0], n) for n in levels)
    return level, seconds


@dataclass(kw_only=True, eq=False)
class GpuSimulator(Simulator):
    """`copies` engines behind one server, which gives a request to the least busy."""

    card: Card
    tokens: Callable = answer_tokens  # of a page's answer
    chunk_seconds: float = 2

    def __post_init__(self):
        super().__post_init__()
        self.engines = [Engine(self.card) for _ in range(self.copies)]
        self.ended_at = []  # of each answer
        self.began_at = None
        self._shown = dict.fromkeys(self.engines, (0, 0, 0.0, 0))

    preempted = property(lambda self: sum(engine.preempted for engine in self.engines))

    async def _step(self):
        await asyncio.gather(*map(self._drive, self.engines))

    async def _drive(self, engine):
        """A late wake-up is made up for, so the engine keeps its pace on a busy machine."""
        due = time.monotonic()
        while True:
            seconds, calls = engine.step() if engine.in_flight else (0.01, ())
            due += seconds
            if (ahead := due - time.monotonic()) > 0.02 or calls:
                await asyncio.sleep(ahead)
            for call in calls:
                call()
            counts = len(engine.running), len(engine.waiting)
            self._shown[engine] = *counts, engine.usage, engine.preemptions

    def _metrics(self):
        return wire.metrics_of_ranks(self.model, list(self._shown.values()))

    async def _run(self, answer, stamp, reply):
        await answer.open()
        self.began_at = self.began_at or time.monotonic()
        began, ended, text = asyncio.Event(), asyncio.Event(), self._text(stamp, reply)
        answer.prompt_tokens, answer.completion_tokens = PROMPT_TOKENS, self.tokens(stamp.id)
        sequence = Sequence(PROMPT_TOKENS, answer.completion_tokens, began.set, ended.set)
        engine = min(self.engines, key=lambda each: 3 * len(each.waiting) + each.in_flight)
        engine.waiting.append(sequence)
        try:
            await began.wait()
            await answer.write(text[:1], first=True)
            while not ended.is_set():
                try:
                    await asyncio.wait_for(ended.wait(), self.chunk_seconds)
                except TimeoutError:
                    await answer.write(text[len(answer.sent) : len(answer.sent) + 1])
            await answer.write(text[len(answer.sent) :])
        finally:
            engine.remove(sequence)
        self.answered[stamp.id] += 1
        self.ended_at.append(time.monotonic())
        return await answer.finish(text, "stop")
