"""`audit --memory` against the same audit in memory."""

import json
import pickle
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from glim_rs import Choice, Feature, Game, StrategicClassifier
from glim_rs.tables import covering, selection

pytestmark = pytest.mark.filterwarnings("ignore::glim_rs.GlimWarning")

CAP = ["--memory", "64GiB"]
LABEL = ["--label", "outcome", "--favorable", "repaid"]
GAME = "[features.income]\nreach = 8\n[features.housing]\ncost = 0.4\n"
TREES = {"objective": "binary", "num_leaves": 4, "num_threads": 1, "verbose": -1}


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    """As with millions of rows: the sample misses rare levels unless it looks for them."""
    monkeypatch.setattr("glim_rs.shards.budget.LARGEST_BATCH", 40_000)
    monkeypatch.setattr(covering, "SPACED_ROWS", 300)
    Path("game.toml").write_text(GAME)


@pytest.fixture
def table(people):
    table = people[4000:].select("income", "debt", "accounts", "housing", "outcome")
    table.write_csv("t.csv")
    table.write_parquet("t.parquet")
    return table.drop_nulls()


@pytest.fixture
def same_audit(cli, flat):
    """Checks the results and the warnings; returns the results."""

    def check(*arguments):
        audits = []
        for memory in ([], CAP):
            status, out, err = cli("audit", *arguments, *memory, "--json")
            assert status == 0, err
            # Counts in a warning may be those of one batch.
            warned = {line[:30] for line in err.splitlines() if line.startswith("Warning")}
            audits.append((flat(json.loads(out)), warned))
        assert audits[1][0] == {
            key: pytest.approx(value, rel=1e-9) if isinstance(value, float) else value
            for key, value in audits[0][0].items()
        }
        assert audits[1][1] == audits[0][1]
        assert json.loads(out)["counts"]["get_in"] > 0
        return json.loads(out)

    return check


@pytest.fixture
def ours(table):
    game = Game({"income": Feature(8), "accounts": Feature(2), "housing": Choice(0.4)})
    model = StrategicClassifier(game, favorable="repaid")
    model.fit(table.drop("outcome"), table["outcome"]).save("model.json")
    return "model.json"


def test_our_model_with_groups_and_ranks_that_are_narrowed_down(ours, same_audit, monkeypatch):
    arguments = [ours, "t.csv", "--label", "outcome", "--group", "debt"]
    gathered = same_audit(*arguments)
    assert len(gathered["groups"]) == 4
    monkeypatch.setattr(selection, "GATHERED", 10)
    assert same_audit(*arguments) == gathered


def test_our_model_without_labels(ours, table, same_audit):
    table.drop("outcome").write_parquet("new.parquet")
    found = same_audit(ours, "new.parquet", "--group", "housing", "--behavior", "prospect")
    assert (found["counts"]["rows"], found["counts"]["qualified"]) == (table.height, None)


@pytest.mark.parametrize("data", ["t.csv", "t.parquet"])
def test_lightgbm_with_categories_and_its_own_numbering(table, same_audit, data, undamaged_models):
    X = table.drop("outcome").to_pandas().astype({"housing": "category"})
    rows = lightgbm.Dataset(X, (table["outcome"] == "default").to_numpy())
    lightgbm.train(TREES, rows, 5).save_model("trees.txt")
    game = ["--game", "game.toml"] * (data == "t.csv")
    found = same_audit("trees.txt", data, *LABEL, "--positive", "default", *game)
    assert (found["model"]["method"], found["model"]["favorable"]) == ("trees", "repaid")
    assert found["game_source"] == ("given" if game else "default")


@pytest.mark.parametrize(
    ("last", "method"), [(LogisticRegression(max_iter=999), "exact"), (GaussianNB(), "probed")]
)
def test_a_pipeline_meets_levels_that_come_late(table, same_audit, last, method):
    table[-1, "housing"] = "NA"
    table.write_csv("t.csv")
    levels = (OneHotEncoder(sparse_output=False), ["housing"])
    pipeline = make_pipeline(make_column_transformer(levels, remainder="passthrough"), last)
    X = table.drop("outcome").to_pandas()
    Path("m.pkl").write_bytes(pickle.dumps(pipeline.fit(X, table["outcome"].to_numpy())))
    flags = ["--allow-pickle", "--game", "game.toml", "--queries", 40, "--group", "housing"]
    found = same_audit("m.pkl", "t.csv", *LABEL, *flags)
    assert found["model"]["method"] == method
    assert found["counts"]["rejected"] == (pipeline.predict(X) == "default").sum()


def test_a_reading_that_the_model_leaves_open_is_refused_alike(cli, table):
    fitted = LogisticRegression().fit(table.select("debt").to_pandas(), table["outcome"])
    Path("m.pkl").write_bytes(pickle.dumps(fitted))
    table.select(debt=pl.format("{}%", pl.col("debt").round(1))).write_csv("t.csv")
    audit = ["audit", "m.pkl", "t.csv", "--allow-pickle", "--favorable", "repaid"]
    status, _, err = cli(*audit, *CAP)
    assert (status, "as a fraction of 1 or as a number out of 100" in err) == (2, True), err
    assert err == cli(*audit)[2]


def test_the_report_is_written_and_other_rows_cannot_be_looked_at(cli, ours, table):
    status, _, err = cli("audit", ours, "t.csv", "--label", "outcome", *CAP, "--out", "audit")
    assert status == 0, err
    assert {path.name for path in Path("audit").iterdir()} >= {"game.toml", "report.html"}
    rows = json.loads(Path("audit/results.json").read_text())["counts"]["rows"]
    assert rows == pl.read_csv("t.csv")["outcome"].count()
    status, _, err = cli("audit", ours, "absent.csv", *CAP, "--behavior", "in-the-dark")
    assert (status, "in-the-dark behavior people look at other rows" in err) == (2, True)


def test_the_sample_has_every_level_and_every_odd_cell():
    size = 30_000
    numbers = pl.Series(np.random.default_rng(0).normal(size=size))
    frame = pl.DataFrame(
        {
            "written": numbers.cast(pl.String).scatter([20_001, 777], ["5%", "007"]),
            "number": numbers.clone().scatter(12_345, None),
            "level": pl.Series(["a"] * size).scatter(29_998, "b"),
            "code": pl.Series([1] * size).scatter(3, 9),
        }
    )
    sample = covering.covering_sample(frame.iter_slices(3000), 10)
    assert {"5%", "007"} < {*sample["written"]}
    assert sample["number"].has_nulls()
    assert ({*sample["level"]}, {*sample["code"]}) == ({"a", "b"}, {1, 9})
    assert sample.height < size / 10
