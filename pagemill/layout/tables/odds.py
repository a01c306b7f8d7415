"""What the network thinks of one page."""

from collections.abc import Iterable, Sequence

import numpy as np

from pagemill.layout.tables.clusters import cluster
from pagemill.layout.tables.graph import NEIGHBOURS, PLACED_NEIGHBOURS, Graph
from pagemill.layout.tables.network import IN_TABLE, SAME_TABLE, Network
from pagemill.layout.tables.phrases import Floats, Indices

_WITNESSES = 4  # of a row or a column, to ask whether something else is in it
_SAMPLE = 50  # of a long column, among which those are sought


def probability(odds: Floats) -> Floats:
    return 0.5 + np.tanh(odds / 2) / 2


class Odds:
    """Log-odds, for each phrase and for each pair of neighbours `a` and `b`."""

    def __init__(self, graph: Graph, network: Network) -> None:
        self.graph, self._network = graph, network
        a, b = graph.edges
        self._states = network.states(graph.phrase_features, graph.edge_features, b)
        self.phrases: Floats = network.about_phrases(self._states)
        near = np.flatnonzero((a != b) & (np.arange(len(a)) % NEIGHBOURS < PLACED_NEIGHBOURS))
        keys = np.minimum(a, b) * graph.count + np.maximum(a, b)
        distinct = near[np.unique(keys[near], return_index=True)[1]]
        self.a: Indices = a[distinct]
        self.b: Indices = b[distinct]
        features = graph.edge_features[distinct]
        self.pairs: Floats = network.about_pairs(self._states, self.a, self.b, features)
        self.in_one_table = probability(self.pairs[:, SAME_TABLE])
        self.in_table = probability(self.phrases[:, IN_TABLE])

    def groups(self, members: Iterable[int], question: int) -> list[list[int]]:
        is_member = np.zeros(self.graph.count, bool)
        is_member[members := list(members)] = True
        inside = is_member[self.a] & is_member[self.b]
        columns = self.a[inside], self.b[inside], self.pairs[inside, question]
        return cluster(members, zip(*(x.tolist() for x in columns), strict=True))

    def between(self, couples: Sequence[tuple[list[int], list[int]]], question: int) -> Floats:
        """For each couple of groups, the mean of the odds of their nearest members."""
        if not couples:
            return np.zeros(0, np.float32)
        asked = [self._nearest(*couple) for couple in couples]
        a, b = np.concatenate(asked, axis=1)
        odds = self._network.about_pairs(self._states, a, b, self.graph.pair_features(a, b))
        owners = np.arange(len(asked)).repeat([x.shape[1] for x in asked])
        return (np.bincount(owners, odds[:, question]) / np.bincount(owners)).astype(np.float32)

    def _nearest(self, first: list[int], second: list[int]) -> Indices:
        middles, first = self.graph.middles, first[:: len(first) // _SAMPLE + 1]
        distances = np.abs(middles[:, first, None] - middles[:, None, second]).sum(axis=0)
        a, b = np.divmod(np.argsort(distances, axis=None)[:_WITNESSES], len(second))
        return np.array([np.take(first, a), np.take(second, b)])
