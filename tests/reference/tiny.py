"""The cheapest accepted move in a `tiny_case`, by trying them all.

Each oracle gives two costs: no accepted move is cheaper than the first, and one that costs the
second is known. They differ only by what rounding may do to a continuous column.
"""

import numpy as np

from reference import trees

FARTHEST = 9
"""Nobody in a tiny case can afford so long a move in a column without bounds."""


def against_line(case, row):
    X, codes = case.combinations(row, _values(case, row, np.where(case.whole, 1, 0.5)))
    known = case.paid(row, X, codes)[case.scores(X, codes) >= 0].min(initial=np.inf)
    if case.whole.all():
        return known, known
    X, codes = case.combinations(row, _values(case, row, np.where(case.whole, 1, np.inf)))
    u = np.nan_to_num(X - case.X[row])[:, :-1] / case.reach
    rate, gap = case.cost_scale * case.multipliers[row], -case.scores(X, codes)
    prices = case.paid(row, X, codes) - rate * case.numeric_cost(u)
    box = [np.clip(side, -FARTHEST, FARTHEST) / case.reach for side in case.box(row)]
    rounding = 1e-5 if case.X.dtype == np.float32 else 1e-10
    gaps = gap + np.array([[-rounding], [rounding]])
    costs = _completed(case, np.array([u, u]), gaps, np.flatnonzero(~case.whole), box)
    least, surely = (prices + rate * costs).min(axis=1)
    return least, min(known, surely)


def against_trees(case, policy, row):
    scores, costs = trees.every_move(case, policy, row)
    known = costs[scores >= 0].min(initial=np.inf)
    return known, known


def _values(case, row, steps):
    down, up = np.clip(case.box(row), -FARTHEST, FARTHEST)
    return [
        [x] if step == np.inf else x + np.arange(low, high + step / 2, step)
        for x, low, high, step in zip(case.X[row, :-1], down, up, steps, strict=True)
    ]


def _completed(case, u, gap, free, box):
    """The least cost of the moves `u` once their `free` columns close `gap`. It is convex in each
    column, so a grid around the best point can be made finer and finer."""
    slopes, (k, *rest) = case.weights[:-1] * case.reach, free
    needed = gap - np.maximum(slopes * box[0], slopes * box[1])[rest].sum()
    low, high = np.full(gap.shape, box[0][k]), np.full(gap.shape, box[1][k])
    is_possible = needed <= max(slopes[k] * box[0][k], slopes[k] * box[1][k])
    if slopes[k]:
        edge = np.clip(needed / slopes[k], low, high)
        low, high = (edge, high) if slopes[k] > 0 else (low, edge)
    if not rest:
        u = u.copy()
        u[..., k] = np.clip(_cheapest_alone(case, u, k), low, high)
        return np.where(is_possible, case.numeric_cost(u), np.inf)
    u = np.repeat(u[None], 9, axis=0)
    for _ in range(15):
        u[..., k] = tried = np.linspace(low, high, 9)
        # Rounding must not rule out the end at which the other columns give all they have.
        costs = _completed(case, u, gap - slopes[k] * tried - 1e-13, rest, box)
        best = costs.argmin(axis=0)[None]
        low, high = (np.take_along_axis(tried, (best + by).clip(0, 8), 0)[0] for by in (-1, 1))
    return np.where(is_possible, costs.min(axis=0), np.inf)


def _cheapest_alone(case, u, k):
    """Where column `k`, now at 0, makes the move cost least."""
    if case.cost == "mahalanobis":
        return -(u @ case.cost_weights[k]) / case.cost_weights[k, k]
    if case.cost == "separable":
        return -np.copysign(np.inf, case.cost_weights[k])
    return 0.0
