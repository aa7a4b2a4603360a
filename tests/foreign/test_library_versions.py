"""Files that other versions of the libraries saved, held to what those versions predicted."""

import json
import pickle
import struct
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from lightgbm import LGBMClassifier
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from glim_rs import GlimError, GlimWarning
from glim_rs.foreign import adopt, describe, read_foreign

STORED = Path(__file__).parent / "stored"
PEOPLE = pl.read_csv(STORED / "people.csv")
INSTALLED = tuple(map(int, xgboost.__version__.split(".")[:2]))
FILES = sorted(
    f"{path.parent.name}/{name}"
    for path in STORED.glob("*/predictions.json")
    for name in json.loads(path.read_text())
)
pytestmark = pytest.mark.filterwarnings("ignore:XGBoost before 3.1|.*cannot be imported exactly")


def scores(path, table):
    return adopt(read_foreign(path), table, favorable=1).decision_function(table)


def predicted(file):
    path = STORED / file
    return np.array(json.loads(path.with_name("predictions.json").read_text())[path.name])


@pytest.mark.parametrize("file", FILES)
def test_a_file_of_each_xgboost_is_read_rightly_or_refused(file, request):
    folder, name = file.split("/")
    if name != "plain.json":
        request.getfixturevalue("undamaged_models")
    if folder == "xgboost-3.4" and INSTALLED < ((3, 3) if name == "dart.json" else (3, 1)):  # noqa: SIM300
        with pytest.raises(GlimError, match=r"saved by XGBoost 3\.4.*pip install"):
            read_foreign(STORED / file)
        return
    table = PEOPLE
    if name == "missing.json" and folder != "xgboost-1.7":
        # Since 2.0 the file does not say which number stood for missing.
        table = table.with_columns(pl.col("arrears").replace(-999, None))
    policy = adopt(read_foreign(STORED / file), table, favorable=1)
    ours = policy.decision_function(table)
    is_raw = name == "logitraw.json"
    np.testing.assert_allclose(ours + 0.5 if is_raw else expit(ours), predicted(file), atol=2e-5)
    assert describe(policy)[1] == ("probed" if is_raw or name == "linear.json" else "trees")


@pytest.mark.parametrize(
    ("installed", "name", "needed"),
    [("3.0.5", "plain.json", "3.1"), ("2.1.4", "binary.ubj", "3.1"), ("3.2.0", "dart.json", "3.3")],
)
def test_an_older_xgboost_is_not_given_a_file_that_it_misreads(
    monkeypatch, installed, name, needed
):
    monkeypatch.setattr(xgboost, "__version__", installed)
    with pytest.raises(GlimError, match=f'3.4.*{installed}.*pip install "xgboost>={needed}"'):
        read_foreign(STORED / "xgboost-3.4" / name)


def test_files_of_future_versions_are_refused(tmp_path):
    document = json.loads((STORED / "xgboost-3.0" / "plain.json").read_text())
    (tmp_path / "x").write_text(json.dumps(document | {"version": [40, 1, 0]}, indent=2))
    with pytest.raises(GlimError, match=r"saved by XGBoost 40\.1"):
        read_foreign(tmp_path / "x")
    model = LGBMClassifier(n_estimators=1, verbose=-1).fit(np.eye(2), [0, 1])
    (tmp_path / "l").write_text(model.booster_.model_to_string().replace("=v4", "=v40"))
    with pytest.raises(GlimError, match="saved by LightGBM 40"):
        read_foreign(tmp_path / "l")


@pytest.mark.parametrize("compress", [0, "zlib", "gzip", "bz2", "xz", "lzma"])
def test_a_pickle_of_a_newer_xgboost_is_refused(tmp_path, monkeypatch, compress):
    booster = xgboost.train({}, xgboost.DMatrix(np.eye(2), [0, 1]), 1)
    joblib.dump(booster, tmp_path / "model", compress)
    assert read_foreign(tmp_path / "model", allow_pickle=True) is not None
    if INSTALLED >= (3, 1):
        monkeypatch.setattr(xgboost, "__version__", "3.0.5")
        with pytest.raises(GlimError, match=r"installed XGBoost 3\.0\.5 can misread it"):
            read_foreign(tmp_path / "model", allow_pickle=True)


