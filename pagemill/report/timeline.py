"""A run's samples, from all its processes, as a few short series on one clock."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from pagemill.common import clock
from pagemill.report.limits import ReportLimits
from pagemill.workspace.ledger import Entry
from pagemill.workspace.runs import Sample, read_timeline
from pagemill.workspace.store import Store

MOST_BINS = 120
_LEAST_BIN_SECONDS = 2  # the time between samples
_MOST_SAMPLES = 12_000

Series = list[float | None]  # a mean for each bin, or None where nothing was measured


@dataclass(frozen=True)
class Timeline:
    run: int
    began: float  # Unix time
    seconds: float
    processes: int  # the most at one time
    pages: int
    rate: Series
    window: Series
    in_flight: Series
    running: Series
    waiting: Series
    outages: list[tuple[float, float]]  # from and to, in seconds since `began`


def read_timelines(
    store: Store, entries: Collection[Entry], last: int, limits: ReportLimits
) -> list[Timeline]:
    """The timelines of the run with most pages and of the latest runs, the newest first."""
    deadline = clock.now() + limits.reading_seconds
    work: Counter[int] = Counter()
    for entry in entries:
        if result := entry.started or entry.result:
            work[entry.run] += result.pages
    # A run that was cut short may have left no mark in the ledger.
    recent = sorted({*work, *range(max(1, last - limits.runs + 1), last + 1)}, reverse=True)
    found: list[Timeline] = []
    for run in dict.fromkeys([*(run for run, _ in work.most_common(1)), *recent]):
        timeline = merge(run, read_timeline(store, run))
        if timeline and (timeline.pages or timeline.outages):
            found.append(timeline)
        if len(found) == limits.runs or clock.now() > deadline:
            break
    return sorted(found, key=lambda timeline: -timeline.run)


def merge(run: int, samples: Sequence[Sample]) -> Timeline | None:
    """`samples` are in order of time.

    Pages, windows and requests in flight are summed over the processes. The servers' gauges
    already count every client's requests, so the highest reading is taken.
    """
    if not samples or not (seconds := samples[-1].time - samples[0].time):
        return None
    began = samples[0].time
    count = max(1, min(MOST_BINS, int(seconds / _LEAST_BIN_SECONDS)))
    width = seconds / count
    by_process: dict[str, list[Sample]] = defaultdict(list)
    for sample in samples:
        by_process[sample.process].append(sample)
    stride = math.ceil(len(samples) / _MOST_SAMPLES)

    pages = [0.0] * count
    series: dict[str, Series] = {
        name: [None] * count for name in ("window", "in_flight", "running", "waiting")
    }
    for own in by_process.values():
        sums: dict[tuple[str, int], float] = defaultdict(float)
        weights: dict[tuple[str, int], float] = defaultdict(float)
        # Counters are cumulative, so the samples that are skipped lose no page.
        for before, after in pairwise([*own[:-1:stride], own[-1]]):
            for index, share in _spread(before.time - began, after.time - began, width, count):
                pages[index] += (after.pages - before.pages) * share
            # A gauge's reading stands for the time that is nearer to it than to the next.
            middle = (before.time + after.time) / 2
            for sample, start, end in ((before, before.time, middle), (after, middle, after.time)):
                for index, share in _spread(start - began, end - began, width, count):
                    overlap = share * (end - start)
                    for name in series:
                        if overlap and (value := getattr(sample, name)) is not None:
                            sums[name, index] += value * overlap
                            weights[name, index] += overlap
        for (name, index), total in sums.items():
            so_far = series[name][index] or 0
            if name in ("running", "waiting"):
                series[name][index] = max(so_far, total / weights[name, index])
            else:
                series[name][index] = so_far + total / width
    return Timeline(
        run=run,
        began=began,
        seconds=seconds,
        processes=_most_at_once(by_process.values()),
        # A run's second pass samples under a new name, but its counter does not start again.
        pages=sum(own[-1].pages - own[0].pages for own in by_process.values()),
        rate=[done / width for done in pages],
        outages=_joined(
            (sample.time - began, following.time - began)
            for own in by_process.values()
            for sample, following in pairwise([*own, own[-1]])
            if sample.down
        ),
        **series,
    )


def _most_at_once(processes: Collection[list[Sample]]) -> int:
    starts, ends = ([(own[at].time, step) for own in processes] for at, step in ((0, 1), (-1, -1)))
    return max(1, *accumulate(step for _, step in sorted(starts + ends)))


def _spread(start: float, end: float, width: float, count: int) -> Iterator[tuple[int, float]]:
    """The bins that a span of time touches, each with its share of the span."""
    first, last = (min(count - 1, int(moment / width)) for moment in (start, end))
    if first == last:
        yield first, 1
        return
    for index in range(first, last + 1):
        overlap = min(end, (index + 1) * width) - max(start, index * width)
        yield index, max(0, overlap) / (end - start)


def _joined(spans: Iterable[tuple[float, float]]) -> list[tuple[float, float]]:
    joined: list[tuple[float, float]] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined
