"""Blocks to loop: the gradient steps, with MLPs that bring the gate and the residual up to date."""

import numpy as np

from glim_rs.attention.arrays import Array
from glim_rs.attention.constructions import inner_step, outer_step
from glim_rs.attention.layers import MLP, Attention, Layer


def inner_block(slopes: Array, bias: float, eta: float, kind: str = "linear") -> list[Layer]:
    """One step by those whom `x @ slopes + bias` rejects now. Tokens are `[x, gate, 1]`."""
    slots = np.eye(len(slopes) + 2)
    x, gate, one = slots[:-2], slots[-2], slots[-1]
    return [_rejected(gate, slopes @ x + bias * one, one), inner_step(slopes, eta, kind=kind)]


def outer_block(features: int, eta: float, kind: str = "linear") -> list[Layer]:
    """One step of logistic regression. Tokens are `[x, residual, score, label, 1]`.

    Only the context's labels reach any score: give the queries 0.
    """
    residual, score, label, one = np.eye(features + 4)[features:]
    step = outer_step(features, eta, kind=kind)
    matrices = [step.query, step.key, step.value, step.projection.T]
    query, key, value, projection = (np.pad(matrix, [(0, 0), (0, 2)]) for matrix in matrices)
    attention = Attention(query, key, value, projection.T, kind, heads=step.heads)
    return [_residual(residual, label, score, one), attention]


def game_block(features: int, move: float, eta: float) -> list[Layer]:
    """Both stages. Tokens are `[x, weights, shown, gate, score, residual, label, 1]`, where the
    first three have `features` slots each, and the last slot of `x` is a 1 that cannot move.

    Whoever the weights reject shows `x + move * weights`, and the weights take one step of
    logistic regression on what is shown.
    """
    slots = np.eye(3 * features + 5)
    x, weights, shown = np.split(slots[:-5], 3)
    gate, score, residual, label, one = slots[-5:]
    return [
        MLP(x - shown, shown.T, activation="identity"),
        _dot(score, weights, x, one),
        _rejected(gate, score, one),
        Attention([gate], [one], weights[:-1], move * shown[:-1].T),
        _dot(score, weights, shown, one),
        _residual(residual, label, score, one),
        Attention([one], [residual], shown, eta * weights.T),
    ]


# Arguments below are rows of the identity, or sums of them: each picks something out of a token.
# An MLP only adds, so each has a unit that takes away what its target held.


def _rejected(target: Array, score: Array, one: Array) -> MLP:
    output = np.column_stack([-target, target])
    return MLP([one, -score], output, activation="step", gate=[target, one])


def _residual(target: Array, label: Array, score: Array, one: Array) -> MLP:
    # The sigmoid of 0 is a half.
    output = np.column_stack([2 * target, -target])
    return MLP([0 * one, score], output, activation="sigmoid", gate=[label - target, one])


def _dot(target: Array, left: Array, right: Array, one: Array) -> MLP:
    output = np.repeat(target[:, None], len(left) + 1, axis=1)
    return MLP([-target, *left], output, activation="identity", gate=[one, *right])
