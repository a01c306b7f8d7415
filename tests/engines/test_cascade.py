"""Which engine's result a page gets, and when a model is asked again."""

import pytest

from pagemill.config.recipe import Recipe
from pagemill.document import Reading, parse_blocks
from pagemill.engines.cascade import Cascade, stages_of
from pagemill.engines.vlm.attempts import Attempts
from pagemill.errors import EmptyAnswer, PageError

CPU, MODEL, HYBRID = Recipe(), Recipe(model="m"), Recipe(model="m", hybrid=True)


def read(text="Text.", **fields):
    return Reading(blocks=parse_blocks(text), engine="any", **fields)


def final(kind=PageError, reason="bad"):
    return kind(reason, final=True)


@pytest.mark.parametrize(
    ("recipe", "results", "expected"),
    [
        (CPU, {"text": read()}, ("ok", "", False)),
        (CPU, {"text": None, "ocr": Reading()}, ("blank", "", False)),
        (CPU, {"text": None, "ocr": read(doubt="faint")}, ("suspect", "faint", False)),
        (CPU, {"text": PageError("crash"), "ocr": read()}, ("fallback", "crash", False)),
        (MODEL, {"blank": Reading()}, ("blank", "", False)),
        (MODEL, {"blank": None, "vlm": final(), "text": read()}, ("fallback", "bad", False)),
        (MODEL, {"blank": None, "vlm": final(), "text": read("")}, ("failed", "bad", False)),
        (
            MODEL,
            {"blank": None, "vlm": final(EmptyAnswer), "text": None, "ocr": read("")},
            ("suspect", "bad", False),
        ),
        (
            MODEL,
            {"blank": None, "vlm": final(), "text": final(reason="crash"), "ocr": final()},
            ("failed", "bad; on the CPU, crash", False),
        ),
        (HYBRID, {"plain-text": read()}, ("ok", "", True)),
        (HYBRID, {"plain-text": read(doubt="x"), "blank": None, "vlm": read()}, ("ok", "", False)),
        (HYBRID, {"plain-text": PageError("x"), "blank": None, "vlm": read()}, ("ok", "", False)),
        (Recipe(engine="own"), {"blank": None, "own": None, "text": read()}, ("ok", "", False)),
    ],
)
def test_a_page_goes_down_the_stages_until_one_is_accepted(recipe, results, expected):
    cascade = Cascade(stages_of(recipe))
    for engine, result in results.items():
        assert cascade.stage.engine == engine
        (cascade.failed if isinstance(result, PageError) else cascade.returned)(result)
    outcome = cascade.outcome
    spared = bool(outcome.stage and outcome.stage.spares_model)
    assert (cascade.stage, (outcome.status, outcome.reason, spared)) == (None, expected)


def test_the_model_keeps_a_page_until_an_error_is_final():
    cascade = Cascade(stages_of(MODEL))
    cascade.returned(None)
    cascade.failed(PageError("a loop"))
    assert cascade.stage.engine == "vlm"
    cascade.returned(read())
    assert cascade.outcome.status == "ok"


@pytest.mark.parametrize(("kind", "tries"), [(PageError, 8), (EmptyAnswer, 3)])
def test_how_often_a_failure_is_tried(kind, tries):
    attempts, errors = Attempts(8), [kind("bad") for _ in range(tries)]
    assert [attempts.failed(error) for error in errors] == [None] * tries
    assert [error.final for error in errors] == [False] * (tries - 1) + [True]


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_doubted_answers_the_better_is_kept(order):
    better, worse = read(doubt="omits", agreement=0.8), read("Page.", doubt="omits", agreement=0.2)
    first, second = (better, worse)[::order]
    attempts = Attempts(8)
    with pytest.raises(PageError):
        attempts.answered(first)
    assert attempts.answered(second) is better
