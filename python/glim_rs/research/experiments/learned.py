"""Whether training from a random start finds the constructed weights."""

from collections.abc import Callable
from typing import Any

import numpy as np

from glim_rs import metrics
from glim_rs.attention import Attention, forward, outer_step
from glim_rs.attention.arrays import Array
from glim_rs.research.attention.learning import Tasks, likeness, train

Draw = Callable[[np.random.Generator, int], Tasks]
EXAMPLES = 10
GAME_FEATURES, MOVE = 4, 0.5
REGRESSION_FEATURES = 10


def learned_weights(task: str, seed: int, steps: int, tests: int) -> dict[str, Any]:
    """One linear layer for the inner or outer stage, or von Oswald et al.'s (2023) regression.

    The control is the layer before training.
    """
    draw = {"inner": _moves, "outer": _gamed_labels, "regression": _regression}[task]
    generator = np.random.default_rng([seed, 1])
    built = _inner_step() if task == "inner" else _tuned_step(draw(generator, 5 * tests))
    tasks = draw(generator, tests)
    expected = _changes(built, tasks)
    return {
        "constructed_loss": float(_losses(expected, tasks).mean()),
        "learned": _compare(_trained(draw, steps, seed), built, tasks, expected),
        "untrained": _compare(_trained(draw, 0, seed), built, tasks, expected),
    }


def _inner_step() -> Attention:
    slots = np.eye(2 * GAME_FEATURES + 2)
    x, slopes = np.split(slots[:-2], 2)
    return Attention([slots[-2]], [slots[-1]], slopes, MOVE * x.T)


def _trained(draw: Draw, steps: int, seed: int) -> Attention:
    return train(lambda generator: draw(generator, 256), steps, seed)


def _compare(layer: Attention, built: Attention, tasks: Tasks, expected: Array) -> dict[str, float]:
    (cosine, size), changes = likeness(layer, built, tasks), _changes(layer, tasks)
    return {
        "cosine_weights": cosine,
        "size_ratio": size,
        "cosine_outputs": metrics.cosine(changes, expected),
        "loss": float(_losses(changes, tasks).mean()),
    }


def _changes(layer: Attention, tasks: Tasks) -> Array:
    """What the engine adds to the queries' slots."""
    every = np.concatenate([tasks.contexts, tasks.queries], axis=1)
    out = np.stack([forward(tokens, layer, EXAMPLES, threads=1) for tokens in every])
    return np.asarray((out - every)[:, EXAMPLES:, tasks.slots])


def _losses(changes: Array, tasks: Tasks) -> Array:
    errors = tasks.queries[..., tasks.slots] + changes - tasks.targets
    return np.asarray((errors**2).sum(axis=-1).mean(axis=-1) / 2)


def _tuned_step(tasks: Tasks) -> Attention:
    """The outer step with the best step size, which least squares gives."""
    x, residual = tasks.contexts[..., :-2], tasks.contexts[..., -2:-1]
    unit = tasks.queries[..., :-2] @ (x.mT @ residual) / EXAMPLES
    return outer_step(x.shape[-1], float((unit * tasks.targets).sum() / (unit**2).sum()))


def _games(generator: np.random.Generator, count: int) -> tuple[Array, Array, Array]:
    """For each game, its rows, its policy's slopes at each, and who is rejected."""
    x = generator.standard_normal((count, 2 * EXAMPLES, GAME_FEATURES))
    slopes = generator.standard_normal((count, 1, GAME_FEATURES)) / np.sqrt(GAME_FEATURES)
    return x, np.broadcast_to(slopes, x.shape), (x @ slopes.mT < 0).astype(np.float64)


def _moves(generator: np.random.Generator, count: int) -> Tasks:
    """Tokens are `[x, slopes, gate, 1]`. The queries are not told the slopes."""
    x, slopes, gate = _games(generator, count)
    tokens = np.concatenate([x, slopes, gate, np.ones_like(gate)], axis=-1)
    tokens[:, EXAMPLES:, GAME_FEATURES:-2] = 0
    targets = (x + MOVE * gate * slopes)[:, EXAMPLES:]
    return Tasks(tokens[:, :EXAMPLES], tokens[:, EXAMPLES:], targets, slice(GAME_FEATURES))


def _gamed_labels(generator: np.random.Generator, count: int) -> Tasks:
    """Rows that have gamed one policy, labeled by another line through their true features."""
    x, slopes, gate = _games(generator, count)
    labels = x @ generator.standard_normal((count, GAME_FEATURES, 1)) > 0
    return _prediction(x + MOVE * gate * slopes, np.where(labels, 0.5, -0.5))


def _regression(generator: np.random.Generator, count: int) -> Tasks:
    x = generator.uniform(-1, 1, (count, 2 * EXAMPLES, REGRESSION_FEATURES))
    return _prediction(x, x @ generator.standard_normal((count, REGRESSION_FEATURES, 1)))


def _prediction(x: Array, y: Array) -> Tasks:
    """Tokens are `[x, residual, score]`. Training sees only `y`, never a gradient step."""
    tokens = np.concatenate([x, y, np.zeros_like(y)], axis=-1)
    tokens[:, EXAMPLES:, -2] = 0
    return Tasks(tokens[:, :EXAMPLES], tokens[:, EXAMPLES:], y[:, EXAMPLES:], slice(-1, None))
