"""Many integer columns and many choices against a line, beside a dynamic program and a MILP."""

import numpy as np
import polars as pl
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp

from glim_rs import Choice, Feature, Game, LinearPolicy, respond

ROWS = 6


def by_dynamic_program(gap, costs, gains):
    """The least cost of items that gain `gap`; all gains are integers."""
    least = np.r_[0, np.full(gap, np.inf)]
    for cost, gain in zip(costs, gains, strict=True):
        least = np.minimum(least, np.r_[np.zeros(gain), least][: gap + 1] + cost)
    return least[gap]


def by_milp(gap, costs, gains, groups, whole):
    """Of taking each item at most once, and at most one of each group."""
    limits = [LinearConstraint(gains, gap, np.inf), *(LinearConstraint(g, 0, 1) for g in groups)]
    exactly = {"mip_rel_gap": 0}
    found = milp(
        1000 * costs, constraints=limits, integrality=whole, bounds=Bounds(0, 1), options=exactly
    )
    return found.fun / 1000 if found.success else np.inf


def check(result, least):
    assert result.exact
    assert (result.moved == (least <= 1 + 1e-9)).all()
    assert result.moved.sum() >= 2
    np.testing.assert_allclose(result.cost[result.moved], least[result.moved], rtol=1e-5)


@pytest.mark.parametrize("cost", ["quadratic", "l2", "l1"])
@pytest.mark.parametrize("kind", ["plain", "one column dominates", "equal reaches", "points"])
@pytest.mark.parametrize("count", [30, 300])
def test_many_integer_columns_get_the_cheapest_move(cost, kind, count):
    rng, power = np.random.default_rng(count), 1 if cost == "l1" else 2
    weights, reach = rng.integers(40, 200, count), rng.uniform(3, 12, count) * (3 - power) ** 2
    if kind == "one column dominates":
        weights[0], reach[0] = 5000, 1.6
    if kind == "equal reaches":
        reach[:] = reach[0]
    if kind == "points":
        weights = rng.integers(1, 5, count)
    X = rng.integers(0, 4, (ROWS, count))
    typical = np.linalg.norm(weights * reach, 2 if power == 2 else np.inf)
    gaps = (typical * np.linspace(0.1, 0.9, ROWS)).astype(int)
    game = Game({k: Feature(reach[k], upper=3, integer=True) for k in range(count)}, cost)
    offsets = X @ weights + gaps
    result = respond(LinearPolicy([*weights, -1], 0), np.c_[X, offsets], game)

    least = np.zeros(ROWS)
    for row in range(ROWS):
        column, step = np.nonzero(np.arange(3) < 3 - X[row, :, None])
        costs = ((step + 1) ** power - step**power) / reach[column] ** power
        least[row] = by_dynamic_program(gaps[row], costs, weights[column])
    check(result, least ** (0.5 if cost == "l2" else 1))


@pytest.mark.parametrize("cost", ["quadratic", "l1"])
@pytest.mark.parametrize("prices", ["equal", "tenths", "any"])
@pytest.mark.parametrize(("columns", "levels"), [(40, 4), (2, 150)])
def test_many_choices_beside_numbers_get_the_cheapest_move(cost, prices, columns, levels):
    rng, names = np.random.default_rng(levels), [f"level{k}" for k in range(levels)]
    price = rng.uniform(0.05, 0.5, (columns, levels))
    price = {"equal": np.full_like(price, 0.125), "tenths": price.round(1), "any": price}[prices]
    worth = rng.normal(size=(columns, levels)) + 4 * price
    codes, gaps = rng.integers(levels, size=(ROWS, columns)), np.linspace(0.5, 3 + columns, ROWS)
    own = np.take_along_axis(worth, codes.T, axis=1).T
    # The second number is continuous where a MILP can hold that.
    terms = {
        "count": Feature(4, upper=3, integer=True),
        "amount": Feature(2, upper=1, integer=cost != "l1"),
    }
    weights = {"count": 0.9, "amount": 2.1, "offset": -1}
    cells = {"count": np.zeros(ROWS), "amount": np.zeros(ROWS), "offset": own.sum(axis=1) + gaps}
    for k in range(columns):
        terms[f"c{k}"] = Choice(dict(zip(names, price[k], strict=True)))
        weights[f"c{k}"] = dict(zip(names, worth[k], strict=True))
        cells[f"c{k}"] = np.array(names)[codes[:, k]]
    result = respond(LinearPolicy(weights, 0), pl.DataFrame(cells), Game(terms, cost))

    steps = [1 / 4, 1 / 4, 1 / 4, 1 / 2] if cost == "l1" else [1 / 16, 3 / 16, 5 / 16, 1 / 4]
    costs, whole = np.r_[price.ravel(), steps], np.r_[np.ones(price.size + 3), cost != "l1"]
    groups = [np.r_[np.repeat(row, levels), np.zeros(4)] for row in np.eye(columns)]
    gains = [np.r_[(worth - held[:, None]).ravel(), 0.9, 0.9, 0.9, 2.1] for held in own]
    least = [by_milp(gap, costs, g, groups, whole) for gap, g in zip(gaps, gains, strict=True)]
    check(result, np.array(least))


def test_an_int64_column_keeps_every_digit_and_widens_only_if_it_moves_continuously():
    table = pl.DataFrame({"large": [2**60 + 1, 3], "count": [1, 9], "amount": [1, 9]})
    game = Game(
        {"large": Feature(1, integer=True), "count": Feature(9, integer=True), "amount": Feature(9)}
    )
    after = respond(LinearPolicy({"count": 1, "amount": 1}, -5.5), table, game).features
    assert after.dtypes == [pl.Int64, pl.Int64, pl.Float64]
    assert after["large"].to_list() == [2**60 + 1, 3]
    assert after["count"].to_list() == [3, 9]
    np.testing.assert_allclose(after["amount"], [2.5, 9])
