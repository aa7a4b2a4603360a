"""Imported models give the scores of the libraries themselves, also at every threshold."""

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import expit
from sklearn import ensemble, linear_model, preprocessing, svm, tree
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

from glim_rs import GlimWarning, respond
from glim_rs.foreign import adopt, describe
from glim_rs.foreign.exact import tree_policy

pytestmark = [
    pytest.mark.filterwarnings("error::glim_rs.GlimWarning"),
    pytest.mark.filterwarnings("ignore:.*has not seen"),
    pytest.mark.filterwarnings("ignore:Found unknown categories"),
]
NUMBERS = ["net income", "accounts", "balance", "age"]


def light(**options):
    small = {"n_estimators": 8, "num_leaves": 8, "min_data_per_group": 5, "cat_smooth": 1}
    return LGBMClassifier(**small | {"n_jobs": 1, "verbose": -1} | options)


def extreme(**options):
    return XGBClassifier(**{"n_estimators": 6, "max_depth": 3, "n_jobs": 1} | options)


def histogram(**options):
    return ensemble.HistGradientBoostingClassifier(max_iter=8, max_leaf_nodes=8, **options)


def prepared(model, scaler=None, encoder=None, imputer=None, **options):
    numbers = make_pipeline(imputer or SimpleImputer(), scaler or preprocessing.StandardScaler())
    encoder = encoder or preprocessing.OneHotEncoder(handle_unknown="ignore")
    steps = make_column_transformer((numbers, NUMBERS), (encoder, ["housing"]), **options)
    return make_pipeline(steps, model)


def at_thresholds(adopted, frame):
    """Rows with a value on, just below and just above each threshold, and at 0 and -999."""
    policy = adopted.policy
    keys, parts = list(policy.inputs), []
    for place, key in enumerate(keys):
        if policy.inputs[key] is None:
            cuts = np.concatenate([t.threshold[t.column == place] for t in policy.trees])
            cuts = np.unique([0, -999, *cuts[np.abs(cuts) < 1e20]])
            dtype = frame[key].dtype if frame[key].dtype == np.float32 else np.float64
            cuts = cuts.astype(dtype)
            values = np.tile([np.nextafter(cuts, -np.inf), cuts, np.nextafter(cuts, np.inf)], 6)
            part = frame.sample(values.size, replace=True, random_state=place)
            part[key] = values.ravel()
            parts.append(part)
    return pd.concat([frame, *parts])


def assert_same_scores(model, frame, table=lambda frame: frame, is_forest=False):
    policy = adopt(model, table(frame), favorable=1)
    assert describe(policy)[1] == "trees"
    rows = table(at_thresholds(policy, frame))
    ours, theirs = policy.decision_function(rows), model.predict_proba(rows)[:, 1]
    np.testing.assert_allclose(ours + 0.5 if is_forest else expit(ours), theirs, atol=1e-6)
    other = adopt(model, table(frame), favorable=0).decision_function(rows)
    clear = (np.abs(ours) > 1e-6) | is_forest
    assert ((ours >= 0) == (model.predict(rows) == 1))[clear].all()
    assert ((other >= 0) != (ours >= 0)).all()


NATIVE = {
    "lightgbm": light(),
    "lightgbm zero": light(zero_as_missing=True),
    "lightgbm no missing": light(use_missing=False),
    "lightgbm rf": light(boosting_type="rf", subsample=0.7, subsample_freq=1),
    "lightgbm dart": light(boosting_type="dart", drop_rate=0.5),
    "lightgbm sigmoid": light(sigmoid=0.4),
    "lightgbm entropy": light(objective="cross_entropy"),
    "lightgbm stumps": light(min_child_samples=500),
    "xgboost": extreme(enable_categorical=True),
    "xgboost sets": extreme(enable_categorical=True, max_cat_to_onehot=1, base_score=0.2),
    "xgboost dart": extreme(enable_categorical=True, booster="dart", rate_drop=0.5),
    "xgboost zero": extreme(enable_categorical=True, missing=0.0),
    "xgboost forest": extreme(enable_categorical=True, num_parallel_tree=2, subsample=0.6),
    "histogram": histogram(),
}


