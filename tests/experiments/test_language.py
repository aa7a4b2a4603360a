"""Language models in the reproduction, against a loopback server."""

import json

import pytest

from glim_rs.research.experiments.findings.measurements import Measurements
from llm.loopback import Server


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("GLIM_API_KEY", raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    started = Server()
    yield started
    started.close()


@pytest.fixture
def flags(server, put_adult, tmp_path):
    put_adult()
    where = ["--base-url", f"{server.url}/server", "--cache", tmp_path / "cache"]
    return ["language", *where, "--llm-rows", 5, "--calibration-rows", 0, "--move-rows", 0]


def claim(results, name):
    return next(claim for claim in results["claims"] if claim["name"] == name)


def test_each_model_is_asked_once_and_its_results_stay(reproduce, flags, server, tmp_path):
    models = ["--model", "<b>one", "--model", "gpt-4o"]
    results = reproduce(*flags, *models)
    assert {body["model"] for body in server.bodies} == {"<b>one", "gpt-4o"}
    assert len(claim(results, "llm-gain")["cases"]) == 2
    assert [case[:6] for case in claim(results, "published-models")["cases"]] == ["gpt-4o"]
    assert "<b>" not in (tmp_path / "out" / "report.html").read_text()
    tokens = Measurements(results).results("cost")[0]["input_tokens"]
    assert 0 < tokens[0] < tokens[1] < tokens[2] < tokens[3] < tokens[4]

    sent = len(server.bodies)
    assert reproduce(*flags, *models)["measurements"] == results["measurements"]
    assert reproduce("language")["measurements"] == results["measurements"]
    assert len(server.bodies) == sent

    cases = claim(reproduce(*flags, "--model", "gpt-4o", "--examples", 4), "llm-gain")["cases"]
    assert sorted(case.rpartition(", ")[2] for case in cases) == [
        *["examples 16"] * 2,
        "examples 4",
    ]


def test_the_cost_limit_holds_for_the_whole_command(reproduce, flags, server, monkeypatch):
    monkeypatch.setattr("glim_rs.research.experiments.language.EXAMPLES", (4, 8))
    priced = [*flags, "--price", "1000,0", "--concurrency", 1]
    reproduce(*priced, "--model", "first")
    one_study, server.input_tokens = server.input_tokens / 1000, 0
    models = [flag for number in range(4) for flag in ("--model", f"m{number}")]

    results = reproduce(*priced, *models, "--max-cost", 3 * one_study)
    assert one_study <= server.input_tokens / 1000 <= 3 * one_study
    assert 2 <= len(Measurements(results).find("llm")) <= 4
    assert any("cost limit" in entry["remedy"] for entry in results["not_run"])
    assert len(Measurements(reproduce(*priced, *models)).find("llm")) == 5


def test_a_dry_run_sends_and_writes_nothing(cli, flags, server, tmp_path):
    more = ["--model", "m", "--price", "1,0", "--dry-run", "--json", "--out", tmp_path / "out"]
    (study,) = json.loads(cli("reproduce", *flags, *more)[1])["dry_run"]
    assert study["cost"] == pytest.approx(study["input_tokens"] / 1e6)
    assert study["requests"] >= 15
    assert not server.bodies
    assert not (tmp_path / "out").exists()


def test_a_local_model_is_not_downloaded(reproduce, put_adult, monkeypatch):
    hub = pytest.importorskip("huggingface_hub")
    monkeypatch.setattr(hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr("glim_rs.llm.runner.connect", None)
    put_adult()
    results = reproduce("language", "--model", "local:some/model")
    assert any("hf download some/model" in entry["remedy"] for entry in results["not_run"])
    assert claim(results, "smaller-models")["verdict"] == "not run"


def test_a_prompt_may_lack_the_inputs_of_a_derived_column(cli, server, real_data, tmp_path):
    real_data("phiusiil")
    where = ["--base-url", f"{server.url}/server", "--cache", tmp_path, "--out", tmp_path / "out"]
    asked = ["accuracy", "--data", "phiusiil", "--model", "m", "--dry-run", "--json"]
    (study,) = json.loads(cli("reproduce", *asked, *where)[1])["dry_run"]
    assert (study["data"], study["requests"] > 0) == ("phiusiil", True)
