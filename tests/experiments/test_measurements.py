"""Each measurement beats its control."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

from glim_rs import Feature, Game
from glim_rs.research.experiments.accuracy import accuracy
from glim_rs.research.experiments.contexts import mixed_context
from glim_rs.research.experiments.findings.measurements import Measurements
from glim_rs.research.experiments.label_gate import label_gate, nobody_games
from glim_rs.research.experiments.pairs import imitation
from glim_rs.research.experiments.published import PAIRS
from glim_rs.research.experiments.sources import Source, open_source
from glim_rs.tables.labeled import labeled

DEEP = "40 layers, adapted"


@pytest.fixture
def measured(quick):
    def only(kind, **settings):
        (result,) = Measurements(quick).results(kind, **settings)
        return result

    return only


def by(rows, *keys):
    return {tuple(row[key] for key in keys): row for row in rows}


def test_inner_stage(measured):
    result = measured("inner")
    rows = by(result["results"], "attention", "mlp", "layers")
    for layers in 1, 20, 50, 100:
        assert rows["linear", True, layers]["l2_dx"] < 1e-12
        assert rows["softmax", True, layers]["cosine_dx"] > 0.999
        assert rows["uniform", True, layers]["cosine_dx"] < 0.8
    assert rows["linear", False, 1]["l2_dx"] < 1e-12 < 0.01 < rows["linear", False, 100]["l2_dx"]
    assert all(row["cosine_dx"] == 0 for row in result["nobody_moves"])


def test_outer_stage(measured):
    rows = by(measured("outer")["results"], "attention", "mlp", "layers")
    order = [("linear", True), ("softmax", True), ("linear", False), ("uniform", True)]
    errors = [rows[*variant, 100]["l2_dy"] for variant in order]
    assert errors == sorted(errors)
    assert errors[0] < 1e-12
    assert errors[1] < 1e-3


def test_context_forms(measured):
    rows = by(measured("forms")["results"], "context", "form")
    assert rows["homogeneous", "weighted"]["relative_l2"] < 1e-12
    assert rows["mixed", "weighted"]["wrong_way"] == 0
    assert rows["mixed", "linear"]["wrong_way"] > 0


def test_mixed_context(measured):
    rows = by(measured("mixed")["results"], "method", "size")
    rivals = rows[DEEP, 50], rows["uniform", 300]
    assert rows[DEEP, 300]["cosine"] > max(row["cosine"] for row in rivals)


def test_six_pairs(quick):
    pairs = Measurements(quick).find("imitation")
    assert len(pairs) == 6
    for pair in pairs:
        # In the dark, moves are random, and so few rows' divergence is mostly that noise.
        if pair["settings"]["behavior"] != "in-the-dark":
            assert pair["result"]["attention"]["js"] < pair["result"]["nobody_moves"]["js"]


@pytest.mark.parametrize("task", ["inner", "outer", "regression"])
def test_learned_weights(measured, task):
    result = measured("learned", task=task)
    learned = result["learned"]
    assert min(learned["cosine_weights"], learned["cosine_outputs"]) > 0.99
    assert learned["size_ratio"] == pytest.approx(1, abs=0.1)
    assert abs(result["untrained"]["cosine_weights"]) < 0.5
    # One tuned step's expected loss, in von Oswald et al.'s setting.
    assert task != "regression" or learned["loss"] == pytest.approx(0.825, abs=0.08)


@pytest.mark.parametrize(
    ("kind", "ours"), [("scale", "worst_block"), ("solver_scale", "attention")]
)
def test_agreement_at_scale(measured, kind, ours):
    result = measured(kind)
    for key in "cosine_weights", "cosine_dx":
        assert result[ours][key] > 0.999 > result["nobody_moves"][key]


def test_agreement_on_the_cisfraud_shape(measured):
    result = measured("shape_scale")
    assert min(result["attention"].values()) > 0.999
    assert result["nobody_moves"]["cosine_dx"] < 0.95


def test_adaptation(measured):
    first = {name: rows[0] for name, rows in measured("adaptation")["results"].items()}
    stale, retrained, adapted = (
        first[name]["accuracy_on_shifted"] for name in ("never adapts", "retraining", "new context")
    )
    assert adapted > stale + 0.02
    assert adapted == pytest.approx(retrained, abs=0.05)


@pytest.mark.filterwarnings("ignore::glim_rs.GlimWarning")
@pytest.mark.parametrize(("solver", "key"), [("gradient", "strategic"), ("attention", "attention")])
def test_accuracy_is_what_run_reports(cli, put_adult, solver, key):
    put_adult()
    ours = accuracy(open_source("adult"), 3, "linear", solver, "rational", 0.5)["after"]
    flags = ["--seed", 3, "--solver", solver, "--participation", 0.5, "--json"]
    theirs = json.loads(cli("run", "adult", *flags)[1])["policies"]
    theirs["strategic"] = theirs.pop(key)
    assert ours == {name: result["accuracy_after"] for name, result in theirs.items()}


@pytest.mark.filterwarnings("ignore::glim_rs.GlimWarning")
@pytest.mark.parametrize("step", [0.5, 10.0])
def test_the_label_gate_against_its_closed_form(step):
    generator = np.random.default_rng(0)
    x = generator.standard_normal(3000)
    table = pl.DataFrame({"x": x, "y": x > generator.logistic(size=len(x))})
    source = Source("line", labeled(table, "y", True, []), None, Game({"x": Feature(1.0)}))
    split = source.frames(0)
    y, test_y = split.train_qualified, split.test_qualified
    X, test_X = split.train.to_numpy(), split.test.to_numpy()
    rule = LogisticRegression(C=1e4).fit(X, y)
    X, test_X = (rows + step * rule.coef_ * ~q[:, None] for rows, q in ((X, y), (test_X, test_y)))

    result, truthful = label_gate(source, 0, step), max(nobody_games(source, 0).values())
    # Our lines also have their cut-offs set for accuracy, hence the margins.
    refitted = LogisticRegression(C=1e4).fit(X, y)
    assert result["label"]["unchanged"] == pytest.approx(rule.score(test_X, test_y), abs=0.03)
    assert result["label"]["linear"] == pytest.approx(refitted.score(test_X, test_y), abs=0.03)
    # A small step hides the unqualified among the others, and a large one sets them apart.
    assert (result["label"]["linear"] > truthful) == (step == 10)
    assert max(result["rejected"].values()) < truthful + 0.02


def test_the_cosine_on_credit(real_data):
    real_data("credit")
    rows = by(mixed_context(open_source("credit"), 1, draws=3)["results"], "method", "size")
    assert rows[DEEP, 300]["cosine"] > 0.88 > 0.7 > rows["uniform", 300]["cosine"]


@pytest.mark.parametrize("name", PAIRS)
def test_the_six_pairs_on_credit_and_cora(real_data, name):
    behavior, policy, *_ = PAIRS[name]
    data = "cora" if behavior == "network" else "credit"
    real_data(data)
    pair = imitation(open_source(data), 1, behavior, policy)
    assert pair["attention"]["js"] < min(pair["nobody_moves"]["js"] / 4, pair["uniform"]["js"])
