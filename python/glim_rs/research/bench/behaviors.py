"""Benchmarks of the MLP search, and of people in the dark or on a graph."""

from functools import partial
from typing import Any

import numpy as np

from glim_rs import respond
from glim_rs.behaviors import InTheDark, Network
from glim_rs.policies import LinearPolicy, MLPPolicy
from glim_rs.research.bench import numpy_search
from glim_rs.research.bench.timed import Kernel, Timed, require
from glim_rs.research.bench.workload import BOUND, COLUMNS, Workload

SEARCHED_ROWS = 50_000
"""These kernels are timed on so many rows, and scaled to the table."""
LOOPED_ROWS, SAMPLES, UNITS, DEGREE = 300, 32, 64, 10


def random_mlp(X: Any) -> tuple[MLPPolicy, tuple[Any, Any, Any, float]]:
    """A policy that rejects half of the rows, and its weights as arrays."""
    generator = np.random.default_rng(2)
    hidden = generator.normal(0, COLUMNS**-0.5, (UNITS, COLUMNS))
    biases, outputs = generator.normal(0, 0.5, (2, UNITS))
    bias = -float(np.median(np.tanh(X @ hidden.T + biases) @ outputs))
    units = [LinearPolicy(*unit) for unit in zip(hidden, biases, strict=True)]
    policy = MLPPolicy(LinearPolicy(np.zeros(COLUMNS), bias), units, outputs.tolist())
    return policy, (hidden, biases, outputs, bias)


def mlp(work: Workload, threads: int | None) -> Kernel:
    X = work.X[:SEARCHED_ROWS]
    policy, weights = random_mlp(X)
    ours = partial(respond, policy, X, work.game, threads=threads)
    numpy = partial(numpy_search.respond, X, *weights, BOUND)
    require(np.isclose(ours().cost, numpy()[1], atol=0.01).mean() > 0.99, "the searched moves")
    scale = len(work.X) / len(X)
    return Kernel(Timed(ours, scale), {"NumPy": Timed(numpy, scale)})


def in_the_dark(work: Workload, threads: int | None) -> Kernel:
    from sklearn.svm import SVC

    X = work.X[:SEARCHED_ROWS]
    accepted = X @ work.weights >= 0

    def loop() -> float:
        """The fits alone; returns how often the line misjudges its own person."""
        draws, wrong = np.random.default_rng(0).integers(len(X), size=(LOOPED_ROWS, SAMPLES)), 0
        for row, seen in enumerate(draws):
            line = SVC(kernel="linear", C=1000).fit(X[seen], accepted[seen])
            wrong += (X[row] @ line.coef_[0] + line.intercept_[0] >= 0) != accepted[row]
        return wrong / LOOPED_ROWS

    ours = partial(respond, work.policy, X, work.game, InTheDark(SAMPLES), threads=threads)
    # The draws differ, so compare a rate: with no limit on cost, who misjudges shows it by moving.
    eager = type(work.game)(work.game.features, cost_scale=1e-6)
    moved = respond(work.policy, X[:5000], eager, InTheDark(SAMPLES)).moved
    require(abs((moved == accepted[:5000]).mean() - loop()) < 0.1, "how often people guess wrong")
    baseline = Timed(loop, len(work.X) / LOOPED_ROWS)
    return Kernel(Timed(ours, len(work.X) / len(X)), {"scikit-learn loop": baseline})


def network(work: Workload, threads: int | None) -> Kernel:
    def on(nodes: int) -> Any:
        generator = np.random.default_rng(3)
        # Neighbors lie within a window, so that graphs of both sizes have the same local shape.
        starts = generator.integers(nodes, size=nodes * DEGREE // 2)
        ends = (starts + generator.integers(1, 100, len(starts))) % nodes
        call = partial(
            respond,
            work.policy,
            work.X[:nodes],
            work.game,
            Network(np.c_[starts, ends]),
            threads=threads,
        )
        response = call()
        require(response.accepted[response.moved].all(), "the movers on a graph")
        return call

    nodes = len(work.X)
    return Kernel(Timed(on(nodes)), {"a tenth of the edges, x 10": Timed(on(nodes // 10), 10)})
