"""Whether agreement with the gradient decays over many blocks on many rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glim_rs import Feature, Game, metrics, respond
from glim_rs.attention import Context
from glim_rs.attention.arrays import Array
from glim_rs.odds import sigmoid
from glim_rs.research.attention.blocks import game_block
from glim_rs.research.bench.shapes import SHAPES
from glim_rs.research.experiments.samples import with_constant
from glim_rs.research.training import loss_and_gradient, training_set

SOLVER_FEATURES = 50
FEATURES, BLOCKS, UNSEEN = 10, 100, 2000
MOVE, ETA = 0.5, 1.0
SHAPE = SHAPES["generated-cisfraud"]
SHAPE_ETA = 0.05
"""Shorter steps, as its hundreds of columns are correlated."""


def solver_at_scale(rows: int, seed: int) -> dict[str, Any]:
    """The attention solver's own block against plain steps on the gradient solver's loss.

    Rows are float32, with bounds that bind. The control takes the steps while nobody moves.
    """
    generator = np.random.default_rng(seed)
    X = generator.standard_normal((rows, SOLVER_FEATURES), dtype=np.float32).clip(-2, 2)
    truth = generator.standard_normal(SOLVER_FEATURES, dtype=np.float32) / 3
    features = dict.fromkeys(range(SOLVER_FEATURES), Feature(1.0, lower=-2, upper=2))
    game = Game(features, participation=0.5)
    return _solver_against_steps(X, X @ truth > generator.logistic(size=rows), game, ETA, generator)


def solver_on_shape(rows: int, seed: int) -> dict[str, Any]:
    """The same on generated rows with CISFraud's integers, categories and gaps."""
    table = SHAPE.generate(rows)
    game = Game.from_data(table.features, participation=0.5)
    generator = np.random.default_rng(seed)
    return _solver_against_steps(table.features, table.qualified, game, SHAPE_ETA, generator)


def _solver_against_steps(
    X: Any, y: NDArray[np.bool_], game: Game, eta: float, generator: np.random.Generator
) -> dict[str, Any]:
    training = training_set(X, y, game)
    start = 0.01 * generator.standard_normal(training.layout.size)
    some = X[:UNSEEN]

    def descend(participation: float) -> Array:
        objective, at = training.objective(replace(game, participation=participation)), start
        for _ in range(BLOCKS):
            at = at - eta * loss_and_gradient(objective.sums(at.tolist()))[1] / len(y)
        return at

    def in_reaches(rows: Any) -> Array:
        columns = [np.asarray(rows[:, key]) / term.reach for key, term in game.numeric.items()]
        return np.asarray(np.nan_to_num(np.column_stack(columns)))

    def moves(parameters: Array) -> Array:
        moved = respond(training.layout.policy(parameters), some, game).features
        return in_reaches(moved) - in_reaches(some)

    def compare(found: Array) -> dict[str, float]:
        return {
            "cosine_weights": metrics.cosine(found, expected),
            "cosine_dx": metrics.cosine(moves(found), moves(expected)),
        }

    expected, objective = descend(game.participation), training.objective(game)
    plain = np.ones((1, len(start)))
    ours, _ = objective.attention_blocks(start.tolist(), [eta] * BLOCKS, 0, 0, plain)
    return {"attention": compare(ours), "nobody_moves": compare(descend(0))}


def agreement_at_scale(rows: int, seed: int) -> dict[str, Any]:
    """Both stages in float32 tokens, against the same steps by NumPy in float64, block by block.

    Every row is context. The control takes the same outer steps while nobody moves.
    """
    generator = np.random.default_rng(seed)
    drawn = generator.standard_normal((rows + UNSEEN, FEATURES), dtype=np.float32)
    X = with_constant(drawn.astype(np.float64))
    y = X[UNSEEN:] @ generator.standard_normal(FEATURES + 1) > generator.logistic(size=rows)
    unseen, size = X[:UNSEEN], FEATURES + 1
    tokens = np.zeros((len(X), 3 * size + 5), dtype=np.float32)
    tokens[:, :size], tokens[UNSEEN:, -2], tokens[:, -1] = X, y, 1
    block = game_block(size, MOVE, ETA)
    context = Context(tokens[UNSEEN:], block, loops=BLOCKS)
    # After a block, a token holds the new weights, and what it showed to the ones before.
    trace = context.trace(tokens[:UNSEEN], range(size, 3 * size))[len(block) :: len(block)]
    steps = list(_gradient_steps(X[UNSEEN:], y, MOVE))

    def compare(weights: Array, shown: Array, number: int) -> dict[str, float]:
        theirs = _shown(unseen, steps[number], MOVE)
        changes = sigmoid(shown @ weights) - 0.5, sigmoid(theirs @ steps[number + 1]) - 0.5
        return {
            "cosine_weights": metrics.cosine(weights, steps[number + 1]),
            "cosine_dx": metrics.cosine(shown - unseen, theirs - unseen),
            "cosine_dy": metrics.cosine(*changes),
            "mean_shift": metrics.mean_shift(shown, theirs),
            "kl": metrics.kl_divergence(theirs[:, :-1], shown[:, :-1]),
        }

    ours = [compare(t[0, :size], t[:, size:], number) for number, t in enumerate(trace)]
    worst = {k: (min if "cosine" in k else max)(block[k] for block in ours) for k in ours[0]}
    still = list(_gradient_steps(X[UNSEEN:], y, 0))[-1]
    return {"worst_block": worst, "nobody_moves": compare(still, unseen, BLOCKS - 1)}


def _shown(X: Array, weights: Array, move: float) -> Array:
    return X + np.outer(X @ weights < 0, np.append(move * weights[:-1], 0))


def _gradient_steps(X: Array, y: NDArray[np.bool_], move: float) -> Iterator[Array]:
    weights = np.zeros(X.shape[1])
    yield weights
    for _ in range(BLOCKS):
        scores, step = X @ weights, np.append(move * weights[:-1], 0)
        rejected = scores < 0
        residuals = y - sigmoid(scores + rejected * (step @ weights))
        weights = weights + ETA * (residuals @ X + (residuals @ rejected) * step) / len(X)
        yield weights
