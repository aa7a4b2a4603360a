import numpy as np
import pytest

from glim_rs import Feature, Game, StrategicClassifier, load
from glim_rs.behaviors import GradientStep, InTheDark, Prospect


@pytest.mark.parametrize(
    "behavior",
    [InTheDark(np.int64(8)), Prospect(np.float32(0.25)), GradientStep(np.float32(2), np.False_)],
)
def test_numpy_parameters_survive_a_model_file(tmp_path, behavior):
    X = np.random.default_rng(0).normal(size=(40, 2))
    model = StrategicClassifier(Game({0: Feature(1)}), favorable=True, behavior=behavior)
    model.fit(X, X.sum(axis=1) > 0).save(tmp_path / "model.json")
    assert load(tmp_path / "model.json").behavior == behavior
