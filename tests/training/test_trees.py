"""Hardened trees."""

import dataclasses
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier

from glim_rs import Choice, Feature, Game, GlimError, StrategicClassifier, evaluate, load
from glim_rs.analysis import frontier
from glim_rs.behaviors import GradientStep, InTheDark

pytestmark = pytest.mark.filterwarnings("ignore::glim_rs.GlimWarning")
GAME = Game({"savings": Feature(1.0, "up"), "cards": Feature(2, integer=True), "home": Choice(0.5)})


def lightgbm():
    return LGBMClassifier(n_estimators=15, num_leaves=6, verbose=-1, n_jobs=1)


def applicants(rows, seed=0):
    """The best age is a middle one, which no line can tell."""
    rng = np.random.default_rng(seed)
    age, savings, noise = rng.normal(size=(3, rows))
    cards, home = rng.integers(6, size=rows), rng.choice(["own", "rent", "boat"], rows)
    merit = 1.5 - 2 * np.abs(age) + savings - 0.2 * (cards - 2.5) + 0.5 * (home == "own")
    savings[rng.random(rows) < 0.05] = np.nan
    table = pl.DataFrame({"age": age, "savings": savings, "cards": cards, "home": home})
    return table, merit + 0.3 * noise > 0


def as_pandas(X):
    return X.to_pandas().astype({"home": pd.CategoricalDtype(["boat", "own", "rent"])})


@pytest.mark.parametrize("participation", [1.0, 0.5])
def test_hardened_trees_beat_the_line_and_their_baselines(participation):
    game, test = dataclasses.replace(GAME, participation=participation), applicants(2000, 1)
    X, y = applicants(3000)
    ours, line = (
        evaluate(StrategicClassifier(game, policy, favorable=True).fit(X, y), *test, effort=10)
        for policy in (lightgbm(), "linear")
    )
    assert ours.accuracy_after > line.accuracy_after + 0.05
    # The baselines get the cut-off that suits the test rows best.
    for columns in (X.columns, ["age"]):
        plain = lightgbm().fit(as_pandas(X)[columns], y)
        cutoffs = frontier(plain, as_pandas(test[0]), test[1], game, favorable=True, points=11)
        assert ours.accuracy_after > cutoffs["accuracy_after"].max()


@pytest.mark.parametrize(
    "learner",
    [
        lightgbm(),
        XGBClassifier(n_estimators=10, max_depth=3, n_jobs=1),
        RandomForestClassifier(10, max_depth=5, random_state=0),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_a_learner_s_model_is_the_same_on_any_threads_and_saves_as_json(
    tmp_path, few_steps, learner
):
    X, y = applicants(600)
    model = StrategicClassifier(GAME, learner, favorable=False, threads=1).fit(X, ~y)
    assert not hasattr(learner, "classes_")
    assert model.score(*applicants(600, 1)[:1], ~applicants(600, 1)[1]) > 0.7
    model.save(tmp_path / "model.json")
    assert json.loads((tmp_path / "model.json").read_text())["policy"]["kind"] == "trees"
    others = load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))
    for other in (*others, clone(model).set_params(threads=3).fit(X, ~y)):
        assert other.decision_function(X).tobytes() == model.decision_function(X).tobytes()


@pytest.mark.parametrize(
    "case",
    ["tiny", "only categories", "empty column", "nobody responds", "in the dark", "many costs"],
)
def test_unusual_tables_and_games_train(few_steps, case):
    X, y = applicants(12 if case == "tiny" else 300)
    game = dataclasses.replace(GAME, participation=0 if case == "nobody responds" else 1)
    if case == "only categories":
        X, game = X.select("home"), Game({"home": Choice(2)})
    if case == "empty column":
        X = X.with_columns(savings=np.nan, age=1.0)
    model = StrategicClassifier(game, lightgbm(), favorable=True)
    model.set_params(behavior=InTheDark(8) if case == "in the dark" else None)
    model.set_params(cost_scales=[0.5, 2] if case == "many costs" else None)
    assert model.fit(X, y).score(X, y) >= max(y.mean(), 1 - y.mean()) - 0.1


def test_dear_false_accepts_make_trees_stricter(few_steps):
    X, y = applicants(1000)
    lax, strict = (
        evaluate(
            StrategicClassifier(GAME, lightgbm(), favorable=True, false_accept_cost=cost).fit(X, y),
            *applicants(1000, 1),
        )
        for cost in (0.2, 5)
    )
    assert strict.false_accept_after < lax.false_accept_after / 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"policy": LogisticRegression()}, "LogisticRegression"),
        ({"policy": DecisionTreeRegressor()}, "must be a tree classifier"),
        ({"policy": GradientBoostingClassifier()}, "could not be fitted.*NaN"),
        ({"policy": LGBMClassifier}, "must be one of"),
        ({"policy": "trees", "solver": "attention"}, "linear policies only"),
        ({"policy": "trees", "behavior": GradientStep()}, "no slope"),
    ],
)
def test_what_cannot_be_hardened_is_refused(settings, message):
    with pytest.raises(GlimError, match=message):
        StrategicClassifier(GAME, favorable=True, **settings).fit(*applicants(100))


def test_the_command_line_trains_trees_that_the_other_commands_open(cli, tmp_path, few_steps):
    X, y = applicants(400)
    data, model = tmp_path / "a.csv", tmp_path / "out" / "model.json"
    X.with_columns(good=y).write_csv(data)
    flags = ["--label", "good", "--favorable", "true", "--policy", "trees", "--json"]
    status, out, _ = cli("run", data, *flags, "--out", model.parent)
    assert status == 0
    assert list(json.loads(out)["policies"]) == ["naive", "shifted", "fixed_only", "strategic"]
    assert json.loads(out)["exact"] is True, "no search among so few trees gives up"
    assert cli("predict", model, data, "--out", tmp_path / "p.csv")[0] == 0
    assert (pl.read_csv(tmp_path / "p.csv")["accepted"] == load(model).predict(X)).all()
    assert cli("audit", model, data)[0] == 0
