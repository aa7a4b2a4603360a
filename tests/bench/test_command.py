import json
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from glim_rs.research.bench import baselines, convex, headline, machine

STORED = json.loads((Path(__file__).parent / "stored" / "bench-v1.json").read_text())
GAME = """version = 1
label = "outcome"
favorable = "good"
ignore = ["id"]
cost_scale = 2
participation = 0.5
[features.income]
reach = 9000
direction = "up"
upper = 60000
[features.debts]
reach = 2
lower = 0
integer = true
[features.age]
reach = 5
direction = "down"
[features.home]
cost = 0.3
"""


@pytest.fixture
def bench(cli, monkeypatch):
    """Runs the named kernels once; returns the exit status and the results."""
    monkeypatch.setattr(machine, "peak_bytes", lambda call, threads: 1000)
    monkeypatch.setattr(convex, "SOLVED_ROWS", 30)

    def run(kernels, *arguments):
        chosen = [f"--kernel={name}" for name in kernels]
        status, out, errors = cli(
            "bench", *arguments, *chosen, "--repeats=1", "--threads=1", "--json"
        )
        assert out, errors
        return status, json.loads(out)

    return run


def names(results):
    return [kernel["name"] for kernel in results["kernels"]]


def test_the_default_table_has_targets_and_keeps_the_stored_keys(bench):
    status, results = bench(
        ["fit", "run", "loss and gradient", "ten times the rows"], "--rows=2000"
    )
    assert status == 0
    assert [[*kernel["targets"].values()] for kernel in results["kernels"]] == [
        [1],
        [5],
        [2],
        [12],
        [12],
    ]
    assert results["generated"]
    assert results.keys() >= STORED.keys()
    for kernel in results["kernels"]:
        assert kernel.keys() >= STORED["kernels"][0].keys()
        assert kernel["rows_per_second"] == pytest.approx(2000 / kernel["seconds"])


def test_a_users_file_and_game_agree_with_every_baseline(bench, tmp_path, monkeypatch):
    pytest.importorskip("cvxpy")
    generator = np.random.default_rng(0)
    a, b, c, d, noise = generator.standard_normal((5, 600))
    table = {
        "id": range(600),
        "income": pl.Series(50_000 + 10_000 * a).scatter(range(0, 600, 7), None),
        "debts": np.exp(b).astype(int),
        "age": 40 + 5 * c,
        "home": np.where(d > 0, "own", "rent"),
        "outcome": np.where(a - b + c + d + noise > 0, "good", "bad"),
    }
    monkeypatch.chdir(tmp_path)
    pl.DataFrame(table).write_csv("people.csv", separator=";", decimal_comma=True)
    Path("game.toml").write_text(GAME)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    kernels = ["fit", "respond", "continuous respond", "respond, against cvxpy"]
    kernels += ["loss and gradient", "run"]
    status, results = bench(kernels, "people.csv", "--game=game.toml")
    assert (status, names(results)) == (0, kernels)
    assert (results["rows"], results["columns"], results["generated"]) == (600, 4, False)
    assert not any(kernel["targets"] for kernel in results["kernels"])
    assert not any(scratch.iterdir())


def test_a_shape_is_labeled_as_generated_and_its_rare_class_leaves_rows_to_respond(bench):
    _, results = bench(["continuous respond"], "generated-paysim", "--rows=5000")
    assert names(results) == ["continuous respond"]
    assert results["description"].startswith("Generated table of 5,000 x 10")


def test_the_headline_kernels_have_their_targets_and_checks(bench):
    _, results = bench(["headline"], "generated-paysim", "--rows=2000")
    fit, response, _, attention = kernels = results["kernels"]
    assert names(results) == ["fit", "respond", "run", "attention fit"]
    assert [[*kernel["targets"].values()] for kernel in kernels] == [[1], [4], [6], [1.5]]
    assert fit["memory_ratio"] == pytest.approx(1 + 1000 / fit["input_bytes"])
    after = fit["details"]["accuracy_after"]
    assert after["ours"] >= after["shifted"] >= after["naive"] > 0.5
    assert attention["details"]["accuracy_after"]["gradient"] == after["ours"]
    assert response["details"]["moved"] > 0


