"""Fits the network's weights, with torch on a CPU."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from pagemill.layout.tables.graph import NEIGHBOURS
from pagemill.layout.tables.network import ROUNDS, Network, Tensor
from training.batches import NOT_ASKED, Batch, batch_of
from training.examples import Example

_STATE, _EDGE, _MESSAGE, _MIXED, _PAIR = 96, 48, 24, 144, 96
_BATCH_PHRASES = 1000
_RATE, _LATER_RATE = 3e-3, 7e-4
_REPORT_STEPS = 500
_EMPHASIS = torch.tensor(
    [1, 1, 2, 2, 2, 2, 3, 3, 0.5]
)  # of each question, in the order of network.py


class TorchNetwork(Network):
    linear = staticmethod(functional.linear)
    relu = staticmethod(torch.relu)

    @staticmethod
    def take(x: Tensor, rows: Tensor) -> Tensor:
        return x.index_select(0, rows)

    @staticmethod
    def normalized(x: Tensor) -> Tensor:
        return functional.layer_norm(x, x.shape[1:])


def _first_weights(sample: Batch) -> dict[str, torch.Tensor]:
    phrase, pair = sample.phrases.shape[1], sample.pairs.shape[1]
    shapes = {"phrase.in": (phrase, _MIXED), "phrase.out": (_MIXED, _STATE), "edge": (pair, _EDGE)}
    for at in range(ROUNDS):
        shapes |= {f"{at}.send": (_STATE, _MESSAGE), f"{at}.hear": (_STATE, _MESSAGE)}
        shapes |= {f"{at}.edge": (_EDGE, _MESSAGE), f"{at}.gather": (NEIGHBOURS * _MESSAGE, _MIXED)}
        shapes |= {f"{at}.keep": (_STATE, _MIXED), f"{at}.out": (_MIXED, _STATE)}
    shapes |= {"answer": (_STATE, sample.phrase_answers.shape[1]), "pair.in": (pair, _PAIR)}
    shapes |= {"pair.a": (_STATE, _PAIR), "pair.b": (_STATE, _PAIR), "pair.mix": (_PAIR, _EDGE)}
    shapes |= {"pair.out": (_EDGE, sample.pair_answers.shape[1])}
    layers = {name: torch.nn.Linear(*shape) for name, shape in shapes.items()}
    return {
        f"{name}.{part}": x
        for name, layer in layers.items()
        for part, x in layer.named_parameters()
    }


def _losses(network: TorchNetwork, batch: Batch) -> torch.Tensor:
    """One for each question."""
    x = Batch(*map(torch.from_numpy, batch))
    with torch.autocast("cpu", torch.bfloat16):
        states = network.states(x.phrases, x.edges, x.neighbours)
        given = network.about_phrases(states), network.about_pairs(states, x.a, x.b, x.pairs)
    losses = []
    for odds, right in zip(given, (x.phrase_answers, x.pair_answers), strict=True):
        each = functional.binary_cross_entropy_with_logits(
            odds.float(), right.clamp(0), reduction="none"
        )
        losses.append((each * (right != NOT_ASKED)).mean(dim=0))
    return torch.cat(losses)


def _batches(examples: list[Example], chance: np.random.Generator) -> Iterator[Batch]:
    """One pass over the examples."""
    chosen: list[Example] = []
    for at in chance.permutation(len(examples)):
        chosen.append(examples[at])
        if sum(len(example.truths) for example in chosen) > _BATCH_PHRASES:
            yield batch_of(chosen, chance)
            chosen = []


def fit(
    examples: list[Example], unseen: list[Example], steps: int, path: Path, goes_on: bool
) -> None:
    """Writes the weights to `path` as it goes, and prints the losses on the `unseen` pages."""
    torch.manual_seed(0)
    chance = np.random.default_rng(0)
    checks = list(_batches(unseen, chance))
    weights = _first_weights(checks[0])
    if goes_on:
        stored = np.load(path).items()
        weights = {name: torch.tensor(x).float().requires_grad_() for name, x in stored}
    network, rate = TorchNetwork(weights), _LATER_RATE if goes_on else _RATE
    matrices = {name: x for name, x in weights.items() if x.ndim == 2 and len(x) > 8}
    others = [x for name, x in weights.items() if name not in matrices]
    optimizers = [
        torch.optim.Muon(
            matrices.values(), _RATE, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"
        ),
        torch.optim.Adam(others, _RATE),
    ]
    began = time.monotonic()
    passes = (batch for _ in range(steps) for batch in _batches(examples, chance))
    for step, batch in zip(range(1, steps + 1), passes, strict=False):
        (_losses(network, batch) @ _EMPHASIS).backward()
        torch.nn.utils.clip_grad_norm_(list(weights.values()), 1)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = rate * min(step / 100, 1.01 - step / steps)
            optimizer.step()
            optimizer.zero_grad()
        if step % _REPORT_STEPS == 0 or step == steps:
            with torch.no_grad():
                losses = torch.stack([_losses(network, check) for check in checks]).mean(dim=0)
            print(
                step, f"{time.monotonic() - began:.0f} s", *(f"{x:.4f}" for x in losses), flush=True
            )
            np.savez(path, **{name: x.detach().half().numpy() for name, x in weights.items()})
