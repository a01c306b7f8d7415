"""Turns examples into the network's inputs and right answers, a little changed each time."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pagemill.layout.tables.graph import NEIGHBOURS, Graph
from pagemill.layout.tables.phrases import STYLES, Floats, Indices, Phrases
from training.examples import Example

NOT_ASKED = -1
_ASKED_EDGES = 0.3  # of all


class Batch(NamedTuple):
    phrases: Floats
    edges: Floats
    neighbours: Indices
    a: Indices
    b: Indices
    pairs: Floats
    phrase_answers: Floats
    pair_answers: Floats


def batch_of(examples: list[Example], chance: np.random.Generator) -> Batch:
    parts, offset = [], 0
    for example in examples:
        part = _lesson(Graph(_varied(example, chance)), example.truths, chance)
        parts.append(
            part._replace(neighbours=part.neighbours + offset, a=part.a + offset, b=part.b + offset)
        )
        offset += len(part.phrases)
    # torch compiles its kernels anew for each size, so the sizes are rounded up.
    phrases, pairs = -offset % 128, -sum(len(part.a) for part in parts) % 1024
    edges = phrases * NEIGHBOURS
    sizes = phrases, edges, edges, pairs, pairs, pairs, phrases, pairs
    fills = 0, 0, 0, 0, 0, 0, NOT_ASKED, NOT_ASKED
    padding = zip(parts[0], sizes, fills, strict=True)
    parts.append(Batch(*(np.full((n, *x.shape[1:]), fill, x.dtype) for x, n, fill in padding)))
    return Batch(*map(np.concatenate, zip(*parts, strict=True)))


def _varied(example: Example, chance: np.random.Generator) -> Phrases:
    """As other producers would make it: drawn in another order, with other fonts, or scanned."""
    phrases, (_, table, _, _, left, *_) = example.phrases, example.truths.T
    stretch = np.float32([chance.uniform(0.92, 1.15), chance.uniform(0.94, 1.2)])
    boxes, rules, looks = phrases.boxes.copy(), phrases.rules.copy(), phrases.looks.copy()
    boxes[:, ::2] *= stretch[0]
    boxes[:, 1::2] += (stretch[1] - 1) * boxes[:, 1::2].mean(axis=1, keepdims=True)
    rules[:, :4] *= np.tile(stretch, 2)
    sizes, fonts, orders = phrases.sizes, phrases.fonts, phrases.orders.copy()
    is_scan = phrases.is_scan or chance.random() < 0.08
    by_lines = np.round(boxes[:, 3] / 4) * 1000 + boxes[:, 0]
    way = chance.random() * (2 if example.typesetter == "tex" else 1)
    if is_scan or way < 0.04:
        orders = orders if phrases.is_scan else by_lines
    elif way < 0.3:  # tables that were typed line by line, or drawn column by column
        for own in (table == each for each in set(table.tolist()) - {-1}):
            key = by_lines[own] if way < 0.22 else left[own] * 1e6 + by_lines[own]
            orders[own] = np.sort(orders[own])[np.argsort(np.argsort(key))]
    if chance.random() < 0.15:  # tables that are drawn after the text around them
        orders += (table >= 0) * (not is_scan) * 1e6
    if is_scan or chance.random() < 0.08:
        looks[:, STYLES], fonts = 0, fonts * 0
    if is_scan and not phrases.is_scan:
        sizes = sizes * chance.choice(np.float32([1] * 12 + [0.85, 1.2]), len(sizes))
        rules = rules[(rules[:, 4] == 0) & (chance.random(len(rules)) < chance.choice([0.9, 1]))]
    elif chance.random() < 0.15:  # a rule or two that were left out
        rules = rules[chance.random(len(rules)) < 0.95]
    if not is_scan and chance.random() < 0.15:  # a coloured page, or one with a border
        (x0, y0), (x1, y1) = boxes[:, :2].min(axis=0) - 15, boxes[:, 2:].max(axis=0) + 15
        edges = (x0, y0, x1, y0), (x0, y1, x1, y1), (x0, y0, x0, y1), (x1, y0, x1, y1)
        shade = chance.random() < 0.7
        rules = np.concatenate([rules, np.float32([(*edge, shade) for edge in edges])])
    odd = chance.random(len(looks)) < chance.choice([0, 0.02, 0.08])  # real text is less regular
    looks[odd] = looks[chance.integers(len(looks), size=odd.sum())]
    jitter = 0.08 if is_scan else chance.choice([0, 0, 0.01, 0.04])
    boxes += np.tile(chance.normal(0, jitter, (len(sizes), 2)), 2) * sizes[:, None]
    return replace(
        phrases,
        boxes=boxes,
        sizes=sizes,
        orders=orders,
        fonts=fonts,
        looks=looks,
        rules=rules,
        is_scan=is_scan,
    )


def _lesson(graph: Graph, truths: Indices, chance: np.random.Generator) -> Batch:
    flow, table, top, bottom, left, right, is_header = truths.T
    spans = right - left > 1, bottom - top > 1
    phrase_answers = np.where(table >= 0, [table >= 0, is_header, *spans], NOT_ASKED)
    phrase_answers[0] = table >= 0

    own, neighbours = graph.edges
    asked = (own != neighbours) & (chance.random(len(own)) < _ASKED_EDGES)
    far_a, far_b = _distant_pairs(graph, table, spans[0] | spans[1], chance)
    a, b = np.concatenate([own[asked], far_a]), np.concatenate([neighbours[asked], far_b])
    pairs = np.concatenate([graph.edge_features[asked], graph.pair_features(far_a, far_b)])
    same_table = (table[a] == table[b]) & (table[a] >= 0)
    column = (left[a] < right[b]) & (left[b] < right[a])
    row = (top[a] < bottom[b]) & (top[b] < bottom[a])
    answers = np.array([same_table, row & column, column, row, flow[a] == flow[b]], np.float32)
    answers[1:4, ~same_table] = NOT_ASKED
    answers[4, same_table] = NOT_ASKED
    inputs = graph.phrase_features, graph.edge_features, neighbours
    return Batch(*inputs, a, b, pairs, phrase_answers.T.astype(np.float32), answers.T)


def _distant_pairs(
    graph: Graph, table: Indices, spans: np.ndarray, chance: np.random.Generator
) -> tuple[Indices, Indices]:
    """Pairs in one table that are no neighbours, as are asked about when its grid is made."""
    firsts, seconds = [np.zeros(0, int)], [np.zeros(0, int)]
    for members in (np.flatnonzero(table == each) for each in set(table.tolist()) - {-1}):
        for axis in (0, 1):
            ordered = members[np.argsort(graph.middles[axis, members])]
            ranks = np.arange(len(members)).repeat(
                np.where(spans[ordered], 14, chance.integers(2, size=len(members)))
            )
            steps = chance.normal(0, len(members) * chance.choice([0.08, 0.3], len(ranks)) + 2)
            firsts.append(ordered[ranks])
            seconds.append(ordered[np.clip(ranks + steps.round().astype(int), 0, len(members) - 1)])
    return np.concatenate(firsts), np.concatenate(seconds)