@pytest.mark.usefixtures("bench")
def test_the_headline_has_a_row_for_each_table_at_hand(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("GLIM_DATA_DIR", str(tmp_path))
    monkeypatch.delitem(headline.TABLES, "generated-cisfraud")
    status, out, _ = cli("bench", "headline", "--rows=1000", "--kernel=fit", "--repeats=1")
    assert status == 0
    for start in "PhiUSIIL shape, generated +1,000 x 50", "PaySim shape, generated +1,000 x 10":
        assert re.search(rf"^{start} +[\d.]+ m?s, [\d.]+ x (met|MISSED)( +-){{3}}$", out, re.M)
    assert re.findall(r"Not run: (\S+)\.", out) == [
        "credit-copies",
        "phiusiil-copies",
        "census-kdd",
    ]


def test_copied_rows_are_labeled_as_copies(bench, real_data):
    if not (real_data("phiusiil") / "sample.csv").is_file():
        pytest.skip("the whole set needs no copies")
    _, results = bench(["respond"], "phiusiil-copies", "--rows=1998")
    assert (results["title"], results["generated"]) == ("PhiUSIIL, 2 copies of 999 rows", False)


def test_ten_times_the_size_is_held_to_time_and_memory(bench):
    _, results = bench(["ten times the priced levels: respond"], "--rows=1000")
    (kernel,) = results["kernels"]
    assert kernel["targets"] == {"a tenth of the priced levels": 12}
    assert (kernel["memory_ratio"], kernel["memory_target"]) == (1, 12)


@pytest.mark.usefixtures("few_steps")
def test_hardening_gives_its_accuracy_beside_lightgbms(bench, real_data):
    pytest.importorskip("lightgbm")
    real_data("spam")
    _, results = bench(["hardening"], "--rows=2000")
    after = results["kernels"][0]["details"]["accuracy_after"]
    assert after["ours"] > after["LightGBM"] + 0.1


def test_veritas_agrees_on_who_gets_in_within_a_radius(bench, real_data):
    for package in ("lightgbm", "veritas"):
        pytest.importorskip(package)
    real_data("url_phishing")
    status, results = bench(["linf: radius 0.02"], "--rows=20000")
    assert (status, results["disagreed"]) == (0, {})
    assert results["kernels"][0]["details"]["open"]["ours"] == 0


def test_a_missing_package_leaves_the_other_kernels_running(bench, monkeypatch):
    monkeypatch.setitem(sys.modules, "cvxpy", None)
    status, results = bench(["respond, against cvxpy", "respond"], "--rows=1000")
    assert (status, names(results)) == (0, ["respond"])
    assert 'pip install ".[bench]"' in results["not_run"]["respond, against cvxpy"]


def test_a_different_answer_gets_no_time_and_fails_the_command(bench, monkeypatch):
    monkeypatch.setattr(baselines, "respond", lambda problem: (problem.X, None))
    status, results = bench(["respond", "loss and gradient"], "--rows=1000")
    assert (status, names(results)) == (1, ["loss and gradient"])
    assert "the moves" in results["disagreed"]["respond"]


def test_trees_find_no_fewer_moves_than_the_recourse_tools(bench):
    for package in ("lightgbm", "treecf", "dice_ml"):
        pytest.importorskip(package)
    _, results = bench(["trees"], "--rows=1000")
    (kernel,) = results["kernels"]
    for tool in ("treecf", "DiCE"):
        assert kernel["details"][tool]["ours"] >= kernel["details"][tool]["theirs"]
    assert kernel["details"]["treecf"]["theirs"] > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--rows=1000", "--kernel=fti"], "--kernel must be one of 'fit'"),
        (["--label=y"], "has its own label"),
        (["loans", "--rows=1000"], "--rows goes only with a generated table"),
        (["--rows=5"], "--rows"),
        (["absent.csv"], "absent.csv"),
    ],
)
def test_bad_input_gets_one_message(cli, arguments, message):
    status, out, errors = cli("bench", *arguments)
    assert (status, out) == (2, "")
    assert message in errors
