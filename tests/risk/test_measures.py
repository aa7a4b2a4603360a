"""Money, risk measures and remedies, against closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest, ks_2samp
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from glim_rs import Feature, Game, GlimError, StrategicClassifier, audit, evaluate, load
from glim_rs.behaviors import Network

ONLY_BAD = {"qualified": 0.0, "unqualified": 1.0}


def chances(scores, share):
    return np.where(scores >= 0, 1, share * (scores >= -1))


@pytest.mark.parametrize("participation", [0.5, 1, ONLY_BAD])
def test_profit_and_bad_rate_with_weights(lender, participation):
    X, y, scores = lender.people()
    weights, game = np.arange(len(y)) % 3, replace(lender.game, participation=participation)
    options = {"favorable": True, "gain": 150, "loss": "amount", "sample_weight": weights}
    found = evaluate(lender.policy, X, y, game, **options).to_dict()
    audited = audit(lender.policy, X, y, game, **options).metrics
    share = ~y * 1.0 if participation is ONLY_BAD else participation
    for when, accepted in (("before", scores >= 0), ("after", chances(scores, share))):
        kept = weights * accepted
        expected = {
            "profit": kept @ np.where(y, 150, -X["amount"]),
            "bad_rate": kept @ ~y / kept.sum(),
        }
        for name, value in (expected | {"loss": kept @ (X["amount"] * ~y)}).items():
            assert found[f"{name}_{when}"] == audited[f"{name}_{when}"] == pytest.approx(value)


def test_a_movable_amount_counts_at_its_truthful_value(lender):
    X, y, scores = lender.people()
    found = evaluate(lender.policy, X, y, lender.game, favorable=True, gain="income", loss=0)
    assert found.profit_after == pytest.approx(chances(scores, 0.5) @ (X["income"] * y))


def test_auc_and_ks_are_scikit_learns_and_scipys(lender):
    X, y, scores = lender.people()
    found = evaluate(lender.policy, X, y, lender.game, favorable=True)
    moved = np.where((scores >= -1) & (scores < 0), 0, scores)
    for when, own in (("before", np.tile(scores, 2)), ("after", np.append(scores, moved))):
        twice = np.tile(y, 2)
        assert getattr(found, f"auc_{when}") == pytest.approx(roc_auc_score(twice, own))
        assert getattr(found, f"ks_{when}") == pytest.approx(ks_2samp(own[twice], own[~twice])[0])
    wilson = binomtest((~y & (scores >= 0)).sum(), (scores >= 0).sum()).proportion_ci(
        method="wilson"
    )
    assert found.intervals["bad_rate_before"] == pytest.approx([*wilson], abs=1e-4)


def test_the_intervals_cover_the_populations_values(lender):
    def measured(rows, seed):
        X, y, _ = lender.people(rows, seed)
        return evaluate(lender.policy, X, y, lender.game, favorable=True, gain=400, loss="amount")

    truth, samples = measured(400_000, 1000).to_dict(), [measured(500, seed) for seed in range(100)]
    for key in samples[0].intervals:
        value = truth[key] / (800 if key.startswith(("profit", "loss", "error")) else 1)
        low, high = np.transpose([own.intervals[key] for own in samples])
        assert ((low <= value) & (value <= high)).mean() >= 0.88, key
        assert np.mean(high - low) < 7 * np.std([getattr(own, key) for own in samples]), key


def test_cut_offs_by_approval_rate_and_by_risk(lender):
    X, y, scores = lender.people()
    X, game = X[["income", "age"]], replace(lender.game, participation=0)
    found = audit(lender.policy, X, y, lender.game, favorable=True, approval_rate=0.3)
    assert found.metrics["accepted_before"] == pytest.approx(0.3)
    shifted = scores - np.sort(scores)[-900]
    assert found.metrics["accepted_after"] == pytest.approx(chances(shifted, 0.5).mean(), abs=1e-3)
    model = StrategicClassifier(game, favorable=True).fit(X, y)
    for own in (model, clone(model).fit(X, y, gain=1, loss=9)):
        careful = audit(own, X, y, max_risk=0.2)
        assert careful.metrics["accepted_before"] == (own.predict_risk(X) <= 0.2).mean()
        assert careful.model["probability"] == pytest.approx(0.8)
    theirs = LogisticRegression().fit(X, y)
    careful = evaluate(theirs, X, y, lender.game, favorable=True, max_risk=0.2)
    assert careful.accepted_before == (theirs.predict_proba(X)[:, 0] <= 0.2).mean()
    trained = StrategicClassifier(lender.game, favorable=True, approval_rate=0.4).fit(X, y)
    assert trained.predict(X).mean() == pytest.approx(0.4, abs=1e-3)
    with pytest.raises(GlimError, match="approval_rate"):
        evaluate(model, X, y, max_risk=0.2, approval_rate=0.5)


@pytest.mark.parametrize("policy", ["linear", "scorecard"])
def test_training_follows_who_responds_and_the_money(lender, policy, tmp_path):
    X, y, _ = lender.people()
    game = replace(lender.game, participation=ONLY_BAD)

    def fitted(game, **amounts):
        model = StrategicClassifier(game, policy, favorable=True)
        return model.fit(X if amounts else X[["income", "age"]], y, **amounts)

    def met(model):
        return evaluate(model, X, y, game, gain=100, loss="amount")

    aware, for_all = fitted(game), fitted(replace(game, participation=1))
    assert met(aware).accuracy_after > met(for_all).accuracy_after + 0.01
    paid = fitted(game, gain=100, loss="amount")
    assert met(paid).profit_after > max(met(aware).profit_after, 0)
    assert (paid.predict(X) == paid.predict(X.assign(amount=1.0))).all()
    paid.save(tmp_path / "model.json")
    assert load(tmp_path / "model.json").game_.participation == ONLY_BAD


def test_the_curve_of_checks_and_the_band(lender):
    X, y, scores = lender.people()
    options = {"favorable": True, "gain": 150, "loss": "amount", "check_cost": 40}
    found = audit(lender.policy, X, y, lender.game, **options)
    stakes = np.where(y, 150, -X["amount"])

    def at(band):
        accepted = np.where(scores >= 0, 1, 0.5 * (scores + 1 >= band))
        checks = ((scores >= 0) & (scores < band)).sum()
        return accepted @ stakes, checks

    for point in found.verification:
        assert (point["profit_after"], point["checks"]) == pytest.approx(at(point["band"]))
    best = max(profit - 40 * checks for profit, checks in map(at, np.linspace(0, 1.01, 2000)))
    assert found.band["saves"] == pytest.approx(best - at(0)[0], rel=0.02)
    assert found.band["saves"] >= best - at(0)[0] - 1e-6
    saves = [own["saves"] for own in found.remedies]
    assert (len(saves), saves) == (3, sorted(saves, reverse=True))
    limited = audit(lender.policy, X, y, lender.game, **options, check_budget=100)
    assert 80 < limited.band["checks"] <= 100


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gain": "amout", "loss": 1}, "amount"),
        ({"gain": -1, "loss": 1}, "gain"),
        ({"gain": [1, 2], "loss": 1}, "gain"),
        ({"gain": 1, "loss": float("nan")}, "loss"),
        ({"gain": 1, "loss": 1, "false_accept_cost": 3}, "false_accept_cost"),
        ({"check_cost": 5}, "gain"),
        ({"approval_rate": 70}, "approval_rate"),
        ({"check_budget": 5, "verifiable": ["salary"]}, "salary"),
    ],
)
def test_a_slip_is_named(lender, options, message):
    X, y, _ = lender.people(200)
    with pytest.raises(GlimError, match=message):
        audit(lender.policy, X, y, lender.game, favorable=True, **options)


def test_participation_by_class_needs_both_classes():
    with pytest.raises(GlimError, match="unqualified"):
        Game(participation={"qualified": 0.5})


@pytest.mark.filterwarnings("ignore:Probing")
def test_a_function_of_points_takes_a_cut_off_in_points(lender):
    X, y, _ = lender.people(300)

    def points(rows):
        return (550 + rows["income"]).round()

    found = evaluate(points, X, y, lender.game, favorable=True, cutoff_points=600, queries=30)
    assert found.accepted_before == pytest.approx((points(X) >= 600).mean())
    assert found.accepted_after == pytest.approx(
        chances((points(X) - 600) / 10, 0.5).mean(), abs=0.01
    )


def test_advice_keeps_to_what_was_given(lender):
    X, y, _ = lender.people()
    one_sided = audit(lender.policy, X, y, lender.game, favorable=True, loss="amount", check_cost=5)
    assert [own["remedy"] for own in one_sided.remedies] == ["verify"]
    assert "Give gain=" in repr(audit(lender.policy, X, y, lender.game, favorable=True, loss=1))
    game = Game({"income": Feature(10), "age": Feature(10)})
    only_age = audit(lender.policy, X, y, game, favorable=True, verifiable=["age"])
    assert [c["left_if_verified"] is None for c in only_age.harm["columns"]] == [True, False]
    assert "Verify income" not in repr(only_age)


def test_an_approval_rate_on_a_graph_counts_the_neighbors(lender):
    X, y, _ = lender.people(500)
    ring = Network(np.column_stack([np.arange(500), np.roll(np.arange(500), 1)]))
    options = {"favorable": True, "approval_rate": 0.2, "behavior": ring}
    assert evaluate(lender.policy, X, y, lender.game, **options).accepted_before == 0.2
    assert audit(lender.policy, X, y, lender.game, **options).metrics["accepted_before"] == 0.2
