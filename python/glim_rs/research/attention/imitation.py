"""Softmax layers that learn a behavior from the example moves in their context."""

from collections.abc import Iterable

import numpy as np

from glim_rs.attention.arrays import Array
from glim_rs.attention.engine import Context
from glim_rs.attention.layers import MLP, Attention, Layer

SINK_SCORE = 100.0
"""What a sink scores with itself, so that its residual stays zero."""


def kernel_layers(features: int, outputs: int, bandwidths: Iterable[float]) -> list[Layer]:
    """Kernel regression, and then again on what is left (after Cheng et al. 2023).

    Tokens are `[z, 0, 1, sink, residual, prediction]`; the context's residuals start as its moves.
    Each layer adds `sum_i softmax_i(-|z_i - z|^2 / bandwidth) * residual_i` to the prediction, and
    takes it from the residual. An infinite bandwidth is uniform attention. A token that is 0 but
    for `sink = 1` is at no distance from any other, and has no residual.
    """
    slots = np.eye(features + 3 + 2 * outputs)
    z, (square, one, sink) = slots[:features], slots[features : features + 3]
    residual, prediction = np.split(slots[features + 3 :], 2)
    squares = MLP(z, np.outer(square, np.ones(features)), activation="identity", gate=z)
    closeness, key = np.vstack([2 * z, -one, -square]), np.vstack([z, square, one, sink])
    queries = (np.vstack([closeness / bandwidth, SINK_SCORE * sink]) for bandwidth in bandwidths)
    projection = (prediction - residual).T
    return [squares, *(Attention(query, key, residual, projection, "softmax") for query in queries)]


class Imitator:
    """A stored context of rows and their moves, which predicts the moves of other rows.

    Args:
        X: Rows on a common scale, such as standard deviations.
        bandwidths: One for each layer, as a share of the rows' median squared distance.
        cues: Further numbers that people know of themselves, such as their score.
        adapt: Whether distance counts most along the directions in which the moves differ, with
            long tails drawn in. Otherwise it is the plain distance.
        sink: Whether the context has a sink. A row far from all examples then keeps what the wider
            layers gave it, rather than copy the nearest: better on average, but less varied.
    """

    def __init__(
        self,
        X: Array,
        moves: Array,
        bandwidths: Iterable[float],
        cues: Array | None = None,
        *,
        adapt: bool = True,
        sink: bool = False,
    ) -> None:
        # The moves are kept as coordinates in their own span, which is often far narrower than X.
        self._mean = moves.mean(axis=0)
        _, sizes, directions = np.linalg.svd(moves - self._mean, full_matrices=False)
        rank = max(1, int((sizes > 1e-6 * sizes[0]).sum()))
        self._basis = directions[:rank]
        self._metric = self._basis.T * sizes[:rank] ** (2 / 3) if adapt else None
        parts = self._parts(X, cues)
        self._centers = [part.mean(axis=0) for part in parts]
        self._spreads = [float(np.sqrt(part.var(axis=0).sum())) or 1.0 for part in parts]
        tokens, features = self._tokens(X, cues), sum(part.shape[1] for part in parts)
        tokens[:, -2 * rank : -rank] = (moves - self._mean) @ self._basis.T
        typical = _median_square_distance(tokens[:300, :features]) or 1.0
        layers = kernel_layers(features, rank, (share * typical for share in bandwidths))
        if sink:
            tokens = np.vstack([tokens, np.eye(1, tokens.shape[1], features + 2)])
        self._context = Context(tokens, layers)

    def moves(self, X: Array, cues: Array | None = None) -> Array:
        tokens = self._tokens(X, cues)
        prediction = range(tokens.shape[1] - len(self._basis), tokens.shape[1])
        return np.asarray(self._mean + self._context.answer(tokens, prediction) @ self._basis)

    def _parts(self, X: Array, cues: Array | None) -> list[Array]:
        """What distance is measured on: the rows count as much as each cue."""
        rows = X if self._metric is None else np.arcsinh(X) @ self._metric
        return [rows] if cues is None else [rows, *np.arcsinh(cues).T[..., None]]

    def _tokens(self, X: Array, cues: Array | None) -> Array:
        scaled = zip(self._parts(X, cues), self._centers, self._spreads, strict=True)
        rest = np.zeros((len(X), 3 + 2 * len(self._basis)))
        rest[:, 1] = 1
        return np.hstack([*((part - center) / spread for part, center, spread in scaled), rest])


def _median_square_distance(z: Array) -> float:
    return float(np.median([((z - row) ** 2).sum(axis=1) for row in z]))
