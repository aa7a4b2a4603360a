"""Fit the estimator to a table that is not in memory."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from glim_rs import checks
from glim_rs.atomic import StrPath
from glim_rs.errors import GlimError
from glim_rs.shards.budget import Budget
from glim_rs.shards.outcomes import Outcomes
from glim_rs.shards.table import ShardedTable
from glim_rs.tables.forks import check_polars
from glim_rs.tables.labeled import labeled
from glim_rs.tables.labels import Classes, labels_of
from glim_rs.tables.read.options import Options, strings
from glim_rs.training import TrainingSet, fit_model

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
    """Fit `model` to every labeled row of a table, a batch at a time, and return it.

    Args:
        model: With a linear policy, any solver but llm, and rational people.
        path: A Parquet or CSV file, or a folder of Parquet files.
        label: The column of outcomes.
        ignore: Columns that are no features.
        memory: A cap on this whole process, as bytes or as in "1GiB".
        client: A `distributed.Client`, whose workers read the rows and keep them.

    Examples:
        >>> model, path = StrategicClassifier(favorable=0), "data/samples/loans.csv"
        >>> shards.fit(model, path, label="default", ignore=["id"], memory="4GiB").converged_
        True
    """
    from glim_rs.estimator import StrategicClassifier

    check_polars()
    started = time.perf_counter()
    if not isinstance(model, StrategicClassifier):
        raise GlimError(f"model must be a StrategicClassifier, not {type(model).__name__}.")
    if (memory is None) == (client is None):
        raise GlimError('Give either memory, as in memory="1GiB", or a Dask client.')
    settings = model._settings(in_memory=False)
    budget = Budget() if memory is None else Budget.of(memory, "memory")

    unused = tuple(name for name in strings(ignore) if name != label)
    options = Options(str(path), text=unused)
    table = ShardedTable(Path(path), options, budget, client)
    outcomes = Outcomes(table, label)
    preview = outcomes.preview()
    values = labels_of(preview[outcomes.label], preview.height)
    classes = Classes.of(values, model.favorable, f"column {outcomes.label!r}")
    rows = labeled(preview, label, classes.favorable, unused)
    stream = outcomes.whole(classes, rows.features.columns)
    settings = replace(settings, threads=checks.threads(model.threads) or table.threads)
    training = TrainingSet(stream, classes, model.game, settings)
    model._keep(fit_model(training, rows.label), time.perf_counter() - started)
    budget.warn_if_exceeded()
    return model
