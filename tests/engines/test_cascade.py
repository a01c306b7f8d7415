"""Which engine's result a page gets, and when a model is asked again."""

from unittest.mock import AsyncMock, Mock

import pytest

from pagemill.config.recipe import Recipe
from pagemill.document import Reading, parse_blocks
from pagemill.engines.attempts import Attempts
from pagemill.engines.cascade import Cascade, stages_of
from pagemill.errors import EmptyAnswer, PageError

CPU, MODEL, HYBRID = Recipe(), Recipe(model="m"), Recipe(model="m", hybrid=True)


def read(text="Text.", doubt="", **fields):
    reading = Reading(blocks=parse_blocks(text), engine="any", **fields)
    return reading.doubted("answer", doubt) if doubt else reading


def final(kind=PageError, reason="bad"):
    return kind(reason, final=True)


@pytest.mark.parametrize(
    ("recipe", "results", "expected"),
    [
        (CPU, {"text": read()}, ("ok", "", False)),
        (CPU, {"text": None, "ocr": Reading()}, ("blank", "", False)),
        (CPU, {"text": None, "ocr": read(doubt="faint")}, ("suspect", "faint", False)),
        (CPU, {"text": PageError("crash"), "ocr": read()}, ("fallback", "crash", False)),
        (MODEL, {"vlm": Reading()}, ("blank", "", False)),
        (MODEL, {"vlm": final(), "text": read()}, ("fallback", "bad", False)),
        (MODEL, {"vlm": final(), "text": read("")}, ("failed", "bad", False)),
        (
            MODEL,
            {"vlm": final(EmptyAnswer), "text": None, "ocr": read("")},
            ("suspect", "bad", False),
        ),
        (
            MODEL,
            {"vlm": final(), "text": final(reason="crash"), "ocr": final()},
            ("failed", "bad; on the CPU, crash", False),
        ),
        (HYBRID, {"plain-text": read()}, ("ok", "", True)),
        (HYBRID, {"plain-text": read(doubt="x"), "vlm": read()}, ("ok", "", False)),
        (HYBRID, {"plain-text": PageError("x"), "vlm": read()}, ("ok", "", False)),
        (Recipe(engine="own"), {"own": None, "text": read()}, ("ok", "", False)),
    ],
)
def test_a_page_goes_down_the_stages_until_one_is_accepted(recipe, results, expected):
    cascade, outcome = Cascade(stages_of(recipe)), None
    for engine, result in results.items():
        assert (outcome, cascade.stage.engine) == (None, engine)
        outcome = cascade.decide(result)
    spared = bool(outcome.stage and outcome.stage.spares_model)
    assert (outcome.status, outcome.reason, spared) == expected


async def attempted(*results, most=8):
    """What the attempts settle on, and how many they took."""
    read = AsyncMock(side_effect=results)
    attempts = Attempts(read, Mock(), most, AsyncMock())
    while not attempts.is_over:
        await attempts.make()
    return attempts.result, read.await_count


@pytest.mark.parametrize(
    ("error", "tries"), [(PageError("bad"), 8), (EmptyAnswer("none"), 3), (final(), 1)]
)
async def test_how_often_a_failure_is_tried(error, tries):
    assert await attempted(*[error] * 9) == (error, tries)


async def test_a_good_answer_ends_the_attempts():
    assert await attempted(PageError("a loop"), read(), read("More.")) == (read(), 2)


@pytest.mark.parametrize("order", [1, -1])
async def test_of_two_doubted_answers_the_better_is_kept(order):
    better, worse = read(doubt="omits", agreement=0.8), read("Page.", doubt="omits", agreement=0.2)
    assert await attempted(*(better, worse)[::order], read()) == (better, 2)


async def test_a_doubted_answer_is_kept_if_the_next_fails_or_none_is_left():
    doubted = read(doubt="omits", agreement=0.8)
    assert await attempted(doubted, PageError("a loop"), read()) == (doubted, 2)
    assert await attempted(doubted, read(), most=1) == (doubted, 1)
