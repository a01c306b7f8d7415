"""The estimators, against made-up collections and a server on a made-up clock."""

import heapq
import random
from collections import Counter

import pytest

from pagemill.pipeline.estimating import sampling
from pagemill.pipeline.estimating.forecast import measure_throughput


def collection(chance, count):
    """Page counts with a long tail. A fifth are scans, twenty times the size for their pages."""
    pages = [round(chance.lognormvariate(2, 1.2)) + 1 for _ in range(count)]
    each = (chance.lognormvariate(10, 0.7) * chance.choice([1, 1, 1, 1, 20]) for _ in pages)
    return pages, [int(n * size) + 20_000 for n, size in zip(pages, each, strict=True)]


def test_a_tenth_of_the_files_gives_the_pages_and_an_honest_range():
    chance = random.Random(0)
    pages, sizes = collection(chance, 4000)
    counts = dict(enumerate(pages))
    found = [sampling.total(sampling.choose_files(sizes, 400, chance), counts) for _ in range(100)]
    assert sum(abs(each.value / sum(pages) - 1) < 0.2 for each in found) >= 98
    assert sum(each.low <= sum(pages) <= each.high for each in found) >= 88


def test_every_file_is_in_one_stratum_and_every_page_can_be_drawn():
    chance = random.Random(0)
    for _ in range(200):
        sizes = chance.choices([0, 1, 1000, 10**9], k=chance.randint(1, 120))
        most = chance.randint(2, 100)
        strata = sampling.choose_files(sizes, most, chance)
        chosen = [index for stratum in strata for index in stratum.chosen]
        assert sum(stratum.files for stratum in strata) == len(sizes)
        assert len(set(chosen)) == len(chosen) <= most
        counts = {index: chance.randint(0, 3) for index in chosen}
        count = sampling.pages_wanted(1.0, sampling.total(strata, counts).value)
        drawn = sampling.choose_pages(strata, counts, count, chance)
        every = {(index, page + 1): 1 for index in chosen for page in range(counts[index])}
        assert drawn == every if len(sizes) <= most else set(drawn) <= set(every)


def test_a_sample_does_not_fall_in_step_with_the_documents():
    strata = [sampling.Stratum(200, list(range(200)))]
    drawn = sampling.choose_pages(strata, dict.fromkeys(range(200), 10), 200, random.Random(0))
    assert max(Counter(page for _, page in drawn).values()) < 40


def trial(pages, slots, chance):
    """Pages of 10 s on average. The window grows by 22% every 2 s, up to the slots."""
    spans, ends, now = [], [], 0.0
    while len(spans) < pages:
        while ends and ends[0] <= now:
            heapq.heappop(ends)
        if len(ends) < min(slots, 8 * 1.22 ** min(now // 2, 40)):
            heapq.heappush(ends, end := now + chance.gammavariate(4, 2.5))
            spans.append([(now, end)])
            now += 0.001
        else:
            now += 0.01
    return spans


@pytest.mark.parametrize(("pages", "slots"), [(60, 8), (200, 32), (600, 128), (1000, 200)])
def test_ramp_up_and_tail_do_not_slow_the_pace(pages, slots):
    spans = trial(pages, slots, random.Random(pages))
    throughput = measure_throughput(spans, [])
    assert throughput.saturated
    assert throughput.seconds_per_page.value == pytest.approx(10 / slots, rel=0.15)
    whole = max(page[0][1] for page in spans)
    assert throughput.overhead_seconds + pages * throughput.seconds_per_page.value == pytest.approx(
        whole
    )


@pytest.mark.parametrize("pages", [1, 2, 8, 20, 100, 250])
def test_a_sample_too_small_to_fill_the_server_is_noticed(pages):
    throughput = measure_throughput(trial(pages, 256, random.Random(0)), [])
    assert not throughput.saturated
    assert throughput.seconds_per_page.value > 10 / 256
