"""A model that was trained with markers of missing values reads them so in every later table."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from glim_rs import Choice, Feature, Game, StrategicClassifier, audit, evaluate, load, respond
from glim_rs.analysis import sweep

pytestmark = pytest.mark.filterwarnings("error")
ROWS = 200
RNG = np.random.default_rng(0)
VALUES = {
    "income": RNG.normal(size=ROWS).round(2),
    "late": RNG.poisson(2, ROWS),
    "home": RNG.choice(["own", "rent"], ROWS),
}
Y = VALUES["income"] - VALUES["late"] + (VALUES["home"] == "own") + RNG.normal(size=ROWS) > -1.5
GAPS = {name: RNG.random(ROWS) < 0.15 for name in VALUES}
GAME = Game({"income": Feature(1), "late": Feature(2, integer=True), "home": Choice(0.4)})
TABLES = {
    "polars": lambda columns: pl.DataFrame(columns, strict=False),
    "pandas": pd.DataFrame,
    "pandas categories": lambda columns: pd.DataFrame(columns).astype({"home": "category"}),
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "objects": lambda columns: pd.DataFrame(columns).to_numpy(),
}


def filled(marker, spelled=lambda value: value):
    return {
        name: [
            (str(marker) if marker and name == "home" else marker) if is_gap else spelled(value)
            for value, is_gap in zip(values.tolist(), GAPS[name], strict=True)
        ]
        for name, values in VALUES.items()
    }


def with_markers(model, path):
    model.save(path)
    stored = json.loads(path.read_text()) | {"version": 2, "reading": {"missing": ["-9", "n/a"]}}
    path.write_text(json.dumps(stored))
    return load(path)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    plain = StrategicClassifier(GAME, favorable=True).fit(pl.DataFrame(filled(None)), Y)
    return plain, with_markers(plain, tmp_path_factory.mktemp("markers") / "model.json")


def assert_same_results(model, X, plain, clean):
    np.testing.assert_allclose(model.decision_function(X), plain.decision_function(clean))
    assert (model.predict(X) == plain.predict(clean)).all()
    assert model.score(X, Y) == plain.score(clean, Y)
    assert evaluate(model, X, Y).burden == pytest.approx(evaluate(plain, clean, Y).burden)
    found, expected = audit(model, X, Y), audit(plain, clean, Y)
    assert found.counts == expected.counts
    assert found.metrics == pytest.approx(expected.metrics)
    assert found.sensitivity == [pytest.approx(row) for row in expected.sensitivity]
    found, expected = (sweep(*each, Y, cost_scales=[2]) for each in ((model, X), (plain, clean)))
    assert found["accuracy_after"].equals(expected["accuracy_after"])
    found = respond(model, X)
    assert found.status.tolist() == respond(plain, clean).status.tolist()
    assert (model.predict(found.features) == found.accepted).all()
    assert found.moved.sum() > 10
    return found


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("columns", [filled(-9), filled("n/a", str)], ids=["numbers", "text"])
def test_markers_count_as_missing_and_stay_in_the_response(models, table, columns):
    X, (plain, model) = TABLES[table](columns), models
    response = assert_same_results(model, X, plain, pl.DataFrame(filled(None)))
    before, after = (np.asarray(table, object) for table in (X, response.features))
    stays = np.column_stack([GAPS["income"], GAPS["late"], GAPS["home"] & ~response.moved])
    assert after[stays].tolist() == before[stays].tolist()
    assert after[~response.moved].tolist() == before[~response.moved].tolist()


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64])
def test_markers_in_an_array_of_numbers(tmp_path, dtype):
    gaps = np.column_stack([GAPS["income"], GAPS["late"]])
    numbers = np.column_stack([(VALUES["income"] * 10 + 50).round(), VALUES["late"]])
    X = np.where(gaps, -9, numbers).astype(dtype)
    clean = np.where(gaps, np.nan, numbers).astype(np.float32 if dtype == np.float32 else float)
    game = Game({0: Feature(10, integer=True), 1: Feature(2, integer=True)})
    plain = StrategicClassifier(game, favorable=True).fit(clean, Y)
    response = assert_same_results(with_markers(plain, tmp_path / "m.json"), X, plain, clean)
    assert (response.features[gaps] == -9).all()
    assert response.features.dtype == dtype


def test_a_cell_of_text_among_numbers_is_a_marker_too(models):
    plain, model = models
    X = pd.DataFrame(filled("n/a"))
    response = assert_same_results(model, X, plain, pl.DataFrame(filled(None)))
    assert set(response.features["income"][GAPS["income"]]) == {"n/a"}
