"""Expressions, their errors, and how a game with links is stored."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from glim_rs import Choice, Feature, Game, GlimError, LinearPolicy, load, read_game, respond

STORED = Path(__file__).parents[1] / "stored"
X = pd.DataFrame({"a": [1.5, 2.5, 4.0], "b": [2.0, 2.5, 1.0], "odd `name`": [1.0, 0.0, 7.0]})
a, b, odd = X.to_numpy().T
GAME = Game(
    {
        "income": Feature(reach=0.2, relative=True, direction="up"),
        "debt": Feature(reach=5000, direction="down", lower=0),
        "term": Feature(reach=24, values=[36, 60]),
        "months_late": Feature(reach=6, lower=0, codes=[-7, -8, -9]),
        "housing": Choice(cost=0.4, columns=["is_owner", "is_renter"]),
    },
    derived={"dti": "debt / income"},
    rules=["debt <= 2 * income"],
)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("-a ** 2 + b * 3 / 2", -(a**2) + b * 1.5),
        ("`odd ``name``` - old(a)", odd - a),
        ("1 < a <= b", (a > 1) & (a <= b)),
        ("a != b and not a > 3", (a != b) & (a <= 3)),
        ("`odd ``name``` or b", [1, 2.5, 7]),
        ("a if a >= b else -1", np.where(a >= b, a, -1)),
        ("min(a, b, 2.2) + max(a, b)", np.minimum(np.minimum(a, b), 2.2) + np.maximum(a, b)),
        ("abs(b - a) + log(a) + log1p(b)", abs(b - a) + np.log(a) + np.log1p(b)),
        ("exp(a) * sqrt(b)", np.exp(a) * np.sqrt(b)),
        ("round(a) + floor(b) + round(a / 7, 2)", a.round() + np.floor(b) + (a / 7).round(2)),
        ("twice + 1", 2 * a + 1),
    ],
)
def test_a_formula_has_the_value_that_python_gives(text, values):
    game, policy = Game({}, derived={"d": text, "twice": "2 * a"}), LinearPolicy({"d": 1}, 0)
    table = X.assign(twice=2 * a, d=np.array(values, float))
    assert (respond(policy, table, game).accepted == (table.d >= 0)).all()
    with pytest.raises(GlimError, match="disagrees with the table: for row 1"):
        respond(policy, table.assign(d=table.d + np.array([0, 3.21, 0])), game)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"derived": {"c": "d + 1", "d": "c"}}, "cycle: c -> d -> c"),
        ({"derived": {"a": "b"}}, "'a'"),
        ({"derived": {"b": "aa / 2"}}, "formula of 'b'.*'aa'"),
        ({"derived": {"c": "a / b"}}, "derived.*'c'"),
        ({"derived": {"b": "a / 2"}}, "row 0 .* a = 1.5, it gives 0.75, but the column holds 2"),
        ({"rules": ["a <= c"]}, "rule 'a <= c'.*'c'"),
        ({"rules": ["a = b"]}, "== to compare"),
        ({"rules": ["open('made', 'w')"]}, "only numbers and columns"),
        ({"rules": ["a.real > 0"]}, "may use only"),
        ({"rules": ["lg(a) > 0"]}, "calls 'lg'"),
        ({"rules": ["old(a + 1) > 0"]}, "one column's name"),
        ({"rules": ["a + " * 2000 + "a > 0"]}, "4,000 characters"),
        ({"rules": ["-" * 500 + "a > 0"]}, "more than 100 deep"),
        ({"rules": [3]}, "must be text"),
    ],
)
def test_a_bad_link_gets_one_clear_error(terms, message):
    with pytest.raises(GlimError, match=message):
        respond(LinearPolicy({"a": 1}, -2), X, Game({"a": Feature(1)}, **terms))


def test_one_hot_columns_with_two_ones_are_refused():
    game = Game({"housing": Choice(0.5, columns=["own", "rent"])})
    with pytest.raises(GlimError, match="at most one 1 a row, but row 1"):
        respond(LinearPolicy({"own": 1}, -1), pd.DataFrame({"own": [0, 1], "rent": [1, 1]}), game)


def test_a_stored_game_and_model_keep_their_links():
    assert read_game(STORED / "game-v2-links.toml") == GAME == pickle.loads(pickle.dumps(GAME))
    assert load(STORED / "model-v2-links.json").game_ == GAME


def test_a_long_chain_of_columns_that_the_table_lacks():
    game = Game({"d0": Feature(2)}, derived={f"d{k + 1}": f"d{k} + 1" for k in range(600)})
    response = respond(LinearPolicy({"d600": 1}, -602), pd.DataFrame({"d0": [1.0]}), game)
    assert response.cost[0] == pytest.approx(0.25)


@pytest.mark.parametrize("formula", ["old(c) + a", "a / old(a)"])
def test_a_policy_cannot_compute_a_column_from_old_values(formula):
    with pytest.raises(GlimError, match="table lacks"):
        respond(LinearPolicy({"c": 1}, -2), X, Game({"a": Feature(1)}, derived={"c": formula}))


def test_a_miscapitalized_column_is_not_taken_for_another_level():
    with pytest.raises(GlimError, match="Write 'own'"):
        Choice({"Own": 0.4}, columns=["own", "rent"])


def test_the_default_game_does_not_move_a_derived_column():
    assert "c" not in Game.from_data(X.assign(c=a / b), derived={"c": "a / b"}).features
