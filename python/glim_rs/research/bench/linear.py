"""The kernels of a linear policy on the generated table."""

from functools import partial
from typing import Any

import numpy as np

from glim_rs.encounter import respond
from glim_rs.research.bench import baselines, convex
from glim_rs.research.bench.timed import Kernel, Timed, require
from glim_rs.research.bench.workload import BOUND, Workload, mixed
from glim_rs.tables import as_table
from glim_rs.training.loss import Loss
from glim_rs.training.training import Training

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
    return Kernel(Timed(ours, weigh=True), {"NumPy": Timed(numpy), "X.copy()": copy})


def response_against_cvxpy(work: Workload, threads: int | None) -> Kernel:
    ours = partial(respond, work.policy, work.X, work.game, threads=threads)
    cvxpy = convex.per_row(_problem(work), ours().cost, target=1 / 10_000)
    return Kernel(Timed(ours), {"cvxpy": cvxpy})


def training_of(work: Workload, threads: int | None) -> tuple[Training, Any]:
    training = Training(as_table(work.X), work.y, work.game, threads=threads)
    return training, np.append(work.weights / training.factors, work.weights @ training.centers)


def one_pass(work: Workload, threads: int | None) -> Kernel:
    training, parameters = training_of(work, threads)
    share = work.game.participation
    ours = partial(training.objective(share).sums, parameters)
    numpy = partial(baselines.loss_and_gradient, _problem(work), work.y, share)
    (loss, standardized, _), (their_loss, their_gradient) = ours(), numpy()
    gradient = standardized[:-1] / training.factors + standardized[-1] * training.centers
    require(np.isclose(loss, their_loss, rtol=1e-4), "the loss")
    require(np.allclose(gradient, their_gradient, atol=1e-4 * len(work.X)), "the gradient")
    # No way to read the table from Python is faster than a threaded matrix-vector product.
    read = partial(np.matmul, work.X, work.weights.astype(np.float32))
    return Kernel(Timed(ours), {"NumPy": Timed(numpy), "one read (X @ w)": Timed(read, target=2)})


def block(work: Workload, threads: int | None) -> Kernel:
    training, parameters = training_of(work, threads)
    loss = Loss(training, work.game.participation)
    gram = loss.curvature(parameters)
    blocks = partial(loss.objective.attention_blocks, parameters, [0.5] * BLOCKS, 0.5, 0.0, gram)
    sums = partial(loss.objective.sums, parameters)
    return Kernel(Timed(blocks, 1 / BLOCKS), {"our pass": Timed(sums)})


def mixed_response(cost: str, work: Workload, threads: int | None) -> Kernel:
    table, policy, game = mixed(work, "l1")
    sample = table.head(MILP_ROWS)

    def milp() -> list[float]:
        return [baselines.milp_cost(row, policy, game) for row in sample.iter_rows(named=True)]

    require(np.allclose(respond(policy, sample, game).cost, milp(), atol=2e-4), "the costs")
    own_game = game if cost == "l1" else mixed(work, cost)[2]
    ours = partial(respond, policy, table, own_game, threads=threads)
    return Kernel(Timed(ours), {"SciPy milp, l1": Timed(milp, table.height / sample.height)})
