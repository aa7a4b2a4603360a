"""`run --memory` against the same run in memory."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from glim_rs import Game, GlimError, StrategicClassifier, load, read_table, shards
from glim_rs.auditing.review import AUDITED_ROWS
from glim_rs.behaviors import Prospect
from glim_rs.tables import split
from glim_rs.training import linear, problem

LABEL = ["--label", "outcome", "--favorable", "repaid"]
CAP = ["--memory", "64GiB"]
GAME = """
label = "outcome"
favorable = "repaid"
ignore = ["country"]
participation = 0.5
cost_column = "effort"
[features.income]
reach = 8
direction = "up"
[features.accounts]
reach = 2
integer = true
[features.housing]
cost = {own = 0.4, boat = 0.9}
"""


@pytest.fixture
def same_run(cli, flat, monkeypatch):
    """Checks results, model and warnings; returns the results."""
    monkeypatch.setattr("glim_rs.cli.folder._report", lambda _: None)

    def check(whole, streamed, *flags, tolerance=1e-8):
        runs = []
        for data in ([whole], [streamed, *CAP]):
            status, out, err = cli("run", *data, *flags, "--json", "--out", "out")
            assert status == 0, err
            model = json.loads(Path("out/model.json").read_text())
            warned = {line for line in err.replace(data[0], "").splitlines() if "Warning" in line}
            runs.append((flat([json.loads(out), model]), warned))
        assert runs[1][0] == {
            key: pytest.approx(value, abs=tolerance) if isinstance(value, float) else value
            for key, value in runs[0][0].items()
        }
        assert runs[1][1] == runs[0][1]
        return json.loads(out)

    return check


def test_a_folder_gives_the_results_of_one_table(people, shard, same_run, monkeypatch):
    # Samples smaller than the table, as with millions of rows.
    monkeypatch.setattr(linear, "WARM_START_ROWS", 1000)
    monkeypatch.setattr(problem, "CURVATURE_ROWS", 700)
    monkeypatch.setattr(split, "RUN_ROWS", 1000)
    people.write_parquet("whole.parquet")
    folder = shard(people[:1], people[1:4000], people.clear(), people[4000:])
    flags = [*LABEL, "--participation", "0.5", "--seed", "3"]
    assert same_run("whole.parquet", folder, *flags)["data"]["features"] == 5
    assert "boat" in load("out/model.json").policy_.weights["housing"]


def test_a_csv_sorted_by_label_with_a_game_and_weights(people, same_run, monkeypatch):
    monkeypatch.setattr("glim_rs.shards.budget.LARGEST_BATCH", 400_000)
    people.with_columns(effort=1 + pl.col("debt") / 9).sort("outcome").write_csv(
        "people.csv", separator=";", decimal_comma=True, null_value="NA"
    )
    Path("game.toml").write_text(GAME)
    flags = ["--game", "game.toml", "--class-weight", "balanced", "--false-accept-cost", "2"]
    same_run("people.csv", "people.csv", *flags, "--group", "country")


def test_given_test_rows_are_streamed_too(people, shard, same_run):
    train, test = shard(people[2000:]), shard(people[:900], people[900:2000], name="test")
    flags = [*LABEL, "--test", test, "--solver", "attention", "--class-weight", "balanced"]
    assert same_run(train, train, *flags)["data"]["test_rows"] == 1997


def test_columns_get_the_roles_that_they_have_in_memory(shard, same_run, monkeypatch):
    rng, row = np.random.default_rng(1), np.arange(30_000)
    x = rng.normal(size=len(row))
    table = pl.DataFrame(
        {
            "x": np.where(row == 12_345, 1e7, x),
            "counter": rng.permutation(len(row)),
            "customer_id": 7 * row,
            "store_id": rng.integers(12_000, size=len(row)),
            "amount": rng.integers(10**6, size=len(row)),
            "name": [f"p{k}" for k in row],
            "town": [f"t{k}" for k in rng.zipf(1.5, len(row)) % 300],
            "day": [f"2024-01-{1 + k % 28:02}" for k in row],
            "nothing": pl.Series([None] * len(row), dtype=pl.Float64),
            "outcome": np.where(x > rng.logistic(size=len(row)), "repaid", "default"),
        }
    ).with_columns(leak=pl.col("outcome") == "repaid")
    Path("game.toml").write_text("[features.x]\nreach = 1")
    folder = shard(table)
    monkeypatch.setattr("glim_rs.shards.budget.LARGEST_BATCH", 1_000_000)
    # The leak leaves the loss flat, so that rounding counts for more.
    same_run(folder, folder, *LABEL, "--game", "game.toml", "--solver", "gradient", tolerance=1e-4)
    assert {*load("out/model.json").policy_.weights} == {"x", "store_id", "amount", "town", "leak"}


def test_the_report_says_that_its_charts_use_a_sample(people, shard, cli, monkeypatch):
    pytest.importorskip("matplotlib")
    monkeypatch.setitem(AUDITED_ROWS, "exact", 400)
    assert cli("run", shard(people), *LABEL, *CAP, "--solver", "gradient", "--out", "out")[0] == 0
    assert "sample of 400" in " ".join(Path("out/report.html").read_text().split())


@pytest.mark.filterwarnings("ignore::glim_rs.GlimWarning")
@pytest.mark.parametrize(("dtype", "tolerance"), [(pl.Float64, 1e-8), (pl.Float32, 1e-3)])
@pytest.mark.parametrize("solver", ["gradient", "attention"])
def test_fit_gives_the_estimators_own_scores(people, solver, dtype, tolerance):
    table = people.drop_nulls("outcome").select("income", "debt", "housing", "outcome")
    table.cast({pl.Float64: dtype}).write_parquet("people.parquet")
    table = read_table("people.parquet")
    settings = {"solver": solver, "favorable": "repaid", "class_weight": {"default": 2}}
    whole = StrategicClassifier(**settings).fit(table.drop("outcome"), table["outcome"])
    model = shards.fit(StrategicClassifier(**settings), "people.parquet", "outcome", memory="64GiB")
    expected = whole.decision_function(table)
    assert model.decision_function(table) == pytest.approx(expected, abs=tolerance)
    model.save("model.json")
    assert (load("model.json").predict(table) == model.predict(table)).all()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--memory", "50MB"], "cannot be met"),
        (["--memory", "1000"], "a size such as 1GiB"),
        ([*CAP, "--scheduler", "127.0.0.1:1"], "cannot go with --scheduler"),
        ([*CAP, "--policy", "mlp"], "The mlp policy needs the table in memory"),
        ([*CAP, "--behavior", "prospect"], "The prospect behavior needs"),
        ([*CAP, "--solver", "llm"], "The llm solver needs"),
        ([*CAP, "--node-id", "id"], "A graph needs"),
    ],
)
def test_refusals_come_before_the_table_is_opened(cli, flags, message):
    status, _, err = cli("run", "absent.parquet", *LABEL, *flags)
    assert (status, message in err) == (2, True), err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "Say which column holds the outcome"),
        (["--label", "outcom"], "Did you mean 'outcome'"),
        (["--label", "outcome"], "Its values are 'default', 'repaid'"),
        (["--label", "debt", "--favorable", "1"], "Only binary classification"),
        (["--label", "housing", "--favorable", "own"], "has 3 values"),
    ],
)
def test_a_wrong_label_is_explained(people, shard, cli, flags, message):
    status, _, err = cli("run", shard(people), *flags, *CAP)
    assert (status, message in err) == (2, True), err


@pytest.mark.filterwarnings("ignore::glim_rs.GlimWarning")
def test_fit_explains_bad_arguments_and_rows(people, shard):
    folder = shard(
        people.with_columns(effort=(pl.int_range(6000) != 5000) * 1.0).fill_null("repaid")
    )
    with pytest.raises(GlimError, match="either memory"):
        shards.fit(StrategicClassifier(), folder, "outcome")
    with pytest.raises(GlimError, match="prospect behavior"):
        shards.fit(StrategicClassifier(behavior=Prospect()), folder, "outcome", memory="64GiB")
    model = StrategicClassifier(Game(cost_column="effort"), favorable="repaid")
    with pytest.raises(GlimError, match=r"row 5000 \(counting from 0\) has 0"):
        shards.fit(model, folder, "outcome", memory="64GiB")


@pytest.mark.parametrize("interactions", [[], ["--interactions"]])
def test_a_streamed_scorecard_is_as_good_as_one_in_memory(cli, people, shard, interactions):
    run = ["run", shard(people), "--label", "outcome", "--favorable", "repaid", "--json"]
    run += ["--policy", "scorecard", "--monotone", "debt=down", *interactions]
    run += ["--train-cost-scale", 0.8, "--train-cost-scale", 1.25]
    whole, streamed = (json.loads(cli(*run, *cap)[1]) for cap in ([], ["--memory", "64GiB"]))
    for name, metrics in whole["policies"].items():
        after = streamed["policies"][name]["accuracy_after"]
        assert after == pytest.approx(metrics["accuracy_after"], abs=0.02)
