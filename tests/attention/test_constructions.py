"""Constructed and learned weights, against the steps that they stand for."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax

from glim_rs.attention import Attention, Context, forward, inner_step, outer_step
from glim_rs.research.attention.blocks import game_block, inner_block, outer_block
from glim_rs.research.attention.imitation import Imitator, kernel_layers
from glim_rs.research.attention.learning import Tasks, likeness, loss_and_gradient
from glim_rs.research.attention.paper_form import paper_form

RNG = np.random.default_rng(0)
X, SLOPES, ONES = RNG.standard_normal((200, 3)), np.array([1.0, -0.5, 0.25]), np.ones(200)
Y = (X @ SLOPES + RNG.logistic(size=200) > 0).astype(float)
DESIGN = np.column_stack([X - X[:150].mean(axis=0), ONES])
"""Centered on the first 150 rows, which are the context."""


@pytest.mark.parametrize("kind", ["linear", "softmax"])
def test_inner_blocks_move_whoever_is_rejected_now(kind):
    expected = X.copy()
    for _ in range(30):
        expected[expected @ SLOPES - 0.3 < 0] += 0.02 / 1.04 * SLOPES
    tokens = np.column_stack([X, 0 * ONES, ONES])
    out = forward(tokens, inner_block(SLOPES, -0.3, 0.02, kind), 150, loops=30)
    np.testing.assert_allclose(out[:, :3], expected, atol=1e-10)


def test_the_inner_softmax_step_needs_a_gated_token_in_its_context():
    context = Context([[0, 0, 0, 0, 1]], inner_step(SLOPES, 1, kind="softmax"))
    assert not context.answer([[0, 0, 0, 1, 1]], range(3)).any()


@pytest.mark.parametrize(("kind", "tolerance"), [("linear", 1e-12), ("softmax", 2e-3)])
def test_outer_blocks_are_logistic_descent_and_ignore_the_queries_labels(kind, tolerance):
    weights = np.zeros(4)
    for _ in range(100):
        weights += 0.5 * (Y - expit(DESIGN @ weights))[:150] @ DESIGN[:150] / 150
    tokens = np.column_stack([DESIGN, 0 * ONES, 0 * ONES, Y, ONES])
    context = Context(tokens[:150], outer_block(4, 0.5, kind), loops=100)
    scores = context.answer(tokens[150:], [5])
    np.testing.assert_allclose(scores[:, 0], DESIGN[150:] @ weights, atol=tolerance)
    tokens[:, 6] = 0
    np.testing.assert_array_equal(context.answer(tokens[150:], [5]), scores)


def test_the_outer_softmax_step_is_near_the_linear_one():
    tokens = np.column_stack([DESIGN, Y, 0 * ONES])
    linear, soft = (forward(tokens, outer_step(4, 1, kind=k), 150) for k in ("linear", "softmax"))
    assert 1e-9 < np.abs(linear - soft).max() < 5e-3


def test_the_game_block_takes_both_steps():
    weights = np.zeros(4)
    for _ in range(40):
        shown = DESIGN.copy()
        shown[DESIGN @ weights < 0, :3] += 0.3 * weights[:3]
        weights = weights + 0.8 * (Y - expit(shown @ weights))[:150] @ shown[:150] / 150
    tokens = np.column_stack([DESIGN, np.zeros((200, 11)), Y, ONES])
    out = forward(tokens, game_block(4, 0.3, 0.8), 150, loops=40)
    np.testing.assert_allclose(out[:, 4:8], np.tile(weights, (200, 1)), atol=1e-12)
    np.testing.assert_allclose(out[:, 8:12], shown, atol=1e-12)


def test_the_papers_form_is_as_written():
    out = forward(np.column_stack([X, 1 - Y, ONES]), paper_form(SLOPES, 0.1))[:, :3]
    np.testing.assert_allclose(out - X, 0.1 / 200 * np.outer(X @ X.T @ (1 - Y), SLOPES), atol=1e-13)


@pytest.mark.parametrize("sinks", [0, 1])
def test_kernel_layers_regress_on_their_residuals(sinks):
    residual, prediction, bandwidths = np.sin(X[:150, :2]), np.zeros((200, 2)), [np.inf, 2, 0.3]
    tokens = np.column_stack([X, 0 * ONES, ONES, np.zeros((200, 5))])
    tokens[:150, 6:8] = residual
    context = np.vstack([tokens[:150], np.eye(sinks, 10, 5)])
    for bandwidth in bandwidths:
        scores = np.pad(-cdist(X, X[:150], "sqeuclidean") / bandwidth, [(0, 0), (0, sinks)])
        step = softmax(scores, axis=1)[:, :150] @ residual
        residual, prediction = residual - step[:150], prediction + step
    out = Context(context, kernel_layers(3, 2, bandwidths)).answer(tokens, [8, 9])
    np.testing.assert_allclose(out, prediction, atol=1e-12)


@pytest.mark.parametrize("sink", [False, True])
def test_an_imitator_predicts_unseen_rows(sink):
    moves = np.outer(np.tanh(X @ SLOPES), SLOPES) + 1
    guess = Imitator(X[:150], moves[:150], np.geomspace(1, 0.01, 10), sink=sink).moves(X[150:])
    assert np.abs(guess - moves[150:]).mean() < 0.25 * np.abs(moves - moves.mean(axis=0)).mean()


@pytest.mark.parametrize("rows", [1, 150])
@pytest.mark.parametrize("move", [0.0, 0.5])
def test_an_imitator_of_rows_that_all_move_alike(rows, move):
    guess = Imitator(X[:rows], np.full((rows, 3), move), [1, 0.1]).moves(X[150:])
    np.testing.assert_allclose(guess, move, atol=1e-12)


def random_tasks():
    rng = np.random.default_rng(1)
    arrays = (rng.standard_normal(shape) for shape in [(3, 6, 4), (3, 2, 4), (3, 2, 2)])
    return rng.standard_normal((4, 4, 4)) / 2, Tasks(*arrays, slice(1, 3))


def test_the_training_gradient_is_that_of_the_engines_loss():
    weights, tasks = random_tasks()

    def loss(at):
        pairs = zip(tasks.contexts, tasks.queries, strict=True)
        out = [Context(known, Attention(*at)).answer(asked, [1, 2]) for known, asked in pairs]
        return ((out - tasks.targets) ** 2).sum(axis=-1).mean() / 2

    value, gradient = loss_and_gradient(weights, tasks)
    steps = 1e-5 * np.eye(weights.size).reshape(-1, *weights.shape)
    numerical = [(loss(weights + step) - loss(weights - step)) / 2e-5 for step in steps]
    assert value == pytest.approx(loss(weights))
    np.testing.assert_allclose(gradient.ravel(), numerical, atol=1e-7)


def test_likeness_ignores_the_scale_symmetry_and_nothing_else():
    weights, tasks = random_tasks()
    layer = Attention(*weights)

    def scaled(*factors):
        return Attention(*(factor * w for factor, w in zip(factors, weights, strict=True)))

    assert likeness(scaled(-4, 1, 0.5, -0.5), layer, tasks) == pytest.approx((1, 1))
    assert likeness(scaled(-3, 1, 1, 1), layer, tasks) == pytest.approx((-1, 3))
    assert abs(likeness(Attention(*weights[::-1]), layer, tasks)[0]) < 0.5
