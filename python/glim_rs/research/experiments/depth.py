"""Each stage by attention against the same gradient steps: by kind, depth and MLP."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from glim_rs import Feature, Game, metrics, respond
from glim_rs.attention import Attention, Context, inner_step, outer_step
from glim_rs.attention.arrays import Array
from glim_rs.attention.layers import KINDS, Layer
from glim_rs.behaviors import GradientStep
from glim_rs.odds import sigmoid
from glim_rs.research.attention.blocks import inner_block, outer_block
from glim_rs.research.experiments.samples import line_of, sample_of, with_constant
from glim_rs.research.experiments.sources import Source

DEPTHS = (1, 5, 20, 50, 100)
CONTEXT, QUERIES = 500, 1000
INNER_ETA, OUTER_ETA = 0.02, 0.3


def inner_stage(source: Source, seed: int) -> dict[str, Any]:
    """Do the layers move unseen rows as repeated `GradientStep`s do? Every column moves."""
    sample = sample_of(source, seed)
    policy, X = sample.naive(), sample.test_X[:QUERIES]
    slopes, bias = line_of(policy)
    game, steps = Game(dict.fromkeys(range(len(slopes)), Feature(1.0))), [X]
    for _ in range(max(DEPTHS)):
        steps.append(respond(policy, steps[-1], game, GradientStep(INNER_ETA)).features)

    def tokens(rows: Array) -> Array:
        return with_constant(np.column_stack([rows, rows @ slopes + bias < 0]))

    def compare(ours: Array, theirs: Array) -> dict[str, float]:
        before, *after = (sigmoid(rows @ slopes + bias) for rows in (X, ours, theirs))
        return {
            "cosine_dx": metrics.cosine(ours - X, theirs - X),
            "l2_dx": metrics.l2(ours, theirs),
            "cosine_dy": metrics.cosine(after[0] - before, after[1] - before),
            "l2_dy": metrics.l2(*after),
            "mean_shift": metrics.mean_shift(ours, theirs),
            "kl": metrics.kl_divergence(theirs, ours),
        }

    blocks: dict[tuple[str, bool], list[Layer]] = {
        (kind, mlp): inner_block(slopes, bias, INNER_ETA, kind)
        if mlp
        else [inner_step(slopes, INNER_ETA, kind=kind)]
        for kind, mlp in product(KINDS, (True, False))
    }
    blocks["uniform", True] = _made_uniform(blocks["softmax", True])
    context, results = tokens(sample.X[:CONTEXT]), []
    for (kind, mlp), block in blocks.items():
        for depth, out in _at_depths(context, tokens(X), block):
            row = {"attention": kind, "mlp": mlp, "layers": depth}
            results.append(row | compare(out[:, : len(slopes)], steps[depth]))
    still = [{"layers": depth, **compare(X, steps[depth])} for depth in DEPTHS]
    return {"results": results, "nobody_moves": still}


def outer_stage(source: Source, seed: int) -> dict[str, Any]:
    """Do the layers score unseen rows as gradient descent on the context's logistic loss does?"""
    sample = sample_of(source, seed)
    center, y = sample.X[:CONTEXT].mean(axis=0), sample.y[:CONTEXT]
    X, test_y = with_constant(sample.X[:CONTEXT] - center), sample.test_y[:QUERIES]
    test_X = with_constant(sample.test_X[:QUERIES] - center)
    size, weights = X.shape[1], [np.zeros(X.shape[1])]
    for _ in range(max(DEPTHS)):
        weights.append(weights[-1] + OUTER_ETA * (y - sigmoid(X @ weights[-1])) @ X / len(X))

    def loss(scores: Array) -> float:
        return float(np.logaddexp(0, np.where(test_y, -scores, scores)).mean())

    def compare(scores: Array, depth: int) -> dict[str, float]:
        ours, theirs = sigmoid(scores), sigmoid(test_X @ weights[depth])
        return {
            "cosine_dy": metrics.cosine(ours - 0.5, theirs - 0.5),
            "l2_dy": metrics.l2(ours, theirs),
            "loss": loss(scores),
        }

    blocks = {(kind, True): outer_block(size, OUTER_ETA, kind) for kind in KINDS}
    blocks["uniform", True] = _made_uniform(blocks["softmax", True])
    # Without an MLP, the sigmoid is replaced by its tangent at 0, whose slope is a quarter.
    blocks |= {(kind, False): [outer_step(size, OUTER_ETA / 4, kind=kind)] for kind in KINDS}
    results = []
    for (kind, mlp), block in blocks.items():
        if mlp:
            context, queries = outer_tokens(X, y), outer_tokens(test_X)
        else:
            context = np.column_stack([X, 4 * y - 2, np.zeros(len(X))])
            queries = np.pad(test_X, [(0, 0), (0, 2)])
        for depth, out in _at_depths(context, queries, block):
            row = {"attention": kind, "mlp": mlp, "layers": depth}
            results.append(row | compare(out[:, size + 1], depth))
    gradient = [{"layers": depth, "loss": loss(test_X @ weights[depth])} for depth in DEPTHS]
    return {"results": results, "gradient": gradient}


def outer_tokens(X: Array, labels: Any = 0) -> Array:
    """Tokens for `outer_block`."""
    tokens = np.pad(X, [(0, 0), (0, 4)])
    tokens[:, -2], tokens[:, -1] = labels, 1
    return tokens


def _at_depths(context: Any, queries: Any, block: list[Layer]) -> Iterator[tuple[int, Array]]:
    done = 0
    for depth in DEPTHS:
        stored = Context(context, block, loops=depth - done)
        context, queries, done = stored.answer(context), stored.answer(queries), depth
        yield depth, queries


def _made_uniform(block: list[Layer]) -> list[Layer]:
    *rest, last = block
    assert isinstance(last, Attention)
    matrices = 0 * last.query, last.key, last.value, last.projection
    return [*rest, Attention(*matrices, last.kind, heads=last.heads)]
