"""Auditing and hardening boosted trees on real data sets, beside LightGBM itself."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from glim_rs import StrategicClassifier, _core, audit, evaluate
from glim_rs.game import Game
from glim_rs.research.bench.frames import to_pandas
from glim_rs.research.bench.labeled_table import data_set
from glim_rs.research.bench.timed import Kernel, Timed, require
from glim_rs.research.bench.trees import boosted
from glim_rs.research.bench.workload import Workload
from glim_rs.tables import Flags

ADULT_ROWS = 48_842


def adult(rows: int) -> tuple[Any, Flags, Game]:
    """Adult's rows over and over, as LightGBM takes them: a pandas frame with categories."""
    source = data_set("adult")
    features = source.rows.features
    texts = features.select(pl.col(pl.String)).columns
    X = to_pandas(features).astype(dict.fromkeys(texts, "category"))
    at = np.arange(rows) % len(X)
    return X.iloc[at].reset_index(drop=True), source.rows.qualified[at], source.game


def audit_of_adult(work: Workload, threads: int | None) -> Kernel:
    X, y, game = adult(len(work.X))
    model = boosted(X[:ADULT_ROWS], y[:ADULT_ROWS], _core.thread_count(threads))
    ours = Timed(
        partial(_quietly, audit, model, X, y.astype(int), game, favorable=1, threads=threads)
    )
    predict = Timed(partial(model.predict, X), target=15)
    counts = dict(ours.answer().counts)
    require(counts["rejected"] == (predict.answer() == 0).sum(), "who is rejected")
    note = (
        "100 LightGBM trees, and {copies:.3g} copies of Adult's rows. Of {rejected:,} rejected "
        "rows {get_in:,} get in; approximate: {approximate:,}; left open: {gave_up:,}."
    ).format(copies=len(X) / ADULT_ROWS, **counts)
    return Kernel(ours, {"LightGBM's predict": predict}, len(X), note, counts)


def hardening_on_spam(work: Workload, threads: int | None) -> Kernel:
    source = data_set("spam")
    split = source.frames(seed=1)
    # A small run thins the rows. LightGBM refuses Spam's column names, so both sides get matrices.
    step = -(-10 * split.train.height // len(work.X))
    X, y = split.train[::step].to_numpy(), split.train_qualified[::step]
    test = split.test[::step].to_numpy(), split.test_qualified[::step].astype(int)
    moves = {split.train.get_column_index(str(k)): v for k, v in source.game.features.items()}
    game = replace(source.game, features=moves)
    hardened = StrategicClassifier(game, "trees", favorable=1, threads=threads)
    ours = Timed(partial(_quietly, hardened.fit, X, y.astype(int)))
    plain = Timed(partial(boosted, X, y, _core.thread_count(threads)))
    score = partial(_quietly, evaluate, game=game, favorable=1, threads=threads)
    sides = {"ours": ours, "LightGBM": plain}
    after = {name: score(side.answer(), *test).accuracy_after for name, side in sides.items()}
    require(after["ours"] > after["LightGBM"], "whether hardening helps")
    note = (
        "On Spam. Held-out accuracy after the response: ours {ours:.2%}, LightGBM {LightGBM:.2%}."
    )
    details = {"accuracy_after": after}
    return Kernel(ours, {"LightGBM's fit": plain}, len(y), note.format(**after), details)


def _quietly(function: Any, *arguments: Any, **options: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return function(*arguments, **options)
