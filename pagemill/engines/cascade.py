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


@dataclass(frozen=True)
class Stage:
    engine: str  # its entry point's name
    accepts_doubt: bool = True  # if not, a doubted reading leaves the page to the next stage
    uses_model: bool = False  # it sends requests, so it runs as a task under the gpu limit
    spares_model: bool = False  # its pages have a recipe key of their own

    def accepts(self, reading: Reading) -> bool:
        return self.accepts_doubt or not reading.reason


SECOND_MODEL = "second-vlm"
CPU_STAGES = (Stage("text"), Stage("ocr"))


def stages_of(recipe: Recipe) -> tuple[Stage, ...]:
    if recipe.engine:
        return (Stage("blank"), Stage(recipe.engine), *CPU_STAGES)
    if not recipe.model:
        return CPU_STAGES
    models = [Stage("vlm", accepts_doubt=not recipe.second, uses_model=True)]
    if recipe.second:
        models.append(Stage(SECOND_MODEL, uses_model=True))
    by_model = (Stage("blank"), *models, *CPU_STAGES)
    if recipe.hybrid:
        return (Stage("plain-text", accepts_doubt=False, spares_model=True), *by_model)
    return by_model


class Outcome(NamedTuple):
    status: PageStatus
    reading: Reading
    reason: str = ""
    stage: Stage | None = None  # the one whose reading it is
    rival: "Outcome | None" = None  # the other model's, if two read the page


class Cascade:
    """One page's way down the stages. It ends with an `outcome`."""

    def __init__(self, stages: Sequence[Stage]) -> None:
        self.outcome: Outcome | None = None
        self._stages = list(stages)  # those that are left
        self._errors: list[PageError] = []
        self._doubted: Outcome | None = None  # a model's, which the next model has to better

    @property
    def stage(self) -> Stage | None:
        """The stage that is to read the page now."""
        return None if self.outcome else self._stages[0]

    def returned(self, reading: Reading | None) -> None:
        stage = self._stages[0]
        if reading is None:
            self._advance()
        elif self._doubted and self._doubted.reading.merit > reading.merit:
            self.outcome = self._doubted._replace(rival=self._accepted(stage, reading))
        elif stage.accepts(reading):
            self.outcome = self._accepted(stage, reading)._replace(rival=self._doubted)
        else:
            self._doubted = self._accepted(stage, reading) if stage.uses_model else None
            self._advance()

    def failed(self, error: PageError) -> None:
        """A model's stage keeps the page until an error is final."""
        if error.final or not self._stages[0].uses_model:
            self._errors.append(error)
            self._advance()

    def _advance(self) -> None:
        del self._stages[0]
        if self._doubted and not self._stages[0].uses_model:
            self.outcome = self._doubted
        elif not self._stages:
            reasons = dict.fromkeys(map(str, self._errors))
            self.outcome = Outcome("failed", Reading(), "; on the CPU, ".join(reasons))

    def _accepted(self, stage: Stage, reading: Reading) -> Outcome:
        if self._errors and not stage.uses_model:
            cause = self._errors[0]
            if reading.text.strip():
                return Outcome("fallback", reading, str(cause))
            # Two readers that find no text on a page, such as a photograph, may be right.
            agreed = isinstance(cause, EmptyAnswer)
            return Outcome("suspect" if agreed else "failed", reading, str(cause))
        if reading.engine is None:
            return Outcome("blank", reading)
        return Outcome("suspect" if reading.reason else "ok", reading, reading.reason, stage)
