"""Each game file fits its table."""

import math
import tomllib

import pytest

from glim_rs import datasets
from screening import leaks, set_aside

NAMES = [name for name in datasets.names() if name not in ("cisfraud", "cora")]


def read_game(dataset):
    return tomllib.loads(dataset.game_file.read_text())


@pytest.mark.parametrize("name", NAMES)
def test_the_game_names_real_columns_levels_and_bounds(load_public, name):
    dataset = load_public(name)
    game = read_game(dataset)
    table = dataset.table.drop(game.get("ignore", []))
    assert game["favorable"] in table[game["label"]].unique().to_list()
    assert table[game["label"]].n_unique() == 2
    for column, rule in game["features"].items():
        values = table[column]
        if "cost" in rule:
            assert set(rule["cost"]) <= set(values)
            continue
        assert set(rule) <= {"reach", "direction", "lower", "upper", "integer"}
        assert values.is_between(rule.get("lower", -math.inf), rule.get("upper", math.inf)).all()
        if rule.get("integer"):
            assert values.dtype.is_integer()
            assert rule["reach"] > 1


@pytest.mark.parametrize(("name", "movable"), [("adult", 4), ("spam", 57), ("credit", 19)])
def test_reaches_are_near_one_standard_deviation(load_public, name, movable):
    dataset = load_public(name)
    features = read_game(dataset)["features"]
    ratios = [rule["reach"] / dataset.table[column].std() for column, rule in features.items()]
    assert ratios == pytest.approx([1] * movable, abs=0.15)


@pytest.mark.parametrize("name", NAMES)
def test_screening_finds_only_what_the_game_ignores(load_public, name):
    dataset = load_public(name)
    game = read_game(dataset)
    table = dataset.table.drop(game["label"])
    qualified = (dataset.table[game["label"]] == game["favorable"]).to_numpy()
    found = set_aside(table)
    assert set(found) <= set(game.get("ignore", []))
    expected = {"credit": {"ID"}, "phiusiil": {"FILENAME", "URL", "Title"}, "paysim": {"nameOrig"}}
    assert set(found) >= expected.get(name, set())
    leaky = ["URLSimilarityIndex"] if name == "phiusiil" else []
    assert list(leaks(table, qualified)) == leaky
