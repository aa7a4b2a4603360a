"""The search against a black box, held to the exact answers."""

import dataclasses
import itertools
import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from scipy.special import expit

from glim_rs import Choice, Feature, Game, GlimError, GlimWarning, LinearPolicy, evaluate, respond
from glim_rs.foreign import adopt, describe

LINE = LinearPolicy(
    {"net income": 0.05, "accounts": -0.3, "balance": 0.3, "housing": {"own": 1.2, "rent": 0.0}},
    bias=-3.0,
)
pytestmark = pytest.mark.filterwarnings("ignore:.*has not seen")


def price(before, after, game):
    """The quadratic cost, from the two tables alone."""
    steps = [(after[k] - before[k]).fillna(0) / f.reach for k, f in game.numeric.items()]
    switched = before["housing"].notna() & (after["housing"] != before["housing"])
    return sum(step**2 for step in steps) + 0.6 * switched


@pytest.mark.parametrize("kind", ["line", "decisions", "trees"])
def test_nearly_all_moves_are_found_and_keep_to_the_game(people, game, kind):
    X, y = people[0].astype({"housing": "category"}), people[1]
    exact = LINE
    if kind == "trees":
        exact = adopt(LGBMClassifier(n_estimators=20, verbose=-1).fit(X, y), X, favorable=1)
    X, scores = X[:150], exact.decision_function
    policy = adopt((lambda t: scores(t) >= 0) if kind == "decisions" else scores, X, queries=200)
    best, found = respond(exact, X, game), respond(policy, X, game)
    rejected = (best.status != "already_accepted").sum()
    assert policy.queries_used <= 2 * len(X) + rejected * 202
    assert not found.exact
    assert set(found.status) == {"already_accepted", "moved", "not_found"}
    assert not (found.moved & ~best.moved).any()
    assert found.moved.sum() >= (0.75 if kind == "decisions" else 0.95) * best.moved.sum() > 30
    ratios = found.cost[found.moved] / best.cost[found.moved]
    assert ratios.min() > 1 - 1e-6
    assert np.median(ratios) < 1.1
    after = found.features
    np.testing.assert_allclose(price(X, after, game), found.cost, atol=1e-9)
    assert (after.dtypes == X.dtypes).all()
    assert after["age"].equals(X["age"])
    assert after.isna().equals(X.isna())
    assert (after["net income"] >= X["net income"]).all()
    assert (after["accounts"] >= 0).all()
    assert after[~found.moved].equals(X[~found.moved])


@pytest.mark.parametrize("cost", ["l1", "l2", "mahalanobis", "separable"])
def test_every_cost(cost):
    X = np.random.default_rng(0).uniform(-2, 2, (60, 3))
    X[:, 2] = np.abs(X[:, 2]) + 0.5
    weights = {"mahalanobis": [[1, 0.5], [0.5, 2]], "separable": [1, 0.7]}.get(cost)
    features = dict.fromkeys([0, 1], Feature(1, lower=-2, upper=2))
    game = Game(features, cost, cost_scale=0.8, cost_weights=weights, cost_column=2)
    line = LinearPolicy([1, 0.5, 0], -0.7)
    best, found = respond(line, X, game), respond(line.decision_function, X, game, queries=200)
    assert found.moved.sum() >= 0.9 * best.moved.sum() > 5
    assert (found.cost >= best.cost - 1e-6)[found.moved].all()
    assert np.median((found.cost - best.cost)[found.moved]) < 0.02


@pytest.mark.parametrize("queries", [1, 90])
def test_a_rows_answer_does_not_depend_on_the_others(people, game, queries, monkeypatch):
    X = people[0][:24]
    policy = adopt(LINE.decision_function, people[0], queries=queries)
    whole = respond(policy, X, game)
    monkeypatch.setattr("glim_rs.simulation.probing._CELLS", 700)
    rows = [np.flatnonzero(whole.status == "not_found")[0], *range(23, 12, -1)]
    for part in (rows, rows[:1]):
        assert respond(policy, X.iloc[part], game).features.equals(whole.features.iloc[part])


def test_games_of_only_choices_or_of_nothing():
    X = pl.DataFrame({"plan": ["a", "b", None, "a"], "flag": [False, False, True, True]})

    def rule(table):
        return ((table["plan"] == "c") & table["flag"]).fill_null(False)

    game = Game({"plan": Choice({"c": 0.3}), "flag": Choice(0.5)})
    response = respond(rule, X, game)
    assert response.cost.tolist() == [0.8, 0.8, 0, 0.3]
    assert response.features["plan"].to_list() == ["c", "c", None, "c"]
    assert respond(rule, X, dataclasses.replace(game, cost_scale=2)).moved.sum() == 1
    assert set(respond(rule, X, Game()).status) == {"not_found"}


