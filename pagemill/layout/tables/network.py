"""The trained graph network. docs/table-model.md is its card, and training/ rebuilds it.

The phrases exchange messages with their neighbours for a few rounds. It then answers questions
about each phrase, and about any pair, in log-odds.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from pagemill.layout.tables.graph import NEIGHBOURS

WEIGHTS = Path(__file__).with_name("weights.npz")
ROUNDS = 8
IN_TABLE, IN_HEADER, SPANS_COLUMNS, SPANS_ROWS = range(4)  # of a phrase
SAME_TABLE, SAME_CELL, SHARE_COLUMN, SHARE_ROW, SAME_FLOW = range(5)  # of a pair

Tensor = Any  # numpy's here, and torch's in training, which overrides the static methods


class Network:
    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        self.weights = weights

    def states(self, phrases: Tensor, edges: Tensor, neighbours: Tensor) -> Tensor:
        """What it makes of each phrase. The last two have `NEIGHBOURS` rows for each."""
        count = len(phrases)
        state = self._layer("phrase.out", self.relu(self._layer("phrase.in", phrases)))
        edges = self.relu(self._layer("edge", edges))
        for at in range(ROUNDS):
            own = self.normalized(state)
            heard = self.take(self._layer(f"{at}.send", own), neighbours)
            heard = (heard + self._layer(f"{at}.edge", edges)).reshape(count, NEIGHBOURS, -1)
            heard = self.relu(heard + self._layer(f"{at}.hear", own)[:, None]).reshape(count, -1)
            mixed = self.relu(self._layer(f"{at}.gather", heard) + self._layer(f"{at}.keep", own))
            state = state + self._layer(f"{at}.out", mixed)
        return self.normalized(state)

    def about_phrases(self, states: Tensor) -> Tensor:
        return self._layer("answer", states)

    def about_pairs(self, states: Tensor, a: Tensor, b: Tensor, features: Tensor) -> Tensor:
        mixed = self._layer("pair.in", features) + self.take(self._layer("pair.a", states), a)
        mixed = self.relu(mixed + self.take(self._layer("pair.b", states), b))
        return self._layer("pair.out", self.relu(self._layer("pair.mix", mixed)))

    def _layer(self, name: str, x: Tensor) -> Tensor:
        return self.linear(x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    @staticmethod
    def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return x @ weight.T + bias

    @staticmethod
    def relu(x: Tensor) -> Tensor:
        return np.maximum(x, 0)

    @staticmethod
    def take(x: Tensor, rows: Tensor) -> Tensor:
        return x.take(rows, 0)

    @staticmethod
    def normalized(x: Tensor) -> Tensor:
        x = x - x.mean(axis=1, keepdims=True)
        return x / np.sqrt((x * x).mean(axis=1, keepdims=True) + 1e-5)


@cache
def trained_network() -> Network:
    with np.load(WEIGHTS) as stored:
        return Network({name: stored[name].astype(np.float32) for name in stored})
