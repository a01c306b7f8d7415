"""From a trial's files and pages to figures for the whole conversion. No I/O."""

import statistics
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from pagemill.pipeline.estimating.sampling import Estimate, mean, total
from pagemill.pipeline.estimating.trial import File, SampledPage, Span, Trial

_STEADY = 0.9  # of the usual number in flight
_GROWING = 1.15  # this many times more in flight at the end means that ramp-up was not over
_DRIFT = 0.05  # a server's speed varies, however large the sample
# For guessing tokens without a server: the default model, on letter-size pages.
_DEFAULT_SIDE, _PAGE_ASPECT, _PIXELS_PER_TOKEN, _PROMPT_TOKENS = 1288, 8.5 / 11, 28 * 28, 150
_CHARACTERS_PER_TOKEN, _ANSWER_HEAD_TOKENS, _USUAL_CHARACTERS = 3.5, 30, 2500
_GUESS = Estimate(1, 0.15)


@dataclass(frozen=True)
class Throughput:
    seconds_per_page: Estimate
    overhead_seconds: float  # what ramp-up and tail add to a run of any length
    in_flight: float
    saturated: bool  # if the server was not, a long run may well be faster


def measure_throughput(pages: Sequence[Sequence[Span]], queued_at: Sequence[float]) -> Throughput:
    """A server's steady state, from a trial that is mostly ramp-up and tail.

    By Little's law, throughput is the requests in flight divided by the time that a page is in
    flight. Both are taken between the end of the ramp-up and the last page's start. `pages` has
    each page's requests, and `queued_at` the moments when the server had a queue.
    """
    spans = [span for page in pages for span in page]
    begins, ends = sorted(span[0] for span in spans), sorted(span[1] for span in spans)
    starts = sorted(page[0][0] for page in pages)
    levels = [bisect_right(begins, moment) - bisect_right(ends, moment) for moment in starts]
    usual = statistics.median(levels[len(levels) // 2 :])
    first = next(place for place, level in enumerate(levels) if level >= _STEADY * usual)
    since, until = starts[first], starts[-1]

    def overlap(span: Span) -> float:
        return max(0, min(span[1], until) - max(span[0], since))

    in_flight = sum(map(overlap, spans)) / (until - since) if until > since else levels[-1]
    times = [sum(end - begin for begin, end in page) for page in pages if page[-1][1] >= since]
    each = (
        mean(times, population=float("inf"))
        * Estimate(1 / max(in_flight, 1e-9))
        * Estimate(1, _DRIFT)
    )

    steady = levels[first:]
    third = max(1, len(steady) // 3)
    growing = statistics.fmean(steady[-third:]) > _GROWING * statistics.fmean(steady[:third])
    held_for_a_round = len(steady) > max(steady) and not growing
    queued = sum(since <= moment <= until for moment in queued_at) >= 2
    overhead = max(0, ends[-1] - begins[0] - each.value * len(pages))
    return Throughput(each, overhead, in_flight, held_for_a_round or queued)


@dataclass(frozen=True)
class Prices:
    hour: float = 0
    million_input_tokens: float = 0
    million_output_tokens: float = 0


@dataclass(frozen=True)
class Forecast:
    documents: int
    opened_documents: int
    sampled_pages: int
    failed_documents: Estimate
    filtered_documents: Estimate
    problem: str  # why one of the unreadable inputs failed
    pages: Estimate
    blank_share: Estimate
    hybrid_share: Estimate  # of the pages that are not blank
    tokens: Literal["measured", "guessed"]
    input_tokens: Estimate
    output_tokens: Estimate
    flagged_share: Estimate | None  # suspect, fallback or failed
    hours: Estimate | None
    throughput: Throughput | None  # None where no request was sent

    @property
    def is_upper_bound(self) -> bool:
        """Whether the sample left the server with room to spare, which the rest could use."""
        partial = self.sampled_pages < round(self.pages.value)
        return self.throughput is not None and not self.throughput.saturated and partial

    def cost(self, prices: Prices) -> Estimate | None:
        """Without a time, that of the tokens alone."""
        by_token = prices.million_input_tokens or prices.million_output_tokens
        if not (by_token or (prices.hour and self.hours)):
            return None
        return (
            (self.hours or Estimate(0)) * Estimate(prices.hour)
            + self.input_tokens * Estimate(prices.million_input_tokens / 1e6)
            + self.output_tokens * Estimate(prices.million_output_tokens / 1e6)
        )


def forecast(trial: Trial, earlier: Throughput | None = None) -> Forecast:
    """`earlier` stands in if most of the pages were not sent now, but read before."""
    files = trial.files
    pages = total(trial.strata, trial.page_counts)

    def per_page(value: Callable[[SampledPage], float]) -> Estimate:
        return mean([value(page) for page in trial.pages for _ in range(page.draws)], pages.value)

    def count(is_one: Callable[[File], bool]) -> Estimate:
        """Of documents, of which a portfolio has several."""
        return total(trial.strata, {i: sum(map(is_one, f.leaves)) for i, f in files.items()})

    leaves = [leaf for file in files.values() for leaf in file.leaves]
    blank = per_page(lambda page: page.blank)
    not_blank = [page.plain for page in trial.pages if not page.blank for _ in range(page.draws)]
    hours = throughput = flagged = None
    if trial.recipe:
        inputs = per_page(lambda page: page.read.input_tokens if page.read else 0)
        outputs = per_page(lambda page: page.read.output_tokens if page.read else 0)
        flagged = per_page(lambda page: not page.read or page.read.status not in ("ok", "blank"))
        seconds = (
            pages * per_page(_cpu_seconds) * Estimate(1 / trial.processes, 0.1 / trial.processes)
        )
        sent = [page.requests for page in trial.pages if page.requests]
        asked = sum(map(_was_asked, trial.pages))
        throughput = earlier if asked and 2 * len(sent) <= asked else None
        if throughput := throughput or (
            measure_throughput(sent, trial.queued_at) if sent else None
        ):
            requests = pages * per_page(_was_asked)
            overhead = Estimate(throughput.overhead_seconds)
            on_server = requests * throughput.seconds_per_page + overhead
            seconds = max(seconds, on_server, key=lambda estimate: estimate.value)
        hours = seconds * Estimate(1 / 3600) if throughput or not asked else None
    else:
        inputs, outputs = (per_page(guess) * _GUESS for guess in _guesses(trial))
    return Forecast(
        documents=round(count(lambda _: True).value) + len(trial.refused),
        opened_documents=len(leaves),
        sampled_pages=len(trial.pages),
        failed_documents=count(lambda file: bool(file.problem)) + Estimate(len(trial.refused)),
        filtered_documents=count(lambda file: file.filtered),
        problem=next(filter(None, [*trial.refused, *(f.problem for f in leaves)]), ""),
        pages=pages,
        blank_share=blank,
        hybrid_share=mean(not_blank, pages.value * (1 - blank.value)),
        tokens="measured" if trial.recipe else "guessed",
        input_tokens=pages * inputs,
        output_tokens=pages * outputs,
        flagged_share=flagged,
        hours=hours,
        throughput=throughput,
    )


def _was_asked(page: SampledPage) -> bool:
    return bool(page.read and page.read.attempts)


def _cpu_seconds(page: SampledPage) -> float:
    """A page for the model is rendered while others are in flight, which costs no extra time."""
    return page.read.seconds if page.read and not _was_asked(page) else 0


def _guesses(trial: Trial) -> tuple[Callable[[SampledPage], float], Callable[[SampledPage], float]]:
    """A page's input and output tokens, from the image's size and the text layer's length."""
    side = trial.settings.target_longest_image_dim or _DEFAULT_SIDE
    image = side * side * _PAGE_ASPECT / _PIXELS_PER_TOKEN
    known = [page.characters for page in trial.pages if page.characters]
    usual = sum(known) / len(known) if known else _USUAL_CHARACTERS

    def is_sent(page: SampledPage) -> bool:
        return not page.blank and not (page.plain and trial.settings.route == "hybrid")

    def answer(page: SampledPage) -> float:
        return _ANSWER_HEAD_TOKENS + (page.characters or usual) / _CHARACTERS_PER_TOKEN

    return lambda page: is_sent(page) * (image + _PROMPT_TOKENS), lambda p: is_sent(p) * answer(p)
