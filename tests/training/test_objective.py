"""The strategic loss and its gradient."""

import dataclasses

import numpy as np
import pytest

from glim_rs import Feature, Game, _core, respond
from glim_rs.tables import as_table
from glim_rs.policies.base import BoundPolicy
from glim_rs.training.training import Training
from reference import objective as reference
from reference.games import COSTS, random_case


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-11), (np.float32, 1e-5)])
@pytest.mark.parametrize("participation", [0, 0.3, 1])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_pass_equals_plain_numpy(dtype, tolerance, participation, order):
    rng = np.random.default_rng(0)
    X = np.asarray(3 + 2 * rng.normal(size=(1003, 9)), dtype, order)
    y, weights, reach = rng.random(1003) < 0.4, rng.uniform(0, 2, 1003), rng.uniform(1, 4, 9)
    game = Game({k: Feature(reach[k], lower=1.5, upper=4) for k in range(9)})
    training, parameters = Training(as_table(X), y, game, weights), rng.normal(size=10)
    loss, gradient, total = training.objective(participation).sums(parameters)

    def standard(values):
        return (values - training.centers) * training.factors

    rest = (participation, reach * training.factors, standard(1.5), standard(4))
    expected = reference.loss_and_gradient(parameters, standard(X), y, weights, *rest)
    assert loss / total == pytest.approx(expected[0], rel=tolerance)
    np.testing.assert_allclose(gradient / total, expected[1], atol=tolerance)


def unrelaxed(training, participation):
    rows = (training.table.core, training.standardization, (training.qualified, None))
    return _core.Objective(*rows, training.core_game, participation, False, training.rows)


def mixed_training(cost, seed, whole):
    case = random_case(seed, cost, rows=70, continuous=3 - whole, whole=whole, choices=2)
    y = np.random.default_rng(seed).random(70) < 0.5
    training = Training(as_table(case.frame()), y, case.game())
    return case, training, np.random.default_rng(seed).normal(size=training.size)


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize(("whole", "relaxed"), [(0, True), (2, True), (2, False)])
def test_gradients_agree_with_finite_differences(cost, whole, relaxed):
    for seed in range(3):
        _, training, parameters = mixed_training(cost, seed, whole)
        sums = (training.objective(0.7) if relaxed else unrelaxed(training, 0.7)).sums
        steps = 1e-6 * np.eye(training.size)
        numerical = [(sums(parameters + h)[0] - sums(parameters - h)[0]) / 2e-6 for h in steps]
        np.testing.assert_allclose(sums(parameters)[1], numerical, atol=2e-5)


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize("whole", [0, 2, 3])
def test_the_best_affordable_score_is_where_responses_stop_working(cost, whole):
    """Responses are checked against independent solvers; training must see the same people."""
    for seed in range(4):
        case, training, parameters = mixed_training(cost, seed, whole)
        policy = training.policy(parameters)
        core = BoundPolicy(policy, training.table.columns).core
        best = training.table.core.best_scores(core, training.core_game)
        for row in range(0, 70, 6):
            for shift, accepted in ((1e-6, True), (-1e-6, False)):
                shifted = dataclasses.replace(policy, bias=policy.bias - best[row] + shift)
                assert respond(shifted, case.frame()[row], case.game()).accepted[0] == accepted
        losses = np.logaddexp(0, np.where(training.qualified, -best, best))
        assert unrelaxed(training, 1).sums(parameters)[0] == pytest.approx(losses.sum())
