"""Arguments, confirmation, behaviors and refusals."""

import dataclasses

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier, XGBRegressor

from glim_rs import (
    Feature,
    Game,
    GlimError,
    GlimWarning,
    LinearPolicy,
    StrategicClassifier,
    analysis,
    evaluate,
    respond,
)
from glim_rs.behaviors import GradientStep, InTheDark, Network, ProposedMoves, Prospect
from glim_rs.foreign import adopt, describe

GAME = Game({"net income": Feature(15, "up"), "accounts": Feature(2.5, lower=0, integer=True)})
SMALL = {"n_estimators": 10, "n_jobs": 1}
MODELS = {
    "logistic": LogisticRegression(),
    "lightgbm": LGBMClassifier(verbose=-1, **SMALL),
    "xgboost": XGBClassifier(max_depth=3, **SMALL),
    "forest": RandomForestClassifier(max_depth=4, random_state=0, **SMALL),
    "neighbors": KNeighborsClassifier(10),
}


@pytest.fixture
def table(people):
    return people[0][["net income", "accounts", "age"]], people[1]


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    ("favorable", "threshold", "dtype"),
    [(1, None, "float32"), (0, None, "float64"), (1, 0.7, "float64"), (0, 0.3, "float32")],
)
def test_the_model_agrees_with_every_outcome(table, name, favorable, threshold, dtype):
    X, y = table[0].astype({"net income": dtype, "age": dtype, "accounts": "int8"}), table[1]
    model = MODELS[name].fit(X, y)
    response = respond(model, X, GAME, favorable=favorable, threshold=threshold, queries=20)
    after = response.features
    if threshold is None:
        accepted = model.predict(after) == favorable
    else:
        accepted = model.predict_proba(after)[:, favorable] >= threshold
    assert (accepted == response.accepted).all()
    assert response.moved.any()
    assert name == "neighbors" or "not_found" not in response.status
    assert (after.dtypes == X.dtypes).all()
    assert after[~response.moved].equals(X[~response.moved])


class Wary(LogisticRegression):
    """Wants a little more than its score says, and refuses a certain age whatever the score."""

    def predict(self, X):
        marked = (X["age"] == 99) & (self.decision_function(X) < 0.5)
        return ((self.decision_function(X) > 5e-6) & ~marked).astype(int)


def test_refused_moves_are_nudged_or_taken_back(table):
    X, y = table[0].copy(), table[1]
    plain, model = LogisticRegression().fit(X, y), Wary().fit(X, y)
    policy = adopt(model, X, favorable=1)
    X.loc[plain.decision_function(X.assign(age=99)) < -1, "age"] = 99
    free, response = respond(plain, X, GAME, favorable=1), respond(policy, X, GAME)
    barred = free.moved & (X["age"] == 99)
    assert barred.sum() > 5
    assert set(response.status[barred]) == {"not_found"}
    assert not response.exact
    assert not response.cost[barred].any()
    assert response.features[barred].equals(X[barred])
    assert (response.moved == free.moved & ~barred).all()
    assert (model.predict(response.features) == response.accepted).all()
    with pytest.warns(GlimWarning, match="gave up on .* at least"):
        assert evaluate(policy, X, y, GAME).moved == response.moved.mean()


def test_evaluate_and_analysis_take_a_foreign_model(table):
    X, y = table[0], np.where(table[1], "good", "poor")
    model = MODELS["lightgbm"].fit(X, y)
    options = {"favorable": "good", "threshold": 0.6}
    result = evaluate(model, X, y, GAME, **options)
    after = model.predict_proba(respond(model, X, GAME, **options).features)[:, 0] >= 0.6
    assert result.accuracy_after == pytest.approx((after == (y == "good")).mean())
    row = analysis.sweep(model, X, y, GAME, cost_scales=[1], participations=[1], **options)
    assert row["gamed"][0] == result.gamed
    curve = analysis.frontier(model, X, y, GAME, points=5, **options)
    assert curve.filter(cutoff=0)["burden"][0] == result.burden
    assert curve["burden"].is_sorted()
    groups = analysis.burden_by_group(model, X, y, np.zeros(len(y)), GAME, **options)
    assert groups["burden"][0] == pytest.approx(result.burden)
    kinds = analysis.improvement(model, X, lambda t: t["age"], GAME, **options)
    assert kinds["movers"].to_list() == [0, round(result.moved * len(y)), 0]


def test_adopting_twice_changes_nothing_unless_asked(table):
    X, y = table
    model = MODELS["lightgbm"].fit(X, y)
    with pytest.warns(GlimWarning, match="favorable was not given, so 1"):
        policy = adopt(model, X, threshold=0.7, effort=2)
    assert describe(policy) == ("LightGBM, 10 trees", "trees")
    assert adopt(policy, X) is adopt(policy, X, favorable=1, threshold=0.7) is policy
    other = adopt(policy, X, threshold=0.4)
    assert other.policy.effort == 2
    assert ((other.decision_function(X) >= 0) == (model.predict_proba(X)[:, 1] >= 0.4)).all()
    with pytest.raises(GlimError, match="adopted with favorable=1"):
        adopt(policy, X, favorable=0)


def test_our_own_models_keep_their_game_and_take_a_threshold(table):
    X, y = table
    model = StrategicClassifier(GAME, favorable=0, behavior=Prospect()).fit(X, y)
    policy = adopt(model, X, threshold=0.8)
    assert evaluate(policy, X, y) == evaluate(policy, X, y, GAME, Prospect(), favorable=0)
    assert ((policy.decision_function(X) >= 0) == (model.predict_proba(X)[:, 0] >= 0.8)).all()
    assert evaluate(adopt(model, X), X, y) == evaluate(model, X, y)
    assert adopt(model.policy_, X) is model.policy_
    search = GridSearchCV(StrategicClassifier(GAME, favorable=1), {"ridge": [0.1]}, cv=2).fit(X, y)
    assert respond(search, X).exact


