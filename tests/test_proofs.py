"""What a search claims to have proven is true, in games where ties are common.

GLIM_TEST_GAMES sets the number of games for each cost and policy.
"""

import dataclasses
import os
from collections import Counter

import numpy as np
import polars as pl
import pytest

from glim_rs import Choice, Feature, Game, LinearPolicy, audit, respond
from reference import mlp, tiny, trees
from reference.games import COSTS, random_case, tiny_case

GAMES = int(os.environ.get("GLIM_TEST_GAMES", "40"))
OPEN = ["not_found", "moved_approximate"]

pytestmark = pytest.mark.filterwarnings("ignore::glim_rs.GlimWarning")


def check_claims(case, policy, oracle):
    """`oracle` gives a row's cheapest cost as a range: at least, and at most."""
    table = case.frame()
    result = respond(policy, table, case.game())
    status, rejected = result.status, policy.decision_function(table) < 0
    least, known = np.transpose([oracle(r) if rejected[r] else (0, 0) for r in range(len(status))])
    slack = 1e-4 if case.X.dtype == np.float32 else 1e-6
    case.assert_obeyed(result)
    assert ((status == "already_accepted") == ~rejected).all()
    assert (result.accepted == (policy.decision_function(result.features) >= 0)).all()
    assert result.accepted[result.moved].all()
    assert (known[status == "too_costly"] > 1 + 1e-12).all()
    assert (known[status == "unreachable"] == np.inf).all()
    assert (result.cost <= np.where(status == "moved", known + slack, 1)).all()
    assert (least <= result.cost + slack)[result.moved].all()
    assert (result.bound <= known + slack).all()
    assert (result.bound <= result.cost)[result.accepted].all()
    assert result.exact == (not np.isin(status, OPEN).any())
    return status, least, known


def check_line(seed, cost):
    case = tiny_case(seed, cost)
    return check_claims(case, case.policy(), lambda row: tiny.against_line(case, row))


def check_trees(seed, cost):
    case = tiny_case(seed, cost)
    policy = trees.tiny(case, seed)
    return check_claims(case, policy, lambda row: tiny.against_trees(case, policy, row))


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize("check", [check_line, check_trees], ids=["line", "trees"])
def test_claims_hold_in_tiny_games(check, cost):
    seen, ties = Counter(), 0
    for seed in range(GAMES):
        try:
            status, _, known = check(seed, cost)
        except AssertionError as error:
            error.add_note(f"seed {seed}")
            raise
        seen.update(status)
        ties += (known == 1).sum()
    assert ties
    if check is check_trees and cost in ("mahalanobis", "separable"):
        assert set(seen) == {"already_accepted", *OPEN}
    else:
        assert seen["moved"] > 20
        assert seen["too_costly"]
        assert sum(seen[status] for status in OPEN) <= 0.01 * seen["moved"]


def test_a_switch_that_suffices_alone_is_found_under_a_separable_cost():
    numbers = {
        "a": Feature(1, "down", 0, 1, integer=True),
        "b": Feature(3, "both", 0, 1, integer=True),
    }
    game = Game(numbers | {"home": Choice(0.5)}, "separable", cost_weights=[0.6, 0.3])
    policy = LinearPolicy({"a": 0.7, "b": 0.3, "home": {"own": 2, "rent": 0}}, -2)
    result = respond(policy, pl.DataFrame({"a": [1], "b": [1], "home": ["rent"]}), game)
    assert (result.status[0], result.features.row(0)) == ("moved", (1, 1, "own"))
    assert result.cost[0] == pytest.approx(0.5)


def test_of_two_moves_onto_the_boundary_the_one_that_rounding_accepts_is_taken():
    features = {k: Feature(r, integer=True, lower=0, upper=6) for k, r in enumerate([10, 4])}
    result = respond(LinearPolicy([0.6, -0.6], -0.6), np.array([[0, 3]]), Game(features, "l2"))
    assert (result.status[0], result.features.tolist()) == ("moved", [[4, 3]])