def test_what_a_function_returns(people):
    X, y, game = people[0][:50], people[1][:50], Game({"age": Feature(10)})

    def score(table):
        return table["age"] - 50

    expected = (X["age"] >= 40) & (X["age"] < 50)
    for function, options in [
        (score, {}),
        (lambda t: score(t) >= 0, {}),
        (lambda t: expit(score(t) + np.log(4)), {"threshold": 0.8}),
        (lambda t: np.where(score(t) >= 0, "yes", "no"), {"favorable": "yes"}),
        (lambda t: (score(t) < 0).astype(int), {"favorable": 0}),
    ]:
        assert (respond(function, X, game, queries=20, **options).moved == expected).all()
    assert describe(adopt(score, X)) == ("The function score", "probed")
    with pytest.warns(GlimWarning, match="Probing found no move .* at least .* queries"):
        assert evaluate(score, X, y, game, favorable=1, queries=9).moved == expected.mean()
    for function, options, message in [
        (lambda t: expit(score(t)), {}, "pass threshold=0.5"),
        (score, {"threshold": 0.5}, "must return probabilities"),
        (lambda t: score(t) > 0, {"threshold": 0.5}, "gives none"),
        (lambda t: (score(t) > 0).astype(int), {}, "favorable must name one"),
        (lambda t: np.where(score(t) > 0, "yes", "no"), {"favorable": "ok"}, "favorable must"),
        (lambda t: np.ones((len(t), 2)), {}, "one value for each"),
        (lambda t: t["balance"], {}, "gave NaN"),
        (lambda t: t["salary"], {}, "The model failed .* KeyError"),
    ]:
        with pytest.raises(GlimError, match=message):
            respond(function, X, game, **options)


def needles(table):
    """Accepts thin, scattered stripes, which no slope leads to."""
    mixed = 37.3 * table["a"] + 11.7 * table["b"] + 0.31 * table["n"] + 0.43 * table["plan"]
    return np.sin(mixed * 5.1) * np.sin(mixed * 0.77 + table["b"]) > 0.97


UP, BOTH = Feature(2, "up"), Feature(2)
GRIDS = {
    "one way": ({"a": UP}, {"a": np.linspace(0, 2, 41)}),
    "both ways": ({"a": BOTH}, {"a": np.linspace(-2, 2, 40)}),
    "integer": ({"n": Feature(20.5, integer=True)}, {"n": np.arange(-20, 21)}),
    "two": ({"a": UP, "b": BOTH}, {"a": np.linspace(0, 2, 8), "b": np.linspace(-2, 2, 8)}),
    "mixed": (
        {"a": UP, "n": Feature(2, "up", integer=True), "plan": Choice(0.3)},
        {"a": np.linspace(0, 2, 10), "n": np.arange(3), "plan": np.arange(4)},
    ),
}


@pytest.fixture(scope="module")
def applicants():
    random = np.random.default_rng(0)
    numbers = {key: random.normal(size=200) for key in "ab"}
    counts = {"n": random.integers(0, 50, 200), "plan": random.integers(0, 4, 200)}
    return pd.DataFrame(numbers | counts)


def cheapest_on_grid(X, terms, axes):
    """Each row's least cost among the accepted points, under the quadratic cost."""
    least = np.full(len(X), np.inf)
    for point in itertools.product(*axes.values()):
        moved, cost = X.copy(), 0
        for key, value in zip(axes, point, strict=True):
            if key == "plan":
                moved[key], cost = value, cost + 0.3 * (X[key] != value)
            else:
                moved[key], cost = X[key] + value, cost + (value / terms[key].reach) ** 2
        least = np.minimum(least, np.where(needles(moved) & (cost < 1), cost, np.inf))
    return np.where(needles(X), np.inf, least)


@pytest.mark.parametrize("name", GRIDS)
def test_no_move_on_a_grid_of_the_same_size_is_missed(applicants, name):
    terms, axes = GRIDS[name]
    queries = math.prod(map(len, axes.values()))
    least = cheapest_on_grid(applicants, terms, axes)
    policy = adopt(needles, applicants, queries=queries)
    before = policy.queries_used
    response = respond(policy, applicants, Game(terms))
    assert np.isfinite(least).sum() > 10
    assert response.moved[np.isfinite(least)].all()
    assert needles(response.features)[response.moved].all()
    assert policy.queries_used - before <= len(applicants) * (queries + 3)
    if name == "integer":
        np.testing.assert_allclose(response.cost, np.nan_to_num(least, posinf=0))


def test_the_grid_spans_what_bounds_and_costs_leave():
    X = np.column_stack([np.linspace(0, 0.5, 30), np.tile([0.01, 1, 4], 10)])
    game = Game({0: Feature(0.3, "up", upper=1)}, cost_column=1)
    response = respond(lambda rows: abs(rows[:, 0] - 0.7) < 0.0101, X, game, queries=51)
    cost = X[:, 1] * ((0.6899 - X[:, 0]) / 0.3) ** 2
    np.testing.assert_array_equal(response.moved, cost <= 1)
    np.testing.assert_allclose(response.cost[response.moved], cost[cost <= 1], rtol=0.15)


@pytest.mark.parametrize(
    ("width", "budgets"), [(1, (11, 21, 101, 501)), (12, (9, 10, 33, 34, 200))]
)
def test_more_queries_keep_every_move(width, budgets):
    X = np.random.default_rng(0).normal(size=(150, width))
    game = Game(dict.fromkeys(range(width), Feature(1)))

    def score(rows):
        return np.sin(23 * rows.sum(axis=1)) * np.sin(7 * rows[:, 0]) - 0.95

    moved = np.array([respond(score, X, game, queries=queries).moved for queries in budgets])
    assert (moved[1:] >= moved[:-1]).all()
    assert moved[-1].sum() > 1.5 * moved[0].sum()
