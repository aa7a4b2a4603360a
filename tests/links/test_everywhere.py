"""Links hold in training, for every behavior, in batches and in Pipelines."""

import json

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from glim_rs import (
    Feature,
    Game,
    GlimError,
    GlimWarning,
    LinearPolicy,
    StrategicClassifier,
    audit,
    evaluate,
    load,
    respond,
)
from glim_rs.behaviors import GradientStep, InTheDark, Network, ProposedMoves, Prospect
from glim_rs.shards import budget
from reference.links import random_case

FEATURES = {"income": Feature(0.3, "up", relative=True), "debt": Feature(6, "down", lower=0)}
GAME = Game(FEATURES, derived={"dti": "debt / income"}, rules=["debt >= floor"])


def applicants(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"income": rng.uniform(20, 80, rows), "record": rng.normal(size=rows)})
    X["debt"] = X.income * rng.uniform(0.1, 0.9, rows)
    X["dti"], X["floor"] = X.debt / X.income, X.debt * rng.uniform(0.3, 1, rows)
    return X, (12 * (0.5 - X.dti) + X.record > rng.logistic(size=rows)).to_numpy()


def accepted_by_pandas(model, X):
    """By any of 250 affordable moves, with the ratio computed again."""
    accepted = model.decision_function(X) >= 0
    for radius in np.linspace(0.2, 1, 10):
        for angle in np.linspace(0, np.pi / 2, 25):
            income = X.income * (1 + 0.3 * radius * np.cos(angle))
            debt = np.maximum(X.debt - 6 * radius * np.sin(angle), X.floor)
            accepted |= (
                model.decision_function(X.assign(income=income, debt=debt, dti=debt / income)) >= 0
            )
    return accepted


@pytest.mark.filterwarnings("ignore::glim_rs.GlimWarning")
@pytest.mark.parametrize(
    "options", [{}, {"solver": "attention"}, {"policy": "mlp"}, {"policy": "trees"}], ids=str
)
def test_a_hardened_model_keeps_its_accuracy_when_pandas_responds(options, tmp_path):
    (X, y), (test, truth) = applicants(1000, 0), applicants(1000, 1)
    StrategicClassifier(GAME, favorable=True, **options).fit(X, y).save(tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    accuracy = (accepted_by_pandas(model, test) == truth).mean()
    assert evaluate(model, test, truth).accuracy_after == pytest.approx(accuracy, abs=0.01)
    unlinked = StrategicClassifier(Game(FEATURES), favorable=True).fit(X, y)
    assert accuracy > (accepted_by_pandas(unlinked, test) == truth).mean() + 0.03
    assert accuracy > 0.83


class Leaps(ProposedMoves):
    def propose(self, policy, X, game):
        return X.assign(a=X.a + 1, b=X.b - 1, term=40, n=2, own=0, rent=1, **{"with family": 0})


@pytest.mark.filterwarnings("ignore::glim_rs.GlimWarning")
@pytest.mark.parametrize("behavior", [GradientStep(), Prospect(), InTheDark(12), Leaps()])
def test_every_behavior_keeps_the_links(behavior):
    movers = 0
    for seed in range(24):
        case = random_case(seed, "linear")
        case.check_moves(response := respond(case.policy, case.X, case.game, behavior))
        movers += response.moved.sum()
    assert movers > 24


def test_a_network_is_refused_by_name():
    with pytest.raises(GlimError, match="Network behavior cannot honor derived columns"):
        respond(LinearPolicy({"dti": -1}, 0.5), applicants(9, 0)[0], GAME, Network(np.eye(9)))


def test_an_audit_counts_what_pandas_does_and_warns_of_a_missing_link():
    X, policy = applicants(500, 0)[0], LinearPolicy({"dti": -1, "record": 0.1}, 0.4)
    found = audit(policy, X, None, GAME)
    gameable = accepted_by_pandas(policy, X).sum() - (policy.decision_function(X) >= 0).sum()
    assert gameable <= found.counts["get_in"] == found.counts["get_in_at_most"] <= gameable + 1
    assert not found.undeclared_links
    unlinked = Game(FEATURES, rules=["dti <= 0.9 or debt <= income"])
    with pytest.warns(GlimWarning, match="dti is evidently computed from debt and income"):
        assert "ignores a link" in str(audit(policy, X, None, unlinked))


@pytest.mark.filterwarnings("ignore::glim_rs.GlimWarning")
@pytest.mark.parametrize("policy", ["linear", "mlp", "trees"])
def test_a_saved_model_computes_a_column_that_the_table_lacks(policy, tmp_path, few_steps):
    X, y = applicants(300, 0)
    model = StrategicClassifier(GAME, policy=policy, favorable=True).fit(X.drop(columns="dti"), y)
    model.save(tmp_path / "model.json")
    scores = load(tmp_path / "model.json").decision_function(X.drop(columns="dti"))
    np.testing.assert_allclose(scores, model.policy_.decision_function(X))


@pytest.mark.filterwarnings("ignore::glim_rs.GlimWarning")
def test_links_hold_in_batches(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "LARGEST_BATCH", 100_000)
    monkeypatch.chdir(tmp_path)
    X, y = applicants(4000, 0)
    X.assign(repaid=y).to_csv("rows.csv", index=False)
    (tmp_path / "game.toml").write_text(
        'version = 2\nlabel = "repaid"\nfavorable = true\nrules = ["debt >= floor"]\n'
        'derived.dti = "debt / income"\nfeatures.debt = { reach = 6, direction = "down" }\n'
    )
    results = []
    for flags in ([], ["--memory", "64GiB"]):
        status, out, _ = cli("run", "rows.csv", "--game", "game.toml", "--json", *flags)
        assert status == 0
        results.append([own["accuracy_after"] for own in json.loads(out)["policies"].values()])
    assert results[1] == pytest.approx(results[0], abs=0.003)

    StrategicClassifier(GAME, favorable=True).fit(X, y).save("model.json")
    assert cli("respond", "model.json", "rows.csv", "--out", "out.csv", *flags)[0] == 0
    after = pd.read_csv("out.csv")
    assert (after.debt < X.debt - 0.1).sum() > 100
    assert (after.debt >= after.floor).all()
    np.testing.assert_allclose(after.dti, after.debt / after.income, rtol=1e-12)


@pytest.mark.filterwarnings("ignore::glim_rs.GlimWarning")
def test_a_pipeline_is_hardened_once_its_features_are_declared():
    (X, y), (test, truth) = applicants(1000, 0), applicants(1000, 1)
    X = X.drop(columns="dti")
    ratio = FunctionTransformer(lambda rows: rows.assign(dti=rows.debt / rows.income))
    pipeline = make_pipeline(ratio, LGBMClassifier(n_estimators=30, num_leaves=6, verbose=-1))
    with pytest.raises(GlimError, match=r'derived={"dti": "debt / income"}'):
        StrategicClassifier(Game(FEATURES), policy=pipeline, favorable=True).fit(X, y)
    model = StrategicClassifier(GAME, policy=pipeline, favorable=True).fit(X, y)
    assert (model.predict(test.drop(columns="dti")) == model.predict(test)).all()
    assert (accepted_by_pandas(model, test) == truth).mean() > 0.83