@pytest.mark.parametrize("name", NATIVE)
def test_native_categories(people, name):
    frame, labels = people
    frame = frame.astype({"housing": pd.CategoricalDtype(["rent", "own", "family", "boat"])})
    assert_same_scores(NATIVE[name].fit(frame, labels), frame)


PLAIN = {
    "tree": tree.DecisionTreeClassifier(max_depth=6, random_state=0),
    "extra tree": tree.ExtraTreeClassifier(max_depth=6, random_state=0),
    "forest with ties": ensemble.RandomForestClassifier(4, random_state=0),
    "extra trees": ensemble.ExtraTreesClassifier(3, max_depth=5, random_state=0),
    "histogram": histogram(categorical_features=[1]),
    "lightgbm": light(),
    "xgboost pruned": extreme(tree_method="exact", gamma=4, max_depth=5),
    "xgboost -999": extreme(missing=-999),
    "xgboost 3": extreme(missing=3),
    "xgboost codes": extreme(feature_types=["q", "c", "q", "q"], enable_categorical=True),
}


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", PLAIN)
def test_arrays(people, name, dtype):
    frame = pd.DataFrame(people[0][NUMBERS].to_numpy(dtype))
    model = PLAIN[name].fit(frame.to_numpy(), people[1])
    assert_same_scores(model, frame, pd.DataFrame.to_numpy, is_forest=hasattr(model, "criterion"))


ORDINAL = preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
RARE = preprocessing.OneHotEncoder(
    handle_unknown="infrequent_if_exist", min_frequency=25, drop="first"
)
BEHIND = {
    "boosting": prepared(ensemble.GradientBoostingClassifier(n_estimators=6)),
    "exponential": prepared(
        ensemble.GradientBoostingClassifier(n_estimators=6, loss="exponential"),
        preprocessing.MinMaxScaler(clip=True),
        RARE,
    ),
    "lightgbm": prepared(
        light(), preprocessing.RobustScaler(), ORDINAL, SimpleImputer(add_indicator=True)
    ),
    "sparse xgboost": prepared(extreme(), preprocessing.MaxAbsScaler(), sparse_threshold=1),
    "histogram": prepared(histogram(categorical_features=[4]), encoder=ORDINAL),
    "target": prepared(extreme(), encoder=preprocessing.TargetEncoder()),
}


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", BEHIND)
def test_trees_behind_transformers(people, name, dtype):
    frame = people[0].astype(dict.fromkeys(NUMBERS, dtype))
    model = BEHIND[name].fit(frame, people[1])
    assert_same_scores(model, pd.concat([frame, frame[:20].assign(housing="tent")]))


LOGISTIC = linear_model.LogisticRegression()
FILLED = make_pipeline(SimpleImputer(strategy="most_frequent"), preprocessing.OneHotEncoder())
LINEAR = {
    "logistic": prepared(LOGISTIC),
    "rare": prepared(LinearDiscriminantAnalysis(), preprocessing.MinMaxScaler(), RARE),
    "filled": prepared(svm.LinearSVC(), encoder=FILLED, imputer=SimpleImputer(add_indicator=True)),
    "selected": prepared(make_pipeline(SelectKBest(k=6), linear_model.RidgeClassifier())),
    "sgd": prepared(linear_model.SGDClassifier(random_state=0), preprocessing.RobustScaler()),
    "svc": prepared(svm.SVC(kernel="linear")),
    "grid": GridSearchCV(prepared(LOGISTIC), {"logisticregression__C": [0.1, 1]}, cv=2),
    "fixed": FixedThresholdClassifier(prepared(LOGISTIC), threshold=0.8),
    "fixed first": FixedThresholdClassifier(prepared(LOGISTIC), threshold=0.8, pos_label=0),
    "fixed margin": prepared(FixedThresholdClassifier(svm.LinearSVC(), threshold=0.4)),
    "tuned": TunedThresholdClassifierCV(prepared(LOGISTIC), cv=2, scoring="f1", thresholds=10),
}


