"""A server's steady-state throughput, from a trial that is mostly ramp-up and tail. No I/O.

By Little's law, throughput is the requests in flight divided by the time that a page is in
flight. Both are taken between the end of the ramp-up and the last page's start.
"""

import statistics
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from pagemill.pipeline.estimating.sampling import Estimate, mean

Span = tuple[float, float]

_STEADY = 0.9  # of the usual number in flight
_GROWING = 1.15  # this many times more in flight at the end means that ramp-up was not over
_DRIFT = 0.05  # a server's speed varies, however large the sample


@dataclass(frozen=True)
class Throughput:
    seconds_per_page: Estimate
    overhead_seconds: float  # what ramp-up and tail add to a run of any length
    in_flight: float
    saturated: bool  # if the server was not, a long run may well be faster


def measure_throughput(pages: Sequence[Sequence[Span]], queued_at: Sequence[float]) -> Throughput:
    """`pages` has each page's requests, and `queued_at` the moments when the server had a queue."""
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
