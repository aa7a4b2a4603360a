"""Trains one layer of linear attention from a random start, with gradients derived by hand."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from glim_rs.attention.arrays import Array
from glim_rs.attention.layers import Attention


class Tasks(NamedTuple):
    """Arrays of (tasks, tokens, slots). `targets` is what the queries' `slots` should become."""

    contexts: Array
    queries: Array
    targets: Array
    slots: slice


def loss_and_gradient(weights: Array, tasks: Tasks) -> tuple[float, Array]:
    """Half the mean squared error of a query. `weights` stacks query, key, value and projection."""
    query, key, value, projection = weights
    contexts, queries, targets, slots = tasks
    matching, writing = query.T @ key, projection[slots] @ value
    moments = contexts.mT @ contexts / contexts.shape[1]
    attended = queries @ matching @ moments
    errors = queries[..., slots] + attended @ writing.T - targets
    count = errors.shape[0] * errors.shape[1]
    by_writing = np.tensordot(errors, attended, ((0, 1), (0, 1))) / count
    by_matching = np.tensordot(queries, errors @ writing @ moments, ((0, 1), (0, 1))) / count
    gradient = np.zeros_like(weights)
    gradient[0], gradient[1] = key @ by_matching.T, query @ by_matching
    gradient[2], gradient[3][slots] = projection[slots].T @ by_writing, by_writing @ value.T
    return float((errors**2).sum() / (2 * count)), gradient


def train(
    draw: Callable[[np.random.Generator], Tasks], steps: int, seed: int, rate: float = 0.01
) -> Attention:
    """Adam on fresh tasks at every step, with a rate that falls to zero."""
    generator = np.random.default_rng(seed)
    width = draw(generator).queries.shape[-1]
    weights = 0.02 * generator.standard_normal((4, width, width))
    mean, square = np.zeros_like(weights), np.zeros_like(weights)
    for step in range(1, steps + 1):
        gradient = loss_and_gradient(weights, draw(generator))[1]
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient**2 - square)
        direction = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
        weights -= rate * (1 - step / steps) * direction
    query, key, value, projection = weights
    return Attention(query, key, value, projection)


def likeness(learned: Attention, built: Attention, tasks: Tasks) -> tuple[float, float]:
    """The cosine between two layers' weights, and the ratio of their sizes.

    A layer is `query.T @ key` times `projection @ value`, and a factor can pass from one to the
    other, so this compares their outer products. Slots that the tasks leave at zero do not count:
    no gradient reaches their weights.
    """
    asked, known = (np.any(tokens, axis=(0, 1)) for tokens in (tasks.queries, tasks.contexts))
    ours, theirs = (
        np.outer(
            (layer.query.T @ layer.key)[np.ix_(asked, known)],
            (layer.projection[tasks.slots] @ layer.value)[:, known],
        )
        for layer in (learned, built)
    )
    sizes = np.linalg.norm(ours), np.linalg.norm(theirs)
    return float((ours * theirs).sum() / (sizes[0] * sizes[1])), float(sizes[0] / sizes[1])
