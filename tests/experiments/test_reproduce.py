"""`glim-rs reproduce`: its files, resuming, absent data and bad input."""

import json
import re
import shutil
import sys
from xml.etree import ElementTree

import pytest

from glim_rs.research.experiments.findings import SECTIONS
from glim_rs.research.experiments.plan import EXPERIMENTS, MEASURES
from glim_rs.research.experiments.sources import TITLES

OUTER = ["outer", "--data", "adult"]


@pytest.fixture
def calls(monkeypatch):
    """The seed of each measurement of the outer stage; Ctrl-C comes at those in `stop_at`."""

    class Calls(list):
        stop_at = ()

    def spy(source, seed, real=MEASURES["outer"]):
        if seed in seen.stop_at:
            raise KeyboardInterrupt
        seen.append(seed)
        return real(source, seed)

    seen = Calls()
    monkeypatch.setitem(MEASURES, "outer", spy)
    return seen


def verdicts(results):
    return {claim["name"]: claim["verdict"] for claim in results["claims"]}


def test_every_experiment_has_a_section_and_is_in_the_help(cli):
    assert list(EXPERIMENTS) == list(SECTIONS)
    assert set(EXPERIMENTS) <= set(re.findall(r"[\w-]+", cli("reproduce", "--help")[1]))


def test_a_quick_run_measures_everything_on_generated_rows_and_judges_nothing(quick):
    assert {each["kind"] for each in quick["measurements"]} == set(MEASURES)
    assert [about["label"] for about in quick["data"].values()] == ["generated (800 rows)"]
    assert set(verdicts(quick).values()) == {"not run"}
    shown = " ".join(claim["measured"] for claim in quick["claims"]) + str(quick["label_gate"])
    assert [title for title in TITLES.values() if title in shown] == []


def test_the_page_holds_every_figure_and_needs_nothing_else(quick, quick_folder):
    page, figures = (quick_folder / "report.html").read_text(), list(quick_folder.glob("*.svg"))
    assert len(figures) == page.count('<img src="data:image/svg+xml') > 12
    assert all(ElementTree.parse(path).getroot().tag.endswith("svg") for path in figures)
    assert re.findall(r'(?:src|href)="(?!data:|#)', page) == []
    assert "quick run" in page


def test_without_the_report_extra_no_old_page_is_left(cli, quick_folder, tmp_path, monkeypatch):
    folder = shutil.copytree(quick_folder, tmp_path / "out")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    status, out, err = cli("reproduce", "outer", "--quick", "--out", folder)
    assert status == 0
    assert sorted(path.name for path in folder.iterdir()) == ["parts", "results.json"]
    assert 'pip install ".[report]"' in err
    assert "updates the decisions" in out
    assert "moves people" not in out


def test_an_interrupted_run_goes_on(cli, reproduce, put_adult, calls, tmp_path):
    put_adult()
    calls.stop_at = [2]
    assert cli("reproduce", *OUTER, "--out", tmp_path / "out")[0] == 130
    calls.stop_at = []
    results = reproduce(*OUTER)
    assert calls == [each["settings"]["seed"] for each in results["measurements"]] == [0, 1, 2]

    max((tmp_path / "out" / "parts").iterdir()).write_text('{"part": {"kind": "out')
    assert reproduce(*OUTER) == results
    assert len(calls) == 4


def test_quick_and_full_results_never_mix(reproduce, put_adult, calls):
    put_adult()
    for _ in range(2):
        assert list(reproduce("outer", "--quick")["data"]) == ["loans"]
        assert list(reproduce(*OUTER, "--seeds", 1)["data"]) == ["adult"]
    assert calls == [0, 0]


def test_absent_data_is_listed_and_picked_up_once_it_appears(reproduce, put_adult, tmp_path):
    results = reproduce("outer", "--seeds", 1)
    remedies = {entry["what"]: entry["remedy"] for entry in results["not_run"]}
    assert "glim-rs data fetch adult" in remedies["Adult"]
    assert "Kaggle" in remedies["CISFraud"]
    assert results["measurements"] == []
    assert set(verdicts(results).values()) == {"not run"}
    assert not (tmp_path / "data").exists()

    for rows in 300, 250:
        put_adult(rows)
        results = reproduce("outer", "--seeds", 1)
        (claim,) = (claim for claim in results["claims"] if claim["name"] == "outer-step")
        assert len(results["measurements"]) == 1
        assert results["data"]["adult"]["label"] == f"Adult (sample of {rows})"
        assert "On samples only: Adult. Not run: Spam" in " ".join(claim["conditions"])


def test_a_damaged_data_set_does_not_stop_the_others(reproduce, put_adult, tmp_path):
    put_adult()
    (tmp_path / "data" / "spam").mkdir()
    (tmp_path / "data" / "spam" / "spambase.data").write_text("1,2\n3,4\n")
    results = reproduce("outer", "--seeds", 1)
    assert list(results["data"]) == ["adult"]
    assert any("spambase.data" in entry["remedy"] for entry in results["not_run"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["iner"], "inner"),
        (["--data", "mnist"], "--data"),
        (["--seeds", 0], "--seeds"),
        (["--quick", "--model", "local:x"], "no language model"),
        (["--max-cost", 1], "--max-cost needs --model"),
        (["--model", "nowhere"], "Say where the model"),
        (["label-gate", "--data", "cora"], "nothing to measure"),
        (["--quick", "--out", "file/inside"], "Cannot create the folder"),
    ],
)
def test_bad_input_is_refused_before_any_work(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    status, out, err = cli("reproduce", *arguments)
    assert (status, out) == (2, "")
    assert message in err
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_another_commands_results_are_not_replaced(cli, tmp_path):
    theirs = json.dumps({"version": 1, "policies": {}})
    (tmp_path / "results.json").write_text(theirs)
    status, _, err = cli("reproduce", "--quick", "--out", tmp_path)
    assert status == 2
    assert "another --out" in err
    assert (tmp_path / "results.json").read_text() == theirs


def test_the_measurements_on_generated_rows_can_be_chosen_alone(reproduce, put_adult, monkeypatch):
    put_adult()
    small = MEASURES["scale"](rows=100, seed=0)
    result = small | {"attention": small["worst_block"]}
    for kind in "scale", "solver_scale", "shape_scale":
        monkeypatch.setitem(MEASURES, kind, lambda **_: result)
    results = reproduce("depth", "--data", "generated")
    assert {each["data"] for each in results["measurements"]} == {None}
    (claim,) = (claim for claim in results["claims"] if claim["name"] == "scale")
    assert any("generated CISFraud shape" in case and "590,540" in case for case in claim["cases"])
