"""Comparing models, and failing a pipeline."""

import hashlib
import json
import re
from pathlib import Path

import numpy as np
import pytest
from lightgbm import LGBMClassifier

from glim_rs import (
    Game,
    GlimError,
    GlimWarning,
    LinearPolicy,
    StrategicClassifier,
    audit,
    compare,
    evaluate,
    load,
    read_table,
    respond,
)
from glim_rs.foreign import adopt

STORED = Path(__file__).parents[1] / "stored"


def test_differences_are_paired(lender):
    X, y, scores = lender.people()
    models = {"old": lender.policy, "new": LinearPolicy({"income": 0.1, "age": 0.05}, -8)}
    found = compare(models, X, y, lender.game, favorable=True, gain=150, loss="amount")
    assert found.table["model"].to_list() == ["old", "new"]
    stakes = np.where(y, 150, -X["amount"])
    old, new = (stakes * np.where(s >= 0, 1, 0.5 * (s >= -1)) for s in (scores, scores - 1))
    assert found.table["profit_after"].to_list() == pytest.approx([old.sum(), new.sum()])
    (row,) = found.differences.filter(metric="profit_after").to_dicts()
    assert row["difference"] == pytest.approx((new - old).sum())
    width = 2 * 1.96 * (new - old).std() * len(y) ** 0.5
    assert row["high"] - row["low"] == pytest.approx(width, rel=0.03)
    assert found.verdict.startswith("new is better than old")


def test_at_equal_approval_like_models_do_not_differ(lender):
    X, y, _ = lender.people()
    X = X[["income", "age"]]
    models = {"a": lender.policy, "b": LinearPolicy({"income": 0.1, "age": 0.051}, -3)}
    models["trees"] = LGBMClassifier(n_estimators=20, verbose=-1).fit(X, y)
    found = compare(models, X, y, lender.game, favorable=True, approval_rate=0.6)
    assert found.table["accepted_before"].to_list() == pytest.approx([0.6] * 3, abs=0.01)
    assert "no measurable difference between b and a" in found.verdict
    alone = evaluate(models["trees"], X, y, lender.game, favorable=True, approval_rate=0.6)
    assert found.table["bad_rate_after"][2] == alone.bad_rate_after
    with pytest.raises(GlimError, match="two or more"):
        compare({"a": lender.policy}, X, y, lender.game)


def test_the_command_and_its_stored_sample(files, cli):
    arguments = ("compare", "rows.csv", "plain.json", "hard.json", "--game", "game.toml")
    status, out, _ = cli(*arguments)
    assert (status, "hard.json is better than plain.json" in " ".join(out.split())) == (0, True)
    found = json.loads(cli(*arguments, "--gain", 150, "--loss", "amount", "--json")[1])
    stored = json.loads((STORED / "comparison-v1.json").read_text())
    assert (found.keys(), found["version"]) == (stored.keys(), stored["version"])
    for key in ("table", "differences"):
        assert found[key][0].keys() >= stored[key][0].keys()


def test_gates(files, cli):
    arguments = ("audit", "plain.json", "rows.csv", "--game", "game.toml")
    found = json.loads(cli(*arguments, "--json")[1])
    gamed = found["metrics"]["gamed"]
    assert found["provenance"]["data"] == hashlib.sha256(Path("rows.csv").read_bytes()).hexdigest()
    assert cli(*arguments, "--fail-above", f"gamed={gamed + 0.01}")[0] == 0
    limits = ("--fail-above", f"gamed={gamed - 0.01}", "--fail-below", "auc_after=0.99")
    status, _, err = cli(*arguments, *limits, "--out", "out")
    assert (status, "gamed is" in err, "below the limit of 0.99" in err) == (1, True, True)
    assert Path("out/report.html").exists()
    for slip, message in (
        ("gammed=1", "'gamed'"),
        ("gamed", "a number"),
        ("profit_after=1", "profit"),
    ):
        status, _, err = cli(*arguments, "--fail-above", slip)
        assert (status, message in err) == (2, True)


