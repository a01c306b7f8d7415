"""The window against a model of vLLM's scheduler, whose KV cache fills, on a fake clock."""

from collections import Counter, deque
from functools import partial

import pytest

from pagemill.serving.metrics import Load
from pagemill.serving.window import Flights, Window
from tests.support.gpu import CARDS, Engine, Sequence, answer_tokens, best_fixed

POLL = 0.5


def with_windows(card, sizes, runs=1, apart=0):
    """The seconds, the preempted requests, and the answers of each run, if they share the pages."""
    engine, left, now, polled = Engine(card), deque(sizes), 0.0, 0.0
    windows = {Window(1600): (set(), set()) for _ in range(runs)}

    answers = Counter()

    def flights(window):
        return Flights(*map(len, windows[window]))

    def first_token(window, sequence):
        windows[window][1].add(sequence)
        window.first_token(now, 0, flights(window), streamed=True)

    def end(window, sequence):
        window.answered()
        answers[window] += 1
        for each in windows[window]:
            each.discard(sequence)

    while left or engine.in_flight:
        for at, (window, (sent, _)) in enumerate(windows.items()):
            while left and len(sent) < window.size and now >= at * apart:
                sent.add(sequence := Sequence(*left.popleft()))
                sequence.on_first_token = partial(first_token, window, sequence)
                sequence.on_end = partial(end, window, sequence)
                engine.waiting.append(sequence)
        seconds, calls = engine.step()
        now += seconds
        for call in calls:
            call()
        if now - polled >= POLL:
            polled, load = now, Load(len(engine.running), len(engine.waiting), engine.usage)
            for window in windows:
                window.observe(now, load, flights(window))
    return now, engine.preempted, list(answers.values())


@pytest.mark.parametrize(
    ("card", "pages", "prompt", "answer", "runs"),
    [
        ("12 GB", 400, 1800, 1000, 1),
        ("24 GB", 1000, 1800, 1000, 1),
        ("24 GB", 1000, 900, 1500, 1),
        ("24 GB", 1000, 4000, 300, 1),
        ("24 GB", 1000, 1800, 1000, 2),
        ("80 GB", 4000, 1800, 1000, 1),
    ],
)
def test_the_window_nears_the_best_fixed_concurrency_with_few_preemptions(
    card, pages, prompt, answer, runs
):
    sizes = [(prompt, answer_tokens(page, answer)) for page in range(pages)]
    seconds, preempted, _ = with_windows(CARDS[card], sizes, runs)
    assert best_fixed(CARDS[card], sizes)[1] / seconds >= 0.95
    assert preempted <= 0.01 * pages


def test_a_latecomer_gets_its_share_of_the_cache():
    sizes = [(1800, answer_tokens(page)) for page in range(2000)]
    _, preempted, answers = with_windows(CARDS["24 GB"], sizes, runs=2, apart=100)
    assert min(answers) > 0.3 * len(sizes)
    assert preempted <= 0.01 * len(sizes)