def test_a_booster_takes_its_class_names_from_the_labels(table):
    X, y = table
    booster = MODELS["xgboost"].fit(X, y).get_booster()
    expected = evaluate(booster, X, y, GAME, favorable=1)
    for favorable in ("yes", 1):
        with pytest.warns(GlimWarning, match="0 is taken for 'no' and 1 for 'yes'"):
            result = evaluate(booster, X, np.where(y, "yes", "no"), GAME, favorable=favorable)
        assert result == expected
    with pytest.raises(GlimError, match="trained with 1 for 'good'"), pytest.warns(GlimWarning):
        evaluate(booster, X, np.where(y, "good", "poor"), GAME, favorable="good")
    with pytest.raises(GlimError, match=r"'yes' is not .* one of 0, 1"):
        respond(booster, X, GAME, favorable="yes")


@pytest.mark.parametrize("name", MODELS)
def test_any_kind_of_table_reaches_a_model_of_any_other(table, name):
    X, y = table[0][:120], table[1][:120]
    polars = pl.DataFrame({key: X[key].to_numpy() for key in X})
    by_position = Game(dict(enumerate(GAME.features.values())))
    costs = []
    for training in (X, X.to_numpy()):
        model = MODELS[name].fit(training, y)
        for given in (X, polars, X.to_numpy(), pd.DataFrame(X.to_numpy())):
            response = respond(model, given, by_position, favorable=1, queries=4)
            assert type(response.features) is type(given)
            costs.append(response.cost)
    np.testing.assert_allclose(costs, [costs[0]] * len(costs), atol=1e-6)


class Richer(ProposedMoves):
    def propose(self, policy, X, game):
        return X.assign(**{"net income": X["net income"] + 9 * (policy.decision_function(X) < 0)})


@pytest.mark.parametrize("name", ["logistic", "lightgbm", "neighbors"])
@pytest.mark.parametrize("behavior", [Richer(), GradientStep(), InTheDark(8), Prospect()])
def test_other_behaviors_are_judged_by_the_model(table, name, behavior):
    X, y = table
    model = MODELS[name].fit(X, y)
    has_no_slope = name == "lightgbm" and behavior == GradientStep()
    if has_no_slope or (name == "neighbors" and not isinstance(behavior, Richer)):
        with pytest.raises(GlimError, match="no slope" if has_no_slope else "can only be probed"):
            respond(model, X, GAME, behavior, favorable=1)
        return
    response = respond(model, X, GAME, behavior, favorable=1)
    assert (model.predict(response.features) == response.accepted).all()


def test_refusals(table):
    X, y = table
    logistic, three = LogisticRegression().fit(X, y), X["accounts"] % 3
    cases = [
        (LogisticRegression(), X, {}, "unfitted LogisticRegression"),
        (LGBMClassifier(), X, {}, "unfitted LGBMClassifier"),
        (XGBClassifier(), X, {}, "unfitted XGBClassifier"),
        (StrategicClassifier(), X, {}, "unfitted StrategicClassifier"),
        (LogisticRegression, X, {}, "not the class"),
        ("model.json", X, {}, r"read_foreign\(path\)"),
        (7, X, {}, "not int"),
        (LinearRegression().fit(X, y), X, {}, "a regression model"),
        (LGBMRegressor(verbose=-1, **SMALL).fit(X, y).booster_, X, {}, "objective 'regression'"),
        (XGBRegressor(**SMALL).fit(X, y).get_booster(), X, {}, "objective 'reg:squarederror'"),
        (XGBClassifier(**SMALL).fit(X, three).get_booster(), X, {}, "more than two classes"),
        (KNeighborsClassifier().fit(X, three), X, {}, "for 3 classes"),
        (KNeighborsClassifier().fit(X, np.c_[y, y]), X, {}, "several labels"),
        (LinearSVC().fit(X, y), X, {"threshold": 0.6}, "gives none"),
        (logistic, X, {"threshold": 1}, "between 0 and 1"),
        (logistic, X, {"queries": 0}, "queries must be"),
        (logistic, X, {"effort": -1}, "effort must be"),
        (logistic, X, {"behavior": Network(np.array([[0, 1]]))}, "cannot confirm"),
        (logistic, X.drop(columns="age"), {}, "names the column 'age'"),
        (logistic, X.assign(age=np.nan), {}, "The model failed .* NaN"),
        (logistic, X.to_numpy()[:, :2], {}, "2 columns, but the model expects 3"),
    ]
    for model, given, options, message in cases:
        with pytest.raises(GlimError, match=message):
            respond(model, given, GAME, favorable=1, **options)


def test_a_tree_search_that_gives_up_says_so(people):
    X, y = people[0].drop(columns="housing"), people[1]
    model, game = LGBMClassifier(n_estimators=60, verbose=-1, n_jobs=1), Game.from_data(X)
    game = dataclasses.replace(game, cost_scale=2)
    policy = adopt(model.fit(X, y), X, favorable=1, effort=1e-6)
    assert not respond(policy, X, game).exact
    with pytest.warns(GlimWarning, match="at least .* Raise effort"):
        evaluate(policy, X, y, game)
    assert respond(policy, X, game, effort=1e3).exact
    assert respond(LinearPolicy({"age": 1.0}, -45), X, game).exact
