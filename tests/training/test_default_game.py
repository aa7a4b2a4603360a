"""What an error costs has no bearing on how far people can move."""

import numpy as np
import polars as pl
import pytest

from glim_rs import Game, StrategicClassifier, load, shards

RNG = np.random.default_rng(0)
Y = RNG.random(600) < 0.15
X = pl.DataFrame({"income": RNG.normal(2 * Y, 1 + 2 * Y), "cards": RNG.poisson(2 + 3 * Y)})
WEIGHTS = [
    {"class_weight": "balanced"},
    {"class_weight": {True: 7}},
    {"false_accept_cost": 10},
    {"false_reject_cost": 10, "class_weight": "balanced"},
]


def reaches(game):
    return [feature.reach for feature in game.features.values()]


@pytest.mark.parametrize("settings", WEIGHTS, ids=str)
def test_in_memory_and_in_shards(tmp_path, settings):
    X.with_columns(y=Y).write_parquet(tmp_path / "t.parquet")
    model, spreads = StrategicClassifier(favorable=True, **settings), X.to_numpy().std(axis=0)
    assert reaches(Game.from_data(X)) == pytest.approx(spreads)
    assert reaches(model.fit(X, Y).game_) == pytest.approx(spreads)
    in_shards = shards.fit(model, tmp_path / "t.parquet", "y", memory="64GiB")
    assert reaches(in_shards.game_) == pytest.approx(spreads)


@pytest.mark.parametrize("settings", WEIGHTS, ids=str)
def test_only_the_weights_of_rows_count_as_repeats(settings):
    repeats = np.arange(len(Y)) % 3
    model = StrategicClassifier(favorable=True, **settings).fit(X, Y, repeats)
    assert reaches(model.game_) == pytest.approx(X.to_numpy().repeat(repeats, axis=0).std(axis=0))


@pytest.mark.parametrize("memory", [[], ["--memory", "64GiB"]], ids=["in memory", "in shards"])
def test_in_a_run(cli, tmp_path, memory):
    X.with_columns(y=Y).write_csv(data := tmp_path / "t.csv")
    usual = ["run", data, "--test", data, "--label", "y", "--favorable", "true", *memory]
    weights = ["--class-weight", "balanced", "--false-accept-cost", 3, "--solver", "gradient"]
    status, _, err = cli(*usual, *weights, "--out", tmp_path / "out")
    assert status == 0, err
    game = load(tmp_path / "out" / "model.json").game_
    assert reaches(game) == pytest.approx(X.to_numpy().std(axis=0))
