"""The kernels of a linear policy on the generated table."""

from dataclasses import replace
from functools import partial

import numpy as np

from glim_rs import respond
from glim_rs.odds import sigmoid
from glim_rs.research.bench import baselines, convex
from glim_rs.research.bench.timed import Kernel, Timed, require
from glim_rs.research.bench.workload import BOUND, Workload, mixed
from glim_rs.research.training import loss_and_gradient, training_set
from glim_rs.tables import Vector
from glim_rs.training import TrainingSet
from glim_rs.training.problem import CURVATURE_ROWS

MILP_ROWS = 200
BLOCKS = 5


def _problem(work: Workload) -> baselines.Linear:
    weights = work.weights.astype(np.float32)
    return baselines.Linear(work.X, weights, np.sign(weights) * np.float32(BOUND))


def response(work: Workload, threads: int | None) -> Kernel:
    ours = partial(respond, work.policy, work.X, work.game, threads=threads)
    numpy = partial(baselines.respond, _problem(work))
    # In float32, a few rows whose cost is within rounding of 1 decide the other way.
    require((np.abs(ours().features - numpy()[0]).max(axis=1) < 1e-3).mean() > 0.999, "the moves")
    copy = Timed(work.X.copy, target=2)
    return Kernel(Timed(ours, measure_memory=True), {"NumPy": Timed(numpy), "X.copy()": copy})


def response_against_cvxpy(work: Workload, threads: int | None) -> Kernel:
    ours = partial(respond, work.policy, work.X, work.game, threads=threads)
    cvxpy = convex.per_row(_problem(work), ours().cost, target=1 / 10_000)
    return Kernel(Timed(ours), {"cvxpy": cvxpy})


def training_of(work: Workload, threads: int | None) -> tuple[TrainingSet, list[float]]:
    """The rows, and the workload's policy as parameters for their standardized columns."""
    training = training_set(work.X, work.y, work.game, threads)
    layout = training.layout
    parameters = np.append(work.weights * layout.spreads, work.weights @ layout.centers)
    return training, parameters.tolist()


def loss_pass(work: Workload, threads: int | None) -> Kernel:
    training, parameters = training_of(work, threads)
    share = work.game.participation
    ours = partial(training.objective(work.game).sums, parameters)
    numpy = partial(baselines.loss_and_gradient, _problem(work), work.y, share)
    (loss, standardized), (their_loss, their_gradient) = loss_and_gradient(ours()), numpy()
    layout = training.layout
    gradient = standardized[:-1] * layout.spreads + standardized[-1] * layout.centers
    require(np.isclose(loss, their_loss, rtol=1e-4), "the loss")
    require(np.allclose(gradient, their_gradient, atol=1e-4 * len(work.X)), "the gradient")
    # No way to read the table from Python is faster than a threaded matrix-vector product.
    read = partial(np.matmul, work.X, work.weights.astype(np.float32))
    return Kernel(Timed(ours), {"NumPy": Timed(numpy), "one read (X @ w)": Timed(read, target=2)})


def block(work: Workload, threads: int | None) -> Kernel:
    training, parameters = training_of(work, threads)
    objective, gram = training.objective(work.game), curvature(work, training)
    blocks = partial(objective.attention_blocks, parameters, [0.5] * BLOCKS, 0.5, 0.0, gram)
    sums = partial(objective.sums, parameters)
    return Kernel(Timed(blocks, 1 / BLOCKS), {"our pass": Timed(sums)})


def curvature(work: Workload, training: TrainingSet) -> Vector:
    """The damped Gauss-Newton matrix of a sample, which the attention solver hands its blocks."""
    X, layout = np.asarray(training.sample(CURVATURE_ROWS).table.numbers), training.layout
    share, gram = work.game.participation, np.zeros((layout.size, layout.size))
    for part, rows in (1 - share, X), (share, baselines.best_moves(replace(_problem(work), X=X))):
        chance = sigmoid(rows @ work.weights)
        design = np.column_stack([(rows - layout.centers) / layout.spreads, np.ones(len(X))])
        gram += (design.T * (part * chance * (1 - chance))) @ design / len(X)
    unseen = 0.25 / CURVATURE_ROWS if training.count >= 2 * CURVATURE_ROWS else 0.0
    return gram + max(training.ridge, unseen) * np.eye(layout.size)


def mixed_response(cost: str, work: Workload, threads: int | None) -> Kernel:
    table, policy, game = mixed(work, "l1")
    sample = table.head(MILP_ROWS)

    def milp() -> list[float]:
        return [baselines.milp_cost(row, policy, game) for row in sample.iter_rows(named=True)]

    require(np.allclose(respond(policy, sample, game).cost, milp(), atol=2e-4), "the costs")
    own_game = game if cost == "l1" else mixed(work, cost)[2]
    ours = partial(respond, policy, table, own_game, threads=threads)
    return Kernel(Timed(ours), {"SciPy milp, l1": Timed(milp, table.height / sample.height)})