def test_a_pickle_of_another_scikit_learn(tmp_path, monkeypatch):
    model = LogisticRegression().fit(np.eye(2), [0, 1])
    for version in ("1.0.2", "40.1.0"):
        with monkeypatch.context() as patch:
            patch.setattr("sklearn.base.__version__", version)
            (tmp_path / version).write_bytes(pickle.dumps(model))
    with pytest.warns(GlimWarning, match=r"1\.0\.2"):
        read_foreign(tmp_path / "1.0.2", allow_pickle=True)
    with pytest.raises(GlimError, match=r"saved by scikit-learn 40\.1"):
        read_foreign(tmp_path / "40.1.0", allow_pickle=True)


def test_unusable_xgboost_files_are_named(tmp_path):
    old = (STORED / "xgboost-1.7" / "old.model").read_bytes()
    booster = xgboost.Booster(model_file=STORED / "xgboost-2.1" / "plain.json")
    # Without its signature the file starts with a float, which can look like a pickle's first byte.
    for content in (old, old[4:], struct.pack("<I", 0x3F000080) + old[8:]):
        (tmp_path / "model").write_bytes(content)
        with pytest.raises(GlimError, match=r"XGBoost's old binary format.*JSON or UBJ"):
            read_foreign(tmp_path / "model")
    for form in ("text", "json"):
        booster.dump_model(tmp_path / "model", dump_format=form)
        with pytest.raises(GlimError, match="XGBoost's dump_model"):
            read_foreign(tmp_path / "model")


def test_categories_that_xgboost_did_not_store(undamaged_models):
    grades = "xgboost-2.1/grades.ubj"
    with pytest.warns(GlimWarning, match="taken to be the ones in the table, for 'grade'"):
        scores(STORED / grades, PEOPLE)
    codes = PEOPLE.with_columns(pl.col("grade") - 1)
    np.testing.assert_allclose(expit(scores(STORED / grades, codes)), predicted(grades), atol=2e-5)
    extra = pl.concat([PEOPLE, PEOPLE.head(1).with_columns(grade=pl.lit(-1, pl.Int64))])
    for file, table in [
        (grades, PEOPLE.filter(pl.col("grade") > 2)),
        (grades, extra),
        ("xgboost-2.1/words.json", PEOPLE.filter(pl.col("job") != "clerk")),
    ]:
        with pytest.raises(GlimError, match="every category of training"):
            scores(STORED / file, table)


@pytest.mark.parametrize("declared", ["auto", ["region"], ["grade", "region"], []])
@pytest.mark.parametrize("levels", [[10, 20, 30, 40], [1, 2, 3, 4], [3, 1, 2, 0], [0.5, 1, 2, 4]])
def test_lightgbms_categories_go_to_their_own_column(levels, declared):
    random = np.random.default_rng(0)
    codes = random.integers(0, 4, (600, 3))
    grade = pd.Categorical.from_codes(codes[:, 1], levels, ordered=True)
    frame = pd.DataFrame({"loans": codes[:, 0] + 7, "grade": grade, "region": codes[:, 2]})
    labels = codes[:, 1] + codes[:, 2] % 2 + random.normal(size=600) > 2
    model = LGBMClassifier(n_estimators=5, verbose=-1)
    model.fit(frame, labels, categorical_feature=declared)
    table = frame.astype({"grade": float})
    if levels == [3, 1, 2, 0]:
        # Two columns hold these values, and either could be the categorical one.
        with pytest.raises(GlimError, match="do not show which"):
            adopt(model.booster_, table, favorable=1)
        table = frame
    ours = adopt(model.booster_, table, favorable=1).decision_function(table)
    np.testing.assert_allclose(ours, model.predict(frame, raw_score=True), atol=1e-9)


@pytest.mark.parametrize("name", ["old.txt", "model.pkl"])
def test_lightgbms_messages_stay_out_of_stdout(tmp_path, name):
    X, y = PEOPLE.select("income", "grade").to_pandas(), PEOPLE["repaid"].to_numpy()
    # It remarks on a parameter that it no longer has, and at each predict on one given twice.
    model = LGBMClassifier(n_estimators=2, min_data_in_leaf=5, verbose=0, n_jobs=1).fit(X, y)
    text = model.booster_.model_to_string()
    old = text.replace("\nparameters:\n", "\nparameters:\n[max_conflict_rate: 0]\n")
    (tmp_path / "old.txt").write_text(old)
    joblib.dump(model, tmp_path / "model.pkl")
    game = 'version = 1\nlabel = "repaid"\nfavorable = 1\n[features.income]\nreach = 8\n'
    (tmp_path / "game.toml").write_text(game)
    audit = [sys.executable, "-m", "glim_rs", "audit", name, STORED / "people.csv"]
    flags = ["--game", "game.toml", "--json", "--allow-pickle"]
    done = subprocess.run(audit + flags, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert isinstance(json.loads(done.stdout), dict)
