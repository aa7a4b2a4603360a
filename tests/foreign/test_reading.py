"""An audit gives a model the cells that it was trained on. The oracle is the model on pandas."""

import json
import pickle
from itertools import cycle, repeat
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

from glim_rs import GlimWarning, read_table
from glim_rs.foreign import adopt, describe
from glim_rs.foreign.reading import reading_for
from glim_rs.tables.read.batches import open_batches
from glim_rs.tables.read.options import Options

pytestmark = pytest.mark.usefixtures("undamaged_models")

ROWS = 240
KEEP = {"dtype": {"job": str}, "keep_default_na": False}
# The cells of a column, the first of which helps; and how pandas read them for training.
CELLS = {
    "booleans with gaps": (["", "True", "False"], {}),
    "question mark": (["?", "nurse", "driver", ""], {}),
    "question mark as missing": (["?", "nurse", "driver"], {"na_values": ["?"]}),
    "padded": ([" ?", " nurse", "nurse ", "nurse"], {}),
    "letter case": (["Nurse", "nurse", "NURSE", "nurse."], {}),
    "codes as text": (["007", "7", "012", "1.50"], KEEP),
    "codes as numbers": (["007", "012", "300"], {}),
    "digits beside a marker": (["?", "1", "2"], {}),
    "None as missing": (["None", "NA", "nurse", "driver"], {}),
    "None as a level": (["None", "NA", "", "null"], KEEP),
    "percent levels": (["5%", "10%", "20%"], {}),
}


def encoded(*before):
    text = make_pipeline(*before, OneHotEncoder(handle_unknown="ignore", sparse_output=False))
    steps = make_column_transformer((text, ["job"]), remainder=StandardScaler())
    return make_pipeline(steps, LogisticRegression())


def light():
    return LGBMClassifier(n_estimators=15, verbose=-1, min_data_per_group=5, n_jobs=1)


MODELS = {
    "pipeline": encoded,
    "lightgbm": light,
    "xgboost": lambda: XGBClassifier(n_estimators=8, max_depth=3, enable_categorical=True),
    "histogram": lambda: HistGradientBoostingClassifier(max_iter=10),
    "calibrated": lambda: CalibratedClassifierCV(light(), cv=2),
}
NATIVE = [kind for kind in MODELS if kind != "pipeline"]


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("game.toml").write_text(
        'version = 1\nlabel = "y"\nfavorable = 1\n[features.income]\nreach = 8\n'
    )


def write(cells, rows=ROWS, **reading):
    """Writes t.csv, and returns its features as pandas reads them, and its labels."""
    random = np.random.default_rng(0)
    income, job = random.normal(50, 15, rows).round(1), random.choice(cells, rows)
    y = ((income - 50) / 10 + 3 * (job == cells[0]) > 1).astype(int)
    pd.DataFrame({"income": income, "job": job, "y": y}).to_csv("t.csv", index=False)
    return pd.read_csv("t.csv", **reading).drop(columns="y"), y


def audit(cli, model, *flags, table="t.csv"):
    """The count of rejected rows and the accuracy, or None after a refusal; and the notices."""
    path = "model.json"
    if isinstance(model, LGBMClassifier | XGBClassifier):
        getattr(model, "booster_", model).save_model(path)
    else:
        Path(path).write_bytes(pickle.dumps(model))
    given = ["--game", "game.toml", "--allow-pickle", "--queries", 2, "--json", *flags]
    status, out, err = cli("audit", path, table, *given)
    found = None if status else json.loads(out)
    measured = found and (found["counts"]["rejected"], found["metrics"]["accuracy_before"])
    return measured, " ".join(err.split())


def own(model, X, y):
    return (model.predict(X) == 0).sum(), pytest.approx(model.score(X, y))


@pytest.mark.parametrize(
    ("cells", "kind"), [*zip(CELLS, repeat("pipeline")), *zip([*CELLS] * 2, cycle(NATIVE))]
)
def test_levels_are_those_of_training(cli, cells, kind):
    X, y = write(CELLS[cells][0], **CELLS[cells][1])
    X = X if kind == "pipeline" else X.astype({"job": "category"})
    model = MODELS[kind]().fit(X, y)
    found, notices = audit(cli, model)
    assert found == own(model, X, y), notices
    assert "cannot be imported" not in notices


@pytest.mark.parametrize("table", ["t.parquet", "t.jsonl", "t.xlsx"])
def test_other_formats_keep_their_cells_too(cli, table):
    X, y = write(["?", "NA", "Nurse", "nurse", "007"], **KEEP)
    frame = pl.DataFrame(X.assign(y=y).to_dict("list"))
    {"t.parquet": frame.write_parquet, "t.jsonl": frame.write_ndjson}.get(table, frame.write_excel)(
        table
    )
    model = encoded().fit(X, y)
    assert audit(cli, model, table=table)[0] == own(model, X, y)


def test_a_model_of_tidied_levels_meets_the_untidy_file(cli):
    X, y = write([" Nurse", "nurse", " DRIVER"])
    X["job"] = X["job"].str.strip().str.lower()
    model = encoded().fit(X, y)
    found, notices = audit(cli, model)
    assert (found, "as the model spells them" in notices) == (own(model, X, y), True)


