import itertools

import numpy as np
import pytest

from glim_rs import Feature, Game, StrategicClassifier, evaluate, respond
from reference.mlp import Net


def test_scores_and_input_gradients_equal_numpy():
    net, X = Net.random(0, 5), np.random.default_rng(0).normal(size=(70, 5))
    np.testing.assert_allclose(net.policy().decision_function(X), net.score(X), atol=1e-13)
    numerical = [(net.score(X + h) - net.score(X - h)) / 2e-6 for h in 1e-6 * np.eye(5)]
    np.testing.assert_allclose(net.policy().input_gradient(X), np.transpose(numerical), atol=1e-7)


@pytest.mark.parametrize("cost", ["quadratic", "l1", "linf"])
@pytest.mark.parametrize(
    ("columns", "points", "whole"), [(2, 81, False), (3, 25, False), (3, 25, True)]
)
def test_the_search_finds_what_a_dense_grid_finds(cost, columns, points, whole):
    axes = [np.linspace(-1, 1, points)] * columns
    reach = np.array([3.0 if whole else 1.0, 0.7, 1.3][:columns])
    axes[0] = np.arange(-3, 4) / 3 if whole else axes[0]
    grid = np.array(list(itertools.product(*axes)))
    prices = np.linalg.norm(grid, {"quadratic": 2, "l1": 1, "linf": np.inf}[cost], axis=1)
    prices = prices**2 if cost == "quadratic" else prices
    grid, prices = grid[prices <= 1], prices[prices <= 1]
    game = Game(
        {k: Feature(r, lower=-2, upper=2, integer=whole and k == 0) for k, r in enumerate(reach)},
        cost,
    )
    found, excess = [], []
    for seed in range(8):
        net, X = (
            Net.random(seed, columns),
            np.random.default_rng(seed).uniform(-2, 2, (150, columns)),
        )
        X = X[net.score(X) < 0]
        result = respond(net.policy(), X, game)
        for x, moved, paid in zip(X, result.moved, result.cost, strict=True):
            moves = x + grid * reach
            works = (net.score(moves) >= 0) & (abs(moves) <= 2).all(axis=1)
            if works.any():
                found.append(moved)
                excess += [paid - prices[works].min()] * int(moved)
    assert len(found) > 300
    assert np.mean(found) >= 0.99
    assert np.quantile(excess, 0.9) < 0.01


def test_a_ring_shaped_class_stays_accurate_after_the_response():
    rng = np.random.default_rng(0)
    radius = rng.choice([0.0, 2.5, 5.0], 4000, p=[0.25, 0.5, 0.25]) + rng.normal(0, 0.3, 4000)
    angle = rng.uniform(0, 2 * np.pi, 4000)
    X, y = radius[:, None] * np.c_[np.cos(angle), np.sin(angle)], abs(radius - 2.5) < 1.25
    game = Game({0: Feature(1), 1: Feature(1)})
    naive, strategic = (
        StrategicClassifier(g, "mlp", favorable=True).fit(X[:3000], y[:3000])
        for g in (Game(), game)
    )
    assert evaluate(naive, X[3000:], y[3000:], game).accuracy_after < 0.92
    assert strategic.score(X[3000:], y[3000:]) > 0.95
