"""Generated tables and games."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from glim_rs.game import Choice, Feature, Game
from glim_rs.policies import LinearPolicy
from glim_rs.research.bench.labeled_table import LabeledTable

COLUMNS = 50
BOUND = 2.0
"""Values are clipped to this, so that most rows have columns at or near a bound."""
CORRELATION = 0.8
"""Between neighboring columns, and its powers between those further apart."""
WHOLE, CATEGORICAL, LEVELS = 10, 5, 4


@dataclass(frozen=True)
class Workload:
    X: NDArray[np.float32]
    y: NDArray[np.bool_]
    weights: NDArray[np.float64]
    game: Game

    @property
    def policy(self) -> LinearPolicy:
        return LinearPolicy(self.weights, 0.0)

    @cached_property
    def correlated(self) -> "Workload":
        """The same size and game. Independent columns would make any fit too easy."""
        apart = np.abs(np.subtract.outer(range(COLUMNS), range(COLUMNS)))
        X = self.X @ np.linalg.cholesky(CORRELATION**apart).T.astype(np.float32)
        np.clip(X, -BOUND, BOUND, out=X)
        noise = np.random.default_rng(4).logistic(size=len(X))
        return replace(self, X=X, y=X @ self.weights.astype(np.float32) + noise > 0)

    @cached_property
    def table(self) -> LabeledTable:
        """The correlated rows for a file: 10 columns of whole numbers, 40 with four decimals."""
        work = self.correlated
        columns = {
            f"x{k}": np.rint(3 * values).astype(np.int8) if k < WHOLE else values.round(4)
            for k, values in enumerate(np.asfortranarray(work.X, np.float64).T)
        }
        return LabeledTable(pl.DataFrame(columns), work.y)


def continuous(rows: int) -> Workload:
    """Every column moves one unit for the whole gain. About half of the rows are rejected."""
    generator = np.random.default_rng(0)
    X = generator.standard_normal((rows, COLUMNS), dtype=np.float32)
    np.clip(X, -BOUND, BOUND, out=X)
    weights = generator.standard_normal(COLUMNS) / 3
    y = X @ weights.astype(np.float32) + generator.logistic(size=rows) > 0
    features = dict.fromkeys(range(COLUMNS), Feature(1.0, lower=-BOUND, upper=BOUND))
    return Workload(X, y, weights, Game(features, participation=0.5))


def mixed(base: Workload, cost: str) -> tuple[pl.DataFrame, LinearPolicy, Game]:
    """The same rows with 10 whole-number, 5 categorical and 35 continuous columns, all movable."""
    generator = np.random.default_rng(1)
    levels = [f"level{k}" for k in range(LEVELS)]
    # Under l1 the budget buys one reach in all, so reaches must be longer for as many to move.
    reach = 3.0 if cost == "l1" else 1.0
    columns: dict[str, Any] = {}
    weights: dict[str, Any] = {}
    features: dict[str, Feature | Choice] = {}
    for k, weight in enumerate(base.weights):
        name = f"x{k}"
        if k < WHOLE:
            columns[name] = np.rint(3 * base.X[:, k]).astype(np.int32)
            weights[name] = weight / 3
            features[name] = Feature(3 * reach, lower=-3 * BOUND, upper=3 * BOUND, integer=True)
        elif k < WHOLE + CATEGORICAL:
            codes = generator.integers(LEVELS, size=len(base.X))
            columns[name] = pl.Series(levels, dtype=pl.Enum(levels)).gather(codes)
            weights[name] = dict(zip(levels, generator.standard_normal(LEVELS) / 3, strict=True))
            features[name] = Choice(generator.uniform(0.1, 0.4))
        else:
            columns[name], weights[name] = base.X[:, k], weight
            features[name] = Feature(reach, lower=-BOUND, upper=BOUND)
    return pl.DataFrame(columns), LinearPolicy(weights, 0.0), Game(features, cost=cost)
