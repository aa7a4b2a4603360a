"""Seeded tables, games and hand-written policies. A change here needs a new recording."""

import numpy as np
import pandas as pd
import polars as pl

from glim_rs import Choice, Feature, Game, LinearPolicy
from glim_rs.behaviors import ProposedMoves
from glim_rs.policies import MLPPolicy, Tree, TreePolicy

LEVELS = ["family", "own", "rent"]
COSTS = ["quadratic", "l2", "l1", "mahalanobis", "separable"]
COST_WEIGHTS = {
    "mahalanobis": [[1.0, 0.3, -0.2], [0.3, 1.4, 0.1], [-0.2, 0.1, 0.8]],
    "separable": [1.0, -0.7, -0.45],
}


def people(rows=120, seed=0):
    """Applicants as a Polars frame, with gaps in `debt` and `housing`, and their outcomes."""
    # NumPy keeps the stream of RandomState the same in every version.
    random = np.random.RandomState(seed)
    income, debt = random.normal(50, 12, rows).round(3), random.uniform(0, 1, rows).round(4)
    accounts, age = random.randint(0, 9, rows), random.randint(20, 70, rows)
    housing = random.choice(LEVELS, rows)
    merit = (income - 50) / 10 - 2 * (debt - 0.5) - 0.2 * (accounts - 4) + (age - 45) / 25
    merit += 0.7 * (housing == "own") + random.normal(0, 0.7, rows)
    table = pl.DataFrame(
        {"income": income, "debt": debt, "accounts": accounts, "age": age, "housing": housing}
    ).with_columns(
        pl.when(pl.Series(random.rand(rows) > 0.06)).then("debt"),
        pl.when(pl.Series(random.rand(rows) > 0.05)).then("housing"),
        region=pl.Series(random.choice(["north", "south"], rows)),
        effort=pl.Series(random.uniform(0.5, 2, rows).round(3)),
    )
    return table, np.where(merit > 0.5, "repaid", "defaulted")


def as_pandas(table):
    frame = pd.DataFrame(table.to_dict(as_series=False), index=np.arange(len(table))[::-1] * 3)
    return frame.astype({"housing": "category", "accounts": "int32"})


def as_array(table, order="C", dtype=np.float64):
    return np.array(
        table.select("income", "debt", "accounts", "age").to_numpy(), dtype, order=order
    )


def game(cost="quadratic", *, integer=True, choice=True, array=False, **terms):
    """Some rows lie outside the bounds of `income` and `debt`."""
    numbers = {
        "income": Feature(9.3, "up", lower=0, upper=66),
        "debt": Feature(0.37, "down", lower=0.1, upper=1),
        "accounts": Feature(3.1, lower=0, upper=10, integer=integer),
    }
    features = dict(enumerate(numbers.values())) if array else numbers
    # The release can miss a switch under the separable cost.
    if choice and not array and cost != "separable":
        features["housing"] = Choice({"own": 0.43, "family": 0.17})
    return Game(features, cost, cost_weights=COST_WEIGHTS.get(cost), **terms)


def linear(array=False):
    numbers = {"income": 0.1037, "debt": -1.913, "accounts": -0.2171, "age": 0.0389}
    if array:
        return LinearPolicy(list(numbers.values()), -5.8713)
    levels = {"family": 0.113, "own": 0.719, "rent": -0.057}
    return LinearPolicy(numbers | {"housing": levels}, -6.0713, missing={"debt": -0.87})


def mlp():
    random = np.random.RandomState(1)

    def unit():
        income, debt, accounts, age = random.normal(size=4) / [12, 0.4, 3, 15]
        levels = dict(zip(LEVELS, random.normal(0, 0.4, 3), strict=True))
        weights = {"income": income, "debt": debt, "accounts": accounts, "age": age}
        center = 50 * income + 0.5 * debt + 4 * accounts + 45 * age
        return LinearPolicy(weights | {"housing": levels}, -center)

    return MLPPolicy(linear(), [unit() for _ in range(4)], [0.5, -0.4, 0.3, 0.45])


def trees():
    """Twelve trees of four leaves, whose values follow the signs of the linear policy."""
    random = np.random.RandomState(2)
    ranges, signs = [(35, 65), (0.15, 0.85), (0.5, 7.5), (25, 65), (0, 1)], [1, -1, -1, 1, 1]

    def tree():
        split = random.choice(5, 3, replace=False)
        steps = np.take(signs, split) * random.uniform(0.1, 0.5, 3)
        leaves = np.repeat([-steps[0], steps[0]], 2) + np.outer(steps[1:], [-1, 1]).ravel()
        return Tree(
            column=[*split, -1, -1, -1, -1],
            threshold=[*(random.uniform(*ranges[at]) for at in split), 0, 0, 0, 0],
            left=[1, 3, 5, -1, -1, -1, -1],
            right=[2, 4, 6, -1, -1, -1, -1],
            missing_left=random.rand(7) < 0.5,
            value=[0, 0, 0, *leaves],
            left_codes={node: [[0, 2], [2]][node % 2] for node in np.flatnonzero(split == 4)},
        )

    inputs = dict.fromkeys(["income", "debt", "accounts", "age"]) | {"housing": LEVELS}
    return TreePolicy(inputs, [tree() for _ in range(12)], -1.2)


def edges(table):
    """Joins each row to the next by income, and some rows at random."""
    order = np.argsort(table["income"].to_numpy(), kind="stable")
    shuffled = np.random.RandomState(3).permutation(len(table))[: len(table) // 4 * 2]
    return np.vstack([np.column_stack([order[:-1], order[1:]]), shuffled.reshape(-1, 2)])


class RoundUp(ProposedMoves):
    """Also asks for changes that the game forbids."""

    def propose(self, policy, X, game):
        return X.with_columns(
            (pl.col("income") / 5).ceil() * 5, pl.col("debt") + 0.1, pl.col("accounts") - 1, age=69
        )
