import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from glim_rs import Feature, Game, StrategicClassifier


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


def test_very_many_parameters_train_to_the_weights_of_logistic_regression():
    X = np.random.default_rng(0).normal(size=(900, 620))
    y, spreads = X[:, 0] + X[:, 1] > 0, X.std(axis=0)
    expected = LogisticRegression(tol=1e-9, max_iter=999).fit(X / spreads, y).coef_[0] / spreads
    policy = StrategicClassifier(Game(), favorable=True, ridge=1 / len(X)).fit(X, y).policy_
    np.testing.assert_allclose(list(policy.weights.values()), expected, atol=0.02)
