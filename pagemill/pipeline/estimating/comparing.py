"""Reads one sample with several engines or models, and holds each against the text layer."""

import hashlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from pagemill.config.credentials import Credentials
from pagemill.config.recipe import Recipe
from pagemill.engines.choice import choose_recipe
from pagemill.pipeline.estimating.forecast import Forecast, Prices, forecast
from pagemill.pipeline.estimating.keeping import KeptSample
from pagemill.pipeline.estimating.trial import SampledPage, Trial
from pagemill.settings import Settings
from pagemill.verify.tally import Tally


@dataclass(frozen=True)
class Candidate:
    given: str  # as the user named it
    settings: Settings
    credentials: Credentials
    prices: Prices


@dataclass(frozen=True)
class Outcome:
    candidate: Candidate
    recipe: Recipe
    keys: tuple[str, ...]  # of its checkpoints
    forecast: Forecast
    tallies: list[Tally]  # of the pages that it read, and that the layer could judge
    unanswered: int  # pages that could have been judged, had the model not failed on them
    unjudged: int  # pages that have no sound text layer of their own, such as scans
    reused: int

    @property
    def total(self) -> Tally:
        return sum(self.tallies, Tally())

    @property
    def right_share(self) -> float | None:
        """Of the pages that could be judged, those that needed no repair."""
        judged = len(self.tallies) + self.unanswered
        return sum(not tally.mistakes for tally in self.tallies) / judged if judged else None

    @property
    def rank(self) -> tuple[bool, float, float]:
        each = self.total.mistakes / max(len(self.tallies), 1)
        return self.right_share is None, -(self.right_share or 0), each


async def compare(
    survey: Trial,
    candidates: Sequence[Candidate],
    kept: KeptSample,
    read_with_model: Callable[[Trial, Recipe], Awaitable[None]],
) -> list[Outcome]:
    """The best first. Every server is asked for its model before any page is paid for."""
    recipes = [
        await choose_recipe(x.settings, x.credentials.api_key, x.credentials.second_key(x.settings))
        for x in candidates
    ]
    outcomes = []
    async with kept.recording():
        for candidate, recipe in zip(candidates, recipes, strict=True):
            others = zip(candidates, recipes, strict=True)
            servers = {
                tuple(x.settings.server) for x, own in others if own.keys[0] == recipe.keys[0]
            }
            keys = recipe.keys
            if recipe.model and len(servers) > 1:  # one name, which may stand for two models
                place = hashlib.sha256(repr(candidate.settings.server).encode()).hexdigest()[:8]
                keys = f"{keys[0]}@{place}", *keys[1:]
            trial = survey.under(candidate.settings, candidate.credentials)
            reused = _reuse(trial, kept, keys)
            await (read_with_model(trial, recipe) if recipe.model else trial.read(recipe))
            found = forecast(trial, kept.throughputs.get(keys[0]))
            if found.throughput:
                kept.throughputs[keys[0]] = found.throughput
            outcomes.append(Outcome(candidate, recipe, keys, found, *await _judge(trial), reused))
    outcomes.sort(key=lambda outcome: outcome.rank)
    await kept.finish(outcomes[0].keys, outcomes[0].recipe, outcomes[0].candidate.settings)
    return outcomes


def _reuse(trial: Trial, kept: KeptSample, keys: tuple[str, ...]) -> int:
    """Gives the trial the pages that the workspace has, and has it keep the others."""

    def keep(page: SampledPage) -> None:
        assert page.read
        page.read.recipe = keys[-1 if page.read.recipe in keys[1:] else 0]
        kept.add(page, page.read)

    trial.on_read = keep
    for page in trial.pages:
        page.read = kept.get(page, keys[-1 if page.plain else 0])
    return sum(page.read is not None for page in trial.pages)


async def _judge(trial: Trial) -> tuple[list[Tally], int, int]:
    """What the CPU reads from the layer cannot be held against it."""
    pages = [page for page in trial.pages if page.read and page.read.status != "blank"]
    judged = [page for page in pages if page.has_own_layer]
    by_others = [x for x in judged if x.read and x.read.reading.engine not in (None, "text", "ocr")]
    tallies = await trial.tally(by_others)
    failed = sum(bool(x.read and x.read.status in ("fallback", "failed")) for x in judged)
    unjudged = len(pages) - len(judged) + len(by_others) - len(tallies)
    return tallies, failed, unjudged
