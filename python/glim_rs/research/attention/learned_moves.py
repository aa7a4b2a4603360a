"""Pretrained softmax layers that predict people's moves from the moves of others."""

from pathlib import Path

import numpy as np

from glim_rs.attention import MLP, Attention, forward
from glim_rs.attention.arrays import Array
from glim_rs.attention.layers import Layer
from glim_rs.training.pretrained import WEIGHTS, read_weights

PREFIX = "moves."
WIDTH, HEADS = 24, 2
ATTENTION = ("query", "key", "value", "projection")


def predicted_moves(X: Array, scores: Array, moves: Array, weights: Path = WEIGHTS) -> Array:
    """The first rows of `X` made these `moves`; predicts those of the others.

    The layers are told each row's score, and neither the costs nor the behavior. They run once for
    each column in which somebody moved.
    """
    own = {name.removeprefix(PREFIX): each for name, each in read_weights(weights).items()}
    layers: list[Layer] = []
    for k in range(len(own["query"])):
        matrices = (own[name][k] for name in ATTENTION)
        layers.append(Attention(*matrices, kind="softmax", heads=HEADS))  # type: ignore[misc]
        layers.append(MLP(own["hidden"][k], own["output"][k], own["bias"][k]))
    predicted = np.zeros((len(X) - len(moves), X.shape[1]))
    for column in np.flatnonzero(moves.any(axis=0)).tolist():
        tokens, unit = tokens_of(X, scores, moves, column)
        predicted[:, column] = unit * forward(tokens, layers, len(moves))[len(moves) :, -1]
    return predicted


def tokens_of(X: Array, scores: Array, moves: Array, column: int) -> tuple[Array, float]:
    """One a row, in units that the examples set. The last slot times the unit will be the move."""
    count, moved = len(moves), moves.any(axis=1)
    own, lengths = moves[:, column], np.linalg.norm(moves, axis=1)
    unit = np.copysign(np.sqrt((own[moved] ** 2).mean()), own.sum())
    x, gaps = X[:, column] / unit, scores / (np.abs(scores[:count][moved]).mean() + 1e-12)
    tokens = np.zeros((len(X), WIDTH))
    tokens[:, :7] = np.column_stack(
        [
            np.ones(len(X)),
            scores < 0,
            gaps.clip(-4, 4),
            np.arcsinh(gaps),
            np.arcsinh((x - x[:count].mean()) / (x[:count].std() + 1e-9)).clip(-4, 4),
            (max(x[:count].max(), (x[:count] + own / unit).max()) - x).clip(0, 3),
            np.arange(len(X)) < count,
        ]
    )
    tokens[:count, 7:10] = np.column_stack([own / unit, moved, lengths / lengths[moved].mean()])
    return tokens, float(unit)
