"""The whole strategic fit beside scikit-learn's plain one."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from glim_rs import StrategicClassifier
from glim_rs.game import Game
from glim_rs.research.bench.timed import Kernel, Timed, require
from glim_rs.research.bench.workload import Workload


def strategic(
    X: Any, y: Any, game: Game | None, threads: int | None, solver: str = "gradient"
) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return StrategicClassifier(game, solver=solver, favorable=True, threads=threads).fit(X, y)


def plain(X: Any, y: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return LogisticRegression().fit(X, y)


def pipeline(X: pl.DataFrame, y: Any, numeric: list[int], categorical: list[int]) -> Any:
    """The plain fit behind scikit-learn's own encoding, with only the steps that it needs."""
    has_gaps = any(X.to_series(at).has_nulls() for at in numeric)
    numbers = make_pipeline(*[SimpleImputer()] * has_gaps, StandardScaler())
    levels = OneHotEncoder(handle_unknown="ignore")
    encoding = make_column_transformer((numbers, numeric), (levels, categorical))
    with warnings.catch_warnings(action="ignore"):
        return make_pipeline(encoding, LogisticRegression()).fit(X, y)


def steps(model: Any, theirs: Any) -> str:
    ours = "converged" if model.converged_ else "not converged"
    count = int(theirs.n_iter_[0])
    limit = ", its limit" if count >= theirs.max_iter else ""
    return f"Steps: ours {model.n_iter_}, {ours}; scikit-learn {count}{limit}."


def fit(base: Workload, threads: int | None) -> Kernel:
    work = base.correlated
    ours = partial(strategic, work.X, work.y, work.game, threads)
    baseline = partial(plain, work.X, work.y)
    model, theirs = ours(), baseline()
    require(model.converged_, "whether the fit has converged")
    # scikit-learn knows no game, so the answers can be compared only where nobody moves.
    without_gaming, sample = strategic(work.X, work.y, Game(), threads), work.X[:10_000]
    scores = without_gaming.decision_function(sample), theirs.decision_function(sample)
    require(np.corrcoef(*scores)[0, 1] > 0.995, "the scores when nobody moves")
    return Kernel(
        Timed(ours, measure_memory=True),
        {"LogisticRegression": Timed(baseline, target=1, measure_memory=True)},
        note=steps(model, theirs),
    )