@pytest.mark.usefixtures("undamaged_models")
def test_a_gate_judges_the_worst_case(files, cli):
    X, y = files
    LGBMClassifier(verbose=-1).fit(X, y).booster_.save_model("trees.txt")
    arguments = ("audit", "trees.txt", "rows.csv", "--label", "outcome", "--favorable", "repaid")
    arguments += ("--effort", 1e-6, "--cost-scale", 10)
    found = json.loads(cli(*arguments, "--json")[1])
    low, high = found["bounds"]["gamed"]
    assert low == found["metrics"]["gamed"] < high
    status, _, err = cli(*arguments, "--fail-above", f"gamed={(low + high) / 2}")
    assert (status, "at worst" in err) == (1, True)


def test_a_run_says_when_a_baseline_is_all_that_it_found(files, cli):
    X, _ = files
    # Age decides, and income is noise that moves for nothing.
    X.assign(outcome=np.where(X["age"] > 45, "repaid", "default")).to_csv("rows.csv", index=False)
    arguments = ("run", "rows.csv", "--game", "game.toml", "--solver", "gradient")
    found = json.loads(cli(*arguments, "--cost-scale", 1e-6, "--json")[1])
    assert found["policies"]["strategic"]["accuracy_after"] > 0.98
    assert "does as well" in found["conclusion"] or found["kept"]
    assert "better than the best baseline" not in found["conclusion"]


def test_a_flag_that_reverses_the_game_is_questioned(files, cli):
    arguments = ("run", "rows.csv", "--game", "game.toml", "--solver", "gradient", "--favorable")
    assert "says that people want repaid" in cli(*arguments, "default")[2]
    assert "says that people want" not in cli(*arguments, "repaid")[2]


def test_a_runs_charts_of_money_stand_for_all_rows(files, cli, monkeypatch):
    from glim_rs.report import pages

    seen = []
    monkeypatch.setattr("glim_rs.auditing.review.AUDITED_ROWS", {"exact": 1500})
    monkeypatch.setattr(pages, "run_page", lambda review, *_: seen.append(review) or "")
    arguments = ("run", "rows.csv", "--test", "rows.csv", "--game", "game.toml", "--out", "out")
    assert cli(*arguments, "--gain", 100, "--loss", 100)[0] == 0
    whole = seen[0].comparison.metrics("naive")["profit_before"]
    assert seen[0].ordinary.metrics["profit_before"] == pytest.approx(whole, rel=0.1)


def test_max_risk_is_the_calibrated_risk_in_every_command(files, lender, cli):
    X, y = files
    features, labels = X[["income", "age"]], np.where(y, "repaid", "default")
    model = StrategicClassifier(lender.game, favorable="repaid")
    model.fit(features, labels, gain=1, loss=9).save("careful.json")
    wanted = model.predict_risk(features) <= 0.2
    given = ("careful.json", "rows.csv", "--max-risk", 0.2)
    assert cli("predict", *given, "--out", "decided.csv")[0] == 0
    decided = read_table("decided.csv")
    assert decided["accepted"].to_list() == wanted.tolist() == (decided["risk"] <= 0.2).to_list()
    assert cli("respond", *given, "--out", "moved.csv")[0] == 0
    assert (read_table("moved.csv")["status"] == "already_accepted").to_list() == wanted.tolist()
    audited = json.loads(cli("audit", *given, "--label", "outcome", "--json")[1])
    assert audited["metrics"]["accepted_before"] == pytest.approx(wanted.mean())


def test_rows_that_have_gamed_pass_no_gate_and_no_comparison_in_silence(files, lender, cli):
    X, y = files
    plain, labels = load("plain.json"), np.where(y, "repaid", "default")
    gamed = respond(plain, X, lender.game).features
    gamed.assign(outcome=labels).to_csv("gamed.csv", index=False)
    arguments = ("audit", "plain.json", "gamed.csv", "--game", "game.toml")
    assert cli(*arguments)[0] == 0
    status, _, err = cli(*arguments, "--fail-above", "gamed=0.99")
    assert (status, "no limit can be trusted" in err) == (1, True)
    with pytest.warns(GlimWarning, match="already gamed"):
        evaluate(plain, gamed, labels, lender.game)
    with pytest.warns(GlimWarning, match="already gamed"):
        found = compare({"hard": load("hard.json"), "plain": plain}, gamed, labels, lender.game)
    assert "already gamed" in found.verdict


