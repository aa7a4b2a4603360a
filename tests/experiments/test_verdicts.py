"""The stored form of the results, and verdicts that follow the measurements."""

import json
from pathlib import Path

import pytest

from glim_rs.research.experiments.findings import judged
from glim_rs.research.experiments.findings.formatting import mean_and_sd
from glim_rs.research.experiments.findings.measurements import Measurements
from glim_rs.research.experiments.findings.section import Claim

ROOT = Path(__file__).parents[2]
CONDITIONS = "reproduced under stated conditions"


@pytest.fixture
def stored():
    """Part of a real run: one seed, on Adult and Credit."""
    return json.loads((ROOT / "tests" / "stored" / "reproduction-v1.json").read_text("utf-8"))


def claims(results):
    return {claim["name"]: claim for claim in judged(results)["claims"]}


def keys(value):
    """Every path of keys; a list's items count as one."""
    if isinstance(value, list):
        return set().union(*map(keys, value))
    if isinstance(value, dict):
        return {(key, *path) for key, inner in value.items() for path in keys(inner) | {()}}
    return set()


def test_the_stored_sample_gets_the_same_verdicts(stored):
    now = claims(stored)
    assert len(stored["claims"]) == 20
    for claim in stored["claims"]:
        assert claim.keys() <= now[claim["name"]].keys()
        assert claim["verdict"] == now[claim["name"]]["verdict"]


def test_a_new_run_has_every_key_of_the_stored_sample(stored, quick):
    assert stored["version"] == quick["version"]
    assert stored.keys() <= quick.keys()
    assert keys(stored["not_run"]) <= keys(quick["not_run"])
    for kind in {each["kind"] for each in stored["measurements"]} - {"llm", "cost"}:
        assert keys(Measurements(stored).find(kind)) <= keys(Measurements(quick).find(kind)), kind


@pytest.mark.parametrize(
    ("passes", "conditions", "verdict"),
    [
        ([], [], "not run"),
        ([True, True], [""], "reproduced"),
        ([True, True], ["On samples."], CONDITIONS),
        ([True, True, False], [], CONDITIONS),
        ([True, False], [], "not reproduced"),
    ],
)
def test_the_rule_for_verdicts(passes, conditions, verdict):
    cases = {f"case {number}": passed for number, passed in enumerate(passes)}
    found = Claim("name", "claim", "rule", cases, "measured", conditions).judge(quick=False)
    assert found["verdict"] == verdict
    assert ("It fails for case 2." in found["conditions"]) == (len(passes) == 3)


def overwrite(value, key, new):
    """Wherever `key` is, at any depth."""
    inner = value if isinstance(value, list) else value.values() if isinstance(value, dict) else []
    for each in inner:
        overwrite(each, key, new)
    if isinstance(value, dict) and key in value:
        value[key] = new


@pytest.mark.parametrize(
    ("name", "kind", "key", "new"),
    [
        ("inner-step", "inner", "cosine_dx", 0.9),
        ("inner-distribution", "inner", "kl", 0.1),
        ("outer-step", "outer", "cosine_dy", 0.9),
        ("depth-with-mlps", "inner", "cosine_dx", 0.9),
        ("depth-without-mlps", "inner", "cosine_dx", 1.0),
        ("scale", "scale", "cosine_weights", 0.9),
        ("mixed-contexts", "mixed", "cosine", 0.99),
        ("linear-form", "forms", "cosine", 0.99),
        ("learned-weights", "learned", "cosine_outputs", 0.9),
        ("pairs-divergence", "imitation", "js", 0.1),
        ("pairs-accuracy", "accuracy", "strategic", 0.7),
        ("strategic-gain", "accuracy", "strategic", 0.6),
        ("published-level", "accuracy", "strategic", 0.9),
        ("llm-gain", "llm", "gain_interval", [0.01, 0.1]),
        ("llm-beats-training", "llm", "gradient", {"accuracy_after": 0.5}),
        ("pretrained-moves", "llm", "cosine", 0.99),
        ("smaller-models", "llm", "interval", [0.8, 0.9]),
        ("cost", "cost", "input_tokens", [16, 64, 256, 1024, 4096]),
        ("adaptation", "adaptation", "accuracy_on_shifted", 0.8),
    ],
)
def test_other_measurements_turn_the_verdict(stored, name, kind, key, new):
    before = claims(stored)[name]["verdict"]
    overwrite(Measurements(stored).results(kind), key, new)
    after = claims(stored)[name]["verdict"]
    assert [before, after].count("not reproduced") == 1
    assert "not run" not in (before, after)


def test_the_label_gates_answer_follows_the_measurements(stored):
    assert judged(stored)["label_gate"]["data"]["Credit"] == {"rises": True, "control_rises": False}
    overwrite(Measurements(stored).results("nobody_games"), "trees", 1.0)
    answer = judged(stored)["label_gate"]
    assert not answer["data"]["Credit"]["rises"]
    assert "can cause" not in answer["summary"]


def test_the_spread_is_the_sample_standard_deviation():
    assert mean_and_sd([0.80, 0.82, 0.84], 1, 100) == "82.0 ± 2.0"
    assert (mean_and_sd([0.5]), mean_and_sd([])) == ("0.500", "-")


def test_the_docs_list_every_claim_with_its_rule(stored):
    page = " ".join((ROOT / "docs" / "reproduction.md").read_text("utf-8").split())
    for claim in claims(stored).values():
        assert claim["claim"] in page
        assert claim["rule"] in page


def test_moves_are_not_judged_where_nobody_could_move(stored):
    studies = Measurements(stored).results("llm")
    overwrite(studies, "cosine", 1.0)
    overwrite(studies, "could_move", 0)
    assert claims(stored)["pretrained-moves"]["verdict"] == "not run"
