import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from glim_rs import Choice, Feature, Game


@pytest.fixture(autouse=True, scope="module")
def _one_thread():
    import lightgbm  # noqa: F401
    import xgboost  # noqa: F401

    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def people():
    """A pandas frame with whole numbers, zeros, gaps and categories; and labels 0 and 1."""
    random, rows = np.random.default_rng(0), 400
    frame = pd.DataFrame(
        {
            "net income": random.normal(50, 20, rows).round(1),
            "accounts": random.integers(0, 8, rows),
            "balance": random.normal(0, 3, rows) * (random.random(rows) < 0.7),
            "housing": random.choice(
                ["rent", "own", "family", "boat"], rows, p=[0.5, 0.3, 0.17, 0.03]
            ),
            "age": random.normal(40, 10, rows),
        }
    )
    merit = frame["net income"] / 20 - frame["accounts"] / 3 + frame["balance"] / 3
    merit += (frame["housing"] == "own") * 1.5 + (frame["balance"] == 0) - 2.2
    labels = (merit + random.logistic(0, 0.4, rows) > 0).to_numpy().astype(int)
    frame.loc[random.random(rows) < 0.1, "balance"] = np.nan
    frame.loc[random.random(rows) < 0.05, "housing"] = np.nan
    return frame, labels


@pytest.fixture(scope="session")
def game():
    return Game(
        {
            "net income": Feature(15, direction="up", upper=110),
            "accounts": Feature(2.5, lower=0, integer=True),
            "balance": Feature(2),
            "housing": Choice(0.6),
        }
    )
