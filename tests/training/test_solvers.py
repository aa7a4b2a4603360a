import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

from glim_rs import Feature, Game, StrategicClassifier, _core
from glim_rs.tables import as_table
from glim_rs.training import gradient
from glim_rs.training.loss import Loss
from glim_rs.training.training import Training
from reference import objective as reference
from reference.games import COSTS, random_case

REACH = np.array([2.0, 0.3, 1.0, 0.1])
GAME = Game({k: Feature(r, lower=-1.5, upper=1.5) for k, r in enumerate(REACH)}, participation=0.5)


def problem(rows=600):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 4)) + rng.normal(size=(rows, 1))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    y = X @ [2, 1, -1, 1] + rng.logistic(size=rows) > 0
    weights = rng.uniform(0.5, 2, rows)
    training = Training(as_table(X), y, GAME, weights, ridge=0.01)
    centered = (X - training.centers) * training.factors
    box = [(bound - training.centers) * training.factors for bound in (-1.5, 1.5)]

    def oracle(at, participation=0.5):
        rest = (participation, REACH * training.factors, *box)
        loss, slope = reference.loss_and_gradient(at, centered, y, weights, *rest)
        return loss + 0.005 * at[:-1] @ at[:-1], slope + 0.01 * np.append(at[:-1], 0)

    return training, oracle


@pytest.mark.parametrize("rows", [500, 140_000])
def test_the_naive_policy_is_logistic_regression(rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 3)) * [1, 1000, 0.001] + [0, 1e6, 5]
    standard = (X - X.mean(axis=0)) / X.std(axis=0)
    y = standard @ [1, -2, 0.5] + rng.logistic(size=rows) > 1
    training = Training(as_table(X), y, Game(), ridge=1 / len(X))
    scores = training.policy(gradient.GradientSolver(training).naive.parameters).decision_function(
        X
    )
    expected = LogisticRegression(tol=1e-10).fit(standard, y).decision_function(standard)
    np.testing.assert_allclose(scores, expected, atol=0.02)


def test_lbfgs_reaches_the_minimum_that_scipy_finds():
    training, oracle = problem()
    start = np.array([1.0, 1, -1, 1, -1])
    _, loss, iterations, converged = _core.minimize(Loss(training, 0.5), start, 100, 1e-9, None)
    assert converged
    assert iterations < 20
    assert loss == pytest.approx(minimize(oracle, start, jac=True).fun, abs=1e-7)


def test_plain_descent_and_attention_blocks_take_the_same_steps_as_numpy():
    training, oracle = problem()
    start = expected = np.array([1.0, 1, -1, 1, -1])
    for _ in range(25):
        expected = expected - 0.3 * oracle(expected)[1]
    descent = _core.minimize(Loss(training, 0.5), start, 25, 0, 0.3)[0]
    blocks = training.objective(0.5).attention_blocks(start, [0.3] * 25, 0, 0.01, np.eye(5))[0]
    np.testing.assert_allclose(descent, expected, atol=1e-12)
    np.testing.assert_allclose(blocks, expected, atol=1e-12)


def test_blocks_with_a_preconditioner_and_momentum_take_nesterov_steps():
    training, oracle = problem()
    start = expected = np.array([1.0, 1, -1, 1, -1])
    gram, velocity = np.eye(5) + 0.3, 0
    for size in (0.5, 0.4, 0.3):
        step = -size * np.linalg.solve(gram, oracle(expected)[1])
        velocity = 0.6 * velocity + step
        expected = expected + 0.6 * velocity + step
    found = training.objective(0.5).attention_blocks(start, [0.5, 0.4, 0.3], 0.6, 0.01, gram)[0]
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("cost", COSTS)
def test_a_block_is_a_gradient_step_in_mixed_games_too(cost):
    case = random_case(1, cost, rows=300, whole=1, choices=2)
    training = Training(as_table(case.frame()), case.X[:, 0] + case.codes[:, 0] > 1, case.game())
    start, objective = np.random.default_rng(0).normal(size=training.size), training.objective(0.7)
    found, loss = objective.attention_blocks(start, [1.0], 0, 0, np.ones((1, training.size)))
    total, slope, rows = objective.sums(start)
    np.testing.assert_allclose(found, start - slope / rows, atol=1e-12)
    assert loss == pytest.approx(total / rows)


def test_the_attention_solver_never_calls_the_gradient_solver(monkeypatch):
    training, _ = problem()
    X, y = training.table.matrix, training.qualified
    expected = StrategicClassifier(GAME, favorable=True).fit(X, y).score(X, y)
    monkeypatch.delattr(_core, "minimize")
    monkeypatch.delattr(Loss, "evaluate")
    model = StrategicClassifier(GAME, solver="attention", favorable=True).fit(X, y)
    assert model.converged_
    assert model.score(X, y) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("solver", ["gradient", "attention"])
@pytest.mark.parametrize("cost", ["quadratic", "l1"])
@pytest.mark.parametrize("reach", [30, 1e4])
@pytest.mark.filterwarnings("ignore:The attention solver did not converge")
def test_a_column_that_is_free_to_game_is_given_up(solver, cost, reach):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2))
    y = X @ [3, 3] + rng.logistic(size=3000) > 0
    model = StrategicClassifier(
        Game({0: Feature(reach)}, cost, participation=0.5), solver=solver, favorable=True
    )
    assert model.fit(X, y).score(X, y) > ((X[:, 1] > 0) == y).mean() - 0.005


def test_the_cutoff_is_the_best_of_all():
    rng = np.random.default_rng(0)
    for _ in range(30):
        before = rng.integers(-4, 5, 40).astype(float)
        after, weights = before + rng.integers(3, size=40), rng.integers(0, 4, 40).astype(float)
        y = before + rng.normal(0, 3, 40) > 0
        populations = [(before, 0.3), (after, 0.7)]

        def error(cutoff, y=y, weights=weights, populations=populations):
            return sum(p * np.average((s >= cutoff) != y, weights=weights) for s, p in populations)

        cutoff, least = _core.best_cutoff(populations, y, weights, None)
        assert error(cutoff) == pytest.approx(least) == min(map(error, np.arange(-5.5, 8)))


def test_very_many_parameters_train_with_the_diagonal_alone():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 620))
    y = X[:, 0] + X[:, 1] > 0
    expected = LogisticRegression(tol=1e-9, max_iter=999).fit(X / X.std(axis=0), y).coef_[
        0
    ] / X.std(axis=0)
    training = Training(as_table(X), y, Game(), ridge=1 / len(X))
    policy = training.policy(gradient.GradientSolver(training).naive.parameters)
    np.testing.assert_allclose(list(policy.weights.values()), expected, atol=0.02)


def test_the_fixed_only_policy_gives_movable_columns_no_weight_at_all():
    X = np.random.default_rng(0).normal(size=(500, 3)).cumsum(axis=1)
    training = Training(as_table(X), X[:, 2] > 0, Game({2: Feature(1.0)}))
    weights = gradient.GradientSolver(training).fixed_only.policy(training).weights
    assert weights[2] == 0 < weights[1]
