"""Models in other libraries' files."""

import json
import pickle
import re
from pathlib import Path

import joblib
import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBClassifier

from glim_rs import GlimError, respond
from glim_rs.foreign import read_foreign


@pytest.fixture(scope="module")
def trained(people):
    frame = people[0].astype({"housing": "category"})
    light = LGBMClassifier(n_estimators=3, min_data_per_group=5, n_jobs=1, verbose=-1)
    extreme = XGBClassifier(n_estimators=3, max_depth=3, enable_categorical=True, n_jobs=1)
    return frame, light.fit(frame, people[1]), extreme.fit(frame, people[1])


def as_polars(frame):
    return pl.DataFrame({key: [None if x != x else x for x in frame[key]] for key in frame})


@pytest.mark.parametrize("name", ["model.txt", "model.json", "model.ubj"])
def test_a_librarys_own_file(trained, game, tmp_path, name):
    frame, light, extreme = trained
    model = light if name == "model.txt" else extreme
    getattr(model, "booster_", model).save_model(tmp_path / name)
    loaded = read_foreign((tmp_path / name).rename(tmp_path / "model"))
    response = respond(loaded, as_polars(frame), game, favorable=1)
    assert response.moved.any()
    np.testing.assert_array_equal(response.cost, respond(model, frame, game, favorable=1).cost)


@pytest.mark.parametrize("compress", [None, 0, 3, "gzip", "xz"])
def test_a_pickle_needs_consent_and_gets_pandas(people, game, tmp_path, compress):
    (frame, labels), path = people, tmp_path / "model"
    words = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    steps = make_column_transformer((words, ["housing"]), (SimpleImputer(), ["balance"]))
    model = make_pipeline(steps, LogisticRegression()).fit(frame, labels)
    if compress is None:
        path.write_bytes(pickle.dumps(model))
    else:
        joblib.dump(model, path, compress)
    with pytest.raises(GlimError, match=r"runs any code.*allow_pickle=True"):
        read_foreign(path)
    table = as_polars(frame).drop("age")
    response = respond(read_foreign(path, allow_pickle=True), table, game, favorable=1)
    assert response.exact
    np.testing.assert_array_equal(response.cost, respond(model, frame, game, favorable=1).cost)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(GlimError, match="cannot be loaded"):
        read_foreign(path, allow_pickle=True)


def test_other_files_are_left_to_load(tmp_path):
    assert read_foreign(Path(__file__).parents[1] / "stored" / "model-v1-linear.json") is None
    (tmp_path / "empty").touch()
    assert read_foreign(tmp_path / "empty") is None
    with pytest.raises(GlimError, match="absent: The model file cannot be read"):
        read_foreign(tmp_path / "absent")


def first_tree(change):
    def damage(text):
        document = json.loads(text)
        change(document["learner"]["gradient_booster"]["model"]["trees"][0])
        return json.dumps(document)

    return damage


DAMAGE = {
    "lightgbm cut short": lambda text: text[: text.index("Tree=2")],
    "lightgbm abort": lambda text: text.replace("leaf_value=", "leaf_valve=", 1),
    "lightgbm loop": lambda text: re.sub(r"left_child=\d", "left_child=0", text),
    "lightgbm feature": lambda text: re.sub(r"split_feature=\d", "split_feature=9", text),
    "xgboost categories": lambda text: text.replace(
        '_segments":[0,0,0,0,4', '_segments":[0,0,0,9,4'
    ),
    "xgboost cut short": lambda text: text[: len(text) // 2],
    "xgboost loop": first_tree(lambda tree: tree["left_children"].__setitem__(1, 0)),
    "xgboost child": first_tree(lambda tree: tree["right_children"].__setitem__(0, 10**8)),
    "xgboost feature": first_tree(lambda tree: tree["split_indices"].__setitem__(2, 99)),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_a_damaged_file_gives_one_error(trained, tmp_path, capfd, name):
    text = trained[1].booster_.model_to_string()
    if name.startswith("xgboost"):
        text = trained[2].get_booster().save_raw("json").decode()
    (tmp_path / "model").write_text(DAMAGE[name](text))
    with pytest.raises(GlimError, match=r"model: This \w+ model is damaged: .*save_model"):
        read_foreign(tmp_path / "model")
    assert capfd.readouterr() == ("", "")