@pytest.mark.parametrize(
    ("trained", "cell", "readings"),
    [
        (["Nurse", "nurse"], "NURSE", "'Nurse' or for 'nurse'"),
        (["none", "some"], "None", "'none' or for a missing value"),
    ],
)
def test_a_cell_with_two_readings_stops_the_audit(cli, trained, cell, readings):
    model = encoded().fit(*write(trained))
    write([cell, *trained])
    found, message = audit(cli, model)
    assert (found, readings in message) == (None, True)


RATES = ["31.5%", "05.2%", "8%", "12.25%", "17%"]


def unsigned(table):
    return table.assign(job=table["job"].str.rstrip("%").astype(float))


@pytest.mark.parametrize("unit", [1, 100])
@pytest.mark.parametrize(
    "model",
    [light(), XGBClassifier(n_estimators=8), make_pipeline(StandardScaler(), LogisticRegression())],
)
def test_percentages_get_the_scale_of_training(cli, model, unit):
    X, y = write(RATES)
    X = unsigned(X).eval(f"job = job / {unit}")
    model.fit(X, y)
    assert audit(cli, model)[0] == own(model, X, y)


def test_percentages_stay_text_for_a_model_that_parses_them(cli):
    X, y = write(RATES)
    model = make_pipeline(FunctionTransformer(unsigned), LogisticRegression()).fit(X, y)
    found, notices = audit(cli, model)
    assert (found, "FunctionTransformer step (unsigned)" in notices) == (own(model, X, y), True)


def test_percentages_stop_a_model_that_keeps_no_sign_of_their_scale(cli):
    X, y = write(RATES)
    found, message = audit(cli, LogisticRegression().fit(unsigned(X), y))
    assert (found, "as a fraction of 1 or as a number out of 100" in message) == (None, True)


def test_a_reading_that_is_decided_on_one_batch_holds_for_the_rest():
    X, y = write(RATES, rows=8000)
    model, options = light().fit(unsigned(X), y), Options("t.csv", parse=())
    first = open_batches(Path("t.csv"), options, 2**16)[0].cells()
    reading = reading_for(model, first._replace(frame=first.frame.drop("y")), options)
    batches = open_batches(Path("t.csv"), Options("t.csv", text=(*reading.text_columns,)), 2**16)
    rates = pl.concat(reading.apply(batch.cells())[batch.lead :] for batch in batches)["job"]
    assert len(batches) > 1
    assert rates.to_list() == unsigned(X)["job"].to_list()


def flagged(table):
    return np.column_stack([table["income"], table["job"] == "?", table["job"].isna()])


@pytest.mark.parametrize(
    ("reading", "flags"), [({}, ["--text", "job"]), ({"na_values": ["?"]}, ["--missing", "?"])]
)
def test_a_marker_stops_a_model_that_keeps_no_levels_until_a_flag_settles_it(cli, reading, flags):
    X, y = write(["?", "nurse", "driver"], **reading)
    model = make_pipeline(FunctionTransformer(flagged), LogisticRegression()).fit(X, y)
    found, message = audit(cli, model)
    assert (found, "--text job" in message, "--missing '?'" in message) == (None, True, True)
    assert audit(cli, model, *flags)[0] == own(model, X, y)


@pytest.mark.parametrize("cells", [["?", "nurse"], ["1", "2", "3"]])
def test_levels_behind_a_step_of_the_users_own_count_as_evidence(cli, cells):
    X, y = write(cells, **KEEP)
    model = make_pipeline(FunctionTransformer(pd.DataFrame.copy), encoded()).fit(X, y)
    assert audit(cli, model)[0] == own(model, X, y)


@pytest.mark.parametrize(
    ("missing", "before"),
    [
        (np.nan, [SimpleImputer(strategy="constant", fill_value="unknown")]),
        (None, [SimpleImputer(missing_values=None, strategy="constant", fill_value="unknown")]),
        (np.nan, []),
        (None, []),
    ],
)
def test_polars_nulls_become_the_missing_value_of_training(missing, before):
    X, y = write(["", "nurse", "driver"])
    X["job"] = X["job"].astype(object).where(X["job"].notna(), missing)
    model, table = encoded(*before).fit(X, y), read_table("t.csv").drop("y")
    policy = adopt(model, table, favorable=1)
    assert describe(policy)[1] == "exact"
    np.testing.assert_allclose(policy.decision_function(table), model.decision_function(X), 0, 1e-9)


def test_a_tidied_table_is_respelled_and_its_lost_level_is_named():
    X, y = write([" clerk", " nurse"])
    model, table = encoded().fit(X, y), read_table("t.csv").drop("y")
    with pytest.warns(GlimWarning, match="'.*' as ' .*' in column 'job'"):
        policy = adopt(model, table, favorable=1, probe=True)
    np.testing.assert_allclose(policy.decision_function(table), model.decision_function(X), 0, 1e-9)

    model = encoded().fit(*write(["?", "nurse"]))
    with pytest.warns(GlimWarning, match=r"knows '\?' as a level of 'job'"):
        adopt(model, read_table("t.csv").drop("y"), favorable=1)
