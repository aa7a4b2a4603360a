"""`predict`, `respond` and `sweep` on every kind of model file, against the model's own answers."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
import pytest
import xgboost
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from glim_rs import Feature, Game, StrategicClassifier
from glim_rs.foreign import adopt

pytestmark = [
    pytest.mark.filterwarnings("ignore::glim_rs.GlimWarning"),
    pytest.mark.usefixtures("undamaged_models"),
]

FEATURES = ["income", "debt"]
KINDS = ["lightgbm", "xgboost", "imported", "probed", "adopted", "estimator"]
GAME = Game({"income": Feature(8)})


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("glim_rs.shards.budget.LARGEST_BATCH", 20_000)
    rng = np.random.default_rng(0)
    income, debt = rng.normal(50, 10, 400).round(1), rng.exponential(5, 400).round(1)
    bad = (50 - income) / 5 + (debt - 5) / 3 > rng.logistic(size=400)
    table = pl.DataFrame({"income": income, "debt": debt, "bad": bad.astype(int)})
    table.with_columns(form=pl.format("00{}", pl.int_range(400))).write_csv(
        "t.csv", float_precision=2
    )
    Path("game.toml").write_text("[features.income]\nreach = 8\n")
    return table


def saved(kind, table):
    """The arguments that name the file, and what gives the library's own chances of class 1."""
    X, y = table[FEATURES].to_pandas(), table["bad"].to_numpy()
    if kind == "lightgbm":
        settings = {"objective": "binary", "num_leaves": 4, "num_threads": 1, "verbose": -1}
        booster = lightgbm.train(settings, lightgbm.Dataset(X, y), 8).save_model("m.txt")
        return ["m.txt", "--favorable", 0], booster.predict
    if kind == "xgboost":
        fitted = xgboost.XGBClassifier(n_estimators=8, max_depth=2, n_jobs=1).fit(X, y)
        fitted.save_model("m.json")
        return ["m.json", "--favorable", 0], lambda X: fitted.predict_proba(X)[:, 1]
    models = {"probed": GaussianNB(), "estimator": StrategicClassifier(GAME, favorable=0)}
    fitted = models.get(kind, LogisticRegression()).fit(X, y)
    Path("m.pkl").write_bytes(
        pickle.dumps(adopt(fitted, X, favorable=0) if kind == "adopted" else fitted)
    )
    favorable = [] if kind in ("adopted", "estimator") else ["--favorable", 0]
    return ["m.pkl", "--allow-pickle", *favorable], lambda X: fitted.predict_proba(X)[:, 1]


def run(cli, command, model, *flags, data="t.csv"):
    status, out, err = cli(command, model[0], data, *model[1:], *flags)
    assert status == 0, err
    return out


def cells(path):
    return pl.read_csv(path, infer_schema=False)


@pytest.mark.parametrize("memory", [[], ["--memory", "64GiB"]])
@pytest.mark.parametrize("kind", KINDS)
def test_decisions_are_the_models_own_and_cells_stay_as_written(cli, table, kind, memory):
    (model, chances), given = saved(kind, table), cells("t.csv")
    before = chances(table[FEATURES].to_pandas())
    run(cli, "predict", model, "--out", "out.csv", *memory)
    out = pl.read_csv("out.csv")
    assert out["decision"].to_list() == (before > 0.5).tolist()
    assert out["accepted"].to_list() == (before <= 0.5).tolist() == (out["score"] >= 0).to_list()
    assert cells("out.csv")[given.columns].equals(given)
    run(cli, "predict", model, "--out", "out.csv", "--threshold", 0.7, *memory)
    assert pl.read_csv("out.csv")["accepted"].to_list() == (1 - before >= 0.7).tolist()

    run(cli, "respond", model, "--out", "out.csv", "--game", "game.toml", "--queries", 50, *memory)
    out = pl.read_csv("out.csv")
    assert out["accepted"].to_list() == (chances(out[FEATURES].to_pandas()) <= 0.5).tolist()
    moved = out["status"].str.starts_with("moved")
    assert moved.sum() == out["accepted"].sum() - (before <= 0.5).sum() > 20
    assert cells("out.csv")[given.columns].filter(~moved).equals(given.filter(~moved))


@pytest.mark.parametrize("kind", KINDS)
def test_a_sweep_agrees_with_the_rows_that_respond_writes(cli, table, kind):
    model, flags = (
        saved(kind, table)[0],
        ["--game", "game.toml", "--cost-scale", 2, "--queries", 50],
    )
    run(cli, "respond", model, *flags, "--out", "out.csv")
    out = pl.read_csv("out.csv")
    swept = run(cli, "sweep", model, *flags, "--label", "bad", "--participation", 1, "--json")
    (point,) = json.loads(swept)["results"]
    assert point["accuracy_after"] == pytest.approx((out["accepted"] == (out["bad"] == 0)).mean())


def test_labels_give_names_to_the_classes_0_and_1(cli, table):
    _, chances = saved("lightgbm", table)
    words = pl.col("bad").replace_strict({1: "Charged Off", 0: "Paid"})
    table.with_columns(pl.when(pl.int_range(400) > 0).then(words).alias("bad")).write_csv("t.csv")
    model = ["m.txt", "--label", "bad", "--favorable", "Paid", "--positive", "Charged Off"]
    run(cli, "predict", model, "--out", "out.csv")
    expected = np.where(chances(table[FEATURES].to_pandas()) > 0.5, "Charged Off", "Paid")
    assert pl.read_csv("out.csv")["decision"].to_list() == expected.tolist()
    first = json.loads(run(cli, "sweep", model, "--json"))["results"][0]
    right = expected == table.select(words).to_series().to_numpy()
    assert first["accuracy_before"] == pytest.approx(right[1:].mean())


def test_what_a_file_does_not_say_is_asked_for(cli, table):
    saved("lightgbm", table)
    saved("imported", table)
    for arguments, message in {
        "predict m.txt t.csv --out o.csv": "--favorable VALUE",
        "respond m.txt t.csv --out o.csv --favorable Paid": "--favorable VALUE (0 or 1",
        "predict m.pkl t.csv --out o.csv --favorable 0": "runs any code",
        "sweep m.txt t.csv --favorable 0": "Say which column holds the outcome",
        "respond m.txt t.csv --out o.csv --favorable 0 --effort 0": "--effort must be",
        "predict m.txt t.csv --out o.csv --favorable 0 --ignore debt": "'debt'",
    }.items():
        status, out, err = cli(*arguments.split())
        assert (status, out, message in err) == (2, "", True), (arguments, err)
    assert not Path("o.csv").exists()


def test_our_own_model_file_is_applied_without_scikit_learn(table, few_steps):
    model = StrategicClassifier(GAME, favorable=0, policy="trees")
    model.fit(table[FEATURES], table["bad"]).save("m.json")
    script = """
import contextlib, sys
from glim_rs.cli import main
def loaded_after(*arguments):
    with contextlib.suppress(SystemExit):
        main(list(arguments))
    print("loaded", *sorted({"polars", "sklearn"} & {*sys.modules}))
loaded_after("--help")
for command in ("predict", "respond"):
    loaded_after(command, "m.json", "t.csv", "--out", "out.csv")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    loaded = [line for line in done.stdout.splitlines() if line.startswith("loaded")]
    assert (loaded, done.stdout.count("Wrote")) == (["loaded", *["loaded polars"] * 2], 2)
