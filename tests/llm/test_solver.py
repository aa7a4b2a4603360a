"""The estimator with `solver="llm"`, and its model file."""

import dataclasses
import json
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from glim_rs import GlimError, GlimWarning, StrategicClassifier, load, respond
from llm.loopback import cases_in, log_odds, texts_of

pytestmark = pytest.mark.filterwarnings("ignore:Rows of your table")
STORED = Path(__file__).with_name("stored") / "model-v1.json"


def test_scores_are_the_models_calibrated_on_rows_that_are_not_examples(server, fit, people):
    estimator, test = fit(calibration_rows=12), people[1].head(10)
    shown = [cases_in(turn)[None] for turn in texts_of(server.bodies[0])[1:-1:2]]
    spare = [cases_in(texts_of(body)[-1])[None] for body in server.bodies]
    assert len(spare) == 12
    assert not any(case in shown for case in spare)
    raw, scores = [*map(log_odds, test.to_dicts())], estimator.decision_function(test)
    slope, intercept = np.polyfit(raw, scores, 1)
    assert scores == pytest.approx(slope * np.array(raw) + intercept)
    assert slope > 0
    assert (slope, intercept) != pytest.approx((1, 0), abs=0.05)
    assert estimator.predict(test).tolist() == np.where(scores >= 0, "repaid", "defaulted").tolist()
    assert estimator.decision_function(test[3:4]) == scores[3]


def test_score_is_the_accuracy_after_people_respond_to_the_rule(fit, people):
    estimator, test = fit(batch=20), people[1]
    after = np.array([*map(log_odds, respond(estimator, test).features.to_dicts())]) >= 0
    expected = (after == (test["outcome"] == "repaid").to_numpy()).mean()
    assert estimator.score(test, test["outcome"]) == pytest.approx(expected)


def test_a_hybrid_asks_only_about_the_closest_rows(server, fit, people):
    estimator = fit(share=0.4, batch=50)
    rows = respond(estimator, people[0]).features
    by_rule = estimator.policy_.decision_function(rows)
    asked = estimator.decision_function(rows) != by_rule
    assert asked.mean() == pytest.approx(0.4, abs=0.01)
    assert abs(by_rule[asked]).max() < abs(by_rule[~asked]).min()
    assert sum(len(cases_in(texts_of(body)[-1])) for body in server.bodies) <= asked.sum()


@pytest.mark.parametrize("selection", ["balanced", "nearest"])
def test_a_saved_model_asks_the_very_same(server, fit, people, tmp_path, selection):
    estimator, test = fit(selection=selection, share=0.8, calibration_rows=12), people[1].head(8)
    scores, sent = estimator.decision_function(test).tolist(), len(server.bodies)
    estimator.save(tmp_path / "model.json")
    for copy in (load(tmp_path / "model.json"), pickle.loads(pickle.dumps(estimator))):
        assert copy.decision_function(test).tolist() == scores
        assert (copy.solver, copy.llm) == ("llm", estimator.llm)
    assert len(server.bodies) == sent


def test_a_version_1_file_still_predicts(people):
    line, test = json.loads(STORED.read_text())["llm"]["calibration"], people[1].head(3)
    expected = [line["slope"] * log_odds(row) + line["intercept"] for row in test.to_dicts()]
    assert load(STORED).decision_function(test) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda llm: llm.update(version=2), "newer glim-rs"),
        (lambda llm: llm.pop("system"), "damaged"),
        (lambda llm: llm["examples"][0]["row"].pop(), "damaged"),
        (lambda llm: llm["settings"].update(base_url="https://else.invalid"), "would send OPENAI"),
    ],
)
def test_a_file_that_cannot_be_trusted_does_not_load(tmp_path, damage, message):
    document = json.loads(STORED.read_text())
    damage(document["llm"])
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(GlimError, match=message):
        load(tmp_path / "model.json")


def test_predict_never_guesses(fit, people):
    estimator = fit(max_cost=0)
    with pytest.raises(GlimError, match=r"2 rows unanswered \(2 cost limit reached\): 0, 1"):
        estimator.predict(people[1].head(2))
    estimator.set_params(llm=dataclasses.replace(estimator.llm, max_cost=1))
    assert len(estimator.predict(people[1].head(2))) == 2
    with pytest.raises(GlimError, match="Calibration stopped early"):
        fit(max_cost=0, calibration_rows=12)


def test_the_solver_needs_a_model(people):
    with pytest.raises(GlimError, match=r"llm must be a .*LanguageModel"):
        StrategicClassifier(solver="llm").fit(people[0][:, :-1], people[0]["outcome"])


def test_run_out_and_then_predict(server, cli, command, people, tmp_path):
    assert cli(*command("--llm-rows", 1, "--out", tmp_path / "out"))[0] == 0
    server.fault = lambda body: {"text": ""} if "skill: 10" in texts_of(body)[-1] else None
    files = (tmp_path / "out" / "model.json", tmp_path / "test.csv", "--out", tmp_path / "p.csv")
    status, _, err = cli("predict", *files)
    expected = [
        (None, "empty")
        if row["skill"] == 10
        else (["defaulted", "repaid"][log_odds(row) >= 0], None)
        for row in people[1].to_dicts()
    ]
    assert pl.read_csv(tmp_path / "p.csv").select("decision", "unanswered").rows() == expected
    assert (status, "rows unanswered" in err) == (0, True)


def test_an_array_and_fewer_rows_than_examples(server, tmp_path):
    server.fault = lambda body: {"text": "yes" if "column 0: 5" in texts_of(body)[-1] else "no"}
    rows, labels = np.array([[1, 9], [2, 4], [3, 7], [5, 8], [6, 3]]), [1, 1, 1, 0, 0]
    estimator = StrategicClassifier(solver="llm", favorable=0, llm="anthropic:x")
    with pytest.warns(GlimWarning, match="only 5 training rows"):
        estimator.fit(rows, labels).save(tmp_path / "model.json")
    assert load(tmp_path / "model.json").predict(rows).tolist() == [1, 1, 1, 0, 1]
    assert 'outcome is "0" (yes)' in texts_of(server.bodies[0])[0]
