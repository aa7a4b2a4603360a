"""Data sets in the form that the constructions need: numbers in units of reach."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glim_rs import Feature, Game, LinearPolicy, StrategicClassifier
from glim_rs.attention.arrays import Array
from glim_rs.policies.base import Policy
from glim_rs.research.experiments.sources import Source

MOST_ROWS = 50_000
"""Contexts hold at most a few thousand rows, so a larger table would add only time."""


@dataclass(frozen=True)
class Sample:
    """A data set's numeric columns, standardized on the training rows; a fifth is held out.

    The columns that its game file lets move do so freely, with a reach of one standard deviation.
    """

    X: Array
    y: NDArray[np.bool_]
    test_X: Array
    test_y: NDArray[np.bool_]
    movable: list[int]

    @property
    def game(self) -> Game:
        return Game(dict.fromkeys(self.movable, Feature(1.0)))

    def naive(self, policy: str = "linear") -> Policy:
        """A policy that is trained as if nobody responds."""
        return fit_naive(self.X, self.y, policy)


def fit_naive(X: Any, y: NDArray[np.bool_], policy: str = "linear") -> Policy:
    model = StrategicClassifier(Game(participation=0), policy, favorable=True).fit(X, y)
    found: Policy = model.policy_
    return found


def sample_of(source: Source, seed: int) -> Sample:
    table, qualified = source.rows.features, source.rows.qualified
    names = [name for name, dtype in table.schema.items() if dtype.is_numeric()]
    order = np.random.default_rng(seed).permutation(table.height)[:MOST_ROWS]
    test, train = np.split(np.arange(len(order)), [len(order) // 5])
    X, qualified = table[order, names].to_numpy().astype(np.float64), qualified[order]
    spread = np.nanstd(X[train], axis=0)
    X = np.nan_to_num((X - np.nanmean(X[train], axis=0)) / np.where(spread > 0, spread, 1))
    movable = [k for k, name in enumerate(names) if name in source.game.features]
    return Sample(X[train], qualified[train], X[test], qualified[test], movable)


def line_of(policy: Policy) -> tuple[Array, float]:
    """The weights and the bias of a linear policy."""
    assert isinstance(policy, LinearPolicy)
    return np.array(list(policy.weights.values())), policy.bias


def with_constant(X: Array) -> Array:
    return np.column_stack([X, np.ones(len(X), dtype=X.dtype)])
