"""The loss of a linear score as the core minimizes it, with its ridge and preconditioner."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from glim_rs import _core
from glim_rs.game import Game
from glim_rs.tables import Flags, Vector
from glim_rs.tables.buffers import Buffers
from glim_rs.tables.stream import Batch
from glim_rs.training.rows import TrainingSet

CURVATURE_ROWS, CURVATURE_ROWS_PER_PARAMETER = 8192, 12
DENSE_PARAMETERS, MOST_DENSE_PARAMETERS = 600, 2000
"""Past the first, the curvature is a diagonal unless there are rows enough to estimate the rest."""
CHOICE_DAMPING = 0.02
"""With many prices, the least curvature, as a share of that of a model with only a bias."""


def _sums(objective: Callable[..., Any], method: str, at: Vector, rows: Batch[Buffers]) -> Vector:
    sums: Vector = getattr(objective(rows), method)(at.tolist())
    return sums


def linear_problem(
    training: TrainingSet, game: Game, free: Flags, sample: int | None = None
) -> _core.Problem:
    """The loss of a linear score in `game`, on all rows or on a `sample` of so many.

    Parameters outside `free` are held where they start. Whole steps may be taken in part.
    """
    ridge, size = training.ridge, training.layout.size
    if sample is not None:
        # The same prior has more say against fewer rows.
        rows: Any = training.objective(game, training.sample(sample))
        ridge = max(ridge, 1 / sample)
    else:
        rows = _all_rows(training, game)
    is_wide = size > DENSE_PARAMETERS
    is_diagonal = is_wide and (
        size > MOST_DENSE_PARAMETERS or training.count < 10 * size or training.on_graph
    )
    seen = max(CURVATURE_ROWS, 0 if is_diagonal else CURVATURE_ROWS_PER_PARAMETER * size)
    # A sample can miss a rare level altogether, which must not look like a flat direction.
    damping = max(ridge, 0.25 / seen if training.count >= 2 * seen else 0.0, 1e-8)
    if training.has_many_prices(game):
        # A level that everybody leaves looks flat too, until a step makes them stay.
        shares = training.class_weights / training.total_weight
        damping = max(damping, CHOICE_DAMPING * float(shares.prod()))
    curvature = (damping, is_diagonal, training.is_large or (is_wide and not is_diagonal))
    measured = training.objective(game, training.sample(seen))
    limits = free.tolist(), training.layout.signs.tolist()
    return _core.Problem(rows, measured, ridge, curvature, limits, training.progress)


def context_problem(training: TrainingSet, sample: int) -> _core.Problem:
    """The rows and a `sample` of so many, for a solver that minimizes nothing."""
    some = training.objective(training.game, training.sample(sample))
    rows = _all_rows(training, training.game)
    return _core.Problem(rows, some, 0, (0, False, False), ([], []), training.progress)


def _all_rows(training: TrainingSet, game: Game) -> Any:
    if training.rows.whole is not None:
        return training.objective(game)
    return partial(_total, training, training.objective_in(game))


def _total(training: TrainingSet, objective: Callable[..., Any], method: str, at: Vector) -> Vector:
    return training.rows.total(partial(_sums, objective, method, at), np.add)