@pytest.mark.parametrize("cost", ["quadratic", "l2", "l1", "linf"])
def test_every_point_that_rounding_accepts_is_considered(cost):
    rng, points = np.random.default_rng(0), np.indices((7, 7)).reshape(2, -1).T
    for _ in range(GAMES):
        weights, reach = rng.integers(1, 8) * rng.choice([-2, -1, 1, 2], 2), rng.integers(2, 11, 2)
        policy = LinearPolicy(weights / 10, -(weights @ rng.integers(7, size=2)) / 10)
        features = {k: Feature(reach[k], lower=0, upper=6, integer=True) for k in range(2)}
        result = respond(policy, points, Game(features, cost))
        u = (points[policy.decision_function(points) >= 0] - points[:, None]) / reach
        lengths = np.linalg.norm(u, {"l1": 1, "linf": np.inf}.get(cost, 2), axis=2)
        cheapest = lengths.min(axis=1, initial=np.inf) ** (2 if cost == "quadratic" else 1)
        assert result.exact
        np.testing.assert_allclose(result.cost, np.where(cheapest <= 1 + 1e-12, cheapest, 0))


@pytest.mark.parametrize("cost", ["quadratic", "l2", "l1", "linf"])
def test_bounds_hold_when_a_search_of_trees_is_cut_short(cost):
    seen = Counter()
    for seed in range(GAMES // 10):
        case = random_case(seed, cost, rows=12, continuous=1, whole=2, choices=seed % 2)
        policy = dataclasses.replace(trees.around(case, seed, count=12), effort=1e-4)
        oracle = lambda row, case=case, policy=policy: tiny.against_trees(case, policy, row)  # noqa: E731
        seen.update(check_claims(case, policy, oracle)[0])
    assert all(seen[status] for status in OPEN)


@pytest.mark.parametrize("cost", ["quadratic", "l2", "l1", "linf"])
def test_moves_are_proven_over_hundreds_of_integer_columns(cost):
    rng, size = np.random.default_rng(0), 200
    points, reach = rng.integers(20, 60, size), rng.uniform(4, 12, size)
    power, gaps = 2 if cost in ("quadratic", "l2") else 1, np.arange(50, 3000, 150)
    combine, least = np.maximum if cost == "linf" else np.add, np.r_[0, np.full(3000, np.inf)]
    for worth, length in zip(points, reach, strict=True):
        before = [least[np.maximum(np.arange(3001) - n * worth, 0)] for n in range(3)]
        least = np.min([combine(before[n], (n / length) ** power) for n in range(3)], axis=0)
    cheapest = least[gaps] ** (0.5 if cost == "l2" else 1)
    game = Game({k: Feature(reach[k], upper=2, integer=True) for k in range(size)}, cost)
    result = respond(LinearPolicy([*points, -1], 0), np.c_[np.zeros((len(gaps), size)), gaps], game)
    assert result.exact
    assert (result.moved == (cheapest <= 1)).all()
    np.testing.assert_allclose(result.bound, np.minimum(cheapest, 1))


@pytest.mark.parametrize("cost", COSTS)
def test_a_search_of_an_mlp_claims_nothing(cost):
    moved = 0
    for seed in range(GAMES // 5):
        case = tiny_case(seed, cost)
        policy, table = mlp.around(case.policy(), seed), case.frame()
        result = respond(policy, table, case.game())
        case.assert_obeyed(result)
        assert (result.accepted == (policy.decision_function(result.features) >= 0)).all()
        assert not result.exact
        assert not result.bound.any()
        assert not np.isin(result.status, ["too_costly", "unreachable"]).any()
        moved += result.moved.sum()
    assert moved


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize("effort", [1e-4, 1])
def test_an_audit_brackets_the_number_who_can_get_in(cost, effort):
    case = random_case(1, cost, rows=40, continuous=0, whole=3, choices=1)
    policy = dataclasses.replace(trees.around(case, 1, count=12), effort=effort)
    rejected = np.flatnonzero(trees.scores(policy, case.X, case.codes) < 0)
    can = sum(tiny.against_trees(case, policy, row)[0] <= 1 for row in rejected)
    counts = audit(policy, case.frame(), game=case.game(), effort=effort).counts
    assert 0 < counts["get_in"] <= can <= counts["get_in_at_most"] <= len(rejected)
    is_proven = effort == 1 and cost not in ("mahalanobis", "separable")
    assert (counts["get_in"] == counts["get_in_at_most"]) == is_proven
