"""The label-gate test: let only the truly unqualified move, as the paper's `1 - y` does.

Here alone the true labels, the test rows' too, decide who moves. That writes the answer into the
features, so these accuracies describe a leak and not a classifier that anyone could deploy.
"""

import dataclasses
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier

from glim_rs import respond
from glim_rs.behaviors import GradientStep, Rational
from glim_rs.research.experiments.samples import fit_naive
from glim_rs.research.experiments.sources import Frames, Source

STEPS = (0.1, 1.0, 10.0)
"""A step of size s moves each column by `s * weight * reach` reaches."""


def label_gate(source: Source, seed: int, step: float | None) -> dict[str, Any]:
    """People respond to the naive linear rule, and the modeler refits on what they then show.

    They take the paper's gradient step or, without `step`, the best response. The control gates the
    same move on being rejected, which needs no label.
    """
    split = source.frames(seed)
    rule = fit_naive(split.train, split.train_qualified)
    game, behavior = source.game, Rational() if step is None else GradientStep(2 * step, False)
    if step is not None:
        game = dataclasses.replace(game, cost_scale=1 / (4 * step))
    sides = split.train, split.test
    moved = [respond(rule, rows, game, behavior).features for rows in sides]
    gates = {
        "label": [~split.train_qualified, ~split.test_qualified],
        "rejected": [rule.decision_function(rows) < 0 for rows in sides],
    }
    results = {}
    for name, movers in gates.items():
        train, test = map(_where, movers, moved, sides)
        results[name] = {
            "unchanged": _accuracy(rule.decision_function(test) >= 0, split),
            **_refitted(dataclasses.replace(split, train=train, test=test), seed),
        }
    return results


def nobody_games(source: Source, seed: int) -> dict[str, float]:
    """The same learners on truthful rows."""
    return _refitted(source.frames(seed), seed)


def _where(moves: NDArray[np.bool_], moved: pl.DataFrame, truth: pl.DataFrame) -> pl.DataFrame:
    gate = pl.Series(moves)
    return pl.DataFrame([new.zip_with(gate, truth[new.name].cast(new.dtype)) for new in moved])


def _refitted(split: Frames, seed: int) -> dict[str, float]:
    line = fit_naive(split.train, split.train_qualified)
    trees = HistGradientBoostingClassifier(random_state=seed)
    trees.fit(_numbers(split.train, split.train), split.train_qualified)
    return {
        "linear": _accuracy(line.decision_function(split.test) >= 0, split),
        "trees": _accuracy(trees.predict(_numbers(split.test, split.train)), split),
    }


def _numbers(rows: pl.DataFrame, train: pl.DataFrame) -> NDArray[Any]:
    """Each level becomes its place among the training rows' levels."""
    levels = {c.name: c.drop_nulls().unique().sort() for c in train if c.dtype == pl.String}
    codes = [pl.col(k).cast(pl.Enum(v), strict=False).to_physical() for k, v in levels.items()]
    return rows.select(train.columns).with_columns(codes).cast(pl.Float64).to_numpy()


def _accuracy(accepted: NDArray[np.bool_], split: Frames) -> float:
    return float((accepted == split.test_qualified).mean())
