"""The invariants of every response, over every cost, behavior and policy."""

import numpy as np
import polars as pl
import pytest

from glim_rs import Game, StrategicClassifier, evaluate, read_table, respond
from glim_rs.behaviors import GradientStep, InTheDark, Network, ProposedMoves, Prospect, Rational
from glim_rs.tables.write import write_batches
from reference import mlp, trees
from reference.games import COSTS, random_case

ROWS = 300
EDGES = np.random.default_rng(0).integers(ROWS, size=(400, 2))


class Reckless(ProposedMoves):
    def propose(self, policy, X, game):
        return X.with_columns(
            -pl.col(pl.Float32, pl.Float64) + 1.7, pl.col(pl.String).str.replace(".", "b")
        )


BEHAVIORS = {
    "rational": Rational(),
    "gradient-step": GradientStep(3),
    "in-the-dark": InTheDark(12),
    "prospect": Prospect(),
    "proposed": Reckless(),
    "network": Network(EDGES),
}
POLICIES = {
    "linear": lambda case: case.policy(),
    "mlp": lambda case: mlp.around(case.policy(), 0),
    "trees": lambda case: trees.around(case, 0),
}
REFUSED = {("network", "mlp"), ("network", "trees"), ("gradient-step", "trees")}
PAIRS = [(b, p) for b in BEHAVIORS for p in POLICIES if (b, p) not in REFUSED]


def scores_of(policy, table, behavior):
    own = policy.decision_function(table)
    if not isinstance(behavior, Network):
        return own
    links = np.eye(ROWS)
    links[EDGES[:, 0], EDGES[:, 1]] = links[EDGES[:, 1], EDGES[:, 0]] = 1
    return links @ own / links.sum(axis=1)


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize(("name", "kind"), PAIRS)
@pytest.mark.parametrize(("discrete", "dtype"), [(0, np.float32), (2, np.float32), (2, np.float64)])
def test_invariants(tmp_path, cost, name, kind, discrete, dtype):
    # A prospect-theoretic person searches an MLP two dozen times.
    rows = 100 if (name, kind) == ("prospect", "mlp") else ROWS
    case = random_case(5, cost, rows, 4 - discrete, discrete, discrete, dtype=dtype)
    # Weights well away from zero, so that people of every kind find moving worth it.
    case.weights += np.copysign(1, case.weights)
    policy = POLICIES[kind](case)
    table, game, behavior = case.frame(), case.game(), BEHAVIORS[name]
    result = respond(policy, table, game, behavior, threads=1)
    assert result.moved.sum() > 10
    if kind != "trees":
        assert result.exact == (kind == "linear")

    assert result.features.schema == table.schema
    assert result.features["effort"].equals(table["effort"])
    case.assert_obeyed(result)
    if name in ("rational", "network"):
        assert (result.cost <= 1).all()
        assert result.accepted[result.moved].all()
    assert (result.bound <= result.cost)[result.accepted].all()

    # The outcome is what the policy says of the returned rows, also after a trip through a CSV.
    assert (result.accepted == (scores_of(policy, result.features, behavior) >= 0)).all()
    write_batches([result.features], tmp_path / "gamed.csv")
    assert (scores_of(policy, read_table(tmp_path / "gamed.csv"), behavior) >= 0)[
        result.accepted
    ].all()

    # Neither the threads matter, nor the other rows unless the behavior looks at them.
    again = respond(policy, table, game, behavior, threads=3)
    assert again.features.equals(result.features)
    if name not in ("in-the-dark", "network"):
        some = np.random.default_rng(0).permutation(rows)[:45]
        part = respond(policy, table[some], game, behavior)
        assert part.features.equals(result.features[some])
        assert (part.status == result.status[some]).all()


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize(
    ("kind", "solver"),
    [("linear", "gradient"), ("linear", "attention"), ("mlp", "gradient"), ("trees", "gradient")],
)
def test_training_for_the_game_beats_ignoring_it(few_steps, cost, kind, solver):
    case = random_case(5, cost, 100, continuous=2, whole=1, choices=1)
    case.weights += np.copysign(1, case.weights)
    table, game, y = case.frame(), case.game(), case.scores(case.X, case.codes) >= 0
    naive = StrategicClassifier(Game(cost_column="effort"), favorable=True).fit(table, y)
    model = StrategicClassifier(game, kind, solver, True, hidden_units=2).fit(table, y)
    before, after = (evaluate(each, table, y, game).accuracy_after for each in (naive, model))
    assert after > before + 0.05
    case.assert_obeyed(respond(model, table))
