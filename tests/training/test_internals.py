"""What no public result can show: the loss, its gradient, and each step of the solvers.

Only `training_set` and the tests of this file know how training is laid out.
"""

import dataclasses
import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from xgboost import XGBClassifier

from glim_rs import Feature, Game, StrategicClassifier, _core, respond
from glim_rs.behaviors import Network
from glim_rs.policies import TreePolicy
from glim_rs.tables import as_table
from glim_rs.tables.labels import Classes
from glim_rs.tables.stream import Batch, Stream
from glim_rs.training import Settings, TrainingSet, trainer_for
from glim_rs.training.problem import linear_problem
from glim_rs.training.trees.basis import step_functions
from glim_rs.training.trees.bins import fine_bins
from glim_rs.training.trees.rows import tree_rows
from reference import objective as reference
from reference.games import COSTS, random_case

pytestmark = pytest.mark.filterwarnings("ignore::glim_rs.GlimWarning")
REACH = np.array([2.0, 0.3, 1.0, 0.1])
GAME = Game({k: Feature(r, lower=-1.5, upper=1.5) for k, r in enumerate(REACH)}, participation=0.5)
START = np.array([1.0, 1, -1, 1, -1])


def training_set(X, y, game, weights=None, favorable=True, **settings):
    classes = Classes.of(y, favorable)
    rows = Stream.of(Batch(as_table(X), classes.qualified(y), weights))
    return TrainingSet(rows, classes, game, Settings(["gradient"], **settings))


def trainer(training):
    return trainer_for(training.settings.kind, "gradient")(training)


def sums(training, at):
    """The loss and its gradient, as means over the rows."""
    loss, total, *gradient = training.objective(training.game).sums(at.tolist())
    return loss / total, np.array(gradient) / total


def descend(training, start, steps, size=None, tolerance=0, links=None):
    """The parameters, loss, iterations and convergence. Without a step's `size`, by L-BFGS."""
    problem = linear_problem(training, training.game, np.ones(len(start), dtype=bool))
    return problem.minimize(start.tolist(), steps, tolerance, size, links)


def oracle_for(training, X, y, weights, reach, lower, upper, ridge=0.0):
    centers, spreads = training.layout.centers, training.layout.spreads
    X, lower, upper = ((values - centers) / spreads for values in (X, lower, upper))
    game = (training.game.participation, reach / spreads, lower, upper)

    def oracle(at):
        loss, slope = reference.loss_and_gradient(at, X, y, weights, *game)
        return loss + ridge / 2 * at[:-1] @ at[:-1], slope + ridge * np.append(at[:-1], 0)

    return oracle


def finite_differences(function, at, step):
    return [(function(at + h) - function(at - h)) / (2 * step) for h in step * np.eye(len(at))]


@pytest.fixture(scope="module")
def problem():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 4)) + rng.normal(size=(600, 1))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    y, weights = X @ [2, 1, -1, 1] + rng.logistic(size=600) > 0, rng.uniform(0.5, 2, 600)
    training = training_set(X, y, GAME, weights, ridge=0.01)
    return training, oracle_for(training, X, y, weights, REACH, -1.5, 1.5, ridge=0.01)


def mixed_training(cost, seed, whole, participation=1):
    case = random_case(seed, cost, rows=70, continuous=3 - whole, whole=whole, choices=2)
    y = np.random.default_rng(seed).random(70) < 0.5
    game = dataclasses.replace(case.game(), participation=participation)
    training = training_set(case.frame(), y, game)
    return case, training, np.random.default_rng(seed).normal(size=training.layout.size)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-11), (np.float32, 1e-5)])
@pytest.mark.parametrize("participation", [0, 0.3, 1])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_pass_equals_plain_numpy(dtype, tolerance, participation, order):
    rng = np.random.default_rng(0)
    X = np.asarray(3 + 2 * rng.normal(size=(1003, 9)), dtype, order)
    y, weights, reach = rng.random(1003) < 0.4, rng.uniform(0, 2, 1003), rng.uniform(1, 4, 9)
    features = {k: Feature(reach[k], lower=1.5, upper=4) for k in range(9)}
    training = training_set(X, y, Game(features, participation=participation), weights)
    at = rng.normal(size=10)
    loss, gradient = oracle_for(training, X, y, weights, reach, 1.5, 4)(at)
    assert sums(training, at)[0] == pytest.approx(loss, rel=tolerance)
    np.testing.assert_allclose(sums(training, at)[1], gradient, atol=tolerance)


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize("whole", [0, 2])
@pytest.mark.parametrize("seed", range(3))
def test_gradients_agree_with_finite_differences(cost, whole, seed):
    _, training, at = mixed_training(cost, seed, whole, participation=0.7)
    numerical = finite_differences(lambda at: sums(training, at)[0], at, 1e-6)
    np.testing.assert_allclose(sums(training, at)[1], numerical, atol=2e-5 / 70)


