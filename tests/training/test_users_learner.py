"""A learner's own settings mean what they would if the user fitted it."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from xgboost import XGBClassifier

from glim_rs import Feature, Game, GlimError, GlimWarning, StrategicClassifier
from glim_rs.tables import as_table
from glim_rs.tables.labels import Classes
from glim_rs.training.training import Training
from glim_rs.training.trees import descent
from glim_rs.training.trees.pliable import staircases
from glim_rs.training.trees.rows import Rows
from glim_rs.training.trees.users_learner import users_learner

pytestmark = pytest.mark.filterwarnings("ignore::glim_rs.GlimWarning")
RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "home": pd.Categorical(RNG.choice(["boat", "own", "rent"], 400)),
        "unused": 1.0,
        "debt": RNG.normal(size=400),
        "cards": RNG.integers(6, size=400),
    }
)
DEFAULTS = (np.sin(2 * X["debt"]) + (X["home"] == "rent") + RNG.normal(size=400) > 0.8).astype(int)
WORDS = DEFAULTS.map({0: "paid", 1: "default"})


def lightgbm(**settings):
    return LGBMClassifier(n_estimators=5, num_leaves=6, verbose=-1, n_jobs=1, **settings)


def xgboost(**settings):
    return XGBClassifier(n_estimators=5, max_depth=3, n_jobs=1, enable_categorical=True, **settings)


@pytest.mark.parametrize(
    ("learner", "y", "favorable"),
    [
        (lightgbm(class_weight={0: 1, 1: 20}), DEFAULTS, 0),
        (lightgbm(class_weight={"default": 20, "paid": 1}), WORDS, "paid"),
        (lightgbm(class_weight={"default": 20, "paid": 1}), WORDS, "default"),
        (lightgbm(scale_pos_weight=9, monotone_constraints=[0, 0, 1, -1]), DEFAULTS, 0),
        (xgboost(monotone_constraints="(0,0,1,0)"), DEFAULTS, 0),
        (xgboost(monotone_constraints={"debt": -1}), DEFAULTS, 1),
        (HistGradientBoostingClassifier(max_iter=5, monotonic_cst={"debt": 1}), DEFAULTS, 0),
    ],
)
def test_the_grown_trees_are_those_of_the_learner_s_own_fit(learner, y, favorable):
    classes = Classes.of(y.to_numpy(), favorable)
    training = Training(as_table(X), (y == favorable).to_numpy(), Game())
    policy = users_learner(learner, training.table, classes).grow(Rows.of(training))
    expected = clone(learner).fit(X, y).predict_proba(X)[:, classes.favorable_index]
    np.testing.assert_allclose(1 / (1 + np.exp(-policy.decision_function(X))), expected, atol=1e-5)
    assert "unused" not in policy.inputs


def test_hardening_says_that_it_may_break_monotone_constraints(monkeypatch):
    monkeypatch.setattr(descent, "STEPS", 2)
    forest = RandomForestClassifier(2, max_depth=2, monotonic_cst=[0, 0, 1, 0], random_state=0)
    with pytest.warns(GlimWarning) as heard:
        StrategicClassifier(Game({"debt": Feature(1)}), forest, favorable=0).fit(X, DEFAULTS)
    assert sum("monotonic_cst" in str(warning.message) for warning in heard) == 1
    assert forest.monotonic_cst == [0, 0, 1, 0]


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (lightgbm(monotone_constraints=[1, 0, 0, 0]), "0 for column 'home'"),
        (lightgbm(monotone_constraints=[0, 1]), "each of the 4 columns"),
        (xgboost(monotone_constraints={"dept": 1}), "Did you mean 'debt'"),
        (lightgbm(class_weight={"late": 2}), "class_weight holds 'late'"),
    ],
)
def test_settings_that_fit_no_column_or_class_are_refused(learner, message):
    with pytest.raises(GlimError, match=message):
        StrategicClassifier(Game(), learner, favorable=0).fit(X, DEFAULTS)


def test_numbers_that_only_the_learner_takes_for_categories_are_refused():
    learner = HistGradientBoostingClassifier(max_iter=2, categorical_features=[1])
    with pytest.raises(GlimError, match="column 'cards' as categories"):
        StrategicClassifier(Game(), learner, favorable=0).fit(X[["debt", "cards"]], DEFAULTS)


def test_staircases_are_the_same_however_the_game_names_a_column():
    def thresholds(key):
        training = Training(as_table(X), DEFAULTS.to_numpy() == 0, Game({key: Feature(3)}))
        stairs = staircases(training.line(np.ones(training.size)), Rows.of(training))
        return stairs[0].tree.threshold.tolist()

    assert thresholds("debt") == thresholds(2) == thresholds("DEBT")
