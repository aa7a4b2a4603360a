"""The figures of docs/links.md. The argument is `speed` or `grid`."""

import dataclasses
import sys
import timeit
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from glim_rs import datasets, read_game, respond


def speed() -> None:
    """Credit, where five bills are divided by one movable limit, and may not pass it."""
    credit = datasets.load("credit")
    X = credit.table.drop("ID", label := "default payment next month")
    months = range(1, 6)
    derived = {f"use_{k}": f"BILL_AMT{k} / LIMIT_BAL" for k in months}
    rules = [f"BILL_AMT{k} <= LIMIT_BAL" for k in months]
    X = X.with_columns(**{f"use_{k}": pl.col(f"BILL_AMT{k}") / X["LIMIT_BAL"] for k in months})
    line = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced"))
    trees = LGBMClassifier(class_weight="balanced", verbose=-1)
    links = {"none": {}, "rules": {"rules": rules}, "ratios": {"derived": derived}}
    links["both"] = {"rules": rules, "derived": derived}
    for name, model, rows in (("line", line, 30_000), ("trees", trees, 5000)):
        model.fit(X.to_pandas(), credit.table[label].to_numpy())
        seconds, table = {}, X[:rows].to_pandas()
        for kind, terms in links.items():
            game = dataclasses.replace(read_game(credit.game_file), **terms)
            call = partial(respond, model, table, game, favorable=0)
            seconds[kind] = min(timeit.repeat(call, number=1, repeat=5))
            statuses = dict(pl.Series(call().status.tolist()).value_counts(sort=True).rows())
            ratio = seconds[kind] / seconds["none"]
            print(f"{name}, {rows:,} rows, {kind}: {seconds[kind]:.3f} s, {ratio:.1f} x", statuses)


def grid(games: int = 400) -> None:
    """The searches beside a dense grid, on the random games of the tests."""
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from reference.links import random_case

    for kind in ("linear", "trees", "mlp"):
        rows = []
        for case in (random_case(seed, kind) for seed in range(games)):
            case.check_moves(response := respond(case.policy, case.X, case.game))
            cost = np.where(response.moved, response.cost, np.inf)
            for row in np.flatnonzero(response.status != "already_accepted"):
                is_open = response.status[row] in ("moved_approximate", "not_found")
                rows.append((case.least_cost(row, 41), cost[row], response.bound[row], is_open))
        least, cost, bound, is_open = np.array(rows).T
        ratios = cost[np.isfinite(least)] / least[np.isfinite(least)]
        print(
            f"{kind}: {np.isfinite(ratios).sum():,} of {len(ratios):,} found, at a median of "
            f"{np.median(ratios):.3f} x the grid's cost; {is_open.mean():.1%} of rejected rows "
            f"open; {(bound > least + 1e-6).sum()} false proofs"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    {"speed": speed, "grid": grid}[sys.argv[1]]()
