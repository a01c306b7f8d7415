"""Groups things by the odds that pairs of them belong together."""

import heapq
from collections import defaultdict
from collections.abc import Iterable


def cluster(members: Iterable[int], odds: Iterable[tuple[int, int, float]]) -> list[list[int]]:
    """Joins the two groups whose log-odds add up highest, while any sum is positive.

    This is greedy additive edge contraction. One wrong pair is outvoted by the others.
    """
    groups = {member: [member] for member in members}
    sums: dict[int, dict[int, float]] = {member: defaultdict(float) for member in groups}
    for a, b, weight in odds:
        if a != b and a in groups and b in groups:
            sums[a][b] = sums[b][a] = sums[a][b] + weight
    queue = [(-w, a, b) for a, own in sums.items() for b, w in own.items() if a < b and w > 0]
    heapq.heapify(queue)
    while queue:
        weight, a, b = heapq.heappop(queue)
        if a not in groups or sums[a].get(b) != -weight:
            continue  # one of the two has changed since
        if len(sums[a]) < len(sums[b]):
            a, b = b, a
        groups[a] += groups.pop(b)
        for other, more in sums.pop(b).items():
            del sums[other][b]
            if other != a:
                total = sums[a][other] = sums[other][a] = sums[a][other] + more
                if total > 0:
                    heapq.heappush(queue, (-total, a, other))
    return list(groups.values())
