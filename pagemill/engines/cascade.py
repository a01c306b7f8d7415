"""A recipe as a cascade: engines in order, each with a rule for accepting its result.

Hybrid routing, a second model, the fallback to the CPU and another package's engine are all this
one mechanism. Nothing here does I/O.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pagemill.config.recipe import Recipe
from pagemill.document import PageStatus, Reading
from pagemill.errors import EmptyAnswer, PageError

# What an engine makes of a page: a reading, the reason why it has none, or None if it declines.
Result = Reading | PageError | None


@dataclass(frozen=True)
class Stage:
    engine: str  # its entry point's name
    model: Recipe | None = None  # names the model that the engine asks, if it asks one
    accepts_doubt: bool = True  # if not, a doubted reading leaves the page to the next stage
    is_main: bool = False  # a blank page ends here, so that nobody invents text for it
    spares_model: bool = False  # its pages have a recipe key of their own


def stages_of(recipe: Recipe) -> list[Stage]:
    stages = []
    if recipe.hybrid:
        stages.append(Stage("plain-text", accepts_doubt=False, spares_model=True))
    if recipe.model:
        engine = recipe.engine or "vlm"
        stages.append(Stage(engine, recipe, accepts_doubt=not recipe.second, is_main=True))
    elif recipe.engine:
        stages.append(Stage(recipe.engine, is_main=True))
    if recipe.second:
        stages.append(Stage("vlm", recipe.second))
    return [*stages, Stage("text"), Stage("ocr")]


class Outcome(NamedTuple):
    status: PageStatus
    reading: Reading
    reason: str = ""
    stage: Stage | None = None  # the one whose reading it is
    rival: "Outcome | None" = None  # the other model's, if two read the page


class Cascade:
    """One page's way down the stages."""

    def __init__(self, stages: Sequence[Stage]) -> None:
        self._stages = list(stages)  # those that are left
        self._errors: list[PageError] = []
        self._doubted: Outcome | None = None  # a model's, which the next model has to better

    @property
    def stage(self) -> Stage:
        """The stage that is to read the page now."""
        return self._stages[0]

    def decide(self, result: Result) -> Outcome | None:
        """How the page ends, given that stage's result. None if it goes on to the next."""
        stage = self._stages.pop(0)
        if isinstance(result, PageError):
            self._errors.append(result)
        elif result is not None:
            outcome = self._outcome_of(stage, result)
            if self._doubted and self._doubted.reading.merit > result.merit:
                return self._doubted._replace(rival=outcome)
            if stage.accepts_doubt or not result.reason:
                return outcome._replace(rival=self._doubted)
            self._doubted = outcome if stage.model else None
        if not self._stages:
            reasons = dict.fromkeys(map(str, self._errors))
            return Outcome("failed", Reading(), "; on the CPU, ".join(reasons))
        return None if self.stage.model else self._doubted

    def _outcome_of(self, stage: Stage, reading: Reading) -> Outcome:
        if self._errors and not (stage.model or stage.is_main):
            cause = self._errors[0]
            if reading.text.strip():
                return Outcome("fallback", reading, str(cause))
            # Two readers that find no text on a page, such as a photograph, may be right.
            agreed = isinstance(cause, EmptyAnswer)
            return Outcome("suspect" if agreed else "failed", reading, str(cause))
        if reading.engine is None:
            return Outcome("blank", reading)
        return Outcome("suspect" if reading.reason else "ok", reading, reading.reason, stage)
