"""Which files and pages to look at, and what they say about the rest. No I/O."""

import math
import random
import statistics
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

_Z = 1.96  # for a 95% confidence interval
_FILES_PER_STRATUM = 2  # the fewest that give a variance
_DEFAULT_SHARE, _DEFAULT_MIN, _DEFAULT_MAX = 0.1, 200, 1000


@dataclass(frozen=True)
class Estimate:
    """An estimate, and its standard error."""

    value: float
    error: float = 0

    @property
    def low(self) -> float:
        return max(0, self.value - _Z * self.error)

    @property
    def high(self) -> float:
        return self.value + _Z * self.error

    def __mul__(self, other: "Estimate") -> "Estimate":
        error = math.hypot(self.error * other.value, other.error * self.value)
        return Estimate(self.value * other.value, error)

    def __add__(self, other: "Estimate") -> "Estimate":
        """Both come from one sample, so their errors are taken as fully correlated."""
        return Estimate(self.value + other.value, self.error + other.error)


@dataclass(frozen=True)
class Stratum:
    """Files of about one size."""

    files: int
    chosen: list[int]

    @property
    def weight(self) -> float:
        return self.files / len(self.chosen)


def choose_files(sizes: Sequence[int], most: int, rng: random.Random) -> list[Stratum]:
    """Larger files are likelier to be chosen, since a few of them may hold most of the pages."""
    if len(sizes) <= most:
        return [Stratum(len(sizes), list(range(len(sizes))))] if sizes else []
    order = sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True)
    # The square root, because a large file may be a scan, with few pages for its size.
    cumulative = [0, *accumulate(math.sqrt(max(sizes[index], 1)) for index in order)]
    strata: list[Stratum] = []
    start = 0
    for left in range(max(1, most // _FILES_PER_STRATUM), 0, -1):
        count = most // left
        share = (cumulative[-1] - cumulative[start]) / left
        end = bisect_right(cumulative, cumulative[start] + share) - 1
        files = order[start:] if left == 1 else order[start : max(end, start + count)]
        if files:
            strata.append(Stratum(len(files), rng.sample(files, min(count, len(files)))))
        start, most = start + len(files), most - count
    return strata


def total(strata: Sequence[Stratum], values: Mapping[int, float]) -> Estimate:
    """The sum over all files of a value that is known for the chosen ones."""
    parts = [
        mean([values[index] for index in stratum.chosen], stratum.files) * Estimate(stratum.files)
        for stratum in strata
    ]
    return Estimate(sum(part.value for part in parts), math.hypot(*(part.error for part in parts)))


def mean(values: Sequence[float], population: float) -> Estimate:
    """The mean of a population of this size, of which `values` is a sample."""
    if not values:
        return Estimate(0)
    unseen = max(0, 1 - len(values) / max(population, 1))
    spread = statistics.stdev(values) if len(values) > 1 else values[0]
    return Estimate(statistics.fmean(values), spread * math.sqrt(unseen / len(values)))


def pages_wanted(sample: float | int | None, pages: float) -> int:
    """`sample` is a share if it is a float, and a number of pages if it is an int."""
    if sample is None:
        sample = min(max(round(_DEFAULT_SHARE * pages), _DEFAULT_MIN), _DEFAULT_MAX)
    return min(sample if isinstance(sample, int) else math.ceil(sample * pages), round(pages))


def choose_pages(
    strata: Sequence[Stratum], pages: Mapping[int, int], count: int, rng: random.Random
) -> dict[tuple[int, int], int]:
    """(file, page), shuffled, with the times that each was drawn. All draws count the same."""
    files = [(index, s.weight) for s in strata for index in s.chosen if pages[index]]
    ends = list(accumulate(pages[index] * weight for index, weight in files))
    drawn = []
    for step in range(count):  # one from each interval: a fixed stride might hit only covers
        point = (step + rng.random()) * ends[-1] / count
        place = min(bisect_right(ends, point), len(files) - 1)
        index, weight = files[place]
        page = int((point - (ends[place - 1] if place else 0)) / weight) + 1
        drawn.append((index, min(page, pages[index])))
    rng.shuffle(drawn)
    return dict(Counter(drawn))
