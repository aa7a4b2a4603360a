import dataclasses
import json

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

from glim_rs import Feature, Game, LinearPolicy, StrategicClassifier, analysis, evaluate
from glim_rs.behaviors import GradientStep, InTheDark, ProposedMoves, Prospect, Rational

# Accepted at 0, and x can rise by 2.
TABLE = pl.DataFrame({"x": [1.0, -1, -0.5, -3, 2, -1, -5], "group": list("aabbaab")})
Y = [1, 1, 1, 1, 0, 0, 0]
POLICY, GAME = LinearPolicy({"x": 1}), Game({"x": Feature(2)})


def gaussian(rows=3000):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 2))
    return X, X @ [3.0, 2.0] + rng.logistic(size=rows) > 0


def test_sweep_by_hand():
    table = analysis.sweep(
        POLICY,
        TABLE,
        Y,
        GAME,
        cost_scales=[0.25, 8],
        participations=[0.5, 1],
        behaviors=[Rational(), GradientStep(0.01)],
        favorable=1,
    )
    assert table["behavior"].to_list() == ["rational"] * 4 + ["gradient-step"] * 4
    np.testing.assert_allclose(7 * table["accuracy_after"], [4, 5, 3.5, 4, 3, 3, 3, 3])


class Idle(ProposedMoves):
    def propose(self, policy, X, game):
        return X


@dataclasses.dataclass
class Rumor(Idle):
    size: int


def test_sweep_tells_behaviors_of_one_kind_apart():
    behaviors = [GradientStep(1.0), GradientStep(2.0), Rumor(1), Rumor(2), Idle(), Idle()]
    ranges = {"cost_scales": [1], "participations": [1], "behaviors": behaviors}
    assert analysis.sweep(POLICY, TABLE, Y, GAME, favorable=1, **ranges)["behavior"].to_list() == [
        *(f"gradient-step(eta={eta}, gated=True)" for eta in (1.0, 2.0)),
        *("Rumor(size=1)", "Rumor(size=2)", "Idle 5", "Idle 6"),
    ]


def test_the_frontier_is_the_closed_form():
    X, y = gaussian()
    table = analysis.frontier(LinearPolicy([1, 0]), X, y, Game({0: Feature(2)}), favorable=True)
    gaps = table["cutoff"].to_numpy()[:, None] - X[:, 0]
    np.testing.assert_allclose(table["accuracy_after"], ((gaps <= 2) == y).mean(axis=1))
    np.testing.assert_allclose(table["burden"], (gaps[:, y].clip(0, 2) ** 2 / 4).mean(axis=1))
    # Past the most accurate cut-off, burden rises and accuracy falls.
    assert (
        table.filter("efficient")["cutoff"].max()
        == table["cutoff"][table["accuracy_after"].arg_max()]
    )


@pytest.mark.parametrize("groups", ["group", np.int64(1), TABLE["group"].to_list()])
def test_burden_by_group_by_hand(groups):
    table = analysis.burden_by_group(POLICY, TABLE, Y, groups, GAME, favorable=1)
    assert table.rows() == [
        ("a", 2, pytest.approx(0.125), 0),
        ("b", 2, pytest.approx(0.53125), 0.5),
    ]


def test_improvement_tells_causes_from_proxies():
    X = np.array([[-1.0, np.nan], [np.nan, -0.5], [np.nan, -1.0], [1, 1]])
    game = Game({0: Feature(2), 1: Feature(2)})
    table = analysis.improvement(
        LinearPolicy([1, 1]), X, lambda rows: 0.1 * np.nan_to_num(rows[:, 0]), game
    )
    assert table["movers"].to_list() == [1, 2, 0]
    np.testing.assert_allclose(table["cost_share"], [4 / 9, 5 / 9, 0])
    np.testing.assert_allclose(table["outcome_change"], [0.1, 0, 0])


def test_retraining_follows_a_scikit_learn_loop():
    X, y = gaussian()
    game, submitted, expected = Game({0: Feature(1)}, participation=0.5), X, []
    for _ in range(4):
        fit = LogisticRegression(C=1e4 / 2 / len(X), tol=1e-9).fit(np.r_[X, submitted], np.r_[y, y])
        scores, slope = fit.decision_function(X), fit.coef_[0, 0]
        moves = (scores < 0) & (scores + abs(slope) >= 0)
        submitted = X - np.outer(moves * scores / slope, [1, 0])
        expected.append((((scores >= 0) == y).mean() + (((scores >= 0) | moves) == y).mean()) / 2)
    table = analysis.retrain(X, y, game, favorable=True, rounds=3)
    np.testing.assert_allclose(table["accuracy_after"], expected, atol=0.002)
    assert table["changed"][1] > 0.01


def test_training_over_several_cost_scales_is_best_on_their_mean():
    X, y = gaussian()
    game, scales = Game({0: Feature(1)}), [0.1, 1, 10]
    one, several = (
        analysis.sweep(
            StrategicClassifier(game, favorable=True, cost_scales=given).fit(X, y),
            X,
            y,
            cost_scales=scales,
            participations=[1],
        )["accuracy_after"]
        for given in (None, scales)
    )
    assert several.mean() > one.mean() + 0.01
    assert several[1] < one[1]


@pytest.mark.parametrize("behavior", [InTheDark(6), Prospect(), GradientStep(0.05)])
def test_training_for_a_behavior_beats_training_for_rational_people(behavior):
    X, y = gaussian(1500)
    game = Game({0: Feature(2.5), 1: Feature(0.3)})
    theirs, own = (
        StrategicClassifier(game, favorable=True, behavior=b).fit(X, y) for b in (None, behavior)
    )
    assert own.score(X, y) > evaluate(theirs, X, y, behavior=behavior).accuracy_after + 0.01


def test_behaviors_and_their_parameters_from_the_game_file(cli, tmp_path, monkeypatch, few_steps):
    monkeypatch.chdir(tmp_path)
    X, y = gaussian(100)
    pl.DataFrame({"x1": X[:, 0], "x2": X[:, 1], "y": y}).write_csv("t.csv")
    text = 'label = "y"\nfavorable = true\n[behavior]\nname = "prospect"\nreference = 0.2\n'
    text += '[features."x*"]\nreach = 1\n'
    (tmp_path / "g.toml").write_text(text)
    status, out, err = cli(
        "run", "t.csv", "--game", "g.toml", "--policy", "mlp", "--out", "out", "--json"
    )
    assert status == 0, err
    assert (json.loads(out)["behavior"]["reference"], json.loads(out)["exact"]) == (0.2, False)
    arguments = [
        "--behavior",
        "rational",
        "--behavior",
        "InTheDark",
        "--cost-scale",
        1,
        "--participation",
        1,
    ]
    rows = json.loads(cli("sweep", "out/model.json", "t.csv", *arguments, "--json")[1])["results"]
    assert [row["behavior"] for row in rows] == ["rational", "in-the-dark"]
    (tmp_path / "g.toml").write_text(text.replace("reference", "referense"))
    assert "Did you mean 'reference'" in cli("run", "t.csv", "--game", "g.toml")[2]
