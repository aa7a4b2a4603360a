"""Objects that the first release pickled still work."""

import pickle

import pytest
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier

from glim_rs import load
from release import pickled
from release.answers import TIGHT, TRAINED_LINEAR, assert_same, recorded
from release.pickled import ESTIMATORS, OTHERS, observe, strategic_step, table_for, unpickled

pytestmark = pytest.mark.filterwarnings("ignore::glim_rs.GlimWarning")
RECORDED = recorded("pickles")


@pytest.fixture(autouse=True)
def sandbox():
    with pickled.sandbox():
        yield


@pytest.mark.parametrize("name", ESTIMATORS + OTHERS)
def test_a_pickle_gives_the_recorded_answers_and_pickles_again(name):
    thing = unpickled(name)
    assert_same(RECORDED[name], observe(name, thing), TIGHT, name)
    assert_same(RECORDED[name], observe(name, pickle.loads(pickle.dumps(thing))), TIGHT, name)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_unpickled_estimator_can_be_saved(name):
    model = unpickled(name)
    strategic_step(model).save("model.json")
    loaded = load("model.json")
    # A model file holds no graph, and no folder for a language model's replies.
    if name == "gnn":
        loaded.set_params(behavior=model.behavior)
    elif name == "llm":
        loaded.set_params(llm=model.llm)
    elif name == "pipeline":
        loaded = model.set_params(strategicclassifier=loaded)
    assert_same(RECORDED[name], observe(name, loaded), TIGHT, name)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_unpickled_estimator_can_be_fitted_again(name):
    model, (X, y) = unpickled(name), table_for(name)
    assert strategic_step(clone(model)).favorable == RECORDED[name]["favorable"]
    if name == "trees":
        model.set_params(policy=DecisionTreeClassifier(max_depth=2, random_state=0))  # For speed.
    # On so few rows these depend on the random draws; test_answers.py holds them more closely.
    allowed = 0.05 if name in ("mlp", "trees", "gnn") else TRAINED_LINEAR.absolute
    assert model.fit(X, y).score(X, y) >= RECORDED[name]["score"] - allowed