@pytest.mark.parametrize("participation", [0, 0.6, 1])
def test_the_gradient_through_a_graph_s_rounds_agrees_with_finite_differences(participation):
    rng, y = np.random.default_rng(0), np.arange(400) < 200
    starts = rng.integers(400, size=800)
    network = Network(np.c_[starts, (starts + rng.integers(1, 20, 800)) % 400])
    X = rng.normal(size=(400, 3)) + 0.8 * (2 * y[:, None] - 1)
    game = Game({0: Feature(1.5), 1: Feature(0.5)}, participation=participation)
    training = training_set(X, y, game, behavior=network, policy="gnn")
    at, links = np.array([1.0, 0.7, 0.5, -0.4]), network._links(400)
    numerical = finite_differences(lambda at: descend(training, at, 0, 1.0, 0, links)[1], at, 1e-7)
    gradient = (at - descend(training, at, 1, 0.01, 0, links)[0]) / 0.01
    assert abs(gradient).max() > 0.01
    np.testing.assert_allclose(gradient, numerical, atol=1e-6)


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize("whole", [0, 2, 3])
def test_the_best_affordable_score_is_where_responses_stop_working(cost, whole):
    """Responses are checked against independent solvers; training must see the same people."""
    for seed in range(3):
        case, training, at = mixed_training(cost, seed, whole)
        policy, rows, frame = training.layout.policy(at), training.whole, case.frame()
        game = _core.Game(*training.game_fields(training.game))
        best = rows.table.core.best_scores(training.layout.core(policy), game)
        for row in range(0, 70, 12):
            for shift, accepted in ((1e-6, True), (-1e-6, False)):
                shifted = dataclasses.replace(policy, bias=policy.bias - best[row] + shift)
                assert respond(shifted, frame[row], training.game).accepted[0] == accepted
        # The loss lets integer columns take fractional steps.
        if not whole:
            losses = np.logaddexp(0, np.where(rows.qualified, -best, best))
            assert sums(training, at)[0] == pytest.approx(losses.mean())


@pytest.mark.parametrize("rows", [500, 140_000])
def test_the_naive_policy_is_logistic_regression(rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 3)) * [1, 1000, 0.001] + [0, 1e6, 5]
    standard = (X - X.mean(axis=0)) / X.std(axis=0)
    y = standard @ [1, -2, 0.5] + rng.logistic(size=rows) > 1
    naive = trainer(training_set(X, y, Game(), ridge=1 / rows)).naive.policy
    expected = LogisticRegression(tol=1e-10).fit(standard, y).decision_function(standard)
    np.testing.assert_allclose(naive.decision_function(X), expected, atol=0.02)


def test_lbfgs_reaches_the_minimum_that_scipy_finds(problem):
    training, oracle = problem
    _, loss, iterations, converged = descend(training, START, 100, tolerance=1e-9)
    assert converged
    assert iterations < 20
    assert loss == pytest.approx(minimize(oracle, START, jac=True).fun, abs=1e-7)


def test_plain_descent_and_attention_blocks_take_the_same_steps_as_numpy(problem):
    (training, oracle), expected = problem, START
    for _ in range(25):
        expected = expected - 0.3 * oracle(expected)[1]
    blocks = training.objective(GAME).attention_blocks(START, [0.3] * 25, 0, 0.01, np.eye(5))[0]
    np.testing.assert_allclose(descend(training, START, 25, 0.3)[0], expected, atol=1e-12)
    np.testing.assert_allclose(blocks, expected, atol=1e-12)


def test_blocks_with_a_preconditioner_and_momentum_take_nesterov_steps(problem):
    (training, oracle), expected = problem, START
    gram, velocity = np.eye(5) + 0.3, 0
    for size in (0.5, 0.4, 0.3):
        step = -size * np.linalg.solve(gram, oracle(expected)[1])
        velocity = 0.6 * velocity + step
        expected = expected + 0.6 * velocity + step
    found = training.objective(GAME).attention_blocks(START, [0.5, 0.4, 0.3], 0.6, 0.01, gram)[0]
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("cost", COSTS)
def test_a_block_is_a_gradient_step_in_mixed_games_too(cost):
    _, training, start = mixed_training(cost, 1, whole=1, participation=0.7)
    objective = training.objective(training.game)
    found, loss = objective.attention_blocks(start, [1.0], 0, 0, np.ones((1, len(start))))
    np.testing.assert_allclose(found, start - sums(training, start)[1], atol=1e-12)
    assert loss == pytest.approx(sums(training, start)[0])


def test_the_attention_solver_never_calls_the_gradient_solver(monkeypatch, problem):
    X, y = problem[0].source.head.source, problem[0].whole.qualified
    expected = StrategicClassifier(GAME, favorable=True).fit(X, y).score(X, y)
    monkeypatch.delattr(_core.Problem, "minimize")
    model = StrategicClassifier(GAME, solver="attention", favorable=True).fit(X, y)
    assert model.converged_
    assert model.score(X, y) == pytest.approx(expected, abs=0.005)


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