def test_the_bad_rate_decides_only_at_one_approval_rate(files):
    X, y = files
    labels, plain = np.where(y, "repaid", "default"), load("plain.json")
    models = {str(rate): adopt(plain, X, approval_rate=rate) for rate in (0.5, 0.02)}
    assert compare(models, X, labels).measure == "accuracy_after"
    assert compare(models, X, labels, approval_rate=0.3).measure == "bad_rate_after"


def test_a_later_cut_off_replaces_an_earlier_one(files):
    X, y = files
    labels, plain = np.where(y, "repaid", "default"), load("plain.json")
    narrow = adopt(adopt(plain, X, threshold=0.7), X, approval_rate=0.05)
    wanted = (plain.predict_proba(X)[:, 1] >= 0.7).mean()
    assert evaluate(narrow, X, labels, threshold=0.7).accepted_before == pytest.approx(wanted)
    assert audit(narrow, X, labels, max_risk=0.5).model["approval_rate"] is None


@pytest.mark.parametrize("given", [{}, {"threshold": 0.5}])
def test_the_advised_cut_off_can_be_set_as_the_advice_says(files, lender, given):
    X, y = files
    rows = (load("plain.json"), X, np.where(y, "repaid", "default"), Game(lender.game.features))
    found = audit(*rows, **given)
    name, value = re.search(r"Set it with (\w+)=([\d.e-]*\d)", repr(found)).groups()
    best = max(own["accuracy_after"] for own in found.cutoffs)
    assert evaluate(*rows, **{name: float(value)}).accuracy_after == pytest.approx(best, abs=0.003)


def test_the_monitor_passes_no_gate_that_it_cannot_judge(files, lender, cli):
    X = lender.people(20_000)[0]
    X.to_csv("honest.csv", index=False)
    scores = load("plain.json").decision_function(X)
    # Everyone within reach jumps far past the cut-off.
    X.assign(income=X["income"] + 25 * ((scores < 0) & (scores > -1))).to_csv(
        "over.csv", index=False
    )
    status, out, _ = cli("monitor", "plain.json", "over.csv", "--fail-above", "piled_share=0.01")
    assert (status, "jump at the cut-off" in " ".join(out.split())) == (1, True)
    assert cli("monitor", "plain.json", "honest.csv", "--fail-above", "piled_share=0.01")[0] == 0
    assert cli("monitor", "plain.json", "honest.csv", "--fail-above", "gamed_share=0.01")[0] == 2


def test_a_limit_that_no_share_could_pass_is_refused(files, cli):
    status, _, err = cli("audit", "plain.json", "rows.csv", "--fail-above", "gamed=10")
    assert (status, "gamed=0.1" in err) == (2, True)


def test_what_an_export_changes_in_the_meaning_of_options_is_said(files, lender, cli, few_steps):
    X, y = files
    features = X[["income", "age"]]
    model = StrategicClassifier(lender.game, "scorecard", favorable=0).fit(features, ~y * 1)
    model.save("card.json")
    features.assign(default=~y * 1).to_csv("numbered.csv", index=False)
    assert "--positive 0" in cli("export", "card.json", "--out", "card.txt")[2]
    flags = ("--label", "default", "--favorable", 0, "--positive", 0, "--out", "decided.csv")
    assert cli("predict", "card.txt", "numbered.csv", *flags)[0] == 0
    assert read_table("decided.csv")["decision"].to_list() == model.predict(features).tolist()
    assert "487.123 points" in cli("export", "card.json", "--out", "card.csv")[1]
    err = cli("predict", "card.csv", "rows.csv", "--max-risk", 0.2, "--out", "decided.csv")[2]
    assert "no calibrated risk" in err
