"""Rational responses to linear policies against known answers and independent solvers."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.optimize import milp

from glim_rs import Choice, Feature, Game, LinearPolicy, respond
from glim_rs.behaviors import GradientStep
from reference import responses
from reference.games import COSTS, random_case

CASES = [
    json.loads(line)
    for line in (Path(__file__).parent / "reference/responses.jsonl").read_text().splitlines()
]


@pytest.mark.parametrize("single", [False, True])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_known_answers(case, single):
    terms = {
        name: Choice(**term) if "cost" in term else Feature(**term)
        for name, term in case["features"].items()
    }
    table, expected = pl.DataFrame([case["row"]]), pl.DataFrame([case["expect"]["row"]])
    if single:
        table, expected = (t.cast({pl.Float64: pl.Float32}) for t in (table, expected))
    policy = LinearPolicy(case["weights"], case["bias"])
    result = respond(policy, table, Game(terms, case["cost"]))
    assert result.status[0] == case["expect"]["status"]
    assert result.cost[0] == pytest.approx(case["expect"]["cost"], abs=1e-6)
    assert result.features.schema == table.schema
    assert result.accepted[0] == (policy.decision_function(result.features)[0] >= 0)
    for name in table.columns:
        value, wanted = result.features[name][0], expected[name][0]
        is_move = table[name].dtype.is_float() and wanted != table[name][0]
        assert value == (
            pytest.approx(wanted, rel=1e-6 if single else 1e-12) if is_move else wanted
        )


def check_against_oracle(case):
    result = respond(case.policy(), case.frame(), case.game())
    rejected = case.scores(case.X, case.codes) < 0
    assert (result.status[~rejected] == "already_accepted").all()
    for row in np.flatnonzero(rejected):
        cost = responses.cheapest(case, row)
        status = "moved" if cost <= 1 else "too_costly" if cost < np.inf else "unreachable"
        assert result.status[row] == status, row
        assert result.cost[row] == pytest.approx(cost if cost <= 1 else 0, abs=1e-6), row
    return result


@pytest.mark.parametrize("cost", COSTS)
def test_continuous_games_agree_with_scipy(cost):
    results = [
        check_against_oracle(random_case(seed, cost, continuous=1 + seed % 7)) for seed in range(28)
    ]
    assert {"moved", "too_costly", "unreachable"} <= {
        s for result in results for s in result.status
    }


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize(
    ("continuous", "whole", "choices"), [(0, 3, 1), (2, 1, 1), (1, 2, 0), (2, 0, 2)]
)
def test_mixed_games_agree_with_enumeration(cost, continuous, whole, choices):
    cases = [random_case(seed, cost, 8, continuous, whole, choices) for seed in range(7)]
    assert sum(check_against_oracle(case).moved.sum() for case in cases) > 5


@pytest.mark.parametrize("largest_reach", [10, 20_000])
def test_many_whole_columns_agree_with_a_milp(largest_reach):
    rng = np.random.default_rng(0)
    reach = np.exp(rng.uniform(1, np.log(largest_reach), 14))
    upper, whole = np.ceil(reach / 4), np.arange(14) < 12
    weights = rng.uniform(0.8, 1.2, 14) / reach
    X = np.floor(rng.random((25, 14)) * upper)
    game = Game({k: Feature(reach[k], upper=upper[k], integer=whole[k]) for k in range(14)}, "l1")
    bias = -(X @ weights).max() - 0.01
    result = respond(LinearPolicy(weights, bias), X, game)
    assert result.moved.sum() > 15
    for x, cost in zip(X[result.moved], result.cost[result.moved], strict=True):
        gain = (1e4 * weights, -1e4 * (x @ weights + bias), np.inf)
        best = milp(
            1e4 / reach,
            integrality=whole,
            bounds=(0, upper - x),
            constraints=gain,
            options={"mip_rel_gap": 1e-7},
        )
        assert cost == pytest.approx(best.fun / 1e4, rel=2e-6)


@pytest.mark.parametrize("cost", ["quadratic", "l1"])
def test_a_scorecard_full_of_ties_agrees_with_dynamic_programming(cost):
    points = np.random.default_rng(0).choice([5, 10, 15, 20], 30)
    game = Game(dict.fromkeys(range(30), Feature(30, upper=3, integer=True)), cost)
    least = np.r_[0, np.full(400, np.inf)]
    for worth in points:
        prices = [(n / 30) ** (2 if cost == "quadratic" else 1) for n in range(4)]
        least = np.min(
            [least[np.maximum(np.arange(401) - n * worth, 0)] + p for n, p in enumerate(prices)],
            axis=0,
        )
    gaps = np.arange(1, 401, 7)
    result = respond(LinearPolicy([*points, -1], 0), np.c_[np.zeros((len(gaps), 30)), gaps], game)
    assert (result.status == "moved").all()
    np.testing.assert_allclose(result.cost, least[gaps], rtol=1e-9)


def test_separable_ties_go_to_the_shortest_move():
    free = 0
    for seed in range(25):
        case = random_case(seed, "separable", continuous=4)
        if seed % 3 == 0:
            case.cost_weights[:2] = 0.4 * case.weights[:2] * case.reach[:2]
        result = respond(case.policy(), case.frame(), case.game())
        u = np.nan_to_num(result.features[case.names].to_numpy() - case.X[:, :4]) / case.reach
        for row in np.flatnonzero(result.moved):
            shortest = responses.shortest_separable(case, row, result.cost[row])
            assert u[row] @ u[row] == pytest.approx(shortest, rel=1e-4, abs=1e-7)
            free += result.cost[row] < 1e-9
    assert free > 20


@pytest.mark.parametrize("cost", ["quadratic", "l2", "l1", "linf"])
@pytest.mark.parametrize("gap", [1, 2, 4])
def test_ties_between_whole_columns_go_to_the_earlier(cost, gap):
    game = Game(dict.fromkeys([2, 0, 4, 1, 3], Feature(9, upper=1, integer=True)), cost)
    result = respond(LinearPolicy([1] * 5, -gap), np.zeros((1, 5), dtype=int), game)
    assert result.features.tolist() == [[1] * gap + [0] * (5 - gap)]


def test_ties_between_choices_go_to_the_earlier_and_free_ones_are_not_wasted():
    table, levels = pl.DataFrame({"a": ["no"], "b": ["no"]}), {"no": 0, "yes": 1}
    for price in (0.3, 0):
        game = Game({"b": Choice(price), "a": Choice(price)})
        assert respond(LinearPolicy({"b": levels, "a": levels}, -1), table, game).features.row(
            0
        ) == ("yes", "no")


@pytest.mark.parametrize("cost", ["quadratic", "l2", "l1", "linf"])
@pytest.mark.parametrize("integer", [False, True])
@pytest.mark.parametrize("reach", [3, 7, 5000])
def test_a_move_that_costs_the_whole_gain_and_ends_on_its_bound_is_taken(cost, integer, reach):
    game = Game({0: Feature(reach, upper=reach, integer=integer)}, cost)
    result = respond(LinearPolicy([1], -reach), [[0.0], [-1.0]], game)
    assert result.status.tolist() == ["moved", "too_costly"]
    assert result.features.tolist() == [[reach], [-1]]
    assert result.cost[0] == pytest.approx(1)


def test_whole_steps_that_miss_by_rounding_take_one_more():
    assert 0.7 * 3 - 2.1 < 0
    assert (
        respond(LinearPolicy([0.7], -2.1), [[0]], Game({0: Feature(9, integer=True)})).features == 4
    )


def test_a_search_that_is_cut_short_says_so():
    rng = np.random.default_rng(0)
    size = 40
    reach = rng.uniform(40, 60, size)
    # Every column is equally good value, so no bound can prune: a subset-sum problem.
    game = Game({k: Feature(reach[k], upper=1, integer=True) for k in range(size)}, "l1")
    policy = LinearPolicy(1 / reach, -0.4)
    result = respond(policy, np.zeros((1, size)), game)
    assert result.status[0] == "moved_approximate"
    assert result.moved[0]
    assert policy.decision_function(result.features)[0] >= 0
    hopeless = Game(game.features, "l1", cost_scale=1 / (0.4 + 1e-13))
    assert respond(policy, np.zeros((1, size)), hopeless).status[0] == "not_found"


def test_costs_by_group():
    table = pl.DataFrame({"x": [0.0] * 3, "region": ["north", "south", "east"]})
    game = Game(
        {"x": Feature(2)}, cost_column="region", cost_groups={"north": 1, "south": 3, "east": 5}
    )
    result = respond(LinearPolicy({"x": 1}, -1), table, game)
    np.testing.assert_allclose(result.cost, [0.25, 0.75, 0])
    assert result.status.tolist() == ["moved", "moved", "too_costly"]


@pytest.mark.parametrize("cost", COSTS)
def test_gradient_step_is_the_implicit_step_clipped(cost):
    from scipy.optimize import minimize

    case, eta = random_case(3, cost, rows=20), 0.4
    result = respond(case.policy(), case.frame(), case.game(), GradientStep(eta))
    a, rejected = case.weights[:3] * case.reach, case.scores(case.X, case.codes) < 0
    changes = np.nan_to_num(result.features[case.names].to_numpy() - case.X[:, :3])
    assert not changes[~rejected].any()
    for row in np.flatnonzero(rejected):
        drag = eta * case.cost_scale * case.multipliers[row]
        step = minimize(
            lambda u, drag=drag: ((u - eta * a) ** 2).sum() / 2 + drag * case.numeric_cost(u),
            eta * a,
            method="Nelder-Mead",
            options={"xatol": 1e-9, "fatol": 1e-14, "maxiter": 5000, "maxfev": 5000},
        ).x
        np.testing.assert_allclose(
            changes[row], np.clip(step * case.reach, *case.box(row)), atol=2e-3
        )


@pytest.mark.parametrize(("count", "longest"), [(250, 40), (300, 40), (250, 10)])
def test_hundreds_of_whole_columns_get_moves_close_to_the_dual_bound(count, longest):
    rng = np.random.default_rng(0)
    weights, reach = rng.normal(size=300) / 10, rng.uniform(longest / 6, longest, 300)
    X, whole = rng.integers(-1, 2, (20, 300)).astype(float), np.arange(300) < count
    game = Game({k: Feature(reach[k], integer=bool(whole[k])) for k in range(300)})
    result = respond(LinearPolicy(weights, -longest / 2), X, game)
    # At a price on the score, each column's best move is its own affair.
    prices = np.geomspace(1e-3, 1, 3000)[:, None]
    moves = prices * weights * reach**2 / 2
    moves = np.where(whole, np.rint(moves), moves)
    least = ((moves / reach) ** 2 - prices * weights * moves).sum(axis=1)[:, None]
    bounds = (least + prices * (longest / 2 - X @ weights)).max(axis=0)
    assert result.exact
    assert result.moved[bounds < 0.95].all()
    ratios = (result.cost / bounds)[result.moved]
    assert len(ratios) > 15
    assert 1 - 1e-9 <= ratios.min() <= ratios.max() <= 1.03
