"""Rows are paired by position, so an index that says otherwise gets a warning."""

import warnings

import numpy as np
import pandas as pd
import pytest

from glim_rs import Feature, Game, GlimWarning, StrategicClassifier, analysis, audit, evaluate

ROWS = 120
RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.normal(size=ROWS), "b": RNG.normal(size=ROWS)})
GIVEN = {
    "y": pd.Series(X["a"] + RNG.normal(size=ROWS) > 0),
    "sample_weight": pd.Series(RNG.uniform(1, 2, ROWS)),
    "group": pd.Series(RNG.choice(["north", "south"], ROWS)),
}
ORDER = RNG.permutation(ROWS)
PAIRS = pd.MultiIndex.from_arrays([np.arange(ROWS) // 2, ["a", "b"] * (ROWS // 2)])
TWICE = pd.Index(np.arange(ROWS) % (ROWS // 2))


def estimator():
    return StrategicClassifier(Game({"a": Feature(1)}), favorable=True)


CALLS = {
    "fit": lambda _, X, y, sample_weight, **__: estimator().fit(X, y, sample_weight),
    "score": lambda model, X, y, sample_weight, **_: model.score(X, y, sample_weight),
    "evaluate": lambda model, X, y, sample_weight, **_: evaluate(
        model, X, y, sample_weight=sample_weight
    ),
    "audit": lambda model, X, y, group, **_: audit(model, X, y, group=group),
    "sweep": lambda model, X, y, **_: analysis.sweep(model, X, y, cost_scales=[1, 2]),
    "by group": lambda model, X, y, group, **_: analysis.burden_by_group(model, X, y, group),
}


@pytest.fixture(scope="module")
def model():
    return estimator().fit(X, GIVEN["y"])


@pytest.mark.parametrize(
    ("call", "name"),
    [
        *((call, "y") for call in CALLS),
        *((call, "sample_weight") for call in ("fit", "score", "evaluate")),
        *((call, "group") for call in ("audit", "by group")),
    ],
)
def test_each_argument_in_another_order_gets_one_warning(model, call, name):
    with pytest.warns(GlimWarning, match=f"X and {name}s? have the same index") as heard:
        CALLS[call](model, X, **GIVEN | {name: GIVEN[name].iloc[ORDER]})
    assert [warning.filename for warning in heard] == [__file__]


@pytest.mark.parametrize(
    "index",
    [X.index.astype(str), pd.date_range("2020", periods=ROWS), PAIRS, TWICE],
    ids=["text", "dates", "two levels", "repeats"],
)
def test_any_kind_of_index_is_compared(model, index):
    with pytest.warns(GlimWarning, match="same index in different orders"):
        evaluate(model, X.set_axis(index), GIVEN["y"].set_axis(index).iloc[ORDER].to_frame())


@pytest.mark.parametrize(
    ("own", "other"),
    [
        (pd.Index(ORDER), pd.Index(ORDER)),
        (X.index, X.index.astype("Int64")),
        (X.index, X.index.astype("int64[pyarrow]")),
        (X.index, X.index + 1),
        (X.index, X.index.astype(str)),
        (TWICE, X.index),
        (X.index, TWICE),
        (PAIRS, X.index),
        (X.index, PAIRS),
        (PAIRS, PAIRS),
        (pd.date_range("2020", periods=ROWS), X.index),
    ],
)
def test_equal_and_unrelated_indexes_raise_no_alarm(model, own, other):
    given = {name: values.set_axis(other) for name, values in GIVEN.items()}
    with warnings.catch_warnings(action="error"):
        found = CALLS["score"](model, X.set_axis(own), **given)
        CALLS["by group"](model, X.set_axis(own), **given)
    assert found == CALLS["score"](model, X, **GIVEN)