@pytest.mark.parametrize("name", LINEAR)
@pytest.mark.parametrize("favorable", [0, 1])
def test_linear_models(people, game, name, favorable):
    frame, labels = people
    model = LINEAR[name].fit(frame, labels)
    policy = adopt(model, frame, favorable=favorable)
    assert describe(policy)[1] == "exact"
    scores = policy.decision_function(frame) * (1 if favorable else -1)
    assert np.ptp(scores - model.decision_function(frame)) < 1e-9
    response = respond(policy, frame, game)
    assert response.exact
    assert response.moved.sum() > 20
    assert ((model.predict(response.features) == favorable) == response.accepted).all()


def test_best_iteration(people):
    frame, labels = people[0][NUMBERS], people[1]
    noise = [(frame, np.where(np.arange(len(frame)) % 3, labels, 1 - labels))]
    first = extreme(n_estimators=50, early_stopping_rounds=3).fit(
        frame, labels, eval_set=noise, verbose=False
    )
    data = lightgbm.Dataset(frame, labels)
    second = lightgbm.train(
        {"objective": "binary", "verbose": -1, "learning_rate": 0.4},
        data,
        valid_sets=[data.create_valid(*noise[0])],
        callbacks=[lightgbm.early_stopping(3, verbose=False)],
        keep_training_booster=True,
    )
    assert first.best_iteration + 1 < first.get_booster().num_boosted_rounds()
    assert second.best_iteration < second.num_trees()
    for model, chances in (
        (first, first.predict_proba(frame)[:, 1]),
        (first.get_booster(), first.get_booster().predict(xgboost.DMatrix(frame))),
        (second, second.predict(frame)),
    ):
        scores = adopt(model, frame, favorable=1).decision_function(frame)
        np.testing.assert_allclose(expit(scores), chances, atol=1e-6)


@pytest.mark.parametrize("model", [light(), extreme(enable_categorical=True), histogram()])
@pytest.mark.parametrize("own", ["own", "propriété"])
def test_a_model_of_pandas_categories_takes_a_polars_frame(people, game, model, own):
    frame = people[0].replace({"own": own}).astype({"housing": "category"})
    model.fit(frame, people[1])
    cells = {key: [None if cell != cell else cell for cell in frame[key]] for key in frame}
    table = pl.DataFrame(cells | {"extra": people[1]}).select(*reversed(cells), "extra")
    theirs, ours = (respond(model, X, game, favorable=1) for X in (frame, table))
    assert (theirs.status == ours.status).all()
    np.testing.assert_allclose(theirs.cost, ours.cost)


@pytest.mark.parametrize(
    "model",
    [
        LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1, min_data_per_group=5),
        ensemble.HistGradientBoostingRegressor(max_iter=5, categorical_features=[1]),
        xgboost.XGBRegressor(n_estimators=5, n_jobs=1),
        histogram(categorical_features=[1]),
    ],
)
def test_plain_import(people, model):
    frame, labels = people
    levels = ["rent", "own", "family"]
    codes = frame["housing"].map({"rent": 0, "own": 1, "family": 2, "boat": 3})
    matrix = np.column_stack([frame["balance"], codes])
    options = {"categorical_feature": [1]} if isinstance(model, LGBMRegressor) else {}
    model.fit(matrix, labels, **options)
    scores = tree_policy(model, {"balance": None, "housing": levels}).decision_function(frame)
    expected = getattr(model, "decision_function", model.predict)(matrix)
    np.testing.assert_allclose(scores, expected, atol=1e-6)


class Stubborn(linear_model.LogisticRegression):
    def predict(self, X):
        return (self.predict_proba(X)[:, 1] > 0.9).astype(int)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (prepared(LOGISTIC, preprocessing.PolynomialFeatures()), "a PolynomialFeatures step"),
        (prepared(LOGISTIC, preprocessing.MinMaxScaler(clip=True)), "is clipped"),
        (prepared(light(linear_tree=True)), "linear models"),
        (prepared(extreme(booster="gblinear", max_depth=None)), "gblinear"),
        (prepared(Stubborn()), "disagrees with it"),
    ],
)
def test_what_cannot_be_imported_is_probed(people, game, model, reason):
    frame, labels = people
    model.fit(frame, labels)
    with pytest.warns(GlimWarning, match=f"{reason}.*It is probed"):
        response = respond(model, frame[:60], game, favorable=1, queries=40)
    assert not response.exact
    assert response.moved.any()
    assert (model.predict(response.features) == response.accepted).all()
