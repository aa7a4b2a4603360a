"""The cheapest accepted move: enumeration for the discrete columns, SciPy for the continuous."""

import itertools

import numpy as np
from scipy.optimize import linprog, minimize


def cheapest(case, row):
    """Its cost as a share of the gain, however high; infinite if there is no such move."""
    gap = -case.scores(case.X[[row]], case.codes[[row]])[0]
    down, up = case.box(row)
    weights, whole = case.weights[: len(down)], case.whole
    steps = [
        range(int(np.ceil(lo)), int(np.floor(hi)) + 1)
        for lo, hi in zip(down[whole], up[whole], strict=True)
    ]
    switches = [
        [(0.0, 0.0)]
        + [
            (p, w - levels[code])
            for p, w in zip(prices, levels, strict=True)
            if code >= 0 and w > levels[code]
        ]
        for code, prices, levels in zip(
            case.codes[row], case.prices, case.level_weights, strict=True
        )
    ]
    best = np.inf
    for bundle in itertools.product(*switches):
        price, gain = np.sum([(0, 0), *bundle], axis=0)
        for chosen in itertools.product(*steps):
            low, high = down.copy(), up.copy()
            low[whole] = high[whole] = chosen
            floor = (
                0
                if case.cost in ("mahalanobis", "separable")
                else case.numeric_cost(np.where(whole, low, 0) / case.reach)
            )
            if price + floor < best:
                bounds = (low / case.reach, high / case.reach)
                best = min(
                    best, price + _continuous(case, weights * case.reach, gap - gain, *bounds)
                )
    return best * case.cost_scale * case.multipliers[row]


def _continuous(case, a, gap, low, high):
    corner = np.where(a > 0, high, np.where(a < 0, low, np.clip(0, low, high)))
    if a @ corner < gap:
        return np.inf
    if (low == high).all():
        return float(case.numeric_cost(low))
    if case.cost == "separable":
        return max(0.0, linprog(case.cost_weights, [-a], [-gap], bounds=np.c_[low, high]).fun)
    if case.cost == "l1":
        split = np.c_[np.r_[low, -high].clip(0), np.r_[high, -low].clip(0)]
        return linprog(np.ones(2 * len(a)), [np.r_[-a, a]], [-gap], bounds=split).fun
    if case.cost == "linf":
        ones, eye = np.ones((len(a), 1)), np.eye(len(a))
        rows = np.block([[eye, -ones], [-eye, -ones], [-a, 0]])
        limits, bounds = np.r_[np.zeros(2 * len(a)), -gap], [*np.c_[low, high], (0, None)]
        return linprog(np.r_[0 * a, 1], rows, limits, bounds=bounds).fun
    matrix = case.cost_weights if case.cost == "mahalanobis" else np.eye(len(a))
    found = minimize(
        lambda u: (u @ matrix @ u, 2 * matrix @ u),
        np.clip(0, low, high),
        jac=True,
        bounds=np.c_[low, high],
        constraints={"type": "ineq", "fun": lambda u: a @ u - gap, "jac": lambda _: a},
        method="SLSQP",
        options={"ftol": 1e-13, "maxiter": 300},
    )
    return float(case.numeric_cost(found.x))


def shortest_separable(case, row, cost):
    """The squared length, in reaches, of the shortest accepted move that costs no more."""
    gap = -case.scores(case.X[[row]], case.codes[[row]])[0]
    low, high = (side / case.reach for side in case.box(row))
    rows = np.array([case.weights[: len(low)] * case.reach, -case.cost_weights])
    least = np.array([gap, -cost / case.cost_scale / case.multipliers[row] - 1e-12])
    constraints = {"type": "ineq", "fun": lambda u: rows @ u - least, "jac": lambda _: rows}
    options = {"ftol": 1e-13, "maxiter": 300}
    start, bounds = np.zeros(len(low)), np.c_[low, high]
    return minimize(
        lambda u: (u @ u, 2 * u),
        start,
        jac=True,
        bounds=bounds,
        constraints=constraints,
        options=options,
    ).fun
