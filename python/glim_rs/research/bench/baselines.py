"""What a skilled user would write instead, with NumPy and SciPy.

The NumPy versions stay in float32, work on blocks that fit the cache, skip rows that need no work,
and use the same few Newton steps as the core.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glim_rs.errors import import_extra
from glim_rs.game import Choice, Feature, Game
from glim_rs.policies import LinearPolicy

Matrix = NDArray[np.float32]
BLOCK = 2048
"""The fastest of the powers of two from 512 to the whole table."""


@dataclass(frozen=True)
class Linear:
    """A linear policy under the quadratic cost, on movable columns in units of their reach."""

    X: Matrix
    weights: Matrix
    edge: Matrix
    """Each column's bound on the side that raises the score."""
    offset: Matrix | float = 0.0
    """What the rest of a row adds to its score."""


def _water_fill(rooms: Matrix, shares: Matrix, target: Matrix) -> Matrix:
    """Each row's `t` with `minimum(t, rooms) @ shares == target`, by Newton's method."""
    level: Matrix = target / shares.sum()
    active, part = np.arange(len(rooms)), rooms
    while len(active):
        current = level[active, None]
        short = target[active] - np.minimum(part, current) @ shares
        free = (part > current).astype(np.float32) @ shares
        unsolved = (short > 1e-6 * target[active]) & (free > 0)
        active, part = active[unsolved], part[unsolved]
        level[active] += short[unsolved] / free[unsolved]
    return level


def respond(problem: Linear) -> tuple[Matrix, Matrix]:
    """The rational response, and what it costs."""
    X, w, edge = problem.X, problem.weights, problem.edge
    shares, inverse = w * w, 1 / w
    out, costs = X.copy(), np.zeros(len(X), dtype=np.float32)
    gaps = -problem.offset - X @ w
    candidates = np.flatnonzero((gaps > 0) & (gaps <= np.linalg.norm(w)))
    for start in range(0, len(candidates), BLOCK):
        rows = candidates[start : start + BLOCK]
        block, gap = X[rows], gaps[rows]
        rooms = (edge - block) * inverse
        units = np.minimum(rooms, _water_fill(rooms, shares, gap)[:, None])
        cost = (units * units) @ shares
        goes = (cost <= 1) & (units @ shares >= gap * (1 - 1e-5))
        out[rows[goes]], costs[rows[goes]] = (block + units * w)[goes], cost[goes]
    return out, costs


def best_moves(problem: Linear) -> Matrix:
    """Every row after the affordable move that raises its score most. It is never timed."""
    X, w = problem.X, problem.weights
    rooms = (problem.edge - X) / w
    level = np.sqrt(_water_fill(rooms * rooms, w * w, np.ones(len(X), dtype=np.float32)))
    return np.asarray(X + np.minimum(rooms, level[:, None]) * w, dtype=np.float32)


def loss_and_gradient(
    problem: Linear, y: NDArray[np.bool_], participation: float
) -> tuple[float, NDArray[np.float64]]:
    """The summed strategic loss, and its gradient in the weights."""
    X, w, edge = problem.X, problem.weights, problem.edge
    shares, inverse = w * w, 1 / w
    offset = np.broadcast_to(np.float32(problem.offset), len(X))
    loss, gradient = 0.0, np.zeros(len(w))
    for start in range(0, len(X), BLOCK):
        block, label = X[start : start + BLOCK], y[start : start + BLOCK].astype(np.float32)
        rooms = (edge - block) * inverse
        level = np.sqrt(_water_fill(rooms * rooms, shares, np.ones(len(block), dtype=np.float32)))
        units = np.minimum(rooms, level[:, None])
        score = block @ w + offset[start : start + BLOCK]
        residuals = []
        for share, z in ((1 - participation, score), (participation, score + units @ shares)):
            softplus = np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))
            loss += share * float((softplus - label * z).sum())
            residuals.append(share * (np.exp(z - softplus) - label))
        gradient += (residuals[0] + residuals[1]) @ block + (residuals[1] @ units) * w
    return loss, gradient


def milp_cost(row: Mapping[str, Any], policy: LinearPolicy, game: Game) -> float:
    """One row's cheapest l1 move by `scipy.optimize.milp`; 0 if it stays."""
    optimize = import_extra("scipy.optimize", "bench", "The benchmark")
    gap, variables, groups = -policy.bias, [], []
    for name, term in game.features.items():
        weight, value = policy.weights[name], row[name]
        if isinstance(term, Feature):
            assert term.lower is not None
            assert term.upper is not None
            gap -= weight * value
            room = term.upper - value if weight > 0 else value - term.lower
            variables.append((1 / term.reach, abs(weight), room, term.integer))
        elif isinstance(term, Choice) and isinstance(term.cost, float):
            gap -= weight[value]
            better = [w - weight[value] for w in weight.values() if w > weight[value]]
            groups.append(slice(len(variables), len(variables) + len(better)))
            variables += [(term.cost, gain, 1, True) for gain in better]
    if gap <= 0:
        return 0.0
    prices, gains, rooms, whole = map(np.array, zip(*variables, strict=True))
    one_level = np.zeros((len(groups), len(prices)))
    for constraint, group in zip(one_level, groups, strict=True):
        constraint[group] = 1
    constraints = [(gains, gap, np.inf), (prices, 0, 1), (one_level, 0, 1)]
    found = optimize.milp(prices, integrality=whole, bounds=(0, rooms), constraints=constraints)
    return float(found.fun) if found.success else 0.0