def test_the_fixed_only_policy_gives_movable_columns_no_weight_at_all():
    X = np.random.default_rng(0).normal(size=(500, 3)).cumsum(axis=1)
    training = training_set(X, X[:, 2] > 0, Game({2: Feature(1.0)}))
    weights = trainer(training).fixed_only.policy.weights
    assert weights[2] == 0 < weights[1]
    training = training_set(X, X[:, 2] > 0, Game({2: Feature(1.0)}), policy=lightgbm())
    trees = trainer(training).fixed_only.policy.trees
    assert {k for tree in trees for k in tree.column} - {0} == {-1, 1}


def test_convergence_and_iterations_are_those_of_the_fit_that_is_kept():
    game, baselines_kept = Game({2: Feature(3)}, participation=0.5), 0
    for seed, max_iter in itertools.product(range(8), (4, 500)):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(500, 3))
        y = X @ [1, 1, 0.3] + rng.normal(size=500) > 0
        with warnings.catch_warnings(record=True, action="always") as heard:
            model = StrategicClassifier(game, favorable=True, max_iter=max_iter).fit(X, y)
        assert sum("did not converge" in str(w.message) for w in heard) == (not model.converged_)
        assert model.converged_ or model.n_iter_ == max_iter
        own = trainer(training_set(X, y, game, max_iter=max_iter))
        for fit in (own.naive, own.fixed_only):
            if model.policy_.weights == fit.policy.weights:
                assert (model.n_iter_, model.converged_) == (fit.iterations, fit.converged)
                baselines_kept += 1
    assert baselines_kept


RNG = np.random.default_rng(0)
LOANS = pd.DataFrame(
    {
        "home": pd.Categorical(RNG.choice(["boat", "own", "rent"], 400)),
        "unused": 1.0,
        "debt": RNG.normal(size=400),
        "cards": RNG.integers(6, size=400),
    }
)
RISK = np.sin(2 * LOANS["debt"]) + (LOANS["home"] == "rent") + RNG.normal(size=400)
DEFAULTS = (RISK > 0.8).astype(int).to_numpy()
WORDS = np.where(DEFAULTS, "default", "paid")


def lightgbm(**settings):
    return LGBMClassifier(n_estimators=5, num_leaves=6, verbose=-1, n_jobs=1, **settings)


def xgboost(**settings):
    return XGBClassifier(n_estimators=5, max_depth=3, n_jobs=1, enable_categorical=True, **settings)


@pytest.mark.parametrize(
    ("learner", "y", "favorable"),
    [
        (lightgbm(class_weight={0: 1, 1: 20}), DEFAULTS, 0),
        (lightgbm(class_weight={"default": 20, "paid": 1}), WORDS, "paid"),
        (lightgbm(class_weight={"default": 20, "paid": 1}), WORDS, "default"),
        (lightgbm(scale_pos_weight=9, monotone_constraints=[0, 0, 1, -1]), DEFAULTS, 0),
        (xgboost(monotone_constraints="(0,0,1,0)"), DEFAULTS, 0),
        (xgboost(monotone_constraints={"debt": -1}), DEFAULTS, 1),
        (HistGradientBoostingClassifier(max_iter=5, monotonic_cst={"debt": 1}), DEFAULTS, 0),
    ],
)
def test_the_naive_trees_are_those_of_the_learner_s_own_fit(learner, y, favorable):
    naive = trainer(training_set(LOANS, y, Game(), None, favorable, policy=learner)).naive.policy
    own = clone(learner).fit(LOANS, y)
    expected = own.predict_proba(LOANS)[:, own.classes_.tolist().index(favorable)]
    odds = np.exp(naive.decision_function(LOANS))
    np.testing.assert_allclose(odds / (1 + odds), expected, atol=1e-5)
    assert "unused" not in naive.inputs


@pytest.mark.parametrize("key", ["debt", 2, "DEBT"])
def test_the_step_functions_start_as_the_line_and_span_the_reach(key):
    X = LOANS.assign(debt=LOANS["debt"].mask(LOANS.index % 20 == 0))
    training = training_set(X, DEFAULTS == 0, Game({key: Feature(1.5)}))
    fit, layout = trainer(training).naive, training.layout
    bins, line = fine_bins(training, tree_rows(training.whole)), fit.policy
    trees = [part.valued for part in step_functions(layout, bins, fit.parameters, layout.signs)]
    steps = TreePolicy(layout.inputs, trees, fit.parameters[-1])
    X = X.assign(home=["boat", None, "tent", "own"] * 100)
    errors = steps.decision_function(X) - line.decision_function(X)
    assert np.abs(errors).mean() < 0.05 * line.decision_function(X).std()
    assert trees[0].threshold[np.isfinite(trees[0].threshold)].max() > X["debt"].max() + 0.5
