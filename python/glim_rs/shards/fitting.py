"""Fit the estimator to a table that is not in memory."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from glim_rs import checks
from glim_rs.atomic import StrPath
from glim_rs.behaviors.choose import behavior_for
from glim_rs.tables.labels import Classes, labels_of
from glim_rs.tables.read.options import Options, strings
from glim_rs.tables.split import labeled
from glim_rs.errors import GlimError
from glim_rs.model import Model
from glim_rs.shards.budget import Budget
from glim_rs.shards.sides import Outcomes
from glim_rs.shards.table import ShardedTable
from glim_rs.shards.training import ShardedTraining, check_trainable, class_factors
from glim_rs.training.choose import SOLVERS, policy_name, solve
from glim_rs.training.gradient import Optimizer

if TYPE_CHECKING:
    from glim_rs.estimator import StrategicClassifier


def fit(
    model: "StrategicClassifier",
    path: StrPath,
    label: str,
    *,
    ignore: Sequence[str] = (),
    memory: str | int | None = None,
    client: Any = None,
) -> "StrategicClassifier":
    """Fit `model` to every labeled row of a table, a block at a time, and return it.

    Args:
        model: With a linear policy, the gradient or attention solver, and rational people.
        path: A Parquet or CSV file, or a folder of Parquet files.
        label: The column of outcomes.
        ignore: Columns that are no features.
        memory: A cap on this whole process, as bytes or as in "1GiB".
        client: A `distributed.Client`, whose workers read the rows and keep them.
    """
    from glim_rs.estimator import StrategicClassifier

    started = time.perf_counter()
    if not isinstance(model, StrategicClassifier):
        raise GlimError(f"model must be a StrategicClassifier, not {type(model).__name__}.")
    if (memory is None) == (client is None):
        raise GlimError('Give either memory, as in memory="1GiB", or a Dask client.')
    solver = checks.one_of(model.solver, "solver", SOLVERS)
    behavior = behavior_for(None, model.behavior)
    check_trainable(policy_name(model.policy), [solver], behavior, model.cost_scales)
    optimizer = Optimizer.checked(model.max_iter, model.learning_rate)
    ridge = None if model.ridge is None else checks.within(model.ridge, "ridge", 0)
    budget = Budget() if memory is None else Budget.of(memory, "memory")

    unused = tuple(name for name in strings(ignore) if name != label)
    options = Options(str(path), text=unused)
    table = ShardedTable(Path(path), options, budget, client, checks.threads(model.threads))
    table.keep()
    outcomes = Outcomes(table, label, "label")
    preview = outcomes.preview()
    values = labels_of(preview[outcomes.label], preview.height)
    classes = Classes.of(values, model.favorable, f"column {outcomes.label!r}")
    rows = labeled(preview, label, classes.favorable, unused)
    side = outcomes.whole(classes, rows.features.columns)
    costs = (model.false_accept_cost, model.false_reject_cost)
    factors = class_factors(side, classes, model.class_weight, costs)
    training = ShardedTraining(side, model.game, factors, weighted_default=True, ridge=ridge)
    found = solve(training, solver, model.policy, optimizer, classes)
    policy, outcome = found.policy(training), (found.iterations, found.converged)
    model._adopt(Model(policy, training.game, classes, *outcome, rows.label))
    model.seconds_ = time.perf_counter() - started
    budget.warn_if_exceeded()
    return model
