"""The pretrained solver, beside the gradient solver and closed forms."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file, save_file
from scipy.stats import norm

from glim_rs import (
    Choice,
    Feature,
    Game,
    GlimError,
    GlimWarning,
    StrategicClassifier,
    evaluate,
    load,
    shards,
)
from glim_rs.behaviors import Prospect
from glim_rs.research.experiments.pretrained import by_size
from glim_rs.research.experiments.sources import open_source
from glim_rs.shards import budget
from glim_rs.training.pretrained import HEADER, WEIGHTS, PretrainedTrainer

pytestmark = pytest.mark.filterwarnings("ignore::glim_rs.GlimWarning")
FEATURES = {
    "savings": Feature(3000, "up"),
    "debt": Feature(2, "down", lower=0),
    "accounts": Feature(1.5, lower=0, integer=True),
    "housing": Choice(0.4),
}


def people(rows, seed):
    rng = np.random.default_rng(seed)
    y = rng.random(rows) < 0.6
    X = pd.DataFrame(
        {
            "savings": rng.normal(8000 + 3000 * y, 2500),
            "debt": rng.lognormal(1.2 - 0.6 * y, 0.8),
            "accounts": rng.poisson(2 + y),
            "housing": np.where(rng.random(rows) < 0.3 + 0.3 * y, "own", "rent"),
            "record": np.where(rng.random(rows) < 0.2 - 0.1 * y, np.nan, rng.normal(1.0 * y)),
            "noise": rng.standard_t(2, rows),
        }
    )
    return X, y


def fit(X, y, game, solver="pretrained", **settings):
    return StrategicClassifier(game, solver=solver, favorable=True, **settings).fit(X, y)


@pytest.mark.parametrize("reach", [0.3, 1, 3])
def test_it_comes_close_to_the_best_accuracy_there_is(reach):
    # If everyone responds, a line can be shifted by the gain, so gaming costs no accuracy.
    rng = np.random.default_rng(0)
    y = rng.random(42_000) < 0.5
    X = rng.normal(size=(len(y), 4)) + np.outer(y, [1, 1, 1, 1])
    model = fit(X[:2000], y[:2000], Game({0: Feature(reach), 1: Feature(reach)}))
    assert model.score(X[2000:], y[2000:]) == pytest.approx(norm.cdf(1), abs=0.01)


@pytest.mark.parametrize(
    ("terms", "settings"),
    [
        ({}, {}),
        ({"participation": 0.5}, {}),
        ({"participation": 0}, {}),
        ({"cost": "l2", "participation": 0.7}, {}),
        ({"cost": "linf", "participation": 0.7}, {}),
        ({"cost_scale": 0.1, "participation": 0.5}, {}),
        ({"cost_scale": 10}, {}),
        ({"rules": ["debt >= accounts / 4"]}, {}),
        ({}, {"cost_scales": [0.5, 1, 2]}),
        ({"participation": 0.5}, {"false_accept_cost": 4}),
    ],
    ids=str,
)
def test_it_matches_the_gradient_solver_in_any_game(terms, settings):
    (X, y), (test, truth), game = people(2000, 0), people(8000, 1), Game(FEATURES, **terms)
    weights = np.where(truth, 1, settings.get("false_accept_cost", 1))
    ours, theirs = (
        evaluate(fit(X, y, game, solver, **settings), test, truth, sample_weight=weights)
        for solver in ("pretrained", "gradient")
    )
    assert ours.accuracy_after > theirs.accuracy_after - 0.012


def test_a_new_context_alone_follows_a_shifted_population():
    (X, y), (test, truth), game = people(256, 0), people(4000, 1), Game(FEATURES)

    def shifted(rows):
        return rows.assign(record=-rows.record, debt=3 * rows.debt)

    old, new = fit(X, y, game), fit(shifted(X), y, game)
    assert new.score(shifted(test), truth) > old.score(shifted(test), truth) + 0.1
    assert new.score(shifted(test), truth) > old.score(test, truth) - 0.02


@pytest.mark.parametrize("rows", [700, 70_000])
def test_any_thread_count_gives_the_same_bits(rows):
    (X, y), game = people(rows, 0), Game(FEATURES, participation=0.5)
    scores = [fit(X, y, game, threads=count).decision_function(X[:50]) for count in (1, 2, 3)]
    assert scores[0].tolist() == scores[1].tolist() == scores[2].tolist()


@pytest.mark.parametrize("rows", [2, 3, 9])
def test_tiny_and_degenerate_tables_give_a_finite_policy(rows):
    X = np.column_stack([np.arange(rows) * 1e12, np.ones(rows), np.arange(rows) * 1e-12])
    model = fit(X, np.arange(rows) > 0, Game({0: Feature(1e12), 1: Feature(1e6)}))
    assert np.isfinite(model.decision_function(X)).all()


def test_it_streams(tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "LARGEST_BATCH", 160_000)
    (X, y), game = people(6000, 0), Game(FEATURES, participation=0.5)
    X.assign(y=y).to_parquet(tmp_path / "rows.parquet")
    model = StrategicClassifier(game, solver="pretrained", favorable=True)
    shards.fit(model, tmp_path / "rows.parquet", label="y", memory="64GiB")
    whole = fit(X, y, game).policy_.weights
    assert model.policy_.weights["savings"] == pytest.approx(whole["savings"], rel=1e-6)


def test_the_demo_runs_with_it_and_saves_an_ordinary_model(cli, tmp_path):
    status, out, _ = cli("run", "--solver", "pretrained", "--json", "--out", tmp_path)
    after = {name: own["accuracy_after"] for name, own in json.loads(out)["policies"].items()}
    assert status == 0
    assert after["pretrained"] > after["shifted"] + 0.05
    assert load(tmp_path / "model.json").solver == "pretrained"
    assert "by the pretrained solver" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("terms", "settings", "name"),
    [
        ({"cost": "l1"}, {}, "not trained for the l1 cost"),
        ({}, {"behavior": Prospect()}, "not trained for the prospect behavior"),
        ({}, {"policy": "mlp"}, "linear policies only, not mlp"),
        ({}, {"ridge": 0.1}, "has no ridge"),
    ],
)
def test_what_it_was_not_trained_for_is_refused_by_name(terms, settings, name):
    with pytest.raises(GlimError, match=name):
        fit(*people(50, 0), Game(FEATURES, **terms), **settings)


def test_it_warns_of_reaches_beyond_its_training():
    with pytest.warns(GlimWarning, match="over 4 standard deviations"):
        fit(*people(50, 0), Game(FEATURES, cost_scale=0.001))


@pytest.mark.parametrize("fault", ["newer", "cut"])
def test_other_weights_are_refused(tmp_path, monkeypatch, fault):
    save_file(load_file(WEIGHTS), path := tmp_path / "weights", HEADER | {"version": "2"})
    if fault == "cut":
        path.write_bytes(WEIGHTS.read_bytes()[:9000])
    monkeypatch.setattr(PretrainedTrainer, "weights", path)
    with pytest.raises(GlimError, match="Cannot read the weights"):
        fit(*people(50, 0), Game(FEATURES))


def test_the_weights_are_small_and_need_no_deep_learning_library():
    assert WEIGHTS.stat().st_size < 2_000_000
    code = (
        "import sys, numpy, glim_rs; X = numpy.arange(9.0)[:, None]\n"
        "glim_rs.StrategicClassifier(solver='pretrained', favorable=True).fit(X, X[:, 0] > 4)\n"
        "sys.exit(bool({'jax', 'torch', 'optax'} & {*sys.modules}))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_on_few_real_rows_both_solvers_beat_the_weak_ridge(real_data):
    real_data("spam")
    source = open_source("spam")
    found = pd.DataFrame(by_size(source.frames(1), source.game, 1, 4)["results"])
    means = found.query("rows == 64").mean()
    assert min(means.pretrained, means.gradient) > means.weak_ridge + 0.03
