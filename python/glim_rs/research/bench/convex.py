"""The best response as a convex program, one row at a time."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glim_rs.errors import import_extra
from glim_rs.research.bench.baselines import Linear
from glim_rs.research.bench.timed import Timed, require

SOLVED_ROWS = 200


def per_row(problem: Linear, our_costs: NDArray[np.float64], target: float | None = None) -> Timed:
    """Compiled once, solved for the first rejected rows, and scaled up to all the rejected ones."""
    cvxpy = import_extra("cvxpy", "bench", "The cvxpy baseline")
    # Signs are folded into the rooms, so that every move is upward and gains.
    gains, scores = np.abs(problem.weights), problem.X @ problem.weights + problem.offset
    move, room, gap = cvxpy.Variable(len(gains)), cvxpy.Parameter(len(gains)), cvxpy.Parameter()
    program = cvxpy.Problem(
        cvxpy.Minimize(cvxpy.sum_squares(move)), [gains @ move >= gap, move <= room]
    )

    def costs(rows: NDArray[np.intp]) -> Any:
        found = []
        for row in rows:
            room.value, gap.value = np.abs(problem.edge - problem.X[row]), -scores[row]
            found.append(program.solve(solver="CLARABEL"))
        return np.where(np.array(found) <= 1, found, 0.0)

    rejected = np.flatnonzero(scores < 0)
    sample = rejected[:SOLVED_ROWS]
    # A cost within the solver's tolerance of 1 may fall on either side.
    require((np.abs(costs(sample) - our_costs[sample]) > 1e-3).sum() <= 1, "the costs")
    return Timed(partial(costs, sample), len(rejected) / len(sample), target)
