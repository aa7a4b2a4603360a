"""The core's search against an MLP, for the quadratic cost with reach 1, in batched NumPy.

It has the same starts, steps, stopping rule and polishing, stays in float32, works on blocks that
fit the cache, and drops rows as they finish.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from glim_rs.research.bench.baselines import BLOCK

Array = NDArray[Any]


class _Search:
    def __init__(
        self, X: Array, hidden: Array, base: Array, outputs: Array, bias: float, bound: float
    ):
        self.hidden, self.base, self.outputs, self.bias = hidden, base, outputs, bias
        self.low, self.high = -bound - X, bound - X

    def score(self, inputs: Array) -> tuple[Array, Array]:
        activations = np.tanh(inputs)
        return activations @ self.outputs + self.bias, activations

    def project(self, u: Array, rows: Array, limit: Array) -> Array:
        low, high, squares = self.low[rows], self.high[rows], u * u
        level = np.sqrt(np.minimum(limit / (squares.sum(axis=1) + 1e-30), 1))
        for _ in range(2):
            scaled = u * level[:, None]
            inside = np.minimum(np.maximum(scaled, low), high)
            free = np.einsum("ij,ij->i", squares, scaled == inside) + 1e-30
            level = np.sqrt(np.clip(level**2 + (limit - _norms(inside)) / free, 0, 1))
        u = np.minimum(np.maximum(u * level[:, None], low), high)
        shrunk: Array = u * np.sqrt(np.minimum(limit / (_norms(u) + 1e-30), 1))[:, None]
        return shrunk

    def climb(self, u: Array, rows: Array, limit: Array, steps: int) -> Array:
        score, activations = self.score(self.base[rows] + u @ self.hidden.T)
        slope = ((1 - activations**2) * self.outputs) @ self.hidden
        stride, live = 2 * np.sqrt(limit), np.arange(len(rows))
        for _ in range(steps):
            at, here, heading = rows[live], u[live], slope[live]
            heading *= np.where(heading > 0, here < self.high[at], here > self.low[at])
            scale = stride[live] / np.sqrt(_norms(heading) + 1e-30)
            trial = self.project(here + heading * scale[:, None], at, limit[live])
            tried, activations = self.score(self.base[at] + trial @ self.hidden.T)
            rise = tried - score[live]
            rose = live[rise > 0]
            u[rose], score[rose] = trial[rise > 0], tried[rise > 0]
            slope[rose] = ((1 - activations[rise > 0] ** 2) * self.outputs) @ self.hidden
            stride[live[rise <= 0]] *= 0.3
            live = live[abs(rise) > 1e-3]
            if not len(live):
                break
        return score

    def pull_back(self, u: Array, rows: Array) -> Array:
        base, ray = self.base[rows], u @ self.hidden.T
        low, high = np.zeros(len(u), u.dtype), np.ones(len(u), u.dtype)
        under, over = self.score(base)[0], self.score(base + ray)[0]
        for turn in range(8):
            share = 0.5 if turn < 5 else np.clip(under / (under - over) + 0.002, 0, 1)
            middle = low + (high - low) * share
            value = self.score(base + ray * middle[:, None])[0]
            short = value < 0
            low, under = np.where(short, middle, low), np.where(short, value, under)
            high, over = np.where(short, high, middle), np.where(short, over, value)
        pulled: Array = u * high[:, None]
        return pulled

    def run(self, probes: Array) -> tuple[Array, Array]:
        rows, ones = np.arange(len(self.base)), np.ones(len(self.base), np.float32)
        near, cheapest = np.zeros_like(self.low), np.full(len(rows), np.inf, np.float32)

        def offer(u: Array, rows: Array, limit: Array, steps: int) -> None:
            accepted = self.climb(u, rows, limit, steps) >= 0
            rows, u = rows[accepted], self.pull_back(u[accepted], rows[accepted])
            better = _norms(u) < cheapest[rows]
            near[rows[better]], cheapest[rows[better]] = u[better], _norms(u[better])

        offer(np.zeros_like(near), rows, ones, 12)
        for pair in probes.reshape(-1, 2, probes.shape[1]):
            points = [self.project(np.tile(probe, (len(rows), 1)), rows, ones) for probe in pair]
            first, second = (self.score(self.base + u @ self.hidden.T)[0] for u in points)
            offer(np.where((second > first)[:, None], points[1], points[0]), rows, ones, 12)
        for _ in range(2):
            found = np.flatnonzero(np.isfinite(cheapest))
            offer(near[found], found, cheapest[found], 6)
        return near, np.nan_to_num(cheapest, posinf=0)


def _norms(u: Array) -> Array:
    squares: Array = np.einsum("ij,ij->i", u, u)
    return squares


def respond(
    X: Array, hidden: Array, biases: Array, outputs: Array, bias: float, bound: float
) -> tuple[Array, Array]:
    """The rows afterwards, and what they paid."""
    hidden, biases, outputs = (values.astype(np.float32) for values in (hidden, biases, outputs))
    lengths = np.sqrt(_norms(hidden))
    weightiest = np.argsort(-lengths * abs(outputs))[:6]
    probes = (hidden * (np.sign(outputs) / lengths)[:, None])[weightiest]
    inputs, out, costs = X @ hidden.T + biases, X.copy(), np.zeros(len(X), np.float32)
    rejected = np.flatnonzero(np.tanh(inputs) @ outputs + bias < 0)
    for start in range(0, len(rejected), BLOCK):
        rows = rejected[start : start + BLOCK]
        moves, costs[rows] = _Search(X[rows], hidden, inputs[rows], outputs, bias, bound).run(
            probes
        )
        out[rows] += moves
    return out, costs
