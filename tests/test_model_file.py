"""Model, game and result files: round trips, damage, and a stored sample of each version."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from glim_rs import Choice, Feature, Game, GlimError, StrategicClassifier, load, respond
from glim_rs.behaviors import Prospect
from glim_rs.game.file import GameFile, read_game_file
from reference.games import random_case

STORED = Path(__file__).parent / "stored"
ROWS = pl.DataFrame({"income": [3.0, None, 1.0, 1.0], "home": ["own", "rent", "boat", None]})
GAME = Game({"income": Feature(2, "up", 0, 9, True), "home": Choice({"own": 0.5})}, "l1", 2, 0.5)


@pytest.mark.parametrize("policy", ["linear", "mlp"])
@pytest.mark.parametrize("as_array", [False, True])
def test_a_loaded_model_gives_identical_results(tmp_path, few_steps, policy, as_array):
    case = random_case(0, "mahalanobis", rows=200, whole=1, choices=1)
    X, game = (case.X, None) if as_array else (case.frame(), case.game())
    y = np.where(np.nan_to_num(case.X).sum(axis=1) > 0, 7, 3)
    model = StrategicClassifier(game, policy, favorable=3, class_weight={3: 2}, hidden_units=3)
    model.fit(X, y).save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert loaded.decision_function(X).tobytes() == model.decision_function(X).tobytes()
    assert (loaded.predict(X) == model.predict(X)).all()
    assert respond(loaded, X).cost.tobytes() == respond(model, X).cost.tobytes()
    assert loaded.get_params() == model.get_params() | {"game": model.game_}


@pytest.mark.filterwarnings("ignore:.*not seen")
def test_stored_models_of_version_1_open_whole():
    linear, mlp = load(STORED / "model-v1-linear.json"), load(STORED / "model-v1-mlp.json")
    scores = np.array([3 + 1 - 2.5, 0.25 - 1 - 2.5, 1 + 0.125 - 2.5, 1 + 0.5 - 2.5])
    np.testing.assert_array_equal(linear.decision_function(ROWS), scores)
    np.testing.assert_allclose(mlp.decision_function(ROWS), scores + 2 * np.tanh(scores))
    assert linear.predict(ROWS).tolist() == ["repaid", "defaulted", "defaulted", "defaulted"]
    assert (linear.game_, linear.class_weight, mlp.behavior) == (GAME, "balanced", Prospect(0.2))


@pytest.mark.filterwarnings("ignore:.*not seen")
def test_stored_trees_of_version_1_open_whole():
    model = load(STORED / "model-v1-trees.json")
    rows = ROWS.vstack(pl.DataFrame({"income": [0.0], "home": ["own"]}))
    assert model.decision_function(rows).tolist() == [0.75, -0.25, -2.25, -1.25, 0.75]
    assert (model.policy, model.game_) == ("trees", GAME)


def test_the_stored_game_file_of_version_1_opens_whole():
    behavior = {"name": "prospect", "reference": 0.2}
    assert read_game_file(STORED / "game-v1.toml") == GameFile(
        GAME, "outcome", "repaid", ("id",), behavior
    )


def test_results_keep_every_key_of_version_1(cli):
    def paths(value, prefix=()):
        if not isinstance(value, dict):
            return {prefix}
        return {path for key, item in value.items() for path in paths(item, (*prefix, key))}

    stored = json.loads((STORED / "results-v1.json").read_text())
    assert paths(stored) <= paths(json.loads(cli("run", "--json")[1]))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 3', "newer glim-rs"),
        ('"bias": -2.5', '"bias": NaN', "NaN is not a finite"),
        ('"bias"', '"bais"', "lacks 'bias'"),
        ('"favorable": "repaid"', '"favorable": "x"', "not a value"),
        ('"kind": "linear"', '"kind": "gnn"', "does not go with"),
        ('"glim-rs model"', '"other"', "not a glim-rs model"),
    ],
)
def test_a_damaged_or_newer_model_gives_a_clear_error(tmp_path, old, new, message):
    (tmp_path / "m.json").write_text(
        (STORED / "model-v1-linear.json").read_text().replace(old, new)
    )
    with pytest.raises(GlimError, match=f"m.json.*{message}"):
        load(tmp_path / "m.json")


@pytest.mark.filterwarnings("ignore:.*was trained for")
@pytest.mark.parametrize("kind", ["mlp", "trees"])
def test_no_cut_or_changed_value_gets_past_as_another_kind_of_error(tmp_path, kind):
    text, path = (STORED / f"model-v1-{kind}.json").read_text(), tmp_path / "m.json"
    for end in range(0, len(text) - 2, 37):
        path.write_text(text[:end])
        with pytest.raises(GlimError):
            load(path)

    def changed(value):
        yield from (None, "x", -1, [], {}, [[]])
        items = (
            value.items()
            if isinstance(value, dict)
            else enumerate(value)
            if isinstance(value, list)
            else ()
        )
        for key, item in items:
            for other in changed(item):
                copy = value.copy()
                copy[key] = other
                yield copy

    refused = 0
    for document in changed(json.loads(text)):
        path.write_text(json.dumps(document))
        try:
            load(path)
        except GlimError:
            refused += 1
    assert refused > 250
